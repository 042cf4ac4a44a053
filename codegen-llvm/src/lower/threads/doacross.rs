//! Doacross loops, whose iterations the runtime hands out in order, each to follow the one before through the stages.

use super::work;
use crate::ffi::Value;
use crate::lower::error::Result;
use crate::lower::loops::Loops;
use crate::lower::scalar::Evaluator;
use crate::lower::scalar::arithmetic::all;
use conure_scop_model::op::IntCompare;
use conure_scop_model::program::{Code, For};
use conure_scop_model::{LoopId, LoopKind, Scop};

/// An iteration needs this fraction of the loop's least work to make up for moving data between cores.
const ITERATION_SHARE: u32 = 8;

/// Whether each statement with stages still lies in their loop. The loop AST drops a loop of one iteration.
fn has_all_stages(scop: &Scop, code: &Code) -> bool {
    let is_stages = |id: LoopId| matches!(scop.loops[id].kind, LoopKind::Stages { .. });
    let is_free = |index: usize| !scop.statements[index].loops.iter().copied().any(is_stages);
    match code {
        Code::Block(codes) => codes.iter().all(|code| has_all_stages(scop, code)),
        Code::If(_, then, otherwise) => has_all_stages(scop, then) && has_all_stages(scop, otherwise),
        Code::For(header) => is_stages(header.id) || has_all_stages(scop, &header.body),
        Code::Run(statement, _) => is_free(*statement),
        Code::Tile(tile, _) => tile.parts.iter().all(|part| is_free(part.statement)),
    }
}

/// Whether iterations with this body are long enough for threads, and most of one can run beside the next.
pub(super) fn iterations_overlap(eval: Evaluator, body: &Code, counters: &[Value], min_work: u32) -> Result<Value> {
    let (b, work) = (&eval.f.b, work::total(eval, body, counters)?);
    let is_long = b.icmp(IntCompare::Sge, work, b.i64((min_work / ITERATION_SHARE).into()));
    let leads = b.i64(if min_work == 0 { 0 } else { 2 });
    let overlaps = b.icmp(IntCompare::Sge, work, b.mul(work::lead(eval, body, counters)?, leads));
    Ok(all(b, [b.bool(has_all_stages(eval.scop(), body)), is_long, overlaps]))
}

/// Runs the iterations that `member` claims of a loop that starts at `lower`. `work` is that of one iteration.
pub(super) fn run(
    eval: Evaluator,
    member: Value,
    header: &For,
    lower: Value,
    work: Value,
    counters: &[Value],
) -> Result {
    let (f, b) = (eval.f, &eval.f.b);
    f.call_runtime("doacross_start", b.void(), &[member, work]);
    let claim = || {
        let iteration = f.call_runtime("doacross_next", b.int(64), &[member]);
        (b.icmp(IntCompare::Sge, iteration, b.i64(0)), iteration)
    };
    // Waits until the earlier iterations have passed `stage` and `gap` more.
    let enter_stage = |stage: Value, gap: u32| {
        f.call_runtime("doacross_enter_stage", b.void(), &[member, stage, b.i64(gap.into())]);
    };
    f.repeat(claim, |iteration| {
        let counter = b.add(lower, b.mul(iteration, b.i64(header.step)));
        Loops::in_doacross(eval, &enter_stage).code(&header.body, &eval.with_counter(counters, header, counter))
    })
}
