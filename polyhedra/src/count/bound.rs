//! Bounds of a polynomial by Bernstein expansion (Clauss, Fernández, Garbervetsky and Verdoolaege, "Symbolic
//! polynomial maximization over convex sets and its application to memory requirement estimation", 2009).
//!
//! A point of a polytope is a mix `a1 v1 + .. + an vn` of its vertices, with shares that add up to 1. So a
//! polynomial of degree `d` is a form of degree `d` in the shares. Its coefficients, over those of
//! `(a1 + .. + an)^d`, are averaged to give each value, and the greatest is an upper bound. For `x (n - x)` from 0
//! to `n` they are 0, `n^2/2` and 0.

use super::card::Family;
use super::chambers::Decomposition;
use super::polynomial::{Monomial, Polynomial, Variable};
use super::problem::{Problem, counter, is_among};
use super::symbols::Symbols;
use super::{Fold, QPolynomial, Side, pieces};
use crate::engine::cone::Cone;
use crate::engine::{Poly, Row, Scope, Z, matrix};
use crate::set::rows;
use crate::{Int, Result, Set, Tuple};

/// A bound on a polynomial, from [`PwQPolynomial::upper_bound`](super::PwQPolynomial::upper_bound).
#[derive(Clone, Debug)]
pub struct Bound {
    /// It has a value wherever the polynomial has a point to be bounded.
    pub fold: Fold,
    /// Whether each of its values is known to be one that the polynomial takes.
    pub is_tight: bool,
}

/// Stands for the sum of the shares, which follow it.
const UNIT: Variable = 1 << 31;

fn share(vertex: usize) -> Variable {
    UNIT + 1 + vertex as Variable
}

/// One of the values whose greatest is the bound.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Candidate<T> {
    value: T,
    /// Whether it is the value at an integer point.
    is_attained: bool,
}

pub(super) fn of(pieces: &[(Set, QPolynomial)], outer: &Tuple, side: Side) -> Result<Bound> {
    let signed = |value: &QPolynomial| if side == Side::Max { value.clone() } else { value.neg() };
    let mut all = Vec::new();
    for (set, value) in pieces {
        let weight = signed(value);
        let mut family = Family::new(set, outer, &weight);
        for problem in family.problems(set, &weight)? {
            let Some(mut problem) = problem.settled(&mut family.symbols)? else { continue };
            problem.round_bounds(&family.symbols);
            let Some(problem) = problem.settled(&mut family.symbols)? else { continue };
            let (start, mut cells) = (Candidate { value: problem.weight.clone(), is_attained: true }, Vec::new());
            expand(problem, vec![start], &mut family.symbols, &mut cells)?;
            let mut own = Vec::with_capacity(cells.len());
            for (poly, candidates) in cells {
                let domain = family.domain(poly)?;
                let name =
                    |Candidate { value, is_attained }| Ok(Candidate { value: family.value(value)?, is_attained });
                own.push((domain, candidates.into_iter().map(name).collect::<Result<Vec<_>>>()?));
            }
            all = pieces::overlay(&all, &own, |a, b| Ok(pieces::united(a, b)))?;
            for (set, candidates) in &mut all {
                *candidates = greatest(set, std::mem::take(candidates))?;
            }
            all = pieces::merged(all)?;
        }
    }
    let is_tight = all.iter().flat_map(|(_, candidates)| candidates).all(|candidate| candidate.is_attained);
    let values = |candidates: Vec<Candidate<_>>| candidates.iter().map(|candidate| signed(&candidate.value)).collect();
    let pieces = pieces::merged(all.into_iter().map(|(set, candidates)| (set, values(candidates))).collect())?;
    Ok(Bound { fold: Fold { tuple: outer.clone(), side, pieces }, is_tight })
}

type Candidates = Vec<Candidate<Polynomial>>;

/// Replaces the candidates by their Bernstein coefficients over each group of counters in turn.
fn expand(
    problem: Problem,
    candidates: Candidates,
    symbols: &mut Symbols,
    cells: &mut Vec<(Poly, Candidates)>,
) -> Result<()> {
    if problem.counters.is_empty() {
        cells.push((problem.poly, candidates));
        return Ok(());
    }
    let group = problem.first_group();
    let Decomposition { vertices, chambers } = Decomposition::of(&problem, &group)?;
    let points: Vec<Vec<Polynomial>> = vertices.iter().map(|vertex| vertex.coordinates(&problem, symbols)).collect();
    for chamber in chambers {
        let corners: Vec<&[Polynomial]> = chamber.vertices.iter().map(|&vertex| &points[vertex][..]).collect();
        let mut next = Vec::new();
        for candidate in &candidates {
            next = pieces::united(&next, &coefficients(candidate, &group, &pieces::united(&corners, &[]))?);
        }
        expand(problem.without(&group, &chamber.walls, Polynomial::default()), next, symbols, cells)?;
    }
    Ok(())
}

