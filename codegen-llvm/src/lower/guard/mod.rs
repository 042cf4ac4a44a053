//! The steps of the guard and of the dispatch. Each failed test, and each overflow, leaves for the block that declines.
//!
//! Scratch memory is taken here too, before the first store. If that fails, the original runs.

mod device;
mod dispatch;
mod formula;
mod inspect;
mod instrument;
mod probes;
mod scratch;
mod tables;

pub(super) use device::run as run_device;
pub(super) use dispatch::{Learner, Policy, resume};
pub(super) use instrument::Counters;
pub(super) use probes::{Probes, version_role};

use super::environment::Environment;
use super::error::{LowerError, Result, Unsupported};
use super::function::Function;
use super::fusion::hides_freeze;
use super::scalar::errno;
use super::scalar::operation::{apply, with_bits};
use crate::ffi::{Block, Value};
use crate::lift::Lifted;
use conure_polyhedra::budget;
use conure_scop_model::guard::{Assumption, AssumptionKind, Definition, Forecasts, Formula, InvariantId, Step, Unsafe};
use conure_scop_model::ir::ValueId;
use conure_scop_model::op::IntCompare;
use conure_scop_model::{Scop, Site};
use formula::Guard;
use indexmap::IndexMap;

/// The steps that the checker may take. It has accepted the same guard, but for the passes' tests, with fewer.
const CHECK_BUDGET: u64 = 20_000_000;
/// What a choice of the original counts against.
const PAYS: Assumption = Assumption { kind: AssumptionKind::Profitable, location: None };

const HAS_LEVEL: Assumption = Assumption { kind: AssumptionKind::Processor, location: None };
const HAS_DEVICE: Assumption = Assumption { kind: AssumptionKind::Device, location: None };

/// Proves the guard safe in its final form.
pub(super) fn check(lifted: &Lifted, scop: &Scop, site: &Site) -> Result {
    match budget::with(CHECK_BUDGET, || conure_scop_model::guard::check(&lifted.function, site, scop)) {
        Err(Unsafe::Undecided(_)) => Err(Unsupported::LargeGuard.into()),
        verdict => verdict.map_err(LowerError::UnsafeGuard),
    }
}

/// What is known and taken once tests have passed.
pub(super) struct Accepted {
    pub environment: Environment,
    /// Where to go to give up now.
    pub decline: Block,
    /// The scratch memory that they took.
    blocks: Vec<Value>,
    /// The state of the caller, if they took the device.
    caller: Option<Value>,
}

impl Accepted {
    /// Gives the device and the scratch memory back.
    pub fn release(&self, f: &Function) {
        self.caller.into_iter().for_each(|caller| device::release(f, caller));
        for &block in &self.blocks {
            scratch::give(f, block);
        }
    }
}

/// How the choice among a nest's versions is made, and after how many steps of the guard.
#[derive(Clone, Copy)]
pub(super) struct Dispatch<'a> {
    pub policy: Policy<'a>,
    pub versions: usize,
    pub position: usize,
    /// The steps after which small calls have left.
    pub screen: usize,
}

/// Emits the steps that all versions share. `inputs` are the values from the original, as `f` sees them. Also returns the
/// number of the version that is chosen, if one is.
pub(super) fn emit(
    f: &Function,
    inputs: &IndexMap<ValueId, Value>,
    dispatch: Dispatch,
    learner: Option<Learner>,
    decline: Block,
    counters: Option<&Counters>,
) -> Result<(Accepted, Option<Value>)> {
    let mut guard = Guard::new(f, decline, counters);
    let (before, after) = f.unit.scop.guard.steps.split_at(dispatch.position);
    emit_steps(&mut guard, inputs, before)?;
    guard.blame(Some(&PAYS));
    let choice = dispatch::choose(&mut guard, dispatch.policy, dispatch.versions, learner);
    // Where the original would run, there is still a version to verify.
    let verifies = || f.call_runtime("profile_verifies", f.b.int(64), &[]);
    let is_probed = guard.probes().is_some();
    let choice = choice.map(|it| if is_probed { f.b.select(f.b.is_nonzero(it), it, verifies()) } else { it });
    choice.into_iter().for_each(|choice| guard.require(f.b.is_nonzero(choice)));
    if let Some(level) = f.unit.options.level {
        guard.blame(Some(&HAS_LEVEL));
        let found = f.call_runtime("processor_level", f.b.int(64), &[]);
        guard.require(f.b.icmp(IntCompare::Sge, found, f.b.i64(level as i64)));
    }
    emit_steps(&mut guard, inputs, after)?;
    Ok((
        Accepted { environment: guard.environment, decline: guard.decline, blocks: guard.blocks, caller: None },
        choice,
    ))
}

/// Emits only the first `steps`, of which the last is the test for small calls. Returns their work instead of testing it. That may
/// have overflowed, so the guard must test it again.
pub(super) fn screened_work(
    f: &Function,
    inputs: &IndexMap<ValueId, Value>,
    steps: usize,
    forecasts: &Forecasts,
    decline: Block,
) -> Result<Value> {
    let mut guard = Guard::new(f, decline, None);
    emit_steps(&mut guard, inputs, &f.unit.scop.guard.steps[..steps - 1])?;
    let work = guard.number(&forecasts.work);
    guard.blocks.into_iter().for_each(|block| scratch::give(f, block));
    Ok(work)
}

