//! What the kernels of a GPU need: a module of their own, address spaces and calling conventions.

use super::build::{Builder, c_string};
use super::{Ty, Value};
use inkwell::llvm_sys::LLVMLinkage;
use inkwell::llvm_sys::core::*;
use inkwell::module::Module;

impl Value {
    /// Sets the calling convention of a function, or of a call and its callee.
    pub(crate) fn with_convention(self, convention: u32) -> Value {
        unsafe {
            let mut function = self.0;
            if !LLVMIsACallInst(self.0).is_null() {
                LLVMSetInstructionCallConv(self.0, convention);
                function = LLVMGetCalledValue(self.0);
            }
            LLVMSetFunctionCallConv(function, convention);
        }
        self
    }
}

impl Builder {
    /// Runs `work` on an empty module in the same context, which is then freed.
    pub(crate) fn with_module<T>(&self, triple: &str, work: impl FnOnce(&Module) -> T) -> T {
        unsafe {
            let module = LLVMModuleCreateWithNameInContext(c"kernels".as_ptr(), self.context);
            LLVMSetTarget(module, c_string(triple).as_ptr());
            work(&Module::new(module))
        }
    }

    pub(crate) fn pointer_in(&self, space: u32) -> Ty {
        Ty(unsafe { LLVMPointerTypeInContext(self.context, space) })
    }

    /// A variable that starts with no value.
    pub(crate) fn add_global_in(&self, space: u32, name: &str, ty: Ty) -> Value {
        unsafe {
            let global = LLVMAddGlobalInAddressSpace(self.module, ty.0, c_string(name).as_ptr(), space);
            LLVMSetInitializer(global, LLVMGetUndef(ty.0));
            LLVMSetLinkage(global, LLVMLinkage::LLVMInternalLinkage);
            Value(global)
        }
    }

    /// A constant with these bytes, and a zero after them.
    pub(crate) fn add_bytes(&self, name: &str, bytes: &[u8]) -> Value {
        let global = self.add_global(
            name,
            Value(unsafe { LLVMConstStringInContext2(self.context, bytes.as_ptr().cast(), bytes.len(), 0) }),
        );
        unsafe { LLVMSetGlobalConstant(global.0, 1) };
        global.aligned(8)
    }
}
