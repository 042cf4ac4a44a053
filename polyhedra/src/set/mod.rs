//! Sets of integer points: how they are stored, built and read back.

mod algebra;
mod dims;
pub(crate) mod limits;
mod points;
mod query;
mod reshape;
pub(crate) mod rows;

use std::borrow::Cow;
use std::sync::Arc;

use crate::engine::number::Table;
use crate::engine::{Columns, Poly, Scope, Z};
use crate::{Constraint, Dim, Error, Int, Name, Result, Tuple};

pub use points::{Points, Stride};

/// Sorted names, which fix the order of the parameters' columns.
pub(crate) type Params = Arc<[Name]>;

/// A set of integer points of one [`Tuple`], which may depend on named parameters.
///
/// It is a union of *disjuncts*, each a conjunction of quasi-affine constraints. A *parameter set* is a
/// set over [`Tuple::params`]. Cloning takes constant time.
///
/// `==` compares the points. On references, `|`, `&`, `-` and `!` are [`union`](Self::union),
/// [`intersect`](Self::intersect), [`subtract`](Self::subtract) and [`complement`](Self::complement).
///
/// # Errors
/// Each method that returns a `Result` can fail with [`Error::Budget`] and [`Error::Limit`], with
/// [`Error::SpaceMismatch`] if an operand has the wrong tuple, and with [`Error::Invalid`] if there is no such
/// dimension. So can those of maps, unions and functions. Other errors are stated where they occur.
///
/// # Example
///
/// ```
/// use conure_polyhedra::{Aff, Set, Tuple};
/// let (i, n) = (Aff::dim(0), Aff::param("n"));
/// let all = Set::from_constraints(Tuple::named("S", 1), [i.at_least(0), i.less_than(n)])?;
/// let odd = all.subtract(&"{ S[i] : i mod 2 = 0 }".parse()?)?;
/// assert!(odd.is_equal(&"[n] -> { S[i] : exists k : i = 2k + 1 and 0 < i < n }".parse()?)?);
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias("isl_set", "isl_basic_set", "basic_set"))]
#[derive(Clone)]
pub struct Set {
    tuple: Tuple,
    params: Params,
    body: Arc<Body>,
    /// Whether every disjunct is known to have a point.
    is_pruned: bool,
}

struct Body {
    /// In normal form, over the parameters and then the dimensions.
    polys: Vec<Poly>,
    table: Option<Box<Table>>,
}

/// A point of a set, with the parameter values at which it is one.
#[doc(alias = "isl_point")]
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Point {
    /// The value of each parameter, sorted by name.
    pub params: Vec<(Name, Int)>,
    /// The value of each dimension.
    pub dims: Vec<Int>,
}

/// The names in either list.
pub(crate) fn merge_params(a: &Params, b: &Params) -> Params {
    if b.is_empty() || Arc::ptr_eq(a, b) || b.iter().all(|name| a.contains(name)) {
        return a.clone();
    }
    if a.iter().all(|name| b.contains(name)) {
        return b.clone();
    }
    let mut names = [&a[..], &b[..]].concat();
    names.sort();
    names.dedup();
    names.into()
}

fn map_entries(polys: &mut [Poly], mut change: impl FnMut(Z) -> Z) {
    for poly in polys {
        poly.for_each_row(|row| row.iter_mut().for_each(|entry| *entry = change(*entry)));
    }
}

impl Set {
    pub(crate) fn build(scope: &Scope, tuple: Tuple, params: Params, mut polys: Vec<Poly>) -> Set {
        let mut table = None;
        if scope.has_handles() {
            let mut own = Table::default();
            map_entries(&mut polys, |entry| own.store(entry));
            table = (!own.is_empty()).then(|| Box::new(own));
        }
        Set { tuple, params, body: Arc::new(Body { polys, table }), is_pruned: false }
    }

    /// A set with the same tuple.
    fn rebuild(&self, scope: &Scope, params: Params, polys: Vec<Poly>) -> Set {
        Set::build(scope, self.tuple.clone(), params, polys)
    }

    fn pruned_if(self, is_pruned: bool) -> Set {
        Set { is_pruned, ..self }
    }

    /// The disjuncts of all `parts`, which have equal tuples, as they are.
    pub(crate) fn concatenate(parts: &[Set]) -> Option<Set> {
        let (first, rest) = parts.split_first()?;
        if rest.is_empty() {
            return Some(first.clone());
        }
        let tuple = rest.iter().fold(first.tuple.clone(), |tuple, part| tuple.named_like(&part.tuple));
        let params = rest.iter().fold(first.params.clone(), |params, part| merge_params(&params, &part.params));
        let scope = Scope::enter();
        let polys = parts.iter().flat_map(|part| part.aligned(&scope, &params).into_owned()).collect();
        Some(Set::build(&scope, tuple, params, polys))
    }

