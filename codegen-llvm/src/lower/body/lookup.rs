//! Emits a [`Lookup`].

use super::instance::Instance;
use super::memory::{Address, Memory};
use crate::ffi::{Builder, Value};
use crate::lower::error::Result;
use conure_scop_model::op::{Binary, Cast, IntCompare};
use conure_scop_model::program::{LaneForm, Lookup, Variation};
use conure_scop_model::{Body, Index, NodeId};
use cranelift_entity::EntityRef;

/// The vectors from which x86-64 can mask loads and permute lanes.
const MIN_VECTOR_BYTES: u32 = 32;

/// The value of a load in the lanes of `mask`, if it is a look-up. `values` are those of the nodes before it.
pub(super) fn load(
    memory: Memory,
    body: &Body,
    id: NodeId,
    at: &Instance,
    mask: Option<Value>,
    values: &[Value],
) -> Result<Option<Value>> {
    let (f, width, ty) = (memory.eval.f, at.width, body[id].ty);
    let of_node = &|node: NodeId| values[node.index()].lanes().is_some();
    let of_index = &|index: &Index| index.involves_dim(at.dims.len() - 1);
    let found = Lookup::of(&memory.eval.scop().arrays, body, id, &Variation { width, of_node, of_index });
    let (Some(lookup), Some(access), MIN_VECTOR_BYTES..) = (found, body[id].access(), f.unit.options.vector_bytes)
    else {
        return Ok(None);
    };
    let (b, mut without_key) = (&f.b, values.to_vec());
    let term = |&(node, factor): &(NodeId, i64)| b.mul(values[node.index()], b.i64(factor));
    without_key[lookup.subscript.index()] = lookup.shared.iter().map(term).fold(b.i64(0), |sum, term| b.add(sum, term));
    let first_entry = memory.address(access, ty, LaneForm::Broadcast, at, None, &without_key)?.pointer;

    // Positions count elements from the entry at the lowest address.
    let lowest = (i64::from(lookup.most) * i64::from(lookup.step)).min(0);
    let key = b.freeze(b.cast(Cast::Trunc, values[lookup.key.index()], b.int(32).with_lanes(Some(width))));
    let positions = b.sub(b.mul(key, b.i32(lookup.step as u32)), b.i32(lowest as u32));
    let named = named_positions(b, positions, mask);
    let mut value = None;
    for first in (0..lookup.vectors).map(|vector| vector * width) {
        let pointer = b.offset(first_entry, b.i64((lowest + i64::from(first)) * i64::from(ty.bytes())));
        let bits = b.and(b.splat(named, width), b.constant_vector((0..width).map(|lane| b.i32(1 << (first + lane)))));
        let is_named = b.icmp(IntCompare::Ne, bits, b.i32(0));
        let entries = memory.load(access, f.ty(ty), Address::contiguous(pointer), width, Some(is_named));
        let picked = permuted(b, entries, b.and(positions, b.i32(width - 1)), ty.bytes());
        let is_here = || b.icmp(IntCompare::Sge, positions, b.i32(first));
        value = Some(value.map_or(picked, |earlier| b.select(is_here(), picked, earlier)));
    }
    Ok(value)
}

/// A word with a bit for each position that a lane of `mask` names.
fn named_positions(b: &Builder, positions: Value, mask: Option<Value>) -> Value {
    let bits = b.binary(Binary::Shl, b.i32(1), positions).expect("LLVM has shifts");
    let bits = mask.map_or(bits, |mask| b.select(mask, bits, b.i32(0)));
    b.intrinsic("vector.reduce.or", &[bits.ty()], &[bits])
}

/// LLVM has no instruction for this, but its back end makes one of these.
fn permuted(b: &Builder, entries: Value, lanes: Value, bytes: u32) -> Value {
    let lanes = b.cast(Cast::ZExt, lanes, b.int(8 * bytes).with_lanes(lanes.lanes()));
    let pick = |picked, lane| b.with_lane(picked, lane, b.lane_at(entries, b.lane_at(lanes, b.i32(lane))));
    (0..entries.width()).fold(entries.ty().poison(), pick)
}
