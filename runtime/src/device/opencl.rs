//! OpenCL 2.1 and later, on the first device that takes SPIR-V and rounds as IEEE 754 says.

use super::driver::{Driver, Handle, Image, check, functions};
use core::ptr::{null, null_mut};

functions! {
    platforms = c"clGetPlatformIDs" fn(u32, *mut Handle, *mut u32) -> i32;
    devices = c"clGetDeviceIDs" fn(Handle, u64, u32, *mut Handle, *mut u32) -> i32;
    device_info = c"clGetDeviceInfo" fn(Handle, u32, usize, *mut u64, *mut usize) -> i32;
    context = c"clCreateContext" fn(*const usize, u32, *const Handle, usize, usize, *mut i32) -> Handle;
    queue = c"clCreateCommandQueueWithProperties" fn(Handle, Handle, *const u64, *mut i32) -> Handle;
    program = c"clCreateProgramWithIL" fn(Handle, *const u8, usize, *mut i32) -> Handle;
    build = c"clBuildProgram" fn(Handle, u32, *const Handle, *const u8, usize, usize) -> i32;
    release_program = c"clReleaseProgram" fn(Handle) -> i32;
    kernel = c"clCreateKernel" fn(Handle, *const u8, *mut i32) -> Handle;
    buffer = c"clCreateBuffer" fn(Handle, u64, usize, usize, *mut i32) -> Handle;
    release_buffer = c"clReleaseMemObject" fn(Handle) -> i32;
    write = c"clEnqueueWriteBuffer" fn(Handle, Handle, u32, usize, usize, *const u8, u32, usize, usize) -> i32;
    read = c"clEnqueueReadBuffer" fn(Handle, Handle, u32, usize, usize, *mut u8, u32, usize, usize) -> i32;
    set_argument = c"clSetKernelArg" fn(Handle, u32, usize, *const usize) -> i32;
    launch = c"clEnqueueNDRangeKernel" fn(Handle, Handle, u32, usize, *const usize, *const usize, u32, usize, *mut Handle) -> i32;
    wait_for = c"clWaitForEvents" fn(u32, *const Handle) -> i32;
    release_event = c"clReleaseEvent" fn(Handle) -> i32;
}

/// Kinds of devices.
const GPU: u64 = 1 << 2;
const ANY: u64 = 0xffff_ffff;
/// Questions about a device.
const SINGLES: u32 = 0x101b;
const DOUBLES: u32 = 0x1032;
const LANGUAGES: u32 = 0x105b;
/// Denormals, infinities and NaNs, rounding to nearest, and a fused multiply-add. Then correct divisions and roots of singles.
const IEEE: u64 = 1 | 2 | 4 | 32;
const CORRECTLY_ROUNDED: u64 = 128;
const READ_AND_WRITE: u64 = 1;
const BLOCKING: u32 = 1;
/// The platforms, and the devices of each, that are looked at.
const MOST: usize = 8;
/// The launches that may be under way. Only its event tells whether one has failed.
const MOST_PENDING: usize = 256;

pub struct OpenCl {
    call: Functions,
    device: Handle,
    context: Handle,
    queue: Handle,
    pending: [core::cell::Cell<Handle>; MOST_PENDING],
}

fn made(handle: Handle) -> Option<Handle> {
    (handle != 0).then_some(handle)
}

/// The handles that a call lists.
fn listed(call: impl FnOnce(u32, *mut Handle, *mut u32) -> i32) -> impl Iterator<Item = Handle> {
    let (mut handles, mut count) = ([0; MOST], 0);
    let count = check(call(MOST as u32, handles.as_mut_ptr(), &mut count)).map_or(0, |()| count as usize);
    handles.into_iter().take(count)
}

impl Functions {
    unsafe fn is_fit(&self, device: Handle) -> bool {
        let has = |question, wanted: u64| {
            let mut answer = 0;
            unsafe { (self.device_info)(device, question, size_of::<u64>(), &mut answer, null_mut()) };
            answer & wanted == wanted
        };
        let mut letters = 0;
        unsafe { (self.device_info)(device, LANGUAGES, 0, null_mut(), &mut letters) };
        letters > 1 && has(SINGLES, IEEE | CORRECTLY_ROUNDED) && has(DOUBLES, IEEE)
    }

