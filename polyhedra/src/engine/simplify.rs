//! The normal form of a [`Poly`], reached without a tableau.
//!
//! - Equalities are in reduced echelon form. The *pivot* of each is its last column, which is positive
//!   and occurs in no other constraint. None involves an unknown.
//! - Inequalities have coprime coefficients, and no two are parallel unless they face each other.
//! - Floors are distinct and have the smallest coefficients. They come before the unknowns.
//!
//! For example, `exists e: 2e = x and 4 <= 3x <= 7` becomes `x = 2`: the inequalities tighten to
//! `2 <= x <= 2`, and `e = floor(x/2)` is then a constant.

use smallvec::SmallVec;

use super::matrix::{self, Row};
use super::poly::{Columns, same};
use super::{Poly, Z};
use crate::{Result, budget};

/// What a step of simplification found.
#[derive(PartialEq)]
enum Finding {
    Nothing,
    Equality,
    Empty,
}

/// Strides on several variables are scaled to a canonical form only below this modulus, as scaling
/// can make every coefficient as large as the modulus.
const SCALED_MODULUS: Z = Z::small(64);

impl Poly {
    /// Brings the poly into normal form. Returns false if that shows it to be empty.
    pub fn simplify(&mut self) -> Result<bool> {
        let has_locals = self.locals() > 0;
        if has_locals {
            self.put_floors_first();
        }
        loop {
            budget::spend(2 * self.weight())?;
            if !self.reduce_equalities() {
                return Ok(false);
            }
            if has_locals && self.normalize_floors() {
                continue;
            }
            match self.tighten_inequalities()? {
                Finding::Empty => return Ok(false),
                Finding::Equality => continue,
                Finding::Nothing if has_locals && self.eliminate_locals()? => continue,
                Finding::Nothing => break,
            }
        }
        if has_locals {
            self.drop_unused_locals();
        }
        Ok(true)
    }

    /// [`simplify`](Self::simplify) by value.
    pub fn simplified(mut self) -> Result<Option<Poly>> {
        Ok(self.simplify()?.then_some(self))
    }

    /// The poly without repeated or parallel inequalities, and with its columns as they are.
    pub fn without_duplicates(mut self) -> Result<Option<Poly>> {
        Ok((self.tighten_inequalities()? != Finding::Empty).then_some(self))
    }

    /// Restores the echelon form after variables were moved or equated with new ones, which is too little
    /// work to draw on the budget.
    pub fn resimplified(mut self) -> Option<Poly> {
        while self.reduce_equalities() {
            if !self.normalize_floors() {
                self.inequalities.retain(|_, row| {
                    matrix::tighten(row);
                    row[0].is_negative() || !matrix::is_zero(&row[1..])
                });
                let is_void = self.inequalities.iter().any(|row| matrix::is_zero(&row[1..]));
                self.drop_unused_locals();
                return (!is_void).then_some(self);
            }
        }
        None
    }

    fn put_floors_first(&mut self) {
        let (first, width) = (self.first_local(), self.width());
        if (first..self.first_unknown()).all(|column| self.is_floor(column)) {
            return;
        }
        let mut order: Columns = (first..width).collect();
        order.sort_by_key(|&column| !self.is_floor(column));
        self.definitions = matrix::Matrix::from_rows(width, order.iter().map(|&column| self.definition(column)));
        let mut old = matrix::zeros(width);
        self.for_each_row(|row| {
            old.copy_from_slice(row);
            row[first..].iter_mut().zip(&order).for_each(|(entry, &column)| *entry = old[column]);
        });
    }

