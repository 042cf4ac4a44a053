//! Changes, checks and deletes existing IR.

use super::build::Builder;
use super::{Block, Value};
use inkwell::llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyFunction};
use inkwell::llvm_sys::core::*;
use inkwell::values::FunctionValue;
use std::iter::successors;

impl Value {
    /// The instructions and constants that use it, each once per use.
    pub(crate) fn users(self) -> Vec<Value> {
        let present = |link: *mut _| Some(link).filter(|link: &*mut inkwell::llvm_sys::LLVMUse| !link.is_null());
        unsafe {
            let uses = successors(present(LLVMGetFirstUse(self.0)), |&link| present(LLVMGetNextUse(link)));
            uses.map(|link| LLVMGetUser(link)).map(Value).collect()
        }
    }

    pub(crate) fn instruction_users(self) -> Vec<Value> {
        self.users().into_iter().filter(|user| user.is_instruction()).collect()
    }

    pub(crate) fn is_instruction(self) -> bool {
        unsafe { !LLVMIsAInstruction(self.0).is_null() }
    }

    /// Has a terminator go to `new` wherever it went to `old`. No phi is changed.
    pub(crate) fn redirect(self, old: Block, new: Block) {
        for (index, _) in self.successors().into_iter().enumerate().filter(|&(_, successor)| successor == old) {
            unsafe { LLVMSetSuccessor(self.0, index as u32, new.0) };
        }
    }

    /// Where an instruction has `value` among its operands, which include a call's bundles and its callee.
    pub(crate) fn positions_of(self, value: Value) -> Vec<usize> {
        let count = unsafe { LLVMGetNumOperands(self.0) } as usize;
        (0..count).filter(|&index| unsafe { LLVMGetOperand(self.0, index as u32) } == value.0).collect()
    }

    pub(crate) fn set_operand(self, index: usize, value: Value) {
        unsafe { LLVMSetOperand(self.0, index as u32, value.0) }
    }

    pub(crate) fn containing_block(self) -> Block {
        Block(unsafe { LLVMGetInstructionParent(self.0) })
    }

    pub(crate) fn containing_function(self) -> Value {
        self.containing_block().function()
    }

    /// Erases an instruction, and gives its users another value of its type.
    pub(crate) fn replace_by(self, value: Value) {
        assert!(self.ty() == value.ty());
        unsafe { LLVMReplaceAllUsesWith(self.0, value.0) };
        self.erase();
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

impl Block {
    pub(crate) fn function(self) -> Value {
        Value(unsafe { LLVMGetBasicBlockParent(self.0) })
    }
}

impl Builder {
    /// Makes the phis of `successor` name `new`, an empty block, where they name `old`, another block.
    fn rename_predecessor(&self, successor: Block, old: Block, new: Block) {
        // The API cannot do that directly. But replacing a block also renames it in the successors
        // of its last terminator, and replacing it back, while `new` has none, leaves those names.
        self.move_to_end(old);
        let decoy = self.jump(successor);
        unsafe {
            LLVMReplaceAllUsesWith(LLVMBasicBlockAsValue(old.0), LLVMBasicBlockAsValue(new.0));
            LLVMReplaceAllUsesWith(LLVMBasicBlockAsValue(new.0), LLVMBasicBlockAsValue(old.0));
        }
        decoy.erase();
    }

    fn add_block_after(&self, block: Block) -> Block {
        let new = self.add_block(block.function());
        unsafe { LLVMMoveBasicBlockAfter(new.0, block.0) };
        new
    }

    /// Moves `terminator`, which must not lead to its own block, into a new block, which it returns.
    /// Leaves the builder at the end of the old one.
    pub(crate) fn split_off(&self, terminator: Value) -> Block {
        let block = terminator.containing_block();
        let tail = self.add_block_after(block);
        terminator.successors().into_iter().for_each(|successor| self.rename_predecessor(successor, block, tail));
        self.move_to_end(tail);
        unsafe {
            LLVMInstructionRemoveFromParent(terminator.0);
            LLVMInsertIntoBuilder(self.raw, terminator.0);
        }
        self.move_to_end(block);
        tail
    }

    /// Puts a new block on the one edge from `terminator` to `target`, and returns its jump.
    pub(crate) fn split_edge(&self, terminator: Value, target: Block) -> Value {
        let block = terminator.containing_block();
        let middle = self.add_block_after(block);
        self.rename_predecessor(target, block, middle);
        terminator.redirect(target, middle);
        self.move_to_end(middle);
        self.jump(target)
    }
}
