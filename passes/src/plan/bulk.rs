//! Splits the bulk of an update out of the cycle that it is caught in.
//!
//! In LU factorization the update `A[i][j] -= A[i][k] * A[k][j]` feeds itself, so it is no product.
//! But within one tile of `k`, the instances whose `i` and `j` lie beyond that tile feed nothing else,
//! and they are nearly all. Run last, they are a product: the blocked algorithm of LAPACK. In a
//! triangular solve the mirror image holds: within a tile of rows, the terms from before the tile
//! wait for nothing, and run first.

use super::Planner;
use super::baseline::unit;
use super::cost::Step;
use super::group::{Group, Piece, Row, counter, linear_part};
use super::tree::Plan;
use crate::Action;
use conure_polyhedra::{Aff, Constraint, Result, Set};

/// The tile sizes along a product's sum: first for the whole, then for what that leaves.
const SUM_TILES: [u32; 2] = [96, 16];
/// The tile size along the rows or the terms of a matrix-vector product.
const ROW_TILE: u32 = 8;
/// The rows of a larger tile around those, whose bulk threads can share.
const THREAD_TILE: u32 = 192;

/// What a split is for.
enum Tile {
    /// One of the levels of blocking, with its size.
    Level(u32),
    /// A bulk for threads to share, around those levels.
    ForThreads,
}

