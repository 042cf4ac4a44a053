//! Where scratch memory lies: a little on the stack, and the rest in blocks from the runtime.

use super::frame::Frame;
use super::guard::Guard;
use super::threads::private_arrays;
use super::{LowerError, Result};
use crate::ffi::Value;
use conure_polyhedra::Aff;
use conure_scop_model::op::IntCompare;
use conure_scop_model::{Array, ArrayId, Scop, Storage};
use indexmap::{IndexMap, IndexSet};

/// The most bytes of scratch arrays that a nest puts on the stack, so that a small stack still suffices.
pub(super) const STACK_BYTES: i64 = 4096;
/// Scratch arrays start on a cache line.
pub(super) const SCRATCH_ALIGN: u32 = 64;
/// No array is larger, so that the sum of all threads' copies cannot overflow.
const MAX_ARRAY_BYTES: i64 = 1 << 40;

fn accessed_arrays(scop: &Scop) -> IndexSet<ArrayId> {
    scop.accesses().map(|(_, access)| access.array).collect()
}

fn constant_bytes(array: &Array) -> Option<i64> {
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

impl Frame<'_> {
    /// Makes room on the stack for `id`, if it belongs there.
    pub fn reserve(&mut self, id: ArrayId) -> Result<()> {
        let array = &self.unit.scop.arrays[id];
        let slot = match self.unit.on_stack.get(&id) {
            Some(&bytes) => self.alloca(self.b.int(8).array_of(bytes as u64)).aligned(SCRATCH_ALIGN),
            None if array.is_scalar() => self.alloca(self.ty(array.element)?),
            None => return Ok(()),
        };
        self.slots.insert(id, slot);
        Ok(())
    }

    /// The size of a scratch array, in whole cache lines.
    pub fn padded_bytes(&self, id: ArrayId) -> Result<Value> {
        let (b, array, align) = (&self.b, &self.unit.scop.arrays[id], i64::from(SCRATCH_ALIGN));
        let Storage::Scratch { extents } = &array.storage else { return Err(LowerError::Invalid) };
        let bytes = self.extreme("smax", [self.scratch_strides(array.element, extents)?[extents.len()], b.i64(0)])?;
        Ok(b.and(b.add(bytes, b.i64(align - 1)), b.i64(-align)))
    }

    pub fn give_scratch(&self, memory: Value) {
        self.call_runtime("scratch_give", self.b.void(), &[memory]);
    }
}

impl Guard<'_, '_> {
    /// Goes on only with a block of scratch memory.
    pub fn take_scratch(&mut self, bytes: Value) -> Result<Value> {
        if !self.frame.unit.lifted.services.scratch {
            return Err(LowerError::Unsupported("scratch memory in this function"));
        }
        let memory = self.frame.call_runtime("scratch_take", self.frame.b.pointer(), &[bytes]);
        self.require(self.frame.b.is_nonzero(memory));
        Ok(memory)
    }

    /// Takes a block, and has every later failure give it back.
    pub fn buffer(&mut self, bytes: Value) -> Result<Value> {
        self.require(self.frame.b.icmp(IntCompare::Sgt, bytes, self.frame.b.i64(0)));
        let memory = self.take_scratch(bytes)?;
        let (b, release) = (&self.frame.b, self.frame.block());
        let current = b.current();
        b.move_to_end(release);
        self.frame.give_scratch(memory);
        b.jump(std::mem::replace(&mut self.decline, release));
        b.move_to_end(current);
        Ok(memory)
    }

    /// Takes one block for all scratch arrays that are not on the stack, with a copy per thread of the private ones.
    pub fn take_scratch_arrays(&mut self) -> Result<Option<Value>> {
        let scop = self.frame.unit.scop;
        let loops: IndexSet<_> = scop.statements.iter().flat_map(|statement| statement.loops.iter().copied()).collect();
        let threaded: Vec<_> = loops.into_iter().filter(|&id| scop.loops[id].kind.threads_from().is_some()).collect();
        let private: IndexSet<ArrayId> = threaded.iter().flat_map(|&id| private_arrays(scop, id)).collect();
        if !threaded.is_empty() {
            self.frame.threads = Some(self.frame.thread_limit()?);
        }

        let (mut total, mut offsets) = (self.frame.b.i64(0), Vec::new());
        for id in accessed_arrays(scop) {
            let array = &scop.arrays[id];
            let (Storage::Scratch { extents }, None) = (&array.storage, self.frame.unit.on_stack.get(&id)) else {
                continue;
            };
            // Only to learn whether the products that give the strides overflow.
            let mut bytes = self.frame.b.i64(array.element.bytes().into());
            for extent in extents {
                let extent = self.frame.aff(extent, &[])?;
                bytes = self.checked("smul", bytes, extent);
            }
            self.require(self.frame.b.icmp(IntCompare::Sle, bytes, self.frame.b.i64(MAX_ARRAY_BYTES)));
            let (b, bytes) = (&self.frame.b, self.frame.padded_bytes(id)?);
            let copies = self.frame.threads.filter(|_| private.contains(&id)).unwrap_or(b.i64(1));
            offsets.push((id, total));
            total = b.add(total, b.mul(bytes, copies));
        }
        if offsets.is_empty() {
            return Ok(None);
        }
        let memory = self.take_scratch(total)?;
        for (id, offset) in offsets {
            self.frame.slots.insert(id, self.frame.b.offset(memory, offset));
        }
        Ok(Some(memory))
    }
}
