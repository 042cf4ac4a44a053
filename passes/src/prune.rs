//! Drops a SCoP that scheduling could not improve, before any time is spent on it.

use crate::scalars::private_depths;
use crate::{Declined, edit};
use conure_polyhedra::Result;
use conure_scop_model::dependence::Reduction;
use conure_scop_model::{Scop, Statement};

/// Says why a SCoP is hopeless, if it is: it has no nest to reorder, or each statement in a nest is
/// pinned by a scalar that can be neither expanded nor treated as a reduction.
pub fn prune(scop: &Scop) -> Result<Option<Declined>> {
    let nested: Vec<&Statement> = scop.statements.iter().filter(|statement| statement.dims() > 1).collect();
    if nested.is_empty() {
        return Ok(Some(Declined::NothingToReorder));
    }
    let scalar_stores = |statement: &Statement| -> Vec<_> {
        let reductions = Reduction::of(statement);
        let stores =
            edit::roots(&statement.body).filter(|&node| reductions.iter().all(|reduction| reduction.store != node));
        stores
            .filter_map(|node| Some(statement.body[node].access()?.array))
            .filter(|&array| scop.arrays[array].is_scalar())
            .collect()
    };
    if nested.iter().any(|statement| scalar_stores(statement).is_empty()) {
        return Ok(None);
    }
    let private = private_depths(scop)?;
    let is_pinned =
        |statement: &&Statement| scalar_stores(statement).iter().any(|scalar| !private.contains_key(scalar));
    Ok(nested.iter().all(is_pinned).then_some(Declined::PinnedByScalars))
}
