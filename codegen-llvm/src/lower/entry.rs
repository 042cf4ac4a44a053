//! The entry function: guard, dispatch, allocation, the call of the loops, and the outputs.

use super::frame::{Frame, llvm_type};
use super::guard::Guard;
use super::instrument::Counters;
use super::wire::shares_comdat;
use super::{LowerError, Result, Unit};
use crate::ffi::{Builder, Ty, Value};
use conure_scop_model::guard::{Definition, Step};
use conure_scop_model::op::Type;
use conure_scop_model::program::Code;
use conure_scop_model::{LoopKind, NodeKind};
use indexmap::{IndexMap, IndexSet};

/// One version of the loops, with the tests that choose it.
pub(super) struct Choice<'a> {
    pub unit: &'a Unit<'a>,
    pub tests: &'a [Step],
    pub code: &'a Code,
}

/// Returns the values of the original that the entry takes.
pub(super) fn emit(choices: &[Choice], b: Builder) -> Result<Vec<Value>> {
    let unit = choices[0].unit;
    let (scop, options) = (unit.scop, unit.options);
    let mut inputs = IndexMap::new();
    for step in &scop.guard.steps {
        if let Step::Define(_, Definition::Input(input)) = step {
            inputs.insert(*input, *unit.lifted.values.get(*input).ok_or(LowerError::Invalid)?);
        }
    }
    let passed: Vec<Value> = inputs.values().copied().filter(|value| !value.is_literal()).collect();
    let outputs = scop.outputs.iter().map(|output| llvm_type(unit, &b, scop.arrays[output.scalar].element));
    let result = b.record(&[Ok(b.int(1))].into_iter().chain(outputs).collect::<Result<Vec<_>>>()?);
    let mut frame = Frame::new(unit, b, "", result, &types_of(&passed));
    frame.b.add_attribute(frame.function, "alwaysinline");
    for (index, value) in inputs.values_mut().filter(|value| !value.is_literal()).enumerate() {
        *value = frame.function.parameter(index);
    }

    let steps = scop.guard.steps.iter().chain(choices.iter().flat_map(|choice| choice.tests));
    let counts = options.instrument.then(|| (Counters::new(&frame, steps), Counters::now(&frame)));
    let (counters, decline) = (counts.as_ref().map(|(counters, _)| counters), frame.block());
    let mut guard = Guard::new(&mut frame, inputs, decline);
    guard.emit(&scop.guard.steps, counters)?;
    let buffers = scop.guard.steps.iter().filter_map(|step| match step {
        Step::Define(id, Definition::Buffer(_) | Definition::Table { .. }) => Some(id),
        Step::Define(id, Definition::Input(input)) => unit.moved_bytes(*input).and(Some(id)),
        _ => None,
    });
    let buffers: Vec<Value> = buffers.map(|id| guard.frame.invariants[id]).collect();
    let no_version = guard.decline;
    for (index, choice) in choices.iter().enumerate() {
        let next = if index + 1 < choices.len() { guard.frame.block() } else { no_version };
        guard.decline = next;
        (guard.frame.unit, guard.frame.threads) = (choice.unit, None);
        guard.frame.slots.clear();
        if !choice.tests.is_empty() {
            guard.emit(choice.tests, counters)?;
        }
        let memory = guard.take_scratch_arrays()?;
        tracing::debug!(target: "conure::budget", starts = %"lowering");
        let frame = &*guard.frame;
        let returned = frame.outline(".loops", result, |frame| frame.run_loops(choice.code, result))?;
        buffers.iter().copied().chain(memory).for_each(|memory| frame.give_scratch(memory));
        counts.as_ref().inspect(|(counters, start)| counters.count_run(frame, *start));
        frame.b.ret(Some(frame.b.with_field(returned, 0, frame.b.bool(true))));
        frame.b.move_to_end(next);
    }
    let b = &frame.b;
    b.move_to_end(decline);
    counts.inspect(|(counters, _)| counters.count_decline(&frame));
    b.ret(Some(result.zero()));
    Ok(passed)
}

