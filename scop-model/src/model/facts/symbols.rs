//! Gives invariants to polynomials.

use super::state::Facts;
use crate::guard::{Definition, Formula, InvariantId};
use crate::ir::{Object, Reach};
use crate::model::algebra::{Condition, Poly, Range, Var, formula, test_formula};
use crate::model::control::Scope;
use crate::model::failure::{Built, not_affine};
use crate::op::{Binary, Op, Type};

impl Facts<'_> {
    /// Whether bytes at an address may be loaded anywhere in the function, and the condition for that if there is one.
    pub fn readability(&self, address: &Poly, bytes: u32) -> (bool, Option<Formula>) {
        let Some(&Var::Base(base)) = address.without_constant().as_var() else { return (false, None) };
        let offset = address.constant_term().to_i64().and_then(|offset| u64::try_from(offset).ok());
        let (end, object) =
            (offset.map_or(u64::MAX, |it| it + u64::from(bytes)), self.object(base).unwrap_or_default());
        let is_conditional = end > object.readable && end <= object.readable_unless_null;
        (end <= object.readable || is_conditional, is_conditional.then(|| Formula::is_not_null(base)))
    }

    pub fn object(&self, base: InvariantId) -> Option<Object> {
        match self.invariants[base].definition {
            Definition::Input(value) => self.region.value(value).object,
            Definition::Errno => Some(Object { reach: Reach::Errno, ..Object::default() }),
            _ => None,
        }
    }

    /// The invariant that holds the low bits of a polynomial.
    pub fn invariant_of(&mut self, poly: &Poly, ty: Type) -> Built<InvariantId> {
        if !poly.is_invariant() {
            return not_affine();
        }
        if ty == Type::Pointer {
            return self.pointer_of(poly);
        }
        match poly.as_var() {
            Some(&Var::Symbol(id)) if self.invariants[id].ty == ty => Ok(id),
            _ => {
                let (range, whole) = (self.range(poly, Scope::Anywhere), Range::of_type(ty));
                let range = if whole.contains(&range) { range } else { whole };
                Ok(self.invariants.intern(Definition::Exact(formula(poly)?), ty, range))
            }
        }
    }

    fn pointer_of(&mut self, poly: &Poly) -> Built<InvariantId> {
        let pointer =
            poly.filter(|monomial| monomial.iter().any(|var| var.any(&mut |var| matches!(var, Var::Base(_)))));
        let base = match pointer.as_var() {
            Some(&Var::Base(base)) => base,
            Some(Var::Select(select)) => {
                let test = Definition::Exact(test_formula(&select.condition)?);
                let test = self.invariants.intern(test, Type::BOOL, Range::of_type(Type::BOOL));
                let operands = vec![test, self.pointer_of(&select.then)?, self.pointer_of(&select.otherwise)?];
                self.invariants.apply(Op::Select, operands, Type::Pointer)
            }
            _ => return not_affine(),
        };
        let offset = poly - pointer;
        if offset.is_zero() {
            return Ok(base);
        }
        let offset = self.invariant_of(&offset, Type::I64)?;
        Ok(self.invariants.apply(Op::PointerAdd, vec![base, offset], Type::Pointer))
    }

    /// A symbol for an invariant polynomial.
    pub fn symbol_of(&mut self, poly: &Poly) -> Built<InvariantId> {
        if let Some(&Var::Symbol(id)) = poly.as_var() { Ok(id) } else { self.invariant_of(poly, Type::I64) }
    }

    /// A symbol that is 1 if a formula holds, and else 0.
    pub fn flag(&mut self, test: Formula) -> Condition {
        let id = self.invariants.intern(Definition::Exact(test), Type::I64, Range::new(0, 1));
        Condition::non_negative(Poly::from(Var::Symbol(id)) - 1)
    }

    /// A symbol for the quotient of two invariants, if the first is not negative and the second is positive.
    pub fn quotient_symbol(&mut self, numerator: &Poly, divisor: &Poly) -> Built<Poly> {
        // Clamped, so that the division is harmless wherever the guard does it.
        let numerator = self.invariant_of(&Poly::max_of([numerator.clone(), Poly::default()]), Type::I64)?;
        let divisor = self.invariant_of(&Poly::max_of([divisor.clone(), Poly::constant(1)]), Type::I64)?;
        let quotient = self.invariants.apply(Op::Binary(Binary::SDiv), vec![numerator, divisor], Type::I64);
        let range = &mut self.invariants[quotient].range;
        range.low = range.low.clone().max(0.into());
        Ok(Var::Symbol(quotient).into())
    }

    /// A symbol in place of an invariant minimum or maximum. It can be a stride, and keeps a loop's domain simple.
    pub fn named(&mut self, extreme: Poly) -> Built<Poly> {
        if !extreme.is_invariant() || !extreme.vars().any(|var| matches!(var, Var::Min(_))) {
            return Ok(extreme);
        }
        let symbol = self.symbol_of(&extreme)?;
        self.relate(symbol, &extreme);
        Ok(Var::Symbol(symbol).into())
    }

    pub fn is_buffer(&self, base: InvariantId) -> bool {
        matches!(self.invariants[base].definition, Definition::Buffer(_))
    }
}
