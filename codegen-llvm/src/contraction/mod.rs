//! Which products the back end fuses with their sums, where the `contract` flag leaves it the choice.
//!
//! It chooses by blocks and by counts of uses, and both differ in new code. So the lifter pins the choice that the
//! original gets: a fused sum becomes an `fma`, and the rest lose the flag. A choice that cannot be known keeps its
//! nest as it is. Operations that may be reassociated promise no particular bits, and are not pinned.

mod doubts;
mod pin;
mod target;

pub(crate) use doubts::{fuser_to_doubt, has_doubts};
pub(crate) use pin::{can_pin, pin};
pub(crate) use target::{Fuser, has_multiply_add};

use crate::ffi::Value;
use crate::ffi::read::{Opcode, TypeKind};
use conure_scop_model::op::Flags;

/// How deep the back end looks into an operand for a negation to fold.
const NEGATION_DEPTH: u32 = 6;

/// What the back end makes of a sum or difference.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Choice {
    Apart,
    Fused(Fusion),
    Unknown,
}

/// A product that is not rounded before its sum.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Fusion {
    pub product: Value,
    /// Which operand of the sum it is.
    pub position: usize,
    /// Whether it gets there through a negation.
    pub is_negated: bool,
    /// Whether the other operand could have been fused instead.
    has_rival: bool,
}

fn has_contract(instruction: Value, opcodes: &[Opcode]) -> bool {
    let is_contractable = instruction.is(opcodes) && instruction.flags().contains(Flags::CONTRACT);
    // No processor that conure serves fuses the wider types.
    is_contractable
        && !matches!(
            instruction.ty().kind(),
            TypeKind::LLVMX86_FP80TypeKind | TypeKind::LLVMFP128TypeKind | TypeKind::LLVMPPC_FP128TypeKind
        )
}

fn is_product(instruction: Value) -> bool {
    has_contract(instruction, &[Opcode::LLVMFMul])
}

fn is_sum(instruction: Value) -> bool {
    has_contract(instruction, &[Opcode::LLVMFAdd, Opcode::LLVMFSub])
}

/// Whether it is C's `a * b + c`, which the back end fuses if it still finds it in one piece.
pub(crate) fn is_multiply_add(instruction: Value) -> bool {
    let is_call =
        instruction.callee().is_some_and(|it| ["llvm.fmuladd.f32", "llvm.fmuladd.f64"].contains(&&*it.name()));
    is_call && !instruction.flags().contains(Flags::REASSOC)
}

/// Whether an instruction's bits depend on the back end's choice, and on nothing else.
pub(crate) fn needs_pinning(instruction: Value) -> bool {
    (is_product(instruction) || is_sum(instruction)) && !instruction.flags().contains(Flags::REASSOC)
}

fn has_one_use(value: Value) -> bool {
    value.instruction_users().len() == 1
}

/// Whether its block computes it twice. The back end merges the two, which then have more than one use.
fn has_twin(product: Value) -> bool {
    let operands = product.operands();
    let is_twin = |other: Value| {
        other != product
            && other.is(&[Opcode::LLVMFMul])
            && other.containing_block() == product.containing_block()
            && (other.operands() == operands || other.operands().iter().rev().eq(&operands))
    };
    operands
        .iter()
        .find(|operand| !operand.is_literal())
        .is_some_and(|it| it.instruction_users().into_iter().any(is_twin))
}

fn holds_negation(value: Value, depth: u32) -> bool {
    use Opcode::*;
    let passes_sign = depth > 0 && value.is(&[LLVMFMul, LLVMFDiv, LLVMFPExt, LLVMFPTrunc]);
    value.is(&[LLVMFNeg]) || passes_sign && value.operands().into_iter().any(|it| holds_negation(it, depth - 1))
}

impl Fuser {
    /// Whether its vectorizer takes a multiply-add apart, to add the products of a sum in order.
    pub fn splits_multiply_adds(self) -> bool {
        self != Fuser::X86
    }

    /// The choice for an instruction, if its block stays as it is.
    pub fn choice(self, sum: Value) -> Choice {
        if !is_sum(sum) {
            // `(x + 1) * y` becomes one operation where there are no infinities.
            let adds_a_constant = |it: &Value| is_sum(*it) && it.operands().iter().any(|term| term.is_literal());
            let may_distribute =
                sum.flags().contains(Flags::NO_INFINITIES) && sum.operands().iter().any(adds_a_constant);
            return if is_product(sum) && may_distribute { Choice::Unknown } else { Choice::Apart };
        }
        match [0, 1].map(|position| self.candidate(sum, position)) {
            [Choice::Unknown, _] | [_, Choice::Unknown] => Choice::Unknown,
            [Choice::Apart, only] | [only, Choice::Apart] => only,
            [Choice::Fused(first), Choice::Fused(_)] => {
                // Folding a negation swaps the operands, and other back ends order a difference's by its type.
                let may_swap = sum.operands().into_iter().any(|operand| holds_negation(operand, NEGATION_DEPTH))
                    || self != Fuser::X86 && sum.is(&[Opcode::LLVMFSub]);
                if may_swap { Choice::Unknown } else { Choice::Fused(Fusion { has_rival: true, ..first }) }
            }
        }
    }

    /// The choice if the operand at `position` were the only one.
    fn candidate(self, sum: Value, position: usize) -> Choice {
        let is_near = |value: Value| {
            !value.is_literal() && value.opcode().is_some() && value.containing_block() == sum.containing_block()
        };
        let is_near_product = |value: &Value| is_product(*value) && is_near(*value);
        let operand = sum.operands()[position];
        let inner = if is_near(operand) { operand.operands() } else { Vec::new() };
        // The sum may move into a choice between a product and zero.
        let is_see_through = operand.is(&[Opcode::LLVMFreeze])
            || operand.is(&[Opcode::LLVMSelect]) && inner.iter().any(|arm| arm.is_literal());
        let is_negated = operand.is(&[Opcode::LLVMFNeg]) && is_near(operand);
        let product = if is_negated { inner[0] } else { operand };
        if is_see_through && inner.iter().any(is_near_product) {
            Choice::Unknown
        } else if !is_near_product(&product) {
            Choice::Apart
        } else if !has_one_use(product) || !has_one_use(operand) {
            if self == Fuser::Other { Choice::Unknown } else { Choice::Apart }
        } else if has_twin(product) {
            Choice::Unknown
        } else if sum.is(&[Opcode::LLVMFAdd]) && product.operands()[1].uniform_real() == Some(-2.0) {
            // It becomes a sum first.
            Choice::Apart
        } else {
            Choice::Fused(Fusion { product, position, is_negated, has_rival: false })
        }
    }
}
