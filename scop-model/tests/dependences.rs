//! Dependences against their definition, and the queries on them.

use conure_polyhedra::Int;
use conure_scop_model::dependence::{Dependences, Kind, Parallelism, Place, Precision, Reduction};
use conure_scop_model::{LoopId, Scop};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::collections::HashSet;

const N: i64 = 4;

fn parse(statements: &str) -> Scop {
    let header = "scop test\ncontext [n] -> { : 1 <= n <= 1000 }\n\
        array A: i64 [*, 8]\narray x: i64 [8]\narray f: f64 [8]\narray g: f64 [8]\n";
    format!("{header}{statements}").parse().unwrap()
}

fn square(body: &str) -> Scop {
    parse(&format!("for\n for\n  [n] -> {{ S[i, j] : 0 <= i < n and 0 <= j < n }}\n{body}"))
}

/// An access in one instance.
type Event = (Place, Vec<Int>);

/// The dependences at size [`N`], found by listing every access in the order in which it runs.
fn by_definition(scop: &Scop, precision: Precision) -> HashSet<(Kind, Event, Event)> {
    let size = |_: &_| Some(Int::from(N));
    let mut trace = Vec::new();
    for (place, access) in scop.accesses() {
        for point in scop.statements[place.statement].domain.points(&size).unwrap() {
            let point = point.unwrap();
            let at = |aff: &conure_polyhedra::Aff| aff.eval(&point, &size).unwrap();
            let time: Vec<Int> = scop.time(place.statement).iter().map(at).collect();
            let cell: Vec<Int> = access.affs().unwrap().into_iter().map(at).collect();
            trace.push(((time, place.node), (access.array, cell), (place, point)));
        }
    }
    trace.sort();
    let mut found = HashSet::new();
    for (at, (_, cell, source)) in trace.iter().enumerate() {
        for (_, _, sink) in trace[at + 1..].iter().filter(|(_, other, _)| other == cell) {
            let kind = match (scop[source.0].is_store(), scop[sink.0].is_store()) {
                (false, false) => continue,
                (true, false) => Kind::Flow,
                (false, true) => Kind::Anti,
                (true, true) => Kind::Output,
            };
            if (source.0.statement, &source.1) != (sink.0.statement, &sink.1) {
                found.insert((kind, source.clone(), sink.clone()));
            }
            if precision == Precision::Value && scop[sink.0].is_store() && scop[sink.0].when.is_none() {
                break;
            }
        }
    }
    found
}

fn computed(scop: &Scop, precision: Precision) -> HashSet<(Kind, Event, Event)> {
    let mut found = HashSet::new();
    for dependence in Dependences::compute(scop, precision).unwrap().iter() {
        for point in dependence.pairs.wrap().points(&|_| Some(Int::from(N))).unwrap() {
            let mut source = point.unwrap();
            let sink = source.split_off(dependence.pairs.domain_tuple().len());
            found.insert((dependence.kind, (dependence.source, source), (dependence.sink, sink)));
        }
    }
    found
}

fn body(inner: &'static str) -> impl Strategy<Value = String> {
    let subscript = || (-1..=2, -1..=1, 0..=1).prop_map(move |(a, b, c)| format!("{a} * i + {b} * {inner} + {c}"));
    let cell = || {
        let in_matrix = (subscript(), subscript()).prop_map(|(row, column)| format!("A[{row}, {column}]"));
        prop_oneof![in_matrix, subscript().prop_map(|at| format!("x[{at}]"))]
    };
    (cell(), cell(), cell(), prop::bool::weighted(0.2)).prop_map(|(target, left, right, is_uncertain)| {
        let condition = if is_uncertain { " when %c" } else { "" };
        format!("%c: i1 = icmp.slt({left}, 0)\n{target} = {right}{condition}")
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(60) })]

    #[test]
    fn dependences_match_their_definition(first in body("n"), second in body("j"), third in body("j")) {
        let scop = parse(&format!(
            "for\n [n] -> {{ S[i] : 0 <= i < n }}\n{first}\n for\n  [n] -> {{ T[i, j] : 0 <= j <= i < n }}\n{second}\n\
             for\n for\n  [n] -> {{ U[i, j] : 0 <= i < n and 0 <= j < 3 }}\n{third}"
        ));
        for precision in [Precision::Value, Precision::Memory] {
            prop_assert_eq!(computed(&scop, precision), by_definition(&scop, precision));
        }
        let printed = scop.to_string().parse::<Scop>().unwrap().to_string();
        prop_assert_eq!(printed.parse::<Scop>().unwrap().to_string(), printed);
    }
}

