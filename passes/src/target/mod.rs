//! The processor that code is planned for, and the cost model. [`figures`] holds all that the model knows of a core.
//!
//! For `y[j] += a[i][j]` in a tile of 8 rows and 2 vectors, [`instructions`] counts 16 loads of `a`, 16 sums, and 2 loads
//! and stores of `y`. [`inner_loop`] turns the counts into cycles, with the traffic from memory and the latency of
//! recurrences, and [`overheads`] adds the loops around. [`original`] prices the old loops alike, [`gain`] compares the
//! two, and [`sizes`] says from which trip counts the gain should hold.

mod cycles;
mod figures;
mod gain;
mod inner_loop;
mod instructions;
mod machine;
mod model;
mod original;
mod overheads;
mod product;
mod sizes;

pub(crate) use cycles::Cycles;
pub(crate) use gain::ideal_cycles;
pub(crate) use inner_loop::InnerLoop;
pub use machine::{Machine, Overrides};
pub(crate) use model::{Model, SCALAR, Stride, Walk, padding};
pub(crate) use original::{OriginalCost, original_cost};
pub(crate) use overheads::{Overheads, code_cycles};
pub(crate) use product::ProductKernel;
pub(crate) use sizes::{Demand, Needs, Trips};
