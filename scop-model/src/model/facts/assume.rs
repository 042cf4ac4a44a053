//! Has the guard test a condition, and learns from it.

use super::state::{Facts, Test};
use crate::guard::{AssumptionKind, InvariantId};
use crate::model::algebra::{Condition, Poly, Range, Var, bits_of, limits};
use crate::model::control::Scope;
use crate::model::failure::{Built, Failure, not_affine};
use crate::model::reason::Reason;

impl Facts<'_> {
    /// Has the guard test a condition on invariants.
    pub fn assume(&mut self, condition: &Condition, kind: AssumptionKind) -> Built<()> {
        self.note_checked(condition);
        let condition = self.decide(condition, Scope::Anywhere);
        if condition.as_constant() == Some(false) {
            return Err(Failure { reason: Reason::Infeasible, block: None, location: self.location() });
        }
        for part in condition.conjuncts() {
            let mut is_premise = false;
            if let Condition::NonNegative(poly) = part {
                let (linear, bound) = (poly.without_constant(), poly.constant_term());
                let (up, down) = (linear.as_var().cloned(), (-&linear).as_var().cloned());
                if let Some(Var::Symbol(id) | Var::Address(id)) = up.clone().or(down) {
                    let Range { low, high } = self.invariants[id].range.clone();
                    self.narrow(
                        id,
                        if up.is_some() { Range::new(-bound, high) } else { Range::new(low, bound) },
                        kind,
                    )?;
                    continue;
                }
                is_premise = poly.degree() == 1
                    && poly.vars().all(|var| matches!(var, Var::Symbol(_)))
                    && bound.abs() < limits::MAX_USEFUL_BOUND;
                if is_premise {
                    self.inequalities.push(poly.clone());
                }
            }
            if self.tests.iter().all(|test| test.condition != *part) {
                self.tests.push(Test {
                    condition: part.clone(),
                    assumption: self.assumption(kind),
                    is_premise,
                    block: None,
                });
            }
        }
        Ok(())
    }

    pub fn narrow(&mut self, id: InvariantId, to: Range, kind: AssumptionKind) -> Built<()> {
        let assumption = self.assumption(kind);
        let invariant = &mut self.invariants[id];
        if to.low > invariant.range.low {
            (invariant.range.low, invariant.narrowed_by[0]) = (to.low, Some(assumption.clone()));
        }
        if to.high < invariant.range.high {
            (invariant.range.high, invariant.narrowed_by[1]) = (to.high, Some(assumption));
        }
        if invariant.range.low > invariant.range.high { Err(Reason::Infeasible.into()) } else { Ok(()) }
    }

    /// Bounds the symbols of a polynomial, with room to spare for sums of a few of them.
    pub fn limit_symbols(&mut self, poly: &Poly) -> Built<()> {
        let mut symbols = Vec::new();
        poly.for_each_var(|var| {
            if let Var::Symbol(id) = var {
                symbols.push(*id);
            }
        });
        for id in symbols {
            let limit = if bits_of(self.invariants[id].ty) <= 32 { limits::MAX_INT_SIZE } else { limits::MAX_SIZE };
            self.narrow(id, Range::new(-limit, limit), AssumptionKind::SmallParameters)?;
        }
        Ok(())
    }

    /// Has the guard test that a symbol equals something simpler, which from now on takes its place.
    pub fn add_rewrite(&mut self, symbol: InvariantId, value: Poly, kind: AssumptionKind) -> Built<()> {
        // Simplifying would never end.
        if self.simplify(&value, Scope::Anywhere).mentions(&Var::Symbol(symbol)) {
            return not_affine();
        }
        let condition = Condition::zero(&(Poly::from(Var::Symbol(symbol)) - &value));
        self.note_checked(&condition);
        self.tests.push(Test { condition, assumption: self.assumption(kind), is_premise: true, block: None });
        let Range { low, high } = self.invariants[symbol].range.clone();
        let within = Condition::non_negative(&value - Poly::constant(low))
            .and(Condition::non_negative(Poly::constant(high) - &value));
        self.assume(&within, kind)?;
        self.rewrites.insert(symbol, value);
        self.inequalities = self.inequalities.iter().map(|fact| self.simplify(fact, Scope::Anywhere)).collect();

        Ok(())
    }

    /// Notes that the edge which is being ruled out, if any, is dead only once the invariants of a condition are tested.
    pub fn note_checked(&mut self, condition: &Condition) {
        let Some(block) = self.checked_block else { return };
        let invariants = self.checked_by.entry(block).or_default();
        condition.any(&mut |var| {
            if let Var::Symbol(id) | Var::Base(id) | Var::Address(id) = var {
                invariants.insert(*id);
            }
            false
        });
    }
}
