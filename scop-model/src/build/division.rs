//! Quotients and remainders by a size: periodic borders, and Rust's `chunks` and `step_by`.

use super::affine::is_affine;
use super::condition::Condition;
use super::graph::VertexId;
use super::poly::{Monomial, Poly, Var};
use super::variation::Variation;
use super::{Builder, Built, Failure, Mode, Recover, not_affine};
use crate::detect::Reason;
use crate::guard::AssumptionKind;
use crate::ir::{ValueId, ValueKind};
use crate::op::{Binary, Cast, IntCompare, Intrinsic, Op, Type};
use conure_polyhedra::Int;

impl Builder<'_> {
    /// A symbol for the quotient of two invariants, if the first is not negative and the second is positive.
    pub(super) fn quotient_symbol(&mut self, numerator: &Poly, divisor: &Poly) -> Built<Poly> {
        // Clamped, so that the division is harmless wherever the guard does it.
        let numerator = self.invariant_of(&Poly::max_of([numerator.clone(), Poly::default()]), Type::I64)?;
        let divisor = self.invariant_of(&Poly::max_of([divisor.clone(), Poly::constant(1)]), Type::I64)?;
        let quotient = self.invariants.apply(Op::Binary(Binary::SDiv), vec![numerator, divisor], Type::I64);
        let range = &mut self.invariants[quotient].range;
        range.low = range.low.clone().max(0.into());
        Ok(Var::Symbol(quotient).into())
    }

    /// A division or remainder of something that varies by an invariant.
    pub(super) fn divide(&mut self, op: Binary, left: ValueId, right: ValueId, at: VertexId) -> Built<Poly> {
        let is_wanted = self.variation[left] == Variation::Static && self.variation[right] == Variation::Fixed;
        if !is_wanted || matches!(self.mode, Mode::Free | Mode::Sizes) {
            return not_affine();
        }
        let (numerator, divisor) = (self.signed(left, at)?, self.signed(right, at)?);
        let (numerator, divisor) = (self.simplify(&numerator, None), self.simplify(&divisor, None));
        let (whole, rest) = numerator.divide(&divisor);
        if numerator.is_invariant() || divisor.degree() == 0 || !is_affine(&whole) || !is_affine(&rest) {
            return not_affine();
        }
        let may_be_negative = matches!(op, Binary::SDiv | Binary::SRem) && whole.is_zero();
        let is_rising = rest.terms().iter().any(|term| term.1.is_positive() && !term.0.iter().all(Var::is_invariant));
        let (more, rest) = if is_rising || rest.invariant_part().degree() == 0 {
            let parts = self.wrap_around(&rest, &divisor, may_be_negative, at);
            if let (Err(_), Some(&Var::Counter(counter))) = (&parts, numerator.as_var())
                && self.is_divided(left, right)
            {
                self.ask_for_rows(counter, right, at);
            }
            parts?
        } else {
            self.whole_rows(&rest, &divisor, at)?
        };
        self.assume(&Condition::non_negative(&divisor - 1), AssumptionKind::InRange)?;
        let least = if may_be_negative { &divisor - 1 } else { Poly::default() };
        if !self.require(&Condition::non_negative(numerator + least), at, AssumptionKind::NoWrap)? {
            return not_affine();
        }
        Ok(if matches!(op, Binary::UDiv | Binary::SDiv) { whole + more } else { rest })
    }

    /// The quotient and remainder of what is left of a slice, assuming that it falls by less than a row.
    pub(super) fn whole_rows(&mut self, length: &Poly, row: &Poly, at: VertexId) -> Built<(Poly, Poly)> {
        let rows = self.quotient_symbol(&length.invariant_part(), row)?;
        let rest = length - &rows * row;
        let fits = Condition::non_negative(rest.clone()).and(Condition::non_negative(row - &rest - 1));
        let is_falling = length.terms().iter().all(|term| term.1.is_negative() || term.0.iter().all(Var::is_invariant));
        if is_falling && self.require(&fits, at, AssumptionKind::InRange)? { Ok((rows, rest)) } else { not_affine() }
    }

    /// The quotient and remainder of an index that passes either end of its range by less than one period.
    /// Rounding `towards_zero` leaves a negative index as it is.
    fn wrap_around(&mut self, index: &Poly, period: &Poly, towards_zero: bool, at: VertexId) -> Built<(Poly, Poly)> {
        let most = self.in_mode(Mode::Free, |builder| builder.corner(index, at))?;
        let is_related = period.vars().any(|var| most.mentions(var));
        if !is_related || self.sample(&(period * 3 - most)).is_none_or(|room| room.is_negative()) {
            return not_affine();
        }
        let (mut quotient, mut remainder) = (Poly::default(), index.clone());
        for (sign, inside) in [(1, period - index - 1), (-1, index.clone())] {
            let (stays, is_near) = (Condition::non_negative(inside.clone()), Condition::non_negative(inside + period));
            if towards_zero && sign < 0 || self.is_plainly_true(&stays, at)? {
                continue;
            }
            if !self.require(&is_near, at, AssumptionKind::InRange)? {
                return not_affine();
            }
            quotient = quotient + Poly::select(stays.clone(), Poly::default(), Poly::constant(sign));
            remainder = remainder - Poly::select(stays, Poly::default(), period * sign);
        }
        Ok((quotient, remainder))
    }

    /// The minimum of two polynomials. If one is what is left of a slice, assumes that a whole chunk is.
    pub(super) fn whole_chunk(&mut self, left: Poly, right: Poly, at: VertexId) -> Built<Poly> {
        let is_rest = |poly: &Poly| {
            let falls = |term: &(Monomial, Int)| {
                matches!(term.0.as_slice(), [Var::Symbol(_), Var::Counter(_)]) && term.1.is_negative()
            };
            poly.terms().iter().any(falls)
        };
        for (chunk, rest) in [(&left, &right), (&right, &left)] {
            if is_affine(chunk)
                && is_rest(rest)
                && self.require(&Condition::non_negative(rest - chunk), at, AssumptionKind::InRange)?
            {
                return Ok(chunk.clone());
            }
        }
        Ok(self.least([left, right], None))
    }

    /// The size of a chunk, if `value` is `min(size, left)` in a loop that then takes it from `left`; and that phi.
    pub(super) fn chunk_size(&self, value: ValueId) -> Option<(ValueId, ValueId)> {
        let function = self.function;
        let ValueKind::Apply(Op::Intrinsic(Intrinsic::UMin), _, operands) = &function.values[value].kind else {
            return None;
        };
        [(operands[0], operands[1]), (operands[1], operands[0])].into_iter().find(|&(size, left)| {
            let ValueKind::Phi(incoming) = &function.values[left].kind else { return false };
            let is_taken = |edge: &(_, ValueId)| {
                matches!(&function.values[edge.1].kind, ValueKind::Apply(Op::Binary(Binary::Sub), _, parts) if **parts == [left, value])
            };
            self.variation[size] == Variation::Fixed && self.home(left).is_some() && incoming.iter().any(is_taken)
        })
    }

    /// Has the guard test that the chunks which were taken to be whole are.
    pub(super) fn require_whole_chunks(&mut self) -> Built<()> {
        for block in self.live.keys().skip(1).copied().collect::<Vec<_>>() {
            for &id in &self.function.blocks[block].instructions {
                let Some((size, left)) = self.chunk_size(id).filter(|_| self.forward(id) != id) else { continue };
                let at = self.graph.of_block(block);
                let (size, left) = (self.signed(size, at)?, self.signed(left, at)?);
                let is_whole = Condition::non_negative(left - &size).and(Condition::non_negative(size));
                if !self.require(&is_whole, at, AssumptionKind::InRange)? {
                    return Err(Failure::at(Reason::TripCount, self.function, id));
                }
            }
        }
        Ok(())
    }

    /// 1 if a test finds a remainder and else 0, as a difference of floors. That is how Rust rounds up.
    pub(super) fn has_remainder(&mut self, test: ValueId, at: VertexId) -> Built<Poly> {
        let function = self.function;
        let ValueKind::Apply(Op::ICmp(IntCompare::Ne), _, sides) = &function.values[test].kind else {
            return not_affine();
        };
        let ValueKind::Apply(Op::Binary(op), _, operands) = &function.values[sides[0]].kind else {
            return not_affine();
        };
        let divisor = match (op, function.constant(operands[1]), function.constant(sides[1])) {
            (Binary::URem, Some(divisor @ 1..=4096), Some(0)) => Int::from(divisor),
            (Binary::And, Some(mask @ ..4096), Some(0)) if (mask + 1).is_power_of_two() => Int::from(mask + 1),
            _ => return not_affine(),
        };
        let numerator = self.unsigned(operands[0], at)?;
        Ok((&numerator + Poly::constant(&divisor) - 1).floor_div(&divisor) - numerator.floor_div(&divisor))
    }

    /// The least and the greatest value of a remainder by an invariant.
    pub(super) fn remainder_range(&mut self, value: ValueId, at: VertexId) -> Built<[Poly; 2]> {
        let (op, operands) = match &self.function.values[self.forward(value)].kind {
            ValueKind::Apply(Op::Cast(cast @ (Cast::SExt | Cast::ZExt)), _, operands) => {
                let range = self.nested(|builder| builder.remainder_range(operands[0], at))?;
                return if *cast == Cast::SExt || range[0].is_zero() { Ok(range) } else { not_affine() };
            }
            ValueKind::Apply(Op::Binary(op @ (Binary::URem | Binary::SRem)), _, operands)
                if self.mode == Mode::Assume =>
            {
                (*op, operands)
            }
            _ => return not_affine(),
        };
        let most = self.signed(operands[1], at)? - 1;
        if !most.is_invariant() {
            return not_affine();
        }
        self.assume(&Condition::non_negative(most.clone()), AssumptionKind::InRange)?;
        let numerator =
            if op == Binary::SRem { self.signed(operands[0], at).if_affine()? } else { Some(Poly::default()) };
        let is_natural = numerator.is_some_and(|numerator| self.is_non_negative(&numerator, Some(at)));
        Ok([if is_natural { Poly::default() } else { -&most }, most])
    }
}
