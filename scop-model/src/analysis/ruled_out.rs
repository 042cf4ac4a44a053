//! The blocks that lead to a return, but that the guard rules out as it does a failed check.

use super::ControlFlow;
use crate::ir::{BlockId, Effect, Function, Terminator, ValueId, ValueKind, reachable};
use crate::op::{IntCompare, Intrinsic, Op, Type};
use cranelift_entity::EntityRef;

impl ControlFlow {
    pub(super) fn ruled_out(&self, function: &Function) -> Vec<BlockId> {
        [self.growth(function), self.behind_failed_checks(function), self.early_returns(), self.null_tests(function)]
            .concat()
    }

    /// The tests for null ahead of a release that are reached only by skipping loops. Once a loop has used the pointer, LLVM jumps
    /// past the test, which would leave the nests with two exits.
    fn null_tests(&self, function: &Function) -> Vec<BlockId> {
        let guards_release = |block: BlockId| {
            let Terminator::Branch(test, then, otherwise) = function.blocks[block].terminator else { return false };
            let ValueKind::Apply(Op::ICmp(_), _, sides) = &function.values[test].kind else { return false };
            let releases =
                |&id: &ValueId| matches!(function.values[id].kind, ValueKind::Release(it, _) if it == sides[0]);
            function.is_null(sides[1])
                && [then, otherwise].iter().flat_map(|&side| &function.blocks[side].instructions).any(releases)
        };
        let is_skip = |&from: &BlockId, block: BlockId| {
            let is_passed = self.post_dominator(from).is_some_and(|join| !self.dominates(block, join));
            self.innermost[from].is_none() && self.successors[from].len() == 2 && is_passed
        };
        let is_avoided = |&block: &BlockId| {
            let froms = &self.predecessors[block];
            !self.is_doomed[block]
                && guards_release(block)
                && !froms.is_empty()
                && froms.iter().all(|from| is_skip(from, block))
                && reachable([block], |it| self.successors[it].iter().copied())
                    .iter()
                    .all(|&it| self.innermost[it].is_none())
        };
        self.order.iter().copied().filter(is_avoided).collect()
    }

    /// The blocks in which a loop makes a full vector grow. Unless it starts with room, nests inside that loop are left to
    /// themselves, since they would not run as new code where the vector does grow.
    fn growth(&self, function: &Function) -> Vec<BlockId> {
        let grows = |&&block: &&BlockId| {
            let is_shallow = self.innermost[block].is_some_and(|cycle| self.cycles[cycle].height <= 2);
            let is_growth = |&id: &_| match &function.values[id].kind {
                ValueKind::Effect(Effect::Growth(_), operands) => {
                    is_shallow || operands.first().is_some_and(|&vector| self.starts_with_room(function, vector, block))
                }
                _ => false,
            };
            self.innermost[block].is_some()
                && matches!(*self.predecessors[block], [from] if self.successors[from].len() == 2)
                && (function.blocks[block].instructions.iter().any(is_growth)
                    || is_shallow && self.reallocates(function, block))
        };
        let mut avoided = Vec::new();
        for &first in self.order.iter().filter(grows) {
            let behind: Vec<BlockId> =
                self.order.iter().copied().filter(|&block| self.dominates(first, block)).collect();
            let is_detour = |&block: &BlockId| {
                self.is_doomed[block]
                    || self.innermost[block] == self.innermost[first]
                        && self.successors[block].iter().all(|&to| self.rank[to] > self.rank[block])
            };
            if behind.iter().all(is_detour) {
                avoided.extend(behind);
            }
        }
        avoided
    }

    /// Whether a block starts the growth of a C++ vector, inlined: its end has met that of its memory, and it takes more.
    fn reallocates(&self, function: &Function, first: BlockId) -> bool {
        let Terminator::Branch(test, then, _) = function.blocks[self.predecessors[first][0]].terminator else {
            return false;
        };
        let ValueKind::Apply(Op::ICmp(predicate), _, ends) = &function.values[test].kind else { return false };
        let is_full = *predicate == if then == first { IntCompare::Eq } else { IntCompare::Ult };
        let behind = self.order[self.rank[first]..].iter().filter(|&&block| self.dominates(first, block));
        let mut kinds =
            behind.flat_map(|&block| &function.blocks[block].instructions).map(|&id| &function.values[id].kind);
        is_full
            && function.values[ends[0]].ty == Type::Pointer
            && ends.iter().all(|&end| matches!(function.values[end].kind, ValueKind::Phi(_) | ValueKind::Load(_)))
            && kinds.any(|kind| matches!(kind, ValueKind::Allocate { .. }))
    }

