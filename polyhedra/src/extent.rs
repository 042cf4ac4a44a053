//! How far the outputs of a map reach: their extremes, strides and boxes of fixed size.

use crate::engine::Z;
use crate::{Aff, Dim, Error, Int, Map, MultiAff, PwAff, Result, Set, Stride, Tuple};

/// A box of constant size whose corner moves with the inputs, such as a tile of an array in shared memory.
#[doc(alias = "isl_fixed_box")]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FixedBox {
    /// The least corner.
    pub offset: MultiAff,
    /// The number of values along each dimension.
    pub size: Vec<Int>,
}

impl Map {
    /// The inputs and then one output, as a set.
    fn with_one_output(&self, dim: impl Dim) -> Result<Set> {
        let ((inputs, outputs), dim) = (self.lengths(), self.range_tuple().position(dim)?);
        self.as_set().move_dims(inputs + dim, 1, inputs)?.project_out(inputs + 1, outputs - 1)
    }

    /// The least value of an output, as a function of the inputs.
    ///
    /// # Errors
    /// [`Error::Unbounded`] if an input has outputs but no least value.
    pub fn dim_min(&self, dim: impl Dim) -> Result<PwAff> {
        self.with_one_output(dim)?.last_optimum(self.domain_tuple().clone(), Z::ONE)
    }

    /// The greatest value of an output, as for [`dim_min`](Self::dim_min).
    pub fn dim_max(&self, dim: impl Dim) -> Result<PwAff> {
        self.with_one_output(dim)?.last_optimum(self.domain_tuple().clone(), Z::MINUS_ONE)
    }

    /// [`Set::stride`] of an output. The offset is an expression in the parameters and the inputs.
    #[doc(alias = "get_range_stride_info")]
    pub fn range_stride(&self, dim: impl Dim) -> Result<Stride> {
        self.with_one_output(dim)?.stride(self.lengths().0)
    }

    /// A box of fixed size that holds the outputs of each input, if one is found. Each side starts at the lower bound
    /// of the simple hull that makes it shortest.
    ///
    /// ```
    /// use conure_polyhedra::Map;
    /// let reads: Map = "[n] -> { Tile[t] -> A[i] : 32t - 1 <= i <= 32t + 32 and 0 <= i < n }".parse()?;
    /// let shared = reads.range_fixed_box()?.expect("a tile has a bounded footprint");
    /// assert_eq!(shared.offset.to_string(), "{ Tile[t] -> A[(32t - 1)] }");
    /// assert_eq!(shared.size, [34]);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    #[doc(alias = "get_range_simple_fixed_box_hull")]
    pub fn range_fixed_box(&self) -> Result<Option<FixedBox>> {
        let (mut offsets, mut size) = (Vec::new(), Vec::new());
        for dim in 0..self.lengths().1 {
            let Some((length, offset)) = shortest_side(&self.with_one_output(dim)?)? else { return Ok(None) };
            offsets.push(offset);
            size.push(length);
        }
        Ok(Some(FixedBox {
            offset: MultiAff::new(self.domain_tuple().clone(), self.range_tuple().clone(), offsets)?,
            size,
        }))
    }
}

impl Set {
    /// [`Map::range_fixed_box`] for a set: the corner depends on the parameters alone.
    #[doc(alias = "get_simple_fixed_box_hull")]
    pub fn fixed_box(&self) -> Result<Option<FixedBox>> {
        Map::from_flat(self, Tuple::params(), self.tuple().clone())?.range_fixed_box()
    }
}

/// The length and the start of an interval that holds the last dimension of `set`.
fn shortest_side(set: &Set) -> Result<Option<(Int, Aff)>> {
    let last = set.dims() - 1;
    let mut best: Option<(Int, Aff)> = None;
    for constraint in set.simple_hull()?.constraints()?.concat() {
        let factor = constraint.aff.coefficient(last);
        if factor.is_zero() || (factor.is_negative() && !constraint.is_equality) {
            continue;
        }
        // The least value at which `factor * x + rest` reaches zero.
        let start = -(&constraint.aff - Aff::dim(last) * &factor).floor_div(&factor);
        let length = match set.maximum(&(Aff::dim(last) - &start + 1)) {
            Err(Error::Unbounded) => continue,
            length => length?.unwrap_or_default(),
        };
        if best.as_ref().is_none_or(|(shortest, _)| length < *shortest) {
            best = Some((length, start));
        }
    }
    Ok(best)
}
