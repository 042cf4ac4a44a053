//! Removing unknowns that are tangled with one another, without the cutting planes that large coefficients multiply.
//!
//! Solving equalities leaves the unknowns in arbitrary coordinates. Lattice reduction finds good ones again, in which
//! - a form of the unknowns may have one value only, which is a new equality;
//! - there may be a direction along which Fourier-Motzkin elimination is exact;
//! - a form may be so near a bound that it is a floor, or one of a few consecutive floors.
//!
//! In `exists c, y, x, k: s = 100c + 20y + x - 1024k` with `0 <= c < 8`, `0 <= y, x < 5` and `0 <= s < 1024`, the form
//! `k` is 0. The step `(1, -5)` in `(c, y)` eliminates exactly, which leaves `5c + y`, and that is `floor(s/20)`.

use smallvec::SmallVec;

use super::cone::Cone;
use super::ellipsoid::{self, Ellipsoid};
use super::matrix::{self, Matrix, Row};
use super::simplify::is_opposite;
use super::tableau::Tableau;
use super::{Poly, Z};
use crate::{Result, budget};

/// The most cases that one split makes.
const MAX_CASES: i32 = 12;
/// The most basis vectors that are combined in search of an exact direction.
const MAX_COMBINED: usize = 4;
/// The most distinct directions of constraints whose edges are tried for that too.
const MAX_NORMALS: usize = 6;
/// The most unknowns for which bounds on a form are derived by elimination.
const MAX_PROJECTED: usize = 5;

/// What can be done about a poly's unknowns.
pub enum Untangled {
    /// The poly was replaced by one with the same projection and values, from which an unknown is about to go.
    Simpler,
    /// The poly is the union of these, which have an unknown fewer. Their projections may overlap.
    Cases(Split),
    Stuck,
}

/// The cases `k * step <= bound < (k + 1) * step`, for `k` in `0..count`. `step` divides the unknowns' coefficients.
pub struct Split {
    bound: Vec<Z>,
    step: Z,
    count: Z,
}

impl Split {
    /// Cases that need a floor are dearer than those that need an equality.
    fn cost(&self) -> (Z, Z) {
        (self.count * Z::small(if self.step == Z::ONE { 2 } else { 3 }), self.step)
    }

    fn case(&self, poly: &Poly, index: Z) -> Poly {
        let mut case = poly.with_room(2);
        let slack = matrix::signed(&self.bound, Z::ONE, -index * self.step);
        case.inequalities.push(&slack);
        case.inequalities.push(&matrix::signed(&slack, Z::MINUS_ONE, self.step - Z::ONE));
        case.isolate(poly.first_unknown(), |case| &case.inequalities[poly.inequalities.len()]);
        case
    }

    pub fn cases<'a>(&'a self, poly: &'a Poly) -> impl Iterator<Item = Poly> + 'a {
        (0..).map(Z::small).take_while(|&index| index < self.count).map(|index| self.case(poly, index))
    }
}

/// The cheapest of the splits that it is shown.
struct Chooser {
    tableau: Tableau,
    first_unknown: usize,
    best: Option<Split>,
}

impl Chooser {
    /// Considers the split along `bound`, which is at least zero on the poly. Returns its greatest value.
    fn consider(&mut self, bound: &[Z]) -> Result<Option<Z>> {
        let Some(top) = self.tableau.maximize(bound, Z::ONE)? else { return Ok(None) };
        let step = matrix::content(&bound[self.first_unknown..]);
        if !step.is_zero() {
            let count = top.floor().floor_div(step).max(Z::ZERO) + Z::ONE;
            let split = Split { bound: bound.to_vec(), step, count };
            if count <= Z::small(MAX_CASES) && self.best.as_ref().is_none_or(|best| split.cost() < best.cost()) {
                self.best = Some(split);
            }
        }
        Ok(Some(top.floor()))
    }

    fn is_settled(&self) -> bool {
        self.best.as_ref().is_some_and(|best| best.count == Z::ONE)
    }
}

