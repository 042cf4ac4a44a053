//! Drops a SCoP that scheduling could not improve, before any time is spent on it.

use crate::scalars::private_depths;
use crate::{Declined, edit};
use conure_polyhedra::Result;
use conure_scop_model::dependence::Reduction;
use conure_scop_model::{Scop, Statement};

/// Says why a SCoP is hopeless, if it is: it has no nest to reorder, or each statement in a nest writes a scalar or a
/// single cell. A reduction does not count, nor, if the SCoP `will_expand`, does a cell that is private to a loop.
pub fn prune(scop: &Scop, will_expand: bool) -> Result<Option<Declined>> {
    let nested: Vec<&Statement> = scop.statements.iter().filter(|statement| statement.dims() > 1).collect();
    if nested.is_empty() {
        return Ok(Some(Declined::NothingToReorder));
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
    if nested.iter().any(|statement| scalar_stores(statement).is_empty()) {
        return Ok(None);
    }
    let private = if will_expand { private_depths(scop)? } else { Default::default() };
    let is_pinned =
        |statement: &&Statement| scalar_stores(statement).iter().any(|scalar| !private.contains_key(scalar));
    Ok(nested.iter().all(is_pinned).then_some(Declined::PinnedByScalars))
}
