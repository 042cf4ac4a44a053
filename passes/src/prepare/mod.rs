//! What happens to a SCoP before it gets a plan. Its loops stay as they are, but for blocks that are undone and copies that are added.

mod batch;
pub(crate) mod block_size;
mod borders;
mod copies;
pub(crate) mod dense;
mod layout;
pub(crate) mod normalize;
mod originals;
mod panels;
pub(crate) mod prune;
pub(crate) mod scalars;
mod unblock;

pub(crate) use batch::Problems;
pub(crate) use borders::split_borders;
pub(crate) use layout::lay_out_scratch;
pub(crate) use originals::copy_originals;
pub(crate) use panels::Factorized;
pub(crate) use unblock::{Unblocked, unblock};

use conure_polyhedra::Aff;
use conure_scop_model::dependence::Place;

/// How a SCoP was restated before the scalar passes, for the checker to verify.
#[derive(Default)]
pub(crate) struct Restatement {
    /// For each statement, its old counters as functions of its new ones.
    pub counters: Vec<Vec<Aff>>,
    /// The loads of the old SCoP that were taken for true, and the tests by which the guard makes sure.
    pub assumed: Vec<Place>,
    pub premises: Vec<dense::Premise>,
}
