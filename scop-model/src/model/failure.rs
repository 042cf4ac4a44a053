//! Why a region is not modelled, and the one failure that callers recover from.

use super::reason::Reason;
use crate::ir::{BlockId, Function, Location, ValueId};

/// Why a region is not modelled, and what is to blame.
#[derive(Clone, Debug)]
pub struct Failure {
    pub reason: Reason,
    pub block: Option<BlockId>,
    pub location: Option<Location>,
}

pub type Built<T> = Result<T, Failure>;

impl Failure {
    pub fn at(reason: Reason, function: &Function, value: ValueId) -> Failure {
        Failure { reason, block: function.values[value].block, location: function.values[value].location.clone() }
    }

    pub fn in_block(reason: Reason, function: &Function, block: BlockId) -> Failure {
        Failure { reason, block: Some(block), location: function.blocks[block].location.clone() }
    }
}

impl From<Reason> for Failure {
    fn from(reason: Reason) -> Failure {
        Failure { reason, block: None, location: None }
    }
}

impl From<conure_polyhedra::Error> for Failure {
    fn from(error: conure_polyhedra::Error) -> Failure {
        Reason::from(error).into()
    }
}

pub trait Recover<T> {
    /// Turns [`not_affine`] into `None`.
    fn if_affine(self) -> Built<Option<T>>;
    /// Turns [`not_affine`] into a failure that says more.
    fn or_blame(self, failure: impl FnOnce() -> Failure) -> Built<T>;
}

impl<T> Recover<T> for Built<T> {
    fn if_affine(self) -> Built<Option<T>> {
        match self {
            Err(Failure { reason: Reason::NotAffine, .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    fn or_blame(self, failure: impl FnOnce() -> Failure) -> Built<T> {
        self.if_affine()?.ok_or_else(failure)
    }
}

pub trait OrNotAffine<T> {
    /// Turns `None` into [`not_affine`].
    fn or_not_affine(self) -> Built<T>;
}

impl<T> OrNotAffine<T> for Option<T> {
    fn or_not_affine(self) -> Built<T> {
        self.ok_or_else(|| Reason::NotAffine.into())
    }
}

/// The failure that callers may recover from, by treating a value as data.
pub fn not_affine<T>() -> Built<T> {
    Err(Reason::NotAffine.into())
}
