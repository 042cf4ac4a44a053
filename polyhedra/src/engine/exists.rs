//! Getting rid of locals, exactly.
//!
//! Fourier-Motzkin elimination of an unknown `e` is exact over the integers if every pair of a lower bound
//! `a e >= l` and an upper bound `b e <= u` has `a = 1` or `b = 1`, or leaves a constant gap of at least
//! `(a - 1)(b - 1)` (Pugh, "The Omega test", 1991). An unknown that resists becomes a floor: in
//! `exists e: 3e <= x and 2e >= y` nothing is lost by taking `e = floor(x/3)`. Unknowns that are tangled
//! with one another are left to [`untangle`](super::untangle), and then to parametric integer programming.

use smallvec::SmallVec;

use super::matrix::{self, Matrix, Row};
use super::simplify::is_opposite;
use super::untangle::Untangled;
use super::{Poly, Z, pip, subtract};
use crate::{Result, budget};

/// The most constraints that an elimination may add without being asked for.
const GROWTH: usize = 40;

/// The inequalities that bound one column.
struct Bounds {
    lower: SmallVec<[usize; 8]>,
    upper: SmallVec<[usize; 8]>,
}

impl Bounds {
    fn growth(&self) -> usize {
        (self.lower.len() * self.upper.len()).saturating_sub(self.lower.len() + self.upper.len())
    }

    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.lower.iter().flat_map(|&lower| self.upper.iter().map(move |&upper| (lower, upper)))
    }
}

impl Poly {
    fn bounds(&self, column: usize) -> Bounds {
        let mut bounds = Bounds { lower: SmallVec::new(), upper: SmallVec::new() };
        for (index, row) in self.inequalities.iter().enumerate() {
            if row[column].is_positive() {
                bounds.lower.push(index);
            } else if row[column].is_negative() {
                bounds.upper.push(index);
            }
        }
        bounds
    }

    /// One round of elimination on a poly that is otherwise in normal form. Returns whether it changed.
    pub(super) fn eliminate_locals(&mut self) -> Result<bool> {
        let first_unknown = self.first_unknown();
        let mut has_changed = false;
        let mut costly: Option<(usize, Bounds)> = None;
        for column in (first_unknown..self.width()).rev() {
            let bounds = self.bounds(column);
            if bounds.lower.len() + bounds.upper.len() == 0
                || self.values.uses(column)
                || !self.is_exact(column, &bounds)
            {
                continue;
            }
            if bounds.growth() == 0 {
                self.combine_bounds(column, &bounds)?;
                has_changed = true;
            } else if costly.as_ref().is_none_or(|(_, best)| bounds.growth() < best.growth()) {
                costly = Some((column, bounds));
            }
        }
        if has_changed {
            return Ok(true);
        }
        if let Some((column, bounds)) =
            costly.filter(|(_, bounds)| bounds.growth() <= GROWTH && self.inequalities.len() <= 2 * GROWTH)
        {
            self.combine_bounds(column, &bounds)?;
            return Ok(true);
        }
        Ok((first_unknown..self.width()).any(|column| self.define(column, first_unknown))
            || (self.first_local()..first_unknown).rev().any(|column| self.unfold_floor(column))
            || self.merge_unknowns(first_unknown))
    }

    /// Replaces unknowns that occur only in a few combinations, such as `6 e0 + 7 e1`, by those combinations.
    fn merge_unknowns(&mut self, first: usize) -> bool {
        let used = (first..self.width()).filter(|&column| self.inequalities.uses(column)).count();
        let rows = self.inequalities.iter().filter(|row| !matrix::is_zero(&row[first..])).count();
        if used < 2 || rows > 2 * (used - 1) || !self.values.is_empty() {
            return false;
        }
        let (mut merged, mut next) = (self.clone(), first);
        for index in 0..merged.inequalities.len() {
            if let Some(column) = merged.isolate(next, |poly| &poly.inequalities[index]) {
                merged.swap_columns(next, column);
                next += 1;
            }
        }
        let has_fewer = next - first < used;
        if has_fewer {
            *self = merged;
        }
        has_fewer
    }

    /// Drops the inequalities that the unknowns can satisfy by moving far along a ray that harms no other.
    pub(super) fn drop_escapable(&mut self) -> Result<bool> {
        let first = self.first_unknown();
        if self.width() - first < 2 || self.values.iter().any(|row| !matrix::is_zero(&row[first..])) {
            return Ok(false);
        }
        let (before, bounded) = (self.inequalities.len(), super::search::bounded_rows(self, first)?);
        self.inequalities.retain(|index, _| bounded.contains(&index));
        Ok(bounded.len() < before)
    }

