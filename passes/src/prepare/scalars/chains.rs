//! Joins a chain of stencils into one statement, which computes each element of a temporary wherever it is read.
//!
//! That trades a sweep through the temporary for arithmetic. Jammed rows share much of it, as through a rolling buffer.

use super::forward::{recompute, replace_loads};
use super::zone::Zones;
use crate::edit;
use conure_polyhedra::Result;
use conure_scop_model::{Access, ArrayId, Body, NodeId, NodeKind, Scop, Statement};
use cranelift_entity::EntityRef;
use indexmap::{IndexMap, IndexSet};

/// The instructions that take as long as storing an element and fetching it again from the second-level cache.
const ROUND_TRIP: usize = 12;
/// The rows that are expected to run side by side.
const JAMMED_ROWS: usize = 4;
/// The most instructions of a joined statement. The values of a larger one would not stay in registers.
const MAX_INSTRUCTIONS: usize = 96;

/// Removes the temporaries that cost more to keep than to compute again. Returns the trees that replace their loads.
pub(super) fn join_chains(scop: &mut Scop) -> Result<Vec<Body>> {
    let is_stage = |access: &Access| access.subscripts.len() >= 2 && !scop.is_visible(access.array);
    let stores = scop.accesses().filter(|(place, access)| scop[*place].is_store() && is_stage(access));
    let temporaries: IndexSet<ArrayId> = stores.map(|(_, access)| access.array).collect();
    let mut trees = Vec::new();
    // From the last stage back, so that each tree is one stage as it was written.
    for &temporary in temporaries.iter().rev() {
        if let Some((joined, copies)) = without(scop.clone(), temporary)? {
            *scop = joined;
            trees.extend(copies);
        }
    }
    Ok(trees)
}

fn without(mut scop: Scop, temporary: ArrayId) -> Result<Option<(Scop, Vec<Body>)>> {
    drop_unread(&mut scop);
    let (stores, loads): (Vec<_>, Vec<_>) = scop.accesses_to(temporary).partition(|(place, _)| scop[*place].is_store());
    let [(store, _)] = stores[..] else { return Ok(None) };
    let (zones, dims, mut trees) = (Zones::new(&scop), scop.statements[store.statement].dims(), IndexMap::new());
    for (place, access) in loads {
        let reader = &scop.statements[place.statement];
        if reader.dims() != dims || scop[place].when.is_some() || !zones.can_follow(access) || !is_sweep(reader) {
            return Ok(None);
        }
        let sources = zones.dataflow.sources(place, access)?;
        let reads_each_once = matches!(&sources.stores[..], [(_, relation)] if relation.is_injective()?);
        let tree = if reads_each_once { recompute(&zones, place, access)? } else { None };
        let Some(tree) = tree else { return Ok(None) };
        trees.insert(place, tree);
    }
    let jammed = |scop: &Scop| -> usize {
        scop.statements.iter().filter(|it| it.dims() == dims).map(|it| instructions(it, JAMMED_ROWS)).sum()
    };
    let mut joined = scop.clone();
    replace_loads(&mut joined, &trees);
    let fits = trees.keys().all(|place| instructions(&joined.statements[place.statement], 1) <= MAX_INSTRUCTIONS);
    drop_unread(&mut joined);
    let pays = jammed(&joined) <= jammed(&scop) + JAMMED_ROWS * ROUND_TRIP;
    Ok((fits && pays).then(|| (joined, trees.into_values().collect())))
}

/// Whether a statement stores along its innermost loop, and reads nothing of that but the very element. Its arithmetic can then
/// run in vectors, where it is cheap beside the memory.
fn is_sweep(statement: &Statement) -> bool {
    let moves =
        |store: &Access| store.affs().is_some_and(|affs| affs.iter().any(|aff| aff.involves_dim(statement.dims() - 1)));
    let is_alone =
        |store: &Access| statement.accesses().all(|(_, it)| it.array != store.array || it.is_same_element(store));
    let mut stores = statement.accesses().filter(|(node, _)| statement.body[*node].is_store());
    statement.dims() >= 2 && stores.all(|(_, store)| moves(store) && is_alone(store))
}

/// Removes the stores to scalars and temporaries that nothing loads, and what they alone needed.
fn drop_unread(scop: &mut Scop) {
    let loaded = scop.accesses().filter(|(place, _)| scop[*place].is_load()).map(|(_, access)| access.array);
    let kept = scop.arrays.keys().filter(|&array| scop.is_visible(array) || !scop.has_exact_flow(array));
    let needed: IndexSet<ArrayId> = loaded.chain(kept).collect();
    for statement in &mut scop.statements {
        let body = &statement.body;
        let is_needed = |&root: &NodeId| body[root].access().is_none_or(|access| needed.contains(&access.array));
        statement.body = edit::keep(body, edit::roots(body).filter(is_needed));
    }
    scop.statements.retain(|statement| !statement.body.is_empty());
}

/// The accesses and operations that differ, in so many iterations of the second loop from the inside.
fn instructions(statement: &Statement, rows: usize) -> usize {
    let mut distinct = IndexSet::new();
    for row in 0..rows {
        let (mut body, mut dims) = (statement.body.clone(), edit::counters(statement.dims()));
        if let [.., outer, _] = &mut dims[..] {
            *outer = &*outer + row as i64;
        }
        edit::substitute(&mut body, &dims);
        let mut numbers = Vec::new();
        for node in body.values_mut() {
            node.map_inputs(|input| numbers[input.index()]);
            node.access_mut().into_iter().for_each(|access| access.align = 1);
            numbers.push(NodeId::new(distinct.insert_full((node.kind.clone(), node.ty)).0));
        }
    }
    distinct.iter().filter(|(kind, _)| !matches!(kind, NodeKind::Constant(_) | NodeKind::Invariant(_))).count()
}
