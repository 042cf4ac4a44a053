//! Blocks a perfect nest that reuses all its arrays, and in which no order of the loops walks them all contiguously.

use super::footprint::{self, Footprint};
use super::perfect_nest::{Nest, Ranked};
use super::tiles::in_tiles;
use super::{Draft, Site, Strategy};
use crate::Action;
use crate::plan::{Result, Tiled};
use crate::target::Stride;
use indexmap::IndexSet;

/// The longest side of a block.
const MAX_SIDE: u32 = 256;

pub(super) struct Blocking;

impl Strategy for Blocking {
    fn name(&self) -> &'static str {
        "blocking"
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        let Some(Ranked { nest, best, .. }) = site.perfect_nest()? else { return Ok(Vec::new()) };
        let may_tile = site.allows(Action::Tiled) && nest.is_permutable && !site.group.scope.is_cached;
        if !may_tile || nest.loops.len() < 2 || !nest.has_jumps(best.roles) {
            return Ok(Vec::new());
        }
        let footprints = footprints(nest);
        // Where each element of an array is used once, the hardware does better with long rows than with blocks.
        if footprints.iter().any(|footprint| !footprint.moves.contains(&false)) {
            return Ok(Vec::new());
        }
        // A loop that moves all arrays, as over a batch, brings no reuse into a block.
        let is_reused = |at: usize| footprints.iter().any(|footprint| !footprint.moves[at]);
        let limit = |(at, &extent): (usize, &f64)| if is_reused(at) { MAX_SIDE.min(extent as u32) } else { 1 };
        let limits: Vec<u32> = nest.extents.iter().enumerate().map(limit).collect();
        let Some(sides) = footprint::block(&footprints, &limits, site.context.machine.l2_bytes / 2) else {
            return Ok(Vec::new());
        };
        let uses = |footprint: &Footprint| -> f64 {
            sides.iter().zip(&footprint.moves).filter(|(_, moves)| !**moves).map(|(&side, _)| f64::from(side)).product()
        };
        let reuse = footprints.iter().map(uses).fold(f64::INFINITY, f64::min);
        let tiles: Vec<_> = nest.loops.iter().zip(&sides).map(|(along, &size)| Tiled { along, size }).collect();
        let mut draft = in_tiles(site, &nest.loops, &tiles, reuse)?;
        draft.overheads.has_short_rows = true;
        Ok(vec![draft])
    }
}

/// One for each way in which an array is walked.
fn footprints(nest: &Nest) -> Vec<Footprint> {
    let mut walks = IndexSet::new();
    for (piece, directions) in nest.group.pieces.values().zip(nest.directions.values()) {
        for (node, access) in piece.body.values().filter_map(|node| Some((node, node.access()?))) {
            let strides: Vec<Stride> =
                directions.iter().map(|along| nest.model().stride(&piece.body, access, Some(along))).collect();
            walks.insert((access.array, node.moved_type(&piece.body).bytes(), strides));
        }
    }
    let footprint = |(_, element_bytes, strides): (_, u32, Vec<Stride>)| Footprint {
        element_bytes,
        moves: strides.into_iter().map(|stride| stride != Stride::Still).collect(),
    };
    walks.into_iter().map(footprint).collect()
}
