//! Comes up with one version of a nest. Where a check refuses a plan, or it spends its budget, the runner-up gets its turn.

use super::ranking::Ranking;
use crate::check::{Generated, Given, Room};
use crate::plan::{self, Applied, Plan, PlannedVersion, Prepared, Step};
use crate::prepare::Problems;
use crate::reordering::Author;
use crate::strategy::steered::attributes;
use crate::strategy::{self, Context, Draft};
use crate::{Action, CheckError, Declined, Journal, Options, Reordering, StageKind, contract, roll};
use conure_polyhedra::{Constraint, Error};
use conure_scop_model::RegisterTile;
use std::cell::Cell;

/// The instructions that a runner-up may run for each of the original's. The cost model has misjudged this nest once, so its
/// word for gains in caches and latencies is not taken again.
const MAX_RUNNER_UP_WORK: f64 = 1.0;
/// The rows and vectors of the smallest register tile that has both.
const SMALL_TILE: (u32, u32) = (2, 1);
/// The iterations of the outermost loop that share scratch arrays, where all of them would need too much.
const STRIP: u32 = 64;

/// Loops that a plan has led to.
pub(super) struct Proposal<Loops> {
    pub version: PlannedVersion,
    pub loops: Loops,
    pub actions: Vec<Action>,
    /// For reports.
    pub reordering: Option<Reordering>,
}

/// Which plan is asked for. It narrows with each that is refused.
#[derive(Clone)]
pub(super) struct Planner<'a> {
    pub prepared: &'a Prepared<'a>,
    pub options: Options,
    /// The only sizes that the plan is for.
    pub sizes: Vec<Vec<Constraint>>,
    pub is_in_strips: bool,
    /// The loop that goes in lanes, if the plan is for a batch.
    pub problems: Option<Problems>,
    excluded: Vec<&'static str>,
    max_work: Option<f64>,
    /// The latest plan, and the strategy that a runner-up does without.
    latest: Plan,
    owner: Option<&'static str>,
}

/// Gives the SCoP in the loops of a plan, and notes it in the journal.
pub(super) fn apply(prepared: &Prepared, version: &PlannedVersion, journal: &mut Journal) -> Result<Applied, Declined> {
    let Prepared { scop, dependences, .. } = prepared;
    let mut applied = journal.stage(StageKind::Scheduling, || plan::apply(prepared, &version.plan))?;
    journal.stage(StageKind::Contraction, || {
        contract::contract(scop, dependences, &mut applied.scheduled)?;
        roll::roll(scop, &mut applied.scheduled)
    })?;
    attributes::pass_on(scop, &mut applied.scheduled);
    attributes::drop_forcing(&mut applied.scheduled.scop);
    journal.note_order(prepared, version, &applied, Author::Search);
    tracing::debug!(target: "conure::schedule", "\n{version}{}", applied.scheduled.scop);
    Ok(applied)
}

impl<'a> Planner<'a> {
    pub fn new(prepared: &'a Prepared<'a>, options: Options) -> Planner<'a> {
        let (sizes, excluded, latest) = Default::default();
        Planner {
            prepared,
            options,
            sizes,
            is_in_strips: false,
            problems: None,
            excluded,
            max_work: None,
            latest,
            owner: None,
        }
    }

    /// The best plan that is left.
    pub fn plan(&mut self, nest: &Given, journal: &mut Journal) -> Result<PlannedVersion, Declined> {
        let context = Context::new(self.prepared, &self.options, nest.machine);
        let strategies = if self.problems.is_some() { strategy::FOR_BATCHES } else { strategy::GENERAL };
        let ranking = Ranking { context, strategies, excluded: &self.excluded, at_work: Cell::new(None) };
        let best = journal.stage(StageKind::Scheduling, || {
            let unplanned = "no order of the loops both keeps the dependences and can be priced";
            let best = ranking.best(self.prepared, |whole| match self.problems {
                Some(problems) => strategy::in_lanes(context, whole, problems),
                None if self.is_in_strips => strategy::in_strips(context, whole, STRIP),
                None => Ok(Draft::open(whole)),
            })?;
            best.ok_or_else(|| CheckError::from(Error::Invalid(unplanned.into())))
        });
        (self.latest, self.owner) = match &best {
            Ok(candidate) => (candidate.plan.clone(), candidate.owner),
            Err(_) => (Plan::default(), ranking.at_work.get()),
        };
        let (sizes, is_weighed) = (self.sizes.clone(), self.options.weighs_plans());
        Ok(PlannedVersion { plan: best?.plan, sizes, is_weighed, max_work: self.max_work })
    }

    /// The loops of a plan, beside other versions that have `taken` so many instructions.
    pub fn generate(
        &self,
        version: PlannedVersion,
        nest: &Given,
        taken: f64,
        journal: &mut Journal,
    ) -> Result<Proposal<Generated>, Declined> {
        let Applied { scheduled, actions, .. } = apply(self.prepared, &version, journal)?;
        let sizes = journal.stage(StageKind::GuardingSizes, || version.accepted())?;
        let loops = Generated::new(scheduled, nest, Room { sizes: Some(&sizes), taken }, journal)?;
        Ok(Proposal { version, loops, actions: actions.into_iter().collect(), reordering: journal.reordering.clone() })
    }

    /// Rules out the latest plan, so that the next is its runner-up. Returns whether there may be one.
    pub fn narrow(&mut self, refusal: &Declined) -> bool {
        let is_expanded = self.prepared.scop.arrays.values().any(|array| !array.is_memory() && array.dims() > 1);
        match refusal {
            // In strips, the copies of a work array stay in cache.
            Declined::PoorLocality { .. } if is_expanded && !self.is_in_strips && self.problems.is_none() => {
                self.is_in_strips = true;
                true
            }
            Declined::TooMuchWork { .. } | Declined::PoorLocality { .. } | Declined::TooMuchCode { .. } => {
                self.max_work = Some(MAX_RUNNER_UP_WORK);
                self.shrink_register_tiles() || self.exclude_owner()
            }
            Declined::Budget(_) | Declined::Unsupported(..) | Declined::Illegal(_) => {
                self.max_work = Some(MAX_RUNNER_UP_WORK);
                self.exclude_owner()
            }
            Declined::TooMuchScratch { .. } => {
                self.problems.is_none() && !std::mem::replace(&mut self.is_in_strips, true)
            }
            Declined::NoGain { .. } => self.options.asked_tile_size(0).is_none() && self.exclude_owner(),
            _ => false,
        }
    }

    pub fn exclude_owner(&mut self) -> bool {
        self.excluded.extend(self.owner);
        self.owner.take().is_some() && self.problems.is_none()
    }

    /// Asks for small tiles, then for vectors without jammed rows, and then for plain loops.
    fn shrink_register_tiles(&mut self) -> bool {
        let (options, (rows, vectors)) = (&mut self.options, SMALL_TILE);
        let has_tile = |test: &dyn Fn(RegisterTile) -> bool| {
            self.latest.has_step(&|step| matches!(step, Step::RegisterTile(tiling) if test(tiling.shape)))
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
}
