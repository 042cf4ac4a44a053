//! The record of a SCoP's way through the pipeline.

use crate::CheckError;
use crate::plan::{Applied, Prepared};
use crate::{Author, Changes, Declined, Estimate, Fingerprint, PlannedVersion, Reordering, StageKind};
use conure_polyhedra::Aff;
use conure_polyhedra::{Error, budget};
use conure_scop_model::Scop;
use conure_scop_model::dependence::KnownFlows;
use conure_scop_model::ir::Location;
use std::time::{Duration, Instant};

/// The steps that each stage may take; a step is some 15 ns.
const STAGE_BUDGET: u64 = 20_000_000;

/// What happened to one SCoP, whether or not it was transformed in the end.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Journal {
    /// The stages that ran, in order.
    pub stages: Vec<Stage>,
    /// The pragmas and stored plans that were not followed.
    pub warnings: Vec<Warning>,
    /// The faults in conure that a later plan has got around.
    pub faults: Vec<Declined>,
    /// What a stored plan would find the nest by, if it was planned and the journal is detailed or the options hold plans.
    pub fingerprint: Option<Fingerprint>,
    /// The estimates that the options ask for, if the nest got new loops and the arguments decide its sizes.
    pub probes: Vec<Probe>,
    /// The extents of one problem, if the nest is a batch of them.
    pub(crate) problem_sizes: Option<Vec<Aff>>,
    /// Kept for the loops of a batch, whose passes ask the same.
    pub(crate) flows: KnownFlows,
    keeps_scops: bool,
    pub(crate) budget: Option<u64>,
    /// The new loops, if some were chosen and the journal is [detailed](Journal::detailed).
    pub reordering: Option<Reordering>,
}

/// One run of a pass or an analysis.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stage {
    /// What it does.
    pub kind: StageKind,
    /// How long it took. Nothing depends on this.
    pub time: Duration,
    /// The steps of its budget that it used.
    pub steps: u64,
    /// Whether it ran out of budget.
    pub is_abandoned: bool,
    /// What it changed.
    pub changes: Changes,
    /// The SCoP after it, if it is a pass and the journal is [detailed](Journal::detailed).
    pub result: Option<Scop>,
}

/// What the cost model expects of one call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Probe {
    /// The function's first arguments.
    pub arguments: Vec<i64>,
    /// That of the original, and then of each version.
    pub estimates: Vec<Estimate>,
}

/// A request of the user's that was not followed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// The loop that it is about.
    pub location: Option<Location>,
    /// What was asked, and why it cannot be done.
    pub message: String,
}

impl Journal {
    /// Whether the nest is a batch of problems, which [`Options::batch`](crate::Options::batch) would give other loops.
    pub fn has_batch(&self) -> bool {
        self.problem_sizes.is_some()
    }

    /// A journal that keeps the SCoP after each pass, as statistics and explanations need.
    pub fn detailed() -> Journal {
        Journal { keeps_scops: true, ..Journal::default() }
    }

    /// An empty journal for other loops of the same nest. It knows what this one has learnt of the dataflow.
    pub fn successor(&self) -> Journal {
        Journal { flows: self.flows.clone(), keeps_scops: self.keeps_scops, ..Journal::default() }
    }

    pub(crate) fn is_detailed(&self) -> bool {
        self.keeps_scops
    }

    /// The steps that each stage may take.
    pub(crate) fn budget(&self) -> u64 {
        self.budget.unwrap_or(STAGE_BUDGET)
    }

    /// The steps that all stages so far have taken.
    pub fn steps(&self) -> u64 {
        self.stages.iter().map(|stage| stage.steps).sum()
    }

    /// Runs a stage under its budget.
    pub(crate) fn stage<T, E: Into<CheckError>>(
        &mut self,
        kind: StageKind,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, Declined> {
        let start = Instant::now();
        let (result, steps) = budget::with(self.budget(), || {
            tracing::debug!(target: "conure::budget", starts = %kind);
            let result = budget::spend(1).map_err(CheckError::from).and_then(|()| work().map_err(Into::into));
            (result, budget::used())
        });
        tracing::debug!(target: "conure::budget", "{kind} took {steps} steps");
        let result = result.map_err(|error| match error {
            CheckError::Illegal(complaint) => Declined::Illegal(complaint),
            CheckError::Undecided(Error::Budget) => Declined::Budget(kind),
            CheckError::Undecided(error) => Declined::Unsupported(kind, error),
        });
        let (time, is_abandoned) = (start.elapsed(), matches!(result, Err(Declined::Budget(_))));
        self.stages.push(Stage { kind, time, steps, is_abandoned, changes: Changes::default(), result: None });
        result
    }

    /// Notes what the latest stage made of the SCoP.
    pub(crate) fn note(&mut self, scop: &Scop, changes: Changes) {
        let stage = self.stages.last_mut().expect("a stage has run");
        if let StageKind::Pass(pass) = stage.kind {
            pass.trace(scop, &changes);
        }
        (stage.changes, stage.result) = (changes, self.keeps_scops.then(|| scop.clone()));
    }

    /// Notes the new loops that the latest stage settled on.
    pub(crate) fn note_order(
        &mut self,
        prepared: &Prepared,
        version: &PlannedVersion,
        applied: &Applied,
        author: Author,
    ) {
        self.note(&applied.scheduled.scop, Changes::default());
        self.reordering = self.keeps_scops.then(|| Reordering {
            source: prepared.scop.clone(),
            dependences: prepared.dependences.clone(),
            versions: vec![version.clone()],
            author,
            applied: applied.clone(),
        });
    }
}
