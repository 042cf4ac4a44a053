//! Transposes blocks in registers, where the lanes of an access lie in different rows of an array.
//!
//! Each lane's run of adjacent elements moves as one vector, and shuffles turn those into the tile's rows. Stores are
//! deferred until the iteration ends. Until then a table says which lane of which value holds each element.

use super::geometry::{Geometry, Position};
use crate::ffi::{Builder, Value};
use crate::lower::body::Address;
use crate::lower::error::Result;
use conure_scop_model::RegisterTile;
use conure_scop_model::program::{ElementKey, LaneForm, Transposed};
use indexmap::{IndexMap, IndexSet};

/// The elements that one iteration of a tile has in registers.
pub(super) struct Table<'a> {
    geometry: Geometry<'a>,
    /// The counters outside the row and lane.
    dims: &'a [Value],
    /// A vector and its lane, or a scalar.
    elements: IndexMap<ElementKey, (Value, u32)>,
}

impl<'a> Table<'a> {
    pub fn new(geometry: Geometry<'a>, dims: &'a [Value]) -> Self {
        Table { geometry, dims, elements: IndexMap::new() }
    }

    pub fn clear(&mut self) {
        self.elements.clear();
    }

    /// The tile's lanes that lie in one vector.
    fn lanes(&self, vector: u32) -> std::ops::Range<u32> {
        let width = self.geometry.tile.shape.width;
        vector * width..(vector + 1) * width
    }

    /// Where the run of elements starts that each lane of a vector covers.
    fn runs(&self, block: &Transposed, vector: u32) -> Result<Vec<Address>> {
        let lowest = block.row_at(0, self.geometry.tile.shape.rows);
        let start = |lane| self.geometry.pointer(&block.access, block.ty, self.dims, lowest, lane);
        self.lanes(vector).map(|lane| start(lane).map(Address::contiguous)).collect()
    }

    fn enter(&mut self, block: &Transposed, position: Position, vector: Value) {
        for (in_vector, lane) in (0..).zip(self.lanes(position.vector)) {
            self.elements.insert(block.key(position.row, lane), (vector, in_vector));
        }
    }

    pub fn load_blocks(&mut self) -> Result {
        let (f, memory, tile) = (self.geometry.eval.f, self.geometry.memory(), self.geometry.tile);
        let RegisterTile { rows, vectors, .. } = tile.shape;
        for block in tile.transposed.preloaded.iter().map(|&index| &tile.transposed.accesses[index]) {
            for vector in self.geometry.vectors(vectors) {
                let load = |address| memory.load(&block.access, f.ty(block.ty), address, rows, None);
                let runs: Vec<Value> = self.runs(block, vector)?.into_iter().map(load).collect();
                let every_nth = |first| runs.iter().copied().skip(first).step_by(rows as usize).collect();
                let joined = (0..rows as usize).map(|first| f.b.concatenate(every_nth(first))).collect();
                for (from_lowest, value) in (0..).zip(transpose(&f.b, joined)) {
                    self.enter(block, Position { row: block.row_at(from_lowest, rows), vector }, value);
                }
            }
        }
        Ok(())
    }

    /// The value of the transposed load with this index, in one vector of one row.
    pub fn read(&mut self, index: usize, position: Position) -> Result<Value> {
        let (geometry, block) = (self.geometry, &self.geometry.tile.transposed.accesses[index]);
        for lane in self.lanes(position.vector) {
            let key = block.key(position.row, lane);
            if !self.elements.contains_key(&key) {
                let pointer = geometry.pointer(&block.access, block.ty, self.dims, position.row, lane)?;
                let address = Address { form: LaneForm::Broadcast, pointer };
                let value = geometry.memory().load(&block.access, geometry.eval.f.ty(block.ty), address, 1, None);
                self.elements.insert(key, (value, 0));
            }
        }
        Ok(self.assemble(block, position))
    }

    /// Notes the transposed store with this index, in one vector of one row.
    pub fn write(&mut self, index: usize, position: Position, value: Value) {
        let Geometry { eval, tile, .. } = self.geometry;
        self.enter(&tile.transposed.accesses[index], position, eval.f.b.splat(value, tile.shape.width));
    }

    fn assemble(&self, block: &Transposed, position: Position) -> Value {
        let (f, width) = (self.geometry.eval.f, self.geometry.tile.shape.width);
        let source = |lane| self.elements[&block.key(position.row, lane)];
        let sources: Vec<(Value, u32)> = self.lanes(position.vector).map(source).collect();
        let mut whole = f.ty(block.ty).with_lanes(Some(width)).zero();
        let vectors = sources.iter().map(|&(value, _)| value).filter(|value| value.lanes().is_some());
        for from in vectors.collect::<IndexSet<_>>() {
            let pick = |(lane, &(value, at)): (u32, &(Value, u32))| if value == from { width + at } else { lane };
            whole = f.b.shuffle_pair(whole, from, (0..).zip(&sources).map(pick));
        }
        let scalars = (0..).zip(&sources).filter(|(_, (value, _))| value.lanes().is_none());
        scalars.fold(whole, |whole, (lane, &(value, _))| f.b.with_lane(whole, lane, value))
    }

    /// Writes every stored element back, with its last value.
    pub fn store_blocks(&self) -> Result {
        let (b, tile) = (&self.geometry.eval.f.b, self.geometry.tile);
        let RegisterTile { rows, vectors, .. } = tile.shape;
        for block in tile.transposed.accesses.iter().filter(|block| block.is_store) {
            for vector in 0..vectors {
                let row = |from_lowest| self.assemble(block, Position { row: block.row_at(from_lowest, rows), vector });
                let joined = transpose(b, (0..rows).map(row).collect());
                for (lane, address) in (0..).zip(self.runs(block, vector)?) {
                    let first = lane / rows * rows;
                    let run = b.shuffle(joined[(lane % rows) as usize], first..first + rows);
                    self.geometry.memory().store(&block.access, run, address, rows, None);
                }
            }
        }
        Ok(())
    }
}

/// Transposes each square of `n` vectors by `n` lanes, by swapping ever larger corners.
fn transpose(b: &Builder, mut vectors: Vec<Value>) -> Vec<Value> {
    let (count, lanes) = (vectors.len(), vectors[0].width());
    for side in (0..count.ilog2()).map(|power| 1u32 << power) {
        for upper in (0..count).filter(|index| index & side as usize == 0) {
            let lower = upper + side as usize;
            let (first, second) = (vectors[upper], vectors[lower]);
            let left = (0..lanes).map(|lane| if lane & side == 0 { lane } else { lanes + lane - side });
            let right = (0..lanes).map(|lane| if lane & side == 0 { lane + side } else { lanes + lane });
            (vectors[upper], vectors[lower]) =
                (b.shuffle_pair(first, second, left), b.shuffle_pair(first, second, right));
        }
    }
    vectors
}
