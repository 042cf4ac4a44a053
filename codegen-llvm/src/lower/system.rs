//! What new code asks of the system, unseen by the program: memory, the floating-point mode, and on Linux
//! cores, the process and `errno`.

use super::Result;
use super::frame::Frame;
use super::instrument::CLOCK_MONOTONIC;
use crate::ffi::Value;
use conure_scop_model::Node;
use conure_scop_model::op::{Cast, IntCompare};

/// The size of a `cpu_set_t`.
const MASK_BYTES: u32 = 128;

impl Frame<'_> {
    fn is_on_linux(&self) -> bool {
        let triple = self.b.triple();
        let is_64_bit = ["x86_64", "aarch64"].iter().any(|family| triple.starts_with(&format!("{family}-")));
        is_64_bit && ["-linux-gnu", "-linux-musl"].iter().any(|system| triple.ends_with(system))
    }

    /// The number of the core that this thread runs on, or -1.
    pub fn core(&self) -> Value {
        let b = &self.b;
        if self.is_on_linux() { b.call_library("sched_getcpu", b.int(32), &[], None) } else { b.i32(u32::MAX) }
    }

    /// Moves this thread off `core`, and leaves it as free to move as it was. The system tends to wake a
    /// thread on its waker's core, and takes milliseconds to part the two.
    pub fn leave(&mut self, core: Value) -> Result<()> {
        if !self.is_on_linux() {
            return Ok(());
        }
        let b = &self.b;
        let is_known = b.icmp(IntCompare::Ult, core, b.i32(8 * MASK_BYTES));
        self.rarely(b.and(is_known, b.icmp(IntCompare::Eq, self.core(), core)), |frame| {
            let mask = frame.alloca(frame.b.int(8).array_of(MASK_BYTES.into())).aligned(8);
            let affinity = |Frame { b, .. }: &Self, name| {
                b.call_library(name, b.int(32), &[b.i32(0), b.i64(MASK_BYTES.into()), mask], None)
            };
            let has_mask = frame.b.icmp(IntCompare::Eq, affinity(frame, "sched_getaffinity"), frame.b.i32(0));
            frame.when(has_mask, |frame| {
                let (b, core) = (&frame.b, frame.b.cast(Cast::ZExt, core, frame.b.int(64)));
                let byte = b.offset(mask, b.ashr(core, b.i64(3)));
                let bits = b.constant_vector((0..8).map(|bit| b.int(8).constant(0xff ^ (1 << bit))));
                let allowed = b.load(b.int(8), byte);
                b.store(b.and(allowed, b.lane_at(bits, b.and(core, b.i64(7)))), byte);
                affinity(frame, "sched_setaffinity");
                b.store(allowed, byte);
                affinity(frame, "sched_setaffinity");
                Ok(())
            })
        })
    }

    /// Whether this process was forked from one that may have had a team. libgomp would wait for threads that are gone.
    pub fn is_forked(&self) -> Value {
        let b = &self.b;
        if !self.is_on_linux() {
            return b.bool(false);
        }
        let own = b.cast(Cast::ZExt, b.call_library("getpid", b.int(32), &[], None), b.int(64));
        let record = b.shared_word("__conure_threads_pid");
        let known = b.load_acquire(record);
        let first = b.select(b.icmp(IntCompare::Eq, known, b.i64(0)), own, known);
        b.store_release(first, record);
        b.icmp(IntCompare::Ne, first, own)
    }

    fn has_sse(&self) -> bool {
        let features = self.unit.lifted.llvm.string_attribute("target-features").unwrap_or_default();
        self.b.triple().starts_with("x86_64") && features.split(',').all(|feature| feature != "-sse")
    }

    fn is_aarch64(&self) -> bool {
        ["aarch64", "arm64"].iter().any(|family| self.b.triple().starts_with(family))
    }

    /// How this thread rounds, and whether it flushes denormals. Zero on targets other than x86-64 and AArch64.
    pub fn float_mode(&self) -> Value {
        let b = &self.b;
        if self.has_sse() {
            let slot = self.alloca(b.int(32));
            b.intrinsic("x86.sse.stmxcsr", &[], &[slot]);
            b.cast(Cast::ZExt, b.load(b.int(32), slot), b.int(64))
        } else if self.is_aarch64() {
            b.intrinsic("aarch64.get.fpcr", &[], &[])
        } else {
            b.i64(0)
        }
    }

    pub fn set_float_mode(&self, mode: Value) {
        let b = &self.b;
        if self.has_sse() {
            let slot = self.alloca(b.int(32));
            b.store(b.cast(Cast::Trunc, mode, b.int(32)), slot);
            b.intrinsic("x86.sse.ldmxcsr", &[], &[slot]);
        } else if self.is_aarch64() {
            b.intrinsic("aarch64.set.fpcr", &[], &[mode]);
        }
    }

    /// Lets other threads run. A short sleep keeps this one's turn on a busy machine, where yielding would
    /// put it behind every other process.
    pub fn rest(&self) {
        const NANOSECONDS: i64 = 20_000;
        let b = &self.b;
        if !self.is_on_linux() {
            b.call_library("sched_yield", b.int(32), &[], None);
            return;
        }
        let duration = self.alloca(b.int(64).array_of(2));
        b.store(b.i64(0), duration);
        b.store(b.i64(NANOSECONDS), b.offset(duration, b.i64(8)));
        b.call_library(
            "clock_nanosleep",
            b.int(32),
            &[b.i32(CLOCK_MONOTONIC), b.i32(0), duration, b.pointer().zero()],
            None,
        );
    }

    /// The address of this thread's `errno`, if the SCoP may set it.
    pub fn errno(&self) -> Option<Value> {
        let mut nodes = self.unit.scop.statements.iter().flat_map(|statement| statement.body.values());
        nodes.any(Node::has_effect).then(|| self.errno_address()).flatten()
    }

    fn errno_address(&self) -> Option<Value> {
        self.is_on_linux().then(|| self.b.call_library("__errno_location", self.b.pointer(), &[], None))
    }

    /// Whether the program may have no C library.
    fn may_be_freestanding(&self) -> bool {
        let has_no_system = self.b.triple().split('-').any(|part| ["none", "uefi", "elf"].contains(&part));
        has_no_system || self.unit.lifted.llvm.string_attribute("no-builtins").is_some()
    }

    /// Memory from the heap; or null, also in a program that has no heap. `errno` stays as it was.
    pub fn malloc(&mut self, bytes: Value) -> Result<Value> {
        let b = &self.b;
        let functions = [("malloc", b.pointer(), b.int(64)), ("free", b.void(), b.pointer())];
        let has_heap = self.all(functions.map(|(name, result, parameter)| {
            let ty = result.function_returning(&[parameter], false);
            b.icmp(IntCompare::Ne, b.library_function(name, ty, self.may_be_freestanding()), b.pointer().zero())
        }));
        self.value_when(has_heap, |frame| {
            let b = &frame.b;
            // Volatile, since LLVM takes it that `malloc` leaves `errno` alone.
            let errno = (!frame.may_be_freestanding()).then(|| frame.errno_address()).flatten();
            let saved = errno.map(|errno| (errno, b.load(b.int(32), errno).volatile()));
            let memory = b.call_library("malloc", b.pointer(), &[bytes], None);
            saved.inspect(|&(errno, old)| _ = b.store(old, errno).volatile());
            Ok(memory)
        })
    }
}
