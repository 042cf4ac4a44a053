//! Fortran's assignment of a whole array, as the loops that it stands for.

use super::arrays::split_address;
use super::condition::Condition;
use super::draft::Draft;
use super::graph::VertexId;
use super::poly::{Poly, Var};
use super::variation::Variation;
use super::{Builder, Built, Failure, Mode, not_affine};
use crate::detect::Reason;
use crate::guard::{AssumptionKind, Formula};
use crate::ir::{Value, ValueId, ValueKind};
use crate::op::Type;

impl Builder<'_> {
    /// A field of an assignment's descriptor, as what was stored there before the region. The guard
    /// tests that it still is, and the model learns which array the descriptor stands for.
    pub(super) fn described(&mut self, load: ValueId, at: VertexId) -> Built<Poly> {
        let (function, ty) = (self.function, self.function.values[load].ty);
        let cell = self.cell_of(load).filter(|_| self.mode != Mode::Free).map_or_else(not_affine, Ok)?;
        if !self.descriptors.contains(&cell.root) {
            return not_affine();
        }
        let before = self.flow.order.iter().rev().filter(|&&block| self.flow.dominates(block, self.site.entry));
        let stored = before.flat_map(|&block| function.blocks[block].instructions.iter().rev()).find_map(|&id| {
            let ValueKind::Store(to, value) = function.values[id].kind else { return None };
            (self.root(to.pointer) == (cell.root, cell.offset, true)).then_some(value)
        });
        let stored = stored.filter(|&value| function.values[value].ty == ty).map_or_else(not_affine, Ok)?;
        let Value { kind, object, .. } = &function.values[stored];
        if ty == Type::Pointer && matches!((kind, object), (ValueKind::External, None)) {
            // It is null, so the first assignment allocates the array.
            return Err(Failure::at(Reason::BlockTransfer, function, load));
        }
        let [now, then] = [self.hoist(load, at)?, self.invariant(stored, at)?].map(|id| Poly::from(Var::Symbol(id)));
        self.assume(&Condition::zero(&(now - then)), AssumptionKind::SameValue)?;
        self.evolve(stored, at)
    }

    pub(super) fn draft_assign(&mut self, draft: &mut Draft, segment: usize, source: ValueId) -> Built<()> {
        let (kind, mut at) = (&self.function.values[source].kind, draft.layout.segments[segment].head);
        let ValueKind::Assign(assign) = kind else { return not_affine() };
        if kind.operands().iter().any(|&operand| self.variation[operand] != Variation::Fixed) {
            return not_affine();
        }
        let is_plain = self.invariant(assign.is_plain, at)?;
        let is_plain = self.flag(Formula::Unsigned(is_plain));
        self.assume(&is_plain, AssumptionKind::SameValue)?;

        let (outer, sections) = (at, [&assign.to, &assign.from]);
        let mut addresses = [self.evolve(assign.to.base, at)?, self.evolve(assign.from.base, at)?];
        let pointers = addresses.each_ref().map(|address| split_address(address).0);
        let peers = |side: usize| {
            draft.accesses.iter().filter(|touch| split_address(&touch.address).0 == pointers[side]).collect::<Vec<_>>()
        };
        let element = self.signed(assign.element, at)?.as_constant().and_then(|bytes| bytes.to_i64());
        let Some(bytes @ (1 | 2 | 4 | 8)) = element.filter(|_| pointers[0] != pointers[1]) else { return not_affine() };
        let known = [0, 1]
            .into_iter()
            .flat_map(peers)
            .map(|touch| touch.ty)
            .find(|ty| ty.is_float() && i64::from(ty.bytes()) == bytes);

        let (mut counts, mut dense, depth) = (Vec::new(), Poly::constant(bytes), self.graph.depth(at));
        for dim in 0..assign.to.dims.len() {
            let extents = [self.signed(assign.to.dims[dim][0], outer)?, self.signed(assign.from.dims[dim][0], outer)?];
            // The extent that the loops or the subscripts already speak of is the one to keep.
            let is_used =
                |extent: &Poly| extent.vars().any(|var| peers(0).iter().any(|touch| touch.address.mentions(var)));
            let kept = usize::from(!is_used(&self.simplify(&extents[0], None)));
            self.assume_equal(&extents[1 - kept], &extents[kept])?;
            for side in 0..2 {
                let stride = self.signed(sections[side].dims[dim][1], outer)?;
                // Code that knows an array to be contiguous never looks at its strides.
                if let Some(var @ Var::Symbol(_)) = self.simplify(&stride, None).as_var()
                    && !peers(side).iter().any(|touch| touch.address.mentions(var))
                {
                    self.assume_equal(&stride, &dense)?;
                }
                addresses[side] = &addresses[side] + stride * Poly::counter(depth + assign.to.dims.len() - 1 - dim);
            }
            dense = dense * &extents[kept];
            counts.push(extents[kept].clone());
        }
        for count in counts.iter().rev() {
            at = self.add_loop(self.simplify(count, None), at)?;
        }
        let ty = known.unwrap_or(Type::Int(8 * bytes as u8));
        self.draft_move(draft, segment, (at, ty), &addresses.map(|address| (address, 1)), None)
    }
}
