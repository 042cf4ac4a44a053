//! The fitted cost model: the cycles that finished loops take at given sizes. It prices the original, as LLVM will compile it,
//! in the same way as new loops, and the search decides by it what runs where.
//!
//! ```text
//! Scop + Code -> [program]: a tree of loops, with a [kernel] for each straight piece of code
//!    + sizes  -> [walk]: how often each runs      -> [memory]: the lines and pages that miss
//!             -> [events] for each innermost loop -> [figures]: cycles
//! ```
//!
//! Take `y[j] += a[i][j]` in a tile of 8 rows and 2 vectors. Its [`dataflow`] has 16 loads of `a`, 16 sums, and 2 loads and
//! stores of `y`, and [`instructions`] makes events of those. At 100 x 100 the walk finds 144 full iterations and 25 at the
//! edge. The matrix overflows the first-level cache and not the second, which gives 1,250 events of another kind.
//!
//! `benches/shapes/fit` fits the cycles of each event to timings.

mod dataflow;
pub(crate) mod device;
mod events;
mod figures;
mod guard;
mod instructions;
mod kernel;
mod memory;
mod original;
mod program;
mod slopes;
mod walk;

#[cfg(test)]
mod tests;

pub use events::Estimate;
pub(crate) use original::{Branches, Original};
pub(crate) use program::Program;
