use crate::author::{Author, cells, run};
use conure_polyhedra::Set;
use conure_scop_model::guard::{AssumptionKind, Step};
use conure_scop_model::op::Type::Pointer;
use conure_scop_model::op::{Binary, Cast, Op, Type};
use conure_scop_model::{Scop, Statement};

const INT: Type = Type::I64;
const A: i64 = 0x10000;
const B: i64 = 0x20000;
const C: i64 = 0x30000;

/// `to[j * stride + i] = from[i * cols + j]`
fn transposition() -> Scop {
    let (mut f, [to, from, rows, cols, stride]) = Author::new([Pointer, Pointer, INT, INT, INT]);
    f.repeat(rows, |f, i| {
        f.repeat(cols, |f, j| {
            let (source, target) = (f.flat(i, cols, j), f.flat(j, stride, i));
            let value = f.load(from, source, INT);
            f.store(to, target, value);
        })
    });
    f.model()
}

#[test]
fn flat_indices_become_rows_and_columns() {
    let scop = transposition();
    assert!(scop.to_string().contains("A1[i1, i0] = A0[i0, i1]"), "{scop}");
    let mut memory = run(&scop, &[A, B, 2, 3, 2], &[(B, &[1, 2, 3, 4, 5, 6])]).unwrap();
    assert_eq!(cells(&mut memory, A, 6), [1, 4, 2, 5, 3, 6]);
}

#[test]
fn the_guard_declines_exactly_the_overlaps() {
    let scop = transposition();
    for distance in -8..=8 {
        assert_eq!(run(&scop, &[A + 8 * distance, A, 2, 3, 2], &[]).is_some(), distance.abs() >= 6, "{distance}");
    }
}

#[test]
fn the_guard_declines_rows_that_run_into_each_other_and_huge_sizes() {
    let scop = transposition();
    assert!(run(&scop, &[A, B, 3, 3, 3], &[]).is_some());
    for sizes in [[3, 3, 2], [3, 3, -3], [1 << 50, 3, 1 << 50], [3, 3, i64::MAX]] {
        assert!(run(&scop, &[&[A, B], &sizes[..]].concat(), &[]).is_none(), "{sizes:?}");
    }
}

#[test]
fn a_test_of_sizes_comes_before_all_others() {
    let mut scop = transposition();
    let rows = scop.params.keys().next().unwrap().clone();
    let large: Set = format!("[{rows}] -> {{ : {rows} >= 20 }}").parse().unwrap();
    scop.require(&large, AssumptionKind::Profitable).unwrap();
    let first = scop.guard.steps.iter().find(|step| !matches!(step, Step::Define(..)));
    assert!(matches!(first, Some(Step::Require(test, _)) if test.to_string().contains("20")), "{}", scop.guard);
}

#[test]
fn a_bounds_check_is_tested_at_its_last_corner() {
    let (mut f, [a, length, n]) = Author::new([Pointer, INT, INT]);
    f.repeat(n, |f, i| {
        f.repeat(i, |f, j| {
            let index = f.flat(i, n, j);
            f.check(index, length);
            f.store(a, index, i);
        })
    });
    let scop = f.model();
    for (n, length) in (2..7).flat_map(|n| (0..40).map(move |length| (n, length))) {
        assert_eq!(run(&scop, &[A, length, n], &[]).is_some(), length > (n - 1) * n + n - 2, "{n} {length}");
    }
}

#[test]
fn a_narrow_index_is_assumed_not_to_wrap() {
    let (mut f, [a, start, n]) = Author::new([Pointer, Type::Int(32), INT]);
    f.repeat(n, |f, i| {
        let narrow = f.apply(Op::Cast(Cast::Trunc), &[i], Type::Int(32));
        let sum = f.binary(Binary::Add, start, narrow);
        let index = f.apply(Op::Cast(Cast::ZExt), &[sum], INT);
        f.store(a, index, i);
    });
    let scop = f.model();
    assert_eq!(cells(&mut run(&scop, &[A, 2, 3], &[]).unwrap(), A + 16, 3), [0, 1, 2]);
    assert!(run(&scop, &[A, 0xffff_ffff, 3], &[]).is_none());
}

#[test]
fn a_periodic_border_wraps_around() {
    let (mut f, [to, from, n]) = Author::new([Pointer, Pointer, INT]);
    f.repeat(n, |f, i| {
        let (left, right) = (f.plus(i, -1), f.plus(i, 1));
        let left = f.binary(Binary::Add, left, n);
        let [left, right] = [left, right].map(|index| {
            let index = f.binary(Binary::SRem, index, n);
            f.load(from, index, INT)
        });
        let difference = f.binary(Binary::Sub, right, left);
        f.store(to, i, difference);
    });
    let scop = f.model();
    assert!(scop.statements.iter().flat_map(Statement::accesses).all(|(_, access)| access.is_exact()), "{scop}");
    let mut memory = run(&scop, &[A, B, 4], &[(B, &[1, 10, 100, 1000])]).unwrap();
    assert_eq!(cells(&mut memory, A, 4), [-990, 99, 990, -99]);
}

