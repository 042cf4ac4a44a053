//! Dataflow against a replay of the accesses.

use std::collections::BTreeSet;

use conure_polyhedra::flow::{self, Access};
use conure_polyhedra::{Int, Map, UnionMap};
use proptest::prelude::*;

use crate::programs::*;

type Pairs = BTreeSet<(Instance, Instance)>;

/// The must and may dependences by their definition, and the reads with their elements that have no must-source.
fn replay(statements: &[Statement], n: i64) -> (Pairs, Pairs, BTreeSet<(Instance, i64)>) {
    let (mut reads, mut writes) = (Vec::new(), Vec::new());
    for statement in statements {
        for point in statement.points(n) {
            let (who, time) = (instance(statement.domain.tuple(), &point), evaluate(&statement.time, &point, n));
            reads
                .extend(evaluate(&statement.read, &point, n).into_iter().map(|cell| (who.clone(), time.clone(), cell)));
            writes.push((
                who,
                time,
                evaluate(std::slice::from_ref(&statement.written), &point, n)[0],
                statement.is_must,
            ));
        }
    }
    let (mut must, mut may, mut unwritten) = (Pairs::new(), Pairs::new(), BTreeSet::new());
    for (sink, now, cell) in reads {
        let earlier = || writes.iter().filter(|write| write.2 == cell && write.1 < now);
        let last = earlier().filter(|write| write.3).map(|write| &write.1).max();
        let sources: Vec<_> =
            earlier().filter(|write| if write.3 { Some(&write.1) == last } else { Some(&write.1) >= last }).collect();
        may.extend(sources.iter().map(|write| (write.0.clone(), sink.clone())));
        if last.is_none() {
            unwritten.insert((sink, cell));
        } else if let [only] = sources[..] {
            must.insert((only.0.clone(), sink));
        }
    }
    (must, may, unwritten)
}

fn check(statements: &[Statement]) {
    let writes = |is_must| union(statements.iter().filter(|s| s.is_must == is_must).map(|s| s.cells(&s.written)));
    let reads = union(statements.iter().map(Statement::reads));
    let found = flow::compute(&reads, &writes(true), &writes(false), &order(statements)).unwrap();
    let cells: Vec<Map> = statements.iter().map(|s| s.cells(&s.written)).collect();
    let sources: Vec<Access> =
        statements.iter().zip(&cells).map(|(s, cells)| Access { cells, time: &s.time, is_must: s.is_must }).collect();
    let by_access = union(statements.iter().flat_map(|s| {
        let sink = Access { cells: &s.reads(), time: &s.time, is_must: true };
        flow::last_sources(&sink, &sources).unwrap().from.into_iter().map(|(_, map)| map.reverse())
    }));
    let accesses = flow::Accesses { sinks: reads, must: writes(true), may: writes(false), ..Default::default() };
    let by_element = accesses.by_element(&order(statements)).unwrap().may.range_factor_domain().unwrap();
    for n in SIZES {
        let (must, may, unwritten) = replay(statements, n);
        assert_eq!(pairs(&found.must, statements, n), must);
        assert_eq!(pairs(&found.may, statements, n), may);
        assert_eq!(pairs(&by_element, statements, n), may);
        assert_eq!(pairs(&by_access, statements, n), may);
        for (statement, point) in statements.iter().flat_map(|s| s.points(n).into_iter().map(move |point| (s, point))) {
            let tuple = statement.domain.tuple();
            let map = found.no_source.iter().find(|map| map.domain_tuple() == tuple);
            for cell in evaluate(&statement.read, &point, n) {
                let is_listed = map.is_some_and(|map| {
                    map.wrap().contains(&[&point[..], &[Int::from(cell)]].concat(), &size(n)).unwrap()
                });
                assert_eq!(is_listed, unwritten.contains(&(instance(tuple, &point), cell)));
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn sources_in_loop_nests(statements in loop_nest(2)) {
        check(&statements);
    }

    #[test]
    fn sources_under_any_times(statements in program(1)) {
        check(&statements);
    }
}

fn assert_sources(reads: &str, writes: &str, order: &str, expected: &str) {
    let [reads, writes, order, expected] =
        [reads, writes, order, expected].map(|text| text.parse::<UnionMap>().unwrap());
    let found = flow::compute(&reads, &writes, &UnionMap::new(), &order).unwrap();
    assert!(found.must.is_equal(&expected).unwrap(), "{}", found.must);
}

#[test]
fn a_flat_subscript_that_overruns_its_row_reaches_the_next() {
    assert_sources(
        "{ T[i, j] -> A[10i + j + 1] : 0 <= i < 10 and 0 <= j < 10 }",
        "{ S[i, j] -> A[10i + j] : 0 <= i < 10 and 0 <= j < 10 }",
        "{ S[i, j] -> [0, i, j]; T[i, j] -> [1, i, j] }",
        "{ S[i, j] -> T[i, j - 1] : 0 <= i < 10 and 0 < j < 10; S[i, 0] -> T[i - 1, 9] : 0 < i < 10 }",
    );
}

#[test]
fn an_access_may_touch_many_elements() {
    assert_sources(
        "{ T[] -> A[k] : 0 <= k < 6 }",
        "{ S[i] -> A[k] : 0 <= i < 9 and i <= k <= i + 3 }",
        "{ S[i] -> [0, -i]; T[] -> [1, 0] }",
        "{ S[i] -> T[] : 0 <= i <= 2 }",
    );
}

#[test]
fn a_may_source_that_ties_with_the_last_must_source_makes_both_uncertain() {
    let [sinks, must, may, order] = [
        "{ Use[i] -> A[i] : 0 <= i < 4 }",
        "{ Sure[i] -> A[i] }",
        "{ Maybe[i] -> A[i] : i < 2; Sure[i] -> A[i] }",
        "{ Sure[i] -> [0, i]; Maybe[i] -> [0, i]; Use[i] -> [1, i] }",
    ]
    .map(|text| text.parse::<UnionMap>().unwrap());
    let found = flow::compute(&sinks, &must, &may, &order).unwrap();
    assert_eq!(found.may, "{ Sure[i] -> Use[i] : 0 <= i < 4; Maybe[i] -> Use[i] : 0 <= i < 2 }".parse().unwrap());
    assert_eq!(found.must, "{ Sure[i] -> Use[i] : 2 <= i < 4 }".parse().unwrap());
}
