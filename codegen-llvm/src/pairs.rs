//! A vector of two floats fills half a register, and the processor computes on the other half too. That must raise no exception
//! of its own, so it gets a copy of the two.

use crate::ffi::read::{Opcode, TypeKind};
use crate::ffi::{Builder, Value};
use conure_scop_model::op::Flags;

/// The attribute of a function whose loops have probes, which may sway LLVM to make pairs where it would have made none.
pub(crate) const MARK: &str = "conure-probed";

/// Whether a function has probes, and leaves the back end no choice of which products to fuse. Filling would sway that choice.
pub(crate) fn is_probed_and_fixed(function: Value) -> bool {
    let may_fuse = |instruction: Value| computes(instruction) && instruction.flags().contains(Flags::CONTRACT);
    function.string_attribute(MARK).is_some() && !function.instructions().any(may_fuse)
}

/// Two floats, repeated in the other half of their register.
pub(crate) fn in_full_register(b: &Builder, value: Value) -> Value {
    b.shuffle(b.fence(b.shuffle(b.splat(value, 2), [0, 1, 0, 1].into_iter())), 0..2)
}

fn is_pair(value: Value) -> bool {
    value.lanes() == Some(2) && value.ty().element().is_some_and(|ty| ty.kind() == TypeKind::LLVMFloatTypeKind)
}

/// Whether a function has vectors, and all are pairs of floats. On x86-64 those are how small structs are passed.
pub(crate) fn has_only_pairs(function: Value) -> bool {
    let mut vectors = function.instructions().filter(|it| it.lanes().is_some()).peekable();
    vectors.peek().is_some() && vectors.all(is_pair)
}

fn computes(instruction: Value) -> bool {
    use Opcode::*;
    let is_arithmetic = |name: String| ["llvm.fma", "llvm.fmuladd", "llvm.sqrt"].iter().any(|it| name.starts_with(it));
    instruction.is(&[LLVMFAdd, LLVMFSub, LLVMFMul, LLVMFDiv, LLVMFCmp])
        || instruction.callee().is_some_and(|callee| is_arithmetic(callee.name()))
}

/// Fills the registers of the pairs that LLVM's vectorizers have made in a new or probed function. The result of an operation on full
/// registers is full too.
pub(crate) fn fill_registers(b: &Builder, function: Value) {
    for instruction in function.instructions().filter(|&it| computes(it)).collect::<Vec<_>>() {
        for (position, operand) in instruction.operands().into_iter().enumerate() {
            if is_pair(operand) && !computes(operand) {
                b.move_before(instruction);
                instruction.set_operand(position, in_full_register(b, operand));
            }
        }
    }
}
