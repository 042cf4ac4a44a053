//! Loops on threads, through the GNU OpenMP ABI.
//!
//! A whole nest that holds such loops moves into one worker, so a time loop starts its threads once.
//! Every thread steps through the sequential loops. The first runs what is not shared, and a barrier
//! stands before and after each loop that is. Each thread owns a contiguous share of the chunks, so it
//! finds its data in its own cache the next time round. It claims them by drawing tickets from the
//! share's counter, and then helps with its neighbours' shares, which balances triangular loops.

use super::frame::Frame;
use super::loops::stack_bytes;
use super::team::{ERRNO, LINE_BYTES, Run, TICKETS, Team};
use super::{LowerError, Result, ThreadSchedule};
use crate::ffi::Value;
use conure_scop_model::op::{Cast, IntCompare};
use conure_scop_model::program::{Code, For};
use conure_scop_model::{ArrayId, LoopId, LoopKind, Scop};
use indexmap::IndexSet;

/// Each thread gets about this many chunks, if it claims them as it goes.
const CHUNKS_PER_THREAD: i64 = 16;
/// Starting threads costs about this many barriers.
const START_COST: i64 = 4;

/// The most shares that one thread works on.
const MAX_VISITS: i64 = 8;
/// The fields of the shared record before the invariants: the threads' lines, arrivals, whether there is a team, and
/// the caller's core and floating-point mode.
const OWN_FIELDS: usize = 5;

/// The arrays of which each thread of loop `id` needs its own.
pub(super) fn private_arrays(scop: &Scop, id: LoopId) -> IndexSet<ArrayId> {
    let inside =
        scop.statements.iter().flat_map(|statement| statement.loops.iter().skip_while(move |&&other| other != id));
    inside.flat_map(|&inner| scop.loops[inner].locals.iter().copied()).collect()
}

/// The most work that any loop in `code` needs to take threads, if it has such a loop.
pub(super) fn threshold(scop: &Scop, code: &Code) -> Option<u32> {
    match code {
        Code::Block(codes) => codes.iter().filter_map(|code| threshold(scop, code)).max(),
        Code::If(_, then, otherwise) => [then, otherwise].into_iter().filter_map(|code| threshold(scop, code)).max(),
        Code::For(header) => scop.loops[header.id].kind.threads_from().or_else(|| threshold(scop, &header.body)),
        _ => None,
    }
}

