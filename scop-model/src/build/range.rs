//! Interval arithmetic, and the simplifications that it proves. Most obligations end here.

use super::Builder;
use super::condition::Condition;
use super::graph::VertexId;
use super::poly::{Poly, Reading, Var, power_of_two};
use crate::ir::{ValueId, ValueKind};
use crate::op::{Binary, Cast, Intrinsic, Op, Type};
use conure_polyhedra::Int;

/// The integers from `low` to `high`, both included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Range {
    pub low: Int,
    pub high: Int,
}

impl Range {
    pub fn new(low: impl Into<Int>, high: impl Into<Int>) -> Range {
        Range { low: low.into(), high: high.into() }
    }

    pub fn signed(bits: u32) -> Range {
        Range::new(-power_of_two(bits - 1), power_of_two(bits - 1) - Int::from(1))
    }

    pub fn unsigned(bits: u32) -> Range {
        Range::new(0, power_of_two(bits) - Int::from(1))
    }

    pub fn of_type(ty: Type) -> Range {
        Range::signed(bits_of(ty))
    }

    pub fn contains(&self, other: &Range) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    pub fn magnitude(&self) -> Int {
        self.low.abs().max(self.high.abs())
    }

    fn hull(self, other: Range) -> Range {
        Range::new(self.low.min(other.low), self.high.max(other.high))
    }

    fn least(self, other: Range) -> Range {
        Range::new(self.low.min(other.low), self.high.min(other.high))
    }

    fn times(&self, other: &Range) -> Range {
        let span = |factor: &Int| {
            let (first, second) = (factor * &other.low, factor * &other.high);
            if factor.is_negative() { Range::new(second, first) } else { Range::new(first, second) }
        };
        if self.low == self.high { span(&self.low) } else { span(&self.low).hull(span(&self.high)) }
    }
}

pub(super) fn bits_of(ty: Type) -> u32 {
    if let Type::Int(bits) = ty { bits.into() } else { 64 }
}

/// The bits of a constant of a type, read as signed.
pub(super) fn sign_extend(bits: u64, ty: Type) -> i64 {
    let spare = 64 - bits_of(ty);
    (bits << spare) as i64 >> spare
}

