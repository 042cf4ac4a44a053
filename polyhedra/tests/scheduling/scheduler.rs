//! Schedules against what they claim.

use std::collections::BTreeSet;

use conure_polyhedra::schedule::Node;
use conure_polyhedra::scheduler::{self, Algorithm, Fusion, FusionFilter, Options, Problem};
use conure_polyhedra::{Error, Int, UnionMap, ast, flow};
use proptest::prelude::*;

use crate::loops::{anything, trace};
use crate::programs::*;

fn point(who: &Instance) -> Vec<Int> {
    who.1.iter().map(|&value| value.into()).collect()
}

/// Follows a dependent pair down the tree until it is ordered.
fn assert_claims(node: &Node, pair: [&Instance; 2], n: i64) {
    let is_about = |tuple: &conure_polyhedra::Tuple, who: &Instance| **tuple.name().unwrap() == *who.0;
    match node {
        Node::Band(band, child) => {
            let mut distances = Vec::new();
            for member in &band.members {
                let value = |who| {
                    member
                        .value
                        .iter()
                        .find(|value| is_about(value.tuple(), who))
                        .unwrap()
                        .as_aff()
                        .unwrap()
                        .eval(&point(who), &size(n))
                };
                distances.push(value(pair[1]).unwrap() - value(pair[0]).unwrap());
                assert!(!member.coincident || distances[distances.len() - 1] == 0, "{pair:?} is not coincident");
            }
            assert!(band.permutable && distances.iter().all(|distance| *distance >= 0), "{pair:?} is reversed");
            if distances.iter().all(Int::is_zero) {
                assert_claims(child, pair, n);
            }
        }
        Node::Sequence(branches) | Node::Set(branches) => {
            let [from, to] = pair.map(|who| {
                branches.iter().position(|branch| branch.filter.iter().any(|set| is_about(set.tuple(), who))).unwrap()
            });
            if from == to {
                assert_claims(&branches[from].node, pair, n);
            } else {
                assert!(from < to && matches!(node, Node::Sequence(_)), "{pair:?} is not in sequence");
            }
        }
        _ => panic!("{pair:?} is left unordered"),
    }
}

fn problem(domain: &str, pairs: &str) -> Problem {
    let pairs: UnionMap = pairs.parse().unwrap();
    Problem { domain: domain.parse().unwrap(), validity: pairs.clone(), proximity: pairs, ..Problem::default() }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn claims_hold(
        statements in loop_nest(2),
        fusion in prop::sample::select(vec![Fusion::Clustered, Fusion::Distribute, Fusion::Maximal]),
        max_coupled in prop::sample::select(vec![1, 24]),
        algorithm in prop::sample::select(vec![Algorithm::Bands, Algorithm::OuterCoincidence, Algorithm::Feautrier]),
    ) {
        let writes = union(statements.iter().map(|s| s.cells(&s.written)));
        let reads = union(statements.iter().map(Statement::reads));
        let conflicts = |sinks, sources| flow::compute(sinks, &UnionMap::new(), sources, &order(&statements)).unwrap().may;
        let validity = conflicts(&reads, &writes).union(&conflicts(&writes, &reads)).unwrap();
        let problem = Problem { domain: domain(&statements), proximity: validity.clone(), coincidence: validity.clone(), validity };
        let mut options = Options::default();
        (options.fusion, options.max_coupled, options.algorithm) = (fusion, max_coupled, algorithm);
        let schedule = scheduler::compute(&problem, &options).unwrap();
        prop_assert!(schedule.to_map().unwrap().iter().all(|times| times.is_injective().unwrap()), "{schedule}");
        let loops = ast::build(&schedule, &anything()).unwrap();
        for n in [2, 5, 9] {
            let ran = trace(&loops, n);
            let all: BTreeSet<Instance> = statements.iter().flat_map(|s| s.points(n).into_iter().map(|point| instance(s.domain.tuple(), &point))).collect();
            prop_assert!(ran.len() == all.len() && ran.into_iter().collect::<BTreeSet<_>>() == all);
            for (source, sink) in pairs(&problem.validity, &statements, n) {
                assert_claims(&schedule.root, [&source, &sink], n);
            }
        }
    }
}

