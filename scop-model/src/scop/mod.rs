//! The model of one region with static control.

mod array;
mod body;
mod index;
mod loops;
mod order;
mod require;
mod slope;
mod statement;
mod verify;
mod written;

pub use array::{Array, ArrayId, Base, ScalarKind, Storage, Stride};
pub use body::{Access, Body, Node, NodeId, NodeKind, Subscript};
pub use index::Index;
pub use loops::{Extras, Loop, LoopId, LoopKind, RegisterTile};
pub(crate) use order::schedule_of;
pub use slope::Slopes;
pub use statement::Statement;
pub use verify::{Fault, Malformed};
pub use written::Written;

use crate::guard::evidence::Evidence;
use crate::guard::{Dispatch, Guard, InvariantId, Prologue};
use crate::ir::{BlockId, Location, ValueId};
use crate::{Guess, SmallSizes};
use conure_polyhedra::{Name, Set};
use cranelift_entity::PrimaryMap;
use indexmap::{IndexMap, IndexSet};
use std::sync::Arc;

/// A static control part: statements whose instances and accesses are described by integer sets.
///
/// It is self-contained. Once its guard has passed, running each statement's body on every point of
/// its domain, in the order of its loops, does what the region did. A transformed SCoP has the same
/// form, with new loops and the statements indexed by their counters.
#[derive(Clone, Debug)]
pub struct Scop {
    /// The function's name and a number, such as `gemm#0`.
    pub name: String,
    /// Where its first loop starts.
    pub location: Option<Location>,
    /// Computes the invariants and tests the assumptions.
    pub guard: Guard,
    /// When these loops are chosen, of the versions that the guard allows.
    pub dispatch: Dispatch,
    /// The 64-bit invariant, read as signed, behind each parameter of the sets.
    pub params: IndexMap<Name, InvariantId>,
    /// What holds of the parameters once the guard and the dispatch have passed: one conjunction, which bounds
    /// each of them on both sides.
    pub context: Set,
    /// The arrays and scalars. Two of them share no byte unless neither is written.
    pub arrays: PrimaryMap<ArrayId, Array>,
    /// The statements in textual order, each with a name of its own. Those of one loop are adjacent.
    pub statements: Vec<Statement>,
    /// The loops that the statements name.
    pub loops: PrimaryMap<LoopId, Loop>,
    /// The scalars whose last values are used after the region.
    pub outputs: Vec<Output>,
    /// How it relates to the blocks and instructions of its function.
    pub provenance: Provenance,
}

impl Scop {
    /// Whether any of its loops runs on a GPU.
    pub fn is_on_gpu(&self) -> bool {
        self.loops.values().any(|header| header.kind.is_on_gpu())
    }

    /// All that is computed and tested before these loops run, if they are the only version.
    pub fn prologue(&self) -> Guard {
        Prologue::new(&self.guard, &[&self.dispatch], None).shared
    }
}

/// What ties a SCoP to its function, beyond the source of each node.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Provenance {
    /// The block in which each statement starts, by the name that it was modelled with.
    pub blocks: IndexMap<Name, BlockId>,
    /// The instructions after which the user wants a statement to end.
    pub split_after: Vec<ValueId>,
    /// The share of its branch's runs in which an instruction runs, where the function's branch weights tell.
    pub odds: IndexMap<ValueId, f64>,
    /// The loads that stand for one of the original's, whose element data choose among a few.
    pub chosen_loads: IndexSet<ValueId>,
    /// The guesses under which the region has other models, for the runs that this one's guard turns away.
    pub other_guesses: &'static [Guess],
    /// The nests that had best be copied for the likely values of some sizes.
    pub small_sizes: Vec<SmallSizes>,
    /// The bases of the arrays whose last values nothing reads.
    pub(crate) temporaries: Vec<InvariantId>,
    /// What the guard's checker is told of the region.
    pub(crate) evidence: Arc<Evidence>,
}

/// A value that leaves the region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Output {
    /// The scalar that holds it at the end.
    pub scalar: ArrayId,
    /// For a [`ScalarKind::ExitPhi`], the phi of the exit block that takes it on every edge from the
    /// region. Otherwise the instruction of the region that is used elsewhere.
    pub value: ValueId,
}

/// Where a SCoP stands in its function: the terminator of `entry`, and all of `blocks`.
///
/// Only that terminator leads into the blocks. Every edge out of them goes to `exit`, or is assumed
/// dead. One site's `exit` may be the `entry` of the next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// The block whose terminator starts the region. Its other instructions stay outside.
    pub entry: BlockId,
    /// If set, only the edge from `entry` to this block starts the region.
    pub first: Option<BlockId>,
    /// The blocks inside.
    pub blocks: Vec<BlockId>,
    /// The block after the region. It may have other predecessors.
    pub exit: BlockId,
}
