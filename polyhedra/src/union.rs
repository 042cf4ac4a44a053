//! Sets and maps that span several spaces.

use indexmap::IndexMap;
use indexmap::map::Entry;

use crate::{Map, Result, Set, Tuple};

/// Points of several tuples: one [`Set`] for each, in the order of insertion.
///
/// ```
/// use conure_polyhedra::{Set, UnionSet};
/// let parts: [Set; 2] = ["{ S[i] : 0 <= i < 9 }".parse()?, "{ T[] }".parse()?];
/// let all: UnionSet = parts.iter().cloned().collect();
/// assert_eq!((&all - &parts[0])?, "{ T[] }".parse()?);
/// for part in &all {
///     assert!(part.is_bounded()?);
/// }
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias = "isl_union_set")]
#[derive(Clone, Default)]
pub struct UnionSet {
    parts: Parts<Set>,
}

/// Pairs of several tuples: one [`Map`] for each pair of tuples, in the order of insertion.
///
/// ```
/// use conure_polyhedra::{UnionMap, UnionSet};
/// let reads: UnionMap = "{ S[i] -> A[i]; S[i] -> B[0]; T[] -> A[9] }".parse()?;
/// let footprint = "{ S[0:3] }".parse::<UnionSet>()?.apply(&reads)?;
/// assert_eq!(footprint, "{ A[0:3]; B[0] }".parse()?);
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias = "isl_union_map")]
#[derive(Clone, Default)]
pub struct UnionMap {
    parts: Parts<Map>,
}

type Parts<T> = IndexMap<Tuple, T, rustc_hash::FxBuildHasher>;

/// Methods that apply the part's method of the same name to each part.
macro_rules! part_by_part {
    ($part:ident: $($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[doc = concat!("[`", stringify!($part), "::", stringify!($name), "`], in each space.")]
        pub fn $name(&self $(, $argument: $type)*) -> Result<Self> {
            Self::collect(self.iter().map(|part| part.$name($($argument),*)))
        }
    )*};
}

