//! From sets and maps to problems, and from their solutions back: counts, sums and vertices.

use rustc_hash::FxHashMap;

use super::chambers::Decomposition;
use super::polynomial::Polynomial;
use super::problem::{Problem, counter};
use super::symbols::Symbols;
use super::{PwQPolynomial, QPolynomial, UnionPwQPolynomial, pieces, sum};
use crate::engine::{Poly, Region, Scope, Z, matrix};
use crate::set::{Params, rows};
use crate::{Atom, Error, Int, Map, Result, Set, Tuple, UnionMap, UnionSet};

/// A set seen as a family of sets: one for each value of the parameters and of its first dimensions.
pub(super) struct Family<'a> {
    scope: Scope,
    /// The tuple of the first dimensions.
    outer: &'a Tuple,
    params: Params,
    pub symbols: Symbols,
}

impl<'a> Family<'a> {
    pub fn new(set: &Set, outer: &'a Tuple, weight: &QPolynomial) -> Family<'a> {
        let params = rows::params_of(&set.param_names().into(), [&weight.support()]);
        let atoms = params.iter().cloned().map(Atom::Param).chain((0..outer.len()).map(Atom::Dim));
        Family { scope: Scope::enter(), outer, symbols: Symbols::new(atoms), params }
    }

    /// Problems that have points, and together those of `set`. They are as disjoint as its disjuncts.
    pub fn problems(&mut self, set: &Set, weight: &QPolynomial) -> Result<Vec<Problem>> {
        let mut polys = Vec::with_capacity(set.disjunct_count());
        for poly in set.aligned(&self.scope, &self.params).into_owned() {
            if let Some(poly) = poly.tidied()? {
                poly.make_explicit(&mut polys)?;
            }
        }
        let count = set.dims() - self.outer.len();
        polys.into_iter().map(|poly| Problem::new(poly, count, weight, &self.params, &mut self.symbols)).collect()
    }

    /// The set of the poly of a problem that has no counters left.
    pub fn domain(&self, poly: Poly) -> Result<Set> {
        let polys = poly.simplified()?.into_iter().collect();
        Ok(Set::build(&self.scope, self.outer.clone(), self.params.clone(), polys))
    }

    /// `polynomial` with a number for each floor that has one value throughout `domain`, as in a first tile.
    fn with_fixed_floors(&self, domain: &Set, polynomial: Polynomial) -> Result<Polynomial> {
        let floor = |variable| match self.symbols.atom(variable) {
            Atom::Floor(floor) if !floor.numerator.has_floors() => Some((variable, floor)),
            _ => None,
        };
        let floors: Vec<_> = polynomial.variables().into_iter().filter_map(floor).collect();
        let polys = domain.polys(&self.scope);
        let Some(poly) = polys.first().filter(|_| !floors.is_empty()) else { return Ok(polynomial) };
        let (mut region, mut fixed) = (Region::new(poly.clone())?, FxHashMap::default());
        if region.tableau.is_empty() {
            return Ok(polynomial);
        }
        for (variable, floor) in floors {
            let row = rows::row_of(&mut region.poly, &self.params, &floor.numerator)?;
            if let Some(most) = region.tableau.maximize(&row, Z::ONE)?
                && let Some(least) = region.tableau.maximize(&row, Z::MINUS_ONE)?
            {
                let [low, high] =
                    [-least.floor(), most.floor()].map(|end| Int::from(end).floor_div(&floor.denominator));
                fixed.extend((low == high).then(|| (variable, Polynomial::constant(low))));
            }
        }
        if fixed.is_empty() { Ok(polynomial) } else { polynomial.compose(|variable| fixed.get(&variable)) }
    }

    pub fn value(&mut self, polynomial: Polynomial) -> Result<QPolynomial> {
        let polynomial = self.symbols.shortened(polynomial)?.checked()?;
        Ok(self.symbols.name(polynomial))
    }
}

/// The sum of each weight over its set, as a function of the first dimensions, which make up `outer`.
pub(super) fn sum_over<'a>(
    parts: impl IntoIterator<Item = (&'a Set, &'a QPolynomial)>,
    outer: &Tuple,
) -> Result<PwQPolynomial> {
    let mut addends = Vec::new();
    for (set, weight) in parts {
        let mut family = Family::new(set, outer, weight);
        for problem in family.problems(&set.make_disjoint()?, weight)? {
            let mut cells = Vec::new();
            sum::sum(problem, &mut family.symbols, &mut cells)?;
            let piece = |(poly, polynomial)| {
                let domain = family.domain(poly)?;
                let value = family.value(family.with_fixed_floors(&domain, polynomial)?)?;
                Ok((domain, value))
            };
            addends.push(cells.into_iter().map(piece).collect::<Result<_>>()?);
        }
    }
    Ok(PwQPolynomial::of(outer.clone(), pieces::total(addends)?))
}

