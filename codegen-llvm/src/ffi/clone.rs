//! Copies a function or a loop, which LLVM's C API cannot do.

use super::read::{Opcode, Slot};
use super::{Block, Builder, Ty, Value};
use indexmap::{IndexMap, IndexSet};
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMUseRef;
use inkwell::llvm_sys::{LLVMAttributeReturnIndex, LLVMTailCallKind};
use std::collections::HashMap;
use std::iter::successors;
use std::ptr::null_mut;

/// The attributes of an argument that is more than a value in a register.
const SPECIAL_ARGUMENTS: &[&str] =
    &["byval", "byref", "sret", "inalloca", "preallocated", "inreg", "nest", "swiftself", "swifterror", "swiftasync"];
/// The metadata that name the debug information of an instruction's own function.
const OF_DEBUG_INFORMATION: &[&str] = &["DIAssignID", "heapallocsite"];

impl Value {
    fn signature(self) -> Ty {
        Ty(unsafe { LLVMGlobalGetValueType(self.0) })
    }

    /// Each user, with the number of the operand that this value is, in LLVM's order.
    fn operand_places(self) -> Vec<(Value, usize)> {
        let present = |link: LLVMUseRef| (!link.is_null()).then_some(link);
        unsafe {
            let place = |link: LLVMUseRef| {
                let user = LLVMGetUser(link);
                let index =
                    (0..LLVMGetNumOperands(user) as u32).position(|index| LLVMGetOperandUse(user, index) == link);
                (Value(user), index.expect("a use is one of its user's operands"))
            };
            successors(present(LLVMGetFirstUse(self.0)), |&link| present(LLVMGetNextUse(link))).map(place).collect()
        }
    }

    /// That of a function.
    pub(crate) fn result_type(self) -> Ty {
        Ty(unsafe { LLVMGetReturnType(self.signature().0) })
    }

    /// Whether a function takes a fixed number of plain values, so that it can hand them on.
    pub(crate) fn has_plain_arguments(self) -> bool {
        let is_special = |position: u32, name: &str| unsafe {
            let kind = LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len());
            !LLVMGetEnumAttributeAtIndex(self.0, position + 1, kind).is_null()
        };
        let is_plain = |(position, argument): (u32, Value)| {
            argument.lanes().is_none() && !SPECIAL_ARGUMENTS.iter().any(|name| is_special(position, name))
        };
        let is_variadic = unsafe { LLVMIsFunctionVarArg(self.signature().0) } != 0;
        !is_variadic && self.result_type().vector_bits().is_none() && (0..).zip(self.arguments()).all(is_plain)
    }

    /// Whether [`Builder::clone_body`] can copy a function. Its blocks must have no address, and it must catch nothing.
    pub(crate) fn can_be_cloned(self) -> bool {
        use Opcode::*;
        let is_unique = |call: Value| {
            let forbids = |holder: Value| holder.attribute_value(Slot::Function, "noduplicate").is_some();
            call.is(&[LLVMCall]) && (forbids(call) || call.callee().is_none_or(forbids))
        };
        let must_be_tail = |call: Value| {
            call.is(&[LLVMCall]) && unsafe { LLVMGetTailCallKind(call.0) } == LLVMTailCallKind::LLVMTailCallKindMustTail
        };
        let is_special = |it: Value| it.is(&[LLVMInvoke, LLVMCallBr, LLVMIndirectBr, LLVMResume]);
        let has_address = |block: Block| {
            let block = Value(unsafe { LLVMBasicBlockAsValue(block.0) });
            block.operand_places().iter().any(|(user, _)| user.is_literal())
        };
        !self.blocks().into_iter().any(has_address)
            && !self.instructions().any(|it| is_special(it) || is_unique(it) || must_be_tail(it))
    }
}

/// What the instructions of a loop's copy keep.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fidelity {
    Whole,
    /// Neither their metadata nor their claims that nothing wraps.
    Bare,
}

/// What stands for the blocks and values of a loop in its copy.
pub(crate) struct Copies {
    blocks: IndexMap<Block, Block>,
    values: IndexMap<Value, Value>,
}

impl Copies {
    pub(crate) fn block(&self, old: Block) -> Block {
        self.blocks[&old]
    }

    /// A value from outside the loop stands for itself.
    pub(crate) fn of(&self, old: Value) -> Value {
        self.values.get(&old).copied().unwrap_or(old)
    }
}

