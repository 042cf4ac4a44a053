//! Lifts LLVM IR to conure's small IR, and lowers scheduled SCoPs back to LLVM IR.
//!
//! [`lift()`] reads a function. [`generate`] makes a new function of a transformed SCoP, and leaves the original as it
//! is. [`wire`] then calls the new functions behind their guards. The `conure` crate does all this for a module, and is
//! the one to start from.
//!
//! What these return points into the module, and borrows it. The borrow keeps the module from being freed, but not from
//! being edited: run no pass that may delete what a [`Lifted`] or a [`Generated`] still describes.

#![deny(unsafe_code)]
#![warn(missing_docs)]

mod align;
mod awaiting;
mod cold;
mod continues;
mod contraction;
mod delay;
mod descriptor;
#[allow(unsafe_code)]
mod ffi;
mod finished;
mod globals;
mod inline;
mod intrinsics;
mod levels;
mod lift;
mod lower;
mod pairs;
mod probe;
mod rehearsal;
mod runtime;
mod specialize;
mod variants;

pub use align::align_loops;
pub use awaiting::awaits_link;
pub use delay::{DELAYED, delay_updates, may_delay};
pub use finished::hide_finished;
pub use globals::keep_globals_apart;
pub use inline::{Inlining, inlinings};
pub use intrinsics::{calls_intrinsics, expand_intrinsics};
pub use lift::{Lifted, lift, lift_vetoed};
pub use lower::{
    Dispatching, Generated, LowerError, LowerOptions, ThreadSchedule, Threading, Unsupported, generate, wire,
};
pub use probe::LoopProbes;
pub use rehearsal::{Rehearsal, Rehearsed, rehearse};
pub use runtime::{Services, is_of_runtime};
pub use specialize::Specialization;

pub use levels::Level;
