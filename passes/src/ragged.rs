//! Domains whose first and last row are short, as a thread's share of a collapsed loop is.
//!
//! The model keeps them convex by a *steep* constraint, such as `2^22·row + column >= start`. It only cuts into one row, and so
//! says nothing of how long the loops are.

use conure_polyhedra::{Aff, Constraint, Int, Result, Set};

const STEEP: i64 = 1 << 16;

/// The steepest slope of an expression along a dimension or a parameter, if it is steep.
fn steepness(aff: &Aff) -> Option<Int> {
    aff.terms().iter().map(|(_, slope)| slope.abs()).max().filter(|slope| *slope > STEEP)
}

pub(crate) fn is_steep(aff: &Aff) -> bool {
    steepness(aff).is_some()
}

/// The same set, with the plain bounds on the rows that its steep constraints imply within a context.
pub(crate) fn with_row_bounds(domain: Set, context: &Set) -> Result<Set> {
    let mut bounds = Vec::new();
    for Constraint { aff, .. } in domain.constraints()?.into_iter().flatten() {
        let Some(slope) = steepness(&aff) else { continue };
        let rows = aff.terms().iter().filter(|(_, factor)| factor.abs() == slope);
        let rows: Aff = rows.map(|(atom, factor)| Aff::from(atom.clone()) * &factor.floor_div(&slope)).sum();
        if domain.constrain([rows.less_than(0)])?.intersect_params(context)?.is_empty()? {
            bounds.push(rows.at_least(0));
        }
    }
    if bounds.is_empty() { Ok(domain) } else { domain.constrain(bounds) }
}

/// A domain as if its rows were all whole.
pub(crate) fn with_whole_rows(domain: &Set) -> Result<Set> {
    match &domain.constraints()?[..] {
        [all] if all.iter().any(|it| is_steep(&it.aff)) => {
            Set::from_constraints(domain.tuple().clone(), all.iter().filter(|it| !is_steep(&it.aff)).cloned())
        }
        _ => Ok(domain.clone()),
    }
}
