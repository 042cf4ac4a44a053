//! What one member of a team runs.

use super::grains::Grains;
use super::{doacross, work};
use crate::ffi::Value;
use crate::lower::environment::Environment;
use crate::lower::error::Result;
use crate::lower::function::Range;
use crate::lower::loops::Loops;
use crate::lower::options::ThreadSchedule;
use crate::lower::scalar::Evaluator;
use crate::lower::scalar::arithmetic::floor_div;
use conure_scop_model::op::{Cast, IntCompare};
use conure_scop_model::program::{Code, For};
use conure_scop_model::{ArrayId, LoopId, LoopKind, Scop};
use indexmap::IndexSet;

/// The thread that runs a worker.
#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub eval: Evaluator<'a>,
    /// The runtime's `struct member`.
    pub state: Value,
    pub number: Value,
}

/// The arrays of which each thread of loop `id` needs a copy.
pub fn private_arrays(scop: &Scop, id: LoopId) -> IndexSet<ArrayId> {
    let inside =
        scop.statements.iter().flat_map(|statement| statement.loops.iter().skip_while(move |&&other| other != id));
    inside.flat_map(|&inner| scop.loops[inner].locals.iter().copied()).collect()
}

impl Member<'_> {
    pub fn code(self, code: &Code, counters: &[Value]) -> Result {
        let (eval, f) = (self.eval, self.eval.f);
        let has_threads = work::threshold(eval.scop(), code).is_some();
        match code {
            Code::Block(codes) => codes.iter().try_for_each(|code| self.code(code, counters)),
            Code::If(condition, then, otherwise) if has_threads => f
                .if_else(eval.condition(condition, counters)?, |holds| {
                    self.code(if holds { then } else { otherwise }, counters)
                }),
            Code::For(header) if has_threads => {
                let range = eval.range(header, counters)?;
                match eval.scop().loops[header.id].kind.threads_from() {
                    Some(min_work) => self.divide(header, range, min_work, counters),
                    None => f.count_cold(range, header.step, |counter| {
                        self.code(&header.body, &eval.with_counter(counters, header, counter))
                    }),
                }
            }
            Code::If(..) | Code::For(_) | Code::Run(..) | Code::Tile(..) => {
                let leads = f.call_runtime("team_leads", f.b.int(64), &[self.state]);
                f.when(f.b.is_nonzero(leads), || Loops::new(eval).code(code, counters))
            }
        }
    }

    /// Divides a loop among the team. Without enough work, the leader runs it alone.
    fn divide(self, header: &For, (lower, upper): Range, min_work: u32, counters: &[Value]) -> Result {
        let (eval, f, b) = (self.eval, self.eval.f, &self.eval.f.b);
        let is_doacross = matches!(eval.scop().loops[header.id].kind, LoopKind::Doacross { .. });
        let grains = header.division.as_deref().filter(|_| f.unit.options.threading.chunk.is_none());
        let grains = grains.map(|division| Grains::new(eval, division, (lower, upper), counters)).transpose()?;
        let (first, last) = grains.as_ref().map_or((lower, upper), |grains| grains.range);
        let trips = b.add(floor_div(b, b.sub(last, first), header.step), b.i64(1));
        let middle = eval.with_counter(counters, header, b.add(lower, floor_div(b, b.sub(upper, lower), 2)));
        let mut has_work = b.icmp(IntCompare::Sge, work::of_loop(eval, header, counters)?, b.i64(min_work.into()));
        if is_doacross {
            has_work = b.and(has_work, doacross::iterations_overlap(eval, &header.body, &middle, min_work)?);
        }
        f.call_runtime("team_enter_loop", b.void(), &[self.state, trips, b.cast(Cast::ZExt, has_work, b.int(64))]);

        let private = Evaluator { f, environment: &self.privatized(header.id)? };
        if is_doacross {
            doacross::run(private, self.state, header, lower, work::total(eval, &header.body, &middle)?, counters)?;
        } else {
            Member { eval: private, ..self }.share(header, first, grains.as_ref(), counters)?;
        }

        let is_last = b.i64(counters.is_empty().into());
        f.call_runtime("team_leave_loop", b.void(), &[self.state, is_last]);
        Ok(())
    }

    /// Runs this member's chunks of a loop whose iterations are independent. They or its `grains` start at `lower`.
    fn share(self, header: &For, lower: Value, grains: Option<&Grains>, counters: &[Value]) -> Result {
        let (f, b, options) = (self.eval.f, &self.eval.f.b, &self.eval.f.unit.options.threading);
        let chunk = b.i64(options.chunk.map_or(0, |chunk| chunk.max(1)).into());
        let is_dynamic = b.i64((options.schedule == ThreadSchedule::Dynamic).into());
        let each = b.i64(grains.map_or(1, |grains| grains.division.grains));
        f.call_runtime("share_start", b.void(), &[self.state, chunk, each, is_dynamic]);
        let pair = b.int(64).array_of(2);
        let slot = f.alloca(pair);
        let claim = || (b.is_nonzero(f.call_runtime("share_next", b.int(64), &[self.state, slot])), b.load(pair, slot));
        f.repeat(claim, |iterations| {
            let [first, last] = [0, 1].map(|end| b.add(lower, b.mul(b.field(iterations, end), b.i64(header.step))));
            let (environment, range) = match grains {
                Some(grains) => grains.narrow(self.eval, (first, last)),
                None => (self.eval.environment.clone(), (first, last)),
            };
            Loops::new(Evaluator { f, environment: &environment }).iterate(
                header,
                range,
                LoopKind::Sequential,
                counters,
            )
        })
    }

    /// The environment in which the arrays that are local to a loop are this member's copies.
    fn privatized(self, id: LoopId) -> Result<Environment> {
        let (f, mut environment) = (self.eval.f, self.eval.environment.clone());
        for array in private_arrays(self.eval.scop(), id) {
            if f.unit.on_stack.contains_key(&array) {
                environment.reserve(f, array);
            } else if let Some(slot) = environment.slots.get_mut(&array) {
                *slot = f.b.offset(*slot, f.b.mul(self.number, self.eval.padded_bytes(array)?));
            }
        }
        Ok(environment)
    }
}
