//! Runs a guard.

use super::error::RunError;
use super::operation::{apply, signed, truncate};
use super::state::State;
use crate::Statement;
use crate::guard::{Column, Course, Definition, Formula, InvariantId, Probe, Rows, Scan, Step};
use crate::ir::ValueId;
use crate::op::Type;
use crate::program::Code;

impl State<'_> {
    /// Runs the guard and the dispatch on the bits of their inputs. Returns whether the new code runs.
    pub fn run_guard(&mut self, input: &dyn Fn(ValueId) -> u64) -> Result<bool, RunError> {
        for step in &self.scop.prologue().steps {
            let goes_on = match step {
                Step::Define(id, definition) => {
                    self.define(*id, definition, input)?.map(|bits| self.invariants[*id] = bits).is_some()
                }
                Step::Require(formula, _) => self.formula(formula).is_some_and(|truth| truth != 0),
                Step::Walk(walk) => self.walk(&walk.course, &walk.probes, &[]).is_some(),
                Step::Scan(scan, _) => self.scan(scan).is_some(),
                Step::Separate(tables, _) => self.separate(tables).is_some(),
                Step::Inspect(inspection, _) => self.inspect(&inspection.test, &inspection.code, &[])?,
            };
            if !goes_on {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn inspect(&mut self, test: &Statement, code: &Code, counters: &[i64]) -> Result<bool, RunError> {
        let mut holds = true;
        match code {
            Code::Block(codes) => {
                for code in codes {
                    holds = holds && self.inspect(test, code, counters)?;
                }
            }
            Code::If(condition, then, otherwise) => {
                let arm = if self.expr(condition, counters)? != 0 { then } else { otherwise };
                holds = self.inspect(test, arm, counters)?;
            }
            Code::For(header) => {
                let range = self.expr(&header.lower, counters)?..=self.expr(&header.upper, counters)?;
                let mut outer = counters.to_vec();
                outer.resize(header.depth, 0);
                for counter in range.step_by(header.step as usize) {
                    holds = holds && self.inspect(test, &header.body, &[&outer[..], &[counter]].concat())?;
                }
            }
            Code::Run(_, arguments) | Code::Tile(_, arguments) => {
                let dims = arguments.iter().map(|expr| self.expr(expr, counters)).collect::<Result<Vec<_>, _>>()?;
                holds = self.body(&test.body, &dims)?.last().is_some_and(|&truth| truth != 0);
            }
        }
        Ok(holds)
    }

    fn entry(&mut self, column: &Column, row: i64) -> i64 {
        let address = self.invariants[column.start].wrapping_add_signed(row.wrapping_mul(column.pitch));
        let bits = truncate(self.memory.read(address, column.ty.bytes()), column.ty);
        if column.is_unsigned { bits as i64 } else { signed(bits, column.ty) }
    }

    /// `None` if the guard fails.
    fn scan(&mut self, scan: &Scan) -> Option<()> {
        (self.formula(&scan.rows[0])?..=self.formula(&scan.rows[1])?)
            .try_for_each(|row| self.test_row(&scan.columns, row, &scan.test))
    }

    /// `None` if the guard fails.
    fn test_row(&mut self, columns: &[Column], row: i64, test: &Formula) -> Option<()> {
        let entries: Vec<i64> = columns.iter().map(|column| self.entry(column, row)).collect();
        (self.formula_in(test, &entries, &[])? != 0).then_some(())
    }

    /// `None` if the guard fails.
    fn walk(&mut self, course: &Course, probes: &[Probe], counters: &[i64]) -> Option<()> {
        let value = |formula| self.formula_in(formula, &[], counters);
        match course {
            Course::Each(parts) => parts.iter().try_for_each(|part| self.walk(part, probes, counters)),
            Course::If(test, then, otherwise) => {
                self.walk(if value(test)? != 0 { then } else { otherwise }, probes, counters)
            }
            Course::For { depth, range, step, body } => {
                let mut counters = counters.to_vec();
                counters.resize(depth + 1, 0);
                (value(&range[0])?..=value(&range[1])?).step_by(*step as usize).try_for_each(|counter| {
                    counters[*depth] = counter;
                    self.walk(body, probes, &counters)
                })
            }
            Course::Read { probe, row } => self.test_row(&probes[*probe].columns, value(row)?, &probes[*probe].test),
        }
    }

    /// `None` if the guard fails.
    fn separate(&mut self, tables: &[Rows]) -> Option<()> {
        let mut spans: Vec<(i64, i64, bool)> = Vec::new();
        for table in tables {
            let (low, high) = (self.formula(&table.bytes[0])?, self.formula(&table.bytes[1])?);
            for row in self.formula(&table.rows[0])?..=self.formula(&table.rows[1])? {
                let pointer = self.entry(&table.pointers, row);
                let (start, end) = (pointer.checked_add(low)?, pointer.checked_add(high)?);
                if spans.iter().any(|other| (table.is_written || other.2) && start < other.1 && other.0 < end) {
                    return None;
                }
                spans.push((start, end, table.is_written));
            }
        }
        Some(())
    }

    /// `None` if a formula overflows.
    fn define(
        &mut self,
        id: InvariantId,
        definition: &Definition,
        input: &dyn Fn(ValueId) -> u64,
    ) -> Result<Option<u64>, RunError> {
        let types = &self.scop.guard.invariants;
        if let Definition::Apply { when: Some(when), .. } | Definition::Load { when: Some(when), .. } = definition
            && let skipped @ (None | Some(0)) = self.formula(when)
        {
            return Ok(skipped.map(|_| 0));
        }
        let heap = u64::from(id.as_u32() + 1) << 52;
        let bits = match definition {
            Definition::Input(value) => Some(input(*value)),
            Definition::Exact(formula) => self.formula(formula).map(|value| value as u64),
            Definition::Errno => Some(heap),
            Definition::Extreme { column, rows, is_greatest } => {
                self.formula(&rows[0]).zip(self.formula(&rows[1])).map(|(first, last)| {
                    let entries = (first..=last).map(|row| self.entry(column, row));
                    if *is_greatest { entries.max() } else { entries.min() }.unwrap_or(0) as u64
                })
            }
            Definition::Buffer(bytes) => self.formula(bytes).map(|_| heap),
            Definition::Table { first, last, offset } => self.formula(last).and_then(|last| {
                (0..=last).try_fold(heap, |table, row| {
                    let pointer = self.invariants[*first].wrapping_add_signed(self.formula_in(offset, &[row], &[])?);
                    self.memory.write(table + 8 * row as u64, 8, pointer);
                    Some(table)
                })
            }),
            Definition::Apply { op, operands, .. } => {
                let operands: Vec<_> =
                    operands.iter().map(|&operand| (self.invariants[operand], types[operand])).collect();
                Some(apply(*op, types[id], &operands).ok_or(RunError::Operation(*op))?)
            }
            Definition::Load { pointer, .. } => Some(self.memory.read(self.invariants[*pointer], types[id].bytes())),
        };
        Ok(bits.map(|bits| truncate(bits, types[id])))
    }

    /// `None` if it overflows.
    fn formula(&self, formula: &Formula) -> Option<i64> {
        self.formula_in(formula, &[], &[])
    }

    fn formula_in(&self, formula: &Formula, entries: &[i64], counters: &[i64]) -> Option<i64> {
        let of = |formula: &Formula| self.formula_in(formula, entries, counters);
        let all = |formulas: &[Formula]| formulas.iter().map(of).collect::<Option<Vec<i64>>>();
        let ty = |id: &InvariantId| -> Type { self.scop.guard.invariants[*id] };
        match formula {
            Formula::Constant(value) => Some(*value),
            Formula::Signed(id) => Some(signed(self.invariants[*id], ty(id))),
            Formula::Unsigned(id) => self.invariants[*id].try_into().ok(),
            Formula::Entry(column) => entries.get(*column).copied(),
            Formula::Counter(depth) => counters.get(*depth).copied(),
            Formula::Add(left, right) => of(left)?.checked_add(of(right)?),
            Formula::Sub(left, right) => of(left)?.checked_sub(of(right)?),
            Formula::Mul(left, right) => of(left)?.checked_mul(of(right)?),
            Formula::FloorDiv(value, divisor) => of(value)?.checked_div_euclid(*divisor),
            Formula::Min(values) => all(values)?.into_iter().min(),
            Formula::Max(values) => all(values)?.into_iter().max(),
            Formula::Select(condition, then, otherwise) => {
                Some([of(otherwise)?, of(then)?][usize::from(of(condition)? != 0)])
            }
            Formula::AtLeast(left, right) => Some((of(left)? >= of(right)?).into()),
            Formula::Equal(left, right) => Some((of(left)? == of(right)?).into()),
            Formula::And(parts) => Some((!all(parts)?.contains(&0)).into()),
            Formula::Or(parts) => Some(all(parts)?.iter().any(|&part| part != 0).into()),
        }
    }
}
