//! Splits the trailing update of a factorization out of the cycle that it is caught in.
//!
//! In LU factorization the update `A[i][j] -= A[i][k] * A[k][j]` feeds itself, so it is no product.
//! But within one tile of `k`, the instances whose `i` and `j` lie beyond that tile feed nothing else,
//! and they are nearly all. Run last, they are a product: the blocked algorithm of LAPACK. In a
//! triangular solve the mirror image holds: within a tile of rows, the terms from before the tile
//! wait for nothing, and run first.

use super::product::Product;
use super::{Draft, Site, Standing, Strategy, band};
use crate::Action;
use crate::plan::{Cut, Descent, Group, Hyperplane, Piece, PieceId, Result, TilePurpose, tile_end, tile_start, unit};
use crate::target::Stride;
use conure_polyhedra::{Aff, Constraint};
use conure_scop_model::program::Gate;

/// The tile sizes along a product's sum: first for the whole, then for what that leaves.
const SUM_TILES: [u32; 2] = [96, 16];
/// The tile size along the rows or the terms of a matrix-vector product.
const ROW_TILE: u32 = 8;
/// The rows of a larger tile around those, whose update threads can share.
const THREAD_TILE: u32 = 192;

pub(super) struct TrailingUpdate;

/// A way to tile a band and split the update off.
struct Blocking<'a> {
    band: &'a [Hyperplane],
    /// The hyperplane of the sum, and the one that is tiled. The update lies beyond the tile if they are the same,
    /// else before it.
    sum: usize,
    tiled: usize,
    size: u32,
    /// Whether it uses up one of the levels of blocking.
    is_level: bool,
}

impl Strategy for TrailingUpdate {
    fn name(&self) -> &'static str {
        "trailing update"
    }

    fn standing(&self) -> Standing {
        Standing::Specialist
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        if !site.allows(Action::Split) || !site.allows(Action::Tiled) {
            return Ok(Vec::new());
        }
        let (group, band, piece, level) = (site.group, site.band()?, site.main(), site.group.scope.update_splits);
        let sum = band.iter().position(|along| sums_along(site, piece, &along[group.heaviest()]));
        let (Some(sum), true) = (sum, band.len() == piece.free_dims().len()) else { return Ok(Vec::new()) };
        let is_perfect = band::source_loops(group).is_some_and(|loops| loops.len() == band.len());
        let mut drafts = Vec::new();
        if level < SUM_TILES.len() && Product::find(site, piece).is_some() {
            let mut band = band.to_vec();
            delay_the_rest(site, &mut band[sum])?;
            drafts
                .extend(Blocking { band: &band, sum, tiled: sum, size: SUM_TILES[level], is_level: true }.draft(site)?);
        } else if level == 0 && band.len() == 3 && Gate::condition_of(&piece.body).is_some() {
            // Where the data may skip terms there is no product. A few steps at a time still share the loads and stores.
            let mut band = band.to_vec();
            delay_the_rest(site, &mut band[sum])?;
            drafts.extend(Blocking { band: &band, sum, tiled: sum, size: ROW_TILE, is_level: true }.draft(site)?);
        } else if level == 0 && band.len() == 2 && !is_perfect {
            let rows = 1 - sum;
            for tiled in [rows, sum] {
                drafts.extend(Blocking { band, sum, tiled, size: ROW_TILE, is_level: true }.draft(site)?);
            }
            if site.context.threading().is_wanted(group) {
                let is_level = site.context.options.asked_tile_size(rows).is_some();
                let draft = Blocking { band, sum, tiled: rows, size: THREAD_TILE, is_level }.draft(site)?;
                drafts.extend(draft.map(|draft| Draft { is_for_threads: true, ..draft }));
            }
        }
        Ok(drafts)
    }
}

/// Whether `aff` is a dimension along which all the stores of a piece stay put.
pub(super) fn sums_along(site: &Site, piece: &Piece, aff: &Aff) -> bool {
    piece.dim_along(aff).is_some_and(|dim| {
        let direction = unit(piece.dims(), dim);
        piece.stores().all(|store| site.model().stride(&piece.body, store, Some(&direction)) == Stride::Still)
    })
}

