//! A conjunction of affine constraints, with locals.
//!
//! The columns are the constant, the *variables* and the *locals*. A local is either a *floor*, which is
//! a function of the columns before it, or an *unknown*, which is existentially quantified.
//!
//! The floor `q = floor(e / d)` is defined by the row `e - d q`, its remainder. That the remainder lies in
//! `0..d` is implied, and is not among the constraints. The definition of an unknown is a row of zeros.
//! A floor whose remainder an equality sets to zero is a *stride*.

use smallvec::SmallVec;

use super::Z;
use super::matrix::{self, Matrix, Row};

/// Where each column of one [`Poly`] goes in another.
pub type Columns = SmallVec<[usize; 24]>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Poly {
    /// Rows that are zero.
    pub equalities: Matrix,
    /// Rows that are at least zero.
    pub inequalities: Matrix,
    /// One row for each local.
    pub definitions: Matrix,
    /// Expressions that constrain nothing, but keep their meaning through every rewriting.
    pub values: Matrix,
}

impl Poly {
    pub fn universe(variables: usize) -> Poly {
        let empty = || Matrix::new(1 + variables);
        Poly { equalities: empty(), inequalities: empty(), definitions: empty(), values: empty() }
    }

    /// A copy with room for `extra` more inequalities.
    pub fn with_room(&self, extra: usize) -> Poly {
        Poly {
            equalities: self.equalities.clone(),
            inequalities: self.inequalities.with_room(extra),
            definitions: self.definitions.clone(),
            values: self.values.clone(),
        }
    }

    #[inline]
    pub fn width(&self) -> usize {
        self.equalities.width()
    }

    #[inline]
    pub fn locals(&self) -> usize {
        self.definitions.len()
    }

    #[inline]
    pub fn first_local(&self) -> usize {
        self.width() - self.locals()
    }

    pub fn constraint_count(&self) -> usize {
        self.equalities.len() + self.inequalities.len()
    }

    /// The steps that a pass over all rows costs.
    #[inline]
    pub fn weight(&self) -> u64 {
        (2 + (self.constraint_count() + self.locals()) * (8 + self.width()) / 16) as u64
    }

    #[inline]
    pub fn definition(&self, column: usize) -> &[Z] {
        &self.definitions[column - self.first_local()]
    }

    #[inline]
    pub fn definition_mut(&mut self, column: usize) -> &mut [Z] {
        let local = column - self.first_local();
        &mut self.definitions[local]
    }

    /// The denominator of the local in `column`; zero for an unknown.
    #[inline]
    pub fn denominator(&self, column: usize) -> Z {
        -self.definition(column)[column]
    }

    #[inline]
    pub fn is_floor(&self, column: usize) -> bool {
        !self.denominator(column).is_zero()
    }

    pub fn has_unknowns(&self) -> bool {
        (self.first_local()..self.width()).any(|column| !self.is_floor(column))
    }

    /// The column after the last floor.
    pub fn first_unknown(&self) -> usize {
        let first = self.first_local();
        (first..self.width()).rfind(|&column| self.is_floor(column)).map_or(first, |column| column + 1)
    }

    #[inline]
    pub fn matrices_mut(&mut self) -> [&mut Matrix; 4] {
        [&mut self.equalities, &mut self.inequalities, &mut self.definitions, &mut self.values]
    }

    #[inline]
    pub fn for_each_row(&mut self, mut change: impl FnMut(&mut [Z])) {
        for matrix in self.matrices_mut() {
            matrix.iter_mut().for_each(&mut change);
        }
    }

    pub fn add(&mut self, row: &[Z], is_equality: bool) {
        if is_equality { &mut self.equalities } else { &mut self.inequalities }.push(row);
    }

    /// Every constraint, and whether it is an equality.
    pub fn constraints(&self) -> impl Iterator<Item = (&[Z], bool)> {
        self.equalities.iter().map(|row| (row, true)).chain(self.inequalities.iter().map(|row| (row, false)))
    }

    /// Every constraint as inequalities `sign * row >= 0`.
    pub fn halves(&self) -> impl Iterator<Item = (&[Z], Z)> {
        let sides = self.equalities.iter().flat_map(|row| [(row, Z::ONE), (row, Z::MINUS_ONE)]);
        sides.chain(self.inequalities.iter().map(|row| (row, Z::ONE)))
    }

    /// Appends `count` unknowns.
    pub fn add_unknowns(&mut self, count: usize) {
        let width = self.width() + count;
        self.matrices_mut().into_iter().for_each(|matrix| matrix.widen(width));
        for _ in 0..count {
            self.definitions.push_zeros();
        }
    }

