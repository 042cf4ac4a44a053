//! Pipelined loops, whose iterations the runtime hands out in order, each to follow the one before through the stages.

use super::Result;
use super::frame::Frame;
use crate::ffi::Value;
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
        _ => false,
    }
}

impl Frame<'_> {
    /// Whether iterations with this body are long enough for threads, and most of one can run beside the next.
    pub fn iterations_overlap(&self, body: &Code, counters: &[Value], min_work: u32) -> Result<Value> {
        let (b, work) = (&self.b, self.work(body, counters)?);
        let is_long = b.icmp(IntCompare::Sge, work, b.i64((min_work / ITERATION_SHARE).into()));
        let overlaps =
            b.icmp(IntCompare::Sge, work, b.mul(self.lead(body, counters)?, b.i64(if min_work == 0 { 0 } else { 2 })));
        Ok(self.all([b.bool(has_all_stages(self.unit.scop, body)), is_long, overlaps]))
    }

    /// Runs this member's iterations of a loop that starts at `lower`. `work` is that of one iteration.
    pub fn pipeline(
        &mut self,
        member: Value,
        header: &For,
        lower: Value,
        work: Value,
        counters: &[Value],
    ) -> Result<()> {
        self.call_runtime("pipeline_start", self.b.void(), &[member, work]);
        let claim = |frame: &Self| {
            let iteration = frame.call_runtime("pipeline_next", frame.b.int(64), &[member]);
            (frame.b.icmp(IntCompare::Sge, iteration, frame.b.i64(0)), iteration)
        };
        self.repeat(claim, |frame, iteration| {
            let counter = frame.b.add(lower, frame.b.mul(iteration, frame.b.i64(header.step)));
            frame.pipelined_member = Some(member);
            frame.code(&header.body, &frame.with_counter(counters, header, counter))?;
            frame.pipelined_member = None;
            Ok(())
        })
    }

    /// Waits until the earlier iterations have passed `stage` and `gap` more. Outside a pipelined loop there are none.
    pub fn enter_stage(&self, stage: Value, gap: u32) {
        if let Some(member) = self.pipelined_member {
            self.call_runtime("pipeline_enter_stage", self.b.void(), &[member, stage, self.b.i64(gap.into())]);
        }
    }
}
