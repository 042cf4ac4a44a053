//! Rules out the exits that end in a panic, a throw or an abort.

use super::affine::is_affine_condition;
use super::condition::Condition;
use super::graph::VertexId;
use super::{Builder, Built, Failure, Recover, not_affine};
use crate::detect::Reason;
use crate::guard::AssumptionKind;
use crate::ir::{BlockId, Terminator, ValueKind};
use crate::op::{IntCompare, Op};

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

    fn rule_out(&mut self, block: BlockId, to: BlockId) -> Built<()> {
        let at = self.graph.of_block(block);
        let taken = self.branch_condition(block, to).if_affine()?;
        let reason = match &taken {
            Some(taken) if self.require(&taken.not(), at, AssumptionKind::DeadExit)? => return Ok(()),
            Some(taken) if is_affine_condition(taken) => Reason::Infeasible,
            _ if self.bound_index(block, to, at).if_affine()?.is_some() => return Ok(()),
            _ => Reason::DataDependentCheck,
        };
        Err(Failure::in_block(reason, self.function, block))
    }

    /// Rules out a failed bounds check by the range of the data in its index: a byte fits a table of 256.
    fn bound_index(&mut self, block: BlockId, to: BlockId, at: VertexId) -> Built<()> {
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
        let (index, length) = (self.address(index, at)?, self.signed(length, at)?);
        let fits = Condition::non_negative(&length - &index - slack).and(Condition::non_negative(index));
        let test = self.everywhere(&fits, at)?;
        if self.decide(&test, None).as_constant() == Some(false) {
            return not_affine();
        }
        self.assume(&test, AssumptionKind::DeadExit)
    }
}
