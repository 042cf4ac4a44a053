//! Loops on threads.
//!
//! A whole nest that holds such loops moves into one worker, so a time loop starts its threads once. Every member of
//! the team steps through the sequential loops, and asks the runtime which part of the rest it is to run.

mod doacross;
mod grains;
mod member;
mod work;

pub(super) use member::private_arrays;

use super::environment::Environment;
use super::error::{Result, Unsupported};
use super::function::{Function, types_of};
use super::loops::Loops;
use super::scalar::Evaluator;
use super::scalar::arithmetic::{floor_div, max, min};
use crate::ffi::Value;
use conure_scop_model::op::IntCompare;
use conure_scop_model::program::Code;
use member::Member;

/// Starting threads costs about this many barriers.
const START_COST: i64 = 4;

/// The most threads that a team may have.
pub(super) fn limit(f: &Function) -> Result<Value> {
    if !f.unit.lifted.services.threads {
        return Err(Unsupported::Threads.into());
    }
    let wanted = f.unit.options.threading.count.map_or(0, |count| count.max(1));
    Ok(f.call_runtime("team_limit", f.b.int(64), &[f.b.i64(wanted.into())]))
}

/// Emits a SCoP's program, with a team for each outermost loop that holds loops on threads.
pub(super) fn emit(eval: Evaluator, code: &Code) -> Result {
    match (code, work::threshold(eval.scop(), code)) {
        (Code::Block(codes), _) => codes.iter().try_for_each(|code| emit(eval, code)),
        (Code::If(condition, then, otherwise), _) => {
            eval.f.if_else(eval.condition(condition, &[])?, |holds| emit(eval, if holds { then } else { otherwise }))
        }
        (Code::For(_), Some(min_work)) => on_team(eval, code, min_work),
        (Code::For(_), None) | (Code::Run(..) | Code::Tile(..), _) => Loops::new(eval).part(code, &[]),
    }
}

/// Runs an outermost loop in a team of threads, or on this thread alone if it has little work.
fn on_team(eval: Evaluator, code: &Code, min_work: u32) -> Result {
    let (f, b) = (eval.f, &eval.f.b);
    let has_work = b.icmp(IntCompare::Sge, work::total(eval, code, &[])?, b.i64(START_COST * i64::from(min_work)));
    let limit = eval.environment.thread_limit.expect("the guard finds the limit for a SCoP with threads");
    let size = b.select(has_work, team_size(eval, code, limit, min_work)?, b.i64(1));
    let environment = Environment { thread_limit: None, ..eval.environment.clone() };
    let captures = environment.captures();
    let layout = b.struct_of(&types_of(&captures));
    let shared = f.alloca(layout);
    for (index, &value) in captures.iter().enumerate() {
        b.store(value, b.field_address(layout, shared, index));
    }
    f.call_runtime("team_run", b.void(), &[size, worker(f, &environment, code)?, shared]);
    Ok(())
}

/// As many threads as the largest loop has work for, since each makes all barriers dearer. `min_work` is what pays for two.
fn team_size(eval: Evaluator, code: &Code, limit: Value, min_work: u32) -> Result<Value> {
    let (b, each @ 1..) = (&eval.f.b, min_work / 2) else { return Ok(limit) };
    let served = floor_div(b, work::largest_on_threads(eval, code, &[])?, each.into());
    Ok(min(b, [limit, max(b, [served, b.i64(2)])]))
}

/// Emits the function that each member runs. It finds the captures of `environment` in the struct that it is given.
fn worker(caller: &Function, environment: &Environment, code: &Code) -> Result<Value> {
    let b = &caller.b;
    let f = &caller.start_another(".worker", b.void(), &[b.pointer(), b.int(64), b.pointer()]);
    let [state, number, shared] = [0, 1, 2].map(|index| f.llvm.parameter(index));
    let types = types_of(&environment.captures());
    let layout = b.struct_of(&types);
    let environment = &environment.received(|index| f.b.load(types[index], f.b.field_address(layout, shared, index)));
    Member { eval: Evaluator { f, environment }, state, number }.code(code, &[])?;
    Ok(f.finish(None))
}
