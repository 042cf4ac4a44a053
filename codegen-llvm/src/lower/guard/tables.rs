//! The steps of the guard that walk or make tables.

use super::formula::Guard;
use super::scratch;
use crate::ffi::Value;
use crate::lower::error::Result;
use crate::lower::function::Range;
use crate::lower::scalar::Evaluator;
use crate::lower::scalar::arithmetic::{all, max};
use conure_scop_model::guard::{Column, Course, Formula, InvariantId, Probe, Rows, Scan};
use conure_scop_model::op::{Cast, IntCompare, Type};

/// The size of the runtime's `struct span`.
const SPAN_BYTES: i64 = 16;
/// The most rows that are sorted or listed, and the most bytes in one.
const MAX_ROWS: i64 = 1 << 24;
const MAX_ROW_BYTES: i64 = 1 << 48;

/// A row's entry, as a number.
fn entry(eval: Evaluator, column: &Column, row: Value) -> Value {
    let b = &eval.f.b;
    let address = b.offset(eval.invariant(column.start), b.mul(row, b.i64(column.pitch)));
    let extend = if column.is_unsigned { Cast::ZExt } else { Cast::SExt };
    let widen = if column.ty == Type::Pointer { Cast::PtrToInt } else { extend };
    b.cast(widen, b.freeze(b.load(eval.f.ty(column.ty), address).aligned(1)), b.int(64))
}

fn range(guard: &mut Guard, [first, last]: &[Formula; 2]) -> Range {
    let range = (guard.number(first), guard.number(last));
    guard.test_overflows();
    range
}

fn test_row(guard: &mut Guard, columns: &[Column], row: Value, test: &Formula) {
    guard.entries = columns.iter().map(|column| entry(guard.eval(), column, row)).collect();
    guard.require_formula(test);
}

pub(super) fn scan(guard: &mut Guard, scan: &Scan) -> Result {
    guard.f.count_cold(range(guard, &scan.rows), 1, |row| {
        test_row(guard, &scan.columns, row, &scan.test);
        Ok(())
    })
}

/// The least or the greatest entry. Its loop has no exit and no frozen value, so that LLVM vectorizes it.
pub(super) fn extreme(guard: &mut Guard, column: &Column, rows: &[Formula; 2], is_greatest: bool) -> Result<Value> {
    let (f, b, (first, last)) = (guard.f, &guard.f.b, range(guard, rows));
    guard.test_any_overflows();
    let (ty, start) = (f.ty(column.ty), guard.eval().invariant(column.start));
    let load = |row| b.load(ty, b.offset(start, b.mul(row, b.i64(column.pitch)))).aligned(1);
    let name = format!("{}{}", if column.is_unsigned { 'u' } else { 's' }, if is_greatest { "max" } else { "min" });
    let best = f.alloca(ty);
    b.store(f.value_when(b.icmp(IntCompare::Sle, first, last), || Ok(load(first)))?, best);
    f.count((first, last), 1, f.open_loop_id(&[]), |row| {
        b.store(b.intrinsic(&name, &[ty], &[b.load(ty, best), load(row)]), best);
        Ok(())
    })?;
    Ok(b.cast(if column.is_unsigned { Cast::ZExt } else { Cast::SExt }, b.freeze(b.load(ty, best)), b.int(64)))
}

pub(super) fn walk(guard: &mut Guard, course: &Course, probes: &[Probe]) -> Result {
    let f = guard.f;
    match course {
        Course::Each(parts) => parts.iter().try_for_each(|part| walk(guard, part, probes)),
        Course::For { depth, range: bounds, step, body } => f.count_cold(range(guard, bounds), *step, |counter| {
            guard.counters.insert(*depth, counter);
            walk(guard, body, probes)
        }),
        Course::If(test, then, otherwise) => {
            let holds = guard.truth(test);
            guard.test_overflows();
            f.if_else(holds, |holds| walk(guard, if holds { then } else { otherwise }, probes))
        }
        Course::Read { probe, row } => {
            let (probe, row) = (&probes[*probe], guard.number(row));
            guard.blame(Some(&probe.assumption));
            guard.test_any_overflows();
            test_row(guard, &probe.columns, row, &probe.test);
            Ok(())
        }
    }
}

/// Makes a table of the pointers `first + offset`.
pub(super) fn fill(guard: &mut Guard, first: InvariantId, last: &Formula, offset: &Formula) -> Result<Value> {
    let (f, b) = (guard.f, &guard.f.b);
    let (first, last) = (guard.eval().invariant(first), guard.number(last));
    guard.require(b.icmp(IntCompare::Ult, last, b.i64(MAX_ROWS)));
    let bytes = |rows| b.mul(rows, b.i64(Type::Pointer.bytes().into()));
    let table = scratch::buffer(guard, bytes(b.add(last, b.i64(1))))?;
    f.count_cold((b.i64(0), last), 1, |row| {
        guard.entries = vec![row];
        let offset = guard.number(offset);
        guard.test_overflows();
        b.store(b.offset(first, offset), b.offset(table, bytes(row)));
        Ok(())
    })?;
    Ok(table)
}

/// The part of each row of one table that the SCoP touches.
struct Spans<'a> {
    table: &'a Rows,
    rows: Range,
    /// In bytes from a row's pointer.
    start: Value,
    length: Value,
    /// From a row's number to its place in the list of all spans.
    shift: Value,
}

/// Lists the rows of all tables, for the runtime to find whether a written one overlaps another.
pub(super) fn separate(guard: &mut Guard, tables: &[Rows]) -> Result {
    let (f, b) = (guard.f, &guard.f.b);
    let (mut parts, mut count) = (Vec::new(), b.i64(0));
    for table in tables {
        let (rows, (start, end)) = (range(guard, &table.rows), range(guard, &table.bytes));
        let (length, more) = (guard.checked("ssub", end, start), guard.checked("ssub", rows.1, rows.0));
        let is_small = |value, most: i64| b.icmp(IntCompare::Ule, value, b.i64(most));
        let (more, length) = (b.add(more, b.i64(1)), max(b, [length, b.i64(0)]));
        let is_near = is_small(b.add(start, b.i64(MAX_ROW_BYTES)), 2 * MAX_ROW_BYTES);
        let fits = all(b, [is_small(more, MAX_ROWS), is_small(length, MAX_ROW_BYTES), is_near]);
        parts.push(Spans { table, rows, start, length, shift: b.sub(count, rows.0) });
        count = b.add(count, more);
        guard.require(fits);
    }
    guard.require(b.icmp(IntCompare::Sgt, count, b.i64(0)));
    let list = scratch::take(guard, b.mul(count, b.i64(2 * SPAN_BYTES)))?;
    for Spans { table, rows, start, length, shift } in parts {
        f.count_cold(rows, 1, |row| {
            let span = b.offset(list, b.mul(b.add(row, shift), b.i64(SPAN_BYTES)));
            b.store(b.add(entry(guard.eval(), &table.pointers, row), start), span);
            b.store(b.or(b.add(length, length), b.i64(table.is_written.into())), b.offset(span, b.i64(8)));
            Ok(())
        })?;
    }
    let are_apart = f.call_runtime("spans_are_apart", b.int(64), &[list, count]);
    scratch::give(f, list);
    guard.require(b.is_nonzero(are_apart));
    Ok(())
}
