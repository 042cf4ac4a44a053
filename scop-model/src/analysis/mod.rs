//! The control flow of a function: order, dominators, loops and dead ends.
//!
//! A block is *doomed* if no return can follow it other than through an exception: a panic, a throw,
//! an abort. Post-dominance leaves doomed blocks out, so a bounds check does not count as a branch. The same goes for the
//! blocks that are [`ruled_out`], such as the detour on which `push` makes a vector grow.

mod dominators;
mod literals;
mod loops;
mod odometer;
mod ruled_out;

pub(crate) use dominators::Dominators;
pub(crate) use literals::{Given, Literal};
pub(crate) use odometer::{Digit, Odometer};

use crate::ir::{BlockId, Function, Terminator};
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
    pub odometer: Option<Odometer>,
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
        let avoided = flow.ruled_out(function);
        let mut flow = if avoided.is_empty() { flow } else { ControlFlow::avoiding(function, &avoided) };
        for cycle in flow.cycles.keys() {
            flow.cycles[cycle].odometer = flow.odometer(function, cycle);
        }
        flow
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
