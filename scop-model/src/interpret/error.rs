//! The ways in which a run goes wrong.

use crate::op::Op;
use conure_polyhedra::Name;

/// Why a run stopped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// An operation trapped, is opaque, or has the wrong operands.
    #[error("cannot run `{0}` on its operands")]
    Operation(Op),
    /// A scalar or scratch element was read before it was written.
    #[error("an element of {0} has no value")]
    Unwritten(Name),
    /// A subscript of a scratch array or of a choice of buffers is out of range.
    #[error("a subscript of {0} is out of range")]
    OutOfRange(Name),
    /// The lanes of an access do not lie where its form in a register tile says.
    #[error("the lanes of an access to {0} have another form")]
    LaneForm(Name),
    /// Some threads of a block wait at a barrier that others never reach.
    #[error("the threads of a block pass different numbers of barriers")]
    Divergence,
    /// A kernel met an error for `errno`, so that the nest must run on the host.
    #[error("the device leaves an error to the host")]
    Errno,
    /// A bound or subscript names something unknown, or does not fit in 64 bits.
    #[error("cannot evaluate {0}")]
    Arithmetic(String),
}

pub(super) type Result<T = ()> = std::result::Result<T, RunError>;
