//! Piecewise quasi-affine functions.

use indexmap::IndexMap;

use crate::{Aff, Atom, Constraint, Error, Int, Map, Name, PwMultiAff, Result, Set, Tuple, UnionMap, UnionSet};

/// A partial function from the points of one tuple to integers: an [`Aff`] on each of some disjoint sets.
///
/// ```
/// use conure_polyhedra::{PwAff, bind};
/// let end: PwAff = "[n] -> { Tile[t] -> [min(8t + 8, n)] }".parse()?;
/// assert_eq!(end.eval(&[2.into()], &bind([("n", 20)]))?, Some(20.into()));
/// let inner = end.gist(&"[n] -> { Tile[t] : 8t + 8 < n }".parse()?)?;
/// assert_eq!(inner.to_string(), "[n] -> { Tile[t] -> [(8t + 8)] }");
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias = "isl_pw_aff")]
#[derive(Clone)]
pub struct PwAff {
    tuple: Tuple,
    pieces: Vec<(Set, Aff)>,
}

/// One [`PwAff`] for each of several tuples, in the order of insertion.
///
/// ```
/// use conure_polyhedra::{Tuple, UnionPwAff};
/// let member: UnionPwAff = "{ S[i] -> [i]; T[i, j] -> [i + j] }".parse()?;
/// assert_eq!(member.get(&Tuple::named("S", 1)).map(ToString::to_string).as_deref(), Some("{ S[i] -> [(i)] }"));
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias = "isl_union_pw_aff")]
#[derive(Clone, Default)]
pub struct UnionPwAff {
    parts: IndexMap<Tuple, PwAff, rustc_hash::FxBuildHasher>,
}

pub(crate) fn expect_within(aff: &Aff, tuple: &Tuple) -> Result<()> {
    if !aff.is_defined() {
        return Err(aff.undefined());
    }
    let mut is_within = true;
    aff.for_each_variable(&mut |atom| is_within &= !matches!(atom, Atom::Dim(dim) if *dim >= tuple.len()));
    if is_within { Ok(()) } else { Err(Error::Invalid(format!("{aff} is no expression over {tuple}"))) }
}

