//! Asks LLVM's back end whether a function's target has a fused multiply-add.

use super::{is_multiply_add, needs_pinning};
use crate::ffi::{Builder, Value};
use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::targets::{CodeModel, FileType, RelocMode, Target, TargetTriple};
use std::cell::RefCell;
use std::collections::HashMap;

const TARGET_KEYS: [&str; 2] = ["target-cpu", "target-features"];

/// A back end that fuses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fuser {
    X86,
    AArch64,
    /// It may also fuse a product that has several uses.
    Other,
}

/// A triple, and the values of [`TARGET_KEYS`].
type Question = (String, [Option<String>; 2]);

thread_local! {
    static ANSWERS: RefCell<HashMap<Question, bool>> = RefCell::default();
}

impl Fuser {
    /// The back end of a function, if it has a choice to make there.
    pub fn of(triple: &str, function: Value) -> Option<Fuser> {
        let triple = if triple.is_empty() { "x86_64" } else { triple };
        let fuser = match triple.split('-').next() {
            Some("x86_64") => Fuser::X86,
            Some("aarch64" | "arm64") => Fuser::AArch64,
            _ => Fuser::Other,
        };
        if !function.instructions().any(|it| needs_pinning(it) || fuser.splits_multiply_adds() && is_multiply_add(it)) {
            return None;
        }
        has_multiply_add(triple, function).then_some(fuser)
    }
}

/// Whether a function's target has a fused multiply-add.
pub(crate) fn has_multiply_add(triple: &str, function: Value) -> bool {
    let question = (triple.to_owned(), TARGET_KEYS.map(|key| function.string_attribute(key)));
    ANSWERS.with_borrow_mut(|answers| {
        *answers
            .entry(question)
            .or_insert_with_key(|(triple, values)| assembly(triple, values, "contract") != assembly(triple, values, ""))
    })
}

/// The code for a product and a sum with these flags, if LLVM has the target.
fn assembly(triple: &str, values: &[Option<String>; 2], flags: &str) -> Option<Vec<u8>> {
    let text = format!(
        "define double @probe(double %a, double %b, double %c) {{
           %product = fmul {flags} double %a, %b
           %sum = fadd {flags} double %product, %c
           ret double %sum
         }}"
    );
    let (context, triple) = (Context::create(), TargetTriple::create(triple));
    let module = context.create_module_from_ir(MemoryBuffer::create_from_memory_range_copy(text.as_bytes(), "probe"));
    let module = module.expect("the probe is valid IR");
    module.set_triple(&triple);
    let (b, probe) = (Builder::new(&module), Value::from(module.get_first_function()?));
    for (key, value) in TARGET_KEYS.into_iter().zip(values) {
        value.iter().for_each(|value| b.add_string_attribute(probe, key, value));
    }
    let (target, level) = (Target::from_triple(&triple).ok()?, OptimizationLevel::Default);
    let machine = target.create_target_machine(&triple, "", "", level, RelocMode::Default, CodeModel::Default)?;
    Some(machine.write_to_memory_buffer(&module, FileType::Assembly).ok()?.as_slice().to_vec())
}
