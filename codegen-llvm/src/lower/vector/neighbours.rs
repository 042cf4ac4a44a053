//! Loads each vector of a stencil once per full iteration, and makes those that overlap by shuffles.

use super::geometry::{Geometry, Position};
use crate::ffi::Value;
use crate::lower::body::Address;
use crate::lower::error::Result;
use conure_scop_model::dependence::Place;
use conure_scop_model::program::{Source, VectorKey, VectorLoad};
use indexmap::IndexMap;

/// The vectors that one iteration of a full tile has loaded.
pub(super) struct SharedVectors<'a> {
    geometry: Geometry<'a>,
    /// The counters outside the row and lane.
    dims: &'a [Value],
    loaded: IndexMap<VectorKey, Value>,
}

impl<'a> SharedVectors<'a> {
    pub fn new(geometry: Geometry<'a>, dims: &'a [Value]) -> Self {
        SharedVectors { geometry, dims, loaded: IndexMap::new() }
    }

    /// The value of a load in one vector of one row.
    pub fn read(&mut self, place: Place, position: Position) -> Result<Value> {
        let tile = self.geometry.tile;
        match tile.neighbours.source(tile.shape, place, position.row, position.vector) {
            Source::Loaded(load) => self.load(load),
            Source::Shuffled([first, second], lanes) => {
                let (first, second) = (self.load(first)?, self.load(second)?);
                Ok(self.geometry.eval.f.b.shuffle_pair(first, second, lanes.into_iter()))
            }
        }
    }

    fn load(&mut self, VectorLoad { key, read, first_lane }: VectorLoad) -> Result<Value> {
        if let Some(&value) = self.loaded.get(&key) {
            return Ok(value);
        }
        let Geometry { eval, tile, .. } = self.geometry;
        let node = &eval.scop()[read.place];
        let access = node.access().expect("a neighbour is a load");
        let address = Address::contiguous(self.geometry.pointer(access, node.ty, self.dims, read.row, first_lane)?);
        let value = self.geometry.memory().load(access, eval.f.ty(node.ty), address, tile.shape.width, None);
        self.loaded.insert(key, value);
        Ok(value)
    }
}