/// Whether two lists of expressions have the same values throughout `set`.
fn agree_on(set: &Set, a: &[Aff], b: &[Aff]) -> Result<bool> {
    let differences = || a.iter().zip(b).filter(|(a, b)| a != b).map(|(a, b)| a - b);
    if differences().any(|difference| difference.as_constant().is_some()) {
        return Ok(false);
    }
    for difference in differences() {
        if !set.constrain([difference.at_least(1)])?.is_empty()?
            || !set.constrain([difference.at_most(-1)])?.is_empty()?
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Unites the pieces for which one list of expressions will do.
pub(crate) fn merge_pieces(pieces: Vec<(Set, Vec<Aff>)>) -> Result<Vec<(Set, Vec<Aff>)>> {
    if pieces.len() <= 1 {
        return Ok(pieces);
    }
    let mut merged: Vec<(Set, Vec<Aff>, bool)> = Vec::with_capacity(pieces.len());
    for (mut set, mut values) in pieces {
        let (mut index, mut place, mut has_grown) = (0, merged.len(), false);
        while let Some((known, known_values, _)) = merged.get(index) {
            let takes_known = agree_on(&set, known_values, &values)?;
            if takes_known || agree_on(known, known_values, &values)? {
                let (known, known_values, _) = merged.remove(index);
                (set, place, has_grown) = (known.union(&set)?, place.min(index), true);
                if takes_known {
                    values = known_values;
                }
            } else {
                index += 1;
            }
        }
        merged.insert(place, (set, values, has_grown));
    }
    merged
        .into_iter()
        .map(|(set, values, has_grown)| Ok((if has_grown { set.coalesce()? } else { set }, values)))
        .collect()
}

impl PwAff {
    /// The function that is `aff` everywhere.
    pub fn new(tuple: Tuple, aff: Aff) -> PwAff {
        PwAff { pieces: vec![(Set::universe(tuple.clone()), aff)], tuple }
    }

    /// The function with these pieces, which the caller knows to be disjoint.
    pub fn from_pieces(tuple: Tuple, mut pieces: Vec<(Set, Aff)>) -> Result<PwAff> {
        for (set, aff) in &pieces {
            set.expect_tuple(&tuple)?;
            expect_within(aff, &tuple)?;
        }
        pieces.retain(|(set, _)| !set.is_plainly_empty());
        Ok(PwAff { tuple, pieces })
    }

    /// The shape of the inputs.
    pub fn tuple(&self) -> &Tuple {
        &self.tuple
    }

    /// The pieces, whose sets are disjoint.
    #[doc(alias = "foreach_piece")]
    pub fn pieces(&self) -> &[(Set, Aff)] {
        &self.pieces
    }

    /// The expression, if there is exactly one piece.
    pub fn as_aff(&self) -> Option<&Aff> {
        if let [(_, aff)] = &self.pieces[..] { Some(aff) } else { None }
    }

    /// The value at a point, or `None` outside the domain.
    pub fn eval(&self, dims: &[Int], param: &dyn Fn(&Name) -> Option<Int>) -> Result<Option<Int>> {
        for (set, aff) in &self.pieces {
            if set.contains(dims, param)? {
                return aff
                    .eval(dims, param)
                    .map(Some)
                    .ok_or_else(|| Error::Invalid(format!("a variable of {aff} has no value")));
            }
        }
        Ok(None)
    }

    /// The function with `change` applied to each expression.
    pub fn map(&self, change: impl Fn(&Aff) -> Aff) -> PwAff {
        PwAff {
            tuple: self.tuple.clone(),
            pieces: self.pieces.iter().map(|(set, aff)| (set.clone(), change(aff))).collect(),
        }
    }

    /// A function over `tuple` from the pieces that are not empty, those with equal expressions united.
    fn gather(tuple: &Tuple, pieces: impl IntoIterator<Item = Result<(Set, Aff)>>) -> Result<PwAff> {
        let mut kept: Vec<(Set, Aff)> = Vec::new();
        for piece in pieces {
            let (set, aff) = piece?;
            if !set.is_plainly_universe() && set.is_empty()? {
                continue;
            }
            match kept.iter_mut().find(|(_, known)| *known == aff) {
                Some((known, _)) => *known = known.union(&set)?.coalesce()?,
                None => kept.push((set, aff)),
            }
        }
        Ok(PwAff { tuple: tuple.clone(), pieces: kept })
    }

    /// Each overlap of a piece with a piece of `other`, and the two expressions there.
    fn overlaps<'a>(&'a self, other: &'a PwAff) -> Result<Vec<(Set, &'a Aff, &'a Aff)>> {
        if self.tuple != other.tuple {
            return Err(Error::mismatch(&self.tuple, &other.tuple));
        }
        let pairs = self.pieces.iter().flat_map(|own| other.pieces.iter().map(move |other| (own, other)));
        pairs.map(|((own, a), (other, b))| Ok((own.intersect(other)?, a, b))).collect()
    }

    /// The sum, where both are defined.
    pub fn add(&self, other: &PwAff) -> Result<PwAff> {
        PwAff::gather(&self.tuple, self.overlaps(other)?.into_iter().map(|(set, a, b)| Ok((set, a + b))))
    }

    /// The difference, where both are defined.
    pub fn sub(&self, other: &PwAff) -> Result<PwAff> {
        PwAff::gather(&self.tuple, self.overlaps(other)?.into_iter().map(|(set, a, b)| Ok((set, a - b))))
    }

    /// The one whose value times `sign` is less.
    fn choose(&self, other: &PwAff, sign: i64) -> Result<PwAff> {
        let mut pieces = Vec::new();
        for (set, a, b) in self.overlaps(other)? {
            let lead = (b - a) * sign;
            if set.constrain([lead.at_least(1)])?.is_empty()? {
                pieces.push(Ok((set, b.clone())));
            } else {
                pieces.push(set.constrain([lead.at_least(0)]).map(|set| (set, a.clone())));
                pieces.push(set.constrain([lead.at_most(-1)]).map(|set| (set, b.clone())));
            }
        }
        PwAff::gather(&self.tuple, pieces)
    }

    /// The lesser, where both are defined.
    pub fn min(&self, other: &PwAff) -> Result<PwAff> {
        self.choose(other, 1)
    }

    /// The greater, where both are defined.
    pub fn max(&self, other: &PwAff) -> Result<PwAff> {
        self.choose(other, -1)
    }

    /// `common` where both are defined, and elsewhere the one that is.
    fn around(&self, other: &PwAff, common: PwAff) -> Result<PwAff> {
        let shared = common.domain()?;
        let alone = self.pieces.iter().chain(&other.pieces).map(|(set, aff)| Ok((set.subtract(&shared)?, aff.clone())));
        PwAff::gather(&self.tuple, common.pieces.into_iter().map(Ok).chain(alone))
    }

    /// The sum where both are defined, and elsewhere the one that is.
    ///
    /// ```
    /// use conure_polyhedra::PwAff;
    /// let (a, b): (PwAff, PwAff) = ("{ [i] -> [i] : i >= 0 }".parse()?, "{ [i] -> [10] : i <= 0 }".parse()?);
    /// assert!(a.union_add(&b)?.is_equal(&"{ [i] -> [i > 0 ? i : 10] }".parse()?)?);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn union_add(&self, other: &PwAff) -> Result<PwAff> {
        self.around(other, self.add(other)?)
    }

    /// The lesser where both are defined, and elsewhere the one that is.
    pub fn union_min(&self, other: &PwAff) -> Result<PwAff> {
        self.around(other, self.min(other)?)
    }

    /// The greater where both are defined, and elsewhere the one that is.
    pub fn union_max(&self, other: &PwAff) -> Result<PwAff> {
        self.around(other, self.max(other)?)
    }

    /// The same function in fewer pieces, where one expression will do for several.
    pub fn coalesce(&self) -> Result<PwAff> {
        PwMultiAff::from(self).coalesce()?.at(0)
    }

    /// Whether both have the same domain, and the same values on it.
    pub fn is_equal(&self, other: &PwAff) -> Result<bool> {
        self.to_map()?.is_equal(&other.to_map()?)
    }

    /// The function `x -> self(inner(x))`.
    #[doc(alias("pullback_multi_aff", "pullback_pw_multi_aff"))]
    pub fn pullback(&self, inner: &PwMultiAff) -> Result<PwAff> {
        PwMultiAff::from(self).pullback(inner)?.at(0)
    }

    /// `then` inside `condition` and `otherwise` outside it.
    #[doc(alias = "cond")]
    pub fn select(condition: &Set, then: &PwAff, otherwise: &PwAff) -> Result<PwAff> {
        let inside = then.pieces.iter().map(|(set, aff)| Ok((set.intersect(condition)?, aff.clone())));
        let outside = otherwise.pieces.iter().map(|(set, aff)| Ok((set.subtract(condition)?, aff.clone())));
        PwAff::gather(condition.tuple(), inside.chain(outside))
    }

    /// Where the function is defined.
    pub fn domain(&self) -> Result<Set> {
        unite(&self.tuple, self.pieces.iter().map(|(set, _)| Ok(set.clone())))
    }

    /// The function on `domain` alone.
    pub fn intersect_domain(&self, domain: &Set) -> Result<PwAff> {
        PwAff::gather(&self.tuple, self.pieces.iter().map(|(set, aff)| Ok((set.intersect(domain)?, aff.clone()))))
    }

    /// A simpler function that is the same within `context`. Pieces outside it go, those that agree inside it
    /// are merged, and floors that it fixes are resolved.
    pub fn gist(&self, context: &Set) -> Result<PwAff> {
        let mut inside = Vec::with_capacity(self.pieces.len());
        for (set, aff) in &self.pieces {
            let set = set.intersect(context)?;
            if !set.is_empty()? {
                let reduced = if aff.has_floors() { Some(set.reduce(aff)?) } else { None };
                inside.push((set, vec![reduced.filter(|aff| !aff.has_floors()).unwrap_or_else(|| aff.clone())]));
            }
        }
        let mut pieces: Vec<(Set, Aff)> = Vec::with_capacity(inside.len());
        for (set, mut values) in merge_pieces(inside)? {
            let mut set = if set.disjunct_count() > 1 && context.is_subset(&set)? {
                Set::universe(self.tuple.clone())
            } else {
                set.gist(context)?
            };
            // Outside the context the gists may overlap.
            for (earlier, _) in &pieces {
                if !set.is_disjoint(earlier)? {
                    set = set.subtract(earlier)?;
                }
            }
            pieces.push((set, values.remove(0)));
        }
        Ok(PwAff { tuple: self.tuple.clone(), pieces })
    }

    /// The function `x -> self(values(x))` over `tuple`.
    pub fn preimage(&self, tuple: Tuple, values: &[Aff]) -> Result<PwAff> {
        let pull = |(set, aff): &(Set, Aff)| Ok((set.preimage(tuple.clone(), values)?, aff.substitute(values)));
        PwAff::gather(&tuple, self.pieces.iter().map(pull))
    }

    fn where_holds(&self, other: &PwAff, compare: impl Fn(&Aff, &Aff) -> Constraint) -> Result<Set> {
        unite(&self.tuple, self.overlaps(other)?.into_iter().map(|(set, a, b)| set.constrain([compare(a, b)])))
    }

    /// Where both are defined and `self >= other`.
    pub fn ge_set(&self, other: &PwAff) -> Result<Set> {
        self.where_holds(other, |a, b| a.at_least(b))
    }

    /// Where both are defined and `self > other`.
    pub fn gt_set(&self, other: &PwAff) -> Result<Set> {
        self.where_holds(other, |a, b| a.greater_than(b))
    }

    /// Where both are defined and `self <= other`.
    pub fn le_set(&self, other: &PwAff) -> Result<Set> {
        other.ge_set(self)
    }

    /// Where both are defined and `self < other`.
    pub fn lt_set(&self, other: &PwAff) -> Result<Set> {
        other.gt_set(self)
    }

    /// Where both are defined and equal.
    pub fn eq_set(&self, other: &PwAff) -> Result<Set> {
        self.where_holds(other, |a, b| a.equals(b))
    }

    /// Where both are defined and differ.
    pub fn ne_set(&self, other: &PwAff) -> Result<Set> {
        self.lt_set(other)?.union(&self.gt_set(other)?)
    }

    /// The map from each point of the domain to `[value]`.
    #[doc(alias("as_map", "map_from_pw_aff"))]
    pub fn to_map(&self) -> Result<Map> {
        Map::from_pw_affs(&Set::universe(self.tuple.clone()), Tuple::anonymous(1), std::slice::from_ref(self))
    }
}

