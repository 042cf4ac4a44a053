//! Piecewise quasi-affine functions from one tuple to another, and unions of them.

use indexmap::IndexMap;

use crate::multi_aff::{compose, eval_all, expect_same, expect_values};
use crate::pw_aff::{merge_pieces, unite};
use crate::{Aff, Dim, Error, Int, Map, MultiAff, Name, PwAff, Result, Set, Tuple, UnionMap, UnionPwAff, UnionSet};

type Piece = (Set, Vec<Aff>);

/// A partial function from one tuple to another: an [`Aff`] for each output, on each of some disjoint sets.
///
/// ```
/// use conure_polyhedra::{Map, PwMultiAff, bind};
/// let writes: Map = "[n] -> { S[i, j] -> A[i + j] : 0 <= i, j < n }".parse()?;
/// let last_writer = writes.reverse().lexmax_function()?;
/// assert_eq!(last_writer.eval(&[5.into()], &bind([("n", 4)]))?, Some(vec![3.into(), 2.into()]));
/// let expected: PwMultiAff = "[n] -> { A[x] -> S[min(x, n - 1), max(0, x - n + 1)] : 0 <= x <= 2n - 2 }".parse()?;
/// assert!(last_writer.is_equal(&expected)?);
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias("isl_pw_multi_aff", "pw_multi_aff", "multi_pw_aff"))]
#[derive(Clone)]
pub struct PwMultiAff {
    domain: Tuple,
    range: Tuple,
    pieces: Vec<Piece>,
}

/// One [`PwMultiAff`] for each of several pairs of tuples, in the order of insertion. Their domains are disjoint.
///
/// ```
/// use conure_polyhedra::UnionPwMultiAff;
/// let times: UnionPwMultiAff = "{ S[i] -> [0, i]; T[i] -> [1, -i] }".parse()?;
/// let shifted = "{ [a, b] -> [a, b + 1] }".parse::<UnionPwMultiAff>()?.pullback(&times)?;
/// assert_eq!(shifted.to_string(), "{ S[i] -> [(0), (i + 1)]; T[i] -> [(1), (-i + 1)] }");
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias("isl_union_pw_multi_aff", "union_pw_multi_aff", "multi_union_pw_aff"))]
#[derive(Clone, Default)]
pub struct UnionPwMultiAff {
    parts: IndexMap<(Tuple, Tuple), PwMultiAff, rustc_hash::FxBuildHasher>,
}

impl PwMultiAff {
    /// The function with these pieces, which the caller knows to be disjoint.
    pub fn from_pieces(domain: Tuple, range: Tuple, mut pieces: Vec<(Set, Vec<Aff>)>) -> Result<PwMultiAff> {
        crate::set::limits::check_space(&Tuple::pair(domain.clone(), range.clone()), 0)?;
        for (set, values) in &pieces {
            set.expect_tuple(&domain)?;
            expect_values(&domain, &range, values)?;
        }
        pieces.retain(|(set, _)| !set.is_plainly_empty());
        Ok(PwMultiAff { domain, range, pieces })
    }

    /// A function from the pieces that are not empty, those with equal expressions united.
    pub(crate) fn gather(
        domain: &Tuple,
        range: &Tuple,
        pieces: impl IntoIterator<Item = Result<Piece>>,
    ) -> Result<PwMultiAff> {
        let mut kept: Vec<Piece> = Vec::new();
        for piece in pieces {
            let (set, values) = piece?;
            if !set.is_plainly_universe() && set.is_empty()? {
                continue;
            }
            match kept.iter_mut().find(|(_, known)| *known == values) {
                Some((known, _)) => *known = known.union(&set)?.coalesce()?,
                None => kept.push((set, values)),
            }
            crate::set::limits::check_disjuncts(kept.len())?;
        }
        PwMultiAff::from_pieces(domain.clone(), range.clone(), kept)
    }

