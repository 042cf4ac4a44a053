//! Finding an integer point, in bounded and unbounded sets alike.
//!
//! A few steps of branch and bound settle nearly every question. For the rest, equalities are solved
//! over the integers, and it is tried again in coordinates that suit the set. Then the set is split along its *recession cone*. In the directions that the cone
//! spans there is room for any cube, so a point exists if and only if one exists in the remaining, bounded
//! directions. Those are scanned along a reduced basis (Cook, Rutherford, Scarf and Shallcross, "An
//! implementation of the generalized basis reduction algorithm for integer programming", 1993).
//!
//! `1 <= 3x - 3y + z <= 2, 0 <= z <= 0` is a prism along `(1, 1, 0)` on which branching never ends; its
//! cross-section `1 <= 3t <= 2` plainly has no point.

use super::ellipsoid::{self, Ellipsoid};
use super::matrix::{self, Matrix, Row};
use super::tableau::{Ratio, Tableau};
use super::{Poly, Scope, Z, basis};
use crate::{Result, budget};

pub enum Outcome {
    /// 1 and a value for each variable.
    Point(Row),
    Empty,
    Undecided,
}

/// The nodes of branch and bound that are worth trying before a poly is simplified.
const FIRST_NODES: usize = 4;

/// A short try at branch and bound.
pub fn branch(tableau: &Tableau) -> Result<Outcome> {
    explore(tableau, &mut { FIRST_NODES })
}

/// Whether `row >= 0` may hold at an integer point: false only if a short search shows that it does not.
pub fn may_meet(tableau: &mut Tableau, row: &[Z]) -> Result<bool> {
    if !tableau.reaches(row, Z::ONE, Z::ZERO)? {
        return Ok(false);
    }
    let mut part = tableau.clone();
    part.add_inequality(row)?;
    Ok(!matches!(branch(&part)?, Outcome::Empty))
}

fn explore(tableau: &Tableau, nodes: &mut usize) -> Result<Outcome> {
    if tableau.is_empty() {
        return Ok(Outcome::Empty);
    }
    let Some(column) = tableau.fractional_column() else { return Ok(Outcome::Point(tableau.point())) };
    if let Some(point) = tableau.patched_point() {
        return Ok(Outcome::Point(point));
    }
    let below = tableau.sample(column).floor();
    for (sign, constant) in [(Z::ONE, -below - Z::ONE), (Z::MINUS_ONE, below)] {
        if *nodes == 0 {
            return Ok(Outcome::Undecided);
        }
        *nodes -= 1;
        budget::spend(8)?;
        let mut side = tableau.clone();
        side.add_inequality(&matrix::bound(column, sign, constant))?;
        match explore(&side, nodes)? {
            Outcome::Empty => {}
            outcome => return Ok(outcome),
        }
    }
    Ok(Outcome::Empty)
}

/// `poly` with every column an unknown, and without values.
fn closed(poly: &Poly) -> Poly {
    let mut closed = poly.clone();
    closed.values.truncate(0);
    closed.quantify(poly.first_local() - 1);
    closed
}

/// Decides whether `poly` has an integer point, however hard that is.
pub fn has_point(poly: &Poly) -> Result<bool> {
    let _scratch = Scope::enter();
    Ok(solve(closed(poly))?.is_some())
}

/// 1 and a value for every column, at some integer point.
pub fn find_point(poly: &Poly) -> Result<Option<Row>> {
    let mut closed = closed(poly);
    for column in 0..poly.width() {
        closed.values.push_zeros()[column] = Z::ONE;
    }
    solve(closed)
}

/// The values at some integer point of a poly without variables.
fn solve(mut poly: Poly) -> Result<Option<Row>> {
    let mut tableau = loop {
        if !poly.simplify()? {
            return Ok(None);
        }
        if !poly.values.is_empty() {
            let eliminated = poly.eliminate_for_now()?;
            if !eliminated.is_empty() {
                return solve_backwards(poly, eliminated);
            }
        }
        let mut tableau = Tableau::of(&poly)?;
        let mut outcome = explore(&tableau, &mut 1)?;
        if matches!(outcome, Outcome::Undecided) {
            take_short_steps(&mut poly, &mut tableau)?;
            outcome = explore(&tableau, &mut (4 + 4 * poly.width()))?;
        }
        match outcome {
            Outcome::Point(point) => return Ok(Some(values_at(&poly, &point))),
            Outcome::Empty => return Ok(None),
            Outcome::Undecided => {}
        }
        if !poly.add_tight_inequalities(&mut tableau)? {
            break tableau;
        }
    };
    let bounded = bounded_rows(&poly, 1)?;
    let mut rank = 0;
    if bounded.len() < poly.inequalities.len() || !is_full_rank(&poly.inequalities) {
        for &index in &bounded {
            if let Some(column) = poly.isolate(1 + rank, |poly| &poly.inequalities[index]) {
                rank += 1;
                poly.swap_columns(rank, column);
            }
        }
        return solve_unbounded(&poly, &bounded, rank);
    }
    for index in (0..poly.inequalities.len()).rev() {
        if tableau.drop_if_redundant(index)? {
            poly.inequalities.swap_remove(index);
        }
    }
    scan(poly)
}

