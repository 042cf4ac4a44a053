//! Passes that free loops from the scalars and scratch rows that all their iterations share.
//!
//! Each keeps the loops and the order of the statements, and returns what it changed.

mod changes;
mod coalesce;
mod dce;
mod delicm;
mod detach;
mod expand;
mod forward;
mod granularity;
mod simplify;
mod zone;

pub use changes::{Change, Changes};
pub use dce::{Liveness, dce};
pub use delicm::delicm;
pub use detach::detach;
pub use expand::{Expansion, expand};
pub(crate) use expand::{private_depths, scratch_alignment};
pub use forward::forward;
pub use granularity::{Granularity, split_statements};
pub use simplify::simplify;
pub use zone::Zones;
