//! Generated loops, run against the order of their schedule.

use std::collections::BTreeMap;

use conure_polyhedra::schedule::{Band, Branch, LoopStyle, Member, Node, Schedule};
use conure_polyhedra::{Aff, Error, PwAff, Set, Tuple, ast, budget};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::programs::*;

pub fn anything() -> Set {
    Set::universe(Tuple::anonymous(0))
}

pub fn trace(loops: &ast::Node, n: i64) -> Vec<Instance> {
    let mut trace = Vec::new();
    loops.run(&size(n), &mut |statement, point| trace.push(instance(statement, point))).unwrap();
    trace
}

fn assert_in_order(loops: &ast::Node, statements: &[Statement], sizes: &[i64]) {
    for &n in sizes {
        let timed = |s: &Statement| {
            s.points(n)
                .iter()
                .map(|point| (instance(s.domain.tuple(), point), evaluate(&s.time, point, n)))
                .collect::<Vec<_>>()
        };
        let mut times: BTreeMap<_, _> = statements.iter().flat_map(timed).collect();
        let ran: Vec<_> = trace(loops, n)
            .iter()
            .map(|who| times.remove(who).unwrap_or_else(|| panic!("{who:?} is extra at {n} in\n{loops}")))
            .collect();
        assert!(times.is_empty(), "{times:?} never run at {n} in\n{loops}");
        assert!(ran.is_sorted(), "out of order at {n} in\n{loops}");
    }
}

/// A band of the statements' times, over a sequence of them.
fn tree(statements: &[Statement], styles: &[LoopStyle]) -> Schedule {
    let member = |(at, &style): (usize, &LoopStyle)| {
        let value = statements.iter().map(|s| PwAff::new(s.domain.tuple().clone(), s.time[at].clone())).collect();
        Member { style, ..Member::new(value) }
    };
    let branches = statements.iter().map(|s| Branch { filter: s.domain.clone().into(), node: Node::Leaf }).collect();
    let band = Band { members: styles.iter().enumerate().map(member).collect(), permutable: true };
    Schedule { domain: domain(statements), root: Node::Band(band, Box::new(Node::Sequence(branches))) }
}

fn style() -> impl Strategy<Value = LoopStyle> {
    prop::sample::select(vec![LoopStyle::Default, LoopStyle::Atomic, LoopStyle::Separate, LoopStyle::Unroll])
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn maps_run_in_order(statements in program(3)) {
        assert_in_order(&ast::from_map(&order(&statements), &anything()).unwrap(), &statements, &SIZES);
    }

    #[test]
    fn trees_run_in_order_in_every_style(mut statements in program(2), styles in vec(style(), 1..=3)) {
        let loops = ast::build(&tree(&statements, &styles), &"[n] -> { : n >= 2 }".parse().unwrap()).unwrap();
        for (index, statement) in statements.iter_mut().enumerate() {
            statement.time.truncate(styles.len());
            statement.time.push(Aff::constant(index));
        }
        assert_in_order(&loops, &statements, &SIZES[1..]);
    }

    #[test]
    fn strided_times_run_in_order(mut statements in program(2), steps in vec((1i64..=2, 0i64..4), 9), step in 2i64..=3) {
        for (time, (factor, offset)) in statements.iter_mut().flat_map(|s| &mut s.time).zip(steps) {
            *time = &*time * (factor * step) + offset;
        }
        assert_in_order(&ast::from_map(&order(&statements), &anything()).unwrap(), &statements, &SIZES);
    }

    #[test]
    fn tiles_run_in_order(mut statements in loop_nest(2), styles in vec(style(), 3), sizes in vec(1u32..=3, 3), isolates: bool) {
        let mut schedule = tree(&statements, &styles);
        if isolates { schedule.tile_and_isolate(&[], &sizes) } else { schedule.tile(&[], &sizes) }.unwrap();
        for statement in &mut statements {
            let tiles: Vec<Aff> = statement.time.iter().zip(&sizes).map(|(time, &size)| time.floor_div(i64::from(size))).collect();
            statement.time.splice(..0, tiles);
        }
        assert_in_order(&ast::build(&schedule, &anything()).unwrap(), &statements, &SIZES);
    }
}

