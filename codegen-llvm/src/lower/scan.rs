//! The steps of the guard that walk or make tables.

use super::Result;
use super::frame::Frame;
use super::guard::Guard;
use super::instrument::Counters;
use crate::ffi::Value;
use conure_scop_model::LoopKind;
use conure_scop_model::guard::{Column, Course, Formula, InvariantId, Probe, Rows, Scan};
use conure_scop_model::op::{Cast, IntCompare, Type};

/// The size of the runtime's `struct span`.
const SPAN_BYTES: i64 = 16;
/// The most rows that are sorted or listed, and the most bytes in one.
const MAX_ROWS: i64 = 1 << 24;
const MAX_ROW_BYTES: i64 = 1 << 48;

impl Frame<'_> {
    /// A row's entry, as a number.
    fn entry(&self, column: &Column, row: Value) -> Result<Value> {
        let b = &self.b;
        let address = b.offset(self.invariant(column.start)?, b.mul(row, b.i64(column.pitch)));
        let extend = if column.is_unsigned { Cast::ZExt } else { Cast::SExt };
        let widen = if column.ty == Type::Pointer { Cast::PtrToInt } else { extend };
        Ok(b.cast(widen, b.freeze(b.load(self.ty(column.ty)?, address).aligned(1)), b.int(64)))
    }
}

impl Guard<'_, '_> {
    fn range(&mut self, [first, last]: &[Formula; 2]) -> Result<(Value, Value)> {
        let range = (self.number(first)?, self.number(last)?);
        self.require(self.frame.b.bool(true));
        Ok(range)
    }

    /// Emits `body` in a loop, with the counter's value.
    fn each(
        &mut self,
        range: (Value, Value),
        step: i64,
        body: impl FnOnce(&mut Guard, Value) -> Result<()>,
    ) -> Result<()> {
        let (decline, counters) = (self.decline, self.counters.clone());
        self.frame.count(range, step, LoopKind::Cold, |frame, counter| {
            body(&mut Guard { counters, ..Guard::new(frame, Default::default(), decline) }, counter)
        })
    }

    fn test_row(&mut self, columns: &[Column], row: Value, test: &Formula) -> Result<()> {
        self.entries = columns.iter().map(|column| self.frame.entry(column, row)).collect::<Result<_>>()?;
        let holds = self.truth(test)?;
        self.require(holds);
        Ok(())
    }

    pub fn scan(&mut self, scan: &Scan) -> Result<()> {
        let rows = self.range(&scan.rows)?;
        self.each(rows, 1, |guard, row| guard.test_row(&scan.columns, row, &scan.test))
    }

    pub fn walk(&mut self, course: &Course, probes: &[Probe], counts: Option<&Counters>) -> Result<()> {
        match course {
            Course::Each(parts) => parts.iter().try_for_each(|part| self.walk(part, probes, counts)),
            Course::For { depth, range, step, body } => {
                let range = self.range(range)?;
                self.each(range, *step, |guard, counter| {
                    guard.counters.insert(*depth, counter);
                    guard.walk(body, probes, counts)
                })
            }
            Course::If(test, then, otherwise) => {
                let holds = self.truth(test)?;
                self.require(self.frame.b.bool(true));
                let (decline, counters) = (self.decline, &self.counters);
                let side = |frame: &mut Frame, course| {
                    let counters = counters.clone();
                    Guard { counters, ..Guard::new(frame, Default::default(), decline) }.walk(course, probes, counts)
                };
                self.frame.if_else(holds, |frame| side(frame, then), |frame| side(frame, otherwise))
            }
            Course::Read { probe, row } => {
                let (probe, row) = (&probes[*probe], self.number(row)?);
                counts.inspect(|counts| counts.blame(self.frame, Some(&probe.assumption)));
                if !self.overflows.is_empty() {
                    self.require(self.frame.b.bool(true));
                }
                self.test_row(&probe.columns, row, &probe.test)
            }
        }
    }

    /// Makes a table of the pointers `first + offset`.
    pub fn table(&mut self, first: InvariantId, last: &Formula, offset: &Formula) -> Result<Value> {
        let (first, last) = (self.frame.invariant(first)?, self.number(last)?);
        self.require(self.frame.b.icmp(IntCompare::Ult, last, self.frame.b.i64(MAX_ROWS)));
        let bytes = |frame: &Frame, rows| frame.b.mul(rows, frame.b.i64(Type::Pointer.bytes().into()));
        let table = self.buffer(bytes(self.frame, self.frame.b.add(last, self.frame.b.i64(1))))?;
        self.each((self.frame.b.i64(0), last), 1, |guard, row| {
            guard.entries = vec![row];
            let offset = guard.number(offset)?;
            guard.require(guard.frame.b.bool(true));
            let frame = &guard.frame;
            frame.b.store(frame.b.offset(first, offset), frame.b.offset(table, bytes(frame, row)));
            Ok(())
        })?;
        Ok(table)
    }

    pub fn separate(&mut self, tables: &[Rows]) -> Result<()> {
        let (mut parts, mut count) = (Vec::new(), self.frame.b.i64(0));
        for table in tables {
            let (rows, (start, end)) = (self.range(&table.rows)?, self.range(&table.bytes)?);
            let (length, more) = (self.checked("ssub", end, start), self.checked("ssub", rows.1, rows.0));
            let b = &self.frame.b;
            let is_small = |value, most: i64| b.icmp(IntCompare::Ule, value, b.i64(most));
            let (more, length) = (b.add(more, b.i64(1)), self.frame.extreme("smax", [length, b.i64(0)])?);
            let is_near = is_small(b.add(start, b.i64(MAX_ROW_BYTES)), 2 * MAX_ROW_BYTES);
            let fits = self.frame.all([is_small(more, MAX_ROWS), is_small(length, MAX_ROW_BYTES), is_near]);
            parts.push((table, rows, start, length, b.sub(count, rows.0)));
            count = b.add(count, more);
            self.require(fits);
        }
        self.require(self.frame.b.icmp(IntCompare::Sgt, count, self.frame.b.i64(0)));
        let spans = self.take_scratch(self.frame.b.mul(count, self.frame.b.i64(SPAN_BYTES)))?;
        for (table, rows, start, length, shift) in parts {
            self.frame.count(rows, 1, LoopKind::Cold, |frame, row| {
                let b = &frame.b;
                let span = b.offset(spans, b.mul(b.add(row, shift), b.i64(SPAN_BYTES)));
                b.store(b.add(frame.entry(&table.pointers, row)?, start), span);
                b.store(b.or(b.add(length, length), b.i64(table.is_written.into())), b.offset(span, b.i64(8)));
                Ok(())
            })?;
        }
        let are_apart = self.frame.call_runtime("spans_are_apart", self.frame.b.int(64), &[spans, count]);
        self.frame.give_scratch(spans);
        self.require(self.frame.b.is_nonzero(are_apart));
        Ok(())
    }
}
