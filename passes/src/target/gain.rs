//! What new loops are expected to gain, and how much they must.

use super::Cycles;
use super::original::OriginalCost;
use super::sizes::Needs;
use crate::plan::{Applied, Prepared};
use crate::{Action, Machine};
use conure_polyhedra::Aff;
use conure_scop_model::{ArrayId, Scop, Storage};
use indexmap::IndexSet;

/// The expected speed-up from which a SCoP is transformed.
const MIN_GAIN: f64 = 1.3;
/// That in a triangle or band, whose masked tiles the model does not price.
const MIN_SLANTED_GAIN: f64 = 1.9;
/// That where the model tends to overrate the saving in traffic: for unroll-and-jam alone, and with scratch
/// arrays that may overflow the cache.
const MIN_DOUBTFUL_GAIN: f64 = 2.8;
/// The share of its cycles that the original spends in vector loops, if vectors are nothing new.
const VECTORIZED_SHARE: f64 = 0.9;

/// The cycles that the best code for a SCoP could hope for.
pub(crate) fn ideal_cycles(prepared: &Prepared, machine: &Machine) -> Cycles {
    Cycles::of(prepared.group.pieces.iter().map(|piece| piece.weight).sum(), machine.figures().loops.ideal_instance)
}

/// The extents of each scratch array in use.
fn scratch_arrays(scop: &Scop) -> impl Iterator<Item = (ArrayId, &[Aff])> {
    let used: IndexSet<ArrayId> = scop.accesses().map(|(_, access)| access.array).collect();
    used.into_iter().filter_map(|array| match &scop.arrays[array].storage {
        Storage::Scratch { extents } => Some((array, &extents[..])),
        _ => None,
    })
}

impl OriginalCost {
    /// The original's cycles over those of `new`, whose loops take `cycles`. A size that is not known is `long_extent`.
    pub fn gain(&self, machine: &Machine, new: &Scop, cycles: Cycles, long_extent: f64) -> f64 {
        let count = |extent: &Aff| {
            extent.as_constant().and_then(|count| count.to_i64()).map_or(long_extent, |count| count as f64)
        };
        let bytes = |(array, extents): (ArrayId, &[Aff])| {
            extents.iter().map(count).product::<f64>() * f64::from(new.arrays[array].element.bytes())
        };
        let fresh = (scratch_arrays(new).map(bytes).sum::<f64>() - machine.figures().memory.reused_bytes).max(0.0);
        self.total / (cycles + Cycles::of(fresh, machine.figures().memory.fresh_byte))
    }

    /// The expected gain from which new loops are taken.
    pub fn least_gain(&self, new: &Applied, needs: Option<&Needs>) -> f64 {
        let had_vectors = self.in_vectors > VECTORIZED_SHARE * self.total;
        let is_old = |action: &Action| *action == Action::Jammed || (*action == Action::Vectorized && had_vectors);
        let only_jams = new.actions.contains(&Action::Jammed) && new.actions.iter().all(is_old);
        let is_large = |extents: &[Aff]| extents.iter().filter(|extent| extent.as_constant().is_none()).count() > 1;
        if only_jams || scratch_arrays(&new.scheduled.scop).any(|(_, extents)| is_large(extents)) {
            MIN_DOUBTFUL_GAIN
        } else if needs.is_some_and(|needs| !needs.slanted.is_empty()) {
            MIN_SLANTED_GAIN
        } else {
            MIN_GAIN
        }
    }
}
