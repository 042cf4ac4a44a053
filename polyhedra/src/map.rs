//! Relations between two tuples.

use crate::engine::Z;
use crate::{Aff, Constraint, Dim, Error, Int, Name, PwAff, Result, Set, Tuple};

/// A relation between the integer points of two tuples, which may depend on named parameters.
///
/// It is a [`Set`] of pairs. In an [`Aff`] or a [`Constraint`], its dimensions are the inputs and then the
/// outputs.
///
/// ```
/// use conure_polyhedra::Map;
/// let writes: Map = "[n] -> { S[i, j] -> A[i + j] : 0 <= i, j < n }".parse()?;
/// let last_writer = writes.reverse().lexmax()?;
/// let expected = "[n] -> { A[x] -> S[min(x, n - 1), max(0, x - n + 1)] : 0 <= x <= 2n - 2 }";
/// assert!(last_writer.is_equal(&expected.parse()?)?);
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias("isl_map", "isl_basic_map", "basic_map"))]
#[derive(Clone)]
pub struct Map(Set);

/// Methods that treat a map as its set of pairs.
macro_rules! on_pairs {
    ($($name:ident($($argument:ident: $type:ty),*) -> $kind:ident;)*) => {$(
        #[doc = concat!("[`Set::", stringify!($name), "`], on the pairs.")]
        pub fn $name(&self $(, $argument: &$type)*) -> Result<$kind> {
            on_pairs!(@result $kind self.0.$name($($argument.as_set()),*))
        }
    )*};
    (@result Map $value:expr) => { $value.map(Map) };
    (@result $kind:ident $value:expr) => { $value };
}

impl Set {
    /// Lets macros treat sets and maps alike.
    pub(crate) fn as_set(&self) -> &Set {
        self
    }
}

impl Map {
    /// `pairs` has an unnamed pair for its tuple.
    pub(crate) fn of_pairs(pairs: Set) -> Map {
        Map(pairs)
    }

    pub(crate) fn as_set(&self) -> &Set {
        &self.0
    }

    /// All pairs.
    pub fn universe(domain: Tuple, range: Tuple) -> Map {
        Map(Set::universe(Tuple::pair(domain, range)))
    }

    /// No pair.
    pub fn empty(domain: Tuple, range: Tuple) -> Map {
        Map(Set::empty(Tuple::pair(domain, range)))
    }

    /// The function `x -> range[values(x)]` on `domain`.
    ///
    /// ```
    /// use conure_polyhedra::{Aff, Map, Tuple};
    /// let access = Map::from_affs(&"{ S[i] : i >= 0 }".parse()?, Tuple::named("A", 1), &[Aff::dim(0) + 1])?;
    /// assert_eq!(access.to_string(), "{ S[i] -> A[i + 1] : i >= 0 }");
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    #[doc(alias = "from_multi_aff")]
    pub fn from_affs(domain: &Set, range: Tuple, values: &[Aff]) -> Result<Map> {
        if values.len() != range.len() {
            return Err(Error::mismatch(range, Tuple::anonymous(values.len())));
        }
        values.iter().try_for_each(|value| crate::pw_aff::expect_within(value, domain.tuple()))?;
        let pairs = domain.placed(Tuple::pair(domain.tuple().clone(), range), |dim| dim);
        pairs.constrain(values.iter().zip(domain.dims()..).map(|(value, dim)| Aff::dim(dim).equals(value))).map(Map)
    }

    /// The function `x -> range[values(x)]`, on the part of `domain` where all values are defined.
    #[doc(alias = "from_multi_pw_aff")]
    pub fn from_pw_affs(domain: &Set, range: Tuple, values: &[PwAff]) -> Result<Map> {
        let mut pieces = vec![(domain.clone(), Vec::new())];
        for value in values {
            domain.expect_tuple(value.tuple())?;
            let mut refined = Vec::new();
            for (set, affs) in &pieces {
                for (part, aff) in value.pieces() {
                    let common = set.intersect(part)?;
                    if value.pieces().len() == 1 || !common.is_empty()? {
                        refined.push((common, [affs, std::slice::from_ref(aff)].concat()));
                    }
                }
            }
            pieces = refined;
        }
        let none = Map::empty(domain.tuple().clone(), range.clone());
        pieces.iter().try_fold(none, |map, (set, affs)| map.union(&Map::from_affs(set, range.clone(), affs)?))
    }

    /// All pairs of a point of `domain` and a point of `range`.
    #[doc(alias = "from_domain_and_range")]
    pub fn from_sets(domain: &Set, range: &Set) -> Result<Map> {
        domain.product(range).map(Map)
    }

