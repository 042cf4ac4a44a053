//! Pipelined loops: threads claim the iterations in order, and each follows the one before through the stages.
//!
//! An iteration, or *leg*, shows a stage once all earlier stages are done, in itself and in all legs before it. So
//! each watches only its predecessor. Legs end in order, and no more run than there are threads, so they can use the
//! team's cache lines in turn.
//!
//! Where threads share a core, every leg would wait for the system to switch them. So once long waits outweigh
//! the work, the first thread goes on alone.

use super::Result;
use super::frame::Frame;
use super::team::{FINISHED, LONG_WAITS, NEXT_LEG, Run, SPINS, STAGE, Team};
use crate::ffi::Value;
use conure_scop_model::op::IntCompare;
use conure_scop_model::program::Code;
use conure_scop_model::{LoopId, LoopKind, Scop};

/// A leg needs this fraction of the loop's least work to make up for moving data between cores.
const LEG_SHARE: u32 = 8;
/// The long waits that a team puts up with, and the work for which it puts up with one more.
const FREE_WAITS: i64 = 3;
const WORK_PER_WAIT: i64 = 2 * SPINS;

/// One iteration of a pipelined loop.
#[derive(Clone, Copy)]
pub(super) struct Leg {
    /// The addresses of its stage, and of the stage and the finished leg on its predecessor's line.
    own_stage: Value,
    stage: Value,
    finished: Value,
    /// What the last reads once the iteration before is finished.
    awaited: Value,
    long_waits: Value,
}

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
    /// Whether legs with this body are long enough for threads, and most of one can run beside the next.
    pub fn legs_overlap(&self, body: &Code, counters: &[Value], min_work: u32) -> Result<Value> {
        let (b, work) = (&self.b, self.work(body, counters)?);
        let is_long = b.icmp(IntCompare::Sge, work, b.i64((min_work / LEG_SHARE).into()));
        let overlaps =
            b.icmp(IntCompare::Sge, work, b.mul(self.lead(body, counters)?, b.i64(if min_work == 0 { 0 } else { 2 })));
        Ok(self.all([b.bool(has_all_stages(self.unit.scop, body)), is_long, overlaps]))
    }

    /// `work` is that of one leg.
    pub fn pipeline(&mut self, team: Team, run: Run, work: Value, counters: &[Value]) -> Result<()> {
        let b = &self.b;
        let [next_leg, long_waits] = [NEXT_LEG, LONG_WAITS].map(|field| self.own(team.lines, b.i64(0), field));
        let (is_first, start) = (b.icmp(IntCompare::Eq, team.thread, b.i64(0)), b.load(b.int(64), team.piped));
        // Each thread may claim one number too many, by which it learns that the loop is done.
        b.store(b.add(start, b.add(run.trips, team.size)), team.piped);
        self.when(b.or(run.pays, is_first), |frame| {
            let (b, claim, leg, done) = (&frame.b, frame.block(), frame.block(), frame.block());
            b.fetch_max(next_leg, start);
            b.jump(claim);
            b.move_to_end(claim);
            let number = b.fetch_add(next_leg, b.i64(1));
            b.branch(b.icmp(IntCompare::Slt, b.sub(number, start), run.trips), leg, done);
            b.move_to_end(leg);
            frame.run_leg(team, run, (number, frame.b.sub(number, start)), counters)?;
            let b = &frame.b;
            let allowed = b.add(b.udiv(b.mul(number, work), b.i64(WORK_PER_WAIT)), b.i64(FREE_WAITS));
            b.branch(b.or(is_first, b.icmp(IntCompare::Ule, b.load_acquire(long_waits), allowed)), claim, done);
            b.move_to_end(done);
            Ok(())
        })
    }

    fn run_leg(&mut self, team: Team, run: Run, (number, iteration): (Value, Value), counters: &[Value]) -> Result<()> {
        let b = &self.b;
        let own = b.sub(number, b.mul(b.udiv(number, team.size), team.size));
        let before = b.sub(b.select(b.icmp(IntCompare::Eq, own, b.i64(0)), team.size, own), b.i64(1));
        let leg = Leg {
            own_stage: self.own(team.lines, own, STAGE),
            stage: self.own(team.lines, before, STAGE),
            finished: self.own(team.lines, before, FINISHED),
            awaited: b.select(b.icmp(IntCompare::Sgt, iteration, b.i64(0)), number, b.i64(0)),
            long_waits: self.own(team.lines, b.i64(0), LONG_WAITS),
        };
        let counter = b.add(run.lower, b.mul(iteration, b.i64(run.header.step)));
        self.leg = Some(leg);
        self.code(&run.header.body, &self.with_counter(counters, run.header, self.opaque(counter)))?;
        self.leg = None;

        self.wait_until(leg.long_waits, |frame| frame.has_finished(leg));
        // In this order, so that no later leg on this line seems to have reached this stage.
        self.b.store_release(self.b.i64(i64::MIN), leg.own_stage);
        self.b.store_release(self.b.add(number, self.b.i64(1)), self.own(team.lines, own, FINISHED));
        Ok(())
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
        self.wait_until(leg.long_waits, |frame| {
            frame.b.icmp(IntCompare::Sgt, reached(frame), frame.b.add(stage, frame.b.i64(gap.into())))
        });
        Ok(())
    }
}