/// Changes the coordinates of a poly without variables so that the last ones, which are branched on first, take few
/// values.
fn take_short_steps(poly: &mut Poly, tableau: &mut Tableau) -> Result<()> {
    let slabs = ellipsoid::slabs(poly, |row| Ok(tableau.maximize(row, Z::ONE)?.map(Ratio::floor)))?;
    let steps = Ellipsoid::new(&slabs, 1..poly.width()).short_steps()?;
    poly.for_each_row(|row| {
        let old = Row::from_slice(row);
        row[1..].iter_mut().zip(steps.iter()).for_each(|(entry, step)| *entry = matrix::dot(step, &old));
    });
    *tableau = Tableau::of(poly)?;
    Ok(())
}

/// Solves what is left of a poly, and then gives each eliminated column a value between its bounds.
fn solve_backwards(poly: Poly, eliminated: Vec<(usize, Matrix)>) -> Result<Option<Row>> {
    let Some(mut point) = find_point(&poly)? else { return Ok(None) };
    for (column, bounds) in eliminated.into_iter().rev() {
        point[column] = Z::ZERO;
        let room = |row: &[Z]| matrix::dot(row, &point).floor_div(row[column].abs());
        let lowest = bounds.iter().filter(|row| row[column].is_positive()).map(|row| -room(row)).max();
        point[column] = lowest.or_else(|| bounds.iter().map(room).min()).unwrap_or_default();
    }
    Ok(Some(values_at(&poly, &point)))
}

fn values_at(poly: &Poly, point: &[Z]) -> Row {
    poly.values.iter().map(|row| matrix::dot(row, point)).collect()
}

/// Whether the rows' coefficients span every direction.
fn is_full_rank(rows: &Matrix) -> bool {
    let mut rows = rows.clone();
    (1..rows.width()).all(|column| {
        let Some(source) = rows.iter().find(|row| !row[column].is_zero()).map(Row::from_slice) else { return false };
        for row in rows.iter_mut() {
            matrix::cancel(row, &source, column);
            matrix::reduce(row);
        }
        true
    })
}

/// The inequalities whose slack has an upper bound as the columns from `first` on vary: those that vanish on
/// the recession cone.
pub fn bounded_rows(poly: &Poly, first: usize) -> Result<Vec<usize>> {
    let mut cone = Tableau::new(poly.width() - first, poly.inequalities.len());
    for row in poly.inequalities.iter() {
        cone.add_signed(&row[first - 1..], Z::ONE, -row[first - 1])?;
    }
    let mut bounded = Vec::new();
    for index in 0..poly.inequalities.len() {
        if cone.is_tight(index)? {
            bounded.push(index);
        }
    }
    Ok(bounded)
}

/// Solves a poly whose `bounded` rows involve exactly the first `rank` coordinates.
fn solve_unbounded(poly: &Poly, bounded: &[usize], rank: usize) -> Result<Option<Row>> {
    let mut section = Poly::universe(rank);
    bounded.iter().for_each(|&index| section.inequalities.push(&poly.inequalities[index][..=rank]));
    if poly.values.is_empty() {
        return Ok(has_point(&section)?.then(Row::new));
    }
    let Some(mut point) = find_point(&section)? else { return Ok(None) };
    // Shrink the rest so that rounding any of its points up stays inside.
    let mut rest = Tableau::new(poly.width() - 1 - rank, poly.inequalities.len());
    for row in poly.inequalities.iter() {
        let mut shrunk = Row::from_slice(&row[rank..]);
        shrunk[0] = shrunk[1..].iter().fold(matrix::dot(row, &point), |sum, &entry| sum + entry.min(Z::ZERO));
        rest.add_inequality(&shrunk)?;
    }
    point.extend_from_slice(&rest.point()[1..]);
    Ok(Some(values_at(poly, &point)))
}

/// Solves a bounded, full-dimensional poly slice by slice, from the middle of its thinnest direction.
fn scan(mut poly: Poly) -> Result<Option<Row>> {
    basis::reduce(&mut poly)?;
    let (mut tableau, first) = (Tableau::of(&poly)?, matrix::bound(1, Z::ONE, Z::ZERO));
    let (Some(high), Some(low)) = (tableau.maximize(&first, Z::ONE)?, tableau.maximize(&first, Z::MINUS_ONE)?) else {
        return Err(crate::Error::Unbounded);
    };
    let (low, high) = (-low.floor(), high.floor());
    let middle = (low + high).floor_div(Z::TWO);
    let mut value = middle;
    while low <= value && value <= high {
        let mut slice = poly.clone();
        slice.equalities.push(&[-value, Z::ONE]);
        if let Some(values) = solve(slice)? {
            return Ok(Some(values));
        }
        value = if value > middle { middle + middle - value } else { middle + middle - value + Z::ONE };
    }
    Ok(None)
}
