//! Starts a driver once that pays, and keeps its modules and buffers from run to run.

use super::cuda::Cuda;
use super::driver::{Driver, Handle, Image};
use super::opencl::OpenCl;
use super::system;
use core::ptr::null_mut;

/// The cycles that a driver takes to start. It is started once the runs so far would have saved as much, so that a program loses
/// at most that again.
const START_UP: i64 = 1_000_000_000;
/// The failed runs in a row after which a nest is left to the processor.
const MOST_FAILURES: usize = 3;
pub const MOST_BUFFERS: usize = 64;

/// What is kept of one nest. A handle for each kernel follows it.
#[repr(C)]
pub struct Program {
    module: Handle,
    failures: usize,
}

// It is in static memory, and never moves.
#[expect(clippy::large_enum_variant)]
enum Start {
    /// With the cycles that a device would have saved.
    Waiting(i64),
    Absent,
    Cuda(Cuda),
    OpenCl(OpenCl),
}

#[derive(Clone, Copy)]
struct Buffer {
    device: Handle,
    host: *mut u8,
    /// The bytes that each has, and those of this run.
    device_room: usize,
    host_room: usize,
    bytes: usize,
}

pub struct Session {
    start: Start,
    /// The process that has started the driver. Its threads are missing in a forked child.
    process: i32,
    buffers: [Buffer; MOST_BUFFERS],
    program: *mut Program,
    has_failed: bool,
}

impl Start {
    fn driver(&self) -> Option<&dyn Driver> {
        match self {
            Start::Cuda(driver) => Some(driver),
            Start::OpenCl(driver) => Some(driver),
            Start::Waiting(_) | Start::Absent => None,
        }
    }

    /// What comes after waiting, once a device would have `saved` so much.
    fn after(saved: i64, insists: bool) -> Start {
        let (cuda, opencl) =
            (|| Cuda::start().map(Start::Cuda), |takes_any| OpenCl::start(takes_any).map(Start::OpenCl));
        match system::variable(c"CONURE_GPU") {
            b"" if saved < START_UP => Some(Start::Waiting(saved)),
            b"" => cuda().or_else(|| opencl(insists)),
            b"cuda" => cuda(),
            b"opencl" => opencl(true),
            _ => None,
        }
        .unwrap_or(Start::Absent)
    }
}

impl Buffer {
    const EMPTY: Buffer = Buffer { device: 0, host: null_mut(), device_room: 0, host_room: 0, bytes: 0 };

    fn release(&mut self, driver: &dyn Driver) {
        // SAFETY: it has made both, and forgets them.
        unsafe {
            if self.device != 0 {
                driver.free(self.device);
            }
            system::free(self.host.cast());
        }
        *self = Buffer::EMPTY;
    }
}

impl Session {
    pub const fn new() -> Session {
        let buffers = [Buffer::EMPTY; MOST_BUFFERS];
        Session { start: Start::Waiting(0), process: 0, buffers, program: null_mut(), has_failed: false }
    }

    pub unsafe fn open(&mut self, program: *mut Program, image: &Image, saving: i64) -> Option<()> {
        if let Start::Waiting(saved) = self.start {
            (self.start, self.process) =
                (Start::after(saved.saturating_add(saving.max(0)), saving == i64::MAX), system::getpid());
        }
        let (driver, kept) = (self.start.driver()?, unsafe { &mut *program });
        if kept.failures >= MOST_FAILURES || self.process != system::getpid() {
            return None;
        }
        unsafe { driver.enter()? };
        if kept.module == 0 {
            kept.module = unsafe { driver.load(image) }.unwrap_or(0);
        }
        (self.has_failed, self.program) = (kept.module == 0, program);
        if self.has_failed {
            unsafe { self.close() };
            return None;
        }
        Some(())
    }

    /// Takes a step, unless an earlier one has failed.
    fn step<T>(&mut self, step: impl FnOnce(&dyn Driver, &mut [Buffer]) -> Option<T>) -> Option<T> {
        let result =
            self.start.driver().filter(|_| !self.has_failed).and_then(|driver| step(driver, &mut self.buffers));
        self.has_failed = result.is_none();
        result
    }

    pub fn buffer(&mut self, slot: usize, bytes: usize, is_staged: bool) -> Option<*mut u8> {
        self.step(|driver, buffers| {
            // No driver makes an empty buffer.
            let (buffer, room) = (buffers.get_mut(slot)?, bytes.max(1));
            if buffer.device_room < room {
                buffer.release(driver);
                (buffer.device, buffer.device_room) = (unsafe { driver.allocate(room)? }, room);
            }
            if is_staged && buffer.host_room < room {
                unsafe { system::free(buffer.host.cast()) };
                (buffer.host, buffer.host_room) = (system::malloc(room).cast(), room);
            }
            buffer.bytes = room;
            (!is_staged || !buffer.host.is_null()).then_some(buffer.host)
        })
    }

    pub fn upload(&mut self, slot: usize) {
        self.step(|driver, buffers| {
            buffers.get(slot).and_then(|it| unsafe { driver.upload(it.device, it.host, it.bytes) })
        });
    }

    pub fn download(&mut self, slot: usize) {
        self.step(|driver, buffers| {
            buffers.get(slot).and_then(|it| unsafe { driver.download(it.device, it.host, it.bytes) })
        });
    }

    /// The first `slots` of the `arguments` stand for buffers.
    pub unsafe fn launch(
        &mut self,
        (index, name): (usize, *const u8),
        [blocks, threads]: [usize; 2],
        arguments: &mut [usize],
        slots: usize,
    ) {
        let (module, kernel) =
            unsafe { ((*self.program).module, &mut *self.program.add(1).cast::<Handle>().add(index)) };
        self.step(|driver, buffers| {
            if *kernel == 0 {
                *kernel = unsafe { driver.kernel(module, name)? };
            }
            for argument in arguments.iter_mut().take(slots) {
                *argument = buffers.get(*argument)?.device;
            }
            let blocks = i32::try_from(blocks).ok()? as u32;
            if blocks == 0 { Some(()) } else { unsafe { driver.launch(*kernel, blocks, threads as u32, arguments) } }
        });
    }

    pub fn finish(&mut self) -> Option<()> {
        self.step(|driver, _| unsafe { driver.wait() })
    }

    /// After a failure all memory is given back, since the lack of it is the likeliest cause.
    pub unsafe fn close(&mut self) {
        let Some(driver) = self.start.driver() else { return };
        let kept = unsafe { &mut *self.program };
        kept.failures = if self.has_failed { kept.failures.saturating_add(1) } else { 0 };
        if self.has_failed {
            unsafe { driver.wait() };
            self.buffers.iter_mut().for_each(|buffer| buffer.release(driver));
        }
        unsafe { driver.leave() };
    }
}
