//! Attributes, metadata and debug locations.

use super::Value;
use super::build::Builder;
use super::read::string_at;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::{LLVMAttributeRef, LLVMDiagnosticInfoRef, LLVMMetadataRef};
use inkwell::llvm_sys::{LLVMAttributeFunctionIndex, LLVMAttributeReturnIndex};
use std::ptr::null_mut;

/// A metadata node or string.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Metadata(LLVMMetadataRef);

/// The operand of a `DISubprogram` that names its compile unit.
const UNIT_OPERAND: usize = 5;

fn attribute_kind(name: &str) -> u32 {
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

/// The name of a string attribute.
fn key(attribute: LLVMAttributeRef) -> Option<String> {
    let mut length = 0;
    let is_string = unsafe { LLVMIsStringAttribute(attribute) } != 0;
    is_string.then(|| unsafe { string_at(LLVMGetStringAttributeKind(attribute, &mut length), length as usize) })
}

fn is_among(attribute: LLVMAttributeRef, names: &[&str]) -> bool {
    match key(attribute) {
        Some(key) => names.contains(&&*key),
        None => names.iter().any(|name| attribute_kind(name) == unsafe { LLVMGetEnumAttributeKind(attribute) }),
    }
}

impl Value {
    /// Removes all metadata from an instruction, its debug location too.
    pub(super) fn clear_metadata(self) {
        unsafe {
            let mut count = 0;
            let entries = LLVMInstructionGetAllMetadataOtherThanDebugLoc(self.0, &mut count);
            for index in 0..count as u32 {
                LLVMSetMetadata(self.0, LLVMValueMetadataEntriesGetKind(entries, index), null_mut());
            }
            LLVMDisposeValueMetadataEntries(entries);
            LLVMInstructionSetDebugLoc(self.0, null_mut());
        }
    }

    /// Removes from a call what would make poison in its arguments or its result undefined behaviour.
    pub(super) fn tolerate_poison(self) {
        let count = if self.callee().is_some() { 1 + self.operands().len() as u32 } else { 0 };
        for name in ["noundef", "dereferenceable", "dereferenceable_or_null"] {
            (0..count)
                .for_each(|index| unsafe { LLVMRemoveCallSiteEnumAttribute(self.0, index, attribute_kind(name)) });
        }
    }

    /// Removes an attribute from a function or a call, and from each of a function's parameters.
    pub(crate) fn remove_attribute(self, name: &str) {
        let kind = attribute_kind(name);
        unsafe {
            if LLVMIsAFunction(self.0).is_null() {
                return LLVMRemoveCallSiteEnumAttribute(self.0, LLVMAttributeFunctionIndex, kind);
            }
            for index in (1..=LLVMCountParams(self.0)).chain([LLVMAttributeFunctionIndex]) {
                LLVMRemoveEnumAttributeAtIndex(self.0, index, kind);
            }
        }
    }

    /// A function's attributes, other than the `named` ones. Equal attributes are one object, and have one order.
    pub(crate) fn attributes_except(self, named: &[&str]) -> Vec<LLVMAttributeRef> {
        let mut attributes = self.attributes();
        attributes.retain(|&attribute| !is_among(attribute, named));
        attributes
    }

    fn attributes(self) -> Vec<LLVMAttributeRef> {
        unsafe {
            let count = LLVMGetAttributeCountAtIndex(self.0, LLVMAttributeFunctionIndex);
            let mut attributes = vec![null_mut(); count as usize];
            LLVMGetAttributesAtIndex(self.0, LLVMAttributeFunctionIndex, attributes.as_mut_ptr());
            attributes
        }
    }

    /// Gives a function those attributes of another that are `named`, and the string attributes that `is_wanted`.
    pub(crate) fn inherit_attributes(self, from: Value, named: &[&str], is_wanted: impl Fn(&str) -> bool) {
        for attribute in from.attributes() {
            if key(attribute).map_or_else(|| is_among(attribute, named), |key| is_wanted(&key)) {
                unsafe { LLVMAddAttributeAtIndex(self.0, LLVMAttributeFunctionIndex, attribute) };
            }
        }
    }
}

impl Builder {
    fn attribute(&self, name: &str, value: u64) -> LLVMAttributeRef {
        unsafe { LLVMCreateEnumAttribute(self.context, attribute_kind(name), value) }
    }

    pub(crate) fn add_attribute(&self, function: Value, name: &str) {
        unsafe { LLVMAddAttributeAtIndex(function.0, LLVMAttributeFunctionIndex, self.attribute(name, 0)) }
    }

    pub(crate) fn add_parameter_attribute(&self, function: Value, position: u32, name: &str) {
        unsafe { LLVMAddAttributeAtIndex(function.0, position + 1, self.attribute(name, 0)) }
    }

    pub(crate) fn add_call_attribute(&self, call: Value, name: &str) {
        unsafe { LLVMAddCallSiteAttribute(call.0, LLVMAttributeFunctionIndex, self.attribute(name, 0)) }
    }

    pub(crate) fn add_string_attribute(&self, function: Value, key: &str, value: &str) {
        let (key_length, length) = (key.len() as u32, value.len() as u32);
        unsafe {
            let attribute =
                LLVMCreateStringAttribute(self.context, key.as_ptr().cast(), key_length, value.as_ptr().cast(), length);
            LLVMAddAttributeAtIndex(function.0, LLVMAttributeFunctionIndex, attribute);
        }
    }

    pub(super) fn add_argument_attribute(&self, call: Value, argument: u32, name: &str, value: u64) {
        let index = LLVMAttributeReturnIndex + 1 + argument;
        unsafe { LLVMAddCallSiteAttribute(call.0, index, self.attribute(name, value)) }
    }

    pub(crate) fn align_argument(&self, call: Value, argument: u32, bytes: u32) {
        self.add_argument_attribute(call, argument, "align", bytes.into());
    }

    pub(crate) fn text(&self, text: &str) -> Metadata {
        Metadata(unsafe { LLVMMDStringInContext2(self.context, text.as_ptr().cast(), text.len()) })
    }

    pub(crate) fn as_metadata(&self, value: Value) -> Metadata {
        Metadata(unsafe { LLVMValueAsMetadata(value.0) })
    }

    pub(crate) fn node(&self, operands: &[Metadata]) -> Metadata {
        let mut operands: Vec<_> = operands.iter().map(|operand| operand.0).collect();
        Metadata(unsafe { LLVMMDNodeInContext2(self.context, operands.as_mut_ptr(), operands.len()) })
    }

    /// A node whose first operand is itself, which makes it distinct from all others.
    pub(crate) fn distinct_node(&self, operands: &[Metadata]) -> Metadata {
        let placeholder = unsafe { LLVMTemporaryMDNode(self.context, null_mut(), 0) };
        let node = self.node(&[&[Metadata(placeholder)], operands].concat());
        unsafe { LLVMMetadataReplaceAllUsesWith(placeholder, node.0) };
        node
    }

    pub(crate) fn attach(&self, instruction: Value, kind: &str, node: Metadata) {
        unsafe {
            let kind = LLVMGetMDKindIDInContext(self.context, kind.as_ptr().cast(), kind.len() as u32);
            LLVMSetMetadata(instruction.0, kind, LLVMMetadataAsValue(self.context, node.0));
        }
    }

    /// Gives `function` debug information of its own, like that of `original`, if that has any.
    pub(crate) fn describe_like(&self, function: Value, original: Value) -> Option<Metadata> {
        unsafe {
            let model = LLVMGetSubprogram(original.0);
            if model.is_null() {
                return None;
            }
            let (file, line) = (LLVMDIScopeGetFile(model), LLVMDISubprogramGetLine(model));
            let mut length = 0;
            let name = LLVMGetValueName2(function.0, &mut length);
            let info = LLVMCreateDIBuilder(self.module);
            let ty = LLVMDIBuilderCreateSubroutineType(info, file, null_mut(), 0, LLVMDIFlagZero);
            let flags = LLVMDIFlagArtificial;
            let subprogram = LLVMDIBuilderCreateFunction(
                info, file, name, length, name, length, file, line, ty, 1, 1, line, flags, 1,
            );
            LLVMDIBuilderFinalizeSubprogram(info, subprogram);
            LLVMDisposeDIBuilder(info);
            let model = LLVMMetadataAsValue(self.context, model);
            let mut operands = vec![null_mut(); LLVMGetMDNodeNumOperands(model) as usize];
            LLVMGetMDNodeOperands(model, operands.as_mut_ptr());
            let unit = LLVMValueAsMetadata(operands[UNIT_OPERAND]);
            LLVMReplaceMDNodeOperandWith(LLVMMetadataAsValue(self.context, subprogram), UNIT_OPERAND as u32, unit);
            LLVMSetSubprogram(function.0, subprogram);
            Some(Metadata(subprogram))
        }
    }

    /// Gives what is built next the line of `instruction` in its own function, or line 0, in `scope`.
    pub(crate) fn locate(&self, scope: Metadata, instruction: Option<Value>) {
        unsafe {
            let instruction = instruction.filter(|value| !LLVMIsAInstruction(value.0).is_null());
            let mut location = instruction.map_or(null_mut(), |value| LLVMInstructionGetDebugLoc(value.0));
            let (mut line, mut column) = (0, 0);
            while !location.is_null() {
                (line, column) = (LLVMDILocationGetLine(location), LLVMDILocationGetColumn(location));
                location = LLVMDILocationGetInlinedAt(location);
            }
            LLVMSetCurrentDebugLocation2(
                self.raw,
                LLVMDIBuilderCreateDebugLocation(self.context, line, column, scope.0, null_mut()),
            );
        }
    }
}

impl Builder {
    /// Gives the instructions of a function without debug information the lines from one upwards.
    pub(crate) fn number_instructions(&self, function: Value) {
        let (none, language) = (c"".as_ptr(), LLVMDWARFSourceLanguage::LLVMDWARFSourceLanguageC);
        let kind = LLVMDWARFEmissionKind::LLVMDWARFEmissionKindLineTablesOnly;
        unsafe {
            let info = LLVMCreateDIBuilder(self.module);
            let file = LLVMDIBuilderCreateFile(info, none, 0, none, 0);
            LLVMDIBuilderCreateCompileUnit(
                info, language, file, none, 0, 1, none, 0, 0, none, 0, kind, 0, 0, 0, none, 0, none, 0,
            );
            let ty = LLVMDIBuilderCreateSubroutineType(info, file, null_mut(), 0, LLVMDIFlagZero);
            let scope =
                LLVMDIBuilderCreateFunction(info, file, none, 0, none, 0, file, 0, ty, 1, 1, 0, LLVMDIFlagZero, 1);
            LLVMDIBuilderFinalize(info);
            LLVMDisposeDIBuilder(info);
            LLVMSetSubprogram(function.0, scope);
            for (line, instruction) in (1..).zip(function.instructions()) {
                let location = LLVMDIBuilderCreateDebugLocation(self.context, line, 0, scope, null_mut());
                LLVMInstructionSetDebugLoc(instruction.0, location);
            }
        }
    }

    /// Drops the warnings of this builder's context, which LLVM would print.
    pub(crate) fn silence_diagnostics(&self) {
        extern "C" fn ignore(_: LLVMDiagnosticInfoRef, _: *mut std::ffi::c_void) {}
        unsafe { LLVMContextSetDiagnosticHandler(self.context, Some(ignore), null_mut()) }
    }
}

impl Value {
    /// The line of an instruction, or zero.
    pub(crate) fn line(self) -> u32 {
        unsafe { LLVMGetDebugLocLine(self.0) }
    }

    /// The debug information of a function.
    pub(crate) fn subprogram(self) -> Option<Metadata> {
        let subprogram = unsafe { LLVMGetSubprogram(self.0) };
        (!subprogram.is_null()).then_some(Metadata(subprogram))
    }
}
