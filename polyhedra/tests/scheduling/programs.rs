//! Small random programs, and their instances by enumeration.

use std::collections::BTreeSet;

use conure_polyhedra::{Aff, Constraint, Int, Map, Name, Set, Tuple, UnionMap, UnionSet};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run; `PROPTEST_CASES` asks for more.
pub fn seeded(cases: u32) -> Config {
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { Config::default().cases } else { cases };
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 300, ..Config::default() }
}

/// The values of the parameter `n` that are tried. No coordinate is less than -1 or greater than `n`.
pub const SIZES: [i64; 3] = [0, 2, 5];

pub fn size(n: i64) -> impl Fn(&Name) -> Option<Int> {
    move |_| Some(n.into())
}

/// A statement's name, and coordinates.
pub type Instance = (String, Vec<i64>);

pub fn instance(statement: &Tuple, point: &[Int]) -> Instance {
    (statement.name().unwrap().to_string(), point.iter().map(|value| value.to_i64().unwrap()).collect())
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub domain: Set,
    pub time: Vec<Aff>,
    pub read: Vec<Aff>,
    pub written: Aff,
    pub is_must: bool,
}

fn linear(dims: usize) -> impl Strategy<Value = Aff> {
    let factor = prop_oneof![4 => Just(0i64), 4 => Just(1i64), 2 => -2i64..=3];
    (vec(factor, dims), -2i64..=2, prop::bool::weighted(0.1)).prop_map(|(factors, constant, has_param)| {
        let terms: Aff = factors.into_iter().enumerate().map(|(dim, factor)| Aff::dim(dim) * factor).sum();
        terms + Aff::param("n") * i64::from(has_param) + constant
    })
}

fn quasi_linear(dims: usize) -> impl Strategy<Value = Aff> {
    (linear(dims), 0..12, 2i64..=4).prop_map(|(aff, shape, divisor)| match shape {
        0 => aff.floor_div(divisor),
        1 => aff.modulo(divisor),
        2 => aff.floor_div(divisor) * divisor,
        _ => aff,
    })
}

fn conjunction(dims: usize) -> impl Strategy<Value = Vec<Constraint>> {
    let cut = (quasi_linear(dims), linear(dims), 0..8).prop_map(|(left, right, shape)| match shape {
        0 => left.equals(right),
        1 => left.modulo(2).equals(0),
        2 => left.modulo(3).equals(1),
        _ => left.at_least(right - 1),
    });
    (vec((-1i64..=1, 0i64..=1), dims), vec(cut, 0..=2)).prop_map(|(ends, cuts)| {
        let bounds = ends
            .into_iter()
            .enumerate()
            .map(|(dim, (low, high))| [Aff::dim(dim).at_least(low), Aff::dim(dim).at_most(Aff::param("n") - high)]);
        bounds.flatten().chain(cuts).collect()
    })
}

fn statement(max_dims: usize) -> impl Strategy<Value = Statement> {
    (0..=max_dims).prop_flat_map(|dims| {
        let disjuncts = prop_oneof![4 => vec(conjunction(dims), 1), 1 => vec(conjunction(dims), 2)];
        let parts =
            (disjuncts, vec(quasi_linear(dims), 3), vec(linear(dims), 1..=2), linear(dims), prop::bool::weighted(0.7));
        parts.prop_map(move |(disjuncts, time, read, written, is_must)| {
            let sets = disjuncts
                .into_iter()
                .map(|constraints| Set::from_constraints(Tuple::anonymous(dims), constraints).unwrap());
            Statement { domain: sets.reduce(|a, b| a.union(&b).unwrap()).unwrap(), time, read, written, is_must }
        })
    })
}

/// Statements with arbitrary times, which may tie.
pub fn program(max_dims: usize) -> impl Strategy<Value = Vec<Statement>> {
    vec(statement(max_dims), 1..=3).prop_map(|mut statements| {
        for (index, Statement { domain, .. }) in statements.iter_mut().enumerate() {
            *domain = domain.with_tuple(Tuple::named(format!("S{index}"), domain.dims())).unwrap();
        }
        statements
    })
}

/// Statements in the order of a loop nest that has them in its bodies.
pub fn loop_nest(max_dims: usize) -> impl Strategy<Value = Vec<Statement>> {
    (program(max_dims), 0..=max_dims).prop_map(|(mut statements, shared)| {
        let shared = statements.iter().map(|statement| statement.domain.dims()).fold(shared, usize::min);
        for (index, statement) in statements.iter_mut().enumerate() {
            statement.time = (0..statement.domain.dims()).map(Aff::dim).collect();
            statement.time.insert(shared, Aff::constant(index));
            statement.time.resize(4, Aff::default());
        }
        statements
    })
}

pub fn evaluate(affs: &[Aff], point: &[Int], n: i64) -> Vec<i64> {
    affs.iter().map(|aff| aff.eval(point, &size(n)).unwrap().to_i64().unwrap()).collect()
}

impl Statement {
    pub fn points(&self, n: i64) -> Vec<Vec<Int>> {
        let mut points = vec![Vec::new()];
        for _ in 0..self.domain.dims() {
            points = points
                .iter()
                .flat_map(|point| (-1..=n).map(move |value| [&point[..], &[Int::from(value)]].concat()))
                .collect();
        }
        points.retain(|point| self.domain.contains(point, &size(n)).unwrap());
        points
    }

    pub fn cells(&self, subscript: &Aff) -> Map {
        Map::from_affs(&self.domain, Tuple::named("A", 1), std::slice::from_ref(subscript)).unwrap()
    }

    pub fn reads(&self) -> Map {
        self.read.iter().map(|subscript| self.cells(subscript)).reduce(|a, b| a.union(&b).unwrap()).unwrap()
    }
}

pub fn union(maps: impl Iterator<Item = Map>) -> UnionMap {
    let mut all = UnionMap::new();
    maps.for_each(|map| all.insert(map).unwrap());
    all
}

pub fn domain(statements: &[Statement]) -> UnionSet {
    let mut all = UnionSet::new();
    statements.iter().for_each(|statement| all.insert(statement.domain.clone()).unwrap());
    all
}

pub fn order(statements: &[Statement]) -> UnionMap {
    union(statements.iter().map(|s| Map::from_affs(&s.domain, Tuple::anonymous(s.time.len()), &s.time).unwrap()))
}

/// The pairs of instances in a relation.
pub fn pairs(relation: &UnionMap, statements: &[Statement], n: i64) -> BTreeSet<(Instance, Instance)> {
    let mut found = BTreeSet::new();
    for (from, to) in statements.iter().flat_map(|from| statements.iter().map(move |to| (from, to))) {
        let (source, sink) = (from.domain.tuple(), to.domain.tuple());
        let Some(map) = relation.get(source, sink) else { continue };
        let (conjunctions, sinks) = (map.constraints().unwrap(), to.points(n));
        for (a, b) in from.points(n).iter().flat_map(|a| sinks.iter().map(move |b| (a, b))) {
            let point = [&a[..], b].concat();
            let holds = |c: &Constraint| {
                c.aff.eval(&point, &size(n)).is_some_and(|value| value == 0 || (value > 0 && !c.is_equality))
            };
            if conjunctions.iter().any(|constraints| constraints.iter().all(holds)) {
                found.insert((instance(source, a), instance(sink, b)));
            }
        }
    }
    found
}
