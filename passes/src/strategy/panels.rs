//! Keeps a panel of a matrix in cache while all earlier steps pass over it: the left-looking form of an algorithm.
//!
//! In Gram and Schmidt's and Householder's factorizations, step `k` takes a sum down each later column and then updates that
//! column. No product can be split off, as each update needs a whole sum. But the columns are independent of each other, so their
//! loop can be tiled outside the steps.

use super::tiles::{can_tile, in_tiles};
use super::{Draft, Site, Standing, Strategy};
use crate::plan::{Result, Tiled, unit};
use crate::target::Stride;
use conure_polyhedra::Aff;

/// A panel takes this share of the second-level cache.
const CACHE_SHARE: f64 = 0.5;
/// Its fewest columns.
const MIN_COLUMNS: u32 = 32;

pub(super) struct Panels;

impl Strategy for Panels {
    fn name(&self) -> &'static str {
        "panels"
    }

    fn standing(&self) -> Standing {
        Standing::Specialist
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        let (group, piece) = (site.group, site.main());
        let is_serial = !site.context.threading().is_wanted(group);
        if piece.free_dims().len() != 3 || group.pieces.len() < 2 || !is_serial || !can_tile(site)? {
            return Ok(Vec::new());
        }
        let band @ [steps, columns] = site.band()? else { return Ok(Vec::new()) };
        let [Some(step), Some(column)] = [steps, columns].map(|along| piece.dim_along(&along[group.heaviest()])) else {
            return Ok(Vec::new());
        };
        let Some(row) = piece.free_dims().into_iter().find(|dim| ![step, column].contains(dim)) else {
            return Ok(Vec::new());
        };
        let moves =
            |access, dim| site.model().stride(&piece.body, access, Some(&unit(piece.dims(), dim))) != Stride::Still;
        let mut matrices = piece.accesses().filter(|&it| !moves(it, step) && moves(it, column) && moves(it, row));
        let Some(matrix) = matrices.next() else { return Ok(Vec::new()) };
        let column_bytes = piece.extent(&Aff::dim(row)) * f64::from(group.arrays[matrix.array].element.bytes());
        let fitting = CACHE_SHARE * f64::from(site.context.machine.l2_bytes) / column_bytes;
        let size = (fitting as u32).max(MIN_COLUMNS).next_power_of_two();
        if !group.carries(steps)? || piece.extent(&Aff::dim(column)) <= size.into() {
            return Ok(Vec::new());
        }
        let tiles = [Tiled { along: columns, size }, Tiled { along: steps, size: 1 }];
        Ok(vec![in_tiles(site, band, &tiles, piece.extent(&Aff::dim(step)))?])
    }
}
