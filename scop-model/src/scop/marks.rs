//! What the passes tell the back end.

/// The meaning of a mark node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mark {}

/// A register tile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {}
