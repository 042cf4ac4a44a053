//! Joins the scalars that one variable of the source was split into.
//!
//! SSA form gives an accumulator a phi per loop and condition around its update, and copies between
//! them. As one scalar, the copies store what it holds already, and `s = s + x` is left.

use super::delicm::try_mapping;
use super::expand::private_depth;
use crate::{edit, graph};
use conure_polyhedra::Result;
use conure_scop_model::dependence::{Dataflow, Place};
use conure_scop_model::{Access, ArrayId, NodeKind, Scop};
use cranelift_entity::EntityRef;
use indexmap::IndexSet;
use petgraph::graph::{DiGraph, NodeIndex};

/// Replaces scalars by those that they are copied from or to. Returns how many went.
pub(super) fn coalesce(scop: &mut Scop) -> Result<usize> {
    let mut pending = related_pairs(scop);
    let cycles = if pending.is_empty() { Vec::new() } else { cycles(scop) };
    let share_cycle =
        |a: ArrayId, b: ArrayId| cycles.iter().any(|cycle| cycle.contains(&a.index()) && cycle.contains(&b.index()));
    pending.sort_by_key(|&(a, b)| share_cycle(a, b));
    let mut count = 0;
    while let Some((a, b)) = pending.pop() {
        // An output keeps its name, and otherwise a member of a cycle does.
        let rank =
            |scalar| (scop.is_visible(scalar), cycles.iter().any(|cycle| cycle.contains(&ArrayId::index(scalar))));
        let (gone, kept) = if rank(a) > rank(b) { (b, a) } else { (a, b) };
        if gone == kept || scop.is_visible(gone) {
            continue;
        }
        let places: Vec<Place> = scop.accesses_to(gone).map(|(place, _)| place).collect();
        let Some(changed) = try_mapping(scop, gone, &places, &Access::scalar(kept))? else { continue };
        // Outside a cycle, a copy may be what sets a consumer free from the loop that carries the original.
        let depth = |scop: &Scop, scalar| private_depth(scop, &Dataflow::new(scop), scalar);
        let loses = |scalar| {
            let is_read = scop.accesses_to(scalar).any(|(place, _)| scop[place].is_load());
            Ok::<_, conure_polyhedra::Error>(is_read && depth(scop, scalar)? > depth(&changed, kept)?)
        };
        if share_cycle(gone, kept) || !(loses(gone)? || loses(kept)?) {
            *scop = changed;
            count += 1;
            pending
                .iter_mut()
                .flat_map(|(a, b)| [a, b])
                .filter(|array| **array == gone)
                .for_each(|array| *array = kept);
        }
    }
    Ok(count)
}

/// The scalars of which one is copied to the other, or to which one value is stored.
fn related_pairs(scop: &Scop) -> Vec<(ArrayId, ArrayId)> {
    let is_plain = |array: &ArrayId| scop.arrays[*array].is_scalar() && scop.has_exact_flow(*array);
    let mut pairs = IndexSet::new();
    for body in scop.statements.iter().map(|statement| &statement.body) {
        for node in body.values() {
            let NodeKind::Store(target, value) = &node.kind else { continue };
            let is_twin = |other: &&conure_scop_model::Node| {
                other.is_store() && other.inputs()[0] == *value && !body[*value].inputs().is_empty()
            };
            let others = body.values().filter(is_twin).chain([&body[*value]]).filter_map(|other| other.access());
            for other in others.map(|access| access.array).filter(|&other| other != target.array) {
                pairs.extend(
                    [other, target.array]
                        .iter()
                        .all(is_plain)
                        .then_some((other.max(target.array), other.min(target.array))),
                );
            }
        }
    }
    pairs.into_iter().collect()
}

/// The groups of several scalars whose values all flow into each other, by index.
fn cycles(scop: &Scop) -> Vec<Vec<usize>> {
    let mut flows = DiGraph::new();
    scop.arrays.keys().for_each(|_| _ = flows.add_node(()));
    for (place, target) in scop.accesses().filter(|(place, _)| scop[*place].is_store()) {
        let body = &scop.statements[place.statement].body;
        let needed = edit::slice(body, [place.node]);
        for source in needed.iter().filter(|&id| body[id].is_load()).filter_map(|id| body[id].access()) {
            if scop.arrays[source.array].is_scalar() && scop.arrays[target.array].is_scalar() {
                flows.update_edge(NodeIndex::new(source.array.index()), NodeIndex::new(target.array.index()), ());
            }
        }
    }
    graph::components(&flows).into_iter().filter(|component| component.len() > 1).collect()
}
