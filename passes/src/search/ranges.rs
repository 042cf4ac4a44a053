//! Divides the sizes into ranges, and says which version to take in each.
//!
//! Each choice has a *loss* at each point of the survey: the logarithm of its cycles over the original's, with room for the
//! model's errors, and several times as much if that is a slow-down. A regression tree is grown on those (Breiman and others,
//! "Classification and regression trees", 1984), and then pruned to the tests that save enough.

use super::survey::{Point, Survey, product};
use crate::values::Values;
use conure_polyhedra::ast::Expr;
use conure_polyhedra::{Aff, Result};
use conure_scop_model::guard::{Forecast, Forecasts, Formula, Ranges};
use indexmap::IndexSet;

/// The factor by which new loops may well take longer than the model says, and the cycles that they may on top of that.
pub(super) const ERROR: f64 = 1.1;
const ERROR_CYCLES: f64 = 60.0;
/// The further factor for a call of well under so many cycles. Its edges and its overheads, which the model knows least, weigh
/// most. It only matters if it is repeated, and then timing finds the gain.
const SHORT_ERROR: f64 = 0.4;
const SHORT_CYCLES: f64 = 2e6;
/// The cycles of the original from which a call can bear being timed, and being looked at in vain.
const TIMED_CYCLES: f64 = 700.0;
/// Those from which the dispatch takes under a hundredth, so that it may be there only to try new loops.
pub(super) const TRIED_CYCLES: f64 = 3000.0;
/// The factor by which a later version must beat the first, which the planner had large sizes in mind for. It is the model's
/// median error on nests that the fit did not see.
const LATER_VERSION: f64 = 1.3;
/// A slow-down weighs as much as this many gains of the same factor.
const HARM: f64 = 10.0;
/// The loss past which a choice is simply wrong, when tests are compared.
const WRONG: f64 = 0.7;
/// The mean loss that a test must save.
const PRICE_OF_TEST: f64 = 0.003;
const MAX_DEPTH: usize = 7;
/// A choice is worth a trial if the model finds it this near to the first somewhere in the range.
const NEAR: f64 = 1.4;
/// The factor from which a trial costs much more than the dispatch expects, and the tests that may go to avoiding that.
const HOPELESS: f64 = 4.0;
const TRIAL_DEPTH: usize = 3;
/// The extents that are tested, and that tell calls apart.
const TESTED_EXTENTS: usize = 8;
/// Rows whose length is a multiple of this collide in a cache, for most types.
const COLLIDING: i64 = 128;

/// The logarithm of the factor that new loops are sure to gain.
pub(super) fn sure_gain(original: f64, new: f64) -> f64 {
    libm::log(original / (ERROR * new + ERROR_CYCLES))
}

fn is_timed(point: &Point) -> bool {
    point.least >= TIMED_CYCLES
}

/// Something to test, with its value at each point.
struct Feature {
    formula: Formula,
    values: Vec<i64>,
}

impl Feature {
    /// The points at which it reaches a threshold, and the others.
    fn divide(&self, points: &[usize], threshold: i64) -> [Vec<usize>; 2] {
        points.iter().partition(|&&at| self.values[at] >= threshold).into()
    }

    fn test(&self, threshold: i64) -> Formula {
        match &self.formula {
            Formula::AtLeast(..) | Formula::Equal(..) | Formula::And(_) | Formula::Or(_) => self.formula.clone(),
            number => Formula::AtLeast(Box::new(number.clone()), Box::new(Formula::Constant(threshold))),
        }
    }
}

struct Grower<'a> {
    survey: &'a Survey<'a>,
    /// By version, then by point.
    cycles: &'a [Vec<f64>],
    has_threaded_rival: bool,
    features: Vec<Feature>,
    /// By point, then by choice.
    losses: Vec<Vec<f64>>,
    /// What each loses against the point's best, up to a bound.
    regrets: Vec<Vec<f64>>,
    /// By point, alone: the logarithm of the factor by which the best version falls short of the original, up to a bound.
    shortfalls: Vec<Vec<f64>>,
}