    /// The column of `floor(numerator / denominator)`, which is appended unless it is there.
    pub fn add_floor(&mut self, numerator: &[Z], denominator: Z) -> usize {
        let numerator = &numerator[..=matrix::last_column(numerator)];
        let is_same = |&column: &usize| {
            let row = self.definition(column);
            row[column] == -denominator && row.starts_with(numerator) && matrix::is_zero(&row[numerator.len()..column])
        };
        (self.first_local().max(numerator.len())..self.width()).find(is_same).unwrap_or_else(|| {
            let column = self.width();
            self.add_unknowns(1);
            let row = self.definition_mut(column);
            row[..numerator.len()].copy_from_slice(numerator);
            row[column] = -denominator;
            column
        })
    }

    /// Gives this poly the locals of `other`. `columns` holds the places of `other`'s constant and
    /// variables, and gains those of its locals.
    pub fn adopt_locals(&mut self, other: &Poly, columns: &mut Columns) {
        for column in other.first_local()..other.width() {
            if other.is_floor(column) {
                let numerator = mapped(&other.definition(column)[..column], self.width(), columns);
                columns.push(self.add_floor(&numerator, other.denominator(column)));
            } else {
                columns.push(self.width());
                self.add_unknowns(1);
            }
        }
    }

    /// Adds the constraints of `other`, whose constant and variables go to `columns`.
    pub fn intersect_mapped(&mut self, other: &Poly, columns: &[usize]) {
        let mut columns = Columns::from_slice(columns);
        self.adopt_locals(other, &mut columns);
        self.equalities.append_mapped(&other.equalities, &columns);
        self.inequalities.append_mapped(&other.inequalities, &columns);
    }

    /// The conjunction of two polys over the same variables, not simplified.
    pub fn intersection(&self, other: &Poly) -> Poly {
        let mut result = Poly {
            equalities: self.equalities.with_room(other.equalities.len()),
            inequalities: self.inequalities.with_room(other.inequalities.len()),
            definitions: self.definitions.clone(),
            values: self.values.clone(),
        };
        if other.locals() == 0 {
            result.equalities.append(&other.equalities);
            result.inequalities.append(&other.inequalities);
        } else {
            result.intersect_mapped(other, &(0..other.first_local()).collect::<Columns>());
        }
        result
    }

    /// The conjunction of two polys whose constants and variables are placed among `variables` variables.
    pub fn joined(variables: usize, a: (&Poly, &[usize]), b: (&Poly, &[usize])) -> Poly {
        let width = 1 + variables + a.0.locals() + b.0.locals();
        let mut result = Poly::universe(width - 1);
        result.equalities.reserve(a.0.equalities.len() + b.0.equalities.len());
        result.inequalities.reserve(a.0.inequalities.len() + b.0.inequalities.len() + 2 * (width - 1 - variables));
        for (poly, columns) in [a, b] {
            let mut columns = Columns::from_slice(columns);
            columns.extend((1 + variables + result.locals()..).take(poly.locals()));
            result.equalities.append_mapped(&poly.equalities, &columns);
            result.inequalities.append_mapped(&poly.inequalities, &columns);
            result.definitions.append_mapped(&poly.definitions, &columns);
        }
        result
    }

    /// Adds the constraints of `other`, with this poly's values, which are used up, put for its constant and
    /// variables.
    pub fn pull_back(mut self, other: &Poly) -> Poly {
        let first = self.width();
        self.add_unknowns(other.locals());
        (first..self.width()).for_each(|column| self.values.push_zeros()[column] = Z::ONE);
        let images = std::mem::replace(&mut self.values, Matrix::new(first + other.locals()));
        self.definitions.truncate(self.locals() - other.locals());
        for (target, source) in
            self.matrices_mut().into_iter().zip([&other.equalities, &other.inequalities, &other.definitions])
        {
            target.reserve(source.len());
            for row in source.iter() {
                let sum = target.push_zeros();
                for (&factor, image) in row.iter().zip(images.iter()).filter(|(factor, _)| !factor.is_zero()) {
                    matrix::combine(sum, Z::ONE, factor, image);
                }
            }
        }
        self
    }

    /// The same constraints over `variables` variables. `columns` places the constant and the old variables.
    pub fn with_variables(&self, variables: usize, columns: &[usize]) -> Poly {
        let width = 1 + variables + self.locals();
        let mut columns = Columns::from_slice(columns);
        columns.extend(1 + variables..width);
        Poly {
            equalities: self.equalities.mapped(width, &columns),
            inequalities: self.inequalities.mapped(width, &columns),
            definitions: self.definitions.mapped(width, &columns),
            values: self.values.mapped(width, &columns),
        }
    }

