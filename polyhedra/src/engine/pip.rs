//! Parametric integer programming (Feautrier, "Parametric integer programming", 1988).
//!
//! The lexicographic minimum of some unknowns is found, as a function of the other columns, by the dual
//! simplex method. The constant of each row is a form over the *context*, the region of those columns
//! that is being solved for. Where its sign varies, the context is split. Where the optimum is fractional,
//! a Gomory cut adds a row, and a floor to the context. Unknowns may be negative: each is shifted by `M`,
//! which is larger than anything and a multiple of everything.
//!
//! To minimize `x` with `2x >= n` and `x >= 0`: the first row gives `x = n/2`, and the second splits the
//! context. For `n < 0` a pivot gives `x = 0`; for `n >= 0` a cut gives `x = floor((n + 1)/2)`.

use super::matrix::{self, Matrix, Row};
use super::{Poly, Region, Z};
use crate::{Error, Result, budget};

/// A row is `[denominator, one entry for each column, M, form over the context]`. The first rows are the
/// unknowns, in order, and every column is lexicographically positive on them. Their lower bounds follow.
#[derive(Clone)]
struct Program {
    unknowns: usize,
    rows: Matrix,
    /// For each row, whether its constant is known not to be negative.
    is_satisfied: Vec<bool>,
}

/// What to do about the rows whose constants may be negative.
enum Step {
    Pivot(usize),
    Split(usize),
    Feasible,
}

impl Program {
    /// A program in which each unknown is at least `-M`.
    fn new(unknowns: usize, context_width: usize, room: usize) -> Program {
        let mut rows = Matrix::new(unknowns + 2 + context_width);
        rows.reserve(2 * unknowns + room + 2);
        for unknown in 0..unknowns {
            let row = rows.push_zeros();
            (row[0], row[1 + unknown], row[1 + unknowns]) = (Z::ONE, Z::ONE, Z::MINUS_ONE);
        }
        let mut program = Program { unknowns, rows, is_satisfied: vec![true; unknowns] };
        for unknown in 0..unknowns {
            let mut floor = Row::from_slice(&program.rows[unknown]);
            floor[1 + unknowns] = Z::ZERO;
            program.rows.push(&floor);
            program.is_satisfied.push(true);
        }
        program
    }

    /// Adds `constant + coefficients·unknowns >= 0`, before any pivot.
    fn add(&mut self, constant: &[Z], coefficients: &[Z]) {
        let big = self.big();
        let shifts = coefficients.iter().fold(Z::ZERO, |sum, &coefficient| sum - coefficient);
        let row = self.rows.push_zeros();
        (row[0], row[big]) = (Z::ONE, shifts);
        row[1..big].copy_from_slice(coefficients);
        row[big + 1..].copy_from_slice(constant);
        self.is_satisfied.push(false);
    }

    /// The position of `M` in a row.
    fn big(&self) -> usize {
        1 + self.unknowns
    }

    fn constant(&self, index: usize) -> &[Z] {
        &self.rows[index][self.big() + 1..]
    }

    fn can_rise(&self, index: usize) -> bool {
        self.rows[index][1..self.big()].iter().any(|entry| entry.is_positive())
    }

    /// A row whose constant is negative in any context. Those that plainly are not get marked.
    fn plainly_negative(&mut self) -> Option<usize> {
        let big = self.big();
        let mut best: Option<(usize, usize)> = None;
        for (index, row) in self.rows.iter().enumerate().skip(self.unknowns) {
            if self.is_satisfied[index] || (row[big].is_zero() && !matrix::is_zero(&row[big + 2..])) {
                continue;
            }
            if row[big].is_negative() || (row[big].is_zero() && row[big + 1].is_negative()) {
                // Few choices of pivot keep the rows sparse.
                let choices = row[1..big].iter().filter(|entry| entry.is_positive()).count();
                if best.is_none_or(|best| choices < best.1) {
                    best = Some((index, choices));
                }
            } else {
                self.is_satisfied[index] = true;
            }
        }
        best.map(|best| best.0)
    }