    /// The map from the first dimensions of `set` to the rest.
    pub fn from_flat(set: &Set, domain: Tuple, range: Tuple) -> Result<Map> {
        set.with_tuple(Tuple::pair(domain, range)).map(Map)
    }

    fn tuples(&self) -> (&Tuple, &Tuple) {
        self.0.tuple().as_pair().expect("a map's tuple is a pair")
    }

    /// The shape of the inputs.
    pub fn domain_tuple(&self) -> &Tuple {
        self.tuples().0
    }

    /// The shape of the outputs.
    pub fn range_tuple(&self) -> &Tuple {
        self.tuples().1
    }

    pub(crate) fn lengths(&self) -> (usize, usize) {
        let (domain, range) = self.tuples();
        (domain.len(), range.len())
    }

    /// The parameters, sorted. Some may occur in no constraint.
    pub fn param_names(&self) -> &[Name] {
        self.0.param_names()
    }

    /// The set of pairs `[x -> y]`.
    pub fn wrap(&self) -> Set {
        self.0.clone()
    }

    /// The same pairs under other tuples of the same lengths.
    #[doc(alias("set_tuple_name", "set_tuple_id"))]
    pub fn with_tuples(&self, domain: Tuple, range: Tuple) -> Result<Map> {
        if domain.len() != self.domain_tuple().len() {
            return Err(Error::mismatch(self.domain_tuple(), domain));
        }
        Map::from_flat(&self.0, domain, range)
    }

    /// The pairs `y -> x`.
    pub fn reverse(&self) -> Map {
        let (inputs, outputs) = self.lengths();
        let tuple = Tuple::pair(self.range_tuple().clone(), self.domain_tuple().clone());
        Map(self.0.placed(tuple, |dim| if dim < inputs { outputs + dim } else { dim - inputs }))
    }

    on_pairs! {
        is_empty() -> bool;
        is_subset(other: Map) -> bool;
        is_equal(other: Map) -> bool;
        is_disjoint(other: Map) -> bool;
        intersect(other: Map) -> Map;
        union(other: Map) -> Map;
        subtract(other: Map) -> Map;
        complement() -> Map;
        coalesce() -> Map;
        make_disjoint() -> Map;
        remove_redundancies() -> Map;
        without_floors() -> Map;
        gist(context: Map) -> Map;
        intersect_params(params: Set) -> Map;
        gist_params(context: Set) -> Map;
        affine_hull() -> Map;
        simple_hull() -> Map;
        convex_hull() -> Map;
        detect_equalities() -> Map;
        params() -> Set;
    }

    /// [`Set::project_out_params`], on the pairs.
    pub fn project_out_params(&self, names: &[Name]) -> Result<Map> {
        self.0.project_out_params(names).map(Map)
    }

    /// [`Set::fix_dim`], on the pairs.
    pub fn fix_dim(&self, dim: impl Dim, value: impl Into<Int>) -> Result<Map> {
        self.0.fix_dim(dim, value).map(Map)
    }

    /// [`Set::lower_bound`], on the pairs.
    pub fn lower_bound(&self, dim: impl Dim, bound: impl Into<Aff>) -> Result<Map> {
        self.0.lower_bound(dim, bound).map(Map)
    }

    /// [`Set::upper_bound`], on the pairs.
    pub fn upper_bound(&self, dim: impl Dim, bound: impl Into<Aff>) -> Result<Map> {
        self.0.upper_bound(dim, bound).map(Map)
    }

    /// [`Set::equate`], on the pairs.
    pub fn equate(&self, first: impl Dim, second: impl Dim) -> Result<Map> {
        self.0.equate(first, second).map(Map)
    }

    /// [`Set::order_lt`], on the pairs.
    pub fn order_lt(&self, first: impl Dim, second: impl Dim) -> Result<Map> {
        self.0.order_lt(first, second).map(Map)
    }

    /// [`Set::order_le`], on the pairs.
    pub fn order_le(&self, first: impl Dim, second: impl Dim) -> Result<Map> {
        self.0.order_le(first, second).map(Map)
    }

    /// [`Set::involves_dims`], on the pairs.
    pub fn involves_dims(&self, dims: impl IntoIterator<Item: Dim>) -> Result<bool> {
        self.0.involves_dims(dims)
    }

    /// [`Set::involves_param`], on the pairs.
    pub fn involves_param(&self, name: &str) -> bool {
        self.0.involves_param(name)
    }

