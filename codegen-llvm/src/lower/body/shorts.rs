//! Products of 32-bit integers that are known to fit in 16 bits, as those of packed bytes and shorts do.
//!
//! x86-64 multiplies such pairs and adds them in one cheap instruction, `pmaddwd`, which later processors also join with the
//! sum (VNNI). With a zero in the upper half of one factor, that is the exact product. LLVM cannot see what a buffer holds.
//!
//! AArch64 does the like for bytes, with `sdot` and `udot`.

use crate::ffi::{Builder, Value};
use crate::lift::Lifted;
use conure_scop_model::guard::{Assumption, AssumptionKind, Formula, InvariantId, Step};
use conure_scop_model::op::{Binary, Cast, Op, Type};
use conure_scop_model::{Body, LoopKind, NodeId, NodeKind, Scop, Storage};
use indexmap::IndexSet;
use std::ops::RangeInclusive;

/// The guard tests that an offset which is added to a factor, such as the zero point of quantized values, lies within this.
const MAX_OFFSET: i64 = 1 << 14;
/// The lanes of the one such instruction that all processors have. LLVM joins several into wider ones.
const LANES: u32 = 4;

/// What is known of a value.
struct Bounds {
    range: RangeInclusive<i64>,
    /// The invariants that must lie within [`MAX_OFFSET`] for that.
    offsets: Vec<InvariantId>,
    is_packed: bool,
}

fn bounds(scop: &Scop, body: &Body, id: NodeId) -> Option<Bounds> {
    let plain = |range| Some(Bounds { range, offsets: Vec::new(), is_packed: false });
    let found = match &body[id].kind {
        _ if body[id].ty != Type::Int(32) => None,
        &NodeKind::Constant(bits) => plain(i64::from(bits as i32)..=i64::from(bits as i32)),
        &NodeKind::Invariant(id) => Some(Bounds { offsets: vec![id], ..plain(-MAX_OFFSET..=MAX_OFFSET)? }),
        NodeKind::Apply(Op::Cast(cast), _, operands) => match (cast, body[operands[0]].ty) {
            (Cast::SExt, Type::Int(bits)) => plain(-1 << (bits - 1)..=(1 << (bits - 1)) - 1),
            (Cast::ZExt, Type::Int(bits)) => plain(0..=(1 << bits) - 1),
            _ => None,
        },
        NodeKind::Apply(Op::Binary(op @ (Binary::Add | Binary::Sub)), _, operands) => {
            let (left, right) = (bounds(scop, body, operands[0])?, bounds(scop, body, operands[1])?);
            let (least, most) = (*right.range.start(), *right.range.end());
            let (least, most) = if *op == Binary::Add { (least, most) } else { (-most, -least) };
            let range = left.range.start() + least..=left.range.end() + most;
            Some(Bounds {
                range,
                offsets: [left.offsets, right.offsets].concat(),
                is_packed: left.is_packed || right.is_packed,
            })
        }
        NodeKind::Load(access) if matches!(scop.arrays[access.array].storage, Storage::Scratch { .. }) => {
            let stores = scop.accesses_to(access.array).filter(|(place, _)| scop[*place].is_store());
            let [(place, _)] = stores.collect::<Vec<_>>()[..] else { return None };
            let copy = &scop.statements[place.statement].body;
            // One that reads no scratch array is no part of a cycle.
            let is_scratch = |array| matches!(scop.arrays[array].storage, Storage::Scratch { .. });
            if copy
                .values()
                .filter(|node| node.is_load())
                .filter_map(|node| node.access())
                .any(|it| is_scratch(it.array))
            {
                return None;
            }
            Some(Bounds { is_packed: true, ..bounds(scop, copy, scop[place].inputs()[0])? })
        }
        _ => None,
    };
    found.filter(|found| [found.range.start(), found.range.end()].iter().all(|&&end| i16::try_from(end).is_ok()))
}

