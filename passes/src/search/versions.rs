//! Gathers the versions of a nest: the best plan for large sizes, and up to two that gain where that one does not. A
//! version on threads comes on top of those, and goes first.

use super::Found;
use super::bar::Bar;
use super::losses::without_losses;
use super::planner::{self, Planner, Proposal};
use super::priced::{Admission, Priced};
use super::ranges::{self, sure_gain};
use super::survey::{SHORT, Survey};
use crate::check::work::Baseline;
use crate::check::{Bounded, Generated, Given, Ordered, Room};
use crate::cost::{Branches, Original, Program};
use crate::journal::Probe;
use crate::plan::{MAX_SERIAL_VERSIONS, Plan, PlannedVersion, Prepared};
use crate::values::Values;
use crate::{Action, Declined, Journal, Options, Purpose, StageKind};
use conure_polyhedra::{Aff, Constraint, Set, Tuple};
use conure_scop_model::Scop;
use conure_scop_model::dependence::Dependences;
use conure_scop_model::guard::Forecasts;
use conure_scop_model::program::{Code, Version};
use cranelift_entity::EntityRef;
use indexmap::IndexMap;

/// The instructions that a plan may run for each of the original's, as it gains in caches and latencies too.
const MAX_WORK: f64 = 2.0;
/// The draws of sizes, for each extent up to the third: those by which versions are chosen, and those that give the ranges.
const DRAWS_TO_CHOOSE: usize = 24;
const DRAWS_TO_DIVIDE: usize = 90;
/// The share of them that are of many small problems: for a batch's loops, and for any other loops of such a nest.
const FOR_BATCH: f64 = 0.8;
const BESIDE_BATCH: f64 = 0.4;

/// The length that a version for short loops is planned for, and that where so many of them make products of small matrices.
const SHORT_LOOP: i64 = 4;
const SMALL_MATRIX: i64 = 8;
const SMALL_MATRIX_LOOPS: usize = 3;
/// The share of a stage's budget after which no further version is looked for.
const PATIENCE: f64 = 0.25;

/// A version that has passed the checks.
struct Accepted {
    proposal: Proposal<Bounded>,
    /// At the first points of the survey.
    cycles: Vec<f64>,
}

impl Accepted {
    fn has_threads(&self) -> bool {
        self.proposal.version.plan.has_threads()
    }
}

pub(super) struct Search<'a> {
    nest: &'a Given<'a>,
    /// The nest after the scalar passes, in the loops of its source.
    written: (&'a Scop, &'a Dependences),
    prepared: &'a Prepared<'a>,
    options: &'a Options,
    survey: Survey<'a>,
    /// Whether the nest multiplies many square matrices, which are mostly small.
    has_small_matrices: bool,
    /// Made for the first plan that gets as far.
    baseline: Option<Baseline<'a>>,
    accepted: Vec<Accepted>,
    /// All that have been priced.
    tried: Vec<Plan>,
}

