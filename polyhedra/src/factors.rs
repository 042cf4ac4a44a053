//! Taking the tuples of a map apart: factors of pairs, flattening, and adding, moving and removing dimensions.

use crate::{Dim, Map, Name, Result, Set, Tuple, UnionMap};

impl Set {
    /// `x`, for `[x -> y]`.
    pub fn factor_domain(&self) -> Result<Set> {
        self.unwrap()?.domain()
    }

    /// `y`, for `[x -> y]`.
    pub fn factor_range(&self) -> Result<Set> {
        self.unwrap()?.range()
    }
}

impl Map {
    /// `x -> y`, for `x -> [y -> z]`.
    ///
    /// ```
    /// use conure_polyhedra::Map;
    /// let tagged: Map = "{ S[i] -> [T[i + 1] -> A[2i]] }".parse()?;
    /// assert_eq!(tagged.range_factor_domain()?.to_string(), "{ S[i] -> T[i + 1] }");
    /// assert_eq!(tagged.range_factor_range()?.to_string(), "{ S[i] -> A[2i] }");
    /// assert_eq!(tagged.flatten_range().to_string(), "{ S[i] -> [i + 1, 2i] }");
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn range_factor_domain(&self) -> Result<Map> {
        let (y, z) = self.range_tuple().expect_pair()?;
        self.without(self.domain_tuple(), y, self.lengths().0 + y.len(), z.len())
    }

    /// `x -> z`, for `x -> [y -> z]`.
    pub fn range_factor_range(&self) -> Result<Map> {
        let (y, z) = self.range_tuple().expect_pair()?;
        self.without(self.domain_tuple(), z, self.lengths().0, y.len())
    }

    /// `x -> z`, for `[x -> y] -> z`.
    pub fn domain_factor_domain(&self) -> Result<Map> {
        let (x, y) = self.domain_tuple().expect_pair()?;
        self.without(x, self.range_tuple(), x.len(), y.len())
    }

    /// `y -> z`, for `[x -> y] -> z`.
    pub fn domain_factor_range(&self) -> Result<Map> {
        let (x, y) = self.domain_tuple().expect_pair()?;
        self.without(y, self.range_tuple(), 0, x.len())
    }

    /// `x -> z`, for `[x -> y] -> [z -> w]`.
    pub fn factor_domain(&self) -> Result<Map> {
        self.domain_factor_domain()?.range_factor_domain()
    }

    /// `y -> w`, for `[x -> y] -> [z -> w]`.
    pub fn factor_range(&self) -> Result<Map> {
        self.domain_factor_range()?.range_factor_range()
    }

    /// The map from `domain` to `range` that is left without `count` dimensions from `first`.
    fn without(&self, domain: &Tuple, range: &Tuple, first: usize, count: usize) -> Result<Map> {
        self.as_set().projected(Tuple::pair(domain.clone(), range.clone()), first, count).map(Map::of_pairs)
    }

    fn under(&self, domain: Tuple, range: Tuple) -> Map {
        Map::of_pairs(self.as_set().relabel(Tuple::pair(domain, range)))
    }

    /// The same pairs with anonymous tuples that are no pairs.
    pub fn flatten(&self) -> Map {
        self.under(self.domain_tuple().flatten(), self.range_tuple().flatten())
    }

    /// The same pairs with an anonymous domain that is no pair.
    pub fn flatten_domain(&self) -> Map {
        self.under(self.domain_tuple().flatten(), self.range_tuple().clone())
    }

    /// The same pairs with an anonymous range that is no pair.
    pub fn flatten_range(&self) -> Map {
        self.under(self.domain_tuple().clone(), self.range_tuple().flatten())
    }

    /// `x -> [y, z]`, for `x -> y` here and `x -> z` in `other`.
    pub fn flat_range_product(&self, other: &Map) -> Result<Map> {
        Ok(self.range_product(other)?.flatten_range())
    }

    /// `[x, y] -> z`, for `x -> z` here and `y -> z` in `other`.
    pub fn flat_domain_product(&self, other: &Map) -> Result<Map> {
        Ok(self.domain_product(other)?.flatten_domain())
    }

    /// `[x, z] -> [y, w]`, for `x -> y` here and `z -> w` in `other`.
    pub fn flat_product(&self, other: &Map) -> Result<Map> {
        Ok(self.product(other)?.flatten())
    }

    /// The pairs without `count` outputs from `first`. The range becomes anonymous.
    pub fn project_out_range(&self, first: usize, count: usize) -> Result<Map> {
        Set::universe(self.range_tuple().clone()).expect_dims(first, count)?;
        self.with_range_of(&self.as_set().project_out(self.lengths().0 + first, count)?)
    }

    /// The pairs with `count` unconstrained outputs before output `at`. The range becomes anonymous.
    pub fn insert_range_dims(&self, at: usize, count: usize) -> Result<Map> {
        self.with_range_of(&self.as_set().insert_dims(at.saturating_add(self.lengths().0), count)?)
    }

    /// The map from this one's domain tuple to the remaining dimensions of `flat`.
    fn with_range_of(&self, flat: &Set) -> Result<Map> {
        let inputs = self.lengths().0;
        let range = flat.tuple().select(flat.dims() - inputs, |dim| Some(inputs + dim));
        Map::from_flat(flat, self.domain_tuple().clone(), range)
    }

