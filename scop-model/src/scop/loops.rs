//! Loops, and what the passes tell the back end about them.

use super::ArrayId;
use crate::ir::{BlockId, Location};
use crate::source::LoopAttribute;
use cranelift_entity::entity_impl;

/// A loop of a SCoP.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopId(u32);
entity_impl!(LoopId, "L");

/// A loop. Its counter is one dimension of each statement inside, and runs upwards.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Loop {
    /// How its iterations run.
    pub kind: LoopKind,
    /// Scratch arrays that carry no value into or out of an iteration. Each thread has its own.
    pub locals: Vec<ArrayId>,
    /// In a GPU kernel: whether the threads of a block wait for each other after each run of it.
    pub has_barrier: bool,
    /// For a register tile: the arrays that it reads from beyond the caches, and so should prefetch.
    pub streams: Vec<ArrayId>,
    /// Where it starts in the source.
    pub location: Option<Location>,
    /// The block that heads it, if it is a loop of the original.
    pub header: Option<BlockId>,
    /// Its pragmas; once it is scheduled, those that are left for the back end.
    pub attributes: Vec<LoopAttribute>,
    /// What each iteration of the original does beside its statements and inner loops.
    pub extras: Extras,
}

/// The instructions of an original loop that the model has no node for, since the guard stands in for them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Extras {
    /// Tests that leave the loop, such as bounds checks.
    pub checks: u32,
    /// Whether one of them tests an element that the loop loads.
    pub checks_data: bool,
    /// Loads of values that do not change, and of the pointers to rows.
    pub loads: u32,
    /// Whether a pointer is among those.
    pub loads_pointer: bool,
    /// Divisions of its counter by a size, for which the model has several counters.
    pub divisions: u32,
    /// Calls that take or give back the memory of a temporary.
    pub calls: u32,
    /// Whether a counter starts again when it reaches a size, for which the model has a loop.
    pub has_carries: bool,
    /// Whether the compiler is known to put none of its values in vectors.
    pub stays_scalar: bool,
}

impl Extras {
    /// Whether they keep LLVM from vectorizing the loop.
    pub fn defeat_vectors(self) -> bool {
        self.stays_scalar || self.has_carries || self.checks_data || self.loads_pointer || self.divisions > 0
    }
}

/// How a loop's iterations run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LoopKind {
    /// In order.
    #[default]
    Sequential,
    /// In order, and too rarely to be worth vectorizing or unrolling.
    Cold,
    /// An innermost loop whose iterations are independent, for the compiler's own vectorizer.
    Independent,
    /// On several threads, if it has enough work. Its iterations are independent.
    Threads {
        /// The operations per run of the loop from which threads pay.
        min_work: u32,
    },
    /// In order, each working on a whole register tile.
    RegisterTile(RegisterTile),
    /// On several threads, each some way behind the one with the iteration before. Iterations depend on each other
    /// only within their one loop of [`LoopKind::Stages`], and there never on a later stage.
    Doacross {
        /// The operations per run of the loop from which threads pay.
        min_work: u32,
    },
    /// In order, directly inside a doacross loop. Each iteration waits until the earlier iterations of that loop
    /// have passed it.
    Stages {
        /// The further stages that they must have passed, so that two threads do not write to one cache line.
        gap: u32,
    },
    /// Each in a block of GPU threads of its own. They are independent.
    GpuBlocks,
    /// On the threads of a block, which it divides into `count` groups. They are independent, and each goes to the group whose
    /// number is its counter modulo `count`. What lies in no further such loop runs on the first thread of the group.
    GpuThreads {
        /// A power of two.
        count: u32,
    },
}

impl LoopKind {
    /// If it runs on threads: the operations per run from which it does.
    pub fn threads_from(self) -> Option<u32> {
        match self {
            LoopKind::Threads { min_work } | LoopKind::Doacross { min_work } => Some(min_work),
            LoopKind::Sequential
            | LoopKind::Cold
            | LoopKind::Independent
            | LoopKind::RegisterTile(_)
            | LoopKind::Stages { .. }
            | LoopKind::GpuBlocks
            | LoopKind::GpuThreads { .. } => None,
        }
    }

    /// Whether it runs on the blocks or the threads of a GPU.
    pub fn is_on_gpu(self) -> bool {
        matches!(self, LoopKind::GpuBlocks | LoopKind::GpuThreads { .. })
    }

    /// The groups into which it divides GPU threads, if it does.
    pub fn gpu_groups(self) -> Option<u32> {
        if let LoopKind::GpuThreads { count } = self { Some(count) } else { None }
    }
}

/// A block of instances that run in lock step.
///
/// All statements in the tiled loop share every loop inside it, and have two more dimensions than
/// loops: a *row* and a *lane*. The innermost loop runs the rows in order, in each row the statements
/// in order, and each on all lanes at once. Rows and lanes outside a statement's domain, which must be one
/// conjunction, are masked off. Elements that stay the same across the loops are promoted to registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterTile {
    /// The number of rows: the factor of unroll-and-jam.
    pub rows: u32,
    /// The vectors per row.
    pub vectors: u32,
    /// The lanes per vector; 1 for scalars.
    pub width: u32,
}

impl RegisterTile {
    /// The lanes per row.
    pub fn lanes(self) -> u32 {
        self.vectors * self.width
    }
}
