//! The ranges of integers, whose ends may be polynomials in the sizes.

use super::Ranges;
use super::sums::{Gain, Sum};
use crate::ir::{ValueId, ValueKind};
use crate::model::algebra::{Condition, Poly, Range, bits_of, power_of_two};
use crate::model::control::Scope;
use crate::model::facts::Facts;
use crate::model::failure::{Built, OrNotAffine, not_affine};
use crate::model::survey::Variation;
use crate::op::{Binary, Cast, Flags, IntCompare, Intrinsic, Op, Overflow};

/// The most variables in an end of a span.
const MAX_VARS: usize = 64;
/// The guard computes with 64 bits, so it holds a wide integer to fewer.
const TESTED_BITS: u32 = 63;

/// Two invariants. A value equals some integer from the one to the other, modulo 2^width.
#[derive(Clone)]
pub(super) struct Span {
    low: Poly,
    high: Poly,
}

impl From<Range> for Span {
    fn from(range: Range) -> Span {
        Span { low: Poly::constant(range.low), high: Poly::constant(range.high) }
    }
}

impl Span {
    fn plus(&self, other: &Span) -> Span {
        Span { low: &self.low + &other.low, high: &self.high + &other.high }
    }

    fn negated(&self) -> Span {
        Span { low: -&self.high, high: -&self.low }
    }

    fn times(&self, other: &Span, facts: &Facts) -> Span {
        if [self, other].iter().all(|span| facts.is_non_negative(&span.low, Scope::Anywhere)) {
            return Span { low: &self.low * &other.low, high: &self.high * &other.high };
        }
        let corners = || [&self.low, &self.high].into_iter().flat_map(|end| [end * &other.low, end * &other.high]);
        Span { low: facts.least(corners(), Scope::Anywhere), high: facts.greatest(corners(), Scope::Anywhere) }
    }

    fn hull(spans: &[Span], facts: &Facts) -> Span {
        Span {
            low: facts.least(spans.iter().map(|span| span.low.clone()), Scope::Anywhere),
            high: facts.greatest(spans.iter().map(|span| span.high.clone()), Scope::Anywhere),
        }
    }

    /// That of a sum of up to `count` such terms.
    fn repeated(&self, count: &Poly, facts: &Facts) -> Span {
        let Span { low, high } = Span::hull(&[self.clone(), Range::new(0, 0).into()], facts);
        Span { low: low * count, high: high * count }
    }
}

fn type_range(bits: u32, is_signed: bool) -> Range {
    if is_signed { Range::signed(bits) } else { Range::unsigned(bits) }
}

impl Ranges<'_, '_> {
    pub(super) fn integers_compare(
        &mut self,
        predicate: IntCompare,
        operands: &[ValueId],
        wanted: bool,
    ) -> Built<bool> {
        use IntCompare::*;
        // LLVM tests an unsigned sum for overflow by comparing it with one of its terms.
        let order = match (predicate, wanted) {
            (Ult, false) | (Uge, true) => Some((operands[0], operands[1])),
            (Ugt, false) | (Ule, true) => Some((operands[1], operands[0])),
            _ => None,
        };
        if let Some((sum, term)) = order
            && let ValueKind::Apply(Op::Binary(Binary::Add), _, terms) = &self.evolution.region.value(sum).kind
            && terms.contains(&term)
        {
            return self.never_overflows(Overflow::UAdd, terms);
        }
        let is_signed = !matches!(predicate, Ult | Ule | Ugt | Uge);
        let (left, right) = (self.read(operands[0], is_signed)?, self.read(operands[1], is_signed)?);
        let is_below = |lower: &Span, upper: &Span, gap: i64| Condition::non_negative(&upper.low - &lower.high - gap);
        let condition = match (predicate, wanted) {
            (Slt | Ult, true) | (Sge | Uge, false) => is_below(&left, &right, 1),
            (Sle | Ule, true) | (Sgt | Ugt, false) => is_below(&left, &right, 0),
            (Sgt | Ugt, true) | (Sle | Ule, false) => is_below(&right, &left, 1),
            (Sge | Uge, true) | (Slt | Ult, false) => is_below(&right, &left, 0),
            (Ne, true) | (Eq, false) => is_below(&left, &right, 1).or(is_below(&right, &left, 1)),
            (Eq, true) | (Ne, false) => is_below(&left, &right, 0).and(is_below(&right, &left, 0)),
        };
        self.assume(&condition)
    }

