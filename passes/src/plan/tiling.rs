//! Cache tiles for bands: those that the user asks for, and blocks for nests that jump through memory.
//!
//! Tiles that depend on each other run on threads as a pipeline: each thread takes a row of tiles, and stays
//! behind the one with the row before.

use super::Planner;
use super::baseline::is_time;
use super::cost::{MEMORY_BANDWIDTH, Step};
use super::footprint::{self, Footprint};
use super::group::{Direction, Group, Piece, Row, counter, linear_part};
use super::nest::Nest;
use super::roles::Roles;
use super::tree::{Descent, Plan};
use crate::Action;
use conure_polyhedra::{Aff, Result};
use conure_scop_model::{ArrayId, Body, LoopKind, NodeId};
use indexmap::{IndexMap, IndexSet};

/// What the short rows of blocks cost, as the hardware prefetches them badly.
const SHORT_ROWS: f64 = 1.2;
/// The instances from which a pipeline inside another loop makes up for its start and end.
const MIN_PIPELINE: f64 = 1e7;
/// The side of a tile whose data need not fit in cache.
const BLOCK: u32 = 32;
/// The longest side of a block.
const MAX_SIDE: u32 = 256;
/// The rows and columns of a tile whose only purpose is a pipeline.
const PIPELINE_TILE: [u32; 2] = [128, 1024];

impl Group {
    /// Remembers the band that the group is being tiled in, whose rows stay legal inside.
    pub(super) fn inherit(&mut self, band: &[Row]) {
        for (index, piece) in self.pieces.iter_mut().enumerate() {
            piece.band = band.iter().map(|row| row[index].clone()).collect();
        }
    }

    fn carries_all(&self, rows: &[Row]) -> Result<bool> {
        rows.iter().try_fold(true, |all, row| Ok(all && self.carries(row)?))
    }

    /// The bytes of one cell of each array that the group moves through.
    pub(super) fn bytes_per_point(&self) -> u32 {
        let mut arrays = IndexMap::new();
        for piece in &self.pieces {
            let moving = piece
                .body
                .iter()
                .filter(|(_, node)| node.indices().flat_map(|index| index.affs()).any(|aff| piece.moves(aff)));
            arrays.extend(
                moving.filter_map(|(_, node)| Some((node.access()?.array, node.moved_type(&piece.body).bytes()))),
            );
        }
        arrays.values().sum::<u32>().max(1)
    }
}

/// The dimension that `row` follows, if no subscript of the piece does: a time loop.
fn time_dim(piece: &Piece, row: &Aff) -> Option<usize> {
    let row = linear_part(&piece.reduce(row));
    let dim = piece.free_dims().into_iter().find(|&dim| row == Aff::dim(dim))?;
    is_time(&piece.body, dim).then_some(dim)
}

