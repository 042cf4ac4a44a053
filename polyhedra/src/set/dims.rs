//! Constraints on single dimensions, and questions about them.

use super::Set;
use crate::engine::{Poly, Region, Scope, Z, matrix};
use crate::{Aff, Atom, Constraint, Dim, Int, Map, Result, Tuple};

fn uses(poly: &Poly, column: usize) -> bool {
    [&poly.equalities, &poly.inequalities, &poly.definitions].iter().any(|rows| rows.uses(column))
}

impl Set {
    /// The points at which a dimension is `value`.
    #[doc(alias("fix_si", "fix_val"))]
    pub fn fix_dim(&self, dim: impl Dim, value: impl Into<Int>) -> Result<Set> {
        self.constrain([self.tuple.dim(dim)?.equals(value.into())])
    }

    /// The points at which a dimension is at least `bound`.
    ///
    /// ```
    /// use conure_polyhedra::{Aff, Set};
    /// let plane: Set = "{ [i, j] }".parse()?;
    /// let triangle = plane.lower_bound("j", 0)?.order_lt("j", "i")?.upper_bound("i", Aff::param("n"))?;
    /// assert_eq!(triangle, "[n] -> { [i, j] : 0 <= j < i <= n }".parse::<Set>()?);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    #[doc(alias("lower_bound_si", "lower_bound_val"))]
    pub fn lower_bound(&self, dim: impl Dim, bound: impl Into<Aff>) -> Result<Set> {
        self.constrain([self.tuple.dim(dim)?.at_least(bound)])
    }

    /// The points at which a dimension is at most `bound`.
    #[doc(alias("upper_bound_si", "upper_bound_val"))]
    pub fn upper_bound(&self, dim: impl Dim, bound: impl Into<Aff>) -> Result<Set> {
        self.constrain([self.tuple.dim(dim)?.at_most(bound)])
    }

    /// The points at which two dimensions are equal.
    pub fn equate(&self, first: impl Dim, second: impl Dim) -> Result<Set> {
        self.constrain([self.tuple.dim(first)?.equals(self.tuple.dim(second)?)])
    }

    /// The points at which dimension `first` is less than dimension `second`.
    #[doc(alias = "order_gt")]
    pub fn order_lt(&self, first: impl Dim, second: impl Dim) -> Result<Set> {
        self.constrain([self.tuple.dim(first)?.less_than(self.tuple.dim(second)?)])
    }

    /// The points at which dimension `first` is at most dimension `second`.
    #[doc(alias = "order_ge")]
    pub fn order_le(&self, first: impl Dim, second: impl Dim) -> Result<Set> {
        self.constrain([self.tuple.dim(first)?.at_most(self.tuple.dim(second)?)])
    }

    /// Whether a constraint, as it is stored, mentions one of `dims`.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let set: Set = "[m, n] -> { [i, j] : 0 <= i < n }".parse()?;
    /// assert!(set.involves_dims(["i"])? && !set.involves_dims(["j"])? && !set.involves_param("m"));
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn involves_dims(&self, dims: impl IntoIterator<Item: Dim>) -> Result<bool> {
        let columns = self.tuple.marks(dims)?.into_iter().zip(1 + self.params.len()..);
        Ok(columns.filter(|marked| marked.0).any(|(_, column)| self.body.polys.iter().any(|poly| uses(poly, column))))
    }

    /// Whether a constraint, as it is stored, mentions the parameter `name`.
    pub fn involves_param(&self, name: &str) -> bool {
        let position = self.params.iter().position(|known| **known == *name);
        position.is_some_and(|position| self.body.polys.iter().any(|poly| uses(poly, 1 + position)))
    }

    /// A superset: the set without the constraints that mention one of `dims`.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let set: Set = "{ [i, j] : i <= 9 and 0 <= j <= i }".parse()?;
    /// assert_eq!(set.drop_constraints_involving(["j"])?.to_string(), "{ [i, j] : i <= 9 }");
    /// assert_eq!(set.drop_constraints_not_involving(["j"])?.to_string(), "{ [i, j] : 0 <= j <= i }");
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    #[doc(alias = "drop_constraints_involving_dims")]
    pub fn drop_constraints_involving(&self, dims: impl IntoIterator<Item: Dim>) -> Result<Set> {
        self.drop_constraints(&self.tuple.marks(dims)?, true)
    }

