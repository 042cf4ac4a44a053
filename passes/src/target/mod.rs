//! The processor that code is planned for, and the cost model.

mod cost;
mod gain;
mod machine;
mod original;
mod overheads;
mod sizes;

pub(crate) use cost::{InnerLoop, Model, SCALAR, Stride, Walk, llvm_shape, padding};
pub(crate) use gain::ideal_cycles;
pub use machine::{Machine, Overrides};
pub(crate) use original::{OriginalCost, original_cost};
pub(crate) use overheads::{Overheads, code_cycles};
pub(crate) use sizes::{Demand, Needs, Trips};