    /// The function `x -> range[values(x)]`, on the points of `domain` where all values are defined.
    pub fn from_pw_affs(domain: Tuple, range: Tuple, values: &[PwAff]) -> Result<PwMultiAff> {
        let none = PwMultiAff::from(MultiAff::new(domain.clone(), Tuple::anonymous(0), Vec::new())?);
        let flat = values.iter().try_fold(none, |all, value| all.flat_range_product(&value.into()))?;
        expect_same(&Tuple::anonymous(range.len()), &flat.range)?;
        PwMultiAff::from_pieces(domain, range, flat.pieces)
    }

    /// The shape of the inputs.
    pub fn domain_tuple(&self) -> &Tuple {
        &self.domain
    }

    /// The shape of the outputs.
    pub fn range_tuple(&self) -> &Tuple {
        &self.range
    }

    /// The pieces, whose sets are disjoint.
    #[doc(alias = "foreach_piece")]
    pub fn pieces(&self) -> &[(Set, Vec<Aff>)] {
        &self.pieces
    }

    /// The total function that this is, if it plainly is one.
    pub fn as_multi_aff(&self) -> Option<MultiAff> {
        let [(set, values)] = &self.pieces[..] else { return None };
        MultiAff::new(self.domain.clone(), self.range.clone(), values.clone())
            .ok()
            .filter(|_| set.is_plainly_universe())
    }

    /// One output.
    #[doc(alias("get_at", "get_pw_aff"))]
    pub fn at(&self, dim: impl Dim) -> Result<PwAff> {
        let dim = self.range.position(dim)?;
        let pieces = self.pieces.iter().map(|(set, values)| (set.clone(), values[dim].clone()));
        PwAff::from_pieces(self.domain.clone(), pieces.collect())
    }

    /// The outputs at a point, or `None` outside the domain.
    pub fn eval(&self, dims: &[Int], param: &dyn Fn(&Name) -> Option<Int>) -> Result<Option<Vec<Int>>> {
        for (set, values) in &self.pieces {
            if set.contains(dims, param)? {
                return eval_all(values, dims, param).map(Some);
            }
        }
        Ok(None)
    }

    /// Where the function is defined.
    pub fn domain(&self) -> Result<Set> {
        unite(&self.domain, self.pieces.iter().map(|(set, _)| Ok(set.clone())))
    }

    fn with_sets(&self, change: impl Fn(&Set) -> Result<Set>) -> Result<PwMultiAff> {
        let pieces = self.pieces.iter().map(|(set, values)| Ok((change(set)?, values.clone())));
        PwMultiAff::gather(&self.domain, &self.range, pieces)
    }

    /// The function on `domain` alone.
    pub fn intersect_domain(&self, domain: &Set) -> Result<PwMultiAff> {
        domain.expect_tuple(&self.domain)?;
        self.with_sets(|set| set.intersect(domain))
    }

    /// The function at the parameter values in `params` alone.
    pub fn intersect_params(&self, params: &Set) -> Result<PwMultiAff> {
        self.with_sets(|set| set.intersect_params(params))
    }

    /// The same function in fewer pieces, where one list of expressions will do for several.
    pub fn coalesce(&self) -> Result<PwMultiAff> {
        let pieces = merge_pieces(self.with_sets(Set::coalesce)?.pieces)?;
        PwMultiAff::from_pieces(self.domain.clone(), self.range.clone(), pieces)
    }

    /// A simpler function that is the same within `context`.
    pub fn gist(&self, context: &Set) -> Result<PwMultiAff> {
        let mut pieces: Vec<Piece> = Vec::new();
        for (set, values) in self.intersect_domain(context)?.coalesce()?.pieces {
            // Outside the context the gists may overlap.
            let set = pieces.iter().try_fold(set.gist(context)?, |set, (earlier, _)| set.subtract(earlier))?;
            pieces.push((set, values));
        }
        PwMultiAff::from_pieces(self.domain.clone(), self.range.clone(), pieces)
    }

