//! What follows, within one iteration of a loop, from knowing how some of its tests come out.

use super::{ControlFlow, CycleId};
use crate::ir::{BlockId, Function, Terminator, ValueId, ValueKind};
use crate::op::{Binary, Op};

/// A truth value, and whether it holds.
pub(crate) type Literal = (ValueId, bool);

/// The most connectives, selects and phis that are followed.
const MAX_DEPTH: usize = 4;

/// The iterations of a loop in which some literals hold.
#[derive(Clone, Copy)]
pub(crate) struct Given<'a> {
    pub function: &'a Function,
    pub flow: &'a ControlFlow,
    pub cycle: CycleId,
    pub known: &'a [Literal],
}

impl Given<'_> {
    pub fn truth(self, test: ValueId) -> Option<bool> {
        self.truth_within(test, MAX_DEPTH)
    }

    fn truth_within(self, test: ValueId, depth: usize) -> Option<bool> {
        if let Some(&(_, holds)) = self.known.iter().find(|literal| literal.0 == test) {
            return Some(holds);
        }
        let (op, operands) = match &self.function.values[test].kind {
            ValueKind::Constant(bits) => return Some(*bits != 0),
            ValueKind::Apply(op, _, operands) => (op, operands),
            _ => return None,
        };
        let depth = depth.checked_sub(1)?;
        let operand = |position: usize| self.truth_within(operands[position], depth);
        let settled_by = |truth: bool| match [operand(0), operand(1)] {
            sides if sides.contains(&Some(truth)) => Some(truth),
            [left, right] => left.and(right),
        };
        match op {
            Op::Binary(Binary::And) => settled_by(false),
            Op::Binary(Binary::Or) => settled_by(true),
            Op::Binary(Binary::Xor) => Some(operand(0)? != operand(1)?),
            Op::Select => match operand(0) {
                Some(holds) => operand(if holds { 1 } else { 2 }),
                None => operand(1).filter(|&then| operand(2) == Some(then)),
            },
            _ => None,
        }
    }

    /// What a select or a join of the loop's own comes to. Any other value stands for itself.
    pub fn chosen(self, value: ValueId) -> ValueId {
        self.chosen_within(value, MAX_DEPTH)
    }

    fn chosen_within(self, value: ValueId, depth: usize) -> ValueId {
        let (Some(block), Some(depth)) = (self.function.values[value].block, depth.checked_sub(1)) else {
            return value;
        };
        if self.flow.innermost[block] != Some(self.cycle) {
            return value;
        }
        match &self.function.values[value].kind {
            ValueKind::Apply(Op::Select, _, operands) => self
                .truth(operands[0])
                .map_or(value, |holds| self.chosen_within(operands[if holds { 1 } else { 2 }], depth)),
            ValueKind::Phi(edges) if self.flow.cycles[self.cycle].header != block => {
                let possible = edges.iter().filter(|edge| self.may_take(edge.0, block));
                let mut options = possible.map(|edge| self.chosen_within(edge.1, depth));
                options.next().filter(|&first| options.all(|other| other == first)).unwrap_or(value)
            }
            _ => value,
        }
    }

    /// Whether an edge agrees with the branches that lead to it, and with the flags that it sets.
    fn may_take(self, from: BlockId, to: BlockId) -> bool {
        let sets_flag_wrongly = |(phi, edges): (ValueId, &[(BlockId, ValueId)])| {
            let set = edges.iter().find(|edge| edge.0 == from).and_then(|edge| self.truth(edge.1));
            set.is_some_and(|holds| self.known.contains(&(phi, !holds)))
        };
        let earlier = |&(block, _): &(BlockId, BlockId)| match *self.flow.predecessors[block] {
            [only] => Some((only, block)),
            _ => None,
        };
        let branches_away = |(block, next): (BlockId, BlockId)| match self.function.blocks[block].terminator {
            Terminator::Branch(test, then, otherwise) if self.flow.innermost[block] == Some(self.cycle) => {
                self.truth(test).is_some_and(|holds| next != if holds { then } else { otherwise })
            }
            _ => false,
        };
        !self.function.phis(to).any(sets_flag_wrongly)
            && !std::iter::successors(Some((from, to)), earlier).any(branches_away)
    }
}
