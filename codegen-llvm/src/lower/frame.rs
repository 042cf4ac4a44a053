//! The state of one function under construction, and structured control flow in it.

use super::{LowerError, Result, Unit};
use crate::ffi::{Block, Builder, Metadata, Ty, Value};
use conure_scop_model::guard::InvariantId;
use conure_scop_model::ir::ValueId;
use conure_scop_model::op::{Cast, IntCompare, Type};
use conure_scop_model::source::{LoopAttribute, Operand};
use conure_scop_model::{ArrayId, LoopKind};
use indexmap::IndexMap;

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

/// A function being built.
pub(super) struct Frame<'a> {
    pub unit: &'a Unit<'a>,
    pub b: Builder,
    pub function: Value,
    /// The invariants computed or passed in so far.
    pub invariants: IndexMap<InvariantId, Value>,
    /// The addresses of scalars and scratch arrays.
    pub slots: IndexMap<ArrayId, Value>,
    /// The most threads that a loop may use, if any does.
    pub threads: Option<Value>,
    /// This thread as a member of its team, while an iteration of a pipelined loop is being emitted.
    pub pipelined_member: Option<Value>,
    /// The ID of the independent loop that is being emitted.
    pub independent_loop: Option<Metadata>,
    /// The pragmas for the next loop that is emitted.
    pub pragmas: Vec<LoopAttribute>,
    /// Whether it holds a loop that is left for LLVM to vectorize or unroll.
    pub has_open_loop: bool,
    /// Stands before the jump that ends the first block.
    allocas: Builder,
    scope: Option<Metadata>,
}

impl<'a> Frame<'a> {
    /// Starts a new function with the original's target.
    pub fn new(unit: &'a Unit<'a>, b: Builder, role: &str, result: Ty, parameters: &[Ty]) -> Frame<'a> {
        let name = format!("{}.conure{role}", unit.scop.name.replace('#', "."));
        let function = b.add_function(&name, result.function_returning(parameters, false));
        unit.functions.0.borrow_mut().push(function);
        function.inherit_attributes(unit.lifted.llvm, INHERITED, |key| !ROLES.iter().any(|role| key.starts_with(role)));
        b.add_attribute(function, "nounwind");
        function.join_section_of(unit.lifted.llvm);

