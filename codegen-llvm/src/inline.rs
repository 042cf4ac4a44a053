//! Finds the calls that keep loops from being modelled, and whose callees could be inlined. LLVM may have left two further obstacles:
//! small structs in pairs of floats, and loops that it has [parted](crate::continues).

use crate::continues::Parted;
use crate::contraction::{Fuser, can_pin, needs_pinning, pin};
use crate::ffi::read::{Layout, Opcode, Slot};
use crate::ffi::{Block, Builder, Value};
use crate::lift::{Lifted, lift};
use crate::pairs::has_only_pairs;
use conure_scop_model::{Site, is_inlinable, obstacles};
use indexmap::{IndexMap, IndexSet};
use inkwell::module::Module;
use inkwell::values::FunctionValue;

/// The most instructions in a callee, and the most calls in one function, that are inlined.
const MAX_INSTRUCTIONS: usize = 1000;
const MAX_CALLS: usize = 8;
/// The most bytes of a callee's locals, which the caller's frame then holds while it makes other calls too.
const MAX_FRAME_BYTES: u64 = 1024;

/// The attributes in which a caller and its callee may differ: they describe a function, or concern only its entry.
/// Any other may say how its code is to be compiled, as target features, sanitizers and stack protectors do.
#[rustfmt::skip]
const MAY_DIFFER: &[&str] = &[
    "memory", "mustprogress", "nocallback", "nofree", "norecurse", "noreturn", "nosync", "nounwind", "speculatable",
    "willreturn", "alwaysinline", "inlinehint", "noinline", "hot", "cold", "uwtable", "nonlazybind",
    "min-legal-vector-width", "frame-pointer",
];

/// Calls in one function whose inlining may let a SCoP grow. There may be none, if it has pairs to split or loops to join.
///
/// It borrows its module, which therefore cannot be freed first:
///
/// ```compile_fail,E0505
/// # fn example(module: inkwell::module::Module) {
/// let inlinings = conure_codegen_llvm::inlinings(&module);
/// drop(module);
/// inlinings[0].request();
/// # }
/// ```
pub struct Inlining<'m, 'ctx> {
    module: &'m Module<'ctx>,
    /// The function that makes them.
    pub caller: FunctionValue<'ctx>,
    calls: Vec<Value>,
    /// The header of the innermost loop around each.
    headers: Vec<Block>,
}

impl<'ctx> Inlining<'_, 'ctx> {
    /// The caller and those callees in which the back end chooses which products to fuse. A [rehearsal](crate::rehearse) must leave
    /// no doubt about any of them.
    pub fn fusing_functions(&self) -> Vec<FunctionValue<'ctx>> {
        let all: IndexSet<Value> =
            self.calls.iter().filter_map(|call| call.callee()).chain([self.caller.into()]).collect();
        all.into_iter().filter(|&it| open_fusion(self.module, it).is_some()).filter_map(Value::as_function).collect()
    }

    /// Marks the calls for LLVM's `always-inline` pass. Inlining moves products, so what is fused is settled first.
    pub fn request(&self) {
        let builder = Builder::new(self.module);
        for function in self.fusing_functions().into_iter().map(Value::from) {
            pin(&builder, open_fusion(self.module, function).expect("it has a choice"), function);
        }
        self.calls.iter().for_each(|&call| builder.add_call_attribute(call, "alwaysinline"));
    }

    /// Whether there are any.
    pub fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    /// Whether the caller's vectors should become scalars, once the calls are inlined.
    pub fn splits_pairs(&self) -> bool {
        has_only_pairs(self.caller.into())
    }

    /// Joins the loops that LLVM has parted at a `continue`. Most of its passes would part them again. Returns whether some are
    /// yet to be rotated.
    pub fn join_loops(&self) -> bool {
        let mut needs_rotation = false;
        while let Some(parted) = Parted::all_in(self.caller.into()).first() {
            needs_rotation |= parted.needs_rotation();
            parted.join(&Builder::new(self.module));
        }
        needs_rotation
    }

    /// Whether a region of the caller, lifted after inlining, holds a loop that made one of the calls.
    pub fn is_inside(&self, lifted: &Lifted, site: &Site) -> bool {
        site.blocks.iter().any(|&block| self.headers.contains(&lifted.blocks[block]))
    }
}

fn is_pinned(function_or_call: Value) -> bool {
    let names = ["noinline", "optsize", "minsize", "returns_twice", "noduplicate", "strictfp"];
    names.into_iter().any(|name| function_or_call.attribute_value(Slot::Function, name).is_some())
}

