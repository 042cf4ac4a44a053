//! Exact integer sets and maps.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod aff;
pub mod budget;
mod error;
mod int;
mod tuple;

pub use aff::{Aff, Atom, Constraint, Floor};
pub use error::{Error, Result};
pub use int::Int;
pub use tuple::{Name, Tuple};