    /// Raises a row to zero at the least lexicographic cost. Returns false if it cannot rise.
    fn pivot(&mut self, index: usize) -> Result<bool> {
        budget::spend((4 + self.rows.len() * (4 + self.rows.width()) / 32) as u64)?;
        let mut source = Row::from_slice(&self.rows[index]);
        let is_cheaper = |a: usize, b: usize| {
            let differing = self.rows.iter().filter(|row| !(row[a].is_zero() && row[b].is_zero()));
            differing
                .map(|row| Z::compare_products(row[a], source[b], row[b], source[a]))
                .find(|order| order.is_ne())
                .is_some_and(|order| order.is_lt())
        };
        let rising = (1..self.big()).filter(|&column| source[column].is_positive());
        let Some(column) = rising.reduce(|best, column| if is_cheaper(column, best) { column } else { best }) else {
            return Ok(false);
        };
        let (scale, denominator) = (source[column], source[0]);
        matrix::negate(&mut source);
        source[column] = denominator;
        let source = matrix::sparse(&source);
        for (row, is_satisfied) in self.rows.iter_mut().zip(&mut self.is_satisfied) {
            let factor = std::mem::take(&mut row[column]);
            if !factor.is_zero() {
                matrix::combine_fraction(row, scale, factor, &source);
                *is_satisfied &= factor.is_positive();
            }
        }
        self.is_satisfied[index] = true;
        Ok(true)
    }

    /// The constant of a row, as an inequality on the context.
    fn condition(&self, index: usize) -> Row {
        let mut condition = Row::from_slice(self.constant(index));
        matrix::tighten(&mut condition);
        condition
    }

    fn next_step(&mut self, context: &mut Region) -> Result<Step> {
        if let Some(index) = self.plainly_negative() {
            return Ok(Step::Pivot(index));
        }
        let mut step = Step::Feasible;
        for index in self.unknowns..self.rows.len() {
            if self.is_satisfied[index] {
                continue;
            }
            let condition = self.condition(index);
            if context.tableau.implies(&condition, Z::ONE)? {
                self.is_satisfied[index] = true;
            } else if !self.can_rise(index) {
                return Ok(Step::Split(index));
            } else if !matches!(step, Step::Pivot(_)) {
                // A pivot on a constant that is never positive saves a piece for where it is zero.
                let mut opposite = matrix::signed(self.constant(index), Z::MINUS_ONE, Z::ZERO);
                matrix::tighten(&mut opposite);
                if context.tableau.implies(&opposite, Z::ONE)? {
                    if context.meets(&matrix::violation(&condition))? {
                        step = Step::Pivot(index);
                    } else {
                        self.is_satisfied[index] = true;
                    }
                } else if matches!(step, Step::Feasible) {
                    step = Step::Split(index);
                }
            }
        }
        Ok(step)
    }

    /// The first unknown whose value is not plainly an integer.
    fn fractional(&self) -> Option<usize> {
        (0..self.unknowns).find(|&index| {
            let denominator = self.rows[index][0];
            denominator != Z::ONE && !self.constant(index).iter().all(|entry| entry.is_multiple_of(denominator))
        })
    }

    /// Adds the Gomory cut of an unknown's row, given the `deficit` of its constant to the next multiple of
    /// its denominator, and pivots on it.
    fn cut(&mut self, index: usize, deficit: &[Z]) -> Result<bool> {
        let (big, denominator) = (self.big(), self.rows[index][0]);
        let mut cut = Row::from_slice(&self.rows[index][..=big]);
        cut[1..big].iter_mut().for_each(|entry| *entry = entry.floor_mod(denominator));
        cut[big] = Z::ZERO;
        cut.extend(deficit.iter().map(|&entry| -entry));
        self.rows.push(&cut);
        self.is_satisfied.push(false);
        self.pivot(self.rows.len() - 1)
    }

    /// Makes progress on a fractional unknown. Returns false if no integer solution remains.
    fn round(&mut self, index: usize, context: &mut Region) -> Result<bool> {
        matrix::reduce(&mut self.rows[index]);
        let (big, denominator) = (self.big(), self.rows[index][0]);
        let deficit = remainder(context, &matrix::signed(self.constant(index), Z::MINUS_ONE, Z::ZERO), denominator)?;
        if big + 1 + deficit.len() > self.rows.width() {
            self.rows.widen(big + 1 + deficit.len());
        }
        if self.rows[index][1..big].iter().all(|entry| entry.is_multiple_of(denominator)) {
            context.add(&deficit, true)?;
            if !context.has_point()? {
                return Ok(false);
            }
        } else if context.meets(&matrix::signed(&deficit, Z::ONE, Z::MINUS_ONE))? {
            return self.cut(index, &deficit);
        }
        matrix::combine(&mut self.rows[index][big + 1..], Z::ONE, Z::ONE, &deficit);
        matrix::reduce(&mut self.rows[index]);
        Ok(true)
    }

