//! What the user wrote beside the computation: names, pragmas and the loops as such.

mod directives;
mod names;

pub use directives::{Directives, LoopAttribute, Operand};
pub use names::Names;
pub(crate) use names::identifier;

use crate::analysis::ControlFlow;
use crate::ir::{BlockId, Function, Location};
use cranelift_entity::EntityRef;

/// A natural loop of a function, modelled or not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NaturalLoop {
    /// The block at which each iteration starts.
    pub header: BlockId,
    /// Its own blocks that go back to the header.
    pub latches: Vec<BlockId>,
    /// All its blocks, with those of the loops inside.
    pub blocks: Vec<BlockId>,
    /// Indexes the loop around it.
    pub parent: Option<usize>,
    /// The depth of the nest that it heads: 1 for an innermost loop.
    pub height: usize,
    /// Where it starts in the source.
    pub location: Option<Location>,
}

/// The loops of a function, each after those around it.
pub fn natural_loops(function: &Function) -> Vec<NaturalLoop> {
    if !function.has_loops() {
        return Vec::new();
    }
    let flow = ControlFlow::new(function);
    let describe = |(id, cycle): (_, &crate::analysis::Cycle)| NaturalLoop {
        header: cycle.header,
        latches: flow.predecessors[cycle.header].iter().copied().filter(|&x| flow.innermost[x] == Some(id)).collect(),
        blocks: function.blocks.keys().filter(|&block| flow.contains(id, block)).collect(),
        parent: cycle.parent.map(EntityRef::index),
        height: cycle.height,
        location: flow.locate(function, id),
    };
    flow.cycles.iter().map(describe).collect()
}