impl Builder {
    /// Copies a loop within its function, without the instructions that are `left_out`. The phis of its `header` name other
    /// predecessors for those in `entries`. Nothing leads to the copy, and the phis at its exits do not know of it.
    pub(crate) fn clone_loop(
        &self,
        blocks: &IndexSet<Block>,
        header: Block,
        entries: &IndexMap<Block, Block>,
        left_out: &[Value],
        fidelity: Fidelity,
    ) -> Copies {
        let function = header.function();
        let mut copies = Copies {
            blocks: blocks.iter().map(|&it| (it, self.add_block(function))).collect(),
            values: IndexMap::new(),
        };
        for old in blocks.iter().flat_map(|block| block.instructions()).filter(|it| !left_out.contains(it)) {
            self.move_to_end(copies.block(old.containing_block()));
            function.subprogram().into_iter().for_each(|scope| self.locate(scope, Some(old)));
            let new = if old.is(&[Opcode::LLVMPHI]) {
                let (phi, is_in_header) = (self.phi(old.ty()), old.containing_block() == header);
                let name =
                    |block| entries.get(&block).filter(|_| is_in_header).map_or_else(|| copies.block(block), |it| *it);
                old.incoming().into_iter().for_each(|(block, value)| phi.add_incoming(value, name(block)));
                phi
            } else if fidelity == Fidelity::Whole {
                self.clone_instruction(old)
            } else {
                self.copy(old, &[])
            };
            copies.values.insert(old, new);
        }
        for (old, &new) in &copies.values {
            let places: Vec<_> = old
                .operand_places()
                .into_iter()
                .filter_map(|(user, at)| Some((copies.values.get(&user)?, at)))
                .collect();
            places.into_iter().for_each(|(user, at)| user.set_operand(at, new));
        }
        for terminator in copies.blocks.values().filter_map(|block| block.terminator()) {
            copies.blocks.iter().for_each(|(&old, &new)| terminator.redirect(old, new));
        }
        copies
    }

    /// Gives `copy`, which has the type of `original` and no blocks, its instructions and all that is known of its arguments.
    /// Of the debug information, it gets the lines.
    pub(crate) fn clone_body(&self, copy: Value, original: Value) {
        for index in LLVMAttributeReturnIndex..=original.arguments().len() as u32 {
            unsafe {
                let mut attributes = vec![null_mut(); LLVMGetAttributeCountAtIndex(original.0, index) as usize];
                LLVMGetAttributesAtIndex(original.0, index, attributes.as_mut_ptr());
                attributes.into_iter().for_each(|attribute| LLVMAddAttributeAtIndex(copy.0, index, attribute));
            }
        }
        let as_value = |block: Block| Value(unsafe { LLVMBasicBlockAsValue(block.0) });
        let blocks: HashMap<Block, Block> =
            original.blocks().into_iter().map(|it| (it, self.add_block(copy))).collect();
        let mut copies: HashMap<Value, Value> = original.arguments().into_iter().zip(copy.arguments()).collect();
        copies.extend(blocks.iter().map(|(&old, &new)| (as_value(old), as_value(new))));
        let (scope, mut loops) = (self.describe_like(copy, original), HashMap::new());
        for old in original.instructions() {
            self.move_to_end(blocks[&old.containing_block()]);
            scope.into_iter().for_each(|scope| self.locate(scope, Some(old)));
            let new = if old.is(&[Opcode::LLVMPHI]) {
                let phi = self.phi(old.ty()).with_fast_math(old.flags().fast_math());
                old.incoming().into_iter().for_each(|(block, value)| phi.add_incoming(value, blocks[&block]));
                phi
            } else {
                self.clone_instruction(old)
            };
            if let Some(id) = old.metadata("llvm.loop").filter(|_| scope.is_some()) {
                let hints = id.elements().into_iter().skip(1).flatten().filter(|it| it.positions().next().is_none());
                let hints: Vec<_> = hints.map(|hint| self.as_metadata(hint)).collect();
                self.attach(new, "llvm.loop", *loops.entry(id).or_insert_with(|| self.distinct_node(&hints)));
            }
            copies.insert(old, new);
        }
        // Some of LLVM's choices hang on the order of a value's uses, of which the latest comes first.
        for (old, &new) in &copies {
            let places =
                old.operand_places().into_iter().rev().filter_map(|(user, index)| Some((copies.get(&user)?, index)));
            places.for_each(|(user, index)| user.set_operand(index, new));
        }
    }

    fn clone_instruction(&self, instruction: Value) -> Value {
        unsafe {
            let copy = LLVMInstructionClone(instruction.0);
            for name in OF_DEBUG_INFORMATION {
                let kind = LLVMGetMDKindIDInContext(self.context, name.as_ptr().cast(), name.len() as u32);
                LLVMSetMetadata(copy, kind, null_mut());
            }
            LLVMInsertIntoBuilder(self.raw, copy);
            Value(copy)
        }
    }
}
