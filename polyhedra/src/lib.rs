#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod aff;
pub mod ast;
pub mod budget;
mod closure;
pub mod count;
mod engine;
mod error;
pub mod flow;
mod int;
mod map;
pub mod notation;
mod pw_aff;
mod relation;
pub mod schedule;
pub mod scheduler;
#[cfg(feature = "serde")]
mod serialize;
mod set;
mod solve;
mod tuple;
mod union;

pub use aff::{Aff, Atom, Constraint, Floor};
pub use closure::Closure;
pub use error::{Error, Result};
pub use int::Int;
pub use map::Map;
pub use pw_aff::{PwAff, UnionPwAff};
pub use set::{Point, Points, Set, Stride};
pub use tuple::{Name, Tuple};
pub use union::{UnionMap, UnionSet};
