//! The values that stay the same throughout a SCoP's loops, and how they pass from function to function.

use super::error::Result;
use super::function::{Function, Range, types_of};
use super::stack::SCRATCH_ALIGN;
use crate::ffi::{Ty, Value};
use conure_scop_model::guard::InvariantId;
use conure_scop_model::{ArrayId, LoopId};
use indexmap::{IndexMap, IndexSet};

/// What one function has computed or been passed so far.
#[derive(Clone, Default)]
pub(super) struct Environment {
    pub invariants: IndexMap<InvariantId, Value>,
    /// The addresses of scalars and scratch arrays.
    pub slots: IndexMap<ArrayId, Value>,
    /// The address of the runtime's `struct last_error`, if calls can set `errno` to different codes.
    pub last_error: Option<Value>,
    /// The most threads that a team may have, if this function starts one.
    pub thread_limit: Option<Value>,
    /// The loops that run only the grains that a thread has taken, with their iterations in those.
    pub narrowed: IndexMap<LoopId, Range>,
}

impl Environment {
    /// The values that another function must be passed to know the same.
    pub fn captures(&self) -> IndexSet<Value> {
        let all = self.invariants.values().chain(self.slots.values()).chain(&self.last_error).chain(&self.thread_limit);
        let ends = self.narrowed.values().flat_map(|&(first, last)| [first, last]);
        all.copied().chain(ends).filter(|value| !value.is_universal()).collect()
    }

    /// The same in another function, where `receive` gives each of the [captures](Self::captures) by its position.
    pub fn received(&self, receive: impl Fn(usize) -> Value) -> Environment {
        let captures = self.captures();
        let inner = |value: &Value| captures.get_index_of(value).map_or(*value, &receive);
        Environment {
            invariants: self.invariants.iter().map(|(&id, value)| (id, inner(value))).collect(),
            slots: self.slots.iter().map(|(&id, value)| (id, inner(value))).collect(),
            last_error: self.last_error.as_ref().map(inner),
            thread_limit: self.thread_limit.as_ref().map(inner),
            narrowed: self.narrowed.iter().map(|(&id, (first, last))| (id, (inner(first), inner(last)))).collect(),
        }
    }

    /// Emits a function that knows all this, and calls it from `caller`.
    pub fn outline(
        &self,
        caller: &Function,
        role: &str,
        result: Ty,
        body: impl FnOnce(&Function, Environment) -> Result<Value>,
    ) -> Result<Value> {
        let arguments: Vec<Value> = self.captures().into_iter().collect();
        let callee = caller.start_another(role, result, &types_of(&arguments));
        let returned = body(&callee, self.received(|position| callee.llvm.parameter(position)))?;
        Ok(caller.b.call(callee.finish(Some(returned)), &arguments))
    }

    /// Likewise for a part of the loops, which also gets these `counters` and needs little of the rest.
    pub fn outline_part(
        &self,
        caller: &Function,
        role: &str,
        counters: &[Value],
        body: impl FnOnce(&Function, &Environment, &[Value]) -> Result,
    ) -> Result {
        let mut arguments: Vec<Value> = counters.iter().copied().chain(self.captures()).collect();
        let callee = caller.start_another(role, caller.b.void(), &types_of(&arguments));
        let parameters: Vec<Value> = (0..arguments.len()).map(|position| callee.llvm.parameter(position)).collect();
        body(&callee, &self.received(|position| parameters[counters.len() + position]), &parameters[..counters.len()])?;
        // A variable whose address is passed would stay out of registers.
        for (argument, _) in arguments.iter_mut().zip(parameters).filter(|(_, it)| it.instruction_users().is_empty()) {
            *argument = argument.ty().poison();
        }
        caller.b.call(callee.finish(None), &arguments);
        Ok(())
    }

    /// Makes room for `id` on the stack of `f`, if it belongs there.
    pub fn reserve(&mut self, f: &Function, id: ArrayId) {
        let array = &f.unit.scop.arrays[id];
        if let Some(&bytes) = f.unit.on_stack.get(&id) {
            self.slots.insert(id, f.alloca(f.b.int(8).array_of(bytes as u64)).aligned(SCRATCH_ALIGN));
        } else if array.is_scalar() {
            self.slots.insert(id, f.alloca(f.ty(array.element)));
        }
    }
}
