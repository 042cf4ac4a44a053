//! One function under construction, and structured control flow in it.
//!
//! New functions inherit the original's target, hardening and section, and join its comdat unless they are shared.
//!
//! Most of the compile time that conure adds is LLVM's, on the new code. Two things spare it work. A function that
//! leaves no loop to LLVM's vectorizer or unroller is marked as [finished](crate::finished). And the counter of an outer
//! or cold loop is [opaque](Function::opaque) to strength reduction.

use super::aliasing::Aliasing;
use super::error::Result;
use super::shared::Interface;
use super::unit::Unit;
use crate::ffi::read::Slot;
use crate::ffi::{Block, Builder, Draft, Metadata, Ty, Value};
use conure_scop_model::ir::ValueId;
use conure_scop_model::op::{Cast, IntCompare, Type};
use conure_scop_model::source::{LoopAttribute, Operand};
use conure_scop_model::{LoopKind, NodeKind};
use indexmap::IndexMap;
use std::cell::{Cell, RefCell};

/// The attributes that say how a function's code is made, checked or hardened.
#[rustfmt::skip]
const INHERITED: &[&str] = &[
    "uwtable", "vscale_range", "null_pointer_is_valid", "noimplicitfloat", "noredzone", "noprofile",
    "sanitize_address", "sanitize_hwaddress", "sanitize_memory", "sanitize_memtag", "sanitize_thread",
    "disable_sanitizer_instrumentation", "nosanitize_bounds", "nosanitize_coverage",
    "ssp", "sspstrong", "sspreq", "safestack", "shadowcallstack", "speculative_load_hardening", "fn_ret_thunk_extern",
];
/// How the string attributes start that give one function a role. The others name its target and its treatment of floats.
#[rustfmt::skip]
const ROLES: &[&str] = &[
    "interrupt", "dontcall-", "alloc-", "instrument-function-", "function-instrument", "wasm-export-name", "thunk",
    "aarch64_new_", "_ZGV", "warn-stack-size", "conure-",
];

/// The values of a loop's counter: from the first to the second, inclusive.
pub(super) type Range = (Value, Value);

/// A function being built.
pub(super) struct Function<'a> {
    pub unit: &'a Unit<'a>,
    /// Stands where the next instruction goes.
    pub b: Builder,
    /// Stands before the jump that ends the first block.
    pub at_start: Builder,
    pub llvm: Value,
    /// That of a [shared](super::shared) function.
    pub interface: Option<&'a Interface<'a>>,
    /// Whether it is built only to name one.
    pub is_draft: bool,
    debug_scope: Option<Metadata>,
    /// Whether it holds a loop that is left for LLVM to vectorize or unroll.
    has_open_loop: Cell<bool>,
    hidden_zero: Cell<Option<Value>>,
    shared_slots: RefCell<IndexMap<Ty, Value>>,
    /// The test at the entry of the current loop, while nothing else decides whether the current code runs.
    loop_entry: Cell<Option<Value>>,
}

/// Whether the new functions join the comdat of `original`. It is then inlined nowhere, since the linker may drop
/// them with it.
pub(super) fn shares_comdat(original: Value) -> bool {
    original.has_comdat() && original.attribute_value(Slot::Function, "alwaysinline").is_none()
}

/// Gives a new function the target, the hardening and the section of `original`.
pub(crate) fn inherit(function: Value, original: Value) {
    function.inherit_attributes(original, INHERITED, |key| !ROLES.iter().any(|role| key.starts_with(role)));
    function.join_section_of(original);
}

pub(super) fn types_of<'v>(values: impl IntoIterator<Item = &'v Value>) -> Vec<Ty> {
    values.into_iter().map(|value| value.ty()).collect()
}

/// A function with the original's target.
fn declare(unit: &Unit, b: &Builder, name: &str, result: Ty, parameters: &[Ty]) -> Value {
    let llvm = b.add_function(name, result.function_returning(parameters, false));
    inherit(llvm, unit.lifted.llvm);
    b.add_attribute(llvm, "nounwind");
    llvm
}

