//! Quotients and remainders by a size: periodic borders, and Rust's `chunks` and `step_by`.

use super::state::{Evolution, Mode};
use crate::guard::AssumptionKind;
use crate::ir::{ValueId, ValueKind};
use crate::model::algebra::{Condition, Poly, Term, Var, is_affine, sign_extend};
use crate::model::control::{Scope, Size, VertexId};
use crate::model::failure::{Built, OrNotAffine, Recover, not_affine};
use crate::model::survey::Variation;
use crate::op::{Binary, IntCompare, Intrinsic, Op};
use conure_polyhedra::Int;

/// A constant shift up to this is taken to be shorter than the period by which it is reduced, as in `cshift`.
const MAX_SHIFT: i64 = 8;
/// The most slices in one minimum.
const MAX_SLICES: usize = 8;

impl Evolution<'_> {
    /// A division or remainder of something that varies by an invariant.
    pub(super) fn divide(&mut self, op: Binary, left: ValueId, right: ValueId, at: VertexId) -> Built<Poly> {
        if self.mode != Mode::Free
            && self.survey.variation(right) == Variation::Fixed
            && self.survey.is_size(right)
            && let Some(shift) =
                self.region.function.constant(left).map(|it| sign_extend(it, self.region.value(left).ty))
            && op == Binary::SRem
            && (-MAX_SHIFT..=MAX_SHIFT).contains(&shift)
        {
            let period = self.signed(right, at)?;
            if period.is_invariant() && period.degree() > 0 {
                self.facts.assume(&Condition::non_negative(period - shift.abs() - 1), AssumptionKind::Profitable)?;
                return Ok(Poly::constant(shift));
            }
        }
        let is_wanted =
            self.survey.variation(left) == Variation::Static && self.survey.variation(right) == Variation::Fixed;
        if !is_wanted || matches!(self.mode, Mode::Free | Mode::Sizes) {
            return not_affine();
        }
        let (numerator, divisor) = (self.signed(left, at)?, self.signed(right, at)?);
        let (numerator, divisor) =
            (self.facts.simplify(&numerator, Scope::Anywhere), self.facts.simplify(&divisor, Scope::Anywhere));
        let is_divided = self.survey.is_divided(left, right);
        let numerator = self.in_whole_groups(numerator, &divisor, is_divided && !self.is_in_rows(at))?;
        let (whole, rest) = numerator.divide(&divisor);
        if numerator.is_invariant() || divisor.degree() == 0 {
            return not_affine();
        }
        let is_within = rest.is_zero() || self.is_position_within(&rest, &divisor, at)?;
        let is_column = !self.is_in_rows(at) && matches!(rest.as_var(), Some(Var::Counter(_)));
        if !(is_within || is_column || self.is_in_planes(at) || is_affine(&whole) && is_affine(&rest)) {
            // A flat loop that is already cut is divided by a second size.
            let moving = &rest - rest.invariant_part();
            match (moving.as_var(), moving.vars().max()) {
                (Some(&Var::Counter(counter)), _) => self.ask_for_planes(counter, right, None, at),
                (None, Some(&Var::Counter(counter))) => {
                    self.ask_for_planes(counter, right, Some(Size::Elements(right)), at)
                }
                _ => {}
            }
            return not_affine();
        }
        let may_be_negative = matches!(op, Binary::SDiv | Binary::SRem) && whole.is_zero();
        let is_rising = rest.terms().iter().any(|term| term.coefficient.is_positive() && !term.is_invariant());
        let (more, rest) = if is_within {
            (Poly::default(), rest)
        } else if is_rising || rest.invariant_part().degree() == 0 {
            let parts = self.wrap_around(&rest, &divisor, may_be_negative, at).if_affine()?;
            let start = numerator.invariant_part();
            let moving = if start.is_zero() { rest } else { &numerator - &start };
            if let (None, Some(&Var::Counter(counter))) = (&parts, moving.as_var()) {
                // A remainder alone, as in a ring buffer, is no sign of whole rows. A nest may gain without any.
                if is_divided || self.graph.levels().values().all(|level| level.depth <= 1) {
                    self.ask_for_rows(counter, right, (!start.is_zero() || !is_divided).then_some(left), at);
                }
                self.ask_for_planes(counter, right, None, at);
            }
            parts.or_not_affine()?
        } else {
            self.whole_rows(&rest, &divisor, at)?
        };
        self.facts.assume(&Condition::non_negative(&divisor - 1), AssumptionKind::InRange)?;
        let least = if may_be_negative { &divisor - 1 } else { Poly::default() };
        if !self.require(&Condition::non_negative(numerator + least), at, AssumptionKind::NoWrap)? {
            return not_affine();
        }
        Ok(if matches!(op, Binary::UDiv | Binary::SDiv) { whole + more } else { rest })
    }

    /// Reads the divisions of a single loop's counter by sizes. They ask for rows even if they only give coordinates to compute with.
    pub fn read_divisions(&mut self) -> Built<()> {
        if self.graph.levels().values().filter(|level| level.cycle.is_some()).count() > 1 {
            return Ok(());
        }
        for block in self.survey.live_blocks() {
            for &id in &self.region.block(block).instructions {
                let is_by_size = |[_, size]: [ValueId; 2]| self.region.function.constant(size).is_none();
                if self.survey.variation(id) == Variation::Static
                    && self.division(id).is_some_and(|it| is_by_size(it.1))
                {
                    self.evolve(id, self.graph.of_block(block)).if_affine()?;
                }
            }
        }
        Ok(())
    }

    /// In `(row * columns + group * size) / size` and `(row * columns + column) / size`, assumes that a row holds whole groups.
    fn in_whole_groups(&mut self, numerator: Poly, size: &Poly, is_quotient: bool) -> Built<Poly> {
        let (groups, rest) = numerator.divide(size);
        let rows = rest.filter(|monomial| !matches!(monomial, [Var::Counter(_)]));
        let [Term { monomial, .. }] = rows.terms() else { return Ok(numerator) };
        let has_columns = !groups.is_invariant() || (&rest - &rows).as_var().is_some() && is_quotient;
        let (&[Var::Symbol(columns), Var::Counter(_)], true, 1) = (&monomial[..], has_columns, size.degree()) else {
            return Ok(numerator);
        };
        if size.mentions(&Var::Symbol(columns)) {
            return Ok(numerator);
        }
        let count = self.facts.quotient_symbol(&Var::Symbol(columns).into(), size)?;
        self.rewrite(columns, count * size, AssumptionKind::InRange)?;
        Ok(self.facts.simplify(&numerator, Scope::Anywhere))
    }

    /// The quotient and remainder of what is left of a slice, assuming that it falls by less than a row.
    pub(super) fn whole_rows(&mut self, length: &Poly, row: &Poly, at: VertexId) -> Built<(Poly, Poly)> {
        let rows = self.facts.quotient_symbol(&length.invariant_part(), row)?;
        let rest = length - &rows * row;
        let fits = Condition::non_negative(rest.clone()).and(Condition::non_negative(row - &rest - 1));
        let is_falling = length.terms().iter().all(|term| term.coefficient.is_negative() || term.is_invariant());
        if is_falling && self.require(&fits, at, AssumptionKind::InRange)? { Ok((rows, rest)) } else { not_affine() }
    }

    /// The quotient and remainder of an index that passes either end of its range by less than one period.
    /// Rounding `towards_zero` leaves a negative index as it is.
    fn wrap_around(&mut self, index: &Poly, period: &Poly, towards_zero: bool, at: VertexId) -> Built<(Poly, Poly)> {
        let most = self.in_mode(Mode::Free, |evolution| evolution.corner(index, at))?;
        let is_related = period.vars().any(|var| most.mentions(var));
        if !is_related || self.facts.sample(&(period * 3 - most)).is_none_or(|room| room.is_negative()) {
            return not_affine();
        }
        let (mut quotient, mut remainder) = (Poly::default(), index.clone());
        for (sign, inside) in [(1, period - index - 1), (-1, index.clone())] {
            let (stays, is_near) = (Condition::non_negative(inside.clone()), Condition::non_negative(inside + period));
            if towards_zero && sign < 0 || self.is_plainly_true(&stays, at)? {
                continue;
            }
            // No set holds the part of a plane in which such an index wraps around.
            if !is_affine(index) && self.is_in_planes(at) || !self.require(&is_near, at, AssumptionKind::InRange)? {
                return not_affine();
            }
            quotient = quotient + Poly::select(stays.clone(), Poly::default(), Poly::constant(sign));
            remainder = remainder - Poly::select(stays, Poly::default(), period * sign);
        }
        Ok((quotient, remainder))
    }

    /// The unsigned minimum of a size and of what is left of some slices, assuming that so much is left. A signed one is
    /// more likely the end of a block, of which the last is short.
    pub(super) fn whole_chunk(&mut self, minimum: ValueId, at: VertexId) -> Built<Poly> {
        let (mut pending, mut options) = (vec![minimum], Vec::new());
        while let Some(value) = pending.pop() {
            match &self.region.value(value).kind {
                ValueKind::Apply(Op::Intrinsic(Intrinsic::UMin), _, operands)
                    if self.survey.variation(value) != Variation::Fixed
                        && options.len() + pending.len() < MAX_SLICES =>
                {
                    pending.extend(operands)
                }
                _ => options.push(self.unsigned(value, at)?),
            }
        }
        let is_rest = |poly: &Poly| {
            let falls = |term: &Term| {
                matches!(term.monomial.as_slice(), [Var::Symbol(_), Var::Counter(_)]) && term.coefficient.is_negative()
            };
            poly.terms().iter().any(falls)
        };
        // LLVM puts the length of the loop last, after what is left of each slice that it checks.
        let chunk = options.iter().find(|&option| is_affine(option)).filter(|_| options.iter().any(is_rest));
        let chunk = chunk.or_not_affine()?;
        let fit = Condition::all(options.iter().map(|option| Condition::non_negative(option - chunk)));
        if !self.require(&fit, at, AssumptionKind::InRange)? {
            return not_affine();
        }
        let loops: Vec<_> = options.iter().flat_map(|option| self.blocks_around(option, at)).collect();
        self.whole_chunks.extend(loops);
        Ok(chunk.clone())
    }

    /// 1 if a test finds a remainder and else 0, as a difference of floors. That is how Rust rounds up.
    pub(super) fn has_remainder(&mut self, test: ValueId, at: VertexId) -> Built<Poly> {
        let function = self.region.function;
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
}