    unsafe fn find(&self, kind: u64) -> Option<Handle> {
        let devices =
            |platform| listed(move |most, all, count| unsafe { (self.devices)(platform, kind, most, all, count) });
        let platforms = listed(|most, all, count| unsafe { (self.platforms)(most, all, count) });
        platforms.flat_map(devices).find(|&device| unsafe { self.is_fit(device) })
    }
}

impl OpenCl {
    /// Takes a GPU, or with `takes_any` any other device if there is none.
    pub fn start(takes_any: bool) -> Option<OpenCl> {
        let call = Functions::load(c"libOpenCL.so.1")?;
        unsafe {
            let device = call.find(GPU).or_else(|| takes_any.then(|| call.find(ANY))?)?;
            let context = made((call.context)(null(), 1, &device, 0, 0, null_mut()))?;
            let queue = made((call.queue)(context, device, null(), null_mut()))?;
            Some(OpenCl { call, device, context, queue, pending: [const { core::cell::Cell::new(0) }; MOST_PENDING] })
        }
    }
}

impl Driver for OpenCl {
    unsafe fn enter(&self) -> Option<()> {
        Some(())
    }

    unsafe fn leave(&self) {}

    unsafe fn load(&self, image: &Image) -> Option<Handle> {
        let options = c"-cl-fp32-correctly-rounded-divide-sqrt".as_ptr().cast();
        unsafe {
            let program = made((self.call.program)(self.context, image.spirv, image.spirv_bytes, null_mut()))?;
            if check((self.call.build)(program, 1, &self.device, options, 0, 0)).is_none() {
                (self.call.release_program)(program);
                return None;
            }
            Some(program)
        }
    }

    unsafe fn kernel(&self, module: Handle, name: *const u8) -> Option<Handle> {
        made(unsafe { (self.call.kernel)(module, name, null_mut()) })
    }

    unsafe fn allocate(&self, bytes: usize) -> Option<Handle> {
        made(unsafe { (self.call.buffer)(self.context, READ_AND_WRITE, bytes, 0, null_mut()) })
    }

    unsafe fn free(&self, buffer: Handle) {
        unsafe { (self.call.release_buffer)(buffer) };
    }

    unsafe fn upload(&self, buffer: Handle, from: *const u8, bytes: usize) -> Option<()> {
        check(unsafe { (self.call.write)(self.queue, buffer, BLOCKING, 0, bytes, from, 0, 0, 0) })
    }

    unsafe fn download(&self, buffer: Handle, to: *mut u8, bytes: usize) -> Option<()> {
        check(unsafe { (self.call.read)(self.queue, buffer, BLOCKING, 0, bytes, to, 0, 0, 0) })
    }

    unsafe fn launch(&self, kernel: Handle, blocks: u32, threads: u32, arguments: &[usize]) -> Option<()> {
        let (all, each) = (blocks as usize * threads as usize, threads as usize);
        unsafe {
            let event = match self.pending.iter().find(|event| event.get() == 0) {
                Some(free) => free,
                None => self.wait().and(self.pending.first())?,
            };
            for (index, argument) in arguments.iter().enumerate() {
                check((self.call.set_argument)(kernel, index as u32, size_of::<usize>(), argument))?;
            }
            check((self.call.launch)(self.queue, kernel, 1, 0, &all, &each, 0, 0, event.as_ptr()))
        }
    }

    unsafe fn wait(&self) -> Option<()> {
        let count = self.pending.iter().take_while(|event| event.get() != 0).count();
        let status =
            if count == 0 { 0 } else { unsafe { (self.call.wait_for)(count as u32, self.pending.as_ptr().cast()) } };
        for event in self.pending.iter().take(count) {
            unsafe { (self.call.release_event)(event.take()) };
        }
        check(status)
    }
}