/// The Bernstein coefficients of a polynomial over the polytope with the given corners.
fn coefficients(of: &Candidate<Polynomial>, group: &[usize], corners: &[&[Polynomial]]) -> Result<Candidates> {
    let is_integer = |corner: &[Polynomial]| corner.iter().all(|coordinate| *coordinate.denominator() == 1);
    let degree = of.value.degree_in(|variable| is_among(group, variable));
    if degree == 0 {
        let is_attained = of.is_attained && corners.iter().any(|corner| is_integer(corner));
        return Ok(vec![Candidate { value: of.value.clone(), is_attained }]);
    }
    let mix = |axis: usize| {
        let part = |(vertex, corner): (usize, &&[Polynomial])| corner[axis].times(&Polynomial::variable(share(vertex)));
        Ok(Polynomial::sum(&corners.iter().enumerate().map(part).collect::<Result<Vec<_>>>()?))
    };
    let point = (0..group.len()).map(mix).collect::<Result<Vec<_>>>()?;
    let unit = Polynomial::linear((0..corners.len()).map(|vertex| (share(vertex), Int::ONE)), Int::ZERO);
    let form = of.value.homogenized(|variable| is_among(group, variable), UNIT, degree).compose(|variable| {
        let axis = group.iter().position(|&column| counter(column) == variable);
        if variable == UNIT { Some(&unit) } else { axis.map(|axis| &point[axis]) }
    })?;
    let mut found: rustc_hash::FxHashMap<Monomial, Polynomial> =
        form.split(|variable| variable > UNIT).into_iter().collect();
    let candidate = |(shares, multinomial): &(Monomial, Int)| Candidate {
        value: found.remove(shares).unwrap_or_default().scaled(&Int::ONE, multinomial),
        is_attained: of.is_attained
            && shares[0] == shares[degree - 1]
            && is_integer(corners[(shares[0] - share(0)) as usize]),
    };
    Ok(unit.power(degree)?.terms().iter().map(candidate).collect())
}

/// The candidates without those that another is seen to reach throughout `set`.
fn greatest(set: &Set, candidates: Vec<Candidate<QPolynomial>>) -> Result<Vec<Candidate<QPolynomial>>> {
    if candidates.len() <= 1 {
        return Ok(candidates);
    }
    let forms = on_generators(set, &candidates)?;
    let reaches = |a: usize, b: usize| {
        forms.iter().all(|forms| forms[a].minus(&forms[b]).terms().iter().all(|(_, factor)| factor.is_positive()))
    };
    // Of equal candidates the first stays, so the attained ones go first.
    let mut order: Vec<usize> = (0..candidates.len()).collect();
    order.sort_by_key(|&index| !candidates[index].is_attained);
    let mut kept: Vec<usize> = Vec::new();
    for index in order {
        crate::budget::spend(1 + kept.len() as u64)?;
        if !kept.iter().any(|&other| reaches(other, index)) {
            kept.retain(|&other| !reaches(index, other));
            kept.push(index);
        }
    }
    Ok(kept.into_iter().map(|index| candidates[index].clone()).collect())
}

/// For each disjunct of `set`, the candidates as forms in the shares of its vertices and rays. A difference of
/// forms without a negative coefficient is nowhere negative.
fn on_generators(set: &Set, candidates: &[Candidate<QPolynomial>]) -> Result<Vec<Vec<Polynomial>>> {
    let supports: Vec<_> = candidates.iter().map(|candidate| candidate.value.support()).collect();
    let (scope, params) = (Scope::enter(), rows::params_of(&set.param_names().into(), &supports));
    let degree = candidates.iter().map(|candidate| candidate.value.degree()).max().unwrap_or(0);
    let mut all = Vec::with_capacity(set.disjunct_count());
    for mut poly in set.aligned(&scope, &params).into_owned() {
        let mut atoms: Vec<Vec<Row>> = Vec::with_capacity(candidates.len());
        for candidate in candidates {
            let rows = candidate.value.atoms.iter().map(|atom| rows::row_of(&mut poly, &params, &atom.clone().into()));
            atoms.push(rows.collect::<Result<_>>()?);
        }
        let generators = generators(poly)?;
        let form = |row: &[Z]| {
            let term = |(index, generator): (usize, &Row)| (share(index), Int::from(matrix::dot(row, generator)));
            Polynomial::linear(generators.iter().enumerate().map(term), Int::ZERO)
        };
        let unit = form(&[Z::ONE]);
        let expanded = |(candidate, atoms): (&Candidate<QPolynomial>, &Vec<Row>)| {
            let atoms: Vec<Polynomial> = atoms.iter().map(|row| form(row)).collect();
            let homogeneous = candidate.value.polynomial.homogenized(|_| true, UNIT, degree);
            homogeneous.compose(|variable| Some(atoms.get(variable as usize).unwrap_or(&unit)))
        };
        all.push(candidates.iter().zip(&atoms).map(expanded).collect::<Result<_>>()?);
    }
    Ok(all)
}

/// Rows of which each point of `poly`, with its 1 and its locals, is a combination without negative factors.
fn generators(mut poly: Poly) -> Result<Vec<Row>> {
    for column in poly.first_local()..poly.width() {
        if poly.is_floor(column) {
            poly.forget(column);
        }
    }
    poly.inequalities.push(&[Z::ONE]);
    let Cone { lines, rays } = Cone { lines: poly.equalities, rays: poly.inequalities }.dual()?;
    let both_ways =
        lines.iter().flat_map(|line| [Z::ONE, Z::MINUS_ONE].map(|sign| matrix::signed(line, sign, Z::ZERO)));
    Ok(rays.iter().map(Row::from_slice).chain(both_ways).collect())
}