/// What the ranges must know of the versions, beside their cycles.
#[derive(Clone, Copy, Default)]
pub(super) struct Lineup<'a> {
    /// Where this is false, a version leaves the sizes to another.
    pub scratch_limit: Option<&'a Formula>,
    /// Whether the first is on threads, and the second is the best without.
    pub has_threaded_rival: bool,
}

/// `cycles` has those of each version at each point. Some version must gain somewhere, or else none is ever chosen.
pub(super) fn forecast(survey: &Survey, cycles: &[Vec<f64>], lineup: Lineup) -> Result<Forecasts> {
    let (limit, main) = (lineup.scratch_limit, usize::from(lineup.has_threaded_rival));
    let first_cycles = &cycles[0];
    let (points, params) = (&survey.points, &survey.original.scop.params);
    let losses_at = |at: usize| {
        let loss = |(index, cycles): (usize, &Vec<f64>)| {
            let error = 1.0 + SHORT_ERROR / (1.0 + points[at].least / SHORT_CYCLES);
            let gain = |cycles: f64| sure_gain(points[at].least, cycles * error);
            // The serial loops must beat threads by as much, but the original no more than they would without those.
            let is_later = index > main || (index > 0 && gain(first_cycles[at]) > 0.0);
            let gain = gain(cycles[at] * if is_later { LATER_VERSION } else { 1.0 });
            -gain * if gain < 0.0 { HARM } else { 1.0 }
        };
        [0.0].into_iter().chain(cycles.iter().enumerate().map(loss)).collect::<Vec<f64>>()
    };
    let losses: Vec<Vec<f64>> = (0..points.len()).map(losses_at).collect();
    let regrets = |losses: &Vec<f64>| {
        let least = losses.iter().copied().fold(f64::INFINITY, f64::min);
        losses.iter().map(|loss| (loss - least).min(WRONG)).collect()
    };
    let extents = survey.extents.all.iter().take(TESTED_EXTENTS);
    let sizes = extents.map(|extent| {
        Formula::from_expr(&Expr::from_aff(&(extent - Aff::constant(extent.constant_term().clone()))), params)
    });
    let sizes: Vec<Formula> = sizes.collect::<Result<_>>()?;
    let (features, regrets) = (features(survey, &sizes)?, losses.iter().map(regrets).collect());
    let shortfall = |at: usize| {
        let best = cycles.iter().map(|cycles| cycles[at]).fold(f64::INFINITY, f64::min);
        vec![libm::log((best / points[at].usual).clamp(1.0, 2.0 * HOPELESS))]
    };
    let shortfalls = (0..points.len()).map(shortfall).collect();
    let grower =
        Grower { survey, cycles, has_threaded_rival: lineup.has_threaded_rival, features, losses, regrets, shortfalls };

    let may_gain = |&at: &usize| match is_timed(&points[at]) {
        // The model errs both ways, and at one size alone a trial soon settles it.
        true if points.len() == 1 => cycles.iter().any(|cycles| cycles[at] < ERROR * points[at].usual),
        true => cycles.iter().any(|cycles| cycles[at] < points[at].usual),
        false => cycles.iter().any(|cycles| sure_gain(points[at].least, cycles[at]) > 0.0),
    };
    let short = points.iter().filter(|point| !is_timed(point));
    let least_work = (0..points.len()).filter(may_gain).map(|at| points[at].work).fold(i64::MAX as f64, f64::min);
    let large: Vec<usize> = (0..points.len()).filter(|&at| points[at].work >= least_work).collect();
    let never = Forecast { first: 0, rates: vec![Some(1.0)], stand_in: None };
    Ok(Forecasts {
        work: survey.work(),
        least_work: least_work as i64,
        least_timed_work: short.map(|point| point.work as i64 + 1).max().unwrap_or(0),
        sizes,
        ranges: if large.is_empty() { Ranges::One(never) } else { grower.tree(&large, limit) },
        are_interchangeable: !survey.original.may_round_otherwise,
        scratch_limit: limit.cloned(),
    })
}

