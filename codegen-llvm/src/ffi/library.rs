//! Calls of the C library and the runtime.

use super::build::{Builder, c_string};
use super::{Ty, Value};
use inkwell::llvm_sys::core::*;

impl Builder {
    /// The library's function of this name. A `static` of the user's that has the name gives it up.
    pub(crate) fn library_function(&self, name: &str, ty: Ty) -> Value {
        let (text, local) = (c_string(name), format!("{name}.local"));
        unsafe {
            let namesakes = [
                LLVMGetNamedFunction(self.module, text.as_ptr()),
                LLVMGetNamedGlobal(self.module, text.as_ptr()),
                LLVMGetNamedGlobalAlias(self.module, text.as_ptr(), name.len()),
                LLVMGetNamedGlobalIFunc(self.module, text.as_ptr(), name.len()),
            ];
            if let Some(known) = namesakes.into_iter().find(|known| !known.is_null()) {
                if !Value(known).is_local() {
                    return Value(known);
                }
                LLVMSetValueName2(known, local.as_ptr().cast(), local.len());
            }
            Value(LLVMAddFunction(self.module, text.as_ptr(), ty.0))
        }
    }

    /// Arguments past the first `fixed` are variadic, and no `int` is negative.
    pub(crate) fn call_library(&self, name: &str, result: Ty, arguments: &[Value], fixed: Option<usize>) -> Value {
        let types: Vec<Ty> = arguments.iter().map(|argument| argument.ty()).collect();
        let ty = result.function_returning(&types[..fixed.unwrap_or(types.len())], fixed.is_some());
        let call = self.call_as(ty, self.library_function(name, ty), arguments);
        // On PowerPC, RISC-V and others, the caller widens them to a register.
        let narrow = (0..).zip(&types).filter(|&(_, &ty)| ty == self.int(32));
        narrow.for_each(|(index, _)| self.add_argument_attribute(call, index, "signext", 0));
        call
    }
}
