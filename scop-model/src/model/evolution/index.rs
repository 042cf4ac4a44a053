//! Turns polynomials into the subscripts and loops of statements.

use super::state::Evolution;
use crate::Index;
use crate::model::algebra::{Poly, Term, Var, first_fork, is_affine, power_of_two};
use crate::model::control::VertexId;
use crate::model::failure::{Built, not_affine};
use crate::model::reason::{Limit, Reason};
use conure_polyhedra::{Aff, Int};

impl Evolution<'_> {
    /// An index that equals a polynomial wherever `at` runs.
    pub fn index(&mut self, poly: &Poly, at: VertexId) -> Built<Index> {
        let poly = self.facts.simplify(poly, self.graph.scope(at));
        self.bound_symbols(&poly)?;
        if is_affine(&poly) && first_fork(&poly).is_none() {
            let aff = self.facts.aff(&poly)?;
            self.check_bits(&aff, at)?;
            return Ok(aff.into());
        }
        let domain = self.domain(at)?;
        let mut pieces = self.facts.pieces(&poly, &domain)?;
        // An empty domain has no pieces.
        let mut index = Index::from(pieces.pop().map(|piece| piece.1).unwrap_or_default());
        for (part, aff) in pieces {
            let context = domain.intersect_params(&self.facts.context_around(&part)?)?;
            index
                .cases
                .extend(part.gist(&context)?.constraints()?.into_iter().map(|constraints| (constraints, aff.clone())));
        }
        index.affs().try_for_each(|aff| self.check_bits(aff, at))?;
        Ok(index)
    }

    /// Whether every partial sum of a polynomial stays far inside 64 bits.
    pub fn is_small(&self, poly: &Poly, at: VertexId) -> bool {
        let magnitude = |term: &Term| {
            self.facts
                .range(&Poly::from_iter([term.clone()]), self.graph.scope(at))
                .magnitude()
                .max(term.coefficient.abs())
        };
        poly.terms().iter().map(magnitude).sum::<Int>() < power_of_two(Limit::Bits.most() as u32)
            && poly
                .vars()
                .all(|var| if let Var::Floor(floor) = var { self.is_small(&floor.numerator, at) } else { true })
    }

    pub fn check_bits(&self, aff: &Aff, at: VertexId) -> Built<()> {
        if self.is_small(&self.facts.poly_of(aff)?, at) { Ok(()) } else { Err(Reason::Limit(Limit::Bits).into()) }
    }

    /// Adds a loop of `count` iterations where `at` runs, and returns its body.
    pub fn add_loop(&mut self, count: Poly, at: VertexId) -> Built<VertexId> {
        if !is_affine(&count) {
            return not_affine();
        }
        self.bound_symbols(&count)?;
        let level = self.graph.add_level(at)?;
        self.graph[level].trips = Some(self.set_trips(count - 1, Vec::new(), at)?);
        Ok(self.graph.add_vertex(self.graph[at].block, level))
    }

    /// What each variable that varies is multiplied by, made positive.
    pub fn slopes(&self, offset: &Poly, at: VertexId) -> Vec<Poly> {
        let offset = self.facts.simplify(offset, self.graph.scope(at));
        let mut vars: Vec<&Var> = offset.vars().filter(|var| !var.is_invariant()).collect();
        vars.sort();
        vars.dedup();
        // A remainder such as `j - 2·floor(j / 2)` goes nowhere, so it is no part of the stride of `j`.
        let drift = |var: &Var| -> Int {
            let of_term = |Term { monomial, coefficient }: &Term| match monomial.as_slice() {
                [Var::Floor(floor)] => {
                    Some((floor.numerator.split(var)?.0.as_constant()? * coefficient).floor_div(&floor.divisor))
                }
                _ => None,
            };
            offset.terms().iter().filter_map(of_term).sum()
        };
        let slope = |var: &Var| match offset.filter(|monomial| monomial.contains(var)).divide(&var.clone().into()).0 {
            slope if slope.degree() > 0 => slope + Poly::constant(drift(var)),
            slope => slope,
        };
        let positive = |slope: Poly| {
            if slope.leading_term().is_some_and(|term| term.coefficient.is_negative()) { -slope } else { slope }
        };
        vars.into_iter().map(slope).filter(Poly::is_invariant).map(positive).collect()
    }
}
