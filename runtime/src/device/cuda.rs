//! NVIDIA's driver interface, on the first device that it shows. It compiles PTX as it loads it.

use super::driver::{Driver, Handle, Image, check, functions};
use core::ptr::null;

functions! {
    init = c"cuInit" fn(u32) -> i32;
    device = c"cuDeviceGet" fn(*mut i32, i32) -> i32;
    retain_context = c"cuDevicePrimaryCtxRetain" fn(*mut Handle, i32) -> i32;
    push_context = c"cuCtxPushCurrent_v2" fn(Handle) -> i32;
    pop_context = c"cuCtxPopCurrent_v2" fn(*mut Handle) -> i32;
    load_module = c"cuModuleLoadData" fn(*mut Handle, *const u8) -> i32;
    function = c"cuModuleGetFunction" fn(*mut Handle, Handle, *const u8) -> i32;
    allocate = c"cuMemAlloc_v2" fn(*mut Handle, usize) -> i32;
    free = c"cuMemFree_v2" fn(Handle) -> i32;
    upload = c"cuMemcpyHtoD_v2" fn(Handle, *const u8, usize) -> i32;
    download = c"cuMemcpyDtoH_v2" fn(*mut u8, Handle, usize) -> i32;
    launch = c"cuLaunchKernel" fn(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *const usize, *const usize) -> i32;
    wait = c"cuStreamSynchronize" fn(Handle) -> i32;
}

/// The stream that copies run on too.
const DEFAULT_STREAM: Handle = 0;
/// The keys with which a launch is given its arguments as one block.
const END: usize = 0;
const BLOCK: usize = 1;
const BLOCK_BYTES: usize = 2;

pub struct Cuda {
    call: Functions,
    /// The one that the program's own CUDA code uses, if it has any.
    context: Handle,
}

/// The handle that a call writes.
fn made(call: impl FnOnce(*mut Handle) -> i32) -> Option<Handle> {
    let mut handle = 0;
    check(call(&mut handle)).map(|()| handle)
}

impl Cuda {
    pub fn start() -> Option<Cuda> {
        let (call, mut device) = (Functions::load(c"libcuda.so.1")?, 0);
        unsafe {
            check((call.init)(0))?;
            check((call.device)(&mut device, 0))?;
            Some(Cuda { context: made(|context| (call.retain_context)(context, device))?, call })
        }
    }
}

impl Driver for Cuda {
    unsafe fn enter(&self) -> Option<()> {
        check(unsafe { (self.call.push_context)(self.context) })
    }

    unsafe fn leave(&self) {
        made(|context| unsafe { (self.call.pop_context)(context) });
    }

    unsafe fn load(&self, image: &Image) -> Option<Handle> {
        made(|module| unsafe { (self.call.load_module)(module, image.ptx) })
    }

    unsafe fn kernel(&self, module: Handle, name: *const u8) -> Option<Handle> {
        made(|kernel| unsafe { (self.call.function)(kernel, module, name) })
    }

    unsafe fn allocate(&self, bytes: usize) -> Option<Handle> {
        made(|buffer| unsafe { (self.call.allocate)(buffer, bytes) })
    }

    unsafe fn free(&self, buffer: Handle) {
        unsafe { (self.call.free)(buffer) };
    }

    unsafe fn upload(&self, buffer: Handle, from: *const u8, bytes: usize) -> Option<()> {
        check(unsafe { (self.call.upload)(buffer, from, bytes) })
    }

    unsafe fn download(&self, buffer: Handle, to: *mut u8, bytes: usize) -> Option<()> {
        check(unsafe { (self.call.download)(to, buffer, bytes) })
    }

    unsafe fn launch(&self, kernel: Handle, blocks: u32, threads: u32, arguments: &[usize]) -> Option<()> {
        let bytes = size_of_val(arguments);
        let extra = [BLOCK, arguments.as_ptr() as usize, BLOCK_BYTES, &raw const bytes as usize, END];
        check(unsafe {
            (self.call.launch)(kernel, blocks, 1, 1, threads, 1, 1, 0, DEFAULT_STREAM, null(), extra.as_ptr())
        })
    }

    unsafe fn wait(&self) -> Option<()> {
        check(unsafe { (self.call.wait)(DEFAULT_STREAM) })
    }
}
