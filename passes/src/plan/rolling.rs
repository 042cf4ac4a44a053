//! How the rows of a temporary share the places of a rolling buffer.

use crate::edit;
use conure_polyhedra::{Aff, Result, Set};
use conure_scop_model::dependence::Dataflow;
use conure_scop_model::{ArrayId, Scop};

#[derive(Clone, Debug)]
pub(crate) struct Rolling {
    /// The subscript that numbers the rows.
    pub dim: usize,
    /// The first place, as a function of the parameters.
    pub first: Aff,
    pub rows: i64,
}

impl Rolling {
    pub fn place(&self, row: &Aff) -> Aff {
        (row - &self.first).modulo(self.rows) + &self.first
    }

    /// Whether an array of the user's can hold its own buffer: it starts with nothing that is read, and each place is stored to.
    pub fn fits_in(&self, scop: &Scop, array: ArrayId) -> Result<bool> {
        let (dataflow, shape) = (Dataflow::new(scop), &scop.arrays[array]);
        let mut stored = Set::empty(shape.tuple());
        for (place, access) in scop.accesses_to(array) {
            if scop[place].is_store() {
                stored = stored.union(&scop.statements[place.statement].elements(access, shape)?.range()?)?;
            } else if !dataflow.sources(place, access)?.initial.intersect_params(&scop.context)?.is_empty()? {
                return Ok(false);
            }
        }
        let mut places = edit::counters(shape.dims());
        places[self.dim] = self.place(&places[self.dim]);
        stored.intersect_params(&scop.context)?.is_subset(&stored.preimage(shape.tuple(), &places)?)
    }
}