impl<'a> Function<'a> {
    /// Starts a function with the original's target.
    pub fn new(unit: &'a Unit<'a>, b: Builder, role: &str, result: Ty, parameters: &[Ty]) -> Function<'a> {
        Function::named(unit, b, &format!("{}.conure{role}", unit.scop.name.replace('#', ".")), result, parameters)
    }

    fn named(unit: &'a Unit<'a>, b: Builder, name: &str, result: Ty, parameters: &[Ty]) -> Function<'a> {
        let llvm = declare(unit, &b, name, result, parameters);
        unit.functions.0.borrow_mut().push(llvm);
        let debug_scope = b.describe_like(llvm, unit.lifted.llvm);
        Function::begin(unit, b, llvm, debug_scope)
    }

    /// Starts the body of a function that has none.
    pub fn begin(unit: &'a Unit<'a>, b: Builder, llvm: Value, debug_scope: Option<Metadata>) -> Function<'a> {
        let (first, second) = (b.add_block(llvm), b.add_block(llvm));
        let at_start = b.another();
        at_start.move_to_end(first);
        at_start.move_before(at_start.jump(second));
        b.move_to_end(second);
        let function = Function {
            unit,
            b,
            at_start,
            llvm,
            interface: None,
            is_draft: false,
            debug_scope,
            has_open_loop: Cell::new(false),
            hidden_zero: Cell::new(None),
            shared_slots: RefCell::default(),
            loop_entry: Cell::new(None),
        };
        function.locate(None);
        function
    }

    /// Goes on with the same function from the same place, for another version of the SCoP.
    pub fn continued_for(&self, unit: &'a Unit<'a>) -> Function<'a> {
        let (b, at_start) = (self.b.another(), self.b.another());
        b.move_to_end(self.b.current());
        at_start.move_before(self.llvm.blocks()[0].terminator().expect("the first block ends with a jump"));
        let function = Function {
            unit,
            b,
            at_start,
            has_open_loop: self.has_open_loop.clone(),
            hidden_zero: self.hidden_zero.clone(),
            shared_slots: self.shared_slots.clone(),
            loop_entry: Cell::new(None),
            ..*self
        };
        function.locate(None);
        function
    }

    /// Starts a function of loops, which runs only once the processor has been tested.
    pub fn start_another(&self, role: &str, result: Ty, parameters: &[Ty]) -> Function<'a> {
        let function = self.start_apart(role, result, parameters);
        function.grant_level();
        function
    }

    fn grant_level(&self) {
        if let Some(level) = self.unit.options.level {
            level.grant(&self.b, self.llvm, self.unit.lifted.llvm);
        }
    }

    /// Starts a shared function of loops. It belongs to no one original.
    pub fn start_shared(&self, name: &str, parameters: &[Ty], interface: &'a Interface<'a>) -> Function<'a> {
        Function::named(self.unit, self.b.another(), name, self.b.void(), parameters).sharing(interface)
    }

    /// Starts its draft, whose parameters are not known yet.
    pub fn start_draft(&self, draft: &Draft, interface: &'a Interface<'a>) -> Function<'a> {
        let b = draft.builder();
        let llvm = declare(self.unit, &b, "draft", b.void(), &[]);
        Function { is_draft: true, ..Function::begin(self.unit, b, llvm, None).sharing(interface) }
    }

    fn sharing(self, interface: &'a Interface<'a>) -> Function<'a> {
        self.b.add_attribute(self.llvm, "noinline");
        self.allow_wide_vectors();
        self.grant_level();
        Function { interface: Some(interface), ..self }
    }

    /// A value of the environment, or a counter, as this function has it.
    pub fn input(&self, value: Value) -> Value {
        self.interface.map_or(value, |interface| interface.input(self, value))
    }

    pub fn aliasing(&self) -> &Aliasing {
        self.interface.map_or(&self.unit.aliasing, |interface| &interface.aliasing)
    }

    /// Starts a function that stays apart from the original. The linker keeps or drops the two together.
    pub fn start_apart(&self, role: &str, result: Ty, parameters: &[Ty]) -> Function<'a> {
        let function = Function::new(self.unit, self.b.another(), role, result, parameters);
        function.b.add_attribute(function.llvm, "noinline");
        function.allow_wide_vectors();
        if shares_comdat(self.unit.lifted.llvm) {
            function.llvm.join_comdat_of(self.unit.lifted.llvm);
        }
        function
    }

    /// Keeps LLVM from splitting the register tiles' vectors on targets that prefer narrower ones.
    fn allow_wide_vectors(&self) {
        const KEY: &str = "min-legal-vector-width";
        let scop = self.unit.scop;
        let mut widest = None;
        for statement in &scop.statements {
            for &id in &statement.loops {
                let LoopKind::RegisterTile(shape) = scop.loops[id].kind else { continue };
                let computed =
                    statement.body.values().filter(|node| matches!(node.kind, NodeKind::Apply(..) | NodeKind::Load(_)));
                widest = widest.max(computed.map(|node| 8 * node.ty.bytes() * shape.width).max());
            }
        }
        // Without the attribute there is no limit. It also decides how vectors are passed, so then it must stay.
        let old = self.llvm.string_attribute(KEY).and_then(|old| old.parse::<u32>().ok());
        let outputs = scop.outputs.iter().map(|output| scop.arrays[output.scalar].element);
        let mut passed = scop.guard.invariants.values().copied().chain(outputs);
        if let Some((old, bits)) = old.zip(widest)
            && !passed.any(|ty| matches!(ty, Type::Other { bytes: 33.., .. }))
        {
            self.b.add_string_attribute(self.llvm, KEY, &old.max(bits).to_string());
        }
    }

    /// Ends a function of loops, and returns it.
    pub fn finish(&self, result: Option<Value>) -> Value {
        self.b.ret(result);
        self.leave_unvectorized();
        self.llvm
    }

    /// Spares the function the second half of LLVM's passes, unless a loop is left to those.
    pub fn leave_unvectorized(&self) {
        if !self.has_open_loop.get() {
            self.b.add_string_attribute(self.llvm, crate::finished::MARK, "");
        }
    }

    /// Gives what is built next the debug location of an original instruction.
    pub fn locate(&self, source: Option<ValueId>) {
        if let Some(scope) = self.debug_scope {
            self.b.locate(scope, source.and_then(|source| self.unit.lifted.values.get(source).copied()));
        }
    }

    /// Whether it could fuse a product with a sum, where the original's target could not.
    pub fn could_fuse(&self) -> bool {
        self.unit.options.level.is_some_and(|level| level.could_fuse(self.unit.lifted.llvm))
    }

    pub fn ty(&self, ty: Type) -> Ty {
        self.unit.ty(&self.b, ty)
    }

    pub fn alloca(&self, ty: Ty) -> Value {
        self.at_start.alloca(ty)
    }

    /// A slot for a value that is taken out again at once. All of one type are the same, so that they do not swell the frame.
    pub fn shared_slot(&self, ty: Ty) -> Value {
        *self.shared_slots.borrow_mut().entry(ty).or_insert_with(|| self.alloca(ty))
    }

    /// Calls a function of `runtime.h`.
    pub fn call_runtime(&self, name: &str, result: Ty, arguments: &[Value]) -> Value {
        self.unit.uses_runtime.set(true);
        self.b.call_library(&crate::runtime::symbol(name), result, arguments, None)
    }

    /// The same value, in which LLVM sees no recurrence. Its strength reduction takes a quarter of the back end's
    /// time, and only adds spills where a loop is not a hot, innermost one.
    pub fn opaque(&self, counter: Value) -> Value {
        // At even odds, so that it says nothing if a later compiler reads it as a hint.
        let even = self.b.cast(Cast::BitCast, self.b.i64(0.5f64.to_bits() as i64), self.b.double());
        self.b.intrinsic("expect.with.probability", &[counter.ty()], &[counter, counter.ty().zero(), even])
    }

    /// A value as `loader` gets it back from a slot that `storer` puts it in. LLVM can neither trace it, nor have it earlier.
    fn through_memory(&self, value: Value, storer: &Builder, loader: &Builder) -> Value {
        let slot = self.alloca(value.ty());
        storer.store(value, slot);
        loader.load(value.ty(), slot).volatile()
    }

    /// The same value, from here on. LLVM takes arithmetic on floats for harmless, and would move it ahead of the tests that
    /// it waits for.
    pub fn pinned(&self, value: Value) -> Value {
        if value.is_literal() { value } else { self.through_memory(value, &self.b, &self.b) }
    }

    /// An `i64` zero from the start of the function, whose value LLVM does not know.
    pub fn hidden_zero(&self) -> Value {
        let start = &self.at_start;
        let zero = self.hidden_zero.get().unwrap_or_else(|| self.through_memory(start.i64(0), start, start));
        self.hidden_zero.set(Some(zero));
        zero
    }

    /// A zero that is known only from the last test that decides whether the current code runs. Not even the back end
    /// can compute what depends on it any earlier, and it still moves out of a loop that is sure to need it.
    pub fn late_zero(&self, ty: Ty) -> Value {
        let Some(test) = self.loop_entry.get() else { return self.through_memory(ty.zero(), &self.at_start, &self.b) };
        let before = self.b.another();
        before.move_before(test);
        self.through_memory(ty.zero(), &self.at_start, &before)
    }

    fn with_loop_entry<T>(&self, test: Option<Value>, emit: impl FnOnce() -> T) -> T {
        let outer = self.loop_entry.replace(test);
        let emitted = emit();
        self.loop_entry.set(outer);
        emitted
    }

    /// Emits code that some iterations of the current loop skip.
    pub fn skippable<T>(&self, emit: impl FnOnce() -> T) -> T {
        self.with_loop_entry(None, emit)
    }
}

