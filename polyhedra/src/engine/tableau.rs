//! The simplex method in exact integers, after Detlefs, Nelson and Saxe, "Simplify", 2005.
//!
//! Each variable and each constraint's slack is the *owner* of a row or of a column. A row
//! `[d, c, a1, ..]` says that its owner is `(c + a1 t1 + ..)/d`, where the `t` own the columns. Setting all
//! `t` to zero gives the *sample*, which satisfies every constraint unless the tableau is empty.
//! Variables are free and slacks are at least zero. A slack's row never involves a variable's column, so
//! a form that does is unbounded.
//!
//! Adding `s = x - 2 >= 0` makes `s` a column and `x = 2 + s` a row. Then `5 - 2x >= 0` is the row
//! `1 - 2s`. To maximize `x`, `s` grows until that row *blocks* it, at `x = 5/2`. Bland's rule picks the
//! pivots, so there is no cycling.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::matrix::{self, Matrix, Row};
use super::{Poly, Z};
use crate::{Result, budget};

/// A row holds its denominator and constant before the columns.
const HEAD: usize = 2;

/// A constraint's number, or the complement of a variable's.
type Owner = i32;
/// Owns the row of a form that is being optimized.
const NOBODY: Owner = i32::MIN;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Row(u32),
    /// An index into rows, so at least `HEAD`.
    Column(u32),
    /// Fixed at zero, or dropped.
    Gone,
}

/// A fraction with a positive denominator.
#[derive(Clone, Copy, Debug)]
pub struct Ratio {
    pub numerator: Z,
    pub denominator: Z,
}

impl Ratio {
    pub fn floor(self) -> Z {
        self.numerator.floor_div(self.denominator)
    }

    pub fn ceil(self) -> Z {
        self.numerator.ceil_div(self.denominator)
    }

    pub fn is_integer(self) -> bool {
        self.numerator.is_multiple_of(self.denominator)
    }

    pub fn is_below(self, other: Ratio) -> bool {
        Z::compare_products(self.numerator, other.denominator, other.numerator, self.denominator).is_lt()
    }
}

#[derive(Debug)]
pub struct Tableau {
    rows: Matrix,
    row_owners: SmallVec<[Owner; 32]>,
    /// Indexed like a row.
    column_owners: SmallVec<[Owner; 16]>,
    variables: SmallVec<[Place; 16]>,
    constraints: SmallVec<[Place; 24]>,
    /// The columns before this one are held at zero.
    first_live: usize,
    is_empty: bool,
}

impl Clone for Tableau {
    fn clone(&self) -> Tableau {
        Tableau {
            rows: self.rows.with_room(4),
            row_owners: SmallVec::from_slice(&self.row_owners),
            column_owners: SmallVec::from_slice(&self.column_owners),
            variables: SmallVec::from_slice(&self.variables),
            constraints: SmallVec::from_slice(&self.constraints),
            ..*self
        }
    }
}

impl Tableau {
    /// A tableau without constraints, with room for `rows` of them.
    pub fn new(variables: usize, rows: usize) -> Tableau {
        Tableau::solved(variables, &Matrix::new(1), &[], rows)
    }

    /// A tableau for equalities in reduced echelon form with the given pivots.
    fn solved(variables: usize, equalities: &Matrix, pivots: &[usize], room: usize) -> Tableau {
        let mut places = SmallVec::from_elem(Place::Gone, variables);
        pivots.iter().enumerate().for_each(|(row, pivot)| places[pivot - 1] = Place::Row(row as u32));
        let mut column_owners = SmallVec::<[Owner; 16]>::from_elem(NOBODY, HEAD);
        for (variable, place) in places.iter_mut().enumerate().filter(|(_, place)| **place == Place::Gone) {
            *place = Place::Column(column_owners.len() as u32);
            column_owners.push(!(variable as Owner));
        }
        let mut rows = Matrix::new(column_owners.len());
        rows.reserve(pivots.len() + room + 3);
        for (equality, &pivot) in equalities.iter().zip(pivots) {
            let row = rows.push_zeros();
            (row[0], row[1]) = (equality[pivot], -equality[0]);
            for (entry, &owner) in row[HEAD..].iter_mut().zip(&column_owners[HEAD..]) {
                *entry = -equality[1 + !owner as usize];
            }
        }
        let row_owners = pivots.iter().map(|&pivot| !(pivot as Owner - 1)).collect();
        Tableau {
            rows,
            row_owners,
            column_owners,
            variables: places,
            constraints: SmallVec::new(),
            first_live: HEAD,
            is_empty: false,
        }
    }

