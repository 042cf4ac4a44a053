//! Follows the forecasts to a choice: zero for the original, or else the number of a version.

use super::formula::Guard;
use crate::ffi::{Block, Builder, Value};
use crate::lower::CACHE_LINE;
use crate::lower::function::Function;
use crate::lower::options::Dispatching;
use conure_runtime::{CALL_WORDS, DISPATCH_WORDS, MOST_CHOICES, MOST_SIZES, RATE_BITS};
use conure_scop_model::guard::{Forecast, Forecasts, Formula, Ranges};
use conure_scop_model::op::IntCompare;

/// The words of the runtime's `struct call` that its caller fills in.
const IS_TIMED: usize = 0;
const FORECAST: usize = 1;
const WORK: usize = 2;
const SIZES: usize = 3;
const MOST_RATE: f64 = ((1 << 30) - 1) as f64;

/// How a nest's choice is made.
#[derive(Clone, Copy)]
pub enum Policy<'a> {
    /// The first version whose own tests pass runs.
    InOrder,
    Static(&'a Forecasts),
    Learning(&'a Forecasts),
    Rotating,
}

impl<'a> Policy<'a> {
    /// The nearest to what is `wanted`. A function that `has_runtime` can keep state, and time its loops.
    pub fn new(forecasts: Option<&'a Forecasts>, wanted: Dispatching, has_runtime: bool) -> Policy<'a> {
        let Some(forecasts) = forecasts else { return Policy::InOrder };
        let has_rivals = forecasts.ranges.leaves().iter().any(|(_, forecast)| forecast.has_rivals());
        match wanted {
            _ if !has_runtime || !forecasts.are_interchangeable => Policy::Static(forecasts),
            Dispatching::Learning if has_rivals => Policy::Learning(forecasts),
            Dispatching::Learning | Dispatching::Static => Policy::Static(forecasts),
            Dispatching::Rotating => Policy::Rotating,
        }
    }

    /// Those that it follows.
    pub fn forecasts(self) -> Option<&'a Forecasts> {
        match self {
            Policy::Static(forecasts) | Policy::Learning(forecasts) => Some(forecasts),
            Policy::InOrder | Policy::Rotating => None,
        }
    }
}

/// The runtime's `struct dispatch` of a nest, and the `struct call` of one run.
#[derive(Clone, Copy)]
pub struct Learner {
    pub state: Value,
    pub call: Value,
}

fn add_state(b: &Builder) -> Value {
    b.add_global("conure.dispatch", b.int(64).array_of(DISPATCH_WORDS).zero()).aligned(CACHE_LINE)
}

impl Learner {
    /// Adds the state of a nest, and room for a call in `f`.
    pub fn new(f: &Function) -> Learner {
        Learner { state: add_state(&f.b), call: f.alloca(f.b.int(64).array_of(CALL_WORDS)) }
    }

    pub fn stop_timing(self, b: &Builder) {
        self.set(b, IS_TIMED, b.i64(0));
    }

    fn set(self, b: &Builder, word: usize, value: Value) {
        b.store(value, b.offset(self.call, b.i64(8 * word as i64)));
    }

    /// Ends a call after its new loops.
    pub fn finish(self, f: &Function) {
        self.if_timed(f, "dispatch_finish")
    }

    /// Leaves a call to the original loops, which [`resume`] follows.
    fn defer(self, f: &Function) {
        self.if_timed(f, "dispatch_defer")
    }

    fn if_timed(self, f: &Function, name: &str) {
        let [timed, next] = [f.block(), f.block()];
        f.b.branch_rarely(f.b.is_nonzero(f.b.load(f.b.int(64), self.call)), timed, next);
        f.b.move_to_end(timed);
        f.call_runtime(name, f.b.void(), &[self.state, self.call]);
        f.b.jump(next);
        f.b.move_to_end(next);
    }
}

/// Ends the current block with the end of any call that the nest with this `state` has deferred, and goes on to `next`.
pub fn resume(b: &Builder, state: Value, next: Block) {
    let deferred = b.add_block(next.function());
    b.branch_rarely(b.is_nonzero(b.load(b.int(64), state).unordered()), deferred, next);
    b.move_to_end(deferred);
    b.keep_registers(b.call_library(&crate::runtime::symbol("dispatch_resume"), b.void(), &[state], None));
    b.jump(next);
}

/// Emits the choice among so many versions and the original, unless the policy leaves it to the versions' own tests.
pub(super) fn choose(guard: &mut Guard, policy: Policy, versions: usize, learner: Option<Learner>) -> Option<Value> {
    let (f, b) = (guard.f, &guard.f.b);
    if let Policy::Rotating = policy {
        return Some(f.call_runtime("dispatch_rotate", b.int(64), &[add_state(b), b.i64(versions as i64 + 1)]));
    }
    let (forecasts, mut leaves, join) = (policy.forecasts()?, Vec::new(), f.block());
    descend(guard, &forecasts.ranges, &mut leaves);
    let Some(learner) = learner else {
        let first = |(block, forecast): (Block, &Forecast)| (block, b.i64(forecast.first as i64));
        return Some(merge(b, &leaves.into_iter().map(first).collect::<Vec<_>>(), join));
    };
    // A call that is left to the original untimed touches no memory here, so it can leave before any register is saved.
    let (mut choices, mut open) = (Vec::new(), Vec::new());
    for (block, forecast) in leaves {
        b.move_to_end(block);
        if forecast.has_rivals() {
            let (work, [short, long]) = (guard.number(&forecasts.work), [f.block(), f.block()]);
            guard.test_any_overflows();
            b.branch(b.icmp(IntCompare::Slt, work, b.i64(forecasts.least_timed_work)), short, long);
            open.push((long, constant(f, forecast)));
            b.move_to_end(short);
        }
        if forecast.first == 0 && guard.probes().is_none() {
            b.jump(guard.decline);
        } else {
            learner.stop_timing(b);
            choices.push((b.current(), b.i64(forecast.first as i64)));
        }
    }
    learner.set(b, FORECAST, merge(b, &open, f.block()));
    learner.stop_timing(b);
    learner.set(b, WORK, guard.number(&forecasts.work));
    for index in 0..MOST_SIZES {
        learner.set(b, SIZES + index, guard.number(forecasts.sizes.get(index).unwrap_or(&Formula::Constant(0))));
    }
    guard.test_any_overflows();
    let choice = f.call_runtime("dispatch_choose", b.int(64), &[learner.state, learner.call]);
    choices.push((b.current(), choice));
    guard.decline = guard.decline_after(|| learner.defer(f));
    Some(merge(b, &choices, join))
}

/// Emits the tests of a tree, and notes the block in which each range is reached.
fn descend<'r>(guard: &mut Guard, ranges: &'r Ranges, leaves: &mut Vec<(Block, &'r Forecast)>) {
    let (f, b) = (guard.f, &guard.f.b);
    match ranges {
        Ranges::One(forecast) => leaves.push((b.current(), forecast)),
        Ranges::Split(test, sides) => {
            let (holds, blocks) = (guard.truth(test), [f.block(), f.block()]);
            guard.test_any_overflows();
            b.branch(holds, blocks[0], blocks[1]);
            for (side, block) in sides.iter().zip(blocks) {
                b.move_to_end(block);
                descend(guard, side, leaves);
            }
        }
    }
}

/// Ends each block with a jump to `join`, and returns the value that comes from there.
fn merge(b: &Builder, values: &[(Block, Value)], join: Block) -> Value {
    for &(block, _) in values {
        b.move_to_end(block);
        b.jump(join);
    }
    b.move_to_end(join);
    let merged = b.phi(values[0].1.ty());
    values.iter().for_each(|&(block, value)| merged.add_incoming(value, block));
    merged
}

/// The address of a `struct forecast`.
fn constant(f: &Function, forecast: &Forecast) -> Value {
    let rate = |choice: usize| match forecast.rates.get(choice) {
        Some(Some(rate)) => (rate * f64::from(1 << RATE_BITS)).clamp(1.0, MOST_RATE) as i64,
        _ => 0,
    };
    let [first, stand_in] = [forecast.first, forecast.stand_in.unwrap_or(0)].map(|choice| choice as i64);
    let words: Vec<i64> = [first]
        .into_iter()
        .chain((0..MOST_CHOICES).map(rate))
        .chain([forecast.stand_in.is_some().into(), stand_in])
        .collect();
    f.b.add_table("conure.forecast", &words)
}