/// Values of the parameters at which a polytope has the same vertices, from [`Set::chambers`].
#[doc(alias = "isl_cell")]
#[derive(Clone, Debug)]
pub struct Chamber {
    /// The values, as a parameter set.
    pub domain: Set,
    /// The coordinates of each vertex, of degree 1 at most. On the edge of the domain, some may coincide.
    pub vertices: Vec<Vec<QPolynomial>>,
}

impl Set {
    /// The number of points, as a function of the parameters.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let evens: Set = "[n] -> { [i] : 0 < i <= n and i mod 2 = 0 }".parse()?;
    /// assert_eq!(evens.card()?.to_string(), "[n] -> { floor((n)/2) : n >= 2 }");
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Unbounded`] if there are infinitely many at some values of the parameters.
    #[doc(alias = "isl_set_card", alias = "cardinality", alias = "ehrhart")]
    pub fn card(&self) -> Result<PwQPolynomial> {
        sum_over([(self, &QPolynomial::from(1))], &Tuple::params())
    }

    /// The parametric vertices of a polytope, in disjoint chambers that cover the parameter values at which it
    /// has a point.
    ///
    /// The polytope is that of the set's constraints once they are tightened to its integer points.
    ///
    /// ```
    /// use conure_polyhedra::Set;
    /// let chambers = "[n, m] -> { [i] : 0 <= i <= n and 2i <= m }".parse::<Set>()?.chambers()?;
    /// let mut ends: Vec<String> = chambers.iter().map(|chamber| format!("{:?}", chamber.vertices)).collect();
    /// ends.sort();
    /// assert_eq!(ends, ["[[0], [1/2 * m]]", "[[0], [n]]"]);
    /// # Ok::<(), conure_polyhedra::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`] if the set has several disjuncts, or floors or existential variables that involve its
    /// dimensions; [`Error::Unbounded`] if it is no polytope.
    #[doc(alias = "compute_vertices", alias = "vertices")]
    pub fn chambers(&self) -> Result<Vec<Chamber>> {
        let (outer, one) = (Tuple::params(), QPolynomial::from(1));
        let mut family = Family::new(self, &outer, &one);
        let mut problems = family.problems(self, &one)?;
        let Some(mut problem) = problems.pop() else { return Ok(Vec::new()) };
        if !problems.is_empty() || problem.counters.len() > self.dims() {
            return Err(Error::Invalid("only one disjunct without floors of its dimensions has vertices".into()));
        }
        for &column in &problem.counters {
            problem.poly.values.push(&matrix::bound(column, Z::ONE, Z::ZERO));
        }
        let Some(mut problem) = problem.settled(&mut family.symbols)? else { return Ok(Vec::new()) };
        let dims: Vec<Polynomial> =
            problem.poly.values.iter().map(|row| problem.form(row, &mut family.symbols)).collect();
        problem.poly.values.truncate(0);
        let group = &problem.counters;
        let Decomposition { vertices, chambers } = Decomposition::of(&problem, group)?;
        let mut points = Vec::with_capacity(vertices.len());
        for vertex in &vertices {
            let counters = vertex.coordinates(&problem, &mut family.symbols);
            let value = |variable| Some(&counters[group.iter().position(|&column| counter(column) == variable)?]);
            points.push(dims.iter().map(|dim| family.value(dim.compose(value)?)).collect::<Result<Vec<_>>>()?);
        }
        let mut results = Vec::with_capacity(chambers.len());
        for chamber in chambers {
            let domain = family.domain(problem.without(group, &chamber.walls, Polynomial::constant(Int::ONE)).poly)?;
            let mut vertices: Vec<_> = chamber.vertices.iter().map(|&vertex| points[vertex].clone()).collect();
            vertices.sort_by_cached_key(|vertex| format!("{vertex:?}"));
            vertices.dedup();
            results.push(Chamber { domain: domain.remove_redundancies()?, vertices });
        }
        Ok(results)
    }
}

impl Map {
    /// The number of outputs, as a function of the input and the parameters.
    ///
    /// # Errors
    /// [`Error::Unbounded`] if some input has infinitely many.
    #[doc(alias = "isl_map_card")]
    pub fn card(&self) -> Result<PwQPolynomial> {
        sum_over([(self.as_set(), &QPolynomial::from(1))], self.domain_tuple())
    }
}

impl UnionSet {
    /// The number of points in all spaces together, as for [`Set::card`].
    #[doc(alias = "isl_union_set_card")]
    pub fn card(&self) -> Result<PwQPolynomial> {
        let one = QPolynomial::from(1);
        sum_over(self.iter().map(|set| (set, &one)), &Tuple::params())
    }
}

impl UnionMap {
    /// The number of outputs in all spaces together, as for [`Map::card`].
    #[doc(alias = "isl_union_map_card")]
    pub fn card(&self) -> Result<UnionPwQPolynomial> {
        UnionPwQPolynomial::collect(self.iter().map(Map::card))
    }
}
