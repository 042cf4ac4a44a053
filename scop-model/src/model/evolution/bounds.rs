//! The extremes of a polynomial over a domain, as polynomials in the invariants.
//!
//! `n·i + j` is not affine, but it is monotone in each counter, so it is greatest in a corner:
//! replace `j` by its last value, and then `i`. That is exact for plain loop nests. Where conditions cut
//! the domain, the affine cofactor of each stride is also bounded by projecting the domain.

use super::state::{Evolution, Mode};
use crate::guard::AssumptionKind;
use crate::model::algebra::{Condition, Monomial, Poly, Term, Var, is_affine, limits};
use crate::model::control::{Level, Scope, VertexId};
use crate::model::failure::{Built, OrNotAffine, Recover, not_affine};
use conure_polyhedra::{Aff, budget};
use std::collections::BTreeMap;

impl Evolution<'_> {
    /// A condition on invariants under which `condition` holds wherever `at` runs.
    pub fn everywhere(&mut self, condition: &Condition, at: VertexId) -> Built<Condition> {
        let mut all =
            |parts: &[Condition]| parts.iter().map(|part| self.everywhere(part, at)).collect::<Built<Vec<_>>>();
        Ok(match condition {
            Condition::All(parts) => Condition::all(all(parts)?),
            Condition::Any(parts) => Condition::any_of(all(parts)?),
            Condition::NonNegative(poly) => Condition::non_negative(self.lower_bound(poly, at)?),
        })
    }

    /// Whether the corners of the loops show that a condition holds.
    pub(super) fn is_plainly_true(&mut self, condition: &Condition, at: VertexId) -> Built<bool> {
        let Condition::NonNegative(poly) = condition else { return Ok(false) };
        let most = self.in_mode(Mode::Free, |evolution| evolution.corner(&-poly, at)).if_affine()?;
        Ok(most.is_some_and(|most| self.facts.is_non_negative(&-most, Scope::Anywhere)))
    }

    pub fn lower_bound(&mut self, poly: &Poly, at: VertexId) -> Built<Poly> {
        Ok(-self.upper_bound(&-poly, at)?)
    }

    /// An invariant that a polynomial does not exceed wherever `at` runs.
    pub fn upper_bound(&mut self, poly: &Poly, at: VertexId) -> Built<Poly> {
        let (poly, at) = (self.facts.simplify(poly, self.graph.scope(at)), self.graph.leader(at));
        let fixed = poly.invariant_part();
        let key = (&poly - &fixed, at);
        if !self.maxima.contains_key(&key) {
            let most = self.maximum(&key.0, at).if_affine()?;
            self.maxima.insert(key.clone(), most);
        }
        self.maxima[&key].as_ref().map_or_else(not_affine, |most| Ok(most + fixed))
    }

    fn maximum(&mut self, poly: &Poly, at: VertexId) -> Built<Poly> {
        let is_smooth = poly.vars().all(|var| matches!(var, Var::Counter(_)) || var.is_invariant());
        if poly.is_zero() || is_smooth && self.is_plain_if_ragged(at)? {
            return self.outermost(poly, at);
        }
        let projected = self.project_cofactors(poly, at).if_affine()?;
        match projected {
            Some(most) if is_affine(poly) => Ok(most),
            _ => {
                let corner = self.outermost(poly, at)?;
                Ok(self.facts.least([corner].into_iter().chain(projected), Scope::Anywhere))
            }
        }
    }

    /// An upper bound from the ends of the loops.
    fn outermost(&mut self, poly: &Poly, at: VertexId) -> Built<Poly> {
        self.ragged_corner(poly, at)?.map_or_else(|| self.corner(poly, at), Ok)
    }

    /// An upper bound in a flat loop whose first and last row are short, if the polynomial rises along all the loops that it is
    /// cut into, or falls along all. It is greatest at that end of the flat loop, or else in the row or plane next to it.
    fn ragged_corner(&mut self, poly: &Poly, at: VertexId) -> Built<Option<Poly>> {
        let levels = self.graph.around(at).map(|vertex| self.graph.level(vertex));
        let ragged = |level: &Level| level.trips.as_ref()?.ragged.as_ref().map(|it| [it.start.clone(), it.end.clone()]);
        // The loop around the ragged ones is whole, which tells those of two flat loops apart.
        let inner = levels.map(|level| (level.depth, ragged(level))).skip_while(|(_, ends)| ends.is_none());
        let mut loops: Vec<_> = inner.map_while(|(depth, ends)| Some((depth - 1, ends?))).collect();
        let Some(outermost) = loops.last().map(|(depth, _)| depth - 1) else { return Ok(None) };
        loops.push((outermost, [Poly::default(), self.graph.trips(at, outermost).or_not_affine()?.last.clone()]));
        loops.reverse();
        let mut signs = Vec::new();
        for &(depth, _) in &loops {
            match poly.split(&Var::Counter(depth)) {
                Some((slope, _)) if slope.is_zero() => {}
                Some((slope, _)) if slope.is_invariant() => signs.push(self.sign(&slope, at)?),
                _ => return Ok(None),
            }
        }
        let [Some(is_rising), _, ..] = signs[..] else { return Ok(None) };
        if signs.iter().any(|&sign| sign != Some(is_rising)) {
            return Ok(None);
        }
        let (mut at_the_end, mut bounds) = (poly.clone(), Vec::new());
        for (position, (depth, ends)) in loops.iter().enumerate() {
            let (counter, end) = (Var::Counter(*depth), &ends[usize::from(is_rising)]);
            if position + 1 < loops.len() {
                let next = if is_rising { end - 1 } else { end + 1 };
                bounds.push(self.corner(&at_the_end.replace(&counter, &next), at)?);
            }
            at_the_end = at_the_end.replace(&counter, end);
        }
        bounds.push(self.corner(&at_the_end, at)?);
        Ok(Some(self.facts.greatest(bounds, Scope::Anywhere)))
    }

    /// An upper bound from the trip counts alone.
    pub(super) fn corner(&mut self, poly: &Poly, at: VertexId) -> Built<Poly> {
        budget::spend(100)?;
        if poly.vars().any(|var| matches!(var, Var::Floor(_))) && poly.doubled() != poly * 2 {
            return Ok(self.corner(&poly.doubled(), at)?.floor_div(&2.into()));
        }
        // Compound variables sort after counters, and inner counters after outer ones.
        let Some(var) = poly.vars().filter(|var| !var.is_invariant()).max().cloned() else { return Ok(poly.clone()) };
        let slope: Poly = poly.filter(|monomial| monomial.contains(&var)).divide(&var.clone().into()).0;
        let rest = poly.filter(|monomial| !monomial.contains(&var));
        let is_rising = if slope.mentions(&var) { Some(self.trend(poly, &var, at)?) } else { self.sign(&slope, at)? };
        let ends = self.candidates(&var, at)?;
        let is_fork = matches!(var, Var::Min(_) | Var::Select(_));
        let mut bounds = Vec::new();
        for (position, end) in ends.iter().enumerate() {
            if is_fork || is_rising.is_none_or(|is_rising| is_rising == (position == 1)) {
                bounds.push(self.corner(
                    &self.facts.simplify(&(slope.replace(&var, end) * end + &rest), self.graph.scope(at)),
                    at,
                )?);
            }
        }
        let is_least = matches!(var, Var::Min(_)) && is_rising == Some(true);
        Ok(if is_least {
            self.facts.least(bounds, Scope::Anywhere)
        } else {
            self.facts.greatest(bounds, Scope::Anywhere)
        })
    }

    /// The least and the greatest value of a variable, or else the options of a minimum or select.
    fn candidates(&mut self, var: &Var, at: VertexId) -> Built<Vec<Poly>> {
        Ok(match var {
            Var::Counter(depth) => self.counter_ends(*depth, at)?.to_vec(),
            Var::Floor(floor) => {
                let least = -self.corner(&-&floor.numerator, at)?;
                let most = self.corner(&floor.numerator, at)?;
                vec![least.floor_div(&floor.divisor), most.floor_div(&floor.divisor)]
            }
            Var::Data(value) => match self.facts.range_of_var(var, Scope::Anywhere) {
                range if range.magnitude() > limits::MAX_USEFUL_BOUND => self.data_range(*value, at)?.to_vec(),
                range => vec![Poly::constant(range.low), Poly::constant(range.high)],
            },
            Var::Min(options) => options.to_vec(),
            Var::Select(select) => vec![select.then.clone(), select.otherwise.clone()],
            _ => return not_affine(),
        })
    }

    /// Whether a polynomial with powers of a counter never falls (`true`) or never rises along it.
    fn trend(&mut self, poly: &Poly, counter: &Var, at: VertexId) -> Built<bool> {
        if !matches!(counter, Var::Counter(_)) {
            return not_affine();
        }
        let moved = |by: i64| poly.replace(counter, &(Poly::from(counter.clone()) + by));
        // Each of these covers all steps between the counter's values, and one more at another end.
        for step in [moved(1) - poly, poly - moved(-1)] {
            for (is_rising, side) in [(true, step.clone()), (false, -step)] {
                if self.facts.is_non_negative(&side, self.graph.scope(at))
                    || self.is_plainly_true(&Condition::non_negative(side), at)?
                {
                    return Ok(is_rising);
                }
            }
        }
        not_affine()
    }

    /// A counter's first and last value where `at` runs. The guard of an inner loop may cut a few off.
    fn counter_ends(&self, depth: usize, at: VertexId) -> Built<[Poly; 2]> {
        let last = self.graph.trips(at, depth).map_or_else(not_affine, |trips| Ok(trips.last.clone()))?;
        let mut ends = [Poly::default(), last];
        let paths = self.graph.around(at).filter_map(|vertex| self.paths.get(&self.graph.leader(vertex)));
        for condition in paths.flat_map(|path| path.condition.conjuncts()) {
            let Condition::NonNegative(poly) = condition else { continue };
            let Some((slope, rest)) = poly.split(&Var::Counter(depth)) else { continue };
            let is_ahead = |gap: Poly| gap.as_constant().is_some_and(|gap| gap.is_positive());
            if slope == Poly::constant(1) && is_ahead(-&rest - &ends[0]) {
                ends[0] = -rest;
            } else if slope == Poly::constant(-1) && is_ahead(&ends[1] - &rest) {
                ends[1] = rest;
            }
        }
        Ok(ends)
    }

    /// Whether a slope is never negative (`true`) or never positive. Strides are assumed not to be negative.
    fn sign(&mut self, slope: &Poly, at: VertexId) -> Built<Option<bool>> {
        let sides = [(true, slope.clone()), (false, -slope)];
        for (is_rising, side) in &sides {
            if !self.facts.range(side, self.graph.scope(at)).low.is_negative()
                || side.is_invariant() && self.facts.is_non_negative(side, Scope::Anywhere)
            {
                return Ok(Some(*is_rising));
            }
        }
        for (is_rising, side) in sides {
            if self.mode != Mode::Free && self.facts.holds_of_large_sizes(&side.floor_div(&side.content())) {
                self.facts.assume(&Condition::non_negative(side), AssumptionKind::InRange)?;
                return Ok(Some(is_rising));
            }
        }
        Ok(None)
    }

    fn project_cofactors(&mut self, poly: &Poly, at: VertexId) -> Built<Poly> {
        let mut cofactors: BTreeMap<Monomial, Poly> = BTreeMap::new();
        for Term { monomial, coefficient } in poly.terms() {
            let (stride, varying): (Monomial, Monomial) = monomial.iter().cloned().partition(Var::is_invariant);
            let cofactor = cofactors.entry(stride).or_default();
            *cofactor = &*cofactor + Poly::term(varying, coefficient.clone());
        }
        let mut sum = Poly::default();
        for (stride, cofactor) in cofactors {
            let (content, is_whole) = (cofactor.content(), stride.is_empty());
            let stride = Poly::term(stride, content.clone());
            let cofactor = cofactor.floor_div(&content);
            if !is_affine(&cofactor) || self.sign(&stride, at)? != Some(true) {
                return not_affine();
            }
            let is_last = is_whole && content == 1 && cofactor == *poly;
            sum = sum + stride * if is_last { self.project(&cofactor, at)? } else { self.upper_bound(&cofactor, at)? };
        }
        Ok(sum)
    }

    fn project(&mut self, poly: &Poly, at: VertexId) -> Built<Poly> {
        let domain = self.domain(at)?;
        let dims = domain.dims();
        let mut pieces = Vec::new();
        for (part, aff) in self.facts.pieces(poly, &domain)? {
            let values = part.insert_dims(dims, 1)?.constrain([Aff::dim(dims).equals(aff)])?;
            pieces.push(values.project_out(0, dims)?.without_floors()?);
        }
        // A thread's share of a loop may or may not reach a border, so it matters which of the pieces exist.
        if pieces.len() > 1 && poly.any(&mut |var| self.facts.is_start(var)) {
            let all = pieces[1..].iter().try_fold(pieces[0].clone(), |all, piece| all.union(piece))?;
            let [_, most] = self.facts.hull(&all)?;
            return Ok(most);
        }
        let mut maxima = Vec::new();
        for values in pieces {
            for constraints in
                values.intersect_params(&self.facts.context_around(&values)?)?.remove_redundancies()?.constraints()?
            {
                let mut limits = Vec::new();
                for constraint in constraints {
                    let slope = constraint.aff.coefficient(0);
                    if slope.is_negative() || constraint.is_equality && slope.is_positive() {
                        let rest = self.facts.poly_of(&constraint.aff.substitute(&[Aff::default()]))?;
                        limits.push(if slope.is_negative() { rest } else { -rest }.floor_div(&slope.abs()));
                    }
                }
                if limits.is_empty() {
                    return not_affine();
                }
                maxima.push(self.facts.least(limits, Scope::Anywhere));
            }
        }
        if maxima.is_empty() { self.corner(poly, at) } else { Ok(self.facts.greatest(maxima, Scope::Anywhere)) }
    }
}
