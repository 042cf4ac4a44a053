//! Says which functions may call the runtime, and links its bitcode into their modules.

use crate::ffi::read::Slot;
use crate::ffi::{Builder, Hook, Value};

/// A function of the runtime, and what must run as the program starts or ends once that one is used.
const HOOKS: &[(&str, Hook, &str)] = &[
    ("scratch_take", Hook::Unload, "scratch_unload"),
    ("profile_enter", Hook::Load, "profile_load"),
    ("team_run", Hook::Load, "team_load"),
    ("team_run", Hook::Unload, "team_unload"),
];

/// What new code in a function may ask of the runtime.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Services {
    /// Memory beyond a few kilobytes of stack, which comes from the Linux kernel.
    pub scratch: bool,
    /// Threads, which come from glibc or musl.
    pub threads: bool,
    /// A GPU, whose driver the C library loads.
    pub gpu: bool,
}

impl Services {
    pub(crate) fn of(triple: &str, function: Value) -> Services {
        // Such code may be part of a kernel, may not block, or may run while the program's text cannot be reached.
        let is_on_its_own = function.string_attribute("no-builtins").is_some()
            || function.attribute_value(Slot::Function, "sanitize_realtime").is_some()
            || function.section().is_some_and(|section| !section.starts_with(".text"));
        let scratch = bitcode(triple).is_some() && !is_on_its_own;
        let threads = scratch && (triple.ends_with("-linux-gnu") || triple.ends_with("-linux-musl"));
        let has_device_runtime =
            triple.starts_with(conure_runtime::DEVICE_FAMILY) && !conure_runtime::DEVICE.is_empty();
        Services { scratch, threads, gpu: threads && has_device_runtime }
    }
}

fn bitcode(triple: &str) -> Option<&'static [u8]> {
    match triple.split_once('-')? {
        (_, system) if !system.split('-').any(|part| part == "linux") => None,
        ("x86_64", _) => Some(conure_runtime::X86_64),
        ("aarch64", _) => Some(conure_runtime::AARCH64),
        _ => None,
    }
}

/// The symbol of a function of the runtime.
pub(crate) fn symbol(name: &str) -> String {
    format!("__conure_{}_{name}", conure_runtime::HASH)
}

/// Whether a symbol is one of those.
pub fn is_of_runtime(name: &str) -> bool {
    name.starts_with(&symbol(""))
}

/// The symbol of a function of the device runtime.
pub(crate) fn device_symbol(name: &str) -> String {
    format!("__conure_gpu_{}_{name}", conure_runtime::HASH)
}

/// Defines the functions of the runtime that the module declares.
pub(crate) fn link(b: &Builder) {
    for &(user, hook, name) in HOOKS {
        if b.function_named(&symbol(user)).is_some_and(|function| function.is_declaration()) {
            b.add_hook(hook, b.library_function(&symbol(name), b.void().function_returning(&[], false)));
        }
    }
    link_missing(b, &symbol(""), || bitcode(&b.triple()).expect("only targets that have a runtime call it"));
    link_missing(b, &device_symbol(""), || conure_runtime::DEVICE);
}

fn link_missing(b: &Builder, prefix: &str, bitcode: impl FnOnce() -> &'static [u8]) {
    if !b.functions().iter().any(|function| function.is_declaration() && function.name().starts_with(prefix)) {
        return;
    }
    b.link_once(bitcode(), prefix, |function| {
        if function.attribute_value(Slot::Function, "alwaysinline").is_some() {
            // Its caller would inherit this, and lose its vectors.
            return function.remove_attribute("noimplicitfloat");
        }
        b.add_attribute(function, "noinline");
        b.add_string_attribute(function, crate::finished::MARK, "");
    });
}