/// `rows[i][j] += j`, where each row is a pointer and a length.
fn vector_of_vectors() -> Scop {
    let (mut f, [table, rows, cols]) = Author::new([Pointer, INT, INT]);
    f.repeat(rows, |f, i| {
        let entry = f.binary(Binary::Add, i, i);
        let second = f.plus(entry, 1);
        let (row, length) = (f.load(table, entry, Pointer), f.load(table, second, INT));
        f.repeat(cols, |f, j| {
            f.check(j, length);
            let cell = f.load(row, j, INT);
            let sum = f.binary(Binary::Add, cell, j);
            f.store(row, j, sum);
        })
    });
    f.model()
}

#[test]
fn rows_behind_a_table_are_one_array() {
    let contents: [(i64, &[i64]); 3] = [(A, &[C, 2, B, 2]), (B, &[10, 20]), (C, &[30, 40])];
    let mut memory = run(&vector_of_vectors(), &[A, 2, 2], &contents).unwrap();
    assert_eq!([B, C].map(|row| cells(&mut memory, row, 2)), [[10, 21], [30, 41]]);
    assert!(!memory.touched().contains(&(A as u64 + 32)), "the guard read past the table");
}

#[test]
fn the_guard_declines_short_shared_and_overlapping_rows() {
    let scop = vector_of_vectors();
    assert!(run(&scop, &[A, 3, 2], &[(A, &[B, 2, C, 2, B + 16, 2])]).is_some());
    for last in [[B + 16, 1], [B, 2], [B + 8, 2], [A + 40, 2]] {
        assert!(run(&scop, &[A, 3, 2], &[(A, &[B, 2, C, 2, last[0], last[1]])]).is_none(), "{last:?}");
    }
}

/// Steps of `next[i] = now[i] + t`. The buffers are swapped in phis, or in the two cells of `pair`.
fn time_steps(in_memory: bool) -> Scop {
    let (mut f, [pair, now, next, n, steps]) = Author::new([Pointer, Pointer, Pointer, INT, INT]);
    let slots = [0, 1].map(|slot| f.number(slot));
    f.carry(steps, [now, next], |f, t, phis| {
        let [now, next] = if in_memory { slots.map(|slot| f.load(pair, slot, Pointer)) } else { phis };
        f.repeat(n, |f, i| {
            let cell = f.load(now, i, INT);
            let sum = f.binary(Binary::Add, cell, t);
            f.store(next, i, sum);
        });
        if in_memory {
            f.store(pair, slots[0], next);
            f.store(pair, slots[1], now);
        }
        [phis[1], phis[0]]
    });
    f.model()
}

#[test]
fn swapped_buffers_take_turns() {
    for in_memory in [false, true] {
        let scop = time_steps(in_memory);
        let mut memory = run(&scop, &[C, A, B, 2, 3], &[(C, &[A, B]), (A, &[10, 20])]).unwrap();
        assert_eq!([A, B].map(|buffer| cells(&mut memory, buffer, 2)), [[11, 21], [13, 23]]);
        assert_eq!(cells(&mut memory, C, 2), if in_memory { [B, A] } else { [A, B] });
        assert!(run(&scop, &[C, A, A + 8, 2, 3], &[(C, &[A, A + 8])]).is_none());
    }
    assert!(run(&time_steps(true), &[C, 0, 0, 2, 3], &[(C, &[A, C])]).is_none(), "a buffer holds the pointers");
}

#[test]
fn a_long_unrolled_sum_is_a_loop_again() {
    let (mut f, [to, from, n]) = Author::new([Pointer, Pointer, INT]);
    f.repeat(n, |f, i| {
        let total = (0..20).fold(i, |total, tap| {
            let index = f.plus(i, 2 * tap);
            let term = f.load(from, index, INT);
            f.binary(Binary::Add, total, term)
        });
        f.store(to, i, total);
    });
    let scop = f.model();
    assert_eq!(scop.statements.iter().map(Statement::dims).collect::<Vec<_>>(), [1, 2, 1]);
    let squares: Vec<i64> = (0..41).map(|root| root * root).collect();
    let expected: Vec<i64> = (0..3).map(|i| i as i64 + squares[i..].iter().step_by(2).take(20).sum::<i64>()).collect();
    assert_eq!(cells(&mut run(&scop, &[A, B, 3], &[(B, &squares)]).unwrap(), A, 3), expected);
}