/// What the two unions have in common.
macro_rules! union_of {
    ($union:ident, $part:ident, $of_set:expr) => {
        impl $union {
            /// The empty union.
            pub fn new() -> Self {
                Self::default()
            }

            pub(crate) fn collect(parts: impl IntoIterator<Item = Result<$part>>) -> Result<Self> {
                let parts = parts.into_iter();
                let mut union =
                    Self { parts: Parts::with_capacity_and_hasher(parts.size_hint().0, Default::default()) };
                for part in parts {
                    union.insert(part?)?;
                }
                Ok(union)
            }

            /// Unites `part` with what is there. A plainly empty part is left out.
            #[doc(alias("add_set", "add_map"))]
            pub fn insert(&mut self, part: $part) -> Result<()> {
                if !part.is_plainly_empty() {
                    match self.parts.entry(part.as_set().tuple().clone()) {
                        Entry::Occupied(mut known) => *known.get_mut() = known.get().union(&part)?,
                        Entry::Vacant(place) => drop(place.insert(part)),
                    }
                }
                Ok(())
            }

            /// The parts, one for each space.
            #[doc(alias("foreach_set", "foreach_map"))]
            pub fn iter(&self) -> impl ExactSizeIterator<Item = &$part> + DoubleEndedIterator + Clone {
                self.parts.values()
            }

            /// Each part, and the part of `other` in its space.
            fn beside<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a $part, Option<&'a $part>)> {
                self.parts.iter().map(|(tuple, part)| (part, other.parts.get(tuple)))
            }

            /// Whether there is no part. A union may be empty without being plainly so.
            pub fn is_plainly_empty(&self) -> bool {
                self.parts.is_empty()
            }

            /// Whether there is no element, whatever the parameters.
            pub fn is_empty(&self) -> Result<bool> {
                all(self.iter().map($part::is_empty))
            }

            /// Whether every element is in `other`.
            pub fn is_subset(&self, other: &Self) -> Result<bool> {
                all(self
                    .beside(other)
                    .map(|(own, other)| other.map_or_else(|| own.is_empty(), |other| own.is_subset(other))))
            }

            /// Whether both have the same elements.
            pub fn is_equal(&self, other: &Self) -> Result<bool> {
                Ok(self.is_subset(other)? && other.is_subset(self)?)
            }

            /// Whether no element is in both.
            pub fn is_disjoint(&self, other: &Self) -> Result<bool> {
                all(self.beside(other).filter_map(|(own, other)| Some(own.is_disjoint(other?))))
            }

            /// The elements in both.
            pub fn intersect(&self, other: &Self) -> Result<Self> {
                Self::collect(self.beside(other).filter_map(|(own, other)| Some(own.intersect(other?))))
            }

            /// The elements in either.
            pub fn union(&self, other: &Self) -> Result<Self> {
                let mut union = self.clone();
                other.iter().try_for_each(|part| union.insert(part.clone()))?;
                Ok(union)
            }

            /// The elements that are not in `other`.
            pub fn subtract(&self, other: &Self) -> Result<Self> {
                Self::collect(
                    self.beside(other)
                        .map(|(own, other)| other.map_or_else(|| Ok(own.clone()), |other| own.subtract(other))),
                )
            }

            /// A simpler union that has the same elements within `context`.
            pub fn gist(&self, context: &Self) -> Result<Self> {
                Self::collect(self.beside(context).filter_map(|(own, context)| Some(own.gist(context?))))
            }

            /// The parameter values at which there is an element.
            pub fn params(&self) -> Result<Set> {
                self.iter().try_fold(Set::empty(Tuple::params()), |params, part| params.union(&part.params()?))
            }

            /// All elements of the spaces that have a part.
            pub fn universe(&self) -> Self {
                self.iter().map(|part| $of_set(Set::universe(part.as_set().tuple().clone()))).collect()
            }

            /// The same elements with no dimension named.
            pub fn without_dim_names(&self) -> Self {
                self.iter().map($part::without_dim_names).collect()
            }

            part_by_part! { $part:
                coalesce();
                remove_redundancies();
                detect_equalities();
                make_disjoint();
                without_floors();
                affine_hull();
                simple_hull();
                convex_hull();
                lexmin();
                lexmax();
                intersect_params(params: &Set);
                gist_params(context: &Set);
                project_out_params(names: &[crate::Name]);
            }
        }

        impl From<$part> for $union {
            fn from(part: $part) -> Self {
                let parts = (!part.is_plainly_empty()).then(|| (part.as_set().tuple().clone(), part));
                Self { parts: parts.into_iter().collect() }
            }
        }

        impl From<&$part> for $union {
            fn from(part: &$part) -> Self {
                part.clone().into()
            }
        }

        /// Parts of one space are put together as they are, with no search for empty disjuncts.
        impl FromIterator<$part> for $union {
            fn from_iter<I: IntoIterator<Item = $part>>(parts: I) -> Self {
                let mut groups: Parts<Vec<Set>> = Parts::default();
                for part in parts.into_iter().filter(|part| !part.is_plainly_empty()) {
                    groups.entry(part.as_set().tuple().clone()).or_default().push(part.as_set().clone());
                }
                let joined = |(tuple, group): (Tuple, Vec<Set>)| Some((tuple, $of_set(Set::concatenate(&group)?)));
                Self { parts: groups.into_iter().filter_map(joined).collect() }
            }
        }

        impl IntoIterator for $union {
            type Item = $part;
            type IntoIter = std::vec::IntoIter<$part>;
            fn into_iter(self) -> Self::IntoIter {
                self.parts.into_values().collect::<Vec<_>>().into_iter()
            }
        }

        impl<'a> IntoIterator for &'a $union {
            type Item = &'a $part;
            type IntoIter = std::vec::IntoIter<&'a $part>;
            fn into_iter(self) -> Self::IntoIter {
                self.iter().collect::<Vec<_>>().into_iter()
            }
        }
    };
}

union_of!(UnionSet, Set, std::convert::identity);
union_of!(UnionMap, Map, Map::of_pairs);

fn all(mut answers: impl Iterator<Item = Result<bool>>) -> Result<bool> {
    answers.find(|answer| *answer != Ok(true)).unwrap_or(Ok(true))
}

impl UnionSet {
    /// The part over `tuple`, if there is one.
    #[doc(alias = "extract_set")]
    pub fn get(&self, tuple: &Tuple) -> Option<&Set> {
        self.parts.get(tuple)
    }

    /// The image under `map`.
    pub fn apply(&self, map: &UnionMap) -> Result<UnionSet> {
        Self::collect(map.iter().filter_map(|map| Some(self.get(map.domain_tuple())?.apply(map))))
    }

    /// The map from each point to itself.
    pub fn identity(&self) -> UnionMap {
        UnionMap::of_distinct(self.iter().map(Set::identity))
    }

    /// The map whose pairs are the points of those parts whose tuples are pairs.
    pub fn unwrap(&self) -> Result<UnionMap> {
        UnionMap::collect(self.iter().filter(|set| set.tuple().as_pair().is_some()).map(Set::unwrap))
    }
}

impl UnionMap {
    fn of_distinct(maps: impl Iterator<Item = Map>) -> UnionMap {
        UnionMap { parts: maps.map(|map| (map.as_set().tuple().clone(), map)).collect() }
    }

