//! Each test hands the checker a right transformation, and wrong ones that differ from it in one point.

mod device;

use super::{CheckError, check_reductions, check_restatement, check_schedule, check_values};
use crate::plan::{self, Origin, Prepared, Scheduled};
use crate::prepare::{Restatement, dense, normalize};
use crate::search::tests::best_loops;
use crate::strategy::steered::plan_for_times;
use crate::{Expansion, Machine, contract, expand, roll};
use conure_polyhedra::{Aff, Map};
use conure_scop_model::dependence::{Dependences, Place, Precision};
use conure_scop_model::op::{Binary, Op};
use conure_scop_model::{LoopKind, Node, NodeKind, RegisterTile, Scop, Storage};

const HEADER: &str = "scop test\ncontext [n] -> { : 8 <= n <= 100000 }\n\
    array A: i64 [*, 8]\narray B: i64 [*, 8]\narray C: i64 [*, 8]\narray x: i64 [8]\nscalar s: i64 phi\n";

/// Iteration `(i, j)` needs `(i - 1, j + 1)`.
const SLANTED: &str = "
for
  for
    [n] -> { S[i, j] : 0 <= i < n and 0 <= j < n }
      A[i + 1, j] = add(A[i, j + 1], 1)";

const PAIR: &str = "
for
  [n] -> { S[i] : 0 <= i < n }
    x[i] = A[i, 0]
  [n] -> { T[i] : 0 <= i < n }
    A[i, 0] = mul(x[i], 2)";

const ROW_SUMS: &str = "
for
  [n] -> { Clear[i] : 0 <= i < n }
    s[] = 0
  for
    [n] -> { Add[i, j] : 0 <= i < n and 0 <= j < n }
      s[] = add(s[], A[i, j])
  [n] -> { Keep[i] : 0 <= i < n }
    x[i] = add(s[], B[i, 0])";

const PRODUCT: &str = "
for
  for
    for
      [n] -> { S[i, j, k] : 0 <= i < n and 0 <= j < n and 0 <= k < n }
        C[i, j] = add(C[i, j], mul(A[i, k], B[k, j]))";

fn parse(statements: &str) -> Scop {
    format!("{HEADER}{statements}").parse().unwrap()
}

fn at_times(scop: &Scop, times: &[&str]) -> Scheduled {
    let times: Vec<Map> = times.iter().map(|time| time.parse().unwrap()).collect();
    let dependences = Dependences::compute(scop, Precision::Value).unwrap();
    let prepared = Prepared::new(scop, &dependences).unwrap();
    plan::apply(&prepared, &plan_for_times(&prepared, &times).unwrap()).unwrap().scheduled
}

fn judge(scop: &Scop, scheduled: &Scheduled) -> Result<(), CheckError> {
    check_schedule(scop, &Dependences::compute(scop, Precision::Value).unwrap(), scheduled)
}

#[track_caller]
fn assert_refused(verdict: Result<(), CheckError>, complaint: &str) {
    assert!(matches!(&verdict, Err(CheckError::Illegal(text)) if text.contains(complaint)), "{verdict:?}");
}

/// Asserts that `right` is accepted, and refused once it is spoilt.
#[track_caller]
fn assert_spoilt(scop: &Scop, right: &Scheduled, complaint: &str, spoil: impl FnOnce(&mut Scheduled)) {
    assert_eq!(judge(scop, right), Ok(()));
    let mut wrong = right.clone();
    spoil(&mut wrong);
    assert_refused(judge(scop, &wrong), complaint);
}

fn claim(scheduled: &mut Scheduled, depth: usize, kind: LoopKind) {
    let id = scheduled.scop.statements[0].loops[depth];
    scheduled.scop.loops[id].kind = kind;
}

fn shift_subscript(scop: &mut Scop, place: Place) {
    let access = scop[place].access_mut().unwrap();
    access.subscripts[0] = (access.affs().unwrap()[0] + 1).into();
}