    /// Eliminates the unknowns that go exactly and cheaply, even if values use them. Returns each with the
    /// bounds that it had. There are no floors.
    pub(super) fn eliminate_for_now(&mut self) -> Result<Vec<(usize, Matrix)>> {
        let mut eliminated = Vec::new();
        for column in (self.first_local()..self.width()).rev() {
            let bounds = self.bounds(column);
            if bounds.lower.len() + bounds.upper.len() > 0 && bounds.growth() <= 2 && self.is_exact(column, &bounds) {
                let rows = bounds.lower.iter().chain(&bounds.upper).map(|&index| &self.inequalities[index]);
                eliminated.push((column, Matrix::from_rows(self.width(), rows)));
                self.combine_bounds(column, &bounds)?;
            }
        }
        Ok(eliminated)
    }

    fn is_exact(&self, column: usize, bounds: &Bounds) -> bool {
        bounds.pairs().all(|(lower, upper)| {
            let (lower, upper) = (&self.inequalities[lower], &self.inequalities[upper]);
            let (a, b) = (lower[column], -upper[column]);
            a == Z::ONE || b == Z::ONE || (is_opposite(&lower[1..], &upper[1..]) && lower[0] + upper[0] >= a - Z::ONE)
        })
    }

    /// Replaces the bounds on `column` by their pairwise combinations.
    fn combine_bounds(&mut self, column: usize, bounds: &Bounds) -> Result<()> {
        budget::spend(self.weight() / 2 + 2 * bounds.growth() as u64)?;
        for (lower, upper) in bounds.pairs() {
            let mut row = Row::from_slice(&self.inequalities[lower]);
            matrix::cancel(&mut row, &self.inequalities[upper], column);
            if row[0].is_negative() || !matrix::is_zero(&row[1..]) {
                self.inequalities.push(&row);
            }
        }
        self.inequalities.retain(|_, row| row[column].is_zero());
        Ok(())
    }

    /// Eliminates the unknown in `column` over the rationals, which may add points.
    pub(super) fn relax_unknown(&mut self, column: usize) -> Result<()> {
        self.combine_bounds(column, &self.bounds(column))
    }

    /// Makes the unknown in `column` a floor, if one bound may be taken to be the tight one.
    fn define(&mut self, column: usize, first_unknown: usize) -> bool {
        let (bounds, rows) = (self.bounds(column), &self.inequalities);
        let is_alone =
            |index: usize| (first_unknown..self.width()).all(|other| other == column || rows[index][other].is_zero());
        let pinned = bounds.pairs().find(|&(lower, upper)| {
            let (a, b) = (&rows[lower], &rows[upper]);
            is_opposite(&a[1..], &b[1..]) && a[0] + b[0] < a[column] && is_alone(upper)
        });
        let only =
            |side: &[usize]| (side.len() == 1 && is_alone(side[0]) && !self.values.uses(column)).then(|| side[0]);
        let Some(tight) = pinned.map(|pair| pair.1).or_else(|| only(&bounds.upper)).or_else(|| only(&bounds.lower))
        else {
            return false;
        };
        self.swap_columns(column, first_unknown);
        let remainder = remainder_of_bound(&self.inequalities[tight], first_unknown);
        self.definition_mut(first_unknown).copy_from_slice(&remainder);
        true
    }

    /// Removes a floor that only occurs as `floor(e/d) >= f` or `floor(e/d) <= f`.
    fn unfold_floor(&mut self, column: usize) -> bool {
        let coefficients = || self.inequalities.iter().map(|row| row[column]).filter(|entry| !entry.is_zero());
        if coefficients().next().is_none()
            || !coefficients().all(Z::is_unit)
            || self.equalities.uses(column)
            || self.values.uses(column)
            || self.definitions.iter().filter(|row| !row[column].is_zero()).count() != 1
        {
            return false;
        }
        let (remainder, top) = (Row::from_slice(self.definition(column)), self.denominator(column) - Z::ONE);
        for row in self.inequalities.iter_mut().filter(|row| !row[column].is_zero()) {
            let is_upper = row[column].is_negative();
            matrix::cancel(row, &remainder, column);
            if is_upper {
                row[0] += top;
            }
        }
        self.definition_mut(column).fill(Z::ZERO);
        true
    }

