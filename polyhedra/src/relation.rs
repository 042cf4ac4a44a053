//! Products, currying, orders and closures of maps.

use crate::{Aff, Error, Map, Result, Set, Tuple, UnionMap};

fn halves(tuple: &Tuple) -> Result<(Tuple, Tuple)> {
    let (first, second) = tuple.expect_pair()?;
    Ok((first.clone(), second.clone()))
}

impl Map {
    /// The pairs whose first difference has the sign `sign`, and with `or_equal` the equal pairs too.
    fn lex_order(tuple: Tuple, sign: i64, or_equal: bool) -> Result<Map> {
        let len = tuple.len();
        crate::set::limits::check_space(&tuple, len)?;
        let step = |dim: usize| (Aff::dim(len + dim) - Aff::dim(dim)) * sign;
        let level = |level: usize| {
            let is_lax = or_equal && level + 1 == len;
            (0..level).map(|dim| step(dim).equals(0)).chain([step(level).at_least(i64::from(!is_lax))]).collect()
        };
        let disjuncts: Vec<_> = if len == 0 && or_equal { vec![Vec::new()] } else { (0..len).map(level).collect() };
        Set::from_disjuncts(Tuple::pair(tuple.clone(), tuple), &Default::default(), &disjuncts).map(Map::of_pairs)
    }

    /// The pairs `x -> y` of `tuple` with `x` lexicographically less than `y`.
    pub fn lex_lt(tuple: Tuple) -> Result<Map> {
        Map::lex_order(tuple, 1, false)
    }

    /// The pairs `x -> y` of `tuple` with `x` lexicographically at most `y`.
    pub fn lex_le(tuple: Tuple) -> Result<Map> {
        Map::lex_order(tuple, 1, true)
    }

    /// The pairs `x -> y` of `tuple` with `x` lexicographically greater than `y`.
    pub fn lex_gt(tuple: Tuple) -> Result<Map> {
        Map::lex_order(tuple, -1, false)
    }

    /// The pairs `x -> y` of `tuple` with `x` lexicographically at least `y`.
    pub fn lex_ge(tuple: Tuple) -> Result<Map> {
        Map::lex_order(tuple, -1, true)
    }

    /// The pairs `x -> y` for which an output of `x` here is lexicographically less than one of `y` in `other`.
    /// For two schedules, that is "`x` runs before `y`".
    ///
    /// ```
    /// use conure_polyhedra::Map;
    /// let backwards: Map = "{ S[i] -> [-i] }".parse()?;
    /// assert_eq!(backwards.lex_lt_map(&backwards)?, "{ S[i] -> S[j] : i > j }".parse()?);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn lex_lt_map(&self, other: &Map) -> Result<Map> {
        self.apply_range(&Map::lex_lt(self.range_tuple().clone())?)?.apply_range(&other.reverse())
    }

    /// As [`lex_lt_map`](Self::lex_lt_map), with the pairs that have equal outputs too.
    pub fn lex_le_map(&self, other: &Map) -> Result<Map> {
        self.apply_range(&Map::lex_le(self.range_tuple().clone())?)?.apply_range(&other.reverse())
    }

    /// `[x -> z] -> [y -> w]`, for `x -> y` here and `z -> w` in `other`.
    pub fn product(&self, other: &Map) -> Result<Map> {
        Map::of_pairs(self.as_set().product(other.as_set())?).zip()
    }

    /// `x -> [y -> z]`, for `x -> y` here and `x -> z` in `other`.
    pub fn range_product(&self, other: &Map) -> Result<Map> {
        if self.domain_tuple() != other.domain_tuple() {
            return Err(Error::mismatch(self.domain_tuple(), other.domain_tuple()));
        }
        let (x, y) = self.lengths();
        let range = Tuple::pair(self.range_tuple().clone(), other.range_tuple().clone());
        let second = |dim: usize| if dim < x { dim } else { dim + y };
        Set::join(
            Tuple::pair(self.domain_tuple().clone(), range),
            0,
            (self.as_set(), &|dim| dim),
            (other.as_set(), &second),
        )
        .map(Map::of_pairs)
    }

    /// `[x -> y] -> z`, for `x -> z` here and `y -> z` in `other`.
    pub fn domain_product(&self, other: &Map) -> Result<Map> {
        Ok(self.reverse().range_product(&other.reverse())?.reverse())
    }

    /// `x -> [y -> z]`, for `[x -> y] -> z`.
    pub fn curry(&self) -> Result<Map> {
        let (x, y) = halves(self.domain_tuple())?;
        Map::from_flat(self.as_set(), x, Tuple::pair(y, self.range_tuple().clone()))
    }

    /// `[x -> y] -> z`, for `x -> [y -> z]`.
    pub fn uncurry(&self) -> Result<Map> {
        let (y, z) = halves(self.range_tuple())?;
        Map::from_flat(self.as_set(), Tuple::pair(self.domain_tuple().clone(), y), z)
    }

    /// `[x -> z] -> [y -> w]`, for `[x -> y] -> [z -> w]`.
    pub fn zip(&self) -> Result<Map> {
        let ((x, y), (z, w)) = (halves(self.domain_tuple())?, halves(self.range_tuple())?);
        let moved = self.as_set().move_dims(x.len(), y.len(), x.len() + z.len())?;
        Map::from_flat(&moved, Tuple::pair(x, z), Tuple::pair(y, w))
    }

    /// `[x -> y] -> x`, for `x -> y`.
    pub fn domain_map(&self) -> Result<Map> {
        Map::from_affs(
            self.as_set(),
            self.domain_tuple().clone(),
            &(0..self.lengths().0).map(Aff::dim).collect::<Vec<_>>(),
        )
    }

    /// `[x -> y] -> y`, for `x -> y`.
    pub fn range_map(&self) -> Result<Map> {
        let (inputs, outputs) = self.lengths();
        Map::from_affs(
            self.as_set(),
            self.range_tuple().clone(),
            &(inputs..inputs + outputs).map(Aff::dim).collect::<Vec<_>>(),
        )
    }

    /// The pairs `x -> y` with `x` in `tuple` for which `values(x) -> y` is in this map.
    #[doc(alias = "preimage_domain_multi_aff")]
    pub fn preimage_domain(&self, tuple: Tuple, values: &[Aff]) -> Result<Map> {
        values.iter().try_for_each(|value| crate::pw_aff::expect_within(value, &tuple))?;
        let outputs = (tuple.len()..).take(self.lengths().1).map(Aff::dim);
        let values: Vec<Aff> = values.iter().cloned().chain(outputs).collect();
        self.as_set().preimage(Tuple::pair(tuple, self.range_tuple().clone()), &values).map(Map::of_pairs)
    }

    /// The pairs `x -> y` with `y` in `tuple` for which `x -> values(y)` is in this map.
    #[doc(alias = "preimage_range_multi_aff")]
    pub fn preimage_range(&self, tuple: Tuple, values: &[Aff]) -> Result<Map> {
        Ok(self.reverse().preimage_domain(tuple, values)?.reverse())
    }

    /// Whether the map is single-valued and injective.
    pub fn is_bijective(&self) -> Result<bool> {
        Ok(self.is_single_valued()? && self.is_injective()?)
    }
}

