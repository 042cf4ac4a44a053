//! Removes accesses, operations and statements that make no difference.

use super::{Change, Changes, Zones};
use crate::edit;
use conure_polyhedra::{Error, Result, budget};
use conure_scop_model::dependence::{Dataflow, Place};
use conure_scop_model::op::Op;
use conure_scop_model::{Access, Body, Node, NodeId, NodeKind, Scop};
use cranelift_entity::SecondaryMap;
use indexmap::IndexMap;
use std::collections::{HashMap, HashSet};

/// The steps after which a store is kept rather than shown to be redundant. Deep nests with borders can take a hundred times as many.
const PATIENCE: u64 = 200_000;

/// Removes repeated loads and operations, stores that change nothing or that nothing reads, and
/// statements left with no instance or effect. Joins neighbours that store the same value.
pub fn simplify(scop: &mut Scop) -> Result<Changes> {
    let count = |scop: &Scop, is_wanted: fn(&Node) -> bool| {
        scop.statements.iter().flat_map(|statement| statement.body.values()).filter(|node| is_wanted(node)).count()
    };
    let is_operation: fn(&Node) -> bool = |node| matches!(node.kind, NodeKind::Apply(..));
    let (statements, accesses) = (scop.statements.len(), scop.accesses().count());
    crate::prepare::normalize::tidy_domains(scop)?;
    let mut changes = Changes::of(Change::EmptyAccess, accesses - scop.accesses().count());
    let (loads, operations) = (count(scop, Node::is_load), count(scop, is_operation));
    for index in 0..scop.statements.len() {
        scop.statements[index].body = share_values(scop, &scop.statements[index].body);
    }

    // One after the other: a store may be redundant only thanks to one that is dead.
    let live = live_stores(scop)?;
    for (_, access) in scop.accesses().filter(|(place, _)| scop[*place].is_store() && !live.contains(place)) {
        changes
            .add(if scop.arrays[access.array].is_scalar() { Change::DeadAccess } else { Change::OverwrittenWrite }, 1);
    }
    keep_stores(scop, |place| live.contains(&place));
    let redundant = redundant_stores(scop)?;
    redundant.values().for_each(|&change| changes.add(change, 1));
    keep_stores(scop, |place| !redundant.contains_key(&place));
    changes.add(Change::DeadAccess, loads - count(scop, Node::is_load));
    changes.add(Change::DeadInstruction, operations - count(scop, is_operation));

    changes.add(Change::CoalescedWrite, join_twins(scop)?);
    changes.add(Change::RemovedStatement, statements - scop.statements.len());
    Ok(changes)
}

/// Joins adjacent statements with the same body, where one domain as simple as theirs covers both. Returns how many
/// stores that saves.
fn join_twins(scop: &mut Scop) -> Result<usize> {
    let mut saved = 0;
    for at in (1..scop.statements.len()).rev() {
        let (first, second) = (&scop.statements[at - 1], &scop.statements[at]);
        let is_same = |(a, b): (&Node, &Node)| (&a.kind, a.ty, a.when) == (&b.kind, b.ty, b.when);
        let are_twins = (&first.loops, first.body.len()) == (&second.loops, second.body.len())
            && first.body.values().zip(second.body.values()).all(is_same);
        if !are_twins || edit::is_pinned(scop, first) {
            continue;
        }
        let (stores, loads): (Vec<_>, Vec<_>) = first.accesses().partition(|(node, _)| first.body[*node].is_store());
        let is_idempotent = stores.iter().all(|(_, store)| loads.iter().all(|(_, load)| load.array != store.array));
        let other = second.domain.with_tuple(first.tuple().clone())?;
        let both = first.domain.union(&other)?.coalesce()?;
        if both.disjunct_count() <= first.domain.disjunct_count().max(other.disjunct_count())
            && (is_idempotent || first.domain.is_disjoint(&other)?)
        {
            saved += stores.len();
            scop.statements[at - 1].domain = both;
            scop.statements.remove(at);
        }
    }
    Ok(saved)
}

