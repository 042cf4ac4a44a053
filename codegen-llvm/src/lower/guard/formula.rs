//! The state of a guard under construction, its tests, and its arithmetic that watches for overflow.

use super::Probes;
use super::instrument::Counters;
use crate::ffi::{Block, Value};
use crate::lower::environment::Environment;
use crate::lower::function::Function;
use crate::lower::scalar::Evaluator;
use crate::lower::scalar::arithmetic::{floor_div, max, min};
use conure_scop_model::guard::{Assumption, Formula};
use conure_scop_model::op::{Cast, IntCompare, Type};
use indexmap::IndexMap;

/// A guard being built.
pub(super) struct Guard<'a> {
    pub f: &'a Function<'a>,
    /// What it has defined so far.
    pub environment: Environment,
    /// The scratch memory that it has taken for the loops.
    pub blocks: Vec<Value>,
    /// Where a failed test goes.
    pub decline: Block,
    /// The entries of the row that a scan has reached.
    pub entries: Vec<Value>,
    /// The counters of a walk's loops, by depth.
    pub counters: IndexMap<usize, Value>,
    /// Truth values that say whether a result since the last test overflowed.
    overflows: Vec<Value>,
    failures: Option<&'a Counters>,
}

impl<'a> Guard<'a> {
    pub fn new(f: &'a Function<'a>, decline: Block, failures: Option<&'a Counters>) -> Self {
        let (environment, blocks, entries, counters, overflows) = Default::default();
        Guard { f, environment, blocks, decline, entries, counters, overflows, failures }
    }

    pub fn eval(&self) -> Evaluator<'_> {
        Evaluator { f: self.f, environment: &self.environment }
    }

    pub fn probes(&self) -> Option<&'a Probes> {
        self.failures?.probes.as_ref()
    }

    /// Has a failure from here on count against `cause`, if failures are counted.
    pub fn blame(&self, cause: Option<&Assumption>) {
        if let Some(failures) = self.failures {
            failures.blame(self.f, cause);
        }
    }

    /// Goes on only if `condition` holds and nothing has overflowed.
    pub fn require(&mut self, condition: Value) {
        let b = &self.f.b;
        let passes =
            self.overflows.drain(..).fold(condition, |passes, overflow| b.select(overflow, b.bool(false), passes));
        let next = self.f.block();
        b.branch(passes, next, self.decline);
        b.move_to_end(next);
    }

    /// A block that emits `undo` on its way to where the guard declines now.
    pub fn decline_after(&self, undo: impl FnOnce()) -> Block {
        let (b, current, block) = (&self.f.b, self.f.b.current(), self.f.block());
        b.move_to_end(block);
        undo();
        b.jump(self.decline);
        b.move_to_end(current);
        block
    }

    pub fn require_formula(&mut self, formula: &Formula) {
        let holds = self.truth(formula);
        self.require(holds);
    }

    /// Goes on, in a new block, only if nothing has overflowed.
    pub fn test_overflows(&mut self) {
        self.require(self.f.b.bool(true));
    }

    /// The same, but emits nothing if nothing can have.
    pub fn test_any_overflows(&mut self) {
        if !self.overflows.is_empty() {
            self.test_overflows();
        }
    }

    /// Applies `sadd`, `ssub` or `smul`, and notes whether it overflowed.
    pub fn checked(&mut self, operation: &str, left: Value, right: Value) -> Value {
        let b = &self.f.b;
        let pair = b.intrinsic(&format!("{operation}.with.overflow"), &[b.int(64)], &[left, right]);
        self.overflows.push(b.field(pair, 1));
        b.field(pair, 0)
    }

    fn arithmetic(&mut self, operation: &str, left: &Formula, right: &Formula) -> Value {
        let (left, right) = (self.number(left), self.number(right));
        self.checked(operation, left, right)
    }

    fn numbers(&mut self, formulas: &[Formula]) -> Vec<Value> {
        formulas.iter().map(|formula| self.number(formula)).collect()
    }

    pub fn number(&mut self, formula: &Formula) -> Value {
        let b = &self.f.b;
        match formula {
            Formula::Constant(value) => b.i64(*value),
            Formula::Signed(id) | Formula::Unsigned(id) => {
                let (is_signed, ty) = (matches!(formula, Formula::Signed(_)), self.f.unit.scop.guard.invariants[*id]);
                let extend = if is_signed { Cast::SExt } else { Cast::ZExt };
                let widen = if ty == Type::Pointer { Cast::PtrToInt } else { extend };
                let value = b.cast(widen, self.eval().invariant(*id), b.int(64));
                if !is_signed && matches!(ty, Type::I64 | Type::Pointer) {
                    self.overflows.push(b.icmp(IntCompare::Slt, value, b.i64(0)));
                }
                value
            }
            Formula::Entry(column) => self.entries[*column],
            Formula::Counter(depth) => self.counters[depth],
            Formula::Add(left, right) => self.arithmetic("sadd", left, right),
            Formula::Sub(left, right) => self.arithmetic("ssub", left, right),
            Formula::Mul(left, right) => self.arithmetic("smul", left, right),
            Formula::FloorDiv(value, divisor) => floor_div(b, self.number(value), *divisor),
            Formula::Min(all) => min(b, self.numbers(all)),
            Formula::Max(all) => max(b, self.numbers(all)),
            Formula::Select(condition, then, otherwise) => {
                b.select(self.truth(condition), self.number(then), self.number(otherwise))
            }
            Formula::AtLeast(..) | Formula::Equal(..) | Formula::And(_) | Formula::Or(_) => {
                b.cast(Cast::ZExt, self.truth(formula), b.int(64))
            }
        }
    }

    pub fn truth(&mut self, formula: &Formula) -> Value {
        let b = &self.f.b;
        match formula {
            Formula::AtLeast(left, right) => b.icmp(IntCompare::Sge, self.number(left), self.number(right)),
            Formula::Equal(left, right) => b.icmp(IntCompare::Eq, self.number(left), self.number(right)),
            Formula::And(parts) => parts.iter().fold(b.bool(true), |all, part| b.and(all, self.truth(part))),
            Formula::Or(parts) => parts.iter().fold(b.bool(false), |any, part| b.or(any, self.truth(part))),
            number => b.is_nonzero(self.number(number)),
        }
    }
}
