//! Grows a regression tree over the sizes (Breiman and others, "Classification and regression trees", 1984), and prunes it to the
//! tests that save enough.
//!
//! Its leaves choose between a *baseline*, which is choice zero, and some versions. Each choice has a *loss* at each point of the
//! survey: the logarithm of its cycles over the baseline's, with room for the model's errors, and several times as much if that is
//! a slow-down.

use super::survey::{Survey, product};
use conure_polyhedra::Result;
use conure_scop_model::guard::{Forecast, Formula, Ranges};
use indexmap::IndexSet;

/// A slow-down weighs as much as this many gains of the same factor.
const HARM: f64 = 10.0;
/// The loss past which a choice is simply wrong, when tests are compared.
const WRONG: f64 = 0.7;
/// The mean loss that a test must save, or the share of all that there is to gain if that is less.
const PRICE_OF_TEST: f64 = 0.003;
const SHARE_FOR_TEST: f64 = 0.02;
const MAX_DEPTH: usize = 7;
/// A choice is worth a trial if the model finds it this near to the first somewhere in the range.
pub(super) const NEAR: f64 = 1.4;
/// The factor from which a trial costs much more than the dispatch expects, and the tests that may go to avoiding that.
const HOPELESS: f64 = 4.0;
const TRIAL_DEPTH: usize = 3;
/// The extents that are tested, and that tell calls apart.
pub(super) const TESTED_EXTENTS: usize = 8;
/// Rows whose length is a multiple of this collide in a cache, for most types.
const COLLIDING: i64 = 128;
/// A loop whose length is a multiple of this leaves most tiles no edge.
const WHOLE_VECTORS: i64 = 16;

/// Something to test, with its value at each point.
struct Feature {
    formula: Formula,
    values: Vec<i64>,
    /// The points, by rising value.
    order: Vec<usize>,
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

/// What the versions do against the baseline at one point.
pub(super) struct Outcome {
    /// The logarithm of the factor that each is sure to gain.
    pub gains: Vec<f64>,
    /// The cycles of the best over the baseline's.
    pub best: f64,
}

pub(super) struct Grower {
    features: Vec<Feature>,
    /// By point, then by choice.
    losses: Vec<Vec<f64>>,
    /// What each loses against the point's best, up to a bound.
    regrets: Vec<Vec<f64>>,
    /// The loss that a test must save.
    price: f64,
    /// By point, alone: the logarithm of the factor by which the best version falls short of the baseline, up to a bound.
    shortfalls: Vec<Vec<f64>>,
}

/// Makes the forecast for some points, given the first choice.
pub(super) type Leaf<'a> = &'a dyn Fn(&[usize], usize) -> Forecast;

/// The sizes, the work, the parts of it that say how large the data are, collisions, edges, and flags.
fn features(survey: &Survey, sizes: &[Formula]) -> Result<Vec<Feature>> {
    let mut formulas: IndexSet<Formula> = sizes.iter().cloned().chain([survey.work()]).collect();
    if let Some(trips) = survey.trips.first().filter(|trips| trips.len() > 2) {
        let without =
            |left_out| trips.iter().enumerate().filter(move |&(at, _)| at != left_out).map(|(_, it)| it.clone());
        formulas.extend((0..trips.len()).map(|left_out| product(without(left_out))));
    }
    for (size, unit) in sizes.iter().flat_map(|size| [(size, COLLIDING), (size, WHOLE_VECTORS)]) {
        let rounded = product([Formula::Constant(unit), Formula::FloorDiv(Box::new(size.clone()), unit)]);
        formulas.insert(Formula::Equal(Box::new(size.clone()), Box::new(rounded)));
    }
    for alternative in survey.extents.alternatives().iter().take(TESTED_EXTENTS) {
        formulas.insert(Formula::from_set(alternative, &survey.original.scop.params)?);
    }
    let feature = |formula: Formula| {
        let values: Vec<i64> = survey.points.iter().map(|it| it.values.of(&formula, &[])).collect::<Option<_>>()?;
        let mut order: Vec<usize> = (0..values.len()).collect();
        order.sort_by_key(|&at| values[at]);
        Some(Feature { formula, values, order })
    };
    Ok(formulas.into_iter().filter_map(feature).collect())
}

impl Grower {
    /// It may test the `sizes`. There is an outcome for each point of the survey.
    pub fn new(survey: &Survey, sizes: &[Formula], outcomes: &[Outcome]) -> Result<Grower> {
        let loss = |&gain: &f64| -gain * if gain < 0.0 { HARM } else { 1.0 };
        let losses: Vec<Vec<f64>> =
            outcomes.iter().map(|it| [0.0].into_iter().chain(it.gains.iter().map(loss)).collect()).collect();
        let regrets = |losses: &Vec<f64>| {
            let least = losses.iter().copied().fold(f64::INFINITY, f64::min);
            losses.iter().map(|loss| (loss - least).min(WRONG)).collect()
        };
        let to_gain: f64 = losses.iter().map(|it| -it.iter().copied().fold(0.0, f64::min)).sum();
        Ok(Grower {
            price: (PRICE_OF_TEST * losses.len() as f64).min(SHARE_FOR_TEST * to_gain),
            features: features(survey, sizes)?,
            regrets: losses.iter().map(regrets).collect(),
            losses,
            shortfalls: outcomes.iter().map(|it| vec![libm::log(it.best.clamp(1.0, 2.0 * HOPELESS))]).collect(),
        })
    }

