//! Prints a guard, one step to a line.

use super::{Column, Course, Definition, Formula, Guard, Step};
use crate::text::joined;
use std::fmt::{Display, Formatter, Result};

impl Display for Formula {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let factor = |part: &Formula| match part {
            Formula::Add(..) | Formula::Sub(..) => format!("({part})"),
            _ => part.to_string(),
        };
        match self {
            Formula::Constant(value) => write!(f, "{value}"),
            Formula::Signed(id) => write!(f, "{id}"),
            Formula::Unsigned(id) => write!(f, "unsigned({id})"),
            Formula::Entry(column) => write!(f, "entry{column}"),
            Formula::Counter(depth) => write!(f, "c{depth}"),
            Formula::Add(left, right) => write!(f, "{left} + {right}"),
            Formula::Sub(left, right) => write!(f, "{left} - {}", factor(right)),
            Formula::Mul(left, right) => write!(f, "{} * {}", factor(left), factor(right)),
            Formula::FloorDiv(value, divisor) => write!(f, "floor({} / {divisor})", factor(value)),
            Formula::Min(parts) => write!(f, "min({})", joined(parts, ", ")),
            Formula::Max(parts) => write!(f, "max({})", joined(parts, ", ")),
            Formula::Select(test, then, otherwise) => write!(f, "({test} ? {then} : {otherwise})"),
            Formula::AtLeast(left, right) => write!(f, "{left} >= {right}"),
            Formula::Equal(left, right) => write!(f, "{left} = {right}"),
            Formula::And(parts) => write!(f, "({})", joined(parts, " and ")),
            Formula::Or(parts) => write!(f, "({})", joined(parts, " or ")),
        }
    }
}

impl Display for Definition {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let when = match self {
            Definition::Input(value) => return write!(f, "input {value}"),
            Definition::Errno => return f.write_str("address of errno"),
            Definition::Buffer(bytes) => return write!(f, "buffer of {bytes} bytes"),
            Definition::Table { first, last, offset } => {
                return write!(f, "table of {first} + {offset} for entry0 in 0 ..= {last}");
            }
            Definition::Extreme { column, rows, is_greatest } => {
                let name = if *is_greatest { "greatest" } else { "least" };
                return write!(f, "{name} {column} in rows {}", joined(rows, " ..= "));
            }
            Definition::Exact(formula) => return formula.fmt(f),
            Definition::Apply { op, operands, when, .. } => {
                write!(f, "{op}({})", joined(operands, ", ")).map(|()| when)
            }
            Definition::Load { pointer, when, .. } => write!(f, "load {pointer}").map(|()| when),
        };
        when?.iter().try_for_each(|when| write!(f, " when {when}"))
    }
}

impl Display for Column {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{} at {} + {} * row", self.ty, self.start, self.pitch)
    }
}

impl Display for Course {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Course::Each(parts) => write!(f, "{{ {} }}", joined(parts, "; ")),
            Course::For { depth, range, step, body } => {
                write!(f, "for c{depth} in {} by {step} {body}", joined(range, " ..= "))
            }
            Course::If(test, then, otherwise) => write!(f, "if {test} {then} else {otherwise}"),
            Course::Read { probe, row } => write!(f, "probe{probe}({row})"),
        }
    }
}

impl Display for Guard {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        self.steps.iter().try_for_each(|step| match step {
            Step::Define(id, definition) => writeln!(f, "{id}: {} = {definition}", self.invariants[*id]),
            Step::Require(test, assumption) => writeln!(f, "{:?}: {test}", assumption.kind),
            Step::Walk(walk) => {
                writeln!(f, "walk {}", walk.course)?;
                walk.probes.iter().enumerate().try_for_each(|(number, probe)| {
                    let (kind, columns) = (probe.assumption.kind, joined(&probe.columns, ", "));
                    writeln!(f, "  probe{number}: {kind:?}: {} for {columns}", probe.test)
                })
            }
            Step::Scan(scan, assumption) => {
                let (rows, columns) = (joined(&scan.rows, " ..= "), joined(&scan.columns, ", "));
                writeln!(f, "{:?}: {} for {columns} in rows {rows}", assumption.kind, scan.test)
            }
            Step::Inspect(inspection, assumption) => {
                writeln!(f, "{:?}: the test of {}", assumption.kind, inspection.test.domain)
            }
            Step::Separate(tables, assumption) => {
                let tables = tables.iter().map(|table| {
                    let (bytes, rows) = (joined(&table.bytes, " .. "), joined(&table.rows, " ..= "));
                    let verb = if table.is_written { "write" } else { "read" };
                    format!("{verb} bytes {bytes} of {} in rows {rows}", table.pointers)
                });
                writeln!(f, "{:?}: {}", assumption.kind, joined(tables, "; "))
            }
        })
    }
}
