//! What a cost model expects of a region's versions, in each range of sizes.

use super::{Formula, InvariantId};
use std::fmt::{Display, Formatter, Result};

/// How the dispatch chooses among the original, which is choice zero, and the versions.
#[derive(Clone, Debug)]
pub struct Forecasts {
    /// About in proportion to the instances that run.
    pub work: Formula,
    /// The work below which the original runs, with nothing else tested. It is positive.
    pub least_work: i64,
    /// The work from which a call is long enough to bear the cost of learning.
    pub least_timed_work: i64,
    /// The lengths of the main loops. Calls in which they are alike should take the same choice.
    pub sizes: Vec<Formula>,
    /// The choices at other sizes.
    pub ranges: Ranges,
    /// Whether all choices give the same bits, so that a program may pick one by timing them.
    pub are_interchangeable: bool,
    /// The test of a version's scratch memory, if the ranges make it too. It is too long to print.
    pub scratch_limit: Option<Formula>,
}

/// A decision tree over the sizes.
#[derive(Clone, Debug, PartialEq)]
pub enum Ranges {
    /// The first where the test holds, else the second.
    Split(Formula, Box<[Ranges; 2]>),
    /// A leaf.
    One(Forecast),
}

/// What is expected in one range.
#[derive(Clone, Debug, PartialEq)]
pub struct Forecast {
    /// The choice that is safest to take.
    pub first: usize,
    /// The cycles of each choice per unit of work, or `None` for one that is not worth a trial.
    pub rates: Vec<Option<f64>>,
    /// If version 1 is on threads, the serial choice that takes its place until a program has made up for creating them.
    pub stand_in: Option<usize>,
}

impl Forecast {
    /// Whether some choice but the first is worth a trial.
    pub fn has_rivals(&self) -> bool {
        self.rates.iter().flatten().count() > 1
    }
}

impl Ranges {
    /// Each leaf, with the tests on the way to it and whether they hold.
    pub fn leaves(&self) -> Vec<(Vec<(&Formula, bool)>, &Forecast)> {
        match self {
            Ranges::One(forecast) => vec![(Vec::new(), forecast)],
            Ranges::Split(test, sides) => {
                let mut leaves = Vec::new();
                for (side, holds) in sides.iter().zip([true, false]) {
                    for (tests, forecast) in side.leaves() {
                        leaves.push(([vec![(test, holds)], tests].concat(), forecast));
                    }
                }
                leaves
            }
        }
    }
}

impl Forecasts {
    /// The invariants that it names, with repeats.
    pub(super) fn inputs(&self) -> Vec<InvariantId> {
        let tests = self.ranges.leaves().into_iter().flat_map(|(tests, _)| tests).map(|(test, _)| test);
        tests.chain(&self.sizes).chain([&self.work]).flat_map(Formula::inputs).collect()
    }
}

impl Display for Forecast {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let name = |choice| if choice == 0 { "the original".to_owned() } else { format!("version {choice}") };
        write!(f, "{}", name(self.first))?;
        if let (Some(original), Some(rate), 1..) = (self.rates[0], self.rates[self.first], self.first) {
            write!(f, " at {:.1}x", original / rate)?;
        }
        let rivals = (1..self.rates.len()).filter(|&choice| choice != self.first && self.rates[choice].is_some());
        rivals.map(name).try_for_each(|rival| write!(f, ", or {rival}"))
    }
}

/// A line for each range.
impl Display for Forecasts {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(f, "if {} < {}: the original", self.work, self.least_work)?;
        for (tests, forecast) in self.ranges.leaves() {
            let spelled = tests.into_iter().map(|(test, holds)| match test {
                _ if Some(test) == self.scratch_limit.as_ref() => {
                    format!("scratch memory is {}", if holds { "small" } else { "large" })
                }
                _ if holds => test.to_string(),
                Formula::AtLeast(left, right) => format!("{left} < {right}"),
                _ => format!("not {test}"),
            });
            match spelled.collect::<Vec<_>>().join(" and ") {
                tests if tests.is_empty() => writeln!(f, "else: {forecast}")?,
                tests => writeln!(f, "if {tests}: {forecast}")?,
            }
        }
        Ok(())
    }
}