/// Whether a call's inlining adds little to its caller's frame. A variable-length array is given back where the call returned,
/// unless a constant argument fixes its length.
fn has_small_frame(call: Value, callee: Value, layout: Layout) -> bool {
    let may_fix_lengths = call.operands().iter().any(|argument| argument.is_literal());
    let mut locals = callee.instructions().filter(|instruction| instruction.opcode() == Some(Opcode::LLVMAlloca));
    let add =
        |sum: u64, local: Value| sum.checked_add(local.allocated_bytes(layout).or((!may_fix_lengths).then_some(0))?);
    locals.try_fold(0, add).is_some_and(|bytes| bytes <= MAX_FRAME_BYTES)
}

/// Whether a callee's code would be compiled and placed in the caller as it is by itself. This asks more than LLVM's
/// inliner does, whose own verdict the C API does not give.
fn fits_into(callee: Value, caller: Value) -> bool {
    callee.attributes_except(MAY_DIFFER) == caller.attributes_except(MAY_DIFFER)
        && callee.section().is_none_or(|section| caller.section() == Some(section))
        && caller.string_attribute("inline-max-stacksize").is_none()
}

/// The back end, if it chooses which of a function's products to fuse.
pub(crate) fn open_fusion(module: &Module, function: Value) -> Option<Fuser> {
    let triple = module.get_triple();
    function.instructions().any(needs_pinning).then(|| Fuser::of(&triple.as_str().to_string_lossy(), function))?
}

fn has_unknown_fusion(module: &Module, function: Value) -> bool {
    open_fusion(module, function).is_some_and(|fuser| !can_pin(fuser, function))
}

/// A quick look that spares most functions the lifting: is it small, and does it call nothing that returns?
fn may_be_leaf(function: Value) -> bool {
    let is_opaque = |callee: Value| {
        let has = |name| callee.attribute_value(Slot::Function, name).is_some();
        !(callee.blocks().is_empty() && has("nounwind") && has("willreturn") || has("noreturn") || has("cold"))
    };
    let mut instructions = function.blocks().into_iter().flat_map(|block| block.instructions()).enumerate();
    instructions.all(|(count, it)| count < MAX_INSTRUCTIONS && !it.callee().is_some_and(is_opaque))
}

/// The inlinings worth trying in a module, in an order that a copy of the module shares.
pub fn inlinings<'m, 'ctx>(module: &'m Module<'ctx>) -> Vec<Inlining<'m, 'ctx>> {
    let (mut leaves, mut callers) = (IndexMap::new(), IndexSet::new());
    for function in module.get_functions() {
        let callee = Value::from(function);
        if function.count_basic_blocks() > 1 && (has_only_pairs(callee) || !Parted::all_in(callee).is_empty()) {
            callers.insert(callee);
        }
        if !callee.has_final_definition() || is_pinned(callee) {
            continue;
        }
        let mut calls = callee.instruction_users();
        calls.retain(|call| call.callee() == Some(callee) && fits_into(callee, call.containing_function()));
        if !calls.is_empty() && may_be_leaf(callee) && !has_unknown_fusion(module, callee) {
            leaves.insert(callee, (function, None));
            callers.extend(calls.into_iter().map(Value::containing_function));
        }
    }
    callers.retain(|&caller| !has_unknown_fusion(module, caller));
    let mut inlining = |caller: FunctionValue<'ctx>| {
        let lifted = lift(module, caller);
        let splits_pairs = has_only_pairs(lifted.llvm);
        let found = obstacles(&lifted.function, &mut |id| {
            let call = lifted.values[id];
            if call.is(&[Opcode::LLVMExtractElement, Opcode::LLVMInsertElement]) {
                return splits_pairs;
            }
            let Some(callee) = call.callee().filter(|&callee| fits_into(callee, lifted.llvm)) else { return false };
            let Some((function, verdict)) = leaves.get_mut(&callee) else { return false };
            let is_plain = call.is(&[Opcode::LLVMCall, Opcode::LLVMInvoke]) && !is_pinned(call);
            is_plain
                && has_small_frame(call, callee, Layout::of(module))
                && *verdict.get_or_insert_with(|| is_inlinable(&lift(module, *function).function))
        });
        let (mut calls, mut headers): (Vec<_>, Vec<_>) =
            found.iter().map(|it| (lifted.values[it.call], lifted.blocks[it.header])).unzip();
        calls.retain(|call| call.callee().is_some());
        headers.extend(Parted::all_in(lifted.llvm).iter().flat_map(Parted::blocks));
        (!headers.is_empty() && calls.len() <= MAX_CALLS).then_some(Inlining { module, caller, calls, headers })
    };
    module
        .get_functions()
        .filter(|&function| callers.contains(&Value::from(function)))
        .filter_map(&mut inlining)
        .collect()
}