#[test]
fn a_dependence_must_not_run_backwards() {
    let scop = parse(SLANTED);
    for right in ["[i, j]", "[i, -j]", "[i + j, i]", "[floor(i/4), floor((i + j)/4), i, j]"] {
        assert_eq!(judge(&scop, &at_times(&scop, &[&format!("{{ S[i, j] -> {right} }}")])), Ok(()), "{right}");
    }
    for wrong in ["[j, i]", "[-i, j]", "[i + j, j]", "[floor(i/4), floor(j/4), i, j]"] {
        let scheduled = at_times(&scop, &[&format!("{{ S[i, j] -> {wrong} }}")]);
        assert_refused(judge(&scop, &scheduled), "the dependence on A from S to S runs backwards");
    }
}

#[test]
fn statements_keep_their_order_within_an_iteration() {
    let scop = parse(PAIR);
    let order = |first, second| judge(&scop, &at_times(&scop, &[first, second]));
    assert_eq!(order("{ S[i] -> [0, -i] }", "{ T[i] -> [1, i] }"), Ok(()));
    assert_eq!(order("{ S[i] -> [i, 1] }", "{ T[i] -> [i + 1, 0] }"), Ok(()));
    assert_refused(order("{ S[i] -> [i, 1] }", "{ T[i] -> [i, 0] }"), "from S to T");
    assert_refused(order("{ S[i] -> [i + 1, 0] }", "{ T[i] -> [i, 1] }"), "from S to T");
}

#[test]
fn anti_and_output_dependences_count() {
    for body in ["x[i] = x[i + 1]", "x[0] = A[i, 0]"] {
        let scop = parse(&format!("for\n  [n] -> {{ S[i] : 0 <= i < n }}\n    {body}"));
        assert_refused(judge(&scop, &at_times(&scop, &["{ S[i] -> [-i] }"])), "the dependence on x");
    }
}

#[test]
fn a_parallel_loop_must_carry_nothing() {
    let scop = parse(SLANTED);
    for kind in [LoopKind::Independent, LoopKind::Threads { min_work: 0 }] {
        let mut rows = at_times(&scop, &["{ S[i, j] -> [i, j] }"]);
        claim(&mut rows, 1, kind);
        assert_spoilt(&scop, &rows, "claim to share nothing", |wrong| claim(wrong, 0, kind));
        let diagonals = at_times(&scop, &["{ S[i, j] -> [i + j, i] }"]);
        assert_spoilt(&scop, &diagonals, "claim to share nothing", |wrong| claim(wrong, 1, kind));
    }
}

#[test]
fn a_doacross_loop_must_await_all_that_it_carries() {
    let scop = parse(SLANTED);
    let doacross = |time: &str| {
        let mut scheduled = at_times(&scop, &[&format!("{{ S[i, j] -> {time} }}")]);
        claim(&mut scheduled, 0, LoopKind::Doacross { min_work: 0 });
        claim(&mut scheduled, 1, LoopKind::Stages { gap: 0 });
        scheduled
    };
    assert_refused(judge(&scop, &doacross("[i, j]")), "is not awaited");
    assert_spoilt(&scop, &doacross("[i, i + j]"), "is not awaited", |wrong| claim(wrong, 1, LoopKind::Sequential));
    assert_spoilt(&scop, &doacross("[i, -j]"), "malformed", |wrong| claim(wrong, 0, LoopKind::Sequential));
}

#[test]
fn an_operand_is_packed_only_if_no_store_before_it_may_feed_it() {
    for (other, is_packed) in [("D[i, j]", true), ("A[i + n, j]", false)] {
        let scop = parse(&format!(
            "array D: i64 [*, 8]
for
  [n] -> {{ T[i] : 0 <= i < n }}
    A[i, 0] = 1
for
  for
    for
      [n] -> {{ S[i, j, k] : 0 <= i < n and 0 <= j < n and 0 <= k < n }}
        {other} = add({other}, B[k, j])
        C[i, j] = add(C[i, j], mul(A[i, k], B[k, j]))"
        ));
        let machine = Machine::for_target("x86_64-unknown-linux-gnu", "", "");
        let proposal = best_loops(&scop, &machine);
        assert_eq!(judge(&scop, &proposal.scheduled), Ok(()), "{other}");
        assert_eq!(proposal.actions.contains(&crate::Action::Packed), is_packed, "{other}");
    }
}