    /// Eliminates an unknown whose bounds on one side involve no other, by giving each of them a floor.
    fn eliminate_through_floors(&mut self) -> Result<bool> {
        let (first, width) = (self.first_unknown(), self.width());
        let rounded = |column: usize, side: &[usize]| {
            let rows: SmallVec<[usize; 8]> =
                side.iter().copied().filter(|&row| !self.inequalities[row][column].is_unit()).collect();
            let is_alone =
                |&row: &usize| (first..width).all(|other| other == column || self.inequalities[row][other].is_zero());
            rows.iter().all(is_alone).then_some((column, rows))
        };
        let choices = (first..width).flat_map(|column| {
            let bounds = self.bounds(column);
            [rounded(column, &bounds.upper), rounded(column, &bounds.lower)]
        });
        let Some((column, rows)) = choices.flatten().min_by_key(|(_, rows)| rows.len()) else { return Ok(false) };
        for index in rows {
            let sign = self.inequalities[index][column].signum();
            let remainder = remainder_of_bound(&self.inequalities[index], column);
            let floor = self.add_floor(&remainder[..first], -remainder[column]);
            let row = &mut self.inequalities[index];
            row.fill(Z::ZERO);
            (row[column], row[floor]) = (sign, -sign);
        }
        self.relax_unknown(column)?;
        Ok(true)
    }

    /// Appends polys without unknowns whose union is this one. Returns whether they are known to be disjoint.
    /// Values use no unknown.
    pub fn cover(mut self, results: &mut Vec<Poly>) -> Result<bool> {
        while self.has_unknowns() {
            let Some(tidy) = self.tidied_nonempty()? else { return Ok(true) };
            self = tidy;
            if !self.has_unknowns() {
                if !self.has_point()? {
                    return Ok(true);
                }
            } else if !self.eliminate_through_floors()? {
                match self.untangle()? {
                    Untangled::Simpler => {}
                    Untangled::Cases(split) => {
                        split.cases(&self).try_for_each(|case| case.cover(results).map(drop))?;
                        return Ok(false);
                    }
                    Untangled::Stuck => {
                        if self.has_point()? {
                            pip::solve(self, results)?;
                        }
                        return Ok(true);
                    }
                }
            }
        }
        results.push(self);
        Ok(true)
    }

    /// Appends disjoint polys without unknowns whose union is this one. Values use no unknown.
    pub fn make_explicit(self, results: &mut Vec<Poly>) -> Result<()> {
        let start = results.len();
        if !self.cover(results)? {
            let parts = results.split_off(start);
            for (index, part) in parts.iter().enumerate() {
                subtract::subtract(part, &parts[..index], results)?;
            }
        }
        Ok(())
    }

    /// Whether some unknown cannot be eliminated exactly as it stands.
    pub(super) fn is_tangled(&self) -> bool {
        (self.first_unknown()..self.width()).any(|column| !self.is_exact(column, &self.bounds(column)))
    }

    /// The poly with `column` eliminated over the rationals and left unused. There are no floors.
    pub(super) fn relaxed(mut self, column: usize) -> Result<Option<Poly>> {
        let equality = self.equalities.iter().position(|row| !row[column].is_zero());
        if let Some(index) = equality {
            let source = Row::from_slice(&self.equalities[index]);
            self.equalities.swap_remove(index);
            self.for_each_row(|row| matrix::cancel(row, &source, column));
        } else {
            self.relax_unknown(column)?;
        }
        match self.without_duplicates()? {
            Some(poly) if poly.inequalities.len() > GROWTH / 2 => poly.without_redundancy(),
            poly => Ok(poly),
        }
    }

    /// A superset without locals: they are eliminated over the rationals.
    pub fn without_locals(mut self) -> Result<Option<Poly>> {
        for column in self.first_local()..self.width() {
            if self.is_floor(column) {
                self.forget(column);
            }
        }
        for column in (self.first_local()..self.width()).rev() {
            let Some(relaxed) = self.relaxed(column)? else { return Ok(None) };
            self = relaxed;
        }
        self.drop_unused_locals();
        self.simplified()
    }
}

/// The definition of the integer in `column` that is closest to the bound `row` and satisfies it.
fn remainder_of_bound(row: &[Z], column: usize) -> Row {
    if row[column].is_negative() {
        Row::from_slice(row)
    } else {
        matrix::signed(row, Z::MINUS_ONE, row[column] - Z::ONE)
    }
}
