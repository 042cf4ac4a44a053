//! The condition that a truth value or a branch stands for.

use super::state::{Evolution, MAX_CONDITION_VARS, Mode};
use crate::guard::{AssumptionKind, Formula};
use crate::ir::{BlockId, Terminator, ValueId, ValueKind};
use crate::model::algebra::{Condition, Poly, Range, Var, bits_of, limits, sign_extend};
use crate::model::control::{Scope, VertexId};
use crate::model::failure::{Built, OrNotAffine, Recover, not_affine};
use crate::model::survey::Variation;
use crate::op::{Binary, Cast, Flags, IntCompare, Op, Overflow, Type};
use conure_polyhedra::budget;

const NULL_PAGE_BYTES: i64 = 4096;

impl Evolution<'_> {
    /// When the terminator of `from` leads to `to`.
    pub fn branch_condition(&mut self, from: BlockId, to: BlockId) -> Built<Condition> {
        let at = self.graph.of_block(from);
        self.facts.set_location(self.region.block(from).location.clone());
        match &self.region.block(from).terminator {
            Terminator::Branch(test, then, otherwise) if then != otherwise => {
                let condition = self.condition(*test, at)?;
                Ok(if to == *then { condition } else { condition.not() })
            }
            Terminator::Switch(value, cases, default) => {
                let (selector, ty) = (self.signed(*value, at)?, self.region.value(*value).ty);
                let listed = cases.iter().filter(|case| (case.1 == to) != (*default == to));
                let hit = Condition::any_of(listed.map(|case| Condition::zero(&(&selector - sign_extend(case.0, ty)))));
                Ok(self.facts.decide(&if *default == to { hit.not() } else { hit }, self.graph.scope(at)))
            }
            _ => Ok(Condition::TRUE),
        }
    }

    /// When a truth value holds, where `at` uses it.
    pub fn condition(&mut self, value: ValueId, at: VertexId) -> Built<Condition> {
        let value = self.survey.forward(value);
        if let Some(bits) = self.region.function.constant(value) {
            return Ok(if bits == 0 { Condition::FALSE } else { Condition::TRUE });
        }
        let variation = self.survey.variation(value);
        if variation == Variation::Data {
            return not_affine();
        }
        // A test of anything but sizes is better off as a flag: that bounds nothing, and is convex.
        if variation != Variation::Fixed || self.survey.is_size(value) || self.is_connective(value) {
            let condition = self.nested(|evolution| evolution.spell_out(value, at)).if_affine()?;
            if let Some(condition) = condition.filter(|condition| !condition.is_larger_than(MAX_CONDITION_VARS)) {
                return Ok(self.facts.decide(&condition, self.scope(at)));
            }
        }
        let id = if variation == Variation::Fixed { self.invariant(value, at)? } else { self.hoist(value, at)? };
        let flag = self.facts.flag(Formula::Unsigned(id));
        Ok(self.facts.decide(&flag, Scope::Anywhere))
    }

    fn is_connective(&self, value: ValueId) -> bool {
        matches!(
            self.region.value(value).kind,
            ValueKind::Apply(Op::Binary(Binary::And | Binary::Or | Binary::Xor) | Op::Select, ..)
        )
    }

    fn spell_out(&mut self, value: ValueId, at: VertexId) -> Built<Condition> {
        if let Some(carry) = self.late_carry(value, at)? {
            return Ok(carry);
        }
        let is_inside = self.region.home(value).is_some();
        let (op, operands) = match &self.region.value(value).kind {
            _ if self.region.is_result(value) => return not_affine(),
            ValueKind::Apply(op, _, operands) => (*op, operands),
            ValueKind::Phi(_) if is_inside => return Ok(Condition::non_negative(-self.phi(value, at)? - 1)),
            _ => return not_affine(),
        };
        let mut operand = |position: usize| self.condition(operands[position], at);
        Ok(match op {
            Op::Freeze if is_inside => operand(0)?,
            Op::Binary(Binary::And) => operand(0)?.and(operand(1)?),
            Op::Binary(Binary::Or) => operand(0)?.or(operand(1)?),
            Op::Binary(Binary::Xor) => {
                let (left, right) = (operand(0)?, operand(1)?);
                left.not().and(right.clone()).or(left.and(right.not()))
            }
            Op::Select => match (operand(0)?, operand(1)?, operand(2)?) {
                (test, then, otherwise) if then.is_true() => test.or(otherwise),
                (test, then, otherwise) if otherwise.is_true() => test.not().or(then),
                (test, then, otherwise) => test.not().and(otherwise).or(test.and(then)),
            },
            Op::Cast(Cast::Trunc) => {
                let poly = self.evolve(operands[0], at)?;
                Condition::non_negative(self.as_number(poly, at)?.modulo(&2.into()) - 1)
            }
            Op::ICmp(predicate) => self.comparison(predicate, operands[0], operands[1], at)?,
            Op::Overflows(arithmetic) => self.overflow(arithmetic, operands[0], operands[1], at)?,
            _ => return not_affine(),
        })
    }

    /// Index arithmetic is assumed not to overflow. Narrow integers may use their whole range.
    fn overflow(&mut self, arithmetic: Overflow, left: ValueId, right: ValueId, at: VertexId) -> Built<Condition> {
        let bits = bits_of(self.region.value(left).ty);
        let (read, range): (fn(&mut Self, _, _) -> _, _) = match arithmetic.is_signed() {
            true => (Self::signed, Range::signed(bits)),
            false => (Self::unsigned, Range::unsigned(bits)),
        };
        let (left, right): (Poly, Poly) = (read(self, left, at)?, read(self, right, at)?);
        let exact = match arithmetic.wrapping() {
            Binary::Add => left + right,
            Binary::Sub => left - right,
            _ => left * right,
        };
        if bits >= 32 && self.require_within(&exact, &range, at)? { Ok(Condition::FALSE) } else { not_affine() }
    }

    fn comparison(&mut self, predicate: IntCompare, left: ValueId, right: ValueId, at: VertexId) -> Built<Condition> {
        use IntCompare::*;
        let is_signed = matches!(predicate, Slt | Sle | Sgt | Sge);
        match predicate {
            Eq => self.equal(left, right, at),
            Ne => Ok(self.equal(left, right, at)?.not()),
            Slt | Ult => self.less(left, right, is_signed, at),
            Sgt | Ugt => self.less(right, left, is_signed, at),
            Sge | Uge => Ok(self.less(left, right, is_signed, at)?.not()),
            Sle | Ule => Ok(self.less(right, left, is_signed, at)?.not()),
        }
    }

    fn equal(&mut self, left: ValueId, right: ValueId, at: VertexId) -> Built<Condition> {
        let bits = bits_of(self.region.value(left).ty);
        if bits < 32 && self.mode != Mode::Defer {
            return Ok(Condition::zero(&(self.signed(left, at)? - self.signed(right, at)?)));
        }
        // Rust tests for the one numerator at which a signed division overflows.
        if bits == 64 && self.region.function.constant(right) == Some(1 << 63) {
            let number = self.signed(left, at)?;
            return if self.require_within(&number, &Range::signed(62), at)? {
                Ok(Condition::FALSE)
            } else {
                not_affine()
            };
        }
        if self.is_never_null(left, right, at)? {
            return Ok(Condition::FALSE);
        }
        let difference = (self.numeric(left, at)? - self.numeric(right, at)?).wrapped(bits);
        let difference = self.as_number(difference, at)?;
        // Zero is then the only multiple of 2^bits that the difference can be.
        let most = Range::unsigned(bits.min(62)).high;
        if !self.require_within(&difference, &Range::new(-&most, most), at)? {
            return not_affine();
        }
        Ok(Condition::zero(&difference))
    }

    /// Whether an element's address is compared with null, as by an iterator that returns an `Option`. It is assumed not to be.
    fn is_never_null(&mut self, pointer: ValueId, other: ValueId, at: VertexId) -> Built<bool> {
        let is_element = matches!(self.region.value(pointer).kind, ValueKind::Address { .. })
            && self.survey.variation(pointer) == Variation::Static;
        if !is_element || !self.region.function.is_null(other) {
            return Ok(false);
        }
        let address = self.numeric(pointer, at)?;
        self.bound_address(&address, at)?;
        self.require(&Condition::non_negative(address - 1), at, AssumptionKind::NoWrap)
    }

    /// Assumes that an address is a pointer and an offset, neither of them huge. Returns the pointer.
    fn bound_address(&mut self, address: &Poly, at: VertexId) -> Built<Poly> {
        let base = address.filter(|monomial| matches!(monomial, [Var::Address(_)]));
        let (Some(&Var::Address(id)), false) = (base.as_var(), self.mode == Mode::Free) else { return not_affine() };
        self.facts.narrow(id, Range::new(0, limits::MAX_ADDRESS), AssumptionKind::NoWrap)?;
        let is_near =
            self.require_within(&(address - &base), &Range::new(-limits::MAX_OFFSET, limits::MAX_OFFSET), at)?;
        if is_near { Ok(base) } else { not_affine() }
    }

    fn less(&mut self, left: ValueId, right: ValueId, is_signed: bool, at: VertexId) -> Built<Condition> {
        let ty = self.region.value(left).ty;
        if ty == Type::Pointer {
            return self.is_below(left, right, at);
        }
        if is_signed && let Some(condition) = self.merged_signs(left, right, at).if_affine()? {
            return Ok(condition);
        }
        let read = if !is_signed && bits_of(ty) < 32 { Self::unsigned } else { Self::signed };
        let (left, right) = (read(self, left, at)?, read(self, right, at)?);
        let less = Condition::non_negative(&right - &left - 1);
        if is_signed || bits_of(ty) < 32 {
            return Ok(less);
        }
        // Read as unsigned, the negative numbers come after all others.
        let (low, high) = (self.is_natural(&left, at)?, self.is_natural(&right, at)?);
        Ok(match (low.as_constant(), high.as_constant()) {
            (_, Some(true)) => low.and(less),
            (Some(true), _) => high.not().or(less),
            _ => low.clone().and(high.not().or(less.clone())).or(Condition::all([low.not(), high.not(), less])),
        })
    }

    /// `left < right`, signed, where LLVM merged two tests of signs: `(x | y) < 0`, or `-1 < (x | y)`.
    fn merged_signs(&mut self, left: ValueId, right: ValueId, at: VertexId) -> Built<Condition> {
        let function = self.region.function;
        let number = |value| Some(sign_extend(function.constant(value)?, function.values[left].ty));
        let (merged, is_negative) = match (number(left), number(right)) {
            (_, Some(0)) => (left, true),
            (Some(-1), _) => (right, false),
            _ => return not_affine(),
        };
        let parts = |value: ValueId| match &function.values[value].kind {
            ValueKind::Apply(Op::Binary(Binary::Or), flags, parts) if !flags.contains(Flags::DISJOINT) => Some(parts),
            _ => None,
        };
        let (mut pending, mut all) = (parts(merged).or_not_affine()?.to_vec(), Condition::TRUE);
        while let Some(part) = pending.pop() {
            budget::spend(60)?;
            match parts(part) {
                Some(parts) => pending.extend(parts),
                None => all = all.and(Condition::non_negative(self.signed(part, at)?)),
            }
        }
        Ok(if is_negative { all.not() } else { all })
    }

    /// When a polynomial is not negative. A size, or a side of a loop's exit test, is assumed never to be.
    fn is_natural(&mut self, poly: &Poly, at: VertexId) -> Built<Condition> {
        let condition = Condition::non_negative(poly.clone());
        let is_expected = self.mode == Mode::Defer || poly.has_field() || self.facts.holds_of_large_sizes(poly);
        let holds = if is_expected {
            self.require(&condition, at, AssumptionKind::NoWrap)?
        } else {
            self.proves(&condition, at)?
        };
        Ok(if holds { Condition::TRUE } else { condition })
    }

    /// Compares pointers by their distance, which is right if neither has wrapped around.
    fn is_below(&mut self, left: ValueId, right: ValueId, at: VertexId) -> Built<Condition> {
        let sides = [self.numeric(left, at)?, self.numeric(right, at)?];
        let distance = self.as_number(&sides[1] - &sides[0], at)?;
        for side in sides {
            let base = self.bound_address(&side, at)?;
            // No object lies in the first page, so an offset that is a little below zero is harmless.
            let offset = &side - &base;
            let is_near = Range::new(-NULL_PAGE_BYTES, limits::MAX_OFFSET);
            if !self.facts.is_non_negative(&offset, Scope::Anywhere) {
                let least = if is_near.contains(&self.facts.range(&offset, Scope::Anywhere)) {
                    &base - NULL_PAGE_BYTES
                } else {
                    side
                };
                let above_zero = Condition::non_negative(least);
                if above_zero.is_invariant() {
                    self.facts.assume(&above_zero, AssumptionKind::NoWrap)?;
                } else if !self.require(&above_zero, at, AssumptionKind::NoWrap)? {
                    return not_affine();
                }
            }
        }
        Ok(Condition::non_negative(distance - 1))
    }
}
