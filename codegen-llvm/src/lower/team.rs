//! What the threads of a team know of each other, and how they wait.

use super::Result;
use super::frame::Frame;
use crate::ffi::Value;
use conure_scop_model::op::{Cast, IntCompare};
use conure_scop_model::program::For;

/// Each thread has cache lines of its own, with the fields below.
pub(super) const LINE_BYTES: i64 = 128;
/// The counter from which tickets for its share of a loop are drawn.
pub(super) const TICKETS: i64 = 0;
/// Its `errno`, left for the caller.
pub(super) const ERRNO: i64 = 8;
/// The last iteration of a pipeline that was finished on this line, counted on from one run to the next.
pub(super) const FINISHED: i64 = 16;
/// The stage that the iteration on this line has reached.
pub(super) const STAGE: i64 = 24;
/// On the first line only: how many threads have started, the next iteration of a pipeline, and how many waits in
/// pipelines were long.
const STARTED: i64 = 64;
pub(super) const NEXT_LEG: i64 = 72;
pub(super) const LONG_WAITS: i64 = 80;

/// How often a waiting thread looks before it gives up its core: for some hundred microseconds.
pub(super) const SPINS: i64 = 600_000;
/// The fewest that it comes down to at barriers where it keeps looking in vain, as when threads share a core.
const FEWEST_SPINS: i64 = SPINS / 16;
/// How often the first thread looks for the others before it suspects that they wait for its core.
const START_SPINS: i64 = 20_000;

/// What each thread of a worker knows.
#[derive(Clone, Copy)]
pub(super) struct Team {
    pub thread: Value,
    pub size: Value,
    pub lines: Value,
    /// A slot with the number of tickets that the loops so far have drawn from each counter.
    pub drawn: Value,
    /// A slot with the number from which the next pipeline counts its iterations.
    pub piped: Value,
    /// A slot that says whether the first thread has worked alone since the last barrier.
    pub is_ahead: Value,
    /// The shared count of arrivals at barriers, and a slot with what it was after the last one.
    arrivals: Value,
    awaited: Value,
    /// A slot with how often it will look at the next barrier.
    patience: Value,
}

/// One run of a loop on threads.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub header: &'a For,
    pub lower: Value,
    pub upper: Value,
    pub trips: Value,
    /// Whether the whole team takes part, and not the first thread alone.
    pub pays: Value,
}

impl Frame<'_> {
    pub fn new_team(&self, thread: Value, size: Value, lines: Value, arrivals: Value) -> Team {
        let [drawn, piped, awaited, is_ahead] = [64, 64, 64, 1].map(|bits| {
            let slot = self.alloca(self.b.int(bits));
            self.b.store(self.b.int(bits).zero(), slot);
            slot
        });
        let patience = self.alloca(self.b.int(64));
        self.b.store(self.b.i64(SPINS), patience);
        Team { thread, size, lines, drawn, piped, is_ahead, arrivals, awaited, patience }
    }

    /// The address of a field in a thread's own cache line.
    pub fn own(&self, lines: Value, thread: Value, field: i64) -> Value {
        self.b.offset(lines, self.b.add(self.b.mul(thread, self.b.i64(LINE_BYTES)), self.b.i64(field)))
    }

    pub fn clear_line(&self, lines: Value, thread: Value) {
        for (field, value) in
            [(TICKETS, 0), (ERRNO, 0), (FINISHED, 0), (STAGE, i64::MIN), (STARTED, 0), (NEXT_LEG, 0), (LONG_WAITS, 0)]
        {
            self.b.store(self.b.i64(value), self.own(lines, thread, field));
        }
    }

    /// Tells the first thread that this one runs.
    pub fn check_in(&self, team: Team) {
        self.b.fetch_add(self.own(team.lines, self.b.i64(0), STARTED), self.b.i64(1));
    }

    /// Yields the first thread's core once if others are late. One that was woken on this core could
    /// otherwise not leave it before the next tick of the clock.
    pub fn make_way(&self, team: Team) {
        let (started, others) = (self.own(team.lines, self.b.i64(0), STARTED), self.b.sub(team.size, self.b.i64(1)));
        let have_started = |Frame { b, .. }: &Self| b.icmp(IntCompare::Sge, b.load_acquire(started), others);
        self.spin(self.b.i64(START_SPINS), have_started, |frame, _| {
            frame.b.call_library("sched_yield", frame.b.int(32), &[], None);
            false
        });
    }

    /// Waits for `has_come`. OpenMP's own waits spin for milliseconds, and so stall a thread that the system has
    /// put on the same core. This one soon rests.
    /// `tally` counts the waits that come to that.
    pub fn wait_until(&self, tally: Value, has_come: impl FnOnce(&Self) -> Value) {
        self.spin(self.b.i64(SPINS), has_come, |frame, is_first_time| {
            frame.b.fetch_add(tally, frame.b.cast(Cast::ZExt, is_first_time, frame.b.int(64)));
            frame.rest();
            true
        });
    }

    /// Looks for `has_come`; after `spins` times, `tire` is told whether it acts for the first time, and says whether to
    /// look again.
    fn spin(&self, spins: Value, has_come: impl FnOnce(&Self) -> Value, tire: impl FnOnce(&Self, Value) -> bool) {
        let (b, before) = (&self.b, self.b.current());
        let (look, retry, tired, done) = (self.block(), self.block(), self.block(), self.block());
        b.jump(look);
        b.move_to_end(look);
        let looks = b.phi(b.int(64));
        let next = b.add(looks, b.i64(1));
        looks.add_incoming(b.i64(0), before);
        looks.add_incoming(next, retry);
        b.branch(has_come(self), done, retry);
        b.move_to_end(retry);
        b.branch(b.icmp(IntCompare::Slt, looks, spins), look, tired);
        b.move_to_end(tired);
        if tire(self, b.icmp(IntCompare::Eq, looks, spins)) {
            looks.add_incoming(next, tired);
            b.jump(look);
        } else {
            b.jump(done);
        }
        b.move_to_end(done);
    }

    /// Waits for the whole team.
    pub fn barrier_if(&mut self, team: Team, condition: Value) -> Result<()> {
        self.when(condition, |frame| {
            let b = &frame.b;
            let awaited = b.add(b.load(b.int(64), team.awaited), team.size);
            b.store(awaited, team.awaited);
            b.fetch_add(team.arrivals, b.i64(1));
            let spins = b.load(b.int(64), team.patience);
            let more = frame.extreme("smin", [b.add(spins, spins), b.i64(SPINS)])?;
            let fewer = frame.extreme("smax", [b.ashr(spins, b.i64(2)), b.i64(FEWEST_SPINS)])?;
            b.store(more, team.patience);
            let have_arrived = |Frame { b, .. }: &Self| b.icmp(IntCompare::Sge, b.load_acquire(team.arrivals), awaited);
            frame.spin(spins, have_arrived, |frame, _| {
                frame.b.store(fewer, team.patience);
                frame.rest();
                true
            });
            Ok(())
        })
    }
}
