//! Divides the sizes into ranges, and says which version to take in each.
//!
//! The serial versions are weighed against the original. A version on threads is then weighed against the choice in each of those
//! ranges, so wherever it does not run, a program runs what it would without threads.

use super::survey::{Point, Survey};
use super::tree::{Grower, NEAR, Outcome, TESTED_EXTENTS};
use crate::values::Values;
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Result};
use conure_scop_model::guard::{Forecast, Forecasts, Formula, Ranges};

/// The factor by which new loops may well take longer than the model says, and the cycles that they may on top of that.
pub(super) const ERROR: f64 = 1.1;
const ERROR_CYCLES: f64 = 60.0;
/// The further factor for a call of well under so many cycles. Its edges and its overheads, which the model knows least, weigh
/// most. It only matters if it is repeated, and then timing finds the gain.
const SHORT_ERROR: f64 = 0.4;
const SHORT_CYCLES: f64 = 2e6;
/// The cycles of the original from which a call can bear being timed, and being looked at in vain.
const TIMED_CYCLES: f64 = 350.0;
/// Those from which the dispatch takes under a hundredth, so that it may be there only to try new loops.
pub(super) const TRIED_CYCLES: f64 = 3000.0;
/// The factor by which a later version must beat the first, which the planner had large sizes in mind for. It is the model's
/// median error on nests that the fit did not see.
const LATER_VERSION: f64 = 1.3;

/// The logarithm of the factor that new loops are sure to gain.
pub(super) fn sure_gain(original: f64, new: f64) -> f64 {
    libm::log(original / (ERROR * new + ERROR_CYCLES))
}

fn is_timed(point: &Point) -> bool {
    point.least >= TIMED_CYCLES
}

/// The factor by which new loops may take longer than the model says, on top of [`ERROR`], in place of so many cycles.
fn short_error(cycles: f64) -> f64 {
    1.0 + SHORT_ERROR / (1.0 + cycles / SHORT_CYCLES)
}

fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[(share * values.len() as f64) as usize]
}

/// The rate of a choice whose cycles are in these `ratios` to those of the first, which has `first_rate`. It is from the points at
/// which it comes nearest, as those are where a trial is needed. One that comes near nowhere has none, unless it `is_needed`.
fn rival_rate(ratios: Vec<f64>, first_rate: f64, is_needed: bool) -> Option<f64> {
    (is_needed || ratios.iter().any(|&ratio| ratio < NEAR)).then(|| first_rate * quantile(ratios.into_iter(), 0.25))
}

/// The least work at which one of the versions, with these `cycles` at each point, may beat the original.
fn least_work(points: &[Point], cycles: &[Vec<f64>]) -> i64 {
    let may_gain = |&at: &usize| match is_timed(&points[at]) {
        // The model errs both ways, and at one size alone a trial soon settles it.
        true if points.len() == 1 => cycles.iter().any(|cycles| cycles[at] < ERROR * points[at].usual),
        true => cycles.iter().any(|cycles| cycles[at] < points[at].usual),
        false => cycles.iter().any(|cycles| sure_gain(points[at].least, cycles[at]) > 0.0),
    };
    (0..points.len()).filter(may_gain).map(|at| points[at].work as i64).min().unwrap_or(i64::MAX)
}

/// `cycles` has those of each version at each point. Where the `scratch_limit` is false, a version leaves the sizes to another.
pub(super) fn forecast(survey: &Survey, cycles: &[Vec<f64>], scratch_limit: Option<&Formula>) -> Result<Forecasts> {
    let (points, params) = (&survey.points, &survey.original.scop.params);
    let outcome = |(at, point): (usize, &Point)| {
        let gain = |(index, cycles): (usize, &Vec<f64>)| {
            sure_gain(point.least, cycles[at] * short_error(point.least) * if index > 0 { LATER_VERSION } else { 1.0 })
        };
        let best = cycles.iter().map(|cycles| cycles[at]).fold(f64::INFINITY, f64::min);
        Outcome { gains: cycles.iter().enumerate().map(gain).collect(), best: best / point.usual }
    };
    let extents = survey.extents.all.iter().take(TESTED_EXTENTS);
    let sizes = extents.map(|extent| {
        Formula::from_expr(&Expr::from_aff(&(extent - Aff::constant(extent.constant_term().clone()))), params)
    });
    let sizes: Vec<Formula> = sizes.collect::<Result<_>>()?;
    let grower = Grower::new(survey, &sizes, &points.iter().enumerate().map(outcome).collect::<Vec<_>>())?;
    let tree = |within: &[usize]| grower.tree(within, &|within, first| leaf(points, cycles, within, first));

    let least_work = least_work(points, cycles);
    let large: Vec<usize> = (0..points.len()).filter(|&at| points[at].work as i64 >= least_work).collect();
    let ranges = match scratch_limit.map(|limit| (limit, divide(points, &large, limit))) {
        _ if large.is_empty() => Ranges::One(only_the_original(cycles.len(), 1.0)),
        // It starts with the limit itself, as a threshold near that would send some sizes to a version that declines them.
        Some((limit, sides)) if sides.iter().all(|side| !side.is_empty()) => {
            Ranges::Split(limit.clone(), Box::new(sides.map(|side| tree(&side))))
        }
        _ => tree(&large),
    };
    let short = points.iter().filter(|point| !is_timed(point));
    Ok(Forecasts {
        work: survey.work(),
        least_work,
        least_timed_work: short.map(|point| point.work as i64 + 1).max().unwrap_or(0),
        sizes,
        ranges,
        are_interchangeable: !survey.original.may_round_otherwise,
        scratch_limit: scratch_limit.cloned(),
    })
}