    /// The function `x -> self(inner(x))`.
    #[doc(alias("pullback_multi_aff", "pullback_pw_multi_aff", "compose"))]
    pub fn pullback(&self, inner: &PwMultiAff) -> Result<PwMultiAff> {
        expect_same(&self.domain, &inner.range)?;
        let pull = |(set, values): &Piece, (inputs, arguments): &Piece| {
            Ok((inputs.intersect(&set.preimage(inner.domain.clone(), arguments)?)?, compose(values, arguments)?))
        };
        let pieces = inner.pieces.iter().flat_map(|inner| self.pieces.iter().map(move |outer| pull(outer, inner)));
        PwMultiAff::gather(&inner.domain, &self.range, pieces)
    }

    /// `combine` of the two lists of expressions, where both functions are defined.
    fn zip_with(&self, other: &PwMultiAff, range: &Tuple, combine: fn(&[Aff], &[Aff]) -> Vec<Aff>) -> Result<Self> {
        expect_same(&self.domain, &other.domain)?;
        let pairs = self.pieces.iter().flat_map(|own| other.pieces.iter().map(move |other| (own, other)));
        PwMultiAff::gather(&self.domain, range, pairs.map(|(a, b)| Ok((a.0.intersect(&b.0)?, combine(&a.1, &b.1)))))
    }

    /// The sum, where both are defined.
    pub fn add(&self, other: &PwMultiAff) -> Result<PwMultiAff> {
        expect_same(&self.range, &other.range)?;
        self.zip_with(other, &self.range, |a, b| a.iter().zip(b).map(|(a, b)| a + b).collect())
    }

    /// The difference, where both are defined.
    pub fn sub(&self, other: &PwMultiAff) -> Result<PwMultiAff> {
        expect_same(&self.range, &other.range)?;
        self.zip_with(other, &self.range, |a, b| a.iter().zip(b).map(|(a, b)| a - b).collect())
    }

    /// The sum where both are defined, and elsewhere the one that is.
    pub fn union_add(&self, other: &PwMultiAff) -> Result<PwMultiAff> {
        let common = self.add(other)?;
        let shared = common.domain()?;
        let alone =
            self.pieces.iter().chain(&other.pieces).map(|(set, values)| Ok((set.subtract(&shared)?, values.clone())));
        PwMultiAff::gather(&self.domain, &self.range, common.pieces.into_iter().map(Ok).chain(alone))
    }

    /// The lexicographically lesser where both are defined, and elsewhere the one that is.
    pub fn union_lexmin(&self, other: &PwMultiAff) -> Result<PwMultiAff> {
        self.to_map()?.union(&other.to_map()?)?.lexmin_function()
    }

    /// The lexicographically greater where both are defined, and elsewhere the one that is.
    pub fn union_lexmax(&self, other: &PwMultiAff) -> Result<PwMultiAff> {
        self.to_map()?.union(&other.to_map()?)?.lexmax_function()
    }

    /// The function `x -> [self(x) -> other(x)]`, where both are defined.
    pub fn range_product(&self, other: &PwMultiAff) -> Result<PwMultiAff> {
        self.zip_with(other, &Tuple::pair(self.range.clone(), other.range.clone()), |a, b| [a, b].concat())
    }

    /// The function `x -> [self(x), other(x)]`, where both are defined.
    pub fn flat_range_product(&self, other: &PwMultiAff) -> Result<PwMultiAff> {
        let product = self.range_product(other)?;
        Ok(PwMultiAff { range: product.range.flatten(), ..product })
    }

    /// Whether both have the same domain, and the same values on it.
    pub fn is_equal(&self, other: &PwMultiAff) -> Result<bool> {
        self.to_map()?.is_equal(&other.to_map()?)
    }

