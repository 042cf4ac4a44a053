//! The dispatch: which version of a region's loops runs, once the guard has shown that any of them may.
//!
//! The two are kept apart, and put into one program only for a back end. There, sizes that no version serves leave as
//! soon as they are known, since small sizes feel every test of the guard.

use super::{Assumption, AssumptionKind, Definition, Forecasts, Formula, Guard, InvariantId, Step};

/// When one version of the loops may run. By default it always may.
#[derive(Clone, Debug, Default)]
pub struct Dispatch {
    /// The sizes that it is for.
    pub(crate) sizes: Vec<Condition>,
    /// True where its scratch memory stays within the bound.
    pub small_scratch: Option<Formula>,
}

/// A condition on the parameters.
#[derive(Clone, Debug)]
pub(crate) struct Condition {
    /// All of these hold.
    pub tests: Vec<Formula>,
    /// A cheap test that they imply.
    pub shortcut: Option<Formula>,
}

/// What runs on the way into a region's new code.
#[derive(Clone, Debug)]
pub struct Prologue {
    /// The guard, with the tests that all versions need.
    pub shared: Guard,
    /// The steps of it up to the test of the forecasts' least work, at which small calls leave.
    pub screen: usize,
    /// The steps of it that run before forecasts are consulted. Where those choose the original, the others do not run.
    pub before_forecasts: usize,
    /// The further tests of each version. Without forecasts, the first to pass them runs, or else the original.
    pub choices: Vec<Vec<Step>>,
}

fn test(formula: Formula, kind: AssumptionKind) -> Step {
    Step::Require(formula, Assumption { kind, location: None })
}

impl Dispatch {
    fn size_tests(&self) -> impl Iterator<Item = Formula> {
        self.sizes.iter().flat_map(|condition| condition.tests.iter().cloned())
    }

    fn scratch_test(&self) -> Option<Step> {
        self.small_scratch.clone().map(|formula| test(formula, AssumptionKind::SmallScratch))
    }

    /// All that must be true.
    pub fn tests(&self) -> impl Iterator<Item = Formula> {
        self.size_tests().chain(self.small_scratch.clone())
    }

    fn steps(&self) -> Vec<Step> {
        self.size_tests().map(|formula| test(formula, AssumptionKind::Profitable)).chain(self.scratch_test()).collect()
    }
}

impl Prologue {
    /// Joins a guard with the dispatch of each version.
    pub fn new(guard: &Guard, versions: &[&Dispatch], forecasts: Option<&Forecasts>) -> Prologue {
        let (mut shared, mut choices) = (guard.clone(), vec![Vec::new()]);
        if let [only] = versions {
            only.sizes.iter().for_each(|condition| shared.insert(condition, AssumptionKind::Profitable));
            // Inspections cost the most, and stay last.
            let at = shared.steps.iter().take_while(|step| !matches!(step, Step::Inspect(..))).count();
            shared.steps.splice(at..at, only.scratch_test());
        } else {
            if forecasts.is_none() && versions.iter().all(|version| !version.sizes.is_empty()) {
                let served = versions.iter().map(|version| Formula::And(version.size_tests().collect())).collect();
                shared.insert_test(Formula::Or(served), AssumptionKind::Profitable);
            }
            choices = versions.iter().map(|version| version.steps()).collect();
        }
        let Some(forecasts) = forecasts else { return Prologue { shared, screen: 0, before_forecasts: 0, choices } };
        let [work, least] = [forecasts.work.clone(), Formula::Constant(forecasts.least_work)].map(Box::new);
        let is_large = Formula::AtLeast(work, least);
        shared.insert(&Condition { tests: Vec::new(), shortcut: Some(is_large.clone()) }, AssumptionKind::Profitable);
        let tested = shared.steps.iter().position(|step| matches!(step, Step::Require(test, _) if *test == is_large));
        let defined = forecasts.inputs().into_iter().filter_map(|id| shared.defined_at(id)).max();
        let screen = tested.expect("the work is tested") + 1;
        Prologue { screen, before_forecasts: defined.map_or(screen, |last| screen.max(last + 1)), shared, choices }
    }
}

impl Guard {
    /// Tests a condition as soon as its values are known.
    pub(crate) fn insert(&mut self, condition: &Condition, kind: AssumptionKind) {
        for formula in condition.tests.iter().rev() {
            self.insert_test(formula.clone(), kind);
        }
        let Some(shortcut) = &condition.shortcut else { return };
        let at = self.insert_test(shortcut.clone(), kind);
        // No other test comes before it, unless a load or a division needs that one.
        let is_harmless = |step: &Step| {
            matches!(step, Step::Require(..) | Step::Define(_, Definition::Input(_) | Definition::Exact(_)))
        };
        let first = self.steps[..at].iter().rposition(|step| !is_harmless(step)).map_or(0, |last| last + 1);
        let steps = &mut self.steps[first..=at];
        steps.sort_by_key(|step| matches!(step, Step::Require(..)));
        let defined = steps.partition_point(|step| matches!(step, Step::Define(..)));
        steps[defined..].rotate_right(1);
    }

    /// Inserts a test right after the last value that it needs, and returns where.
    fn insert_test(&mut self, formula: Formula, kind: AssumptionKind) -> usize {
        let at = formula.inputs().into_iter().filter_map(|id| self.defined_at(id)).max().map_or(0, |at| at + 1);
        self.steps.insert(at, test(formula, kind));
        at
    }

    pub(crate) fn defined_at(&self, wanted: InvariantId) -> Option<usize> {
        self.steps.iter().position(|step| matches!(step, Step::Define(id, _) if *id == wanted))
    }
}