    pub(super) fn never_overflows(&mut self, arithmetic: Overflow, operands: &[ValueId]) -> Built<bool> {
        let is_signed = arithmetic.is_signed();
        let (left, right) = (self.read(operands[0], is_signed)?, self.read(operands[1], is_signed)?);
        let exact = match arithmetic.wrapping() {
            Binary::Add => left.plus(&right),
            Binary::Sub => left.plus(&right.negated()),
            _ => left.times(&right, &self.evolution.facts),
        };
        self.fits(&exact, self.bits(operands[0]), is_signed)
    }

    /// The constants between which an integer lies.
    pub(super) fn constant_range(&mut self, value: ValueId, is_signed: bool) -> Built<Range> {
        let (Span { low, high }, whole) = (self.read(value, is_signed)?, type_range(self.bits(value), is_signed));
        let range = |end| self.evolution.facts.range(end, Scope::Anywhere);
        Ok(Range::new(range(&low).low.max(whole.low), range(&high).high.min(whole.high)))
    }

    fn bits(&self, value: ValueId) -> u32 {
        bits_of(self.evolution.region.value(value).ty)
    }

    fn fits(&mut self, span: &Span, bits: u32, is_signed: bool) -> Built<bool> {
        let range = Span::from(type_range(bits.min(TESTED_BITS - u32::from(!is_signed)), is_signed));
        let fits = Condition::non_negative(&span.low - range.low).and(Condition::non_negative(range.high - &span.high));
        self.assume(&fits)
    }

    /// The span of a value as the number that it is.
    fn read(&mut self, value: ValueId, is_signed: bool) -> Built<Span> {
        let bits = self.bits(value);
        if let Some(constant) = self.evolution.region.function.constant(value).filter(|_| !is_signed) {
            return Ok(Range::new(constant, constant).into());
        }
        let span = self.span(value)?;
        Ok(if self.fits(&span, bits, is_signed)? { span } else { type_range(bits, is_signed).into() })
    }

    fn span(&mut self, value: ValueId) -> Built<Span> {
        let value = self.evolution.survey.forward(value);
        if let Some(known) = self.spans.get(&value) {
            return Ok(known.clone());
        }
        // A value that depends on itself finds this entry.
        self.spans.insert(value, self.evolution.region.range_of_value(value).into());
        let found = self.deeper(|ranges| ranges.find_span(value))?;
        let is_tame = |span: &Span| !span.low.is_larger_than(MAX_VARS) && !span.high.is_larger_than(MAX_VARS);
        self.spans.extend(found.filter(is_tame).map(|span| (value, span)));
        Ok(self.spans[&value].clone())
    }

    fn find_span(&mut self, value: ValueId) -> Built<Span> {
        if self.evolution.survey.variation(value) <= Variation::Static {
            // Narrow integers use their whole range.
            if self.bits(value) < 32 {
                return not_affine();
            }
            let home = self.home(value);
            let number = self.evolution.signed(value, home)?;
            let (low, high) = (self.evolution.lower_bound(&number, home)?, self.evolution.upper_bound(&number, home)?);
            return Ok(Span { low, high });
        }
        match &self.evolution.region.value(value).kind {
            ValueKind::Apply(Op::Binary(op), flags, operands) => {
                self.binary_span(*op, *flags, operands[0], operands[1])
            }
            ValueKind::Apply(op, _, operands) => self.operation_span(*op, operands),
            ValueKind::Phi(_) if self.heads_loop(value) => {
                let Sum { first, each, count } = self.sum(value)?;
                Ok(self.gain_span(&each)?.repeated(&count, &self.evolution.facts).plus(&self.span(first)?))
            }
            ValueKind::Phi(_) => {
                let ways = self.evolution.survey.live_incoming(value).into_iter();
                let spans = ways.map(|(_, way)| self.span(way)).collect::<Built<Vec<_>>>()?;
                Ok(Span::hull(&spans, &self.evolution.facts))
            }
            _ => not_affine(),
        }
    }

