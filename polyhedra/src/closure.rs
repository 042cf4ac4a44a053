//! Transitive closure, after Verdoolaege, Cohen and Beletska, "Transitive closures of affine integer tuple
//! relations and their overapproximations", 2011.
//!
//! The closure of an affine relation need not be affine, so it is approximated from above. If one step
//! moves by a distance `d` with `a·d + c >= 0`, then `k` steps move by a sum `D` with `a·D + c k >= 0`.
//! Paths are sums of such moves, one for each disjunct, from the relation's domain to its range. So
//! `i -> i + 2` for `0 <= i < n` gives `i -> i + 2k` for `k >= 1` and `0 <= i, i + 2k - 2 < n`.
//!
//! An approximation `T` of the closure of `R` is exact if it has no cycle and lies within `R ∪ (T then R)`.
//! A relation with cycles has none once each step also counts itself. Last, it is tried by repeated squaring.

use indexmap::IndexSet;

use crate::{Aff, Atom, Constraint, Map, Result, Set, Tuple, UnionMap, budget};

/// How often a relation is squared in search of a fixed point, and the size at which that is given up.
const SQUARINGS: usize = 4;
const SQUARED_DISJUNCTS: usize = 12;
/// The steps that one try at an exact closure may take, for each disjunct of the relation.
const EFFORT: u64 = 100_000;

/// A relation that contains a transitive closure.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Closure<T> {
    /// At least the pairs that a path of one or more steps joins.
    pub relation: T,
    /// Whether it is proved to hold no other pair.
    pub is_exact: bool,
}

impl Map {
    /// The pairs joined by a path of one or more steps, or a superset of them. Both tuples are the same.
    ///
    /// ```
    /// use conure_polyhedra::Map;
    /// let closure = "[n] -> { [i] -> [i + 1] : 0 <= i < n }".parse::<Map>()?.transitive_closure()?;
    /// assert!(closure.is_exact && closure.relation.is_equal(&"[n] -> { [i] -> [j] : 0 <= i < j <= n }".parse()?)?);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    pub fn transitive_closure(&self) -> Result<Closure<Map>> {
        self.expect_endo()?;
        let step = self.coalesce()?;
        let effort = EFFORT * step.disjunct_count().max(1) as u64;
        if budget::attempt(effort, || step.apply_range(&step)?.is_subset(&step))? == Some(true) {
            return Ok(Closure { relation: step, is_exact: true });
        }
        let paths = paths(&step)?;
        if budget::attempt(effort, || is_closure(&paths, &step))? == Some(true) {
            return Ok(Closure { relation: paths, is_exact: true });
        }
        for method in [by_squaring, by_counting] {
            if let Some(relation) = budget::attempt(effort, || method(&step))?.flatten() {
                return Ok(Closure { relation, is_exact: true });
            }
        }
        Ok(Closure { relation: paths, is_exact: false })
    }
}

/// Whether each of the `paths` is a step, or one of them and then a step.
fn can_be_retraced(paths: &Map, step: &Map) -> Result<bool> {
    paths.is_subset(&step.union(&paths.apply_range(step)?)?)
}

fn is_closure(paths: &Map, step: &Map) -> Result<bool> {
    let is_acyclic = paths.is_disjoint(&Set::universe(step.domain_tuple().clone()).identity())?;
    Ok(is_acyclic && is_well_founded(paths)? && can_be_retraced(paths, step)?)
}

fn by_squaring(step: &Map) -> Result<Option<Map>> {
    let mut reached = step.clone();
    for _ in 0..SQUARINGS {
        let further = reached.apply_range(&reached)?;
        if further.is_subset(&reached)? {
            return Ok(Some(reached));
        }
        reached = reached.union(&further)?.coalesce()?;
        if reached.disjunct_count() > SQUARED_DISJUNCTS {
            break;
        }
    }
    Ok(None)
}

/// The closure, if the paths are exact for each number of steps. Retracing a path lessens that number, so it ends.
fn by_counting(step: &Map) -> Result<Option<Map>> {
    let counter = Map::from_affs(&Set::universe(Tuple::anonymous(1)), Tuple::anonymous(1), &[Aff::dim(0) + 1])?;
    let counted = step.product(&counter)?;
    let (inputs, outputs) = counted.lengths();
    let paths = paths(&counted)?.order_lt(inputs - 1, inputs + outputs - 1)?;
    if can_be_retraced(&paths, &counted)? { paths.factor_domain()?.coalesce().map(Some) } else { Ok(None) }
}

/// A superset of the closure of `step`.
fn paths(step: &Map) -> Result<Map> {
    let (tuple, len) = (step.domain_tuple(), step.domain_tuple().len());
    // A walk is a distance followed by the number of steps that make it.
    let walk = Tuple::anonymous(len + 1);
    let mut walks = Set::from_constraints(walk.clone(), (0..=len).map(|dim| Aff::dim(dim).equals(0)))?;
    let sum: Vec<Aff> = (0..=len).map(|dim| Aff::dim(dim) + Aff::dim(len + 1 + dim)).collect();
    for distances in step.deltas()?.coalesce()?.constraints()? {
        let both = walks.product(&repeated(&distances, len)?)?;
        walks = walks.union(&Map::from_affs(&both, walk.clone(), &sum)?.range()?)?.coalesce()?;
    }
    let distances = walks.constrain([Aff::dim(len).at_least(1)])?.project_out(len, 1)?;
    let difference: Vec<Aff> = (0..len).map(|dim| Aff::dim(len + dim) - Aff::dim(dim)).collect();
    let paths = distances.preimage(Tuple::pair(tuple.clone(), tuple.clone()), &difference)?.unwrap()?;
    paths.intersect_domain(&step.domain()?.coalesce()?)?.intersect_range(&step.range()?.coalesce()?)?.coalesce()
}

