//! Whether a quasi-polynomial is zero throughout a set.
//!
//! With its floors as dimensions and its equalities solved, the set either holds cubes of any size, on which only
//! the zero polynomial vanishes, or it has finitely many slices along some inequality, each of a dimension less.

use super::QPolynomial;
use super::problem::{Problem, uses};
use super::symbols::Symbols;
use crate::engine::{Region, Row, Scope, Z, matrix};
use crate::set::rows;
use crate::{Result, Set};

pub fn vanishes_on(value: &QPolynomial, set: &Set) -> Result<bool> {
    let (scope, params) = (Scope::enter(), rows::params_of(&set.param_names().into(), [&value.support()]));
    let mut symbols = Symbols::default();
    for poly in set.explicit(&scope, &params)?.into_owned() {
        let problem = Problem::new(poly, params.len() + set.dims(), value, &params, &mut symbols)?;
        if !vanishes(problem, &mut symbols)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn vanishes(problem: Problem, symbols: &mut Symbols) -> Result<bool> {
    let Some(problem) = problem.settled(symbols)? else { return Ok(true) };
    let mut region = Region::new(problem.poly.clone())?;
    if problem.weight.is_zero() || !region.has_point()? {
        return Ok(true);
    }
    if problem.weight.degree() == 0 {
        return Ok(false);
    }
    let mut thinnest: Option<(Z, Row)> = None;
    for row in problem.poly.inequalities.iter().filter(|row| uses(row, &problem.counters)) {
        if let Some(most) = region.tableau.maximize(row, Z::ONE)?
            && thinnest.as_ref().is_none_or(|(least, _)| most.floor() < *least)
        {
            thinnest = Some((most.floor(), Row::from_slice(row)));
        }
    }
    let Some((mut slack, row)) = thinnest else { return Ok(false) };
    while !slack.is_negative() {
        let mut slice = problem.clone();
        slice.poly.equalities.push(&matrix::signed(&row, Z::ONE, -slack));
        if !vanishes(slice, symbols)? {
            return Ok(false);
        }
        slack -= Z::ONE;
    }
    Ok(true)
}
