//! The elements of the user's memory that a SCoP may write.

use super::{Access, ArrayId, Loop, Scop, Statement, Subscript};
use crate::program::Code;
use crate::{Body, Index};
use conure_polyhedra::{Aff, Result, Set};
use indexmap::IndexMap;

/// Loops that visit each element of one array that may be written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Written {
    /// Its subscripts are the arguments of each call in the loops.
    pub element: Access,
    /// They hold no register tile.
    pub code: Code,
}

impl Scop {
    /// One for each array that it stores to. It fails if data choose an element without bounds.
    pub fn written(&self) -> Result<Vec<Written>> {
        let mut sets = IndexMap::<ArrayId, Set>::new();
        for (place, access) in self.accesses() {
            let array = &self.arrays[access.array];
            if self[place].is_store() && array.is_memory() {
                let elements = self.statements[place.statement].elements(access, array)?.range()?;
                let known = sets.entry(access.array).or_insert_with(|| Set::empty(array.tuple()));
                *known = known.union(&elements.intersect_params(&self.context)?)?.coalesce()?;
            }
        }
        let visit = |(array, domain): (ArrayId, Set)| {
            let mut visits = Scop { statements: Vec::new(), ..self.clone() };
            let loops = (0..domain.dims()).map(|_| visits.loops.push(Loop::default())).collect();
            let subscripts = (0..domain.dims()).map(|dim| Subscript::Index(Index::from(Aff::dim(dim)))).collect();
            visits.statements.push(Statement { domain, loops, body: Body::new() });
            Ok(Written { element: Access { array, subscripts, span: 1, align: 1 }, code: visits.program()? })
        };
        sets.into_iter().map(visit).collect()
    }
}
