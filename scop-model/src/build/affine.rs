//! The passage between polynomials and integer sets.

use super::condition::Condition;
use super::graph::VertexId;
use super::invariants::Invariants;
use super::poly::{Poly, Var, power_of_two};
use super::{Builder, Built, not_affine};
use crate::Index;
use crate::detect::Limit;
use crate::guard::InvariantId;
use conure_polyhedra::{Aff, Atom, Constraint, Int, Name, Set, Tuple};
use std::collections::BTreeSet;

/// Whether each term that varies is a multiple of one counter, or of a floor, minimum or select of such.
pub(super) fn is_affine(poly: &Poly) -> bool {
    let is_linear =
        |poly: &Poly| poly.terms().iter().all(|term| term.0.len() <= 1 || term.0.iter().all(Var::is_invariant));
    is_linear(poly)
        && poly.vars().all(|var| match var {
            Var::Symbol(_) | Var::Counter(_) => true,
            Var::Floor(floor) => is_affine(&floor.0),
            Var::Min(options) => options.iter().all(is_affine),
            Var::Select(select) => is_affine_condition(&select.0) && is_affine(&select.1) && is_affine(&select.2),
            Var::Base(_) | Var::Address(_) | Var::Field(_) | Var::Entry(_) | Var::Data(_) => false,
        })
}

pub(super) fn is_affine_condition(condition: &Condition) -> bool {
    match condition {
        Condition::NonNegative(poly) => is_affine(poly),
        Condition::All(parts) | Condition::Any(parts) => parts.iter().all(is_affine_condition),
    }
}

/// The first minimum or select that varies, as a condition with the polynomial on either side of it.
fn first_fork(poly: &Poly) -> Option<(Condition, Poly, Poly)> {
    let mut fork = None;
    poly.any(&mut |var| {
        fork = (matches!(var, Var::Min(_) | Var::Select(_)) && !var.is_invariant()).then(|| var.clone());
        fork.is_some()
    });
    let var = fork?;
    let (condition, then, otherwise) = match &var {
        Var::Select(select) => (**select).clone(),
        Var::Min(options) => {
            let others = Poly::min_of(options[1..].iter().cloned());
            (Condition::non_negative(&others - &options[0]), options[0].clone(), others)
        }
        _ => return None,
    };
    Some((condition, poly.replace(&var, &then), poly.replace(&var, &otherwise)))
}

