//! Spares LLVM's vectorizers and unroller the new functions that are vectorized and unrolled already.

use crate::ffi::Builder;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::module::Module;

/// The attribute of such a function.
pub(crate) const MARK: &str = "conure-finished";

/// Hides those functions from LLVM's passes, or shows them again. They must be shown before the back end runs. That
/// also readies the vectors that LLVM has made in the other new functions, and in those with probes.
pub fn hide_finished(module: &Module, is_hidden: bool) {
    let (place, kind) = (AttributeLoc::Function, Attribute::get_named_enum_kind_id("optnone"));
    for function in module.get_functions().filter(|function| function.get_string_attribute(place, MARK).is_some()) {
        if is_hidden {
            function.add_attribute(place, module.get_context().create_enum_attribute(kind, 0));
        } else {
            function.remove_enum_attribute(place, kind);
        }
    }
    if !is_hidden {
        let b = Builder::new(module);
        for function in b.functions() {
            let is_new = function.name().contains(".conure") && function.string_attribute(MARK).is_none();
            if is_new || crate::pairs::is_probed_and_fixed(function) {
                crate::pairs::fill_registers(&b, function);
            }
        }
        module.get_functions().for_each(|function| function.remove_string_attribute(place, crate::pairs::MARK));
    }
}
