//! Says what a plan has done, in terms of the old loops.

use super::Result;
use super::group::Group;
use super::piece::{Piece, counter_name};
use super::step::{Binding, Cut, RegisterTiling, Step, TilePurpose};
use crate::Action;
use conure_polyhedra::Aff;
use conure_scop_model::{LoopKind, RegisterTile};

/// What happened to the loops around one statement. Loops are named by their old depths.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shape {
    /// The statement of the result that it describes.
    pub part: usize,
    /// The loops in the order in which their counters are settled.
    pub order: Vec<usize>,
    /// For each level of cache tiles, outermost first, the loops that are tiled and their sizes.
    pub tiles: Vec<Vec<(usize, i64)>>,
    /// The loop along the rows of a register tile, and their number.
    pub jam: Option<(usize, u32)>,
    /// The loop along the lanes of vectors, and their number unless LLVM chooses it.
    pub vector: Option<(usize, Option<u32>)>,
    /// The loop whose iterations threads share.
    pub threads: Option<usize>,
    /// Whether it reads operands from packed buffers.
    pub is_packed: bool,
}

impl Shape {
    /// The shape of a settled piece, whose dimensions are `dims` in terms of those of the new statement `part`.
    pub(super) fn of(piece: &Piece, group: &Group, dims: &[Aff], part: usize) -> Shape {
        let depth = group.depth();
        let moved_by = |counter: usize| dims.iter().position(|dim| dim.coefficient(counter).abs() == 1);
        // A skewed loop stands for the innermost of those that it combines.
        let followed = |aff: &Aff| (0..dims.len()).rfind(|&dim| aff.involves_dim(dim));
        let mut shape = Shape { part, is_packed: piece.reads_buffers, ..Shape::default() };
        shape.threads = piece.threaded_along.as_ref().and_then(followed);
        let mut strips = Vec::new();
        if let Some(tile) = register_tile(group) {
            let (row, lane) = (moved_by(depth), moved_by(depth + 1));
            strips.extend([(row, tile.rows), (lane, tile.lanes())]);
            shape.jam = row.zip((tile.rows > 1).then_some(tile.rows));
            shape.vector = lane.zip((tile.width > 1).then_some(Some(tile.lanes())));
        } else if group.loops.last().is_some_and(|open| open.header.kind == LoopKind::Independent) {
            shape.vector = moved_by(depth - 1).map(|dim| (dim, None));
        }

        for dim in 0..dims.len() {
            let along = piece.tilings.iter().filter(|tiling| followed(&tiling.along) == Some(dim));
            let mut sizes: Vec<u32> = Vec::new();
            for size in along.map(|tiling| tiling.size).filter(|&size| !strips.contains(&(Some(dim), size))) {
                if sizes.last().is_none_or(|&outer| size < outer) {
                    sizes.push(size);
                }
            }
            shape.tiles.resize(shape.tiles.len().max(sizes.len()), Vec::new());
            shape.tiles.iter_mut().zip(sizes).for_each(|(level, size)| level.push((dim, size.into())));
        }

        let is_vector = |dim: usize| shape.vector.is_some_and(|(lanes, _)| lanes == dim);
        let mut order: Vec<usize> = (0..dims.len()).collect();
        let is_jammed = |dim: usize| shape.jam.is_some_and(|(rows, _)| rows == dim);
        order.sort_by_key(|&dim| {
            (is_vector(dim), is_jammed(dim), (0..depth).rfind(|&counter| dims[dim].involves_dim(counter)))
        });
        Shape { order, ..shape }
    }
}

fn register_tile(group: &Group) -> Option<RegisterTile> {
    group
        .loops
        .iter()
        .find_map(|open| if let LoopKind::RegisterTile(tile) = open.header.kind { Some(tile) } else { None })
}

/// What a step is about to do to a group. How a copy of operands runs is not worth telling.
pub(super) fn actions_of(step: &Step, group: &Group) -> Result<Vec<Action>> {
    let mut actions = Vec::from_iter(step.binding().is_some_and(Binding::has_threads).then_some(Action::Threaded));
    actions.extend(step.binding().is_some_and(|binding| binding.kind().is_on_gpu()).then_some(Action::Offloaded));
    match step {
        Step::Tile(tile) => match tile.purpose {
            TilePurpose::Plain => {}
            TilePurpose::Cache => actions.push(Action::Tiled),
            TilePurpose::Time => actions.extend([Action::Tiled, Action::TimeTiled]),
            TilePurpose::Fusion => actions.push(Action::Fused),
        },
        Step::Wavefront { .. } => actions.push(Action::Tiled),
        Step::Split { cut: Cut::Convex, .. } => {}
        Step::Split { .. } => actions.push(Action::Split),
        Step::Pack(_) => actions.push(Action::Packed),
        Step::Unroll { .. } => actions.push(Action::Unrolled),
        Step::RegisterTile(_) if group.pieces[group.heaviest()].is_copy => {}
        Step::RegisterTile(tiling) => {
            let is_jammed = tiling.rows.is_some() && tiling.rows.as_ref() != tiling.loops.last();
            actions.extend(is_jammed.then_some(Action::Jammed));
            actions.extend((tiling.shape.width > 1).then_some(Action::Vectorized));
            actions.extend(is_wavefront(tiling, group)?.then_some(Action::Wavefront));
        }
    }
    Ok(actions)
}

/// Whether each lane, or else each row, lags behind the one before along the innermost loop.
fn is_wavefront(tiling: &RegisterTiling, group: &Group) -> Result<bool> {
    let Some((lagging, inner)) = tiling.lanes.as_ref().or(tiling.rows.as_ref()).zip(tiling.loops.last()) else {
        return Ok(false);
    };
    let (at, piece) = (group.heaviest(), &group.pieces[group.heaviest()]);
    let (lagging, inner) = (piece.reduce(&group.hyperplane(lagging)?[at]), piece.reduce(&group.hyperplane(inner)?[at]));
    // A loop that gathers the terms of a sum runs over a window backwards.
    let is_gathering = (0..piece.dims()).any(|dim| inner == -Aff::dim(dim));
    Ok(lagging != inner
        && !is_gathering
        && (0..piece.dims()).any(|dim| lagging.involves_dim(dim) && inner.involves_dim(dim)))
}

/// Whether the innermost loop of a settled group is not the one that its main statement had.
pub(super) fn is_interchanged(group: &Group) -> bool {
    let (piece, innermost) = (&group.pieces[group.heaviest()], group.depth() - 1);
    let is_worth_telling = !piece.is_copy && group.loops[innermost].header.kind != LoopKind::Cold;
    is_worth_telling && piece.solved.last().is_some_and(|last| !last.params().contains(&counter_name(innermost)))
}
