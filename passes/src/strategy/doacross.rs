//! Finds work for threads in a band with no parallel loop, unless it is a stencil or holds a product.
//!
//! Its tiles run as a doacross loop: each thread takes a row of tiles, and stays behind the one with the row before.

use super::product::Product;
use super::tiles::{can_tile, in_tiles, time_dim};
use super::{Draft, Site, Strategy, band, index_split};
use crate::plan::{Result, Tiled};

/// The instances from which a doacross loop inside another loop makes up for its start and end.
const MIN_NESTED_VOLUME: f64 = 1e7;
/// The side of a tile that has a further loop inside.
const SMALL_TILE: u32 = 32;
/// The rows and columns of a tile that has none.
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
        Ok(vec![Draft::open(descent)])
    }
}
