//! Counts a SCoP's runs, the time in its new code and the failures of each assumption, for a report at exit.

use super::probes::{Probes, failure_role};
use super::{HAS_DEVICE, HAS_LEVEL, Learner, PAYS};
use crate::ffi::Value;
use crate::lower::error::Result;
use crate::lower::function::Function;
use crate::lower::scalar::arithmetic::max;
use crate::probe::Roles;
use conure_scop_model::guard::{Assumption, Step};
use conure_scop_model::op::{Binary, Cast, IntCompare};

const STANDARD_ERROR: u32 = 2;
const CLOCK_MONOTONIC: u32 = 1;
const NANOSECONDS: i64 = 1_000_000_000;

/// The calls that are too short for new code, of which so many are counted in full. That would slow the others down.
const SHORT_CALLS_IN_FULL: i64 = 1024;

/// The globals that count.
pub struct Counters {
    /// The function that prints them.
    pub report: Value,
    ran: Value,
    declined: Value,
    nanoseconds: Value,
    /// Threads may lose some of these.
    short_calls: Value,
    failures: Vec<Failures>,
    /// A slot that points to the count of what is being tested.
    suspect: Value,
    pub probes: Option<Probes>,
}

/// The count of the failures of one assumption, or of those to get memory.
struct Failures {
    cause: Option<Assumption>,
    counter: Value,
}

impl Counters {
    /// Adds the counters and their report. With the `roles` of its versions, the nest also gets probes, and `entry` may return
    /// `barred` at once.
    /// A nest that learns has a `learner`, which tells calls apart by so many sizes.
    pub fn new<'s>(
        entry: &Function,
        steps: impl Iterator<Item = &'s Step>,
        learner: Option<(Learner, usize)>,
        roles: Option<Vec<String>>,
        barred: Value,
    ) -> Result<Counters> {
        let report = Function::new(entry.unit, entry.b.another(), ".report", entry.b.void(), &[]);
        let (b, scop) = (&report.b, entry.unit.scop);
        let [ran, declined, nanoseconds, short_calls] = ["ran", "declined", "nanoseconds", "short_calls"]
            .map(|name| b.add_global(&format!("conure.{name}"), b.i64(0)));
        if roles.is_some() {
            // The command that runs the program says all this and more.
            let [quiet, loud] = [report.block(), report.block()];
            b.branch(b.is_nonzero(report.call_runtime("profile_is_on", b.int(64), &[])), quiet, loud);
            b.move_to_end(quiet);
            b.ret(None);
            b.move_to_end(loud);
        }
        let count = |counter| b.load(b.int(64), counter);
        let further_short_calls = max(b, vec![b.sub(count(short_calls), b.i64(SHORT_CALLS_IN_FULL)), b.i64(0)]);
        let [elapsed, unit] =
            [count(nanoseconds), b.i64(NANOSECONDS)].map(|value| b.cast(Cast::SiToFp, value, b.double()));
        let seconds = b.binary(Binary::FDiv, elapsed, unit).expect("LLVM divides floats");
        let place = if scop.is_on_gpu() { " on the device" } else { "" };
        let format =
            b.add_string(&format!("conure: %s: new code ran %lld times{place} (%.6f s), fall-back %lld times\n"));
        let arguments = [
            b.i32(STANDARD_ERROR),
            format,
            b.add_string(&scop.name),
            count(ran),
            seconds,
            b.add(count(declined), further_short_calls),
        ];
        b.call_library("dprintf", b.int(32), &arguments, Some(2));

        let mut failures: Vec<Failures> = Vec::new();
        for cause in steps.flat_map(Step::assumptions).cloned().map(Some).chain([
            Some(PAYS),
            Some(if scop.is_on_gpu() { HAS_DEVICE } else { HAS_LEVEL }),
            None,
        ]) {
            if failures.iter().any(|known| known.cause == cause) {
                continue;
            }
            let counter = b.add_global("conure.failures", b.i64(0));
            let count = if cause == Some(PAYS) { b.add(count(counter), further_short_calls) } else { count(counter) };
            let text = in_words(cause.as_ref());
            report.when(b.is_nonzero(count), || {
                let format = b.add_string("conure: %s:   %lld times it was not true that %s\n");
                let arguments = [b.i32(STANDARD_ERROR), format, b.add_string(&scop.name), count, b.add_string(&text)];
                b.call_library("dprintf", b.int(32), &arguments, Some(2));
                Ok(())
            })?;
            failures.push(Failures { cause, counter });
        }
        if let Some((learner, sizes)) = learner {
            let print = b.library_function("dprintf", b.int(32).function_returning(&[b.int(32), b.pointer()], true));
            let arguments = [learner.state, b.add_string(&scop.name), b.i64(sizes as i64), print];
            report.call_runtime("dispatch_report", b.void(), &arguments);
        }
        b.ret(None);
        let probes = roles.map(|roles| {
            let labels = roles.into_iter().chain(failures.iter().map(|it| failure_role(&in_words(it.cause.as_ref()))));
            Probes::new(entry, Roles::new(b, &entry.unit.options.description, labels.collect()), barred)
        });
        let suspect = entry.alloca(b.pointer());
        let counters =
            Counters { report: report.llvm, ran, declined, nanoseconds, short_calls, failures, suspect, probes };
        counters.blame(entry, None);
        Ok(counters)
    }

    /// Reads the clock ahead of the new loops.
    pub fn start(f: &Function) -> Value {
        now(f)
    }

    /// Has a failure from here on count against `cause`.
    pub fn blame(&self, f: &Function, cause: Option<&Assumption>) {
        f.b.store(counter_of(&self.failures, cause), self.suspect);
        self.probes.iter().for_each(|probes| probes.blame(f, &in_words(cause)));
    }

    pub fn count_run(&self, f: &Function, start: Value) {
        f.b.fetch_add(self.ran, f.b.i64(1));
        f.b.fetch_add(self.nanoseconds, f.b.sub(now(f), start));
    }

    /// Gives whether the call is also to be counted as any other.
    pub fn count_short_call(&self, f: &Function) -> Value {
        let (b, before) = (&f.b, f.b.load(f.b.int(64), self.short_calls).relaxed());
        b.store(b.add(before, b.i64(1)), self.short_calls).relaxed();
        b.icmp(IntCompare::Slt, before, b.i64(SHORT_CALLS_IN_FULL))
    }

    pub fn count_decline(&self, f: &Function) {
        f.b.fetch_add(f.b.load(f.b.pointer(), self.suspect), f.b.i64(1));
        f.b.fetch_add(self.declined, f.b.i64(1));
        self.probes.iter().for_each(|probes| probes.note_failure(f));
    }
}

fn in_words(cause: Option<&Assumption>) -> String {
    cause.map_or("scratch memory can be had".to_owned(), Assumption::to_string)
}

fn counter_of(failures: &[Failures], cause: Option<&Assumption>) -> Value {
    failures.iter().find(|known| known.cause.as_ref() == cause).expect("each step has its counters").counter
}

/// The time in nanoseconds.
fn now(f: &Function) -> Value {
    let b = &f.b;
    let timespec = b.struct_of(&[b.int(64), b.int(64)]);
    let slot = f.alloca(timespec);
    b.call_library("clock_gettime", b.int(32), &[b.i32(CLOCK_MONOTONIC), slot], None);
    let time = b.load(timespec, slot);
    b.add(b.mul(b.field(time, 0), b.i64(NANOSECONDS)), b.field(time, 1))
}
