//! The polynomials of invariants that the region loads again and again.

use super::state::{Evolution, Mode};
use crate::guard::AssumptionKind;
use crate::ir::{Value, ValueId, ValueKind};
use crate::model::algebra::{Condition, Poly, Var};
use crate::model::control::{Root, VertexId};
use crate::model::failure::{Built, Failure, OrNotAffine, not_affine};
use crate::model::reason::Reason;
use crate::op::Type;

impl Evolution<'_> {
    /// The polynomial of a phi that the survey takes for a reload.
    pub(super) fn reload(&mut self, phi: ValueId, at: VertexId) -> Built<Poly> {
        if self.mode == Mode::Free {
            return not_affine();
        }
        let leaves = self.survey.leaves(phi).or_not_affine()?;
        let first = self.evolve(leaves[0], at)?;
        // A pointer in a web is itself loaded through one, so each input may lead back here.
        self.values.insert((phi, self.graph.leader(at)), Some(first.clone()));
        for &leaf in &leaves[1..] {
            let other = self.evolve(leaf, at)?;
            self.assume_equal(&other, &first)?;
        }
        Ok(first)
    }

    /// A field of an assignment's descriptor, as what was stored there before the region. The guard
    /// tests that it still is, and the model learns which array the descriptor stands for.
    pub(super) fn described(&mut self, load: ValueId, at: VertexId) -> Built<Poly> {
        let (function, ty) = (self.region.function, self.region.value(load).ty);
        if self.mode == Mode::Free {
            return not_affine();
        }
        let slot = self.survey.slot_of(load).or_not_affine()?;
        if !self.survey.is_descriptor(slot.root) {
            return not_affine();
        }
        let before = self
            .region
            .flow
            .order
            .iter()
            .rev()
            .filter(|&&block| self.region.flow.dominates(block, self.region.site.entry));
        let stored = before.flat_map(|&block| function.blocks[block].instructions.iter().rev()).find_map(|&id| {
            let ValueKind::Store(to, value) = function.values[id].kind else { return None };
            (self.region.root(to.pointer) == Root { pointer: slot.root, offset: slot.offset, is_whole: true })
                .then_some(value)
        });
        let stored = stored.filter(|&value| function.values[value].ty == ty).or_not_affine()?;
        let Value { kind, object, .. } = &function.values[stored];
        if ty == Type::Pointer && matches!((kind, object), (ValueKind::External, None)) {
            // It is null, so the first assignment allocates the array.
            return Err(Failure::at(Reason::BlockTransfer, function, load));
        }
        let [now, then] = [self.hoist(load, at)?, self.invariant(stored, at)?].map(|id| Poly::from(Var::Symbol(id)));
        self.facts.assume(&Condition::zero(&(now - then)), AssumptionKind::SameValue)?;
        self.evolve(stored, at)
    }
}
