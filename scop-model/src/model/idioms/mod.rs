//! What compilers put around the loops that people write, and the guard can assume away.
//!
//! Each file is one step, which keeps no state and leaves its findings in the survey and the facts. For Rust's
//! `for i in 0..n { for j in 0..m { a[i * m + j] = 0.0 } }`, `versions` drops the way round the loops for `m == 0`,
//! and `checks` replaces the bounds check by the test `n·m <= a.len()`.

mod checks;
mod chunks;
mod ranges;
mod temporaries;
mod versions;

pub(super) use checks::{BoundsCheck, rule_out_dead_ends};
pub(super) use chunks::require_whole_chunks;
pub(super) use temporaries::find_temporaries;
pub(super) use versions::prune;