/// Branches.
impl Function<'_> {
    pub fn block(&self) -> Block {
        self.b.add_block(self.llvm)
    }

    /// Emits the arms of a branch. `arm` is told whether `condition` holds in the one that it is to emit.
    pub fn if_else(&self, condition: Value, mut arm: impl FnMut(bool) -> Result) -> Result {
        if let Some(holds) = [true, false].into_iter().find(|&holds| condition == self.b.bool(holds)) {
            return arm(holds);
        }
        let (yes, no, join) = (self.block(), self.block(), self.block());
        self.b.branch(condition, yes, no);
        for (block, holds) in [(yes, true), (no, false)] {
            self.b.move_to_end(block);
            self.skippable(|| arm(holds))?;
            self.b.jump(join);
        }
        self.b.move_to_end(join);
        Ok(())
    }

    pub fn when(&self, condition: Value, mut then: impl FnMut() -> Result) -> Result {
        self.if_else(condition, |holds| if holds { then() } else { Ok(()) })
    }

    /// Emits `then` out of the way of the usual path.
    pub fn rarely(&self, condition: Value, then: impl FnOnce() -> Result) -> Result {
        let (rare, join) = (self.block(), self.block());
        self.b.branch_rarely(condition, rare, join);
        self.b.move_to_end(rare);
        self.skippable(then)?;
        self.b.jump(join);
        self.b.move_to_end(join);
        Ok(())
    }

    /// Computes a value only if `condition` holds, and gives zero otherwise.
    pub fn value_when(&self, condition: Value, compute: impl FnOnce() -> Result<Value>) -> Result<Value> {
        let (before, yes, join) = (self.b.current(), self.block(), self.block());
        self.b.branch(condition, yes, join);
        self.b.move_to_end(yes);
        let value = self.skippable(compute)?;
        let computed = self.b.current();
        self.b.jump(join);
        self.b.move_to_end(join);
        if value.ty() == self.b.void() {
            return Ok(value);
        }
        let merged = self.b.phi(value.ty());
        merged.add_incoming(value, computed);
        merged.add_incoming(value.ty().zero(), before);
        Ok(merged)
    }
}