fn code(order: &str) -> String {
    ast::from_map(&order.parse().unwrap(), &anything()).unwrap().to_string()
}

#[test]
fn a_stride_is_a_step_and_a_guard_is_hoisted() {
    let expected = "if (m >= 3)\n  for (long c0 = 1; c0 <= n; c0 += 3)\n    S(c0);\n";
    assert_eq!(code("[n, m] -> { S[i] -> [i] : 0 <= i <= n and i mod 3 = 1 and m > 2 }"), expected);
}

#[test]
fn a_shift_leaves_no_guard_in_the_inner_loop() {
    let expected = "S(0);\nfor (long c0 = 1; c0 <= 9; c0 += 1) {\n  S(c0);\n  T(c0 - 1);\n}\nT(9);\n";
    assert_eq!(code("{ S[i] -> [i, 0] : 0 <= i < 10; T[i] -> [i + 1, 1] : 0 <= i < 10 }"), expected);
}

#[test]
fn statements_that_take_turns_share_an_iteration() {
    let expected = "for (long c0 = 0; c0 <= 98; c0 += 2) {\n  A(floord(c0, 2));\n  B(floord(c0, 2));\n}\n";
    assert_eq!(code("{ B[i] -> [2i + 1] : 0 <= i < 50; A[i] -> [2i] : 0 <= i < 50 }"), expected);
}

/// Whether a test runs in an innermost loop.
fn has_inner_guard(node: &ast::Node, is_in_loop: bool) -> bool {
    fn has_loop(node: &ast::Node) -> bool {
        node.to_string().contains("for (")
    }
    match node {
        ast::Node::Block(parts) => parts.iter().any(|part| has_inner_guard(part, is_in_loop)),
        ast::Node::For(header) => has_inner_guard(&header.body, !has_loop(&header.body)),
        ast::Node::If { then, otherwise, .. } => {
            is_in_loop || [then].into_iter().chain(otherwise).any(|part| has_inner_guard(part, false))
        }
        _ => false,
    }
}

#[test]
fn fused_statements_leave_no_guard_in_an_innermost_loop() {
    for order in [
        "[m, n, p, q] -> { S[i] -> [i, 0] : m <= i <= n; T[i] -> [i, 1] : p <= i <= q }",
        "[n] -> { S[i, j] -> [i, j, 0] : 0 <= i, j < n; T[i] -> [i, i, 1] : 0 <= i < n; U[j] -> [0, j, 2] : 0 <= j < n }",
        "[m, n] -> { S[i, j] -> [i, j] : 0 <= i, j < n and m > 0; T[i, j] -> [i, j] : 0 <= i, j < n and m <= 5 }",
        "[n] -> { S[i, j] -> [4*floor(j/4), 4*floor(i/4), j, i] : 0 <= j < i < n; D[i] -> [4*floor(i/4), 4*floor(i/4), i, i] : 0 <= i < n }",
    ] {
        let loops = ast::from_map(&order.parse().unwrap(), &anything()).unwrap();
        assert!(!has_inner_guard(&loops, false), "{loops}");
    }
}

#[test]
fn printed_names_are_distinct_identifiers_of_c() {
    let expected = "for (long c0_1 = n_; c0_1 <= c0 + int_0; c0_1 += 1)\n  c0_0(c0_1);\n";
    assert_eq!(code("[c0, int, n'] -> { c0[i] -> [i] : n' <= i <= c0 + int }"), expected);
    let loops = ast::from_map(&"{ S[i, x] -> [i, x] : 0 <= i, x < 2 }".parse().unwrap(), &anything()).unwrap();
    let printed =
        ast::Printer::new().counters(["k", "j"]).statement("S", "f(k, p.x, x, \"i\");").print(&loops).unwrap();
    assert!(printed.contains("long k_0 = 0") && printed.contains("f(k, p.x, j, \"i\");"), "{printed}");
}

