//! The guard's steps. Each failed test, and each overflow, leaves for the block that declines.

use super::frame::Frame;
use super::instrument::Counters;
use super::{LowerError, Result};
use crate::Lifted;
use crate::ffi::{Block, Value};
use conure_polyhedra::budget;
use conure_scop_model::guard::{Assumption, AssumptionKind, Definition, Formula, InvariantId, Step, Unsafe};
use conure_scop_model::ir::ValueId;
use conure_scop_model::op::{Cast, IntCompare, Type};
use conure_scop_model::{Scop, Site};
use indexmap::IndexMap;

/// The steps that the checker may take. It has accepted the same guard, but for the passes' tests, with fewer.
const CHECK_BUDGET: u64 = 20_000_000;

/// Proves the guard safe in its final form.
pub(super) fn check(lifted: &Lifted, scop: &Scop, site: &Site) -> Result<()> {
    match budget::with(CHECK_BUDGET, || conure_scop_model::guard::check(&lifted.function, site, scop)) {
        Err(Unsafe::Undecided(_)) => Err(LowerError::Unsupported("a guard that is too large to check")),
        verdict => verdict.map_err(LowerError::UnsafeGuard),
    }
}

impl Frame<'_> {
    /// The same value, which LLVM cannot have any earlier. It takes arithmetic on floats for harmless, and would move it
    /// ahead of the tests that it waits for.
    fn pinned(&self, value: Value) -> Value {
        if value.is_literal() {
            return value;
        }
        let slot = self.alloca(value.ty());
        self.b.store(value, slot);
        self.b.load(value.ty(), slot).volatile()
    }
}

/// Emits a guard into a frame.
pub(super) struct Guard<'f, 'a> {
    pub frame: &'f mut Frame<'a>,
    /// The values from the original, as the entry function sees them.
    pub inputs: IndexMap<ValueId, Value>,
    pub decline: Block,
    /// Truth values that say whether a result since the last test overflowed.
    pub overflows: Vec<Value>,
    /// The entries of the row that a scan has reached.
    pub entries: Vec<Value>,
    /// The counters of a walk's loops.
    pub counters: IndexMap<usize, Value>,
}

impl<'f, 'a> Guard<'f, 'a> {
    pub fn new(frame: &'f mut Frame<'a>, inputs: IndexMap<ValueId, Value>, decline: Block) -> Self {
        Guard { frame, inputs, decline, overflows: Vec::new(), entries: Vec::new(), counters: IndexMap::new() }
    }

    pub fn emit(&mut self, steps: &[Step], counters: Option<&Counters>) -> Result<()> {
        for step in steps {
            counters.inspect(|counters| counters.blame(self.frame, step.assumption()));
            match step {
                Step::Define(id, definition) => {
                    let value = self.define(*id, definition)?;
                    self.frame.invariants.insert(*id, value);
                }
                // Only small sizes feel the guard. As the usual case, they leave by a branch of their own, and
                // their loops get the registers.
                Step::Require(formula, Assumption { kind: AssumptionKind::Profitable, .. }) => {
                    let (is_large, next) = (self.truth(formula)?, self.frame.block());
                    self.frame.branch_rarely(is_large, next, self.decline);
                    self.frame.b.move_to_end(next);
                    if !self.overflows.is_empty() {
                        self.require(self.frame.b.bool(true));
                    }
                }
                Step::Require(formula, _) => {
                    let holds = self.truth(formula)?;
                    self.require(holds);
                }
                Step::Walk(walk) => self.walk(&walk.course, &walk.probes, counters)?,
                Step::Scan(scan, _) => self.scan(scan)?,
                Step::Separate(tables, _) => self.separate(tables)?,
                Step::Inspect(inspection, _) => {
                    self.require(self.frame.b.bool(true));
                    self.require(self.frame.inspect(inspection)?);
                }
                _ => return Err(LowerError::Unsupported("a step of the guard")),
            }
        }
        self.require(self.frame.b.bool(true));
        counters.inspect(|counters| counters.blame(self.frame, None));
        Ok(())
    }

    /// Goes on only if `condition` holds and nothing has overflowed.
    pub fn require(&mut self, condition: Value) {
        let b = &self.frame.b;
        let passes =
            self.overflows.drain(..).fold(condition, |passes, overflow| b.select(overflow, b.bool(false), passes));
        let next = self.frame.block();
        b.branch(passes, next, self.decline);
        b.move_to_end(next);
    }

    fn define(&mut self, id: InvariantId, definition: &Definition) -> Result<Value> {
        let ty = self.frame.unit.scop.guard.invariants[id];
        let value = match definition {
            Definition::Input(input) => match self.frame.unit.moved_bytes(*input) {
                Some(bytes) => return self.buffer(self.frame.b.i64(bytes as i64)),
                None => *self.inputs.get(input).ok_or(LowerError::Invalid)?,
            },
            Definition::Exact(formula) => {
                let value = self.number(formula)?;
                return self.frame.with_bits(value, ty);
            }
            Definition::Buffer(bytes) => return self.number(bytes).and_then(|bytes| self.buffer(bytes)),
            Definition::Table { first, last, offset } => return self.table(*first, last, offset),
            Definition::Errno => return self.frame.errno(),
            Definition::Apply { op, flags, operands, when } => {
                let types = &self.frame.unit.scop.guard.invariants;
                let may_raise = op.may_raise(operands.iter().map(|&id| types[id]));
                let operands = operands.iter().map(|&id| self.frame.invariant(id)).collect::<Result<Vec<_>>>()?;
                self.only(when, op.is_speculatable() && !may_raise, |frame| {
                    let pin = |&operand: &Value| if may_raise { frame.pinned(operand) } else { operand };
                    let operands: Vec<Value> = operands.iter().map(pin).collect();
                    frame.operation(*op, *flags, ty, &operands, None)
                })?
            }
            Definition::Load { pointer, align, when } => self.only(when, false, |frame| {
                Ok(frame.b.load(frame.ty(ty)?, frame.invariant(*pointer)?).aligned(*align))
            })?,
            _ => return Err(LowerError::Unsupported("a definition of the guard")),
        };
        Ok(if value.is_literal() && !value.is_undefined() { value } else { self.frame.b.freeze(value) })
    }