    /// The rational relaxation of `poly`. Its inequality `k` is constraint `k`.
    pub fn of(poly: &Poly) -> Result<Tableau> {
        budget::spend(2 * poly.weight())?;
        let (variables, equalities) = (poly.width() - 1, &poly.equalities);
        let room = poly.inequalities.len() + 2 * poly.locals();
        let pivots: SmallVec<[usize; 16]> = equalities.iter().map(matrix::last_column).collect();
        let is_solved = equalities.iter().enumerate().all(|(index, row)| {
            let is_own = |(other, &pivot): (usize, &usize)| {
                if other == index { pivot > 0 && row[pivot].is_positive() } else { row[pivot].is_zero() }
            };
            pivots.iter().enumerate().all(is_own)
        });
        let mut tableau;
        if is_solved {
            tableau = Tableau::solved(variables, equalities, &pivots, room);
        } else {
            tableau = Tableau::new(variables, room + equalities.len());
            equalities.iter().try_for_each(|row| tableau.add_equality(row))?;
        }
        for row in poly.inequalities.iter() {
            tableau.add_inequality(row)?;
        }
        for column in poly.first_local()..poly.width() {
            if poly.is_floor(column)
                && !equalities.iter().any(|row| super::simplify::is_opposite(row, poly.definition(column)))
            {
                tableau.add_definition(poly.definition(column), column)?;
            }
        }
        Ok(tableau)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    pub fn variable_count(&self) -> usize {
        self.variables.len()
    }

    #[inline]
    fn end(&self) -> usize {
        self.column_owners.len()
    }

    #[inline]
    fn set_place(&mut self, owner: Owner, place: Place) {
        if owner >= 0 {
            self.constraints[owner as usize] = place;
        } else if owner != NOBODY {
            self.variables[!owner as usize] = place;
        }
    }

    pub fn add_variable(&mut self) {
        if self.end() == self.rows.width() {
            self.rows.widen(self.end() + 1);
        }
        self.variables.push(Place::Column(self.end() as u32));
        self.column_owners.push(!(self.variables.len() as Owner - 1));
    }

    /// The cone over this tableau: each constant is multiplied by one more variable, which is at least zero.
    pub fn homogenized(&self) -> Tableau {
        let mut cone = self.clone();
        cone.add_variable();
        let (column, variable) = (cone.end() - 1, cone.column_owners[cone.end() - 1]);
        cone.rows.iter_mut().for_each(|row| row[column] = std::mem::take(&mut row[1]));
        cone.column_owners[column] = cone.constraints.len() as Owner;
        cone.constraints.push(Place::Column(column as u32));
        cone.set_place(variable, Place::Row(cone.rows.len() as u32));
        cone.row_owners.push(variable);
        let row = cone.rows.push_zeros();
        (row[0], row[column]) = (Z::ONE, Z::ONE);
        cone
    }

    /// Appends the row of `sign * form + shift`, owned by nobody.
    fn push_form(&mut self, form: &[Z], sign: Z, shift: Z) -> usize {
        let (index, width, end) = (self.rows.len(), self.rows.width(), self.end());
        self.row_owners.push(NOBODY);
        self.rows.push_zeros();
        let (old, new) = self.rows.entries_mut().split_at_mut(index * width);
        let new = &mut new[..end];
        (new[0], new[1]) = (Z::ONE, form[0]);
        for (&factor, &place) in form[1..].iter().zip(&self.variables) {
            if factor.is_zero() {
                continue;
            }
            match place {
                Place::Column(column) => new[column as usize] = new[column as usize].plus_product(factor, new[0]),
                Place::Row(row) => {
                    let source = &old[row as usize * width..][..end];
                    let (scale, factor) = if source[0] == new[0] {
                        (Z::ONE, factor)
                    } else {
                        let common = source[0].gcd(new[0]);
                        (source[0].floor_div(common), factor * new[0].floor_div(common))
                    };
                    new[0] = new[0] * scale;
                    matrix::combine(&mut new[1..], scale, factor, &source[1..]);
                }
                Place::Gone => {}
            }
        }
        if sign.is_negative() {
            matrix::negate(&mut new[1..]);
        }
        new[1] = new[1].plus_product(shift, new[0]);
        if new[0] != Z::ONE {
            Z::reduce_fraction(new);
        }
        index
    }

    /// Appends the row of `sign * slack + shift` for a constraint that is not gone.
    fn push_slack(&mut self, constraint: usize, sign: Z, shift: Z) -> usize {
        let mut row = matrix::zeros(self.end());
        match self.constraints[constraint] {
            Place::Row(index) => row.copy_from_slice(&self.rows[index as usize][..self.end()]),
            Place::Column(column) => (row[0], row[column as usize]) = (Z::ONE, Z::ONE),
            Place::Gone => row[0] = Z::ONE,
        }
        if sign.is_negative() {
            matrix::negate(&mut row[1..]);
        }
        row[1] = row[1] + shift * row[0];
        self.rows.push(&row);
        self.row_owners.push(NOBODY);
        self.rows.len() - 1
    }

    #[inline]
    fn remove_row(&mut self, index: usize) {
        let owner = self.row_owners.swap_remove(index);
        self.set_place(owner, Place::Gone);
        self.rows.swap_remove(index);
        if let Some(&moved) = self.row_owners.get(index) {
            self.set_place(moved, Place::Row(index as u32));
        }
    }

    /// Exchanges the owners of a row and a column.
    fn pivot(&mut self, index: usize, column: usize) -> Result<()> {
        let end = self.end();
        budget::spend((2 + self.rows.len() * (end + 4) / 32) as u64)?;
        let row = &mut self.rows[index][..end];
        row.swap(0, column);
        if row[0].is_negative() {
            (row[0], row[column]) = (-row[0], -row[column]);
        } else {
            matrix::negate(&mut row[1..]);
            row[column] = -row[column];
        }
        let (scale, source) = (row[0], matrix::sparse(row));
        let source = &source[..];
        for (other, row) in self.rows.iter_mut().enumerate() {
            if !row[column].is_zero() && other != index {
                let factor = std::mem::take(&mut row[column]);
                matrix::combine_fraction(&mut row[..end], scale, factor, source);
            }
        }
        let (leaving, entering) = (self.row_owners[index], self.column_owners[column]);
        (self.row_owners[index], self.column_owners[column]) = (entering, leaving);
        self.set_place(entering, Place::Row(index as u32));
        self.set_place(leaving, Place::Column(column as u32));
        Ok(())
    }

    /// A variable's column that the row involves; one with the smallest entry.
    #[inline]
    fn free_column(&self, index: usize) -> Option<usize> {
        let (row, mut best) = (&self.rows[index], None::<usize>);
        for (column, &owner) in self.column_owners.iter().enumerate().skip(self.first_live) {
            if owner < 0 && !row[column].is_zero() && best.is_none_or(|best| row[column].abs() <= row[best].abs()) {
                best = Some(column);
            }
        }
        best
    }

    /// The column to increase in order to increase the row.
    #[inline]
    fn rising_column(&self, index: usize) -> Option<usize> {
        let (row, mut best) = (&self.rows[index], (Owner::MAX, None));
        for (column, &owner) in self.column_owners.iter().enumerate().skip(self.first_live) {
            if row[column].is_positive() && owner < best.0 {
                best = (owner, Some(column));
            }
        }
        best.1
    }

    /// The first slack's row to reach zero as `column` moves up or down.
    #[inline]
    fn blocking_row(&self, column: usize, is_rising: bool) -> Option<usize> {
        let mut best: Option<(usize, Z, Z, Owner)> = None;
        for (index, (row, &owner)) in self.rows.iter().zip(&self.row_owners).enumerate() {
            let rate = if is_rising { -row[column] } else { row[column] };
            if !rate.is_positive() || owner < 0 {
                continue;
            }
            let is_better = best.is_none_or(|(_, room, best_rate, best_owner)| {
                Z::compare_products(row[1], best_rate, room, rate).then(owner.cmp(&best_owner)) == Ordering::Less
            });
            if is_better {
                best = Some((index, row[1], rate, owner));
            }
        }
        best.map(|best| best.0)
    }

    /// Pivots to raise a row that nobody owns, until it is at least zero or one more step along a column,
    /// which is returned, would make it so. Returns `None` if it stays negative.
    fn approach_zero(&mut self, index: usize) -> Result<Option<Option<usize>>> {
        while self.rows[index][1].is_negative() {
            let Some(column) = self.rising_column(index) else { return Ok(None) };
            let Some(blocker) = self.blocking_row(column, true) else { return Ok(Some(Some(column))) };
            let (row, block) = (&self.rows[index], &self.rows[blocker]);
            if Z::compare_products(row[column], block[1], row[1], block[column]).is_ge() {
                return Ok(Some(Some(column)));
            }
            self.pivot(blocker, column)?;
        }
        Ok(Some(None))
    }

    /// Makes a row that nobody owns the slack of `constraint`, and the sample satisfy it.
    fn enforce(&mut self, index: usize, constraint: usize) -> Result<()> {
        let column = match self.free_column(index) {
            Some(column) => Some(column),
            None => self.approach_zero(index)?.unwrap_or_else(|| {
                self.is_empty = true;
                None
            }),
        };
        self.row_owners[index] = constraint as Owner;
        self.constraints[constraint] = Place::Row(index as u32);
        column.map_or(Ok(()), |column| self.pivot(index, column))
    }

    /// Adds `sign * form + shift >= 0`, and returns its number.
    pub fn add_signed(&mut self, form: &[Z], sign: Z, shift: Z) -> Result<usize> {
        let constraint = self.constraints.len();
        self.constraints.push(Place::Gone);
        if !self.is_empty {
            let index = self.push_form(form, sign, shift);
            self.enforce(index, constraint)?;
        }
        Ok(constraint)
    }

    pub fn add_inequality(&mut self, form: &[Z]) -> Result<usize> {
        self.add_signed(form, Z::ONE, Z::ZERO)
    }

    /// Bounds the remainder that defines the floor in `column`.
    pub fn add_definition(&mut self, remainder: &[Z], column: usize) -> Result<()> {
        self.add_inequality(remainder)?;
        self.add_signed(remainder, Z::MINUS_ONE, -remainder[column] - Z::ONE).map(drop)
    }

    /// Makes `form` or its negation own a column, unless it is constant. Returns the column and the sign.
    fn add_column(&mut self, form: &[Z]) -> Result<Option<(usize, Z)>> {
        if self.is_empty {
            return Ok(None);
        }
        let index = self.push_form(form, Z::ONE, Z::ZERO);
        let sign = if self.rows[index][1].is_positive() { Z::MINUS_ONE } else { Z::ONE };
        if sign.is_negative() {
            matrix::negate(&mut self.rows[index][1..]);
        }
        let column = match self.free_column(index) {
            Some(column) => Some(column),
            None => match self.approach_zero(index)? {
                Some(column) => {
                    column.or_else(|| (self.first_live..self.end()).find(|&column| !self.rows[index][column].is_zero()))
                }
                None => {
                    self.is_empty = true;
                    None
                }
            },
        };
        match column {
            Some(column) => self.pivot(index, column)?,
            None => self.remove_row(index),
        }
        Ok(column.map(|column| (column, sign)))
    }

    fn swap_columns(&mut self, a: usize, b: usize) {
        self.rows.iter_mut().for_each(|row| row.swap(a, b));
        self.column_owners.swap(a, b);
        for column in [a, b] {
            self.set_place(self.column_owners[column], Place::Column(column as u32));
        }
    }

    pub fn add_equality(&mut self, form: &[Z]) -> Result<()> {
        if let Some((column, _)) = self.add_column(form)? {
            let last = self.end() - 1;
            self.swap_columns(column, last);
            self.column_owners.pop();
            self.rows.iter_mut().for_each(|row| row[last] = Z::ZERO);
        }
        Ok(())
    }

    /// Adds `form = 0` but keeps its column, so that [`maximize_with_price`](Self::maximize_with_price) can
    /// report its dual value.
    pub fn add_priced_equality(&mut self, form: &[Z]) -> Result<()> {
        if let Some((column, sign)) = self.add_column(form)? {
            if sign.is_negative() {
                self.rows.iter_mut().for_each(|row| row[column] = -row[column]);
            }
            self.swap_columns(column, self.first_live);
            self.first_live += 1;
        }
        Ok(())
    }

    /// Whether the last row can be at least zero. It is removed.
    fn last_reaches_zero(&mut self, index: usize) -> Result<bool> {
        let reaches = !self.rows[index][1].is_negative()
            || self.free_column(index).is_some()
            || self.approach_zero(index)?.is_some();
        self.remove_row(index);
        Ok(reaches)
    }

    /// Whether `sign * form + shift >= 0` at some rational point.
    pub fn reaches(&mut self, form: &[Z], sign: Z, shift: Z) -> Result<bool> {
        if self.is_empty {
            return Ok(false);
        }
        budget::spend(2 + form.len() as u64 / 4)?;
        // A form that is asked to be negative is mostly a constraint that the sample satisfies.
        if !shift.is_negative()
            && self.integer_value(form).is_some_and(|value| !shift.plus_product(sign, value).is_negative())
        {
            return Ok(true);
        }
        let index = self.push_form(form, sign, shift);
        self.last_reaches_zero(index)
    }

    /// The value of `form` at the sample, if the rows that it involves have no denominators.
    #[inline]
    fn integer_value(&self, form: &[Z]) -> Option<Z> {
        let mut value = form[0];
        for (&factor, &place) in form[1..].iter().zip(&self.variables) {
            if let (false, Place::Row(index)) = (factor.is_zero(), place) {
                let [Z::ONE, constant, ..] = self.rows[index as usize] else { return None };
                value = value.plus_product(factor, constant);
            }
        }
        Some(value)
    }

    /// Whether `sign * form > -1` at every rational point, so that `sign * form >= 0` at the integer ones.
    pub fn implies(&mut self, form: &[Z], sign: Z) -> Result<bool> {
        Ok(!self.reaches(form, -sign, Z::MINUS_ONE)?)
    }

    /// Whether the slack of `constraint` stays below 1, and so is zero at the integer points.
    pub fn is_tight(&mut self, constraint: usize) -> Result<bool> {
        match self.constraints[constraint] {
            Place::Gone => return Ok(false),
            Place::Row(index) if self.rows[index as usize][1] >= self.rows[index as usize][0] => return Ok(false),
            Place::Column(column) if self.can_move_by_one(column as usize, true) => return Ok(false),
            _ => {}
        }
        let index = self.push_slack(constraint, Z::ONE, Z::MINUS_ONE);
        Ok(!self.last_reaches_zero(index)?)
    }

    fn can_move_by_one(&self, column: usize, is_rising: bool) -> bool {
        self.rows.iter().zip(&self.row_owners).all(|(row, &owner)| {
            let rate = if is_rising { -row[column] } else { row[column] };
            !rate.is_positive() || owner < 0 || rate <= row[1]
        })
    }

    /// Drops `constraint` if no integer point would be gained, as the others keep its slack above -1.
    pub fn drop_if_redundant(&mut self, constraint: usize) -> Result<bool> {
        if let Place::Column(column) = self.constraints[constraint] {
            let column = column as usize;
            match self.blocking_row(column, false) {
                Some(blocker) if self.rows[blocker][1] < self.rows[blocker][column] => self.pivot(blocker, column)?,
                _ => return Ok(false),
            }
        }
        let Place::Row(index) = self.constraints[constraint] else { return Ok(true) };
        let index = index as usize;
        // Turns the slack `s` into `-s - 1`, and back.
        let flip = |row: &mut [Z]| {
            matrix::negate(&mut row[1..]);
            let denominator = row[0];
            row[1] -= denominator;
        };
        self.row_owners[index] = NOBODY;
        flip(&mut self.rows[index]);
        if self.approach_zero(index)?.is_none() {
            self.constraints[constraint] = Place::Gone;
            self.remove_row(index);
            return Ok(true);
        }
        flip(&mut self.rows[index]);
        self.enforce(index, constraint)?;
        Ok(false)
    }

    /// The maximum of `sign * form`, and its rate of change with the last priced equality's form.
    /// `None` if there is no maximum. The tableau is not empty.
    pub fn maximize_with_price(&mut self, form: &[Z], sign: Z) -> Result<Option<(Ratio, Ratio)>> {
        budget::spend(2 + form.len() as u64 / 4)?;
        let index = self.push_form(form, sign, Z::ZERO);
        let mut is_bounded = self.free_column(index).is_none();
        while is_bounded && let Some(column) = self.rising_column(index) {
            match self.blocking_row(column, true) {
                Some(blocker) => self.pivot(blocker, column)?,
                None => is_bounded = false,
            }
        }
        let row = &self.rows[index];
        let ratio = |numerator| Ratio { numerator, denominator: row[0] };
        let result = is_bounded.then(|| (ratio(row[1]), ratio(row[self.first_live - 1])));
        self.remove_row(index);
        Ok(result)
    }

    /// The maximum of `sign * form`, if it has one. The tableau is not empty.
    pub fn maximize(&mut self, form: &[Z], sign: Z) -> Result<Option<Ratio>> {
        Ok(self.maximize_with_price(form, sign)?.map(|found| found.0))
    }

    /// The sample's value in `column` of a form.
    #[inline]
    pub fn sample(&self, column: usize) -> Ratio {
        match self.variables[column - 1] {
            Place::Row(index) => {
                Ratio { numerator: self.rows[index as usize][1], denominator: self.rows[index as usize][0] }
            }
            _ => Ratio { numerator: Z::ZERO, denominator: Z::ONE },
        }
    }

    /// The last column in which the sample is no integer.
    pub fn fractional_column(&self) -> Option<usize> {
        (1..=self.variables.len()).rfind(|&column| !self.sample(column).is_integer())
    }

    /// 1 and an integer point near the sample, if moving single columns by whole steps finds one.
    pub fn patched_point(&self) -> Option<Row> {
        let mut constants: SmallVec<[Z; 48]> = self.rows.iter().map(|row| row[1]).collect();
        let mut point = matrix::zeros(1 + self.variables.len());
        point[0] = Z::ONE;
        for (index, (row, &owner)) in self.rows.iter().zip(&self.row_owners).enumerate() {
            if owner >= 0 || constants[index].is_multiple_of(row[0]) {
                continue;
            }
            let (column, step) = (self.first_live..self.end()).find_map(|column| {
                let step = step_to_integer(constants[index], row[column], row[0])?;
                self.can_step(&constants, column, step).then_some((column, step))
            })?;
            self.rows
                .iter()
                .zip(&mut constants)
                .for_each(|(row, constant)| *constant = constant.plus_product(step, row[column]));
            if self.column_owners[column] < 0 {
                point[1 + !self.column_owners[column] as usize] += step;
            }
        }
        for ((row, &owner), constant) in self.rows.iter().zip(&self.row_owners).zip(constants) {
            if owner < 0 {
                point[1 + !owner as usize] = if row[0] == Z::ONE { constant } else { constant.floor_div(row[0]) };
            }
        }
        Some(point)
    }

    /// Whether moving `column` by `step` keeps the slacks at least zero and the integer variables integer.
    fn can_step(&self, constants: &[Z], column: usize, step: Z) -> bool {
        self.rows.iter().zip(&self.row_owners).zip(constants).all(|((row, &owner), &constant)| {
            let moved = || constant.plus_product(step, row[column]);
            match owner {
                _ if row[column].is_zero() => true,
                0.. => !moved().is_negative(),
                _ => moved().is_multiple_of(row[0]) || !constant.is_multiple_of(row[0]),
            }
        })
    }

    /// 1 and the sample, rounded up.
    pub fn point(&self) -> Row {
        std::iter::once(Z::ONE).chain((1..=self.variables.len()).map(|column| self.sample(column).ceil())).collect()
    }
}

/// The least positive `step` for which `constant + step * rate` is a multiple of a word-sized `denominator`.
fn step_to_integer(constant: Z, rate: Z, denominator: Z) -> Option<Z> {
    if rate.is_zero() || !denominator.is_word() {
        return None;
    }
    let common = rate.gcd(denominator);
    let period = denominator.floor_div(common);
    constant.is_multiple_of(common).then_some(())?;
    Some((-constant.floor_div(common) * rate.floor_div(common).inverse_mod(period)?).floor_mod(period))
}
