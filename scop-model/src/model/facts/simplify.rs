//! Interval arithmetic, and the simplifications that it proves. Most obligations end here.

use super::state::Facts;
use crate::model::algebra::{Condition, Poly, Range, Reading, Term, Var, bits_of, limits};
use crate::model::control::Scope;
use conure_polyhedra::Int;

const TYPICAL_SIZE: i64 = 1000;
/// The largest size that counts as tiny.
const TINY: i64 = 16;

impl Facts<'_> {
    /// The values that a polynomial can take at a vertex, or with any counters.
    pub fn range(&self, poly: &Poly, at: Scope) -> Range {
        let mut sum = Range::new(0, 0);
        for Term { monomial, coefficient } in poly.terms() {
            let start = Range::new(coefficient, coefficient);
            let term = monomial.iter().fold(start, |product, var| product.times(&self.range_of_var(var, at)));
            sum = Range::new(sum.low + term.low, sum.high + term.high);
        }
        sum
    }

    pub fn range_of_var(&self, var: &Var, at: Scope) -> Range {
        match var {
            Var::Symbol(id) | Var::Base(id) | Var::Address(id) => self.invariants[*id].range.clone(),
            Var::Counter(depth) => {
                let trips = at.trips(*depth);
                Range::new(0, trips.map_or(Int::from(limits::MAX_COUNTER), |trips| trips.ceiling.clone()))
            }
            Var::Floor(floor) => {
                let numerator = self.range(&floor.numerator, at);
                Range::new(numerator.low.floor_div(&floor.divisor), numerator.high.floor_div(&floor.divisor))
            }
            Var::Min(options) => {
                options.iter().skip(1).fold(self.range(&options[0], at), |least, o| least.least(self.range(o, at)))
            }
            Var::Select(select) => self.range(&select.then, at).hull(self.range(&select.otherwise, at)),
            Var::Field(field) => match (field.ty, field.reading) {
                (ty, Reading::Unsigned) => Range::unsigned(bits_of(ty)),
                (ty, _) => Range::of_type(ty),
            },
            Var::Entry(_) => Range::signed(64),
            Var::Data(value) => self.region.range_of_value(*value),
        }
    }

    /// Whether a polynomial is known not to be negative.
    pub fn is_non_negative(&self, poly: &Poly, at: Scope) -> bool {
        let range = self.range(poly, at);
        if !range.low.is_negative() || range.high.is_negative() {
            return !range.low.is_negative();
        }
        let follows = |fact: &Poly| {
            let times = poly.without_constant().content().max(1.into());
            !self.range(&(poly - fact * Poly::constant(times)), at).low.is_negative()
        };
        // Counted from the least value of each symbol, n·m - m + 1 has no negative coefficient.
        let from_least = |var: &Var| Some(Poly::from(var.clone()) + Poly::constant(self.range_of_var(var, at).low));
        self.inequalities.iter().any(follows)
            || poly.degree() > 1
                && poly.substitute(&from_least).terms().iter().all(|term| term.coefficient.is_positive())
    }

    /// Applies the rewrites, and drops the options of minima and selects that cannot win.
    pub fn simplify(&self, poly: &Poly, at: Scope) -> Poly {
        let can_change = |var: &Var| match var {
            Var::Symbol(id) => self.rewrites.contains_key(id),
            Var::Min(_) | Var::Select(_) | Var::Floor(_) => true,
            _ => false,
        };
        if !poly.any(&mut |var| can_change(var)) {
            return poly.clone();
        }
        poly.substitute(&|var| match var {
            Var::Symbol(id) => self.rewrites.get(id).map(|value| self.simplify(value, at)),
            Var::Min(options) => Some(self.least(options.iter().map(|option| self.simplify(option, at)), at)),
            Var::Select(select) => Some(Poly::select(
                self.decide(&select.condition, at),
                self.simplify(&select.then, at),
                self.simplify(&select.otherwise, at),
            )),
            Var::Floor(floor) => {
                let quotient = self.simplify(&floor.numerator, at).floor_div(&floor.divisor);
                let range = self.range(&quotient, at);
                Some(if range.low == range.high { Poly::constant(range.low) } else { quotient })
            }
            _ => None,
        })
    }

    pub fn least(&self, options: impl IntoIterator<Item = Poly>, at: Scope) -> Poly {
        let mut kept: Vec<Poly> = Vec::new();
        for option in options {
            if !kept.iter().any(|other| self.is_non_negative(&(&option - other), at)) {
                kept.retain(|other| !self.is_non_negative(&(other - &option), at));
                kept.push(option);
            }
        }
        Poly::min_of(kept)
    }

    pub fn greatest(&self, options: impl IntoIterator<Item = Poly>, at: Scope) -> Poly {
        -self.least(options.into_iter().map(|option| -option), at)
    }

    /// `q` for `s·q` and `q - 1` for `s·q - 1`, which have the same signs if the symbol `s` is positive.
    fn without_factor(&self, poly: Poly) -> Poly {
        let (rest, constant) = (poly.without_constant(), poly.constant_term());
        if poly.degree() <= 1 || constant != 0 && constant != -1 {
            return poly;
        }
        let is_factor = |var: &&Var| {
            matches!(var, Var::Symbol(id) if self.invariants[*id].range.low.is_positive())
                && rest.terms().iter().all(|term| term.monomial.contains(var))
        };
        match rest.vars().find(is_factor) {
            Some(factor) => rest.divide(&factor.clone().into()).0 + Poly::constant(constant),
            None => poly,
        }
    }

    /// Drops the comparisons whose outcome is known.
    pub fn decide(&self, condition: &Condition, at: Scope) -> Condition {
        let simpler = condition.map(&mut |poly| Condition::non_negative(self.without_factor(self.simplify(poly, at))));
        simpler.map(&mut |poly| {
            if self.is_non_negative(poly, at) {
                Condition::TRUE
            } else if self.is_non_negative(&(-poly - 1), at) {
                Condition::FALSE
            } else {
                Condition::NonNegative(poly.clone())
            }
        })
    }

    /// Notes the symbols that a loop's trip count falls with.
    pub fn note_trips(&mut self, count: &Poly) {
        let symbols = |is_negative: bool| {
            let terms = count.terms().iter().filter(move |term| term.coefficient.is_negative() == is_negative);
            terms.filter_map(|term| if let [Var::Symbol(id)] = term.monomial[..] { Some(id) } else { None })
        };
        if symbols(false).next().is_some() {
            self.starts.extend(symbols(true));
        }
    }

    pub fn is_start(&self, var: &Var) -> bool {
        matches!(var, Var::Symbol(id) if self.starts.contains(id))
    }

    /// A polynomial's value at a typical point, where loops start early and every size is the same large number.
    pub fn sample(&self, poly: &Poly) -> Option<Int> {
        let typical = |var: &Var| {
            let Var::Symbol(id) = var else { return None };
            let range = &self.invariants[*id].range;
            let usual = if self.is_start(var) { 1 } else { TYPICAL_SIZE };
            Some(Poly::constant(Int::from(usual).max(range.low.clone()).min(range.high.clone())))
        };
        poly.substitute(&typical).as_constant()
    }

    /// Whether `poly >= 0` says no more than that some symbols are not tiny.
    pub fn holds_of_large_sizes(&self, poly: &Poly) -> bool {
        let is_size = |var: &Var| match var {
            Var::Symbol(_) => true,
            Var::Floor(floor) => self.holds_of_large_sizes(&floor.numerator),
            _ => false,
        };
        poly.constant_term() >= -TINY
            && poly.vars().all(is_size)
            && poly.terms().iter().all(|term| term.monomial.is_empty() || term.coefficient.is_positive())
    }
}
