//! Picks the register tile of a product.

use crate::strategy::Site;
use crate::target::ProductKernel;
use conure_scop_model::RegisterTile;
use std::ops::RangeInclusive;

const ROW_COUNTS: RangeInclusive<u32> = 2..=8;
const VECTOR_COUNTS: RangeInclusive<u32> = 1..=4;

/// The one that the user asks for, or else the cheapest that fits into the registers.
pub(super) fn best_shape(site: &Site, kernel: &ProductKernel, width: u32) -> Option<RegisterTile> {
    if let Some((rows, vectors)) = site.context.options.register_tile {
        return Some(RegisterTile { rows, vectors, width });
    }
    let shapes = ROW_COUNTS.flat_map(|rows| VECTOR_COUNTS.map(move |vectors| RegisterTile { rows, vectors, width }));
    let fitting = shapes.filter(|&shape| kernel.fits(shape, site.context.machine.registers));
    fitting.min_by(|&a, &b| kernel.cost(a).total_cmp(&kernel.cost(b)))
}
