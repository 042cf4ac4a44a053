//! Runs the passes on one SCoP, each under a budget, and checks the result.

use crate::prepare::scalars::{self, Changes, Granularity, Liveness};
use crate::prepare::{dense, lay_out_scratch, normalize, prune};
use crate::search::{self, Nest};
use crate::strategy::steered::attributes;
use crate::{Action, Declined, Journal, Machine, Optimized, Options, Pass, check};
use conure_polyhedra::budget;
use conure_scop_model::Scop;

fn default_passes(granularity: Granularity) -> Vec<Pass> {
    use Pass::*;
    match granularity {
        // Without the scalars, more of a statement's stores are independent.
        Granularity::ScalarIndependent => {
            vec![Simplify, Forward, Simplify, Delicm, Simplify, Split, Dce, Detach, Prune, Expand, Schedule]
        }
        _ => vec![Split, Simplify, Forward, Simplify, Delicm, Simplify, Dce, Detach, Prune, Expand, Schedule],
    }
}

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
    journal.budget = options.budget;
    let mut passes = options.passes.clone().unwrap_or_else(|| default_passes(options.granularity));
    if !passes.contains(&Pass::Split) {
        passes.insert(0, Pass::Split);
    }
    passes.retain(|pass| {
        !options.skipped.contains(pass) && (*pass != Pass::Detach || options.allows(Action::Reassociated))
    });
    let schedules = passes.contains(&Pass::Schedule);
    let follows_pragmas = schedules && attributes::has_pragmas(scop);
    passes.retain(|pass| !(follows_pragmas && matches!(pass, Pass::Prune | Pass::Detach)));
    let weighs_gain = !options.process_unprofitable;

    let mut original = scop.clone();
    if schedules && weighs_gain {
        journal.stage("normalizing", || normalize::assume_loops_run(&mut original))?;
    }
    let mut premises = Vec::new();
    if weighs_gain && passes.contains(&Pass::Prune) && prune::skips_rows(&original) {
        premises = journal.stage(Pass::Prune.name(), || dense::assume(&mut original))?;
        if premises.is_empty() || prune::skips_rows(&original) {
            return Err(Declined::SkipsRows);
        }
    }
    normalize::settle_stores(&mut original);
    journal.stage("normalizing", || {
        normalize::tidy_domains(&mut original).and_then(|()| normalize::rebase_counters(&mut original))
    })?;
    journal.note(&original, Changes::default());
    tracing::debug!(target: "conure::model", "\n{original}");

    // The forms that the SCoP has had since the last one that is known to be right.
    let (mut mapped, mut history, mut is_reassociated) = (original.clone(), Vec::new(), false);
    for &pass in passes.iter().take_while(|pass| !pass.is_last()) {
        let Some(before) = run(pass, &mut mapped, options, &passes, journal)? else { continue };
        if pass == Pass::Detach {
            check_values(&std::mem::take(&mut history), &before, journal)?;
            journal.stage("checking reductions", || check::check_reductions(&before, &mapped))?;
            is_reassociated = true;
        } else {
            history.push(before);
        }
    }
    history.push(mapped.clone());
    if schedules && !follows_pragmas {
        journal.stage("splitting borders", || normalize::split_borders(&mut mapped))?;
    }

    let nest = Nest { original: &original, premises: &premises, machine };
    let mut optimized = if follows_pragmas {
        search::follow_pragmas(&nest, &mapped, options, journal)?
    } else if passes.contains(&Pass::Flatten) {
        search::flatten(&nest, &mapped, options, journal)?
    } else if schedules {
        lay_out_scratch(&mut mapped, machine);
        search::schedule(&nest, &mapped, options, journal)?
    } else {
        nest.bounded_loops(mapped.clone(), Vec::new(), journal)?.optimized
    };
    check_values(&history, &mapped, journal)?;
    attributes::drop_forcing(&mut optimized.scop);
    optimized.actions.extend(is_reassociated.then_some(Action::Reassociated));
    Ok(optimized)
}

/// Proves that `last` computes what the first SCoP of its history does: at once, or failing that, pass by pass.
fn check_values(history: &[Scop], last: &Scop, journal: &mut Journal) -> Result<(), Declined> {
    let mut check = |old, new| journal.stage("checking values", || check::check_values(old, new));
    match history.first().map_or(Ok(()), |first| check(first, last)) {
        Err(Declined::Budget(_)) if history.len() > 1 => {
            history.iter().zip(history[1..].iter().chain([last])).try_for_each(|(old, new)| check(old, new))
        }
        verdict => verdict,
    }
}

/// Runs a pass that keeps the loops, and returns the old SCoP if it changed. The first to spend its budget is
/// skipped, as none is needed.
fn run(
    pass: Pass,
    scop: &mut Scop,
    options: &Options,
    all: &[Pass],
    journal: &mut Journal,
) -> Result<Option<Scop>, Declined> {
    let may_skip = !journal.stages.iter().any(|stage| stage.is_abandoned && stage.name != Pass::Dce.name());
    let (mut changed, mut hopeless, tenth) = (scop.clone(), None, journal.budget() / 10);
    let result = journal.stage(pass.name(), || match pass {
        Pass::Split => scalars::split_statements(&mut changed, options.granularity),
        Pass::Simplify => scalars::simplify(&mut changed),
        Pass::Forward => scalars::forward(&mut changed),
        Pass::Delicm => scalars::delicm(&mut changed),
        // It seldom finds anything, and is dear where the dependences will be.
        Pass::Dce if all.contains(&Pass::Schedule) => {
            budget::with(tenth, || scalars::dce(&mut changed, Liveness::Simple))
        }
        Pass::Dce => scalars::dce(&mut changed, Liveness::Exact),
        Pass::Detach => scalars::detach(&mut changed),
        Pass::Expand => scalars::expand(&mut changed, options.expansion),
        Pass::Prune if !options.process_unprofitable => {
            hopeless = prune::prune(scop, all.contains(&Pass::Expand))?;
            Ok(Changes::default())
        }
        _ => Ok(Changes::default()),
    });
    let (changes, before) = match result {
        Err(Declined::Budget(_)) if may_skip || pass == Pass::Dce => (Changes::default(), None),
        result => (result?, Some(std::mem::replace(scop, changed))),
    };
    // A pass must count every edit, or the check of values may start after it. Only simplification, which also
    // shares values, does not.
    let before = before.filter(|_| !changes.is_empty() || pass == Pass::Simplify);
    journal.note(scop, changes);
    hopeless.map_or(Ok(before), Err)
}
