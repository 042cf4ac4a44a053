//! Decides which loops get threads.

use crate::Options;
use crate::plan::{Binding, Descent, Group, Hyperplane, Piece, Result, TilePurpose, Tiled};

/// The instances per run of a loop from which threads pay for their start.
const THREADED_VOLUME: f64 = 30_000.0;
/// A loop needs more than one iteration to share: this many, as it is only an estimate.
const MIN_ITERATIONS: f64 = 1.5;

#[derive(Clone, Copy)]
pub(super) struct Threading {
    /// The instances per run from which a parallel loop gets threads; `None` for never.
    min_volume: Option<f64>,
}

impl Threading {
    pub fn new(options: &Options) -> Threading {
        let volume = if options.process_unprofitable { 0.0 } else { THREADED_VOLUME };
        Threading { min_volume: options.parallel.then_some(volume) }
    }

    /// For loops whose instances each take `factor` times as long as usual.
    pub fn for_slow_instances(self, factor: f64) -> Threading {
        Threading { min_volume: self.min_volume.map(|volume| volume / factor) }
    }

    /// Whether the next loop would get threads if it were parallel.
    pub fn is_wanted(self, group: &Group) -> bool {
        let volume: f64 = group.pieces.values().map(Piece::volume).sum();
        !group.is_threaded() && self.min_volume.is_some_and(|least| volume >= least)
    }

    fn min_work(self) -> u32 {
        self.min_volume.expect("only wanted threads are bound") as u32
    }

    pub fn shared(self) -> Binding {
        Binding::Threads { min_work: self.min_work() }
    }

    pub fn doacross(self) -> Binding {
        Binding::Doacross { min_work: self.min_work() }
    }

    /// Opens a loop, on threads if it is parallel and they pay.
    pub fn tile(self, descent: &mut Descent, along: &Hyperplane, size: u32, purpose: TilePurpose) -> Result<()> {
        let (group, main) = (&descent.group, descent.group.heaviest());
        let has_iterations = group.pieces[main].extent(&along[main]) >= MIN_ITERATIONS * f64::from(size);
        let is_shared = self.is_wanted(group) && has_iterations && !group.carries(along)?;
        descent.tile(along, size, purpose, if is_shared { self.shared() } else { Binding::Serial })
    }

    /// Likewise, over the values of a hyperplane.
    pub fn open_loop(self, descent: &mut Descent, along: &Hyperplane) -> Result<()> {
        self.tile(descent, along, 1, TilePurpose::Plain)
    }

    /// Opens a doacross loop over tiles, and its loop of stages.
    pub fn open_doacross(
        self,
        descent: &mut Descent,
        rows: Tiled<&Hyperplane>,
        stages: Tiled<&Hyperplane>,
        gap: u32,
    ) -> Result<()> {
        descent.tile(rows.along, rows.size, TilePurpose::Cache, self.doacross())?;
        descent.tile(stages.along, stages.size, TilePurpose::Cache, Binding::Stages { gap })
    }
}
