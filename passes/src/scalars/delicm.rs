//! Maps scalars onto the array cells that their values end up in.
//!
//! In `for j { x = A[j]; for k { x -= .. } A[j] = x / d }` the cell `A[j]` is unused while `x` lives, so
//! it can stand for `x`, and the iterations of `j` no longer share anything. Each mapping is guessed
//! from a store, and kept only if every load still gets its value and every cell its last one.

use super::forward::alignment;
use super::zone::Zones;
use crate::edit;
use conure_polyhedra::Result;
use conure_scop_model::dependence::Place;
use conure_scop_model::{Access, ArrayId, Scop};

/// Maps scalars to array cells. Returns how many.
pub fn delicm(scop: &mut Scop) -> Result<usize> {
    let is_target = |(place, access): &(Place, &Access)| {
        scop[*place].is_store() && !scop.arrays[access.array].is_scalar() && scop.has_exact_flow(access.array)
    };
    let targets: Vec<(Place, Access)> =
        scop.accesses().filter(is_target).map(|(place, access)| (place, access.clone())).collect();
    let mut mapped = 0;
    for (target, mut cell) in targets {
        cell.align = alignment(scop, &cell);
        let mut pending = feeding_scalars(scop, target);
        let mut tried = Vec::new();
        while let Some(scalar) = pending.pop() {
            if tried.contains(&scalar) || !can_stand_for(scop, scalar, target, &cell) {
                continue;
            }
            tried.push(scalar);
            let places: Vec<Place> = scop.accesses_to(scalar).map(|(place, _)| place).collect();
            if let Some(changed) = try_mapping(scop, &places, &cell)? {
                *scop = changed;
                mapped += 1;
                pending.extend(
                    places
                        .iter()
                        .filter(|&&place| scop[place].is_store())
                        .flat_map(|&place| feeding_scalars(scop, place)),
                );
            }
        }
    }
    Ok(mapped)
}

/// The scalars from which a store's value is computed.
fn feeding_scalars(scop: &Scop, store: Place) -> Vec<ArrayId> {
    let body = &scop.statements[store.statement].body;
    let needed = edit::slice(body, [store.node]);
    let loads = body.iter().filter(|(id, node)| needed.contains(*id) && node.is_load());
    loads.filter_map(|(_, node)| Some(node.access()?.array)).filter(|&array| scop.arrays[array].is_scalar()).collect()
}

/// Whether the cell has the scalar's type, and can be named wherever the scalar is used.
fn can_stand_for(scop: &Scop, scalar: ArrayId, target: Place, cell: &Access) -> bool {
    let owner = &scop.statements[target.statement];
    let moves = |dim: &usize| scop[target].indices().any(|index| index.involves_dim(*dim));
    let Some(innermost) = (0..owner.dims()).rfind(moves) else { return false };
    scop.arrays[scalar].element == scop.arrays[cell.array].element
        && !scop.is_visible(scalar)
        && scop.has_exact_flow(scalar)
        && scop.accesses_to(scalar).all(|(place, _)| scop.statements[place.statement].common_depth(owner) > innermost)
}

/// The SCoP with `cell` accessed at `places`, if that changes no value.
fn try_mapping(scop: &Scop, places: &[Place], cell: &Access) -> Result<Option<Scop>> {
    let mut changed = scop.clone();
    for &place in places {
        changed[place].access_mut().into_iter().for_each(|access| *access = cell.clone());
    }
    let (before, after) = (Zones::new(scop), Zones::new(&changed));
    for (store, last) in after.dataflow.final_sources(cell.array)?.stores {
        if places.contains(&store) && !last.intersect_params(&scop.context)?.is_empty()? {
            return Ok(None);
        }
    }
    for (place, access) in changed.accesses_to(cell.array).filter(|(place, _)| changed[*place].is_load()) {
        // A load that gets nothing from the new stores reads what it did before.
        let is_affected = places.contains(&place)
            || after.dataflow.sources(place, access)?.stores.iter().any(|(store, _)| places.contains(store));
        if is_affected
            && (scop[place].when.is_some()
                || !after.of_node(place)?.matches(&*before.of_node(place)?, &scop.context)?)
        {
            return Ok(None);
        }
    }
    drop(after);
    Ok(Some(changed))
}
