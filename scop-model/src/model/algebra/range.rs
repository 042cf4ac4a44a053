//! Intervals of integers.

use super::poly::power_of_two;
use crate::op::Type;
use conure_polyhedra::Int;

/// The integers from `low` to `high`, both included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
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

    pub fn hull(self, other: Range) -> Range {
        Range::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn least(self, other: Range) -> Range {
        Range::new(self.low.min(other.low), self.high.min(other.high))
    }

    pub fn times(&self, other: &Range) -> Range {
        let span = |factor: &Int| {
            let (first, second) = (factor * &other.low, factor * &other.high);
            if factor.is_negative() { Range::new(second, first) } else { Range::new(first, second) }
        };
        if self.low == self.high { span(&self.low) } else { span(&self.low).hull(span(&self.high)) }
    }
}

pub fn bits_of(ty: Type) -> u32 {
    if let Type::Int(bits) = ty { bits.into() } else { 64 }
}

/// The bits of a constant of a type, read as signed.
pub fn sign_extend(bits: u64, ty: Type) -> i64 {
    let spare = 64 - bits_of(ty);
    (bits << spare) as i64 >> spare
}
