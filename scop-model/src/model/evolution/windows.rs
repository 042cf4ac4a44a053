//! Windows whose end is clipped to the array just in case.
//!
//! In `end = min(step * i + size, n)` the loop over `i` mostly stops before the clip matters. With the minimum, neither the trip
//! count of the window nor the size of a temporary for it is affine. So a region that fails is tried again without it.

use super::state::{Evolution, Mode};
use crate::guard::{AssumptionKind, InvariantId};
use crate::ir::ValueId;
use crate::model::algebra::{Condition, Poly, Var};
use crate::model::control::{Scope, VertexId};
use crate::model::failure::Built;
use std::collections::BTreeSet;

/// The minima that clip windows.
pub type Clips = BTreeSet<ValueId>;

impl Evolution<'_> {
    /// The end of a window, if the minimum `clip` is one that the guard now tests to change nothing.
    pub(super) fn unclipped(&mut self, clip: ValueId, operands: [&Poly; 2], at: VertexId) -> Built<Option<Poly>> {
        let [end, limit] = if operands[0].is_invariant() { [operands[1], operands[0]] } else { operands };
        if !limit.is_invariant() || self.mode == Mode::Free {
            return Ok(None);
        }
        if !self.dropped_clips.contains(&clip) {
            self.more_clips.extend(window_step(end).map(|_| clip));
            return Ok(None);
        }
        if let Some(step) = window_step(&self.facts.simplify(end, Scope::Anywhere)) {
            self.guess_step(step)?;
        }
        let end = self.facts.simplify(end, Scope::Anywhere);
        Ok(self.require(&Condition::non_negative(limit - &end), at, AssumptionKind::InRange)?.then_some(end))
    }
}

/// The run-time step of `step * i + size`. If the size is made of it, the windows are blocks, and the last is likely to be short.
fn window_step(end: &Poly) -> Option<InvariantId> {
    let size = end.invariant_part();
    let moving = end - &size;
    let [term] = moving.terms() else { return None };
    match term.monomial[..] {
        [Var::Symbol(step), Var::Counter(_)]
            if term.coefficient.is_positive() && !size.mentions(&Var::Symbol(step)) =>
        {
            Some(step)
        }
        _ => None,
    }
}
