//! Takes the scratch memory that does not fit on the stack from the runtime.

use super::formula::Guard;
use crate::ffi::Value;
use crate::lower::error::{Result, Unsupported};
use crate::lower::function::Function;
use crate::lower::stack::accessed_arrays;
use crate::lower::threads;
use conure_scop_model::op::IntCompare;
use conure_scop_model::{ArrayId, Storage};
use indexmap::IndexSet;

/// No array is larger, so that the sum of all threads' copies cannot overflow.
const MAX_ARRAY_BYTES: i64 = 1 << 40;

pub(super) fn give(f: &Function, block: Value) {
    f.call_runtime("scratch_give", f.b.void(), &[block]);
}

/// Goes on only with a block of scratch memory.
pub(super) fn take(guard: &mut Guard, bytes: Value) -> Result<Value> {
    let f = guard.f;
    if !f.unit.lifted.services.scratch {
        return Err(Unsupported::Scratch.into());
    }
    let block = f.call_runtime("scratch_take", f.b.pointer(), &[bytes]);
    guard.require(f.b.is_nonzero(block));
    Ok(block)
}

/// Takes a block for the loops, and has every later failure give it back.
pub(super) fn buffer(guard: &mut Guard, bytes: Value) -> Result<Value> {
    let (f, b) = (guard.f, &guard.f.b);
    guard.require(b.icmp(IntCompare::Sgt, bytes, b.i64(0)));
    let block = take(guard, bytes)?;
    guard.blocks.push(block);
    guard.decline = guard.decline_after(|| give(f, block));
    Ok(block)
}

/// Takes one block for all scratch arrays that are not on the stack, with a copy per thread of the private ones.
/// No test may follow.
pub(super) fn take_arrays(guard: &mut Guard) -> Result {
    let (f, b, scop) = (guard.f, &guard.f.b, guard.f.unit.scop);
    let loops: IndexSet<_> = scop.statements.iter().flat_map(|statement| statement.loops.iter().copied()).collect();
    let threaded: Vec<_> = loops.into_iter().filter(|&id| scop.loops[id].kind.threads_from().is_some()).collect();
    let private: IndexSet<ArrayId> = threaded.iter().flat_map(|&id| threads::private_arrays(scop, id)).collect();
    if !threaded.is_empty() {
        guard.environment.thread_limit = Some(threads::limit(f)?);
    }

    let (mut total, mut offsets) = (b.i64(0), Vec::new());
    for id in accessed_arrays(scop).into_iter().filter(|id| !f.unit.on_stack.contains_key(id)) {
        let Storage::Scratch { extents } = &scop.arrays[id].storage else { continue };
        // Only to learn whether the products that give the strides overflow.
        let mut bytes = b.i64(scop.arrays[id].element.bytes().into());
        for extent in extents {
            bytes = guard.checked("smul", bytes, guard.eval().aff(extent, &[])?);
        }
        guard.require(b.icmp(IntCompare::Sle, bytes, b.i64(MAX_ARRAY_BYTES)));
        let copies = match guard.environment.thread_limit {
            Some(threads) if private.contains(&id) => threads,
            _ => b.i64(1),
        };
        offsets.push((id, total));
        total = b.add(total, b.mul(guard.eval().padded_bytes(id)?, copies));
    }
    if !offsets.is_empty() {
        let block = take(guard, total)?;
        guard.blocks.push(block);
        guard.environment.slots.extend(offsets.into_iter().map(|(id, offset)| (id, b.offset(block, offset))));
    }
    Ok(())
}
