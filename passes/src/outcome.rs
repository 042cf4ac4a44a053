//! What came of a SCoP.

use crate::{Checked, StageKind};
use conure_scop_model::Scop;
use std::fmt;

/// A SCoP that was transformed and has passed the legality checker.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Optimized {
    /// The new SCoP: a copy of the first version's.
    pub scop: Scop,
    /// The new loops, ready for a back end.
    pub checked: Checked,
    /// What the first version does to the loops that take most of the time.
    pub actions: Vec<Action>,
    /// The speed-up that the cost model expects at their best sizes, or 1 for loops that it did not choose.
    pub gain: f64,
}

/// A kind of transformation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Action {
    /// The source's own blocking or unrolling was undone.
    Unblocked,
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
    /// The loops run on a GPU.
    Offloaded,
    /// The nest has a copy for each likely value of a tiny size.
    Specialized,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Action::Unblocked => "unblocked",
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
            Action::Offloaded => "offloaded to the GPU",
            Action::Specialized => "specialized for tiny sizes",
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
    /// A file of plans says that it takes no time worth a plan.
    #[error("its stored plan marks it as cold")]
    Cold,
    /// A profile or the source says that it hardly ever runs.
    #[error("a profile, an unlikely branch or its function's attribute marks it as cold")]
    RarelyRuns,
    /// The best new loops are not expected to be enough faster.
    #[error(
        "no gain is expected: at the sizes that suit them, new loops might run {expected:.2} times as fast, and conure needs {needed:.1} to be sure"
    )]
    NoGain {
        /// The speed-up that the cost model gives them at their best sizes.
        expected: f64,
        /// That from which they would be taken, which allows for its errors.
        needed: f64,
    },
    /// The best schedule would run many more instructions than the original.
    #[error("the new loops would run {factor:.1} times the instructions of the original{}, as {cause}", at(extents))]
    TooMuchWork {
        /// Their instructions over the original's.
        factor: f64,
        /// The sizes at which they were counted, unless all loops have fixed bounds.
        extents: Vec<i64>,
        /// What most of them go to.
        cause: Waste,
    },
    /// The best schedule would wait for memory longer than the original runs.
    #[error(
        "the new loops would touch {lines:.1} times the cache lines and {pages:.1} times the pages of the original{}",
        at(extents)
    )]
    PoorLocality {
        /// The cache lines that they touch in a short while, over the original's.
        lines: f64,
        /// The same for pages.
        pages: f64,
        /// The sizes at which they were counted, unless all loops have fixed bounds.
        extents: Vec<i64>,
    },
    /// The new loops would take too long to compile, and too much room.
    #[error("the new loops would expand to some {instructions} instructions, and the limit is {limit}")]
    TooMuchCode {
        /// An estimate of what the back end would emit.
        instructions: u64,
        /// The most that one nest may add.
        limit: u64,
    },
    /// The new loops would need too much memory at all sizes that were tried.
    #[error("the new loops would need {} MiB of scratch memory, and the limit is {} MiB", mib(*bytes), mib(*limit))]
    TooMuchScratch {
        /// What they need per thread, at the smallest sizes.
        bytes: u64,
        /// The larger of 8 MiB and the data that they are known to touch.
        limit: u64,
    },
    /// A GPU cannot run it, or not with the same result.
    #[error("{0}")]
    Unfit(#[from] Unfit),
    /// This stage spent its budget of steps.
    #[error("the budget for {0} is spent")]
    Budget(StageKind),
    /// This stage met something that it cannot handle.
    #[error("{0} cannot handle it: {1}")]
    Unsupported(StageKind, conure_polyhedra::Error),
    /// The SCoP that was given is not well formed.
    #[error("the SCoP is malformed: {0}")]
    Malformed(#[from] conure_scop_model::Malformed),
    /// The legality checker refused the result: a fault in conure.
    #[error("the legality check failed: {0}")]
    Illegal(String),
}

impl Declined {
    /// Whether a nest inside the one that was declined might still gain, as a SCoP of its own.
    pub fn may_spare_inner_nests(&self) -> bool {
        !matches!(
            self,
            Declined::Pragmas
                | Declined::RarelyRuns
                | Declined::SkipsRows
                | Declined::Illegal(_)
                | Declined::Malformed(_)
        )
    }
}

/// What keeps a nest from a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unfit {
    /// A call of the math library, for one.
    #[error("it has a call or an operation whose bits a device cannot promise")]
    Operation,
    /// Vectors, wide floats and odd integers.
    #[error("it works on values that are no numbers of 8, 16, 32 or 64 bits")]
    Type,
    /// A subscript is computed.
    #[error("its data choose the elements that it touches")]
    Subscript,
    /// The host could fault on such an element, as it copies it.
    #[error("it touches some elements only where its data say so, and those may not exist")]
    Conditional,
    /// No loop that takes much of its time has independent iterations.
    #[error("too few of its iterations are independent")]
    Serial,
}

fn mib(bytes: u64) -> u64 {
    bytes.div_ceil(1 << 20)
}

/// Names the sizes at which work was counted.
fn at(extents: &[i64]) -> String {
    let extents: Vec<String> = extents.iter().map(i64::to_string).collect();
    if extents.is_empty() { String::new() } else { format!(" at size {}", extents.join(" x ")) }
}

/// What new loops spend their instructions on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Waste {
    /// Lanes that are masked off.
    #[error("only {live_percent}% of their vector lanes are in use")]
    IdleLanes {
        /// The share of the others.
        live_percent: u8,
    },
    /// Gathers, scatters, and what else works on one lane at a time.
    #[error("{percent}% of them handle vector lanes one by one")]
    SingleLanes {
        /// Their share of all instructions.
        percent: u8,
    },
    /// Loops that are short or empty, and conditions.
    #[error("they take {iterations} loop iterations to run {instances} statements")]
    Control {
        /// Those of all loops.
        iterations: u64,
        /// The statement instances.
        instances: u64,
    },
    /// Filling scratch arrays.
    #[error("they copy {bytes} bytes")]
    Copies {
        /// The bytes that are stored to them.
        bytes: u64,
    },
    /// Scratch arrays that overflow the cache.
    #[error("they pass through {bytes} bytes of scratch memory")]
    Scratch {
        /// Their size.
        bytes: u64,
    },
    /// The guard's tests.
    #[error("their guard alone takes {instructions}")]
    Guard {
        /// Its instructions.
        instructions: u64,
    },
    /// The statements themselves, which use fewer vectors than LLVM would.
    #[error("they take {instructions} to run {instances} statements, with too little in vectors")]
    FewVectors {
        /// All instructions.
        instructions: u64,
        /// The statement instances.
        instances: u64,
    },
}
