//! The legality checker: proves that a transformed SCoP computes what the original does.
//!
//! It shares none of the passes' reasoning, and works in two steps. [`values`] compares the original with
//! the SCoP after the scalar passes, which has the same loops but other storage, and [`reductions`]
//! bridges the one pass that reorders operations. [`order`] and
//! [`bodies`] compare that with the scheduled SCoP, which has other loops, packed operands and
//! contracted arrays.
//!
//! [`work`] then checks what the final loops cost.

mod bodies;
mod order;
mod reductions;
mod values;
pub(crate) mod work;

#[cfg(test)]
mod tests;

pub(crate) use order::check_schedule;
pub use reductions::check_reductions;
pub use values::check_values;

use conure_polyhedra::{Aff, Constraint, Set};
use conure_scop_model::Index;

/// Why a transformed SCoP was not accepted.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// It differs from the original, in the way described.
    #[error("{0}")]
    Illegal(String),
    /// The check could not finish, as when its budget is spent.
    #[error(transparent)]
    Undecided(#[from] conure_polyhedra::Error),
}

type Result<T = ()> = std::result::Result<T, CheckError>;

fn ensure(holds: bool, complaint: impl FnOnce() -> String) -> Result {
    if holds { Ok(()) } else { Err(CheckError::Illegal(complaint())) }
}

fn has_any(set: &Set, constraints: impl IntoIterator<Item = Constraint>) -> Result<bool> {
    Ok(!set.constrain(constraints)?.is_empty()?)
}

fn is_zero_on(set: &Set, aff: &Aff) -> Result<bool> {
    Ok(*aff == Aff::default() || !(has_any(set, [aff.at_least(1)])? || has_any(set, [aff.at_most(-1)])?))
}

/// Whether two functions of a set's dimensions agree on it.
fn agree_on(set: &Set, a: &Index, b: &Index) -> Result<bool> {
    match (a.as_aff(), b.as_aff()) {
        _ if a == b => Ok(true),
        (Some(a), Some(b)) => is_zero_on(set, &(a - b)),
        _ => Ok(a.to_pw_aff(set.tuple())?.ne_set(&b.to_pw_aff(set.tuple())?)?.is_disjoint(set)?),
    }
}

/// The dimensions `first..first + count`.
fn dims_from(first: usize, count: usize) -> Vec<Aff> {
    (first..first + count).map(Aff::dim).collect()
}