    /// The tree for some points, of which there must be one.
    pub fn tree(&self, points: &[usize], leaf: Leaf) -> Ranges {
        self.grow(points, MAX_DEPTH, leaf).0
    }

    /// The tree for some points, and its loss on them with the price of its tests.
    fn grow(&self, points: &[usize], depth: usize, leaf: Leaf) -> (Ranges, f64) {
        let total = |choice: usize| points.iter().map(|&at| self.losses[at][choice]).sum::<f64>();
        let first =
            (0..self.losses[0].len()).min_by(|&a, &b| total(a).total_cmp(&total(b))).expect("the baseline is a choice");
        let (loss, price) = (total(first), self.price);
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
            let [(above, loss_above), (below, loss_below)] =
                [above, below].map(|side| self.grow(&side, depth - 1, leaf));
            if loss_above + loss_below + price < loss {
                return (
                    Ranges::Split(feature.test(threshold), Box::new([above, below])),
                    loss_above + loss_below + price,
                );
            }
        }
        (if first == 0 { self.for_trials(points, TRIAL_DEPTH, leaf) } else { Ranges::One(leaf(points, first)) }, loss)
    }

    /// Divides a range of the baseline's, so that no version is tried where it is hopeless.
    fn for_trials(&self, points: &[usize], depth: usize, leaf: Leaf) -> Ranges {
        let any = |test: &dyn Fn(f64) -> bool| points.iter().any(|&at| test(self.shortfalls[at][0]));
        let is_mixed = any(&|it| it < libm::log(NEAR)) && any(&|it| it >= libm::log(HOPELESS));
        match (depth > 0 && is_mixed).then(|| self.best_split(points, &self.shortfalls)).flatten() {
            Some((feature, [low, high])) => {
                let sides = feature.divide(points, high).map(|side| self.for_trials(&side, depth - 1, leaf));
                Ranges::Split(feature.test(low + 1 + (high - low - 1) / 2), Box::new(sides))
            }
            None => Ranges::One(leaf(points, 0)),
        }
    }

    /// The gap in a feature's values that leaves the `regrets` on its two sides most alike.
    fn best_split(&self, points: &[usize], regrets: &[Vec<f64>]) -> Option<(&Feature, [i64; 2])> {
        let choices = regrets[0].len();
        let sums: Vec<f64> = (0..choices).map(|choice| points.iter().map(|&at| regrets[at][choice]).sum()).collect();
        let (mut best, mut is_within) = (None::<(f64, &Feature, [i64; 2])>, vec![false; regrets.len()]);
        points.iter().for_each(|&at| is_within[at] = true);
        let (mut order, mut below) = (Vec::with_capacity(points.len()), vec![0.0; choices]);
        for feature in &self.features {
            order.clear();
            order.extend(feature.order.iter().copied().filter(|&at| is_within[at]));
            below.fill(0.0);
            for (count, pair) in (1..).zip(order.windows(2)) {
                below.iter_mut().zip(&regrets[pair[0]]).for_each(|(sum, regret)| *sum += regret);
                let (low, high) = (feature.values[pair[0]], feature.values[pair[1]]);
                if low == high {
                    continue;
                }
                let (before, after) = (count as f64, (points.len() - count) as f64);
                let explained =
                    |(below, all): (&f64, &f64)| below * below / before + (all - below) * (all - below) / after;
                let score: f64 = below.iter().zip(&sums).map(explained).sum();
                if best.is_none_or(|(known, ..)| score > known) {
                    best = Some((score, feature, [low, high]));
                }
            }
        }
        best.map(|(_, feature, gap)| (feature, gap))
    }
}
