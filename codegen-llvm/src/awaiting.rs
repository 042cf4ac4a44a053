//! Loops that wait for link-time optimization, which may bring them the body of a function that they call.

use crate::ffi::{Builder, Value};
use crate::lift::Lifted;
use conure_scop_model::ir::{BlockId, Effect};
use conure_scop_model::source::natural_loops;
use conure_scop_model::{Reason, Rejection};
use indexmap::IndexSet;
use inkwell::module::Module;
use inkwell::values::FunctionValue;

/// The hint of such a loop. It stays with the loop if its function is inlined.
const HINT: &str = "conure.awaits_link";

fn is_awaiting(latch: Value) -> bool {
    latch.loop_hints().into_iter().any(|hint| hint.hint_name().as_deref() == Some(HINT))
}

/// Whether a function has such a loop.
pub fn awaits_link(function: FunctionValue) -> bool {
    Value::from(function).blocks().into_iter().filter_map(|block| block.terminator()).any(is_awaiting)
}

impl Lifted<'_> {
    /// The headers of its loops that wait.
    pub fn awaiting_loops(&self) -> IndexSet<BlockId> {
        let is_marked = |latch: &BlockId| self.blocks[*latch].terminator().is_some_and(is_awaiting);
        let loops = natural_loops(&self.function).into_iter();
        loops.filter(|natural| natural.latches.iter().any(is_marked)).map(|natural| natural.header).collect()
    }

    /// Has each nest wait that was refused for a call of a function from another file.
    pub fn await_link(&self, module: &Module, rejections: &[Rejection]) {
        let b = Builder::new(module);
        let calls_out = |rejection: &&Rejection| match &rejection.reason {
            Reason::Effect(Effect::Call(Some(name))) => b.function_named(name).is_some_and(Value::is_declaration),
            _ => false,
        };
        let headers: Vec<BlockId> = rejections.iter().filter(calls_out).map(|rejection| rejection.header).collect();
        for natural in natural_loops(&self.function).into_iter().filter(|natural| headers.contains(&natural.header)) {
            let latches: Vec<Value> = natural.latches.iter().filter_map(|&it| self.blocks[it].terminator()).collect();
            let hints = latches.iter().take(1).flat_map(|latch| latch.loop_hints()).map(|hint| b.as_metadata(hint));
            let id = b.distinct_node(&hints.chain([b.node(&[b.text(HINT)])]).collect::<Vec<_>>());
            latches.into_iter().for_each(|latch| b.attach(latch, "llvm.loop", id));
        }
    }
}