impl Planner<'_> {
    pub(super) fn bulk(&self, group: &Group, band: &[Row]) -> Result<Option<Plan>> {
        if !self.options.allows(Action::Split) || !self.options.allows(Action::Tiled) {
            return Ok(None);
        }
        let main = group.heaviest();
        let piece = &group.pieces[main];
        let level = group.scope.bulk_splits;
        let is_perfect = group.own_rows().is_some_and(|rows| rows.len() == band.len());
        let Some(sum) = band
            .iter()
            .position(|row| self.sums_along(piece, &row[main]))
            .filter(|_| band.len() == piece.free_dims().len())
        else {
            return Ok(None);
        };
        if self.as_product(piece).is_some() && level < SUM_TILES.len() {
            let mut band = band.to_vec();
            self.delay_the_rest(group, &mut band[sum])?;
            self.split_bulk(group, &band, sum, sum, Tile::Level(SUM_TILES[level]))
        } else if band.len() == 2 && level == 0 && !is_perfect {
            let [by_rows, by_terms] =
                [1 - sum, sum].map(|tiled| self.split_bulk(group, band, tiled, sum, Tile::Level(ROW_TILE)));
            let for_threads = match self.descend(group).wants_threads() {
                true => self.split_bulk(group, band, 1 - sum, sum, Tile::ForThreads)?,
                false => None,
            };
            Ok(Plan::better(
                Plan::better(by_rows?, by_terms?),
                for_threads.filter(|plan| plan.actions.contains(&Action::Threaded)),
            ))
        } else {
            Ok(None)
        }
    }

    /// The scheduler runs a statement that finishes a sum along with its last term. One step later, if
    /// it can wait, it falls in the same tile as the terms that use it, and holds no bulk back.
    fn delay_the_rest(&self, group: &Group, row: &mut Row) -> Result<()> {
        let mut waiting: Vec<usize> =
            (0..row.len()).filter(|&at| !self.sums_along(&group.pieces[at], &row[at])).collect();
        while !waiting.is_empty() {
            let mut delayed = row.clone();
            waiting.iter().for_each(|&at| delayed[at] = &row[at] + 1);
            let mut blocked = Vec::new();
            for edge in &group.edges {
                blocked.extend(edge.has([edge.distance(&delayed).less_than(0)])?.then_some(edge.source));
            }
            if blocked.is_empty() {
                *row = delayed;
                break;
            }
            waiting.retain(|at| !blocked.contains(at));
        }
        Ok(())
    }

    /// Whether `row` is a dimension along which all the stores of a piece stay put.
    fn sums_along(&self, piece: &Piece, row: &Aff) -> bool {
        let row = linear_part(&piece.reduce(row));
        piece.free_dims().into_iter().find(|&dim| row == Aff::dim(dim)).is_some_and(|dim| {
            let direction = unit(piece.solved.len(), dim);
            let mut stores = piece.body.values().filter(|node| node.is_store()).filter_map(|node| node.access());
            self.with_model(|model| stores.all(|store| model.step(store, Some(&direction)) == Step::Still))
        })
    }

    /// Tiles along row `tiled` of the band. The bulk lies beyond the tile if that is the row `sum`, else before it.
    fn split_bulk(&self, group: &Group, band: &[Row], tiled: usize, sum: usize, tile: Tile) -> Result<Option<Plan>> {
        let (size, counts_as_level) = match tile {
            Tile::Level(size) => (size, true),
            Tile::ForThreads => (THREAD_TILE, self.options.asked_tile_size(tiled).is_some()),
        };
        let size = self.options.asked_tile_size(tiled).map_or(size, |asked| asked.max(2));
        let main = group.heaviest();
        if group.pieces[main].extent(&band[tiled][main]) <= size.into() {
            return Ok(None);
        }
        let mut descent = self.descend(group);
        let start = counter(group.depth) * i64::from(size);
        descent.tile(&band[tiled], size)?;
        let inside = &mut descent.group;
        inside.scope.bulk_splits += usize::from(counts_as_level);
        inside.inherit(band);
        let mut ordered = Vec::new();
        for (index, row) in band.iter().enumerate().filter(|&(index, _)| index != tiled) {
            ordered.extend(inside.carries(row)?.then_some(index));
        }
        let beyond = |index: usize, at: usize| band[index][at].at_least(&start + i64::from(size));
        // Along a sum, the bulk lies before the tile only where nothing lies beyond, as above the pivots of Gauss-Jordan.
        let mut lies_beyond = vec![false; band.len()];
        for &index in ordered.iter().filter(|_| tiled == sum) {
            lies_beyond[index] = !inside.pieces[main].domain.constrain([beyond(index, main)])?.is_empty()?;
        }
        // What the last split leaves falls apart into a small block on the diagonal and panels beside it.
        // A bulk that runs first needs its own panel apart from the start.
        let is_last = inside.scope.bulk_splits == SUM_TILES.len();
        let frees_panels = tiled == sum && (is_last || ordered.iter().any(|&index| !lies_beyond[index]));
        for (at, piece) in group.pieces.iter().enumerate() {
            let is_sum = self.sums_along(piece, &band[sum][at]);
            let clear =
                |&index: &usize| if lies_beyond[index] { beyond(index, at) } else { band[index][at].less_than(&start) };
            let share = f64::from(size) / piece.extent(&band[tiled][at]).max(f64::from(2 * size));
            let (whole, bounds) = (&inside.pieces[at].domain, ordered.iter().map(clear));
            let bulk = whole.constrain(bounds.clone())?;
            let parts = if frees_panels {
                let share = |index: &usize| f64::from(size) / piece.extent(&band[*index][at]).max(f64::from(2 * size));
                cells(whole, bounds.zip(ordered.iter().map(share)))?
            } else if is_sum && !bulk.is_empty()? {
                let rest = whole.subtract(&bulk)?.coalesce()?.make_disjoint()?.disjuncts();
                [(bulk, 1.0 - share)].into_iter().chain(rest.into_iter().map(|part| (part, share))).collect()
            } else {
                continue;
            };
            let count = inside.pieces.len();
            inside.split(at, parts)?;
            for part in [at].into_iter().chain(count..inside.pieces.len()) {
                let part = &mut inside.pieces[part];
                for index in ordered.iter().filter(|_| tiled == sum) {
                    if part.domain.constrain([clear(index)])?.is_empty()? {
                        part.shorten(&band[*index][at], size);
                    }
                }
            }
        }
        let is_free = inside.components(|_| true).contains(&vec![main]);
        if !is_free || inside.pieces.len() == group.pieces.len() {
            return Ok(None);
        }
        Ok(Some(self.finish(descent)?.doing(Action::Split).doing(Action::Tiled)))
    }
}

/// Divides a set by each bound, which the given share of it violates. The part within all bounds comes first.
fn cells(whole: &Set, bounds: impl Iterator<Item = (Constraint, f64)>) -> Result<Vec<(Set, f64)>> {
    let mut parts = vec![(whole.clone(), 1.0)];
    for (bound, share) in bounds {
        let violated = Constraint { aff: -&bound.aff - 1, is_equality: false };
        for (part, weight) in std::mem::take(&mut parts) {
            let (within, beyond) = (part.constrain([bound.clone()])?, part.constrain([violated.clone()])?);
            match within.is_empty()? || beyond.is_empty()? {
                true => parts.push((part, weight)),
                false => parts.extend([(within, weight * (1.0 - share)), (beyond, weight * share)]),
            }
        }
    }
    Ok(parts)
}
