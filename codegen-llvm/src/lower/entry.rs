//! The entry function: guard, dispatch, allocation, the call of the loops, and the outputs.

use super::device::{self, Device};
use super::environment::Environment;
use super::error::Result;
use super::function::{Function, types_of};
use super::guard::{self, Accepted, Counters, Dispatch, Learner, Policy, Probes, version_role};
use super::scalar::{Evaluator, errno};
use super::stack::accessed_arrays;
use super::threads;
use super::unit::Unit;
use super::verify::Check;
use crate::ffi::{Builder, Ty, Value};
use crate::probe::Roles;
use conure_runtime::MOST_SIZES;
use conure_scop_model::device::Offload;
use conure_scop_model::guard::Step;
use conure_scop_model::ir::ValueId;
use conure_scop_model::op::IntCompare;
use conure_scop_model::program::Code;
use indexmap::IndexMap;

/// What the original needs to know of an entry function.
pub(super) struct Entry {
    pub function: Value,
    /// The values of the original that it takes.
    pub inputs: Vec<Value>,
    /// The function to call at exit, if it counts its runs.
    pub report: Option<Value>,
    /// Those of its probes, if it has any.
    pub roles: Option<Roles>,
    /// The runtime's `struct dispatch`, if it learns. The original must then resume the calls that it defers.
    pub learnt: Option<Value>,
}

/// One version of the loops, with the tests that choose it.
pub(super) struct Choice<'a> {
    pub unit: &'a Unit<'a>,
    pub tests: &'a [Step],
    pub code: &'a Code,
    /// Set if it is for a GPU, with the unit for the offload's own SCoP.
    pub offload: Option<(&'a Offload, &'a Unit<'a>)>,
    /// Set if the nest gets probes.
    pub check: Option<&'a Check>,
}

/// Unless it `joins_original`, it is for a function that holds no loops.
pub(super) fn emit(choices: &[Choice], dispatch: Dispatch, joins_original: bool, b: Builder) -> Result<Entry> {
    let unit = choices[0].unit;
    let passed: Vec<Value> = inputs(unit).into_values().filter(|value| !value.is_literal()).collect();
    let outputs = unit.scop.outputs.iter().map(|output| unit.ty(&b, unit.scop.arrays[output.scalar].element));
    let result = b.struct_of(&[b.int(1)].into_iter().chain(outputs).collect::<Vec<_>>());
    let parameters = types_of(&passed);
    let f = &Function::new(unit, b, "", result, &parameters);
    f.b.add_attribute(f.llvm, "alwaysinline");
    let in_full = |inside: &Function, first: usize| {
        let learner = matches!(dispatch.policy, Policy::Learning(_)).then(|| Learner::new(inside));
        let counters = choose_and_run(inside, &received(inside, first), choices, dispatch, learner, result)?;
        Result::Ok((counters, learner.map(|learner| learner.state)))
    };
    let Some(forecasts) = dispatch.policy.forecasts().filter(|_| joins_original) else {
        return in_full(f, 0).map(|(counters, learnt)| Entry::new(f, passed, counters, learnt));
    };

    // Only the test for small calls joins the original, whose registers the rest would take.
    let unused = f.b.unused_argument_registers();
    let apart = &f.start_apart(".dispatch", result, &[types_of(&unused), parameters].concat());
    let (counters, learnt) = in_full(apart, unused.len())?;
    apart.leave_unvectorized();
    let [large, decline] = [f.block(), f.block()];
    let work = guard::screened_work(f, &received(f, 0), dispatch.screen, forecasts, decline)?;
    f.b.branch_rarely(f.b.icmp(IntCompare::Sge, work, f.b.i64(forecasts.least_work)), large, decline);
    f.b.move_to_end(large);
    let call_apart = || {
        let returned = f.b.call(apart.llvm, &[unused.clone(), f.llvm.arguments()].concat());
        f.b.keep_registers(returned);
        returned
    };
    f.b.ret(Some(call_apart()));
    f.b.move_to_end(decline);
    if let Some(counters) = &counters {
        let [in_full, briefly] = [f.block(), f.block()];
        f.b.branch_rarely(counters.count_short_call(f), in_full, briefly);
        f.b.move_to_end(in_full);
        f.b.ret(Some(call_apart()));
        f.b.move_to_end(briefly);
    }
    f.b.ret(Some(result.zero()));
    Ok(Entry::new(f, passed, counters, learnt))
}

impl Entry {
    fn new(f: &Function, inputs: Vec<Value>, counters: Option<Counters>, learnt: Option<Value>) -> Entry {
        let report = counters.as_ref().map(|counters| counters.report);
        Entry {
            function: f.llvm,
            inputs,
            report,
            roles: counters.and_then(|counters| Some(counters.probes?.roles)),
            learnt,
        }
    }
}

fn inputs(unit: &Unit) -> IndexMap<ValueId, Value> {
    unit.scop.guard.inputs().map(|input| (input, unit.lifted.values[input])).collect()
}

/// The original's values as a function sees them that is passed all but the literals, from its `first` parameter on.
pub(super) fn received(f: &Function, first: usize) -> IndexMap<ValueId, Value> {
    let mut inputs = inputs(f.unit);
    for (index, value) in inputs.values_mut().filter(|value| !value.is_literal()).enumerate() {
        *value = f.llvm.parameter(first + index);
    }
    inputs
}

