//! Counting with parameters: the number of points of a set as a formula, and sums and bounds of polynomials.
//!
//! ```
//! use conure_polyhedra::{Map, Set};
//! let triangle: Set = "[n] -> { [i, j] : 0 <= j <= i < n }".parse()?;
//! let size = triangle.card()?;
//! assert_eq!(size.to_string(), "[n] -> { 1/2 * n^2 + 1/2 * n : n >= 1 }");
//! assert_eq!(size.eval(&[], &|_| Some(1000.into()))?, 500_500);
//!
//! let lines: Map = "{ [n] -> [l] : exists j : 0 <= j < n and l = floor(j/8) }".parse()?;
//! assert_eq!(lines.card()?.eval(&[17.into()], &|_| None)?, 3);
//! # Ok::<(), conure_polyhedra::Error>(())
//! ```
//!
//! The method is that of Verdoolaege, Seghir, Beyls, Loechner and Bruynooghe, "Counting integer points in parametric
//! polytopes using Barvinok's rational functions", 2007. Its time is polynomial in the digits of the coefficients,
//! for a fixed number of dimensions. Dimensions with one lower and one upper bound, as in boxes and triangles, are
//! summed in closed form first.
//!
//! # Notation
//!
//! ```text
//! [n] -> { S[i] -> 1/2 * i^2 - n * floor(i/4) : 0 <= i < n; S[i] -> 1 : i < 0 }
//! [n] -> { max(n^2, 3n) : n >= 0 }
//! ```
//!
//! A polynomial has `+`, `-`, `*`, `/` by a constant, `^`, and `floor` and `ceil` of affine expressions. It is zero
//! outside its pieces, and pieces that overlap are added.

mod bound;
mod card;
mod chambers;
mod cones;
mod fold;
mod lattice;
mod pieces;
mod piecewise;
mod polynomial;
mod problem;
mod quasi;
mod rational;
mod series;
mod sum;
mod symbols;
mod union;
mod vanishing;
mod vertex;

pub use bound::Bound;
pub use card::Chamber;
pub use fold::{Fold, Side};
pub use piecewise::PwQPolynomial;
pub use quasi::{QPolynomial, Term};
pub use rational::Rational;
pub use union::UnionPwQPolynomial;

/// The highest degree of a polynomial.
pub const MAX_DEGREE: usize = 100;
/// The most terms of a polynomial.
pub const MAX_MONOMIALS: usize = 100_000;
/// The most pairs of terms that one product of polynomials multiplies.
pub const MAX_PAIRS: usize = 2_000_000;
