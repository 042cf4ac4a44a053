//! Reads values as numbers, which obliges them to be in range.

use super::state::{Evolution, Mode};
use crate::ir::{ValueId, ValueKind};
use crate::model::algebra::{
    Condition, Field, Poly, Range, Reading, Term, Var, bits_of, is_affine, limits, power_of_two,
};
use crate::model::control::{Scope, VertexId};
use crate::model::failure::{Built, not_affine};
use crate::op::Type;
use conure_polyhedra::Int;

impl Evolution<'_> {
    /// Adds up an [`ValueKind::Address`], given how to read its base and its indices.
    pub(super) fn sum_address(
        &mut self,
        value: ValueId,
        at: VertexId,
        wide: fn(&mut Self, ValueId, VertexId) -> Built<Poly>,
        narrow: fn(&mut Self, ValueId, VertexId) -> Built<Poly>,
    ) -> Built<Poly> {
        let ValueKind::Address { base, offset, terms } = &self.region.value(value).kind else { return not_affine() };
        let mut sum = wide(self, *base, at)? + *offset;
        for &(index, factor) in terms {
            let read = if self.region.value(index).ty == Type::I64 { wide } else { narrow };
            sum = sum + read(self, index, at)? * factor;
        }
        Ok(sum)
    }

    /// The address that a pointer holds.
    pub(super) fn numeric(&mut self, pointer: ValueId, at: VertexId) -> Built<Poly> {
        let as_number = |var: &Var| match var {
            Var::Base(id) => Some(Var::Address(*id).into()),
            Var::Field(field) if var.is_pointer() => {
                Some(Field { reading: Reading::Signed, ..(**field).clone() }.into())
            }
            _ => None,
        };
        Ok(self.evolve(pointer, at)?.substitute(&as_number))
    }

    /// A polynomial modulo 2^`bits`. A mask that is as wide as an `int` is taken for an extension.
    pub(super) fn low_bits(&mut self, poly: &Poly, bits: u32, at: VertexId) -> Built<Poly> {
        let poly = self.as_number(poly.clone().wrapped(bits + u32::from(bits < 31)), at)?;
        if bits >= 31 && self.require_within(&poly, &Range::unsigned(bits), at)? {
            return Ok(poly);
        }
        if poly.is_invariant()
            && !Range::signed(limits::MAX_MASKED_BITS).contains(&self.facts.range(&poly, Scope::Anywhere))
        {
            return not_affine();
        }
        Ok(self.facts.simplify(&poly.modulo(&power_of_two(bits)), self.scope(at)))
    }

    /// Gives the distance between two pointers a symbol. No other address can be bounded.
    pub(super) fn as_number(&mut self, poly: Poly, at: VertexId) -> Built<Poly> {
        let poly = self.row_lengths(self.facts.simplify(&poly, Scope::Anywhere), at)?;
        let addresses = poly.filter(|monomial| matches!(monomial, [Var::Address(_)]));
        let poly = match addresses.terms() {
            [Term { coefficient: first, .. }, Term { coefficient: second, .. }] if (first + second).is_zero() => {
                let distance =
                    self.facts.symbol_of(&addresses.map_coefficients(|coefficient| coefficient.floor_div(second)))?;
                self.facts.simplify(
                    &(&poly - &addresses + Poly::from(Var::Symbol(distance)) * Poly::constant(second)),
                    Scope::Anywhere,
                )
            }
            _ => poly,
        };
        if poly.vars().any(|var| matches!(var, Var::Address(_) | Var::Base(_))) { not_affine() } else { Ok(poly) }
    }

    /// A value read as a signed number.
    pub fn signed(&mut self, value: ValueId, at: VertexId) -> Built<Poly> {
        self.read(value, Range::signed(bits_of(self.region.value(value).ty)), at)
    }

    /// A value read as an unsigned number.
    pub fn unsigned(&mut self, value: ValueId, at: VertexId) -> Built<Poly> {
        match self.region.function.constant(value) {
            Some(bits) => Ok(Poly::constant(bits)),
            None => self.read(value, Range::unsigned(bits_of(self.region.value(value).ty)), at),
        }
    }

    fn read(&mut self, value: ValueId, range: Range, at: VertexId) -> Built<Poly> {
        let poly = self.evolve(value, at)?;
        let poly = self.as_number(poly, at)?;
        if let Some(field) = poly.as_var().and_then(Var::as_field)
            && range.low.is_zero()
            && range == Range::unsigned(bits_of(field.ty).min(63))
        {
            return Ok(Field { reading: Reading::Unsigned, ..field.clone() }.into());
        }
        let modulus = &range.high - &range.low + Int::from(1);
        // Narrow integers use their whole range, so only a counter is assumed not to wrap.
        let is_narrow = modulus < limits::LENIENT_BOUND;
        if range.contains(&self.facts.range(&poly, Scope::Anywhere)) && (is_narrow || self.mode == Mode::Free) {
            return Ok(poly);
        }
        if is_narrow && poly.is_invariant() {
            return not_affine();
        }
        // LLVM may widen a counter that starts at `-n` with zeros, if only its low bits are used.
        let is_negative = range.low.is_zero()
            && poly.degree() == 1
            && self.facts.holds_of_large_sizes(&-&poly)
            && poly.constant_term() <= 0;
        if is_negative && modulus == 1i64 << 32 && self.require_within(&poly, &Range::signed(32), at)? {
            return Ok(
                Poly::select(Condition::non_negative(poly.clone()), Poly::default(), Poly::constant(modulus)) + poly
            );
        }
        if (!is_narrow || self.mode == Mode::Defer) && self.require_within(&poly, &range, at)? {
            return Ok(poly);
        }
        if self.mode != Mode::Assume || !is_affine(&poly) || modulus > 1 << 32 || poly.is_invariant() {
            return not_affine();
        }
        let offset = &poly - Poly::constant(&range.low);
        let fits =
            Condition::non_negative(offset.clone()).and(Condition::non_negative(Poly::constant(range.high) - &poly));
        Ok(if self.proves(&fits, at)? { poly } else { offset.modulo(&modulus) + Poly::constant(range.low) })
    }
}
