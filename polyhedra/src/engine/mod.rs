//! The algorithms, on bare matrices. Nothing here knows of names or tuples.
//!
//! A *row* `[c, a1, ..., an]` stands for the affine form `c + a1 x1 + ... + an xn`; a row that is too
//! short counts as padded with zeros. A [`Poly`] is a conjunction of rows, and a set is a list of them.

mod basis;
pub mod coalesce;
pub mod cone;
mod ellipsoid;
mod exists;
pub mod gist;
pub mod hull;
pub mod lexopt;
pub mod matrix;
pub mod number;
pub mod pip;
mod poly;
mod region;
pub mod scan;
mod search;
mod simplify;
pub mod subtract;
mod tableau;
mod untangle;

pub use matrix::Row;
pub use number::{Scope, Z};
pub use poly::{Columns, Poly};
pub use region::Region;
