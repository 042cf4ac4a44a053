//! What outer loops, threads and the size of the code cost.

use super::cost::{MEMORY_BANDWIDTH, SCALAR};
use conure_scop_model::RegisterTile;

/// The cycles from a store in one loop to the first result of the next loop that needs it.
const HANDOVER: f64 = 20.0;
/// The factor by which the short rows of blocks slow a nest, as the hardware prefetches them badly.
const SHORT_ROWS: f64 = 1.2;
/// The share of its time that shows, where memory streams in while the first of several fused nests computes.
const OVERLAP: f64 = 0.7;
/// The factor that threads are taken to gain.
const THREAD_GAIN: f64 = 2.0;
/// The cycles that threads lose at the end of a loop, in waiting and in fetching what the others wrote.
const BARRIER: f64 = 5000.0;
/// One emitted operation costs as much as this share of the ideal run time.
const CODE_PRICE: f64 = 1e-5;
/// The operations that are emitted for each in a register tile: the full version, and the edge's with its masks.
const TILE_EXPANSION: u32 = 3;

/// What some loops do beside running those inside them, over a run of the SCoP.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Overheads {
    /// The bytes that they bring from memory into cache, before the inner loops use them.
    pub streamed_bytes: f64,
    /// Those that arrive while an inner loop computes.
    pub overlapped_bytes: f64,
    /// How often an inner loop waits for the result of the one before.
    pub handovers: f64,
    /// Whether they cut the rows of arrays into short pieces.
    pub has_short_rows: bool,
}

impl Overheads {
    /// The cycles of the loops with all that is `inside`. If one is on threads, it starts `thread_starts` times.
    pub fn cycles(&self, inside: f64, thread_starts: Option<f64>) -> f64 {
        let work = inside + (self.streamed_bytes + OVERLAP * self.overlapped_bytes) / MEMORY_BANDWIDTH;
        let elapsed = thread_starts.map_or(work, |starts| work / THREAD_GAIN + starts * BARRIER);
        elapsed * if self.has_short_rows { SHORT_ROWS } else { 1.0 } + self.handovers * HANDOVER
    }
}

/// What the code for so many nodes in this shape is charged, in a SCoP that could at best take `ideal_cycles`.
pub(crate) fn code_cycles(nodes: usize, shape: RegisterTile, ideal_cycles: f64) -> f64 {
    let copies = if shape == SCALAR { 1 } else { TILE_EXPANSION * shape.rows * shape.vectors };
    nodes as f64 * f64::from(copies) * CODE_PRICE * ideal_cycles
}
