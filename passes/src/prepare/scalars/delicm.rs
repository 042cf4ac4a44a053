//! Maps scalars onto the array elements that their values end up in.
//!
//! In `for j { x = A[j]; for k { x -= .. } A[j] = x / d }` the element `A[j]` is unused while `x` lives, so
//! it can stand for `x`, and the iterations of `j` no longer share anything. Each mapping is guessed
//! from a store, and kept only if every load still gets its value and every element its last one.
//!
//! If the store runs in only some iterations, the mapping is *partial*: the scalar's statements are
//! split, and the other iterations keep the scalar. That stands only if they can be rid of it too.

use super::forward::alignment;
use super::zone::{Origin, Values};
use super::{Change, Changes, Zones, coalesce, simplify};
use crate::edit;
use conure_polyhedra::{Map, Result};
use conure_scop_model::dependence::{Dataflow, Place, Sources};
use conure_scop_model::{Access, ArrayId, NodeId, ScalarKind, Scop, Storage};
use indexmap::IndexSet;
use std::rc::Rc;

/// Maps scalars to array elements, and those that remain onto each other.
pub fn delicm(scop: &mut Scop) -> Result<Changes> {
    let mut changes = Changes::default();
    map_scalars(scop, false, &mut changes)?;
    let (mut split, mut more) = (scop.clone(), changes.clone());
    if map_scalars(&mut split, true, &mut more)? {
        let mut simplified = split.clone();
        simplify(&mut simplified)?;
        if scalar_count(&simplified) < scalar_count(scop) {
            (*scop, changes) = (split, more);
        }
    }
    changes.add(Change::CoalescedScalar, coalesce::coalesce(scop)?);
    Ok(changes)
}

fn scalar_count(scop: &Scop) -> usize {
    scop.arrays.iter().filter(|(id, array)| array.is_scalar() && scop.is_written(*id)).count()
}

/// Tries each store's element for the scalars that feed it. Returns whether any mapping is partial.
fn map_scalars(scop: &mut Scop, may_be_partial: bool, changes: &mut Changes) -> Result<bool> {
    let is_target = |(place, access): &(Place, &Access)| {
        scop[*place].is_store() && !scop.arrays[access.array].is_scalar() && scop.has_exact_flow(access.array)
    };
    // By name, since splitting moves statements.
    let named = |(place, access): (Place, &Access)| {
        (scop.statements[place.statement].name().to_owned(), place.node, access.clone())
    };
    let targets: Vec<(String, NodeId, Access)> = scop.accesses().filter(is_target).map(named).collect();
    let mut has_split = false;
    for (name, node, mut element) in targets {
        let target = |scop: &Scop| Place {
            statement: scop
                .statements
                .iter()
                .position(|other| other.name() == name)
                .expect("statements keep their names"),
            node,
        };
        element.align = alignment(scop, &element);
        let mut pending = feeding_scalars(scop, target(scop));
        let mut tried = IndexSet::new();
        while let Some(scalar) = pending.pop() {
            if !can_stand_for(scop, scalar, target(scop), &element) || !tried.insert(scalar) {
                continue;
            }
            let split = if may_be_partial { split_by(scop, scalar, target(scop).statement)? } else { None };
            let places: Vec<Place> = match &split {
                Some((_, covered)) => covered.clone(),
                // The first round has tried this.
                None if may_be_partial && !has_split => continue,
                None => scop.accesses_to(scalar).map(|(place, _)| place).collect(),
            };
            let Some(changed) = try_mapping(split.as_ref().map_or(scop, |split| &split.0), scalar, &places, &element)?
            else {
                continue;
            };
            *scop = changed;
            has_split |= split.is_some();
            let is_value = matches!(scop.arrays[scalar].storage, Storage::Scalar(ScalarKind::Value));
            changes.add(if is_value { Change::MappedValue } else { Change::MappedPhi }, 1);
            changes.add(Change::PartialMapping, split.is_some().into());
            let stores = places.iter().filter(|&&place| scop[place].is_store());
            pending.extend(stores.flat_map(|&place| feeding_scalars(scop, place)));
        }
    }
    Ok(has_split)
}

/// Splits the statements that use `scalar` into the iterations in which `target` runs and the others. Gives the
/// scalar's accesses in the former, unless there are no others.
fn split_by(scop: &Scop, scalar: ArrayId, target: usize) -> Result<Option<(Scop, Vec<Place>)>> {
    let owner = &scop.statements[target];
    let users: IndexSet<usize> = scop.accesses_to(scalar).map(|(place, _)| place.statement).collect();
    let depth = users.iter().map(|&user| scop.statements[user].common_depth(owner)).min().unwrap_or(0);
    let runs = owner.domain.project_out(depth, owner.dims() - depth)?;
    let (mut split, mut covered, mut is_partial) = (None, Vec::new(), false);
    for &user in users.iter().rev() {
        let whole = &scop.statements[user];
        let lifted = runs.preimage(whole.tuple().clone(), &edit::counters(depth))?;
        let (inside, outside) = (whole.domain.intersect(&lifted)?, whole.domain.subtract(&lifted)?);
        let [has_inside, has_outside] =
            [&inside, &outside].map(|part| part.intersect_params(&scop.context)?.is_empty().map(|is_empty| !is_empty));
        let (has_inside, has_outside) = (has_inside?, has_outside?);
        is_partial |= has_outside;
        covered.extend(has_inside.then(|| whole.name()));
        if has_inside && has_outside && !edit::is_pinned(scop, whole) {
            let split = split.get_or_insert_with(|| scop.clone());
            split.statements[user].domain = inside.coalesce()?;
            edit::insert(split, user + 1, whole, &outside.coalesce()?, whole.body.clone())?;
        }
    }
    Ok(is_partial.then(|| {
        let split = split.unwrap_or_else(|| scop.clone());
        let places = split.accesses_to(scalar).map(|(place, _)| place);
        let places = places.filter(|place| covered.contains(&split.statements[place.statement].name())).collect();
        (split, places)
    }))
}

