//! Runs the passes on one SCoP, each under a budget, and checks the result.

use crate::check::{Given, Lineage, Ordered, Room};
use crate::prepare::scalars::{Changes, Setting, expand_rows, read_all_cells};
use crate::prepare::{
    Factorized, Restatement, copy_originals, dense, lay_out_scratch, normalize, prune, split_borders,
};
use crate::search::{self, Found};
use crate::strategy::runs_in_panels;
use crate::strategy::steered::attributes;
use crate::{Action, Declined, Journal, Machine, Optimized, Options, Pass, Purpose, StageKind, groups, offload, plan};
use conure_scop_model::dependence::KnownFlows;
use conure_scop_model::ir::BlockId;
use conure_scop_model::{LoopId, Scop};

/// Transforms a SCoP, or says why not.
pub fn optimize(scop: &Scop, options: &Options, machine: &Machine) -> Result<Optimized, Declined> {
    optimize_with(scop, options, machine, &mut Journal::default())
}

/// As [`optimize`], with a record of each stage.
pub fn optimize_with(
    scop: &Scop,
    options: &Options,
    machine: &Machine,
    journal: &mut Journal,
) -> Result<Optimized, Declined> {
    let mut flows = std::mem::take(&mut journal.flows);
    let result = flows.serve(|| run_passes(scop, options, machine, journal));
    if journal.has_batch() && options.purpose == Purpose::Processor {
        journal.flows = flows;
    }
    result
}

fn run_passes(scop: &Scop, options: &Options, machine: &Machine, journal: &mut Journal) -> Result<Optimized, Declined> {
    scop.verify()?;
    journal.budget = options.budget;
    let mut pipeline = Pipeline::new(scop, options, journal);
    if options.purpose == Purpose::Gpu {
        offload::admit(scop)?;
        if pipeline.follows_pragmas || !pipeline.passes.contains(&Pass::Schedule) {
            return Err(Declined::Pragmas);
        }
    }
    let (original, restatement) = pipeline.restate(scop)?;
    let (mut mapped, mut lineage) = (original.clone(), Lineage::restated(scop, &original, &restatement));
    let is_reassociated = pipeline.run_scalar_passes(&mut mapped, &mut lineage)?;
    pipeline.make_room(&mut mapped, &mut lineage, copy_originals)?;
    let nest = Given { original: &original, premises: &restatement.premises, machine };
    let mut found = pipeline.plain_or_as_table(&nest, &mut mapped, &mut lineage)?;
    if is_reassociated && !found.actions.contains(&Action::Reassociated) {
        found.actions.push(Action::Reassociated);
    }
    // This check comes last, since most nests are left alone.
    Ok(found.finish(lineage.prove(&mapped, journal)?))
}

/// Which outermost loops of a SCoP need to share a guard, as they would be fused. Each goes by its header. The groups leave out
/// single loops, and the copies that LLVM has made for sizes at which a loop is empty. `None` means that the SCoP had best stay
/// whole.
pub fn nests_apart(scop: &Scop, options: &Options, machine: &Machine) -> Option<Vec<Vec<BlockId>>> {
    let mut journal = Journal::default();
    journal.budget = options.budget;
    let mut pipeline = Pipeline::new(scop, options, &mut journal);
    if !pipeline.weighs(Pass::Schedule) || groups::outermost(scop).len() < 2 {
        return None;
    }
    let mut running = scop.clone();
    let tidy = || normalize::assume_loops_run(&mut running).and_then(|()| normalize::tidy_domains(&mut running));
    pipeline.journal.stage(StageKind::Normalizing, tidy).ok()?;
    let is_asked = groups::share_matrices(&running) && !pipeline.follows_pragmas;
    // What keeps them from being planned together may lie in one alone.
    let fused = is_asked.then(|| KnownFlows::default().serve(|| pipeline.fused_loops(scop, machine)));
    let fused = fused.and_then(Result::ok).unwrap_or_default();
    groups::of(&running, &fused)
}

struct Pipeline<'a> {
    options: &'a Options,
    journal: &'a mut Journal,
    passes: Vec<Pass>,
    follows_pragmas: bool,
}