impl Frame<'_> {
    /// Runs an outermost loop in a team of threads, or on this thread alone if it has little work.
    pub fn on_team(&mut self, code: &Code, min_work: u32) -> Result<()> {
        let available = self.threads.ok_or(LowerError::Invalid)?;
        let count = self.b.cast(Cast::ZExt, available, self.b.int(64));
        let lines = self.b.alloca_many(self.b.int(8).array_of(LINE_BYTES as u64), count).aligned(8);
        let everyone = (self.b.i64(0), self.b.sub(count, self.b.i64(1)));
        self.count(everyone, 1, LoopKind::Cold, |frame, thread| {
            frame.clear_line(lines, thread);
            Ok(())
        })?;
        let b = &self.b;
        let has_work = b.icmp(IntCompare::Sge, self.work(code, &[])?, b.i64(START_COST * i64::from(min_work)));
        let pays = b.and(has_work, b.icmp(IntCompare::Sgt, available, b.i32(1)));
        let mut fields = vec![lines, b.i64(0), pays, self.core(), self.float_mode()];
        fields.extend(self.invariants.values().chain(self.slots.values()).filter(|value| !value.is_universal()));
        let worker = self.worker(code, &fields)?;
        let record = b.record(&fields.iter().map(|field| field.ty()).collect::<Vec<_>>());
        let shared = self.alloca(record);
        for (index, &field) in fields.iter().enumerate() {
            b.store(field, b.field_address(record, shared, index));
        }
        let together = |frame: &mut Self| {
            frame.b.call_library("GOMP_parallel", frame.b.void(), &[worker, shared, available, frame.b.i32(0)], None);
            let Some(errno) = frame.errno() else { return Ok(()) };
            frame.count(everyone, 1, LoopKind::Cold, |frame, thread| {
                let code = frame.b.load(frame.b.int(32), frame.own(lines, thread, ERRNO));
                frame.when(frame.b.icmp(IntCompare::Ne, code, frame.b.i32(0)), |Frame { b, .. }| {
                    b.store(code, errno);
                    Ok(())
                })
            })
        };
        self.if_else(pays, together, |frame| {
            frame.b.call(worker, &[shared]);
            Ok(())
        })
    }

    fn worker(&self, code: &Code, fields: &[Value]) -> Result<Value> {
        let mut frame = Frame::new(self.unit, self.b.another(), ".worker", self.b.void(), &[self.b.pointer()]);
        frame.allow_wide_vectors();
        frame.b.add_attribute(frame.function, "noinline");
        let (b, shared) = (&frame.b, frame.function.parameter(0));
        let record = b.record(&fields.iter().map(|field| field.ty()).collect::<Vec<_>>());
        let field = |index: usize| b.load(fields[index].ty(), b.field_address(record, shared, index));
        let inner =
            |&value: &Value| (OWN_FIELDS..fields.len()).find(|&index| fields[index] == value).map_or(value, field);
        frame.invariants = self.invariants.iter().map(|(&id, value)| (id, inner(value))).collect();
        frame.slots = self.slots.iter().map(|(&id, value)| (id, inner(value))).collect();

        // Without a team of its own, OpenMP would answer for the caller's.
        let has_team = field(2);
        let ask = |name, alone| {
            b.select(has_team, b.cast(Cast::ZExt, b.call_library(name, b.int(32), &[], None), b.int(64)), b.i64(alone))
        };
        let (thread, size) = (ask("omp_get_thread_num", 0), ask("omp_get_num_threads", 1));
        let team = frame.new_team(thread, size, field(0), b.field_address(record, shared, 1));
        let (is_helper, callers_core) = (b.icmp(IntCompare::Ne, thread, b.i64(0)), field(3));
        let (errno, own_mode, callers_mode) = (frame.errno(), frame.float_mode(), field(4));
        let report = |frame: &mut Frame| {
            frame.leave(callers_core)?;
            frame.check_in(team);
            frame.set_float_mode(callers_mode);
            errno.inspect(|&errno| _ = frame.b.store(frame.b.i32(0), errno));
            Ok(())
        };
        frame.if_else(is_helper, report, |frame| {
            frame.make_way(team);
            Ok(())
        })?;
        frame.team_code(team, code, &[])?;
        if let Some(errno) = errno {
            let b = &frame.b;
            let code = b.select(is_helper, b.load(b.int(32), errno), b.i32(0));
            b.store(code, frame.own(team.lines, thread, ERRNO));
        }
        frame.when(is_helper, |frame| {
            frame.set_float_mode(own_mode);
            Ok(())
        })?;
        frame.finish(None);
        Ok(frame.function)
    }

    fn team_code(&mut self, team: Team, code: &Code, counters: &[Value]) -> Result<()> {
        let has_threads = threshold(self.unit.scop, code).is_some();
        match code {
            Code::Block(codes) => codes.iter().try_for_each(|code| self.team_code(team, code, counters)),
            Code::If(condition, then, otherwise) if has_threads => self.if_else(
                self.condition(condition, counters)?,
                |frame| frame.team_code(team, then, counters),
                |frame| frame.team_code(team, otherwise, counters),
            ),
            Code::For(header) if has_threads => {
                let range = (self.expr(&header.lower, counters)?, self.expr(&header.upper, counters)?);
                if let Some(min_work) = self.unit.scop.loops[header.id].kind.threads_from() {
                    return self.divide(team, header, range, min_work, code, counters);
                }
                self.count(range, header.step, LoopKind::Cold, |frame, counter| {
                    frame.team_code(team, &header.body, &frame.with_counter(counters, header, counter))
                })
            }
            _ => {
                self.b.store(self.b.bool(true), team.is_ahead);
                self.when(self.b.icmp(IntCompare::Eq, team.thread, self.b.i64(0)), |frame| frame.code(code, counters))
            }
        }
    }

    /// Divides the loop `code` among the team. Without enough work, the first thread runs it alone.
    fn divide(
        &mut self,
        team: Team,
        header: &For,
        (lower, upper): (Value, Value),
        min_work: u32,
        code: &Code,
        counters: &[Value],
    ) -> Result<()> {
        let (b, scop) = (&self.b, self.unit.scop);
        let trips =
            self.extreme("smax", [b.add(self.floor_div(b.sub(upper, lower), header.step), b.i64(1)), b.i64(0)])?;
        let has_work = b.icmp(IntCompare::Sge, self.work(code, counters)?, b.i64(min_work.into()));
        let is_pipelined = matches!(scop.loops[header.id].kind, LoopKind::Pipelined { .. });
        let middle = self.with_counter(counters, header, b.add(lower, self.floor_div(b.sub(upper, lower), 2)));
        let can_overlap = if is_pipelined { self.legs_overlap(&header.body, &middle, min_work)? } else { b.bool(true) };
        let several = [trips, team.size].map(|count| b.icmp(IntCompare::Sgt, count, b.i64(1)));
        let pays = self.all([has_work, several[0], several[1], can_overlap]);
        self.barrier_if(team, self.b.and(pays, self.b.load(self.b.int(1), team.is_ahead)))?;

        let shared_slots = self.slots.clone();
        self.privatize(team, header.id)?;
        let run = Run { header, lower, upper, trips, pays };
        if is_pipelined {
            self.pipeline(team, run, self.work(&header.body, &middle)?, counters)?;
        } else {
            self.share(team, run, counters)?;
        }
        self.slots = shared_slots;

        self.b.store(self.b.xor(pays, self.b.bool(true)), team.is_ahead);
        // The end of the team is a barrier too.
        if counters.is_empty() { Ok(()) } else { self.barrier_if(team, pays) }
    }

    /// Deals out independent iterations in chunks.
    fn share(&mut self, team: Team, Run { header, lower, upper, trips, pays }: Run, counters: &[Value]) -> Result<()> {
        let (b, options) = (&self.b, &self.unit.options.threading);
        let rounded_up = |count, by| b.udiv(b.add(count, b.sub(by, b.i64(1))), by);
        let is_dynamic = options.schedule == ThreadSchedule::Dynamic;
        let usual = rounded_up(trips, b.mul(team.size, b.i64(if is_dynamic { CHUNKS_PER_THREAD } else { 1 })));
        let chunk = b.select(pays, options.chunk.map_or(usual, |chunk| b.i64(chunk.into())), trips);
        let chunk = self.extreme("smax", [chunk, b.i64(1)])?;
        let (chunks, draws) = (rounded_up(trips, chunk), b.and(pays, b.bool(is_dynamic)));
        let (per_thread, drawn) = (rounded_up(chunks, team.size), b.load(b.int(64), team.drawn));
        let visits = b.select(draws, self.extreme("smin", [team.size, b.i64(MAX_VISITS)])?, b.i64(1));
        // Each visitor draws one ticket too many, by which it learns that a share is done.
        b.store(b.select(draws, b.add(drawn, b.add(per_thread, visits)), drawn), team.drawn);
        let range = (self.b.i64(0), self.b.sub(visits, self.b.i64(1)));
        self.count(range, 1, LoopKind::Cold, |frame, visit| {
            let (b, before) = (&frame.b, frame.b.current());
            let (claim, work, done) = (frame.block(), frame.block(), frame.block());
            let next = b.add(team.thread, visit);
            let owner = b.select(b.icmp(IntCompare::Slt, next, team.size), next, b.sub(next, team.size));
            let counter = frame.own(team.lines, owner, TICKETS);
            b.jump(claim);
            b.move_to_end(claim);
            let turn = b.phi(b.int(64));
            turn.add_incoming(b.i64(0), before);
            let ticket = frame.value_when(draws, |Frame { b, .. }| Ok(b.sub(b.fetch_add(counter, b.i64(1)), drawn)))?;
            let b = &frame.b;
            let ticket = b.select(draws, ticket, turn);
            b.branch(b.icmp(IntCompare::Slt, ticket, per_thread), work, done);
            b.move_to_end(work);
            let index =
                b.select(draws, b.add(b.mul(owner, per_thread), ticket), b.add(b.mul(ticket, team.size), owner));
            let length = b.mul(chunk, b.i64(header.step));
            let first = b.add(lower, b.mul(index, length));
            let last = frame.extreme("smin", [b.add(first, b.sub(length, b.i64(1))), upper])?;
            frame.iterate(header, (first, last), LoopKind::Sequential, counters)?;
            turn.add_incoming(frame.b.add(turn, frame.b.i64(1)), frame.b.current());
            frame.b.jump(claim);
            frame.b.move_to_end(done);
            Ok(())
        })
    }

    /// Points the arrays that are local to a loop at this thread's own copies.
    fn privatize(&mut self, team: Team, id: LoopId) -> Result<()> {
        for array in private_arrays(self.unit.scop, id) {
            if stack_bytes(&self.unit.scop.arrays[array]).is_some() {
                self.reserve(array)?;
            } else if let Some(&first) = self.slots.get(&array) {
                let own = self.b.offset(first, self.b.mul(team.thread, self.padded_bytes(array)?));
                self.slots.insert(array, own);
            }
        }
        Ok(())
    }

    /// The most threads that a team may have: one inside a parallel region of the caller's, or after a fork.
    pub fn thread_limit(&self) -> Value {
        let b = &self.b;
        let ask = |name| b.call_library(name, b.int(32), &[], None);
        let wanted =
            self.unit.options.threading.count.map_or_else(|| ask("omp_get_max_threads"), |count| b.i32(count.max(1)));
        b.select(b.or(b.icmp(IntCompare::Ne, ask("omp_in_parallel"), b.i32(0)), self.is_forked()), b.i32(1), wanted)
    }
}
