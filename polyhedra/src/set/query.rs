//! Points and optima of a set.

use super::rows::{self, Reader};
use super::{Point, Set};
use crate::engine::{Poly, Region, Row, Scope, Z, hull, lexopt, matrix};
use crate::{Aff, Dim, Error, Int, Name, PwAff, Result, Tuple};

impl Set {
    /// Some point, if there is one.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let set: Set = "[n] -> { [i] : 3i = n and 4 < n < 8 }".parse()?;
    /// let point = set.sample()?.expect("there is one");
    /// assert_eq!((point.params, point.dims), (vec![("n".into(), 6.into())], vec![2.into()]));
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    #[doc(alias = "sample_point")]
    pub fn sample(&self) -> Result<Option<Point>> {
        let scope = Scope::enter();
        for poly in self.polys(&scope).iter() {
            if let Some(point) = poly.point()? {
                let mut values = point[1..poly.first_local()].iter().map(|&value| Int::from(value));
                let params = self.params.iter().cloned().zip(&mut values).collect();
                return Ok(Some(Point { params, dims: values.collect() }));
            }
        }
        Ok(None)
    }

    /// Whether the point `dims` is in the set. `param` must know each parameter that a constraint involves.
    pub fn contains(&self, dims: &[Int], param: &dyn Fn(&Name) -> Option<Int>) -> Result<bool> {
        if dims.len() != self.dims() {
            return Err(Error::mismatch(&self.tuple, Tuple::anonymous(dims.len())));
        }
        let scope = Scope::enter();
        let polys = self.polys(&scope);
        let mut point = self.param_values(&polys, param)?;
        point.extend(dims.iter().map(Z::from));
        for poly in polys.iter() {
            let is_inside = if poly.has_unknowns() {
                poly.intersection(&hull::at_point(&point)).simplified()?.map_or(Ok(false), |rest| rest.has_point())?
            } else {
                poly.holds_at(&poly.extend_point(&point))
            };
            if is_inside {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// [`contains`](Self::contains), for plain numbers.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let triangle: Set = "[n] -> { [i, j] : 0 <= j < i < n }".parse()?;
    /// assert!(triangle.contains_point(&[2, 1], &[("n", 3)])?);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn contains_point(&self, dims: &[i64], params: &[(&str, i64)]) -> Result<bool> {
        self.contains(&dims.iter().map(|&value| value.into()).collect::<Vec<_>>(), &crate::bind(params.iter().copied()))
    }

    /// 1 and the value of each parameter; 0 for one that has none and needs none.
    pub(super) fn param_values(&self, polys: &[Poly], param: &dyn Fn(&Name) -> Option<Int>) -> Result<Row> {
        let mut values = Row::from_slice(&[Z::ONE]);
        for name in self.params.iter() {
            let is_used = |poly: &Poly| {
                [&poly.equalities, &poly.inequalities, &poly.definitions].iter().any(|rows| rows.uses(values.len()))
            };
            match param(name) {
                Some(value) => values.push(Z::from(&value)),
                None if polys.iter().any(is_used) => {
                    return Err(Error::Invalid(format!("the parameter {name} has no value")));
                }
                None => values.push(Z::ZERO),
            }
        }
        Ok(values)
    }

    /// The largest value of `aff` over all points and parameter values; `None` if the set is empty.
    ///
    /// # Errors
    /// [`Error::Unbounded`] if there is no largest.
    ///
    /// # Example
    /// ```
    /// use conure_polyhedra::{Aff, Set};
    /// let set: Set = "{ [x, y] : x, y >= 0 and 3x + 5y <= 14 }".parse()?;
    /// assert_eq!(set.maximum(&(Aff::dim(0) + 2 * Aff::dim(1)))?, Some(5.into()));
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    #[doc(alias("max_val", "dim_max_val"))]
    pub fn maximum(&self, aff: &Aff) -> Result<Option<Int>> {
        let (scope, params) = (Scope::enter(), rows::params_of(&self.params, [aff]));
        let mut best: Option<Z> = None;
        for mut poly in self.aligned(&scope, &params).into_owned() {
            let form = rows::row_of(&mut poly, &params, aff)?;
            if let Some(best) = best {
                poly.inequalities.push(&matrix::signed(&form, Z::ONE, -best - Z::ONE));
            }
            best = best.max(Region::new(poly)?.maximum(&form)?);
        }
        Ok(best.map(Int::from))
    }

    /// The smallest value of `aff`, as for [`maximum`](Self::maximum).
    #[doc(alias("min_val", "dim_min_val"))]
    pub fn minimum(&self, aff: &Aff) -> Result<Option<Int>> {
        Ok(self.maximum(&-aff)?.map(|value| -value))
    }

    /// The points at which the last `outputs` dimensions, times `sign`, are lexicographically least.
    pub(crate) fn optimum(&self, outputs: usize, sign: Z) -> Result<Set> {
        let scope = Scope::enter();
        let mut polys = Vec::new();
        for piece in lexopt::optimum(&self.polys(&scope), outputs, sign)? {
            polys.extend(lexopt::graph(&piece).simplified()?);
        }
        self.rebuild(&scope, self.params.clone(), polys).pruned_if(true).within_limits()
    }

    /// The same optimum, as functions of the first dimensions, which make up `inputs`.
    pub(crate) fn optimum_pieces(&self, inputs: &Tuple, sign: Z) -> Result<Vec<(Set, Vec<Aff>)>> {
        let scope = Scope::enter();
        let mut pieces = Vec::new();
        for mut piece in lexopt::optimum(&self.polys(&scope), self.dims() - inputs.len(), sign)? {
            let reader = Reader::new(&piece, &self.params);
            let values = piece.values.iter().map(|row| reader.aff(row)).collect();
            piece.values.truncate(0);
            let polys = if piece.locals() > 0 { piece.simplified()?.into_iter().collect() } else { vec![piece] };
            pieces.push((Set::build(&scope, inputs.clone(), self.params.clone(), polys).pruned_if(true), values));
        }
        crate::pw_aff::merge_pieces(pieces)
    }

    /// The lexicographically least point, for each value of the parameters.
    ///
    /// # Errors
    /// [`Error::Unbounded`] if there are points but no least one.
    ///
    /// # Example
    /// ```
    /// use conure_polyhedra::Set;
    /// let set: Set = "[n] -> { [i, j] : 2i >= n and j > i }".parse()?;
    /// assert_eq!(set.lexmin()?, "[n] -> { [i = ceil(n/2), i + 1] }".parse()?);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn lexmin(&self) -> Result<Set> {
        self.optimum(self.dims(), Z::ONE)
    }

    /// The lexicographically greatest point, as for [`lexmin`](Self::lexmin).
    pub fn lexmax(&self) -> Result<Set> {
        self.optimum(self.dims(), Z::MINUS_ONE)
    }

    fn dim_optimum(&self, dim: impl Dim, sign: Z) -> Result<PwAff> {
        let alone = self.move_dims(self.tuple.position(dim)?, 1, 0)?.project_out(1, self.dims() - 1)?;
        alone.last_optimum(Tuple::params(), sign)
    }

    /// The optimum of the last dimension, as a function of the others, which make up `inputs`.
    pub(crate) fn last_optimum(&self, inputs: Tuple, sign: Z) -> Result<PwAff> {
        let pieces = self.optimum_pieces(&inputs, sign)?;
        PwAff::from_pieces(inputs, pieces.into_iter().map(|(set, mut values)| (set, values.remove(0))).collect())
    }

    /// The least value of a dimension, as a function of the parameters.
    ///
    /// # Errors
    /// [`Error::Unbounded`] if there are points but no least value.
    pub fn dim_min(&self, dim: impl Dim) -> Result<PwAff> {
        self.dim_optimum(dim, Z::ONE)
    }

    /// The greatest value of a dimension, as for [`dim_min`](Self::dim_min).
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let triangle: Set = "[n] -> { [i, j] : 0 <= j < i < n }".parse()?;
    /// assert_eq!(triangle.dim_max("j")?.to_string(), "[n] -> { [(n - 2)] : n >= 2 }");
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn dim_max(&self, dim: impl Dim) -> Result<PwAff> {
        self.dim_optimum(dim, Z::MINUS_ONE)
    }

    /// `aff` without the dimensions that this set's equalities determine and the floors it fixes.
    pub(crate) fn reduce(&self, aff: &Aff) -> Result<Aff> {
        let (scope, params) = (Scope::enter(), rows::params_of(&self.params, [aff]));
        let [poly] = &self.aligned(&scope, &params)[..] else { return Ok(aff.clone()) };
        let mut poly = poly.clone();
        let row = rows::row_of(&mut poly, &params, aff)?;
        poly.values.push(&row);
        Ok(poly.tidied_nonempty()?.map_or_else(|| aff.clone(), |poly| Reader::new(&poly, &params).aff(&poly.values[0])))
    }
}
