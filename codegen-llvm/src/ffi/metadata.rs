//! Reading metadata and debug information.

use super::read::string_at;
use super::{Block, Value};
use inkwell::llvm_sys::LLVMDbgRecordKind;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::{LLVMDbgRecordRef, LLVMMetadataRef};
use std::iter::successors;
use std::ptr::null_mut;

/// The operands that hold the names of a `DILocalVariable` and of a `DISubprogram`.
const VARIABLE_NAME: usize = 1;
const SUBPROGRAM_NAME: usize = 2;

/// A file, line and column.
pub(crate) type Position = (String, u32, u32);

/// A variable of the source, and the value or address that it has from some point on.
pub(crate) struct Variable {
    pub name: String,
    pub value: Value,
    pub file: String,
    pub is_inlined: bool,
}

fn some<T>(pointer: *mut T) -> Option<*mut T> {
    (!pointer.is_null()).then_some(pointer)
}

/// A `DILocation`, and then the calls that it was inlined into. `location` may be null.
unsafe fn positions(location: LLVMMetadataRef) -> impl Iterator<Item = Position> {
    let frames = successors(some(location), |&inner| some(unsafe { LLVMDILocationGetInlinedAt(inner) }));
    frames.filter_map(|frame| unsafe {
        let (file, mut length) = (some(LLVMDIScopeGetFile(LLVMDILocationGetScope(frame)))?, 0);
        let name = string_at(LLVMDIFileGetFilename(file, &mut length), length as usize);
        Some((name, LLVMDILocationGetLine(frame), LLVMDILocationGetColumn(frame)))
    })
}

impl Value {
    /// A metadata node of this value's context, as a value.
    fn wrap(self, node: LLVMMetadataRef) -> Option<Value> {
        some(node).map(|node| Value(unsafe { LLVMMetadataAsValue(LLVMGetTypeContext(self.ty().0), node) }))
    }

    /// An instruction's metadata of one kind.
    pub(crate) fn metadata(self, kind: &str) -> Option<Value> {
        if !self.is_instruction() || unsafe { LLVMHasMetadata(self.0) } == 0 {
            return None;
        }
        let context = unsafe { LLVMGetTypeContext(self.ty().0) };
        let kind = unsafe { LLVMGetMDKindIDInContext(context, kind.as_ptr().cast(), kind.len() as u32) };
        some(unsafe { LLVMGetMetadata(self.0, kind) }).map(Value)
    }

    /// What the ID of a latch's loop lists.
    pub(crate) fn loop_hints(self) -> Vec<Value> {
        self.metadata("llvm.loop").iter().flat_map(|id| id.elements()).skip(1).flatten().collect()
    }

    /// The name that such a hint starts with.
    pub(crate) fn hint_name(self) -> Option<String> {
        self.elements().first().and_then(|name| (*name)?.text())
    }

    /// How often a profile has seen a function called.
    pub(crate) fn entry_count(self) -> Option<u64> {
        let mut count = 0;
        let attached: Vec<Value> = unsafe {
            let entries = LLVMGlobalCopyAllMetadata(self.0, &mut count);
            let nodes = (0..count as u32).filter_map(|at| self.wrap(LLVMValueMetadataEntriesGetMetadata(entries, at)));
            let nodes = nodes.collect();
            LLVMDisposeValueMetadataEntries(entries);
            nodes
        };
        let counted = attached.into_iter().find(|it| it.text_at(0).as_deref() == Some("function_entry_count"))?;
        // A profile by samples has all ones for a function that it knows nothing of.
        (*counted.elements().get(1)?)?.constant_bits().filter(|&calls| calls != u64::MAX)
    }

    /// The operands of a metadata node. A constant stands for itself.
    pub(crate) fn elements(self) -> Vec<Option<Value>> {
        let is_node = unsafe { !LLVMIsAMDNode(self.0).is_null() };
        let mut operands =
            vec![null_mut(); if is_node { unsafe { LLVMGetMDNodeNumOperands(self.0) } } else { 0 } as usize];
        if is_node {
            unsafe { LLVMGetMDNodeOperands(self.0, operands.as_mut_ptr()) };
        }
        operands.into_iter().map(|operand| some(operand).map(Value)).collect()
    }

    /// The text of a metadata string.
    pub(crate) fn text(self) -> Option<String> {
        let mut length = 0;
        some(unsafe { LLVMIsAMDString(self.0) })
            .map(|string| unsafe { string_at(LLVMGetMDString(string, &mut length), length as usize) })
    }

    fn text_at(self, index: usize) -> Option<String> {
        self.elements().get(index).copied()??.text()
    }

    /// Where an instruction or a `DILocation` is in the source, and then where that was inlined.
    pub(crate) fn positions(self) -> impl Iterator<Item = Position> {
        unsafe {
            let is_location = |node: &LLVMMetadataRef| {
                matches!(LLVMGetMetadataKind(*node), LLVMMetadataKind::LLVMDILocationMetadataKind)
            };
            let node = some(LLVMIsAMDNode(self.0)).map(|node| LLVMValueAsMetadata(node)).filter(is_location);
            positions(if self.is_instruction() {
                LLVMInstructionGetDebugLoc(self.0)
            } else {
                node.unwrap_or(null_mut())
            })
        }
    }

    /// The folder that a function was compiled in.
    pub(crate) fn source_directory(self) -> Option<String> {
        let (subprogram, mut length) = (some(unsafe { LLVMGetSubprogram(some(LLVMIsAFunction(self.0))?) })?, 0);
        let directory = unsafe {
            string_at(LLVMDIFileGetDirectory(some(LLVMDIScopeGetFile(subprogram))?, &mut length), length as usize)
        };
        (!directory.is_empty()).then_some(directory)
    }

    /// A function's name in the source.
    pub(crate) fn source_name(self) -> Option<String> {
        let function = some(unsafe { LLVMIsAFunction(self.0) })?;
        self.wrap(unsafe { LLVMGetSubprogram(function) })?.text_at(SUBPROGRAM_NAME)
    }

    /// The variables that the debug records in front of an instruction describe.
    pub(crate) fn variables(self) -> Vec<Variable> {
        let first = if self.is_instruction() { some(unsafe { LLVMGetFirstDbgRecord(self.0) }) } else { None };
        let describe = |record: LLVMDbgRecordRef| unsafe {
            if matches!(LLVMDbgRecordGetKind(record), LLVMDbgRecordKind::LLVMDbgRecordLabel) {
                return None;
            }
            // An expression computes the variable from other values, or picks a part of it.
            let expression = LLVMPrintValueToString(self.wrap(LLVMDbgVariableRecordGetExpression(record))?.0);
            let text = std::ffi::CStr::from_ptr(expression).to_string_lossy().into_owned();
            LLVMDisposeMessage(expression);
            let is_plain = !text.contains("DW_OP_stack_value") && !text.contains("DW_OP_LLVM_arg");
            Some(Variable {
                value: Value(some(if is_plain { LLVMDbgVariableRecordGetValue(record, 0) } else { null_mut() })?),
                name: self.wrap(LLVMDbgVariableRecordGetVariable(record))?.text_at(VARIABLE_NAME)?,
                file: positions(LLVMDbgRecordGetDebugLoc(record)).next()?.0,
                is_inlined: positions(LLVMDbgRecordGetDebugLoc(record)).nth(1).is_some(),
            })
        };
        successors(first, |&record| some(unsafe { LLVMGetNextDbgRecord(record) })).filter_map(describe).collect()
    }
}

impl Block {
    pub(crate) fn name(self) -> String {
        Value(unsafe { LLVMBasicBlockAsValue(self.0) }).name()
    }
}
