//! Masked loads and stores, on a processor that has no instruction for them. LLVM would branch on each lane.
//!
//! At the edge of a tile most masks of adjacent elements are full or empty, so that is tested first. Under any other, a register of
//! many lanes moves as whole words where the processor can mask those, and the lanes that are left move in a loop. A gather or a
//! scatter needs no mask, once its idle lanes point to a place of its own.

use crate::ffi::{Ty, Value};
use crate::lower::function::Function;
use conure_scop_model::op::{Cast, IntCompare};

/// The lanes whose branches a predictor copes with.
const FEW_LANES: u32 = 8;
/// The narrowest element that AVX2 can mask.
const WORD_BYTES: u32 = 4;

/// Masks came with vectors of 32 bytes, and for elements of under a word with those of 64.
fn is_native(f: &Function, element_bytes: u32) -> bool {
    f.unit.options.vector_bytes >= if element_bytes < WORD_BYTES { 64 } else { 32 }
}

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

    fn element_bytes(self) -> u32 {
        self.vector().vector_bits().map_or(8, |bits| bits / self.vector().zero().width() / 8)
    }

    /// The pointers and the mask with which to gather or scatter it.
    pub fn scattered(self, f: &Function, pointers: Value, mask: Option<Value>) -> (Value, Option<Value>) {
        let (b, bytes) = (&f.b, self.element_bytes());
        let has_instruction = f.unit.options.vector_bytes >= 64 && bytes >= WORD_BYTES;
        let Some(mask) = mask.filter(|mask| mask.opcode().is_some() && !has_instruction) else {
            return (pointers, mask);
        };
        let element = b.int(8 * bytes);
        let place = match self {
            Transfer::Load(_) => b.zeros(bytes.div_ceil(8) as usize),
            Transfer::Store(_) => f.shared_slot(element),
        };
        (b.select(mask, pointers, b.splat(place, pointers.width())), None)
    }

    /// Emits it at `pointer`. `access` gives LLVM's instruction for a transfer there, with or without a mask.
    pub fn emit(
        self,
        f: &Function,
        pointer: Value,
        mask: Option<Value>,
        access: impl Fn(Transfer, Option<Value>) -> Value,
    ) -> Value {
        let (b, lanes, bytes) = (&f.b, self.vector().zero().width(), self.element_bytes());
        let Some(mask) = mask.filter(|mask| mask.opcode().is_some() && lanes > 1 && !is_native(f, bytes)) else {
            return access(self, mask);
        };
        let has_idle = b.any_lane(b.xor(mask, b.splat(b.bool(true), lanes)));
        let whole = when(f, b.xor(has_idle, b.bool(true)), || access(self, None));
        let some = || {
            let is_one_register = lanes * bytes <= f.unit.options.vector_bytes;
            if lanes <= FEW_LANES {
                access(self, Some(mask))
            } else if is_native(f, WORD_BYTES) && is_one_register && (lanes * bytes).is_power_of_two() {
                self.by_word(f, pointer, mask, &access)
            } else {
                self.by_lane(f, pointer, mask)
            }
        };
        let part = when(f, b.and(has_idle, b.any_lane(mask)), some);
        if whole.ty() == b.void() { whole } else { b.select(has_idle, part, whole) }
    }

    /// Moves the words whose elements are all on at once, and the other elements one by one.
    fn by_word(
        self,
        f: &Function,
        pointer: Value,
        mask: Value,
        access: impl Fn(Transfer, Option<Value>) -> Value,
    ) -> Value {
        let (b, lanes, bytes) = (&f.b, mask.width(), self.element_bytes());
        let elements = b.int(8 * bytes).with_lanes(Some(lanes));
        let words = b.int(8 * WORD_BYTES).with_lanes(Some(lanes * bytes / WORD_BYTES));
        let bits = b.cast(Cast::BitCast, b.cast(Cast::SExt, mask, elements), words);
        let is_whole = b.icmp(IntCompare::Eq, bits, b.i32(u32::MAX));
        let of_words = match self {
            Transfer::Load(_) => Transfer::Load(words),
            Transfer::Store(value) => Transfer::Store(b.cast(Cast::BitCast, value, words)),
        };
        // Some processors take long over a masked store, even if it stores nothing.
        let first = when(f, b.any_lane(is_whole), || access(of_words, Some(is_whole)));
        let left = b.cast(Cast::BitCast, b.select(is_whole, words.zero(), bits), elements);
        let left = b.icmp(IntCompare::Slt, left, elements.zero());
        let second = when(f, b.any_lane(left), || self.by_lane(f, pointer, left));
        match self {
            Transfer::Load(vector) => b.cast(Cast::BitCast, b.or(first, b.cast(Cast::BitCast, second, words)), vector),
            Transfer::Store(_) => second,
        }
    }

    /// Moves the elements under a mask that is not empty, one by one.
    fn by_lane(self, f: &Function, pointer: Value, mask: Value) -> Value {
        let (b, lanes, bytes) = (&f.b, mask.width(), self.element_bytes());
        let element = b.int(8 * bytes);
        let at = |start, lane| b.offset(start, b.mul(lane, b.i64(bytes.into())));
        let copy = |from, to| {
            fold_lanes(f, mask, b.bool(false), |nothing, lane| {
                b.store(b.load(element, at(from, lane)).aligned(1), at(to, lane)).aligned(1);
                nothing
            })
        };
        match self {
            Transfer::Load(vector) if lanes * bytes > f.unit.options.vector_bytes => {
                let slot = f.shared_slot(vector);
                b.store(vector.zero(), slot);
                copy(pointer, slot);
                b.load(vector, slot)
            }
            // A register that was put together in memory would have to wait for the stores of its parts.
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
                copy(slot, pointer);
                stored
            }
        }
    }
}

