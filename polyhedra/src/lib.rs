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
mod extent;
mod factors;
pub mod flow;
mod int;
mod map;
mod multi_aff;
mod name;
pub mod notation;
mod operators;
mod pw_aff;
mod pw_multi_aff;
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
pub use extent::FixedBox;
pub use int::Int;
pub use map::Map;
pub use multi_aff::MultiAff;
pub use name::{Name, bind};
pub use pw_aff::{PwAff, UnionPwAff};
pub use pw_multi_aff::{PwMultiAff, UnionPwMultiAff};
pub use set::{Point, Points, Set, Stride};
pub use tuple::{Dim, Tuple};
pub use union::{UnionMap, UnionSet};
