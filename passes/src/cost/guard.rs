//! The events of a guard that passes.

use super::events::{Counts, Event};
use crate::values::Values;
use conure_scop_model::Scop;
use conure_scop_model::guard::{Course, Definition, Formula, Step};

/// What does not grow with the sizes.
pub(super) fn fixed(scop: &Scop) -> Counts {
    let mut counts = Counts::default();
    counts[Event::NewInvocation] = 1.0;
    counts[Event::GuardValue] = scop.guard.steps.iter().map(|step| step.inputs().len() as f64).sum();
    counts
}

/// Adds what does, but for inspections, which are loops like any other.
pub(super) fn add_tables(scop: &Scop, values: &Values, counts: &mut Counts) {
    for step in &scop.guard.steps {
        match step {
            Step::Define(_, Definition::Table { last, .. }) => {
                counts[Event::GuardRow] += values.trips(&[Formula::Constant(0), last.clone()]);
                counts[Event::ScratchBlock] += 1.0;
            }
            Step::Define(_, Definition::Buffer(_)) => counts[Event::ScratchBlock] += 1.0,
            Step::Define(_, Definition::Extreme { rows, .. }) => counts[Event::GuardRow] += values.trips(rows),
            Step::Scan(scan, _) => counts[Event::GuardRow] += values.trips(&scan.rows),
            Step::Walk(walk) => counts[Event::GuardRow] += probes(values, &walk.course),
            Step::Separate(tables, _) => {
                let rows: f64 = tables.iter().map(|table| values.trips(&table.rows)).sum();
                counts[Event::GuardRow] += rows;
                counts[Event::GuardComparison] += rows * libm::log2(rows + 1.0);
                counts[Event::ScratchBlock] += 1.0;
            }
            Step::Define(..) | Step::Require(..) | Step::Inspect(..) => {}
        }
    }
}

fn probes(values: &Values, course: &Course) -> f64 {
    match course {
        Course::Each(parts) => parts.iter().map(|part| probes(values, part)).sum(),
        Course::For { range, step, body, .. } => (values.trips(range) / *step as f64).ceil() * probes(values, body),
        Course::If(_, then, otherwise) => probes(values, then).max(probes(values, otherwise)),
        _ => 1.0,
    }
}
