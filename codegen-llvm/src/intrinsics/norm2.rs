//! `norm2`, with the bits of flang's library: a sum of squares in doubles, scaled by the largest element so far, as Hammarling's
//! `dnrm2` has it.

use super::{Dim, begin, fill, walk};
use crate::contraction::{Choice, Fuser};
use crate::descriptor::{self, ELEMENT};
use crate::ffi::read::Layout;
use crate::ffi::{Block, Builder, Ty, Value};
use conure_scop_model::ir::reachable;
use conure_scop_model::op::{Binary, Cast, IntCompare};

/// What is known of a call when compiling.
pub(super) struct Norm2 {
    rank: i64,
    /// The one dimension that is summed, from zero, if the result is an array.
    dim: Option<i64>,
    element: Ty,
}

/// Whether the loop around a call holds a sum that the back end may fuse. The call keeps LLVM from vectorizing that loop, which
/// may change the choice.
fn shares_loop_with_fusion(fuser: Fuser, call: Value) -> bool {
    let successors = |block: Block| block.terminator().into_iter().flat_map(Value::successors);
    let later = reachable([call.containing_block()], successors);
    let predecessors = |block: Block| block.entering_terminators().into_iter().map(Value::containing_block);
    let around = reachable([call.containing_block()], predecessors).into_iter().filter(|block| later.contains(block));
    around.flat_map(|block| block.instructions()).any(|it| fuser.choice(it) != Choice::Apart)
}

impl Norm2 {
    pub fn of(b: &Builder, call: Value, layout: Layout, fuser: Option<Fuser>) -> Option<Norm2> {
        // Elsewhere the library may have been compiled to fuse its products.
        if !b.triple().starts_with("x86_64-") {
            return None;
        }
        match (&*call.callee()?.name(), &*call.operands()) {
            ("_FortranANorm2Dim", &[result, _, dim, _, _]) => {
                let (rank, dim) = (descriptor::rank(result, layout)? + 1, dim.constant_bits()? as i64 - 1);
                let element = match descriptor::constant_field(result, ELEMENT)? {
                    4 => b.float(),
                    8 => b.double(),
                    _ => return None,
                };
                (rank > 1 && (0..rank).contains(&dim)).then_some(Norm2 { rank, dim: Some(dim), element })
            }
            ("_FortranANorm2_4" | "_FortranANorm2_8", &[source, _, _, dim]) => {
                let (rank, dim) = (descriptor::rank(source, layout)?, dim.constant_bits()?);
                let is_whole = dim == 0 || (dim, rank) == (1, 1);
                let is_free = !fuser.is_some_and(|fuser| shares_loop_with_fusion(fuser, call));
                (is_whole && is_free).then_some(Norm2 { rank, dim: None, element: call.ty() })
            }
            _ => None,
        }
    }

    /// Those of the result, if that is an array, and of the source.
    pub fn descriptors(&self, call: Value) -> Vec<Value> {
        call.operands()[..1 + usize::from(self.dim.is_some())].to_vec()
    }

    /// A function of those.
    pub fn define(&self, b: &Builder) -> Value {
        let function = match self.dim {
            Some(_) => begin(b, "conure.norm2", b.void(), &[b.pointer(); 2]),
            None => begin(b, "conure.norm2", self.element, &[b.pointer()]),
        };
        let (source, slots) = (function.parameter(self.dim.is_some().into()), [(); 2].map(|()| b.alloca(b.double())));
        let mut dims: Vec<Dim> = (0..self.rank).map(|dim| Dim::of(b, source, dim)).collect();
        match self.dim {
            Some(dim) => {
                let (summed, bytes) = ([dims.remove(dim as usize)], if self.element == b.float() { 4 } else { 8 });
                let store = |[to, from]: [Value; 2]| _ = b.store(self.norm(b, &summed, from, slots), to);
                fill(b, [function.parameter(0), source], bytes, &dims, &store);
                b.ret(None);
            }
            None => b.ret(Some(self.norm(b, &dims, b.load(b.pointer(), source), slots))),
        }
        function
    }

    /// The norm of the elements from `first` on. The slots are for the largest, and for the others' squares over its square.
    fn norm(&self, b: &Builder, dims: &[Dim], first: Value, [largest, squares]: [Value; 2]) -> Value {
        let (zero, one) = (b.real(b.double(), 0.0), b.real(b.double(), 1.0));
        let compute = |op, left, right| b.binary(op, left, right).expect("doubles have arithmetic");
        let convert = |cast, value: Value, to: Ty| if value.ty() == to { value } else { b.cast(cast, value, to) };
        let add_element = |[element]: [Value; 1]| {
            let value = convert(Cast::FpExt, b.load(self.element, element).aligned(1), b.double());
            let (size, most) = (b.intrinsic("fabs", &[b.double()], &[value]), b.load(b.double(), largest));
            // Neither is negative, so their bits compare as they do, and raise nothing on a NaN.
            let bits = |value| b.cast(Cast::BitCast, value, b.int(64));
            let (is_larger, is_first) =
                (b.icmp(IntCompare::Sgt, bits(size), bits(most)), b.icmp(IntCompare::Eq, bits(most), b.i64(0)));
            let (high, low) = (b.select(is_larger, size, most), b.select(is_larger, most, size));
            let ratio = compute(Binary::FDiv, low, b.select(is_first, one, high));
            let square = compute(Binary::FMul, ratio, ratio);
            let rescaled = compute(Binary::FMul, b.load(b.double(), squares), b.select(is_larger, square, one));
            b.store(compute(Binary::FAdd, rescaled, square), squares);
            b.store(high, largest);
        };
        [largest, squares].into_iter().for_each(|slot| _ = b.store(zero, slot));
        let loops: Vec<_> = dims.iter().map(|dim| (dim.extent, [dim.stride])).collect();
        walk(b, &loops, [first], &add_element);
        let root = b.intrinsic("sqrt", &[b.double()], &[compute(Binary::FAdd, b.load(b.double(), squares), one)]);
        convert(Cast::FpTrunc, compute(Binary::FMul, b.load(b.double(), largest), root), self.element)
    }
}
