//! Lifts LLVM IR to conure's small IR, and lowers scheduled SCoPs back to LLVM IR.

#![deny(unsafe_code)]
#![warn(missing_docs)]

#[allow(unsafe_code)]
mod ffi;
mod inline;
mod lift;
mod lower;

pub use inline::{Inlining, inlinings};
pub use lift::{Lifted, lift};
pub use lower::{Generated, LowerError, LowerOptions, ThreadSchedule, Threading, generate, wire};
