//! Runs a guard.

use super::operation::{apply, signed, truncate};
use super::{Interpreter, RunError};
use crate::guard::{Definition, Formula, InvariantId, Step};
use crate::ir::ValueId;
use crate::op::Type;

impl Interpreter<'_> {
    /// Runs the guard on the bits of its inputs. Returns whether the new code may run.
    pub fn run_guard(&mut self, input: &dyn Fn(ValueId) -> u64) -> Result<bool, RunError> {
        for step in &self.scop.guard.steps {
            let goes_on = match step {
                Step::Define(id, definition) => {
                    self.define(*id, definition, input)?.map(|bits| self.invariants[*id] = bits).is_some()
                }
                Step::Require(formula, _) => self.formula(formula).is_some_and(|truth| truth != 0),
            };
            if !goes_on {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `None` if a formula overflows.
    fn define(
        &mut self,
        id: InvariantId,
        definition: &Definition,
        input: &dyn Fn(ValueId) -> u64,
    ) -> Result<Option<u64>, RunError> {
        let types = &self.scop.guard.invariants;
        if let Definition::Apply { when: Some(when), .. } | Definition::Load { when: Some(when), .. } = definition
            && let skipped @ (None | Some(0)) = self.formula(when)
        {
            return Ok(skipped.map(|_| 0));
        }
        let bits = match definition {
            Definition::Input(value) => Some(input(*value)),
            Definition::Exact(formula) => self.formula(formula).map(|value| value as u64),
            Definition::Apply { op, operands, .. } => {
                let operands: Vec<_> =
                    operands.iter().map(|&operand| (self.invariants[operand], types[operand])).collect();
                Some(apply(*op, types[id], &operands).ok_or(RunError::Operation(*op))?)
            }
            Definition::Load { pointer, .. } => Some(self.memory.read(self.invariants[*pointer], types[id].bytes())),
        };
        Ok(bits.map(|bits| truncate(bits, types[id])))
    }

    /// `None` if it overflows.
    fn formula(&self, formula: &Formula) -> Option<i64> {
        let of = |formula: &Formula| self.formula(formula);
        let all = |formulas: &[Formula]| formulas.iter().map(of).collect::<Option<Vec<i64>>>();
        let ty = |id: &InvariantId| -> Type { self.scop.guard.invariants[*id] };
        match formula {
            Formula::Constant(value) => Some(*value),
            Formula::Signed(id) => Some(signed(self.invariants[*id], ty(id))),
            Formula::Unsigned(id) => self.invariants[*id].try_into().ok(),
            Formula::Add(left, right) => of(left)?.checked_add(of(right)?),
            Formula::Sub(left, right) => of(left)?.checked_sub(of(right)?),
            Formula::Mul(left, right) => of(left)?.checked_mul(of(right)?),
            Formula::FloorDiv(value, divisor) => of(value)?.checked_div_euclid(*divisor),
            Formula::Min(values) => all(values)?.into_iter().min(),
            Formula::Max(values) => all(values)?.into_iter().max(),
            Formula::Select(condition, then, otherwise) => {
                Some([of(otherwise)?, of(then)?][usize::from(of(condition)? != 0)])
            }
            Formula::AtLeast(left, right) => Some((of(left)? >= of(right)?).into()),
            Formula::Equal(left, right) => Some((of(left)? == of(right)?).into()),
            Formula::And(parts) => Some((!all(parts)?.contains(&0)).into()),
            Formula::Or(parts) => Some(all(parts)?.iter().any(|&part| part != 0).into()),
        }
    }
}
