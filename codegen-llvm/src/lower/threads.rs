//! Loops on threads.
//!
//! A whole nest that holds such loops moves into one worker, so a time loop starts its threads once. Every member of
//! the team steps through the sequential loops, and asks the runtime which part of the rest is its own.

use super::frame::Frame;
use super::{LowerError, Result, ThreadSchedule};
use crate::ffi::Value;
use conure_scop_model::op::{Cast, IntCompare};
use conure_scop_model::program::{Code, For};
use conure_scop_model::{ArrayId, LoopId, LoopKind, Scop};
use indexmap::IndexSet;

/// Starting threads costs about this many barriers.
const START_COST: i64 = 4;

/// The thread that runs a worker.
#[derive(Clone, Copy)]
struct Member {
    /// The runtime's `struct member`.
    state: Value,
    number: Value,
}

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
    /// The most threads that a team may have.
    pub fn thread_limit(&self) -> Result<Value> {
        if !self.unit.lifted.services.threads {
            return Err(LowerError::Unsupported("threads in this function"));
        }
        let wanted = self.unit.options.threading.count.map_or(0, |count| count.max(1));
        Ok(self.call_runtime("team_limit", self.b.int(64), &[self.b.i64(wanted.into())]))
    }

    /// Runs an outermost loop in a team of threads, or on this thread alone if it has little work.
    pub fn on_team(&mut self, code: &Code, min_work: u32) -> Result<()> {
        let b = &self.b;
        let has_work = b.icmp(IntCompare::Sge, self.work(code, &[])?, b.i64(START_COST * i64::from(min_work)));
        let size = b.select(has_work, self.threads.ok_or(LowerError::Invalid)?, b.i64(1));
        let known = self.invariants.values().chain(self.slots.values()).copied();
        let fields: IndexSet<Value> = known.filter(|value| !value.is_universal()).collect();
        let record = b.record(&fields.iter().map(|field| field.ty()).collect::<Vec<_>>());
        let shared = self.alloca(record);
        for (index, &field) in fields.iter().enumerate() {
            b.store(field, b.field_address(record, shared, index));
        }
        self.call_runtime("team_run", b.void(), &[size, self.worker(code, &fields)?, shared]);
        Ok(())
    }

    /// Emits the function that each member runs. It finds `fields` in the record that it is given.
    fn worker(&self, code: &Code, fields: &IndexSet<Value>) -> Result<Value> {
        let parameters = [self.b.pointer(), self.b.int(64), self.b.pointer()];
        let mut frame = self.function_of_loops(".worker", self.b.void(), &parameters);
        let [state, number, shared] = [0, 1, 2].map(|index| frame.function.parameter(index));
        let b = &frame.b;
        let record = b.record(&fields.iter().map(|field| field.ty()).collect::<Vec<_>>());
        let inner = |value: &Value| match fields.get_index_of(value) {
            Some(index) => b.load(value.ty(), b.field_address(record, shared, index)),
            None => *value,
        };
        frame.invariants = self.invariants.iter().map(|(&id, value)| (id, inner(value))).collect();
        frame.slots = self.slots.iter().map(|(&id, value)| (id, inner(value))).collect();
        frame.team_code(Member { state, number }, code, &[])?;
        frame.finish(None);
        Ok(frame.function)
    }

    fn team_code(&mut self, member: Member, code: &Code, counters: &[Value]) -> Result<()> {
        let has_threads = threshold(self.unit.scop, code).is_some();
        match code {
            Code::Block(codes) => codes.iter().try_for_each(|code| self.team_code(member, code, counters)),
            Code::If(condition, then, otherwise) if has_threads => self.if_else(
                self.condition(condition, counters)?,
                |frame| frame.team_code(member, then, counters),
                |frame| frame.team_code(member, otherwise, counters),
            ),
            Code::For(header) if has_threads => {
                let range = (self.expr(&header.lower, counters)?, self.expr(&header.upper, counters)?);
                if let Some(min_work) = self.unit.scop.loops[header.id].kind.threads_from() {
                    return self.divide(member, header, range, min_work, code, counters);
                }
                self.count(range, header.step, LoopKind::Cold, |frame, counter| {
                    frame.team_code(member, &header.body, &frame.with_counter(counters, header, counter))
                })
            }
            _ => {
                let leads = self.call_runtime("team_leads", self.b.int(64), &[member.state]);
                self.when(self.b.is_nonzero(leads), |frame| frame.code(code, counters))
            }
        }
    }

    /// Divides the loop `code` among the team. Without enough work, the leader runs it alone.
    fn divide(
        &mut self,
        member: Member,
        header: &For,
        (lower, upper): (Value, Value),
        min_work: u32,
        code: &Code,
        counters: &[Value],
    ) -> Result<()> {
        let b = &self.b;
        let trips = b.add(self.floor_div(b.sub(upper, lower), header.step), b.i64(1));
        let is_pipelined = matches!(self.unit.scop.loops[header.id].kind, LoopKind::Doacross { .. });
        let middle = self.with_counter(counters, header, b.add(lower, self.floor_div(b.sub(upper, lower), 2)));
        let mut has_work = b.icmp(IntCompare::Sge, self.work(code, counters)?, b.i64(min_work.into()));
        if is_pipelined {
            has_work = b.and(has_work, self.iterations_overlap(&header.body, &middle, min_work)?);
        }
        self.call_runtime("team_enter_loop", b.void(), &[member.state, trips, b.cast(Cast::ZExt, has_work, b.int(64))]);

        let shared_slots = self.slots.clone();
        self.privatize(member.number, header.id)?;
        if is_pipelined {
            self.pipeline(member.state, header, lower, self.work(&header.body, &middle)?, counters)?;
        } else {
            self.share(member.state, header, lower, counters)?;
        }
        self.slots = shared_slots;

        let is_last = self.b.i64(counters.is_empty().into());
        self.call_runtime("team_leave_loop", self.b.void(), &[member.state, is_last]);
        Ok(())
    }

    /// Runs this member's chunks of a loop that starts at `lower`, and whose iterations are independent.
    fn share(&mut self, member: Value, header: &For, lower: Value, counters: &[Value]) -> Result<()> {
        let (b, options) = (&self.b, &self.unit.options.threading);
        let chunk = b.i64(options.chunk.map_or(0, |chunk| chunk.max(1)).into());
        let is_dynamic = b.i64((options.schedule == ThreadSchedule::Dynamic).into());
        self.call_runtime("share_start", b.void(), &[member, chunk, is_dynamic]);
        let pair = b.int(64).array_of(2);
        let slot = self.alloca(pair);
        let claim = |frame: &Self| {
            let has_chunk = frame.call_runtime("share_next", frame.b.int(64), &[member, slot]);
            (frame.b.is_nonzero(has_chunk), frame.b.load(pair, slot))
        };
        self.repeat(claim, |frame, iterations| {
            let b = &frame.b;
            let [first, last] = [0, 1].map(|end| b.add(lower, b.mul(b.field(iterations, end), b.i64(header.step))));
            frame.iterate(header, (first, last), LoopKind::Sequential, counters)
        })
    }

    /// Points the arrays that are local to a loop at the copies of the thread with this number.
    fn privatize(&mut self, number: Value, id: LoopId) -> Result<()> {
        for array in private_arrays(self.unit.scop, id) {
            if self.unit.on_stack.contains_key(&array) {
                self.reserve(array)?;
            } else if let Some(&first) = self.slots.get(&array) {
                let copy = self.b.offset(first, self.b.mul(number, self.padded_bytes(array)?));
                self.slots.insert(array, copy);
            }
        }
        Ok(())
    }
}
