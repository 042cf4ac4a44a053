//! A product in two levels of tiles, after Volkov and Demmel, "Benchmarking GPUs to tune dense linear algebra" (2008).
//!
//! ```text
//! for rows, lanes in tiles, on blocks
//!     for sums in tiles { all threads copy both operands to shared memory
//!         for sums { for rows, lanes on threads { update } } }
//! ```
//!
//! A thread has the same few accumulators throughout, which stay in its registers. Each takes its terms in the original order.

use super::{Candidate, cycles};
use crate::plan::{Axis, Binding, Descent, Part, PieceId, Plan, Result, Step, Tile, TilePurpose};
use crate::strategy::Site;
use crate::strategy::product::{Product, along, can_pack, lies_along, pack};
use crate::target::gpu::MOST_SHARED_BYTES;
use conure_polyhedra::Aff;

/// The threads along each side of a block.
const SIDE: u32 = 16;
const ON_THREADS: Binding = Binding::GpuThreads { count: SIDE };
/// The terms in a tile.
const DEPTH: u32 = 16;
/// The accumulators of a thread take up to so many bytes, in a square of up to this side.
const REGISTER_BYTES: u32 = 256;
const MOST_SLOTS: u32 = 8;
/// The elements after each row of a buffer, which spread a column over the banks of shared memory.
const PADDING: u32 = 1;

/// A kernel for a group that is a single product.
pub(super) fn kernel(site: &Site) -> Result<Option<Candidate>> {
    let [piece] = site.group.pieces.values().as_slice() else { return Ok(None) };
    let Some(product) = Product::find(site, piece) else { return Ok(None) };
    let Product { row, lane, sum, .. } = product;
    if !can_pack(site.group, site.group, &product)? || site.group.carries(&along(row))? {
        return Ok(None);
    }
    let bytes = |nodes: &[_]| nodes.iter().map(|&node| piece.body[node].ty.bytes()).sum::<u32>();
    let options = site.context.options;
    let fitting = 1 << (REGISTER_BYTES / bytes(&product.accumulators).max(1)).max(1).isqrt().ilog2();
    let size = |dim: usize, asked: Option<u32>| {
        let needed = (piece.extent(&Aff::dim(dim)) / f64::from(SIDE)).ceil() as u32;
        SIDE * asked.unwrap_or(fitting).min(needed).clamp(1, MOST_SLOTS)
    };
    let (rows, lanes) =
        (size(row, options.register_tile.map(|it| it.0)), size(lane, options.register_tile.map(|it| it.1)));
    let term_bytes = bytes(&product.micro_panel) * (rows + PADDING) + bytes(&product.block) * (lanes + PADDING);
    let Some(most) = (MOST_SHARED_BYTES / term_bytes).checked_ilog2() else { return Ok(None) };
    let depth = options.asked_tile_size(sum).unwrap_or(DEPTH).min(1 << most);

    let (mut tiles, mut ordered) = (site.descend(), Vec::new());
    for dim in piece.free_dims().into_iter().filter(|dim| ![row, lane, sum].contains(dim)) {
        if site.group.carries(&along(dim))? {
            ordered.push(dim);
        } else {
            tiles.tile(&along(dim), 1, TilePurpose::Plain, Binding::GpuBlocks)?;
        }
    }
    tiles.tile(&along(row), rows, TilePurpose::Cache, Binding::GpuBlocks)?;
    tiles.tile(&along(lane), lanes, TilePurpose::Cache, Binding::GpuBlocks)?;
    for dim in ordered {
        tiles.tile(&along(dim), 1, TilePurpose::Plain, Binding::Serial)?;
    }
    tiles.tile(&along(sum), depth, TilePurpose::Cache, Binding::Serial)?;

    let mut inside = Vec::new();
    for (nodes, dim) in [(&product.micro_panel, row), (&product.block, lane)] {
        let layout = vec![Axis::Offset { dim: sum, padding: 0 }, Axis::Offset { dim, padding: PADDING }];
        let copy = pack(piece, &mut tiles, nodes, layout, None)?;
        let order = if lies_along(site, nodes, dim) { [sum, dim] } else { [dim, sum] };
        inside.push(part(copy, &order.map(|dim| (dim, ON_THREADS)))?);
    }
    inside.push(part(tiles.part(&[PieceId::FIRST]), &[(sum, Binding::Serial), (row, ON_THREADS), (lane, ON_THREADS)])?);
    let threads = piece.volume() / piece.extent(&Aff::dim(sum));
    Ok(Some(Candidate {
        plan: Plan { steps: tiles.steps, inside },
        cycles: cycles(site.group, threads, 0.0),
        serial: 0.0,
    }))
}

/// Loops along some dimensions of one piece, with a barrier after them.
fn part(mut descent: Descent, loops: &[(usize, Binding)]) -> Result<Part> {
    for (depth, &(dim, binding)) in loops.iter().enumerate() {
        let plain = Tile::plain(descent.group.along(&along(dim)));
        descent.take(Step::Tile(Tile { binding, has_barrier: depth == 0, ..plain }))?;
    }
    Ok(Part { pieces: descent.pieces, plan: Plan { steps: descent.steps, inside: Vec::new() } })
}
