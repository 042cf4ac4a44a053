//! Runs the passes on one SCoP, each under a budget, and checks the result.

use crate::check::{self, CheckError};
use crate::scalars::{self, Granularity};
use crate::{Declined, Machine, Optimized, Options, Pass, contract, normalize, plan, prune};
use conure_polyhedra::{Error, budget};
use conure_scop_model::Scop;
use conure_scop_model::dependence::{Dependences, Precision};
use conure_scop_model::guard::AssumptionKind;

/// The steps that each stage may take; a step is some 15 ns.
const STAGE_BUDGET: u64 = 20_000_000;
/// The expected speed-up from which a SCoP is transformed.
const MIN_GAIN: f64 = 1.2;

fn default_passes(granularity: Granularity) -> Vec<Pass> {
    use Pass::*;
    match granularity {
        // Without the scalars, more of a statement's stores are independent.
        Granularity::ScalarIndependent => {
            vec![Simplify, Forward, Simplify, Delicm, Simplify, Split, Dce, Prune, Expand, Schedule]
        }
        _ => vec![Split, Simplify, Forward, Simplify, Delicm, Simplify, Dce, Prune, Expand, Schedule],
    }
}

fn stage<T, E: Into<CheckError>>(name: &'static str, work: impl FnOnce() -> Result<T, E>) -> Result<T, Declined> {
    let (result, steps) = budget::with(STAGE_BUDGET, || (work(), budget::used()));
    tracing::debug!(target: "conure::budget", "{name} took {steps} steps");
    result.map_err(|error| match error.into() {
        CheckError::Illegal(complaint) => Declined::Illegal(complaint),
        CheckError::Undecided(Error::Budget) => Declined::Budget(name),
        CheckError::Undecided(error) => Declined::Unsupported(name, error),
    })
}

/// Transforms a SCoP, or says why not.
pub fn optimize(scop: &Scop, options: &Options, machine: &Machine) -> Result<Optimized, Declined> {
    let passes = options.passes.clone().unwrap_or_else(|| default_passes(options.granularity));
    let schedules = passes.contains(&Pass::Schedule);
    let weighs_gain = !options.process_unprofitable;

    let mut original = scop.clone();
    if schedules && weighs_gain {
        stage("normalizing", || normalize::assume_loops_run(&mut original))?;
    }
    stage("normalizing", || {
        normalize::tidy_domains(&mut original).and_then(|()| normalize::rebase_counters(&mut original))
    })?;
    tracing::debug!(target: "conure::model", "\n{original}");

    let mut mapped = original.clone();
    for &pass in passes.iter().take_while(|&&pass| pass != Pass::Schedule) {
        if pass == Pass::Prune && weighs_gain {
            stage(pass.name(), || prune(&mapped))?.map_or(Ok(()), Err)?;
        }
        stage(pass.name(), || run(pass, &mut mapped, options))?;
    }
    if schedules {
        stage("splitting borders", || normalize::split_borders(&mut mapped))?;
    }
    tracing::debug!(target: "conure::scalars", "\n{mapped}");

    let (scop, actions, gain) = if schedules {
        let dependences = stage("dependences", || Dependences::compute(&mapped, Precision::Value))?;
        let mut proposal = stage("scheduling", || plan::schedule(&mapped, &dependences, options, machine))?;
        stage("contraction", || contract::contract(&mapped, &dependences, &mut proposal.scheduled))?;
        tracing::debug!(target: "conure::schedule", "gain {:.2}\n{}", proposal.gain, proposal.scheduled.scop);
        if weighs_gain && proposal.gain < MIN_GAIN {
            return Err(Declined::NoGain(proposal.gain));
        }
        stage("checking the order", || check::check_schedule(&mapped, &dependences, &proposal.scheduled))?;
        let mut scop = proposal.scheduled.scop;
        if weighs_gain {
            stage("guarding sizes", || scop.require(&proposal.worthwhile, AssumptionKind::Profitable))?;
        }
        (scop, proposal.actions, proposal.gain)
    } else {
        (mapped.clone(), Vec::new(), 1.0)
    };
    stage("checking values", || check::check_values(&original, &mapped))?;
    let code = stage("generating loops", || scop.program())?;
    Ok(Optimized { scop, code, actions, gain })
}

/// Runs a pass that keeps the loops. Returns how much it changed.
fn run(pass: Pass, scop: &mut Scop, options: &Options) -> conure_polyhedra::Result<usize> {
    match pass {
        Pass::Split => scalars::split_statements(scop, options.granularity),
        Pass::Simplify => scalars::simplify(scop),
        Pass::Forward => scalars::forward(scop),
        Pass::Delicm => scalars::delicm(scop),
        Pass::Dce => scalars::dce(scop),
        Pass::Expand => scalars::expand(scop, options.expansion),
        Pass::Prune | Pass::Schedule => Ok(0),
    }
}