#[test]
fn a_triangle_has_no_empty_tile() {
    let tiled = code("[n] -> { S[i, j] -> [floor(i/8), floor(j/8), i, j] : 0 <= j <= i < n }");
    assert!(tiled.contains("for (long c1 = 0; c1 <= c0; c1 += 1)") && !tiled.contains("if"), "{tiled}");
}

#[test]
fn a_statement_with_one_iteration_does_not_widen_a_tile() {
    let text = r#"{ domain: "[n] -> { D[a, i, j] : 8a <= j < 8a + 8 and 0 <= i = j < n; U[a, i, j] : 8a <= j < 8a + 8 and 0 <= i < j < n }",
        child: { schedule: "[{ D[a, i, j] -> [(a)]; U[a, i, j] -> [(a)] }, { D[a, i, j] -> [(i)]; U[a, i, j] -> [(i)] },
                             { D[a, i, j] -> [(j)]; U[a, i, j] -> [(j)] }]", options: "{ atomic[x] }" } }"#;
    let code = ast::build(&text.parse().unwrap(), &anything()).unwrap().to_string();
    assert!(code.contains("c2 = max(8 * c0, c1); c2 <= min("), "{code}");
}

#[test]
fn full_tiles_unroll_without_guards() {
    let text = r#"{ domain: "[n] -> { S[i] : 0 <= i < n }", child: { schedule: "[{ S[i] -> [(i)] }]", options: "{ unroll[0] }" } }"#;
    let mut schedule: Schedule = text.parse().unwrap();
    schedule.tile_and_isolate(&[], &[2]).unwrap();
    let code = ast::build(&schedule, &anything()).unwrap().to_string();
    assert!(code.contains("{\n    S(2 * c0);\n    S(2 * c0 + 1);\n  } else"), "{code}");
}

#[test]
fn strides_as_wide_as_their_tiles_keep_their_bounds() {
    let (i, j) = (Aff::dim(0), Aff::dim(1));
    let cases = [
        (
            "S[i, j] : 0 <= i <= n and 0 <= j <= n and i mod 3 = 1 and (i + j) mod 2 = 1",
            vec![i.floor_div(3), j.floor_div(2), i.clone(), j.clone()],
        ),
        (
            "S[i, j, k] : 0 <= i, j, k <= n and j mod 2 = 0",
            vec![&i + &j - Aff::dim(2) * 2, i.floor_div(2), &i + &j * 3],
        ),
    ];
    for (domain, time) in cases {
        let domain = format!("[n] -> {{ {domain} }}").parse().unwrap();
        let statements = [Statement { domain, time, read: Vec::new(), written: Aff::default(), is_must: true }];
        assert_in_order(&ast::from_map(&order(&statements), &anything()).unwrap(), &statements, &SIZES);
    }
}

#[test]
fn a_last_iteration_leaves_the_loop_of_a_tile_its_bounds() {
    for inner in [Aff::dim(0), Aff::dim(0).floor_div(8)] {
        let statements = ["S[i] : 0 <= i < n", "T[i] : i = n - 1"].map(|domain| {
            let (domain, time) =
                (format!("[n] -> {{ {domain} }}").parse().unwrap(), vec![Aff::dim(0).floor_div(64), inner.clone()]);
            Statement { domain, time, read: Vec::new(), written: Aff::default(), is_must: true }
        });
        let code = ast::build(&tree(&statements, &[LoopStyle::Atomic; 2]), &anything()).unwrap().to_string();
        let end = code.lines().find(|line| line.contains("long c1 =")).and_then(|line| line.split(';').nth(1));
        assert!(end.is_some_and(|end| end.contains("c0")), "{code}");
    }
}

#[test]
fn an_endless_loop_and_a_spent_budget_are_errors() {
    assert_eq!(ast::from_map(&"{ S[i] -> [i] : i >= 0 }".parse().unwrap(), &anything()), Err(Error::Unbounded));
    let order = "{ S[i, j] -> [i + j, j] : 0 <= j <= i <= 9 }".parse().unwrap();
    assert_eq!(budget::with(10, || ast::from_map(&order, &anything())), Err(Error::Budget));
}