/// Those `within` at which a test holds, and the others.
fn divide(points: &[Point], within: &[usize], test: &Formula) -> [Vec<usize>; 2] {
    within.iter().partition(|&&at| points[at].values.of(test, &[]) != Some(0)).into()
}

fn only_the_original(versions: usize, rate: f64) -> Forecast {
    Forecast { first: 0, rates: [vec![Some(rate)], vec![None; versions]].concat(), stand_in: None }
}

fn leaf(points: &[Point], versions: &[Vec<f64>], within: &[usize], first: usize) -> Forecast {
    // The corners of a range would make every rival look near, and worth a trial.
    let typical: Vec<usize> = within.iter().copied().filter(|&at| points[at].is_typical).collect();
    let within = if first == 0 || typical.is_empty() { within } else { &typical };
    let cycles = |choice: usize, at: usize| match choice {
        0 if first == 0 => points[at].usual,
        // New loops are a slow-down soonest where the original's branches are at their best.
        0 => points[at].least,
        _ => versions[choice - 1][at],
    };
    let first_rate = quantile(within.iter().map(|&at| cycles(first, at) / points[at].work), 0.5);
    let rate = |choice: usize| {
        let ratios = within.iter().map(|&at| cycles(choice, at) / cycles(first, at)).collect();
        rival_rate(ratios, first_rate, choice == 0)
    };
    Forecast { first, rates: (0..=versions.len()).map(rate).collect(), stand_in: None }
}

/// Makes a version on threads the first, ahead of those of the `serial` forecasts. `cycles` has those of all, in that order.
pub(super) fn with_threads(survey: &Survey, serial: &Forecasts, cycles: &[Vec<f64>]) -> Result<Forecasts> {
    let points = &survey.points;
    let without_threads = |at: usize| match first_choice(serial, &points[at].values) {
        0 => points[at].least,
        version => cycles[version][at],
    };
    let ratios: Vec<f64> = (0..points.len()).map(|at| cycles[0][at] / without_threads(at)).collect();
    // The model is cautious about threads already, and its other errors are mostly those of the serial version too.
    let outcome =
        |(at, &best): (usize, &f64)| Outcome { gains: vec![-libm::log(best * short_error(points[at].least))], best };
    let grower = Grower::new(survey, &serial.sizes, &ratios.iter().enumerate().map(outcome).collect::<Vec<_>>())?;

    let least_work = least_work(points, &cycles[..1]).min(serial.least_work);
    let large: Vec<usize> = (0..points.len()).filter(|&at| points[at].work as i64 >= least_work).collect();
    let mut ranges = serial.ranges.clone();
    if least_work < serial.least_work {
        let is_large = Formula::AtLeast(Box::new(survey.work()), Box::new(Formula::Constant(serial.least_work)));
        let [above, below] = divide(points, &large, &is_large);
        let rate = quantile(below.iter().map(|&at| points[at].usual / points[at].work), 0.5);
        let small = Ranges::One(only_the_original(cycles.len() - 1, rate));
        ranges = if above.is_empty() { small } else { Ranges::Split(is_large, Box::new([ranges, small])) };
    }
    let refine = |within: &[usize], serial: &Forecast| {
        let leaf = |within: &[usize], first: usize| {
            beside_threads(serial, within.iter().map(|&at| ratios[at]).collect(), first != 0)
        };
        if within.is_empty() { Ranges::One(leaf(within, 0)) } else { grower.tree(within, &leaf) }
    };
    Ok(Forecasts { least_work, ranges: graft(&ranges, points, &large, &refine), ..serial.clone() })
}

/// A `serial` forecast with a version on threads, whose cycles are in these `ratios` to those of its first choice.
fn beside_threads(serial: &Forecast, ratios: Vec<f64>, is_first: bool) -> Forecast {
    let mut rates = serial.rates.clone();
    rates.insert(1, rival_rate(ratios, serial.rates[serial.first].expect("the first choice has a rate"), is_first));
    let stand_in = serial.first + usize::from(serial.first > 0);
    Forecast { first: if is_first { 1 } else { stand_in }, rates, stand_in: Some(stand_in) }
}

/// Replaces each leaf by the tree that `refine` grows for its points.
fn graft(
    ranges: &Ranges,
    points: &[Point],
    within: &[usize],
    refine: &dyn Fn(&[usize], &Forecast) -> Ranges,
) -> Ranges {
    match ranges {
        Ranges::One(forecast) => refine(within, forecast),
        Ranges::Split(test, sides) => {
            let within = divide(points, within, test);
            Ranges::Split(test.clone(), Box::new([0, 1].map(|side| graft(&sides[side], points, &within[side], refine))))
        }
    }
}

/// The first choice at some sizes: zero for the original, or else the number of a version.
pub(super) fn first_choice(forecasts: &Forecasts, values: &Values) -> usize {
    range_of(forecasts, values).map_or(0, |forecast| forecast.first)
}

/// The forecast for some sizes, unless they are too small for any.
pub(super) fn range_of<'a>(forecasts: &'a Forecasts, values: &Values) -> Option<&'a Forecast> {
    let mut ranges = &forecasts.ranges;
    loop {
        match ranges {
            Ranges::Split(test, sides) => ranges = &sides[usize::from(values.of(test, &[]) == Some(0))],
            Ranges::One(_) if values.of(&forecasts.work, &[]) < Some(forecasts.least_work) => return None,
            Ranges::One(forecast) => return Some(forecast),
        }
    }
}
