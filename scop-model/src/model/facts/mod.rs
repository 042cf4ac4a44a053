//! What the guard computes and tests, and what is known because of it. Nothing here evaluates an instruction.
//!
//! An *invariant* is a value that the guard can compute. To *assume* a condition on invariants is to have the guard
//! test it. From then on it is a *fact*, kept in the form that proves most:
//!
//! | Assumed | Kept as | Then |
//! |---|---|---|
//! | `n >= 1` | the *range* of `n` | `max(n, 0)` simplifies to `n` |
//! | `w >= m` | an *inequality* | `w - m + 1 >= 0` is decided |
//! | `s == 8` | a *rewrite* of `s` | `s·i` simplifies to `8·i`, which is affine |
//!
//! An invariant that appears in an integer set is a *parameter*. [`Tables`] holds what is assumed of whole columns
//! of values, such as the lengths of all rows.

mod assume;
mod invariants;
mod sets;
mod simplify;
mod state;
mod symbols;
mod tables;

pub(super) use invariants::Invariants;
pub(super) use state::Facts;
pub(super) use tables::{Column, Length, Lookup, Scan, SureRows, Tables, Visit};
