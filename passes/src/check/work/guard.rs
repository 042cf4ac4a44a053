//! Counts the instructions of a guard that passes.

use super::position::Position;
use super::priced::{LOOP_STEP, Pricer};
use super::walk::walk;
use crate::Machine;
use crate::sizes::Sizes;
use crate::values::Values;
use conure_polyhedra::Result;
use conure_scop_model::Scop;
use conure_scop_model::guard::{Course, Definition, Formula, Step};

/// The instructions that load a row's entries and test them.
const PER_PROBE: f64 = 2.0;
/// Those for each row of a table that it fills or sorts.
const PER_ROW: f64 = 8.0;

pub(super) fn instructions(scop: &Scop, machine: &Machine, sizes: &Sizes, samples: u32) -> Result<f64> {
    let (values, mut total) = (Values::at(scop, sizes), 0.0);
    for step in &scop.prologue().steps {
        // A step takes about one instruction for each value that it names.
        total += step.inputs().len() as f64;
        total += match step {
            Step::Define(_, Definition::Table { last, .. }) => {
                PER_ROW * values.trips(&[Formula::Constant(0), last.clone()])
            }
            Step::Define(_, Definition::Extreme { rows, .. }) => values.trips(rows),
            Step::Scan(scan, _) => values.trips(&scan.rows) * (LOOP_STEP + PER_PROBE),
            Step::Separate(tables, _) => tables.iter().map(|table| PER_ROW * values.trips(&table.rows)).sum(),
            Step::Walk(tables) => course(&values, &tables.course),
            Step::Inspect(inspection, _) => {
                let tests = Scop { statements: vec![inspection.test.clone()], ..scop.clone() };
                let pricer = Pricer { scop: &tests, machine, is_parallel: &|_| false };
                walk(&pricer.program(&inspection.code), Position::new(sizes), samples)?.instructions()
            }
            _ => 0.0,
        };
    }
    Ok(total)
}

fn course(values: &Values, part: &Course) -> f64 {
    let of = |part: &Course| course(values, part);
    match part {
        Course::Each(parts) => parts.iter().map(of).sum(),
        Course::For { range, step, body, .. } => (values.trips(range) / *step as f64).ceil() * (LOOP_STEP + of(body)),
        Course::If(_, then, otherwise) => 1.0 + of(then).max(of(otherwise)),
        _ => PER_PROBE,
    }
}