fn types_of(values: &[Value]) -> Vec<Ty> {
    values.iter().map(|value| value.ty()).collect()
}

impl<'a> Frame<'a> {
    /// Starts a function that stays apart from the original, and that the linker keeps or drops with it.
    pub fn function_of_loops(&self, role: &str, result: Ty, parameters: &[Ty]) -> Frame<'a> {
        let (frame, original) =
            (Frame::new(self.unit, self.b.another(), role, result, parameters), self.unit.lifted.llvm);
        frame.b.add_attribute(frame.function, "noinline");
        frame.allow_wide_vectors();
        if shares_comdat(original) {
            frame.function.join_comdat_of(original);
        }
        frame
    }

    /// Keeps LLVM from splitting the register tiles' vectors on targets that prefer narrower ones.
    fn allow_wide_vectors(&self) {
        let scop = self.unit.scop;
        let bits = scop.statements.iter().flat_map(|statement| {
            let width = statement.loops.iter().find_map(|&id| match scop.loops[id].kind {
                LoopKind::RegisterTile(tile) => Some(tile.width),
                _ => None,
            });
            let computed =
                statement.body.values().filter(|node| matches!(node.kind, NodeKind::Apply(..) | NodeKind::Load(_)));
            computed.filter_map(move |node| Some(8 * node.ty.bytes() * width?))
        });
        // Without the attribute there is no limit. It also decides how vectors are passed, so then it must stay.
        const KEY: &str = "min-legal-vector-width";
        let old = self.function.string_attribute(KEY).and_then(|old| old.parse::<u32>().ok());
        let outputs = scop.outputs.iter().map(|output| scop.arrays[output.scalar].element);
        let mut passed = scop.guard.invariants.values().copied().chain(outputs);
        if let Some((old, bits)) = old.zip(bits.max())
            && !passed.any(|ty| matches!(ty, Type::Other { bytes: 33.., .. }))
        {
            self.b.add_string_attribute(self.function, KEY, &old.max(bits).to_string());
        }
    }

    /// Emits a function that knows all that this one does, and calls it.
    pub fn outline(&self, role: &str, result: Ty, body: impl FnOnce(&mut Frame) -> Result<Value>) -> Result<Value> {
        let known = self.invariants.values().chain(self.slots.values()).chain(&self.threads);
        let arguments: IndexSet<Value> = known.copied().filter(|value| !value.is_universal()).collect();
        let arguments: Vec<Value> = arguments.into_iter().collect();
        let mut frame = self.function_of_loops(role, result, &types_of(&arguments));
        let function = frame.function;
        let inner = |value: &Value| {
            arguments.iter().position(|other| other == value).map_or(*value, |at| function.parameter(at))
        };
        frame.invariants = self.invariants.iter().map(|(&id, value)| (id, inner(value))).collect();
        frame.slots = self.slots.iter().map(|(&id, value)| (id, inner(value))).collect();
        frame.threads = self.threads.as_ref().map(inner);
        let returned = body(&mut frame)?;
        frame.finish(Some(returned));
        Ok(self.b.call(function, &arguments))
    }

    /// Emits the SCoP's loops. Returns `result` with the outputs filled in.
    fn run_loops(&mut self, code: &Code, result: Ty) -> Result<Value> {
        let scop = self.unit.scop;
        let used =
            scop.accesses().map(|(_, access)| access.array).chain(scop.outputs.iter().map(|output| output.scalar));
        used.collect::<IndexSet<_>>().into_iter().try_for_each(|id| self.reserve(id))?;

        self.keeping_last_error(|frame| frame.code(code, &[]))?;
        let mut returned = result.zero();
        for (index, output) in scop.outputs.iter().enumerate() {
            let slot = *self.slots.get(&output.scalar).ok_or(LowerError::Invalid)?;
            let value = self.b.load(self.ty(scop.arrays[output.scalar].element)?, slot);
            returned = self.b.with_field(returned, index + 1, value);
        }
        Ok(returned)
    }
}