    /// The disjuncts, which are valid while the scope lasts.
    pub(crate) fn polys<'a>(&'a self, _scope: &'a Scope) -> Cow<'a, [Poly]> {
        let Some(table) = &self.body.table else { return Cow::Borrowed(&self.body.polys) };
        let mut polys = self.body.polys.clone();
        map_entries(&mut polys, |entry| table.load(entry));
        Cow::Owned(polys)
    }

    /// Where the constant, the parameters and the dimensions go among `params`, which include this set's,
    /// and dimensions placed by `dim`.
    pub(crate) fn columns(&self, params: &[Name], dim: impl Fn(usize) -> usize) -> Columns {
        let mut columns = Columns::new();
        if params.len() == self.params.len() {
            columns.extend(0..=params.len());
        } else {
            columns.push(0);
            columns.extend(self.params.iter().map(|name| 1 + params.partition_point(|other| other < name)));
        }
        columns.extend((0..self.dims()).map(|position| 1 + params.len() + dim(position)));
        columns
    }

    /// The disjuncts over `params`, which include this set's.
    pub(crate) fn aligned<'a>(&'a self, scope: &'a Scope, params: &[Name]) -> Cow<'a, [Poly]> {
        let polys = self.polys(scope);
        if params.len() == self.params.len() {
            return polys;
        }
        let columns = self.columns(params, |dim| dim);
        polys.iter().map(|poly| poly.with_variables(params.len() + self.dims(), &columns)).collect()
    }

    /// Like `aligned`, without unknowns.
    pub(crate) fn explicit<'a>(&'a self, scope: &'a Scope, params: &[Name]) -> Result<Cow<'a, [Poly]>> {
        let polys = self.aligned(scope, params);
        if !polys.iter().any(Poly::has_unknowns) {
            return Ok(polys);
        }
        let mut explicit = Vec::new();
        polys.into_owned().into_iter().try_for_each(|poly| poly.make_explicit(&mut explicit))?;
        Ok(Cow::Owned(explicit))
    }

    /// Like `explicit`, but the parts of one disjunct may overlap, which can make them far fewer.
    fn covered<'a>(&'a self, scope: &'a Scope, params: &[Name]) -> Result<Cow<'a, [Poly]>> {
        let polys = self.aligned(scope, params);
        if !polys.iter().any(Poly::has_unknowns) {
            return Ok(polys);
        }
        let mut cover = Vec::new();
        polys.into_owned().into_iter().try_for_each(|poly| poly.cover(&mut cover).map(drop))?;
        Ok(Cow::Owned(cover))
    }

    pub(crate) fn expect_tuple(&self, tuple: &Tuple) -> Result<()> {
        if self.tuple == *tuple { Ok(()) } else { Err(Error::mismatch(tuple, &self.tuple)) }
    }

    /// The same constraints under a tuple that is known to have the right length.
    pub(crate) fn relabel(&self, tuple: Tuple) -> Set {
        Set { tuple, params: self.params.clone(), body: self.body.clone(), is_pruned: self.is_pruned }
    }

    /// All points of `tuple`.
    pub fn universe(tuple: Tuple) -> Set {
        let polys = vec![Poly::universe(tuple.len())];
        Set::build(&Scope::enter(), tuple, Params::default(), polys).pruned_if(true)
    }

    /// No point.
    pub fn empty(tuple: Tuple) -> Set {
        Set::build(&Scope::enter(), tuple, Params::default(), Vec::new())
    }

    /// The points of `tuple` that satisfy all `constraints`.
    pub fn from_constraints(tuple: Tuple, constraints: impl IntoIterator<Item = Constraint>) -> Result<Set> {
        Set::from_disjuncts(tuple, &Params::default(), &[constraints.into_iter().collect()])
    }

    /// The points that satisfy all constraints of some list. Further dimensions than the tuple's are refused.
    pub(crate) fn from_disjuncts(tuple: Tuple, params: &Params, disjuncts: &[Vec<Constraint>]) -> Result<Set> {
        let scope = Scope::enter();
        let params = rows::params_of(params, disjuncts.iter().flatten().map(|constraint| &constraint.aff));
        limits::check_space(&tuple, params.len())?;
        let mut polys = Vec::with_capacity(disjuncts.len());
        for constraints in disjuncts {
            let mut poly = Poly::universe(params.len() + tuple.len());
            rows::constrain(&mut poly, &params, constraints)?;
            polys.extend(poly.simplified()?);
        }
        Set::build(&scope, tuple, params, polys).within_limits()
    }

    /// The points that also satisfy all `constraints`.
    #[doc(alias = "add_constraint")]
    pub fn constrain(&self, constraints: impl IntoIterator<Item = Constraint>) -> Result<Set> {
        let constraints: Vec<Constraint> = constraints.into_iter().collect();
        let scope = Scope::enter();
        let params = rows::params_of(&self.params, constraints.iter().map(|constraint| &constraint.aff));
        let mut polys = Vec::with_capacity(self.disjunct_count());
        for poly in self.aligned(&scope, &params).iter() {
            let mut poly = poly.with_room(constraints.len());
            rows::constrain(&mut poly, &params, &constraints)?;
            polys.extend(poly.simplified()?);
        }
        self.rebuild(&scope, params, polys).within_limits()
    }