/// The scalars from which a store's value is computed.
fn feeding_scalars(scop: &Scop, store: Place) -> Vec<ArrayId> {
    let body = &scop.statements[store.statement].body;
    let needed = edit::slice(body, [store.node]);
    let loads = body.iter().filter(|(id, node)| needed.contains(*id) && node.is_load());
    loads.filter_map(|(_, node)| Some(node.access()?.array)).filter(|&array| scop.arrays[array].is_scalar()).collect()
}

/// Whether the element has the scalar's type, and can be named wherever the scalar is used.
fn can_stand_for(scop: &Scop, scalar: ArrayId, target: Place, element: &Access) -> bool {
    let owner = &scop.statements[target.statement];
    let moves = |dim: &usize| scop[target].indices().any(|index| index.involves_dim(*dim));
    // An element that does not move frees no loop. It is of use if it mirrors the scalar, as after `*sum += x`: then one store goes.
    let is_mirror = |(place, _): (Place, &Access)| {
        place.statement == target.statement && scop[place].is_store() && scop[place].inputs() == scop[target].inputs()
    };
    let depth = (0..owner.dims()).rfind(moves).map_or(0, |innermost| innermost + 1);
    if depth == 0 && !scop.accesses_to(scalar).any(is_mirror) {
        return false;
    }
    // A statement that loads both needs two values at once.
    let needs_both = |(place, _): (Place, &Access)| {
        let statement = &scop.statements[place.statement];
        scop[place].is_load()
            && statement.accesses().any(|(id, access)| statement.body[id].is_load() && access.is_same_element(element))
    };
    !scop.accesses_to(scalar).any(needs_both)
        && scop.arrays[scalar].element == scop.arrays[element.array].element
        && !scop.is_visible(scalar)
        && scop.has_exact_flow(scalar)
        && scop.accesses_to(scalar).all(|(place, _)| scop.statements[place.statement].common_depth(owner) >= depth)
}

/// The SCoP with `element` in the place of `scalar` at `places`, if that changes no value.
pub(super) fn try_mapping(scop: &Scop, scalar: ArrayId, places: &[Place], element: &Access) -> Result<Option<Scop>> {
    let mut changed = scop.clone();
    for &place in places {
        changed[place].access_mut().into_iter().for_each(|access| *access = element.clone());
    }
    let (before, after) = (Zones::new(scop), Dataflow::new(&changed));
    let is_fed = |sources: &Sources| sources.stores.iter().any(|(store, _)| places.contains(store));
    let untouched = Origin::Initial(element.array, scop.arrays[element.array].element);
    for (place, access) in changed.accesses_to(scalar).filter(|(place, _)| changed[*place].is_load()) {
        if is_fed(&before.dataflow.sources(place, access)?) {
            return Ok(None);
        }
    }
    for (place, access) in changed.accesses_to(element.array).filter(|(place, _)| changed[*place].is_load()) {
        let (mut new, is_moved) = (after.sources(place, access)?, places.contains(&place));
        // A load that gets nothing from the new stores reads what it did before.
        if let Some(old) = scop[place].access()
            && (is_moved || is_fed(&new))
        {
            new.initial = if is_moved { new.initial } else { nowhere(&new.initial) };
            let new = other_sources(scop, new, &before.dataflow.sources(place, old)?)?;
            if scop[place].when.is_some() || !are_equal(&before, new, untouched, || before.of_node(place))? {
                return Ok(None);
            }
        }
    }
    // Last, as it is the dearest test and the one that fails least.
    if scop.is_visible(element.array) {
        let last = after.final_sources(element.array)?;
        if is_fed(&last) {
            // Only stores count as old values, so that no element is written that was not.
            let mut old = before.dataflow.final_sources(element.array)?;
            old.initial = nowhere(&old.initial);
            let new = other_sources(scop, Sources { initial: old.initial.clone(), ..last }, &old)?;
            if !are_equal(&before, new, untouched, || before.of_sources(old, untouched).map(Rc::new))? {
                return Ok(None);
            }
        }
    }
    drop(after);
    Ok(Some(changed))
}

fn nowhere(map: &Map) -> Map {
    Map::empty(map.domain_tuple().clone(), map.range_tuple().clone())
}

/// `new` without the reads that, by `old`, get the same node of the same instance.
fn other_sources(scop: &Scop, mut new: Sources, old: &Sources) -> Result<Sources> {
    let value = |store: Place| (store.statement, scop[store].inputs()[0]);
    for (store, relation) in &mut new.stores {
        for (_, known) in old.stores.iter().filter(|(other, _)| value(*other) == value(*store)) {
            *relation = if relation.is_subset(known)? { nowhere(relation) } else { relation.subtract(known)? };
        }
    }
    new.stores.retain(|(_, relation)| !relation.is_plainly_empty());
    Ok(new)
}

/// Whether the sources give the expected values. Both are named in the old SCoP, which is right by induction over time.
fn are_equal(
    zones: &Zones,
    sources: Sources,
    untouched: Origin,
    expected: impl FnOnce() -> Result<Rc<Values>>,
) -> Result<bool> {
    let values = zones.of_sources(sources, untouched)?;
    Ok(values.0.is_empty() || values.matches(&*expected()?, &zones.scop.context)?)
}
