//! Has a table of dynamic programming read its own cells whatever its data say.
//!
//! In `t[i][j] = a[i] == b[j] ? t[i - 1][j - 1] + 1 : max(t[i - 1][j], t[i][j - 1])` each load has a condition, so a wavefront would
//! have to gather its lanes under masks. But a cell that the nest has stored can be read safely. The borders that read others keep
//! their conditions, as statements of their own.

use crate::edit;
use conure_polyhedra::{Result, Set};
use conure_scop_model::dependence::{Dataflow, Place};
use conure_scop_model::{Access, Node, NodeId, Scop};

/// The most statements that may stand for the border of one.
const MAX_BORDERS: usize = 3;

/// Returns whether there was such a table.
pub(crate) fn read_all_cells(scop: &mut Scop) -> Result<bool> {
    let mut has_changed = false;
    for at in (0..scop.statements.len()).rev() {
        let whole = scop.statements[at].clone();
        let is_stored =
            |load: &Access| whole.accesses().any(|(id, it)| whole.body[id].is_store() && it.array == load.array);
        let is_cell = |node: &Node| node.is_load() && node.when.is_some() && node.access().is_some_and(is_stored);
        let loads: Vec<NodeId> = whole.body.keys().filter(|&id| is_cell(&whole.body[id])).collect();
        if loads.is_empty() || whole.dims() < 2 || edit::is_pinned(scop, &whole) {
            continue;
        }
        let inside = interior(scop, at, &loads)?;
        let borders = whole.domain.subtract(&inside)?.coalesce()?.make_disjoint()?.disjuncts();
        if inside.disjunct_count() != 1 || borders.len() > MAX_BORDERS || inside.is_empty()? {
            continue;
        }
        (scop.statements[at].domain, has_changed) = (inside, true);
        loads.iter().for_each(|&id| scop.statements[at].body[id].when = None);
        borders.iter().try_for_each(|border| edit::insert(scop, at + 1, &whole, border, whole.body.clone()))?;
    }
    Ok(has_changed)
}

/// The instances of a statement in which all these loads read what the nest has stored.
fn interior(scop: &Scop, statement: usize, loads: &[NodeId]) -> Result<Set> {
    let (dataflow, mut inside) = (Dataflow::new(scop), scop.statements[statement].domain.clone());
    for place in loads.iter().map(|&node| Place { statement, node }) {
        let sources = dataflow.sources(place, scop[place].access().expect("a load is an access"))?;
        inside = inside.subtract(&sources.initial.domain()?)?;
    }
    inside.intersect_params(&scop.context)?.coalesce()?.gist_params(&scop.context)?.remove_redundancies()
}