/// Such a product.
pub struct Product {
    /// The offsets that must be small.
    offsets: Vec<InvariantId>,
    /// The intrinsic for it, and the bits of a factor there.
    instruction: (&'static str, u32),
}

/// The product that a node is, if the processor has an instruction for it.
pub fn as_product(lifted: &Lifted, b: &Builder, scop: &Scop, body: &Body, id: NodeId) -> Option<Product> {
    let NodeKind::Apply(Op::Binary(Binary::Mul), _, operands) = &body[id].kind else { return None };
    let (left, right) = (bounds(scop, body, operands[0])?, bounds(scop, body, operands[1])?);
    // A factor that is all an invariant may well be large.
    let is_data = |id: &NodeId| !matches!(body[*id].kind, NodeKind::Invariant(_));
    let fit = |bytes: RangeInclusive<i64>| {
        [&left, &right].iter().all(|it| bytes.contains(it.range.start()) && bytes.contains(it.range.end()))
    };
    let instruction = match has_dot_products(lifted) {
        _ if !left.is_packed || !right.is_packed || !operands.iter().all(is_data) => return None,
        true if fit(-128..=127) => ("aarch64.neon.sdot", 8),
        true if fit(0..=255) => ("aarch64.neon.udot", 8),
        _ => has_instructions(lifted, b).then_some(("x86.sse2.pmadd.wd", 16))?,
    };
    Some(Product { offsets: [left.offsets, right.offsets].concat(), instruction })
}

/// The factors of a product, if their types show that they fit in 16 bits.
pub(super) fn plain_factors(scop: &Scop, body: &Body, id: NodeId) -> Option<[NodeId; 2]> {
    let NodeKind::Apply(Op::Binary(Binary::Mul), _, operands) = &body[id].kind else { return None };
    let fits = |&factor: &NodeId| bounds(scop, body, factor).is_some_and(|it| it.offsets.is_empty());
    operands.iter().all(fits).then(|| [operands[0], operands[1]])
}

/// Whether a function may use those of SSE2.
pub(super) fn has_instructions(lifted: &Lifted, b: &Builder) -> bool {
    let features = lifted.llvm.string_attribute("target-features").unwrap_or_default();
    b.triple().starts_with("x86_64-") && !features.split(',').any(|it| matches!(it, "-sse" | "-sse2"))
}

/// Whether it may use the dot products of AArch64.
pub(super) fn has_dot_products(lifted: &Lifted) -> bool {
    let features = lifted.llvm.string_attribute("target-features").unwrap_or_default();
    ["+dotprod", "+neon"].iter().all(|feature| features.split(',').any(|it| it == *feature))
}

/// The tests of the offsets of all such products in register tiles.
pub fn tests(lifted: &Lifted, b: &Builder, scop: &Scop) -> Vec<Step> {
    let is_tile = |id: &_| matches!(scop.loops[*id].kind, LoopKind::RegisterTile(_));
    let bodies =
        scop.statements.iter().filter(|statement| statement.loops.iter().any(is_tile)).map(|statement| &statement.body);
    let products = bodies.flat_map(|body| body.keys().filter_map(|id| as_product(lifted, b, scop, body, id)));
    let test = |offset: InvariantId| {
        let [least, value, most] =
            [Formula::Constant(-MAX_OFFSET), Formula::Signed(offset), Formula::Constant(MAX_OFFSET)].map(Box::new);
        let is_small = Formula::And(vec![Formula::AtLeast(value.clone(), least), Formula::AtLeast(most, value)]);
        Step::Require(is_small, Assumption { kind: AssumptionKind::SmallOffset, location: None })
    };
    products.flat_map(|product| product.offsets).collect::<IndexSet<_>>().into_iter().map(test).collect()
}

impl Product {
    /// Multiplies a vector by a vector or a scalar, unless its lanes are too few.
    pub fn emit(&self, b: &Builder, factors: [Value; 2]) -> Option<Value> {
        let [vector, other] = if factors[0].lanes().is_some() { factors } else { [factors[1], factors[0]] };
        let (lanes, (name, bits)) = (vector.lanes().filter(|&lanes| lanes >= LANES)?, self.instruction);
        let (each, sums) = (32 / bits, b.int(32).with_lanes(Some(LANES)));
        let divided = |value| b.cast(Cast::BitCast, value, b.int(bits).with_lanes(Some(each * lanes)));
        // The rows of a tile share the vector.
        let factors = [b.and(vector, b.i32((1 << bits) - 1)), b.splat(other, lanes)].map(divided);
        let part = |first: u32| match factors.map(|it| b.shuffle(it, each * first..each * (first + LANES))) {
            [x, y] if bits == 8 => b.intrinsic(name, &[sums, x.ty()], &[sums.zero(), x, y]),
            pair => b.intrinsic(name, &[], &pair),
        };
        Some(b.concatenate((0..lanes).step_by(LANES as usize).map(part).collect()))
    }
}