/// The union of `sets`, coalesced if there are several.
pub(crate) fn unite(tuple: &Tuple, mut sets: impl ExactSizeIterator<Item = Result<Set>>) -> Result<Set> {
    let are_several = sets.len() > 1;
    let first = sets.next().unwrap_or_else(|| Ok(Set::empty(tuple.clone())))?;
    let union = sets.try_fold(first, |union, set| union.union(&set?))?;
    if are_several { union.coalesce() } else { Ok(union) }
}

impl UnionPwAff {
    /// The function that is defined nowhere.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the pieces of `part`, which the caller knows to be disjoint from those already there.
    pub fn insert(&mut self, part: PwAff) {
        match self.parts.get_mut(&part.tuple) {
            Some(known) => known.pieces.extend(part.pieces),
            None => drop(self.parts.insert(part.tuple.clone(), part)),
        }
    }

    /// The part over `tuple`, if there is one.
    pub fn get(&self, tuple: &Tuple) -> Option<&PwAff> {
        self.parts.get(tuple)
    }

    /// The parts, one for each tuple.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &PwAff> + Clone {
        self.parts.values()
    }

    /// The parts of both, with `combine` of the two over each tuple that both have.
    fn merged(&self, other: &UnionPwAff, combine: fn(&PwAff, &PwAff) -> Result<PwAff>) -> Result<UnionPwAff> {
        let own =
            self.iter().map(|part| other.get(&part.tuple).map_or_else(|| Ok(part.clone()), |with| combine(part, with)));
        own.chain(other.iter().filter(|part| self.get(&part.tuple).is_none()).cloned().map(Ok)).collect()
    }

    /// [`PwAff::union_add`], in each space.
    pub fn union_add(&self, other: &UnionPwAff) -> Result<UnionPwAff> {
        self.merged(other, PwAff::union_add)
    }

    /// [`PwAff::union_min`], in each space.
    pub fn union_min(&self, other: &UnionPwAff) -> Result<UnionPwAff> {
        self.merged(other, PwAff::union_min)
    }

    /// [`PwAff::union_max`], in each space.
    pub fn union_max(&self, other: &UnionPwAff) -> Result<UnionPwAff> {
        self.merged(other, PwAff::union_max)
    }

    /// [`PwAff::coalesce`], in each space.
    pub fn coalesce(&self) -> Result<UnionPwAff> {
        self.iter().map(PwAff::coalesce).collect()
    }

    /// Where the function is defined.
    pub fn domain(&self) -> Result<UnionSet> {
        self.iter().map(PwAff::domain).collect()
    }

    /// The function on `domain` alone.
    pub fn intersect_domain(&self, domain: &UnionSet) -> Result<UnionPwAff> {
        self.iter().filter_map(|part| Some(part.intersect_domain(domain.get(&part.tuple)?))).collect()
    }

    /// The map from each point of the domain to `[value]`.
    pub fn to_map(&self) -> Result<UnionMap> {
        self.iter().map(PwAff::to_map).collect()
    }
}

impl FromIterator<PwAff> for UnionPwAff {
    fn from_iter<I: IntoIterator<Item = PwAff>>(parts: I) -> Self {
        let mut union = Self::new();
        parts.into_iter().for_each(|part| union.insert(part));
        union
    }
}

impl From<PwAff> for UnionPwAff {
    fn from(part: PwAff) -> Self {
        Self::from_iter([part])
    }
}
