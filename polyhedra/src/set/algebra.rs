//! Operations that keep a set's tuple.

use super::limits::check_disjuncts;
use super::{Set, merge_params};
use crate::engine::{Poly, Region, Scope, coalesce, gist, hull, subtract};
use crate::{Error, Result, Tuple};

/// Appends `poly` simplified, unless it is empty. Emptiness is decided only if `prunes`.
pub(super) fn keep(polys: &mut Vec<Poly>, mut poly: Poly, prunes: bool) -> Result<()> {
    if poly.simplify()? && (!prunes || poly.has_point()?) {
        polys.push(poly);
    }
    check_disjuncts(polys.len())
}

impl Set {
    /// Whether there is no point, whatever the parameters.
    pub fn is_empty(&self) -> Result<bool> {
        if self.is_pruned {
            return Ok(self.is_plainly_empty());
        }
        let scope = Scope::enter();
        for poly in self.polys(&scope).iter() {
            if poly.has_point()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether every point is in `other`.
    pub fn is_subset(&self, other: &Set) -> Result<bool> {
        other.expect_tuple(&self.tuple)?;
        let (scope, params) = (Scope::enter(), merge_params(&self.params, &other.params));
        let (own, others) = (self.aligned(&scope, &params), other.aligned(&scope, &params));
        let mut open = own.iter().filter(|poly| !others.iter().any(|other| poly.is_plain_subset(other))).peekable();
        if open.peek().is_some() {
            let others = other.covered(&scope, &params)?;
            for poly in open {
                if !subtract::is_covered(poly, &others)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Whether both have the same points.
    pub fn is_equal(&self, other: &Set) -> Result<bool> {
        Ok(self.is_subset(other)? && other.is_subset(self)?)
    }

    /// Whether no point is in both.
    pub fn is_disjoint(&self, other: &Set) -> Result<bool> {
        other.expect_tuple(&self.tuple)?;
        let (scope, params) = (Scope::enter(), merge_params(&self.params, &other.params));
        let others = other.aligned(&scope, &params);
        for poly in self.aligned(&scope, &params).iter() {
            for other in others.iter().filter(|other| !poly.is_plainly_disjoint(other)) {
                let mut both = poly.intersection(other);
                if both.simplify()? && both.has_point()? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// The points in both. If an operand has several disjuncts, the result has no empty one.
    pub fn intersect(&self, other: &Set) -> Result<Set> {
        other.expect_tuple(&self.tuple)?;
        if other.is_plainly_universe() && other.params.is_empty() {
            return Ok(self.relabel(self.tuple.named_like(&other.tuple)));
        }
        let (scope, params) = (Scope::enter(), merge_params(&self.params, &other.params));
        let (own, others) = (self.aligned(&scope, &params), other.aligned(&scope, &params));
        let mut polys = Vec::new();
        for poly in own.iter() {
            if others.len() > 1 && others.iter().any(|other| poly.is_plain_subset(other)) {
                keep(&mut polys, poly.clone(), true)?;
                continue;
            }
            for other in others.iter().filter(|other| !poly.is_plainly_disjoint(other)) {
                keep(&mut polys, poly.intersection(other), own.len() * others.len() > 1)?;
            }
        }
        Set::build(&scope, self.tuple.named_like(&other.tuple), params, polys)
            .pruned_if(own.len() * others.len() > 1)
            .within_limits()
    }

    /// The points in either. The result has no empty disjunct.
    pub fn union(&self, other: &Set) -> Result<Set> {
        other.expect_tuple(&self.tuple)?;
        let (scope, params) = (Scope::enter(), merge_params(&self.params, &other.params));
        let (own, others) = (self.aligned(&scope, &params), other.aligned(&scope, &params));
        crate::budget::spend((4 + own.len() * others.len() / 4) as u64)?;
        let mut polys = Vec::with_capacity(own.len() + others.len());
        for poly in own.iter() {
            if self.is_pruned || poly.has_point()? {
                polys.push(poly.clone());
            }
        }
        for poly in others.iter() {
            if !own.iter().any(|own| poly.is_plain_subset(own)) && (other.is_pruned || poly.has_point()?) {
                polys.push(poly.clone());
            }
        }
        Set::build(&scope, self.tuple.named_like(&other.tuple), params, polys).pruned_if(true).within_limits()
    }

    /// The points that are not in `other`. The result has no empty disjunct.
    pub fn subtract(&self, other: &Set) -> Result<Set> {
        other.expect_tuple(&self.tuple)?;
        let (scope, params) = (Scope::enter(), merge_params(&self.params, &other.params));
        let others = other.covered(&scope, &params)?;
        let mut polys = Vec::new();
        for poly in self.aligned(&scope, &params).iter() {
            subtract::subtract(poly, &others, &mut polys)?;
        }
        self.rebuild(&scope, params, polys).pruned_if(true).within_limits()
    }

    /// The points of the tuple that are not in this set.
    pub fn complement(&self) -> Result<Set> {
        Set::universe(self.tuple.clone()).subtract(self)
    }

    /// The same points, in disjuncts that do not overlap.
    pub fn make_disjoint(&self) -> Result<Set> {
        if self.disjunct_count() <= 1 {
            return Ok(self.clone());
        }
        let scope = Scope::enter();
        let own = self.covered(&scope, &self.params)?;
        let mut polys = Vec::new();
        for (index, poly) in own.iter().enumerate() {
            subtract::subtract(poly, &own[..index], &mut polys)?;
        }
        self.rebuild(&scope, self.params.clone(), polys).within_limits()
    }

    fn transform<R: IntoIterator<Item = Poly>>(&self, change: impl FnOnce(Vec<Poly>) -> Result<R>) -> Result<Set> {
        let scope = Scope::enter();
        let polys = change(self.polys(&scope).into_owned())?.into_iter().collect();
        self.rebuild(&scope, self.params.clone(), polys).within_limits()
    }

    fn transform_each(&self, change: impl Fn(Poly) -> Result<Option<Poly>>) -> Result<Set> {
        self.transform(|polys| {
            polys.into_iter().filter_map(|poly| change(poly).transpose()).collect::<Result<Vec<_>>>()
        })
    }

    /// The same points, without empty disjuncts or implied constraints, and with implicit equalities stated.
    pub fn remove_redundancies(&self) -> Result<Set> {
        Ok(self.transform_each(Poly::tidied)?.pruned_if(true))
    }

    /// The same points in fewer disjuncts, where pairs of them can be merged. It also removes redundancies.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let set: Set = "{ [i] : 0 <= i < 5; [i] : 5 <= i < 9 }".parse()?;
    /// assert_eq!(set.coalesce()?.to_string(), "{ [i] : 0 <= i <= 8 }");
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn coalesce(&self) -> Result<Set> {
        Ok(self.transform(coalesce::coalesce)?.pruned_if(true))
    }

    /// A superset without floors or existential variables, which are eliminated over the rationals.
    #[doc(alias("remove_divs", "remove_unknown_divs"))]
    pub fn without_floors(&self) -> Result<Set> {
        self.transform_each(Poly::without_locals)
    }

    /// The points that satisfy every affine equality that this set's points satisfy, and each stride that a disjunct
    /// states and all of them have. [`without_floors`](Self::without_floors) takes the strides off.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let set: Set = "{ [i, j] : 0 <= i < 9 and i mod 2 = 0 and 2i <= j <= 2i }".parse()?;
    /// assert_eq!(set.affine_hull()?, "{ [i, 2i] : i mod 2 = 0 }".parse::<Set>()?);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn affine_hull(&self) -> Result<Set> {
        self.transform(|polys| hull::affine_hull(&polys)?.map_or(Ok(None), |hull| hull::with_strides(hull, &polys)))
    }

    /// The same points, with each disjunct stating all equalities that its integer points satisfy.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let sliver: Set = "{ [x, y, z] : 0 <= 5x - 5y + z <= 3 and 0 <= z <= 1 }".parse()?;
    /// assert_eq!(sliver.detect_equalities()?.to_string(), "{ [x, y = x, z] : 0 <= z <= 1 }");
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn detect_equalities(&self) -> Result<Set> {
        let detected = self.transform_each(|poly| match hull::affine_hull(std::slice::from_ref(&poly))? {
            Some(hull) => poly.intersection(&hull).tidied_nonempty(),
            None => Ok(None),
        });
        Ok(detected?.pruned_if(true))
    }

    /// A superset of one disjunct: the affine hull, cut by shifted copies of the disjuncts' constraints.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let points: Set = "{ [0, 0]; [4, 0]; [0, 2] }".parse()?;
    /// assert_eq!(points.simple_hull()?, "{ [0:4, 0:2] }".parse()?);
    /// assert_eq!(points.convex_hull()?, "{ [x, y] : x, y >= 0 and x + 2y <= 4 }".parse()?);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn simple_hull(&self) -> Result<Set> {
        self.transform(|polys| hull::simple_hull(&polys))
    }

    /// A superset of one disjunct: the closed convex hull of the disjuncts, taken as rational polyhedra
    /// over the parameters and dimensions.
    #[doc(alias = "polyhedral_hull")]
    pub fn convex_hull(&self) -> Result<Set> {
        self.transform(|polys| hull::convex_hull(&polys, self.params.len() + self.dims()))
    }

    /// A simpler set that has the same points within `context`.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let set: Set = "[n] -> { [i, j] : 0 <= j <= i and j < n }".parse()?;
    /// assert_eq!(set.gist(&"[n] -> { [i, j] : i < n }".parse()?)?.to_string(), "[n] -> { [i, j] : 0 <= j <= i }");
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn gist(&self, context: &Set) -> Result<Set> {
        context.expect_tuple(&self.tuple)?;
        let (scope, params) = (Scope::enter(), merge_params(&self.params, &context.params));
        let mut regions = Vec::with_capacity(context.disjunct_count());
        for poly in context.aligned(&scope, &params).into_owned() {
            regions.extend(Some(Region::new(poly)?).filter(|region| !region.tableau.is_empty()));
        }
        let mut polys: Vec<Poly> = Vec::new();
        for poly in self.aligned(&scope, &params).iter() {
            if !regions.is_empty() && regions.iter().all(|region| region.poly.is_plain_subset(poly)) {
                return Ok(self.rebuild(&scope, params.clone(), vec![Poly::universe(params.len() + self.dims())]));
            }
            let Some(simple) = gist::gist(poly, &regions)? else { continue };
            if !polys.iter().any(|known| simple.is_plain_subset(known)) {
                polys.retain(|known| !known.is_plain_subset(&simple));
                polys.push(simple);
            }
        }
        // Several disjuncts may hold all of the context between them.
        if polys.len() > 1 && !polys.iter().any(Poly::has_unknowns) {
            let is_covered = |region: &Region| subtract::is_covered(&region.poly, &polys);
            if regions.iter().try_fold(true, |all, region| Ok::<_, Error>(all && is_covered(region)?))? {
                polys = vec![Poly::universe(params.len() + self.dims())];
            }
        }
        self.rebuild(&scope, params, polys).within_limits()
    }

    /// The points at the parameter values in `params`, a parameter set.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let line: Set = "[n] -> { [i] : 0 <= i < n }".parse()?;
    /// assert!(line.intersect_params(&"[n] -> { : n <= 0 }".parse()?)?.is_empty()?);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn intersect_params(&self, params: &Set) -> Result<Set> {
        params.expect_tuple(&Tuple::anonymous(0))?;
        self.intersect_at(params, 0)
    }

    /// A simpler set that has the same points at the parameter values in `context`, a parameter set.
    pub fn gist_params(&self, context: &Set) -> Result<Set> {
        context.expect_tuple(&Tuple::anonymous(0))?;
        self.gist(&context.placed(self.tuple.clone(), |dim| dim))
    }
}