    /// The pairs without `count` inputs from `first`. The domain becomes anonymous.
    pub fn project_out_domain(&self, first: usize, count: usize) -> Result<Map> {
        Ok(self.reverse().project_out_range(first, count)?.reverse())
    }

    /// The pairs with `count` unconstrained inputs before input `at`. The domain becomes anonymous.
    pub fn insert_domain_dims(&self, at: usize, count: usize) -> Result<Map> {
        Ok(self.reverse().insert_range_dims(at, count)?.reverse())
    }

    /// The pairs without some outputs, given by name or by position among the outputs. The range becomes anonymous.
    pub fn project_out_range_dims(&self, dims: impl IntoIterator<Item: Dim>) -> Result<Map> {
        let marks = self.range_tuple().marks(dims)?;
        let hidden = (self.lengths().0..).zip(marks).filter(|marked| marked.1).map(|marked| marked.0);
        self.with_range_of(&self.as_set().project_out_dims(hidden)?)
    }

    /// The pairs without some inputs, given by name or by position. The domain becomes anonymous.
    pub fn project_out_domain_dims(&self, dims: impl IntoIterator<Item: Dim>) -> Result<Map> {
        Ok(self.reverse().project_out_range_dims(dims)?.reverse())
    }

    /// The pairs with `count` inputs from `first` made outputs, before output `at`. Both tuples become anonymous.
    ///
    /// ```
    /// use conure_polyhedra::Map;
    /// let sums: Map = "{ [t, i] -> [s] : s < t + i }".parse()?;
    /// assert_eq!(sums.move_to_range(1, 1, 0)?.to_string(), "{ [t] -> [i, s] : s < t + i }");
    /// assert_eq!(sums.domain_dim_to_param("t", "T")?.to_string(), "[T] -> { [i] -> [s] : s < T + i }");
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    #[doc(alias = "move_dims")]
    pub fn move_to_range(&self, first: usize, count: usize, at: usize) -> Result<Map> {
        Set::empty(self.domain_tuple().clone()).expect_dims(first, count)?;
        let inputs = self.lengths().0 - count;
        let flat = self.as_set().move_dims(first, count, inputs.saturating_add(at))?;
        let range = flat.tuple().select(flat.dims() - inputs, |dim| Some(inputs + dim));
        Map::from_flat(&flat, flat.tuple().select(inputs, Some), range)
    }

    /// The pairs with `count` outputs from `first` made inputs, before input `at`. Both tuples become anonymous.
    #[doc(alias = "move_dims")]
    pub fn move_to_domain(&self, first: usize, count: usize, at: usize) -> Result<Map> {
        Ok(self.reverse().move_to_range(first, count, at)?.reverse())
    }

    /// The pairs with an output turned into the parameter `name`. The range becomes anonymous.
    #[doc(alias = "move_dims")]
    pub fn range_dim_to_param(&self, dim: impl Dim, name: impl Into<Name>) -> Result<Map> {
        self.with_range_of(&self.as_set().dim_to_param(self.lengths().0 + self.range_tuple().position(dim)?, name)?)
    }

    /// The pairs with an input turned into the parameter `name`. The domain becomes anonymous.
    #[doc(alias = "move_dims")]
    pub fn domain_dim_to_param(&self, dim: impl Dim, name: impl Into<Name>) -> Result<Map> {
        Ok(self.reverse().range_dim_to_param(dim, name)?.reverse())
    }

    /// The pairs with the parameter `name` turned into an output before output `at`. The range becomes anonymous.
    #[doc(alias = "move_dims")]
    pub fn param_to_range_dim(&self, name: &str, at: usize) -> Result<Map> {
        self.with_range_of(&self.as_set().param_to_dim(name, at.saturating_add(self.lengths().0))?)
    }

    /// The pairs with the parameter `name` turned into an input before input `at`. The domain becomes anonymous.
    #[doc(alias = "move_dims")]
    pub fn param_to_domain_dim(&self, name: &str, at: usize) -> Result<Map> {
        Ok(self.reverse().param_to_range_dim(name, at)?.reverse())
    }
}

/// Methods that apply the map's method of the same name to each part whose tuples `$side` are pairs.
macro_rules! on_nested_parts {
    ($($name:ident: $($side:ident),+;)*) => {$(
        #[doc = concat!("[`Map::", stringify!($name), "`], for each part of that shape. The others are left out.")]
        pub fn $name(&self) -> Result<UnionMap> {
            Self::collect(self.iter().filter(|map| $(map.$side().as_pair().is_some())&&+).map(Map::$name))
        }
    )*};
}

impl UnionMap {
    on_nested_parts! {
        range_factor_domain: range_tuple;
        range_factor_range: range_tuple;
        domain_factor_domain: domain_tuple;
        domain_factor_range: domain_tuple;
        factor_domain: domain_tuple, range_tuple;
        factor_range: domain_tuple, range_tuple;
    }

    /// [`Map::flat_range_product`], for each two parts that have the same domain.
    pub fn flat_range_product(&self, other: &UnionMap) -> Result<UnionMap> {
        self.pair_up(Map::domain_tuple, other, Map::domain_tuple, Map::flat_range_product)
    }

    /// [`Map::flat_domain_product`], for each two parts that have the same range.
    pub fn flat_domain_product(&self, other: &UnionMap) -> Result<UnionMap> {
        self.pair_up(Map::range_tuple, other, Map::range_tuple, Map::flat_domain_product)
    }
}