/// Each lane of a mask so many times, for elements of so many bytes. Unless that is a power of two, LLVM would move the bits of
/// AVX-512's masks one by one. So they go through whole vectors of such elements, and idle lanes fill the mask up.
pub(in crate::lower) fn repeated_mask(f: &Function, mask: Value, times: u32, bytes: u32) -> Value {
    let (b, lanes) = (&f.b, mask.width());
    let sources = |length: u32| (0..length).map(move |element| (element / times).min(lanes));
    if f.unit.options.vector_bytes < 64 || times.is_power_of_two() || mask.opcode().is_none() {
        return b.shuffle(mask, sources(lanes * times));
    }
    let (element, length) = (b.int(8 * bytes.next_power_of_two().min(WORD_BYTES)), (lanes * times).next_power_of_two());
    let elements = b.cast(Cast::SExt, mask, element.with_lanes(Some(lanes)));
    // LLVM must not compare them ahead of the shuffle.
    let zero = b.splat(f.at_start.cast(Cast::Trunc, f.hidden_zero(), element), length);
    b.icmp(IntCompare::Ne, b.shuffle_pair(elements, elements.ty().zero(), sources(length)), zero)
}

/// Zero, unless `condition` holds.
fn when(f: &Function, condition: Value, emit: impl FnOnce() -> Value) -> Value {
    f.value_when(condition, || Ok(emit())).expect("an access cannot fail")
}

/// Emits a loop over the lanes that are on, of which there is at least one. `next` gets the value so far and a lane's number.
fn fold_lanes(f: &Function, mask: Value, first: Value, next: impl FnOnce(Value, Value) -> Value) -> Value {
    let (b, ty) = (&f.b, f.b.int(mask.width()));
    let (all, before, each, after) = (b.cast(Cast::BitCast, mask, ty), b.current(), f.block(), f.block());
    b.jump(each);
    b.move_to_end(each);
    let (left, so_far) = (b.phi(ty), b.phi(first.ty()));
    let lane = b.intrinsic("cttz", &[ty], &[left, b.bool(true)]);
    let value = next(so_far, b.cast(if mask.width() > 64 { Cast::Trunc } else { Cast::ZExt }, lane, b.int(64)));
    let others = b.and(left, b.sub(left, ty.constant(1)));
    for (phi, at_first, then) in [(left, all, others), (so_far, first, value)] {
        phi.add_incoming(at_first, before);
        phi.add_incoming(then, each);
    }
    b.attach(b.branch(b.is_nonzero(others), each, after), "llvm.loop", f.closed_loop_id());
    b.move_to_end(after);
    value
}
