//! A first look at a region, which goes by the shape of the IR and proves nothing.
//!
//! An edge is *live* if it can be taken once the guard has passed. The *sizes* are the values that trip counts are
//! computed from. A value's *variation* says what it seems to depend on. In
//!
//! ```text
//! for (i = 0; i < p->n; i++) sum += x[col[i]] * y[i];
//! ```
//!
//! `p->n` is a size and `Fixed`, `i` is `Static`, `col[i]` is `Table`, and `sum` is `Data`. That `p->n` is not written
//! is a guess, which the guard has to confirm.
//!
//! The files after `state` add the methods that fill in a [`Survey`]. Slots, reloads and swaps are the three ways in
//! which a value that looks like data turns out to be better.

mod reloads;
mod sizes;
mod slots;
mod state;
mod swaps;
mod variation;
mod writes;

pub(super) use slots::Content;
pub(super) use state::{Survey, Variation};
pub(super) use swaps::Holder;