impl Planner<'_> {
    /// Tiles a band if the user asks for it, or it crosses time.
    pub(super) fn tiled(&self, group: &Group, band: &[Row]) -> Result<Option<Plan>> {
        let main = group.heaviest();
        let piece = &group.pieces[main];
        if group.scope.is_cached || band.len() < 2 || !self.options.allows(Action::Tiled) {
            return Ok(None);
        } else if self.options.asked_tile_size(0).is_some() {
            let outer = band.iter().enumerate().filter_map(|(at, row)| Some((row, self.options.asked_tile_size(at)?)));
            let inner = band.iter().zip(self.options.inner_tile_sizes.iter().copied()).filter(|&(_, size)| size > 1);
            let tiles: Vec<_> = outer.chain(inner).collect();
            return self.in_tiles(group, band, &tiles, 1.0).map(Some);
        }
        match time_dim(piece, &band[0][main]).filter(|_| band.len() == piece.free_dims().len()) {
            Some(time) => self.time_tiled(group, band, time),
            None => Ok(None),
        }
    }

    /// Finds work for threads in a band with no parallel row, unless it is a stencil or holds a product.
    pub(super) fn serial_band(&self, group: &Group, band: &[Row]) -> Result<Option<Plan>> {
        let main = group.heaviest();
        let piece = &group.pieces[main];
        let is_free = self.options.asked_tile_size(0).is_none() && self.options.allows(Action::Tiled);
        if !is_free
            || group.scope.is_cached
            || group.scope.bulk_splits > 0
            || band.len() < 2
            || !self.descend(group).wants_threads()
            || time_dim(piece, &band[0][main]).is_some()
            || (band.len() > 2 && self.as_product(piece).is_some())
            || !group.carries_all(band)?
        {
            return Ok(None);
        }
        if let Some(plan) = self.split_along(group, &band[0], &[])? {
            return Ok(Some(plan));
        }
        if group.depth > 0 && piece.volume() < MIN_PIPELINE {
            return Ok(None);
        } else if piece.free_dims().len() == 2 {
            return self
                .in_tiles(group, band, &[(&band[0], PIPELINE_TILE[0]), (&band[1], PIPELINE_TILE[1])], 1.0)
                .map(Some);
        }
        // With a further loop inside, a small tile has enough work, but its data need not fit in cache. It goes over
        // the cache lines at its borders many times, so no thread may work on the next tile.
        let mut descent = self.descend(group);
        descent.pipeline((&band[0], BLOCK), (&band[1], BLOCK), 1)?;
        descent.group.inherit(band);
        Ok(Some(self.finish(descent)?.doing(Action::Tiled)))
    }

    /// Blocks a nest that reuses all its arrays, and in which no order of the loops walks them all contiguously.
    pub(super) fn blocked(&self, nest: &Nest, roles: Roles) -> Result<Option<Plan>> {
        let is_allowed = self.options.allows(Action::Tiled);
        if !is_allowed || nest.group.scope.is_cached || nest.loops.len() < 2 || !nest.has_jumps(roles) {
            return Ok(None);
        }
        let steps: IndexSet<(ArrayId, u32, Vec<Step>)> = self.with_model(|model| {
            let pieces = nest.group.pieces.iter().zip(&nest.directions);
            let nodes = pieces.flat_map(|(piece, own)| piece.body.keys().map(move |id| (&*piece.body, id, own)));
            let describe = |(body, id, own): (&Body, NodeId, &Vec<Direction>)| {
                let access = body[id].access()?;
                let steps = own.iter().map(|direction| model.step(access, Some(direction))).collect();
                Some((access.array, body[id].moved_type(body).bytes(), steps))
            };
            nodes.filter_map(describe).collect()
        });
        let footprint = |(_, element_bytes, steps): &(_, u32, Vec<Step>)| Footprint {
            element_bytes: *element_bytes,
            moves: steps.iter().map(|&step| step != Step::Still).collect(),
        };
        let footprints: Vec<Footprint> = steps.iter().map(footprint).collect();
        // Where each cell of an array is used once, the hardware does better with long rows than with blocks.
        if footprints.iter().any(|footprint| !footprint.moves.contains(&false)) {
            return Ok(None);
        }
        let limits: Vec<u32> = nest.extents.iter().map(|&extent| MAX_SIDE.min(extent as u32)).collect();
        let Some(sides) = footprint::block(&footprints, &limits, self.machine.l2_bytes / 2) else { return Ok(None) };
        let uses = |footprint: &Footprint| -> f64 {
            sides.iter().zip(&footprint.moves).filter(|pair| !*pair.1).map(|pair| f64::from(*pair.0)).product()
        };
        let reuse = footprints.iter().map(uses).fold(f64::INFINITY, f64::min);
        let tiles: Vec<_> = nest.loops.iter().zip(sides.iter().copied()).collect();
        let plan = self.in_tiles(nest.group, &nest.loops, &tiles, reuse)?;
        Ok(Some(Plan { cost: plan.cost * SHORT_ROWS, ..plan }))
    }

    /// Opens loops over `tiles`, as a pipeline if threads have no parallel loop.
    fn in_tiles(&self, group: &Group, band: &[Row], tiles: &[(&Row, u32)], reuse: f64) -> Result<Plan> {
        let mut descent = self.descend(group);
        if let [first, second, others @ ..] = tiles
            && descent.wants_threads()
            && group.carries_all(band)?
        {
            descent.pipeline(*first, *second, 0)?;
            return self.finish_tiles(descent, band, others, reuse);
        }
        self.finish_tiles(descent, band, tiles, reuse)
    }

    /// Opens loops over `tiles`, in that order. A cell that is brought into cache serves `reuse` instances.
    pub(super) fn finish_tiles(
        &self,
        mut descent: Descent,
        band: &[Row],
        tiles: &[(&Row, u32)],
        reuse: f64,
    ) -> Result<Plan> {
        let group = &descent.group;
        let traffic =
            group.pieces[group.heaviest()].weight * f64::from(group.bytes_per_point()) / MEMORY_BANDWIDTH / reuse;
        tiles.iter().try_for_each(|&(row, size)| descent.tile(row, size))?;
        descent.group.scope.is_cached = true;
        descent.group.inherit(band);
        let mut inside = self.plan(&descent.group)?;
        inside.cost += traffic;
        Ok(descent.close(inside).doing(Action::Tiled))
    }
}

impl Descent {
    /// Opens a pipelined loop over tiles, and its loop of stages.
    pub(super) fn pipeline(
        &mut self,
        (row, size): (&Row, u32),
        (stages, stage_size): (&Row, u32),
        gap: u32,
    ) -> Result<()> {
        self.open(row, size, self.pipelined())?;
        self.open(stages, stage_size, LoopKind::Stages { gap })
    }

    /// Opens a loop over the sum of two tile numbers, and one on threads over the first of them (Bondhugula et al.,
    /// "A practical automatic polyhedral parallelizer and locality optimizer", 2008).
    pub(super) fn wavefront(
        &mut self,
        (first, first_size): (&Row, u32),
        (second, second_size): (&Row, u32),
    ) -> Result<()> {
        let (sum, own) = (counter(self.group.depth), counter(self.group.depth + 1));
        self.open_unconstrained(LoopKind::Sequential);
        self.open(first, first_size, self.threaded())?;
        self.group.confine(second, second_size, &(sum - own))
    }
}
