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

mod check;
mod clips;
mod contract;
mod cost;
mod edit;
mod error;
mod graph;
mod groups;
mod journal;
mod offload;
mod options;
mod outcome;
mod pipeline;
mod plan;
mod prepare;
mod ragged;
mod reordering;
mod roll;
mod search;
mod sizes;
mod stage;
mod strategy;
mod target;
mod values;
mod vectors;

pub use check::{Checked, check_reductions, check_values};
pub use cost::Estimate;
pub use error::CheckError;
pub use journal::{Journal, Probe, Stage, Warning};
pub use options::{Fusion, Options, Purpose, Size};
pub use outcome::{Action, Declined, Optimized, Unfit, Waste};
pub use pipeline::{nests_apart, optimize, optimize_with};
pub use plan::{Fingerprint, ParseError, Plan, PlanFile, PlannedVersion, Shape, StoredPlan};
pub use prepare::block_size::allows_any_size;
pub use prepare::prune::prune;
pub use prepare::scalars::{
    Change, Changes, Expansion, Granularity, Liveness, Pass, Zones, dce, delicm, detach, expand, forward, simplify,
    split_statements,
};
pub use reordering::{Author, Reordering};
pub use search::impose;
pub use stage::{StageKind, Subject};
pub use target::{Machine, Overrides};
