//! Meets obligations: by proof if possible, else by a test in the guard if that is likely to pass.

use super::condition::Condition;
use super::graph::VertexId;
use super::poly::{Poly, Var};
use super::range::{Range, bits_of};
use super::{Builder, Built, Failure, Mode, Recover};
use crate::detect::Reason;
use crate::guard::{Assumption, AssumptionKind, InvariantId};
use crate::ir::{BlockId, Location};
use conure_polyhedra::{Aff, Int, Set};

/// The largest size that counts as tiny.
const TINY: i64 = 16;

/// A condition on invariants that the guard tests.
pub(super) struct Test {
    pub condition: Condition,
    pub assumption: Assumption,
    /// Whether it is what justifies a rewrite or a fact, and so must not be simplified by them.
    pub is_premise: bool,
    /// The block whose dead end it rules out.
    pub block: Option<BlockId>,
}

/// A condition that must hold on a domain that is not known yet.
pub(super) struct Obligation {
    condition: Condition,
    at: VertexId,
    kind: AssumptionKind,
    location: Option<Location>,
}

impl Builder<'_> {
    /// Has the guard test a condition on invariants.
    pub(super) fn assume(&mut self, condition: &Condition, kind: AssumptionKind) -> Built<()> {
        self.note_checked(condition);
        let condition = self.decide(condition, None);
        if condition.as_constant() == Some(false) {
            return Err(Failure { reason: Reason::Infeasible, block: None, location: self.location.clone() });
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
                is_premise =
                    poly.degree() == 1 && poly.vars().all(|var| matches!(var, Var::Symbol(_))) && bound.abs() < 1 << 20;
                self.facts.extend(is_premise.then(|| poly.clone()));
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

    pub(super) fn narrow(&mut self, id: InvariantId, to: Range, kind: AssumptionKind) -> Built<()> {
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
    pub(super) fn bound_symbols(&mut self, poly: &Poly) -> Built<()> {
        let mut symbols = Vec::new();
        poly.any(&mut |var| {
            symbols.extend(if let Var::Symbol(id) = var { Some(*id) } else { None });
            false
        });
        for id in symbols.into_iter().filter(|_| self.mode != Mode::Free).collect::<Vec<_>>() {
            let limit = if bits_of(self.invariants[id].ty) <= 32 { 1i64 << 28 } else { 1 << 40 };
            self.narrow(id, Range::new(-limit, limit), AssumptionKind::SmallParameters)?;
        }
        Ok(())
    }

    /// Has the guard test that a symbol equals something simpler, which from now on takes its place.
    pub(super) fn rewrite(&mut self, symbol: InvariantId, value: Poly, kind: AssumptionKind) -> Built<()> {
        let condition = Condition::zero(&(Poly::from(Var::Symbol(symbol)) - &value));
        self.note_checked(&condition);
        self.tests.push(Test { condition, assumption: self.assumption(kind), is_premise: true, block: None });
        let Range { low, high } = self.invariants[symbol].range.clone();
        let within = Condition::non_negative(&value - Poly::constant(low))
            .and(Condition::non_negative(Poly::constant(high) - &value));
        self.assume(&within, kind)?;
        self.rewrites.insert(symbol, value);
        self.facts = self.facts.iter().map(|fact| self.simplify(fact, None)).collect();
        self.sets.clear();
        self.maxima.clear();
        Ok(())
    }

    /// Assumes that a polynomial is a multiple of `divisor`, if that takes only that one symbol is a
    /// multiple of something. Returns the polynomial as it then stands.
    pub(super) fn assume_multiple(&mut self, poly: &Poly, divisor: &Int, kind: AssumptionKind) -> Built<Poly> {
        let poly = self.simplify(poly, None);
        let rest = poly.map_coefficients(|coefficient| coefficient.floor_mod(divisor));
        let is_everywhere =
            |var: &&Var| matches!(var, Var::Symbol(_)) && rest.terms().iter().all(|term| term.0.contains(var));
        let Some(&Var::Symbol(symbol)) = rest.vars().find(is_everywhere).filter(|_| self.mode != Mode::Free) else {
            return Ok(poly);
        };
        let factor = divisor.floor_div(&divisor.gcd(&rest.content()));
        let quotient = self.symbol_of(&Poly::from(Var::Symbol(symbol)).floor_div(&factor))?;
        self.rewrite(symbol, Poly::from(Var::Symbol(quotient)) * Poly::constant(factor), kind)?;
        Ok(self.simplify(&poly, None))
    }

    /// Whether `poly >= 0` says no more than that some symbols are not tiny.
    pub(super) fn holds_of_large_sizes(&self, poly: &Poly) -> bool {
        let is_size = |var: &Var| match var {
            Var::Symbol(_) => true,
            Var::Floor(floor) => self.holds_of_large_sizes(&floor.0),
            _ => false,
        };
        poly.constant_term() >= -TINY
            && poly.vars().all(is_size)
            && poly.terms().iter().all(|term| term.0.is_empty() || term.1.is_positive())
    }

    /// Tries to make a polynomial stay within a range that only huge values leave.
    pub(super) fn require_within(&mut self, poly: &Poly, range: &Range, at: VertexId) -> Built<bool> {
        self.bound_symbols(poly)?;
        let place = (self.mode != Mode::Sizes).then_some(at);
        if range.contains(&self.range(poly, place)) {
            return Ok(true);
        }
        // The guard's own arithmetic has 64 bits.
        let (low, high) = (range.low.clone().max((-1i64 << 62).into()), range.high.clone().min((1i64 << 62).into()));
        let (above, below) = (poly - Poly::constant(low), Poly::constant(high) - poly);
        self.require(&Condition::non_negative(above).and(Condition::non_negative(below)), at, AssumptionKind::NoWrap)
    }

    /// Tries to make a condition hold wherever `at` runs, and says whether it now does.
    pub(super) fn require(&mut self, condition: &Condition, at: VertexId, kind: AssumptionKind) -> Built<bool> {
        let condition = self.decide(condition, (self.mode != Mode::Sizes).then_some(at));
        if let Some(holds) = condition.as_constant().filter(|&holds| holds || self.mode != Mode::Assume) {
            return Ok(holds);
        }
        if self.mode == Mode::Free {
            return Ok(false);
        }
        for part in condition.conjuncts() {
            let is_lenient = matches!(part, Condition::NonNegative(poly) if poly.constant_term() >= 1 << 24);
            let is_about_sizes = matches!(part, Condition::NonNegative(poly) if self.holds_of_large_sizes(poly));
            if part.is_invariant() && (is_lenient || is_about_sizes) {
                self.assume(part, kind)?;
            } else if self.mode == Mode::Sizes {
                return Ok(false);
            } else if self.mode == Mode::Defer {
                self.deferred.push(Obligation { condition: part.clone(), at, kind, location: self.location.clone() });
            } else if !self.require_now(part, at, kind, is_lenient)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn meet_deferred(&mut self) -> Built<()> {
        for Obligation { condition, at, kind, location } in std::mem::take(&mut self.deferred) {
            self.location = location;
            if !self.require(&condition, at, kind)? {
                return Err(Failure::in_block(Reason::Infeasible, self.function, self.graph.vertices[at].block));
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
            return Ok(self.require_of_entries(condition, at).if_affine()?.is_some());
        }
        if !is_lenient && let Some(bad) = self.violations(condition, at).if_affine()? {
            return self.exclude(&bad, at, kind);
        }
        let Some(test) = self.everywhere(condition, at).if_affine()? else { return Ok(false) };
        let test = self.decide(&test, None);
        let is_plausible = test.map(&mut |poly| match self.sample(poly) {
            Some(value) if is_lenient && value.is_negative() && poly.constant_term() < 1 << 24 => Condition::FALSE,
            _ => Condition::TRUE,
        });
        if !is_plausible.is_true() {
            return Ok(false);
        }
        let is_idle = if is_lenient || test.is_true() { Condition::FALSE } else { self.executes(at)?.not() };
        self.assume(&test.or(is_idle), kind)?;
        Ok(true)
    }

    /// Whether a condition is sure to hold wherever `at` runs. Assumes nothing.
    pub(super) fn proves(&mut self, condition: &Condition, at: VertexId) -> Built<bool> {
        let condition = self.decide(condition, (self.mode != Mode::Sizes).then_some(at));
        if condition.is_true() || self.mode != Mode::Assume {
            return Ok(condition.is_true());
        }
        Ok(self.is_plainly_true(&condition, at)?
            || self.violations(&condition, at).if_affine()?.is_some_and(|bad| bad.is_plainly_empty()))
    }

    /// The parameters for which a condition fails somewhere on a domain.
    fn violations(&mut self, condition: &Condition, at: VertexId) -> Built<Set> {
        let domain = self.domain(at)?;
        let bad = self.restrict(&domain, &condition.not())?;
        let context = self.context_around(&bad)?;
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
        let domain = domain.intersect_params(&self.context_around(&domain.intersect_params(bad)?)?)?;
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
        let condition = self.condition_of(bad)?.not();
        self.assume(&condition, kind)?;
        Ok(true)
    }
}