/// The first choice at some sizes: zero for the original, or else the number of a version.
pub(super) fn first_choice(forecasts: &Forecasts, values: &Values) -> usize {
    let mut ranges = &forecasts.ranges;
    loop {
        match ranges {
            Ranges::Split(test, sides) => ranges = &sides[usize::from(values.of(test, &[]) == Some(0))],
            Ranges::One(_) if values.of(&forecasts.work, &[]) < Some(forecasts.least_work) => return 0,
            Ranges::One(forecast) => return forecast.first,
        }
    }
}

/// The sizes, the work, the parts of it that say how large the data are, collisions, and flags.
fn features(survey: &Survey, sizes: &[Formula]) -> Result<Vec<Feature>> {
    let mut formulas: IndexSet<Formula> = sizes.iter().cloned().chain([survey.work()]).collect();
    if let Some(trips) = survey.trips.first().filter(|trips| trips.len() > 2) {
        let without =
            |left_out| trips.iter().enumerate().filter(move |&(at, _)| at != left_out).map(|(_, it)| it.clone());
        formulas.extend((0..trips.len()).map(|left_out| product(without(left_out))));
    }
    for size in sizes {
        let rounded = product([Formula::Constant(COLLIDING), Formula::FloorDiv(Box::new(size.clone()), COLLIDING)]);
        formulas.insert(Formula::Equal(Box::new(size.clone()), Box::new(rounded)));
    }
    for alternative in survey.extents.alternatives().iter().take(TESTED_EXTENTS) {
        formulas.insert(Formula::from_set(alternative, &survey.original.scop.params)?);
    }
    let feature = |formula: Formula| {
        let values = survey.points.iter().map(|point| point.values.of(&formula, &[])).collect::<Option<_>>()?;
        Some(Feature { formula, values })
    };
    Ok(formulas.into_iter().filter_map(feature).collect())
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(share * values.len() as f64) as usize]
}

