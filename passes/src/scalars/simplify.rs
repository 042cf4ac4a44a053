//! Removes accesses, operations and statements that make no difference.

use super::zone::Zones;
use crate::edit;
use conure_polyhedra::Result;
use conure_scop_model::dependence::{Dataflow, Place};
use conure_scop_model::op::Op;
use conure_scop_model::{Access, Body, Node, NodeId, NodeKind, Scop};
use cranelift_entity::SecondaryMap;
use std::collections::HashSet;

/// Removes repeated loads and operations, stores that change nothing or that nothing reads, and
/// statements left with no instance or effect. Returns how many nodes went.
pub fn simplify(scop: &mut Scop) -> Result<usize> {
    let size = |scop: &Scop| scop.statements.iter().map(|statement| statement.body.len()).sum::<usize>();
    let before = size(scop);
    crate::normalize::tidy_domains(scop)?;
    for index in 0..scop.statements.len() {
        scop.statements[index].body = share_values(scop, &scop.statements[index].body);
    }
    // One after the other: a store may be redundant only thanks to one that is dead.
    let live = live_stores(scop)?;
    keep_stores(scop, |place| live.contains(&place));
    let redundant = redundant_stores(scop)?;
    keep_stores(scop, |place| !redundant.contains(&place));
    Ok(before - size(scop))
}

/// Reuses, within one body, the values of operations and cells that are already at hand.
fn share_values(scop: &Scop, body: &Body) -> Body {
    let mut shared = Body::new();
    let mut renamed: SecondaryMap<NodeId, Option<NodeId>> = SecondaryMap::new();
    let mut cells: Vec<(Access, NodeId)> = Vec::new();
    let same_cell = |a: &Access, b: &Access| (a.array, &a.subscripts, a.span) == (b.array, &b.subscripts, b.span);
    for (id, node) in body {
        let mut node = node.clone();
        node.map_inputs(|input| renamed[input].unwrap_or(input));
        let is_plain = node.when.is_none() && node.access().is_none_or(|access| scop.has_exact_flow(access.array));
        let is_twin = |other: &Node| other.kind == node.kind && other.ty == node.ty && other.when.is_none();
        let existing = match &node.kind {
            _ if !is_plain => None,
            NodeKind::Load(access) => cells
                .iter()
                .find(|(cell, value)| same_cell(cell, access) && shared[*value].ty == node.ty)
                .map(|(_, value)| *value),
            NodeKind::Store(..) | NodeKind::Apply(Op::Freeze, ..) => None,
            _ => shared.iter().find(|(_, other)| is_twin(other)).map(|(id, _)| id),
        };
        let new = existing.unwrap_or_else(|| shared.push(node.clone()));
        renamed[id] = Some(new);
        match node.kind {
            NodeKind::Load(access) if is_plain && existing.is_none() => cells.push((access, new)),
            NodeKind::Store(access, value) if is_plain => {
                cells.retain(|(cell, _)| edit::are_apart(cell, &access));
                cells.push((access, value));
            }
            _ => {}
        }
    }
    shared
}

/// The stores whose values can reach a visible cell or an effect.
fn live_stores(scop: &Scop) -> Result<HashSet<Place>> {
    let dataflow = Dataflow::new(scop);
    let mut pending = Vec::new();
    for (statement, contents) in scop.statements.iter().enumerate() {
        let is_needed = |node: &Node| {
            edit::has_effect(node) || node.access().is_some_and(|access| !scop.has_exact_flow(access.array))
        };
        pending.extend(
            contents.body.iter().filter(|(_, node)| is_needed(node)).map(|(node, _)| Place { statement, node }),
        );
    }
    for array in scop.arrays.keys().filter(|&array| scop.is_visible(array) && scop.has_exact_flow(array)) {
        let stores: Vec<Place> =
            scop.accesses_to(array).map(|(place, _)| place).filter(|&place| scop[place].is_store()).collect();
        match stores[..] {
            [] | [_] => pending.extend(stores),
            _ => pending.extend(dataflow.final_sources(array)?.stores.into_iter().map(|(store, _)| store)),
        }
    }
    let mut live = HashSet::new();
    while let Some(place) = pending.pop() {
        if !live.insert(place) {
            continue;
        }
        pending.extend(scop[place].inputs().into_iter().map(|node| Place { node, ..place }));
        if let NodeKind::Load(access) = &scop[place].kind
            && scop.accesses_to(access.array).any(|(store, _)| scop[store].is_store() && !live.contains(&store))
        {
            pending.extend(dataflow.sources(place, access)?.stores.into_iter().map(|(store, _)| store));
        }
    }
    Ok(live)
}

/// The stores of a value that the cell holds already.
fn redundant_stores(scop: &Scop) -> Result<HashSet<Place>> {
    let zones = Zones::new(scop);
    let mut redundant = HashSet::new();
    for (place, access) in scop.accesses() {
        let NodeKind::Store(_, value) = scop[place].kind else { continue };
        let value = &scop[Place { node: value, ..place }];
        // A value that this instance computes can be in the cell only by an earlier store of this body.
        let is_repeat = |(other, _): (Place, _)| {
            other.statement == place.statement && other.node < place.node && scop[other].kind == scop[place].kind
        };
        let may_be_there = !matches!(value.kind, NodeKind::Apply(..) | NodeKind::Index(_))
            || scop.accesses_to(access.array).any(is_repeat);
        if may_be_there && zones.holds(place, access, value.ty, &*zones.of_node(place)?)? {
            redundant.insert(place);
        }
    }
    Ok(redundant)
}

/// Drops the other stores, and whatever only they needed.
fn keep_stores(scop: &mut Scop, is_kept: impl Fn(Place) -> bool) {
    let inexact: Vec<_> = scop.arrays.keys().filter(|&array| !scop.has_exact_flow(array)).collect();
    for (statement, contents) in scop.statements.iter_mut().enumerate() {
        let is_root = |&(node, contents): &(NodeId, &Node)| {
            let is_pinned = contents.access().is_some_and(|access| inexact.contains(&access.array));
            is_pinned || edit::has_effect(contents) || (contents.is_store() && is_kept(Place { statement, node }))
        };
        contents.body = edit::keep(&contents.body, contents.body.iter().filter(is_root).map(|(node, _)| node));
    }
    scop.statements.retain(|statement| !statement.body.is_empty());
}
