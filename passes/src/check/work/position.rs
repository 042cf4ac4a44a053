//! A place in the loops, at given sizes.

use crate::sizes::Sizes;
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Error, Int, Result, budget};
use conure_scop_model::program::Lanes;

#[derive(Clone)]
pub(super) struct Position<'a> {
    sizes: &'a Sizes,
    /// Those of the enclosing loops, or else the dimensions of a statement or tile.
    counters: Vec<Int>,
    draws: u64,
}

fn small(value: Option<Int>) -> Result<i64> {
    value.and_then(|value| value.to_i64()).ok_or(Error::Unbounded)
}

impl<'a> Position<'a> {
    /// Outside all loops.
    pub fn new(sizes: &'a Sizes) -> Self {
        Position { sizes, counters: Vec::new(), draws: 0 }
    }

    /// Steps into a statement or tile with these arguments, and returns the position outside it.
    pub fn enter(&mut self, arguments: &[Expr]) -> Result<Self> {
        let counters = arguments.iter().map(|expr| self.expr(expr).map(Int::from)).collect::<Result<_>>()?;
        Ok(Position { counters: std::mem::replace(&mut self.counters, counters), ..*self })
    }

    /// Steps back out to what [`enter`](Self::enter) returned.
    pub fn leave(&mut self, outside: Self) {
        self.counters = outside.counters;
    }

    pub fn expr(&self, expr: &Expr) -> Result<i64> {
        budget::spend(4)?;
        small(expr.eval(&self.counters, &|name| self.sizes.get(name)))
    }

    pub fn aff(&self, aff: &Aff) -> Result<i64> {
        budget::spend(2)?;
        small(aff.eval(&self.counters, &|name| self.sizes.get(name)))
    }

    pub fn set_counter(&mut self, depth: usize, value: i64) {
        self.counters.resize(depth, Int::ZERO);
        self.counters.push(value.into());
    }

    /// A number below `bound`, from a fixed sequence that falls in step with no tile size (SplitMix64).
    pub fn draw(&mut self, bound: i64) -> i64 {
        self.draws = self.draws.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.draws ^ (self.draws >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ (bits >> 31)) % bound as u64) as i64
    }

    /// The part of a range that lies in `lanes`, as its first value and its length.
    pub fn interval(&self, lanes: &Lanes, mut first: i64, mut last: i64) -> Result<(i64, i64)> {
        for condition in &lanes.conditions {
            if self.aff(condition)? < 0 {
                return Ok((first, 0));
            }
        }
        for bound in &lanes.first {
            first = first.max(self.aff(bound)?);
        }
        for bound in &lanes.last {
            last = last.min(self.aff(bound)?);
        }
        Ok((first, (last - first + 1).max(0)))
    }
}
