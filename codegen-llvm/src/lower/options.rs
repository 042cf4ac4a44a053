//! The choices that a caller makes about the lowering.

use crate::Level;

/// How to lower.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LowerOptions {
    /// Have the program report at exit how often the new code and the original ran.
    pub instrument: bool,
    /// With `instrument`: one line on the nest, which the program hands to `conure profile`.
    pub description: String,
    /// With `instrument`: unless it is zero, the new code runs only if the program is asked for this number.
    pub rival: u32,
    /// How loops run on threads.
    pub threading: Threading,
    /// How a program chooses among a nest's versions.
    pub dispatch: Dispatching,
    /// Whether its function gets no other new code.
    pub is_alone: bool,
    /// Whether loops for a GPU may run on any device of OpenCL's, such as the processor.
    pub takes_any_device: bool,
    /// The level that the loops use, if that is above the function's own target. It must [serve](Level::can_serve) it.
    pub level: Option<Level>,
    /// The bytes in a vector register of the loops' target, which tell what it can mask. Zero is for a target that masks nothing.
    pub vector_bytes: u32,
}

/// How a program chooses between a nest's original and its versions. Where they may differ in their bits, or the function
/// may not call the runtime, the choice is static.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dispatching {
    /// It starts with the cost model's choice, times some calls, and keeps the fastest.
    #[default]
    Learning,
    /// It takes the cost model's choice.
    Static,
    /// It takes each in turn, whatever the sizes. This is for testing.
    Rotating,
}

/// How loops run on threads.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Threading {
    /// The number of threads, in place of `OMP_NUM_THREADS` or the number of cores.
    pub count: Option<u32>,
    /// How threads get their chunks.
    pub schedule: ThreadSchedule,
    /// The iterations in a chunk, in place of a share that suits the schedule.
    pub chunk: Option<u32>,
}

/// How threads get the chunks of a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ThreadSchedule {
    /// Each claims another when it is free.
    #[default]
    Dynamic,
    /// They are dealt out in turn.
    Static,
}
