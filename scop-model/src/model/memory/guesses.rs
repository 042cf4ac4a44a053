//! Finds the run-time strides that are likely to be one element, the lower bounds that are likely to be one, and the steps of windows.

use super::layout::Offset;
use crate::guard::{AssumptionKind, Definition, InvariantId};
use crate::ir::ValueKind;
use crate::model::algebra::{Poly, Term, Var};
use crate::model::control::Root;
use crate::model::evolution::Evolution;
use crate::model::failure::Built;
use crate::op::Type;
use indexmap::IndexSet;

/// In Fortran's descriptors, the bytes from the array's address to the first lower bound, and from each to the next.
const DESCRIPTOR_DIM: i64 = 24;
const MAX_RANK: i64 = 15;

/// If every stride of a matrix is loaded from its description, assumes that one of them is an element: the first if they are
/// in bytes, as in Fortran's descriptors, and else the last.
pub(super) fn assume_unit_stride(evolution: &mut Evolution, offsets: &[Offset]) -> Built<()> {
    let Some(size) = offsets.iter().map(|offset| i64::from(offset.size)).min() else { return Ok(()) };
    let mut strides = Vec::new();
    for slope in offsets.iter().flat_map(|offset| evolution.slopes(&offset.bytes, offset.at)) {
        let [Term { monomial, coefficient }] = slope.terms() else { return Ok(()) };
        let &[Var::Symbol(id)] = monomial.as_slice() else { return Ok(()) };
        let Some(Root { offset, .. }) = loaded_from(evolution, id) else { return Ok(()) };
        strides.push((offset, id, coefficient.clone()));
    }
    strides.sort_unstable();
    strides.dedup();
    let all_count = |bytes: i64| strides.iter().all(|stride| stride.2 == bytes);
    match strides[..] {
        [_, .., (_, last, _)] if all_count(size) && evolution.may_be_step(last) => evolution.guess_one(last),
        [(_, first, _), _, ..] if all_count(1) => {
            evolution.rewrite(first, Poly::constant(size), AssumptionKind::UnitStride)
        }
        _ => Ok(()),
    }
}

/// Guesses that a Fortran array starts at one, if some accesses subtract its lower bound and others do not, as where it is passed on
/// or used whole. Otherwise nothing would be known of which of them meet.
pub(super) fn guess_lower_bounds(evolution: &mut Evolution, base: InvariantId, offsets: &[Offset]) -> Built<()> {
    let Some(descriptor) = loaded_from(evolution, base) else { return Ok(()) };
    let is_lower_bound = |field: Root| {
        let bytes = field.offset - descriptor.offset;
        field.pointer == descriptor.pointer
            && bytes > 0
            && bytes % DESCRIPTOR_DIM == 0
            && bytes / DESCRIPTOR_DIM <= MAX_RANK
    };
    let mut bounds = IndexSet::new();
    for var in offsets.iter().flat_map(|offset| offset.bytes.vars()) {
        if let &Var::Symbol(id) = var
            && !offsets.iter().all(|offset| offset.bytes.mentions(var))
            && evolution.facts.invariants[id].ty == Type::I64
            && loaded_from(evolution, id).is_some_and(is_lower_bound)
            && evolution.may_be_step(id)
        {
            bounds.insert(id);
        }
    }
    bounds.into_iter().try_for_each(|id| evolution.guess_one(id))
}

/// Where an invariant lies in the object that it is loaded from.
fn loaded_from(evolution: &Evolution, id: InvariantId) -> Option<Root> {
    let invariant = &evolution.facts.invariants[id];
    match (&evolution.region.value(invariant.origin?).kind, &invariant.definition) {
        (ValueKind::Load(from), Definition::Input(_) | Definition::Load { .. }) => {
            Some(evolution.region.root(from.pointer))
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
    let trips = (0..evolution.graph.depth(offset.at)).filter_map(|depth| evolution.graph.trips(offset.at, depth));
    let blocks: Vec<Poly> =
        trips.map(|it| &it.last + 1).filter(|count| count.degree() == 0 && *count != Poly::constant(1)).collect();
    // The length of a row does so too, but its two counters have one of the others between them, or lie further in.
    let span = |id: InvariantId| {
        let (step, is_stepping) = (Poly::from(Var::Symbol(id)), |slope: &Poly| slope.mentions(&Var::Symbol(id)));
        let (stepping, others): (IndexSet<&Poly>, IndexSet<&Poly>) = slopes.iter().partition(|it| is_stepping(it));
        let slides = |slope: &&Poly| others.iter().any(|&other| other * &step == **slope);
        let is_window = stepping.len() > 1
            || evolution.divides_trips(id) && !stores.iter().any(|address| address.mentions(&Var::Symbol(id)));
        // In `a[(16 * block + i) * n + 16 * column + j]` both count rows.
        let covers = |inner: &Poly, outer: &Poly| blocks.iter().any(|size| inner * size == *outer);
        let is_blocked = stepping.iter().any(|inner| stepping.iter().any(|outer| covers(inner, outer)));
        let is_step = is_window && !is_blocked && stepping.iter().all(slides) && evolution.may_be_step(id);
        let (first, last) = (slopes.iter().position(is_stepping)?, slopes.iter().rposition(is_stepping)?);
        is_step.then_some((last - first, last, id))
    };
    symbols.filter_map(span).min().map_or(Ok(()), |(.., id)| evolution.guess_step(id))
}
