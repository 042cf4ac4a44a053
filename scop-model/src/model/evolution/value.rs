//! The polynomial of an integer or pointer.
//!
//! A polynomial equals its value modulo 2^width, so sums, products and truncations cost nothing, and
//! LLVM's no-wrap flags are neither needed nor trusted. Only what reads a value as a number (an
//! extension, comparison or division) obliges it to be in range, and only where the result is used.

use super::state::{Evolution, MAX_VARS, Mode};
use crate::guard::AssumptionKind;
use crate::ir::{ValueId, ValueKind};
use crate::model::algebra::{Condition, Poly, Range, Term, Var, bits_of, is_affine, limits, power_of_two, sign_extend};
use crate::model::control::{Scope, VertexId};
use crate::model::failure::{Built, OrNotAffine, Recover, not_affine};
use crate::model::survey::Variation;
use crate::op::{Binary, Cast, Flags, IntCompare, Intrinsic, Op, Type};
use conure_polyhedra::Int;

/// The most variables in one term.
const MAX_DEGREE: usize = 7;

impl Evolution<'_> {
    /// The polynomial of a value where `at` uses it.
    pub fn evolve(&mut self, value: ValueId, at: VertexId) -> Built<Poly> {
        let key = (self.survey.forward(value), self.graph.leader(at));
        let free = || if self.mode == Mode::Free { self.free_values.get(&key) } else { None };
        if let Some(known) = self.values.get(&key).or_else(free) {
            return known.clone().or_not_affine();
        }
        let note = |evolution: &mut Self, poly| {
            if evolution.mode == Mode::Free { &mut evolution.free_values } else { &mut evolution.values }
                .insert(key, poly)
        };
        // A value that depends on itself finds this entry.
        note(self, None);
        let poly = self.nested(|evolution| evolution.derive(key.0, key.1)).if_affine()?;
        note(self, poly.clone());
        poly.or_not_affine()
    }

    /// A polynomial that equals a value in the bits of `ty`. Extensions of at least as many need no proof of their range.
    pub fn narrowed(&mut self, value: ValueId, ty: Type, at: VertexId) -> Built<Poly> {
        if let Some(poly) = self.evolve(value, at).if_affine()? {
            return Ok(poly);
        }
        let region = self.region;
        let ValueKind::Apply(op, _, operands) = &region.value(self.survey.forward(value)).kind else {
            return not_affine();
        };
        let mut operand = |position: usize| self.nested(|evolution| evolution.narrowed(operands[position], ty, at));
        let poly = match op {
            Op::Cast(Cast::Trunc | Cast::SExt | Cast::ZExt) if bits_of(region.value(operands[0]).ty) >= bits_of(ty) => {
                operand(0)?
            }
            Op::Binary(Binary::Add) => operand(0)? + operand(1)?,
            Op::Binary(Binary::Sub) => operand(0)? - operand(1)?,
            _ => return not_affine(),
        };
        Some(poly).filter(is_tame).or_not_affine()
    }

    fn derive(&mut self, value: ValueId, at: VertexId) -> Built<Poly> {
        let (kind, ty) = (&self.region.value(value).kind, self.region.value(value).ty);
        if !matches!(ty, Type::Int(_) | Type::Pointer) || self.survey.variation(value) == Variation::Data {
            return not_affine();
        }
        if let Some(digit) = self.late_digit(value, at) {
            return Ok(digit);
        }
        let is_inside = self.region.home(value).is_some();
        let poly = match kind {
            _ if self.region.is_result(value) => not_affine(),
            ValueKind::Constant(bits) => Ok(Poly::constant(sign_extend(*bits, ty))),
            ValueKind::Address { .. } => self.sum_address(value, at, Self::evolve, Self::signed),
            ValueKind::Apply(Op::Cast(Cast::IntToPtr), _, operands) => self.pointer_in(operands[0], at),
            ValueKind::Load(_) if self.survey.variation(value) == Variation::Static => {
                return self.take_turns(value, ty, at)?.or_not_affine();
            }
            ValueKind::Load(_) if self.survey.variation(value) == Variation::Fixed && is_inside => {
                self.described(value, at)
            }
            ValueKind::Apply(Op::Freeze, _, operands) if is_inside => self.evolve(operands[0], at),
            ValueKind::Apply(op, flags, operands) if ty != Type::BOOL => {
                self.operation(*op, *flags, operands, value, at)
            }
            ValueKind::Phi(_) if is_inside && self.survey.variation(value) == Variation::Fixed => {
                return self.reload(value, at);
            }
            ValueKind::Phi(_) if is_inside => return self.phi(value, at),
            ValueKind::Phi(_) => self.outer_counter(value, at),
            _ => not_affine(),
        };

        if let Some(poly) = poly.if_affine()?.map(|poly| poly.wrapped(bits_of(ty))).filter(is_tame) {
            return Ok(poly);
        }
        if let (ValueKind::Load(from), Variation::Table) = (kind, self.survey.variation(value))
            && let Some(entry) = self.table_entry(value, from.pointer, at)?
        {
            return Ok(entry);
        }
        let id = if self.survey.variation(value) == Variation::Fixed {
            self.invariant(value, at)?
        } else {
            self.hoist(value, at)?
        };
        Ok(if ty == Type::Pointer { Var::Base(id) } else { Var::Symbol(id) }.into())
    }

    fn operation(&mut self, op: Op, flags: Flags, operands: &[ValueId], value: ValueId, at: VertexId) -> Built<Poly> {
        let is_fixed = self.survey.variation(value) == Variation::Fixed;
        // A pure call may have no operands.
        let Some(from) = operands.first().map(|&first| self.region.value(first).ty) else { return not_affine() };
        if let Op::Binary(shift @ (Binary::LShr | Binary::AShr)) = op
            && let Some(half) = self.shifted_pair(value, shift, at).if_affine()?
        {
            return Ok(half);
        }
        match op {
            Op::Binary(op) => self.binary(op, flags, operands[0], operands[1], at),
            Op::Cast(cast @ (Cast::ZExt | Cast::SExt)) if from == Type::BOOL && !is_fixed => {
                let one = Poly::constant(if cast == Cast::ZExt { 1 } else { -1 });
                Ok(Poly::select(self.condition(operands[0], at)?, one, Poly::default()))
            }
            Op::Cast(Cast::ZExt) if from == Type::BOOL => self.has_remainder(operands[0], at),
            Op::Cast(Cast::Trunc) => self.low_part(operands[0], bits_of(self.region.value(value).ty), at),
            Op::Cast(Cast::SExt) => self.signed(operands[0], at),
            Op::Cast(Cast::ZExt) => self.unsigned(operands[0], at),
            Op::Cast(Cast::PtrToInt) => self.numeric(operands[0], at),
            Op::Select => self.choice(operands, is_fixed, at),
            Op::Intrinsic(kind @ (Intrinsic::SMin | Intrinsic::SMax | Intrinsic::UMin | Intrinsic::UMax)) => {
                self.extreme(kind, operands, value, at)
            }
            Op::Intrinsic(Intrinsic::Abs) => {
                let operand = self.signed(operands[0], at)?;
                Ok(self.facts.greatest([-&operand, operand], Scope::Anywhere))
            }
            Op::Intrinsic(Intrinsic::USubSat) => {
                let difference = self.unsigned(operands[0], at)? - self.unsigned(operands[1], at)?;
                Ok(self.facts.greatest([difference, Poly::default()], Scope::Anywhere))
            }
            _ => not_affine(),
        }
    }

    /// The polynomial of a `select`. One that is invariant has it only if the sizes decide it.
    fn choice(&mut self, operands: &[ValueId], is_fixed: bool, at: VertexId) -> Built<Poly> {
        if is_fixed && !self.survey.is_size(operands[0]) {
            return not_affine();
        }
        if let Some([number, limit]) = self.as_clamp(operands).filter(|_| !is_fixed) {
            let (number, limit) = (self.signed(number, at)?, self.unsigned(limit, at)?);
            let least = self.facts.least([number.clone(), limit], Scope::Anywhere);
            return Ok(Poly::select(Condition::non_negative(number), least, Poly::default()));
        }
        let condition = self.condition(operands[0], at)?;
        match condition.as_constant() {
            Some(holds) => self.evolve(operands[if holds { 1 } else { 2 }], at),
            None if is_fixed => not_affine(),
            None => Ok(Poly::select(condition, self.evolve(operands[1], at)?, self.evolve(operands[2], at)?)),
        }
    }

    /// The number and the limit in `x < 0 ? 0 : umin(x, limit)`. By itself, that minimum would have `x` assumed not to be negative.
    fn as_clamp(&self, operands: &[ValueId]) -> Option<[ValueId; 2]> {
        let function = self.region.function;
        let (
            ValueKind::Apply(Op::ICmp(IntCompare::Slt), _, sides),
            ValueKind::Apply(Op::Intrinsic(Intrinsic::UMin), _, options),
        ) = (&function.values[operands[0]].kind, &function.values[operands[2]].kind)
        else {
            return None;
        };
        let limit = options[1 - options.iter().position(|&option| option == sides[0])?];
        [sides[1], operands[1]].iter().all(|&zero| function.constant(zero) == Some(0)).then_some([sides[0], limit])
    }

    /// The polynomial of a minimum or maximum.
    fn extreme(&mut self, kind: Intrinsic, operands: &[ValueId], value: ValueId, at: VertexId) -> Built<Poly> {
        if kind == Intrinsic::UMin
            && let Some(chunk) = self.whole_chunk(value, at).if_affine()?
        {
            return self.facts.named(chunk);
        }
        let read = if matches!(kind, Intrinsic::SMin | Intrinsic::SMax) { Self::signed } else { Self::unsigned };
        let (left, right) = (read(self, operands[0], at).if_affine()?, read(self, operands[1], at).if_affine()?);
        let (left, right) = match (left, right, kind) {
            (Some(left), Some(right), _) => (left, right),
            (None, Some(limit), Intrinsic::UMin) => return self.capped(operands[0], limit, at),
            (Some(limit), None, Intrinsic::UMin) => return self.capped(operands[1], limit, at),
            _ => return not_affine(),
        };
        if matches!(kind, Intrinsic::SMin | Intrinsic::UMin) {
            if let Some(end) = self.unclipped(value, [&left, &right], at)? {
                return Ok(end);
            }
            let least = self.facts.least([left, right], Scope::Anywhere);
            return self.facts.named(least);
        }
        // Fortran clamps each extent at zero. Sizes are assumed to be past that.
        let is_clamp = right.as_constant().is_some_and(|floor| floor <= 1);
        if is_clamp && self.facts.holds_of_large_sizes(&(&left - &right)) && self.survey.is_size(value) {
            self.require(&Condition::non_negative(&left - &right), at, AssumptionKind::Profitable)?;
        }
        let most = self.facts.greatest([left, right], Scope::Anywhere);
        self.facts.named(most)
    }

    /// The unsigned minimum of a value that may be negative, and so huge, and a limit that is not.
    fn capped(&mut self, value: ValueId, limit: Poly, at: VertexId) -> Built<Poly> {
        let number = self.signed(value, at)?;
        if !self.require_within(&limit, &Range::signed(bits_of(self.region.value(value).ty)), at)? {
            return not_affine();
        }
        Ok(Poly::select(
            Condition::non_negative(number.clone()),
            self.facts.least([number, limit.clone()], Scope::Anywhere),
            limit,
        ))
    }

    fn binary(&mut self, op: Binary, flags: Flags, left: ValueId, right: ValueId, at: VertexId) -> Built<Poly> {
        let ty = self.region.value(left).ty;
        let constant = self.region.function.constant(right);
        let shifted = constant.filter(|&by| by < bits_of(ty).into()).map(|by| power_of_two(by as u32));
        let positive = constant.map(|bits| Int::from(sign_extend(bits, ty))).filter(Int::is_positive);
        if matches!(op, Binary::UDiv | Binary::SDiv | Binary::URem | Binary::SRem)
            && let Some(rows) = self.constant_rows(left, right, at)?
        {
            let is_quotient = matches!(op, Binary::UDiv | Binary::SDiv);
            return Ok(if is_quotient { rows } else { self.signed(left, at)? - rows * self.signed(right, at)? });
        }
        Ok(match (op, shifted, positive) {
            (Binary::Add, ..) => self.evolve(left, at)? + self.evolve(right, at)?,
            (Binary::Or, ..) if flags.contains(Flags::DISJOINT) => self.evolve(left, at)? + self.evolve(right, at)?,
            (Binary::Sub, ..) => self.evolve(left, at)? - self.evolve(right, at)?,
            (Binary::Mul, ..) => self.evolve(left, at)? * self.evolve(right, at)?,
            (Binary::Shl, Some(factor), _) => {
                let kept = bits_of(ty) - constant.expect("it has a factor") as u32;
                self.low_part(left, kept, at)? * Poly::constant(factor)
            }
            (Binary::Shl, None, _) if constant.is_none() && self.survey.variation(right) == Variation::Fixed => {
                let (one, by) = (self.facts.invariant_of(&Poly::constant(1), ty)?, self.invariant(right, at)?);
                let factor = self.facts.invariants.apply(Op::Binary(Binary::Shl), vec![one, by], ty);
                self.evolve(left, at)? * Poly::from(Var::Symbol(factor))
            }
            (Binary::AShr, Some(divisor), _) => {
                let numerator = self.signed(left, at)?;
                // A stride in bytes, times a counter, is turned into elements.
                let is_exact = flags.contains(Flags::EXACT) || ty == Type::I64 && !is_affine(&numerator);
                self.quotient(&numerator, &divisor, is_exact)?
            }
            (Binary::LShr, Some(divisor), _) | (Binary::UDiv, _, Some(divisor)) => {
                let numerator = self.unsigned(left, at)?;
                self.quotient(&numerator, &divisor, flags.contains(Flags::EXACT))?
            }
            (Binary::URem, _, Some(divisor)) => self.unsigned(left, at)?.modulo(&divisor),
            (Binary::SDiv, _, Some(divisor)) if flags.contains(Flags::EXACT) => {
                let numerator = self.signed(left, at)?;
                self.quotient(&numerator, &divisor, true)?
            }
            (Binary::SDiv, _, Some(divisor)) => self.truncated_quotient(left, &divisor, at)?,
            (Binary::SRem, _, Some(divisor)) => {
                self.signed(left, at)? - self.truncated_quotient(left, &divisor, at)? * Poly::constant(divisor)
            }
            (Binary::UDiv | Binary::URem | Binary::SDiv | Binary::SRem, ..) => self.divide(op, left, right, at)?,
            (Binary::And | Binary::Or | Binary::Xor, ..) => self.bitwise(op, left, constant.or_not_affine()?, at)?,
            _ => return not_affine(),
        })
    }

    fn quotient(&mut self, numerator: &Poly, divisor: &Int, is_exact: bool) -> Built<Poly> {
        let numerator =
            if is_exact { &self.assume_multiple(numerator, divisor, AssumptionKind::NoWrap)? } else { numerator };
        Ok(numerator.floor_div(divisor))
    }

    /// A quotient that is rounded towards zero.
    fn truncated_quotient(&mut self, value: ValueId, divisor: &Int, at: VertexId) -> Built<Poly> {
        let numerator = self.signed(value, at)?;
        if *divisor == 2 && numerator.is_even() {
            return Ok(numerator.floor_div(divisor));
        }
        let is_natural = Condition::non_negative(numerator.clone());
        let is_size =
            self.facts.holds_of_large_sizes(&numerator) && self.survey.is_size(value) || self.mode == Mode::Defer;
        if is_size && self.require(&is_natural, at, AssumptionKind::NoWrap)? || self.proves(&is_natural, at)? {
            return Ok(numerator.floor_div(divisor));
        }
        Ok(Poly::select(is_natural, numerator.floor_div(divisor), -(-&numerator).floor_div(divisor)))
    }

    /// `and`, `or` or `xor` with a constant whose ones are adjacent.
    fn bitwise(&mut self, op: Binary, left: ValueId, mask: u64, at: VertexId) -> Built<Poly> {
        let ty = self.region.value(left).ty;
        let (low, high) = (mask.trailing_zeros(), 64 - mask.leading_zeros());
        if mask == 0 || mask.count_ones() != high - low {
            return not_affine();
        }
        let operand = if op == Binary::And { self.low_part(left, high, at)? } else { self.evolve(left, at)? };
        let below_high = if high == bits_of(ty) { operand.clone() } else { self.low_bits(&operand, high, at)? };
        let below_low = if low == 0 { Poly::default() } else { self.low_bits(&operand, low, at)? };
        let (masked, mask) = (below_high - below_low, Poly::constant(mask));
        Ok(match op {
            Binary::And => masked,
            Binary::Or => operand + mask - masked,
            _ => operand + mask - masked * 2,
        })
    }
}

/// Whether a polynomial is small enough to be of more use than a symbol.
fn is_tame(poly: &Poly) -> bool {
    let is_huge = |term: &Term| !term.monomial.is_empty() && term.coefficient.abs() > limits::MAX_SIZE;
    let has_huge_invariant = poly.is_invariant() && poly.terms().iter().any(is_huge);
    !poly.is_larger_than(MAX_VARS) && poly.degree() <= MAX_DEGREE && !has_huge_invariant
}