#[test]
fn a_loop_is_parallel_reduction_parallel_or_has_a_distance() {
    use Parallelism::*;
    let carried = |distance: i64| Carried(distance.into());
    for (body, expected) in [
        ("A[i, j] = add(A[i, j], 1)", [Parallel, Parallel]),
        ("A[i + 2, j] = A[i, j + 1]", [carried(2), Parallel]),
        ("A[i, j] = add(A[i, j + 3], A[i, j + 5])", [Parallel, carried(3)]),
        ("x[i] = add(x[i], A[i, j])", [Parallel, ReductionParallel]),
        ("x[0] = llvm.smax(A[i, j], x[0])", [ReductionParallel, ReductionParallel]),
        ("x[0] = add(x[0], x[j])", [carried(1), carried(1)]),
        ("f[i] = fadd(f[i], g[j])", [Parallel, carried(1)]),
        ("f[i] = fadd+reassoc(f[i], g[j])", [Parallel, ReductionParallel]),
    ] {
        let scop = square(body);
        let dependences = Dependences::compute(&scop, Precision::Value).unwrap();
        assert_eq!([0, 1].map(|id| dependences.parallelism(&scop, LoopId::from_u32(id)).unwrap()), expected, "{body}");
    }
}

#[test]
fn only_chains_of_one_relaxed_operator_are_reductions() {
    for (body, is_reduction) in [
        ("x[i] = sub(add(A[i, j], x[i]), 3)", true),
        ("x[i] = xor(x[i], A[i, j])", true),
        ("f[i] = llvm.fmuladd+reassoc(g[j], g[i], f[i])", true),
        ("f[i] = llvm.fmuladd+reassoc(g[j], f[i], g[i])", false),
        ("f[i] = fadd(fadd+reassoc(f[i], g[j]), 1.0)", false),
        ("x[i] = sub(A[i, j], x[i])", false),
        ("x[i] = add(mul(x[i], 3), A[i, j])", false),
        ("x[i] = add(x[j], A[i, j])", false),
        ("%old: i64 = x[i]\nx[i] = add(%old, %old)", false),
        ("%new: i64 = add(x[i], 1)\nx[i] = %new\nA[i, j] = %new", false),
    ] {
        assert_eq!(Reduction::of(&square(body).statements[0]).len(), usize::from(is_reduction), "{body}");
    }
}

#[test]
fn dependences_are_listed_by_statement_array_and_access() {
    let scop = parse(
        "for\n [n] -> { S[i] : 0 <= i < n }\nx[i] = A[i, 0]\n [n] -> { T[i] : 0 <= i < n }\nA[i, 0] = x[i]\n \
         [n] -> { U[i] : 0 <= i < n }\nf[i + 1] = f[i]",
    );
    let dependences = Dependences::compute(&scop, Precision::Value).unwrap();
    let (first_load, access) = scop.accesses().next().unwrap();
    assert_eq!([0, 1, 2].map(|statement| dependences.of_statement(statement).count()), [2, 2, 1]);
    assert_eq!(dependences.of_array(access.array).map(|own| own.kind).collect::<Vec<_>>(), [Kind::Anti]);
    assert_eq!(dependences.of_access(first_load).map(|own| own.sink.statement).collect::<Vec<_>>(), [1]);
    let flows = "[n] -> { S[i] -> T[i] : 0 <= i < n; U[i] -> U[i + 1] : 0 <= i < n - 1 }".parse().unwrap();
    assert!(dependences.relation(|own| own.kind == Kind::Flow).unwrap().is_equal(&flows).unwrap());
}

#[test]
fn a_text_that_is_no_scop_is_refused_at_its_line() {
    for (text, complaint) in [
        ("array A: i65 [8]", "line 1: `i65` is no type"),
        ("scalar s: i8 phi\n{ S[] }\n  t[] = 1", "line 3: no array is called `t`"),
        ("array A: i8 [1]\nfor\n { S[i] }\n  A[i * i] = 1", "line 4: `i * i` is not affine"),
        ("context [n] -> { : n > 0 }\ncontext { : }", "line 2: there is one context"),
        ("for\n{ S[i] }", "line 2: a domain has a dimension per loop"),
    ] {
        let error = text.parse::<Scop>().unwrap_err().to_string();
        assert!(error.starts_with(complaint), "{error}");
    }
}