    /// All pairs of a point of `domain` and a point of `range`.
    #[doc(alias = "from_domain_and_range")]
    pub fn from_sets(domain: &UnionSet, range: &UnionSet) -> Result<UnionMap> {
        Self::collect(domain.iter().flat_map(|domain| range.iter().map(|range| Map::from_sets(domain, range))))
    }

    /// The part from `domain` to `range`, if there is one.
    #[doc(alias = "extract_map")]
    pub fn get(&self, domain: &Tuple, range: &Tuple) -> Option<&Map> {
        self.parts.get(&Tuple::pair(domain.clone(), range.clone()))
    }

    /// The set of pairs `[x -> y]`.
    pub fn wrap(&self) -> UnionSet {
        UnionSet { parts: self.parts.iter().map(|(tuple, map)| (tuple.clone(), map.wrap())).collect() }
    }

    /// The pairs `y -> x`.
    pub fn reverse(&self) -> UnionMap {
        Self::of_distinct(self.iter().map(Map::reverse))
    }

    /// The inputs that have an output.
    pub fn domain(&self) -> Result<UnionSet> {
        UnionSet::collect(self.iter().map(Map::domain))
    }

    /// The outputs that have an input.
    pub fn range(&self) -> Result<UnionSet> {
        UnionSet::collect(self.iter().map(Map::range))
    }

    /// The differences `y - x` of those pairs `x -> y` that have the same tuple on both sides.
    pub fn deltas(&self) -> Result<UnionSet> {
        UnionSet::collect(self.iter().filter(|map| map.domain_tuple() == map.range_tuple()).map(Map::deltas))
    }

    /// Combines each part with each part of `other` whose tuple `theirs` is the part's tuple `own`.
    pub(crate) fn pair_up(
        &self,
        own: fn(&Map) -> &Tuple,
        other: &UnionMap,
        theirs: fn(&Map) -> &Tuple,
        combine: impl Fn(&Map, &Map) -> Result<Map>,
    ) -> Result<UnionMap> {
        let mut index: rustc_hash::FxHashMap<&Tuple, smallvec::SmallVec<[&Map; 2]>> = Default::default();
        other.iter().for_each(|map| index.entry(theirs(map)).or_default().push(map));
        let (index, combine) = (&index, &combine);
        Self::collect(
            self.iter().flat_map(|map| index.get(own(map)).into_iter().flatten().map(move |other| combine(map, other))),
        )
    }

    /// This map and then `other`.
    pub fn apply_range(&self, other: &UnionMap) -> Result<UnionMap> {
        self.pair_up(Map::range_tuple, other, Map::domain_tuple, Map::apply_range)
    }

    /// The pairs `z -> y` with `x -> y` here and `x -> z` in `other`.
    pub fn apply_domain(&self, other: &UnionMap) -> Result<UnionMap> {
        self.pair_up(Map::domain_tuple, other, Map::domain_tuple, Map::apply_domain)
    }

    /// The pairs whose input is in `domain`.
    pub fn intersect_domain(&self, domain: &UnionSet) -> Result<UnionMap> {
        Self::collect(self.iter().filter_map(|map| Some(map.intersect_domain(domain.get(map.domain_tuple())?))))
    }

    /// The pairs whose output is in `range`.
    pub fn intersect_range(&self, range: &UnionSet) -> Result<UnionMap> {
        Self::collect(self.iter().filter_map(|map| Some(map.intersect_range(range.get(map.range_tuple())?))))
    }

    /// A simpler union that has the same pairs for the inputs in `context`.
    pub fn gist_domain(&self, context: &UnionSet) -> Result<UnionMap> {
        Self::collect(self.iter().filter_map(|map| Some(map.gist_domain(context.get(map.domain_tuple())?))))
    }

    /// A simpler union that has the same pairs for the outputs in `context`.
    pub fn gist_range(&self, context: &UnionSet) -> Result<UnionMap> {
        Self::collect(self.iter().filter_map(|map| Some(map.gist_range(context.get(map.range_tuple())?))))
    }

    /// The pairs whose input is not in `domain`.
    pub fn subtract_domain(&self, domain: &UnionSet) -> Result<UnionMap> {
        let cut =
            |map: &Map| domain.get(map.domain_tuple()).map_or_else(|| Ok(map.clone()), |set| map.subtract_domain(set));
        Self::collect(self.iter().map(cut))
    }

    /// The pairs whose output is not in `range`.
    pub fn subtract_range(&self, range: &UnionSet) -> Result<UnionMap> {
        let cut =
            |map: &Map| range.get(map.range_tuple()).map_or_else(|| Ok(map.clone()), |set| map.subtract_range(set));
        Self::collect(self.iter().map(cut))
    }
}
