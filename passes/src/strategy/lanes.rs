//! Outer-loop vectorization of nests that are not perfect: many small problems run side by side, one in each lane.
//!
//! A parallel loop that all pieces share is cut into strips. Inside a strip the source's other loops keep their order, and the
//! loop over the strip goes innermost. What the problems keep in scalars and scratch arrays contracts to one strip.

use super::{Context, Draft, Inside, Site, Standing, Strategy};
use crate::Action;
use crate::plan::{Binding, Descent, Group, Piece, PieceId, Result, TilePurpose};
use crate::prepare::Problems;
use conure_polyhedra::Aff;

/// The vectors in a strip: where the problems keep arrays, and where they keep only scalars.
const NARROW_STRIP: u32 = 2;
const WIDE_STRIP: u32 = 16;

/// Those of a batch whose problems are interleaved. Each recurrence then has several chains.
const BATCH_STRIP: u32 = 4;

/// Keeps the source's loops down to the one over `problems`, and cuts that into strips.
pub(crate) fn in_lanes(context: Context, whole: Descent, problems: Problems) -> Result<Draft> {
    let depth = whole.group.depth();
    let loops = |piece: &PieceId| &context.scop.statements[whole.group.pieces[*piece].statement].loops;
    let mut pieces: Vec<PieceId> = whole.group.pieces.keys().collect();
    pieces.sort_by_key(|&piece| whole.group.pieces[piece].statement);
    let mut nests = Vec::new();
    for members in pieces.chunk_by(|a, b| loops(a).get(depth) == loops(b).get(depth)) {
        let mut nest = whole.part(members);
        let along = nest.group.uniform(Aff::dim(depth));
        nests.push(match members.iter().any(|piece| loops(piece).contains(&problems.id)) {
            false => Draft::open(nest),
            true if depth < problems.depth => {
                context.threading().open_loop(&mut nest, &along)?;
                in_lanes(context, nest, problems)?
            }
            true => {
                let width_of = |piece: &Piece| context.model(&nest.group).vector_width([&*piece.body]);
                let width = nest.group.pieces.values().filter_map(width_of).max().unwrap_or(1);
                context.threading().tile(&mut nest, &along, BATCH_STRIP * width, TilePurpose::Plain)?;
                (nest.group.scope.lanes, nest.group.scope.is_cached) = (Some(depth), true);
                Draft::open(nest)
            }
        });
    }
    Ok(Draft::new(whole, Inside::Parts(nests)))
}

/// Cuts the loop into strips.
pub(super) struct OuterLanes;

/// Opens the source's loops inside a strip, down to the perfect nests.
pub(super) struct AroundLanes;

/// The loops of the source that all pieces share.
pub(super) fn common_depth(site: &Site) -> usize {
    let statement = |piece: PieceId| &site.context.scop.statements[site.group.pieces[piece].statement];
    site.group.pieces.keys().map(|piece| statement(piece).common_depth(statement(PieceId::FIRST))).min().unwrap_or(0)
}

fn is_free(group: &Group, dim: usize) -> bool {
    group.pieces.values().any(|piece| piece.free_dims().contains(&dim))
}

impl Strategy for OuterLanes {
    fn name(&self) -> &'static str {
        "outer lanes"
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        let (group, shared) = (site.group, common_depth(site));
        let is_allowed = site.allows(Action::Vectorized) && site.allows(Action::Interchanged);
        let uses_scratch =
            group.pieces.values().flat_map(|piece| piece.stores()).any(|it| !group.arrays[it.array].is_memory());
        let width = site.model().vector_width(group.pieces.values().map(|piece| &*piece.body));
        let is_nest =
            group.depth() == 0 && site.main().dims() > shared && (uses_scratch || group.components().len() == 1);
        let Some(width) = width.filter(|_| is_allowed && is_nest) else { return Ok(Vec::new()) };
        let mut descent = site.descend();
        // The innermost that is parallel once those outside it stand still.
        let mut best = None;
        for dim in (0..shared).filter(|&dim| is_free(group, dim)) {
            let along = group.uniform(Aff::dim(dim));
            if site.main().extent(&Aff::dim(dim)) >= f64::from(width) && !descent.group.carries(&along)? {
                best = Some((descent.clone(), dim));
            }
            site.context.threading().open_loop(&mut descent, &along)?;
        }
        let Some((mut descent, dim)) = best else { return Ok(Vec::new()) };
        let keeps_arrays = group.arrays.values().any(|array| !array.is_memory() && array.dims() > shared.max(dim + 1));
        let strip = width * if keeps_arrays { NARROW_STRIP } else { WIDE_STRIP };
        site.context.threading().tile(&mut descent, &group.uniform(Aff::dim(dim)), strip, TilePurpose::Plain)?;
        (descent.group.scope.lanes, descent.group.scope.is_cached) = (Some(dim), true);
        Ok(vec![Draft::open(descent)])
    }
}

impl Strategy for AroundLanes {
    fn name(&self) -> &'static str {
        "around lanes"
    }

    fn standing(&self) -> Standing {
        Standing::Specialist
    }

    fn propose(&self, site: &Site) -> Result<Vec<Draft>> {
        let (group, shared) = (site.group, common_depth(site));
        let is_perfect = group.pieces.values().all(|piece| piece.dims() == shared);
        let Some(lanes) = group.scope.lanes.filter(|_| !is_perfect) else { return Ok(Vec::new()) };
        for dim in lanes + 1..shared {
            let along = group.uniform(Aff::dim(dim));
            if is_free(group, dim) || group.carries(&along)? {
                let mut descent = site.descend();
                descent.tile(&along, 1, TilePurpose::Plain, Binding::Serial)?;
                return Ok(vec![Draft::open(descent)]);
            }
        }
        Ok(Vec::new())
    }
}
