//! The entry function: guard, dispatch, allocation, the call of the loops, and the outputs.

use super::environment::Environment;
use super::error::Result;
use super::function::{Function, types_of};
use super::guard::{self, Counters};
use super::scalar::{Evaluator, errno};
use super::stack::accessed_arrays;
use super::threads;
use super::unit::Unit;
use crate::ffi::{Builder, Ty, Value};
use conure_scop_model::guard::{Definition, Step};
use conure_scop_model::program::Code;
use indexmap::IndexMap;

/// What the original needs to know of an entry function.
pub(super) struct Entry {
    /// The values of the original that it takes.
    pub inputs: Vec<Value>,
    /// The function to call at exit, if it counts its runs.
    pub report: Option<Value>,
}

/// One version of the loops, with the tests that choose it.
pub(super) struct Choice<'a> {
    pub unit: &'a Unit<'a>,
    pub tests: &'a [Step],
    pub code: &'a Code,
}

pub(super) fn emit(choices: &[Choice], b: Builder) -> Result<Entry> {
    let unit = choices[0].unit;
    let scop = unit.scop;
    let mut inputs = IndexMap::new();
    for step in &scop.guard.steps {
        if let Step::Define(_, Definition::Input(input)) = step {
            inputs.insert(*input, unit.lifted.values[*input]);
        }
    }
    let passed: Vec<Value> = inputs.values().copied().filter(|value| !value.is_literal()).collect();
    let outputs = scop.outputs.iter().map(|output| unit.ty(&b, scop.arrays[output.scalar].element));
    let result = b.struct_of(&[b.int(1)].into_iter().chain(outputs).collect::<Vec<_>>());
    let f = &Function::new(unit, b, "", result, &types_of(&passed));
    let b = &f.b;
    b.add_attribute(f.llvm, "alwaysinline");
    for (index, value) in inputs.values_mut().filter(|value| !value.is_literal()).enumerate() {
        *value = f.llvm.parameter(index);
    }

    let steps = scop.guard.steps.iter().chain(choices.iter().flat_map(|choice| choice.tests));
    let counters = unit.options.instrument.then(|| Counters::new(f, steps)).transpose()?;
    let decline = f.block();
    let shared = guard::emit(f, &inputs, decline, counters.as_ref())?;
    for (index, choice) in choices.iter().enumerate() {
        let next = if index + 1 < choices.len() { f.block() } else { shared.decline };
        let version = &f.continued_for(choice.unit);
        let chosen = guard::choose(version, &inputs, &shared, choice.tests, next, counters.as_ref())?;
        tracing::debug!(target: "conure::budget", starts = %"lowering");
        let loops = |f: &Function, environment| run_loops(f, environment, choice.code, result);
        let returned = chosen.environment.outline(version, ".loops", result, loops)?;
        chosen.release(version);
        if let Some(counters) = &counters {
            counters.count_run(version);
        }
        version.b.ret(Some(version.b.with_field(returned, 0, b.bool(true))));
        b.move_to_end(next);
    }

    b.move_to_end(decline);
    if let Some(counters) = &counters {
        counters.count_decline(f);
    }
    b.ret(Some(result.zero()));
    Ok(Entry { inputs: passed, report: counters.map(|counters| counters.report) })
}

/// Emits the SCoP's loops. Returns a `result` with the outputs filled in.
fn run_loops(f: &Function, mut environment: Environment, code: &Code, result: Ty) -> Result<Value> {
    let scop = f.unit.scop;
    let mut used = accessed_arrays(scop);
    used.extend(scop.outputs.iter().map(|output| output.scalar));
    for id in used {
        environment.reserve(f, id);
    }
    errno::keeping_last_error(f, &mut environment, |environment| threads::emit(Evaluator { f, environment }, code))?;
    let mut returned = result.zero();
    for (index, output) in scop.outputs.iter().enumerate() {
        let value = f.b.load(f.ty(scop.arrays[output.scalar].element), environment.slots[&output.scalar]);
        returned = f.b.with_field(returned, index + 1, value);
    }
    Ok(returned)
}
