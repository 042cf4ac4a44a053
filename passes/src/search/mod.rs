//! Finds a nest's new loops: takes a stored plan or ranks the strategies' plans, applies one, and has it checked. Where a
//! check refuses it, or it spends its budget, the runner-up gets its turn.
//!
//! For a matrix product, `Packing` proposes packed blocks around a 6 x 2 register tile, and leaves the loops of the copies
//! open. [`ranking`] asks the strategies for those in turn, and adds up the cycles. Should the work check refuse the
//! result, the next plan has a 2 x 1 tile, then no jammed rows, then no vectors; and then `Packing` is not asked.

mod ranking;
mod steered;

#[cfg(test)]
pub(crate) mod tests;

pub use steered::impose;
pub(crate) use steered::{flatten, follow_pragmas};

use crate::check::work::Baseline;
use crate::check::{Bounded, Given, Ordered, SameValues};
use crate::plan::{self, Applied, Fingerprint, Plan, PlannedVersion, Prepared, Step};
use crate::reordering::Author;
use crate::strategy::steered::attributes;
use crate::strategy::{self, Context};
use crate::target::{self, OriginalCost};
use crate::{Action, CheckError, Checked, Declined, Journal, Optimized, Options, StageKind, Warning, contract};
use conure_polyhedra::Error;
use conure_scop_model::dependence::{Dependences, Precision};
use conure_scop_model::{RegisterTile, Scop};
use ranking::{Candidate, Ranking};
use std::cell::Cell;

/// The instructions that a plan may run for each of the original's, as it gains in caches and latencies too.
const MAX_WORK: f64 = 2.0;
/// That for a runner-up. The cost model has misjudged this nest once, so its word for such gains is not taken again.
const MAX_RUNNER_UP_WORK: f64 = 1.0;
/// The rows and vectors of the smallest register tile that has both.
const SMALL_TILE: (u32, u32) = (2, 1);
/// The iterations of the outermost loop that share scratch arrays, where all of them would need too much.
const STRIP: u32 = 64;

/// New loops for a nest as the scalar passes left it.
pub(crate) struct Found {
    versions: Vec<Bounded>,
    pub actions: Vec<Action>,
    gain: f64,
}

impl Found {
    /// One version, which the cost model did not choose.
    pub fn one(version: Bounded, actions: Vec<Action>) -> Found {
        Found { versions: vec![version], actions, gain: 1.0 }
    }

    pub fn finish(self, proof: SameValues) -> Optimized {
        let checked = Checked::new(proof, self.versions);
        Optimized { scop: checked.first().scop.clone(), checked, actions: self.actions, gain: self.gain }
    }

    fn has_small_scratch(&self) -> bool {
        self.versions.iter().all(|version| version.has_small_scratch)
    }
}

/// Schedules `mapped`, which is the nest after the scalar passes.
pub(crate) fn schedule(
    nest: &Given,
    mapped: &Scop,
    options: &Options,
    journal: &mut Journal,
) -> Result<Found, Declined> {
    let dependences = journal.stage(StageKind::Dependences, || Dependences::compute(mapped, Precision::Value))?;
    let (prepared, original_cost) = journal.stage(StageKind::Scheduling, || {
        let prepared = Prepared::new(mapped, &dependences)?;
        target::original_cost(&prepared, nest.machine).map(|cost| (prepared, cost))
    })?;
    let mut search = Search {
        nest,
        prepared,
        original_cost,
        options: options.clone(),
        excluded: Vec::new(),
        max_work: MAX_WORK,
        baseline: None,
        latest: Latest::default(),
    };
    if !options.plans.is_empty() || journal.is_detailed() {
        journal.fingerprint = Some(Fingerprint::of(mapped));
    }
    if let Some(stored) = options.plans.iter().find(|stored| Some(stored.fingerprint) == journal.fingerprint) {
        let complaint = match &stored.versions {
            Err(error) => error.to_string(),
            Ok(versions) => match versions.iter().find_map(|version| forbidden(&version.plan, options)) {
                Some(cause) => cause.to_owned(),
                None => match search.replay(versions, journal) {
                    Ok(found) => return Ok(found),
                    // Here it is no fault of conure's.
                    Err(Declined::Illegal(complaint)) => complaint,
                    Err(declined) => declined.to_string(),
                },
            },
        };
        let message = format!("the plan at line {} is not used: {complaint}", stored.line);
        journal.warnings.push(Warning { location: None, message });
    }
    search.best(journal)
}

