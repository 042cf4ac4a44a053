//! Asks for the data that a tile will soon need. The hardware follows a stream only within a page.

use super::Result;
use super::blocks::{cell_pointer, split_subscripts};
use super::frame::Frame;
use crate::ffi::Value;
use conure_scop_model::NodeKind;
use conure_scop_model::program::Tile;
use indexmap::IndexSet;

const CACHE_LINE: i64 = 64;
/// How many bytes ahead.
const DISTANCE: i64 = 1024;

impl Frame<'_> {
    /// Asks for the cells that the next tile along the lanes will hold in registers.
    pub fn prefetch_held(&self, tile: &Tile, dims: &[Value]) -> Result<()> {
        let (shape, row) = (tile.shape, dims.len());
        for held in tile.held.iter().filter(|held| tile.streams.contains(&held.access.array)) {
            let Some(step) = self.step(&held.access, row + 1).filter(|step| (1..CACHE_LINE).contains(step)) else {
                continue;
            };
            let bytes = step * i64::from(shape.lanes());
            for own in 0..if self.step(&held.access, row) == Some(0) { 1 } else { shape.rows } {
                let pointer = cell_pointer(self, &held.access, held.ty, dims, [own, 0])?;
                // The line in which the next tile starts is here already, unless this one ends with a line.
                for line in (bytes..2 * bytes).rev().step_by(CACHE_LINE as usize) {
                    self.b.prefetch(self.b.offset(pointer, self.b.i64(line)));
                }
            }
        }
        Ok(())
    }

    /// Emits the hints of one iteration of a full tile, whose counters are `dims`.
    pub fn prefetch(&self, tile: &Tile, dims: &[Value]) -> Result<()> {
        let (scop, shape, row) = (self.unit.scop, tile.shape, dims.len());
        for node in tile.parts.iter().flat_map(|part| scop.statements[part.statement].body.values()) {
            if let NodeKind::Prefetch(access) = &node.kind {
                self.b.prefetch(cell_pointer(self, access, scop.arrays[access.array].element, dims, [0, 0])?);
            }
        }
        let mut families = IndexSet::new();
        let accesses = tile.parts.iter().flat_map(|part| scop.statements[part.statement].accesses());
        for (_, access) in accesses.filter(|(_, access)| tile.streams.contains(&access.array)) {
            let step = self.step(access, row - 1).filter(|step| (1..=DISTANCE).contains(&step.abs()));
            let Some((step, (rest, _))) = step.zip(split_subscripts(access, row)) else { continue };
            // Rows that all iterations share stay in cache.
            let is_far = |dim| self.step(access, dim).is_none_or(|step| step.abs() >= CACHE_LINE);
            let [rows, lanes] =
                [(row, shape.rows), (row + 1, shape.lanes())].map(|(dim, count)| if is_far(dim) { count } else { 1 });
            if (shape.rows > 1 && rows * lanes == 1) || !families.insert((access.array, rest)) {
                continue;
            }
            for place in (0..rows).flat_map(|own| (0..lanes).map(move |lane| [own, lane])) {
                let pointer = cell_pointer(self, access, scop.arrays[access.array].element, dims, place)?;
                for line in (0..step.abs()).step_by(CACHE_LINE as usize) {
                    self.b.prefetch(self.b.offset(pointer, self.b.i64((DISTANCE + line) * step.signum())));
                }
            }
        }
        Ok(())
    }
}
