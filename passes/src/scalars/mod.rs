//! Passes that free loops from the scalars and scratch rows that all their iterations share.
//!
//! Each keeps the loops and the order of the statements, and returns how many changes it made.

mod dce;
mod delicm;
mod expand;
mod forward;
mod granularity;
mod simplify;
mod zone;

pub use dce::dce;
pub use delicm::delicm;
pub use expand::{Expansion, expand};
pub(crate) use expand::{private_depths, scratch_alignment};
pub use forward::forward;
pub use granularity::{Granularity, split_statements};
pub use simplify::simplify;
