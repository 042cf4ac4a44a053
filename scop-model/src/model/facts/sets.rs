//! The passage between polynomials and integer sets.

use super::invariants::Invariants;
use super::state::Facts;
use crate::guard::{AssumptionKind, InvariantId};
use crate::model::algebra::{Condition, Poly, Select, Term, Var, first_fork, is_affine, is_affine_condition, limits};
use crate::model::control::Scope;
use crate::model::failure::{Built, not_affine};
use crate::model::reason::Limit;
use conure_polyhedra::{Aff, Atom, Constraint, Int, Map, Name, PwAff, Set, Tuple};
use std::collections::BTreeSet;

impl Facts<'_> {
    fn parameter(&mut self, id: InvariantId) -> Built<Aff> {
        if !self.invariants[id].is_parameter {
            self.limit_symbols(&Var::Symbol(id).into())?;
            self.invariants[id].is_parameter = true;
        }
        Ok(Aff::param(Invariants::parameter_name(id)))
    }

    /// An affine polynomial with no fork. An invariant product, floor or fork becomes a parameter.
    pub fn aff(&mut self, poly: &Poly) -> Built<Aff> {
        let mut sum = Aff::default();
        for Term { monomial, coefficient } in poly.terms() {
            let atom = match monomial.as_slice() {
                [] => Aff::constant(1),
                [Var::Counter(depth)] => Aff::dim(*depth),
                [var @ Var::Floor(floor)] if !var.is_invariant() => {
                    self.aff(&floor.numerator)?.floor_div(&floor.divisor)
                }
                _ => {
                    let term = Poly::term(monomial.clone(), 1.into());
                    let symbol = self.symbol_of(&term)?;
                    self.relate(symbol, &term);
                    self.parameter(symbol)?
                }
            };
            sum = sum + atom * coefficient;
        }
        Ok(sum)
    }

    /// Notes what the definition of a new parameter says of it.
    pub(super) fn relate(&mut self, symbol: InvariantId, definition: &Poly) {
        if self.invariants[symbol].is_parameter {
            return;
        }
        let this = Poly::from(Var::Symbol(symbol));
        let facts = match definition.as_var() {
            Some(Var::Floor(floor)) => {
                let remainder = &floor.numerator - this * Poly::constant(&floor.divisor);
                vec![Poly::constant(&floor.divisor) - 1 - &remainder, remainder]
            }
            Some(Var::Min(options)) => options.iter().map(|option| option - &this).collect(),
            _ => Vec::new(),
        };
        let is_plain = |fact: &Poly| fact.degree() == 1 && fact.vars().all(|var| matches!(var, Var::Symbol(_)));
        for fact in facts.into_iter().filter(is_plain) {
            if !self.identities.contains(&fact) {
                self.identities.push(fact.clone());
            }
            if !self.inequalities.contains(&fact) {
                self.inequalities.push(fact);
            }
        }
    }

    pub fn poly_of(&self, aff: &Aff) -> Built<Poly> {
        let mut sum = Poly::constant(aff.constant_term());
        for (atom, coefficient) in aff.terms() {
            let atom = match atom {
                Atom::Param(name) => Var::Symbol(Invariants::named(name)).into(),
                Atom::Dim(dim) => Poly::counter(*dim),
                Atom::Floor(floor) => self.poly_of(&floor.numerator)?.floor_div(&floor.denominator),
            };
            sum = sum + atom * Poly::constant(coefficient);
        }
        Ok(sum)
    }

    pub fn condition_of(&self, set: &Set) -> Built<Condition> {
        let comparison = |constraint: &Constraint| {
            let poly = self.poly_of(&constraint.aff)?;
            Ok(if constraint.is_equality { Condition::zero(&poly) } else { Condition::non_negative(poly) })
        };
        let conjunction =
            |constraints: &Vec<_>| Ok(Condition::all(constraints.iter().map(comparison).collect::<Built<Vec<_>>>()?));
        Ok(Condition::any_of(set.constraints()?.iter().map(conjunction).collect::<Built<Vec<_>>>()?))
    }

    /// The points of a set where a condition holds.
    pub fn restrict(&mut self, set: &Set, condition: &Condition) -> Built<Set> {
        if !is_affine_condition(condition) {
            return not_affine();
        }
        let (mut constraints, mut choices) = (Vec::new(), Vec::new());
        for part in condition.conjuncts() {
            match part {
                Condition::NonNegative(poly) => match first_fork(poly) {
                    None => constraints.push(self.aff(poly)?.at_least(0)),
                    Some(Select { condition: fork, then, otherwise }) => choices.push(vec![
                        fork.clone().and(Condition::non_negative(then)),
                        fork.not().and(Condition::non_negative(otherwise)),
                    ]),
                },
                Condition::All(_) => choices.push(vec![part.clone()]),
                Condition::Any(options) => choices.push(options.clone()),
            }
        }
        let mut set = set.constrain(constraints)?;
        for options in choices {
            let mut union = Set::empty(set.tuple().clone());
            for option in &options {
                let part = self.restrict(&set, option)?;
                if !self.is_empty(&part)? {
                    union = union.union(&part)?;
                }
            }
            set = union.coalesce()?;
            Limit::Disjuncts.check(set.disjunct_count().div_ceil(2))?;
        }
        Ok(set)
    }

    fn is_empty(&mut self, set: &Set) -> Built<bool> {
        Ok(set.intersect_params(&self.context_around(set)?)?.is_empty()?)
    }

    /// A polynomial's affine expression on each part of a set.
    pub fn pieces(&mut self, poly: &Poly, set: &Set) -> Built<Vec<(Set, Aff)>> {
        if !is_affine(poly) {
            return not_affine();
        }
        let Some(Select { condition: fork, then, otherwise }) = first_fork(poly) else {
            return Ok(vec![(set.clone(), self.aff(poly)?)]);
        };
        let mut pieces: Vec<(Set, Aff)> = Vec::new();
        for (condition, value) in [(fork.clone(), then), (fork.not(), otherwise)] {
            let part = self.restrict(set, &condition)?;
            if self.is_empty(&part)? {
                continue;
            }
            for (part, aff) in self.pieces(&value, &part)? {
                match pieces.iter_mut().find(|piece| piece.1 == aff) {
                    Some(piece) => piece.0 = piece.0.union(&part)?.coalesce()?,
                    None => pieces.push((part, aff)),
                }
            }
        }
        Limit::Disjuncts.check(pieces.len())?;
        Ok(pieces)
    }

    /// What is known of the parameters of a set. Bounds that are too large to matter are left out.
    pub fn context_around(&mut self, set: &Set) -> Built<Set> {
        self.context(set.param_names(), &Int::from(limits::MAX_USEFUL_BOUND))
    }

    /// What is known of some parameters, with no bound that is larger than `most`.
    pub fn context(&mut self, names: &[Name], most: &Int) -> Built<Set> {
        let symbols: BTreeSet<InvariantId> = names.iter().map(|name| Invariants::named(name)).collect();
        let mut constraints = Vec::new();
        for &id in &symbols {
            let (this, range) = (self.parameter(id)?, &self.invariants[id].range);
            constraints.extend((range.low.abs() <= *most).then(|| this.at_least(Aff::constant(&range.low))));
            constraints.extend((range.high.abs() <= *most).then(|| this.at_most(Aff::constant(&range.high))));
        }
        let is_relevant = |fact: &&Poly| {
            fact.degree() == 1 && fact.vars().all(|var| matches!(var, Var::Symbol(id) if symbols.contains(id)))
        };
        for fact in self.inequalities.iter().filter(is_relevant).cloned().collect::<Vec<_>>() {
            constraints.push(self.aff(&fact)?.at_least(0));
        }
        Ok(Set::from_constraints(Tuple::anonymous(0), constraints)?)
    }

    /// The least and the greatest of some rows, or an empty range where there is none.
    pub fn hull(&mut self, rows: &Set) -> Built<[Poly; 2]> {
        let context = self.context_around(rows)?;
        let rows = rows.intersect_params(&context)?.coalesce()?;
        let end = |extreme: PwAff, otherwise: i64| -> Built<Poly> {
            extreme.pieces().iter().try_fold(Poly::constant(otherwise), |others, (set, aff)| {
                Ok(Poly::select(self.condition_of(&set.gist(&context)?)?, self.poly_of(aff)?, others))
            })
        };
        Ok([end(rows.dim_min(0)?, 0)?, end(rows.dim_max(0)?, -1)?].map(|end| self.simplify(&end, Scope::Anywhere)))
    }

    /// Has the guard test that some rows follow one another, if they do at typical sizes.
    pub fn assume_no_gap(&mut self, rows: &Set) -> Built<bool> {
        let context = self.context_around(rows)?;
        let rows = rows.intersect_params(&context)?.coalesce()?;
        let (above, below) = (Map::lex_le(rows.tuple().clone())?, Map::lex_ge(rows.tuple().clone())?);
        let gaps = rows.apply(&above)?.intersect(&rows.apply(&below)?)?.subtract(&rows)?;
        if gaps.is_empty()? {
            return Ok(true);
        }
        let is_whole = self.condition_of(&gaps.params()?.coalesce()?.gist(&context)?)?.not();
        let is_typical = is_whole.map(&mut |poly| {
            self.sample(poly).map_or(Condition::FALSE, |it| Condition::non_negative(Poly::constant(it)))
        });
        if is_typical.is_true() {
            self.assume(&is_whole, AssumptionKind::InRange)?;
        }
        Ok(is_typical.is_true())
    }
}
