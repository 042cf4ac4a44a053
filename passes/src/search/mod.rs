//! Finds a nest's new loops: follows a stored plan, or else looks for the few versions that serve its sizes best.
//!
//! For a matrix product, [`ranking`] completes the proposal of `Packing`: packed blocks around a 6 x 2 register tile. The
//! [`planner`] generates its loops, has them priced at the [`survey`]'s sizes, and has them checked. Should a check refuse them,
//! the next plan has a 2 x 1 tile, then no jammed rows, then no vectors; and then `Packing` is not asked. [`versions`] adds the
//! best plan without packing, which wins for small matrices, and tries one for few columns. [`ranges`] says which runs where.

mod bar;
mod corners;
mod device;
mod losses;
mod planner;
mod priced;
mod ranges;
mod ranking;
mod steered;
mod survey;
mod tree;
mod versions;

#[cfg(test)]
pub(crate) mod tests;

pub use steered::impose;
pub(crate) use steered::{flatten, follow_pragmas};

use crate::check::{Bounded, Given, SameValues, check_unblocking};
use crate::cost::Original;
use crate::plan::{Fingerprint, Plan, PlannedVersion, Prepared, Step};
use crate::prepare::{Problems, unblock};
use crate::{Action, CheckError, Checked, Declined, Journal, Optimized, Options, Purpose, Size, StageKind, Warning};
use conure_polyhedra::{Aff, Constraint, Set};
use conure_scop_model::Scop;
use conure_scop_model::dependence::{Dependences, Precision};
use conure_scop_model::guard::Forecasts;
use planner::Planner;
use versions::Search;

/// The extents that the problems of a batch are planned for. That favours tiles of few rows, which suit long loops too.
const SMALL_PROBLEM: i64 = 6;

/// New loops for a nest as the scalar passes left it.
pub(crate) struct Found {
    versions: Vec<Bounded>,
    forecasts: Option<Forecasts>,
    pub actions: Vec<Action>,
    gain: f64,
}

impl Found {
    /// One version, which the cost model did not choose.
    pub fn one(version: Bounded, actions: Vec<Action>) -> Found {
        Found { versions: vec![version], forecasts: None, actions, gain: 1.0 }
    }

    pub fn finish(self, proof: SameValues) -> Optimized {
        let checked = Checked::new(proof, self.versions, self.forecasts);
        Optimized { scop: checked.first().scop.clone(), checked, actions: self.actions, gain: self.gain }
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
    let original = journal.stage(StageKind::Estimating, || Original::new(nest.original, mapped, &dependences))?;
    let may_interleave = [Action::Vectorized, Action::Interchanged].into_iter().all(|action| options.allows(action));
    if may_interleave && options.purpose != Purpose::Gpu && options.asked_tile_size(0).is_none() {
        journal.problem_sizes = Problems::find(mapped, &dependences).ok().flatten().map(|(_, sizes)| sizes);
    }
    // The guard's inspections name the arrays as they were modelled.
    let may_unblock = options.allows(Action::Unblocked) && nest.premises.is_empty();
    let unblocked = may_unblock.then(|| journal.stage(StageKind::Unblocking, || without_blocks(mapped, &dependences)));
    let written = (mapped, &dependences);
    match unblocked {
        Some(Ok(Some((scop, dependences)))) => {
            let mut found = plan(nest, &original, written, (&scop, &dependences, None), options, journal)?;
            found.actions.insert(0, Action::Unblocked);
            Ok(found)
        }
        _ => plan(nest, &original, written, (mapped, &dependences, None), options, journal),
    }
}

/// Has the problems of a batch run side by side.
pub(crate) fn batch(
    nest: &Given,
    mapped: &mut Scop,
    options: &Options,
    journal: &mut Journal,
) -> Result<Found, Declined> {
    let dependences = journal.stage(StageKind::Dependences, || Dependences::compute(mapped, Precision::Value))?;
    let original = journal.stage(StageKind::Estimating, || Original::new(nest.original, mapped, &dependences))?;
    let problems = journal.stage(StageKind::Scheduling, || Problems::find(mapped, &dependences))?;
    let ((problems, sizes), written) = (problems.ok_or(Declined::NothingToReorder)?, mapped.clone());
    journal.problem_sizes = Some(sizes);
    journal.stage(StageKind::Scheduling, || problems.interleave(mapped))?;
    let theirs = journal.stage(StageKind::Dependences, || Dependences::compute(mapped, Precision::Value))?;
    plan(nest, &original, (&written, &dependences), (mapped, &theirs, Some(problems)), options, journal)
}

/// A nest without as many of its loops over blocks as the checker lets go, unless that is none.
fn without_blocks(mapped: &Scop, dependences: &Dependences) -> Result<Option<(Scop, Dependences)>, CheckError> {
    let mut latest: Option<(Scop, Dependences)> = None;
    'rounds: loop {
        let (scop, dependences) = latest.as_ref().map_or((mapped, dependences), |(scop, theirs)| (scop, theirs));
        for proposal in unblock(scop)? {
            match check_unblocking(scop, dependences, &proposal) {
                Err(CheckError::Illegal(_)) => continue,
                verdict => verdict?,
            }
            let dependences = Dependences::compute(&proposal.scop, Precision::Value)?;
            latest = Some((proposal.scop, dependences));
            continue 'rounds;
        }
        return Ok(latest);
    }
}

