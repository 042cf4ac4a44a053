//! How accesses and values change along a loop, and how wide their vectors are.

use super::Machine;
use super::figures::Timing;
use crate::plan::{Direction, PieceId, linear_part, slope};
use crate::vectors::{call_of, has_vector_form};
use conure_polyhedra::Aff;
use conure_scop_model::op::{Binary, FloatCompare, Intrinsic, Op, Type};
use conure_scop_model::{Access, Array, ArrayId, Body, Index, Node, NodeId, NodeKind, RegisterTile, Slopes, Subscript};
use cranelift_entity::{PrimaryMap, SecondaryMap};

pub(crate) const SCALAR: RegisterTile = RegisterTile { rows: 1, vectors: 1, width: 1 };

/// The cost model for code over these arrays.
pub(crate) struct Model<'a> {
    pub arrays: &'a PrimaryMap<ArrayId, Array>,
    pub machine: &'a Machine,
}

/// How an address changes along a direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stride {
    Still,
    /// By this many bytes, less than a cache line.
    Near(i64),
    /// In a way that is not affine.
    Irregular,
    Far,
}

impl Stride {
    /// In bytes, if it is known.
    pub fn step(self) -> Option<i64> {
        match self {
            Stride::Still => Some(0),
            Stride::Near(bytes) => Some(bytes),
            Stride::Irregular | Stride::Far => None,
        }
    }
}

/// How one statement is traversed. A missing direction stands still.
pub(crate) struct Walk<'a> {
    pub body: &'a Body,
    pub inner: &'a Direction,
    pub row: Option<&'a Direction>,
    pub lane: Option<&'a Direction>,
    /// The loop around the innermost one.
    pub outer: Option<&'a Direction>,
    /// The loads that wait for the previous iteration.
    pub recurrences: Vec<NodeId>,
}

/// The iterations that are paid for, over those that run, where a loop of this extent runs in strips.
pub(crate) fn padding(extent: f64, strip: u32) -> f64 {
    (extent / f64::from(strip)).ceil() * f64::from(strip) / extent
}

/// Whether a node runs only where a value is NaN, as the slow path of a complex product does.
pub(crate) fn is_rare(body: &Body, id: NodeId) -> bool {
    let is_nan_test = |id: NodeId| matches!(body[id].kind, NodeKind::Apply(Op::FCmp(FloatCompare::Uno), ..));
    body[id]
        .when
        .is_some_and(|condition| is_nan_test(condition) || body[condition].inputs().into_iter().any(is_nan_test))
}

fn touches(aff: &Aff, direction: &Direction) -> bool {
    direction.iter().enumerate().any(|(dim, &step)| step != 0 && aff.involves_dim(dim))
}

pub(super) fn changes(aff: &Aff, direction: &Direction) -> bool {
    slope(aff, direction) != 0 || (aff.has_floors() && touches(aff, direction))
}

