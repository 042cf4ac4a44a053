//! Asks for the data that a tile will soon need. The hardware follows a stream only within a page.

use super::geometry::Geometry;
use crate::ffi::{Builder, Value};
use crate::lower::CACHE_LINE;
use crate::lower::error::Result;
use conure_scop_model::op::{Cast, IntCompare};
use conure_scop_model::program::split_subscripts;
use conure_scop_model::{Access, NodeKind};
use indexmap::IndexSet;

/// How many bytes ahead.
const DISTANCE: i64 = 1024;
/// The most bytes of a strip of rows that can wait in a cache while the strip before it is read.
const STRIP_BYTES: i64 = 1 << 16;

/// Asks for the elements that the next tile along the lanes will promote to registers.
pub(super) fn next_tile(geometry: Geometry, dims: &[Value]) -> Result {
    let (b, scop, tile) = (&geometry.eval.f.b, geometry.eval.scop(), geometry.tile);
    for promoted in tile.promoted_across_loops().iter().filter(|it| tile.streams.contains(&it.access.array)) {
        let is_near = |step: &i64| (1..CACHE_LINE.into()).contains(step);
        let Some(step) = scop.step(&promoted.access, geometry.row + 1).filter(is_near) else { continue };
        let bytes = step * i64::from(tile.shape.lanes());
        let rows = if scop.step(&promoted.access, geometry.row) == Some(0) { 1 } else { tile.shape.rows };
        for row in 0..rows {
            let pointer = geometry.pointer(&promoted.access, promoted.ty, dims, row, 0)?;
            // The line in which the next tile starts is here already, unless this one ends with a line.
            for line in (bytes..2 * bytes).rev().step_by(CACHE_LINE as usize) {
                b.prefetch(b.offset(pointer, b.i64(line)));
            }
        }
    }
    Ok(())
}

/// Emits the hints of one iteration of a full tile: those that its statements hold, and those for its long rows.
pub(super) fn ahead(geometry: Geometry, dims: &[Value]) -> Result {
    let (b, scop, tile) = (&geometry.eval.f.b, geometry.eval.scop(), geometry.tile);
    let statements = || tile.parts.iter().map(|part| &scop.statements[part.statement]);
    let pointer =
        |access: &Access, row, lane| geometry.pointer(access, scop.arrays[access.array].element, dims, row, lane);
    for node in statements().flat_map(|statement| statement.body.values()) {
        if let NodeKind::Prefetch(access) = &node.kind {
            b.prefetch(pointer(access, 0, 0)?);
        }
    }
    let mut families = IndexSet::new();
    let accesses = statements().flat_map(|statement| statement.accesses());
    for (_, access) in accesses.filter(|(_, access)| tile.streams.contains(&access.array)) {
        let step = scop.step(access, geometry.row - 1).filter(|step| (1..=DISTANCE).contains(&step.abs()));
        let Some((step, (shared, _))) = step.zip(split_subscripts(access, geometry.row)) else { continue };
        let is_far = |dim| scop.step(access, dim).is_none_or(|step| step.abs() >= CACHE_LINE.into());
        let rows = if is_far(geometry.row) { tile.shape.rows } else { 1 };
        let lanes = if is_far(geometry.row + 1) { tile.shape.lanes() } else { 1 };
        // Rows that all iterations share stay in cache.
        if (tile.shape.rows > 1 && rows * lanes == 1) || !families.insert((access.array, shared)) {
            continue;
        }
        let along = b.i64(DISTANCE * step.signum());
        let distance = match (rows, lanes) {
            (1, 1) => along,
            (_, 1) => to_next_strip(b, [pointer(access, 0, 0)?, pointer(access, 1, 0)?], rows, along),
            _ => to_next_strip(b, [pointer(access, 0, 0)?, pointer(access, 0, 1)?], lanes, along),
        };
        for (row, lane) in (0..rows).flat_map(|row| (0..lanes).map(move |lane| (row, lane))) {
            let pointer = b.offset(pointer(access, row, lane)?, distance);
            for line in (0..step.abs()).step_by(CACHE_LINE as usize) {
                b.prefetch(b.offset(pointer, b.i64(line * step.signum())));
            }
        }
    }
    Ok(())
}

/// The bytes from a row to its like in the next strip of `count` rows, if they are short, and else `otherwise`. Further along
/// a short row lies only the next one, which is being read already.
fn to_next_strip(b: &Builder, neighbours: [Value; 2], count: u32, otherwise: Value) -> Value {
    let [first, second] = neighbours.map(|pointer| b.cast(Cast::PtrToInt, pointer, b.int(64)));
    let bytes = b.mul(b.sub(second, first), b.i64(count.into()));
    b.select(b.icmp(IntCompare::Ule, bytes, b.i64(STRIP_BYTES)), bytes, otherwise)
}