    /// The shape of the points.
    #[doc(alias = "get_space")]
    pub fn tuple(&self) -> &Tuple {
        &self.tuple
    }

    /// The number of dimensions.
    pub fn dims(&self) -> usize {
        self.tuple.len()
    }

    /// The parameters, sorted. Some may occur in no constraint.
    #[doc(alias = "align_params")]
    pub fn param_names(&self) -> &[Name] {
        &self.params
    }

    /// The number of disjuncts, some of which may be empty.
    #[doc(alias = "n_basic_set")]
    pub fn disjunct_count(&self) -> usize {
        self.body.polys.len()
    }

    /// Whether there is no disjunct. A set may be empty without being plainly so.
    #[doc(alias = "plain_is_empty")]
    pub fn is_plainly_empty(&self) -> bool {
        self.body.polys.is_empty()
    }

    /// Whether some disjunct has no constraint.
    #[doc(alias = "plain_is_universe")]
    pub fn is_plainly_universe(&self) -> bool {
        self.body.polys.iter().any(|poly| poly.constraint_count() == 0)
    }

    /// Whether the two have the same constraints, in the same order. Sets may be equal without being plainly so.
    ///
    /// ```
    /// # use conure_polyhedra::Set;
    /// let set: Set = "{ [i] : 0 <= i < 9 }".parse()?;
    /// assert!(set.is_plainly_equal(&"{ [i] : 0 <= i < 9 }".parse()?));
    /// assert!(!set.is_plainly_equal(&"{ [i] : 0 <= i < 8 }".parse()?));
    /// assert!(!set.is_plainly_equal(&"{ [i] : 0 <= i < 4 or 4 <= i < 9 }".parse()?));
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    #[doc(alias = "plain_is_equal")]
    pub fn is_plainly_equal(&self, other: &Set) -> bool {
        let scope = Scope::enter();
        (&self.tuple, &self.params) == (&other.tuple, &other.params) && self.polys(&scope) == other.polys(&scope)
    }

    /// Each disjunct as a set of its own.
    #[doc(alias("foreach_basic_set", "get_basic_sets"))]
    pub fn disjuncts(&self) -> Vec<Set> {
        if self.disjunct_count() == 1 {
            return vec![self.clone()];
        }
        let scope = Scope::enter();
        self.polys(&scope)
            .iter()
            .map(|poly| self.rebuild(&scope, self.params.clone(), vec![poly.clone()]).pruned_if(self.is_pruned))
            .collect()
    }

    /// The constraints of each disjunct, equalities first.
    ///
    /// Existential variables are made floors, which may split a disjunct. The constraints that merely define
    /// a floor are left out.
    ///
    /// ```
    /// use conure_polyhedra::{Aff, Set};
    /// let set: Set = "{ [i] : i >= 3; [0] }".parse()?;
    /// assert_eq!(set.constraints()?, [[Aff::dim(0).at_least(3)], [Aff::dim(0).equals(0)]]);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    #[doc(alias("foreach_constraint", "get_constraints", "compute_divs"))]
    pub fn constraints(&self) -> Result<Vec<Vec<Constraint>>> {
        let scope = Scope::enter();
        let polys = self.explicit(&scope, &self.params)?;
        Ok(polys.iter().map(|poly| rows::Reader::new(poly, &self.params).constraints()).collect())
    }

    /// The same points with a name for each dimension.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let set: Set = "{ S[a, b] : b < a }".parse()?;
    /// assert_eq!(set.with_dim_names(["row", "col"])?.to_string(), "{ S[row, col] : col < row }");
    /// assert_eq!(set.with_dim_name("b", "k")?.to_string(), "{ S[a, k] : k < a }");
    /// assert_eq!(set.without_dim_names().to_string(), "{ S[i0, i1] : i1 < i0 }");
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn with_dim_names(&self, names: impl IntoIterator<Item: Into<Name>>) -> Result<Set> {
        Ok(self.relabel(self.tuple.with_dim_names(names)?))
    }

    /// The same points with a new name for one dimension.
    #[doc(alias = "set_dim_name")]
    pub fn with_dim_name(&self, dim: impl Dim, name: impl Into<Name>) -> Result<Set> {
        Ok(self.relabel(self.tuple.with_dim_name(dim, name)?))
    }

    /// The same points with no dimension named.
    pub fn without_dim_names(&self) -> Set {
        self.relabel(self.tuple.without_dim_names())
    }

    /// The same points under another tuple of the same length.
    #[doc(alias("set_tuple_name", "set_tuple_id", "reset_space"))]
    pub fn with_tuple(&self, tuple: Tuple) -> Result<Set> {
        limits::check_space(&tuple, self.params.len())?;
        if tuple.len() == self.dims() { Ok(self.relabel(tuple)) } else { Err(Error::mismatch(&self.tuple, tuple)) }
    }
}
