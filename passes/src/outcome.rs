//! What came of a SCoP.

use conure_scop_model::Scop;
use conure_scop_model::program::Code;
use std::fmt;

/// A SCoP that was transformed and has passed the legality checker.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Optimized {
    /// The new SCoP.
    pub scop: Scop,
    /// Its loops, ready for a back end.
    pub code: Code,
    /// What was done to the loops that take most of the time.
    pub actions: Vec<Action>,
    /// The speed-up that the cost model expects.
    pub gain: f64,
}

/// A kind of transformation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// Loops that sweep one array share an outer loop.
    Fused,
    /// A statement's instances were divided.
    Split,
    /// Loops run in cache tiles.
    Tiled,
    /// A tile spans several time steps.
    TimeTiled,
    /// Operands are copied into contiguous buffers.
    Packed,
    /// Another loop is innermost.
    Interchanged,
    /// Rows that depend on each other run side by side, each a step behind the last.
    Wavefront,
    /// An outer loop is unrolled into the inner one.
    Jammed,
    /// Iterations run as the lanes of vectors.
    Vectorized,
    /// A loop runs on several threads.
    Threaded,
    /// A loop's body is repeated, as a pragma asks.
    Unrolled,
    /// A loop's statements have loops of their own, as a pragma asks.
    Distributed,
    /// All instances run in one loop.
    Flattened,
    /// The schedule and the accesses are the user's.
    Imported,
    /// A reduction that may be reordered runs in accumulators of its own.
    Reassociated,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Action::Fused => "fused",
            Action::Split => "split",
            Action::Tiled => "tiled",
            Action::TimeTiled => "skewed in time",
            Action::Packed => "packed",
            Action::Interchanged => "interchanged",
            Action::Wavefront => "run as a wavefront",
            Action::Jammed => "unrolled and jammed",
            Action::Vectorized => "vectorized",
            Action::Threaded => "threaded",
            Action::Unrolled => "unrolled",
            Action::Distributed => "distributed",
            Action::Flattened => "flattened",
            Action::Imported => "scheduled as imported",
            Action::Reassociated => "reassociated",
        })
    }
}

/// Why a SCoP is left as it is.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Declined {
    /// No loop of it holds another.
    #[error("pruned, as it has no nested loops to reorder")]
    NothingToReorder,
    /// Every statement in a nest writes a scalar that all iterations share.
    #[error("pruned, as each statement writes a scalar that orders all its iterations")]
    PinnedByScalars,
    /// The data decide which of its inner loops run, and those that do already run along rows.
    #[error("pruned, as it skips whole rows where the data say so")]
    SkipsRows,
    /// Its loop pragmas switch transformations off, or ask only for what LLVM does by itself.
    #[error("its loop pragmas leave it to LLVM")]
    Pragmas,
    /// The best schedule has only this expected speed-up.
    #[error("no gain is expected (the best schedule is estimated at {0:.2}x)")]
    NoGain(f64),
    /// The named stage spent its budget of steps.
    #[error("the budget for {0} is spent")]
    Budget(&'static str),
    /// The named stage met something that it cannot handle.
    #[error("{0} cannot handle it: {1}")]
    Unsupported(&'static str, conure_polyhedra::Error),
    /// The legality checker refused the result: a fault in conure.
    #[error("the legality check failed: {0}")]
    Illegal(String),
}
