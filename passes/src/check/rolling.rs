//! Checks that a rolling buffer loses no value.
//!
//! Say that no store is a whole buffer ahead of any access in the same or a later iteration of one loop. A store to the same place
//! that falls between the store and the load of a row is then neither ahead of that row nor behind it. So it is to that very row.

use super::{Result, ensure, has_any};
use crate::plan::Scheduled;
use conure_polyhedra::{Aff, Map};
use conure_scop_model::{ArrayId, LoopKind, Scop};

/// An access of a new statement, with the old value of the subscript that rolls.
pub(super) struct RolledAccess {
    pub statement: usize,
    pub row: Aff,
    pub is_store: bool,
}

/// The array is local to so many loops, and rolls with the next.
pub(super) fn check(
    old: &Scop,
    scheduled: &Scheduled,
    array: ArrayId,
    depth: usize,
    accesses: &[RolledAccess],
) -> Result {
    let (scop, rows) = (&scheduled.scop, scheduled.rolling[&array].rows);
    let loses = || format!("the rolling buffer {} loses a value", old.arrays[array].name);
    let around = |access: &RolledAccess| scop.statements[access.statement].loops.get(depth);
    let is_in_order = around(&accesses[0]).is_some_and(|&id| scop.loops[id].kind == LoopKind::Sequential);
    ensure(
        !old.is_visible(array)
            && old.has_exact_flow(array)
            && is_in_order
            && accesses.iter().all(|it| around(it) == around(&accesses[0])),
        loses,
    )?;
    for store in accesses.iter().filter(|access| access.is_store) {
        for access in accesses {
            let [ours, theirs] = [store, access].map(|it| &scop.statements[it.statement].domain);
            let pairs = Map::from_sets(ours, theirs)?.wrap().intersect_params(&scop.context)?;
            let step = |at: usize| Aff::dim(ours.dims() + at) - Aff::dim(at);
            let is_ahead = (&store.row - access.row.shift_dims(ours.dims())).at_least(rows);
            let bounds = (0..depth).map(|at| step(at).equals(0)).chain([step(depth).at_least(0), is_ahead]);
            ensure(!has_any(&pairs, bounds)?, loses)?;
        }
    }
    let fits = !old.arrays[array].is_memory() || scheduled.rolling[&array].fits_in(old, array)?;
    ensure(fits, || format!("the rolling buffer {} does not fit in its array", old.arrays[array].name))
}
