//! Looks for sizes at which the forecasts lead to a slow-down, and divides the ranges anew until it finds none.

use super::priced::Priced;
use super::ranges::{self, sure_gain};
use super::survey::Survey;
use crate::values::Values;
use conure_polyhedra::Result;
use conure_scop_model::guard::Forecasts;
use indexmap::IndexSet;

/// The most rounds of the search. Each looks at the corners of the ranges of new loops, and then closes in on the least gain in some
/// generations, of so many draws.
const ROUNDS: usize = 6;
const GENERATIONS: usize = 2;
const NEIGHBOURS: usize = 30;

/// Makes forecasts from the cycles of some versions at each point.
type Divider<'a> = &'a dyn Fn(&Survey, &[Vec<f64>]) -> Result<Forecasts>;

pub(super) fn without_losses(survey: &mut Survey, versions: &mut [Priced], divide: Divider) -> Result<Forecasts> {
    let mut cycles = Priced::all_at(versions, survey)?;
    let mut forecasts = divide(survey, &cycles)?;
    for _ in 0..ROUNDS {
        let known = survey.points.len();
        add_corners(survey, &forecasts, &sure_gains(survey, &forecasts, &cycles))?;
        cycles = Priced::all_at(versions, survey)?;
        for _ in 0..GENERATIONS {
            let worst_first: Vec<usize> = sure_gains(survey, &forecasts, &cycles).iter().map(|&(at, _)| at).collect();
            let is_new = |values: &Values| ranges::first_choice(&forecasts, values) != 0;
            survey.add_neighbours(NEIGHBOURS, &worst_first, &is_new)?;
            cycles = Priced::all_at(versions, survey)?;
        }
        if sure_gains(survey, &forecasts, &cycles).iter().all(|&(at, gain)| at < known || gain > 0.0) {
            break;
        }
        forecasts = divide(survey, &cycles)?;
    }
    Ok(forecasts)
}

/// Adds the corners of each range of new loops, from the first of its points in `gains`.
fn add_corners(survey: &mut Survey, forecasts: &Forecasts, gains: &[(usize, f64)]) -> Result<()> {
    let range_of = |values: &Values| ranges::range_of(forecasts, values).map(std::ptr::from_ref);
    let mut seen = IndexSet::new();
    for &(at, _) in gains {
        let range = range_of(&survey.points[at].values);
        if seen.insert(range) {
            survey.add_corners(at, &|values| range_of(values) == range)?;
        }
    }
    Ok(())
}

/// The points at which the forecasts choose new loops, with what those gain there, the least first.
fn sure_gains(survey: &Survey, forecasts: &Forecasts, cycles: &[Vec<f64>]) -> Vec<(usize, f64)> {
    let mut gains = Vec::new();
    for (at, point) in survey.points.iter().enumerate() {
        let version = ranges::first_choice(forecasts, &point.values).checked_sub(1);
        gains.extend(version.map(|version| (at, sure_gain(point.least, cycles[version][at]))));
    }
    gains.sort_by(|a, b| a.1.total_cmp(&b.1));
    gains
}