/// Reuses, within one body, the values of operations and elements that are already at hand.
fn share_values(scop: &Scop, body: &Body) -> Body {
    let mut shared = Body::new();
    let mut renamed: SecondaryMap<NodeId, Option<NodeId>> = SecondaryMap::new();
    let (mut elements, mut computed) = (Vec::<(Access, NodeId)>::new(), HashMap::new());
    for (id, node) in body {
        let mut node = node.clone();
        node.map_inputs(|input| renamed[input].unwrap_or(input));
        let is_plain = node.when.is_none() && node.access().is_none_or(|access| scop.has_exact_flow(access.array));
        let existing = match &node.kind {
            _ if !is_plain => None,
            NodeKind::Load(access) => elements
                .iter()
                .find(|(element, value)| element.is_same_element(access) && shared[*value].ty == node.ty)
                .map(|(_, value)| *value),
            NodeKind::Store(..) | NodeKind::Apply(Op::Freeze, ..) => None,
            kind => computed.get(&(kind.clone(), node.ty)).copied(),
        };
        let new = existing.unwrap_or_else(|| shared.push(node.clone()));
        renamed[id] = Some(new);
        match node.kind {
            NodeKind::Load(access) if is_plain && existing.is_none() => elements.push((access, new)),
            NodeKind::Store(access, value) if is_plain => {
                elements.retain(|(element, _)| edit::are_apart(element, &access));
                elements.push((access, value));
            }
            kind if is_plain && existing.is_none() => _ = computed.insert((kind, node.ty), new),
            _ => {}
        }
    }
    shared
}

/// The stores whose values can reach a visible element or an effect.
fn live_stores(scop: &Scop) -> Result<HashSet<Place>> {
    let dataflow = Dataflow::new(scop);
    let mut pending = Vec::new();
    for (statement, contents) in scop.statements.iter().enumerate() {
        let is_needed =
            |node: &Node| node.has_effect() || node.access().is_some_and(|access| !scop.has_exact_flow(access.array));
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

/// The stores of a value that the element holds already. One that repeats a store of its own body counts as coalesced.
fn redundant_stores(scop: &Scop) -> Result<IndexMap<Place, Change>> {
    let zones = Zones::new(scop);
    let mut redundant = IndexMap::new();
    for (place, access) in scop.accesses() {
        let NodeKind::Store(_, value) = scop[place].kind else { continue };
        let value = &scop[Place { node: value, ..place }];
        // A value that this instance computes can be in the element only by an earlier store of this body.
        let is_repeat = |(other, _): (Place, _)| {
            other.statement == place.statement && other.node < place.node && scop[other].kind == scop[place].kind
        };
        let is_repeated = scop.accesses_to(access.array).any(is_repeat);
        let may_be_there = is_repeated || !matches!(value.kind, NodeKind::Apply(..) | NodeKind::Index(_));
        let is_written_back = value.when.is_none()
            && matches!(&value.kind, NodeKind::Load(source) if source.is_same_element(access))
            && zones.can_follow(access)
            && !scop.accesses_to(access.array).any(|(other, stored)| {
                let is_earlier = other.statement == place.statement && other.node < place.node;
                is_earlier && scop[other].is_store() && !edit::are_apart(stored, access)
            });
        let is_there = || match budget::with(PATIENCE, || zones.holds(place, access, value.ty, &*zones.of_node(place)?))
        {
            Err(Error::Budget) => Ok(false),
            answer => answer,
        };
        if is_written_back || (may_be_there && is_there()?) {
            redundant.insert(place, if is_repeated { Change::CoalescedWrite } else { Change::RedundantWrite });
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
            is_pinned || contents.has_effect() || (contents.is_store() && is_kept(Place { statement, node }))
        };
        contents.body = edit::keep(&contents.body, contents.body.iter().filter(is_root).map(|(node, _)| node));
    }
    scop.statements.retain(|statement| !statement.body.is_empty());
}