/// The sums of the first few `vectors` with the factors -1, 0 and 1, but only one of each two that are opposite.
fn sums_and_differences(vectors: &Matrix) -> Matrix {
    let (count, mut sums) = (vectors.len().min(MAX_COMBINED), Matrix::new(vectors.width()));
    // The factors are the digits of a number in balanced ternary.
    for mut digits in 1..=3i32.pow(count as u32) / 2 {
        let sum = sums.push_zeros();
        for vector in vectors.iter().take(count) {
            matrix::combine(sum, Z::ONE, Z::small((digits + 1) % 3 - 1), vector);
            digits = (digits + 1) / 3;
        }
    }
    sums
}

impl Poly {
    /// One step on a tidy poly with unknowns.
    pub fn untangle(&mut self) -> Result<Untangled> {
        let (first, width) = (self.first_unknown(), self.width());
        let mut chooser = Chooser { tableau: Tableau::of(self)?, first_unknown: first, best: None };
        if chooser.tableau.is_empty() {
            return Ok(Untangled::Stuck);
        }
        let slabs = ellipsoid::slabs(self, |row| chooser.consider(row))?;
        for form in
            Ellipsoid::new(&slabs, 1..width).thin_forms()?.iter().filter(|form| !matrix::is_zero(&form[first..]))
        {
            if let Some(depth) = chooser.tableau.maximize(form, Z::MINUS_ONE)? {
                chooser.consider(&matrix::signed(form, Z::ONE, depth.floor()))?;
            }
        }
        if !chooser.is_settled() {
            let fibre = Ellipsoid::new(&slabs, first..width);
            let mut steps = sums_and_differences(&fibre.short_steps()?);
            steps.append(&sums_and_differences(&Ellipsoid::new(&self.tolerances(), first..width).short_steps()?));
            steps.append(&self.edges()?);
            if self.eliminate_along(&steps)? {
                return Ok(Untangled::Simpler);
            }
            if width - first <= MAX_PROJECTED {
                self.consider_derived_bounds(&fibre.thin_forms()?, &mut chooser)?;
            }
        }
        Ok(match chooser.best {
            Some(split) if split.count == Z::ONE => {
                *self = split.case(self, Z::ZERO);
                Untangled::Simpler
            }
            Some(split) => Untangled::Cases(split),
            None => Untangled::Stuck,
        })
    }

    /// Eliminates along one of `steps` if that is exact and keeps the values. Returns whether it did.
    fn eliminate_along(&mut self, steps: &Matrix) -> Result<bool> {
        budget::spend(steps.len() as u64 * self.weight() / 2)?;
        let keeps_values = |step: &&[Z]| self.values.iter().all(|value| matrix::dot(step, value).is_zero());
        let exact = steps.iter().filter(keeps_values).filter_map(|step| Some((self.exact_pairs(step)?, step)));
        let best = exact.min_by_key(|(pairs, _)| *pairs).filter(|(pairs, _)| *pairs <= 4 * self.inequalities.len());
        let Some((_, step)) = best else { return Ok(false) };
        let column = self.align_with(Row::from_slice(step));
        self.relax_unknown(column)?;
        Ok(true)
    }

    /// Each inequality, with the greatest rate at which a step may change it if the elimination is to be exact.
    fn tolerances(&self) -> Vec<(Row, f64)> {
        let tolerance = |row: &[Z]| {
            let opposite = self.inequalities.iter().find(|other| is_opposite(&other[1..], &row[1..]));
            (Row::from_slice(row), opposite.map_or(1.0, |other| (row[0] + other[0]).to_f64() + 1.0))
        };
        self.inequalities.iter().map(tolerance).collect()
    }

