//! The ranking, with strategies of the tests' choice.

use super::ranking::{Candidate, Ranking};
use crate::plan::{self, Applied, Prepared};
use crate::strategy::{Context, Draft, GENERAL, Strategies, Strategy, example};
use crate::{Machine, Options, check, target};
use conure_scop_model::Scop;
use conure_scop_model::dependence::{Dependences, Precision};
use std::cell::Cell;

const PRODUCT: &str = "scop product
context [n] -> { : 0 <= n <= 100000000 }
array A: f64 [*, 8]
array B: f64 [*, 8]
array C: f64 [*, 8]
for
  for
    for
      [n] -> { S[i, j, k] : 0 <= i < n and 0 <= j < n and 0 <= k < n }
        C[i, j] = llvm.fmuladd(A[i, k], B[k, j], C[i, j])";

/// The best plan of these strategies, and its loops, which have passed the checker.
fn ranked(
    scop: &Scop,
    machine: &Machine,
    strategies: &[&dyn Strategy],
    excluded: &[&'static str],
) -> (Candidate, Applied) {
    let dependences = Dependences::compute(scop, Precision::Value).unwrap();
    let prepared = Prepared::new(scop, &dependences).unwrap();
    let context = Context {
        scop,
        dependences: prepared.dependences,
        options: &Options::default(),
        machine,
        ideal_cycles: target::ideal_cycles(&prepared, machine),
    };
    let strategies = Strategies { for_components: strategies, ..GENERAL };
    let ranking = Ranking { context, strategies, excluded, at_work: Cell::new(None) };
    let best = ranking.best(&prepared, |whole| Ok(Draft::open(whole))).unwrap().unwrap();
    let applied = plan::apply(&prepared, &best.plan).unwrap();
    check::check_schedule(scop, &dependences, &applied.scheduled).unwrap();
    (best, applied)
}

pub(crate) fn best_loops(scop: &Scop, machine: &Machine) -> Applied {
    ranked(scop, machine, GENERAL.for_components, &[]).1
}

#[test]
fn the_runner_up_does_without_the_strategy_that_won() {
    let (scop, machine): (Scop, _) = (PRODUCT.parse().unwrap(), Machine::default());
    let (best, _) = ranked(&scop, &machine, GENERAL.for_components, &[]);
    let (runner_up, _) = ranked(&scop, &machine, GENERAL.for_components, &[best.owner.unwrap()]);
    assert!(best.plan.to_string().contains("pack") && !runner_up.plan.to_string().contains("pack"));
    assert!(runner_up.plan.to_string().contains("register-tile") && runner_up.cycles > best.cycles);
}

#[test]
fn the_strategy_in_the_contributors_guide_takes_part() {
    let source = include_str!("../strategy/example.rs");
    assert!(include_str!("../../../CONTRIBUTING.md").contains(source));
    let text = "scop copy\ncontext [n] -> { : 0 <= n <= 100000000 }\narray x: f64 [8]\narray y: f64 [8]\n\
        for\n  [n] -> { S[i] : 0 <= i < n }\n    y[i] = x[i]";
    let strategies = [&[&example::Strips as &dyn Strategy], GENERAL.for_components].concat();
    let (best, _) = ranked(&text.parse().unwrap(), &Machine::default(), &strategies, &[]);
    assert!(best.plan.to_string().starts_with("L0: tile i0 by 64\n"), "{}", best.plan);
}
