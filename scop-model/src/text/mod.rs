//! A SCoP as text, without its guard.
//!
//! ```text
//! scop dot
//! context [n] -> { : 0 <= n <= 1000 }
//! array A: f64 [*, 8]
//! array y: f64 [8]
//! scalar sum: f64 phi
//! for
//!   [n] -> { Clear[i] : 0 <= i < n }
//!     sum[] = 0.0
//!   for
//!     [n] -> { Add[i, j] : 0 <= i < n and 0 <= j < n }
//!       %0: f64 = A[i, j]
//!       sum[] = llvm.fmuladd(%0, %0, sum[])
//!   [n] -> { Keep[i] : 0 <= i < n }
//!     y[i] = sum[]
//! ```
//!
//! Indentation nests loops. An array lists its strides in bytes, with `*` for one known only at run
//! time; `scratch T: f64 [n, 8]` lists extents; `output x` names a scalar that leaves the region.
//! A value is a node `%N`, an invariant `gN`, a number, an affine `(i + 1)`, an element, or an operation
//! with flags such as `fadd+reassoc(..)`. A line may end in `when %N`.

mod parse;
mod print;

pub(crate) use print::joined;

pub use parse::ParseError;
