//! Rules out the exits that end in a panic, a throw or an abort.

use super::affine::is_affine_condition;
use super::condition::Condition;
use super::graph::VertexId;
use super::poly::{Poly, Var};
use super::shape::Offset;
use super::{Builder, Built, Failure, Recover, not_affine};
use crate::detect::Reason;
use crate::guard::AssumptionKind;
use crate::ir::{BlockId, Terminator, ValueKind};
use crate::op::{IntCompare, Op, Type};

/// A bounds check, which passes if an index lies from zero to `most`.
pub(super) struct Fit {
    index: Poly,
    most: Poly,
    block: BlockId,
}

impl Builder<'_> {
    /// Obliges every edge to a doomed block not to be taken.
    pub(super) fn rule_out_dead_ends(&mut self) -> Built<()> {
        for block in self.live.keys().skip(1).copied().collect::<Vec<_>>() {
            // Only an allocation, which the new code leaves out, can throw in a region.
            if matches!(self.function.blocks[block].terminator, Terminator::Indirect { .. }) {
                continue;
            }
            let targets = self.function.blocks[block].terminator.successors();
            for to in targets.into_iter().filter(|&to| self.flow.is_doomed[to]).collect::<Vec<_>>() {
                let known_tests = self.tests.len();
                self.checked_block = Some(block);
                self.rule_out(block, to)?;
                self.checked_block = None;
                self.tests[known_tests..].iter_mut().for_each(|test| test.block = Some(block));
            }
        }
        Ok(())
    }

    /// Notes that the edge which is being ruled out, if any, is dead only once the invariants of a condition are tested.
    pub(super) fn note_checked(&mut self, condition: &Condition) {
        let Some(block) = self.checked_block else { return };
        let invariants = self.checked_by.entry(block).or_default();
        condition.any(&mut |var| {
            if let Var::Symbol(id) | Var::Base(id) | Var::Address(id) = var {
                invariants.insert(*id);
            }
            false
        });
    }

    fn rule_out(&mut self, block: BlockId, to: BlockId) -> Built<()> {
        let at = self.graph.of_block(block);
        let taken = self.branch_condition(block, to).if_affine()?;
        taken.iter().for_each(|taken| self.note_checked(taken));
        let reason = match &taken {
            Some(taken) if self.require(&taken.not(), at, AssumptionKind::DeadExit)? => {
                let is_scanned = taken.any(&mut |var| var.as_field().is_some());
                let fit = if is_scanned { self.fit(block, to, at).if_affine()? } else { None };
                self.checked_indices.extend(fit);
                return Ok(());
            }
            Some(taken) if is_affine_condition(taken) => Reason::Infeasible,
            _ if self.bound_index(block, to, at).if_affine()?.is_some() => return Ok(()),
            _ => Reason::DataDependentCheck,
        };
        Err(Failure::in_block(reason, self.function, block))
    }

    /// The least and the greatest offset of an access, if a check that the guard rules out tells them.
    pub(super) fn checked_bounds(&self, offset: &Offset) -> Option<(Poly, Poly)> {
        let (block, size) = (self.graph.vertices[offset.at].block, i64::from(offset.size));
        self.checked_indices.iter().find_map(|fit| {
            let start = self.simplify(&(&offset.bytes - &fit.index * size), Some(offset.at));
            let is_checked = fit.block != block && self.flow.dominates(fit.block, block);
            let is_near =
                self.graph.within(self.graph.vertices[self.graph.of_block(fit.block)].level, offset.at).is_some();
            let applies = start.is_invariant() && fit.most.is_invariant() && is_checked && is_near;
            applies.then(|| (start.clone(), start + &fit.most * size))
        })
    }

    /// Rules out a failed bounds check by the range of the data in its index: a byte fits a table of 256.
    fn bound_index(&mut self, block: BlockId, to: BlockId, at: VertexId) -> Built<()> {
        let Fit { index, most, .. } = self.fit(block, to, at)?;
        let test = self.everywhere(&Condition::non_negative(most - &index).and(Condition::non_negative(index)), at)?;
        if self.decide(&test, None).as_constant() == Some(false) {
            return not_affine();
        }
        self.assume(&test, AssumptionKind::DeadExit)
    }

    /// The bounds check whose failure leads from `block` to `to`.
    fn fit(&mut self, block: BlockId, to: BlockId, at: VertexId) -> Built<Fit> {
        let function = self.function;
        let Terminator::Branch(test, then, _) = function.blocks[block].terminator else { return not_affine() };
        let ValueKind::Apply(Op::ICmp(predicate), _, operands) = &function.values[test].kind else {
            return not_affine();
        };
        let (index, length, slack) = match (predicate, then == to) {
            (IntCompare::Ult, false) | (IntCompare::Uge, true) => (operands[0], operands[1], 1),
            (IntCompare::Ugt, false) | (IntCompare::Ule, true) => (operands[1], operands[0], 1),
            (IntCompare::Ule, false) | (IntCompare::Ugt, true) => (operands[0], operands[1], 0),
            (IntCompare::Uge, false) | (IntCompare::Ult, true) => (operands[1], operands[0], 0),
            _ => return not_affine(),
        };
        let most = self.signed(length, at)? - slack;
        let is_natural = self.require(&Condition::non_negative(&most + 1), at, AssumptionKind::NoWrap)?;
        let is_wide = function.values[index].ty == Type::I64;
        if is_natural && is_wide { Ok(Fit { index: self.address(index, at)?, most, block }) } else { not_affine() }
    }
}