    /// Gauss-Jordan elimination. Returns false if an equality has no integer solution.
    fn reduce_equalities(&mut self) -> bool {
        let first_local = self.first_local();
        let mut index = 0;
        while index < self.equalities.len() {
            let row = &mut self.equalities[index];
            let mut pivot = matrix::last_column(row);
            if pivot == 0 {
                if !row[0].is_zero() {
                    return false;
                }
                self.equalities.swap_remove(index);
                continue;
            }
            if !row[pivot].is_unit() {
                let common = matrix::content(&row[1..]);
                if !row[0].is_multiple_of(common) {
                    return false;
                }
                matrix::divide(row, common);
            }
            if pivot >= first_local && !self.is_floor(pivot) {
                pivot = self.choose_unknown(index);
            }
            if self.equalities[index][pivot].is_negative() {
                matrix::negate(&mut self.equalities[index]);
            }
            let is_solved = pivot >= first_local && self.redefine(pivot, index);
            self.substitute(index, pivot);
            if is_solved {
                self.equalities.swap_remove(index);
            } else {
                index += 1;
            }
        }
        // Scaling by a later equality can leave an earlier one with a common factor.
        self.equalities.iter_mut().all(|row| {
            if row[matrix::last_column(row)] == Z::ONE {
                return true;
            }
            let common = matrix::content(&row[1..]);
            let is_solvable = row[0].is_multiple_of(common);
            matrix::divide(row, common);
            is_solvable
        })
    }

    /// The unknown that the equality `index` is to be solved for. Unless its coefficient is a unit, it is
    /// made the only unknown in the equality and the first of all.
    fn choose_unknown(&mut self, index: usize) -> usize {
        let first = self.first_unknown();
        if let Some(column) = (first..self.width()).rfind(|&column| self.equalities[index][column].is_unit()) {
            return column;
        }
        let column = self.isolate(first, |poly| &poly.equalities[index]).unwrap_or(first);
        self.swap_columns(first, column);
        first
    }

    /// Lets the equality `index` take over the definition of the local in `pivot`. Returns whether the
    /// local is an integer combination of other columns, and so about to vanish.
    fn redefine(&mut self, pivot: usize, index: usize) -> bool {
        let remainder = matrix::signed(&self.equalities[index], Z::MINUS_ONE, Z::ZERO);
        let is_solved = remainder[pivot].is_unit();
        if self.is_floor(pivot) && !same(self.definition(pivot), &remainder) {
            self.forget(pivot);
        }
        if is_solved {
            self.definition_mut(pivot).fill(Z::ZERO);
        } else {
            self.definition_mut(pivot).copy_from_slice(&remainder);
        }
        is_solved
    }

    /// Clears `pivot` from all other rows with the equality `index`.
    #[inline]
    fn substitute(&mut self, index: usize, pivot: usize) {
        let first_local = self.first_local();
        for other in 0..self.equalities.len() {
            if other != index && !self.equalities[other][pivot].is_zero() {
                let source = Row::from_slice(&self.equalities[index]);
                matrix::cancel(&mut self.equalities[other], &source, pivot);
                matrix::reduce(&mut self.equalities[other]);
            }
        }
        let source = &self.equalities[index];
        for row in self.inequalities.iter_mut().filter(|row| !row[pivot].is_zero()) {
            matrix::cancel(row, source, pivot);
        }
        for (local, row) in self.definitions.iter_mut().enumerate() {
            if first_local + local != pivot && !row[pivot].is_zero() {
                matrix::cancel(row, source, pivot);
            }
        }
        for row in self.values.iter_mut() {
            if !row[pivot].is_zero() && row[pivot].is_multiple_of(source[pivot]) {
                matrix::cancel(row, source, pivot);
            }
        }
    }

    /// The equality that makes the floor in `column` a stride.
    pub fn stride_equality(&self, column: usize) -> Option<usize> {
        self.equalities.iter().position(|row| !row[column].is_zero() && matrix::is_zero(&row[column + 1..]))
    }

    /// Returns whether the equalities need another look.
    fn normalize_floors(&mut self) -> bool {
        for column in self.first_local()..self.first_unknown() {
            if self.is_floor(column)
                && (self.normalize_floor(column) || (self.is_floor(column) && self.merge_floor(column)))
            {
                return true;
            }
        }
        false
    }

