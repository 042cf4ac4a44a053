//! Picks the scratch arrays that go on the stack.

use conure_polyhedra::Aff;
use conure_scop_model::{Array, ArrayId, Scop, Storage};
use indexmap::{IndexMap, IndexSet};

/// The most bytes of scratch arrays that a nest puts on the stack, so that a small stack still suffices.
pub(super) const STACK_BYTES: i64 = 4096;
/// Scratch arrays start on a cache line.
pub(super) const SCRATCH_ALIGN: u32 = 64;

pub(super) fn accessed_arrays(scop: &Scop) -> IndexSet<ArrayId> {
    scop.accesses().map(|(_, access)| access.array).collect()
}

pub(super) fn constant_bytes(array: &Array) -> Option<i64> {
    let Storage::Scratch { extents } = &array.storage else { return None };
    let times = |bytes: i64, extent: &Aff| bytes.checked_mul(extent.as_constant()?.to_i64()?);
    extents.iter().try_fold(array.element.bytes().into(), times).filter(|&bytes| bytes >= 0)
}

/// The scratch arrays that go on the stack, with their bytes: the smallest, as many as fit.
pub(super) fn on_stack(scop: &Scop) -> IndexMap<ArrayId, i64> {
    let sized = accessed_arrays(scop).into_iter().filter_map(|id| Some((id, constant_bytes(&scop.arrays[id])?)));
    let mut arrays: IndexMap<ArrayId, i64> = sized.collect();
    arrays.sort_by(|_, left, _, right| left.cmp(right));
    let mut room = STACK_BYTES;
    arrays.retain(|_, &mut bytes| {
        room = room.saturating_sub(bytes);
        room >= 0
    });
    arrays
}
