//! Each scalar pass on small SCoPs: what it makes of them, and near misses that it must leave alone.

use crate::support::{assert_same_results, avx2, forced, optimized, parse};
use conure_passes::{Change, Changes, Declined, Expansion, Granularity, Liveness, Zones};
use conure_passes::{
    check_reductions, check_values, dce, delicm, detach, expand, forward, prune, simplify, split_statements,
};
use conure_polyhedra::{Result, Set};
use conure_scop_model::Scop;
use expect_test::{Expect, expect};

const HEADER: &str = "scop test\ncontext [n] -> { : 1 <= n <= 1000 }\narray A: i64 [*, 8]\narray B: i64 [*, 8]\n\
    array x: i64 [8]\narray y: i64 [8]\nscalar s: i64 phi\nscalar t: i64 value\n";

/// In `text`, `{ S[i, j] }` stands for a statement whose counters all run from 0 to below `n`.
pub fn scop(text: &str) -> Scop {
    let complete = |line: &str| {
        let Some((head, rest)) = line.split_once("{ ") else { return line.to_owned() };
        let (tuple, rest) = rest.split_once(']').unwrap();
        let counters = tuple.split_once('[').unwrap().1.split(", ").filter(|counter| !counter.is_empty());
        let bounds: String = counters.map(|counter| format!(" and 0 <= {counter} < n")).collect();
        format!("{head}[n] -> {{ {tuple}] : n > 0{bounds}{}", rest.replace(':', "and"))
    };
    parse(&format!("{HEADER}{}", text.lines().map(complete).collect::<Vec<_>>().join("\n")))
}

/// The changes, the scratch arrays and the statements.
pub fn listing(changes: &Changes, scop: &Scop) -> String {
    let counts: Vec<String> = changes.iter().map(|(change, count)| format!("{count} {change:?}")).collect();
    let text = scop.to_string();
    let is_shown = |line: &&str| !["scop", "context", "array", "scalar"].iter().any(|word| line.starts_with(word));
    let lines = text.lines().filter(is_shown).map(|line| line.replace("[n] -> ", "") + "\n");
    format!("{}\n{}", counts.join(", "), lines.collect::<String>())
}

/// Runs a pass, has the interpreter and the checker confirm its result, and compares that with the snapshot.
#[track_caller]
fn check(pass: impl Fn(&mut Scop) -> Result<Changes>, text: &str, snapshot: Expect) {
    let before = scop(text);
    let mut after = before.clone();
    let changes = pass(&mut after).unwrap();
    assert_same_results(&before, &after, &[&[1], &[2], &[7]]);
    assert_eq!(check_values(&before, &after), Ok(()));
    snapshot.assert_eq(&listing(&changes, &after));
}

#[track_caller]
pub fn refuses(pass: impl Fn(&mut Scop) -> Result<Changes>, text: &str) {
    let mut before = scop(text);
    before.statements.iter_mut().for_each(|own| own.domain = own.domain.gist_params(&before.context).unwrap());
    let mut after = before.clone();
    let changes = pass(&mut after).unwrap();
    assert!(changes.is_empty(), "{}", listing(&changes, &after));
    assert_same_results(&before, &after, &[&[1], &[2], &[7]]);
}

fn split(granularity: Granularity) -> impl Fn(&mut Scop) -> Result<Changes> {
    move |scop| split_statements(scop, granularity)
}

const THREE_STORES: &str = "
for
  { S[i] }
    %square: i64 = mul(A[i, 0], A[i, 1])
    x[i] = %square
    B[i, 0] = 7
    y[i] = add(%square, 1)";

#[test]
fn a_block_stays_whole() {
    refuses(split(Granularity::Block), THREE_STORES);
}