    /// [`Set::eliminate`], on the pairs.
    pub fn eliminate(&self, dims: impl IntoIterator<Item: Dim>) -> Result<Map> {
        self.0.eliminate(dims).map(Map)
    }

    /// [`Set::drop_constraints_involving`], on the pairs.
    pub fn drop_constraints_involving(&self, dims: impl IntoIterator<Item: Dim>) -> Result<Map> {
        self.0.drop_constraints_involving(dims).map(Map)
    }

    /// [`Set::drop_constraints_not_involving`], on the pairs.
    pub fn drop_constraints_not_involving(&self, dims: impl IntoIterator<Item: Dim>) -> Result<Map> {
        self.0.drop_constraints_not_involving(dims).map(Map)
    }

    /// The same pairs with a name for each input and then each output.
    pub fn with_dim_names(&self, names: impl IntoIterator<Item: Into<Name>>) -> Result<Map> {
        self.0.with_dim_names(names).map(Map)
    }

    /// [`Set::with_dim_name`], on the pairs.
    pub fn with_dim_name(&self, dim: impl Dim, name: impl Into<Name>) -> Result<Map> {
        self.0.with_dim_name(dim, name).map(Map)
    }

    /// [`Set::without_dim_names`], on the pairs.
    pub fn without_dim_names(&self) -> Map {
        Map(self.0.without_dim_names())
    }

    /// [`Set::fix_param`], on the pairs.
    pub fn fix_param(&self, name: &str, value: impl Into<Int>) -> Result<Map> {
        self.0.fix_param(name, value).map(Map)
    }

    /// Whether there is no disjunct. A map may be empty without being plainly so.
    pub fn is_plainly_empty(&self) -> bool {
        self.0.is_plainly_empty()
    }

    /// [`Set::is_plainly_equal`], on the pairs.
    pub fn is_plainly_equal(&self, other: &Map) -> bool {
        self.0.is_plainly_equal(&other.0)
    }

    /// The pairs that also satisfy all `constraints`.
    #[doc(alias = "add_constraint")]
    pub fn constrain(&self, constraints: impl IntoIterator<Item = Constraint>) -> Result<Map> {
        self.0.constrain(constraints).map(Map)
    }

    /// [`Set::constraints`], on the pairs.
    pub fn constraints(&self) -> Result<Vec<Vec<Constraint>>> {
        self.0.constraints()
    }

    /// Each disjunct as a map of its own.
    #[doc(alias = "foreach_basic_map")]
    pub fn disjuncts(&self) -> Vec<Map> {
        self.0.disjuncts().into_iter().map(Map).collect()
    }

    /// The number of disjuncts, some of which may be empty.
    #[doc(alias = "n_basic_map")]
    pub fn disjunct_count(&self) -> usize {
        self.0.disjunct_count()
    }

    /// The inputs that have an output.
    pub fn domain(&self) -> Result<Set> {
        let (inputs, outputs) = self.lengths();
        self.0.projected(self.domain_tuple().clone(), inputs, outputs)
    }

    /// The outputs that have an input.
    pub fn range(&self) -> Result<Set> {
        self.0.projected(self.range_tuple().clone(), 0, self.lengths().0)
    }

    pub(crate) fn expect_endo(&self) -> Result<()> {
        let (domain, range) = self.tuples();
        if domain == range { Ok(()) } else { Err(Error::mismatch(domain, range)) }
    }

    /// The differences `y - x` of the pairs `x -> y`. Both tuples are the same.
    pub fn deltas(&self) -> Result<Set> {
        self.expect_endo()?;
        self.0.differences(self.domain_tuple().clone())
    }

    /// The pairs whose input is in `domain`.
    pub fn intersect_domain(&self, domain: &Set) -> Result<Map> {
        domain.expect_tuple(self.domain_tuple())?;
        self.0.intersect_at(domain, 0).map(Map)
    }

    /// The pairs whose output is in `range`.
    pub fn intersect_range(&self, range: &Set) -> Result<Map> {
        range.expect_tuple(self.range_tuple())?;
        self.0.intersect_at(range, self.lengths().0).map(Map)
    }

    /// The pairs whose input is not in `domain`.
    pub fn subtract_domain(&self, domain: &Set) -> Result<Map> {
        domain.expect_tuple(self.domain_tuple())?;
        self.0.subtract(&domain.placed(self.0.tuple().clone(), |dim| dim)).map(Map)
    }

