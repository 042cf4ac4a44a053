//! The calls that may set `errno`. They write memory that the region's pointers may reach, and the last error counts.

use super::alias::{Ends, Extent, Target, Write};
use super::draft::Draft;
use super::poly::{Poly, Var};
use super::range::Range;
use super::{Builder, Built, Failure};
use crate::Index;
use crate::detect::Reason;
use crate::guard::{Definition, InvariantId};
use crate::ir::{Reach, ValueId, ValueKind};
use crate::op::{Errno, Type};

const ERRNO_BYTES: u32 = 4;

/// Whether an access of this type could lie within `errno`.
pub(super) fn fits_errno(ty: Type) -> bool {
    ty.bytes() <= ERRNO_BYTES
}

/// The bytes on both sides of a pointer. Accesses through it, however far, can reach `errno` only if one of these does.
pub(super) fn around(base: InvariantId) -> Ends {
    let address = Poly::from(Var::Address(base));
    (&address - 1, address + 1)
}

impl Builder<'_> {
    /// The region's calls that may set `errno`, and to what.
    fn errno_calls(&self) -> Vec<(ValueId, Errno)> {
        let instructions = self.live.keys().skip(1).flat_map(|&block| &self.function.blocks[block].instructions);
        let codes = instructions.filter_map(|&id| match self.function.values[id].kind {
            ValueKind::Apply(op, ..) if op.errno() != Errno::Kept => Some((id, op.errno())),
            _ => None,
        });
        codes.collect()
    }

    /// Tells each call when the original makes it, unless all can only set the same code, in any order.
    pub(super) fn time_errors(&self, draft: &mut Draft) {
        let calls = self.errno_calls();
        if calls.iter().all(|&(_, codes)| codes != Errno::Any && codes == calls[0].1) {
            return;
        }
        let events: Vec<_> = calls.iter().map(|&(call, _)| self.event_of(call)).collect();
        for ((call, _), time) in calls.iter().zip(self.times(&events)) {
            let node = &mut draft.sketches[draft.layout.of_value[call].0].nodes[draft.computed[call]];
            node.time = time.into_iter().map(Index::from).collect();
        }
    }

    /// The extent of `errno`, if the region's calls may set it. Fails if one of `extents` plainly is `errno` as well.
    pub(super) fn written_errno(&mut self, extents: &[Extent]) -> Built<Option<Extent>> {
        let calls = self.errno_calls();
        let Some(&(first, _)) = calls.first() else { return Ok(None) };
        for extent in extents {
            let object = self.invariants[extent.base].origin.and_then(|value| self.function.values[value].object);
            if object.is_some_and(|object| object.reach == Reach::Errno) {
                return Err(Failure::at(Reason::Errno, self.function, extent.source.unwrap_or(first)));
            }
        }
        let extent = Extent {
            base: self.invariants.intern(Definition::Errno, Type::Pointer, Range::of_type(Type::Pointer)),
            bounds: Some((Poly::default(), Poly::constant(i64::from(ERRNO_BYTES)))),
            is_written: true,
            may_be_errno: true,
            source: Some(first),
        };
        let write =
            |&(source, _): &(ValueId, Errno)| Write { source, target: Target::Array(extent.clone()), offset: None };
        self.overlaps.writes.extend(calls.iter().map(write));
        Ok(Some(extent))
    }

    pub(super) fn is_errno(&self, extent: &Extent) -> bool {
        self.invariants[extent.base].definition == Definition::Errno
    }
}
