//! A module for code that is built only to be read as text.

use super::build::Builder;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMModuleRef;
use inkwell::llvm_sys::target::{LLVMGetModuleDataLayout, LLVMSetModuleDataLayout};
use std::ffi::CStr;

/// It is freed with all that it holds.
pub(crate) struct Draft(LLVMModuleRef);

impl Draft {
    /// An empty one, with the context and the target of a builder's module.
    pub(crate) fn beside(b: &Builder) -> Draft {
        unsafe {
            let module = LLVMModuleCreateWithNameInContext(c"".as_ptr(), b.context);
            LLVMSetTarget(module, LLVMGetTarget(b.module));
            LLVMSetModuleDataLayout(module, LLVMGetModuleDataLayout(b.module));
            Draft(module)
        }
    }

    pub(crate) fn builder(&self) -> Builder {
        Builder::in_module(self.0)
    }

    /// All of it, as LLVM prints it.
    pub(crate) fn text(&self) -> Vec<u8> {
        unsafe {
            let printed = LLVMPrintModuleToString(self.0);
            let text = CStr::from_ptr(printed).to_bytes().to_vec();
            LLVMDisposeMessage(printed);
            text
        }
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        unsafe { LLVMDisposeModule(self.0) }
    }
}
