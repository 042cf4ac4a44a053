//! Counts a SCoP's runs, the time in its new code and the failures of each assumption, for a report at exit.

use super::frame::Frame;
use crate::ffi::Value;
use conure_scop_model::guard::{Assumption, Step};
use conure_scop_model::op::{Binary, Cast, IntCompare};

const STANDARD_ERROR: u32 = 2;
pub(super) const CLOCK_MONOTONIC: u32 = 1;
const NANOSECONDS: i64 = 1_000_000_000;

/// The globals that count.
pub(super) struct Counters {
    ran: Value,
    declined: Value,
    nanoseconds: Value,
    /// The failures of each assumption; under `None`, those to get memory.
    failures: Vec<(Option<Assumption>, Value)>,
    /// A slot that points to the count of what is being tested.
    suspect: Value,
}

impl Counters {
    /// Adds the counters, and the function that prints them.
    pub fn new<'s>(entry: &Frame, steps: impl Iterator<Item = &'s Step>) -> Counters {
        let mut report = Frame::new(entry.unit, entry.b.another(), ".report", entry.b.void(), &[]);
        let b = &report.b;
        let [ran, declined, nanoseconds] =
            ["ran", "declined", "nanoseconds"].map(|name| b.add_global(&format!("conure.{name}"), b.i64(0)));
        let count = |counter| b.load(b.int(64), counter);
        let [elapsed, unit] =
            [count(nanoseconds), b.i64(NANOSECONDS)].map(|value| b.cast(Cast::SiToFp, value, b.double()));
        let seconds = b.binary(Binary::FDiv, elapsed, unit).unwrap_or(elapsed);
        let format = b.add_string("conure: %s: new code ran %lld times (%.6f s), fall-back %lld times\n");
        let arguments =
            [b.i32(STANDARD_ERROR), format, b.add_string(&entry.unit.scop.name), count(ran), seconds, count(declined)];
        b.call_library("dprintf", b.int(32), &arguments, Some(2));

        let mut failures: Vec<(Option<Assumption>, Value)> = Vec::new();
        for cause in steps.flat_map(Step::assumptions).cloned().map(Some).chain([None]) {
            if failures.iter().any(|(known, _)| *known == cause) {
                continue;
            }
            let counter = report.b.add_global("conure.failures", report.b.i64(0));
            let count = report.b.load(report.b.int(64), counter);
            let text = cause.as_ref().map_or("scratch memory can be had".to_owned(), Assumption::to_string);
            _ = report.when(report.b.icmp(IntCompare::Ne, count, report.b.i64(0)), |Frame { b, unit, .. }| {
                let format = b.add_string("conure: %s:   %lld times it was not true that %s\n");
                let arguments =
                    [b.i32(STANDARD_ERROR), format, b.add_string(&unit.scop.name), count, b.add_string(&text)];
                b.call_library("dprintf", b.int(32), &arguments, Some(2));
                Ok(())
            });
            failures.push((cause, counter));
        }
        report.b.ret(None);
        entry.unit.report.set(Some(report.function));
        let counters = Counters { ran, declined, nanoseconds, failures, suspect: entry.alloca(entry.b.pointer()) };
        counters.blame(entry, None);
        counters
    }

    /// Has a failure from here on count against `cause`.
    pub fn blame(&self, frame: &Frame, cause: Option<&Assumption>) {
        for (_, counter) in self.failures.iter().filter(|(known, _)| known.as_ref() == cause) {
            frame.b.store(*counter, self.suspect);
        }
    }

    /// The time in nanoseconds.
    pub fn now(frame: &Frame) -> Value {
        let b = &frame.b;
        let timespec = b.record(&[b.int(64), b.int(64)]);
        let slot = frame.alloca(timespec);
        b.call_library("clock_gettime", b.int(32), &[b.i32(CLOCK_MONOTONIC), slot], None);
        let time = b.load(timespec, slot);
        b.add(b.mul(b.field(time, 0), b.i64(NANOSECONDS)), b.field(time, 1))
    }

    pub fn count_run(&self, frame: &Frame, start: Value) {
        frame.b.fetch_add(self.ran, frame.b.i64(1));
        frame.b.fetch_add(self.nanoseconds, frame.b.sub(Counters::now(frame), start));
    }

    pub fn count_decline(&self, frame: &Frame) {
        frame.b.fetch_add(frame.b.load(frame.b.pointer(), self.suspect), frame.b.i64(1));
        frame.b.fetch_add(self.declined, frame.b.i64(1));
    }
}
