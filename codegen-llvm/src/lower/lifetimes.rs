//! The lifetimes of the local variables that begin or end in a region, whose markers the new code skips.
//!
//! Variables that are never alive together share their place on the stack, so the markers are kept where they can be.

use crate::ffi::{Block, Builder, Value};
use indexmap::{IndexMap, IndexSet};

/// A variable with a marker in the region.
pub(super) struct Local {
    alloca: Value,
    is_alive_before: bool,
    is_alive_after: bool,
}

fn is_call_of(call: &Value, prefix: &str) -> bool {
    call.callee().is_some_and(|callee| callee.name().starts_with(prefix))
}

fn is_marker(call: &Value) -> bool {
    is_call_of(call, "llvm.lifetime.")
}

/// The blocks at whose end a variable may be alive.
fn alive_after(alloca: Value) -> IndexSet<Block> {
    let markers: IndexSet<Value> = alloca.instruction_users().into_iter().filter(is_marker).collect();
    let starts = |marker: &Value| is_call_of(marker, "llvm.lifetime.start");
    if !markers.iter().any(starts) {
        return alloca.containing_function().blocks().into_iter().collect();
    }
    let leaves_alive =
        |block: Block| block.instructions().iter().rfind(|&last| markers.contains(last)).is_some_and(starts);
    let marked: IndexMap<Block, bool> =
        markers.iter().map(|marker| marker.containing_block()).map(|block| (block, leaves_alive(block))).collect();
    let mut alive: IndexSet<Block> =
        marked.iter().filter(|(_, is_alive)| **is_alive).map(|(&block, _)| block).collect();
    let mut next = 0;
    while let Some(block) = alive.get_index(next) {
        let successors = block.terminator().into_iter().flat_map(Value::successors);
        alive.extend(successors.filter(|successor| !marked.contains_key(successor)));
        next += 1;
    }
    alive
}

/// The locals of a region that is entered from the end of `entry`, and left for `exit`.
pub(super) fn locals(entry: Block, region: &IndexSet<Block>, exit: Block) -> Vec<Local> {
    let markers = region.iter().flat_map(|block| block.instructions()).filter(is_marker);
    let allocas: IndexSet<Value> =
        markers.filter_map(|marker| marker.operands().first().copied()).filter(|alloca| !alloca.is_literal()).collect();
    let leaves = |block: &Block| block.terminator().is_some_and(|last| last.successors().contains(&exit));
    let describe = |alloca| {
        let alive = alive_after(alloca);
        let is_alive_after = region.iter().any(|block| alive.contains(block) && leaves(block));
        Local { alloca, is_alive_before: alive.contains(&entry), is_alive_after }
    };
    allocas.into_iter().map(describe).collect()
}

/// Builds the call of the new code, with the locals that are born in the region alive around it.
pub(super) fn around(b: &Builder, locals: &[Local], call: impl FnOnce() -> Value) -> Value {
    let born = || locals.iter().filter(|local| !local.is_alive_before);
    let mark = |name, local: &Local| _ = b.intrinsic(name, &[local.alloca.ty()], &[local.alloca]);
    born().for_each(|local| mark("lifetime.start", local));
    let result = call();
    born().filter(|local| !local.is_alive_after).for_each(|local| mark("lifetime.end", local));
    result
}

/// Has the locals that may be alive on entry live throughout the function, since a new start would lose their values.
pub(super) fn prolong(locals: &[Local]) {
    for local in locals.iter().filter(|local| local.is_alive_before) {
        local.alloca.instruction_users().into_iter().filter(is_marker).for_each(Value::erase);
    }
}