/// The scheduler runs a statement that finishes a sum along with its last term. One step later, if
/// it can wait, it falls in the same tile as the terms that use it, and holds no update back.
fn delay_the_rest(site: &Site, sum: &mut Hyperplane) -> Result<()> {
    let group = site.group;
    let mut waiting: Vec<PieceId> = sum.keys().filter(|&at| !sums_along(site, &group.pieces[at], &sum[at])).collect();
    while !waiting.is_empty() {
        let mut delayed = sum.clone();
        waiting.iter().for_each(|&at| delayed[at] = &sum[at] + 1);
        let mut blocked = Vec::new();
        for edge in &group.edges {
            blocked.extend(edge.has([edge.distance(&delayed).less_than(0)])?.then_some(edge.source));
        }
        if blocked.is_empty() {
            *sum = delayed;
            break;
        }
        waiting.retain(|at| !blocked.contains(at));
    }
    Ok(())
}

/// A hyperplane of the band that carries dependences within a tile, and on which side of the tile the update lies.
#[derive(Clone, Copy)]
struct Side<'a> {
    along: &'a Hyperplane,
    is_beyond: bool,
    /// The depth of the loop over tiles.
    depth: usize,
}

impl Side<'_> {
    /// What holds in the update, for the piece at `at` of the original group.
    fn bound(self, at: PieceId) -> Constraint {
        if self.is_beyond {
            self.along[at].at_least(tile_end(self.depth))
        } else {
            self.along[at].less_than(tile_start(self.depth))
        }
    }
}

impl Blocking<'_> {
    fn draft(&self, site: &Site) -> Result<Option<Draft>> {
        let (group, main) = (site.group, site.group.heaviest());
        let size = site.context.options.asked_tile_size(self.tiled).map_or(self.size, |asked| asked.max(2));
        if site.main().extent(&self.band[self.tiled][main]) <= size.into() {
            return Ok(None);
        }
        let mut descent = site.descend();
        site.context.threading().tile(&mut descent, &self.band[self.tiled], size, TilePurpose::Cache)?;
        descent.group.scope.update_splits += usize::from(self.is_level);
        band::hand_down(&mut descent.group, self.band);

        let sides = self.sides(&descent.group, main)?;
        // What the last split leaves falls apart into a small block on the diagonal and panels beside it.
        // An update that runs first needs its own panel apart from the start.
        let is_last = descent.group.scope.update_splits == SUM_TILES.len();
        let frees_panels = self.tiled == self.sum && (is_last || sides.iter().any(|side| !side.is_beyond));
        for (at, piece) in &group.pieces {
            let bounds: Vec<Constraint> = sides.iter().map(|side| side.bound(at)).collect();
            let share_of_tile =
                |along: &Hyperplane| f64::from(size) / piece.extent(&along[at]).max(f64::from(2 * size));
            let parts = if frees_panels {
                let shares: Vec<f64> = sides.iter().map(|side| share_of_tile(side.along)).collect();
                descent.split(at, Cut::Grid(bounds), &shares)?
            } else if sums_along(site, piece, &self.band[self.sum][at]) && descent.group.has_instances(at, &bounds)? {
                descent.split(at, Cut::Peel(bounds), &[share_of_tile(&self.band[self.tiled])])?
            } else {
                continue;
            };
            if self.tiled == self.sum {
                shorten_panels(&mut descent, &parts, &sides, at, size)?;
            } else {
                // They have only the terms from within the tile.
                parts[1..].iter().for_each(|&part| descent.group.pieces[part].shorten(&self.band[self.sum][at], size));
            }
        }
        let is_free = descent.group.components().contains(&vec![main]);
        Ok((is_free && descent.group.pieces.len() > group.pieces.len()).then(|| Draft::open(descent)))
    }

    /// `tile` is the group inside the loop over tiles.
    fn sides(&self, tile: &Group, main: PieceId) -> Result<Vec<Side<'_>>> {
        let mut sides = Vec::new();
        for (index, along) in self.band.iter().enumerate() {
            if index != self.tiled && tile.carries(along)? {
                // Along a sum, the update lies before the tile only where nothing lies beyond, as above the pivots of
                // Gauss-Jordan.
                let beyond = Side { along, is_beyond: true, depth: tile.depth() - 1 };
                let is_beyond = self.tiled == self.sum && tile.has_instances(main, &[beyond.bound(main)])?;
                sides.push(Side { is_beyond, ..beyond });
            }
        }
        Ok(sides)
    }
}

/// Expects no more than a tile's `size` along each side on which a part of the piece at `at` misses the update.
fn shorten_panels(descent: &mut Descent, parts: &[PieceId], sides: &[Side], at: PieceId, size: u32) -> Result<()> {
    for &part in parts {
        for side in sides {
            if !descent.group.has_instances(part, &[side.bound(at)])? {
                descent.group.pieces[part].shorten(&side.along[at], size);
            }
        }
    }
    Ok(())
}
