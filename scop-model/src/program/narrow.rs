//! Decides whether the edge of a register tile runs one vector at a time.
//!
//! A masked copy of the whole tile spends as long on its idle vectors as on the others, and doubles the code. A *narrow* edge is
//! a loop over the vectors that have a lane to run. That runs the lanes of one vector ahead of those of the next, in all rows.

use super::analysis::{Analysis, Use};
use super::lanes::Lanes;
use super::promotion::{Across, Promoted};
use super::skips::operations;
use super::tile::Tile;
use conure_polyhedra::{Aff, Result};

/// The operations that keep a processor busy while a floating-point sum waits for its own last term.
const BUSY_OPERATIONS: usize = 4;

/// The loop over the vectors at the edge of a tile.
#[derive(Clone, Debug)]
pub struct NarrowEdge {
    /// What it lies around.
    pub across: Across,
    /// No lane outside these runs. They name no dimension inside the loop.
    pub lanes: Lanes,
}

impl NarrowEdge {
    /// `tile` lacks only this.
    pub(super) fn of(analysis: &Analysis, tile: &Tile) -> Result<Option<NarrowEdge>> {
        let has_registers = tile.promoted_across_loops().iter().any(|promoted| promoted.varies_by_lane);
        let is_float_sum = |promoted: &Promoted| promoted.ty.is_float() && !promoted.stored.is_empty();
        let nodes = tile.parts.iter().flat_map(|part| part.body.values());
        let work = tile.shape.rows as usize * nodes.map(operations).sum::<usize>();
        let would_wait = work < BUSY_OPERATIONS && tile.promoted_across_loops().iter().any(is_float_sum);
        let (across, outside) = match has_registers {
            _ if tile.shape.vectors == 1 || tile.shape.width == 1 => return Ok(None),
            false => (Across::Rows, analysis.row),
            true if tile.has_one_version() && !would_wait => (Across::Loops, analysis.outer),
            true => return Ok(None),
        };
        if lanes_meet(analysis, outside)? {
            return Ok(None);
        }
        let shared = |side: fn(&Lanes) -> &Vec<Aff>| {
            let is_steady = |aff: &&Aff| !(outside..=analysis.row).any(|dim| aff.involves_dim(dim));
            let is_in_all = |aff: &&Aff| tile.parts.iter().all(|part| side(&part.lanes).contains(aff));
            side(&tile.parts[0].lanes).iter().filter(is_steady).filter(is_in_all).cloned().collect()
        };
        let (first, last) = (shared(|lanes| &lanes.first), shared(|lanes| &lanes.last));
        let lanes = Lanes { conditions: Vec::new(), first, last };
        // The shape was chosen for a length that is known, so no vector is idle.
        let is_known = lanes.last.iter().any(|last| last.as_constant().is_some());
        Ok((!is_known).then_some(NarrowEdge { across, lanes }))
    }
}

/// Whether one lane stores what another touches, where their first dimensions are equal.
fn lanes_meet(tile: &Analysis, equal: usize) -> Result<bool> {
    let distance = |dim: usize| Aff::dim(tile.lane() + 1 + dim) - Aff::dim(dim);
    for store in tile.uses().filter(|member| member.is_store) {
        let is_the_store =
            |other: &Use| other.place.statement == store.place.statement && other.access.is_same_element(store.access);
        let others = tile.uses().filter(|other| other.access.array == store.access.array && !is_the_store(other));
        for other in others.chain([store]) {
            let pairs = tile.meetings(&store, &other, equal)?;
            for side in [distance(tile.lane()).less_than(0), distance(tile.lane()).greater_than(0)] {
                if !pairs.constrain([side])?.is_empty()? {
                    return Ok(true);
                }
            }
        }
    }
    Ok(false)
}
