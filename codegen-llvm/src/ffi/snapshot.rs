//! Takes back edits to a function. LLVM's C API cannot copy a function, so the original's own instructions are put back.

use super::read::Opcode;
use super::{Block, Builder, Value};
use indexmap::IndexMap;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMValueRef;

/// An instruction as it was.
struct Saved {
    block: Block,
    operands: Vec<LLVMValueRef>,
    incoming: Vec<(Block, Value)>,
}

/// A function as it was, to which it returns when this is dropped, even in a panic.
///
/// Meanwhile it may gain blocks, instructions and incoming values, operands may change, and terminators may move.
/// Nothing that it had may be deleted.
pub(crate) struct Snapshot {
    b: Builder,
    function: Value,
    /// Empty once the edits are to stay.
    instructions: IndexMap<Value, Saved>,
}

impl Snapshot {
    pub(crate) fn of(b: &Builder, function: Value) -> Snapshot {
        let save = |instruction: Value| {
            let count = unsafe { LLVMGetNumOperands(instruction.0) } as u32;
            let operands = (0..count).map(|index| unsafe { LLVMGetOperand(instruction.0, index) }).collect();
            (instruction, Saved { block: instruction.containing_block(), operands, incoming: instruction.incoming() })
        };
        Snapshot { b: b.another(), function, instructions: function.instructions().map(save).collect() }
    }

    pub(crate) fn keep_edits(mut self) {
        self.instructions.clear();
    }

    /// A phi cannot lose an incoming value, so it is built anew.
    fn rebuild(&self, phi: Value, incoming: &[(Block, Value)]) -> Value {
        self.b.move_before(phi);
        let new = self.b.phi(phi.ty());
        incoming.iter().for_each(|&(block, value)| new.add_incoming(value, block));
        new
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        if self.instructions.is_empty() {
            return;
        }
        let mut added: Vec<Value> = self.function.instructions().collect();
        added.retain(|instruction| !self.instructions.contains_key(instruction));
        let mut rebuilt = Vec::new();
        for (&instruction, saved) in &self.instructions {
            if instruction.opcode() != Some(Opcode::LLVMPHI) {
                (0..).zip(&saved.operands).for_each(|(index, &operand)| instruction.set_operand(index, Value(operand)));
            } else if instruction.incoming() != saved.incoming {
                rebuilt.push((instruction, self.rebuild(instruction, &saved.incoming)));
            }
        }
        for &(old, new) in &rebuilt {
            let name = old.name();
            unsafe { LLVMReplaceAllUsesWith(old.0, new.0) };
            old.erase();
            unsafe { LLVMSetValueName2(new.0, name.as_ptr().cast(), name.len()) };
        }
        for instruction in added {
            if !instruction.instruction_users().is_empty() {
                unsafe { LLVMReplaceAllUsesWith(instruction.0, LLVMGetPoison(instruction.ty().0)) };
            }
            instruction.erase();
        }
        let terminators: IndexMap<Block, Value> = self.instructions.iter().map(|(&it, old)| (old.block, it)).collect();
        let b = self.b.another();
        for (&block, &last) in terminators.iter().filter(|&(&block, last)| last.containing_block() != block) {
            b.move_to_end(block);
            unsafe {
                LLVMInstructionRemoveFromParent(last.0);
                LLVMInsertIntoBuilder(b.raw, last.0);
            }
        }
        for block in self.function.blocks().into_iter().filter(|block| !terminators.contains_key(block)) {
            unsafe { LLVMDeleteBasicBlock(block.0) };
        }
    }
}