impl<'a> Search<'a> {
    pub fn new(
        nest: &'a Given<'a>,
        original: &'a Original<'a>,
        written: (&'a Scop, &'a Dependences),
        prepared: &'a Prepared<'a>,
        options: &'a Options,
        journal: &mut Journal,
    ) -> Result<Search<'a>, Declined> {
        let rival = options.rival.as_ref();
        let mut survey =
            journal.stage(StageKind::Estimating, || Survey::new(original, prepared.scop, rival, nest.machine))?;
        let mut has_small_matrices = false;
        if let Some(own) = &journal.problem_sizes {
            survey.favour_batches(own, if options.purpose == Purpose::Batch { FOR_BATCH } else { BESIDE_BATCH });
        } else if let Some(side) = journal.stage(StageKind::Estimating, || side_of_matrices(&survey, prepared))? {
            survey.favour_batches(&[side], BESIDE_BATCH);
            has_small_matrices = true;
        }
        let (baseline, accepted, tried) = Default::default();
        Ok(Search { nest, written, prepared, options, survey, has_small_matrices, baseline, accepted, tried })
    }

    pub fn best(mut self, mut planner: Planner<'a>, journal: &mut Journal) -> Result<Found, Declined> {
        if !self.options.weighs_plans() {
            self.add(&mut planner, journal)?;
            return self.finish(false, journal);
        }
        self.draw(DRAWS_TO_CHOOSE, journal)?;
        let mut serial = planner.clone();
        serial.options.parallel = false;
        let mut threaded = self.on_threads(planner.clone(), journal)?;
        match self.add(&mut serial, journal) {
            Ok(()) if self.options.asked_tile_size(0).is_none() && planner.problems.is_none() => {
                self.add_rivals(serial, journal)?
            }
            Err(refusal @ Declined::NoGain { .. }) if threaded.is_some() && planner.problems.is_none() => {
                // All the gain is from the threads, so the loops had better stay as they are.
                planner.options.disabled.extend([Action::Interchanged, Action::Jammed, Action::Vectorized]);
                threaded = Some(self.on_threads(planner, journal)?.ok_or(refusal)?);
            }
            result if threaded.is_some() => skip_refusal(result)?,
            result => result?,
        }
        self.accepted.splice(0..0, threaded);
        self.finish(true, journal)
    }

    /// The planner's best version, if that has threads. It leaves no trace, so that the serial versions are those of a build
    /// without threads.
    fn on_threads(&mut self, mut planner: Planner, journal: &mut Journal) -> Result<Option<Accepted>, Declined> {
        if planner.options.parallel {
            skip_refusal(self.add(&mut planner, journal))?;
        }
        self.tried.clear();
        Ok(self.accepted.pop().filter(Accepted::has_threads))
    }

    fn draw(&mut self, each: usize, journal: &mut Journal) -> Result<(), Declined> {
        let count = (each * self.survey.extents.all.len().min(3)).max(self.survey.extents.alternatives().len()).max(1);
        journal.stage(StageKind::Estimating, || self.survey.grow(count))
    }

    /// Adds the planner's best plan that pays and passes the checks.
    fn add(&mut self, planner: &mut Planner, journal: &mut Journal) -> Result<(), Declined> {
        let (start, mut first_refusal) = (journal.steps(), None);
        loop {
            let Err(refusal) = self.attempt(planner, journal) else { return Ok(()) };
            tracing::debug!(target: "conure::work", "{}: a plan is refused: {refusal}", self.prepared.scop.name);
            // All plans together get the budget of one stage, and one more if the first has spent that by itself.
            let budgets =
                if matches!(first_refusal.get_or_insert(refusal.clone()), Declined::Budget(_)) { 2 } else { 1 };
            let goes_on =
                journal.steps() - start < journal.budget().saturating_mul(budgets) && planner.narrow(&refusal);
            match refusal {
                Declined::Illegal(_) if goes_on => journal.faults.push(refusal),
                Declined::Illegal(_) => return Err(refusal),
                _ if goes_on => {}
                _ => return Err(first_refusal.unwrap_or(refusal)),
            }
        }
    }

    fn attempt(&mut self, planner: &mut Planner, journal: &mut Journal) -> Result<(), Declined> {
        let version = planner.plan(self.nest, journal)?;
        let mut proposal = planner.generate(version, self.nest, self.taken(), journal)?;
        // At large sizes the original would run. If one version must serve all, it had better be in strips.
        if !proposal.loops.has_small_scratch()
            && !planner.is_in_strips
            && planner.problems.is_none()
            && self.options.process_unprofitable
        {
            let mut in_strips = planner.clone();
            in_strips.is_in_strips = true;
            let strips =
                in_strips.plan(self.nest, journal).and_then(|it| in_strips.generate(it, self.nest, 0.0, journal));
            proposal = strips.ok().filter(|strips| strips.loops.has_small_scratch()).unwrap_or(proposal);
        }
        self.consider(proposal, journal)
    }

    /// Tries the plans that may gain where those so far do not.
    fn add_rivals(&mut self, first: Planner<'a>, journal: &mut Journal) -> Result<(), Declined> {
        let limit = journal.steps() + (PATIENCE * journal.budget() as f64) as u64;
        let is_open =
            |search: &Self, journal: &Journal| search.accepted.len() < MAX_SERIAL_VERSIONS && journal.steps() < limit;
        let has_large_scratch = |it: &Accepted| it.proposal.loops.version().scop.dispatch.small_scratch.is_some();
        let (mut in_strips, mut general) = (first.clone(), first.clone());
        in_strips.is_in_strips = true;
        if !first.is_in_strips && self.accepted.last().is_some_and(has_large_scratch) {
            self.add_rival(&mut in_strips, journal)?;
        }
        if general.exclude_owner() && is_open(self, journal) {
            self.add_rival(&mut general, journal)?;
        }
        let Prepared { scop, dependences, .. } = *self.prepared;
        for short in self.neglected_shapes() {
            if !is_open(self, journal) {
                break;
            }
            let up_to = |length: i64| -> Vec<Constraint> {
                short.iter().map(|&at| self.survey.extents.all[at].at_most(length)).collect()
            };
            let loops = journal.stage(StageKind::Estimating, || self.survey.loops_over(&short))?;
            let usual = if loops >= SMALL_MATRIX_LOOPS { SMALL_MATRIX } else { SHORT_LOOP };
            let (expected, most) = (up_to(usual), up_to((1 << SHORT as u32) - 1));
            let prepared = journal.stage(StageKind::Scheduling, || {
                let sizes = scop.context.intersect(&Set::from_constraints(Tuple::anonymous(0), expected)?)?;
                if sizes.is_empty()? { Ok(None) } else { Prepared::expecting(scop, dependences, &sizes).map(Some) }
            });
            if let Ok(Some(prepared)) = &prepared {
                let mut planner = Planner::new(prepared, first.options.clone());
                planner.sizes = vec![most];
                // Small matrices are in cache as they lie.
                planner.options.disabled.extend((usual == SMALL_MATRIX).then_some(Action::Packed));
                self.add_rival(&mut planner, journal)?;
            }
        }
        Ok(())
    }

    /// Only a fault in conure is an error.
    fn add_rival(&mut self, planner: &mut Planner, journal: &mut Journal) -> Result<(), Declined> {
        let mut attempt = || {
            let version = planner.plan(self.nest, journal)?;
            if self.tried.contains(&version.plan) {
                return Ok(());
            }
            self.consider(planner.generate(version, self.nest, self.taken(), journal)?, journal)
        };
        skip_refusal(attempt())
    }

    /// The sets of short extents at which the best choice so far is furthest from its best rate, the worst first.
    fn neglected_shapes(&self) -> Vec<Vec<usize>> {
        let (survey, best) = (&self.survey, self.best_cycles());
        let rates = || survey.points.iter().zip(&best).map(|(point, cycles)| cycles / point.work);
        let peak = rates().fold(f64::INFINITY, f64::min);
        let mut shortfalls = IndexMap::<Vec<usize>, f64>::new();
        for (point, rate) in survey.points.iter().zip(rates()) {
            let extents = survey.extents.all.iter().map(|extent| point.sizes.of(extent)).enumerate();
            let short: Vec<usize> =
                extents.filter(|&(_, length)| length < 1 << SHORT as u32).map(|(at, _)| at).collect();
            if (1..survey.extents.all.len()).contains(&short.len()) && sure_gain(point.usual, peak * point.work) > 0.0 {
                *shortfalls.entry(short).or_default() += libm::log(rate / peak) / survey.points.len() as f64;
            }
        }
        // No plan makes up for all of it.
        shortfalls.retain(|_, shortfall| *shortfall > 3.0 * Bar::new(self.options.rarity()).added);
        shortfalls.sort_by(|_, a, _, b| b.total_cmp(a));
        shortfalls.into_keys().take(MAX_SERIAL_VERSIONS).collect()
    }

    /// Those of the original or of a version so far, at each point.
    fn best_cycles(&self) -> Vec<f64> {
        let served = |it: &Accepted| Admission::of(it.proposal.loops.version()).served(&self.survey.points, &it.cycles);
        self.survey.best_of(&self.accepted.iter().map(served).collect::<Vec<_>>())
    }

    fn taken(&self) -> f64 {
        self.accepted.iter().map(|accepted| accepted.proposal.loops.instructions).sum()
    }

    /// Refuses a version that adds too little to those so far.
    fn weigh(&self, version: &Version, cycles: &[f64]) -> Result<(), Declined> {
        let admission = Admission::of(version);
        let cycles = admission.served(&self.survey.points, cycles);
        let added = self.best_cycles().into_iter().zip(&cycles).map(|(best, &cycles)| sure_gain(best, cycles).max(0.0));
        let (added, expected) = (added.sum::<f64>() / cycles.len().max(1) as f64, self.survey.best_gain(&cycles));
        tracing::debug!(target: "conure::plan", "{}: gains {expected:.2}x, and adds {added:.3}", version.scop.name);
        // A nest of one size is short, so it matters only if it is called often. Then the dispatch will find out.
        let is_worth_trying = matches!(&self.survey.points[..], [only] if only.least >= ranges::TRIED_CYCLES)
            && expected * ranges::ERROR > 1.0;
        let is_first = self.accepted.is_empty() && !self.survey.has_rival();
        let share = if self.has_small_matrices { admission.share(&self.survey.points) } else { 1.0 };
        let bar = Bar::new(self.options.rarity());
        let pays =
            (added > 0.0 && added >= share * bar.added) || (is_first && (expected >= bar.gain || is_worth_trying));
        if pays { Ok(()) } else { Err(Declined::NoGain { expected, needed: bar.gain }) }
    }

    /// Accepts new loops if they pay, keep the dependences, and do not work much more than the original.
    fn consider(&mut self, proposal: Proposal<Generated>, journal: &mut Journal) -> Result<(), Declined> {
        let (Proposal { version, loops, actions, reordering }, mut cycles) = (proposal, Vec::new());
        self.tried.push(version.plan.clone());
        if version.is_weighed {
            cycles = journal.stage(StageKind::Estimating, || {
                Priced::new(&self.survey, loops.version(), &[])?.cycles(&self.survey)
            })?;
            self.weigh(loops.version(), &cycles)?;
        }
        let mut loops = loops.check(self.prepared, journal)?;
        self.check_work(&version, &mut loops, journal)?;
        // The work check may have narrowed its sizes.
        if version.is_weighed {
            self.weigh(loops.version(), &cycles)?;
        }
        self.accepted.push(Accepted { proposal: Proposal { version, loops, actions, reordering }, cycles });
        Ok(())
    }

    fn check_work(
        &mut self,
        version: &PlannedVersion,
        loops: &mut Bounded,
        journal: &mut Journal,
    ) -> Result<(), Declined> {
        let ((mapped, dependences), nest) = (self.written, self.nest);
        journal.stage(StageKind::CountingWork, || {
            let baseline = match &mut self.baseline {
                Some(known) => known,
                empty => empty.insert(Baseline::new(
                    nest.original,
                    self.survey.original.code.clone(),
                    mapped,
                    dependences,
                    nest.machine,
                )?),
            };
            let limit = (!self.options.process_unprofitable).then(|| version.max_work.unwrap_or(MAX_WORK));
            loops.check_work(baseline, &version.accepted()?, limit)
        })?
    }

    /// Takes stored plans as they are, if they pass the checks.
    pub fn replay(mut self, versions: &[PlannedVersion], journal: &mut Journal) -> Result<Found, Declined> {
        for version in versions {
            let applied = planner::apply(self.prepared, version, journal)?;
            let (actions, reordering) = (applied.actions.into_iter().collect(), journal.reordering.clone());
            let ordered = Ordered::check(self.prepared, applied.scheduled, journal)?;
            let sizes = journal.stage(StageKind::GuardingSizes, || version.accepted())?;
            let mut loops = ordered.bound(self.nest, Room { sizes: Some(&sizes), taken: self.taken() }, journal)?;
            self.check_work(version, &mut loops, journal)?;
            let proposal = Proposal { version: version.clone(), loops, actions, reordering };
            self.accepted.push(Accepted { proposal, cycles: Vec::new() });
        }
        let is_weighed = versions.iter().any(|version| version.is_weighed) && !self.options.process_unprofitable;
        self.finish(is_weighed, journal)
    }

    fn finish(mut self, is_weighed: bool, journal: &mut Journal) -> Result<Found, Declined> {
        let (mut forecasts, mut gain) = (None, 1.0);
        if is_weighed {
            self.draw(DRAWS_TO_DIVIDE, journal)?;
            let found = journal.stage(StageKind::Estimating, || self.forecasts())?;
            (forecasts, gain) = (Some(found.0), found.1);
        }
        if !self.options.probes.is_empty() {
            journal.probes = journal.stage(StageKind::Estimating, || self.probes())?;
        }
        let (mut actions, mut versions) = (self.accepted[0].proposal.actions.clone(), Vec::new());
        let mut parts = self.accepted.iter().flat_map(|accepted| accepted.proposal.loops.version().code.parts());
        let sums_lanes = parts.any(|part| matches!(part, Code::Tile(tile, _) if tile.has_lane_sums()));
        actions.extend(sums_lanes.then_some(Action::Reassociated));
        journal.reordering = self.accepted[0].proposal.reordering.take();
        if let Some(reordering) = &mut journal.reordering {
            reordering.versions = self.accepted.iter().map(|accepted| accepted.proposal.version.clone()).collect();
        }
        versions.extend(self.accepted.into_iter().map(|accepted| accepted.proposal.loops));
        Ok(Found { versions, forecasts, actions, gain })
    }

    /// Also returns the gain at the best sizes.
    fn forecasts(&mut self) -> conure_polyhedra::Result<(Forecasts, f64)> {
        let (survey, threaded) = (&mut self.survey, usize::from(self.accepted[0].has_threads()));
        let mut versions = Vec::new();
        for accepted in &self.accepted {
            versions.push(Priced::new(survey, accepted.proposal.loops.version(), &accepted.cycles)?);
        }
        let cycles = Priced::all_at(&mut versions, survey)?;
        let best = survey.best_of(&cycles);
        let gain = cycles.iter().chain([&best]).map(|it| survey.best_gain(it)).fold(1.0, f64::max);

        let with_successors = self.accepted[threaded..].split_last().map_or(&[][..], |(_, others)| others);
        let scratch_limit =
            with_successors.iter().find_map(|it| it.proposal.loops.version().scop.dispatch.small_scratch.as_ref());
        survey.add_cubes()?;
        let divide = |survey: &Survey, cycles: &[Vec<f64>]| ranges::forecast(survey, cycles, scratch_limit);
        let serial = without_losses(survey, &mut versions[threaded..], &divide)?;
        if threaded == 0 {
            return Ok((serial, gain));
        }
        let divide = |survey: &Survey, cycles: &[Vec<f64>]| ranges::with_threads(survey, &serial, cycles);
        Ok((without_losses(survey, &mut versions, &divide)?, gain))
    }

    fn probes(&self) -> conure_polyhedra::Result<Vec<Probe>> {
        let (original, machine) = (self.survey.original, self.nest.machine);
        let mut programs = vec![Program::of_original(original, Branches::Rare, machine)?];
        for Version { scop, code, .. } in self.accepted.iter().map(|accepted| accepted.proposal.loops.version()) {
            programs.push(Program::of_version(scop, code, Branches::Rare, machine)?);
        }
        let mut probes = Vec::new();
        for arguments in &self.options.probes {
            let values = Values::given(original.scop, &|value| arguments.get(value.index()).copied());
            if original.scop.params.values().all(|&id| values.get(id).is_some()) {
                let estimates = programs.iter().map(|program| program.estimate(&values)).collect::<Result<_, _>>()?;
                probes.push(Probe { arguments: arguments.clone(), estimates });
            }
        }
        Ok(probes)
    }
}

/// The extent of the square matrices that a nest multiplies, if it has a parallel loop over many of them outermost.
fn side_of_matrices(survey: &Survey, prepared: &Prepared) -> conure_polyhedra::Result<Option<Aff>> {
    let deepest = prepared.scop.statements.iter().max_by_key(|it| it.dims());
    let Some(deepest) = deepest.filter(|it| it.dims() > SMALL_MATRIX_LOOPS) else { return Ok(None) };
    for (at, extent) in survey.extents.all.iter().enumerate() {
        if (SMALL_MATRIX_LOOPS..deepest.dims()).contains(&survey.loops_over(&[at])?) {
            let is_parallel = prepared.dependences.carried_by(prepared.scop, deepest.loops[0])?.is_empty();
            return Ok(is_parallel.then(|| extent.clone()));
        }
    }
    Ok(None)
}

/// Keeps only the error that is a fault in conure.
fn skip_refusal(result: Result<(), Declined>) -> Result<(), Declined> {
    result.or_else(|declined| if matches!(declined, Declined::Illegal(_)) { Err(declined) } else { Ok(()) })
}
