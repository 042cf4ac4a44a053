//! Cache tiles for bands: across time for stencils, and in blocks for nests that jump through memory.
//!
//! Tiles that depend on each other run on threads as a wavefront: with tile numbers `a` and `b`, those
//! with one sum `a + b` are independent (Bondhugula et al., "A practical automatic polyhedral
//! parallelizer and locality optimizer", 2008).

use super::Planner;
use super::baseline::{is_time, unit};
use super::cost::{MEMORY_BANDWIDTH, moved_type};
use super::group::{Group, Piece, Row, counter, linear_part};
use super::nest::Nest;
use super::roles::Roles;
use super::tree::{Descent, Plan};
use crate::Action;
use conure_polyhedra::{Aff, Result};
use conure_scop_model::LoopKind;
use indexmap::IndexMap;

/// The side of a block.
const BLOCK: u32 = 64;
/// The side of a tile whose only purpose is a wavefront.
const WAVEFRONT_TILE: u32 = 256;
/// The bytes of one array that a stencil's tile spans along its innermost dimension.
const STENCIL_ROW_BYTES: u32 = 4096;

impl Group {
    /// Remembers the band that the group is being tiled in, whose rows stay legal inside.
    pub(super) fn inherit(&mut self, band: &[Row]) {
        for (index, piece) in self.pieces.iter_mut().enumerate() {
            piece.band = band.iter().map(|row| row[index].clone()).collect();
        }
    }

    /// The bytes of one cell of each array that the group moves through.
    fn bytes_per_point(&self) -> u32 {
        let mut arrays = IndexMap::new();
        for piece in &self.pieces {
            let moving = piece
                .body
                .iter()
                .filter(|(_, node)| node.indices().flat_map(|index| index.affs()).any(|aff| piece.moves(aff)));
            arrays.extend(
                moving.filter_map(|(id, node)| Some((node.access()?.array, moved_type(&piece.body, id).bytes()))),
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
    /// Tiles a band if the user asks for it, or it crosses time, or threads need it.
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
        } else if band.len() != piece.free_dims().len() {
            return Ok(None);
        } else if let Some(time) = time_dim(piece, &band[0][main]) {
            return self.time_tiled(group, band, time);
        }
        let is_serial = band
            .iter()
            .try_fold(true, |serial, row| Ok::<_, conure_polyhedra::Error>(serial && group.carries(row)?))?;
        if is_serial && group.scope.bulk_splits == 0 && self.descend(group).wants_threads() {
            let tiles: Vec<_> = band[..2].iter().map(|row| (row, WAVEFRONT_TILE)).collect();
            return self.in_tiles(group, band, &tiles, 1.0).map(Some);
        }
        Ok(None)
    }

    /// A stencil's tile spans a few time steps and a long stretch of the innermost dimension. It is
    /// thin along the first dimension of space, down which it moves, so its data stay in cache.
    fn time_tiled(&self, group: &Group, band: &[Row], time: usize) -> Result<Option<Plan>> {
        let main = group.heaviest();
        let (piece, bytes) = (&group.pieces[main], group.bytes_per_point());
        let space: f64 = piece.volume() / piece.extents[time];
        if space * f64::from(bytes) < f64::from(self.machine.l2_bytes) || !self.options.allows(Action::TimeTiled) {
            return Ok(None);
        }
        let cell = piece
            .body
            .iter()
            .find(|(_, node)| node.is_store())
            .map_or(8, |(id, _)| moved_type(&piece.body, id).bytes());
        let length = STENCIL_ROW_BYTES / cell.max(1);
        let (tiles, least_length) = match band {
            [time, line] => (
                vec![(time, 64), (line, (self.machine.l1_bytes / 2 / bytes).next_power_of_two())],
                self.machine.l1_bytes / bytes,
            ),
            [time, first, line] => (vec![(time, 8), (line, length), (first, 8)], 128),
            [time, first, middle @ .., line] => {
                let middle = middle.iter().map(|row| (row, 16));
                ([(time, 4)].into_iter().chain(middle).chain([(line, length), (first, 2)]).collect(), 32)
            }
            _ => return Ok(None),
        };
        let mut plan = self.in_tiles(group, band, &[&tiles[..], &[(&band[0], 1)]].concat(), tiles[0].1.into())?;
        if let Some(needs) = plan.needs.as_mut().filter(|needs| needs.statement == piece.statement) {
            needs.trips.push((unit(piece.solved.len(), piece.solved.len() - 1), least_length));
        }
        Ok(Some(plan.doing(Action::TimeTiled)))
    }

    /// Blocks a nest in which no order of the loops walks all arrays contiguously.
    pub(super) fn blocked(&self, nest: &Nest, roles: Roles) -> Result<Option<Plan>> {
        let is_allowed = self.options.allows(Action::Tiled);
        if !is_allowed || nest.group.scope.is_cached || nest.loops.len() < 2 || !nest.has_jumps(roles) {
            return Ok(None);
        }
        let tiles: Vec<_> = nest.loops.iter().map(|row| (row, BLOCK)).collect();
        let reuse = if nest.loops.len() > 2 { BLOCK.into() } else { 1.0 };
        self.in_tiles(nest.group, &nest.loops, &tiles, reuse).map(Some)
    }

    /// Opens loops over `tiles`, in that order. A cell that is brought into cache serves `reuse` instances.
    fn in_tiles(&self, group: &Group, band: &[Row], tiles: &[(&Row, u32)], reuse: f64) -> Result<Plan> {
        let mut descent = self.descend(group);
        let mut rest = tiles;
        if let [first, second, others @ ..] = tiles
            && descent.wants_threads()
            && band
                .iter()
                .try_fold(true, |serial, row| Ok::<_, conure_polyhedra::Error>(serial && group.carries(row)?))?
        {
            descent.wavefront(*first, *second)?;
            rest = others;
        }
        rest.iter().try_for_each(|&(row, size)| descent.tile(row, size))?;
        descent.group.scope.is_cached = true;
        descent.group.inherit(band);
        let traffic =
            group.pieces[group.heaviest()].weight * f64::from(group.bytes_per_point()) / MEMORY_BANDWIDTH / reuse;
        let mut inside = self.plan(&descent.group)?;
        inside.cost += traffic;
        Ok(descent.close(inside).doing(Action::Tiled))
    }
}

impl Descent {
    /// Opens a loop over the sum of two tile numbers, and one on threads over the first of them.
    fn wavefront(&mut self, (first, first_size): (&Row, u32), (second, second_size): (&Row, u32)) -> Result<()> {
        let (sum, own) = (counter(self.group.depth), counter(self.group.depth + 1));
        self.open_unconstrained(LoopKind::Sequential);
        self.open(first, first_size, self.threaded())?;
        self.group.confine(second, second_size, &(sum - own))
    }
}