    /// The pairs whose output is not in `range`.
    pub fn subtract_range(&self, range: &Set) -> Result<Map> {
        range.expect_tuple(self.range_tuple())?;
        self.0.subtract(&range.placed(self.0.tuple().clone(), |dim| self.lengths().0 + dim)).map(Map)
    }

    /// A simpler map that has the same pairs for the inputs in `context`.
    pub fn gist_domain(&self, context: &Set) -> Result<Map> {
        context.expect_tuple(self.domain_tuple())?;
        self.0.gist(&context.placed(self.0.tuple().clone(), |dim| dim)).map(Map)
    }

    /// A simpler map that has the same pairs for the outputs in `context`.
    pub fn gist_range(&self, context: &Set) -> Result<Map> {
        context.expect_tuple(self.range_tuple())?;
        self.0.gist(&context.placed(self.0.tuple().clone(), |dim| self.lengths().0 + dim)).map(Map)
    }

    /// This map and then `other`: the pairs `x -> z` with `x -> y` here and `y -> z` there.
    ///
    /// ```
    /// use conure_polyhedra::Map;
    /// let (writes, reads): (Map, Map) = ("{ S[i] -> A[i] }".parse()?, "{ S[i] -> A[i - 2] }".parse()?);
    /// let conflicts = writes.apply_range(&reads.reverse())?;
    /// assert_eq!(conflicts.deltas()?, "{ S[2] }".parse()?);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn apply_range(&self, other: &Map) -> Result<Map> {
        if self.range_tuple() != other.domain_tuple() {
            return Err(Error::mismatch(self.range_tuple(), other.domain_tuple()));
        }
        let ((x, y), (_, z)) = (self.lengths(), other.lengths());
        let tuple = Tuple::pair(self.domain_tuple().clone(), other.range_tuple().clone());
        let first = |dim: usize| if dim < x { dim } else { dim + z };
        let second = |dim: usize| if dim < y { x + z + dim } else { x + dim - y };
        Set::join(tuple, y, (&self.0, &first), (&other.0, &second)).map(Map)
    }

    /// The pairs `z -> y` with `x -> y` here and `x -> z` in `other`.
    pub fn apply_domain(&self, other: &Map) -> Result<Map> {
        if self.domain_tuple() != other.domain_tuple() {
            return Err(Error::mismatch(self.domain_tuple(), other.domain_tuple()));
        }
        let ((x, y), (_, z)) = (self.lengths(), other.lengths());
        let tuple = Tuple::pair(other.range_tuple().clone(), self.range_tuple().clone());
        let first = |dim: usize| if dim < x { z + y + dim } else { z + dim - x };
        let second = |dim: usize| if dim < x { z + y + dim } else { dim - x };
        Set::join(tuple, x, (&self.0, &first), (&other.0, &second)).map(Map)
    }

    /// Whether no input has two outputs.
    pub fn is_single_valued(&self) -> Result<bool> {
        let (x, y) = self.lengths();
        let second = |dim: usize| if dim < x { dim } else { dim + y };
        let two = Set::join(Tuple::anonymous(x + 2 * y), 0, (&self.0, &|dim| dim), (&self.0, &second))?;
        for dim in x..x + y {
            if !two.constrain([Aff::dim(dim).less_than(Aff::dim(dim + y))])?.is_empty()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether no output has two inputs.
    pub fn is_injective(&self) -> Result<bool> {
        self.reverse().is_single_valued()
    }

    /// For each input, the lexicographically least output.
    ///
    /// # Errors
    /// [`Error::Unbounded`] if an input has outputs but no least one.
    pub fn lexmin(&self) -> Result<Map> {
        self.0.optimum(self.lengths().1, Z::ONE).map(Map)
    }

    /// For each input, the lexicographically greatest output, as for [`lexmin`](Self::lexmin).
    pub fn lexmax(&self) -> Result<Map> {
        self.0.optimum(self.lengths().1, Z::MINUS_ONE).map(Map)
    }

    /// [`lexmin`](Self::lexmin) as disjoint pieces of the domain, each with its outputs as functions of the inputs.
    pub fn lexmin_pieces(&self) -> Result<Vec<(Set, Vec<Aff>)>> {
        self.0.optimum_pieces(self.domain_tuple(), Z::ONE)
    }

    /// [`lexmax`](Self::lexmax) as disjoint pieces of the domain, each with its outputs as functions of the inputs.
    pub fn lexmax_pieces(&self) -> Result<Vec<(Set, Vec<Aff>)>> {
        self.0.optimum_pieces(self.domain_tuple(), Z::MINUS_ONE)
    }
}