impl Builder<'_> {
    /// What the last few instructions that compute an integer say of it, read as signed.
    pub(super) fn range_of_value(&self, value: ValueId) -> Range {
        self.range_within(value, 4)
    }

    fn range_within(&self, value: ValueId, reach: u32) -> Range {
        let value = &self.function.values[value];
        let whole = Range::of_type(value.ty);
        let (op, operands) = match (&value.kind, value.ty) {
            (&ValueKind::Constant(bits), Type::Int(_)) => {
                return Range::new(sign_extend(bits, value.ty), sign_extend(bits, value.ty));
            }
            (ValueKind::Apply(op, _, operands), Type::Int(_))
                if reach > 0 && value.block.is_some_and(|b| self.inside.contains(&b)) =>
            {
                (*op, operands)
            }
            _ => return whole,
        };
        let of = |position: usize| self.range_within(operands[position], reach - 1);
        let natural = |position: usize| Some(of(position)).filter(|range| !range.low.is_negative());
        let unsigned = || natural(0).unwrap_or_else(|| Range::unsigned(bits_of(self.function.values[operands[0]].ty)));
        let shift = || self.function.constant(operands[1]).filter(|&by| by < bits_of(value.ty).into());
        let range = match op {
            Op::Cast(Cast::SExt | Cast::Trunc) => Some(of(0)),
            Op::Cast(Cast::ZExt) => Some(unsigned()),
            Op::Binary(Binary::Add) => Some(Range::new(of(0).low + of(1).low, of(0).high + of(1).high)),
            Op::Binary(Binary::Mul) => Some(of(0).times(&of(1))),
            Op::Binary(Binary::And) | Op::Intrinsic(Intrinsic::UMin) => {
                natural(0).into_iter().chain(natural(1)).map(|range| range.high).min().map(|high| Range::new(0, high))
            }
            Op::Binary(Binary::URem) => {
                natural(1).map(|divisor| Range::new(0, (divisor.high - Int::from(1)).max(0.into())))
            }
            Op::Binary(Binary::LShr) => {
                shift().map(|by| Range::new(0, unsigned().high.floor_div(&power_of_two(by as u32))))
            }
            Op::Intrinsic(Intrinsic::SMin) => Some(of(0).least(of(1))),
            Op::Intrinsic(Intrinsic::SMax) => Some(Range::new(of(0).low.max(of(1).low), of(0).high.max(of(1).high))),
            Op::Select => Some(of(1).hull(of(2))),
            _ => None,
        };
        range.filter(|range| whole.contains(range)).unwrap_or(whole)
    }

    /// The values that a polynomial can take at a vertex, or with any counters.
    pub(super) fn range(&self, poly: &Poly, at: Option<VertexId>) -> Range {
        let mut sum = Range::new(0, 0);
        for (monomial, coefficient) in poly.terms() {
            let start = Range::new(coefficient, coefficient);
            let term = monomial.iter().fold(start, |product, var| product.times(&self.range_of_var(var, at)));
            sum = Range::new(sum.low + term.low, sum.high + term.high);
        }
        sum
    }

    pub(super) fn range_of_var(&self, var: &Var, at: Option<VertexId>) -> Range {
        match var {
            Var::Symbol(id) | Var::Base(id) | Var::Address(id) => self.invariants[*id].range.clone(),
            Var::Counter(depth) => {
                let trips = at.and_then(|at| self.graph.trips(at, *depth));
                Range::new(0, trips.map_or(Int::from(1i64 << 59), |trips| trips.ceiling.clone()))
            }
            Var::Floor(floor) => {
                let numerator = self.range(&floor.0, at);
                Range::new(numerator.low.floor_div(&floor.1), numerator.high.floor_div(&floor.1))
            }
            Var::Min(options) => {
                options.iter().skip(1).fold(self.range(&options[0], at), |least, o| least.least(self.range(o, at)))
            }
            Var::Select(select) => self.range(&select.1, at).hull(self.range(&select.2, at)),
            Var::Field(field) => match (self.tables.columns[field.column].ty, field.reading) {
                (ty, Reading::Unsigned) => Range::unsigned(bits_of(ty)),
                (ty, _) => Range::of_type(ty),
            },
            Var::Entry(_) => Range::signed(64),
            Var::Data(value) => self.range_of_value(*value),
        }
    }

    /// Whether a polynomial is known not to be negative.
    pub(super) fn is_non_negative(&self, poly: &Poly, at: Option<VertexId>) -> bool {
        let range = self.range(poly, at);
        if !range.low.is_negative() || range.high.is_negative() {
            return !range.low.is_negative();
        }
        let follows = |fact: &Poly| {
            let times = poly.without_constant().content().max(1.into());
            !self.range(&(poly - fact * Poly::constant(times)), at).low.is_negative()
        };
        // Counted from the least value of each symbol, n·m - m + 1 has no negative coefficient.
        let from_least = |var: &Var| Some(Poly::from(var.clone()) + Poly::constant(self.range_of_var(var, at).low));
        self.facts.iter().any(follows)
            || poly.degree() > 1 && poly.substitute(&from_least).terms().iter().all(|term| term.1.is_positive())
    }

    /// Applies the rewrites, and drops the options of minima and selects that cannot win.
    pub(super) fn simplify(&self, poly: &Poly, at: Option<VertexId>) -> Poly {
        let can_change = |var: &Var| match var {
            Var::Symbol(id) => self.rewrites.contains_key(id),
            Var::Min(_) | Var::Select(_) | Var::Floor(_) => true,
            _ => false,
        };
        if !poly.any(&mut |var| can_change(var)) {
            return poly.clone();
        }
        poly.substitute(&|var| match var {
            Var::Symbol(id) => self.rewrites.get(id).map(|value| self.simplify(value, at)),
            Var::Min(options) => Some(self.least(options.iter().map(|option| self.simplify(option, at)), at)),
            Var::Select(s) => {
                Some(Poly::select(self.decide(&s.0, at), self.simplify(&s.1, at), self.simplify(&s.2, at)))
            }
            Var::Floor(floor) => {
                let quotient = self.simplify(&floor.0, at).floor_div(&floor.1);
                let range = self.range(&quotient, at);
                Some(if range.low == range.high { Poly::constant(range.low) } else { quotient })
            }
            _ => None,
        })
    }

    pub(super) fn least(&self, options: impl IntoIterator<Item = Poly>, at: Option<VertexId>) -> Poly {
        let mut kept: Vec<Poly> = Vec::new();
        for option in options {
            if !kept.iter().any(|other| self.is_non_negative(&(&option - other), at)) {
                kept.retain(|other| !self.is_non_negative(&(other - &option), at));
                kept.push(option);
            }
        }
        Poly::min_of(kept)
    }

    pub(super) fn greatest(&self, options: impl IntoIterator<Item = Poly>, at: Option<VertexId>) -> Poly {
        -self.least(options.into_iter().map(|option| -option), at)
    }

    /// `q` for `s·q` and `q - 1` for `s·q - 1`, which have the same signs if the symbol `s` is positive.
    fn without_factor(&self, poly: Poly) -> Poly {
        let (rest, constant) = (poly.without_constant(), poly.constant_term());
        let is_factor = |var: &&Var| {
            matches!(var, Var::Symbol(id) if self.invariants[*id].range.low.is_positive())
                && rest.terms().iter().all(|term| term.0.contains(var))
        };
        match rest.vars().find(is_factor).filter(|_| poly.degree() > 1 && (constant == 0 || constant == -1)) {
            Some(factor) => rest.divide(&factor.clone().into()).0 + Poly::constant(constant),
            None => poly,
        }
    }

    /// Drops the comparisons whose outcome is known.
    pub(super) fn decide(&self, condition: &Condition, at: Option<VertexId>) -> Condition {
        let simpler = condition.map(&mut |poly| Condition::non_negative(self.without_factor(self.simplify(poly, at))));
        simpler.map(&mut |poly| match () {
            _ if self.is_non_negative(poly, at) => Condition::TRUE,
            _ if self.is_non_negative(&(-poly - 1), at) => Condition::FALSE,
            _ => Condition::NonNegative(poly.clone()),
        })
    }

    /// A polynomial's value at a typical point, where every size is the same large number.
    pub(super) fn sample(&self, poly: &Poly) -> Option<Int> {
        let typical = |var: &Var| {
            let Var::Symbol(id) = var else { return None };
            let range = &self.invariants[*id].range;
            Some(Poly::constant(Int::from(1000).max(range.low.clone()).min(range.high.clone())))
        };
        poly.substitute(&typical).as_constant()
    }
}