/// What a stored plan asks for that the options rule out.
fn forbidden(plan: &Plan, options: &Options) -> Option<&'static str> {
    if plan.has_threads() && !options.parallel {
        Some("it has threads, which need `--parallel` and a function that may start them")
    } else if plan.has_step(&|step| matches!(step, Step::Pack(_))) && !options.allows(Action::Packed) {
        Some("it packs operands, which is switched off for this function")
    } else {
        None
    }
}

struct Search<'a> {
    nest: &'a Given<'a>,
    prepared: Prepared<'a>,
    original_cost: OriginalCost,
    /// These narrow with each plan that is refused.
    options: Options,
    excluded: Vec<&'static str>,
    max_work: f64,
    /// Made for the first plan that gets as far.
    baseline: Option<Baseline<'a>>,
    latest: Latest,
}

/// What a runner-up should do otherwise than the latest plan.
#[derive(Default)]
struct Latest {
    plan: Plan,
    owner: Option<&'static str>,
}

impl Search<'_> {
    fn best(&mut self, journal: &mut Journal) -> Result<Found, Declined> {
        let (start, mut first_refusal) = (journal.steps(), None);
        loop {
            let refusal = match self.within_scratch(journal) {
                Ok(found) => return Ok(found),
                Err(declined) => declined,
            };
            tracing::debug!(target: "conure::work", "{}: a plan is refused: {refusal}", self.prepared.scop.name);
            // All plans together get the budget of one stage, and one more if the first has spent that by itself.
            let budgets =
                if matches!(first_refusal.get_or_insert(refusal.clone()), Declined::Budget(_)) { 2 } else { 1 };
            let goes_on = journal.steps() - start < journal.budget().saturating_mul(budgets) && self.narrow(&refusal);
            match refusal {
                Declined::Illegal(_) if goes_on => journal.faults.push(refusal),
                Declined::Illegal(_) => return Err(refusal),
                _ if goes_on => {}
                _ => return Err(first_refusal.unwrap_or(refusal)),
            }
        }
    }

    /// Rules out the latest plan, so that the next is its runner-up. Returns whether there may be one.
    fn narrow(&mut self, refusal: &Declined) -> bool {
        self.max_work = MAX_RUNNER_UP_WORK;
        match refusal {
            Declined::TooMuchWork { .. } | Declined::PoorLocality { .. } | Declined::TooMuchCode { .. } => {
                self.shrink_register_tiles() || self.exclude_owner()
            }
            Declined::Budget(_) | Declined::Unsupported(..) | Declined::Illegal(_) => self.exclude_owner(),
            // A runner-up would be expected to gain still less, and have the same scratch arrays.
            _ => false,
        }
    }

    fn exclude_owner(&mut self) -> bool {
        self.excluded.extend(self.latest.owner);
        self.latest.owner.is_some()
    }

    /// Asks for small tiles, then for vectors without jammed rows, and then for plain loops.
    fn shrink_register_tiles(&mut self) -> bool {
        let (options, (rows, vectors)) = (&mut self.options, SMALL_TILE);
        let has_tile = |test: &dyn Fn(RegisterTile) -> bool| {
            self.latest.plan.has_step(&|step| matches!(step, Step::RegisterTile(tiling) if test(tiling.shape)))
        };
        if options.register_tile != Some(SMALL_TILE) && has_tile(&|tile| tile.rows > rows || tile.vectors > vectors) {
            options.register_tile = Some(SMALL_TILE);
        } else if options.allows(Action::Jammed) && has_tile(&|tile| tile.rows > 1) {
            options.disabled.push(Action::Jammed);
        } else if options.allows(Action::Vectorized) && has_tile(&|_| true) {
            options.disabled.extend([Action::Jammed, Action::Vectorized]);
        } else {
            return false;
        }
        true
    }

    /// The best plan that is left. One in strips takes its place if its scratch memory outgrows the data.
    fn within_scratch(&mut self, journal: &mut Journal) -> Result<Found, Declined> {
        let whole = match self.attempt(None, journal) {
            Ok(whole) if !whole.has_small_scratch() => Ok(whole),
            Err(refusal @ Declined::TooMuchScratch { .. }) => Err(refusal),
            result => return result,
        };
        let mut trial = journal.clone();
        match self.attempt(Some(STRIP), &mut trial) {
            Ok(strips) if strips.has_small_scratch() || whole.is_err() => {
                *journal = trial;
                Ok(strips)
            }
            Err(illegal @ Declined::Illegal(_)) => Err(illegal),
            _ => whole,
        }
    }

    fn rank(&mut self, strip: Option<u32>, journal: &mut Journal) -> Result<Candidate, Declined> {
        let (scop, ideal_cycles) = (self.prepared.scop, target::ideal_cycles(&self.prepared, self.nest.machine));
        let context = Context { scop, options: &self.options, machine: self.nest.machine, ideal_cycles };
        let ranking = Ranking {
            context,
            strategies: strategy::FOR_COMPONENTS,
            excluded: &self.excluded,
            at_work: Cell::new(None),
        };
        let best = journal.stage(StageKind::Scheduling, || {
            let unplanned = || {
                CheckError::from(Error::Invalid(
                    "no order of the loops both keeps the dependences and can be priced".into(),
                ))
            };
            ranking.best(&self.prepared, strip)?.ok_or_else(unplanned)
        });
        self.latest = match &best {
            Ok(candidate) => Latest { plan: candidate.plan.clone(), owner: candidate.owner },
            Err(_) => Latest { plan: Plan::default(), owner: ranking.at_work.get() },
        };
        best
    }

    fn attempt(&mut self, strip: Option<u32>, journal: &mut Journal) -> Result<Found, Declined> {
        let Candidate { plan, cycles, needs, .. } = self.rank(strip, journal)?;
        let mut version =
            PlannedVersion { plan, sizes: Vec::new(), max_work: (self.max_work != MAX_WORK).then_some(self.max_work) };
        let applied = self.apply(&version, journal)?;
        let gain =
            self.original_cost.gain(self.nest.machine, &applied.scheduled.scop, cycles, self.prepared.long_extent);
        tracing::debug!(target: "conure::schedule", "gain {gain:.2}\n{}{}", version.plan, applied.scheduled.scop);
        if !self.options.process_unprofitable {
            let needed = self.original_cost.least_gain(&applied, needs.as_ref());
            if gain < needed {
                return Err(Declined::NoGain { expected: gain, needed });
            }
            if let Some(needs) = needs {
                version.sizes =
                    journal.stage(StageKind::GuardingSizes, || needs.sizes(self.prepared.scop, gain)?.constraints())?;
            }
        }
        Ok(Found { gain, ..self.check(&version, applied, journal)? })
    }

    fn replay(&mut self, versions: &[PlannedVersion], journal: &mut Journal) -> Result<Found, Declined> {
        let mut all = Found { versions: Vec::new(), actions: Vec::new(), gain: 1.0 };
        // Reports show the loops that were noted last.
        for version in versions.iter().rev() {
            let applied = self.apply(version, journal)?;
            let found = self.check(version, applied, journal)?;
            all.versions.splice(0..0, found.versions);
            all.actions.extend(found.actions);
        }
        all.actions.sort();
        all.actions.dedup();
        journal.note_versions(versions);
        Ok(all)
    }

    fn apply(&self, version: &PlannedVersion, journal: &mut Journal) -> Result<Applied, Declined> {
        let Prepared { scop, dependences, .. } = self.prepared;
        let mut applied = journal.stage(StageKind::Scheduling, || plan::apply(&self.prepared, &version.plan))?;
        journal.stage(StageKind::Contraction, || contract::contract(scop, dependences, &mut applied.scheduled))?;
        attributes::pass_on(scop, &mut applied.scheduled);
        attributes::drop_forcing(&mut applied.scheduled.scop);
        journal.note_order(&self.prepared, version, &applied, Author::Search);
        Ok(applied)
    }

    /// Checks the legality of new loops and their work, and has the dispatch send them their sizes.
    fn check(&mut self, version: &PlannedVersion, applied: Applied, journal: &mut Journal) -> Result<Found, Declined> {
        let Prepared { scop: mapped, dependences, .. } = self.prepared;
        journal.note_versions(std::slice::from_ref(version));
        let mut ordered = Ordered::check(&self.prepared, applied.scheduled, journal)?;
        let sizes = journal.stage(StageKind::GuardingSizes, || {
            let sizes = version.accepted()?;
            ordered.serve_only(&sizes).map(|()| sizes)
        })?;
        let mut bounded = ordered.bound(self.nest, journal)?;
        journal.stage(StageKind::CountingWork, || {
            let baseline = match &mut self.baseline {
                Some(known) => known,
                empty => empty.insert(Baseline::new(self.nest.original, mapped, dependences, self.nest.machine)?),
            };
            let limit = (!self.options.process_unprofitable).then(|| version.max_work.unwrap_or(MAX_WORK));
            bounded.check_work(baseline, &sizes, limit)
        })??;
        Ok(Found::one(bounded, applied.actions.into_iter().collect()))
    }
}
