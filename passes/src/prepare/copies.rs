//! Scratch arrays that stand for the elements of another array.

use super::scalars::{bound, scratch_alignment};
use crate::edit;
use conure_polyhedra::{Aff, Map, Result, Set, Tuple};
use conure_scop_model::op::Type;
use conure_scop_model::{Access, Array, ArrayId, Scop, Storage};

/// The least and the greatest value of each subscript, by the parameters.
pub(super) type Bounds = Vec<(Aff, Aff)>;

/// The bounds of a set of elements, if they are simple.
pub(super) fn bounds(elements: &Set, context: &Set) -> Result<Option<Bounds>> {
    let of_dim = |dim| {
        let values = Map::from_affs(elements, Tuple::anonymous(1), &[Aff::dim(dim)])?.range()?;
        Ok(bound(&values, context, 1)?.zip(bound(&values, context, -1)?))
    };
    (0..elements.dims()).map(of_dim).collect()
}

/// A scratch array whose subscripts lie within bounds.
pub(super) struct Copies {
    array: ArrayId,
    ty: Type,
    bounds: Bounds,
}

impl Copies {
    /// Adds one for elements of `source`, under that name with a `suffix`.
    pub fn add(scop: &mut Scop, source: ArrayId, suffix: &str, bounds: Bounds) -> Copies {
        let (ty, name) = (scop.arrays[source].element, format!("{}_{suffix}", scop.arrays[source].name));
        let storage = Storage::Scratch { extents: bounds.iter().map(|(lower, upper)| upper - lower + 1).collect() };
        let array = scop.arrays.push(Array { name: edit::fresh_name(scop, &name).into(), element: ty, storage });
        Copies { array, ty, bounds }
    }

    pub fn at(&self, subscripts: impl IntoIterator<Item = Aff>) -> Access {
        let shifted = subscripts.into_iter().zip(&self.bounds).map(|(subscript, (lower, _))| subscript - lower);
        Access::new(self.array, shifted, scratch_alignment(self.ty))
    }
}
