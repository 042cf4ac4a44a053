//! Addresses that depend on data, and the ranges of such data.
//!
//! In `x[up[r] * n + c]` the entry `up[r]` stands as a variable of its own. Its range comes from a scan of the table, and shows
//! that the arithmetic does not wrap. So the address is `x + 4·n·up[r] + 4·c`, which is contiguous along `c`.

use super::state::{Evolution, MAX_VARS, Mode};
use crate::guard::{AssumptionKind, Definition, Formula};
use crate::ir::{ValueId, ValueKind};
use crate::model::algebra::{Condition, Poly, Range, Var, bits_of, limits};
use crate::model::control::{Scope, VertexId};
use crate::model::facts::{Lookup, Visit};
use crate::model::failure::{Built, OrNotAffine, Recover, not_affine};
use crate::model::survey::Variation;
use crate::op::{Binary, Cast, Flags, Op, Type};
use indexmap::IndexSet;

/// The most phis, selects and leaves that a chosen index is followed through.
const MAX_CHOICES: usize = 24;

impl Evolution<'_> {
    /// The polynomial of an address, in which what depends on data stands as variables.
    pub fn address(&mut self, pointer: ValueId, at: VertexId) -> Built<Poly> {
        let address = self.with_data(pointer, at)?;
        self.without_remainders(address, at)
    }

    /// As [`Self::evolve`], with a variable for each part that has no polynomial.
    fn with_data(&mut self, value: ValueId, at: VertexId) -> Built<Poly> {
        let value = self.survey.forward(value);
        let ty = self.region.value(value).ty;
        let is_table_entry = |poly: &Poly| poly.any(&mut |var| var.as_field().is_some() && !var.is_pointer());
        if let Some(poly) = self.evolve(value, at).if_affine()?.filter(|poly| !is_table_entry(poly)) {
            return Ok(poly);
        }
        let poly = self.nested(|evolution| evolution.by_operands(value, at)).if_affine()?;
        match poly.filter(|poly| !poly.is_larger_than(MAX_VARS)) {
            Some(poly) => Ok(poly),
            None if ty == Type::Pointer => not_affine(),
            None => Ok(Var::Data(value).into()),
        }
    }

    fn by_operands(&mut self, value: ValueId, at: VertexId) -> Built<Poly> {
        let (op, flags, operands) = match &self.region.value(value).kind {
            ValueKind::Address { .. } => return self.sum_address(value, at, Self::with_data, Self::narrow_index),
            ValueKind::Apply(op, flags, operands) if !operands.is_empty() => (*op, *flags, operands),
            _ => return not_affine(),
        };
        let bits = bits_of(self.region.value(operands[0]).ty);
        let shift = self.region.function.constant(operands[operands.len() - 1]).filter(|&by| by < 32.min(bits.into()));
        let is_wide = bits_of(self.region.value(value).ty) >= 32;
        let mut read = |position: usize| self.with_data(operands[position], at);
        match (op, shift) {
            (Op::Binary(Binary::Add), _) => Ok(read(0)? + read(1)?),
            (Op::Binary(Binary::Or), _) if flags.contains(Flags::DISJOINT) => Ok(read(0)? + read(1)?),
            (Op::Binary(Binary::Sub), _) => Ok(read(0)? - read(1)?),
            (Op::Binary(Binary::Mul), _) => Ok(read(0)? * read(1)?),
            (Op::Binary(Binary::Shl), Some(by)) => Ok(read(0)? * (1i64 << by)),
            (Op::Binary(Binary::AShr), Some(by)) if bits == 64 => self.in_elements(operands[0], 1 << by, at),
            (Op::Cast(Cast::Trunc), _) if is_wide => read(0),
            (Op::Cast(Cast::SExt), _) if bits >= 32 => self.data_within(operands[0], &Range::signed(bits), at),
            (Op::Cast(Cast::ZExt), _) if bits >= 32 && !self.is_short(value) => {
                self.data_within(operands[0], &Range::unsigned(bits), at)
            }
            _ => not_affine(),
        }
    }

    /// An index times a stride in bytes, as a number of elements. So flang addresses an assumed-shape array.
    fn in_elements(&mut self, offset: ValueId, element_bytes: i64, at: VertexId) -> Built<Poly> {
        let ValueKind::Apply(Op::Binary(Binary::Mul), _, factors) = &self.region.value(offset).kind else {
            return not_affine();
        };
        if !factors
            .iter()
            .any(|&it| self.survey.variation(it) == Variation::Fixed && self.region.function.constant(it).is_none())
        {
            return not_affine();
        }
        let bytes = self.data_within(offset, &Range::signed(64), at)?;
        let bytes = self.assume_multiple(&bytes, &element_bytes.into(), AssumptionKind::NoWrap)?;
        let (elements, rest) = bytes.divide(&Poly::constant(element_bytes));
        if rest.is_zero() { Ok(elements) } else { not_affine() }
    }

    /// Whether the instructions that compute an integer bound it well enough by themselves.
    fn is_short(&self, value: ValueId) -> bool {
        self.region.range_of_value(value).magnitude() <= limits::MAX_USEFUL_BOUND
    }

    /// A narrow integer as the number that it is, given the range of its type.
    fn data_within(&mut self, value: ValueId, range: &Range, at: VertexId) -> Built<Poly> {
        let poly = self.with_data(value, at)?.wrapped(bits_of(self.region.value(value).ty));
        let poly = self.as_number(poly, at)?;
        if !poly.has_field() && self.require_within(&poly, range, at)? { Ok(poly) } else { not_affine() }
    }

    fn narrow_index(&mut self, value: ValueId, at: VertexId) -> Built<Poly> {
        let (value, bits) = (self.survey.forward(value), bits_of(self.region.value(value).ty));
        let mut poly = self.signed(value, at).if_affine()?.filter(|poly| !poly.has_field());
        if poly.is_none() && bits >= 32 {
            poly = self.data_within(value, &Range::signed(bits), at).if_affine()?;
        }
        Ok(poly.unwrap_or_else(|| Var::Data(value).into()))
    }

    /// Puts `n` for `n / d * d + n % d`.
    fn without_remainders(&mut self, mut address: Poly, at: VertexId) -> Built<Poly> {
        let data = address.vars().filter_map(|var| if let Var::Data(value) = var { Some(*value) } else { None });
        let divisions: IndexSet<_> = data.filter_map(|value| Some((value, self.division(value)?))).collect();
        for &(remainder, (op, operands)) in &divisions {
            let dividing = if op == Binary::SRem { Binary::SDiv } else { Binary::UDiv };
            let quotient = divisions.iter().find(|(value, it)| *value != remainder && *it == (dividing, operands));
            let Some(quotient) = quotient.map(|&(value, _)| Var::Data(value)) else { continue };
            // Read as signed, both kinds of division agree if no operand is negative.
            let Some([numerator, divisor]) = self.natural_operands(operands, at).if_affine()? else { continue };
            let whole = address.replace(&Var::Data(remainder), &(numerator - divisor * Poly::from(quotient.clone())));
            if !whole.mentions(&quotient) {
                address = whole;
            }
        }
        Ok(address)
    }

    /// The operation and the operands, if a value is a quotient or a remainder of integers.
    pub(super) fn division(&self, value: ValueId) -> Option<(Binary, [ValueId; 2])> {
        use Binary::*;
        match &self.region.value(value).kind {
            ValueKind::Apply(Op::Binary(op @ (SDiv | UDiv | SRem | URem)), _, it) => Some((*op, [it[0], it[1]])),
            _ => None,
        }
    }

    /// In a flat loop that is cut into rows, a quotient by whole rows as one of the row's number, which stays the same along the row.
    pub fn quotient_of_rows(&mut self, value: ValueId, at: VertexId) -> Built<[Poly; 2]> {
        let Some((Binary::SDiv | Binary::UDiv, operands)) = self.division(value) else { return not_affine() };
        if !self.is_in_rows(at) || self.survey.variation(value) != Variation::Static {
            return not_affine();
        }
        let [numerator, divisor] = [self.signed(operands[0], at)?, self.signed(operands[1], at)?]
            .map(|poly| self.facts.simplify(&poly, Scope::Anywhere));
        let divides = |row: &Poly| row.degree() > 0 && divisor.divide(row).1.is_zero();
        let row = self.slopes(&numerator, at).into_iter().filter(divides).max_by_key(Poly::degree).or_not_affine()?;
        let ((number, column), rows) = (numerator.divide(&row), divisor.divide(&row).0);
        self.natural_operands(operands, at)?;
        let is_within = Condition::all([column.clone(), &row - column - 1].map(Condition::non_negative));
        if self.require(&is_within, at, AssumptionKind::InRange)? { Ok([number, rows]) } else { not_affine() }
    }

    /// Whether an address holds the quotient of a counter by a size.
    pub fn has_quotient(&self, address: &Poly) -> bool {
        address.any(&mut |var| {
            let Var::Data(value) = *var else { return false };
            self.survey.variation(value) == Variation::Static
                && matches!(self.division(value), Some((Binary::SDiv | Binary::UDiv, _)))
        })
    }

    /// A numerator that is assumed not to be negative, and an invariant divisor that is assumed to be positive.
    fn natural_operands(&mut self, [left, right]: [ValueId; 2], at: VertexId) -> Built<[Poly; 2]> {
        let (numerator, divisor) = (self.signed(left, at)?, self.signed(right, at)?);
        let is_natural = Condition::non_negative(numerator.clone());
        if numerator.has_field() || !divisor.is_invariant() || !self.require(&is_natural, at, AssumptionKind::NoWrap)? {
            return not_affine();
        }
        self.facts.assume(&Condition::non_negative(&divisor - 1), AssumptionKind::InRange)?;
        Ok([numerator, divisor])
    }

    /// The least and the greatest value of an integer that has no polynomial.
    pub(super) fn data_range(&mut self, value: ValueId, at: VertexId) -> Built<[Poly; 2]> {
        let value = self.survey.forward(value);
        match (&self.region.value(value).kind, self.division(value)) {
            _ if self.mode != Mode::Assume => not_affine(),
            (ValueKind::Apply(Op::Cast(cast @ (Cast::SExt | Cast::ZExt)), _, operands), _) => {
                let range = self.nested(|evolution| evolution.data_range(operands[0], at))?;
                let keeps_value = *cast == Cast::SExt || self.facts.is_non_negative(&range[0], Scope::Anywhere);
                if keeps_value { Ok(range) } else { not_affine() }
            }
            (_, Some((op @ (Binary::URem | Binary::SRem), operands))) => self.remainder_range(op, operands, at),
            (_, Some((_, operands))) => {
                let [numerator, divisor] = self.natural_operands(operands, at)?;
                let ends = [self.lower_bound(&numerator, at)?, self.upper_bound(&numerator, at)?];
                Ok([self.facts.quotient_symbol(&ends[0], &divisor)?, self.facts.quotient_symbol(&ends[1], &divisor)?])
            }
            (ValueKind::Load(_), _) if self.survey.variation(value) == Variation::Table => self.lookup_range(value, at),
            (ValueKind::Phi(_) | ValueKind::Apply(Op::Select, ..), _) => self.choice_range(value),
            _ => not_affine(),
        }
    }

    fn remainder_range(&mut self, op: Binary, [left, right]: [ValueId; 2], at: VertexId) -> Built<[Poly; 2]> {
        let most = self.signed(right, at)? - 1;
        if !most.is_invariant() {
            return not_affine();
        }
        self.facts.assume(&Condition::non_negative(most.clone()), AssumptionKind::InRange)?;
        let numerator = if op == Binary::SRem { self.signed(left, at).if_affine()? } else { Some(Poly::default()) };
        let is_natural =
            numerator.is_some_and(|numerator| self.facts.is_non_negative(&numerator, self.graph.scope(at)));
        Ok([if is_natural { Poly::default() } else { -&most }, most])
    }

    /// Has the guard scan a table for its range. That pays only if an entry serves a whole loop.
    fn lookup_range(&mut self, load: ValueId, at: VertexId) -> Built<[Poly; 2]> {
        let home = self.graph.of_block(self.region.home(load).or_not_affine()?);
        let entry = self.evolve(load, home)?;
        let field = entry.as_var().and_then(Var::as_field).or_not_affine()?.clone();
        let is_reused = (0..self.graph.depth(at)).any(|depth| !field.row.mentions(&Var::Counter(depth)));
        if !is_reused || !self.runs_exactly(home)? {
            return not_affine();
        }
        let ends = self.tables.lookup(load).map(|known| known.ends).unwrap_or_else(|| {
            // They are defined once the rows are known.
            let blank = Definition::Exact(Formula::Constant(0));
            let ends = [(); 2].map(|()| self.facts.invariants.add(blank.clone(), Type::I64, Range::of_type(field.ty)));
            let visit = Visit { row: field.row.clone(), at: home };
            self.tables.add_lookup(Lookup { load, field, visit, ends });
            ends
        });
        Ok(ends.map(|end| Var::Symbol(end).into()))
    }

    /// The range of an index that data choose among counters and sizes, such as the place of a maximum.
    fn choice_range(&mut self, value: ValueId) -> Built<[Poly; 2]> {
        let (mut web, mut next, mut lows, mut highs) = (IndexSet::from([value]), 0, Vec::new(), Vec::new());
        while let Some(&member) = web.get_index(next) {
            let at = self.region.home(member).map_or(VertexId::ENTRY, |block| self.graph.of_block(block));
            match &self.region.value(member).kind {
                _ if web.len() > MAX_CHOICES => return not_affine(),
                _ if self.survey.variation(member) <= Variation::Static => {
                    let number = self.signed(member, at)?;
                    lows.push(self.lower_bound(&number, at)?);
                    highs.push(self.upper_bound(&number, at)?);
                }
                ValueKind::Phi(_) => web.extend(self.survey.live_incoming(member).into_iter().map(|edge| edge.1)),
                ValueKind::Apply(Op::Select, _, operands) => web.extend(&operands[1..]),
                _ => return not_affine(),
            }
            next += 1;
        }
        Ok([self.facts.least(lows, Scope::Anywhere), self.facts.greatest(highs, Scope::Anywhere)])
    }
}
