//! Writes the guard: the invariants and the tests, in an order in which none does harm.
//!
//! A step is *risky* if it may fault, as a load or a division may. A *moment* is where the original is sure to do the
//! same, and its *past* is the checks and writes that may come first. A *stage* is the tests which show that the original
//! gets through a past. For
//!
//! ```text
//! for (i = 0; i < n; i++) for (j = 0; j < *m; j++) a[i][j] = 0;
//! ```
//!
//! the guard tests `n > 0`, only then loads `*m`, and last tests that `a` does not overlap `m`. A *walk* is a step that
//! loops over tables. The *evidence* tells the checker in [`crate::guard`] what each test is for.

mod clobbers;
mod course;
mod evidence;
mod moments;
mod reads;
mod stages;
mod walk;
mod writer;

pub(super) use evidence::evidence;
pub(super) use moments::assume_first_runs;
pub(super) use reads::define_lengths;
pub(super) use stages::write_guard;
