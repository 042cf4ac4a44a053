//! Run-time strides and steps that are nearly always 1 or 2. A model is for one [`Guess`] at them, and a region may get several.

use super::state::Evolution;
use crate::guard::{AssumptionKind, InvariantId};
use crate::model::algebra::Poly;
use crate::model::failure::Built;

/// What a model takes the strides of views and the steps of windows to be. Its guard tests that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Guess {
    /// The last stride of a view is one element, and a window moves by one.
    #[default]
    Unit,
    /// Likewise, but a window moves by two.
    Double,
    /// They may be anything.
    Nothing,
}

impl Evolution<'_> {
    /// Whether a symbol is a value of the program that no trip count grows with.
    pub fn may_be_step(&self, id: InvariantId) -> bool {
        let is_size = self.facts.invariants[id].origin.is_none_or(|value| self.survey.bounds_a_loop(value));
        !is_size && !self.facts.is_rewritten(id)
    }

    /// Guesses how far a window moves.
    pub fn guess_step(&mut self, id: InvariantId) -> Built<()> {
        self.other_guesses = &[Guess::Double, Guess::Nothing];
        match self.guess {
            Guess::Unit => self.rewrite(id, Poly::constant(1), AssumptionKind::UnitStride),
            Guess::Double => self.rewrite(id, Poly::constant(2), AssumptionKind::UnitStride),
            Guess::Nothing => Ok(()),
        }
    }

    /// Guesses that a stride in elements is that of adjacent ones.
    pub fn guess_stride(&mut self, id: InvariantId) -> Built<()> {
        if self.other_guesses.is_empty() {
            self.other_guesses = &[Guess::Nothing];
        }
        match self.guess {
            Guess::Unit | Guess::Double => self.rewrite(id, Poly::constant(1), AssumptionKind::UnitStride),
            Guess::Nothing => Ok(()),
        }
    }
}
