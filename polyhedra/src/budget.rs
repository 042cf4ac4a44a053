//! Deterministic limits on work.
//!
//! Presburger arithmetic is exponential at worst, so every loop that can blow up draws *steps*, each
//! roughly 10 to 20 ns of work. The count depends on the operands alone, never on a clock. Outside
//! any scope there is no limit.

use std::cell::Cell;

use crate::{Error, Result};

/// Readings of the thread's step counter.
struct Meter {
    now: Cell<u64>,
    start: Cell<u64>,
    end: Cell<u64>,
    /// Past this reading, the watcher is asked.
    alarm: Cell<u64>,
}

/// The arguments of [`watched`].
#[derive(Clone, Copy)]
struct Watcher {
    period: u64,
    should_stop: fn() -> bool,
}

thread_local! {
    static METER: Meter = const { Meter { now: Cell::new(0), start: Cell::new(0), end: Cell::new(u64::MAX), alarm: Cell::new(u64::MAX) } };
    static WATCHER: Cell<Watcher> = const { Cell::new(Watcher { period: u64::MAX, should_stop: || false }) };
}

/// Restores the enclosing scope, also when unwinding.
struct Outer {
    start: u64,
    end: u64,
}

impl Drop for Outer {
    fn drop(&mut self) {
        METER.with(|meter| {
            meter.start.set(self.start);
            meter.end.set(self.end);
        });
    }
}

/// Runs `f`, in which operations on this thread fail with [`Error::Budget`] once they have taken `steps`.
///
/// A nested scope also draws on the scopes around it.
#[doc(alias("set_max_operations", "ctx_set_max_operations"))]
pub fn with<T>(steps: u64, f: impl FnOnce() -> T) -> T {
    let _outer = METER.with(|meter| {
        let now = meter.now.get();
        let end = meter.end.get().min(now.saturating_add(steps));
        Outer { start: meter.start.replace(now), end: meter.end.replace(end) }
    });
    f()
}

/// Runs `f`, and asks `should_stop` after every `period` steps. While it says yes, operations fail as if their
/// budget were spent. This is how a program cancels a long operation.
///
/// ```
/// use conure_polyhedra::{Error, Set, budget};
/// let set: Set = "[n] -> { [i, j] : 0 <= 7j <= 3i <= n }".parse()?;
/// assert_eq!(budget::watched(10, || true, || set.card()).err(), Some(Error::Budget));
/// assert!(budget::watched(10, || false, || set.card()).is_ok());
/// # Ok::<(), Error>(())
/// ```
pub fn watched<T>(period: u64, should_stop: fn() -> bool, f: impl FnOnce() -> T) -> T {
    let _outer = OuterWatcher(Watcher { period, should_stop }.install());
    f()
}

impl Watcher {
    /// Returns the watcher that it replaces.
    fn install(self) -> Watcher {
        METER.with(|meter| meter.alarm.set(meter.now.get().saturating_add(self.period)));
        WATCHER.replace(self)
    }
}

/// Restores the enclosing watcher, also when unwinding.
struct OuterWatcher(Watcher);

impl Drop for OuterWatcher {
    fn drop(&mut self) {
        self.0.install();
    }
}

#[cold]
fn ask_watcher() -> Result<()> {
    let watcher = WATCHER.get();
    if (watcher.should_stop)() {
        return Err(Error::Budget);
    }
    watcher.install();
    Ok(())
}

/// The result of `f`, or `None` if it takes more than `steps`. For work that only improves an answer.
pub(crate) fn attempt<T>(steps: u64, f: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
    match with(steps, f) {
        // This fails if it was an outer scope that ran out.
        Err(Error::Budget) => spend(1).map(|()| None),
        result => result.map(Some),
    }
}

/// Runs `f` without a limit or a watcher, for the comparisons that cannot fail. What it takes is charged afterwards.
pub(crate) fn exempt<T>(f: impl FnOnce() -> T) -> T {
    let (outer, before) =
        METER.with(|meter| (Outer { start: meter.start.get(), end: meter.end.replace(u64::MAX) }, meter.now.get()));
    let alarm = METER.with(|meter| meter.alarm.replace(u64::MAX));
    let result = f();
    METER.with(|meter| meter.alarm.set(alarm));
    let taken = METER.with(|meter| meter.now.replace(before)) - before;
    drop(outer);
    charge(taken);
    result
}

/// Draws `steps`, and fails if that is more than was left.
#[inline]
pub fn spend(steps: u64) -> Result<()> {
    METER.with(|meter| {
        let now = meter.now.get().saturating_add(steps);
        // A refused draw empties this scope without taking more than that from the outer ones.
        let end = meter.end.get();
        meter.now.set(now.min(end));
        if now > end {
            return Err(Error::Budget);
        }
        if now > meter.alarm.get() { ask_watcher() } else { Ok(()) }
    })
}

/// Draws `steps` for work that cannot stop here. If that is more than was left, the next [`spend`] fails.
#[inline]
pub(crate) fn charge(steps: u64) {
    METER.with(|meter| meter.now.set(meter.now.get().saturating_add(steps).min(meter.end.get())));
}

/// The steps drawn so far in the innermost scope.
pub fn used() -> u64 {
    METER.with(|meter| meter.now.get() - meter.start.get())
}
