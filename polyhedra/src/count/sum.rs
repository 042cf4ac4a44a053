//! Summing a weight over a parametric polytope: in closed form along the counters that allow it, and by
//! Barvinok's algorithm over the rest.

use super::chambers::Decomposition;
use super::cones::{self, Cone};
use super::polynomial::Polynomial;
use super::problem::{Problem, Pruning, counter, is_among};
use super::series::{self, Bernoulli};
use super::symbols::Symbols;
use crate::engine::{Poly, Row, Z, matrix};
use crate::{Error, Int, Result};

/// Appends disjoint polys over the symbols, each with the sum on it. Elsewhere the sum is zero.
/// The problem stems from a poly that has a point, so that a direction without a bound is an error.
pub fn sum(mut problem: Problem, symbols: &mut Symbols, cells: &mut Vec<(Poly, Polynomial)>) -> Result<()> {
    let mut is_pruned = false;
    while !problem.weight.is_zero() {
        let Some(normal) = problem.normalized(symbols)? else { break };
        problem = normal;
        if problem.counters.is_empty() {
            cells.push((problem.poly, problem.weight));
            break;
        }
        if let Some(interval) = easiest_interval(&problem)? {
            sum_interval(&mut problem, &interval, symbols)?;
            is_pruned = false;
        } else if is_pruned {
            return sum_by_cones(&problem, symbols, cells);
        } else {
            match problem.prune()? {
                Pruning::Empty => break,
                finding => is_pruned = finding == Pruning::Done,
            }
        }
    }
    Ok(())
}

/// A counter that has one lower and one upper bound.
struct Interval {
    column: usize,
    lower: Row,
    upper: Row,
    /// The number of its values, if that is a constant and the weight does not vary along it.
    length: Option<Z>,
}

impl Interval {
    /// The interval of the counter in `column`, if the sum along it is a polynomial in the other counters.
    fn of(problem: &Problem, column: usize) -> Result<Option<Interval>> {
        let side = |sign: Z| problem.poly.inequalities.iter().filter(move |row| row[column].signum() == sign);
        let (mut lowers, mut uppers) = (side(Z::ONE), side(Z::MINUS_ONE));
        let (lower, upper) = lowers.next().zip(uppers.next()).ok_or(Error::Unbounded)?;
        if lowers.next().is_some() || uppers.next().is_some() {
            return Ok(None);
        }
        let width = lower[0] + upper[0] + Z::ONE;
        let is_uniform = lower[1..].iter().zip(&upper[1..]).all(|(&a, &b)| a == -b)
            && width.is_multiple_of(lower[column])
            && !problem.weight.involves(counter(column));
        let is_whole = |row: &[Z]| problem.counters.iter().all(|&other| row[other].is_multiple_of(row[column].abs()));
        Ok((is_uniform || (is_whole(lower) && is_whole(upper))).then(|| Interval {
            column,
            lower: Row::from_slice(lower),
            upper: Row::from_slice(upper),
            length: is_uniform.then(|| width.floor_div(lower[column])),
        }))
    }

    fn needs_floors(&self) -> bool {
        self.length.is_none() && !(self.lower[self.column].is_unit() && self.upper[self.column].is_unit())
    }
}

fn easiest_interval(problem: &Problem) -> Result<Option<Interval>> {
    let rank = |interval: &Interval| (interval.length.is_none(), interval.needs_floors());
    let mut best: Option<Interval> = None;
    for &column in problem.counters.iter().rev() {
        if let Some(interval) = Interval::of(problem, column)?
            && best.as_ref().is_none_or(|best| rank(&interval) < rank(best))
        {
            best = Some(interval);
        }
    }
    Ok(best)
}

fn sum_interval(problem: &mut Problem, interval: &Interval, symbols: &mut Symbols) -> Result<()> {
    let Interval { column, ref lower, ref upper, length } = *interval;
    problem.poly.inequalities.retain(|_, row| row[column].is_zero());
    problem.counters.retain(|other| *other != column);
    if let Some(length) = length {
        problem.weight = std::mem::take(&mut problem.weight).scaled(&length.into(), &Int::ONE);
        return Ok(());
    }
    // Where the rational interval has no integer, `end` is `start` and the sum comes out as zero.
    let mut shadow = lower.clone();
    matrix::cancel(&mut shadow, upper, column);
    problem.poly.inequalities.push(&shadow);
    let start = problem.floor(&matrix::signed(lower, Z::MINUS_ONE, lower[column] - Z::ONE), lower[column], symbols);
    let end = problem.floor(&matrix::signed(upper, Z::ONE, -upper[column]), -upper[column], symbols);
    problem.weight = series::sum_between(&problem.weight, counter(column), &start, &end)?;
    Ok(())
}

/// Sums over one group of counters as over the cones at its vertices (Brion's theorem), chamber by chamber.
fn sum_by_cones(problem: &Problem, symbols: &mut Symbols, cells: &mut Vec<(Poly, Polynomial)>) -> Result<()> {
    let group = problem.first_group();
    let Decomposition { vertices, chambers } = Decomposition::of(problem, &group)?;
    let cones = vertices.iter().map(cones::unimodular).collect::<Result<Vec<Vec<Cone>>>>()?;
    let direction = cones::generic_direction(cones.iter().flatten(), group.len());
    let degree = problem.weight.degree_in(|variable| is_among(&group, variable));
    let bernoulli = Bernoulli::up_to(group.len() + degree);
    // A weight that does not vary within the group is a common factor.
    let inner = (degree > 0).then_some(&problem.weight);
    let mut shares = Vec::with_capacity(vertices.len());
    for (vertex, cones) in vertices.iter().zip(&cones) {
        let mut parts = Vec::with_capacity(cones.len());
        for cone in cones {
            let least = |normal: &[Z]| {
                let row = matrix::signed(&vertex.value_of(normal), Z::ONE, vertex.denominator - Z::ONE);
                problem.floor(&row, vertex.denominator, symbols)
            };
            let apex: Vec<Polynomial> = cone.normals.iter().map(least).collect();
            parts.push(series::sum_over_cone(inner, &group, cone, &apex, &direction, &bernoulli)?);
        }
        shares.push(Polynomial::sum(&parts));
    }
    for chamber in chambers {
        let total = Polynomial::sum(chamber.vertices.iter().map(|&vertex| &shares[vertex]));
        let weight = if inner.is_some() { total } else { total.times(&problem.weight)? };
        sum(problem.without(&group, &chamber.walls, weight), symbols, cells)?;
    }
    Ok(())
}
