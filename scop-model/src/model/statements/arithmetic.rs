//! Turns polynomials into nodes: an index for the affine part, and plain arithmetic for the rest.

use super::draft::Draft;
use super::segments::SegmentId;
use crate::model::algebra::{Poly, Range, Term, Var, bits_of, is_affine};
use crate::model::control::VertexId;
use crate::model::evolution::Evolution;
use crate::model::failure::{Built, OrNotAffine, Recover, not_affine};
use crate::op::{Binary, Cast, Op, Type};
use crate::{NodeId, NodeKind};
use std::cmp::Ordering;

impl Draft {
    /// The node of an integer or pointer that depends on counters and invariants alone, unless the
    /// original's own instructions are simpler.
    pub(super) fn simple_node(
        &mut self,
        evolution: &mut Evolution,
        segment: SegmentId,
        poly: &Poly,
        ty: Type,
        at: VertexId,
    ) -> Built<Option<NodeId>> {
        let poly = evolution.facts.simplify(poly, evolution.graph.scope(at));
        if ty != Type::Pointer && is_ready_index(evolution, &poly, at) {
            let kind = match poly.as_constant().and_then(|value| value.to_i64()) {
                Some(value) => NodeKind::Constant(value as u64 & u64::MAX >> (64 - bits_of(ty))),
                None => NodeKind::Index(evolution.index(&poly, at)?),
            };
            return Ok(Some(self.sketches[segment].pure(kind, ty)));
        }
        let base = poly.filter(|monomial| matches!(monomial, [Var::Base(_)]));
        let number = &poly - &base;
        let is_simple = |var: &Var| {
            // After the loops, the original's instructions would have to run in each iteration for the sake of the last.
            let is_final = matches!(var, Var::Select(_)) && var.is_invariant() && evolution.graph.depth(at) == 0;
            matches!(var, Var::Symbol(_) | Var::Address(_))
                || is_final
                || is_ready_index(evolution, &var.clone().into(), at)
        };
        if number.terms().len() > 6 || !number.vars().all(is_simple) || (ty == Type::Pointer) != base.as_var().is_some()
        {
            return Ok(None);
        }
        let Some(&Var::Base(base)) = base.as_var() else {
            return self.low_bits(evolution, segment, &number, ty, at).if_affine();
        };
        let Some(offset) = self.wide_node(evolution, segment, &number, at).if_affine()? else { return Ok(None) };
        let sketch = &mut self.sketches[segment];
        let base = sketch.pure(NodeKind::Invariant(base), Type::Pointer);
        Ok(Some(sketch.apply(Op::PointerAdd, &[base, offset], ty)))
    }

    /// The low 64 bits of a polynomial.
    pub fn wide_node(
        &mut self,
        evolution: &mut Evolution,
        segment: SegmentId,
        poly: &Poly,
        at: VertexId,
    ) -> Built<NodeId> {
        self.low_bits(evolution, segment, poly, Type::I64, at)
    }

    /// A polynomial that is computed in `ty`, of which a vector holds more than of wider integers.
    pub(super) fn low_bits(
        &mut self,
        evolution: &mut Evolution,
        segment: SegmentId,
        poly: &Poly,
        ty: Type,
        at: VertexId,
    ) -> Built<NodeId> {
        let poly = poly.clone().wrapped(bits_of(ty));
        let mut sum = None;
        for Term { monomial, coefficient } in poly.terms() {
            let bits = coefficient.to_i64().or_not_affine()? as u64 & u64::MAX >> (64 - bits_of(ty));
            let mut product = (bits != 1 || monomial.is_empty()).then(|| self.sketches[segment].constant(bits, ty));
            for var in monomial {
                let factor = self.var_node(evolution, segment, var, ty, at)?;
                let times = |product| self.sketches[segment].apply(Op::Binary(Binary::Mul), &[product, factor], ty);
                product = Some(product.map_or(factor, times));
            }
            sum = match (sum, product) {
                (Some(sum), Some(product)) => {
                    Some(self.sketches[segment].apply(Op::Binary(Binary::Add), &[sum, product], ty))
                }
                _ => product,
            };
        }
        Ok(sum.unwrap_or_else(|| self.sketches[segment].constant(0, ty)))
    }

    fn var_node(
        &mut self,
        evolution: &mut Evolution,
        segment: SegmentId,
        var: &Var,
        ty: Type,
        at: VertexId,
    ) -> Built<NodeId> {
        let poly = Poly::from(var.clone());
        let node = match var {
            Var::Data(value) => self.node(evolution, segment, *value, at)?,
            Var::Address(id) => {
                let pointer = self.sketches[segment].pure(NodeKind::Invariant(*id), Type::Pointer);
                self.sketches[segment].apply(Op::Cast(Cast::PtrToInt), &[pointer], Type::I64)
            }
            _ if var.is_invariant() => {
                let id = evolution.facts.symbol_of(&poly)?;
                self.sketches[segment].pure(NodeKind::Invariant(id), evolution.facts.invariants[id].ty)
            }
            // Half a product of counters, as in a packed triangle.
            Var::Floor(floor) if !is_affine(&poly) => {
                let shift = floor.divisor.to_i64().filter(|divisor| divisor.count_ones() == 1).or_not_affine()?;
                let numerator = self.wide_node(evolution, segment, &floor.numerator, at)?;
                if !evolution.require_within(&floor.numerator, &Range::signed(62), at)? {
                    return not_affine();
                }
                let shift = self.sketches[segment].constant(shift.trailing_zeros().into(), Type::I64);
                self.sketches[segment].apply(Op::Binary(Binary::AShr), &[numerator, shift], Type::I64)
            }
            _ => {
                let index = evolution.index(&poly, at)?;
                self.sketches[segment].pure(NodeKind::Index(index), ty)
            }
        };
        let sketch = &mut self.sketches[segment];
        Ok(match bits_of(sketch.nodes[node].ty).cmp(&bits_of(ty)) {
            Ordering::Less => sketch.apply(Op::Cast(Cast::SExt), &[node], ty),
            Ordering::Equal => node,
            Ordering::Greater => sketch.apply(Op::Cast(Cast::Trunc), &[node], ty),
        })
    }
}

/// Whether a polynomial can be an index without a new parameter, which the guard would have to bound.
fn is_ready_index(evolution: &Evolution, poly: &Poly, at: VertexId) -> bool {
    let mut forks = 0;
    let is_new = &mut |var: &Var| {
        forks += usize::from(matches!(var, Var::Min(_) | Var::Select(_)));
        match var {
            Var::Symbol(id) => !evolution.facts.invariants[*id].is_parameter,
            Var::Counter(_) => false,
            _ => var.is_invariant() || forks > 2,
        }
    };
    poly.degree() <= 1 && is_affine(poly) && !poly.any(is_new) && evolution.is_small(poly, at)
}
