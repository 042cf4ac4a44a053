//! The bounds and conditions of loops, as flat sums. A walk evaluates each of them thousands of times.

use crate::values::Values;
use conure_scop_model::guard::{Formula, InvariantId};

/// A constant plus multiples of terms.
pub(in crate::cost) struct Bound {
    constant: i64,
    terms: Vec<(i64, Term)>,
}

enum Term {
    Counter(usize),
    Invariant(InvariantId),
    FloorDiv(Bound, i64),
    Min(Vec<Bound>),
    Max(Vec<Bound>),
    Other(Formula),
}

impl Bound {
    pub fn new(formula: &Formula) -> Bound {
        let mut bound = Bound { constant: 0, terms: Vec::new() };
        let whole = || Bound { constant: 0, terms: vec![(1, Term::Other(formula.clone()))] };
        bound.add(1, formula).map_or_else(whole, |()| bound)
    }

    /// Adds `factor` times a formula, unless a constant overflows.
    fn add(&mut self, factor: i64, formula: &Formula) -> Option<()> {
        let term = match formula {
            Formula::Constant(value) => {
                self.constant = self.constant.checked_add(factor.checked_mul(*value)?)?;
                return Some(());
            }
            Formula::Add(left, right) => return self.add(factor, left).and(self.add(factor, right)),
            Formula::Sub(left, right) => return self.add(factor, left).and(self.add(factor.checked_neg()?, right)),
            Formula::Mul(left, right) => match (&**left, &**right) {
                (Formula::Constant(times), other) | (other, Formula::Constant(times)) => {
                    return self.add(factor.checked_mul(*times)?, other);
                }
                _ => Term::Other(formula.clone()),
            },
            Formula::Counter(depth) => Term::Counter(*depth),
            Formula::Signed(id) | Formula::Unsigned(id) => Term::Invariant(*id),
            Formula::FloorDiv(dividend, divisor) => Term::FloorDiv(Bound::new(dividend), *divisor),
            Formula::Min(all) => Term::Min(all.iter().map(Bound::new).collect()),
            Formula::Max(all) => Term::Max(all.iter().map(Bound::new).collect()),
            _ => Term::Other(formula.clone()),
        };
        self.terms.push((factor, term));
        Some(())
    }

    /// As [`Values::of`].
    pub fn value(&self, values: &Values, counters: &[i64]) -> Option<i64> {
        let (of, mut sum) = (|bound: &Bound| bound.value(values, counters), self.constant);
        for (factor, term) in &self.terms {
            let value = match term {
                Term::Counter(depth) => *counters.get(*depth)?,
                Term::Invariant(id) => values.get(*id)?,
                Term::FloorDiv(dividend, divisor) => of(dividend)?.div_euclid(*divisor),
                Term::Min(all) => all.iter().filter_map(of).min()?,
                Term::Max(all) => all.iter().filter_map(of).max()?,
                Term::Other(formula) => values.of(formula, counters)?,
            };
            sum = sum.checked_add(factor.checked_mul(value)?)?;
        }
        Some(sum)
    }
}
