//! The lifetimes of the local variables that begin or end in a region, whose markers the new code skips.
//!
//! Variables that are never alive together share their place on the stack, so the markers are kept where they can be.

use crate::ffi::read::Layout;
use crate::ffi::{Block, Builder, Value};
use crate::lower::error::{Result, Unsupported};
use crate::lower::stack::{SCRATCH_ALIGN, STACK_BYTES};
use conure_scop_model::ir::reachable;
use indexmap::{IndexMap, IndexSet};

/// A variable with a marker in the region.
pub struct Local {
    pub alloca: Value,
    is_alive_before: bool,
    is_alive_after: bool,
    /// The blocks at whose end it may be alive.
    alive_in: IndexSet<Block>,
    /// Its size, if the new code has scratch memory in its place.
    pub moved_bytes: Option<u64>,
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
    let alive = marked.iter().filter(|(_, is_alive)| **is_alive).map(|(&block, _)| block);
    reachable(alive, |block| {
        let successors = block.terminator().into_iter().flat_map(Value::successors);
        successors.filter(|successor| !marked.contains_key(successor))
    })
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
        Local { alloca, is_alive_before: alive.contains(&entry), is_alive_after, alive_in: alive, moved_bytes: None }
    };
    allocas.into_iter().map(describe).collect()
}

/// The new code needs all locals at once. Where that would grow the frame, some move to scratch memory.
pub(super) fn keep_frame_size(locals: &mut [Local], region: &IndexSet<Block>, layout: Layout) -> Result {
    let bytes = |local: &Local| local.alloca.allocated_bytes(layout).unwrap_or(0);
    let alive_in = |block: &Block| locals.iter().filter(|local| local.alive_in.contains(block)).map(bytes).sum();
    let peak: u64 = region.iter().map(alive_in).chain(locals.iter().map(bytes)).fold(0, u64::max);
    let mut total: u64 = locals.iter().map(bytes).sum();
    locals.sort_by_key(|local| std::cmp::Reverse(bytes(local)));
    for local in locals.iter_mut() {
        // An address that was computed outside the region would still point to the stack.
        let is_private = local.alloca.instruction_users().iter().all(|user| region.contains(&user.containing_block()));
        let can_move =
            is_private && !local.is_alive_before && !local.is_alive_after && local.alloca.alignment() <= SCRATCH_ALIGN;
        if can_move && total > peak + STACK_BYTES as u64 {
            local.moved_bytes = Some(bytes(local));
            total -= bytes(local);
        }
    }
    if total > peak + STACK_BYTES as u64 {
        return Err(Unsupported::StackGrowth.into());
    }
    Ok(())
}

/// Builds the call of the new code, with the locals that are born in the region alive around it.
pub(super) fn around(b: &Builder, locals: &[Local], call: impl FnOnce() -> Value) -> Value {
    let born = || locals.iter().filter(|local| !local.is_alive_before && local.moved_bytes.is_none());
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
