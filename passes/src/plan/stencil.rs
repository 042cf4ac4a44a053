//! Tiles stencils across time.
//!
//! A tile spans some time steps and a long stretch of the innermost dimension. It is thin along the
//! first dimension of space, down which it moves, so its data stay in cache.
//!
//! For threads, that dimension is first cut into diamonds: tiles along `x + t` and its mirror image
//! `t - x`. All diamonds of one time level are independent, so every thread can start at once. After
//! Bandishti, Pananilath and Bondhugula, "Tiling stencil computations to maximize parallelism" (2012).

use super::Planner;
use super::baseline::unit;
use super::group::{Group, Row};
use super::sizes::Trips;
use super::tree::Plan;
use crate::Action;
use conure_polyhedra::Result;

/// The bytes, over all arrays, of one row of a two-dimensional tile.
const ROW_BYTES: u32 = 32 << 10;
/// The most that a stencil may reach in one time step, to both sides together.
const MAX_REACH: i64 = 16;

impl Planner<'_> {
    /// `time` is the dimension that the first row of the band follows in the heaviest piece.
    pub(super) fn time_tiled(&self, group: &Group, band: &[Row], time: usize) -> Result<Option<Plan>> {
        let (piece, bytes) = (&group.pieces[group.heaviest()], group.bytes_per_point());
        let space: f64 = piece.volume() / piece.extents[time];
        if space * f64::from(bytes) < f64::from(self.machine.l2_bytes) || !self.options.allows(Action::TimeTiled) {
            return Ok(None);
        }
        let fitting = |total: u32| (total / bytes).next_power_of_two();
        // The tiles, the rows of a diamond, and the least length of a line.
        let (mut tiles, side, least_length) = match band {
            [time, line] => {
                let length = fitting(self.machine.l1_bytes / 2);
                (vec![(time, 64), (line, length)], 2 * length, self.machine.l2_bytes / 2 / bytes)
            }
            [time, first, line] => (vec![(time, 16), (line, fitting(ROW_BYTES)), (first, 8)], 128, 128),
            [time, first, middle @ .., _] => {
                let middle = middle.iter().map(|row| (row, 32));
                ([(time, 8)].into_iter().chain(middle).chain([(first, 1)]).collect(), 32, 32)
            }
            _ => return Ok(None),
        };
        let steps = tiles[0].1;
        let mut descent = self.descend(group);
        if descent.wants_threads() && group.carries(&band[1])? {
            match mirror(group, &band[0], &band[1])? {
                Some(mirror) => descent.wavefront((&band[1], side), (&mirror, side))?,
                None => descent.pipeline((&band[0], 4), (&band[1], side / 2), 0)?,
            }
        }
        tiles.push((&band[0], 1));
        let mut plan = self.finish_tiles(descent, band, &tiles, steps.into())?;
        if let Some(needs) = plan.needs.as_mut().filter(|needs| needs.statement == piece.statement) {
            let direction = unit(piece.solved.len(), piece.solved.len() - 1);
            needs.trips.push(Trips { direction, usual: least_length, least: least_length, paid: 1 });
        }
        Ok(Some(plan.doing(Action::TimeTiled)))
    }
}

/// A multiple of `time` less `space`, shifted piece by piece, along which no dependence runs backwards.
fn mirror(group: &Group, time: &Row, space: &Row) -> Result<Option<Row>> {
    'slopes: for slope in 1..=MAX_REACH {
        let row: Row = time.iter().zip(space).map(|(time, space)| time * slope - space).collect();
        let mut lags = Vec::new();
        for edge in &group.edges {
            let distance = edge.distance(&row);
            if edge.has([distance.less_than(-MAX_REACH)])? {
                continue 'slopes;
            }
            let least = edge.pairs.wrap().minimum(&distance)?.and_then(|least| least.to_i64());
            lags.push(-least.unwrap_or(0));
        }
        // Longest paths, which settle unless a cycle needs a steeper slope.
        let mut shifts = vec![0; row.len()];
        for _ in 0..=row.len() {
            let before = shifts.clone();
            for (edge, lag) in group.edges.iter().zip(&lags) {
                shifts[edge.sink] = shifts[edge.sink].max(shifts[edge.source] + lag);
            }
            if shifts == before {
                return Ok(Some(row.iter().zip(shifts).map(|(aff, shift)| aff + shift).collect()));
            }
        }
    }
    Ok(None)
}
