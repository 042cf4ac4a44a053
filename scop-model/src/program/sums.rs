//! Reductions whose terms lie along the lanes of a tile. Each lane keeps a partial result, and they are combined after the loops.

use super::analysis::{Analysis, Use, involves};
use crate::dependence::Reduction;
use crate::op::{Flags, Op};
use conure_polyhedra::{Aff, Result};

/// How the partial results in the lanes of a register start, and are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneSum {
    /// Combines two.
    pub operator: Op,
    /// Its fast-math flags.
    pub flags: Flags,
    /// The bits that each starts with.
    pub identity: u64,
}

impl LaneSum {
    /// That of a store, if it ends a reduction into an element that several lanes update.
    pub(super) fn of(tile: &Analysis, store: &Use) -> Result<Option<LaneSum>> {
        let reductions = Reduction::of(&tile.scop.statements[store.place.statement]);
        let reduction = reductions.iter().find(|reduction| reduction.store == store.place.node);
        let Some((reduction, identity)) = reduction.and_then(|it| Some((it, it.identity(store.ty)?))) else {
            return Ok(None);
        };
        if tile.shape.lanes() == 1 || involves(store.access, tile.lane()) {
            return Ok(None);
        }
        let is_later_lane = Aff::dim(2 * tile.lane() + 1).greater_than(Aff::dim(tile.lane()));
        let is_shared = !tile.meetings(store, store, tile.lane())?.constrain([is_later_lane])?.is_empty()?;
        Ok(is_shared.then_some(LaneSum { operator: reduction.operator, flags: reduction.flags, identity }))
    }
}