impl Model<'_> {
    pub(super) fn timing(&self, op: Op) -> Timing {
        let operations = &self.machine.figures().operations;
        match op {
            Op::Binary(Binary::FDiv) => operations.float_division,
            Op::Intrinsic(Intrinsic::Sqrt) | Op::LibrarySqrt => operations.square_root,
            Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem) => operations.integer_division,
            Op::Opaque { speculatable: false, .. } => operations.library_call,
            Op::Binary(Binary::FMul) | Op::Intrinsic(Intrinsic::FMulAdd | Intrinsic::Fma) => {
                Timing { latency: self.machine.fma_latency.into(), ..operations.float_product }
            }
            Op::Binary(Binary::FAdd | Binary::FSub | Binary::Mul) | Op::FCmp(_) => operations.float_sum,
            Op::FNeg | Op::Freeze => Timing { scalar: 0.0, vector: 0.0, latency: 0.0 },
            _ => operations.simple,
        }
    }

    /// The lanes per vector for these bodies, or `None` if one of them has no vector form.
    pub fn vector_width<'b>(&self, bodies: impl IntoIterator<Item = &'b Body>) -> Option<u32> {
        self.width_of(bodies.into_iter().flat_map(|body| body.keys().map(move |id| (body, id))))
    }

    /// The same for lanes along the given directions. What all lanes share takes no room, and 64-bit integers that are no
    /// elements, such as subscripts, may take two vectors.
    pub fn lane_width<'b>(&self, bodies: impl IntoIterator<Item = (&'b Body, &'b Direction)>) -> Option<u32> {
        let data = |(body, lane): (&'b Body, &Direction)| {
            let varies = self.variation(body, Some(lane));
            let is_data = move |&id: &NodeId| varies[id] && (body[id].ty != Type::I64 || body[id].is_load());
            body.keys().filter(is_data).map(move |id| (body, id))
        };
        let nodes: Vec<_> = bodies.into_iter().flat_map(data).collect();
        self.width_of(nodes.iter().copied()).filter(|_| nodes.iter().any(|&(body, id)| body[id].access().is_some()))
    }

    fn width_of<'b>(&self, nodes: impl Iterator<Item = (&'b Body, NodeId)>) -> Option<u32> {
        let mut widest = 1;
        for (body, id) in nodes {
            if !has_vector_form(body, id) {
                return None;
            }
            let is_scalar = matches!(body[id].kind, NodeKind::Constant(_) | NodeKind::Invariant(_));
            if !is_scalar && call_of(body, id).is_none() {
                widest = widest.max(body[id].moved_type(body).bytes().next_power_of_two());
            }
        }
        let width = self.machine.vector_bytes / widest;
        (width > 1).then_some(width)
    }

    /// What LLVM's vectorizer makes of a long loop with these walks, given that its iterations are independent.
    pub fn llvm_shape(&self, walks: &PrimaryMap<PieceId, Walk>) -> Option<RegisterTile> {
        let is_simple = |walk: &Walk| {
            let is_near =
                |access| matches!(self.stride(walk.body, access, Some(walk.inner)), Stride::Still | Stride::Near(_));
            walk.body.iter().all(|(id, node)| {
                node.access().is_none_or(is_near) && call_of(walk.body, id).is_none() && !node.hinders_llvm(walk.body)
            })
        };
        if !walks.values().all(is_simple) {
            return None;
        }
        // A condition from another statement is no load to LLVM.
        let is_condition = |body: &Body, id| body[id].moved_type(body) == Type::BOOL && body[id].access().is_some();
        let nodes = walks.values().flat_map(|walk| walk.body.keys().map(|id| (walk.body, id)));
        let width = self.width_of(nodes.filter(|&(body, id)| !is_condition(body, id)))?;
        Some(RegisterTile { rows: 1, vectors: self.machine.figures().loops.llvm_interleaving, width })
    }

    /// How an access of `body` moves.
    pub fn stride(&self, body: &Body, access: &Access, direction: Option<&Direction>) -> Stride {
        let Some(direction) = direction else { return Stride::Still };
        let of_index = |index: &Index| {
            let is_bent = match index.as_aff() {
                Some(aff) => aff.has_floors() && touches(&(aff - linear_part(aff)), direction),
                None => index.affs().any(|aff| touches(aff, direction)),
            };
            (!is_bent).then(|| slope(&index.otherwise, direction))
        };
        let is_steady =
            |array| body.values().filter(|node| node.is_store()).filter_map(Node::access).all(|it| it.array != array);
        let (slopes, mut bytes, mut is_irregular) =
            (Slopes { of_index: &of_index, is_steady: &is_steady }, 0i64, false);
        for (dim, subscript) in access.subscripts.iter().enumerate() {
            let known = slopes.of_subscript(body, subscript);
            is_irregular |= known.is_none();
            let slope = known.unwrap_or(matches!(subscript, Subscript::Index(_)).into());
            match self.arrays[access.array].stride(dim).map(|stride| stride.saturating_mul(slope)) {
                _ if slope == 0 => {}
                Some(step) if step.unsigned_abs() < self.machine.figures().memory.line_bytes => bytes += step,
                _ => return Stride::Far,
            }
        }
        match bytes {
            _ if is_irregular => Stride::Irregular,
            0 => Stride::Still,
            _ => Stride::Near(bytes),
        }
    }

    /// Whether each node's value changes along `direction`.
    pub fn variation(&self, body: &Body, direction: Option<&Direction>) -> SecondaryMap<NodeId, bool> {
        let mut varies = SecondaryMap::new();
        let Some(direction) = direction else { return varies };
        for (id, node) in body {
            varies[id] = node.indices().flat_map(|index| index.affs()).any(|aff| changes(aff, direction))
                || node.inputs().iter().any(|&input| varies[input]);
        }
        varies
    }
}
