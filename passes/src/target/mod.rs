//! The processor that code is planned for, and the cost model. [`figures`] holds all that the model knows of a core.

mod figures;
mod gain;
mod inner_loop;
mod instructions;
mod machine;
mod model;
mod original;
mod overheads;
mod sizes;

pub(crate) use gain::ideal_cycles;
pub(crate) use inner_loop::InnerLoop;
pub use machine::{Machine, Overrides};
pub(crate) use model::{Model, SCALAR, Stride, Walk, padding};
pub(crate) use original::{OriginalCost, original_cost};
pub(crate) use overheads::{Overheads, code_cycles};
pub(crate) use sizes::{Demand, Needs, Trips};
