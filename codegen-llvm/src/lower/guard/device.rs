//! The last test of a version for a GPU: that a device is at hand, and has run all its kernels.

use super::formula::Guard;
use super::{Accepted, Counters, HAS_DEVICE, Learner};
use crate::ffi::Value;
use crate::lower::device::{Device, call};
use crate::lower::error::Result;
use crate::lower::function::Function;
use conure_scop_model::Storage;
use conure_scop_model::guard::Forecasts;
use conure_scop_model::op::{Binary, Cast};

/// Undoes what the driver has done to the caller's state. `errno` may be an element of the nest's, so this comes before each copy.
fn restore(f: &Function, caller: Value) {
    f.call_runtime("caller_restore", f.b.void(), &[caller]);
}

fn close(f: &Function, caller: Value) {
    call(f, "device_close", f.b.void(), &[]);
    restore(f, caller);
}

/// Gives the device back once the results are copied out.
pub(super) fn release(f: &Function, caller: Value) {
    f.call_runtime("caller_save", f.b.int(64), &[caller, f.b.i64(0)]);
    close(f, caller);
}

/// The cycles that the call is expected to save. The runtime takes any device for the greatest integer.
fn saving(guard: &mut Guard, forecasts: Option<&Forecasts>) -> Value {
    let b = &guard.f.b;
    let Some(forecasts) = forecasts else { return b.i64(i64::MAX - i64::from(!guard.f.unit.options.takes_any_device)) };
    let leaves = forecasts.ranges.leaves().into_iter().filter(|(_, forecast)| forecast.first != 0);
    let rates = leaves.filter_map(|(_, forecast)| Some(forecast.rates[0]? - forecast.rates[forecast.first]?));
    let rate = b.real(b.double(), rates.filter(|&rate| rate > 0.0).reduce(f64::min).unwrap_or(0.0));
    let work = b.cast(Cast::SiToFp, guard.number(&forecasts.work), b.double());
    let cycles = b.binary(Binary::FMul, work, rate).expect("LLVM multiplies floats");
    b.intrinsic("fptosi.sat", &[b.int(64), b.double()], &[cycles])
}

/// Goes on from the tests that have `chosen` the version. `f` is for the device's own SCoP.
pub fn run(
    f: &Function,
    device: &Device,
    chosen: Accepted,
    (forecasts, learner): (Option<&Forecasts>, Option<Learner>),
    counters: Option<&Counters>,
) -> Result<Accepted> {
    let (b, mut guard) = (&f.b, Guard::new(f, chosen.decline, counters));
    guard.environment = chosen.environment;
    guard.blame(Some(&HAS_DEVICE));
    // The time of a call that falls back says nothing of the device.
    guard.decline = guard.decline_after(|| learner.into_iter().for_each(|learner| learner.stop_timing(b)));
    for (id, value) in &device.offload.shapes {
        let value = guard.eval().expr(value, &[])?;
        guard.environment.invariants.insert(*id, value);
    }
    let (saving, mut sizes) = (saving(&mut guard, forecasts), Vec::new());
    for array in device.offload.buffers.iter().map(|buffer| &device.offload.scop.arrays[buffer.array]) {
        let Storage::Scratch { extents } = &array.storage else { unreachable!("a buffer is a scratch array") };
        let mut bytes = b.i64(array.element.bytes().into());
        for extent in extents {
            let extent = crate::lower::scalar::arithmetic::max(b, [guard.eval().aff(extent, &[])?, b.i64(0)]);
            bytes = guard.checked("smul", bytes, extent);
        }
        sizes.push(bytes);
    }
    guard.test_overflows();

    let (caller, is_open) = device.open(f, saving)?;
    let [unopened, opened] = [guard.decline_after(|| restore(f, caller)), guard.decline_after(|| close(f, caller))];
    guard.decline = unopened;
    guard.require(is_open);
    guard.decline = opened;
    for ((slot, buffer), bytes) in (0..).zip(&device.offload.buffers).zip(sizes) {
        let is_staged = buffer.is_uploaded || buffer.is_downloaded;
        let staged = call(f, "device_buffer", b.pointer(), &[b.i64(slot), bytes, b.i64(is_staged.into())]);
        if is_staged {
            guard.require(b.is_nonzero(staged));
            guard.environment.slots.insert(buffer.array, staged);
        }
    }
    restore(f, caller);
    let compute = || device.compute(f, &guard.environment);
    let has_run = guard.probes().map_or_else(compute, |probes| probes.timing_version(f, 0, compute))?;
    guard.require(has_run);
    restore(f, caller);
    Ok(Accepted { environment: guard.environment, decline: guard.decline, caller: Some(caller), ..chosen })
}
