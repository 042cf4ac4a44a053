//! Counts a SCoP's runs and the time in its new code, and reports them when the program exits.

use super::frame::Frame;
use crate::ffi::Value;
use conure_scop_model::op::{Binary, Cast};

const STANDARD_ERROR: u32 = 2;
const CLOCK_MONOTONIC: u32 = 1;
const NANOSECONDS: i64 = 1_000_000_000;

/// The globals that count.
#[derive(Clone, Copy)]
pub(super) struct Counters {
    ran: Value,
    declined: Value,
    nanoseconds: Value,
}

impl Counters {
    /// Adds the counters, and the function that prints them.
    pub fn new(entry: &Frame) -> Counters {
        let report = Frame::new(entry.unit, entry.b.another(), ".report", entry.b.void(), &[]);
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
        b.ret(None);
        entry.unit.report.set(Some(report.function));
        Counters { ran, declined, nanoseconds }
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

    pub fn count_run(self, frame: &Frame, start: Value) {
        frame.b.fetch_add(self.ran, frame.b.i64(1));
        frame.b.fetch_add(self.nanoseconds, frame.b.sub(Counters::now(frame), start));
    }

    pub fn count_decline(self, frame: &Frame) {
        frame.b.fetch_add(self.declined, frame.b.i64(1));
    }
}
