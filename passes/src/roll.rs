//! Turns a temporary into a rolling buffer, where fused loops pass along its rows and need only a few at a time.
//!
//! Row `r` then takes the place of row `r mod rows`, so the buffer stays in cache. A temporary of the user's rolls within its
//! own first rows.

use crate::edit;
use crate::plan::{Origin, Rolling, Scheduled};
use crate::prepare::scalars::{alignment, bound};
use conure_polyhedra::{Aff, Map, Result, Set, Tuple};
use conure_scop_model::dependence::Place;
use conure_scop_model::{ArrayId, LoopKind, NodeKind, Scop, Storage};

/// The most rows of a rolling buffer. Their number is a power of two, so that a mask gives the remainder.
const MAX_ROWS: i64 = 256;

/// Rolls the temporaries of `source` in its scheduled form, after contraction.
pub(crate) fn roll(source: &Scop, scheduled: &mut Scheduled) -> Result<()> {
    let is_temporary = |&array: &ArrayId| !source.is_visible(array) && source.arrays[array].dims() >= 2;
    for array in source.arrays.keys().filter(is_temporary).filter(|&array| source.has_exact_flow(array)) {
        let places: Vec<Place> = scheduled.scop.accesses_to(array).map(|(place, _)| place).collect();
        let is_plain = |place: &Place| matches!(scheduled.origins[place.statement], Origin::Instance { .. });
        let found = if places.iter().all(is_plain) { find(&scheduled.scop, array, &places)? } else { None };
        let Some(rolling) = found else { continue };
        if !source.arrays[array].is_memory() || rolling.fits_in(source, array)? {
            apply(&mut scheduled.scop, array, &places, &rolling);
            scheduled.rolling.insert(array, rolling);
        }
    }
    Ok(())
}

fn subscript(scop: &Scop, place: Place, dim: usize) -> &Aff {
    scop[place].access().and_then(|access| access.affs()).expect("its flow is exact")[dim]
}

/// A subscript that rises with the first loop inside the array's scope, if that loop holds all accesses and runs in order.
fn find(scop: &Scop, array: ArrayId, places: &[Place]) -> Result<Option<Rolling>> {
    let (Some(first), Some(last)) = (places.first(), places.last()) else { return Ok(None) };
    let statement = &scop.statements[first.statement];
    let depth = statement.loops.iter().position(|&id| scop.loops[id].locals.contains(&array)).map_or(0, |at| at + 1);
    let mut loops = places.iter().flat_map(|place| &scop.statements[place.statement].loops);
    if first.statement == last.statement
        || depth >= statement.common_depth(&scop.statements[last.statement])
        || scop.loops[statement.loops[depth]].kind != LoopKind::Sequential
        || loops.any(|&id| scop.loops[id].kind.is_on_gpu())
    {
        return Ok(None);
    }
    for dim in 0..scop.arrays[array].dims() - 1 {
        // The remainder must be taken outside the innermost loops.
        let is_row = |&place: &Place| {
            let (statement, row) = (&scop.statements[place.statement], subscript(scop, place, dim));
            let innermost = [statement.loops.len() - 1, statement.dims() - 1];
            (0..statement.dims()).any(|it| row.involves_dim(it))
                && !row.has_floors()
                && !innermost.iter().any(|&inner| row.involves_dim(inner))
        };
        if !places.iter().all(is_row) {
            continue;
        }
        let stored = stored_rows(scop, places, dim)?;
        let first =
            if scop.arrays[array].is_memory() { bound(&stored, &scop.context, 1)? } else { Some(Aff::default()) };
        if let Some((first, rows)) = first.zip(rows_alive(scop, places, dim, depth)?)
            && !stored.constrain([Aff::dim(0).at_least(&first + rows)])?.intersect_params(&scop.context)?.is_empty()?
        {
            return Ok(Some(Rolling { dim, first, rows }));
        }
    }
    Ok(None)
}

/// More than any store is ahead of an access in the same or a later iteration of the loop at `depth`.
fn rows_alive(scop: &Scop, places: &[Place], dim: usize, depth: usize) -> Result<Option<i64>> {
    let mut rows = 1;
    for &store in places.iter().filter(|&&place| scop[place].is_store()) {
        for &access in places {
            let [ours, theirs] = [store, access].map(|place| &scop.statements[place.statement]);
            let later = |at: usize| Aff::dim(ours.dims() + at);
            let same = (0..depth).map(|at| later(at).equals(Aff::dim(at)));
            let pairs = Map::from_sets(&ours.domain, &theirs.domain)?.wrap().intersect_params(&scop.context)?;
            let pairs = pairs.constrain(same.chain([later(depth).at_least(Aff::dim(depth))]))?;
            let lead = subscript(scop, store, dim) - subscript(scop, access, dim).shift_dims(ours.dims());
            while !pairs.constrain([lead.at_least(rows)])?.is_empty()? {
                if rows == MAX_ROWS {
                    return Ok(None);
                }
                rows *= 2;
            }
        }
    }
    Ok(Some(rows))
}

fn stored_rows(scop: &Scop, places: &[Place], dim: usize) -> Result<Set> {
    let mut rows = Set::empty(Tuple::anonymous(1));
    for &place in places.iter().filter(|&&place| scop[place].is_store()) {
        let (domain, row) = (&scop.statements[place.statement].domain, subscript(scop, place, dim).clone());
        rows = rows.union(&Map::from_affs(domain, Tuple::anonymous(1), &[row])?.range()?)?;
    }
    Ok(rows)
}

fn apply(scop: &mut Scop, array: ArrayId, places: &[Place], rolling: &Rolling) {
    let align = alignment(scop, scop[places[0]].access().expect("it is an access"));
    for &place in places {
        let row = rolling.place(subscript(scop, place, rolling.dim));
        let access = scop[place].access_mut().expect("it is an access");
        (access.subscripts[rolling.dim], access.align) = (row.into(), align);
    }
    if let Storage::Scratch { extents } = &mut scop.arrays[array].storage {
        extents[rolling.dim] = Aff::constant(rolling.rows);
    }
    for statement in &mut scop.statements {
        let is_needless = |kind: &NodeKind| matches!(kind, NodeKind::Prefetch(ahead) if ahead.array == array);
        let kept = statement.body.iter().filter(|(_, node)| !is_needless(&node.kind));
        statement.body = edit::keep(&statement.body, kept.map(|(id, _)| id));
    }
}
