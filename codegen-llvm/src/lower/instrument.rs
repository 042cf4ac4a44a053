//! Counts a SCoP's runs, and reports them when the program exits.

use super::frame::Frame;
use crate::ffi::Value;

const STANDARD_ERROR: u32 = 2;

/// Adds the counters of runs of the new code and of the original, and the function that prints them.
pub(super) fn counters(entry: &Frame) -> [Value; 2] {
    let report = Frame::new(entry.unit, entry.b.another(), ".report", entry.b.void(), &[]);
    let b = &report.b;
    let counters = ["conure.ran", "conure.declined"].map(|name| b.add_global(name, b.i64(0)));
    let [ran, declined] = counters.map(|counter| b.load(b.int(64), counter));
    let format = b.add_string("conure: %s: new code ran %lld times, fall-back %lld times\n");
    let arguments = [b.i32(STANDARD_ERROR), format, b.add_string(&entry.unit.scop.name), ran, declined];
    b.call_library("dprintf", b.int(32), &arguments, Some(2));
    b.ret(None);
    entry.unit.report.set(Some(report.function));
    counters
}