/// Finds new loops for `mapped`. `written` is the same nest in the loops of its source.
fn plan(
    nest: &Given,
    original: &Original,
    written: (&Scop, &Dependences),
    (mapped, dependences, problems): (&Scop, &Dependences, Option<Problems>),
    options: &Options,
    journal: &mut Journal,
) -> Result<Found, Declined> {
    let sizes = problems.and(journal.problem_sizes.clone());
    let small =
        journal.stage(StageKind::Scheduling, || sizes.map(|sizes| small_problems(mapped, &sizes)).transpose())?;
    let prepared = journal.stage(StageKind::Scheduling, || match (&options.workload, &small) {
        (Some(sizes), _) => Prepared::expecting(mapped, dependences, &greatest(mapped, sizes)?),
        (None, Some(small)) => Prepared::expecting(mapped, dependences, &within(mapped, small.clone())?),
        (None, None) => Prepared::new(mapped, dependences),
    })?;
    let search = |stored: Option<&[PlannedVersion]>, journal: &mut Journal| match (options.purpose, stored) {
        (Purpose::Gpu, _) => device::search(nest, original, &prepared, stored, options, journal),
        (_, Some(versions)) => {
            Search::new(nest, original, written, &prepared, options, journal)?.replay(versions, journal)
        }
        (_, None) => {
            let mut planner = Planner::new(&prepared, options.clone());
            planner.problems = problems;
            planner.sizes = match &small {
                // With no cost model to say where they gain, the nest's other loops get the large problems.
                Some(small) if options.process_unprofitable => vec![small.clone()],
                _ => near_workload(mapped, options),
            };
            Search::new(nest, original, written, &prepared, options, journal)?.best(planner, journal)
        }
    };
    if !options.plans.is_empty() || journal.is_detailed() {
        journal.fingerprint = Some(Fingerprint::of(mapped).under(options));
    }
    if let Some(stored) = options.plans.iter().find(|stored| Some(stored.fingerprint) == journal.fingerprint) {
        let complaint = match &stored.versions {
            Err(error) => error.to_string(),
            Ok(versions) if versions.is_empty() => return Err(Declined::Cold),
            Ok(versions) => match versions.iter().find_map(|version| forbidden(&version.plan, options)) {
                Some(cause) => cause.to_owned(),
                None => match search(Some(versions), journal) {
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
    // Loops for a batch would go ahead of those that the user has stored.
    if options.purpose == Purpose::Batch && !options.plans.is_empty() {
        return Err(Declined::Cold);
    }
    search(None, journal)
}

/// The sizes that a plan for a workload is for. One that is timed at some sizes says nothing of far smaller ones.
fn near_workload(scop: &Scop, options: &Options) -> Vec<Vec<Constraint>> {
    let known = options
        .workload
        .iter()
        .flatten()
        .filter(|size| scop.params.contains_key(size.name.as_str()) && *size.range.start() > 1);
    let bounds: Vec<Constraint> =
        known.map(|size| Aff::param(size.name.as_str()).at_least(size.range.start() / 2)).collect();
    Vec::from_iter((!bounds.is_empty()).then_some(bounds))
}

/// The context of a SCoP at the greatest sizes of a workload, or all of it if those lie outside.
fn greatest(scop: &Scop, sizes: &[Size]) -> conure_polyhedra::Result<Set> {
    let known = sizes.iter().filter(|size| scop.params.contains_key(size.name.as_str()));
    within(scop, known.map(|size| Aff::param(size.name.as_str()).equals(*size.range.end())).collect())
}

/// The context of a SCoP within some bounds, or all of it if they leave nothing.
fn within(scop: &Scop, bounds: Vec<Constraint>) -> conure_polyhedra::Result<Set> {
    let there = scop.context.constrain(bounds)?;
    Ok(if there.is_empty()? { scop.context.clone() } else { there })
}

/// The bounds that make those `extents` small which can be.
fn small_problems(scop: &Scop, extents: &[Aff]) -> conure_polyhedra::Result<Vec<Constraint>> {
    let (mut bounds, mut left) = (Vec::new(), scop.context.clone());
    for bound in extents.iter().map(|extent| extent.at_most(SMALL_PROBLEM)) {
        let narrowed = left.constrain([bound.clone()])?;
        if !narrowed.is_empty()? {
            bounds.push(bound);
            left = narrowed;
        }
    }
    Ok(bounds)
}

/// What a stored plan asks for that the options rule out.
fn forbidden(plan: &Plan, options: &Options) -> Option<&'static str> {
    if plan.is_for_gpu() != (options.purpose == Purpose::Gpu) {
        Some("a plan has loops on a GPU just where it is stored under the nest's fingerprint for `--gpu`")
    } else if plan.has_threads() && !options.parallel {
        Some("it has threads, which need `--parallel` and a function that may start them")
    } else if plan.has_step(&|step| matches!(step, Step::Pack(_))) && !options.allows(Action::Packed) {
        Some("it packs operands, which is switched off for this function")
    } else {
        None
    }
}