impl<'a> Pipeline<'a> {
    fn new(scop: &Scop, options: &'a Options, journal: &'a mut Journal) -> Pipeline<'a> {
        let mut passes = options.passes.clone().unwrap_or_else(|| Pass::defaults(options.granularity));
        if !passes.contains(&Pass::Split) {
            passes.insert(0, Pass::Split);
        }
        passes.retain(|pass| {
            // Lanes of partial sums are for vectors.
            let may_detach = options.allows(Action::Reassociated) && options.purpose != Purpose::Gpu;
            !options.skipped.contains(pass) && (*pass != Pass::Detach || may_detach)
        });
        let follows_pragmas = passes.contains(&Pass::Schedule) && attributes::has_pragmas(scop);
        if follows_pragmas {
            passes.retain(|pass| !matches!(pass, Pass::Prune | Pass::Detach));
        }
        Pipeline { options, journal, passes, follows_pragmas }
    }

    /// Whether a pass runs, and the nest must be expected to gain from it.
    fn weighs(&self, pass: Pass) -> bool {
        self.passes.contains(&pass) && !self.options.process_unprofitable
    }

    /// The SCoP in the form that the passes expect.
    fn restate(&mut self, scop: &Scop) -> Result<(Scop, Restatement), Declined> {
        let (mut scop, mut restatement) = (scop.clone(), Restatement::default());
        if self.weighs(Pass::Schedule) {
            self.journal.stage(StageKind::Normalizing, || normalize::assume_loops_run(&mut scop))?;
        }
        if self.passes.contains(&Pass::Expand) && self.passes.contains(&Pass::Schedule) && !self.follows_pragmas {
            self.journal.stage(StageKind::Normalizing, || normalize::assume_rows_are_filled(&mut scop))?;
        }
        if self.weighs(Pass::Prune) && prune::skips_rows(&scop) {
            (restatement.assumed, restatement.premises) =
                self.journal.stage(StageKind::Pass(Pass::Prune), || dense::assume(&mut scop))?;
            if restatement.premises.is_empty() || (prune::skips_rows(&scop) && !restatement.assumed.is_empty()) {
                return Err(Declined::SkipsRows);
            }
        }
        normalize::settle_stores(&mut scop);
        restatement.counters = self.journal.stage(StageKind::Normalizing, || {
            normalize::tidy_domains(&mut scop).and_then(|()| normalize::rebase_counters(&mut scop))
        })?;
        self.journal.note(&scop, Changes::default());
        tracing::debug!(target: "conure::model", "\n{scop}");
        Ok((scop, restatement))
    }

    /// Returns whether a reduction was reordered.
    fn run_scalar_passes(&mut self, scop: &mut Scop, lineage: &mut Lineage) -> Result<bool, Declined> {
        let mut is_reassociated = false;
        for pass in self.passes.clone().into_iter().take_while(|pass| !pass.is_last()) {
            if pass == Pass::Prune {
                self.prune(scop)?;
            } else if let Some(before) = self.run(pass, scop)? {
                if pass == Pass::Detach {
                    lineage.reassociate(&before, scop, self.journal)?;
                    is_reassociated = true;
                } else {
                    lineage.push(scop);
                }
            }
        }
        Ok(is_reassociated)
    }

    fn may_add_copies(&self) -> bool {
        let may_pack = self.options.allows(Action::Packed) && self.options.purpose == Purpose::Processor;
        let is_planned = [Pass::Expand, Pass::Schedule].iter().all(|pass| self.passes.contains(pass));
        may_pack && is_planned && !self.follows_pragmas
    }

    /// Runs a pass that adds statements for the planner's sake, if that may pack. Returns whether it has.
    fn make_room(
        &mut self,
        scop: &mut Scop,
        lineage: &mut Lineage,
        pass: fn(&mut Scop) -> conure_polyhedra::Result<bool>,
    ) -> Result<bool, Declined> {
        let has_added = self.may_add_copies() && self.journal.stage(StageKind::Scheduling, || pass(scop))?;
        if has_added {
            lineage.push(scop);
        }
        Ok(has_added)
    }

    /// A table of dynamic programming is readied for a wavefront only if it gains nothing otherwise, as that costs memory and code.
    fn plain_or_as_table(&mut self, nest: &Given, scop: &mut Scop, lineage: &mut Lineage) -> Result<Found, Declined> {
        let plain = scop.clone();
        let refusal = match self.make_loops(nest, scop) {
            Err(refusal @ Declined::NoGain { .. }) => refusal,
            result => return result,
        };
        *scop = plain;
        if self.make_room(scop, lineage, |scop| Ok(expand_rows(scop)? | read_all_cells(scop)?))? {
            self.make_loops(nest, scop)
        } else {
            Err(refusal)
        }
    }

    /// Runs a stage that the nest can do without. It is skipped if it is the first to spend its budget.
    fn optional<T>(
        &mut self,
        pass: Pass,
        work: impl FnOnce() -> conure_polyhedra::Result<T>,
    ) -> Result<Option<T>, Declined> {
        let dce = StageKind::Pass(Pass::Dce);
        let may_skip =
            pass == Pass::Dce || !self.journal.stages.iter().any(|stage| stage.is_abandoned && stage.kind != dce);
        match self.journal.stage(StageKind::Pass(pass), work) {
            Err(Declined::Budget(_)) if may_skip => Ok(None),
            result => result.map(Some),
        }
    }

    /// Runs a pass that keeps the loops, and returns the old SCoP if it says that it has changed it.
    fn run(&mut self, pass: Pass, scop: &mut Scop) -> Result<Option<Scop>, Declined> {
        let function = pass.function().expect("the pipeline runs the other passes itself");
        let setting = Setting {
            options: self.options,
            is_scheduled: self.passes.contains(&Pass::Schedule),
            budget: self.journal.budget(),
        };
        let mut changed = scop.clone();
        let Some(changes) = self.optional(pass, || function(&mut changed, &setting))? else {
            self.journal.note(scop, Changes::default());
            return Ok(None);
        };
        changed.verify().map_err(|fault| Declined::Illegal(format!("after {}, {fault}", pass.name())))?;
        // Simplification also shares values, which it does not count.
        let has_changed = !changes.is_empty() || pass == Pass::Simplify;
        self.journal.note(&changed, changes);
        let before = std::mem::replace(scop, changed);
        Ok(has_changed.then_some(before))
    }

    fn prune(&mut self, scop: &Scop) -> Result<(), Declined> {
        let (is_weighed, will_expand) = (self.weighs(Pass::Prune), self.passes.contains(&Pass::Expand));
        let verdict =
            self.optional(Pass::Prune, || if is_weighed { prune::prune(scop, will_expand) } else { Ok(None) })?;
        self.journal.note(scop, Changes::default());
        verdict.flatten().map_or(Ok(()), Err)
    }

    /// The sets of outermost loops that would share a loop, or a statement.
    fn fused_loops(&mut self, scop: &Scop, machine: &Machine) -> Result<Vec<Vec<LoopId>>, Declined> {
        let (mut mapped, _) = self.restate(scop)?;
        self.passes.retain(|&pass| pass != Pass::Detach);
        self.run_scalar_passes(&mut mapped, &mut Lineage::of(scop))?;
        self.journal.stage(StageKind::SplittingBorders, || split_borders(&mut mapped))?;
        lay_out_scratch(&mut mapped, machine);
        // Threads fuse no more than the serial versions do.
        let serial = Options { parallel: false, ..self.options.clone() };
        let fused = self.journal.stage(StageKind::Scheduling, || groups::fused(&mapped, &serial, machine))?;
        Ok([fused, groups::joined(scop, &mapped)].concat())
    }

    /// Has a factorization work on a copy of its matrix, if that is going to shrink to a panel.
    fn work_in_panels(&mut self, scop: &mut Scop, machine: &Machine) -> Result<(), Declined> {
        let Some(matrix) = self.may_add_copies().then(|| Factorized::find(scop)).flatten() else { return Ok(()) };
        let options = self.options;
        let shrinking = self.journal.stage(StageKind::Scheduling, || -> plan::Result<_> {
            let Some(copied) = matrix.copied(scop)? else { return Ok(None) };
            Ok(runs_in_panels(&copied, options, machine)?.then_some(copied))
        })?;
        if let Some(copied) = shrinking {
            *scop = copied;
        }
        Ok(())
    }

    fn make_loops(&mut self, nest: &Given, scop: &mut Scop) -> Result<Found, Declined> {
        let (options, journal) = (self.options, &mut *self.journal);
        if self.follows_pragmas {
            search::follow_pragmas(nest, scop, options, journal)
        } else if self.passes.contains(&Pass::Flatten) {
            search::flatten(nest, scop, options, journal)
        } else if options.purpose == Purpose::Batch {
            search::batch(nest, scop, options, journal)
        } else if self.passes.contains(&Pass::Schedule) {
            journal.stage(StageKind::SplittingBorders, || split_borders(scop))?;
            lay_out_scratch(scop, nest.machine);
            self.work_in_panels(scop, nest.machine)?;
            search::schedule(nest, scop, options, self.journal)
        } else {
            attributes::drop_forcing(scop);
            Ok(Found::one(Ordered::unchanged(scop).bound(nest, Room::default(), journal)?, Vec::new()))
        }
    }
}
