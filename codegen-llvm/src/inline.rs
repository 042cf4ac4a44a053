//! Finds the calls that keep loops from being modelled, and whose callees could be inlined.

use crate::ffi::read::{Opcode, Slot};
use crate::ffi::{Block, Builder, Value};
use crate::{Lifted, lift};
use conure_scop_model::{Site, is_inlinable, obstacles};
use indexmap::{IndexMap, IndexSet};
use inkwell::module::Module;
use inkwell::values::FunctionValue;

/// The most instructions in a callee, and the most calls in one function, that are inlined.
const MAX_INSTRUCTIONS: usize = 1000;
const MAX_CALLS: usize = 8;

/// Calls in one function whose inlining may let a SCoP grow.
pub struct Inlining<'ctx> {
    /// The function that makes them.
    pub caller: FunctionValue<'ctx>,
    calls: Vec<Value>,
    /// The header of the innermost loop around each.
    headers: Vec<Block>,
}

impl Inlining<'_> {
    /// Marks the calls for LLVM's `always-inline` pass.
    pub fn request(&self, module: &Module) {
        let builder = Builder::new(module);
        self.calls.iter().for_each(|&call| builder.add_call_attribute(call, "alwaysinline"));
    }

    /// Whether a region of the caller, lifted after inlining, holds a loop that made one of the calls.
    pub fn is_inside(&self, lifted: &Lifted, site: &Site) -> bool {
        site.blocks.iter().any(|&block| self.headers.contains(&lifted.blocks[block]))
    }
}

fn is_pinned(function_or_call: Value) -> bool {
    let names = ["noinline", "optsize", "minsize", "returns_twice", "noduplicate", "null_pointer_is_valid"];
    names.into_iter().any(|name| function_or_call.attribute_value(Slot::Function, name).is_some())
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
pub fn inlinings<'ctx>(module: &Module<'ctx>) -> Vec<Inlining<'ctx>> {
    let (mut leaves, mut callers) = (IndexMap::new(), IndexSet::new());
    for function in module.get_functions() {
        let callee = Value::from(function);
        if !callee.has_final_definition() || is_pinned(callee) {
            continue;
        }
        let mut calls = callee.instruction_users();
        calls.retain(|call| call.callee() == Some(callee) && call.containing_function().is_built_like(callee));
        if !calls.is_empty() && may_be_leaf(callee) {
            leaves.insert(callee, (function, None));
            callers.extend(calls.into_iter().map(Value::containing_function));
        }
    }
    let mut inlining = |caller: FunctionValue<'ctx>| {
        let lifted = lift(module, caller);
        let found = obstacles(&lifted.function, &mut |id| {
            let call = lifted.values[id];
            let callee = call.callee().filter(|&callee| callee.is_built_like(lifted.llvm));
            let Some((function, verdict)) = callee.and_then(|callee| leaves.get_mut(&callee)) else { return false };
            let is_plain = call.opcode() == Some(Opcode::LLVMCall) && !is_pinned(call);
            is_plain && *verdict.get_or_insert_with(|| is_inlinable(&lift(module, *function).function))
        });
        let (calls, headers) = found.iter().map(|it| (lifted.values[it.call], lifted.blocks[it.header])).unzip();
        (1..=MAX_CALLS).contains(&found.len()).then_some(Inlining { caller, calls, headers })
    };
    let is_caller =
        |function: &FunctionValue| callers.contains(&Value::from(*function)) && !wants_small_code(*function);
    module.get_functions().filter(is_caller).filter_map(&mut inlining).collect()
}

/// Whether a function is to be kept small.
fn wants_small_code(function: FunctionValue) -> bool {
    ["optsize", "minsize"].into_iter().any(|name| Value::from(function).attribute_value(Slot::Function, name).is_some())
}
