//! What outer loops, threads and the size of the code cost.

use super::model::SCALAR;
use super::{Cycles, Machine};
use crate::plan::Prepared;
use conure_scop_model::RegisterTile;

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
    pub fn cycles(&self, machine: &Machine, Cycles(inside): Cycles, thread_starts: Option<f64>) -> Cycles {
        let (figures, memory) = (machine.figures(), &machine.figures().memory);
        let work = inside + (self.streamed_bytes + memory.overlap * self.overlapped_bytes) / memory.main.bandwidth;
        let elapsed =
            thread_starts.map_or(work, |starts| work / figures.threads.gain + starts * figures.threads.barrier);
        let slowness = if self.has_short_rows { memory.short_rows } else { 1.0 };
        Cycles(elapsed * slowness + self.handovers * figures.loops.handover)
    }
}

/// What the code for so many nodes in this shape is charged, in a SCoP that could at best take `ideal_cycles`.
pub(crate) fn code_cycles(machine: &Machine, nodes: usize, shape: RegisterTile, ideal_cycles: Cycles) -> Cycles {
    let loops = &machine.figures().loops;
    let copies = if shape == SCALAR { 1 } else { loops.tile_expansion * shape.rows * shape.vectors };
    nodes as f64 * f64::from(copies) * loops.code_price * ideal_cycles
}

/// The cycles that the best code for a SCoP could hope for.
pub(crate) fn ideal_cycles(prepared: &Prepared, machine: &Machine) -> Cycles {
    Cycles::of(prepared.group.pieces.values().map(|piece| piece.weight).sum(), machine.figures().loops.ideal_instance)
}
