//! New code that waits to be wired in.

use super::lifetimes::Local;
use crate::ffi::Value;
use crate::lower::entry::Entry;
use crate::lower::shared::is_shared;
use conure_scop_model::{Scop, Site};
use inkwell::module::Module;
use inkwell::values::FunctionValue;

/// The verified new code of one SCoP, not yet called from anywhere.
///
/// It borrows its module, which therefore cannot be freed first:
///
/// ```compile_fail,E0505
/// # use conure_codegen_llvm::{Lifted, generate};
/// # use conure_scop_model::{Site, program::Proved};
/// # fn example(module: inkwell::module::Module, lifted: &Lifted, proved: &impl Proved, site: &Site) {
/// let generated = generate(&module, lifted, proved, site, &[], &Default::default()).unwrap();
/// drop(module);
/// generated.discard();
/// # }
/// ```
pub struct Generated<'a> {
    pub(in crate::lower) scop: &'a Scop,
    pub(in crate::lower) site: &'a Site,
    pub(in crate::lower) functions: Vec<Value>,
    /// The one of them that is a copy of the original, if any is.
    pub(in crate::lower) copy: Option<Value>,
    pub(in crate::lower) entry: Entry,
    /// The phis of the exit block that are no outputs, each with the value that the region hands it.
    pub(in crate::lower) passed_through: Vec<(Value, Value)>,
    pub(in crate::lower) locals: Vec<Local>,
    /// Whether it calls the runtime, or counts its runs.
    pub(in crate::lower) uses_runtime: bool,
    /// Whether the ends of the original report to `conure verify`.
    pub(in crate::lower) is_compared: bool,
}

impl Generated<'_> {
    /// Deletes the new functions, which nothing may call.
    pub fn discard(self) {
        // Each comes before those that it calls.
        for function in self.functions {
            if !is_shared(function) || function.instruction_users().is_empty() {
                function.delete_function();
            }
        }
    }

    /// The new functions, for the caller to clean up. A copy of the original is not among them.
    ///
    /// # Panics
    ///
    /// If they are in another module.
    pub fn functions<'ctx>(&self, module: &Module<'ctx>) -> Vec<FunctionValue<'ctx>> {
        self.functions[0].assert_in(module);
        self.functions
            .iter()
            .filter(|&&function| Some(function) != self.copy)
            .filter_map(|function| function.as_function())
            .collect()
    }
}