    fn normalize_floor(&mut self, column: usize) -> bool {
        let stride = self.stride_equality(column);
        loop {
            matrix::tighten(self.definition_mut(column));
            self.shrink_coefficients(column);
            let (denominator, row) = (self.denominator(column), self.definition(column));
            let last = matrix::last_column(&row[..column]);
            if last == 0 {
                let is_in_equality = self.equalities.uses(column);
                self.definition_mut(column).fill(Z::ZERO);
                self.for_each_row(|row| row[column] = Z::ZERO);
                return is_in_equality;
            }
            let (leading, is_single) = (row[last], matrix::is_zero(&row[1..last]));
            if leading.is_negative() {
                // floor(e/d) = -floor((d - 1 - e)/d)
                self.negate_column(column);
                matrix::negate(self.definition_mut(column));
                match stride {
                    Some(index) => matrix::negate(&mut self.equalities[index]),
                    None => self.definition_mut(column)[0] += denominator - Z::ONE,
                }
                if stride.is_none() && self.equalities.uses(column) {
                    return true;
                }
            } else if let Some(index) = stride {
                let may_scale =
                    leading != Z::ONE && (is_single || denominator < SCALED_MODULUS) && !self.values.uses(column);
                let Some(inverse) = may_scale.then(|| leading.inverse_mod(denominator)).flatten() else { return false };
                let scale = |row: &mut [Z]| row[..column].iter_mut().for_each(|entry| *entry = *entry * inverse);
                scale(self.definition_mut(column));
                scale(&mut self.equalities[index]);
            } else if leading == Z::ONE && last >= self.first_local() {
                // floor((floor(e/a) + f)/d) = floor((e + a f)/(a d))
                let inner = Row::from_slice(self.definition(last));
                matrix::cancel(self.definition_mut(column), &inner, last);
            } else {
                return false;
            }
        }
    }

    /// Moves whole multiples of the denominator out of the floor in `column`.
    fn shrink_coefficients(&mut self, column: usize) {
        let denominator = self.denominator(column);
        for other in 0..column {
            let entry = self.definition(column)[other];
            if entry.is_zero() || (entry == Z::ONE && denominator != Z::ONE) {
                continue;
            }
            let quotient = if other == 0 { entry.floor_div(denominator) } else { entry.nearest_div(denominator) };
            if !quotient.is_zero() {
                self.shear(column, quotient, other);
            }
        }
    }

    /// Replaces the floor in `column` by an earlier one that differs from it by a constant.
    fn merge_floor(&mut self, column: usize) -> bool {
        let (row, denominator) = (self.definition(column), self.denominator(column));
        for other in self.first_local()..column {
            let earlier = self.definition(other);
            if earlier[other] != -denominator
                || !same(&row[1..other], &earlier[1..other])
                || !matrix::is_zero(&row[other..column])
            {
                continue;
            }
            let shift = row[0] - earlier[0];
            let difference = if shift.is_zero() || self.stride_equality(other).is_some() {
                shift.floor_div(denominator)
            } else if self.stride_equality(column).is_some() {
                shift.ceil_div(denominator)
            } else {
                continue;
            };
            self.definition_mut(column).fill(Z::ZERO);
            self.for_each_row(|row| {
                let factor = std::mem::take(&mut row[column]);
                row[other] += factor;
                row[0] += factor * difference;
            });
            return true;
        }
        false
    }

