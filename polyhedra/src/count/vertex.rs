//! The vertices of a parametric polytope, and the simplex steps between them.
//!
//! A vertex is a *basis*: as many inequalities as there are counters, all tight. Its *table* gives each slack and
//! each counter as a function of the symbols and of the slacks of the basis, which take the counters' columns.
//!
//! Ties are broken as if the symbols had moved a little towards an interior point, then still less along each
//! axis, and then each inequality had been loosened by less again than the one before. That polytope is simple,
//! and the formula for its number of points holds for this one, whose symbols are on the edge of its chamber.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::polynomial::Polynomial;
use super::problem::{Problem, uses};
use super::symbols::Symbols;
use crate::engine::matrix::{self, Matrix, Row};
use crate::engine::{Columns, Poly, Region, Z};
use crate::{Error, Int, Result, budget};

/// The inequality whose slack has each counter's column.
pub type Basis = SmallVec<[usize; 8]>;

/// The inequalities on a group of counters. They hold strictly somewhere.
pub struct Polytope {
    rows: Matrix,
    group: Columns,
    /// The columns of the symbols that occur.
    symbols: Columns,
    /// A positive multiple of a point at which all inequalities are strict, with zeros for the counters.
    interior: Row,
}

impl Polytope {
    pub fn new(problem: &Problem, group: &[usize]) -> Result<Polytope> {
        let width = problem.poly.width();
        let rows = Matrix::from_rows(width, problem.poly.inequalities.iter().filter(|row| uses(row, group)));
        let symbols: Columns = (1..width).filter(|&column| !group.contains(&column) && rows.uses(column)).collect();
        let mut interior = if symbols.is_empty() { Row::new() } else { interior_point(&rows)? };
        interior.resize(width, Z::ZERO);
        group.iter().for_each(|&column| interior[column] = Z::ZERO);
        Ok(Polytope { rows, group: group.into(), symbols, interior })
    }
}

fn interior_point(rows: &Matrix) -> Result<Row> {
    // The constant becomes a variable, so that any strict solution can be scaled until each slack is 1.
    let mut cone = Poly::universe(rows.width());
    cone.inequalities.reserve(rows.len() + 1);
    cone.inequalities.push(&[Z::MINUS_ONE, Z::ONE]);
    for row in rows.iter() {
        let lifted = cone.inequalities.push_zeros();
        lifted[0] = Z::MINUS_ONE;
        lifted[1..].copy_from_slice(row);
    }
    let tableau = Region::new(cone)?.tableau;
    assert!(!tableau.is_empty(), "a pruned problem has no implicit equality");
    let samples = || (1..=rows.width()).map(|column| tableau.sample(column));
    let scale = samples().fold(Z::ONE, |all, sample| all * sample.denominator.floor_div(all.gcd(sample.denominator)));
    Ok(samples().map(|sample| sample.numerator * scale.floor_div(sample.denominator)).collect())
}

#[derive(Clone)]
pub struct Vertex {
    polytope: std::rc::Rc<Polytope>,
    pub basis: Basis,
    /// The determinant of the basis, by which the table is to be divided.
    pub denominator: Z,
    /// A row for each inequality, then one for each counter.
    table: Matrix,
}

/// What [`Vertex::move_into`] found.
pub enum Reach {
    Inside,
    /// The polytope is empty at the point, and wherever else this inequality on the symbols fails.
    Beyond(Row),
}

impl Vertex {
    /// Some basis, which need not be a vertex anywhere.
    pub fn first(polytope: Polytope) -> Result<Vertex> {
        let mut table = polytope.rows.with_room(polytope.group.len());
        polytope.group.iter().for_each(|&column| table.push_zeros()[column] = Z::ONE);
        let basis = Basis::from_elem(usize::MAX, polytope.group.len());
        let mut vertex = Vertex { polytope: polytope.into(), basis, denominator: Z::ONE, table };
        for place in 0..vertex.basis.len() {
            let row = vertex.others().find(|&row| !vertex.rate(row, place).is_zero()).ok_or(Error::Unbounded)?;
            vertex.pivot(row, place)?;
        }
        Ok(vertex)
    }

    /// The inequalities outside the basis.
    fn others(&self) -> impl Iterator<Item = usize> {
        (0..self.polytope.rows.len()).filter(|row| !self.basis.contains(row))
    }

    /// How a row grows with the slack at `place` in the basis.
    fn rate(&self, row: usize, place: usize) -> Z {
        self.table[row][self.polytope.group[place]]
    }

    /// A row where the slacks of the basis are zero.
    fn offset(&self, row: usize) -> Row {
        let mut offset = Row::from_slice(&self.table[row]);
        self.polytope.group.iter().for_each(|&column| offset[column] = Z::ZERO);
        offset
    }