/// A superset of the walks of one or more steps that each satisfy `distance`.
fn repeated(distance: &[Constraint], len: usize) -> Result<Set> {
    // Parameters times the count are not affine, so the constraints that are summed have none.
    let single = Set::from_constraints(Tuple::anonymous(len), distance.iter().cloned())?;
    let summable = single.project_out_params(single.param_names())?.constraints()?;
    let count = Aff::dim(len);
    let mut constraints = vec![count.at_least(1)];
    let mut floors = IndexSet::new();
    for constraint in summable.first().filter(|_| summable.len() == 1).into_iter().flatten() {
        constraints.push(Constraint { aff: summed(&constraint.aff, len, &mut floors), ..*constraint });
    }
    let mut index = 0;
    while let Some(floor) = floors.get_index(index).cloned() {
        let remainder = summed(&floor.numerator, len, &mut floors) - Aff::dim(len + 1 + index) * &floor.denominator;
        constraints.extend([remainder.at_least(0), remainder.at_most(&count * &(&floor.denominator - 1))]);
        index += 1;
    }
    // A bound `a·d >= f(parameters)` holds for a sum as well, if no step moves against `a`.
    for constraint in
        distance.iter().filter(|constraint| !constraint.aff.has_floors() && !constraint.aff.params().is_empty())
    {
        for aff in
            [Some(constraint.aff.clone()), constraint.is_equality.then(|| -&constraint.aff)].into_iter().flatten()
        {
            let advance: Aff = (0..len).map(|dim| Aff::dim(dim) * &aff.coefficient(dim)).sum();
            if single.constrain([advance.at_most(-1)])?.is_empty()? {
                constraints.push(aff.at_least(0));
            }
        }
    }
    Set::from_constraints(Tuple::anonymous(len + 1 + floors.len()), constraints)?.project_out(len + 1, floors.len())
}

/// The sum of `aff` over the steps of a walk. The sum of floor `k` is dimension `len + 1 + k`.
fn summed(aff: &Aff, len: usize, floors: &mut IndexSet<std::sync::Arc<crate::Floor>>) -> Aff {
    let term = |(atom, factor): &(Atom, _)| match atom {
        Atom::Floor(floor) => Aff::dim(len + 1 + floors.insert_full(floor.clone()).0) * factor,
        _ => Aff::from(atom.clone()) * factor,
    };
    aff.terms().iter().map(term).sum::<Aff>() + Aff::dim(len) * aff.constant_term()
}

/// Whether `paths` is transitive with finitely many points between the ends of any pair. Without cycles,
/// taking a pair apart into steps then comes to an end.
fn is_well_founded(paths: &Map) -> Result<bool> {
    // From each pair `[x -> y]` to the points that `x` reaches and that reach `y`.
    let between = paths.domain_product(&paths.reverse())?;
    let (inputs, outputs) = between.lengths();
    for constraints in between.without_floors()?.remove_redundancies()?.constraints()? {
        let linear = |aff: &Aff| (0..outputs).map(|dim| Aff::dim(dim) * &aff.coefficient(inputs + dim)).sum();
        let rays = constraints.iter().map(|constraint| Constraint { aff: linear(&constraint.aff), ..*constraint });
        let rays = Set::from_constraints(Tuple::anonymous(outputs), rays)?;
        if !rays
            .is_subset(&Set::from_constraints(rays.tuple().clone(), (0..outputs).map(|dim| Aff::dim(dim).equals(0)))?)?
        {
            return Ok(false);
        }
    }
    paths.apply_range(paths)?.is_subset(paths)
}

impl UnionMap {
    /// The pairs joined by a path of one or more steps through any spaces, or a superset of them.
    pub fn transitive_closure(&self) -> Result<Closure<UnionMap>> {
        let (mut relation, mut is_exact) = (self.coalesce()?, true);
        let spaces: IndexSet<&Tuple> = self.iter().map(Map::domain_tuple).collect();
        // Floyd and Warshall's algorithm: each round admits the paths that stop in one more space.
        for space in spaces {
            let mut arriving =
                UnionMap::collect(relation.iter().filter(|map| map.range_tuple() == space).cloned().map(Ok))?;
            let leaving =
                UnionMap::collect(relation.iter().filter(|map| map.domain_tuple() == space).cloned().map(Ok))?;
            if let Some(own) = relation.get(space, space) {
                let cycles = own.transitive_closure()?;
                is_exact &= cycles.is_exact;
                arriving = arriving.union(&arriving.apply_range(&cycles.relation.into())?)?.coalesce()?;
            }
            relation = relation.union(&arriving)?.union(&arriving.apply_range(&leaving)?)?.coalesce()?;
        }
        Ok(Closure { relation, is_exact })
    }
}
