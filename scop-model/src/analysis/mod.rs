//! The control flow of a function: order, dominators, loops and dead ends.
//!
//! A block is *doomed* if no return can follow it other than through an exception: a panic, a throw,
//! an abort. Post-dominance leaves doomed blocks out, so a bounds check does not count as a branch. The same goes for the
//! detour on which `push` makes a vector grow: the guard rules it out as it does a failed check.

mod dominators;
mod loops;

pub(crate) use dominators::Dominators;

use crate::ir::{BlockId, Effect, Function, Terminator, ValueId, ValueKind};
use crate::op::{IntCompare, Intrinsic, Op};
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

type Edges = SecondaryMap<BlockId, SmallVec<[BlockId; 2]>>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct CycleId(u32);
entity_impl!(CycleId, "cycle");

/// A natural loop.
pub(crate) struct Cycle {
    pub header: BlockId,
    pub parent: Option<CycleId>,
    /// 1 for an outermost loop.
    pub depth: usize,
    /// The depth of the nest that it heads: 1 for an innermost loop.
    pub height: usize,
}

pub(crate) struct ControlFlow {
    /// The reachable blocks, in reverse post-order.
    pub order: Vec<BlockId>,
    /// The position of each block in `order`.
    pub rank: SecondaryMap<BlockId, usize>,
    pub predecessors: Edges,
    /// The successors that are not doomed.
    pub successors: Edges,
    pub is_doomed: SecondaryMap<BlockId, bool>,
    /// Whether a block closes a cycle that has several entries.
    pub is_irreducible: SecondaryMap<BlockId, bool>,
    /// The natural loops, each after those around it.
    pub cycles: PrimaryMap<CycleId, Cycle>,
    pub innermost: SecondaryMap<BlockId, Option<CycleId>>,
    dominators: Dominators,
    post_dominators: Dominators,
}

impl ControlFlow {
    pub fn new(function: &Function) -> ControlFlow {
        let flow = ControlFlow::avoiding(function, &[]);
        let avoided = [flow.growth(function), flow.behind_failed_checks(function), flow.early_returns()].concat();
        if avoided.is_empty() { flow } else { ControlFlow::avoiding(function, &avoided) }
    }

    /// The blocks in which a loop makes a full vector grow. Nests inside that loop are left to themselves, since they would
    /// not run as new code where the vector does grow.
    fn growth(&self, function: &Function) -> Vec<BlockId> {
        let grows = |&&block: &&BlockId| {
            let is_growth = |&id: &_| matches!(function.values[id].kind, ValueKind::Effect(Effect::Growth(_), _));
            self.innermost[block].is_some_and(|cycle| self.cycles[cycle].height <= 2)
                && matches!(*self.predecessors[block], [from] if self.successors[from].len() == 2)
                && function.blocks[block].instructions.iter().any(is_growth)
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
            if has_other_way && behind().all(|block| depth(block) <= 1) {
                avoided.extend(behind());
            }
        }
        avoided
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

    fn avoiding(function: &Function, avoided: &[BlockId]) -> ControlFlow {
        let count = function.blocks.len();
        let all_edges = function.blocks.iter().flat_map(|(from, block)| {
            block.terminator.successors().into_iter().map(move |to| (from.index(), to.index()))
        });
        let dominators = Dominators::new(count, 0, all_edges);
        let order: Vec<BlockId> = dominators.order().iter().map(|&index| BlockId::new(index)).collect();
        let (mut rank, mut predecessors, mut successors) = (SecondaryMap::new(), Edges::new(), Edges::new());
        for (position, &block) in order.iter().enumerate() {
            rank[block] = position;
            function.blocks[block].terminator.successors().into_iter().for_each(|to| predecessors[to].push(block));
        }

        let is_normal = |from: BlockId, to| !matches!(function.blocks[from].terminator, Terminator::Indirect { unwind: Some(pad), .. } if pad == to);
        let edges = order.iter().flat_map(|&to| predecessors[to].iter().map(move |&from| (from, to)));
        let normal: Vec<_> = edges.filter(|&(from, to)| is_normal(from, to) && !avoided.contains(&from)).collect();
        let reversed = normal.iter().map(|(from, to)| (to.index(), from.index()));
        let ends = ends(function, &order, &dominators).into_iter().map(|end| (count, end.index()));
        let post_dominators = Dominators::new(count + 1, count, reversed.chain(ends));
        let mut is_doomed = SecondaryMap::with_default(true);
        post_dominators.order().iter().for_each(|&index| is_doomed[BlockId::new(index)] = false);
        normal.iter().filter(|edge| !is_doomed[edge.1]).for_each(|&(from, to)| successors[from].push(to));

        let mut flow = ControlFlow {
            order,
            rank,
            predecessors,
            successors,
            is_doomed,
            is_irreducible: SecondaryMap::new(),
            cycles: PrimaryMap::new(),
            innermost: SecondaryMap::new(),
            dominators,
            post_dominators,
        };
        flow.find_cycles();
        flow
    }

    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        self.dominators.dominates(above.index(), below.index())
    }

    /// The nearest block that every way from `block` to a return passes.
    pub fn post_dominator(&self, block: BlockId) -> Option<BlockId> {
        self.post_dominators
            .parent(block.index())
            .filter(|&index| index != self.post_dominators.root())
            .map(BlockId::new)
    }
}

/// The blocks where the function ends normally. One that never returns, such as a `main` that calls
/// `exit`, ends at the stop with the most dominators, or else at its last back edge.
fn ends(function: &Function, order: &[BlockId], dominators: &Dominators) -> Vec<BlockId> {
    let blocks = || order.iter().copied();
    let returns: Vec<_> =
        blocks().filter(|&b| matches!(function.blocks[b].terminator, Terminator::Return(_))).collect();
    if !returns.is_empty() {
        return returns;
    }
    let stops = blocks().filter(|&block| matches!(function.blocks[block].terminator, Terminator::Stop));
    let repeats = |&block: &BlockId| {
        function.blocks[block].terminator.successors().iter().any(|to| dominators.dominates(to.index(), block.index()))
    };
    stops.max_by_key(|block| dominators.depth(block.index())).or_else(|| blocks().rfind(repeats)).into_iter().collect()
}
