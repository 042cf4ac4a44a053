//! Passes that free loops from the scalars and scratch rows that all their iterations share.
//!
//! Each keeps the loops and the order of the statements, and returns what it changed. A new one needs its file, and
//! its lines here.

mod cells;
mod chains;
mod changes;
mod choices;
mod coalesce;
mod dce;
mod delicm;
mod detach;
mod expand;
mod forward;
mod granularity;
mod rows;
mod simplify;
mod tails;
mod zone;

pub(crate) use cells::read_all_cells;
pub use changes::{Change, Changes};
pub use dce::{Liveness, dce};
pub use delicm::delicm;
pub use detach::detach;
pub use expand::{Expansion, expand};
pub(crate) use expand::{bound, private_depths, scratch_alignment};
pub(crate) use forward::alignment;
pub use forward::forward;
pub use granularity::{Granularity, split_statements};
pub(crate) use rows::expand_rows;
pub use simplify::simplify;
pub use zone::Zones;

use crate::Options;
use conure_polyhedra::{Result, budget};
use conure_scop_model::Scop;

/// What a pass is told beside its SCoP.
pub(crate) struct Setting<'a> {
    pub options: &'a Options,
    /// Whether the SCoP will be scheduled.
    pub is_scheduled: bool,
    /// The steps that the pass may take.
    pub budget: u64,
}

/// Declares [`Pass`]. A pass that keeps the loops has a function of a SCoP and a [`Setting`]; the pipeline runs the others.
macro_rules! passes {
    ($($(#[$doc:meta])* $pass:ident = $name:literal $(=> $run:expr)?,)*) => {
        /// A stage of the pipeline that can be asked for by name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Pass { $($(#[$doc])* $pass,)* }

        impl Pass {
            /// Every pass.
            pub const ALL: &[Pass] = &[$(Pass::$pass,)*];

            /// Its name on the command line.
            pub fn name(self) -> &'static str {
                match self { $(Pass::$pass => $name,)* }
            }

            pub(crate) fn function(self) -> Option<fn(&mut Scop, &Setting) -> Result<Changes>> {
                match self { $(Pass::$pass => passes!(@function $($run)?),)* }
            }

            /// Shows what it has made of a SCoP, under `--debug-only=NAME`.
            pub(crate) fn trace(self, scop: &Scop, changes: &Changes) {
                match self {
                    $(Pass::$pass if changes.is_empty() => tracing::debug!(target: concat!("conure::", $name), "{}: no change", scop.name),
                    Pass::$pass => tracing::debug!(target: concat!("conure::", $name), "{changes:?}\n{scop}"),)*
                }
            }
        }
    };
    (@function) => { None };
    (@function $run:expr) => { Some($run) };
}

passes! {
    /// [`split_statements`], at the granularity of the options.
    Split = "split" => |scop, setting| split_statements(scop, setting.options.granularity),
    /// [`simplify`]
    Simplify = "simplify" => |scop, _| simplify(scop),
    /// [`forward`]
    Forward = "forward" => |scop, _| forward(scop),
    /// [`delicm`]
    Delicm = "delicm" => |scop, _| delicm(scop),
    /// [`dce`]
    Dce = "dce" => dce_within_reason,
    /// [`detach`]
    Detach = "detach" => |scop, _| detach(scop),
    /// [`expand`]
    Expand = "expand" => |scop, setting| expand(scop, setting.options.expansion),
    /// [`prune`](crate::prune)
    Prune = "prune",
    /// Chooses new loops, tiles, packs and vectorizes. No pass can follow it.
    Schedule = "schedule",
    /// Puts all instances into one loop, in the order that they have. No pass can follow it.
    Flatten = "flatten",
}

impl Pass {
    /// Those that run unless the options name others.
    pub(crate) fn defaults(granularity: Granularity) -> Vec<Pass> {
        use Pass::*;
        let (scalars, rest) = ([Simplify, Forward, Simplify, Delicm, Simplify], [Dce, Detach, Prune, Expand, Schedule]);
        match granularity {
            // Without the scalars, more of a statement's stores are independent.
            Granularity::ScalarIndependent => [&scalars[..], &[Split], &rest].concat(),
            _ => [&[Split][..], &scalars, &rest].concat(),
        }
    }

    /// Whether it gives the SCoP new loops, so that no pass can follow it.
    pub fn is_last(self) -> bool {
        matches!(self, Pass::Schedule | Pass::Flatten)
    }
}

/// Before scheduling it gets a tenth of its budget, as it seldom finds anything and is dear where the dependences will be.
fn dce_within_reason(scop: &mut Scop, setting: &Setting) -> Result<Changes> {
    if setting.is_scheduled {
        budget::with(setting.budget / 10, || dce(scop, Liveness::Simple))
    } else {
        dce(scop, Liveness::Exact)
    }
}
