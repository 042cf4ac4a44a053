//! Finds the corners of a range of sizes. New loops mostly gain least there: where a loop is shortest and the data fit a cache,
//! where the most lanes are idle, or where rows collide.

use super::survey::{LONGEST, colliding};
use crate::sizes::Sizes;
use conure_polyhedra::Aff;

/// Longer rows collide no more than those of this length.
const LONGEST_ROW: i64 = 1 << 10;

/// A range of sizes.
pub(super) struct Range<'a> {
    pub extents: &'a [Aff],
    pub contains: &'a dyn Fn(&Sizes) -> bool,
}

impl Range<'_> {
    /// The lengths of the extents at some corners, from sizes that lie inside.
    pub fn corners(&self, inside: &Sizes) -> Vec<Vec<i64>> {
        let (all, mut corners) = (0..self.extents.len(), Vec::new());
        for (at, extent) in self.extents.iter().enumerate() {
            let others = |from: Sizes, towards: i64| {
                all.clone().filter(|&other| other != at).fold(from, |sizes, other| self.furthest(sizes, other, towards))
            };
            // Ranges are bounded by products, so one loop is shortest where the others are long.
            let shortest = self.furthest(others(inside.clone(), 1 << LONGEST as u32), at, 1);
            let past_a_power = (shortest.of(extent).max(2) as u64 - 1).next_power_of_two() as i64 + 1;
            let with_idle_lanes = self.moved(&shortest, at, past_a_power);
            corners.extend([shortest].into_iter().chain(with_idle_lanes).map(|sizes| others(sizes, 1)));

            let longest = self.furthest(inside.clone(), at, LONGEST_ROW).of(extent).max(1);
            let crowded = self.moved(inside, at, colliding(longest.ilog2().into(), extent));
            corners.extend(crowded.map(|sizes| others(sizes, LONGEST_ROW)));
        }
        corners.iter().map(|sizes| self.extents.iter().map(|extent| sizes.of(extent)).collect()).collect()
    }

    /// With another length of one extent, if that is in the range.
    fn moved(&self, from: &Sizes, at: usize, length: i64) -> Option<Sizes> {
        from.with_length(self.extents, at, length).filter(self.contains)
    }

    /// Moves one extent towards a length, as far as the range goes.
    fn furthest(&self, mut sizes: Sizes, at: usize, towards: i64) -> Sizes {
        let (mut outside, mut next) = (towards, towards);
        loop {
            match self.moved(&sizes, at, next) {
                Some(moved) => sizes = moved,
                None => outside = next,
            }
            let reached = sizes.of(&self.extents[at]).max(1);
            next = (reached as f64 * outside as f64).sqrt().round() as i64;
            // The model does not tell lengths apart that differ by a few in a hundred.
            if reached.abs_diff(outside) <= 1 + reached as u64 / 32 {
                return sizes;
            }
        }
    }
}