/// Emits the guard, the dispatch and the call of each version. Returns what counts its runs, if anything does.
fn choose_and_run(
    f: &Function,
    inputs: &IndexMap<ValueId, Value>,
    choices: &[Choice],
    dispatch: Dispatch,
    learner: Option<Learner>,
    result: Ty,
) -> Result<Option<Counters>> {
    let (b, sizes) = (&f.b, dispatch.policy.forecasts().map(|forecasts| forecasts.sizes.len().min(MOST_SIZES)));
    let steps = f.unit.scop.guard.steps.iter().chain(choices.iter().flat_map(|choice| choice.tests));
    let roles = choices.iter().enumerate().map(|(index, choice)| {
        Some([vec![version_role(choice.unit.scop, index)], choice.check?.roles(choice.unit.scop)].concat())
    });
    let roles = roles.collect::<Option<Vec<_>>>().map(|roles| roles.concat());
    let counters = f
        .unit
        .options
        .instrument
        .then(|| Counters::new(f, steps, learner.zip(sizes), roles, result.zero()))
        .transpose()?;
    let probes = counters.as_ref().and_then(|counters| counters.probes.as_ref());
    let decline = f.block();
    let (shared, number) = guard::emit(f, inputs, dispatch, learner, decline, counters.as_ref())?;
    for (index, choice) in choices.iter().enumerate() {
        let next = if index + 1 < choices.len() { f.block() } else { shared.decline };
        if let Some(number) = number.filter(|_| choices.len() > 1) {
            let taken = f.block();
            b.branch(b.icmp(IntCompare::Eq, number, b.i64(index as i64 + 1)), taken, next);
            b.move_to_end(taken);
        }
        let version = &f.continued_for(choice.unit);
        let mut chosen = guard::choose(version, inputs, &shared, choice.tests, next, counters.as_ref())?;
        tracing::debug!(target: "conure::budget", starts = %"lowering");
        let start = counters.as_ref().map(|_| Counters::start(version));
        let version = &version.continued_for(choice.offload.map_or(choice.unit, |(_, unit)| unit));
        if let Some((offload, unit)) = choice.offload {
            let (device, weighing) = (Device::new(version, unit, offload)?, (dispatch.policy.forecasts(), learner));
            chosen = guard::run_device(version, &device, chosen, weighing, counters.as_ref())?;
        }
        let loops = |f: &Function, environment| run_loops(f, environment, choice, result);
        // By these names a profiler tells the versions apart.
        let role = if index == 0 { ".loops".to_owned() } else { format!(".version{}", index + 1) };
        let run = || chosen.environment.outline(version, &role, result, loops);
        let returned = match probes.zip(choice.check) {
            Some((probes, check)) => run_probed(version, &chosen, (probes, index), check, run)?,
            None => run()?,
        };
        chosen.release(version);
        learner.into_iter().for_each(|learner| learner.finish(version));
        if let Some((counters, start)) = counters.as_ref().zip(start) {
            counters.count_run(version, start);
        }
        version.b.ret(Some(version.b.with_field(returned, 0, b.bool(true))));
        b.move_to_end(next);
    }

    b.move_to_end(decline);
    if let Some(counters) = &counters {
        counters.count_decline(f);
    }
    b.ret(Some(result.zero()));
    Ok(counters)
}

/// Runs the version at `index`. If the program verifies it, its stores are undone, and the entry declines with its outputs.
fn run_probed(
    f: &Function,
    chosen: &Accepted,
    (probes, index): (&Probes, usize),
    check: &Check,
    run: impl FnOnce() -> Result<Value>,
) -> Result<Value> {
    let is_checked = check.begin(f, &chosen.environment, probes)?;
    let returned = probes.in_version(f, index, run)?;
    let [undo, done] = [f.block(), f.block()];
    f.b.branch_rarely(is_checked, undo, done);
    f.b.move_to_end(undo);
    f.call_runtime("verify_undo", f.b.void(), &[]);
    chosen.release(f);
    f.b.ret(Some(returned));
    f.b.move_to_end(done);
    Ok(returned)
}

/// Emits the SCoP's loops. Returns a `result` with the outputs filled in.
fn run_loops(f: &Function, mut environment: Environment, choice: &Choice, result: Ty) -> Result<Value> {
    let scop = f.unit.scop;
    let mut used = if choice.offload.is_some() { Default::default() } else { accessed_arrays(scop) };
    used.extend(scop.outputs.iter().map(|output| output.scalar));
    for id in used {
        environment.reserve(f, id);
    }
    errno::keeping_last_error(f, &mut environment, |environment| match choice.offload {
        Some((offload, _)) => device::run(Evaluator { f, environment }, &offload.copy_out),
        None => threads::emit(Evaluator { f, environment }, choice.code),
    })?;
    let mut returned = result.zero();
    for (index, output) in scop.outputs.iter().enumerate() {
        let value = f.b.load(f.ty(scop.arrays[output.scalar].element), environment.slots[&output.scalar]);
        returned = f.b.with_field(returned, index + 1, value);
    }
    Ok(returned)
}
