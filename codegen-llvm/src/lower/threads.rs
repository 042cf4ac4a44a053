//! Loops on threads, through the GNU OpenMP ABI.
//!
//! The loop's body moves into a worker. Threads claim chunks of iterations from one atomic counter,
//! which also balances triangular loops.

use super::frame::Frame;
use super::loops::stack_bytes;
use super::{LowerError, Result};
use crate::ffi::Value;
use conure_scop_model::op::{Cast, IntCompare};
use conure_scop_model::program::For;
use conure_scop_model::{ArrayId, LoopId, LoopKind, Scop};
use indexmap::IndexSet;

/// Each thread gets about this many chunks.
const CHUNKS_PER_THREAD: i64 = 16;

/// The arrays of which each thread of loop `id` needs its own.
pub(super) fn private_arrays(scop: &Scop, id: LoopId) -> IndexSet<ArrayId> {
    let inside =
        scop.statements.iter().flat_map(|statement| statement.loops.iter().skip_while(move |&&other| other != id));
    inside.flat_map(|&inner| scop.loops[inner].locals.iter().copied()).collect()
}

impl Frame<'_> {
    pub fn threaded(
        &mut self,
        header: &For,
        (lower, upper): (Value, Value),
        min_trips: u32,
        counters: &[Value],
    ) -> Result<()> {
        let b = &self.b;
        let available = self.threads.ok_or(LowerError::Invalid)?;
        let trips = b.add(self.floor_div(b.sub(upper, lower), header.step), b.i64(1));
        let chunks = b.mul(b.cast(Cast::ZExt, available, b.int(64)), b.i64(CHUNKS_PER_THREAD));
        let chunk = self.extreme("smax", [b.udiv(self.extreme("smax", [trips, b.i64(0)])?, chunks), b.i64(1)])?;

        // The first field is the next iteration to claim.
        let mut fields = vec![lower, upper, b.mul(chunk, b.i64(header.step))];
        fields.extend(
            self.invariants.values().chain(self.slots.values()).chain(counters).filter(|value| !value.is_literal()),
        );
        let worker = self.worker(header, &fields, counters)?;
        let record = b.record(&fields.iter().map(|field| field.ty()).collect::<Vec<_>>());
        let shared = self.alloca(record);
        for (index, &field) in fields.iter().enumerate() {
            b.store(field, b.field_address(record, shared, index));
        }
        let pays = b.icmp(IntCompare::Sge, trips, b.i64(min_trips.into()));
        let arguments = [worker, shared, b.select(pays, available, b.i32(1)), b.i32(0)];
        b.call_library("GOMP_parallel", b.void(), &arguments, None);
        Ok(())
    }

    fn worker(&self, header: &For, fields: &[Value], counters: &[Value]) -> Result<Value> {
        let scop = self.unit.scop;
        let mut frame = Frame::new(self.unit, self.b.another(), ".worker", self.b.void(), &[self.b.pointer()]);
        frame.allow_wide_vectors();
        let (b, shared) = (&frame.b, frame.function.parameter(0));
        let record = b.record(&fields.iter().map(|field| field.ty()).collect::<Vec<_>>());
        let field = |index: usize| b.load(fields[index].ty(), b.field_address(record, shared, index));
        let (upper, chunk) = (field(1), field(2));
        let inner = |&value: &Value| (3..fields.len()).find(|&index| fields[index] == value).map_or(value, field);
        let counters: Vec<Value> = counters.iter().map(inner).collect();
        frame.invariants = self.invariants.iter().map(|(&id, value)| (id, inner(value))).collect();
        frame.slots = self.slots.iter().map(|(&id, value)| (id, inner(value))).collect();

        let thread = b.cast(Cast::ZExt, b.call_library("omp_get_thread_num", b.int(32), &[], None), b.int(64));
        for id in private_arrays(scop, header.id) {
            if stack_bytes(&scop.arrays[id]).is_some() {
                frame.reserve(id)?;
            } else if let Some(&first) = frame.slots.get(&id) {
                let own = frame.b.offset(first, frame.b.mul(thread, frame.padded_bytes(id)?));
                frame.slots.insert(id, own);
            }
        }

        let (claim, work, done) = (frame.block(), frame.block(), frame.block());
        let b = &frame.b;
        b.jump(claim);
        b.move_to_end(claim);
        let first = b.fetch_add(shared, chunk);
        b.branch(b.icmp(IntCompare::Sle, first, upper), work, done);
        b.move_to_end(work);
        let last = frame.extreme("smin", [b.add(first, b.sub(chunk, b.i64(1))), upper])?;
        frame.iterate(header, (first, last), LoopKind::Sequential, &counters)?;
        frame.b.jump(claim);
        frame.b.move_to_end(done);
        frame.b.ret(None);
        Ok(frame.function)
    }
}