        let (first, second) = (b.add_block(function), b.add_block(function));
        let allocas = b.another();
        allocas.move_to_end(first);
        allocas.move_before(allocas.jump(second));
        b.move_to_end(second);
        let scope = b.describe_like(function, unit.lifted.llvm);
        let (invariants, slots) = Default::default();
        let frame = Frame {
            unit,
            b,
            function,
            invariants,
            slots,
            threads: None,
            pipelined_member: None,
            independent_loop: None,
            pragmas: Vec::new(),
            has_open_loop: false,
            allocas,
            scope,
        };
        frame.locate(None);
        frame
    }

    /// Gives what is built next the debug location of an original instruction.
    pub fn locate(&self, source: Option<ValueId>) {
        if let Some(scope) = self.scope {
            self.b.locate(scope, source.and_then(|source| self.unit.lifted.values.get(source).copied()));
        }
    }

    pub fn ty(&self, ty: Type) -> Result<Ty> {
        llvm_type(self.unit, &self.b, ty)
    }

    pub fn invariant(&self, id: InvariantId) -> Result<Value> {
        self.invariants.get(&id).copied().ok_or(LowerError::Invalid)
    }

    /// A builder at the start of the function.
    pub fn at_start(&self) -> &Builder {
        &self.allocas
    }

    pub fn alloca(&self, ty: Ty) -> Value {
        self.allocas.alloca(ty)
    }

    /// Calls a function of `runtime.h`.
    pub fn call_runtime(&self, name: &str, result: Ty, arguments: &[Value]) -> Value {
        self.unit.uses_runtime.set(true);
        self.b.call_library(&crate::runtime::symbol(name), result, arguments, None)
    }

    pub fn block(&self) -> Block {
        self.b.add_block(self.function)
    }

    /// Emits `then` and `otherwise` as the arms of a branch.
    pub fn if_else(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Result<()>,
        otherwise: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if condition == self.b.bool(true) {
            return then(self);
        } else if condition == self.b.bool(false) {
            return otherwise(self);
        }
        let (yes, no, join) = (self.block(), self.block(), self.block());
        self.b.branch(condition, yes, no);
        self.b.move_to_end(yes);
        then(self)?;
        self.b.jump(join);
        self.b.move_to_end(no);
        otherwise(self)?;
        self.b.jump(join);
        self.b.move_to_end(join);
        Ok(())
    }

    /// Branches to `rare` if `condition` holds, and lays the code out for the other case.
    pub fn branch_rarely(&self, condition: Value, rare: Block, usual: Block) {
        let b = &self.b;
        let weights = b.node(&[b.text("branch_weights"), b.as_metadata(b.i32(1)), b.as_metadata(b.i32(1 << 20))]);
        b.attach(b.branch(condition, rare, usual), "prof", weights);
    }

    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.if_else(condition, then, |_| Ok(()))
    }

    /// Computes a value only if `condition` holds, and gives zero otherwise.
    pub fn value_when(&mut self, condition: Value, compute: impl FnOnce(&mut Self) -> Result<Value>) -> Result<Value> {
        let (before, yes, join) = (self.b.current(), self.block(), self.block());
        self.b.branch(condition, yes, join);
        self.b.move_to_end(yes);
        let value = compute(self)?;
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

    /// Emits a loop from `lower` to `upper` inclusive, in the rotated form that LLVM's passes expect.
    pub fn count(
        &mut self,
        (lower, upper): (Value, Value),
        step: i64,
        kind: LoopKind,
        body: impl FnOnce(&mut Self, Value) -> Result<()>,
    ) -> Result<()> {
        let (before, header, after) = (self.b.current(), self.block(), self.block());
        self.b.branch(self.b.icmp(IntCompare::Sle, lower, upper), header, after);
        self.b.move_to_end(header);
        let counter = self.b.phi(self.b.int(64));
        let id = self.loop_id(kind);
        self.pragmas.clear();
        self.independent_loop = (kind == LoopKind::Independent).then_some(id);
        body(self, if kind == LoopKind::Cold { self.opaque(counter) } else { counter })?;
        self.independent_loop = None;
        let next = self.b.add(counter, self.b.i64(step)).without_signed_wrap();
        counter.add_incoming(lower, before);
        counter.add_incoming(next, self.b.current());
        let latch = self.b.branch(self.b.icmp(IntCompare::Sle, next, upper), header, after);
        self.b.attach(latch, "llvm.loop", id);
        self.b.move_to_end(after);
        Ok(())
    }

    /// Emits a loop that runs `body` for as long as `test` gives a true condition. `body` gets the test's other value.
    pub fn repeat(
        &mut self,
        test: impl FnOnce(&Self) -> (Value, Value),
        body: impl FnOnce(&mut Self, Value) -> Result<()>,
    ) -> Result<()> {
        let (header, inside, after) = (self.block(), self.block(), self.block());
        self.b.jump(header);
        self.b.move_to_end(header);
        let (goes_on, value) = test(self);
        self.b.branch(goes_on, inside, after);
        self.b.move_to_end(inside);
        body(self, value)?;
        self.b.jump(header);
        self.b.move_to_end(after);
        Ok(())
    }

    /// The same value, in which LLVM sees no recurrence. Its strength reduction takes a quarter of the back end's
    /// time, and only adds spills where a loop is not a hot, innermost one.
    pub fn opaque(&self, counter: Value) -> Value {
        // At even odds, so that it says nothing if a later compiler reads it as a hint.
        let even = self.b.cast(Cast::BitCast, self.b.i64(0.5f64.to_bits() as i64), self.b.double());
        self.b.intrinsic("expect.with.probability", &[counter.ty()], &[counter, counter.ty().zero(), even])
    }

    pub fn loop_id(&self, kind: LoopKind) -> Metadata {
        let b = &self.b;
        let mut hints = vec![b.node(&[b.text("llvm.loop.mustprogress")])];
        hints.extend(self.pragmas.iter().map(|pragma| attribute(b, pragma)));
        if matches!(kind, LoopKind::Cold | LoopKind::RegisterTile(_)) && self.pragmas.is_empty() {
            hints.push(b.node(&[b.text("llvm.loop.isvectorized"), b.as_metadata(b.i32(1))]));
            hints.push(b.node(&[b.text("llvm.loop.unroll.disable")]));
        }
        b.distinct_node(&hints)
    }
}

fn attribute(b: &Builder, LoopAttribute { name, operands }: &LoopAttribute) -> Metadata {
    let operands = operands.iter().map(|operand| match operand {
        Operand::Integer { bits, value } => b.as_metadata(b.int(*bits).constant(*value)),
        Operand::FollowUp(inner) => attribute(b, inner),
    });
    b.node(&[b.text(name)].into_iter().chain(operands).collect::<Vec<_>>())
}

pub(super) fn llvm_type(unit: &Unit, b: &Builder, ty: Type) -> Result<Ty> {
    Ok(match ty {
        Type::Void => b.void(),
        Type::Int(bits) => b.int(bits.into()),
        Type::F32 => b.float(),
        Type::F64 => b.double(),
        Type::Pointer => b.pointer(),
        Type::Other { id, .. } => *unit.lifted.types.get(id as usize).ok_or(LowerError::Invalid)?,
        _ => return Err(LowerError::Unsupported("a type")),
    })
}
