//! The bounds of a loop of the source, or of one that a pragma has made of it.

use crate::edit;
use conure_polyhedra::{Aff, Map, Result, Set, Tuple};
use conure_scop_model::Statement;

/// Inclusive bounds on a counter, in the source's counters outside its loop.
pub(super) struct Bounds {
    pub lower: Vec<Aff>,
    pub upper: Vec<Aff>,
}

/// The bounds of `counter` over `domains`. It is a function of the source's counters up to that at `depth`.
pub(super) fn of(domains: &[&Set], depth: usize, counter: &Aff) -> Result<Bounds> {
    let tuple = Tuple::anonymous(depth + 1);
    let outputs = [edit::counters(depth), vec![counter.clone()]].concat();
    let mut values = Set::empty(tuple.clone());
    for domain in domains {
        values = values.union(&Map::from_affs(domain, tuple.clone(), &outputs)?.range()?.without_floors()?)?;
    }
    let mut bounds = Bounds { lower: Vec::new(), upper: Vec::new() };
    for constraint in values.coalesce()?.convex_hull()?.remove_redundancies()?.constraints()?.into_iter().flatten() {
        for aff in constraint.is_equality.then(|| -&constraint.aff).into_iter().chain([constraint.aff.clone()]) {
            let factor = aff.coefficient(depth);
            let rest = &aff - Aff::dim(depth) * &factor;
            if factor.is_positive() {
                bounds.lower.push(-rest.floor_div(factor));
            } else if factor.is_negative() {
                bounds.upper.push(rest.floor_div(-factor));
            }
        }
    }
    Ok(bounds)
}

/// One more than the largest value of `offset` over `domains`, if that is at most `limit`.
pub(super) fn most_trips(domains: &[&Set], offset: &Aff, context: &Set, limit: i64) -> Result<Option<i64>> {
    let mut trips = 0;
    for domain in domains {
        let domain = domain.intersect_params(context)?;
        if !domain.constrain([offset.at_least(limit)])?.is_empty()? {
            return Ok(None);
        }
        trips = domain.maximum(offset)?.and_then(|last| last.to_i64()).map_or(trips, |last| trips.max(last + 1));
    }
    Ok(Some(trips))
}

/// The runs of statements that share a loop at `depth`, and each of the others by itself.
pub(super) fn nests(statements: &[Statement], depth: usize) -> impl Iterator<Item = &[Statement]> {
    statements.chunk_by(move |a, b| a.common_depth(b) > depth)
}
