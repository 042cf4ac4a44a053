//! Small integer programs with disjunctions, solved for the lexicographic minimum.
//!
//! This is the lexicographic dual simplex method in its revised form, under branch and bound. All variables are
//! non-negative. A *corner* is a point with one lexicographically positive direction for each variable, which
//! together span the cone of the constraints that meet there; so no point of the cone is less. A pivot takes a
//! violated constraint, slides along the direction that repairs it most cheaply, and turns the others into it.
//! Constraints are only ever evaluated, so the many that never bind cost no room and no updates.
//!
//! From the origin, `x + y >= 1` is repaired along `(0, 1)`, which is less than `(1, 0)`. That gives the point
//! `(0, 1)` with the directions `(1, -1)` and `(0, 1)`.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::cone::{combine, sum_products};
use crate::{Result, budget};

/// Variables with their coefficients. A variable may repeat.
pub(super) type Terms = SmallVec<[(usize, i64); 16]>;

/// Inequalities, each of which says that a constant plus some terms is not negative.
#[derive(Clone, Default)]
pub(super) struct Inequalities {
    terms: Vec<(usize, i64)>,
    /// Where each one's terms end, and its constant.
    ends: Vec<(usize, i64)>,
}

impl Inequalities {
    pub fn push(&mut self, terms: impl IntoIterator<Item = (usize, i64)>, constant: i64) {
        self.terms.extend(terms);
        self.ends.push((self.terms.len(), constant));
    }

    fn get(&self, at: usize) -> (&[(usize, i64)], i64) {
        let start = at.checked_sub(1).map_or(0, |previous| self.ends[previous].0);
        (&self.terms[start..self.ends[at].0], self.ends[at].1)
    }

    fn append(&mut self, other: &Inequalities) {
        for (terms, constant) in (0..other.ends.len()).map(|at| other.get(at)) {
            self.push(terms.iter().copied(), constant);
        }
    }

    fn truncate(&mut self, count: usize) {
        self.ends.truncate(count);
        self.terms.truncate(self.ends.last().map_or(0, |end| end.0));
    }
}

pub(super) fn negated(terms: &[(usize, i64)]) -> impl Iterator<Item = (usize, i64)> {
    terms.iter().map(|&(variable, factor)| (variable, -factor))
}

fn evaluate(terms: &[(usize, i64)], vector: &[i64]) -> Result<i64> {
    sum_products(terms.iter().map(|&(variable, factor)| (vector[variable], factor)))
}

/// Compares `a / a_scale` with `b / b_scale`.
fn compare(a: &[i64], a_scale: i64, b: &[i64], b_scale: i64) -> Ordering {
    let scaled = |value: &i64, scale: i64| i128::from(*value) * i128::from(scale);
    a.iter()
        .zip(b)
        .map(|(a, b)| scaled(a, b_scale).cmp(&scaled(b, a_scale)))
        .find(|order| order.is_ne())
        .unwrap_or(Ordering::Equal)
}

#[derive(Clone)]
struct Corner {
    /// The numerators, then the denominator.
    point: Vec<i64>,
    /// One after another.
    directions: Vec<i64>,
}

impl Corner {
    fn origin(variables: usize) -> Corner {
        let mut corner = Corner { point: vec![0; variables + 1], directions: vec![0; variables * variables] };
        corner.point[variables] = 1;
        corner.directions.iter_mut().step_by(variables + 1).for_each(|entry| *entry = 1);
        corner
    }

    fn denominator(&self) -> i64 {
        self.point[self.point.len() - 1]
    }

    fn order(&self, other: &Corner) -> Ordering {
        compare(&self.point, self.denominator(), &other.point, other.denominator())
    }

