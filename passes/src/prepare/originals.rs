//! Copies the operand of a product that is updated in place, where the updates run against the order of the sums.
//!
//! In `B = B * U` for an upper triangle, columns go from last to first, and each adds up the columns before it from the first on. So
//! the first terms of all sums cannot run together: they would overwrite what later terms read. All terms read the values that the nest
//! started with, though. With a copy of those, what is left is a plain product.

use super::copies::{Copies, bounds};
use crate::edit;
use conure_polyhedra::{Aff, Map, Result, Tuple};
use conure_scop_model::dependence::{Dataflow, Place};
use conure_scop_model::{Access, NodeKind, Scop, Statement};

/// Returns whether there was such an operand.
pub(crate) fn copy_originals(scop: &mut Scop) -> Result<bool> {
    let mut has_copied = false;
    while let Some((place, access)) = overwritten_operand(scop)? {
        if !copy(scop, place, &access)? {
            break;
        }
        has_copied = true;
    }
    Ok(has_copied)
}

fn overwritten_operand(scop: &Scop) -> Result<Option<(Place, Access)>> {
    for (place, load) in scop.accesses().filter(|(place, _)| scop[*place].is_load() && scop[*place].when.is_none()) {
        let statement = &scop.statements[place.statement];
        let is_plain = scop.arrays[load.array].is_memory() && scop[place].ty == scop.arrays[load.array].element;
        if !is_plain || !runs_against_sum(scop, statement, load)? || !scop.has_exact_flow(load.array) {
            continue;
        }
        let mut is_original = true;
        for (store, sources) in Dataflow::new(scop).sources(place, load)?.stores {
            let is_inside = scop.statements[store.statement].common_depth(statement) > 0;
            is_original &= !is_inside || sources.intersect_params(&scop.context)?.is_empty()?;
        }
        if is_original {
            return Ok(Some((place, load.clone())));
        }
    }
    Ok(None)
}

/// Whether a statement adds up what `load` reads, and overwrites that with earlier terms of another sum.
fn runs_against_sum(scop: &Scop, statement: &Statement, load: &Access) -> Result<bool> {
    let mut stores = statement.accesses().filter(|(id, _)| statement.body[*id].is_store());
    let Some((_, store)) = stores.find(|(_, store)| store.array == load.array) else { return Ok(false) };
    let (Some(read), Some(written), dims @ 3..) = (load.affs(), store.affs(), statement.dims()) else {
        return Ok(false);
    };
    let moves = |affs: &[&Aff], dim: usize| affs.iter().any(|aff| aff.involves_dim(dim));
    let is_reused = (0..dims).any(|dim| moves(&written, dim) && !moves(&read, dim));
    let Some(sum) = (0..dims).rfind(|&dim| is_reused && moves(&read, dim) && !moves(&written, dim)) else {
        return Ok(false);
    };
    let array = &scop.arrays[load.array];
    let to_writers = statement.elements(load, array)?.apply_range(&statement.elements(store, array)?.reverse())?;
    let is_later = |dim: usize| Aff::dim(dims + dim).greater_than(Aff::dim(dim));
    let row = (0..dims).find(|&dim| moves(&written, dim) && !moves(&read, dim)).expect("the operand is reused");
    let backwards = to_writers.constrain([is_later(row), Aff::dim(dims + sum).less_than(Aff::dim(sum))])?;
    Ok(row < sum && !backwards.intersect_params(&scop.context)?.is_empty()?)
}

/// Has a load read a copy that is made ahead of its nest, if what it reads has simple bounds.
fn copy(scop: &mut Scop, place: Place, load: &Access) -> Result<bool> {
    let statement = &scop.statements[place.statement];
    let subscripts: Vec<Aff> = load.affs().expect("its subscripts are affine").into_iter().cloned().collect();
    let dims = subscripts.len();
    let elements = Map::from_affs(&statement.domain, Tuple::anonymous(dims), &subscripts)?.range()?.coalesce()?;
    let Some(bounds) = bounds(&elements, &scop.context)?.filter(|_| elements.disjunct_count() == 1) else {
        return Ok(false);
    };
    let nest = statement.loops[0];

    let copies = Copies::add(scop, load.array, "before", bounds);
    scop[place].kind = NodeKind::Load(copies.at(subscripts));
    let from = Access::new(load.array, edit::counters(dims), load.align);
    edit::copy_ahead(scop, nest, &elements, [from, copies.at(edit::counters(dims))])?;
    Ok(true)
}