/// Emits the `tests` that choose the version of `f` after the `shared` steps, and takes its scratch arrays.
pub(super) fn choose(
    f: &Function,
    inputs: &IndexMap<ValueId, Value>,
    shared: &Accepted,
    tests: &[Step],
    otherwise: Block,
    counters: Option<&Counters>,
) -> Result<Accepted> {
    let mut guard = Guard::new(f, otherwise, counters);
    (guard.environment, guard.blocks) = (shared.environment.clone(), shared.blocks.clone());
    if !tests.is_empty() {
        emit_steps(&mut guard, inputs, tests)?;
    }
    // Those of kernels lie on the device.
    if !f.unit.scop.is_on_gpu() {
        scratch::take_arrays(&mut guard)?;
    }
    Ok(Accepted { environment: guard.environment, decline: guard.decline, blocks: guard.blocks, caller: None })
}

fn emit_steps(guard: &mut Guard, inputs: &IndexMap<ValueId, Value>, steps: &[Step]) -> Result {
    let f = guard.f;
    for step in steps {
        guard.blame(step.assumption());
        match step {
            Step::Define(id, definition) => {
                let value = define(guard, inputs, *id, definition)?;
                guard.environment.invariants.insert(*id, value);
                guard.probes().into_iter().for_each(|probes| probes.define(f, *id, value));
            }
            // Only small sizes feel the guard. As the usual case, they leave by a separate branch, and
            // their loops get the registers.
            Step::Require(formula, Assumption { kind: AssumptionKind::Profitable, .. }) => {
                let (is_large, next) = (guard.truth(formula), f.block());
                f.b.branch_rarely(is_large, next, guard.decline);
                f.b.move_to_end(next);
                guard.test_any_overflows();
            }
            Step::Require(formula, _) => guard.require_formula(formula),
            Step::Walk(walk) => tables::walk(guard, &walk.course, &walk.probes)?,
            Step::Scan(scan, _) => tables::scan(guard, scan)?,
            Step::Separate(rows, _) => tables::separate(guard, rows)?,
            Step::Inspect(inspection, _) => {
                guard.test_overflows();
                guard.require(inspect::all_pass(guard.eval(), inspection)?);
            }
        }
    }
    guard.test_overflows();
    guard.blame(None);
    Ok(())
}

fn define(
    guard: &mut Guard,
    inputs: &IndexMap<ValueId, Value>,
    id: InvariantId,
    definition: &Definition,
) -> Result<Value> {
    let (f, types) = (guard.f, &guard.f.unit.scop.guard.invariants);
    let value = match definition {
        Definition::Input(input) => match f.unit.moved_bytes(*input) {
            Some(bytes) => return scratch::buffer(guard, f.b.i64(bytes as i64)),
            None if hides_freeze(f.unit.lifted, *input) => f.pinned(inputs[input]),
            None => inputs[input],
        },
        Definition::Exact(formula) => return with_bits(f, guard.number(formula), types[id]),
        Definition::Buffer(bytes) => {
            let bytes = guard.number(bytes);
            return scratch::buffer(guard, bytes);
        }
        Definition::Table { first, last, offset } => return tables::fill(guard, *first, last, offset),
        Definition::Errno => return errno::location(f),
        Definition::Extreme { column, rows, is_greatest } => return tables::extreme(guard, column, rows, *is_greatest),
        Definition::Apply { op, flags, operands, when } => {
            let may_raise = op.may_raise(operands.iter().map(|&id| types[id]));
            let operands: Vec<Value> = operands.iter().map(|&id| guard.eval().invariant(id)).collect();
            compute_when(guard, when, op.is_speculatable() && !may_raise, || {
                let pin = |&operand: &Value| if may_raise { f.pinned(operand) } else { operand };
                apply(f, *op, *flags, types[id], &operands.iter().map(pin).collect::<Vec<_>>(), None)
            })?
        }
        Definition::Load { pointer, align, when } => {
            let pointer = guard.eval().invariant(*pointer);
            compute_when(guard, when, false, || Ok(f.b.load(f.ty(types[id]), pointer).aligned(*align)))?
        }
    };
    Ok(if value.is_literal() && !value.is_undefined() { value } else { f.b.freeze(value) })
}

/// Computes a value where `when` holds. Unless it is harmless, earlier overflows decline first.
fn compute_when(
    guard: &mut Guard,
    when: &Option<Formula>,
    is_harmless: bool,
    compute: impl FnOnce() -> Result<Value>,
) -> Result<Value> {
    let condition = when.as_ref().map(|when| guard.truth(when));
    if !is_harmless {
        guard.test_any_overflows();
    }
    match condition {
        Some(condition) => guard.f.value_when(condition, compute),
        None => compute(),
    }
}
