//! The entry function: guard, allocation, the call of the loops, and the outputs.

use super::frame::{Frame, llvm_type};
use super::guard::Guard;
use super::instrument::Counters;
use super::loops::{SCRATCH_ALIGN, stack_bytes};
use super::threads::private_arrays;
use super::{LowerError, Result, Unit};
use crate::ffi::{Builder, Ty, Value};
use conure_scop_model::guard::{Definition, Step};
use conure_scop_model::op::{Cast, IntCompare, Type};
use conure_scop_model::program::Code;
use conure_scop_model::{ArrayId, LoopKind, NodeKind, Storage};
use indexmap::{IndexMap, IndexSet};

/// A SCoP that would need more scratch memory than this, in bytes, runs as the original.
const SCRATCH_LIMIT: i64 = 1 << 30;

pub(super) struct Entry {
    pub inputs: Vec<Value>,
    pub uses_runtime: bool,
}

pub(super) fn emit(unit: &Unit, b: Builder, code: &Code) -> Result<Entry> {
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

    let (counts, decline) = (options.instrument.then(|| (Counters::new(&frame), Counters::now(&frame))), frame.block());
    let mut guard = Guard { frame: &mut frame, inputs, decline, overflows: Vec::new(), entries: Vec::new() };
    guard.emit(counts.as_ref().map(|(counters, _)| counters))?;
    let memory = allocate(&mut guard)?;
    tracing::debug!(target: "conure::budget", starts = %"lowering");
    let returned = frame.outline(".loops", result, |frame| frame.run_loops(code, result))?;
    let b = &frame.b;
    let buffers = scop.guard.steps.iter().filter_map(|step| match step {
        Step::Define(id, Definition::Buffer(_) | Definition::Table { .. }) => frame.invariants.get(id).copied(),
        _ => None,
    });
    let memory: Vec<Value> = buffers.chain(memory).collect();
    for &memory in &memory {
        b.call_library("free", b.void(), &[memory], None);
    }
    counts.as_ref().inspect(|(counters, start)| counters.count_run(&frame, *start));
    b.ret(Some(b.with_field(returned, 0, b.bool(true))));
    b.move_to_end(decline);
    counts.inspect(|(counters, _)| counters.count_decline(&frame));
    b.ret(Some(result.zero()));
    let allocates = !memory.is_empty() || scop.guard.steps.iter().any(|step| matches!(step, Step::Separate(..)));
    Ok(Entry { inputs: passed, uses_runtime: options.instrument || allocates || frame.threads.is_some() })
}

fn types_of(values: &[Value]) -> Vec<Ty> {
    values.iter().map(|value| value.ty()).collect()
}

/// Allocates all large scratch arrays as one block, or declines.
fn allocate(guard: &mut Guard) -> Result<Option<Value>> {
    let scop = guard.frame.unit.scop;
    let loops: IndexSet<_> = scop.statements.iter().flat_map(|statement| statement.loops.iter().copied()).collect();
    let threaded: Vec<_> = loops.into_iter().filter(|&id| scop.loops[id].kind.threads_from().is_some()).collect();
    let private: IndexSet<ArrayId> = threaded.iter().flat_map(|&id| private_arrays(scop, id)).collect();
    let b = &guard.frame.b;
    guard.frame.threads = (!threaded.is_empty()).then(|| guard.frame.thread_limit());

    let (mut total, mut offsets) = (b.i64(0), Vec::new());
    for id in scop.accesses().map(|(_, access)| access.array).collect::<IndexSet<_>>() {
        let array = &scop.arrays[id];
        let (Storage::Scratch { extents }, None) = (&array.storage, stack_bytes(array)) else { continue };
        // Only to learn whether the products that give the strides overflow.
        let mut bytes = guard.frame.b.i64(array.element.bytes().into());
        for extent in extents {
            let extent = guard.frame.aff(extent, &[])?;
            bytes = guard.checked("smul", bytes, extent);
        }
        guard.require(guard.frame.b.icmp(IntCompare::Sle, bytes, guard.frame.b.i64(SCRATCH_LIMIT)));
        let (b, bytes) = (&guard.frame.b, guard.frame.padded_bytes(id)?);
        let copies = guard.frame.threads.filter(|_| private.contains(&id)).unwrap_or(b.i32(1));
        offsets.push((id, total));
        total = b.add(total, b.mul(bytes, b.cast(Cast::ZExt, copies, b.int(64))));
    }
    if offsets.is_empty() {
        return Ok(None);
    }
    guard.require(guard.frame.b.icmp(IntCompare::Sle, total, guard.frame.b.i64(SCRATCH_LIMIT)));
    let align = i64::from(SCRATCH_ALIGN);
    let memory = guard.allocate(guard.frame.b.add(total, guard.frame.b.i64(align)))?;
    let b = &guard.frame.b;
    let padding = b.and(b.sub(b.i64(0), b.cast(Cast::PtrToInt, memory, b.int(64))), b.i64(align - 1));
    for (id, offset) in offsets {
        guard.frame.slots.insert(id, b.offset(memory, b.add(padding, offset)));
    }
    Ok(Some(memory))
}

impl Frame<'_> {
    /// The size of a scratch array, in whole cache lines.
    pub fn padded_bytes(&self, id: ArrayId) -> Result<Value> {
        let (b, array, align) = (&self.b, &self.unit.scop.arrays[id], i64::from(SCRATCH_ALIGN));
        let Storage::Scratch { extents } = &array.storage else { return Err(LowerError::Invalid) };
        let bytes = self.extreme("smax", [self.scratch_strides(array.element, extents)?[extents.len()], b.i64(0)])?;
        Ok(b.and(b.add(bytes, b.i64(align - 1)), b.i64(-align)))
    }

    /// Keeps LLVM from splitting the register tiles' vectors on targets that prefer narrower ones.
    pub fn allow_wide_vectors(&self) {
        let scop = self.unit.scop;
        let bits = scop.statements.iter().flat_map(|statement| {
            let width = statement.loops.iter().find_map(|&id| match scop.loops[id].kind {
                LoopKind::Tiled(tile) => Some(tile.width),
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
        let mut frame = Frame::new(self.unit, self.b.another(), role, result, &types_of(&arguments));
        frame.b.add_attribute(frame.function, "noinline");
        frame.allow_wide_vectors();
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

        self.code(code, &[])?;
        let mut returned = result.zero();
        for (index, output) in scop.outputs.iter().enumerate() {
            let slot = *self.slots.get(&output.scalar).ok_or(LowerError::Invalid)?;
            let value = self.b.load(self.ty(scop.arrays[output.scalar].element)?, slot);
            returned = self.b.with_field(returned, index + 1, value);
        }
        Ok(returned)
    }
}