    /// The map from each point of the domain to its outputs.
    #[doc(alias("as_map", "map_from_pw_multi_aff"))]
    pub fn to_map(&self) -> Result<Map> {
        self.pieces.iter().try_fold(Map::empty(self.domain.clone(), self.range.clone()), |map, (set, values)| {
            map.union(&Map::from_affs(set, self.range.clone(), values)?)
        })
    }
}

impl From<MultiAff> for PwMultiAff {
    fn from(total: MultiAff) -> PwMultiAff {
        let (domain, range) = (total.domain_tuple().clone(), total.range_tuple().clone());
        PwMultiAff { pieces: vec![(Set::universe(domain.clone()), total.values().to_vec())], domain, range }
    }
}

impl From<&PwAff> for PwMultiAff {
    fn from(function: &PwAff) -> PwMultiAff {
        let pieces = function.pieces().iter().map(|(set, aff)| (set.clone(), vec![aff.clone()])).collect();
        PwMultiAff { domain: function.tuple().clone(), range: Tuple::anonymous(1), pieces }
    }
}

impl Set {
    /// The points `x` for which `function(x)` is in this set.
    #[doc(alias("preimage_multi_aff", "preimage_pw_multi_aff"))]
    pub fn pullback(&self, function: &PwMultiAff) -> Result<Set> {
        self.expect_tuple(&function.range)?;
        let pull = |(set, values): &Piece| set.intersect(&self.preimage(function.domain.clone(), values)?);
        unite(&function.domain, function.pieces.iter().map(pull))
    }

    /// [`lexmin`](Self::lexmin) as a function of the parameters.
    #[doc(alias = "lexmin_pw_multi_aff")]
    pub fn lexmin_function(&self) -> Result<PwMultiAff> {
        Map::from_flat(self, Tuple::params(), self.tuple().clone())?.lexmin_function()
    }

    /// [`lexmax`](Self::lexmax) as a function of the parameters.
    #[doc(alias = "lexmax_pw_multi_aff")]
    pub fn lexmax_function(&self) -> Result<PwMultiAff> {
        Map::from_flat(self, Tuple::params(), self.tuple().clone())?.lexmax_function()
    }
}

impl Map {
    /// [`lexmin`](Self::lexmin) as a function.
    #[doc(alias = "lexmin_pw_multi_aff")]
    pub fn lexmin_function(&self) -> Result<PwMultiAff> {
        PwMultiAff::from_pieces(self.domain_tuple().clone(), self.range_tuple().clone(), self.lexmin_pieces()?)
    }

    /// [`lexmax`](Self::lexmax) as a function.
    #[doc(alias = "lexmax_pw_multi_aff")]
    pub fn lexmax_function(&self) -> Result<PwMultiAff> {
        PwMultiAff::from_pieces(self.domain_tuple().clone(), self.range_tuple().clone(), self.lexmax_pieces()?)
    }

    /// The function that this map is.
    ///
    /// # Errors
    /// [`Error::Invalid`] if an input has several outputs.
    #[doc(alias("as_pw_multi_aff", "pw_multi_aff_from_map"))]
    pub fn to_function(&self) -> Result<PwMultiAff> {
        if self.is_single_valued()? { self.lexmin_function() } else { Err(no_function()) }
    }
}

fn no_function() -> Error {
    Error::Invalid("the map is no function: an input has several outputs".into())
}

impl UnionMap {
    /// [`Map::to_function`], in each space.
    #[doc(alias = "as_union_pw_multi_aff")]
    pub fn to_function(&self) -> Result<UnionPwMultiAff> {
        if self.is_single_valued()? { self.iter().map(Map::lexmin_function).collect() } else { Err(no_function()) }
    }
}

impl UnionPwAff {
    /// The function `x -> self(inner(x))`.
    #[doc(alias = "pullback_union_pw_multi_aff")]
    pub fn pullback(&self, inner: &UnionPwMultiAff) -> Result<UnionPwAff> {
        inner.iter().filter_map(|inner| Some(self.get(&inner.range)?.pullback(inner))).collect()
    }
}

