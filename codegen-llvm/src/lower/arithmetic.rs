//! Loop bounds, subscripts and conditions, as 64-bit integers or vectors of them.

use super::frame::Frame;
use super::{LowerError, Result};
use crate::ffi::Value;
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Int};
use conure_scop_model::Index;
use conure_scop_model::op::{Cast, IntCompare};

pub(super) fn small(value: &Int) -> Result<i64> {
    value.to_i64().ok_or(LowerError::Unsupported("a constant of more than 64 bits"))
}

impl Frame<'_> {
    /// Evaluates an expression, given each counter's value.
    pub fn expr(&self, expr: &Expr, counters: &[Value]) -> Result<Value> {
        let b = &self.b;
        let of = |expr: &Expr| self.expr(expr, counters);
        let all = |exprs: &[Expr]| exprs.iter().map(of).collect::<Result<Vec<_>>>();
        Ok(match expr {
            Expr::Constant(value) => b.i64(small(value)?),
            Expr::Param(name) => self.invariant(*self.unit.scop.params.get(name).ok_or(LowerError::Invalid)?)?,
            Expr::Counter(depth) => *counters.get(*depth).ok_or(LowerError::Invalid)?,
            Expr::Add(left, right) => b.add(of(left)?, of(right)?),
            Expr::Sub(left, right) => b.sub(of(left)?, of(right)?),
            Expr::Scale(factor, value) => b.mul(of(value)?, b.i64(small(factor)?)),
            Expr::FloorDiv(value, divisor) => self.floor_div(of(value)?, small(divisor)?),
            Expr::Mod(value, divisor) => {
                let (value, divisor) = (of(value)?, small(divisor)?);
                b.sub(value, b.mul(self.floor_div(value, divisor), b.i64(divisor)))
            }
            Expr::Min(values) => self.extreme("smin", all(values)?)?,
            Expr::Max(values) => self.extreme("smax", all(values)?)?,
            Expr::Select(condition, then, otherwise) => {
                b.select(self.condition(condition, counters)?, of(then)?, of(otherwise)?)
            }
            Expr::AtLeast(..) | Expr::Equal(..) | Expr::And(_) | Expr::Or(_) => {
                let truth = self.condition(expr, counters)?;
                b.cast(Cast::ZExt, truth, b.int(64).with_lanes(truth.lanes()))
            }
        })
    }

    /// Evaluates an expression to a truth value.
    pub fn condition(&self, expr: &Expr, counters: &[Value]) -> Result<Value> {
        let b = &self.b;
        let of = |expr: &Expr| self.expr(expr, counters);
        let all = |exprs: &[Expr]| exprs.iter().map(|expr| self.condition(expr, counters)).collect::<Result<Vec<_>>>();
        Ok(match expr {
            Expr::AtLeast(left, right) => b.icmp(IntCompare::Sge, of(left)?, of(right)?),
            Expr::Equal(left, right) => b.icmp(IntCompare::Eq, of(left)?, of(right)?),
            Expr::And(parts) => self.all(all(parts)?),
            Expr::Or(parts) => all(parts)?.into_iter().reduce(|left, right| b.or(left, right)).unwrap_or(b.bool(false)),
            _ => b.icmp(IntCompare::Ne, of(expr)?, b.i64(0)),
        })
    }

    pub fn all(&self, conditions: impl IntoIterator<Item = Value>) -> Value {
        conditions.into_iter().reduce(|left, right| self.b.and(left, right)).unwrap_or(self.b.bool(true))
    }

    /// Folds values with the intrinsic `smin` or `smax`.
    pub fn extreme(&self, intrinsic: &str, values: impl IntoIterator<Item = Value>) -> Result<Value> {
        let pick = |left, right| {
            let pair = self.b.widened([left, right]);
            self.b.intrinsic(intrinsic, &[pair[0].ty()], &pair)
        };
        values.into_iter().reduce(pick).ok_or(LowerError::Invalid)
    }

    /// Divides by a positive number, rounding down.
    pub fn floor_div(&self, value: Value, divisor: i64) -> Value {
        let b = &self.b;
        if divisor.count_ones() == 1 {
            return b.ashr(value, b.i64(divisor.trailing_zeros().into()));
        }
        // For a negative x, the quotient is the complement of the complement's.
        let sign = b.ashr(value, b.i64(63));
        b.xor(b.udiv(b.xor(value, sign), b.i64(divisor)), sign)
    }

    pub fn aff(&self, aff: &Aff, dims: &[Value]) -> Result<Value> {
        self.expr(&Expr::from_aff(aff), dims)
    }

    pub fn index(&self, index: &Index, dims: &[Value]) -> Result<Value> {
        let mut value = self.aff(&index.otherwise, dims)?;
        for (constraints, case) in index.cases.iter().rev() {
            let mut tests = Vec::new();
            for constraint in constraints {
                let predicate = if constraint.is_equality { IntCompare::Eq } else { IntCompare::Sge };
                tests.push(self.b.icmp(predicate, self.aff(&constraint.aff, dims)?, self.b.i64(0)));
            }
            value = self.b.select(self.all(tests), self.aff(case, dims)?, value);
        }
        Ok(value)
    }
}
