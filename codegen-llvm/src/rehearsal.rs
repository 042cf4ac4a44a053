//! Runs the passes that LLVM has still to run on a copy of the module, to learn what they will do to the original.
//!
//! In the copy, each instruction's line number says where it came from.

use crate::contraction::{fuser_to_doubt, has_doubts};
use crate::ffi::{Builder, Value};
use crate::lift::Lifted;
use conure_scop_model::ir::ValueId;
use indexmap::IndexSet;
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::values::FunctionValue;

/// What LLVM will do to one function.
#[derive(Debug, Default)]
pub struct Rehearsal {
    /// Whether it might not fuse some product alike in all its copies. The function must then stay as it is.
    pub has_doubts: bool,
    /// The instructions that it puts in vectors, if it was asked.
    vectorized: Option<IndexSet<Value>>,
}

impl Rehearsal {
    /// The values of the function that end up in vectors, if that is known.
    pub fn vectorized(&self, lifted: &Lifted) -> Option<IndexSet<ValueId>> {
        let known = self.vectorized.as_ref()?;
        Some(lifted.values.iter().filter(|(_, value)| known.contains(*value)).map(|(id, _)| id).collect())
    }
}

/// The passes that a rehearsal needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rehearsed {
    /// Those up to the last vectorizer.
    Vectorizers,
    /// The later ones too, which may change what is fused.
    All,
}

/// A function's instructions, by their line numbers in the copy.
pub(crate) struct Origins(Vec<Value>);

impl Origins {
    /// The instruction of the original that a finished one comes from.
    pub fn of(&self, finished: Value) -> Option<Value> {
        self.0.get(finished.line().checked_sub(1)? as usize).copied()
    }
}

/// The rehearsal of each function. Each comes with whether its vectors are asked about. `finish` runs the passes.
pub fn rehearse<E>(
    module: &Module,
    functions: &[(FunctionValue, bool)],
    finish: impl FnOnce(&Module, Rehearsed) -> Result<(), E>,
) -> Result<Vec<Rehearsal>, E> {
    let b = Builder::new(module);
    let fusers: Vec<_> = functions.iter().map(|&(function, _)| fuser_to_doubt(&b.triple(), function.into())).collect();
    let is_studied = |&index: &usize| functions[index].1 || fusers[index].is_some();
    let studied: Vec<usize> = (0..functions.len()).filter(is_studied).collect();
    let mut rehearsals: Vec<Rehearsal> = functions.iter().map(|_| Rehearsal::default()).collect();
    if studied.is_empty() {
        return Ok(rehearsals);
    }

    // In a context of its own, whose remarks and warnings nobody hears.
    let context = Context::create();
    let copy = Module::parse_bitcode_from_buffer(&module.write_bitcode_to_memory(), &context);
    let copy = copy.expect("LLVM reads its own bitcode");
    copy.strip_debug_info();
    let in_copy = Builder::new(&copy);
    in_copy.silence_diagnostics();
    let mut copies = Vec::new();
    for (original, function) in b.functions().into_iter().zip(in_copy.functions()) {
        match studied.iter().find(|&&index| Value::from(functions[index].0) == original) {
            Some(&index) => {
                in_copy.number_instructions(function);
                function.export();
                copies.push((index, original, function));
            }
            None if !function.is_declaration() => in_copy.add_attribute(function, "optnone"),
            None => {}
        }
    }
    finish(&copy, if fusers.iter().any(Option::is_some) { Rehearsed::All } else { Rehearsed::Vectorizers })?;

    for (index, original, finished) in copies {
        let origins = Origins(original.instructions().collect());
        let is_vector = |it: &Value| it.operands().iter().chain([it]).any(|value| value.lanes().is_some());
        let vectorized = || finished.instructions().filter(is_vector).filter_map(|it| origins.of(it)).collect();
        rehearsals[index] = Rehearsal {
            has_doubts: fusers[index].is_some_and(|fuser| has_doubts(finished, &origins, fuser)),
            vectorized: functions[index].1.then(vectorized),
        };
    }
    Ok(rehearsals)
}
