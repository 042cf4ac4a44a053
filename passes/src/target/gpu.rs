//! What is expected of a GPU, in cycles of a host at 3 GHz.
//!
//! The figures are round ones for a discrete card on PCI Express, and are fitted to no timings. The dispatch corrects them.

/// What every CUDA device has for a block, and every OpenCL device of the full profile.
pub(crate) const MOST_SHARED_BYTES: u32 = 32 << 10;
/// The most of one array that a thread keeps to itself.
pub(crate) const MOST_PRIVATE_BYTES: u32 = 256;
/// The bytes that a warp loads at a time.
pub(crate) const SECTOR_BYTES: f64 = 32.0;

const LAUNCH: f64 = 15_000.0;
/// The time of a transfer, and the bytes per cycle on top of that, with the host's own copy.
const TRANSFER: f64 = 40_000.0;
const BUS_BYTES: f64 = 1.5;
/// What the whole device does in a cycle.
const OPERATIONS: f64 = 2000.0;
const MEMORY_BYTES: f64 = 150.0;
/// What one thread takes for an operation.
const LATENCY: f64 = 20.0;

/// What one launch has to do.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Load {
    /// Those of all threads.
    pub operations: f64,
    /// Those of the busiest thread.
    pub span: f64,
    /// What moves to and from the device's memory.
    pub bytes: f64,
}

impl Load {
    pub fn cycles(self) -> f64 {
        LAUNCH + (self.operations / OPERATIONS).max(self.bytes / MEMORY_BYTES).max(self.span * LATENCY)
    }
}

/// The cycles that take so many bytes to the device or back.
pub(crate) fn transfer(bytes: f64) -> f64 {
    TRANSFER + bytes / BUS_BYTES
}
