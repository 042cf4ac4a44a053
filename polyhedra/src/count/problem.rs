//! A weight on the points of a parametric polytope.
//!
//! The *counters* are the columns that are summed over. They are the unknowns of a [`Poly`], whose variables and
//! floors are the *symbols* that the answer is a function of. A floor of a counter is a counter too: it has one
//! value at each point, so the number of points stays. Columns never move, and a counter that has gone leaves
//! a column of zeros.

use super::QPolynomial;
use super::polynomial::{Polynomial, Variable};
use super::symbols::Symbols;
use crate::engine::{Columns, Poly, Region, Row, Z, matrix};
use crate::set::rows;
use crate::{Aff, Atom, Int, Name, Result};

/// The variables from this one on are counters, by column. Those before it are symbols.
const FIRST_COUNTER: Variable = 1 << 30;

/// The variable of the counter in `column`.
pub fn counter(column: usize) -> Variable {
    FIRST_COUNTER + column as Variable
}

/// Whether `variable` is the counter in one of `columns`.
pub fn is_among(columns: &[usize], variable: Variable) -> bool {
    columns.iter().any(|&column| counter(column) == variable)
}

/// Whether `row` involves one of `columns`.
pub fn uses(row: &[Z], columns: &[usize]) -> bool {
    columns.iter().any(|&column| !row[column].is_zero())
}

#[derive(Clone)]
pub struct Problem {
    pub poly: Poly,
    pub counters: Columns,
    /// The columns of the floors that are symbols, and what they stand for.
    floors: Vec<(usize, Aff)>,
    pub weight: Polynomial,
}

/// What [`Problem::prune`] found.
#[derive(PartialEq)]
pub enum Pruning {
    Empty,
    Equalities,
    /// No inequality on counters is redundant or an equality.
    Done,
}

impl Problem {
    /// The last `count` variables of `poly`, which has no unknowns, become counters. The others are the first
    /// `symbols`, and begin with `params`.
    pub fn new(
        mut poly: Poly,
        count: usize,
        weight: &QPolynomial,
        params: &[Name],
        symbols: &mut Symbols,
    ) -> Result<Problem> {
        let row = |atom: &Atom| rows::row_of(&mut poly, params, &atom.clone().into());
        let atoms = weight.atoms.iter().map(row).collect::<Result<Vec<Row>>>()?;
        poly.quantify(count);
        let locals = poly.first_local()..poly.width();
        let counters = locals.clone().filter(|&column| !poly.is_floor(column)).collect();
        let mut problem = Problem { poly, counters, floors: Vec::new(), weight: weight.polynomial.clone() };
        for column in locals {
            if problem.poly.is_floor(column) {
                problem.name_floor(column, symbols);
            }
        }
        if !atoms.is_empty() {
            let atoms: Vec<Polynomial> = atoms.iter().map(|row| problem.form(row, symbols)).collect();
            problem.weight = weight.polynomial.compose(|variable| atoms.get(variable as usize))?;
        }
        Ok(problem)
    }

    fn name_floor(&mut self, column: usize, symbols: &Symbols) {
        let numerator = self.aff(&self.poly.definition(column)[..column], symbols);
        self.floors.push((column, numerator.floor_div(self.poly.denominator(column))));
    }

    /// The column of `floor(numerator / denominator)`, where the numerator has no counters.
    fn add_floor(&mut self, numerator: &[Z], denominator: Z, symbols: &Symbols) -> usize {
        let (width, column) = (self.poly.width(), self.poly.add_floor(numerator, denominator));
        if column == width {
            self.name_floor(column, symbols);
        }
        column
    }

    /// The nonzero entries of `row` for the poly's variables.
    fn variable_terms(&self, row: &[Z]) -> impl Iterator<Item = (Variable, Int)> {
        let terms = (0..).zip(&row[1..row.len().min(self.poly.first_local())]);
        terms.filter(|(_, entry)| !entry.is_zero()).map(|(variable, &entry)| (variable, entry.into()))
    }