    /// Whether a vector has no room at the end of a block, as it has just been made by Rust's `Vec::new`.
    pub fn has_no_room(&self, function: &Function, vector: ValueId, block: BlockId) -> bool {
        let earlier = self.order[..=self.rank[block]].iter().rev();
        let instructions = earlier.flat_map(|&earlier| function.blocks[earlier].instructions.iter().rev());
        let latest = instructions.map(|&id| &function.values[id]).find(|value| match &value.kind {
            ValueKind::Effect(_, operands) => operands.contains(&vector),
            kind => kind.destination().is_some_and(|to| to.pointer == vector),
        });
        latest.is_some_and(|value| {
            matches!(value.kind, ValueKind::Store(_, capacity) if function.constant(capacity) == Some(0))
                && value
                    .block
                    .is_some_and(|home| self.innermost[home] == self.innermost[block] && self.dominates(home, block))
        })
    }

    /// Whether a capacity is stored in a vector on the way to a block, as by Rust's `with_capacity`. That is its first field.
    fn starts_with_room(&self, function: &Function, vector: ValueId, block: BlockId) -> bool {
        let before = self.order.iter().filter(|&&earlier| self.dominates(earlier, block));
        before.flat_map(|&earlier| &function.blocks[earlier].instructions).any(|&id| match function.values[id].kind {
            ValueKind::Store(to, capacity) => {
                to.pointer == vector
                    && function.values[capacity].ty == Type::I64
                    && function.constant(capacity) != Some(0)
            }
            _ => false,
        })
    }

    /// The blocks that are reached only by leaving several loops at once, as when a function returns an error, and that lead to no
    /// nest. A guard may rule those exits out as it does a panic.
    fn early_returns(&self) -> Vec<BlockId> {
        let depth = |block: BlockId| self.cycles_around(block).count();
        let is_early = |&&first: &&BlockId| {
            let leaves_several = |&from: &BlockId| {
                depth(from) >= depth(first) + 2 && self.successors[from].iter().any(|&to| depth(to) + 1 >= depth(from))
            };
            !self.is_doomed[first] && first != self.order[0] && self.predecessors[first].iter().all(leaves_several)
        };
        let mut avoided = Vec::new();
        for &first in self.order.iter().filter(is_early) {
            let behind =
                || self.order[self.rank[first]..].iter().copied().filter(|&block| self.dominates(first, block));
            // The loops must also have an end of their own.
            let has_other_way =
                self.post_dominator(self.predecessors[first][0]).is_some_and(|it| !self.dominates(first, it));
            if has_other_way && behind().all(|block| depth(block) <= 1) && !self.rejoins_before_a_loop(first) {
                avoided.extend(behind());
            }
        }
        avoided
    }

    /// Whether a path from `first` meets another and then a loop, whose model must allow for both.
    fn rejoins_before_a_loop(&self, first: BlockId) -> bool {
        let reached = reachable([first], |block| self.successors[block].iter().copied());
        reached.iter().any(|&block| self.innermost[block].is_some() && !self.dominates(first, block))
    }

    /// The copies of loops that LLVM has made for the case that a bounds check in them will fail. One is told by a stop that
    /// reports the very index and length which were compared on the way in.
    fn behind_failed_checks(&self, function: &Function) -> Vec<BlockId> {
        let mut avoided = Vec::new();
        let stops = self.order.iter().filter(|&&block| self.is_doomed[block]);
        for (stop, last) in stops.flat_map(|&stop| self.predecessors[stop].iter().map(move |&last| (stop, last))) {
            // Several checks may share the stop, and report the first index that is past the end.
            let is_given = |&operand: &ValueId, value: ValueId| match &function.values[operand].kind {
                _ if operand == value => true,
                ValueKind::Phi(edges) => edges.contains(&(last, value)),
                ValueKind::Apply(Op::Intrinsic(Intrinsic::UMax), _, options) => options.contains(&value),
                _ => false,
            };
            let is_reported = |compared: &[ValueId]| {
                function.blocks[stop].instructions.iter().any(|&id| match &function.values[id].kind {
                    ValueKind::Effect(_, operands) => {
                        compared.iter().all(|&value| operands.iter().any(|operand| is_given(operand, value)))
                    }
                    _ => false,
                })
            };
            let above = |&block: &BlockId| self.dominators.parent(block.index()).map(BlockId::new);
            for first in std::iter::successors(Some(last), above).filter(|&block| !self.is_doomed[block]) {
                let mut entries = self.predecessors[first].iter().filter(|&&from| self.rank[from] < self.rank[first]);
                let (Some(&from), None) = (entries.next(), entries.next()) else { continue };
                if let Terminator::Branch(test, _, otherwise) = function.blocks[from].terminator
                    && let ValueKind::Apply(Op::ICmp(IntCompare::Ult), _, compared) = &function.values[test].kind
                    && otherwise == first
                    && self.successors[from].len() == 2
                    && is_reported(compared)
                {
                    avoided.extend(self.order.iter().filter(|&&block| self.dominates(first, block)));
                }
            }
        }
        avoided
    }
}
