//! What conure's generated code calls, as LLVM bitcode for Linux. `runtime.h` is its interface.
//!
//! The back end links the parts that a module needs into that module, so that objects need no library.

#![no_std]
#![warn(missing_docs)]

/// Differs between runtimes whose code differs. It goes into their symbols, so that one program can hold both.
pub const HASH: &str = env!("CONURE_RUNTIME_HASH");

/// The bitcode for x86-64.
pub static X86_64: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/x86_64.bc"));

/// The bitcode for AArch64.
pub static AARCH64: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/aarch64.bc"));

/// The bitcode of `device/mod.rs`, which runs kernels on a GPU. It is empty if LLVM 22 cannot read what this `rustc` writes.
pub static DEVICE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/device.bc"));

/// The only processor family that it is for, which is that of the host.
pub const DEVICE_FAMILY: &str = env!("CONURE_DEVICE_FAMILY");

/// The 64-bit words of a nest's `Program`, before those of its kernels.
pub const PROGRAM_WORDS: u64 = 2;
/// Those of a `struct caller`.
pub const CALLER_WORDS: u64 = 3;
/// The buffers that a nest may have on a device.
pub const MOST_BUFFERS: usize = 64;

/// The 64-bit words of a `struct dispatch`.
pub const DISPATCH_WORDS: u64 = 728;
/// Those of a `struct call`.
pub const CALL_WORDS: u64 = 10;
/// The original and the versions that a forecast has rates for.
pub const MOST_CHOICES: usize = 5;
/// The sizes of a call.
pub const MOST_SIZES: usize = 4;
/// The binary places of a rate.
pub const RATE_BITS: u32 = 12;
/// The sizes that a probe keeps.
pub const PROBE_SIZES: usize = 8;
/// The subscripts of an element that is verified.
pub const MOST_SUBSCRIPTS: usize = 11;
