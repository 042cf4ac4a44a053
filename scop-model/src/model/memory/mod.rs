//! Turns addresses into arrays and subscripts, and keeps the arrays apart.
//!
//! The accesses that start from one *base* pointer form an array. Its *shape* is a list of strides, and its *extent* the
//! bytes from the first that is touched to the last. For `0 <= i < n` and `0 <= j < m`, a store of a double to
//! `a + 8·w·i + 8·j` gives the strides `[8·w, 8]`, the subscripts `[i][j]`, and the extent from 0 to
//! `8·w·(n - 1) + 8·m`. The guard tests `m <= w`, so that different subscripts are different elements, and that no other
//! extent overlaps this one.
//!
//! Memory that the guard itself reads is *watched*: no write of the region may touch it. [`Memory`] lists the writes
//! and what is watched, from which the guard's order follows.

mod alias;
mod arrays;
mod constant_rows;
mod declare;
mod extent;
mod guesses;
mod layout;
mod packed;
mod rows;
mod shape;
mod state;
mod strides;
mod tables;

pub(super) use alias::confirm_slots;
pub(super) use extent::{Bytes, Extent, apart, may_overlap, row_misses, span};
pub(super) use state::{Memory, Target, Watched, Write};
pub(super) use tables::{add_entries, define_lookups, entry_address, guard_column, rows_by_instance};
