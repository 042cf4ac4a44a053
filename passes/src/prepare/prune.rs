//! Drops a SCoP that scheduling could not improve, before any time is spent on it.

use crate::prepare::scalars::private_depths;
use crate::{Declined, edit};
use conure_polyhedra::Result;
use conure_scop_model::dependence::Reduction;
use conure_scop_model::op::Errno;
use conure_scop_model::{Access, Body, Node, NodeKind, Scop, Statement};

/// Says why a SCoP is hopeless, if it is: it has no nest to reorder and no loop that a guard frees for vectors,
/// or each statement in a nest writes a scalar or a
/// single element. A reduction does not count, nor, if the SCoP `will_expand`, does an element that is private to a loop.
pub fn prune(scop: &Scop, will_expand: bool) -> Result<Option<Declined>> {
    let nested: Vec<&Statement> = scop.statements.iter().filter(|statement| statement.dims() > 1).collect();
    if nested.is_empty() {
        let hinders = |body: &Body, node: &Node| {
            node.hinders_llvm(body) || matches!(node.kind, NodeKind::Apply(op, ..) if op.errno() != Errno::Kept)
        };
        let is_hindered = scop.statements.iter().any(|it| it.body.values().any(|node| hinders(&it.body, node)))
            || scop.loops.values().any(|counted| counted.extras.loads_pointer);
        return Ok((!is_hindered).then_some(Declined::NothingToReorder));
    }
    let scalar_stores = |statement: &Statement| -> Vec<_> {
        let reductions = Reduction::of(statement);
        let stores =
            edit::roots(&statement.body).filter(|&node| reductions.iter().all(|reduction| reduction.store != node));
        stores
            .filter_map(|node| statement.body[node].access())
            .filter(|access| access.is_fixed(statement.dims()))
            .map(|access| access.array)
            .collect()
    };
    // A flat loop gains in its old order, as it is rid of its divisions.
    let is_flat = scop.loops.values().any(|counted| counted.extras.divisions > 0);
    if is_flat || nested.iter().any(|statement| scalar_stores(statement).is_empty()) {
        return Ok(None);
    }
    let private = if will_expand { private_depths(scop)? } else { Default::default() };
    let is_pinned =
        |statement: &&Statement| scalar_stores(statement).iter().any(|scalar| !private.contains_key(scalar));
    Ok(nested.iter().all(is_pinned).then_some(Declined::PinnedByScalars))
}

/// Whether each of the deepest statements updates a row from other rows, and only if a value from outside its loop
/// says so, as in `if (x[k] != 0) for (i ..) y[i] += x[k] * a[k][i]`. LLVM vectorizes that loop, and new loops would
/// pay for every row that the original skips.
pub(crate) fn skips_rows(scop: &Scop) -> bool {
    let depth = scop.statements.iter().map(Statement::dims).max().unwrap_or(0);
    let deepest = || scop.statements.iter().filter(|statement| statement.dims() == depth);
    let skips = |statement: &Statement| {
        let body = &statement.body;
        let moves = |node: &Node| node.indices().any(|index| index.involves_dim(depth - 1));
        let is_written = |read: &Access| {
            let nodes = deepest().filter(|peer| peer.loops == statement.loops).flat_map(|peer| peer.body.values());
            nodes.filter(|node| node.is_store()).filter_map(Node::access).any(|access| access.array == read.array)
        };
        let is_decided_outside = |condition| {
            edit::slice(body, [condition])
                .iter()
                .all(|id| !moves(&body[id]) && !body[id].access().is_some_and(is_written))
        };
        // A vector with a stride that is not known has a last subscript of 0. No other loop could walk it better.
        let is_along_row = |access: &Access| {
            let affs = access.affs().unwrap_or_default();
            let last_moving = affs.iter().rposition(|aff| (0..depth).any(|dim| aff.involves_dim(dim)));
            access.is_exact() && affs[..last_moving.unwrap_or(0)].iter().all(|aff| !aff.involves_dim(depth - 1))
        };
        body.values().filter_map(Node::access).all(is_along_row)
            && body
                .values()
                .filter(|node| node.is_store())
                .all(|node| moves(node) && node.when.is_some_and(is_decided_outside))
    };
    depth > 1 && deepest().all(skips)
}
