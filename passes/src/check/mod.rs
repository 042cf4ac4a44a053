//! The legality checker: proves that a transformed SCoP computes what the modelled one does. It shares none of the
//! passes' reasoning, and what it cannot prove within its budget is refused.
//!
//! Each step compares two forms of the SCoP. What a pass says of its own work is only a hint where to look.
//!
//! | From | To | It proves that | In |
//! |---|---|---|---|
//! | blocks of a run-time size | blocks of any other | the same instances do the same, each after all that it depends on | [`blocks`] |
//! | modelled | normalized | the same instances do the same in the same order, and the guard makes each test that was dropped | [`restatement`] |
//! | normalized | after the scalar passes | each visible element and output ends with the same value | [`values`] |
//! | before `detach` | after it | only the terms of a reduction that allows it are regrouped | [`reductions`] |
//! | with the source's blocks | without them | the same instances do the same, each after all that it depends on | [`unblocking`] |
//! | after the scalar passes | in new loops | each instance runs once, and after all that it depends on; each claim of independence holds | [`order`] |
//! | | | each body is the old one, through packed buffers and contracted arrays, within their bounds | [`bodies`] |
//! | | | no row of a rolling buffer is overwritten while it is needed | [`rolling`] |
//! | | on a GPU | a barrier stands between two threads wherever one needs the other's work, and all values travel that must | [`device`] |
//!
//! It trusts the model of the source, the integer-set library, dataflow and dependences, that the guard tests the
//! context, and that a plan leaves the guard and the user's arrays as they are. The guard's safety and rerolled loops have
//! checkers of their own in the model's crate.
//!
//! It also trusts all that comes later. Of that, the interpreter runs the loop AST and a register tile's masks, promoted
//! registers, and deferred and transposed stores, and tests compare its results. Tests run the lowered code too.
//!
//! Only [`checked`] makes what a back end takes. [`work`] is a check of another kind, on what the loops cost.

mod blocks;
mod bodies;
mod checked;
mod device;
mod order;
mod parts;
mod reductions;
mod restatement;
mod rolling;
mod terms;
mod unblocking;
mod values;
pub(crate) mod work;

#[cfg(test)]
mod tests;

pub(crate) use blocks::{check_any_size, check_own_scalars};
pub use checked::Checked;
pub(crate) use checked::{Bounded, Generated, Given, Lineage, Ordered, Room, SameValues};
pub(crate) use order::check_schedule;
pub use reductions::check_reductions;
use restatement::check_restatement;
pub(crate) use unblocking::check_unblocking;
pub use values::check_values;

use crate::CheckError;
use conure_polyhedra::{Aff, Constraint, Set};
use conure_scop_model::Index;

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
