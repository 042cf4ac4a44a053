//! Fortran's assignment of a whole array, as the loops that it stands for.

use super::draft::{Draft, DraftAccess};
use super::segments::SegmentId;
use super::transfer::{Moved, Side};
use crate::guard::{AssumptionKind, Formula};
use crate::ir::{Assign, ValueId, ValueKind};
use crate::model::algebra::{Poly, Var};
use crate::model::control::{Scope, VertexId};
use crate::model::evolution::Evolution;
use crate::model::failure::{Built, not_affine};
use crate::model::survey::Variation;
use crate::op::Type;

impl Draft {
    pub(super) fn draft_assign(&mut self, evolution: &mut Evolution, segment: SegmentId, source: ValueId) -> Built<()> {
        let (kind, mut at) = (&evolution.region.value(source).kind, self.layout.segments[segment].head);
        let ValueKind::Assign(assign) = kind else { return not_affine() };
        if kind.operands().iter().any(|&operand| evolution.survey.variation(operand) != Variation::Fixed) {
            return not_affine();
        }
        let is_plain = evolution.invariant(assign.is_plain, at)?;
        let is_plain = evolution.facts.flag(Formula::Unsigned(is_plain));
        evolution.facts.assume(&is_plain, AssumptionKind::SameValue)?;

        let mut addresses = [evolution.evolve(assign.to.base, at)?, evolution.evolve(assign.from.base, at)?];
        let pointers = addresses.each_ref().map(|address| address.pointer_part());
        let peers = pointers.each_ref().map(|pointer| {
            self.accesses.iter().filter(|access| access.address.pointer_part() == *pointer).collect::<Vec<_>>()
        });
        let element = evolution.signed(assign.element, at)?.as_constant().and_then(|bytes| bytes.to_i64());
        let Some(bytes @ (1 | 2 | 4 | 8)) = element else { return not_affine() };
        if pointers[0] == pointers[1] {
            return not_affine();
        }

        let known =
            peers.iter().flatten().map(|access| access.ty).find(|ty| ty.is_float() && i64::from(ty.bytes()) == bytes);

        let counts = step_through(evolution, assign, &peers, bytes, &mut addresses, at)?;
        for count in counts.iter().rev() {
            at = evolution.add_loop(evolution.facts.simplify(count, Scope::Anywhere), at)?;
        }
        let ty = known.unwrap_or(Type::Int(8 * bytes as u8));
        let [to, from] = addresses.map(|address| Side { address, align: 1 });
        self.draft_move(evolution, segment, at, ty, to, Moved::From(from))
    }
}

/// Adds to the addresses of both sides a new counter for each dimension, and returns the extents, innermost first.
/// The `peers` of a side are the other accesses to its array.
fn step_through(
    evolution: &mut Evolution,
    assign: &Assign,
    peers: &[Vec<&DraftAccess>; 2],
    bytes: i64,
    addresses: &mut [Poly; 2],
    at: VertexId,
) -> Built<Vec<Poly>> {
    let sections = [&assign.to, &assign.from];
    let (mut counts, mut dense, depth) = (Vec::new(), Poly::constant(bytes), evolution.graph.depth(at));
    for dim in 0..assign.to.dims.len() {
        let extents =
            [evolution.signed(assign.to.dims[dim].extent, at)?, evolution.signed(assign.from.dims[dim].extent, at)?];
        // The extent that the loops or the subscripts already speak of is the one to keep.
        let is_used =
            |extent: &Poly| extent.vars().any(|var| peers[0].iter().any(|access| access.address.mentions(var)));
        let kept = usize::from(!is_used(&evolution.facts.simplify(&extents[0], Scope::Anywhere)));
        evolution.assume_equal(&extents[1 - kept], &extents[kept])?;
        for side in 0..2 {
            let stride = evolution.signed(sections[side].dims[dim].stride, at)?;
            // Code that knows an array to be contiguous never looks at its strides.
            if let Some(var @ Var::Symbol(_)) = evolution.facts.simplify(&stride, Scope::Anywhere).as_var()
                && !peers[side].iter().any(|access| access.address.mentions(var))
            {
                evolution.assume_equal(&stride, &dense)?;
            }
            addresses[side] = &addresses[side] + stride * Poly::counter(depth + assign.to.dims.len() - 1 - dim);
        }
        dense = dense * &extents[kept];
        counts.push(extents[kept].clone());
    }
    Ok(counts)
}
