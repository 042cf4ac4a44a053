//! Run-time strides and steps that are nearly always 1 or 2. A model is for one [`Guess`] at them, and a region may get several.

use super::state::{Evolution, Mode};
use crate::guard::{AssumptionKind, InvariantId};
use crate::ir::ValueId;
use crate::ir::reachable;
use crate::model::algebra::{Condition, Poly, Var};
use crate::model::failure::Built;

/// What a model takes the strides of views and the steps of windows to be. Its guard tests that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Guess {
    /// The last stride of a view is one element, a Fortran array starts at one, and a window moves by one.
    #[default]
    Unit,
    /// Likewise, but a window moves by two.
    Double,
    /// They are anything else.
    Nothing,
}

impl Evolution<'_> {
    /// Whether a symbol is a value of the program that no trip count grows with.
    pub fn may_be_step(&self, id: InvariantId) -> bool {
        // Both ends of a section may move by a step, which then cancels.
        let is_in_trips = || {
            let mut levels = self.graph.levels().values().skip(1);
            let is_part = |var: &Var| matches!(*var, Var::Symbol(symbol) if self.is_made_of(symbol, id));
            levels.any(|level| level.trips.as_ref().is_none_or(|trips| trips.last.any(&mut { is_part })))
        };
        let is_size =
            self.facts.invariants[id].origin.is_none_or(|value| self.survey.bounds_a_loop(value) && is_in_trips());
        !is_size && !self.facts.is_rewritten(id)
    }

    /// Whether some trip count is a quotient by a symbol.
    pub fn divides_trips(&self, id: InvariantId) -> bool {
        self.facts.invariants[id].origin.is_some_and(|value| self.survey.divides_a_size(value))
    }

    fn is_made_of(&self, whole: InvariantId, part: InvariantId) -> bool {
        reachable([whole], |id| self.facts.invariants[id].definition.inputs()).contains(&part)
    }

    /// Guesses how far a window moves.
    pub fn guess_step(&mut self, id: InvariantId) -> Built<()> {
        self.other_guesses = &[Guess::Double, Guess::Nothing];
        match self.guess {
            Guess::Unit => self.rewrite(id, Poly::constant(1), AssumptionKind::UnitStride),
            Guess::Double => self.rewrite(id, Poly::constant(2), AssumptionKind::UnitStride),
            Guess::Nothing => {
                self.free_steps.push(id);
                Ok(())
            }
        }
    }

    /// Guesses that a stride in elements, or a lower bound, is one.
    pub fn guess_one(&mut self, id: InvariantId) -> Built<()> {
        if self.other_guesses.is_empty() {
            self.other_guesses = &[Guess::Nothing];
        }
        match self.guess {
            Guess::Unit | Guess::Double => self.rewrite(id, Poly::constant(1), AssumptionKind::UnitStride),
            Guess::Nothing => {
                self.free_ones.push(id);
                Ok(())
            }
        }
    }

    /// Guesses that an iterator over rows is not part of the way through its first. `phi` is where each row starts.
    pub(super) fn guess_fresh_start(&mut self, phi: ValueId, start: &Poly) -> Built<bool> {
        let Some(&Var::Symbol(id)) = start.as_var() else { return Ok(false) };
        if self.mode == Mode::Free || self.guess == Guess::Nothing || !self.survey.bounds_a_loop(phi) {
            return Ok(false);
        }
        if self.other_guesses.is_empty() {
            self.other_guesses = &[Guess::Nothing];
        }
        self.rewrite(id, Poly::default(), AssumptionKind::SameValue).map(|()| true)
    }

    /// Leaves the values that other models guess to them. Where they choose the original it is the faster, as LLVM too has a
    /// version for a step of one, which this model does not know of.
    pub fn leave_guessed_values(&mut self) -> Built<()> {
        if self.free_steps.is_empty() && self.free_ones.is_empty() {
            return Ok(());
        }
        let all_are = |ids: &[InvariantId], value: i64| {
            Condition::all(
                ids.iter().map(|&id| Condition::zero(&(Poly::from(Var::Symbol(id)) - Poly::constant(value)))),
            )
        };
        let is_guessed = all_are(&self.free_ones, 1).and(all_are(&self.free_steps, 1).or(all_are(&self.free_steps, 2)));
        self.facts.assume(&is_guessed.not(), AssumptionKind::Profitable)
    }
}
