//! Finds the run-time strides that are likely to be one element, and the steps of windows.

use super::layout::Offset;
use crate::guard::{AssumptionKind, Definition, InvariantId};
use crate::ir::ValueKind;
use crate::model::algebra::{Poly, Term, Var};
use crate::model::evolution::Evolution;
use crate::model::failure::Built;
use indexmap::IndexSet;

/// If every stride of a matrix is loaded from its description, assumes that one of them is an element: the first if they are
/// in bytes, as in Fortran's descriptors, and else the last.
pub(super) fn assume_unit_stride(evolution: &mut Evolution, offsets: &[Offset]) -> Built<()> {
    let Some(size) = offsets.iter().map(|offset| i64::from(offset.size)).min() else { return Ok(()) };
    let mut strides = Vec::new();
    for slope in offsets.iter().flat_map(|offset| evolution.slopes(&offset.bytes, offset.at)) {
        let [Term { monomial, coefficient }] = slope.terms() else { return Ok(()) };
        let &[Var::Symbol(id)] = monomial.as_slice() else { return Ok(()) };
        let Some(position) = position_in_description(evolution, id) else { return Ok(()) };
        strides.push((position, id, coefficient.clone()));
    }
    strides.sort_unstable();
    strides.dedup();
    let all_count = |bytes: i64| strides.iter().all(|stride| stride.2 == bytes);
    match strides[..] {
        [_, .., (_, last, _)] if all_count(size) && evolution.may_be_step(last) => evolution.guess_stride(last),
        [(_, first, _), _, ..] if all_count(1) => {
            evolution.rewrite(first, Poly::constant(size), AssumptionKind::UnitStride)
        }
        _ => Ok(()),
    }
}

/// Where a symbol lies in the object that it is loaded from.
fn position_in_description(evolution: &Evolution, id: InvariantId) -> Option<i64> {
    let invariant = &evolution.facts.invariants[id];
    match (&evolution.region.value(invariant.origin?).kind, &invariant.definition) {
        (ValueKind::Load(from), Definition::Input(_) | Definition::Load { .. }) => {
            Some(evolution.region.root(from.pointer).offset)
        }
        _ => None,
    }
}

/// Guesses the steps of windows. In `a[(y * step + dy) * n + x * step + dx]`, each of two counters moves `step` times as far
/// as another. One such counter may as well go through rows, unless its loop ends by the step and no address in `stores` has it.
pub(super) fn guess_steps(evolution: &mut Evolution, offset: &Offset, stores: &[&Poly]) -> Built<()> {
    let slopes = evolution.slopes(&offset.bytes, offset.at);
    let symbols = slopes.iter().flat_map(Poly::vars).filter_map(|var| match var {
        Var::Symbol(id) => Some(*id),
        _ => None,
    });
    // The length of a row does so too, but its two counters have one of the others between them, or lie further in.
    let span = |id: InvariantId| {
        let (step, is_stepping) = (Poly::from(Var::Symbol(id)), |slope: &Poly| slope.mentions(&Var::Symbol(id)));
        let (stepping, others): (IndexSet<&Poly>, IndexSet<&Poly>) = slopes.iter().partition(|it| is_stepping(it));
        let slides = |slope: &&Poly| others.iter().any(|&other| other * &step == **slope);
        let is_window = stepping.len() > 1
            || evolution.divides_trips(id) && !stores.iter().any(|address| address.mentions(&Var::Symbol(id)));
        let is_step = is_window && stepping.iter().all(slides) && evolution.may_be_step(id);
        let (first, last) = (slopes.iter().position(is_stepping)?, slopes.iter().rposition(is_stepping)?);
        is_step.then_some((last - first, last, id))
    };
    symbols.filter_map(span).min().map_or(Ok(()), |(.., id)| evolution.guess_step(id))
}