/// Loops.
impl Function<'_> {
    /// The ID for a loop that LLVM is to leave as it is.
    pub fn closed_loop_id(&self) -> Metadata {
        let b = &self.b;
        b.distinct_node(&[
            b.node(&[b.text("llvm.loop.mustprogress")]),
            b.node(&[b.text("llvm.loop.isvectorized"), b.as_metadata(b.i32(1))]),
            b.node(&[b.text("llvm.loop.unroll.disable")]),
        ])
    }

    /// The ID for a loop that LLVM may vectorize and unroll, as `pragmas` ask.
    pub fn open_loop_id(&self, pragmas: &[LoopAttribute]) -> Metadata {
        let b = &self.b;
        self.has_open_loop.set(true);
        let mut hints = vec![b.node(&[b.text("llvm.loop.mustprogress")])];
        hints.extend(pragmas.iter().map(|pragma| attribute(b, pragma)));
        b.distinct_node(&hints)
    }

    /// Emits a counted loop, in the rotated form that LLVM's passes expect.
    pub fn count(&self, (lower, upper): Range, step: i64, id: Metadata, body: impl FnOnce(Value) -> Result) -> Result {
        let b = &self.b;
        let (before, header, after) = (b.current(), self.block(), self.block());
        let test = b.branch(b.icmp(IntCompare::Sle, lower, upper), header, after);
        b.move_to_end(header);
        let counter = b.phi(b.int(64));
        self.with_loop_entry(Some(test), || body(counter))?;
        let next = b.add(counter, b.i64(step)).without_signed_wrap();
        counter.add_incoming(lower, before);
        counter.add_incoming(next, b.current());
        b.attach(b.branch(b.icmp(IntCompare::Sle, next, upper), header, after), "llvm.loop", id);
        b.move_to_end(after);
        Ok(())
    }

    /// Emits a counted loop on which LLVM has nothing to gain.
    pub fn count_cold(&self, range: Range, step: i64, body: impl FnOnce(Value) -> Result) -> Result {
        self.count(range, step, self.closed_loop_id(), |counter| body(self.opaque(counter)))
    }

    /// The range from zero to below `count`.
    pub fn below(&self, count: u32) -> Range {
        (self.b.i64(0), self.b.i64(i64::from(count) - 1))
    }

    /// Emits a loop that runs `body` for as long as `test` gives a true condition. `body` gets the test's other value.
    pub fn repeat(&self, test: impl FnOnce() -> (Value, Value), body: impl FnOnce(Value) -> Result) -> Result {
        let (header, inside, after) = (self.block(), self.block(), self.block());
        self.b.jump(header);
        self.b.move_to_end(header);
        let (goes_on, value) = test();
        self.b.branch(goes_on, inside, after);
        self.b.move_to_end(inside);
        self.skippable(|| body(value))?;
        self.b.jump(header);
        self.b.move_to_end(after);
        Ok(())
    }
}

fn attribute(b: &Builder, LoopAttribute { name, operands }: &LoopAttribute) -> Metadata {
    let operands = operands.iter().map(|operand| match operand {
        Operand::Integer { bits, value } => b.as_metadata(b.int(*bits).constant(*value)),
        Operand::FollowUp(inner) => attribute(b, inner),
    });
    b.node(&[b.text(name)].into_iter().chain(operands).collect::<Vec<_>>())
}
