//! Transforms modelled loop nests for caches, vector units and threads, and checks the result.
//!
//! [`optimize`] runs the whole pipeline on a [`Scop`](conure_scop_model::Scop). The passes that free
//! loops from scalars can also be called one by one, and [`check_values`] judges their result.
//!
//! ```
#![doc = include_str!("../examples/own_pass.rs")]
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod attempt;
mod check;
mod contract;
mod dense;
mod edit;
mod graph;
mod journal;
mod machine;
mod normalize;
mod options;
mod outcome;
mod pipeline;
mod plan;
mod prune;
mod scalars;
mod steer;
mod summary;

pub use check::{CheckError, check_reductions, check_values};
pub use journal::{Journal, Reordering, Stage, Warning};
pub use machine::{Machine, Overrides};
pub use options::{Fusion, Options, Pass};
pub use outcome::{Action, Declined, Optimized, Waste};
pub use pipeline::{optimize, optimize_with};
pub use prune::prune;
pub use scalars::{
    Change, Changes, Expansion, Granularity, Liveness, Zones, dce, delicm, detach, expand, forward, simplify,
    split_statements,
};
pub use steer::impose;
pub use summary::Shape;
