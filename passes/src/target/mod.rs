//! The processor that code is planned for, and the quick estimate by which drafts of a plan are ranked. It needs no loops to
//! have been generated, so it can judge hundreds of register tiles. Whether a finished plan pays, and at which sizes, is for
//! the [fitted model](crate::cost) to say.
//!
//! For `y[j] += a[i][j]` in a tile of 8 rows and 2 vectors, [`instructions`] counts 16 loads of `a`, 16 sums, and 2 loads
//! and stores of `y`. [`inner_loop`] turns the counts into cycles, with the traffic from memory and the latency of
//! recurrences, and [`overheads`] adds the loops around. [`figures`] holds all that they know of a core.

mod cycles;
mod figures;
pub(crate) mod gpu;
mod inner_loop;
mod instructions;
mod machine;
mod model;
mod overheads;
mod product;
mod traversal;

pub(crate) use cycles::Cycles;
pub(crate) use inner_loop::InnerLoop;
pub(crate) use machine::Family;
pub use machine::{Machine, Overrides};
pub(crate) use model::{Model, SCALAR, Stride, Walk, is_rare, padding};
pub(crate) use overheads::{Overheads, code_cycles, ideal_cycles};
pub(crate) use product::ProductKernel;
