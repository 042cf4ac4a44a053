//! Writes the steps of a guard, each after the definitions that it needs.

use crate::guard::evidence::Stage;
use crate::guard::{Assumption, Formula, Guard, InvariantId, Step};
use crate::model::facts::Invariants;
use indexmap::IndexMap;
use std::collections::BTreeSet;

/// A guard being written. Invariants get new numbers, as many are never needed.
#[derive(Default)]
pub struct Writer {
    pub(super) guard: Guard,
    /// The invariants that may trap and are not defined yet.
    pub(super) risky: BTreeSet<InvariantId>,
    pub(super) numbers: IndexMap<InvariantId, InvariantId>,
    /// Each test so far, with what it became.
    pub(super) tests: IndexMap<Formula, Formula>,
    pub(super) stages: Vec<Stage>,
}

impl Writer {
    pub fn into_guard(self) -> Guard {
        self.guard
    }

    /// Whether an invariant is defined, or can be without any risk.
    pub fn is_ready(&self, invariants: &Invariants, id: InvariantId) -> bool {
        self.are_ready(invariants, [id])
    }

    pub fn are_ready(&self, invariants: &Invariants, ids: impl IntoIterator<Item = InvariantId>) -> bool {
        ids.into_iter().all(|id| {
            self.numbers.contains_key(&id)
                || !self.risky.contains(&id) && self.are_ready(invariants, invariants[id].definition.inputs())
        })
    }

    /// The new number of an invariant, which is defined here unless it has been.
    pub fn define(&mut self, invariants: &Invariants, id: InvariantId) -> InvariantId {
        if let Some(&number) = self.numbers.get(&id) {
            return number;
        }
        let mut definition = invariants[id].definition.clone();
        definition.map_inputs(&mut |input| self.define(invariants, input));
        let number = self.guard.invariants.push(invariants[id].ty);
        self.guard.steps.push(Step::Define(number, definition));
        self.numbers.insert(id, number);
        self.risky.remove(&id);
        number
    }

    pub fn write(&mut self, invariants: &Invariants, mut step: Step) {
        step.map_inputs(&mut |id| self.define(invariants, id));
        self.guard.steps.push(step);
    }

    /// Writes a test unless it has been, and returns it in the new numbers.
    pub fn require(&mut self, invariants: &Invariants, test: &Formula, assumption: &Assumption) -> Formula {
        if !self.tests.contains_key(test) {
            let mut written = test.clone();
            written.map_inputs(&mut |id| self.define(invariants, id));
            self.guard.steps.push(Step::Require(written.clone(), assumption.clone()));
            self.tests.insert(test.clone(), written);
        }
        self.tests[test].clone()
    }
}