fn rows(problem: &Problem, options: &Options) -> String {
    format!("{:?}", scheduler::band(problem, &[], options).unwrap())
}

#[test]
fn jacobi_is_skewed_and_shifted_whatever_the_sizes() {
    for bounds in ["0 <= t < n and 0 < i < n and n < 2147483648", "0 <= t < 500 and 0 < i < 1999"] {
        let domain = format!("[n] -> {{ S[t, i] : {bounds}; T[t, i] : {bounds} }}");
        let pairs = "{ S[t, i] -> T[t, j] : -1 <= j - i <= 1; T[t, i] -> S[t + 1, j] : -1 <= j - i <= 1 }";
        assert_eq!(rows(&problem(&domain, pairs), &Options::default()), "[[i0, i0], [2i0 + i1, 2i0 + i1 + 1]]");
    }
}

#[test]
fn each_dimension_of_a_stencil_is_skewed_alone() {
    let bounds = "0 <= t < n and 0 <= i < n and 0 <= j < n";
    let near = "(k = i and (l = j - 1 or l = j + 1)) or (l = j and (k = i - 1 or k = i + 1))";
    let pairs =
        format!("{{ S[t, i, j] -> T[u, k, l] : u >= t and ({near}); T[t, i, j] -> S[u, k, l] : u > t and ({near}) }}");
    let problem = problem(&format!("[n] -> {{ S[t, i, j] : {bounds}; T[t, i, j] : {bounds} }}"), &pairs);
    assert_eq!(rows(&problem, &Options::default()), "[[i0, i0], [2i0 + i1, 2i0 + i1 + 1], [2i0 + i2, 2i0 + i2 + 1]]");
}

#[test]
fn lu_has_a_full_band_without_skew() {
    let domain =
        "[n] -> { D[k, i] : 0 <= k < i < n <= 2147483647; U[k, i, j] : 0 <= k < i < n <= 2147483647 and k < j < n }";
    let pairs = "{ D[k, i] -> U[k, i, j]; U[k, i, j] -> U[k + 1, i, j]; U[k, i, k + 1] -> D[k + 1, i];
                   U[k, k + 1, k + 1] -> D[k + 1, i]; U[k, k + 1, j] -> U[k + 1, i, j] }";
    assert_eq!(rows(&problem(domain, pairs), &Options::default()), "[[i0, i0], [i1, i1], [i0, i2]]");
}

#[test]
fn options_steer_the_rows() {
    let square = "{ S[i, j] : 0 <= i < 99 and 0 <= j < 99 }";
    let mut options = Options::default();
    assert_eq!(rows(&problem(square, "{ S[i, j] -> S[i, j - 1] }"), &options), "[[i0], [-i1]]");
    options.negative_coefficients = false;
    assert_eq!(rows(&problem(square, "{ S[i, j] -> S[i, j - 1] }"), &options), "[[i0]]");
    options.stride_one = "{ S[i, j] -> A[j, i] }".parse().unwrap();
    assert_eq!(rows(&problem(square, "{ }"), &options), "[[i1], [i0]]");
}

#[test]
fn a_parameter_is_used_where_nothing_else_works() {
    let problem = problem(
        "[n] -> { S[i] : 0 <= i <= n; T[i] : 0 <= i <= n }",
        "[n] -> { S[i] -> T[n - i]; T[i] -> S[n - i + 1] }",
    );
    assert_eq!(rows(&problem, &Options::default()), "[[i0, n - i0]]");
}

#[test]
fn corners_between_the_integers_do_not_end_the_search() {
    let pairs = "[n] -> { S[i, j] -> S[i, k] : 2k = n - 1 and j < k; S[i, j] -> S[i, k] : 2j = n - 1 and j < k;
        S[i, j] -> S[h, k] : 2k = n + i - h - 1 and i < h; S[i, j] -> S[i + 2j + 1 - n, k] : 2j >= n;
        T[i] -> S[h, k] : 2k = -h - 1 and i < h; T[i] -> S[2 - n, k] : i < 2 - n;
        S[2 - n, j] -> T[h] : h >= 2 - n; S[i, j] -> T[h] : 2j = -i - 1 and i <= h }";
    let mut problem = problem("[n] -> { S[i, j] : 0 <= i <= n and -1 <= j <= n; T[i] : 0 <= i <= n }", pairs);
    problem.coincidence = problem.validity.clone();
    let times = scheduler::compute(&problem, &Options::default()).unwrap().to_map().unwrap();
    assert!(times.iter().all(|map| map.is_injective().unwrap()));
}

