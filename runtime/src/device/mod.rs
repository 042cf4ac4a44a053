//! What generated code calls to run kernels on a GPU.
//!
//! It is linked into the user's objects as bitcode, without Rust's libraries. So nothing here may panic, format or allocate but
//! through the C library, and the build script sees to that.
//!
//! A run is `open`, its `buffer`s, `upload`s, `launch`es and `download`s, `finish` and `close`. After a step has failed, the
//! others do nothing, and `finish` says so. One run has the device at a time. No other waits for it: they use the processor.

mod cuda;
mod driver;
mod opencl;
pub mod session;
mod system;

use core::cell::UnsafeCell;
use core::ptr::null_mut;
use core::sync::atomic::{AtomicBool, Ordering};
use driver::Image;
use session::{Program, Session};

struct Exclusive {
    is_taken: AtomicBool,
    session: UnsafeCell<Session>,
}

// SAFETY: only the thread that has taken it touches the session.
unsafe impl Sync for Exclusive {}

static DEVICE: Exclusive = Exclusive { is_taken: AtomicBool::new(false), session: UnsafeCell::new(Session::new()) };

/// # Safety
///
/// The caller has opened the device.
unsafe fn session() -> &'static mut Session {
    unsafe { &mut *DEVICE.session.get() }
}

/// Takes the device for a run that is expected to save so many cycles, and gives whether it has. With the greatest number, the
/// user insists.
///
/// # Safety
///
/// The code is that of a nest's kernels, and `program` is zeroes that stay for that nest alone, with a word for each kernel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn device_open(
    program: *mut Program,
    ptx: *const u8,
    spirv: *const u8,
    spirv_bytes: usize,
    saving: i64,
) -> i64 {
    if DEVICE.is_taken.swap(true, Ordering::Acquire) {
        return 0;
    }
    let is_open = unsafe { session().open(program, &Image { ptx, spirv, spirv_bytes }, saving) }.is_some();
    DEVICE.is_taken.store(is_open, Ordering::Release);
    is_open.into()
}

/// Makes room on the device, and with `is_staged` on the host too. Gives the host's memory, or null.
///
/// # Safety
///
/// The caller has opened the device. That holds for all that follow.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn device_buffer(slot: usize, bytes: usize, is_staged: i64) -> *mut u8 {
    unsafe { session() }.buffer(slot, bytes, is_staged != 0).unwrap_or(null_mut())
}

/// # Safety
///
/// The buffer is staged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn device_upload(slot: usize) {
    unsafe { session() }.upload(slot);
}

/// Starts a kernel. The first `buffers` of its `count` arguments are slots, which are overwritten.
///
/// # Safety
///
/// The program has such a kernel, and `name` is its name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn device_launch(
    kernel: usize,
    name: *const u8,
    blocks: usize,
    threads: usize,
    arguments: *mut usize,
    buffers: usize,
    count: usize,
) {
    unsafe {
        session().launch((kernel, name), [blocks, threads], core::slice::from_raw_parts_mut(arguments, count), buffers)
    };
}

/// # Safety
///
/// The buffer is staged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn device_download(slot: usize) {
    unsafe { session() }.download(slot);
}

/// Waits for the device, and gives whether all steps so far have succeeded.
///
/// # Safety
///
/// The caller has opened the device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn device_finish() -> i64 {
    unsafe { session() }.finish().is_some().into()
}

/// # Safety
///
/// The caller has opened the device, and uses no buffer after this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn device_close() {
    unsafe { session().close() };
    DEVICE.is_taken.store(false, Ordering::Release);
}