/// Judges one loop around `body`, in vectors of four lanes.
fn in_lanes(arrays: &str, body: &str) -> Result<(), CheckError> {
    let scop = parse(&format!("{arrays}for\n  [n] -> {{ S[i] : 0 <= i < n }}\n    {body}"));
    let mut scheduled = at_times(&scop, &["{ S[i] -> [i] }"]);
    claim(&mut scheduled, 0, LoopKind::RegisterTile(RegisterTile { rows: 1, vectors: 1, width: 4 }));
    let (statement, dims) = (&mut scheduled.scop.statements[0], vec![Aff::dim(0) * 4 + Aff::dim(2)]);
    statement.domain = "[n] -> { S[c, 0, lane] : 0 <= lane < 4 and 0 <= 4c + lane < n }".parse().unwrap();
    crate::edit::substitute(&mut statement.body, &dims);
    scheduled.origins[0] = Origin::Instance { statement: 0, dims };
    judge(&scop, &scheduled)
}

#[test]
fn lanes_must_not_depend_on_each_other() {
    assert_eq!(in_lanes("", "x[i + 4] = add(x[i], 1)"), Ok(()));
    assert_refused(in_lanes("", "x[i + 3] = add(x[i], 1)"), "between lanes");
}

#[test]
fn vectors_move_only_what_they_lay_out_as_arrays_do() {
    let with_bits = |bits: u32| in_lanes(&format!("array y: i{bits} [{}]\n", bits.div_ceil(8)), "y[i] = add(y[i], 1)");
    [8, 16, 32, 64].into_iter().for_each(|bits| assert_eq!(with_bits(bits), Ok(())));
    [1, 7, 24, 33, 48].into_iter().for_each(|bits| assert_refused(with_bits(bits), "no vector can hold"));
}

#[test]
fn every_instance_runs_once() {
    let scop = parse(SLANTED);
    let right = at_times(&scop, &["{ S[i, j] -> [i, j] }"]);
    let with_domain = |bounds: &'static str| {
        move |wrong: &mut Scheduled| {
            wrong.scop.statements[0].domain = format!("[n] -> {{ S[i, j] : 0 <= i < n and {bounds} }}").parse().unwrap()
        }
    };
    assert_spoilt(&scop, &right, "never runs", with_domain("0 <= j < n - 1"));
    assert_spoilt(&scop, &right, "or is new", with_domain("0 <= j <= n"));
    assert_spoilt(&scop, &right, "runs twice", |wrong| {
        let mut copy = wrong.scop.statements[0].clone();
        copy.domain = "[n] -> { T[i, j] : 0 <= i < n and 0 <= j < n }".parse().unwrap();
        wrong.scop.statements.push(copy);
        wrong.origins.push(wrong.origins[0].clone());
    });
}

#[test]
fn bodies_stay_what_they_were() {
    let scop = parse(SLANTED);
    let right = at_times(&scop, &["{ S[i, j] -> [i + j, i] }"]);
    for (place, _) in right.scop.accesses() {
        assert_spoilt(&scop, &right, "does not compute", |wrong| shift_subscript(&mut wrong.scop, place));
    }
    assert_spoilt(&scop, &right, "does not compute", |wrong| {
        for node in wrong.scop.statements[0].body.values_mut() {
            if let NodeKind::Apply(op, ..) = &mut node.kind {
                *op = Op::Binary(Binary::Sub);
            }
        }
    });
}

#[test]
fn a_contracted_array_keeps_its_values_within_its_loop() {
    let mut scop = parse(ROW_SUMS);
    expand(&mut scop, Expansion::Frugal).unwrap();
    let copies = scop.arrays.keys().next_back().unwrap();
    let in_strips = [
        "{ Clear[i] -> [floor(i/4), 0, 0, i] }",
        "{ Add[i, j] -> [floor(i/4), 1, j, i] }",
        "{ Keep[i] -> [floor(i/4), 2, 0, i] }",
    ];
    let mut right = at_times(&scop, &in_strips);
    contract::contract(&scop, &Dependences::compute(&scop, Precision::Value).unwrap(), &mut right).unwrap();
    assert_eq!(right.scop.arrays[copies].to_string(), "scratch s_each: i64 [4]");
    assert_spoilt(&scop, &right, "reaches outside s_each", |wrong| {
        wrong.scop.arrays[copies].storage = Storage::Scratch { extents: vec![Aff::constant(3)] };
    });
    assert_spoilt(&scop, &right, "does not compute", |wrong| {
        for (place, _) in right.scop.accesses_to(copies) {
            wrong.scop[place].access_mut().unwrap().subscripts[0] = Aff::default().into();
        }
    });

    let delayed = ["{ Clear[i] -> [i, 0, 0] }", "{ Add[i, j] -> [i, 1, j] }", "{ Keep[i] -> [i + 1, 2, 0] }"];
    assert_spoilt(&scop, &at_times(&scop, &delayed), "claim to share nothing", |wrong| {
        let outermost = wrong.scop.statements[0].loops[0];
        wrong.scop.loops[outermost].locals.push(copies);
    });
}

