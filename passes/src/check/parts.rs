//! What the checks of order and of bodies both read from new loops.

use crate::plan::{Origin, Scheduled};
use conure_polyhedra::Aff;
use conure_scop_model::{LoopKind, Statement};

/// A statement of the new SCoP that does the work of an old one.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub index: usize,
    pub statement: &'a Statement,
    /// The old statement's dimensions.
    pub dims: &'a [Aff],
}

/// What the lowering takes a loop to promise about its iterations.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Promise {
    /// Nothing: they run in order.
    None,
    /// They share nothing, and may run as the lanes of vectors.
    Lanes,
    /// They share nothing but local arrays, of which each thread has its own.
    Threads,
    /// They depend on each other only from a stage to the same or a later one.
    Stages,
}

impl Promise {
    pub fn of(kind: LoopKind) -> Promise {
        match kind {
            LoopKind::Sequential | LoopKind::Cold | LoopKind::RegisterTile(_) | LoopKind::Stages { .. } => {
                Promise::None
            }
            LoopKind::Independent => Promise::Lanes,
            LoopKind::Threads { .. } | LoopKind::GpuBlocks | LoopKind::GpuThreads { .. } => Promise::Threads,
            LoopKind::Doacross { .. } => Promise::Stages,
        }
    }
}

pub(super) fn parts_of(scheduled: &Scheduled, old: usize) -> Vec<Part<'_>> {
    let all = scheduled.origins.iter().zip(&scheduled.scop.statements).enumerate();
    all.filter_map(|(index, (origin, new))| match origin {
        Origin::Instance { statement, dims } if *statement == old => Some(Part { index, statement: new, dims }),
        _ => None,
    })
    .collect()
}