    /// A superset: the set with only the constraints that mention one of `dims`.
    #[doc(alias = "drop_constraints_not_involving_dims")]
    pub fn drop_constraints_not_involving(&self, dims: impl IntoIterator<Item: Dim>) -> Result<Set> {
        self.drop_constraints(&self.tuple.marks(dims)?, false)
    }

    fn drop_constraints(&self, marks: &[bool], drops_marked: bool) -> Result<Set> {
        let is_marked = |constraint: &Constraint| {
            let mut is_marked = false;
            constraint.aff.for_each_variable(&mut |atom| is_marked |= matches!(atom, Atom::Dim(dim) if marks[*dim]));
            is_marked
        };
        let mut disjuncts = self.constraints()?;
        disjuncts.iter_mut().for_each(|constraints| constraints.retain(|c| is_marked(c) != drops_marked));
        Set::from_disjuncts(self.tuple.clone(), &self.params, &disjuncts)
    }

    /// Whether each of `forms`, rows over the parameters and dimensions, has a maximum at each parameter value.
    fn are_bounded(&self, forms: &[matrix::Row]) -> Result<bool> {
        let scope = Scope::enter();
        for poly in self.polys(&scope).iter() {
            // The directions in which the disjunct has no end, with the parameters held still.
            let mut cone = poly.clone();
            (cone.first_local()..cone.first_unknown()).for_each(|column| cone.forget(column));
            cone.for_each_row(|row| row[..=self.params.len()].fill(Z::ZERO));
            let mut cone = Region::new(cone)?;
            for form in forms {
                if cone.tableau.maximize(form, Z::ONE)?.is_none() {
                    if poly.has_point()? {
                        return Ok(false);
                    }
                    break;
                }
            }
        }
        Ok(true)
    }

    fn side(&self, dim: usize, sign: Z) -> matrix::Row {
        matrix::bound(1 + self.params.len() + dim, sign, Z::ZERO)
    }

    /// Whether a dimension is bounded from below, at each value of the parameters.
    #[doc(alias("dim_has_lower_bound", "dim_has_any_lower_bound"))]
    pub fn has_lower_bound(&self, dim: impl Dim) -> Result<bool> {
        self.are_bounded(&[self.side(self.tuple.position(dim)?, Z::MINUS_ONE)])
    }

    /// Whether a dimension is bounded from above, at each value of the parameters.
    #[doc(alias("dim_has_upper_bound", "dim_has_any_upper_bound"))]
    pub fn has_upper_bound(&self, dim: impl Dim) -> Result<bool> {
        self.are_bounded(&[self.side(self.tuple.position(dim)?, Z::ONE)])
    }

    /// Whether there are finitely many points, at each value of the parameters.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let strip: Set = "[n] -> { [i, j] : 0 <= i < n and j >= i }".parse()?;
    /// assert!(strip.has_lower_bound("j")? && !strip.has_upper_bound("j")? && !strip.is_bounded()?);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    #[doc(alias = "dim_is_bounded")]
    pub fn is_bounded(&self) -> Result<bool> {
        let sides = (0..self.dims()).flat_map(|dim| [Z::ONE, Z::MINUS_ONE].map(|sign| self.side(dim, sign)));
        self.are_bounded(&sides.collect::<Vec<_>>())
    }

    /// Whether there is at most one point, at each value of the parameters.
    pub fn is_singleton(&self) -> Result<bool> {
        Map::from_flat(self, Tuple::anonymous(0), self.tuple.clone())?.is_single_valued()
    }

    /// Whether the set is a product of intervals, at each value of the parameters.
    pub fn is_box(&self) -> Result<bool> {
        self.bounding_box()?.is_subset(self)
    }
}
