//! The polynomial of an integer or pointer.
//!
//! A polynomial equals its value modulo 2^width, so sums, products and truncations cost nothing, and
//! LLVM's no-wrap flags are neither needed nor trusted. Only what reads a value as a number (an
//! extension, comparison or division) obliges it to be in range, and only where the result is used.

use super::affine::is_affine;
use super::condition::Condition;
use super::graph::VertexId;
use super::poly::{Field, Poly, Reading, Var, power_of_two};
use super::range::{Range, bits_of, sign_extend};
use super::variation::Variation;
use super::{Builder, Built, Mode, Recover, not_affine};
use crate::guard::AssumptionKind;
use crate::ir::{ValueId, ValueKind};
use crate::op::{Binary, Cast, Flags, Intrinsic, Op, Type};
use conure_polyhedra::{Int, budget};

/// How deep the instructions behind a polynomial may be nested.
const MAX_NESTING: usize = 64;
/// The most variables in a polynomial, and in one of its terms.
const MAX_VARS: usize = 160;
const MAX_DEGREE: usize = 7;

impl Builder<'_> {
    pub(super) fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Built<T>) -> Built<T> {
        budget::spend(60)?;
        if self.nesting >= MAX_NESTING {
            return not_affine();
        }
        self.nesting += 1;
        let result = work(self);
        self.nesting -= 1;
        result
    }

    /// The polynomial of a value where `at` uses it.
    pub(super) fn evolve(&mut self, value: ValueId, at: VertexId) -> Built<Poly> {
        let key = (self.forward(value), self.graph.leader(at));
        let free = || self.free_values.get(&key).filter(|_| self.mode == Mode::Free);
        if let Some(known) = self.values.get(&key).or_else(free) {
            return known.clone().map_or_else(not_affine, Ok);
        }
        let note = |builder: &mut Self, poly| {
            if builder.mode == Mode::Free { &mut builder.free_values } else { &mut builder.values }.insert(key, poly)
        };
        // A value that depends on itself finds this entry.
        note(self, None);
        let poly = self.nested(|builder| builder.derive(key.0, key.1)).if_affine()?;
        note(self, poly.clone());
        poly.map_or_else(not_affine, Ok)
    }

    fn derive(&mut self, value: ValueId, at: VertexId) -> Built<Poly> {
        let (kind, ty) = (&self.function.values[value].kind, self.function.values[value].ty);
        if !matches!(ty, Type::Int(_) | Type::Pointer) || self.variation[value] == Variation::Data {
            return not_affine();
        }
        let is_inside = self.home(value).is_some();
        let poly = match kind {
            ValueKind::Constant(bits) => Ok(Poly::constant(sign_extend(*bits, ty))),
            ValueKind::Address { .. } => self.sum_address(value, at, Self::evolve, Self::signed),
            ValueKind::Apply(Op::Cast(Cast::IntToPtr), _, operands) => self.pointer_in(operands[0], at),
            ValueKind::Load(_) if self.variation[value] == Variation::Static => {
                return self.take_turns(value, ty, at)?.map_or_else(not_affine, Ok);
            }
            ValueKind::Load(_) if self.variation[value] == Variation::Fixed && is_inside => self.described(value, at),
            ValueKind::Apply(Op::Freeze, _, operands) if is_inside => self.evolve(operands[0], at),
            ValueKind::Apply(op, flags, operands) if ty != Type::BOOL => {
                self.operation(*op, *flags, operands, value, at)
            }
            ValueKind::Phi(_) if is_inside && self.variation[value] == Variation::Fixed => {
                return self.reload(value, at);
            }
            ValueKind::Phi(_) if is_inside => return self.phi(value, at),
            _ => not_affine(),
        };
        let is_tame = |poly: &Poly| {
            let is_huge =
                poly.is_invariant() && poly.without_constant().terms().iter().any(|term| term.1.abs() > 1 << 40);
            !poly.is_larger_than(MAX_VARS) && poly.degree() <= MAX_DEGREE && !is_huge
        };
        if let Some(poly) = poly.if_affine()?.map(|poly| poly.wrapped(bits_of(ty))).filter(is_tame) {
            return Ok(poly);
        }
        if let (ValueKind::Load(from), Variation::Table) = (kind, self.variation[value])
            && let Some(entry) = self.table_entry(value, from.pointer, at)?
        {
            return Ok(entry);
        }
        let id =
            if self.variation[value] == Variation::Fixed { self.invariant(value, at)? } else { self.hoist(value, at)? };
        Ok(if ty == Type::Pointer { Var::Base(id) } else { Var::Symbol(id) }.into())
    }

    /// Adds up an [`ValueKind::Address`], given how to read its base and its indices.
    pub(super) fn sum_address(
        &mut self,
        value: ValueId,
        at: VertexId,
        wide: fn(&mut Self, ValueId, VertexId) -> Built<Poly>,
        narrow: fn(&mut Self, ValueId, VertexId) -> Built<Poly>,
    ) -> Built<Poly> {
        let ValueKind::Address { base, offset, terms } = &self.function.values[value].kind else { return not_affine() };
        let mut sum = wide(self, *base, at)? + *offset;
        for &(index, factor) in terms {
            let read = if self.function.values[index].ty == Type::I64 { wide } else { narrow };
            sum = sum + read(self, index, at)? * factor;
        }
        Ok(sum)
    }

    fn operation(&mut self, op: Op, flags: Flags, operands: &[ValueId], value: ValueId, at: VertexId) -> Built<Poly> {
        let is_fixed = self.variation[value] == Variation::Fixed;
        // A pure call may have no operands.
        let Some(from) = operands.first().map(|&first| self.function.values[first].ty) else { return not_affine() };
        match op {
            Op::Binary(op) => self.binary(op, flags, operands[0], operands[1], at),
            Op::Cast(cast @ (Cast::ZExt | Cast::SExt)) if from == Type::BOOL && !is_fixed => {
                let one = Poly::constant(if cast == Cast::ZExt { 1 } else { -1 });
                Ok(Poly::select(self.condition(operands[0], at)?, one, Poly::default()))
            }
            Op::Cast(Cast::ZExt) if from == Type::BOOL => self.has_remainder(operands[0], at),
            Op::Cast(Cast::Trunc) => self.evolve(operands[0], at),
            Op::Cast(Cast::SExt) => self.signed(operands[0], at),
            Op::Cast(Cast::ZExt) => self.unsigned(operands[0], at),
            Op::Cast(Cast::PtrToInt) => self.numeric(operands[0], at),
            Op::Select => {
                let is_decided_by_sizes = !is_fixed || self.is_size(operands[0]);
                let condition =
                    if is_decided_by_sizes { self.condition(operands[0], at)? } else { return not_affine() };
                match condition.as_constant() {
                    Some(holds) => self.evolve(operands[if holds { 1 } else { 2 }], at),
                    None if is_fixed => not_affine(),
                    None => Ok(Poly::select(condition, self.evolve(operands[1], at)?, self.evolve(operands[2], at)?)),
                }
            }
            Op::Intrinsic(kind @ (Intrinsic::SMin | Intrinsic::SMax | Intrinsic::UMin | Intrinsic::UMax)) => {
                let read =
                    if matches!(kind, Intrinsic::SMin | Intrinsic::SMax) { Self::signed } else { Self::unsigned };
                let (left, right) =
                    (read(self, operands[0], at).if_affine()?, read(self, operands[1], at).if_affine()?);
                let (left, right) = match (left, right, kind) {
                    (Some(left), Some(right), _) => (left, right),
                    (None, Some(limit), Intrinsic::UMin) => return self.capped(operands[0], limit, at),
                    (Some(limit), None, Intrinsic::UMin) => return self.capped(operands[1], limit, at),
                    _ => return not_affine(),
                };
                if matches!(kind, Intrinsic::SMin | Intrinsic::UMin) {
                    let least = self.whole_chunk(left, right, at)?;
                    return self.named(least);
                }
                // Fortran clamps each extent at zero. Sizes are assumed to be past that.
                if right.as_constant().is_some_and(|floor| floor <= 1)
                    && self.holds_of_large_sizes(&(&left - &right))
                    && self.is_size(value)
                {
                    self.require(&Condition::non_negative(&left - &right), at, AssumptionKind::Profitable)?;
                }
                let most = self.greatest([left, right], None);
                self.named(most)
            }
            Op::Intrinsic(Intrinsic::Abs) => {
                let operand = self.signed(operands[0], at)?;
                Ok(self.greatest([-&operand, operand], None))
            }
            Op::Intrinsic(Intrinsic::USubSat) => {
                let difference = self.unsigned(operands[0], at)? - self.unsigned(operands[1], at)?;
                Ok(self.greatest([difference, Poly::default()], None))
            }
            _ => not_affine(),
        }
    }

    /// A symbol in place of an invariant minimum or maximum. It can be a stride, and keeps a loop's domain simple.
    fn named(&mut self, extreme: Poly) -> Built<Poly> {
        if !extreme.is_invariant() || !extreme.vars().any(|var| matches!(var, Var::Min(_))) {
            return Ok(extreme);
        }
        let symbol = self.symbol_of(&extreme)?;
        self.relate(symbol, &extreme);
        Ok(Var::Symbol(symbol).into())
    }

    /// The unsigned minimum of a value that may be negative, and so huge, and a limit that is not.
    fn capped(&mut self, value: ValueId, limit: Poly, at: VertexId) -> Built<Poly> {
        let number = self.signed(value, at)?;
        if !self.require_within(&limit, &Range::signed(bits_of(self.function.values[value].ty)), at)? {
            return not_affine();
        }
        Ok(Poly::select(Condition::non_negative(number.clone()), self.least([number, limit.clone()], None), limit))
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

    fn binary(&mut self, op: Binary, flags: Flags, left: ValueId, right: ValueId, at: VertexId) -> Built<Poly> {
        let ty = self.function.values[left].ty;
        let constant = self.function.constant(right);
        let shifted = constant.filter(|&by| by < bits_of(ty).into()).map(|by| power_of_two(by as u32));
        let positive = constant.map(|bits| Int::from(sign_extend(bits, ty))).filter(Int::is_positive);
        Ok(match (op, shifted, positive) {
            (Binary::Add, ..) => self.evolve(left, at)? + self.evolve(right, at)?,
            (Binary::Or, ..) if flags.contains(Flags::DISJOINT) => self.evolve(left, at)? + self.evolve(right, at)?,
            (Binary::Sub, ..) => self.evolve(left, at)? - self.evolve(right, at)?,
            (Binary::Mul, ..) => self.evolve(left, at)? * self.evolve(right, at)?,
            (Binary::Shl, Some(factor), _) => self.evolve(left, at)? * Poly::constant(factor),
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
            (Binary::And | Binary::Or | Binary::Xor, ..) => {
                self.bitwise(op, left, constant.map_or_else(not_affine, Ok)?, at)?
            }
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
        let is_size = self.holds_of_large_sizes(&numerator) && self.is_size(value) || self.mode == Mode::Defer;
        if is_size && self.require(&is_natural, at, AssumptionKind::NoWrap)? || self.proves(&is_natural, at)? {
            return Ok(numerator.floor_div(divisor));
        }
        Ok(Poly::select(is_natural, numerator.floor_div(divisor), -(-&numerator).floor_div(divisor)))
    }

    /// `and`, `or` or `xor` with a constant whose ones are adjacent.
    fn bitwise(&mut self, op: Binary, left: ValueId, mask: u64, at: VertexId) -> Built<Poly> {
        let ty = self.function.values[left].ty;
        let (low, high) = (mask.trailing_zeros(), 64 - mask.leading_zeros());
        if mask == 0 || mask.count_ones() != high - low {
            return not_affine();
        }
        let operand = self.evolve(left, at)?;
        let below_high = if high == bits_of(ty) { operand.clone() } else { self.low_bits(&operand, high, at)? };
        let below_low = if low == 0 { Poly::default() } else { self.low_bits(&operand, low, at)? };
        let (masked, mask) = (below_high - below_low, Poly::constant(mask));
        Ok(match op {
            Binary::And => masked,
            Binary::Or => operand + mask - masked,
            _ => operand + mask - masked * 2,
        })
    }

    /// A polynomial modulo 2^`bits`. A mask that is as wide as an `int` is taken for an extension.
    fn low_bits(&mut self, poly: &Poly, bits: u32, at: VertexId) -> Built<Poly> {
        let poly = self.as_number(poly.clone().wrapped(bits + u32::from(bits < 31)), at)?;
        if bits >= 31 && self.require_within(&poly, &Range::unsigned(bits), at)? {
            return Ok(poly);
        }
        if poly.is_invariant() && !Range::signed(42).contains(&self.range(&poly, None)) {
            return not_affine();
        }
        Ok(self.simplify(&poly.modulo(&power_of_two(bits)), (self.mode != Mode::Sizes).then_some(at)))
    }

    /// Gives the distance between two pointers a symbol. No other address can be bounded.
    pub(super) fn as_number(&mut self, poly: Poly, at: VertexId) -> Built<Poly> {
        let poly = self.row_lengths(self.simplify(&poly, None), at)?;
        let addresses = poly.filter(|monomial| matches!(monomial, [Var::Address(_)]));
        let poly = match addresses.terms() {
            [(_, first), (_, second)] if (first + second).is_zero() => {
                let distance =
                    self.symbol_of(&addresses.map_coefficients(|coefficient| coefficient.floor_div(second)))?;
                self.simplify(&(&poly - &addresses + Poly::from(Var::Symbol(distance)) * Poly::constant(second)), None)
            }
            _ => poly,
        };
        if poly.vars().any(|var| matches!(var, Var::Address(_) | Var::Base(_))) { not_affine() } else { Ok(poly) }
    }

    /// A value read as a signed number.
    pub(super) fn signed(&mut self, value: ValueId, at: VertexId) -> Built<Poly> {
        self.read(value, Range::signed(bits_of(self.function.values[value].ty)), at)
    }

    /// A value read as an unsigned number.
    pub(super) fn unsigned(&mut self, value: ValueId, at: VertexId) -> Built<Poly> {
        match self.function.constant(value) {
            Some(bits) => Ok(Poly::constant(bits)),
            None => self.read(value, Range::unsigned(bits_of(self.function.values[value].ty)), at),
        }
    }

    fn read(&mut self, value: ValueId, range: Range, at: VertexId) -> Built<Poly> {
        let poly = self.evolve(value, at)?;
        let poly = self.as_number(poly, at)?;
        if let Some(field) = poly.as_var().and_then(Var::as_field)
            && range.low.is_zero()
            && range == Range::unsigned(bits_of(self.tables.columns[field.column].ty).min(63))
        {
            return Ok(Field { reading: Reading::Unsigned, ..field.clone() }.into());
        }
        let modulus = &range.high - &range.low + Int::from(1);
        // Narrow integers use their whole range, so only a counter is assumed not to wrap.
        let is_narrow = modulus < 1 << 24;
        if range.contains(&self.range(&poly, None)) && (is_narrow || self.mode == Mode::Free) {
            return Ok(poly);
        }
        if is_narrow && poly.is_invariant() {
            return not_affine();
        }
        // LLVM may widen a counter that starts at `-n` with zeros, if only its low bits are used.
        let is_negative = range.low.is_zero()
            && poly.degree() == 1
            && self.holds_of_large_sizes(&-&poly)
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

    /// The polynomial of an address, in which what depends on data stands as variables.
    pub(super) fn address(&mut self, value: ValueId, at: VertexId) -> Built<Poly> {
        let value = self.forward(value);
        let ty = self.function.values[value].ty;
        let is_table_entry = |poly: &Poly| poly.any(&mut |var| var.as_field().is_some() && !var.is_pointer());
        if let Some(poly) = self.evolve(value, at).if_affine()?.filter(|poly| !is_table_entry(poly)) {
            return Ok(poly);
        }
        let poly = self.nested(|builder| match &builder.function.values[value].kind {
            ValueKind::Address { .. } => builder.sum_address(value, at, Self::address, Self::narrow_index),
            ValueKind::Apply(Op::Binary(op), flags, operands) => {
                let shift = builder.function.constant(operands[1]).filter(|&by| by < 32);
                let mut read = |position: usize| builder.address(operands[position], at);
                match (op, shift) {
                    (Binary::Add, _) => Ok(read(0)? + read(1)?),
                    (Binary::Or, _) if flags.contains(Flags::DISJOINT) => Ok(read(0)? + read(1)?),
                    (Binary::Sub, _) => Ok(read(0)? - read(1)?),
                    (Binary::Mul, _) => Ok(read(0)? * read(1)?),
                    (Binary::Shl, Some(by)) => Ok(read(0)? * (1i64 << by)),
                    _ => not_affine(),
                }
            }
            _ => not_affine(),
        });
        match poly.if_affine()?.filter(|poly| !poly.is_larger_than(MAX_VARS)) {
            Some(poly) => Ok(poly),
            None if ty == Type::Pointer => not_affine(),
            None => Ok(Var::Data(value).into()),
        }
    }

    fn narrow_index(&mut self, value: ValueId, at: VertexId) -> Built<Poly> {
        let poly = self.signed(value, at).if_affine()?.filter(|poly| !poly.has_field());
        Ok(poly.unwrap_or_else(|| Var::Data(self.forward(value)).into()))
    }
}