    /// Computes a value where `when` holds. Unless it is harmless, earlier overflows decline first.
    fn only(
        &mut self,
        when: &Option<Formula>,
        is_harmless: bool,
        compute: impl FnOnce(&mut Frame) -> Result<Value>,
    ) -> Result<Value> {
        let condition = when.as_ref().map(|when| self.truth(when)).transpose()?;
        if !is_harmless && !self.overflows.is_empty() {
            self.require(self.frame.b.bool(true));
        }
        match condition {
            Some(condition) => self.frame.value_when(condition, |frame| compute(frame)),
            None => compute(self.frame),
        }
    }

    /// Applies `sadd`, `ssub` or `smul`, and notes whether it overflowed.
    pub fn checked(&mut self, operation: &str, left: Value, right: Value) -> Value {
        let b = &self.frame.b;
        let pair = b.intrinsic(&format!("{operation}.with.overflow"), &[b.int(64)], &[left, right]);
        self.overflows.push(b.field(pair, 1));
        b.field(pair, 0)
    }

    fn pair(&mut self, left: &Formula, right: &Formula) -> Result<(Value, Value)> {
        Ok((self.number(left)?, self.number(right)?))
    }

    fn arithmetic(&mut self, operation: &str, left: &Formula, right: &Formula) -> Result<Value> {
        let (left, right) = self.pair(left, right)?;
        Ok(self.checked(operation, left, right))
    }

    fn extreme(&mut self, intrinsic: &str, formulas: &[Formula]) -> Result<Value> {
        let values = formulas.iter().map(|formula| self.number(formula)).collect::<Result<Vec<_>>>()?;
        self.frame.extreme(intrinsic, values)
    }

    pub fn number(&mut self, formula: &Formula) -> Result<Value> {
        let wide = self.frame.b.int(64);
        Ok(match formula {
            Formula::Constant(value) => self.frame.b.i64(*value),
            Formula::Signed(id) | Formula::Unsigned(id) => {
                let (b, value) = (&self.frame.b, self.frame.invariant(*id)?);
                let is_signed = matches!(formula, Formula::Signed(_));
                let ty = self.frame.unit.scop.guard.invariants[*id];
                let extend = if is_signed { Cast::SExt } else { Cast::ZExt };
                let value = b.cast(if ty == Type::Pointer { Cast::PtrToInt } else { extend }, value, wide);
                if !is_signed && matches!(ty, Type::I64 | Type::Pointer) {
                    self.overflows.push(b.icmp(IntCompare::Slt, value, b.i64(0)));
                }
                value
            }
            Formula::Entry(column) => *self.entries.get(*column).ok_or(LowerError::Invalid)?,
            Formula::Counter(depth) => *self.counters.get(depth).ok_or(LowerError::Invalid)?,
            Formula::Add(left, right) => self.arithmetic("sadd", left, right)?,
            Formula::Sub(left, right) => self.arithmetic("ssub", left, right)?,
            Formula::Mul(left, right) => self.arithmetic("smul", left, right)?,
            Formula::FloorDiv(value, divisor) => {
                let value = self.number(value)?;
                self.frame.floor_div(value, *divisor)
            }
            Formula::Min(all) => self.extreme("smin", all)?,
            Formula::Max(all) => self.extreme("smax", all)?,
            Formula::Select(condition, then, otherwise) => {
                let (condition, (then, otherwise)) = (self.truth(condition)?, self.pair(then, otherwise)?);
                self.frame.b.select(condition, then, otherwise)
            }
            Formula::AtLeast(..) | Formula::Equal(..) | Formula::And(_) | Formula::Or(_) => {
                let truth = self.truth(formula)?;
                self.frame.b.cast(Cast::ZExt, truth, wide)
            }
            _ => return Err(LowerError::Unsupported("a formula of the guard")),
        })
    }

    pub fn truth(&mut self, formula: &Formula) -> Result<Value> {
        let (predicate, (left, right)) = match formula {
            Formula::AtLeast(left, right) => (IntCompare::Sge, self.pair(left, right)?),
            Formula::Equal(left, right) => (IntCompare::Eq, self.pair(left, right)?),
            Formula::And(parts) | Formula::Or(parts) => {
                let is_and = matches!(formula, Formula::And(_));
                let mut truth = self.frame.b.bool(is_and);
                for part in parts {
                    let part = self.truth(part)?;
                    truth = if is_and { self.frame.b.and(truth, part) } else { self.frame.b.or(truth, part) };
                }
                return Ok(truth);
            }
            _ => (IntCompare::Ne, self.pair(formula, &Formula::Constant(0))?),
        };
        Ok(self.frame.b.icmp(predicate, left, right))
    }
}