impl UnionMap {
    /// [`Map::lex_lt_map`], for each two parts that have the same range.
    pub fn lex_lt_map(&self, other: &UnionMap) -> Result<UnionMap> {
        self.pair_up(Map::range_tuple, other, Map::range_tuple, Map::lex_lt_map)
    }

    /// [`Map::lex_le_map`], for each two parts that have the same range.
    #[doc(alias = "lex_le_union_map")]
    pub fn lex_le_map(&self, other: &UnionMap) -> Result<UnionMap> {
        self.pair_up(Map::range_tuple, other, Map::range_tuple, Map::lex_le_map)
    }

    /// [`Map::range_product`], for each two parts that have the same domain.
    pub fn range_product(&self, other: &UnionMap) -> Result<UnionMap> {
        self.pair_up(Map::domain_tuple, other, Map::domain_tuple, Map::range_product)
    }

    /// [`Map::domain_product`], for each two parts that have the same range.
    pub fn domain_product(&self, other: &UnionMap) -> Result<UnionMap> {
        self.pair_up(Map::range_tuple, other, Map::range_tuple, Map::domain_product)
    }

    /// [`Map::product`], for each two parts.
    pub fn product(&self, other: &UnionMap) -> Result<UnionMap> {
        Self::collect(self.iter().flat_map(|own| other.iter().map(|other| own.product(other))))
    }

    /// [`Map::curry`], for each part.
    pub fn curry(&self) -> Result<UnionMap> {
        Self::collect(self.iter().map(Map::curry))
    }

    /// [`Map::uncurry`], for each part.
    pub fn uncurry(&self) -> Result<UnionMap> {
        Self::collect(self.iter().map(Map::uncurry))
    }

    /// [`Map::zip`], for each part.
    pub fn zip(&self) -> Result<UnionMap> {
        Self::collect(self.iter().map(Map::zip))
    }

    /// [`Map::domain_map`], for each part.
    pub fn domain_map(&self) -> Result<UnionMap> {
        Self::collect(self.iter().map(Map::domain_map))
    }

    /// [`Map::range_map`], for each part.
    pub fn range_map(&self) -> Result<UnionMap> {
        Self::collect(self.iter().map(Map::range_map))
    }

    /// Whether no input has two outputs, in one space or in two.
    pub fn is_single_valued(&self) -> Result<bool> {
        for (index, map) in self.iter().enumerate() {
            if !map.is_single_valued()? {
                return Ok(false);
            }
            for earlier in self.iter().take(index).filter(|earlier| earlier.domain_tuple() == map.domain_tuple()) {
                if !earlier.domain()?.is_disjoint(&map.domain()?)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Whether no output has two inputs, in one space or in two.
    pub fn is_injective(&self) -> Result<bool> {
        self.reverse().is_single_valued()
    }
}