#[test]
fn a_statement_ends_after_each_store() {
    check(
        split(Granularity::Store),
        THREE_STORES,
        expect![[r#"
        2 NewStatement
        for
          { S[i0] : n >= 1 and 0 <= i0 < n }
            %2: i64 = mul(A[i0, 0], A[i0, 1])
            x[i0] = %2
            value[] = %2
          { S_1[i0] : n >= 1 and 0 <= i0 < n }
            B[i0, 0] = 7
          { S_2[i0] : n >= 1 and 0 <= i0 < n }
            y[i0] = add(value[], 1)
    "#]],
    );
}

#[test]
fn a_statement_holds_one_instruction() {
    check(
        split(Granularity::Instruction),
        THREE_STORES,
        expect![[r#"
        6 NewStatement
        for
          { S[i0] : n >= 1 and 0 <= i0 < n }
            value[] = A[i0, 0]
          { S_1[i0] : n >= 1 and 0 <= i0 < n }
            value_1[] = A[i0, 1]
          { S_2[i0] : n >= 1 and 0 <= i0 < n }
            value_2[] = mul(value[], value_1[])
          { S_3[i0] : n >= 1 and 0 <= i0 < n }
            x[i0] = value_2[]
          { S_4[i0] : n >= 1 and 0 <= i0 < n }
            B[i0, 0] = 7
          { S_5[i0] : n >= 1 and 0 <= i0 < n }
            value_3[] = add(value_2[], 1)
          { S_6[i0] : n >= 1 and 0 <= i0 < n }
            y[i0] = value_3[]
    "#]],
    );
}

#[test]
fn boxed_control_flow_and_fusable_pairs_are_not_cut() {
    let text = "array f: f64 [8]
for
  { S[i] }
    %c: i1 = icmp.slt(x[i], 0)
    %v: i64 = y[i] when %c
    A[i, 0] = %v when %c
  { T[i] }
    %a: f64 = f[i]
    f[i] = fadd+contract(fmul+contract(%a, %a), 1.0)";
    check(
        split(Granularity::Instruction),
        text,
        expect![[r#"
        3 NewStatement
        for
          { S[i0] : n >= 1 and 0 <= i0 < n }
            value_2[] = x[i0]
          { S_1[i0] : n >= 1 and 0 <= i0 < n }
            %1: i64 = 0
            %2: i1 = icmp.slt(value_2[], %1)
            %3: i64 = y[i0] when %2
            A[i0, 0] = %3 when %2
          { T[i0] : n >= 1 and 0 <= i0 < n }
            value[] = f[i0]
          { T_1[i0] : n >= 1 and 0 <= i0 < n }
            value_1[] = fadd+contract(fmul+contract(value[], value[]), 1.0)
          { T_2[i0] : n >= 1 and 0 <= i0 < n }
            f[i0] = value_1[]
    "#]],
    );
}

#[test]
fn independent_stores_part_without_a_scalar() {
    check(
        split(Granularity::ScalarIndependent),
        THREE_STORES,
        expect![[r#"
        1 NewStatement
        for
          { S[i0] : n >= 1 and 0 <= i0 < n }
            %2: i64 = mul(A[i0, 0], A[i0, 1])
            x[i0] = %2
            y[i0] = add(%2, 1)
          { S_1[i0] : n >= 1 and 0 <= i0 < n }
            B[i0, 0] = 7
    "#]],
    );
    let swap = "for\n  { S[i] }\n    %x: i64 = x[i]\n    %y: i64 = y[i]\n    x[i] = %y\n    y[i] = %x";
    refuses(split(Granularity::ScalarIndependent), swap);
}

#[test]
fn simplify_removes_overwritten_writes() {
    let text = "for\n  { S[i] }\n    x[i] = mul(y[i], 3)\n  { T[i] }\n    x[i] = 2";
    check(
        simplify,
        text,
        expect![[r#"
        1 OverwrittenWrite, 1 DeadAccess, 1 DeadInstruction, 1 RemovedStatement
        for
          { T[i0] : 0 <= i0 < n }
            x[i0] = 2
    "#]],
    );
    refuses(simplify, &text.replace("x[i] = 2", "x[i] = add(x[i], 2)"));
    refuses(simplify, &text.replace("T[i]", "T[i] : i > 0"));
    refuses(simplify, &text.replace("x[i] = 2", "%c: i1 = icmp.slt(y[i], 0)\n    x[i] = 2 when %c"));
}

#[test]
fn simplify_removes_writes_of_what_the_cell_holds() {
    let text = "for\n  { S[i] }\n    t[] = x[i]\n  { T[i] }\n    x[i + 1] = 1\n  { U[i] }\n    x[i] = t[]";
    check(
        simplify,
        text,
        expect![[r#"
        1 RedundantWrite, 1 DeadAccess, 1 RemovedStatement
        for
          { S[i0] : 0 <= i0 < n }
            t[] = x[i0]
          { T[i0] : 0 <= i0 < n }
            x[i0 + 1] = 1
    "#]],
    );
    refuses(simplify, &text.replace("x[i + 1] = 1", "x[i] = 1\n  { V[i] }\n    y[i] = x[i]"));
}

#[test]
fn simplify_removes_what_never_runs_or_is_never_used() {
    let text = "
for
  { Never[i] : i > n }
    x[i] = 1
  { S[i] }
    %unused: i64 = mul(A[i, 0], 5)
    t[] = add(y[i], 1)
    x[i] = y[i]";
    check(
        simplify,
        text,
        expect![[r#"
        1 EmptyAccess, 3 DeadAccess, 2 DeadInstruction, 1 RemovedStatement
        for
          { S[i0] : 0 <= i0 < n }
            x[i0] = y[i0]
    "#]],
    );
    refuses(simplify, "for\n  { S[i] }\n    t[] = add(y[i], 1)\noutput t");
    refuses(simplify, "array f: f64 [8]\nfor\n  { SetsErrno[i] }\n    %root: f64 = sqrt(f[i])");
}

#[test]
fn simplify_coalesces_writes_of_one_value() {
    let text = "for\n  { S[i] : i < 3 }\n    x[i] = y[i]\n  { T[i] : i >= 3 }\n    x[i] = y[i]";
    check(
        simplify,
        text,
        expect![[r#"
        1 CoalescedWrite, 1 RemovedStatement
        for
          { S[i0] : 0 <= i0 < n }
            x[i0] = y[i0]
    "#]],
    );
    refuses(simplify, &text.replace("i < 3", "i < 4").replace("= y[i]", "= add(x[i], 1)"));
}

const SCALED_ROWS: &str = "
for
  { Scale[i] }
    t[] = mul(x[i], 3)
  for
    { Use[i, j] }
      A[i, j] = add(A[i, j], t[])";

#[test]
fn split_has_the_total_of_a_table_read_it() {
    let text = "
{ Start[] }
  s[] = 0
for
  for
    { S[i, j] }
      %0: i64 = add(A[i, j + 1], A[i + 1, j])
      A[i + 1, j + 1] = %0
      s[] = xor(s[], %0)
{ Keep[] }
  x[0] = s[]";
    let by_default = || split(Granularity::ScalarIndependent);
    check(
        by_default(),
        text,
        expect![[r#"
        1 NewStatement
        { Start[] : n >= 1 }
          s[] = 0
        for
          for
            { S[i0, i1] : n >= 1 and 0 <= i0 < n and 0 <= i1 < n }
              A[i0 + 1, i1 + 1] = add(A[i0, i1 + 1], A[i0 + 1, i1])
            { S_1[i0, i1] : n >= 1 and 0 <= i0 < n and 0 <= i1 < n }
              s[] = xor(s[], A[i0 + 1, i1 + 1])
        { Keep[] : n >= 1 }
          x[0] = s[]
    "#]],
    );
    // LLVM vectorizes this one whole, and the next totals what is in no table.
    refuses(by_default(), &text.replace("A[i + 1, j + 1] =", "B[i, j] ="));
    refuses(by_default(), &text.replace("A[i + 1, j + 1] = %0", "A[i + 1, j + 1] = add(%0, 1)"));
}

#[test]
fn forward_copies_an_operand_tree() {
    check(
        forward,
        SCALED_ROWS,
        expect![[r#"
        1 ForwardedTree, 1 ForwardedLoad, 1 CopiedInstruction
        for
          { Scale[i0] : n >= 1 and 0 <= i0 < n }
            t[] = mul(x[i0], 3)
          for
            { Use[i0, i1] : n >= 1 and 0 <= i0 < n and 0 <= i1 < n }
              A[i0, i1] = add(A[i0, i1], mul(x[i0], 3))
    "#]],
    );
    refuses(forward, &SCALED_ROWS.replace("A[i, j] =", "x[j] ="));
    refuses(forward, &SCALED_ROWS.replace("mul(x[i], 3)", "sdiv(3, x[i])"));
    refuses(forward, &SCALED_ROWS.replace("mul(x[i], 3)", "freeze(x[i])"));
}

#[test]
fn forward_reloads_from_a_cell_that_holds_the_value() {
    let text = "
{ Start[] }
  s[] = x[0]
for
  { Step[i] }
    %next: i64 = add(s[], y[i])
    x[i + 1] = %next
    s[] = %next";
    check(
        forward,
        text,
        expect![[r#"
        1 ForwardedTree, 1 ForwardedLoad
        { Start[] : n >= 1 }
          s[] = x[0]
        for
          { Step[i0] : n >= 1 and 0 <= i0 < n }
            %2: i64 = add(x[i0], y[i0])
            x[i0 + 1] = %2
            s[] = %2
    "#]],
    );
    refuses(forward, &format!("{text}\n  {{ Spoil[i] : i = 3 }}\n    x[i + 1] = 0"));
}

const ROW_SUMS: &str = "
for
  { Clear[i] }
    s[] = 0
  for
    { Add[i, j] }
      s[] = add(mul(s[], 3), A[i, j])
  { Keep[i] }
    x[i] = s[]";

#[test]
fn delicm_maps_an_accumulator_to_its_cell() {
    check(
        delicm,
        ROW_SUMS,
        expect![[r#"
        1 MappedPhi
        for
          { Clear[i0] : n >= 1 and 0 <= i0 < n }
            x[i0] = 0
          for
            { Add[i0, i1] : n >= 1 and 0 <= i0 < n and 0 <= i1 < n }
              x[i0] = add(mul(x[i0], 3), A[i0, i1])
          { Keep[i0] : n >= 1 and 0 <= i0 < n }
            x[i0] = x[i0]
    "#]],
    );
    refuses(delicm, &ROW_SUMS.replace("A[i, j]", "x[j]"));
    refuses(delicm, &ROW_SUMS.replace("x[i] = s[]", "x[i] = add(x[i], s[])"));
    refuses(delicm, &format!("{ROW_SUMS}\noutput s"));
}

#[test]
fn delicm_maps_onto_a_cell_that_holds_the_same_value() {
    let text = ROW_SUMS.replace("s[] = 0", "s[] = x[i]").replace("x[i] = s[]", "x[i] = mul(s[], s[])");
    check(
        delicm,
        &text,
        expect![[r#"
        1 MappedPhi
        for
          { Clear[i0] : n >= 1 and 0 <= i0 < n }
            x[i0] = x[i0]
          for
            { Add[i0, i1] : n >= 1 and 0 <= i0 < n and 0 <= i1 < n }
              x[i0] = add(mul(x[i0], 3), A[i0, i1])
          { Keep[i0] : n >= 1 and 0 <= i0 < n }
            x[i0] = mul(x[i0], x[i0])
    "#]],
    );
}

#[test]
fn delicm_maps_only_the_iterations_that_store() {
    check(
        delicm,
        &ROW_SUMS.replace("Keep[i]", "Keep[i] : i > 2"),
        expect![[r#"
            1 MappedPhi, 1 PartialMapping
            for
              { Clear[i0] : 3 <= i0 < n }
                x[i0] = 0
              { Clear_1[i0] : 0 <= i0 < n and i0 <= 2 }
                s[] = 0
              for
                { Add[i0, i1] : 3 <= i0 < n and 0 <= i1 < n }
                  x[i0] = add(mul(x[i0], 3), A[i0, i1])
                { Add_1[i0, i1] : 0 <= i0 < n and i0 <= 2 and 0 <= i1 < n }
                  s[] = add(mul(s[], 3), A[i0, i1])
              { Keep[i0] : n >= 1 and 3 <= i0 < n }
                x[i0] = x[i0]
        "#]],
    );
}

#[test]
fn delicm_maps_onto_a_cell_that_gets_every_partial_result() {
    let text = "
for
  { Clear[i] }
    s[] = y[i]
  for
    { Add[i, j] }
      %sum: i64 = add(s[], A[i, j])
      x[i] = %sum
      s[] = %sum";
    check(
        delicm,
        text,
        expect![[r#"
        1 MappedPhi
        for
          { Clear[i0] : n >= 1 and 0 <= i0 < n }
            x[i0] = y[i0]
          for
            { Add[i0, i1] : n >= 1 and 0 <= i0 < n and 0 <= i1 < n }
              %2: i64 = add(x[i0], A[i0, i1])
              x[i0] = %2
              x[i0] = %2
    "#]],
    );
    refuses(delicm, &text.replace("x[i] = %sum", "x[i] = add(%sum, 1)"));
}

#[test]
fn delicm_joins_the_scalars_of_one_variable() {
    let text = "
{ Clear[] }
  s[] = 0
for
  { Pass[i] }
    t[] = s[]
  { Add[i] : i > 2 }
    t[] = add(s[], x[i])
  { Join[i] }
    s[] = t[]
output s";
    check(
        delicm,
        text,
        expect![[r#"
        1 CoalescedScalar
        { Clear[] : n >= 1 }
          s[] = 0
        for
          { Pass[i0] : n >= 1 and 0 <= i0 < n }
            s[] = s[]
          { Add[i0] : n >= 1 and 3 <= i0 < n }
            s[] = add(s[], x[i0])
          { Join[i0] : n >= 1 and 0 <= i0 < n }
            s[] = s[]
        output s
    "#]],
    );
    refuses(delicm, &text.replace("    s[] = t[]", "    y[0] = sub(t[], s[])\n    s[] = t[]"));
}

#[test]
fn delicm_keeps_a_copy_that_frees_its_reader() {
    let text = "
{ Seed[] }
  s[] = 1
for
  { Take[i] }
    t[] = s[]
  for
    { Use[i, j] }
      A[i, j] = t[]
  { Step[i] }
    s[] = mul(s[], 3)";
    refuses(delicm, text);
}

const COLUMN_TOTAL: &str = "
for
  for
    { Add[i, j] : j < i }
      x[0] = sub(x[0], A[j, i])";

#[test]
fn detach_gives_each_outer_iteration_an_accumulator() {
    let before = scop(COLUMN_TOTAL);
    let mut after = before.clone();
    let changes = detach(&mut after).unwrap();
    assert_same_results(&before, &after, &[&[1], &[2], &[7]]);
    assert_eq!(check_reductions(&before, &after), Ok(()));
    expect![[r#"
        1 DetachedReduction
        for
          { Add_2[i0] : 1 <= i0 < n }
            part[] = 0
          for
            { Add[i0, i1] : n >= 1 and 0 <= i0 < n and 0 <= i1 < n and i1 < i0 }
              part[] = sub(part[], A[i1, i0])
          { Add_1[i0] : 1 <= i0 < n }
            x[0] = add(x[0], part[])
    "#]]
    .assert_eq(&listing(&changes, &after));

    refuses(detach, &COLUMN_TOTAL.replace("x[0]", "x[i]"));
    refuses(detach, &COLUMN_TOTAL.replace("A[j, i]", "x[j]"));
    let in_floats = "array f: f64 [8]\nfor\n  for\n    { Add[i, j] }\n      f[0] = fadd(f[0], f[i + j + 1])";
    refuses(detach, in_floats);
    assert!(!detach(&mut scop(&in_floats.replace("fadd", "fadd+reassoc"))).unwrap().is_empty());
}

const SCRATCH_ROW: &str = "
for
  for
    { Fill[i, j] }
      x[j] = mul(A[i, j], 3)
  for
    { Drain[i, j] }
      A[i, j] = x[n - 1 - j]";

#[test]
fn expand_gives_each_iteration_its_own_scalar() {
    let frugal = |scop: &mut Scop| expand(scop, Expansion::Frugal);
    check(
        frugal,
        &format!("{ROW_SUMS}\noutput s"),
        expect![[r#"
        1 ExpandedArray
        scratch s_each: i64 [n]
        for
          { Clear[i0] : n >= 1 and 0 <= i0 < n }
            s_each[i0] = 0
          for
            { Add[i0, i1] : n >= 1 and 0 <= i0 < n and 0 <= i1 < n }
              s_each[i0] = add(mul(s_each[i0], 3), A[i0, i1])
            { Add_1[n - 1, n - 1] }
              s[] = s_each[i0]
          { Keep[i0] : n >= 1 and 0 <= i0 < n }
            x[i0] = s_each[i0]
        output s
    "#]],
    );
    refuses(frugal, &ROW_SUMS.replace("Clear[i]", "Clear[i] : i = 0"));
}

#[test]
fn expand_writes_a_scratch_row_back() {
    let frugal = |scop: &mut Scop| expand(scop, Expansion::Frugal);
    check(
        frugal,
        SCRATCH_ROW,
        expect![[r#"
        1 ExpandedArray
        scratch x_each: i64 [n, n]
        for
          for
            { Fill[i0, i1] : n >= 1 and 0 <= i0 < n and 0 <= i1 < n }
              x_each[i0, i1] = mul(A[i0, i1], 3)
            { Fill_1[n - 1, i1] : 0 <= i1 < n }
              x[i1] = x_each[i0, i1]
          for
            { Drain[i0, i1] : n >= 1 and 0 <= i0 < n and 0 <= i1 < n }
              A[i0, i1] = x_each[i0, n - i1 - 1]
    "#]],
    );
    refuses(frugal, &SCRATCH_ROW.replace("x[n - 1 - j]", "x[n - j]"));
}

#[test]
fn only_maximal_expansion_copies_for_a_loop_that_stays_sequential() {
    let text = SCRATCH_ROW.replace("A[i, j] =", "A[i + 1, j] =");
    refuses(|scop| expand(scop, Expansion::Frugal), &text);
    assert_eq!(expand(&mut scop(&text), Expansion::Maximal).unwrap().count(Change::ExpandedArray), 1);
}

#[test]
fn dce_keeps_the_instances_that_feed_a_result() {
    let text = "scratch row: i64 [n + 2]
for
  { Start[i] }
    row[i] = y[i]
for
  { Step[i] : i >= 2 }
    row[i] = mul(row[i - 2], 3)
{ Keep[] : n > 6 }
  x[0] = row[6]";
    check(
        |scop| dce(scop, Liveness::Exact),
        text,
        expect![[r#"
        2 NarrowedStatement
        scratch row: i64 [n + 2]
        for
          { Start[0] : n >= 7 }
            row[i0] = y[i0]
        for
          { Step[6] : n >= 7; Step[i0] : (i0) mod 2 = 0 and n >= 7 and 2 <= i0 <= 4 }
            row[i0] = mul(row[i0 - 2], 3)
        { Keep[] : n >= 7 }
          x[0] = row[6]
    "#]],
    );
    check(
        |scop| dce(scop, Liveness::Simple),
        &ROW_SUMS.replace("x[i]", "x[0]"),
        expect![[r#"
        3 NarrowedStatement
        for
          { Clear[n - 1] }
            s[] = 0
          for
            { Add[n - 1, i1] : 0 <= i1 < n }
              s[] = add(mul(s[], 3), A[i0, i1])
          { Keep[n - 1] }
            x[0] = s[]
    "#]],
    );
    refuses(|scop| dce(scop, Liveness::Exact), ROW_SUMS);
}

#[test]
fn prune_drops_only_what_scalars_pin() {
    let verdict = |text: &str, will_expand| prune(&scop(text), will_expand).unwrap();
    assert_eq!(verdict(THREE_STORES, true), Some(Declined::NothingToReorder));
    assert_eq!(verdict(ROW_SUMS, false), Some(Declined::PinnedByScalars));
    assert_eq!(verdict(&ROW_SUMS.replace("Clear[i]", "Clear[i] : i = 0"), true), Some(Declined::PinnedByScalars));
    assert_eq!(verdict(ROW_SUMS, true), None);
    assert_eq!(verdict(&ROW_SUMS.replace("mul(s[], 3)", "s[]"), false), None);
    assert_eq!(verdict(&ROW_SUMS.replace("s[]", "x[i]"), false), None);
}

#[test]
fn zones_say_when_a_cell_is_live_and_what_it_holds() {
    let scop = scop(
        "for\n  { S[i] }\n    t[] = x[i]\n  { T[i] : i >= 2 }\n    x[i] = 0\n  { U[i] }\n    y[i] = t[]\n  \
         { V[i] : i >= 5 }\n    x[i] = 1",
    );
    let zones = Zones::new(&scop);
    let cell = scop.accesses().next().unwrap().1;
    let (load, _) = scop.accesses().find(|(place, _)| place.statement == 2).unwrap();
    let is = |set: Set, text: &str| set.is_equal(&text.parse().unwrap()).unwrap();
    assert!(is(zones.live(load, cell).unwrap(), "[n] -> { U[i] : 0 <= i < n and i < 5 }"));
    assert!(is(zones.holding(load, cell, load.node).unwrap(), "[n] -> { U[i] : 0 <= i < n and i < 2 }"));
}

#[test]
fn values_are_not_compared_across_other_loops() {
    let scop = parse(include_str!("scops/gauss_seidel.scop"));
    let new = optimized(&scop, &forced(Some(4), false), &avx2());
    let error = conure_passes::check_values(&scop, &new.scop).unwrap_err();
    assert!(error.to_string().starts_with("the loops differ"), "{error}");
}

#[test]
fn a_malformed_scop_is_not_optimized() {
    let mut scop = parse(include_str!("scops/gauss_seidel.scop"));
    scop.statements[0].loops.pop();
    let declined = conure_passes::optimize(&scop, &Default::default(), &avx2()).unwrap_err();
    assert!(declined.to_string().contains("wrong number of dimensions"), "{declined}");
}
