//! The values of a SCoP's formulas at given sizes.

use crate::sizes::Sizes;
use conure_scop_model::Scop;
use conure_scop_model::guard::{Definition, Formula, InvariantId, Step};
use conure_scop_model::ir::ValueId;
use conure_scop_model::op::{Binary, Cast, Intrinsic, Op};
use cranelift_entity::SecondaryMap;

/// The invariants that follow from the sizes, such as the lengths of rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Values(SecondaryMap<InvariantId, Option<i64>>);

impl Values {
    pub fn at(scop: &Scop, sizes: &Sizes) -> Values {
        let mut values = Values::default();
        for (name, &id) in &scop.params {
            values.0[id] = sizes.get(name).and_then(|value| value.to_i64());
        }
        // A parameter may only widen the value that a stride is computed from.
        for step in scop.guard.steps.iter().rev() {
            if let Step::Define(id, Definition::Exact(Formula::Signed(narrow) | Formula::Unsigned(narrow))) = step {
                values.0[*narrow] = values.0[*narrow].or(values.0[*id]);
            }
        }
        values.derived(scop, &|_| None)
    }

    /// Those where some values of the function are known.
    pub fn given(scop: &Scop, input: &dyn Fn(ValueId) -> Option<i64>) -> Values {
        Values::default().derived(scop, input)
    }

    fn derived(mut self, scop: &Scop, input: &dyn Fn(ValueId) -> Option<i64>) -> Values {
        for step in &scop.guard.steps {
            let Step::Define(id, definition) = step else { continue };
            self.0[*id] = self.0[*id].or_else(|| match definition {
                Definition::Input(value) => input(*value),
                Definition::Exact(formula) => self.of(formula, &[]),
                Definition::Apply { op, operands, .. } => self.applied(*op, operands),
                _ => None,
            });
        }
        self
    }

    /// The operations that sizes commonly go through. No size is large enough to wrap.
    fn applied(&self, op: Op, operands: &[InvariantId]) -> Option<i64> {
        let operand = |position: usize| self.0[operands[position]];
        match op {
            Op::Cast(Cast::SExt | Cast::ZExt | Cast::Trunc) | Op::Freeze => operand(0),
            Op::Binary(Binary::Add) => operand(0)?.checked_add(operand(1)?),
            Op::Binary(Binary::Mul) => operand(0)?.checked_mul(operand(1)?),
            Op::Intrinsic(Intrinsic::SMax | Intrinsic::UMax) => Some(operand(0)?.max(operand(1)?)),
            _ => None,
        }
    }

    #[inline]
    pub fn get(&self, id: InvariantId) -> Option<i64> {
        self.0[id]
    }

    /// The value of a formula, unless it overflows or needs an invariant that is not known.
    pub fn of(&self, formula: &Formula, counters: &[i64]) -> Option<i64> {
        let of = |formula: &Formula| self.of(formula, counters);
        match formula {
            Formula::Constant(constant) => Some(*constant),
            Formula::Signed(id) | Formula::Unsigned(id) => self.0[*id],
            Formula::Counter(depth) => counters.get(*depth).copied(),
            Formula::Entry(_) => None,
            Formula::Add(left, right) => of(left)?.checked_add(of(right)?),
            Formula::Sub(left, right) => of(left)?.checked_sub(of(right)?),
            Formula::Mul(left, right) => of(left)?.checked_mul(of(right)?),
            Formula::FloorDiv(dividend, divisor) => Some(of(dividend)?.div_euclid(*divisor)),
            Formula::Min(all) => all.iter().filter_map(of).min(),
            Formula::Max(all) => all.iter().filter_map(of).max(),
            Formula::Select(test, then, otherwise) => of(if of(test)? != 0 { then } else { otherwise }),
            Formula::AtLeast(left, right) => Some(i64::from(of(left)? >= of(right)?)),
            Formula::Equal(left, right) => Some(i64::from(of(left)? == of(right)?)),
            Formula::And(all) => Some(i64::from(all.iter().all(|part| of(part) != Some(0)))),
            Formula::Or(all) => Some(i64::from(all.iter().any(|part| of(part) != Some(0)))),
        }
    }

    /// The values from `first` to `last`. A range that is no function of the sizes counts as one.
    pub fn trips(&self, [first, last]: &[Formula; 2]) -> f64 {
        let ends = self.of(first, &[]).zip(self.of(last, &[]));
        ends.map_or(1.0, |(first, last)| (last as f64 - first as f64 + 1.0).max(0.0))
    }
}
