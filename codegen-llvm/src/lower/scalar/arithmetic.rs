//! Loop bounds, subscripts and conditions, as 64-bit integers or vectors of them.

use crate::ffi::{Builder, Value};
use crate::lower::environment::Environment;
use crate::lower::error::{Result, Unsupported};
use crate::lower::function::{Function, Range};
use crate::lower::stack::SCRATCH_ALIGN;
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Int};
use conure_scop_model::guard::InvariantId;
use conure_scop_model::op::{Cast, IntCompare, Type};
use conure_scop_model::program::For;
use conure_scop_model::{ArrayId, Index, LoopId, Scop, Storage};

pub fn small(value: &Int) -> Result<i64> {
    Ok(value.to_i64().ok_or(Unsupported::WideConstant)?)
}

pub fn all(b: &Builder, conditions: impl IntoIterator<Item = Value>) -> Value {
    conditions.into_iter().reduce(|left, right| b.and(left, right)).unwrap_or(b.bool(true))
}

pub fn min(b: &Builder, values: impl IntoIterator<Item = Value>) -> Value {
    extreme(b, "smin", values)
}

pub fn max(b: &Builder, values: impl IntoIterator<Item = Value>) -> Value {
    extreme(b, "smax", values)
}

fn extreme(b: &Builder, intrinsic: &str, values: impl IntoIterator<Item = Value>) -> Value {
    let pick = |left, right| {
        let pair = b.widened([left, right]);
        b.intrinsic(intrinsic, &[pair[0].ty()], &pair)
    };
    values.into_iter().reduce(pick).expect("a minimum or maximum has an operand")
}

/// Divides by a positive number, rounding down.
pub fn floor_div(b: &Builder, value: Value, divisor: i64) -> Value {
    if divisor.count_ones() == 1 {
        return b.ashr(value, b.i64(divisor.trailing_zeros().into()));
    }
    // For a negative x, the quotient is the complement of the complement's.
    let sign = b.ashr(value, b.i64(63));
    b.xor(b.udiv(b.xor(value, sign), b.i64(divisor)), sign)
}

/// Emits expressions over a SCoP's parameters into a function that knows them.
#[derive(Clone, Copy)]
pub struct Evaluator<'a> {
    pub f: &'a Function<'a>,
    pub environment: &'a Environment,
}

