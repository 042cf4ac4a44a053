//! Follows the forecasts to a choice: zero for the original, or else the number of a version.

use super::formula::Guard;
use crate::ffi::{Block, Builder, Value};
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
const CACHE_LINE: u32 = 64;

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
    /// Adds the state of a nest.
    pub fn new(b: &Builder, call: Value) -> Learner {
        Learner { state: add_state(b), call }
    }

    /// Begins a call, which is not timed until the runtime says so.
    pub fn begin(self, b: &Builder) {
        self.set(b, IS_TIMED, b.i64(0));
    }

    /// Makes room for a call.
    pub fn reserve_call(b: &Builder) -> Value {
        b.alloca(b.int(64).array_of(CALL_WORDS))
    }

    fn set(self, b: &Builder, word: usize, value: Value) {
        b.store(value, b.offset(self.call, b.i64(8 * word as i64)));
    }

    /// Ends the current block with the end of a call, and goes on to `next`.
    pub fn finish(self, b: &Builder, next: Block) {
        let timed = b.add_block(next.function());
        b.branch_rarely(b.is_nonzero(b.load(b.int(64), self.call)), timed, next);
        b.move_to_end(timed);
        let arguments = [self.state, self.call];
        b.keep_registers(b.call_library(&crate::runtime::symbol("dispatch_finish"), b.void(), &arguments, None));
        b.jump(next);
    }
}

/// Emits the choice among so many versions and the original, unless the policy leaves it to the versions' own tests.
pub(super) fn choose(guard: &mut Guard, policy: Policy, versions: usize, learner: Option<Learner>) -> Option<Value> {
    let (f, b) = (guard.f, &guard.f.b);
    if let Policy::Rotating = policy {
        return Some(f.call_runtime("dispatch_rotate", b.int(64), &[add_state(b), b.i64(versions as i64 + 1)]));
    }
    let (forecasts, mut leaves, join) = (policy.forecasts()?, Vec::new(), f.block());
    descend(guard, &forecasts.ranges, &mut leaves);
    let (open, settled): (Vec<_>, Vec<_>) =
        leaves.into_iter().partition(|(_, forecast)| learner.is_some() && forecast.has_rivals());
    let settled = settled.into_iter().map(|(block, forecast)| (block, b.i64(forecast.first as i64)));
    let mut choices: Vec<(Block, Value)> = settled.collect();
    if let Some(learner) = learner {
        let open: Vec<_> = open.into_iter().map(|(block, forecast)| (block, constant(f, forecast))).collect();
        let (forecast, work) = (merge(b, &open, f.block()), guard.number(&forecasts.work));
        guard.test_any_overflows();
        let [short, long] = [f.block(), f.block()];
        b.branch(b.icmp(IntCompare::Slt, work, b.i64(forecasts.least_timed_work)), short, long);
        b.move_to_end(short);
        choices.push((short, b.load(b.int(64), forecast)));
        b.move_to_end(long);
        learner.set(b, FORECAST, forecast);
        learner.set(b, WORK, work);
        for index in 0..MOST_SIZES {
            learner.set(b, SIZES + index, guard.number(forecasts.sizes.get(index).unwrap_or(&Formula::Constant(0))));
        }
        guard.test_any_overflows();
        let choice = f.call_runtime("dispatch_choose", b.int(64), &[learner.state, learner.call]);
        choices.push((b.current(), choice));
    }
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
    let words: Vec<i64> = [forecast.first as i64].into_iter().chain((0..MOST_CHOICES).map(rate)).collect();
    f.b.add_table("conure.forecast", &words)
}
