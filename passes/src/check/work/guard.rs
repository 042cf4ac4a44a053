//! Counts the instructions of a guard that passes.

use super::priced::Pricer;
use super::sizes::Sizes;
use super::walk::walk;
use crate::Machine;
use conure_polyhedra::Result;
use conure_scop_model::Scop;
use conure_scop_model::guard::{Definition, Formula, InvariantId, Step};

/// The instructions of a step, for each value that it names.
const PER_INPUT: f64 = 1.0;
/// Those for each row of a table that it fills or sorts.
const PER_ROW: f64 = 8.0;

pub(super) fn instructions(scop: &Scop, machine: &Machine, sizes: &Sizes, samples: u32) -> Result<f64> {
    // A table whose length is no function of the sizes counts as one row.
    let rows = |first: &Formula, last: &Formula| {
        value(scop, sizes, last)
            .zip(value(scop, sizes, first))
            .map_or(1.0, |(last, first)| (last - first + 1.0).max(0.0))
    };
    let mut total = 0.0;
    for step in &scop.guard.steps {
        total += PER_INPUT * step.inputs().len() as f64;
        total += match step {
            Step::Define(_, Definition::Table { last, .. }) => PER_ROW * rows(&Formula::Constant(0), last),
            Step::Scan(scan, _) => rows(&scan.rows[0], &scan.rows[1]) * (2 + scan.columns.len()) as f64,
            Step::Separate(tables, _) => tables.iter().map(|own| PER_ROW * rows(&own.rows[0], &own.rows[1])).sum(),
            Step::Inspect(inspection, _) => {
                let tests = Scop { statements: vec![inspection.test.clone()], ..scop.clone() };
                let pricer = Pricer { scop: &tests, machine, is_parallel: &|_| false };
                walk(&pricer.program(&inspection.code), sizes, samples)?.instructions()
            }
            _ => 0.0,
        };
    }
    Ok(total)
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
    let (name, _) = scop.params.iter().find(|(_, own)| **own == id)?;
    Some(sizes.get(name)?.to_i64()? as f64)
}
