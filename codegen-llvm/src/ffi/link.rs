//! What concerns the linker: sections, comdats, constructors, and bitcode that joins the module.

use super::Value;
use super::build::{Builder, c_string};
use inkwell::llvm_sys::bit_reader::LLVMGetBitcodeModuleInContext2;
use inkwell::llvm_sys::comdat::{LLVMGetComdat, LLVMGetOrInsertComdat, LLVMSetComdat};
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::linker::LLVMLinkModules2;
use inkwell::llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};
use inkwell::llvm_sys::{LLVMLinkage, LLVMVisibility};
use std::ffi::CStr;
use std::iter::successors;

/// When a program or shared library calls a function by itself.
#[derive(Clone, Copy)]
pub(crate) enum Hook {
    Load,
    Unload,
}

fn list(first: LLVMValueRef, next: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef) -> Vec<Value> {
    let present = |raw: LLVMValueRef| (!raw.is_null()).then_some(Value(raw));
    successors(present(first), |previous| present(unsafe { next(previous.0) })).collect()
}

fn functions_of(module: LLVMModuleRef) -> Vec<Value> {
    list(unsafe { LLVMGetFirstFunction(module) }, LLVMGetNextFunction)
}

/// Methods of functions.
impl Value {
    /// Panics unless it belongs to `module`, whose borrow is what keeps it alive.
    pub(crate) fn assert_in(self, module: &inkwell::module::Module) {
        assert!(unsafe { LLVMGetGlobalParent(self.0) } == module.as_mut_ptr(), "the function is in another module");
    }

    pub(crate) fn is_declaration(self) -> bool {
        unsafe { LLVMIsDeclaration(self.0) != 0 }
    }

    /// Keeps LLVM from deleting it as unused.
    pub(crate) fn export(self) {
        unsafe { LLVMSetLinkage(self.0, LLVMLinkage::LLVMExternalLinkage) }
    }

    pub(crate) fn section(self) -> Option<String> {
        let name = unsafe { LLVMGetSection(self.0) };
        let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned());
        name.filter(|name| !name.is_empty())
    }

    pub(crate) fn join_section_of(self, other: Value) {
        if other.section().is_some() {
            unsafe { LLVMSetSection(self.0, LLVMGetSection(other.0)) }
        }
    }

    pub(crate) fn has_comdat(self) -> bool {
        !unsafe { LLVMGetComdat(self.0) }.is_null()
    }

    /// Has a program or shared library keep one of all the definitions with its name, and hide it. Also for a variable.
    pub(crate) fn keep_one_copy(self) {
        unsafe {
            LLVMSetLinkage(self.0, LLVMLinkage::LLVMLinkOnceODRLinkage);
            LLVMSetVisibility(self.0, LLVMVisibility::LLVMHiddenVisibility);
            LLVMSetComdat(self.0, LLVMGetOrInsertComdat(LLVMGetGlobalParent(self.0), c_string(&self.name()).as_ptr()));
        }
    }

    /// The flags of its module that are numbers or texts, such as the code model and the protection of branches.
    pub(crate) fn module_settings(self) -> String {
        const NAME: &CStr = c"llvm.module.flags";
        let module = unsafe { LLVMGetGlobalParent(self.0) };
        let count = unsafe { LLVMGetNamedMetadataNumOperands(module, NAME.as_ptr()) };
        let mut flags = vec![std::ptr::null_mut(); count as usize];
        unsafe { LLVMGetNamedMetadataOperands(module, NAME.as_ptr(), flags.as_mut_ptr()) };
        let word = |part: Value| part.text().or_else(|| Some(part.constant_bits()?.to_string()));
        let words = flags.into_iter().flat_map(|flag| Value(flag).elements()).flatten().filter_map(word);
        words.collect::<Vec<_>>().join(" ")
    }

    pub(crate) fn join_comdat_of(self, other: Value) {
        unsafe { LLVMSetComdat(self.0, LLVMGetComdat(other.0)) }
    }
}

impl Builder {
    pub(crate) fn functions(&self) -> Vec<Value> {
        functions_of(self.module)
    }

    pub(crate) fn function_named(&self, name: &str) -> Option<Value> {
        let function = unsafe { LLVMGetNamedFunction(self.module, c_string(name).as_ptr()) };
        (!function.is_null()).then_some(Value(function))
    }

    /// Has the program call `function`, once however many objects hold it.
    pub(crate) fn add_hook(&self, hook: Hook, function: Value) {
        let name = match hook {
            Hook::Load => c"llvm.global_ctors",
            Hook::Unload => c"llvm.global_dtors",
        };
        let key = if function.is_declaration() { function } else { self.pointer().zero() };
        let mut fields = [self.i32(65535).0, function.0, key.0];
        unsafe {
            let old = LLVMGetNamedGlobal(self.module, name.as_ptr());
            let mut entries = Vec::new();
            if !old.is_null() {
                let count = LLVMGetArrayLength2(LLVMGlobalGetValueType(old)) as u32;
                entries.extend((0..count).map(|index| LLVMGetAggregateElement(LLVMGetInitializer(old), index)));
                LLVMDeleteGlobal(old);
            }
            // The entries that are there may have a named type.
            let entry = match entries.first() {
                Some(&first) => LLVMConstNamedStruct(LLVMTypeOf(first), fields.as_mut_ptr(), 3),
                None => LLVMConstStructInContext(self.context, fields.as_mut_ptr(), 3, 0),
            };
            entries.push(entry);
            let table = LLVMConstArray2(LLVMTypeOf(entry), entries.as_mut_ptr(), entries.len() as u64);
            let global = LLVMAddGlobal(self.module, LLVMTypeOf(table), name.as_ptr());
            LLVMSetInitializer(global, table);
            LLVMSetLinkage(global, LLVMLinkage::LLVMAppendingLinkage);
        }
    }

    /// Links in what the module needs of `bitcode`. Each definition there gets `prefix` before its name, and a program
    /// or shared library keeps one copy of it. `prepare` sees each function first.
    pub(crate) fn link_once(&self, bitcode: &[u8], prefix: &str, prepare: impl Fn(Value)) {
        unsafe {
            let buffer =
                LLVMCreateMemoryBufferWithMemoryRangeCopy(bitcode.as_ptr().cast(), bitcode.len(), c"".as_ptr());
            let mut library = std::ptr::null_mut();
            // The module takes the buffer, and reads only the functions that are linked.
            let has_failed = LLVMGetBitcodeModuleInContext2(self.context, buffer, &mut library);
            assert_eq!(has_failed, 0, "LLVM reads the runtime's bitcode");
            LLVMSetTarget(library, LLVMGetTarget(self.module));
            LLVMSetDataLayout(library, LLVMGetDataLayoutStr(self.module));

            let (functions, variables) = (functions_of(library), list(LLVMGetFirstGlobal(library), LLVMGetNextGlobal));
            functions.iter().filter(|function| !function.is_declaration()).for_each(|&function| prepare(function));
            for global in functions.into_iter().chain(variables).filter(|global| !global.is_declaration()) {
                let name = format!("{prefix}{}", global.name());
                LLVMSetValueName2(global.0, name.as_ptr().cast(), name.len());
                global.keep_one_copy();
            }
            assert_eq!(LLVMLinkModules2(self.module, library), 0, "the runtime links into any module");
        }
    }
}
