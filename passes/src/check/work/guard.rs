//! Counts the instructions of a guard that passes.

use super::position::Position;
use super::priced::{LOOP_STEP, Pricer};
use super::sizes::Sizes;
use super::walk::walk;
use crate::Machine;
use conure_polyhedra::Result;
use conure_scop_model::Scop;
use conure_scop_model::guard::{Course, Definition, Formula, InvariantId, Step};

/// The instructions that load a row's entries and test them.
const PER_PROBE: f64 = 2.0;
/// Those for each row of a table that it fills or sorts.
const PER_ROW: f64 = 8.0;

pub(super) fn instructions(scop: &Scop, machine: &Machine, sizes: &Sizes, samples: u32) -> Result<f64> {
    let rows = |first: &Formula, last: &Formula| trips(scop, sizes, first, last);
    let mut total = 0.0;
    for step in &scop.prologue().steps {
        // A step takes about one instruction for each value that it names.
        total += step.inputs().len() as f64;
        total += match step {
            Step::Define(_, Definition::Table { last, .. }) => PER_ROW * rows(&Formula::Constant(0), last),
            Step::Scan(scan, _) => rows(&scan.rows[0], &scan.rows[1]) * (LOOP_STEP + PER_PROBE),
            Step::Separate(tables, _) => {
                tables.iter().map(|table| PER_ROW * rows(&table.rows[0], &table.rows[1])).sum()
            }
            Step::Walk(tables) => course(scop, sizes, &tables.course),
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

fn course(scop: &Scop, sizes: &Sizes, part: &Course) -> f64 {
    let of = |part: &Course| course(scop, sizes, part);
    match part {
        Course::Each(parts) => parts.iter().map(of).sum(),
        Course::For { range: [first, last], step, body, .. } => {
            (trips(scop, sizes, first, last) / *step as f64).ceil() * (LOOP_STEP + of(body))
        }
        Course::If(_, then, otherwise) => 1.0 + of(then).max(of(otherwise)),
        _ => PER_PROBE,
    }
}

/// The values from `first` to `last`. A range that is no function of the sizes counts as one.
fn trips(scop: &Scop, sizes: &Sizes, first: &Formula, last: &Formula) -> f64 {
    let ends = value(scop, sizes, first).zip(value(scop, sizes, last));
    ends.map_or(1.0, |(first, last)| (last - first + 1.0).max(0.0))
}

/// The value of a number in the guard, if the sizes decide it.
fn value(scop: &Scop, sizes: &Sizes, formula: &Formula) -> Option<f64> {
    let of = |formula: &Formula| value(scop, sizes, formula);
    Some(match formula {
        Formula::Constant(constant) => *constant as f64,
        Formula::Signed(id) | Formula::Unsigned(id) => invariant(scop, sizes, *id)?,
        Formula::Add(left, right) => of(left)? + of(right)?,
        Formula::Sub(left, right) => of(left)? - of(right)?,
        Formula::Mul(left, right) => of(left)? * of(right)?,
        Formula::FloorDiv(dividend, divisor) => (of(dividend)? / *divisor as f64).floor(),
        Formula::Min(all) => all.iter().filter_map(of).reduce(f64::min)?,
        Formula::Max(all) => all.iter().filter_map(of).reduce(f64::max)?,
        _ => return None,
    })
}

fn invariant(scop: &Scop, sizes: &Sizes, id: InvariantId) -> Option<f64> {
    let (name, _) = scop.params.iter().find(|(_, invariant)| **invariant == id)?;
    Some(sizes.get(name)?.to_i64()? as f64)
}
