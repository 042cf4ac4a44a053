//! The definitions that cannot fault on any input.

use super::Checker;
use crate::guard::{Definition, Formula, InvariantId};
use crate::op::{Binary, Op, Type};

impl Checker<'_> {
    pub(super) fn is_harmless(&self, id: InvariantId, definition: &Definition) -> bool {
        let types = &self.guard.invariants;
        match definition {
            Definition::Load { pointer, when, .. } => {
                self.readable_bytes(*pointer, when.as_ref()) >= Some(types[id].bytes().into())
            }
            Definition::Apply {
                op: Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem),
                operands,
                ..
            } => self.exact(operands[1]).and_then(|divisor| bound(divisor, false)).is_some_and(|least| least > 0),
            Definition::Apply { op, operands, .. } => {
                op.is_speculatable() && !op.may_raise(operands.iter().map(|&operand| types[operand]))
            }
            _ => true,
        }
    }

    /// The formula whose value an invariant has.
    fn exact(&self, id: InvariantId) -> Option<&Formula> {
        match self.definitions[&id] {
            Definition::Exact(formula) if self.guard.invariants[id] == Type::I64 => Some(formula),
            _ => None,
        }
    }

    /// How many bytes may be loaded at a pointer, anywhere in the function, if `when` holds.
    fn readable_bytes(&self, pointer: InvariantId, when: Option<&Formula>) -> Option<u64> {
        match self.definitions[&pointer] {
            Definition::Input(value) => {
                let object = self.region.function.values.get(*value)?.object?;
                let is_present = when == Some(&Formula::is_not_null(pointer));
                Some(object.readable.max(if is_present { object.readable_unless_null } else { 0 }))
            }
            Definition::Apply { op: Op::PointerAdd, operands, when: None, .. } => {
                let &Formula::Constant(offset) = self.exact(operands[1])? else { return None };
                self.readable_bytes(operands[0], when)?.checked_sub(offset.try_into().ok()?)
            }
            _ => None,
        }
    }
}

/// A number that a formula never exceeds, or else one that it never falls below.
fn bound(formula: &Formula, is_upper: bool) -> Option<i64> {
    match formula {
        Formula::Constant(value) => Some(*value),
        Formula::Mul(factor, value) => {
            let Formula::Constant(factor) = **factor else { return None };
            bound(value, is_upper != (factor < 0))?.checked_mul(factor)
        }
        Formula::Min(parts) if is_upper => parts.iter().filter_map(|part| bound(part, true)).min(),
        Formula::Max(parts) if !is_upper => parts.iter().filter_map(|part| bound(part, false)).max(),
        _ => None,
    }
}
