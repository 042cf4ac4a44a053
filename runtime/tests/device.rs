//! The device runtime as a module, on a machine whose drivers are ruled out. The tests of `conure` run it on drivers.

#[path = "../src/device/mod.rs"]
mod device;

use conure_runtime::{DEVICE, MOST_BUFFERS, PROGRAM_WORDS};
use std::ptr::null;

#[test]
fn the_back_end_knows_its_bitcode_and_its_layout() {
    assert!(!DEVICE.is_empty());
    assert_eq!(size_of::<device::session::Program>() as u64, 8 * PROGRAM_WORDS);
    assert_eq!(device::session::MOST_BUFFERS, MOST_BUFFERS);
}

#[test]
fn no_driver_is_started_for_a_small_saving() {
    let mut program = [0_usize; PROGRAM_WORDS as usize];
    assert_eq!(unsafe { device::device_open(program.as_mut_ptr().cast(), null(), null(), 0, 1000) }, 0);
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(!maps.contains("libOpenCL") && !maps.contains("libcuda"), "{maps}");
}