    /// Puts inequality `row` at `place` in the basis. The divisions are exact (Bareiss, 1968).
    pub fn pivot(&mut self, row: usize, place: usize) -> Result<()> {
        budget::spend((4 + self.table.len() * self.table.width() / 4) as u64)?;
        let (source, column) = (Row::from_slice(&self.table[row]), self.polytope.group[place]);
        let (sign, size) = (source[column].signum(), source[column].abs());
        for target in self.table.iter_mut() {
            let factor = sign * target[column];
            if !factor.is_zero() || size != self.denominator {
                matrix::combine(target, size, -factor, &source);
                matrix::divide(target, self.denominator);
                target[column] = factor;
            }
        }
        (self.basis[place], self.denominator) = (row, size);
        Ok(())
    }

    /// The slack of a row outside the basis at `point`, and then its coefficients for the ever smaller moves
    /// that break ties. They are not all zero.
    fn slack(&self, row: usize, point: &[Z]) -> impl Iterator<Item = Z> {
        std::iter::once(matrix::dot(&self.table[row], point)).chain(self.tie_breakers(row))
    }

    fn tie_breakers(&self, row: usize) -> impl Iterator<Item = Z> {
        let (entries, polytope) = (&self.table[row], &*self.polytope);
        let loosening = move |other: usize| match self.basis.iter().position(|&own| own == other) {
            Some(place) => -self.rate(row, place),
            None if other == row => self.denominator,
            None => Z::ZERO,
        };
        std::iter::once_with(|| matrix::dot(entries, &polytope.interior))
            .chain(polytope.symbols.iter().map(|&column| entries[column]))
            .chain((0..polytope.rows.len()).map(loosening))
    }

    /// Pivots to a vertex of the polytope at `point`, which has zeros for the counters. Taking the first
    /// candidate each time rules out cycles (Bland, 1977).
    pub fn move_into(&mut self, point: &[Z]) -> Result<Reach> {
        loop {
            let Some(row) = self.others().find(|&row| !is_positive(self.slack(row, point))) else {
                return Ok(Reach::Inside);
            };
            let rising = (0..self.basis.len()).filter(|&place| self.rate(row, place).is_positive());
            match rising.min_by_key(|&place| self.basis[place]) {
                Some(place) => self.pivot(row, place)?,
                None => return Ok(Reach::Beyond(self.offset(row))),
            }
        }
    }

    /// The inequality that ends the edge along which the slack at `place` grows, at `point`.
    pub fn blocker(&self, place: usize, point: &[Z]) -> Result<usize> {
        budget::spend(2 + self.table.len() as u64 / 2)?;
        let compare = |&a: &usize, &b: &usize| {
            let (rate_a, rate_b) = (-self.rate(a, place), -self.rate(b, place));
            let slacks = self.slack(a, point).zip(self.slack(b, point));
            let mut orders = slacks.map(|(slack_a, slack_b)| Z::compare_products(slack_a, rate_b, slack_b, rate_a));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        };
        self.others().filter(|&row| self.rate(row, place).is_negative()).min_by(compare).ok_or(Error::Unbounded)
    }

    /// The inequalities on the symbols under which this is a vertex, given that it is one somewhere.
    pub fn walls(&self) -> Matrix {
        let mut walls = Matrix::new(self.table.width());
        for row in self.others().filter(|&row| uses(&self.table[row], &self.polytope.symbols)) {
            let mut wall = self.offset(row);
            if !is_positive(self.tie_breakers(row)) {
                wall[0] -= Z::ONE;
            }
            matrix::tighten(&mut wall);
            walls.push(&wall);
        }
        walls
    }

    /// The counter at `axis` in the group, times the denominator, as a function of the symbols.
    fn coordinate(&self, axis: usize) -> Row {
        self.offset(self.polytope.rows.len() + axis)
    }

    /// Likewise for a combination of the counters.
    pub fn value_of(&self, factors: &[Z]) -> Row {
        let mut value = matrix::zeros(self.table.width());
        for (axis, &factor) in factors.iter().enumerate().filter(|(_, factor)| !factor.is_zero()) {
            matrix::combine(&mut value, Z::ONE, factor, &self.coordinate(axis));
        }
        value
    }

    /// Each counter of the group as a function of the symbols.
    pub fn coordinates(&self, problem: &Problem, symbols: &mut Symbols) -> Vec<Polynomial> {
        let form = |axis| problem.form(&self.coordinate(axis), symbols).scaled(&Int::ONE, &self.denominator.into());
        (0..self.basis.len()).map(form).collect()
    }

    /// The coefficients of the counters in the inequalities of the basis.
    pub fn normals(&self) -> Matrix {
        let Polytope { rows, group, .. } = &*self.polytope;
        let normal = |&row: &usize| group.iter().map(|&column| rows[row][column]).collect::<Row>();
        Matrix::from_rows(group.len(), self.basis.iter().map(normal))
    }

    /// The directions of the edges: how the counters grow with each slack of the basis, times the denominator.
    pub fn rays(&self) -> Matrix {
        let counters = self.polytope.rows.len()..self.table.len();
        let ray = |place: usize| counters.clone().map(|row| self.rate(row, place)).collect::<Row>();
        Matrix::from_rows(self.basis.len(), (0..self.basis.len()).map(ray))
    }
}

/// Whether the first value that is not zero is positive.
fn is_positive(mut values: impl Iterator<Item = Z>) -> bool {
    values.find(|value| !value.is_zero()).is_some_and(Z::is_positive)
}
