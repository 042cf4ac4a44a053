//! The error of applying a plan, or of checking a result.

/// Why a transformed SCoP was not accepted.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// It differs from the original, in the way described.
    #[error("{0}")]
    Illegal(String),
    /// The check could not finish, as when its budget is spent.
    #[error(transparent)]
    Undecided(#[from] conure_polyhedra::Error),
}
