//! Loads each stretch of an array once per full tile, where a stencil reads it at several offsets.
//!
//! A vector that is as wide as a cache line nearly always straddles two, and so costs two loads. With
//! two vectors of eight lanes, `A[j - 1]`, `A[j]` and `A[j + 1]` span the cells from -1 to 16. Three
//! vectors cover those, starting at -1, 7 and 9, and shuffles give the other three.

use super::Result;
use super::blocks::{cell_pointer, split_subscripts};
use super::frame::Frame;
use super::memory::Address;
use crate::ffi::Value;
use conure_scop_model::op::Type;
use conure_scop_model::program::Tile;
use conure_scop_model::{Access, RegisterTile};
use indexmap::{IndexMap, IndexSet};

/// The accesses whose subscripts differ only by constants, and all those constants but the last.
type Line = (usize, Vec<i64>);

/// A load in one row of the tile.
#[derive(Clone, Copy)]
struct Read<'t> {
    access: &'t Access,
    ty: Type,
    row: u32,
    /// The constant of its last subscript.
    offset: i64,
}

/// The vectors that one iteration of a full tile has loaded.
pub(super) struct Windows<'t> {
    shape: RegisterTile,
    /// The counters outside the row and lane.
    dims: Vec<Value>,
    lines: IndexMap<Line, Vec<Read<'t>>>,
    /// By line and first cell.
    loaded: IndexMap<(usize, i64), Value>,
}

impl<'t> Windows<'t> {
    pub fn new(frame: &Frame<'t>, tile: &Tile, dims: &[Value]) -> Windows<'t> {
        let (scop, mut families, mut lines) = (frame.unit.scop, IndexSet::new(), IndexMap::<_, Vec<_>>::new());
        for node in tile.unchanged.iter().map(|&(statement, id)| &scop.statements[statement].body[id]) {
            let is_rising = |access: &&Access| frame.step(access, dims.len() + 1) == Some(node.ty.bytes().into());
            let Some(access) = node.access().filter(is_rising).filter(|_| tile.shape.width > 1) else { continue };
            let Some((rest, offsets)) = split_subscripts(access, dims.len()) else { continue };
            let (family, _) = families.insert_full((access.array, node.ty, rest));
            for row in (0..tile.shape.rows).filter(|_| offsets.last().is_some_and(|&[.., by_lane]| by_lane == 1)) {
                let mut line: Vec<i64> =
                    offsets.iter().map(|[first, by_row, _]| first + by_row * i64::from(row)).collect();
                let offset = line.pop().unwrap_or(0);
                lines.entry((family, line)).or_default().push(Read { access, ty: node.ty, row, offset });
            }
        }
        lines.values_mut().for_each(|reads| reads.sort_by_key(|read| read.offset));
        Windows { shape: tile.shape, dims: dims.to_vec(), lines, loaded: IndexMap::new() }
    }

    /// The value of a load in one vector of one row, if it is on one of the lines.
    pub fn read(&mut self, frame: &Frame, access: &Access, row: u32, vector: u32) -> Result<Option<Value>> {
        let is_wanted = |read: &&Read| std::ptr::eq(read.access, access) && read.row == row;
        let found = |(line, reads): (usize, &Vec<Read<'t>>)| {
            Some((line, *reads.iter().find(is_wanted)?, *reads.first()?, *reads.last()?))
        };
        let Some((line, read, lowest, highest)) = self.lines.values().enumerate().find_map(found) else {
            return Ok(None);
        };
        let (width, is_last) = (i64::from(self.shape.width), vector + 1 == self.shape.vectors);
        let shift = read.offset - lowest.offset;
        let is_end = shift == 0 || (is_last && read.offset == highest.offset);
        if is_end || !self.shape.shuffles_neighbours(read.ty) || highest.offset - lowest.offset > width {
            return self.load(frame, line, read, vector).map(Some);
        }
        let first = self.load(frame, line, lowest, vector)?;
        let (second, start) = match is_last {
            true => (self.load(frame, line, highest, vector)?, highest.offset - lowest.offset),
            false => (self.load(frame, line, lowest, vector + 1)?, width),
        };
        let lanes = (shift..shift + width).map(|cell| if cell < width { cell } else { width + cell - start });
        Ok(Some(frame.b.shuffle_pair(first, second, lanes.map(|lane| lane as u32))))
    }

    fn load(&mut self, frame: &Frame, line: usize, read: Read, vector: u32) -> Result<Value> {
        let lane = vector * self.shape.width;
        let key = (line, read.offset + i64::from(lane));
        if let Some(&value) = self.loaded.get(&key) {
            return Ok(value);
        }
        let address = Address::Rising(cell_pointer(frame, read.access, read.ty, &self.dims, [read.row, lane])?);
        let value = frame.load(read.access, frame.ty(read.ty)?, address, self.shape.width, None);
        self.loaded.insert(key, value);
        Ok(value)
    }
}
