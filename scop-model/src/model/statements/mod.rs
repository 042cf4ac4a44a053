//! Turns the region's instructions into the bodies of statements.
//!
//! A *segment* is a group of blocks that becomes one statement. Its *sketch* is its body in the making, and the [`Draft`]
//! holds them all. A value that crosses segments goes through a scalar, its *carrier*. The nest
//!
//! ```text
//! for (i ..) { t = x[i]; for (j ..) if (t > 0) y[i][j] = t; }
//! ```
//!
//! has a segment that loads `x[i]` and stores it to a carrier, and one that loads the carrier and stores `y[i][j]` under
//! the *predicate* `t > 0`. Loads and stores are drafted with their addresses alone, and get their arrays later.

mod arithmetic;
mod assign;
mod body;
mod draft;
mod finish;
mod outputs;
mod predicates;
mod segments;
mod sketch;
mod transfer;

pub(super) use draft::{Draft, DraftAccess};
