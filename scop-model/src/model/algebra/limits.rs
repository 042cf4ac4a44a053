//! The magnitudes that keep the new code's arithmetic inside 64 bits.
//!
//! The guard bounds sizes, trip counts and addresses by these. Each is far above what a program can run or allocate, and
//! leaves room for what is computed from it. A size of 2^40 times an element of 2^4 bytes, or two `int` sizes of 2^28
//! multiplied, stays within the 58 bits of `Limit::Bits`, which every bound and subscript is finally held to. An address
//! below 2^60 plus an offset below 2^61 stays below 2^63.

/// A size in an integer of up to 32 bits, and in a wider one.
pub const MAX_INT_SIZE: i64 = 1 << 28;
pub const MAX_SIZE: i64 = 1 << 40;
/// The iterations of one loop.
pub const MAX_TRIPS: i64 = 1 << 44;
/// A counter whose trip count is not known yet.
pub const MAX_COUNTER: i64 = 1 << 59;
/// A pointer that is compared with another, and the bytes that are added to it.
pub const MAX_ADDRESS: i64 = 1 << 60;
pub const MAX_OFFSET: i64 = 1 << 61;
/// The bits of an invariant of which a mask may become a remainder.
pub const MAX_MASKED_BITS: u32 = 42;
/// A larger bound mostly restates the range of a type, and would only slow down the operations on sets.
pub const MAX_USEFUL_BOUND: i64 = 1 << 20;
/// A test of sizes against this or more rules out no real run, so it may be assumed without more thought.
pub const LENIENT_BOUND: i64 = 1 << 24;

/// The rows of a flat loop that starts or ends within one, and their length.
pub const MAX_RAGGED_ROW: i64 = 1 << 22;
/// If it also runs through planes: the rows of one, and their number.
pub const MAX_RAGGED_PLANE: i64 = 1 << 17;
pub const MAX_RAGGED_PLANES: i64 = 1 << 16;
/// If it also runs through boxes: each side of one, which is just long enough to pass for such a bound, and their number.
pub const MAX_RAGGED_SIDE: i64 = (1 << 16) + 1;
pub const MAX_RAGGED_BOXES: i64 = 1 << 8;
/// A constant by which a counter is divided is the length of a row from this on. Less is a group within one.
pub const MIN_CONSTANT_ROW: i64 = 16;