    /// Moves to the least point that satisfies all `inequalities`, starting with the last. Tells whether there is one.
    fn settle(&mut self, inequalities: &Inequalities) -> Result<bool> {
        let count = inequalities.ends.len();
        budget::spend((self.directions.len() / 32 + inequalities.terms.len() / 8) as u64)?;
        let mut satisfied = 0;
        for at in (0..count).rev().cycle() {
            let (terms, constant) = inequalities.get(at);
            let value = sum_products([(evaluate(terms, &self.point)?, 1), (constant, self.denominator())].into_iter())?;
            if value < 0 {
                budget::spend((inequalities.terms.len() / 32) as u64)?;
                if !self.pivot(terms, value)? {
                    return Ok(false);
                }
                while let Some(variable) = self.point.iter().position(|&value| value < 0) {
                    if !self.pivot(&[(variable, 1)], self.point[variable])? {
                        return Ok(false);
                    }
                }
                // Repairing the signs may have undone this one too.
                satisfied = 0;
                continue;
            }
            satisfied += 1;
            if satisfied == count {
                break;
            }
        }
        Ok(true)
    }

    fn pivot(&mut self, terms: &[(usize, i64)], value: i64) -> Result<bool> {
        budget::spend(1 + self.directions.len() as u64 / 16)?;
        let variables = self.point.len() - 1;
        let mut slopes: SmallVec<[(usize, i64); 32]> = SmallVec::new();
        for (at, direction) in self.directions.chunks_exact(variables).enumerate() {
            let slope = evaluate(terms, direction)?;
            if slope != 0 {
                slopes.push((at * variables, slope));
            }
        }
        let direction = |start: usize| &self.directions[start..start + variables];
        let rising = slopes.iter().filter(|(_, slope)| *slope > 0);
        let Some(&(chosen, rise)) = rising.min_by(|a, b| compare(direction(a.0), a.1, direction(b.0), b.1)) else {
            return Ok(false);
        };
        let mut step: SmallVec<[i64; 64]> = SmallVec::from_slice(direction(chosen));
        for &(start, slope) in slopes.iter().filter(|(start, _)| *start != chosen) {
            combine(&mut self.directions[start..start + variables], rise, -slope, &step)?;
        }
        step.push(0);
        combine(&mut self.point, rise, -value, &step)?;
        Ok(true)
    }
}

/// The most nodes that are searched for a first solution,
const MAX_NODES: usize = 1000;
/// and for a better one after that.
const PATIENCE: usize = 24;
/// How often one variable is rounded on the way to a node. Two shifts that must differ by a half would chase each other for ever.
const MAX_ROUNDINGS: usize = 2;

struct Search<'a> {
    inequalities: &'a mut Inequalities,
    demands: &'a [Vec<Terms>],
    best: Option<Corner>,
    /// The first point that meets the demands but is not integral.
    fraction: Option<Vec<i64>>,
    /// The variables that were rounded on the way to this node.
    rounded: Vec<usize>,
    nodes_left: usize,
    origin: Corner,
    /// How many of the inequalities are not from branching.
    given: usize,
}

/// A lexicographically small integer point that satisfies `inequalities`, and at which each of the `demands` has
/// a form that is not zero. It is the least unless the search is cut short. If that finds only a
/// rational point, the result is a multiple of it, which need not satisfy the inequalities that are upper limits.
pub(super) fn minimize(
    variables: usize,
    inequalities: &mut Inequalities,
    demands: &[Vec<Terms>],
) -> Result<Option<Vec<i64>>> {
    let mut origin = Corner::origin(variables);
    if !origin.settle(inequalities)? {
        return Ok(None);
    }
    let given = inequalities.ends.len();
    let mut search = Search {
        inequalities,
        demands,
        best: None,
        fraction: None,
        rounded: Vec::new(),
        nodes_left: MAX_NODES,
        origin: origin.clone(),
        given,
    };
    search.explore(origin)?;
    Ok(search.best.map(|corner| corner.point).or(search.fraction))
}