#[test]
fn a_rolling_buffer_holds_each_row_until_its_last_use() {
    let scop = parse(
        "scratch T: i64 [n + 2, n]
for
  for
    [n] -> { S[i, j] : 0 <= i < n + 2 and 0 <= j < n }
      T[i, j] = A[i, j]
for
  for
    [n] -> { U[i, j] : 0 <= i < n and 0 <= j < n }
      B[i, j] = add(T[i, j], T[i + 2, j])",
    );
    let temporary = scop.arrays.keys().next_back().unwrap();
    let whole = at_times(&scop, &["{ S[i, j] -> [i, 0, j] }", "{ U[i, j] -> [i + 2, 1, j] }"]);
    let mut right = whole.clone();
    roll::roll(&scop, &mut right).unwrap();
    assert_eq!(right.scop.arrays[temporary].to_string(), "scratch T: i64 [4, n]");
    assert_spoilt(&scop, &right, "loses a value", |wrong| {
        wrong.rolling[&temporary].rows = 2;
        for (place, access) in whole.scop.accesses_to(temporary) {
            let row = wrong.rolling[&temporary].place(access.affs().unwrap()[0]);
            wrong.scop[place].access_mut().unwrap().subscripts[0] = row.into();
        }
    });
    assert_spoilt(&scop, &right, "does not compute", |wrong| wrong.rolling[&temporary].rows = 8);
}

#[test]
fn a_packed_buffer_holds_the_operands_that_are_read_from_it() {
    let scop = parse(&PRODUCT.replace("C[i, j] = add(C[i, j],", "C[i, j] = sub(mul(C[i, j], 3),"));
    let machine = Machine::for_target("x86_64", "znver4", "");
    let right = best_loops(&scop, &machine).scheduled;
    let pack = right.origins.iter().position(|origin| matches!(origin, Origin::Pack)).unwrap();
    let (source, _) = right.scop.accesses().find(|(place, _)| place.statement == pack).unwrap();
    assert_spoilt(&scop, &right, "does not compute", |wrong| shift_subscript(&mut wrong.scop, source));
    assert_spoilt(&scop, &right, "was not packed for it", |wrong| {
        let domain = &mut wrong.scop.statements[pack].domain;
        *domain = domain.constrain([Aff::dim(0).at_least(1)]).unwrap();
    });
    assert_spoilt(&scop, &right, "was not packed for it", |wrong| {
        wrong.scop.statements.remove(pack);
        wrong.origins.remove(pack);
    });
}

#[test]
fn a_load_that_feeds_two_buffers_must_be_ready_for_both() {
    for (target, is_legal) in [("B", true), ("A", false)] {
        let scop = parse(&format!(
            "for
  for
    [n] -> {{ S[i, j] : 0 <= i < n and 0 <= j < n }}
      %x: i64 = A[i, j]
      {target}[i + 1, j] = add(mul(%x, 3), mul(%x, 7))"
        ));
        let is_product = |(_, node): &(_, &Node)| matches!(node.kind, NodeKind::Apply(Op::Binary(Binary::Mul), ..));
        let products: Vec<_> = scop.statements[0].body.iter().filter(is_product).map(|(id, _)| id).collect();
        let dependences = Dependences::compute(&scop, Precision::Value).unwrap();
        // Four rows are copied at once for one product, and each row by itself for the other.
        for (early, late) in [(products[0], products[1]), (products[1], products[0])] {
            let plan = format!(
                "tile i1 by 8
                tile i0 by 4
                pack {early} of S into [i0, i1] as a
                run S.a0 {{\nloop i0\nloop i1\n}}
                run S {{
                  loop i0
                  pack {late} of S into [i1] as b
                  run S.b0 {{\nloop i1\n}}
                  run S {{\nloop i1\n}}
                }}"
            );
            let applied = plan::apply(&Prepared::new(&scop, &dependences).unwrap(), &plan.parse().unwrap()).unwrap();
            assert_eq!(judge(&scop, &applied.scheduled).is_ok(), is_legal, "{plan}");
        }
    }
}