    /// The directions of the unknowns along which as many constraints as can be stay still.
    fn edges(&self) -> Result<Matrix> {
        let (first, mut edges) = (self.first_unknown(), Matrix::new(self.width()));
        let mut normals: Vec<&[Z]> = Vec::new();
        for normal in self.inequalities.iter().map(|row| &row[first..]).filter(|normal| !matrix::is_zero(normal)) {
            if !normals.iter().any(|known| *known == normal || is_opposite(known, normal)) {
                normals.push(normal);
            }
        }
        let unknowns = self.width() - first;
        let subsets = if normals.len() <= MAX_NORMALS { 0..1u32 << normals.len() } else { 0..0 };
        for subset in subsets.filter(|subset| subset.count_ones() as usize + 1 == unknowns) {
            let still = normals.iter().enumerate().filter(|(at, _)| subset >> at & 1 == 1).map(|(_, normal)| normal);
            let free = Cone { lines: Matrix::from_rows(unknowns, still), rays: Matrix::new(unknowns) }.dual()?.lines;
            if free.len() == 1 {
                edges.push_zeros()[first..].copy_from_slice(&free[0]);
            }
        }
        Ok(edges)
    }

    /// The number of pairs of a lower and an upper bound along `step`, if elimination along it is exact.
    fn exact_pairs(&self, step: &[Z]) -> Option<usize> {
        let (mut counts, mut steep) = ([0, 0], [SmallVec::<[(&[Z], Z); 8]>::new(), SmallVec::new()]);
        for row in self.inequalities.iter() {
            let rate = matrix::dot(step, row);
            if !rate.is_zero() {
                let side = usize::from(rate.is_negative());
                counts[side] += 1;
                steep[side].extend((!rate.is_unit()).then_some((row, rate)));
            }
        }
        let is_exact = match (&steep[0][..], &steep[1][..]) {
            ([], _) | (_, []) => true,
            ([(lower, rate)], [(upper, _)]) => {
                is_opposite(&lower[1..], &upper[1..]) && lower[0] + upper[0] >= *rate - Z::ONE
            }
            _ => false,
        };
        (is_exact && counts != [0, 0]).then_some(counts[0] * counts[1])
    }

    /// Changes the coordinates of the unknowns so that `step`, whose entries are coprime, moves one only. Returns that.
    fn align_with(&mut self, mut step: Row) -> usize {
        loop {
            let used: SmallVec<[usize; 8]> = (0..step.len()).filter(|&column| !step[column].is_zero()).collect();
            let least = used.iter().copied().min_by_key(|&column| step[column].abs()).expect("a step is not zero");
            if used.len() == 1 {
                return least;
            }
            for column in used.into_iter().filter(|&column| column != least) {
                let quotient = step[column].nearest_div(step[least].abs()) * step[least].signum();
                self.shear(column, quotient, least);
                step[column] = step[column] - quotient * step[least];
            }
        }
    }

    /// Shows the chooser the bounds on thin forms, and on the forms of constraints, once the other unknowns are gone.
    fn consider_derived_bounds(&self, thin: &Matrix, chooser: &mut Chooser) -> Result<()> {
        let first = self.first_unknown();
        let mut tried: Vec<Row> = Vec::new();
        for row in thin.iter().take(2).chain(self.inequalities.iter()) {
            let mut form = Row::from_slice(row);
            form[..first].fill(Z::ZERO);
            matrix::reduce(&mut form);
            if matrix::is_zero(&form) || tried.iter().any(|known| *known == form || is_opposite(known, &form)) {
                continue;
            }
            if chooser.is_settled() {
                break;
            }
            let mut shadow = Poly { values: Matrix::from_rows(self.width(), [&form]), ..self.clone() };
            let kept = shadow.isolate(first, |poly| &poly.values[0]).expect("the form is not zero");
            let sign = shadow.values[0][kept];
            let mut others = (first..self.width()).filter(|&column| column != kept);
            let shadow =
                others.try_fold(Some(shadow), |shadow, column| shadow.map_or(Ok(None), |own| own.relaxed(column)))?;
            for row in shadow.iter().flat_map(|shadow| shadow.inequalities.iter()).filter(|row| !row[kept].is_zero()) {
                let mut bound = matrix::zeros(self.width());
                bound[..first].copy_from_slice(&row[..first]);
                matrix::combine(&mut bound, Z::ONE, row[kept] * sign, &form);
                chooser.consider(&bound)?;
            }
            tried.push(form);
        }
        Ok(())
    }
}