impl Search<'_> {
    fn explore(&mut self, corner: Corner) -> Result<()> {
        self.nodes_left -= 1;
        let roundings = self.rounded.len();
        let unmet = self.demands.iter().find(|forms| forms.iter().all(|form| evaluate(form, &corner.point) == Ok(0)));
        let cases = match unmet {
            Some(forms) => nonzero_cases(forms),
            None if let Some(variable) = corner.point.iter().position(|value| value % corner.denominator() != 0) => {
                self.fraction.get_or_insert_with(|| corner.point.clone());
                if self.rounded.iter().filter(|&&known| known == variable).count() == MAX_ROUNDINGS {
                    return Ok(());
                }
                self.rounded.push(variable);
                rounding_cases(variable, corner.point[variable] / corner.denominator())
            }
            None => {
                self.nodes_left = self.nodes_left.min(PATIENCE);
                self.best = Some(corner);
                return Ok(());
            }
        };
        let count = self.inequalities.ends.len();
        let mut children = Vec::new();
        for case in &cases {
            children.extend(settled(&corner, self.inequalities, case)?.map(|child| (child, case)));
        }
        if children.is_empty()
            && unmet.is_some()
            && count > self.given
            && self.best.is_none()
            && !self.is_possible(&cases)?
        {
            self.nodes_left = 0;
        }
        children.sort_by(|a, b| a.0.order(&b.0));
        for (child, case) in children {
            if self.nodes_left == 0 || self.best.as_ref().is_some_and(|best| best.order(&child).is_le()) {
                break;
            }
            self.inequalities.append(case);
            self.explore(child)?;
            self.inequalities.truncate(count);
        }
        self.rounded.truncate(roundings);
        Ok(())
    }

    /// Whether any case is feasible before all branching. If none is, no other choice above can help.
    fn is_possible(&self, cases: &[Inequalities]) -> Result<bool> {
        let mut given = self.inequalities.clone();
        given.truncate(self.given);
        for case in cases {
            if settled(&self.origin, &mut given, case)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Where `corner` moves to if `case` is added.
fn settled(corner: &Corner, inequalities: &mut Inequalities, case: &Inequalities) -> Result<Option<Corner>> {
    let (count, mut child) = (inequalities.ends.len(), corner.clone());
    inequalities.append(case);
    let is_feasible = child.settle(inequalities)?;
    inequalities.truncate(count);
    Ok(is_feasible.then_some(child))
}

/// One case for each sign of the last form that is not zero.
fn nonzero_cases(forms: &[Terms]) -> Vec<Inequalities> {
    let (mut cases, mut zeros) = (Vec::new(), Inequalities::default());
    for form in forms.iter().rev() {
        let (mut positive, mut negative) = (zeros.clone(), zeros.clone());
        positive.push(form.iter().copied(), -1);
        negative.push(negated(form), -1);
        cases.extend([positive, negative]);
        zeros.push(form.iter().copied(), 0);
        zeros.push(negated(form), 0);
    }
    cases
}

/// The two sides of a value between `floor` and the next integer.
fn rounding_cases(variable: usize, floor: i64) -> Vec<Inequalities> {
    let (mut up, mut down) = (Inequalities::default(), Inequalities::default());
    up.push([(variable, 1)], -floor - 1);
    down.push([(variable, -1)], floor);
    vec![up, down]
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(2000) })]

        #[test]
        fn the_minimum_is_the_least_point_of_a_box(rows in vec((vec(-2i64..=2, 4), -3i64..=2), 1..5), form in vec(-1i64..=1, 4)) {
            let mut inequalities = Inequalities::default();
            (0..4).for_each(|variable| inequalities.push([(variable, -1)], 2));
            rows.iter().for_each(|(factors, constant)| inequalities.push(factors.iter().copied().enumerate(), *constant));
            let value = |factors: &[i64], point: &[i64]| factors.iter().zip(point).map(|(a, b)| a * b).sum::<i64>();
            let least = (0..81).map(|at| vec![at / 27, at / 9 % 3, at / 3 % 3, at % 3, 1]).find(|point| {
                value(&form, point) != 0 && rows.iter().all(|(factors, constant)| value(factors, point) + constant >= 0)
            });
            let found = minimize(4, &mut inequalities, &[vec![form.iter().copied().enumerate().collect()]]).unwrap();
            prop_assert_eq!(found.filter(|point| point[4] == 1), least);
        }
    }
}