#[test]
fn a_snapshot_is_taken_between_the_stores_around_its_load() {
    // Each step reads the first element of `x` once it has updated that.
    let scop = parse(
        "for
  for
    [n] -> { S[k, i] : 0 <= k < n and 0 <= i < n }
      %first: i64 = x[0]
      x[i] = add(mul(x[i], 3), %first)",
    );
    let dependences = Dependences::compute(&scop, Precision::Value).unwrap();
    let judged = |step: &str, in_turn: [&str; 2]| {
        let [first, second] = in_turn;
        let plan = format!(
            "tile i0 by 4
            peel S where [i1 <= 0] as a
            {step} %0 of S.a1 into [i0] as b
            run S.b0, S.a0 {{\nloop i0\nrun {first}\nrun {second}\n}}
            run S.a1 {{\nloop i1\nloop i0\n}}"
        );
        let applied = plan::apply(&Prepared::new(&scop, &dependences).unwrap(), &plan.parse().unwrap()).unwrap();
        judge(&scop, &applied.scheduled)
    };
    assert_eq!(judged("snapshot", ["S.a0", "S.b0"]), Ok(()));
    assert_refused(judged("snapshot", ["S.b0", "S.a0"]), "runs backwards");
    assert_refused(judged("pack", ["S.a0", "S.b0"]), "the dependence on x");

    let too_late = "tile i0 by 4
        peel S where [i1 <= 0] as a
        snapshot %0 of S.a1 into [i0] as b
        run S.a0 {\nloop i0\n}
        run S.b0 {\nloop i0\n}
        run S.a1 {\nloop i1\nloop i0\n}";
    let applied = plan::apply(&Prepared::new(&scop, &dependences).unwrap(), &too_late.parse().unwrap()).unwrap();
    assert_refused(judge(&scop, &applied.scheduled), "runs backwards");
}

/// Judges a SCoP against itself with pieces of its text replaced.
fn judge_edit(text: &str, edits: &[(&str, &str)]) -> Result<(), CheckError> {
    assert!(edits.iter().all(|(old, _)| text.contains(old)));
    let edited = edits.iter().fold(text.to_owned(), |text, (old, new)| text.replace(old, new));
    check_values(&parse(text), &parse(&edited))
}

#[test]
fn a_scalar_may_live_only_in_an_element_that_is_unused() {
    assert_eq!(judge_edit(ROW_SUMS, &[("s[]", "x[i]")]), Ok(()));
    assert!(judge_edit(ROW_SUMS, &[("s[]", "x[0]")]).is_err());
    // An element that is read later, and one that is left changed.
    for element in ["B[i, 0]", "C[i, 0]"] {
        assert_refused(judge_edit(ROW_SUMS, &[("s[]", element)]), "takes the place of another value");
    }
    assert_refused(judge_edit(ROW_SUMS, &[("s[] = 0", "x[i] = 0")]), "takes the place of another value");
}

#[test]
fn a_reload_must_come_before_its_element_is_overwritten() {
    let text = "
for
  [n] -> { Save[i] : 0 <= i < n }
    s[] = mul(x[i], 3)
  [n] -> { Change[i] : 0 <= i < n }
    x[i + 1] = 0
  [n] -> { Use[i] : 0 <= i < n }
    A[i, 0] = s[]";
    let forwarded = [("= s[]", "= mul(x[i], 3)")];
    assert_eq!(judge_edit(text, &forwarded), Ok(()));
    assert_refused(judge_edit(&text.replace("x[i + 1] =", "x[i] ="), &forwarded), "another value");
    assert_refused(judge_edit(text, &[("= s[]", "= mul(x[i], 4)")]), "another value");
}

#[test]
fn only_dead_instances_may_go() {
    let text = "for\n  [n] -> { S[i] : 0 <= i < n }\n    x[0] = A[i, 0]";
    assert_eq!(judge_edit(text, &[("0 <= i < n", "i = n - 1")]), Ok(()));
    assert_refused(judge_edit(text, &[("0 <= i < n", "0 <= i < n - 1")]), "another value");
    assert_refused(judge_edit(ROW_SUMS, &[("0 <= j < n", "0 < j < n")]), "another value");
}

