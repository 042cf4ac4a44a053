//! The ranges of floats. Mostly they show that no NaN comes up, which a clamp would let through.

use super::Ranges;
use super::sums::{Gain, Sum};
use crate::guard::AssumptionKind;
use crate::ir::{ValueId, ValueKind};
use crate::model::algebra::{Condition, Poly, Range, Var, bits_of};
use crate::model::control::Scope;
use crate::model::failure::{Built, OrNotAffine, not_affine};
use crate::model::survey::Variation;
use crate::op::{Binary, Cast, Flags, FloatCompare, Hazard, Intrinsic, Op, Type};
use conure_polyhedra::Int;

/// The guard holds weights to this magnitude, and divisors to its inverse. Long sums of them with narrow integers stay finite.
const MAX_WEIGHT: f64 = (1 << 24) as f64;
/// More than the relative error of one rounding, and than the absolute error of an underflow.
const ROUNDING: f64 = 1.0 / (1 << 20) as f64;
const UNDERFLOW: f64 = 1e-30;

/// The floats from `low` to `high`. No NaN is among them.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub fn around_zero(magnitude: f64) -> Interval {
        Interval { low: -magnitude, high: magnitude }
    }

    fn magnitude(self) -> f64 {
        self.high.max(-self.low)
    }

    fn negated(self) -> Interval {
        Interval { low: -self.high, high: -self.low }
    }

    pub fn hull(self, other: Interval) -> Interval {
        Interval { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// With room for rounding to a type. It fails where that may overflow.
    fn rounded(self, ty: Type) -> Built<Interval> {
        let up = |end: f64| if end == 0.0 { end } else { end + end.abs() * ROUNDING + UNDERFLOW };
        let (low, high) = (-up(-self.low), up(self.high));
        let most = if ty == Type::F32 { f32::MAX.into() } else { f64::MAX };
        if low >= -most && high <= most { Ok(Interval { low, high }) } else { not_affine() }
    }

    /// The results of an operation that is monotone in each operand.
    fn combine(self, other: Interval, ty: Type, op: fn(f64, f64) -> f64) -> Built<Interval> {
        if self.magnitude().is_infinite() || other.magnitude().is_infinite() {
            return not_affine();
        }
        let corners = [self.low, self.high].into_iter().flat_map(|end| [op(end, other.low), op(end, other.high)]);
        corners.map(|end| Interval { low: end, high: end }).reduce(Interval::hull).or_not_affine()?.rounded(ty)
    }

    /// The integers that these floats are cut down to.
    pub fn truncated(self) -> Built<Range> {
        let is_exact = self.magnitude() < (1u64 << f64::MANTISSA_DIGITS) as f64;
        if is_exact { Ok(Range::new(self.low as i64, self.high as i64)) } else { not_affine() }
    }
}

/// The bits of a positive float, which rise with it.
fn bits_in(ty: Type, number: f64) -> i64 {
    if ty == Type::F32 { (number as f32).to_bits().into() } else { number.to_bits() as i64 }
}

/// To within a rounding.
fn as_float(number: &Int) -> Built<f64> {
    let half = number.floor_div(&2.into()).to_i64().or_not_affine()?;
    Ok(number.to_i64().map_or(2.0 * half as f64, |whole| whole as f64))
}

impl Ranges<'_, '_> {
    pub(super) fn floats_compare(
        &mut self,
        predicate: FloatCompare,
        operands: &[ValueId],
        wanted: bool,
    ) -> Built<bool> {
        let tests = self.tests_above(self.evolution.graph[self.at].block);
        let (left, right) = (self.narrowed(operands[0], &tests)?, self.narrowed(operands[1], &tests)?);
        let may_be_equal = left.low <= right.high && right.low <= left.high;
        let orders = [(left.low < right.high, -1.0), (may_be_equal, 0.0), (left.high > right.low, 1.0)];
        Ok(orders.into_iter().all(|(is_possible, sign)| !is_possible || predicate.holds(sign, 0.0) == wanted))
    }

    /// `None` if it may be a NaN.
    pub(super) fn interval(&mut self, value: ValueId) -> Built<Option<Interval>> {
        let value = self.evolution.survey.forward(value);
        if let Some(&known) = self.intervals.get(&value) {
            return Ok(known);
        }
        // A value that depends on itself finds this entry.
        self.intervals.insert(value, None);
        let found = self.deeper(|ranges| ranges.find_interval(value))?;
        self.intervals.insert(value, found);
        Ok(found)
    }

    fn known(&mut self, value: ValueId) -> Built<Interval> {
        self.interval(value)?.or_not_affine()
    }

    fn find_interval(&mut self, value: ValueId) -> Built<Interval> {
        let (kind, ty) = (&self.evolution.region.value(value).kind, self.evolution.region.value(value).ty);
        match kind {
            _ if !ty.is_float() => not_affine(),
            &ValueKind::Constant(bits) => {
                let number = if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) };
                if number.is_nan() { not_affine() } else { Ok(Interval { low: number, high: number }) }
            }
            _ if self.evolution.survey.variation(value) == Variation::Fixed => {
                let size = self.magnitude_bits(value)?;
                let is_moderate = Condition::non_negative(Poly::constant(bits_in(ty, MAX_WEIGHT)) - size);
                self.evolution.facts.assume(&is_moderate, AssumptionKind::DeadExit)?;
                Ok(Interval::around_zero(MAX_WEIGHT))
            }
            ValueKind::Load(_) => {
                self.evolution.bound_weights(value, bits_in(ty, MAX_WEIGHT))?;
                Ok(Interval::around_zero(MAX_WEIGHT))
            }
            ValueKind::Apply(Op::Select, ..) => self.choice_interval(value, &[]),
            // Fast math may compute it in another way.
            ValueKind::Apply(op, flags, operands) if flags.without(Flags::CONTRACT).fast_math() == 0 => {
                self.operation_interval(*op, operands, ty)
            }
            ValueKind::Phi(_) if self.heads_loop(value) => {
                let Sum { first, each, count } = self.sum(value)?;
                Interval::around_zero(self.known(first)?.magnitude() + self.growth(&each)? * self.most(&count)?)
                    .rounded(ty)
            }
            ValueKind::Phi(_) => self.choice_interval(value, &[]),
            _ => not_affine(),
        }
    }

    /// A symbol for the bits of an invariant float, without its sign. Testing those raises no exception.
    fn magnitude_bits(&mut self, value: ValueId) -> Built<Poly> {
        let ty = Type::Int(8 * self.evolution.region.value(value).ty.bytes() as u8);
        let float = self.evolution.invariant(value, self.at)?;
        let facts = &mut self.evolution.facts;
        let mask = facts.invariant_of(&Poly::constant(Range::signed(bits_of(ty)).high), ty)?;
        let bits = facts.invariants.apply(Op::Cast(Cast::BitCast), vec![float], ty);
        Ok(Var::Symbol(facts.invariants.apply(Op::Binary(Binary::And), vec![bits, mask], ty)).into())
    }

    fn most(&self, count: &Poly) -> Built<f64> {
        as_float(&self.evolution.facts.range(count, Scope::Anywhere).high.max(0.into()))
    }

    /// The most that the magnitude of a sum grows by. A rounded sum is no further from the exact one than its first operand is.
    fn growth(&mut self, gain: &Gain) -> Built<f64> {
        let growth = match gain {
            Gain::None => 0.0,
            Gain::Term { sum, factors, .. } => {
                let sizes = factors.iter().map(|&factor| Ok(self.known(factor)?.magnitude() + 1.0));
                2.0 * sizes.product::<Built<f64>>()? + self.growth(sum)?
            }
            Gain::Choice(ways) => ways.iter().try_fold(0.0, |most, way| self.growth(way).map(|it| it.max(most)))?,
            Gain::Loop { sum, each, count } => self.growth(each)? * self.most(count)? + self.growth(sum)?,
        };
        if growth.is_finite() { Ok(growth) } else { not_affine() }
    }

    fn operation_interval(&mut self, op: Op, operands: &[ValueId], ty: Type) -> Built<Interval> {
        use Intrinsic::*;
        let mut apply = |op| self.known(operands[0])?.combine(self.known(operands[1])?, ty, op);
        match op {
            Op::Binary(Binary::FAdd) => apply(|left, right| left + right),
            Op::Binary(Binary::FSub) => apply(|left, right| left - right),
            Op::Binary(Binary::FMul) => apply(|left, right| left * right),
            Op::Intrinsic(FMulAdd | Fma) => {
                apply(|left, right| left * right)?.combine(self.known(operands[2])?, ty, |left, right| left + right)
            }
            Op::Binary(Binary::FDiv) => self.quotient_interval(operands[0], operands[1], ty),
            Op::FNeg => Ok(self.known(operands[0])?.negated()),
            Op::Freeze | Op::Cast(Cast::FpExt) => self.known(operands[0]),
            Op::Cast(Cast::FpTrunc) => self.known(operands[0])?.rounded(ty),
            Op::Cast(cast @ (Cast::SiToFp | Cast::UiToFp)) if matches!(self.type_of(operands[0]), Type::Int(_)) => {
                let range = self.constant_range(operands[0], cast == Cast::SiToFp)?;
                Interval { low: as_float(&range.low)?, high: as_float(&range.high)? }.rounded(ty)
            }
            Op::Intrinsic(FAbs) => Ok(Interval { low: 0.0, high: self.known(operands[0])?.magnitude() }),
            Op::Intrinsic(kind @ (Floor | Ceil | Trunc | Round | RoundEven)) => {
                let whole = match kind {
                    Floor => f64::floor,
                    Ceil => f64::ceil,
                    Trunc => f64::trunc,
                    Round => f64::round,
                    _ => f64::round_ties_even,
                };
                self.known(operands[0]).map(|it| Interval { low: whole(it.low), high: whole(it.high) })
            }
            Op::Intrinsic(kind @ (MinNum | MaxNum | MinimumNum | MaximumNum)) => self.extreme_interval(kind, operands),
            _ => not_affine(),
        }
    }

    fn type_of(&self, value: ValueId) -> Type {
        self.evolution.region.value(value).ty
    }

    fn quotient_interval(&mut self, left: ValueId, right: ValueId, ty: Type) -> Built<Interval> {
        let (numerator, divisor) = (self.known(left)?, self.known(right)?);
        if divisor.low > UNDERFLOW || divisor.high < -UNDERFLOW {
            return numerator.combine(divisor, ty, |left, right| left / right);
        } else if self.evolution.survey.variation(right) != Variation::Fixed {
            return not_affine();
        }
        let is_large = Condition::non_negative(self.magnitude_bits(right)? - bits_in(ty, MAX_WEIGHT.recip()));
        self.evolution.facts.assume(&is_large, AssumptionKind::DeadExit)?;
        Interval::around_zero(numerator.magnitude() * MAX_WEIGHT).rounded(ty)
    }

    /// Whether a float is the result of arithmetic, which may then have been rounded to a whole number.
    fn is_computed(&self, value: ValueId) -> bool {
        use Intrinsic::*;
        let kind = |value| &self.evolution.region.value(value).kind;
        let unrounded = match kind(value) {
            ValueKind::Apply(Op::Intrinsic(Floor | Ceil | Trunc | Round | RoundEven | RInt), _, operands) => {
                operands[0]
            }
            _ => value,
        };
        matches!(kind(unrounded), ValueKind::Apply(op, ..) if op.hazard() == Some(Hazard::Arithmetic))
    }

    /// A minimum or maximum that passes over a quiet NaN, and arithmetic gives no other.
    fn extreme_interval(&mut self, kind: Intrinsic, operands: &[ValueId]) -> Built<Interval> {
        let is_least = matches!(kind, Intrinsic::MinNum | Intrinsic::MinimumNum);
        let facing = |interval: Interval| if is_least { interval.negated() } else { interval };
        let is_quiet = |ranges: &Self, value: ValueId| {
            matches!(kind, Intrinsic::MinimumNum | Intrinsic::MaximumNum) || ranges.is_computed(value)
        };
        let greater = match [self.interval(operands[0])?.map(facing), self.interval(operands[1])?.map(facing)] {
            [Some(left), Some(right)] => Interval { low: left.low.max(right.low), high: left.high.max(right.high) },
            [None, Some(known)] if is_quiet(self, operands[0]) => Interval { high: f64::INFINITY, ..known },
            [Some(known), None] if is_quiet(self, operands[1]) => Interval { high: f64::INFINITY, ..known },
            _ => return not_affine(),
        };
        Ok(facing(greater))
    }
}
