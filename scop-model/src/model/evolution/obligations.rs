//! Meets obligations: by proof if possible, else by a test in the guard if that is likely to pass.

use super::state::{Evolution, Mode, Obligation};
use crate::guard::{AssumptionKind, InvariantId};
use crate::model::algebra::{Condition, Poly, Range, Term, Var, limits};
use crate::model::control::{Edge, Scope, VertexId};
use crate::model::failure::{Built, Failure, Recover, not_affine};
use crate::model::reason::Reason;
use crate::model::survey::Variation;
use conure_polyhedra::{Aff, Int, Set};
use std::collections::BTreeSet;

/// The bytes of the widest number, a complex double.
const MAX_ELEMENT_BYTES: i64 = 16;

impl Evolution<'_> {
    /// Assumes that a polynomial is a multiple of `divisor`, if that takes only that one symbol is a multiple of something,
    /// or that strides in bytes are whole elements. Returns the polynomial as it then stands.
    pub fn assume_multiple(&mut self, poly: &Poly, divisor: &Int, kind: AssumptionKind) -> Built<Poly> {
        let poly = self.facts.simplify(poly, Scope::Anywhere);
        if self.mode == Mode::Free {
            return Ok(poly);
        }
        let rest = poly.map_coefficients(|coefficient| coefficient.floor_mod(divisor));
        let is_everywhere =
            |var: &&Var| matches!(var, Var::Symbol(_)) && rest.terms().iter().all(|term| term.monomial.contains(var));
        let stride = |term: &Term| match term.monomial[..] {
            [Var::Symbol(id), Var::Counter(_)] | [Var::Counter(_), Var::Symbol(id)]
                if *divisor <= MAX_ELEMENT_BYTES =>
            {
                Some(id)
            }
            [Var::Symbol(id)] if !rest.is_invariant() && *divisor <= MAX_ELEMENT_BYTES => Some(id),
            _ => None,
        };
        let symbols: BTreeSet<InvariantId> = match rest.vars().find(is_everywhere) {
            Some(&Var::Symbol(symbol)) => [symbol].into(),
            _ => rest.terms().iter().map(stride).collect::<Option<_>>().unwrap_or_default(),
        };
        for symbol in symbols {
            let factor = divisor.floor_div(&divisor.gcd(&rest.content()));
            let quotient = self.facts.symbol_of(&Poly::from(Var::Symbol(symbol)).floor_div(&factor))?;
            self.rewrite(symbol, Poly::from(Var::Symbol(quotient)) * Poly::constant(factor), kind)?;
        }
        Ok(self.facts.simplify(&poly, Scope::Anywhere))
    }

    /// Tries to make a polynomial stay within a range that only huge values leave.
    pub fn require_within(&mut self, poly: &Poly, range: &Range, at: VertexId) -> Built<bool> {
        self.bound_symbols(poly)?;
        let place = self.scope(at);
        if range.contains(&self.facts.range(poly, place)) {
            return Ok(true);
        }
        // The guard's own arithmetic has 64 bits.
        let (low, high) = (range.low.clone().max((-1i64 << 62).into()), range.high.clone().min((1i64 << 62).into()));
        let (above, below) = (poly - Poly::constant(low), Poly::constant(high) - poly);
        self.require(&Condition::non_negative(above).and(Condition::non_negative(below)), at, AssumptionKind::NoWrap)
    }

    /// Tries to make a condition hold wherever `at` runs, and says whether it now does.
    pub fn require(&mut self, condition: &Condition, at: VertexId, kind: AssumptionKind) -> Built<bool> {
        let condition = self.facts.decide(condition, self.scope(at));
        if let Some(holds) = condition.as_constant().filter(|&holds| holds || self.mode != Mode::Assume) {
            return Ok(holds);
        }
        if self.mode == Mode::Free {
            return Ok(false);
        }
        for part in condition.conjuncts() {
            let is_lenient =
                matches!(part, Condition::NonNegative(poly) if poly.constant_term() >= limits::LENIENT_BOUND);
            let is_about_sizes = matches!(part, Condition::NonNegative(poly) if self.facts.holds_of_large_sizes(poly));
            if part.is_invariant() && (is_lenient || is_about_sizes) {
                self.facts.assume(part, kind)?;
            } else if self.mode == Mode::Sizes {
                return Ok(false);
            } else if self.mode == Mode::Defer {
                self.deferred.push(Obligation { condition: part.clone(), at, kind, location: self.facts.location() });
            } else if !self.require_now(part, at, kind, is_lenient)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn meet_deferred(&mut self) -> Built<()> {
        for Obligation { condition, at, kind, location } in std::mem::take(&mut self.deferred) {
            self.facts.set_location(location);
            if !self.require(&condition, at, kind)? {
                return Err(Failure::in_block(Reason::Infeasible, self.region.function, self.graph[at].block));
            }
        }
        Ok(())
    }

    fn require_now(
        &mut self,
        condition: &Condition,
        at: VertexId,
        kind: AssumptionKind,
        is_lenient: bool,
    ) -> Built<bool> {
        if self.is_plainly_true(condition, at)? {
            return Ok(true);
        }
        if condition.any(&mut |var| matches!(var, Var::Field(_))) {
            return Ok(
                self.is_tested_above(condition, at)? || self.require_of_entries(condition, at).if_affine()?.is_some()
            );
        }
        if !is_lenient && let Some(bad) = self.violations(condition, at).if_affine()? {
            return self.exclude(&bad, at, kind);
        }
        let Some(test) = self.everywhere(condition, at).if_affine()? else { return Ok(false) };
        let test = self.facts.decide(&test, Scope::Anywhere);
        let is_plausible = test.map(&mut |poly| match self.facts.sample(poly) {
            Some(value) if is_lenient && value.is_negative() && poly.constant_term() < limits::LENIENT_BOUND => {
                Condition::FALSE
            }
            _ => Condition::TRUE,
        });
        if !is_plausible.is_true() {
            return Ok(false);
        }
        let is_idle = if is_lenient || test.is_true() { Condition::FALSE } else { self.executes(at)?.not() };
        self.facts.assume(&test.or(is_idle), kind)?;
        Ok(true)
    }

    /// Whether the original only gets to `at` through a test of a table's entry that implies a condition.
    fn is_tested_above(&mut self, condition: &Condition, at: VertexId) -> Built<bool> {
        let mut vertex = self.graph.leader(at);
        while let [Edge { from, to }] = self.graph[vertex].controls[..] {
            let test = self.region.block(self.graph[from].block).terminator.operand();
            if self.graph[from].inner.is_none()
                && test.is_some_and(|test| self.survey.variation(test) == Variation::Table)
                && let Some(known) = self.leads_to(from, &[to]).if_affine()?
                && known.and(condition.not()).as_constant() == Some(false)
            {
                return Ok(true);
            }
            vertex = self.graph.leader(from);
        }
        Ok(false)
    }

    /// Whether a condition is sure to hold wherever `at` runs. Assumes nothing.
    pub(super) fn proves(&mut self, condition: &Condition, at: VertexId) -> Built<bool> {
        let condition = self.facts.decide(condition, self.scope(at));
        if condition.is_true() || self.mode != Mode::Assume {
            return Ok(condition.is_true());
        }
        Ok(self.is_plainly_true(&condition, at)?
            || self.violations(&condition, at).if_affine()?.is_some_and(|bad| bad.is_plainly_empty()))
    }

    pub fn never_runs(&mut self, at: VertexId) -> Built<bool> {
        Ok(self.violations(&Condition::FALSE, at)?.is_plainly_empty())
    }

    /// The parameters for which a condition fails somewhere on a domain.
    fn violations(&mut self, condition: &Condition, at: VertexId) -> Built<Set> {
        let domain = self.domain(at)?;
        let bad = self.facts.restrict(&domain, &condition.not())?;
        let context = self.facts.context_around(&bad)?;
        let bad = bad.intersect_params(&context)?;
        if bad.is_empty()? {
            return Ok(Set::empty(context.tuple().clone()));
        }
        Ok(bad.params()?.coalesce()?.gist(&context)?)
    }

    /// Has the guard rule out some parameters, unless the loops around `at` could then hardly run.
    fn exclude(&mut self, bad: &Set, at: VertexId, kind: AssumptionKind) -> Built<bool> {
        if bad.is_plainly_empty() {
            return Ok(true);
        }
        let domain = self.domain(at)?;
        let domain = domain.intersect_params(&self.facts.context_around(&domain.intersect_params(bad)?)?)?;
        let rest = domain.intersect_params(&bad.complement()?)?;
        if rest.is_empty()? && kind != AssumptionKind::DeadExit {
            return Ok(false);
        }
        for dim in 0..domain.dims() {
            let is_short = |set: &Set| set.constrain([Aff::dim(dim).at_least(3)])?.is_empty();
            if !rest.is_empty()? && is_short(&rest)? && !is_short(&domain)? {
                return Ok(false);
            }
        }
        let condition = self.facts.condition_of(bad)?.not();
        self.facts.assume(&condition, kind)?;
        Ok(true)
    }

    /// Bounds the symbols of a polynomial, if anything may be assumed.
    pub(super) fn bound_symbols(&mut self, poly: &Poly) -> Built<()> {
        if self.mode == Mode::Free { Ok(()) } else { self.facts.limit_symbols(poly) }
    }

    /// Has a simpler value take a symbol's place, also in the domains and bounds.
    pub fn rewrite(&mut self, symbol: InvariantId, value: Poly, kind: AssumptionKind) -> Built<()> {
        self.facts.add_rewrite(symbol, value, kind)?;
        self.domains.clear();
        self.maxima.clear();
        Ok(())
    }

    pub fn assume_equal(&mut self, left: &Poly, right: &Poly) -> Built<()> {
        let (left, right) = (self.facts.simplify(left, Scope::Anywhere), self.facts.simplify(right, Scope::Anywhere));
        match left.as_var() {
            _ if left == right => Ok(()),
            _ if self.mode == Mode::Free || !left.is_invariant() || !right.is_invariant() => not_affine(),
            Some(var @ &Var::Symbol(id)) if !right.mentions(var) => self.rewrite(id, right, AssumptionKind::SameValue),
            _ => self.facts.assume(&Condition::zero(&(left - right)), AssumptionKind::SameValue),
        }
    }
}