    /// Solves the program in `context`, leaving parts of the context in `pending`. Returns false if there
    /// is no solution in what remains of it.
    fn run(&mut self, context: &mut Region, pending: &mut Vec<(Program, Region)>) -> Result<bool> {
        loop {
            let is_alive = match self.next_step(context)? {
                Step::Pivot(index) => self.pivot(index)?,
                Step::Split(index) => self.split(index, context, pending)?,
                Step::Feasible => match self.fractional() {
                    Some(index) => self.round(index, context)?,
                    None => return Ok(true),
                },
            };
            if !is_alive {
                return Ok(false);
            }
        }
    }

    /// Goes on where the row's constant is at least zero, and leaves the rest pending.
    fn split(&mut self, index: usize, context: &mut Region, pending: &mut Vec<(Program, Region)>) -> Result<bool> {
        let condition = self.condition(index);
        if self.can_rise(index)
            && let Some(negative) = context.part(&matrix::violation(&condition))?
        {
            let mut other = self.clone();
            other.pivot(index)?;
            pending.push((other, negative));
        }
        self.is_satisfied[index] = true;
        context.add(&condition, false)?;
        context.has_point()
    }
}

/// `form mod modulus` over the context, which gains a floor unless the quotient is affine in it.
fn remainder(context: &mut Region, form: &[Z], modulus: Z) -> Result<Row> {
    let mut rest = Row::from_slice(form);
    rest[0] = rest[0].floor_mod(modulus);
    rest[1..].iter_mut().for_each(|entry| *entry -= entry.nearest_div(modulus) * modulus);
    if matrix::is_zero(&rest[1..]) {
        return Ok(rest);
    }
    if let Some(top) = context.tableau.maximize(&rest, Z::ONE)? {
        let shifted = matrix::signed(&rest, Z::ONE, -top.floor().floor_div(modulus) * modulus);
        if context.tableau.implies(&shifted, Z::ONE)? {
            return Ok(shifted);
        }
    }
    let common = matrix::content(&rest[1..]).gcd(modulus);
    let mut numerator = rest.clone();
    matrix::divide(&mut numerator, common);
    let column = context.add_floor(&numerator, modulus.floor_div(common))?;
    rest.resize(context.poly.width(), Z::ZERO);
    rest[column] -= modulus;
    Ok(rest)
}

/// Appends disjoint pieces, without unknowns, of the projection of `poly`. On each, the values are the
/// lexicographically least that the unknowns allow. `poly` is in normal form.
pub fn solve(mut poly: Poly, pieces: &mut Vec<Poly>) -> Result<()> {
    let first = poly.first_unknown();
    // In these coordinates the values form a lower triangle, so both have the same lexicographic order.
    let mut next = first;
    for index in 0..poly.values.len() {
        if let Some(column) = poly.isolate(next, |poly| &poly.values[index]) {
            poly.swap_columns(next, column);
            if poly.values[index][next].is_negative() {
                poly.negate_column(next);
            }
            next += 1;
        }
    }
    let mut program = Program::new(poly.width() - first, first, poly.inequalities.len());
    let mut context = poly.clone();
    context.inequalities.retain(|_, row| {
        let is_context = matrix::is_zero(&row[first..]);
        if !is_context {
            program.add(&row[..first], &row[first..]);
        }
        is_context
    });
    context.values.truncate(0);
    context.definitions.truncate(first - poly.first_local());
    context.matrices_mut().into_iter().for_each(|matrix| matrix.keep_columns(first, &[]));
    let mut pending = vec![(program, Region::new(context)?)];
    while let Some((mut program, mut context)) = pending.pop() {
        if !program.run(&mut context, &mut pending)? {
            continue;
        }
        let mut piece = context.poly;
        for value in poly.values.iter() {
            piece.values.push(&value[..first]);
            let last = piece.values.len() - 1;
            for (unknown, &factor) in value[first..].iter().enumerate().filter(|(_, factor)| !factor.is_zero()) {
                let row = &mut program.rows[unknown];
                if !row[1 + program.unknowns].is_zero() {
                    return Err(Error::Unbounded);
                }
                let mut solution = Row::from_slice(&row[2 + program.unknowns..]);
                matrix::divide(&mut solution, row[0]);
                matrix::combine(&mut piece.values[last], Z::ONE, factor, &solution);
            }
        }
        pieces.extend(piece.tidied_nonempty()?);
    }
    Ok(())
}
