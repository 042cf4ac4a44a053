//! Finds the polynomial of a value, the condition of a branch, the trip count of a loop and the domain of a vertex.
//!
//! This is the one knot in the model builder. Take
//!
//! ```text
//! for (int i = 0; i < n; i++) for (int j = 0; j < i + k; j++) ..
//! ```
//!
//! The inner *trip count* comes from the *condition* of the exit, and that from the *polynomial* `i + k`. To compare
//! that as a signed number is an *obligation*: it must not wrap where the comparison runs. That takes its *bounds* on
//! the *domain* of the block, and the domain takes the outer trip count. Where `n` is loaded in the loop, its polynomial
//! is a new *invariant*, whose address has a polynomial in turn.
//!
//! ```text
//! value, numbers, induction, hoist -> obligations -> bounds -> domain -> trips -> compare -> value
//! ```
//!
//! So these are all methods of one [`Evolution`], which finds each answer on demand and remembers it. A question that
//! leads back to itself is not affine. The [`Mode`] says what may be assumed on the way. `blocks`, `carries`, `division`, `flat`, `halves`, `swaps`,
//! `outer`, `reloads`, `tables` and `windows` are further cases of `value`, `data` stands in where a value has no polynomial, `first` follows
//! the data through the first iteration, and `index` hands results to the statements.
//!
//! The knot only adds to the facts. It neither knows the statements and arrays, nor decides the guard's order.

mod blocks;
mod bounds;
mod carries;
mod compare;
mod data;
mod division;
mod domain;
mod first;
mod flat;
mod guess;
mod halves;
mod hoist;
mod index;
mod induction;
mod numbers;
mod obligations;
mod outer;
mod reloads;
mod state;
mod swaps;
mod tables;
mod trips;
mod value;
mod windows;

pub(super) use blocks::BlockSizes;
pub use guess::Guess;
pub(super) use state::{Evolution, Mode};
pub(super) use windows::Clips;
