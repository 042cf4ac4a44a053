//! Finds loop nests with static control (SCoPs) in a small SSA IR, and models them as integer sets.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod dependence;
pub mod guard;
pub mod interpret;
pub mod ir;
pub mod op;
pub mod program;
mod scop;
mod text;

pub use scop::*;
pub use text::ParseError;