impl UnionPwMultiAff {
    /// The function that is defined nowhere.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the pieces of `part`, which the caller knows to be disjoint from those already there.
    pub fn insert(&mut self, part: PwMultiAff) {
        match self.parts.entry((part.domain.clone(), part.range.clone())) {
            indexmap::map::Entry::Occupied(mut known) => known.get_mut().pieces.extend(part.pieces),
            indexmap::map::Entry::Vacant(place) => drop(place.insert(part)),
        }
    }

    /// The part from `domain` to `range`, if there is one.
    pub fn get(&self, domain: &Tuple, range: &Tuple) -> Option<&PwMultiAff> {
        self.parts.get(&(domain.clone(), range.clone()))
    }

    /// The parts, one for each pair of tuples.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &PwMultiAff> + Clone {
        self.parts.values()
    }

    /// Where the function is defined.
    pub fn domain(&self) -> Result<UnionSet> {
        self.iter().map(PwMultiAff::domain).collect()
    }

    /// The function on `domain` alone.
    pub fn intersect_domain(&self, domain: &UnionSet) -> Result<Self> {
        self.iter().filter_map(|part| Some(part.intersect_domain(domain.get(&part.domain)?))).collect()
    }

    /// [`PwMultiAff::coalesce`], in each space.
    pub fn coalesce(&self) -> Result<Self> {
        self.iter().map(PwMultiAff::coalesce).collect()
    }

    /// The function `x -> self(inner(x))`.
    #[doc(alias = "pullback_union_pw_multi_aff")]
    pub fn pullback(&self, inner: &UnionPwMultiAff) -> Result<Self> {
        let after = |inner| self.iter().map(move |outer| (outer, inner));
        let pairs = inner
            .iter()
            .flat_map(after)
            .filter(|(outer, inner): &(&PwMultiAff, &PwMultiAff)| outer.domain == inner.range);
        pairs.map(|(outer, inner)| outer.pullback(inner)).collect()
    }

    /// [`PwMultiAff::union_add`], in each space.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the two take a point to different spaces.
    pub fn union_add(&self, other: &UnionPwMultiAff) -> Result<Self> {
        let mut sum = self.clone();
        for part in other.iter() {
            for rival in self.iter().filter(|own| own.domain == part.domain && own.range != part.range) {
                if !rival.domain()?.is_disjoint(&part.domain()?)? {
                    return Err(no_function());
                }
            }
            let part =
                self.get(&part.domain, &part.range).map_or_else(|| Ok(part.clone()), |own| own.union_add(part))?;
            sum.parts.insert((part.domain.clone(), part.range.clone()), part);
        }
        Ok(sum)
    }

    /// [`PwMultiAff::flat_range_product`], for each two parts that have the same domain.
    pub fn flat_range_product(&self, other: &UnionPwMultiAff) -> Result<Self> {
        let pairs = self.iter().flat_map(|own| other.iter().map(move |other| (own, other)));
        pairs
            .filter(|(own, other)| own.domain == other.domain)
            .map(|(own, other)| own.flat_range_product(other))
            .collect()
    }

    /// The map from each point of the domain to its outputs.
    #[doc(alias = "as_union_map")]
    pub fn to_map(&self) -> Result<UnionMap> {
        self.iter().map(PwMultiAff::to_map).collect()
    }
}

impl FromIterator<PwMultiAff> for UnionPwMultiAff {
    fn from_iter<I: IntoIterator<Item = PwMultiAff>>(parts: I) -> Self {
        let mut union = Self::new();
        parts.into_iter().for_each(|part| union.insert(part));
        union
    }
}

impl From<PwMultiAff> for UnionPwMultiAff {
    fn from(part: PwMultiAff) -> Self {
        Self::from_iter([part])
    }
}