impl<'a> Evaluator<'a> {
    pub fn scop(self) -> &'a Scop {
        self.f.unit.scop
    }

    pub fn invariant(self, id: InvariantId) -> Value {
        self.f.input(*self.environment.invariants.get(&id).expect("the guard defines an invariant before its uses"))
    }

    /// Evaluates an expression, given each counter's value.
    pub fn expr(self, expr: &Expr, counters: &[Value]) -> Result<Value> {
        Ok(self.f.input(self.outermost(expr, counters)?))
    }

    /// The same, in the outermost caller of a shared function that can compute it. The value may serve only as a counter.
    pub fn outermost(self, expr: &Expr, counters: &[Value]) -> Result<Value> {
        if let Some(interface) = self.f.interface
            && let Some(value) = interface.outside(self.f, expr, counters)?
        {
            return Ok(value);
        }
        let b = &self.f.b;
        let of = |expr: &Expr| self.expr(expr, counters);
        Ok(match expr {
            Expr::Constant(value) => b.i64(small(value)?),
            Expr::Param(name) => self.invariant(self.scop().params[name]),
            Expr::Counter(depth) => counters[*depth],
            Expr::Add(left, right) => b.add(of(left)?, of(right)?),
            Expr::Sub(left, right) => b.sub(of(left)?, of(right)?),
            Expr::Scale(factor, value) => b.mul(of(value)?, b.i64(small(factor)?)),
            Expr::FloorDiv(value, divisor) => floor_div(b, of(value)?, small(divisor)?),
            Expr::Mod(value, divisor) => {
                let (value, divisor) = (of(value)?, small(divisor)?);
                b.sub(value, b.mul(floor_div(b, value, divisor), b.i64(divisor)))
            }
            Expr::Min(values) => min(b, self.exprs(values, counters)?),
            Expr::Max(values) => max(b, self.exprs(values, counters)?),
            Expr::Select(condition, then, otherwise) => {
                b.select(self.condition(condition, counters)?, of(then)?, of(otherwise)?)
            }
            Expr::AtLeast(..) | Expr::Equal(..) | Expr::And(_) | Expr::Or(_) => {
                let truth = self.condition(expr, counters)?;
                b.cast(Cast::ZExt, truth, b.int(64).with_lanes(truth.lanes()))
            }
        })
    }

    pub fn exprs(self, exprs: &[Expr], counters: &[Value]) -> Result<Vec<Value>> {
        exprs.iter().map(|expr| self.expr(expr, counters)).collect()
    }

    /// Evaluates an expression to a truth value.
    pub fn condition(self, expr: &Expr, counters: &[Value]) -> Result<Value> {
        let b = &self.f.b;
        let of = |expr: &Expr| self.expr(expr, counters);
        let each = |exprs: &[Expr]| exprs.iter().map(|expr| self.condition(expr, counters)).collect::<Result<Vec<_>>>();
        Ok(match expr {
            Expr::AtLeast(left, right) => b.icmp(IntCompare::Sge, of(left)?, of(right)?),
            Expr::Equal(left, right) => b.icmp(IntCompare::Eq, of(left)?, of(right)?),
            Expr::And(parts) => all(b, each(parts)?),
            Expr::Or(parts) => {
                each(parts)?.into_iter().reduce(|left, right| b.or(left, right)).unwrap_or(b.bool(false))
            }
            number => b.icmp(IntCompare::Ne, of(number)?, b.i64(0)),
        })
    }

    pub fn aff(self, aff: &Aff, dims: &[Value]) -> Result<Value> {
        let of = |aff: &Aff| self.expr(&Expr::from_aff(aff), dims);
        match self.f.interface.map(|interface| interface.outside_terms(self.f, aff, dims)) {
            Some(outside) if outside.as_constant().is_none() && outside != *aff => {
                Ok(self.f.b.add(of(&outside)?, of(&(aff - outside))?))
            }
            _ => of(aff),
        }
    }

    pub fn index(self, index: &Index, dims: &[Value]) -> Result<Value> {
        let b = &self.f.b;
        let mut value = self.aff(&index.otherwise, dims)?;
        for (constraints, case) in index.cases.iter().rev() {
            let mut tests = Vec::new();
            for constraint in constraints {
                let predicate = if constraint.is_equality { IntCompare::Eq } else { IntCompare::Sge };
                tests.push(b.icmp(predicate, self.aff(&constraint.aff, dims)?, b.i64(0)));
            }
            value = b.select(all(b, tests), self.aff(case, dims)?, value);
        }
        Ok(value)
    }

    pub fn range(self, header: &For, counters: &[Value]) -> Result<Range> {
        Ok(self.narrowed(header.id, (self.expr(&header.lower, counters)?, self.expr(&header.upper, counters)?)))
    }

    /// The part of a loop's range that this thread is to run.
    pub fn narrowed(self, id: LoopId, (lower, upper): Range) -> Range {
        let (f, Some(&(first, last))) = (self.f, self.environment.narrowed.get(&id)) else { return (lower, upper) };
        (max(&f.b, [lower, f.input(first)]), min(&f.b, [upper, f.input(last)]))
    }

    /// The counters inside a loop. Those of outer loops with a single iteration are never used.
    pub fn with_counter(self, outer: &[Value], header: &For, counter: Value) -> Vec<Value> {
        let mut counters = outer.to_vec();
        counters.resize(header.depth, self.f.b.i64(0));
        counters.push(counter);
        counters
    }

    /// The size of a scratch array with the given extents.
    pub fn scratch_bytes(self, element: Type, extents: &[Aff]) -> Result<Value> {
        let times = |bytes, extent| Ok(self.f.b.mul(bytes, self.aff(extent, &[])?));
        extents.iter().rev().try_fold(self.f.b.i64(element.bytes().into()), times)
    }

    /// The size of a scratch array, in whole cache lines.
    pub fn padded_bytes(self, id: ArrayId) -> Result<Value> {
        let (b, array, align) = (&self.f.b, &self.scop().arrays[id], i64::from(SCRATCH_ALIGN));
        let Storage::Scratch { extents } = &array.storage else { unreachable!("only scratch arrays have sizes") };
        let bytes = self.scratch_bytes(array.element, extents)?;
        Ok(b.and(b.add(max(b, [bytes, b.i64(0)]), b.i64(align - 1)), b.i64(-align)))
    }
}
