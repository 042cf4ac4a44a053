//! Changes, checks and deletes existing IR.

use super::build::Builder;
use super::{Block, Value};
use inkwell::llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyFunction};
use inkwell::llvm_sys::core::*;
use inkwell::values::FunctionValue;
use std::iter::successors;

impl Value {
    /// The instructions that use it, each once per use.
    pub(crate) fn instruction_users(self) -> Vec<Value> {
        let present = |link: *mut _| Some(link).filter(|link: &*mut inkwell::llvm_sys::LLVMUse| !link.is_null());
        unsafe {
            let uses = successors(present(LLVMGetFirstUse(self.0)), |&link| present(LLVMGetNextUse(link)));
            uses.map(|link| LLVMGetUser(link)).filter(|&user| !LLVMIsAInstruction(user).is_null()).map(Value).collect()
        }
    }

    pub(crate) fn set_operand(self, index: usize, value: Value) {
        unsafe { LLVMSetOperand(self.0, index as u32, value.0) }
    }

    pub(crate) fn containing_block(self) -> Block {
        Block(unsafe { LLVMGetInstructionParent(self.0) })
    }

    pub(crate) fn containing_function(self) -> Value {
        Value(unsafe { LLVMGetBasicBlockParent(self.containing_block().0) })
    }

    pub(crate) fn erase(self) {
        unsafe { LLVMInstructionEraseFromParent(self.0) }
    }

    /// Deletes a function. What still names it gets poison.
    pub(crate) fn delete_function(self) {
        unsafe {
            LLVMReplaceAllUsesWith(self.0, LLVMGetPoison(LLVMTypeOf(self.0)));
            LLVMDeleteFunction(self.0);
        }
    }

    pub(crate) fn passes_verifier(self) -> bool {
        unsafe { LLVMVerifyFunction(self.0, LLVMVerifierFailureAction::LLVMReturnStatusAction) == 0 }
    }

    pub(crate) fn as_function<'ctx>(self) -> Option<FunctionValue<'ctx>> {
        unsafe { FunctionValue::new(self.0) }
    }
}

impl Builder {
    /// Moves the terminator of `block`, which must not lead to `block` itself, into a new block.
    /// Leaves the builder at the end of `block`.
    pub(crate) fn split_off_terminator(&self, block: Block) -> Block {
        unsafe {
            let tail = self.add_block(Value(LLVMGetBasicBlockParent(block.0)));
            LLVMMoveBasicBlockAfter(tail.0, block.0);
            // The first call renames the block in its successors' phis, which the API cannot do
            // directly, and also redirects its predecessors. The second undoes only the latter.
            let (old, new) = (LLVMBasicBlockAsValue(block.0), LLVMBasicBlockAsValue(tail.0));
            LLVMReplaceAllUsesWith(old, new);
            LLVMReplaceAllUsesWith(new, old);
            let terminator = LLVMGetBasicBlockTerminator(block.0);
            self.move_before(Value(terminator));
            self.move_to_end(tail);
            LLVMInsertIntoBuilder(self.raw, LLVMInstructionClone(terminator));
            LLVMInstructionEraseFromParent(terminator);
            self.move_to_end(block);
            tail
        }
    }
}
