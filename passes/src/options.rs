//! What the user may ask of the passes.

use crate::prepare::scalars::{Expansion, Granularity};
use crate::{Action, Checked, Pass, StoredPlan};

/// The size along the loops that a list of tile sizes does not reach.
const DEFAULT_TILE_SIZE: u32 = 32;

/// Which nests share outer loops. [`Action::Fused`] among the disabled transformations means none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fusion {
    /// Those that sweep the same large array.
    #[default]
    Reuse,
    /// Those that touch the same array, whatever its size.
    Greedy,
}

/// What a nest's new loops are for. It may get a set for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// The processor.
    #[default]
    Processor,
    /// Many small problems side by side, if the [journal](crate::Journal::has_batch) has said that there are such.
    Batch,
    /// A GPU.
    Gpu,
}

/// How to transform a SCoP.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Transform even where no gain is expected, and run the new code at every size.
    pub process_unprofitable: bool,
    /// Put loops on threads.
    pub parallel: bool,
    /// What the new loops are for.
    pub purpose: Purpose,
    /// The same nest's other new loops, which those for a GPU or a batch must beat, beside the original.
    pub rival: Option<Checked>,
    /// How many other nests a call of the function may run in place of this one. The more there are, the more it must gain.
    pub alternatives: usize,
    /// Tile every band with this size, at least 1, rather than by the machine's caches.
    pub tile_size: Option<u32>,
    /// Tile every band with these sizes, outermost loop first. Further loops get `tile_size`, or 32.
    pub tile_sizes: Vec<u32>,
    /// Divide those tiles again with these sizes. Further loops are not divided.
    pub inner_tile_sizes: Vec<u32>,
    /// The rows, and the vectors per row, of every register tile.
    pub register_tile: Option<(u32, u32)>,
    /// Which nests share outer loops.
    pub fusion: Fusion,
    /// The transformations that must not be used.
    pub disabled: Vec<Action>,
    /// How much goes into one statement.
    pub granularity: Granularity,
    /// Which arrays to expand.
    pub expansion: Expansion,
    /// Run just these passes, in this order.
    pub passes: Option<Vec<Pass>>,
    /// Leave these passes out.
    pub skipped: Vec<Pass>,
    /// Plans to follow, each for the nest with its fingerprint.
    pub plans: Vec<StoredPlan>,
    /// Values of a function's first arguments, at each of which the [journal](crate::Journal::probes) gets estimates.
    pub probes: Vec<Vec<i64>>,
    /// Make one version for these sizes, and keep it whatever the cost model says, as it is going to be timed.
    pub workload: Option<Vec<Size>>,
    /// The steps that each stage may take on one SCoP, in place of 20 million.
    pub budget: Option<u64>,
}

/// The values that a parameter of a SCoP has had in a program.
#[derive(Clone, Debug)]
pub struct Size {
    /// As its sets name it.
    pub name: String,
    /// From the least to the greatest.
    pub range: std::ops::RangeInclusive<i64>,
}

impl Options {
    pub(crate) fn weighs_plans(&self) -> bool {
        !self.process_unprofitable && self.workload.is_none()
    }

    /// The factor by which a nest is less likely to run than most. One alternative does not count, as compilers make that of any nest.
    pub(crate) fn rarity(&self) -> f64 {
        self.alternatives.max(1) as f64
    }

    pub(crate) fn allows(&self, action: Action) -> bool {
        !self.disabled.contains(&action)
    }

    /// The size that the user asks for along the loop at `position` in a band.
    pub(crate) fn asked_tile_size(&self, position: usize) -> Option<u32> {
        let otherwise = self.tile_size.or((!self.tile_sizes.is_empty()).then_some(DEFAULT_TILE_SIZE));
        self.tile_sizes.get(position).copied().or(otherwise).map(|size| size.max(1))
    }
}