#[test]
fn a_cycle_is_an_error() {
    let problem = problem("{ S[i] : 0 <= i < 9; T[i] : 0 <= i < 9 }", "{ S[i] -> T[i]; T[i] -> S[i] }");
    assert!(matches!(scheduler::compute(&problem, &Options::default()), Err(Error::Invalid(_))));
}

#[test]
fn the_work_grows_gently_with_the_statements() {
    for is_iterated in [false, true] {
        let steps = |count: usize| {
            let domain: Vec<String> = (0..count).map(|s| format!("S{s}[t, i] : 0 <= t < n and 0 < i < n")).collect();
            let link =
                |s: usize| format!("S{s}[t, i] -> S{}[t + {}, j] : -1 <= j - i <= 1", (s + 1) % count, (s + 1) / count);
            let pairs: Vec<String> = (0..count - usize::from(!is_iterated)).map(link).collect();
            let problem =
                problem(&format!("[n] -> {{ {} }}", domain.join("; ")), &format!("{{ {} }}", pairs.join("; ")));
            conure_polyhedra::budget::with(u64::MAX, || {
                scheduler::compute(&problem, &Options::default()).unwrap();
                conure_polyhedra::budget::used()
            })
        };
        assert!(steps(300) <= 30 * steps(30));
    }
}

#[test]
fn a_context_takes_away_the_pairs_that_it_excludes() {
    let cycle = problem("[n] -> { S[i] : 0 <= i < 9 }", "[n] -> { S[i] -> S[i + 1]; S[i] -> S[i - 1] : n < 0 }");
    let mut options = Options::default();
    assert!(scheduler::compute(&cycle, &options).is_err());
    options.context = Some("[n] -> { : n >= 0 }".parse().unwrap());
    assert!(scheduler::compute(&cycle, &options).is_ok());
}

#[test]
fn a_filter_keeps_clusters_apart() {
    let chain = problem("{ S[i] : 0 <= i < 9; T[i] : 0 <= i < 9 }", "{ S[i] -> T[i] }");
    let mut options = Options::default();
    assert!(matches!(scheduler::compute(&chain, &options).unwrap().root, Node::Band(..)));
    options.fusion_filter = Some(FusionFilter::new(|first, _| *first != "{ S[i] }".parse().unwrap()));
    assert!(matches!(scheduler::compute(&chain, &options).unwrap().root, Node::Sequence(_)));
}

#[test]
fn false_dependences_bind_only_where_live_ranges_leave_an_iteration() {
    // `D` defines a scalar that `U` uses, and each `U` must come before the next `D` overwrites it.
    let domain = "{ D[i, j] : 0 <= i, j < 9; U[i, j] : 0 <= i, j < 9 }";
    let overwrites: UnionMap = "{ U[i, j] -> D[i, j + 1]; U[i, 8] -> D[i + 1, 0] }".parse().unwrap();
    let local = problem(domain, "{ D[i, j] -> U[i, j] }");
    let mut options = Options::default();
    (options.conditional_validity, options.condition) = (overwrites.clone(), local.validity.clone());
    let width = |options: &Options| match scheduler::compute(&local, options).unwrap().root {
        Node::Band(band, _) => band.members.len(),
        _ => 0,
    };
    assert_eq!(width(&options), 2);
    options.condition = options.condition.union(&"{ D[i, 0] -> U[i, 1] }".parse().unwrap()).unwrap();
    let tree = scheduler::compute(&Problem { coincidence: overwrites, ..local.clone() }, &options).unwrap();
    assert_claims(&tree.root, [&("U".into(), vec![3, 8]), &("D".into(), vec![4, 0])], 0);
}