    /// Turns the floor in `column` into an unknown that constraints pin down.
    pub fn forget(&mut self, column: usize) {
        let denominator = self.denominator(column);
        let remainder = Row::from_slice(self.definition(column));
        self.inequalities.push(&remainder);
        self.inequalities.push(&matrix::signed(&remainder, Z::MINUS_ONE, denominator - Z::ONE));
        self.definition_mut(column).fill(Z::ZERO);
    }

    /// Turns the last `count` variables into unknowns, and with them the floors that depend on them.
    pub fn quantify(&mut self, count: usize) {
        let first = self.first_local() - count;
        let mut definitions = Matrix::new(self.width());
        definitions.reserve(count + self.locals());
        for _ in 0..count {
            definitions.push_zeros();
        }
        definitions.append(&self.definitions);
        self.definitions = definitions;
        for column in first + count..self.width() {
            let row = self.definition(column);
            if (first..column).any(|other| !row[other].is_zero() && !self.is_floor(other)) {
                self.forget(column);
            }
        }
    }

    /// Substitutes `x[column] + factor * x[other]` for `x[column]`. Column 0 stands for 1.
    pub fn shear(&mut self, column: usize, factor: Z, other: usize) {
        self.for_each_row(|row| {
            if !row[column].is_zero() {
                row[other] += factor * row[column];
            }
        });
    }

    /// Swaps two unknowns or two variables.
    pub fn swap_columns(&mut self, a: usize, b: usize) {
        if a != b {
            self.for_each_row(|row| row.swap(a, b));
        }
    }

    pub fn negate_column(&mut self, column: usize) {
        self.for_each_row(|row| row[column] = -row[column]);
    }

    /// Changes the coordinates from `first` on, unimodularly, until the row that `row` picks uses at most
    /// one of them. Returns that one.
    pub fn isolate(&mut self, first: usize, row: impl Fn(&Poly) -> &[Z]) -> Option<usize> {
        loop {
            let current = Row::from_slice(row(self));
            let used = || (first..current.len()).filter(|&column| !current[column].is_zero());
            let least = used().min_by_key(|&column| current[column].abs())?;
            if used().count() == 1 {
                return Some(least);
            }
            for column in used().filter(|&column| column != least) {
                let quotient = current[column].nearest_div(current[least].abs()) * current[least].signum();
                self.shear(least, -quotient, column);
            }
        }
    }

    /// The value of every column at `point`, which holds 1 and the variables. There are no unknowns.
    pub fn extend_point(&self, point: &[Z]) -> Row {
        let mut point = Row::from_slice(point);
        for column in self.first_local()..self.width() {
            point.push(matrix::dot(self.definition(column), &point).floor_div(self.denominator(column)));
        }
        point
    }

    /// Whether the constraints hold at `point`, which has a value for every column.
    pub fn holds_at(&self, point: &[Z]) -> bool {
        self.equalities.iter().all(|row| matrix::dot(row, point).is_zero())
            && self.inequalities.iter().all(|row| !matrix::dot(row, point).is_negative())
    }

    /// Whether `row`, as an equality or an inequality, is one of the constraints, up to a looser constant.
    #[inline]
    pub fn states(&self, row: &[Z], is_equality: bool) -> bool {
        let begins = |own: &[Z]| same(&own[1..], &row[1..]) && matrix::is_zero(&own[row.len()..]);
        if is_equality {
            self.equalities.iter().any(|own| own[0] == row[0] && begins(own))
        } else {
            self.inequalities.iter().any(|own| begins(own) && own[0] <= row[0])
        }
    }

    /// Whether each constraint of `other` is, up to a looser constant, one of this poly's.
    pub fn is_plain_subset(&self, other: &Poly) -> bool {
        self.definitions == other.definitions
            && other.constraints().all(|(row, is_equality)| self.states(row, is_equality))
    }

    /// Whether two equalities on the variables differ in their constants alone.
    pub fn is_plainly_disjoint(&self, other: &Poly) -> bool {
        let end = self.first_local();
        let on_variables = |row: &&[Z]| matrix::is_zero(&row[end..]);
        self.equalities.iter().filter(on_variables).any(|own| {
            other
                .equalities
                .iter()
                .any(|row| own[0] != row[0] && same(&own[1..end], &row[1..end]) && on_variables(&row))
        })
    }
}

/// `a == b` for rows of one length, quick to fail.
#[inline]
pub fn same(a: &[Z], b: &[Z]) -> bool {
    a.iter().zip(b).all(|(a, b)| a == b)
}

/// `row` with entry `k` added to column `columns[k]`.
pub fn mapped(row: &[Z], width: usize, columns: &[usize]) -> Row {
    let mut result = matrix::zeros(width);
    row.iter().zip(columns).filter(|(entry, _)| !entry.is_zero()).for_each(|(&entry, &column)| result[column] += entry);
    result
}
