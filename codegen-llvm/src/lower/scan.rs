//! The steps of the guard that walk or make tables.
//!
//! To show that rows are apart, each becomes a 128-bit *span*: its start, then its length, then whether
//! it is written. Sorted, a span overlaps an earlier one only if it starts before that one's end.

use super::Result;
use super::frame::Frame;
use super::guard::Guard;
use crate::ffi::Value;
use conure_scop_model::LoopKind;
use conure_scop_model::guard::{Column, Formula, InvariantId, Rows, Scan};
use conure_scop_model::op::{Cast, IntCompare, Type};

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

    /// Emits `body` for as long as it returns true, at least once. It maps each state to the next.
    fn repeat<const N: usize>(
        &mut self,
        start: [Value; N],
        body: impl FnOnce(&mut Self, [Value; N]) -> Result<([Value; N], Value)>,
    ) -> Result<[Value; N]> {
        let (before, header, after) = (self.b.current(), self.block(), self.block());
        self.b.jump(header);
        self.b.move_to_end(header);
        let state = start.map(|value| self.b.phi(value.ty()));
        let (next, goes_on) = body(self, state)?;
        for index in 0..N {
            state[index].add_incoming(start[index], before);
            state[index].add_incoming(next[index], self.b.current());
        }
        self.b.attach(self.b.branch(goes_on, header, after), "llvm.loop", self.loop_id(LoopKind::Cold));
        self.b.move_to_end(after);
        Ok(next)
    }

    fn span_at(&self, spans: Value, index: Value) -> Value {
        self.b.offset(spans, self.b.mul(index, self.b.i64(SPAN_BYTES)))
    }

    fn span(&self, spans: Value, index: Value) -> Value {
        self.b.load(self.b.int(128), self.span_at(spans, index)).aligned(8)
    }

    /// Shell's sort, which takes little code and is quick on rows that were allocated one after another.
    fn sort(&mut self, spans: Value, count: Value) -> Result<()> {
        let last = self.b.sub(count, self.b.i64(1));
        let shrunk = |frame: &Frame, gap| frame.b.or(frame.b.udiv(gap, frame.b.i64(5)), frame.b.i64(1));
        self.repeat([count], |frame, [wider]| {
            let gap = shrunk(frame, wider);
            frame.count((gap, last), 1, LoopKind::Cold, |frame, index| frame.insert(spans, index, gap))?;
            Ok(([gap], frame.b.icmp(IntCompare::Sgt, gap, frame.b.i64(1))))
        })
        .map(drop)
    }

    /// Moves a span down, `gap` places at a time, until it is in order.
    fn insert(&mut self, spans: Value, index: Value, gap: Value) -> Result<()> {
        let span = self.span(spans, index);
        self.repeat([index], |frame, [place]| {
            let lower = frame.b.sub(place, gap);
            let other = frame.span(spans, lower);
            let moves = frame.b.icmp(IntCompare::Sgt, other, span);
            frame.when(moves, |frame| {
                frame.b.store(other, frame.span_at(spans, place)).aligned(8);
                frame.b.store(span, frame.span_at(spans, lower)).aligned(8);
                Ok(())
            })?;
            Ok(([lower], frame.b.and(moves, frame.b.icmp(IntCompare::Sge, lower, gap))))
        })
        .map(drop)
    }

    /// Whether no written span, of one or more sorted ones, overlaps another.
    fn are_apart(&mut self, spans: Value, count: Value) -> Result<Value> {
        let (zero, nowhere) = (self.b.i64(0), self.b.i64(i64::MIN));
        let state =
            self.repeat([zero, nowhere, nowhere, self.b.bool(true)], |frame, [index, end, written_end, _]| {
                let (b, address) = (&frame.b, frame.span_at(spans, index));
                let [low, start] = [0, 8].map(|bytes| b.load(b.int(64), b.offset(address, b.i64(bytes))));
                let (is_written, own_end) = (b.cast(Cast::Trunc, low, b.int(1)), b.add(start, b.ashr(low, b.i64(1))));
                let is_apart = b.icmp(IntCompare::Sge, start, b.select(is_written, end, written_end));
                let (next, end) = (b.add(index, b.i64(1)), frame.extreme("smax", [end, own_end])?);
                let goes_on = b.and(is_apart, b.icmp(IntCompare::Slt, next, count));
                Ok(([next, end, b.select(is_written, end, written_end), is_apart], goes_on))
            })?;
        Ok(state[3])
    }
}

impl Guard<'_, '_> {
    fn range(&mut self, [first, last]: &[Formula; 2]) -> Result<(Value, Value)> {
        let range = (self.number(first)?, self.number(last)?);
        self.require(self.frame.b.bool(true));
        Ok(range)
    }

    pub fn scan(&mut self, scan: &Scan) -> Result<()> {
        let rows = self.range(&scan.rows)?;
        let (inputs, decline) = (self.inputs.clone(), self.decline);
        self.frame.count(rows, 1, LoopKind::Cold, |frame, row| {
            let entries = scan.columns.iter().map(|column| frame.entry(column, row)).collect::<Result<_>>()?;
            let mut guard = Guard { frame, inputs, decline, overflows: Vec::new(), entries };
            let holds = guard.truth(&scan.test)?;
            guard.require(holds);
            Ok(())
        })
    }

    /// Makes a table of the pointers `first + offset`.
    pub fn table(&mut self, first: InvariantId, last: &Formula, offset: &Formula) -> Result<Value> {
        let (first, last) = (self.frame.invariant(first)?, self.number(last)?);
        self.require(self.frame.b.icmp(IntCompare::Ult, last, self.frame.b.i64(MAX_ROWS)));
        let bytes = |frame: &Frame, rows| frame.b.mul(rows, frame.b.i64(Type::Pointer.bytes().into()));
        let table = self.buffer(bytes(self.frame, self.frame.b.add(last, self.frame.b.i64(1))))?;
        let (inputs, decline) = (self.inputs.clone(), self.decline);
        self.frame.count((self.frame.b.i64(0), last), 1, LoopKind::Cold, |frame, row| {
            let mut guard = Guard { frame, inputs, decline, overflows: Vec::new(), entries: vec![row] };
            let offset = guard.number(offset)?;
            guard.require(guard.frame.b.bool(true));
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
        let spans = self.allocate(self.frame.b.mul(count, self.frame.b.i64(SPAN_BYTES)))?;
        for (table, rows, start, length, shift) in parts {
            self.frame.count(rows, 1, LoopKind::Cold, |frame, row| {
                let (b, address) = (&frame.b, frame.span_at(spans, frame.b.add(row, shift)));
                let doubled = b.add(length, length);
                b.store(b.or(doubled, b.i64(table.is_written.into())), address);
                b.store(b.add(frame.entry(&table.pointers, row)?, start), b.offset(address, b.i64(8)));
                Ok(())
            })?;
        }
        self.frame.sort(spans, count)?;
        let are_apart = self.frame.are_apart(spans, count)?;
        self.frame.b.call_library("free", self.frame.b.void(), &[spans], None);
        self.require(are_apart);
        Ok(())
    }
}
