//! What the builder tells the guard's checker: the model of the region's control, and what each test is for.

use super::{Formula, InvariantId, Walk};
use crate::ir::{BlockId, Function, ValueId};
use conure_polyhedra::{Constraint, Name, Set};
use std::collections::HashMap;

/// A place in a block: that of an instruction, or past them all that of the terminator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Point {
    pub block: BlockId,
    pub position: usize,
}

impl Point {
    pub fn of(function: &Function, instruction: ValueId) -> Option<Point> {
        let block = function.values[instruction].block?;
        Some(Point { block, position: function.blocks[block].instructions.iter().position(|&id| id == instruction)? })
    }

    pub fn end_of(block: BlockId) -> Point {
        Point { block, position: usize::MAX }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    /// The edges that can be taken once the guard has passed, from each block that can be reached.
    pub live: HashMap<BlockId, Vec<BlockId>>,
    /// When each block may run. It is empty if the guard has nothing to justify.
    pub blocks: HashMap<BlockId, Instances>,
    /// The name of each invariant that is a parameter of these sets.
    pub parameters: HashMap<InvariantId, Name>,
    /// What holds of the parameters by their types and definitions, with no test.
    pub identities: Vec<Constraint>,
    /// Where the original does what the guard does for an invariant.
    pub originals: HashMap<InvariantId, Original>,
    /// The rows that the original is sure to read of a column, by the column's start and pitch.
    pub rows: HashMap<(InvariantId, i64), Set>,
    pub stages: Vec<Stage>,
}

#[derive(Clone, Debug)]
pub(crate) struct Instances {
    /// The counters of the loops around a block.
    pub domain: Set,
    /// The textual position of each of those loops, outermost first, and then the block's own.
    pub nesting: Vec<usize>,
}

/// The instructions behind a load, a division or a floating-point operation of the guard.
#[derive(Clone, Debug)]
pub(crate) struct Original {
    pub points: Vec<Point>,
    /// Whether it is an entry of a table, which the original has loaded by those points and not always at them.
    pub is_entry: bool,
    /// Blocks, each with the parameters for which it is sure to run.
    pub sure_blocks: Vec<(BlockId, Set)>,
    /// In each of these iterations, one of the instructions has run by this point.
    pub done_by: Vec<(Set, Point)>,
}

/// The tests that show the original to get some way.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stage {
    /// As far as where it first computes this invariant; `None` for to its end.
    pub goal: Option<InvariantId>,
    /// The tests under which a block takes no dead edge.
    pub exits: Vec<(BlockId, Vec<Formula>)>,
    /// The tests under which an instruction writes to nothing that is `unchanged`.
    pub writes: Vec<(ValueId, Vec<Formula>)>,
    /// Loads of the guard.
    pub unchanged: Vec<InvariantId>,
    /// These test what the exits and the writes need of tables.
    pub walks: Vec<Walk>,
}
