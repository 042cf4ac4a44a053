//! A kernel with a thread for each iteration of a group's independent loops. Neighbouring threads take neighbouring elements.

use super::{Candidate, cycles, in_one_thread};
use crate::plan::{Binding, Direction, Hyperplane, Piece, Result, TilePurpose};
use crate::strategy::Site;
use crate::target::Stride;
use crate::target::gpu::SECTOR_BYTES;
use conure_polyhedra::Aff;
use conure_scop_model::device::{MOST_THREADS, WARP};

/// The threads of a block with only one loop. Smaller blocks spread a short loop over more of the device.
const LINE: u32 = 64;

/// The step in a piece's dimensions along a function.
fn direction(piece: &Piece, along: &Aff) -> Option<Direction> {
    let dim = piece.free_dims().into_iter().rfind(|&dim| piece.reduce(along).involves_dim(dim))?;
    piece.solved.iter().map(|value| value.coefficient(dim).to_i64()).collect()
}

/// The bytes that an instance of the main piece moves, if neighbouring threads run along a hyperplane.
fn bytes(site: &Site, lanes: &Hyperplane) -> f64 {
    let (piece, direction) = (site.main(), direction(site.main(), &lanes[site.group.heaviest()]));
    let each = |access| match site.model().stride(&piece.body, access, direction.as_ref()) {
        Stride::Still => 0.0,
        Stride::Far => SECTOR_BYTES,
        _ => site.group.arrays[access.array].element.bytes().into(),
    };
    piece.accesses().map(each).sum()
}

pub(super) fn kernel(site: &Site, independent: &[&Hyperplane]) -> Result<Option<Candidate>> {
    let extent = |hyperplane: &Hyperplane| site.main().extent(&hyperplane[site.group.heaviest()]);
    let fitting = |hyperplane, most: u32| (extent(hyperplane) as u32).clamp(1, most).next_power_of_two();
    // The inner loops come last.
    let mut loops = independent.to_vec();
    loops.sort_by(|a, b| bytes(site, b).total_cmp(&bytes(site, a)));
    let (&lanes, outer) = loops.split_last().expect("a kernel has an independent loop");
    let mut tiles = vec![(lanes, fitting(lanes, if outer.is_empty() { LINE } else { WARP }))];
    for &hyperplane in outer.iter().rev() {
        let room = MOST_THREADS / tiles.iter().map(|tile| tile.1).product::<u32>();
        tiles.insert(0, (hyperplane, fitting(hyperplane, room)));
    }

    let mut descent = site.descend();
    for &(hyperplane, size) in &tiles {
        descent.tile(hyperplane, size, TilePurpose::Plain, Binding::GpuBlocks)?;
    }
    for &(hyperplane, count) in tiles.iter().filter(|tile| tile.1 > 1) {
        descent.tile(hyperplane, 1, TilePurpose::Plain, Binding::GpuThreads { count })?;
    }
    let threads = independent.iter().map(|hyperplane| extent(hyperplane)).product();
    let cycles = cycles(site.group, threads, bytes(site, lanes) / site.main().body.len() as f64);
    Ok(in_one_thread(site.context, &descent.group)?.map(|inner| Candidate {
        cycles,
        serial: 0.0,
        ..inner.after(descent)
    }))
}
