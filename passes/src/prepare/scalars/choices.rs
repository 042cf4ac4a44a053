//! Sets apart the instances in which a choice by position, as in `x < width ? a[y][x] : 0`, takes the element.
//!
//! The model has a scalar for the choice, and a statement for each side. Where only the side with the element runs, the scalar
//! can be forwarded.

use crate::edit;
use conure_polyhedra::{Map, Result, Set};
use conure_scop_model::dependence::{Dataflow, Place};
use conure_scop_model::{NodeKind, Scop};

/// Splits each statement with such choices into an interior, where all take their elements, and the rest.
pub(super) fn split_choices(scop: &mut Scop) -> Result<()> {
    let (dataflow, mut interiors) = (Dataflow::new(scop), Vec::new());
    for (index, statement) in scop.statements.iter().enumerate().filter(|(_, it)| !edit::is_pinned(scop, it)) {
        let mut interior = None::<Set>;
        for (node, _) in statement.accesses() {
            if let Some(taken) = takes_element(scop, &dataflow, Place { statement: index, node })? {
                interior = Some(interior.as_ref().unwrap_or(&statement.domain).intersect(&taken)?);
            }
        }
        let Some(interior) = interior else { continue };
        let interior = interior.coalesce()?.gist_params(&scop.context)?;
        if interior.disjunct_count() == 1 && !interior.is_empty()? {
            interiors.push((index, interior));
        }
    }
    for (index, interior) in interiors.into_iter().rev() {
        let whole = scop.statements[index].clone();
        let rest = whole.domain.subtract(&interior)?.intersect_params(&scop.context)?.coalesce()?;
        edit::insert(scop, index + 1, &whole, &rest.gist_params(&scop.context)?, whole.body.clone())?;
        scop.statements[index].domain = interior;
    }
    Ok(())
}

/// If a load gets either an element or a fixed value, both from its own iteration: the instances in which it is the element.
fn takes_element(scop: &Scop, dataflow: &Dataflow, place: Place) -> Result<Option<Set>> {
    let (reader, NodeKind::Load(scalar)) = (&scop.statements[place.statement], &scop[place].kind) else {
        return Ok(None);
    };
    if !scop.arrays[scalar.array].is_scalar() || !scop.has_exact_flow(scalar.array) || reader.dims() < 2 {
        return Ok(None);
    }
    let stored = |store: Place| &scop[Place { node: scop[store].inputs()[0], ..store }].kind;
    let is_element = |kind: &NodeKind| matches!(kind, NodeKind::Load(access) if scop.arrays[access.array].is_memory());
    let is_side = |store: Place| {
        let is_fixed = matches!(stored(store), NodeKind::Constant(_) | NodeKind::Invariant(_));
        scop.statements[store.statement].loops == reader.loops && (is_fixed || is_element(stored(store)))
    };
    if !scop.accesses_to(scalar.array).all(|(other, _)| !scop[other].is_store() || is_side(other)) {
        return Ok(None);
    }
    let (sources, mut elements) = (dataflow.sources(place, scalar)?.stores, Vec::new());
    for (store, relation) in &sources {
        let tuple = scop.statements[store.statement].tuple().clone();
        if !relation.is_subset(&Map::from_affs(&reader.domain, tuple, &edit::counters(reader.dims()))?)? {
            return Ok(None);
        }
        elements.extend(is_element(stored(*store)).then_some(relation));
    }
    match elements[..] {
        [only] if sources.len() > 1 => only.domain().map(Some),
        _ => Ok(None),
    }
}
