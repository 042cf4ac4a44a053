//! Finds work for threads in a band with no parallel loop, unless it is a stencil or holds a product.
//!
//! Its tiles run as a doacross loop: each thread takes a row of tiles, and stays behind the one with the row before.

use super::factorization::sums_along;
use super::product::Product;
use super::tiles::{can_tile, in_tiles, time_dim};
use super::{Draft, Site, Strategy, band, index_split};
use crate::plan::{Binding, Cut, Hyperplane, Result, TilePurpose, Tiled, tile_start};
use crate::{Action, edit};
use conure_polyhedra::Aff;

/// The instances from which a doacross loop inside another loop makes up for its start and end.
const MIN_NESTED_VOLUME: f64 = 1e7;
/// The side of a tile that has a further loop inside.
const SMALL_TILE: u32 = 32;
/// The columns of one whose terms from earlier tiles run apart.
const COLUMNS_WITH_TERMS: u32 = 128;
/// The rows and columns of a tile that has no further loop.
const FLAT_TILE: [u32; 2] = [128, 1024];

pub(super) struct Doacross;

impl Strategy for Doacross {
    fn name(&self) -> &'static str {
        "doacross"
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        let (group, piece, threading) = (site.group, site.main(), site.context.threading());
        let is_free = site.context.options.asked_tile_size(0).is_none() && group.scope.update_splits == 0;
        if !threading.is_wanted(group) || !is_free || !can_tile(site)? {
            return Ok(Vec::new());
        }
        let band = site.band()?;
        let is_stencil = time_dim(piece, &band[0][group.heaviest()]).is_some();
        let is_product = band.len() > 2 && Product::find(site, piece).is_some();
        if is_stencil || is_product || !group.carries_all(band)? {
            return Ok(Vec::new());
        }
        if let Some(draft) = index_split::split_along(site, &band[0], &[])? {
            return Ok(vec![draft]);
        } else if group.depth() > 0 && piece.volume() < MIN_NESTED_VOLUME {
            return Ok(Vec::new());
        } else if piece.free_dims().len() == 2 {
            return Ok(vec![in_tiles(
                site,
                band,
                &[0, 1].map(|at| Tiled { along: &band[at], size: FLAT_TILE[at] }),
                1.0,
            )?]);
        }
        // A small tile then has enough work, but its data need not fit in cache. It goes over the cache lines at its
        // borders many times, so no thread may work on the next tile.
        let mut descent = site.descend();
        threading.open_doacross(
            &mut descent,
            Tiled { along: &band[0], size: SMALL_TILE },
            Tiled { along: &band[1], size: SMALL_TILE },
            1,
        )?;
        band::hand_down(&mut descent.group, band);
        Ok([Some(Draft::open(descent)), with_earlier_terms_apart(site, band)?].into_iter().flatten().collect())
    }
}

/// In a table whose cells each take terms from all cells to their left, as in folding RNA, those from before the tile wait for nothing in
/// its row. They run first, for all its columns at once.
fn with_earlier_terms_apart(site: &Site, band: &[Hyperplane]) -> Result<Option<Draft>> {
    let (piece, main) = (site.main(), site.group.heaviest());
    let [rows, columns] = band else { return Ok(None) };
    let sum = piece.free_dims().into_iter().find(|&dim| sums_along(site, piece, &Aff::dim(dim)));
    let (Some(sum), Some(column), true) = (sum, piece.dim_along(&columns[main]), site.allows(Action::Split)) else {
        return Ok(None);
    };
    let mut descent = site.descend();
    let tiles = [(rows, SMALL_TILE), (columns, COLUMNS_WITH_TERMS)].map(|(along, size)| Tiled { along, size });
    site.context.threading().open_doacross(&mut descent, tiles[0], tiles[1], 0)?;
    let mut dims = edit::counters(piece.dims());
    dims[column] = Aff::dim(sum);
    let is_earlier = vec![columns[main].substitute(&dims).less_than(tile_start(descent.group.depth() - 1))];
    descent.tile(rows, 1, TilePurpose::Plain, Binding::Serial)?;
    let share = f64::from(tiles[1].size) / piece.extent(&columns[main]).max(f64::from(2 * tiles[1].size));
    let parts = descent.split(main, Cut::Peel(is_earlier), &[share])?;
    parts[1..].iter().for_each(|&part| descent.group.pieces[part].shorten(&Aff::dim(sum), tiles[1].size));
    let is_free = parts.len() > 1 && descent.group.components().contains(&vec![main]);
    Ok(is_free.then(|| Draft::open(descent)))
}
