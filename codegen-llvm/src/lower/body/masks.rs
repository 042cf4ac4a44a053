//! Masked loads and stores of adjacent elements, on a processor that has no instruction for them.
//!
//! LLVM would branch on each lane. At the edge of a tile most masks are full or empty, so that is tested first. For any other,
//! one register of many lanes moves in a loop over those that are on, which is far less code and takes no time for idle ones.

use crate::ffi::{Ty, Value};
use crate::lower::function::Function;
use conure_scop_model::op::{Cast, IntCompare};

/// The lanes whose branches a predictor copes with.
const FEW_LANES: u32 = 8;

/// What moves between memory and a vector.
#[derive(Clone, Copy)]
pub(super) enum Transfer {
    Load(Ty),
    Store(Value),
}

impl Transfer {
    fn vector(self) -> Ty {
        match self {
            Transfer::Load(vector) => vector,
            Transfer::Store(value) => value.ty(),
        }
    }

    /// Emits it at `pointer`, where `access` gives LLVM's instruction with or without a mask.
    pub fn emit(
        self,
        f: &Function,
        pointer: Value,
        mask: Option<Value>,
        access: impl Fn(Option<Value>) -> Value,
    ) -> Value {
        let (b, lanes) = (&f.b, self.vector().zero().width());
        let bytes = self.vector().vector_bits().map_or(8, |bits| bits / lanes / 8);
        // Masks came with vectors of 32 bytes, and for elements of under four with those of 64.
        let is_native = f.unit.options.vector_bytes >= if bytes < 4 { 64 } else { 32 };
        let Some(mask) = mask.filter(|mask| mask.opcode().is_some() && lanes > 1 && !is_native) else {
            return access(mask);
        };
        let when = |condition, emit: &dyn Fn() -> Value| {
            f.value_when(condition, || Ok(emit())).expect("an access cannot fail")
        };
        let has_idle = b.any_lane(b.xor(mask, b.splat(b.bool(true), lanes)));
        let whole = when(b.xor(has_idle, b.bool(true)), &|| access(None));
        let some = || {
            if lanes > FEW_LANES && lanes * bytes <= f.unit.options.vector_bytes {
                self.by_lane(f, pointer, mask, bytes)
            } else {
                access(Some(mask))
            }
        };
        let part = when(b.and(has_idle, b.any_lane(mask)), &some);
        if whole.ty() == b.void() { whole } else { b.select(has_idle, part, whole) }
    }

    /// Moves the elements under a mask that is not empty, one by one.
    fn by_lane(self, f: &Function, pointer: Value, mask: Value, bytes: u32) -> Value {
        let (b, lanes, element) = (&f.b, mask.width(), f.b.int(8 * bytes));
        let at = |start, lane| b.offset(start, b.mul(lane, b.i64(bytes.into())));
        match self {
            // A vector that was put together in memory would have to wait for the stores of its parts.
            Transfer::Load(vector) => {
                let numbers = b.constant_vector((0..lanes).map(|lane| element.constant(lane.into())));
                let loaded = fold_lanes(f, mask, numbers.ty().zero(), |so_far, lane| {
                    let is_it = b.icmp(IntCompare::Eq, numbers, b.cast(Cast::Trunc, lane, element));
                    b.select(is_it, b.load(element, at(pointer, lane)).aligned(1), so_far)
                });
                b.cast(Cast::BitCast, loaded, vector)
            }
            Transfer::Store(value) => {
                let slot = f.shared_slot(value.ty());
                let stored = b.store(value, slot);
                fold_lanes(f, mask, b.bool(false), |nothing, lane| {
                    b.store(b.load(element, at(slot, lane)).aligned(1), at(pointer, lane)).aligned(1);
                    nothing
                });
                stored
            }
        }
    }
}

/// Emits a loop over the lanes that are on, of which there is at least one. `next` gets the value so far and a lane's number.
fn fold_lanes(f: &Function, mask: Value, first: Value, next: impl FnOnce(Value, Value) -> Value) -> Value {
    let (b, ty) = (&f.b, f.b.int(mask.width()));
    let (all, before, each, after) = (b.cast(Cast::BitCast, mask, ty), b.current(), f.block(), f.block());
    b.jump(each);
    b.move_to_end(each);
    let (left, so_far) = (b.phi(ty), b.phi(first.ty()));
    let lane = b.intrinsic("cttz", &[ty], &[left, b.bool(true)]);
    let value = next(so_far, b.cast(Cast::ZExt, lane, b.int(64)));
    let others = b.and(left, b.sub(left, ty.constant(1)));
    for (phi, at_first, then) in [(left, all, others), (so_far, first, value)] {
        phi.add_incoming(at_first, before);
        phi.add_incoming(then, each);
    }
    b.attach(b.branch(b.is_nonzero(others), each, after), "llvm.loop", f.closed_loop_id());
    b.move_to_end(after);
    value
}
