//! Pipelined loops: the threads take the iterations in turn, and each follows the one before through the stages.
//!
//! A thread shows a stage once all earlier stages are done, in its iteration and in all before it. So each
//! needs to watch only its predecessor.

use super::Result;
use super::frame::Frame;
use super::team::{FINISHED, Run, STAGE, Team};
use crate::ffi::Value;
use conure_scop_model::op::IntCompare;
use conure_scop_model::program::Code;
use conure_scop_model::{LoopId, LoopKind, Scop};

/// One iteration of a pipelined loop.
#[derive(Clone, Copy)]
pub(super) struct Leg {
    /// The addresses of this thread's stage, and of its predecessor's stage and finished iterations.
    own_stage: Value,
    stage: Value,
    finished: Value,
    /// What the last reads once the iteration before is finished.
    awaited: Value,
}

/// Whether each statement with stages still lies in their loop. The loop AST drops a loop of one iteration.
pub(super) fn has_all_stages(scop: &Scop, code: &Code) -> bool {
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
    pub fn pipeline(
        &mut self,
        team: Team,
        Run { header, lower, trips, pays, .. }: Run,
        counters: &[Value],
    ) -> Result<()> {
        let b = &self.b;
        let (is_first, size) = (b.icmp(IntCompare::Eq, team.thread, b.i64(0)), b.select(pays, team.size, b.i64(1)));
        let predecessor = b.sub(b.select(is_first, size, team.thread), b.i64(1));
        let last_turn = b.sub(b.udiv(b.sub(b.add(trips, size), b.add(team.thread, b.i64(1))), size), b.i64(1));
        let turns = (b.i64(0), b.select(b.or(pays, is_first), last_turn, b.i64(-1)));
        let piped = b.load(b.int(64), team.piped);
        b.store(b.add(piped, trips), team.piped);
        self.count(turns, 1, LoopKind::Cold, |frame, turn| {
            let b = &frame.b;
            let iteration = b.add(b.mul(turn, size), team.thread);
            let follows = b.and(pays, b.icmp(IntCompare::Sgt, iteration, b.i64(0)));
            let leg = Leg {
                own_stage: frame.own(team.lines, team.thread, STAGE),
                stage: frame.own(team.lines, predecessor, STAGE),
                finished: frame.own(team.lines, predecessor, FINISHED),
                awaited: b.select(follows, b.add(piped, iteration), b.i64(0)),
            };
            let counter = b.add(lower, b.mul(iteration, b.i64(header.step)));
            frame.leg = Some(leg);
            frame.code(&header.body, &frame.with_counter(counters, header, counter))?;
            frame.leg = None;

            frame.wait_until(|frame| frame.has_finished(leg));
            let b = &frame.b;
            // In this order, so that the successor never takes this stage for one of the thread's next iteration.
            b.store_release(b.i64(i64::MIN), leg.own_stage);
            b.store_release(b.add(b.add(piped, iteration), b.i64(1)), frame.own(team.lines, team.thread, FINISHED));
            Ok(())
        })
    }

    fn has_finished(&self, leg: Leg) -> Value {
        self.b.icmp(IntCompare::Sge, self.b.load_acquire(leg.finished), leg.awaited)
    }

    /// Waits until the earlier iterations have passed `stage` and `gap` more. Outside a pipelined loop there are none to wait for.
    pub fn enter_stage(&mut self, stage: Value, gap: u32) -> Result<()> {
        let Some(leg) = self.leg else { return Ok(()) };
        let reached = |frame: &Self| {
            let b = &frame.b;
            b.select(frame.has_finished(leg), b.i64(i64::MAX), b.load_acquire(leg.stage))
        };
        self.b.store_release(self.extreme("smin", [reached(self), stage])?, leg.own_stage);
        self.wait_until(|frame| {
            frame.b.icmp(IntCompare::Sgt, reached(frame), frame.b.add(stage, frame.b.i64(gap.into())))
        });
        Ok(())
    }
}
