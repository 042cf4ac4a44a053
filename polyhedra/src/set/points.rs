//! Enumerating and counting the points of a bounded set, and its boxes and strides.

use super::Set;
use super::rows::Reader;
use crate::engine::scan::Scanner;
use crate::engine::{Poly, Scope, Z, matrix};
use crate::{Aff, Error, Int, Name, Result, budget};

/// All values of a dimension are `offset` plus a multiple of `step`.
#[doc(alias = "isl_stride_info")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stride {
    /// At least 1, or 0 if the dimension always equals the offset.
    pub step: Int,
    /// An expression in the parameters and the earlier dimensions.
    pub offset: Aff,
}

/// The points of a bounded set, from [`Set::points`]. It ends after an error.
pub struct Points {
    /// The disjoint disjuncts that are left, last first.
    parts: Vec<Set>,
    scanner: Option<Scanner>,
}

impl Iterator for Points {
    type Item = Result<Vec<Int>>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.advance().transpose();
        if matches!(next, Some(Err(_))) {
            (self.parts, self.scanner) = (Vec::new(), None);
        }
        next
    }
}

impl Points {
    fn advance(&mut self) -> Result<Option<Vec<Int>>> {
        loop {
            if let Some(scanner) = &mut self.scanner
                && let Some(point) = scanner.next_point()?
            {
                return Ok(Some(point));
            }
            let Some(part) = self.parts.pop() else { return Ok(None) };
            self.scanner = part.scanner()?;
        }
    }
}

impl Set {
    /// Disjoint disjuncts without parameters or unknowns.
    fn parts_at(&self, param: &dyn Fn(&Name) -> Option<Int>) -> Result<Vec<Set>> {
        let scope = Scope::enter();
        let values = self.param_values(&self.polys(&scope), param)?;
        let fixed =
            self.params.iter().zip(&values[1..]).map(|(name, &value)| Aff::param(name).equals(Int::from(value)));
        let set = self.constrain(fixed)?.project_out_params(&self.params)?.make_disjoint()?;
        let polys = set.explicit(&scope, &[])?.into_owned();
        Ok(set.rebuild(&scope, set.params.clone(), polys).disjuncts())
    }

    fn scanner(&self) -> Result<Option<Scanner>> {
        let scope = Scope::enter();
        self.polys(&scope).first().map_or(Ok(None), Scanner::new)
    }

    /// Each point once, at the parameter values `param`. Within a disjunct the order is lexicographic.
    ///
    /// The iterator yields [`Error::Unbounded`] if there are infinitely many.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let triangle: Set = "[n] -> { [i, j] : 0 <= j < i < n }".parse()?;
    /// let points = triangle.points(&|_| Some(3.into()))?.collect::<Result<Vec<_>, _>>()?;
    /// assert_eq!(format!("{points:?}"), "[[1, 0], [2, 0], [2, 1]]");
    /// assert_eq!(triangle.count(&|_| Some(1000.into()))?, 499_500);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    #[doc(alias = "foreach_point")]
    pub fn points(&self, param: &dyn Fn(&Name) -> Option<Int>) -> Result<Points> {
        Ok(Points { parts: self.parts_at(param)?.into_iter().rev().collect(), scanner: None })
    }

    /// The number of points at the parameter values `param`.
    ///
    /// It takes about the time of [`card`](Self::card) at these values, or of enumeration if that is less.
    pub fn count(&self, param: &dyn Fn(&Name) -> Option<Int>) -> Result<Int> {
        self.parts_at(param)?.iter().map(Set::count_part).sum()
    }

    /// Enumeration is slow for many points and cones are for large coefficients, so the two take turns.
    fn count_part(&self) -> Result<Int> {
        let enumerate = || self.scanner()?.map_or(Ok(Int::ZERO), |mut scanner| scanner.count());
        let by_cones = || Ok(self.card()?.eval(&[], &|_| None)?.numerator());
        let mut steps: u64 = 1 << 14;
        loop {
            for method in [&by_cones as &dyn Fn() -> Result<Int>, &enumerate] {
                match budget::with(steps, method) {
                    Err(Error::Budget) => budget::spend(1)?,
                    result => return result,
                }
            }
            steps = steps.saturating_mul(4);
        }
    }

    /// The smallest box that holds the set, at each value of the parameters. A side is open where the set is
    /// unbounded.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let triangle: Set = "[n] -> { [i, j] : 0 <= j < i <= n }".parse()?;
    /// assert_eq!(triangle.bounding_box()?, "[n] -> { [1:n, 0:n - 1] }".parse()?);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn bounding_box(&self) -> Result<Set> {
        let mut bounds = self.params()?.coalesce()?.placed(self.tuple.clone(), |dim| dim);
        for dim in 0..self.dims() {
            let values = self.move_dims(dim, 1, 0)?.project_out(1, self.dims() - 1)?.insert_dims(0, 1)?;
            for side in [Aff::dim(0).at_least(Aff::dim(1)), Aff::dim(0).at_most(Aff::dim(1))] {
                let reach = values.constrain([side])?.project_out(1, 1)?.coalesce()?;
                bounds = bounds.intersect_at(&reach, dim)?.coalesce()?;
            }
        }
        Ok(bounds)
    }

    /// A stride of dimension `dim` that the set's equalities imply, such as 6 from `3n` for `i mod 2 = n mod 2
    /// and i mod 3 = 0`. The step is 1 if they imply none.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let stride = "{ [1]; [7]; [16] }".parse::<Set>()?.stride(0)?;
    /// assert_eq!((stride.step, stride.offset), (3.into(), 1.into()));
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    #[doc(alias("get_stride_info", "get_stride"))]
    pub fn stride(&self, dim: impl crate::Dim) -> Result<Stride> {
        let dim = self.tuple.position(dim)?;
        let scope = Scope::enter();
        let mut common: Option<Stride> = None;
        for poly in self.polys(&scope).iter() {
            let Some(poly) = poly.clone().tidied()? else { continue };
            let own = self.stride_in(poly, dim)?;
            common = Some(match common {
                None => own,
                Some(known) => {
                    let gap = &known.offset - own.offset;
                    let factors = gap.terms().iter().map(|(_, factor)| factor).chain([gap.constant_term(), &own.step]);
                    Stride { step: factors.fold(known.step, |step, factor| step.gcd(factor)), ..known }
                }
            });
        }
        Ok(common.filter(|stride| stride.step != 1).unwrap_or(Stride { step: Int::ONE, offset: Aff::default() }))
    }

    /// Solves the equalities of a nonempty poly for `dim` and everything after it.
    fn stride_in(&self, mut poly: Poly, dim: usize) -> Result<Stride> {
        let column = 1 + self.params.len() + dim;
        poly.inequalities.truncate(0);
        poly.definitions.entries_mut().fill(Z::ZERO);
        poly.values.push(&matrix::bound(column, Z::ONE, Z::ZERO));
        poly.quantify(poly.first_local() - column);
        let Some(lattice) = poly.simplified()? else { return Ok(Stride { step: Int::ONE, offset: Aff::default() }) };
        let (value, first) = (&lattice.values[0], lattice.first_unknown());
        let step = matrix::content(&value[first..]);
        let reduced = |entry: &Z| if step.is_zero() { *entry } else { entry.floor_mod(step) };
        let offset: Vec<Z> = value[..first].iter().map(reduced).collect();
        Ok(Stride { step: step.into(), offset: Reader::new(&lattice, &self.params).aff(&offset) })
    }
}