#[test]
fn copies_of_an_expanded_scalar_must_not_collide() {
    let text = "scratch each: i64 [n]
for
  [n] -> { Start[i] : 0 <= i < n }
    each[i] = mul(x[i], x[i])
for
  [n] -> { End[i] : 0 <= i < n }
    A[i, 0] = each[i]";
    assert_eq!(judge_edit(text, &[("each[i]", "each[n - 1 - i]")]), Ok(()));
    assert_refused(judge_edit(text, &[("each[i]", "each[floor(i/2)]")]), "another value");
}

#[test]
fn stores_under_a_condition_stay_as_they_are() {
    let text = "
for
  [n] -> { S[i] : 0 <= i < n }
    %c: i1 = icmp.slt(A[i, 0], 0)
    x[i] = 1 when %c";
    assert_eq!(judge_edit(text, &[]), Ok(()));
    assert_refused(judge_edit(text, &[(" when %c", "")]), "another value");
    assert_refused(judge_edit(text, &[("icmp.slt", "icmp.sle")]), "another value");
    assert_refused(judge_edit(text, &[("0 <= i", "1 <= i")]), "moved or changed");
}

#[test]
fn a_value_that_is_copied_round_a_loop_is_followed() {
    let text = "scalar t: i64 phi
for
  [n] -> { Clear[i] : 0 <= i < n }
    s[] = 0
  for
    [n] -> { Pass[i, j] : 0 <= i < n and 0 <= j < n }
      t[] = s[]
    [n] -> { Add[i, j] : 0 <= j < i < n }
      t[] = add(s[], A[i, j])
    [n] -> { Join[i, j] : 0 <= i < n and 0 <= j < n }
      s[] = t[]
  [n] -> { Keep[i] : 0 <= i < n }
    x[i] = t[]";
    assert_eq!(judge_edit(text, &[("t[]", "s[]")]), Ok(()));
    assert!(judge_edit(text, &[("t[]", "s[]"), ("0 <= j < i", "0 < j < i")]).is_err());
}

#[test]
fn a_detached_reduction_combines_each_term_once() {
    let whole = "
for
  for
    [n] -> { Add[i, j] : 0 <= j < i < n }
      x[0] = sub(x[0], A[i, j])
    [n] -> { Other[i, j] : 0 <= j < i < n }
      B[i, j] = x[j + 1]";
    let detached = "scalar part: i64 phi
for
  [n] -> { Start[i] : 0 < i < n }
    part[] = 0
  for
    [n] -> { Add[i, j] : 0 <= j < i < n }
      part[] = sub(part[], A[i, j])
    [n] -> { Other[i, j] : 0 <= j < i < n }
      B[i, j] = x[j + 1]
  [n] -> { Merge[i] : 0 < i < n }
    x[0] = add(x[0], part[])";
    let judge = |old, new| check_reductions(&parse(&whole.replace(old, new)), &parse(&detached.replace(old, new)));
    assert_eq!(judge("", ""), Ok(()));
    assert_refused(judge("part[] = 0", "part[] = 1"), "does not start empty");
    assert_refused(judge("add(x[0], part[])", "sub(x[0], part[])"), "end merged");
    assert_refused(judge("Merge[i] : 0 <", "Merge[i] : 1 <"), "just where it has terms");
    assert_refused(judge("x[j + 1]", "x[j]"), "used before it is merged");
    assert_refused(judge("x[0] = add(x[0],", "x[n + 1] = add(x[n + 1],"), "another value");
    assert_refused(judge("sub(", "sdiv("), "is no reduction");
}

#[test]
fn a_spent_budget_is_no_verdict() {
    let scop = parse(ROW_SUMS);
    let verdict = conure_polyhedra::budget::with(10, || check_values(&scop, &scop));
    assert_eq!(verdict, Err(CheckError::Undecided(conure_polyhedra::Error::Budget)));
}

/// A SCoP after the edits that come before the scalar passes, with what they claim.
fn restated(old: &Scop) -> (Scop, Restatement) {
    let mut new = old.clone();
    let (assumed, premises) = dense::assume(&mut new).unwrap();
    normalize::settle_stores(&mut new);
    normalize::tidy_domains(&mut new).unwrap();
    let counters = normalize::rebase_counters(&mut new).unwrap();
    let claims = Restatement { counters, assumed, premises };
    assert_eq!(check_restatement(old, &new, &claims), Ok(()));
    (new, claims)
}