    /// The nonzero entries of `row` for the floors that are symbols.
    fn floor_terms<'a>(&'a self, row: &'a [Z]) -> impl Iterator<Item = (&'a Aff, Int)> {
        let term = |(column, floor): &'a (usize, Aff)| Some((floor, Int::from(*row.get(*column)?)));
        self.floors.iter().filter_map(term).filter(|(_, factor)| !factor.is_zero())
    }

    /// The part of `row` without counters.
    fn aff(&self, row: &[Z], symbols: &Symbols) -> Aff {
        let terms = self.variable_terms(row).map(|(variable, factor)| (symbols.atom(variable).clone(), factor));
        let plain = Aff::from_sorted(terms.collect(), row[0].into());
        self.floor_terms(row).fold(plain, |sum, (floor, factor)| sum.add_scaled(&factor, floor))
    }

    pub fn form(&self, row: &[Z], symbols: &mut Symbols) -> Polynomial {
        self.floor(row, Z::ONE, symbols)
    }

    /// `floor(row / divisor)`, where the positive divisor divides the entries of the counters.
    pub fn floor(&self, row: &[Z], divisor: Z, symbols: &mut Symbols) -> Polynomial {
        let mut quotient = Row::from_slice(row);
        matrix::divide(&mut quotient, divisor);
        let counters = self.counters.iter().filter(|&&column| row.get(column).is_some_and(|entry| !entry.is_zero()));
        let counters = counters.map(|&column| (counter(column), Int::from(quotient[column])));
        if self.floor_terms(row).next().is_none() && row[1..].iter().all(|entry| entry.is_multiple_of(divisor)) {
            return Polynomial::linear(self.variable_terms(&quotient).chain(counters), quotient[0].into());
        }
        let (counters, rest) = (Polynomial::linear(counters, Int::ZERO), self.aff(row, symbols).floor_div(divisor));
        if counters.is_zero() { symbols.linear(&rest) } else { symbols.linear(&rest).plus(&counters) }
    }

    /// The same problem with tight, distinct inequalities and with no counter in an equality. `None` if that
    /// shows it to be empty.
    pub fn normalized(mut self, symbols: &mut Symbols) -> Result<Option<Problem>> {
        loop {
            let Some(poly) = self.poly.without_duplicates()? else { return Ok(None) };
            self.poly = poly;
            let before = self.counters.len();
            while let Some(index) = (0..self.poly.equalities.len()).find(|&index| self.has_counters(index)) {
                self.solve(index, symbols)?;
            }
            if self.counters.len() == before {
                return Ok(Some(self));
            }
            self.poly.equalities.retain(|_, row| !matrix::is_zero(row));
        }
    }

    fn has_counters(&self, equality: usize) -> bool {
        uses(&self.poly.equalities[equality], &self.counters)
    }

    /// Removes a counter with an equality. Where that takes a division, the symbols get a stride.
    fn solve(&mut self, index: usize, symbols: &mut Symbols) -> Result<()> {
        crate::budget::spend(self.poly.weight())?;
        matrix::reduce(&mut self.poly.equalities[index]);
        let column = self.isolate(index)?;
        let row = &self.poly.equalities[index];
        let (mut value, divisor) = (matrix::signed(row, -row[column].signum(), Z::ZERO), row[column].abs());
        value[column] = Z::ZERO;
        if divisor != Z::ONE {
            let quotient = self.add_floor(&value, divisor, symbols);
            value = matrix::bound(quotient, Z::ONE, Z::ZERO);
        }
        if self.weight.involves(counter(column)) {
            self.weight = self.weight.substitute(counter(column), &self.form(&value, symbols))?;
        }
        self.poly.for_each_row(|row| {
            let factor = std::mem::take(&mut row[column]);
            if !factor.is_zero() {
                matrix::combine(row, Z::ONE, factor, &value);
            }
        });
        self.counters.retain(|other| *other != column);
        Ok(())
    }

    /// Changes the counters unimodularly until one has a unit coefficient in an equality, or is alone in it.
    fn isolate(&mut self, index: usize) -> Result<usize> {
        loop {
            let row = Row::from_slice(&self.poly.equalities[index]);
            let used: Columns = self.counters.iter().copied().filter(|&column| !row[column].is_zero()).collect();
            let least = *used.iter().rev().min_by_key(|&&column| row[column].abs()).expect("a counter occurs");
            if used.len() == 1 || row[least].is_unit() {
                return Ok(least);
            }
            for &column in used.iter().filter(|&&column| column != least) {
                crate::budget::spend(self.poly.weight())?;
                let factor = -row[column].nearest_div(row[least].abs()) * row[least].signum();
                self.poly.shear(least, factor, column);
                let sheared = [(counter(least), Int::ONE), (counter(column), factor.into())];
                self.weight = self.weight.substitute(counter(least), &Polynomial::linear(sheared, Int::ZERO))?;
            }
        }
    }

    /// Finds the implicit equalities on counters, and if there are none drops the redundant inequalities on them.
    pub fn prune(&mut self) -> Result<Pruning> {
        let mut tableau = Region::new(self.poly.clone())?.tableau;
        if tableau.is_empty() {
            return Ok(Pruning::Empty);
        }
        let (rows, before) = (&mut self.poly.inequalities, self.poly.equalities.len());
        let own: Columns = (0..rows.len()).filter(|&index| uses(&rows[index], &self.counters)).collect();
        for &index in &own {
            if tableau.is_tight(index)? {
                self.poly.equalities.push(&rows[index]);
            }
        }
        if self.poly.equalities.len() > before {
            return Ok(Pruning::Equalities);
        }
        let mut redundant = Columns::new();
        for &index in own.iter().rev() {
            if tableau.drop_if_redundant(index)? {
                redundant.push(index);
            }
        }
        rows.retain(|index, _| !redundant.contains(&index));
        Ok(Pruning::Done)
    }

    /// The problem both normalized and pruned, or `None` if that shows it to be empty.
    pub fn settled(mut self, symbols: &mut Symbols) -> Result<Option<Problem>> {
        loop {
            let Some(normal) = self.normalized(symbols)? else { return Ok(None) };
            self = normal;
            match self.prune()? {
                Pruning::Empty => return Ok(None),
                Pruning::Equalities => {}
                Pruning::Done => return Ok(Some(self)),
            }
        }
    }

    /// Turns `2x <= n` into `x <= floor(n/2)`, which has the same points and more integer vertices.
    pub fn round_bounds(&mut self, symbols: &Symbols) {
        for index in 0..self.poly.inequalities.len() {
            let mut rest = Row::from_slice(&self.poly.inequalities[index]);
            let normal: Row = self.counters.iter().map(|&column| std::mem::take(&mut rest[column])).collect();
            let divisor = matrix::content(&normal);
            if divisor > Z::ONE {
                let floor = self.add_floor(&rest, divisor, symbols);
                let row = &mut self.poly.inequalities[index];
                row.fill(Z::ZERO);
                row[floor] = Z::ONE;
                self.counters.iter().zip(normal).for_each(|(&column, entry)| row[column] = entry.floor_div(divisor));
            }
        }
    }

    /// The first counter, and those that inequalities tie to it, directly or not.
    pub fn first_group(&self) -> Columns {
        let mut group = Columns::from_slice(&self.counters[..1]);
        while let Some(next) = self.counters.iter().find(|&&column| {
            !group.contains(&column)
                && self.poly.inequalities.iter().any(|row| !row[column].is_zero() && uses(row, &group))
        }) {
            group.push(*next);
        }
        group.sort_unstable();
        group
    }

    /// What is left once `group` is dealt with, within `walls` and under a new weight.
    pub fn without(&self, group: &[usize], walls: &matrix::Matrix, weight: Polynomial) -> Problem {
        let mut poly = self.poly.with_room(walls.len());
        poly.inequalities.retain(|_, row| !uses(row, group));
        poly.inequalities.append(walls);
        let counters = self.counters.iter().copied().filter(|column| !group.contains(column)).collect();
        Problem { poly, counters, floors: self.floors.clone(), weight }
    }
}