    /// Normalizes the inequalities and compares those that are parallel.
    fn tighten_inequalities(&mut self) -> Result<Finding> {
        let mut finding = Finding::Nothing;
        let mut hashes: SmallVec<[i64; 48]> = SmallVec::new();
        let (first_local, floors) = (self.first_local(), self.first_unknown() > self.first_local());
        let rows = &mut self.inequalities;
        budget::spend((rows.len() * rows.len() / 64) as u64)?;
        // The rows before `kept` are done, and have their hashes in `hashes`.
        for index in 0..rows.len() {
            let row = &mut rows[index];
            let (mut hash, has_unit) = direction_hash(row);
            if !has_unit {
                let common = matrix::content(&row[1..]);
                if common.is_zero() {
                    if row[0].is_negative() {
                        return Ok(Finding::Empty);
                    }
                    continue;
                }
                matrix::divide(row, common);
                hash = direction_hash(row).0;
            }
            if floors {
                match compare_with_remainder(row, first_local, &self.definitions) {
                    Some(Finding::Nothing) => continue,
                    Some(Finding::Empty) => return Ok(Finding::Empty),
                    Some(Finding::Equality) => {
                        self.equalities.push(row);
                        finding = Finding::Equality;
                        continue;
                    }
                    None => {}
                }
            }
            let (mut parallel, mut opposite) = (None, None);
            for (other, &known) in hashes.iter().enumerate() {
                if known.wrapping_abs() == hash.wrapping_abs() {
                    let (a, b) = (&rows[index][1..], &rows[other][1..]);
                    if same(a, b) {
                        parallel = Some(other);
                    } else if is_opposite(a, b) {
                        opposite = Some(other);
                    }
                }
            }
            let constant = rows[index][0];
            if let Some(other) = opposite {
                let gap = constant + rows[other][0];
                if gap.is_negative() {
                    return Ok(Finding::Empty);
                } else if gap.is_zero() {
                    self.equalities.push(&rows[index]);
                    finding = Finding::Equality;
                }
            }
            if let Some(other) = parallel {
                rows[other][0] = constant.min(rows[other][0]);
            } else {
                let width = rows.width();
                if index != hashes.len() {
                    rows.entries_mut().copy_within(index * width..(index + 1) * width, hashes.len() * width);
                }
                hashes.push(hash);
            }
        }
        rows.truncate(hashes.len());
        Ok(finding)
    }

    pub fn drop_unused_locals(&mut self) {
        let first = self.first_local();
        let mut used = Columns::new();
        for column in (first..self.width()).rev() {
            if self.inequalities.uses(column)
                || self.equalities.uses(column)
                || self.values.uses(column)
                || used.iter().any(|&later| !self.definition(later)[column].is_zero())
            {
                used.push(column);
            }
        }
        if used.len() < self.locals() {
            used.reverse();
            self.definitions.retain(|local, _| used.contains(&(first + local)));
            self.matrices_mut().into_iter().for_each(|matrix| matrix.keep_columns(first, &used));
        }
    }
}

/// A hash of the coefficients that changes sign with them, and whether one of them is a unit.
#[inline]
fn direction_hash(row: &[Z]) -> (i64, bool) {
    row[1..].iter().fold((0i64, false), |(hash, has_unit), entry| {
        (hash.wrapping_mul(0x0100_0193).wrapping_add(entry.bits()), has_unit | entry.is_unit())
    })
}

#[inline]
pub fn is_opposite(a: &[Z], b: &[Z]) -> bool {
    a.iter().zip(b).all(|(&a, &b)| a == -b)
}

/// What follows if `row` bounds the remainder of a floor; `Nothing` if the definition implies it.
#[inline]
fn compare_with_remainder(row: &[Z], first_local: usize, definitions: &matrix::Matrix) -> Option<Finding> {
    let column = first_local + row[first_local..].iter().rposition(|entry| !entry.is_zero())?;
    let remainder = &definitions[column - first_local];
    if remainder[column].abs() != row[column].abs() {
        return None;
    }
    let top = -remainder[column] - Z::ONE;
    // The largest value that the row takes as the remainder runs through `0..=top`.
    let largest = if same(&row[1..], &remainder[1..]) {
        row[0] - remainder[0] + top
    } else if is_opposite(&row[1..], &remainder[1..]) {
        row[0] + remainder[0]
    } else {
        return None;
    };
    match largest {
        _ if largest >= top => Some(Finding::Nothing),
        _ if largest.is_negative() => Some(Finding::Empty),
        _ => largest.is_zero().then_some(Finding::Equality),
    }
}