#[track_caller]
fn assert_restatement_spoilt(old: &Scop, complaint: &str, spoil: impl FnOnce(&mut Scop, &mut Restatement)) {
    let (mut new, mut claims) = restated(old);
    spoil(&mut new, &mut claims);
    assert_refused(check_restatement(old, &new, &claims), complaint);
}

#[test]
fn normalizing_keeps_each_instance_and_its_work() {
    let old = parse(
        "for
  [n] -> { T[i] : 0 <= i < n }
    x[i] = 0
  for
    [n] -> { S[i, j] : 0 <= i < n and 0 <= j < n - i }
      %c: i1 = icmp.slt(C[i, i + j], 0)
      A[i, i + j] = B[i, i + j]
      A[i, i + j] = 7 when %c",
    );
    let (new, _) = restated(&old);
    assert_eq!(new.accesses().filter(|&(place, _)| new[place].when.is_some()).count(), 0);
    assert!(!new.statements[1].domain.is_equal(&old.statements[1].domain).unwrap());
    assert_restatement_spoilt(&old, "context has grown", |new, _| new.context = "[n] -> { : n >= 0 }".parse().unwrap());
    assert_restatement_spoilt(&old, "T is lost", |new, claims| {
        new.statements.remove(0);
        claims.counters.remove(0);
    });
    assert_restatement_spoilt(&old, "other instances", |new, _| {
        new.statements[1].domain = new.statements[1].domain.constrain([Aff::dim(1).at_least(1)]).unwrap();
    });
    assert_restatement_spoilt(&old, "are reordered", |_, claims| claims.counters[1].reverse());
    assert_restatement_spoilt(&old, "other work", |new, _| {
        let (store, _) = new.accesses().last().unwrap();
        shift_subscript(new, store);
    });
    assert_restatement_spoilt(&old, "other work", |new, _| {
        let is_select = |node: &&mut Node| matches!(node.kind, NodeKind::Apply(Op::Select, ..));
        let select = new.statements[1].body.values_mut().find(is_select).unwrap();
        let NodeKind::Apply(_, _, operands) = &mut select.kind else { unreachable!() };
        operands.swap(1, 2);
    });
}

#[test]
fn only_the_two_arms_of_one_branch_make_a_certain_store() {
    let with = |other: &str| {
        parse(&format!(
            "for
  [n] -> {{ S[i] : 0 <= i < n }}
    %c: i1 = icmp.slt(C[i, 0], 0)
    %d: i1 = {other}
    x[i] = 3 when %c
    x[i] = 7 when %d"
        ))
    };
    let uncertain = |scop: &Scop| scop.accesses().filter(|&(place, _)| scop[place].when.is_some()).count();
    let (both_arms, two_branches) = (with("xor(%c, 1)"), with("xor(%c, icmp.slt(C[i, 1], 0))"));
    let (settled, claims) = restated(&both_arms);
    assert_eq!([uncertain(&settled), uncertain(&restated(&two_branches).0)], [0, 2]);
    assert_refused(check_restatement(&two_branches, &settled, &claims), "other work");
}

#[test]
fn a_test_of_the_data_leaves_the_loops_only_for_the_guard() {
    let old = parse(
        "scalar t: i1 value
for
  for
    [n] -> { Test[i, k] : 0 <= i < n and 0 <= k < n }
      %c: i1 = icmp.ne(A[i, k], 0)
      t[] = %c
    for
      [n] -> { S[i, k, j] : 0 <= i < n and 0 <= k < n and 0 <= j < n }
        %t: i1 = t[]
        C[i, j] = add(C[i, j], B[k, j]) when %t",
    );
    assert_restatement_spoilt(&old, "guard does not test", |_, claims| claims.premises.clear());
    assert_restatement_spoilt(&old, "guard does not test", |_, claims| {
        let tested = &mut claims.premises[0].domain;
        *tested = tested.constrain([Aff::dim(0).at_least(1)]).unwrap();
    });
    assert_restatement_spoilt(&old, "other work", |_, claims| claims.assumed.clear());
}