impl Builder<'_> {
    fn parameter(&mut self, id: InvariantId) -> Built<Aff> {
        if !self.invariants[id].is_parameter {
            self.in_mode(super::Mode::Assume, |builder| builder.bound_symbols(&Var::Symbol(id).into()))?;
            self.invariants[id].is_parameter = true;
        }
        Ok(Aff::param(Invariants::parameter_name(id)))
    }

    /// An affine polynomial with no fork. An invariant product, floor or fork becomes a parameter.
    fn aff(&mut self, poly: &Poly) -> Built<Aff> {
        let mut sum = Aff::default();
        for (monomial, coefficient) in poly.terms() {
            let atom = match monomial.as_slice() {
                [] => Aff::constant(1),
                [Var::Counter(depth)] => Aff::dim(*depth),
                [var @ Var::Floor(floor)] if !var.is_invariant() => self.aff(&floor.0)?.floor_div(&floor.1),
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
        let this = Poly::from(Var::Symbol(symbol));
        let facts = match definition.as_var().filter(|_| !self.invariants[symbol].is_parameter) {
            Some(Var::Floor(floor)) => {
                let remainder = &floor.0 - this * Poly::constant(&floor.1);
                vec![Poly::constant(&floor.1) - 1 - &remainder, remainder]
            }
            Some(Var::Min(options)) => options.iter().map(|option| option - &this).collect(),
            _ => Vec::new(),
        };
        let is_plain = |fact: &Poly| fact.degree() == 1 && fact.vars().all(|var| matches!(var, Var::Symbol(_)));
        for fact in facts.into_iter().filter(is_plain) {
            self.identities.extend((!self.identities.contains(&fact)).then(|| fact.clone()));
            self.facts.extend((!self.facts.contains(&fact)).then_some(fact));
        }
    }

    pub(super) fn poly_of(&self, aff: &Aff) -> Built<Poly> {
        let mut sum = Poly::constant(aff.constant_term());
        for (atom, coefficient) in aff.terms() {
            let atom = match atom {
                Atom::Param(name) => Var::Symbol(Invariants::named(name).map_or_else(not_affine, Ok)?).into(),
                Atom::Dim(dim) => Poly::counter(*dim),
                Atom::Floor(floor) => self.poly_of(&floor.numerator)?.floor_div(&floor.denominator),
            };
            sum = sum + atom * Poly::constant(coefficient);
        }
        Ok(sum)
    }

    pub(super) fn condition_of(&self, set: &Set) -> Built<Condition> {
        let comparison = |constraint: &Constraint| {
            let poly = self.poly_of(&constraint.aff)?;
            Ok(if constraint.is_equality { Condition::zero(&poly) } else { Condition::non_negative(poly) })
        };
        let conjunction =
            |constraints: &Vec<_>| Ok(Condition::all(constraints.iter().map(comparison).collect::<Built<Vec<_>>>()?));
        Ok(Condition::any_of(set.constraints()?.iter().map(conjunction).collect::<Built<Vec<_>>>()?))
    }

    /// The points of a set where a condition holds.
    pub(super) fn restrict(&mut self, set: &Set, condition: &Condition) -> Built<Set> {
        if !is_affine_condition(condition) {
            return not_affine();
        }
        let (mut constraints, mut choices) = (Vec::new(), Vec::new());
        for part in condition.conjuncts() {
            match part {
                Condition::NonNegative(poly) => match first_fork(poly) {
                    None => constraints.push(self.aff(poly)?.at_least(0)),
                    Some((fork, then, otherwise)) => choices.push(vec![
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
    pub(super) fn pieces(&mut self, poly: &Poly, set: &Set) -> Built<Vec<(Set, Aff)>> {
        if !is_affine(poly) {
            return not_affine();
        }
        let Some((fork, then, otherwise)) = first_fork(poly) else { return Ok(vec![(set.clone(), self.aff(poly)?)]) };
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

    /// An index that equals a polynomial wherever `at` runs.
    pub(super) fn index(&mut self, poly: &Poly, at: VertexId) -> Built<Index> {
        let poly = self.simplify(poly, Some(at));
        self.bound_symbols(&poly)?;
        if is_affine(&poly) && first_fork(&poly).is_none() {
            let aff = self.aff(&poly)?;
            self.check_bits(&aff, at)?;
            return Ok(aff.into());
        }
        let domain = self.domain(at)?;
        let mut pieces = self.pieces(&poly, &domain)?;
        let mut index = Index::from(pieces.pop().map(|piece| piece.1).unwrap_or_default());
        for (part, aff) in pieces {
            let context = domain.intersect_params(&self.context_around(&part)?)?;
            index
                .cases
                .extend(part.gist(&context)?.constraints()?.into_iter().map(|constraints| (constraints, aff.clone())));
        }
        index.affs().try_for_each(|aff| self.check_bits(aff, at))?;
        Ok(index)
    }

    /// Whether every partial sum of a polynomial stays far inside 64 bits.
    pub(super) fn is_small(&self, poly: &Poly, at: VertexId) -> bool {
        let magnitude = |term: &(_, Int)| {
            self.range(&Poly::from_iter([Clone::clone(term)]), Some(at)).magnitude().max(term.1.abs())
        };
        poly.terms().iter().map(magnitude).sum::<Int>() < power_of_two(Limit::Bits.most() as u32)
            && poly.vars().all(|var| if let Var::Floor(floor) = var { self.is_small(&floor.0, at) } else { true })
    }

    pub(super) fn check_bits(&self, aff: &Aff, at: VertexId) -> Built<()> {
        if self.is_small(&self.poly_of(aff)?, at) {
            Ok(())
        } else {
            Err(crate::detect::Reason::Limit(Limit::Bits).into())
        }
    }

    /// What is known of the parameters of a set. Bounds that are too large to matter are left out.
    pub(super) fn context_around(&mut self, set: &Set) -> Built<Set> {
        self.context(set.param_names(), &Int::from(1 << 20))
    }

    /// What is known of some parameters, with no bound that is larger than `most`.
    pub(super) fn context(&mut self, names: &[Name], most: &Int) -> Built<Set> {
        let symbols: BTreeSet<InvariantId> = names.iter().filter_map(|name| Invariants::named(name)).collect();
        let mut constraints = Vec::new();
        for &id in &symbols {
            let (this, range) = (self.parameter(id)?, &self.invariants[id].range);
            constraints.extend((range.low.abs() <= *most).then(|| this.at_least(Aff::constant(&range.low))));
            constraints.extend((range.high.abs() <= *most).then(|| this.at_most(Aff::constant(&range.high))));
        }
        let is_relevant = |fact: &&Poly| {
            fact.degree() == 1 && fact.vars().all(|var| matches!(var, Var::Symbol(id) if symbols.contains(id)))
        };
        for fact in self.facts.iter().filter(is_relevant).cloned().collect::<Vec<_>>() {
            constraints.push(self.aff(&fact)?.at_least(0));
        }
        Ok(Set::from_constraints(Tuple::anonymous(0), constraints)?)
    }
}