impl Grower<'_> {
    /// It starts with the limit itself, as a threshold near that would send some sizes to a version that declines them.
    fn tree(&self, points: &[usize], limit: Option<&Formula>) -> Ranges {
        let is_within = |&&at: &&usize| limit.is_none_or(|it| self.survey.points[at].values.of(it, &[]) != Some(0));
        let sides: [Vec<usize>; 2] = points.iter().partition(is_within).into();
        match limit {
            Some(limit) if sides.iter().all(|side| !side.is_empty()) => {
                Ranges::Split(limit.clone(), Box::new(sides.map(|side| self.grow(&side, MAX_DEPTH).0)))
            }
            _ => self.grow(points, MAX_DEPTH).0,
        }
    }

    /// The tree for some points, and its loss on them with the price of its tests.
    fn grow(&self, points: &[usize], depth: usize) -> (Ranges, f64) {
        let total = |choice: usize| points.iter().map(|&at| self.losses[at][choice]).sum::<f64>();
        let first =
            (0..=self.cycles.len()).min_by(|&a, &b| total(a).total_cmp(&total(b))).expect("the original is a choice");
        let (loss, price) = (total(first), PRICE_OF_TEST * self.survey.points.len() as f64);
        let ideal: f64 = points.iter().map(|&at| self.losses[at].iter().copied().fold(f64::INFINITY, f64::min)).sum();
        let split = (depth > 0 && loss - ideal > price).then(|| self.best_split(points, &self.regrets)).flatten();
        if let Some((feature, [low, high])) = split {
            let [above, below] = feature.divide(points, high);
            // Nothing is known between the two, so that goes to the side with less to lose. Timing will find what is missed.
            let harm = |side: &[usize]| {
                let harm = |at: usize| self.losses[at][1..].iter().copied().fold(f64::INFINITY, f64::min).max(0.0);
                side.iter().map(|&at| harm(at)).sum::<f64>() / side.len() as f64
            };
            let threshold = match harm(&below) - harm(&above) {
                WRONG.. => high,
                excess if excess <= -WRONG => low + 1,
                _ => ((low.max(0) as f64 * high.max(0) as f64).sqrt().ceil() as i64).clamp(low + 1, high),
            };
            let [(above, loss_above), (below, loss_below)] = [above, below].map(|side| self.grow(&side, depth - 1));
            if loss_above + loss_below + price < loss {
                return (
                    Ranges::Split(feature.test(threshold), Box::new([above, below])),
                    loss_above + loss_below + price,
                );
            }
        }
        (
            if first == 0 { self.for_trials(points, TRIAL_DEPTH) } else { Ranges::One(self.forecast(points, first)) },
            loss,
        )
    }

    /// Divides a range of the original's, so that no version is tried where it is hopeless.
    fn for_trials(&self, points: &[usize], depth: usize) -> Ranges {
        let any = |test: &dyn Fn(f64) -> bool| points.iter().any(|&at| test(self.shortfalls[at][0]));
        let is_mixed = any(&|it| it < libm::log(NEAR)) && any(&|it| it >= libm::log(HOPELESS));
        match (depth > 0 && is_mixed).then(|| self.best_split(points, &self.shortfalls)).flatten() {
            Some((feature, [low, high])) => {
                let sides = feature.divide(points, high).map(|side| self.for_trials(&side, depth - 1));
                Ranges::Split(feature.test(low + 1 + (high - low - 1) / 2), Box::new(sides))
            }
            None => Ranges::One(self.forecast(points, 0)),
        }
    }

    /// The gap in a feature's values that leaves the `regrets` on its two sides most alike.
    fn best_split(&self, points: &[usize], regrets: &[Vec<f64>]) -> Option<(&Feature, [i64; 2])> {
        let choices = regrets[0].len();
        let sums: Vec<f64> = (0..choices).map(|choice| points.iter().map(|&at| regrets[at][choice]).sum()).collect();
        let (mut best, mut order) = (None::<(f64, &Feature, [i64; 2])>, points.to_vec());
        for feature in &self.features {
            order.sort_by_key(|&at| feature.values[at]);
            let mut below = vec![0.0; choices];
            for (count, pair) in (1..).zip(order.windows(2)) {
                below.iter_mut().zip(&regrets[pair[0]]).for_each(|(sum, regret)| *sum += regret);
                let (low, high) = (feature.values[pair[0]], feature.values[pair[1]]);
                let (before, after) = (count as f64, (points.len() - count) as f64);
                let explained =
                    |(below, all): (&f64, &f64)| below * below / before + (all - below) * (all - below) / after;
                let score: f64 = below.iter().zip(&sums).map(explained).sum();
                if low < high && best.is_none_or(|(known, ..)| score > known) {
                    best = Some((score, feature, [low, high]));
                }
            }
        }
        best.map(|(_, feature, gap)| (feature, gap))
    }

    /// A rival's rate is from the points at which it comes nearest, as those are where a trial is needed.
    fn forecast(&self, points: &[usize], first: usize) -> Forecast {
        let all = &self.survey.points;
        let cycles = |choice: usize, at: usize| match choice {
            0 if first == 0 => all[at].usual,
            // New loops are a slow-down soonest where the original's branches are at their best.
            0 => all[at].least,
            _ => self.cycles[choice - 1][at],
        };
        let base = quantile(points.iter().map(|&at| cycles(first, at) / all[at].work).collect(), 0.5);
        let rate = |choice: usize| {
            let ratios: Vec<f64> = points.iter().map(|&at| cycles(choice, at) / cycles(first, at)).collect();
            let is_near = ratios.iter().any(|&ratio| ratio < NEAR);
            (choice == 0 || choice == first || is_near).then(|| base * quantile(ratios, 0.25))
        };
        let rates: Vec<Option<f64>> = (0..=self.cycles.len()).map(rate).collect();
        let total = |choice: usize| points.iter().map(|&at| libm::log(cycles(choice, at))).sum::<f64>();
        let serial = (2..rates.len()).filter(|&choice| rates[choice].is_some() && rates[choice] < rates[0]);
        let stand_in = if first == 1 { serial.min_by(|&a, &b| total(a).total_cmp(&total(b))) } else { Some(first) };
        Forecast { first, rates, stand_in: stand_in.filter(|_| self.has_threaded_rival) }
    }
}
