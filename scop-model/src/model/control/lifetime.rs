//! Finds the memory that the function allocates for itself, and whose last reader is a region.

use super::Region;
use crate::ir::{Effect, ValueId, ValueKind, reachable};
use crate::op::{Binary, Cast, Op};
use indexmap::IndexSet;
use smallvec::SmallVec;

/// Nothing lies at the addresses up to this one, the greatest alignment of an allocation.
const NO_MEMORY: u64 = 16;

impl Region<'_> {
    /// Whether nothing can read what `base` points to, once the region has been left through its exit.
    pub fn is_last_user_of(&self, base: ValueId) -> bool {
        let Some(allocation) = self.allocation_behind(base) else { return false };
        let pointers = self.pointers_into(allocation);
        // Each allocation gives new memory, unless a phi ahead of it may hold on to the old.
        let position = |value: &ValueId| self.flow.order.iter().position(|&id| self.value(*value).block == Some(id));
        let is_phi = |value: &&ValueId| matches!(self.value(**value).kind, ValueKind::Phi(_));
        let is_fresh = pointers.iter().filter(is_phi).all(|phi| position(phi) > position(&allocation));
        let after = self.downstream(vec![self.site.exit], self.value(allocation).block.filter(|_| is_fresh));
        if after.contains(&self.site.entry) || self.function.may_resume {
            return false;
        }
        self.flow.order.iter().all(|&id| {
            let block = self.block(id);
            let is_harmless = |&instruction: &ValueId| {
                let kind = &self.value(instruction).kind;
                match kind {
                    _ if pointers.contains(&instruction) || !kind.operands().iter().any(|it| pointers.contains(it)) => {
                        true
                    }
                    ValueKind::Hint(_)
                    | ValueKind::Fill { .. }
                    | ValueKind::Release(..)
                    | ValueKind::Apply(Op::ICmp(_), ..) => true,
                    ValueKind::Apply(Op::Binary(Binary::Sub), _, ends)
                        if ends.iter().all(|it| pointers.contains(it)) =>
                    {
                        true
                    }
                    ValueKind::Store(_, value) if !pointers.contains(value) => true,
                    ValueKind::Load(_) | ValueKind::LoadIf(..) | ValueKind::Copy { .. } => !after.contains(&id),
                    // A failed check may print it.
                    _ => self.flow.is_doomed[id] && !after.contains(&id) && block.terminator.successors().is_empty(),
                }
            };
            block.instructions.iter().all(is_harmless)
                && block.terminator.operand().is_none_or(|it| !pointers.contains(&it))
        })
    }

    /// The values that one may be a copy of, or lie at some distance from.
    fn pointers_behind(&self, value: ValueId) -> SmallVec<[ValueId; 3]> {
        match &self.value(value).kind {
            ValueKind::Address { base, .. } => [*base][..].into(),
            ValueKind::Apply(Op::Select, _, operands) => operands[1..].into(),
            ValueKind::Phi(incoming) => incoming.iter().map(|edge| edge.1).collect(),
            ValueKind::Apply(Op::Cast(Cast::PtrToInt | Cast::IntToPtr), _, operands) => operands.clone(),
            _ => SmallVec::new(),
        }
    }

    /// The one allocation that a pointer leads into, unless it is null or that of an empty vector.
    fn allocation_behind(&self, pointer: ValueId) -> Option<ValueId> {
        let mut origins = reachable([pointer], |value| self.pointers_behind(value));
        let is_nowhere = |it| self.function.is_null(it) || self.function.constant(it).is_some_and(|at| at <= NO_MEMORY);
        origins.retain(|&it| self.pointers_behind(it).is_empty() && !is_nowhere(it));
        let origin = *origins.first().filter(|_| origins.len() == 1)?;
        matches!(self.value(origin).kind, ValueKind::Effect(Effect::Allocation, _) | ValueKind::Allocate { .. })
            .then_some(origin)
    }

    fn pointers_into(&self, allocation: ValueId) -> IndexSet<ValueId> {
        let (mut pointers, mut known) = (IndexSet::from([allocation]), 0);
        // A phi may come before the pointer that it takes.
        while known < pointers.len() {
            known = pointers.len();
            for &instruction in self.flow.order.iter().flat_map(|&id| &self.block(id).instructions) {
                if self.pointers_behind(instruction).iter().any(|it| pointers.contains(it)) {
                    pointers.insert(instruction);
                }
            }
        }
        pointers
    }
}