    fn gain_span(&mut self, gain: &Gain) -> Built<Span> {
        Ok(match gain {
            Gain::None => Range::new(0, 0).into(),
            Gain::Term { sum, factors, is_negated } => {
                let term = self.span(factors[0])?;
                self.gain_span(sum)?.plus(&if *is_negated { term.negated() } else { term })
            }
            Gain::Choice(ways) => {
                let spans = ways.iter().map(|way| self.gain_span(way)).collect::<Built<Vec<_>>>()?;
                Span::hull(&spans, &self.evolution.facts)
            }
            Gain::Loop { sum, each, count } => {
                self.gain_span(each)?.repeated(count, &self.evolution.facts).plus(&self.gain_span(sum)?)
            }
        })
    }

    fn binary_span(&mut self, op: Binary, flags: Flags, left: ValueId, right: ValueId) -> Built<Span> {
        let shift = self.evolution.region.function.constant(right).filter(|&by| by < self.bits(left).into());
        Ok(match (op, shift.map(|by| power_of_two(by as u32))) {
            (Binary::Add, _) => self.span(left)?.plus(&self.span(right)?),
            (Binary::Or, _) if flags.contains(Flags::DISJOINT) => self.span(left)?.plus(&self.span(right)?),
            (Binary::Sub, _) => self.span(left)?.plus(&self.span(right)?.negated()),
            (Binary::Mul, _) => self.span(left)?.times(&self.span(right)?, &self.evolution.facts),
            (Binary::Shl, Some(factor)) => {
                self.span(left)?.times(&Range::new(&factor, &factor).into(), &self.evolution.facts)
            }
            (Binary::AShr | Binary::LShr, Some(divisor)) => {
                let Span { low, high } = self.read(left, op == Binary::AShr)?;
                Span { low: low.floor_div(&divisor), high: high.floor_div(&divisor) }
            }
            (Binary::SDiv | Binary::UDiv, _) => self.quotient_span(left, right, op == Binary::SDiv)?,
            _ => return not_affine(),
        })
    }

    fn quotient_span(&mut self, left: ValueId, right: ValueId, is_signed: bool) -> Built<Span> {
        let (numerator, divisor) = (self.read(left, is_signed)?, self.read(right, is_signed)?.low);
        if !self.assume(&Condition::non_negative(&divisor - 1))? {
            return not_affine();
        }
        let facts = &mut self.evolution.facts;
        let mut quotient = |end: Poly| match divisor.as_constant() {
            _ if facts.is_non_negative(&-&end, Scope::Anywhere) => Ok(Poly::default()),
            Some(divisor) => Ok(facts.greatest([end, Poly::default()], Scope::Anywhere).floor_div(&divisor)),
            // No size that is likely would bring a whole type's range down.
            None if end.as_constant().is_some() => Ok(end),
            None => facts.quotient_symbol(&end, &divisor),
        };
        Ok(Span { low: -quotient(-numerator.low)?, high: quotient(numerator.high)? })
    }

    fn operation_span(&mut self, op: Op, operands: &[ValueId]) -> Built<Span> {
        use Intrinsic::{Abs, SMax, SMin, UMax, UMin};
        match op {
            Op::Cast(Cast::Trunc) | Op::Freeze => self.span(operands[0]),
            Op::Cast(cast @ (Cast::SExt | Cast::ZExt)) => self.read(operands[0], cast == Cast::SExt),
            Op::Cast(Cast::FpToSi | Cast::FpToUi) => {
                Ok(self.interval(operands[0])?.or_not_affine()?.truncated()?.into())
            }
            Op::Select => Ok(Span::hull(&[self.span(operands[1])?, self.span(operands[2])?], &self.evolution.facts)),
            Op::Intrinsic(Abs) => {
                let Span { low, high } = self.read(operands[0], true)?;
                Ok(Span { low: Poly::default(), high: self.evolution.facts.greatest([-low, high], Scope::Anywhere) })
            }
            Op::Intrinsic(kind @ (SMin | SMax | UMin | UMax)) => {
                let is_signed = matches!(kind, SMin | SMax);
                let (left, right) = (self.read(operands[0], is_signed)?, self.read(operands[1], is_signed)?);
                let facts = &self.evolution.facts;
                let pick = |ends: [Poly; 2]| match kind {
                    SMin | UMin => facts.least(ends, Scope::Anywhere),
                    _ => facts.greatest(ends, Scope::Anywhere),
                };
                Ok(Span { low: pick([left.low, right.low]), high: pick([left.high, right.high]) })
            }
            _ => not_affine(),
        }
    }
}
