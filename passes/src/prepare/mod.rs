//! What happens to a SCoP before it gets a plan. Its loops stay as they are.

pub(crate) mod dense;
mod layout;
pub(crate) mod normalize;
pub(crate) mod prune;
pub(crate) mod scalars;

pub(crate) use layout::lay_out_scratch;
