//! What can go wrong.

/// Why an operation gave no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The steps granted by [`budget::with`](crate::budget::with) ran out.
    #[error("the step budget is spent")]
    Budget,
    /// An operand lives in another space than the operation needs.
    #[error("expected the space {expected}, found {found}")]
    SpaceMismatch {
        /// The space that was needed.
        expected: String,
        /// The space that was given.
        found: String,
    },
    /// Text is not in the notation.
    #[error("line {line}, column {column}: {message}")]
    Syntax {
        /// The line, from 1.
        line: usize,
        /// The column in characters, from 1.
        column: usize,
        /// What is wrong there.
        message: String,
    },
    /// An optimum or an enumeration was asked of a set that has no bound in that direction.
    #[error("the set is unbounded")]
    Unbounded,
    /// The input is past a stated limit.
    #[error("{what} exceeds the limit of {limit}")]
    Limit {
        /// What is too large.
        what: &'static str,
        /// The most that is accepted.
        limit: usize,
    },
    /// An argument breaks the operation's precondition.
    #[error("{0}")]
    Invalid(String),
}

/// The result of an operation on sets.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn mismatch(expected: impl ToString, found: impl ToString) -> Self {
        Self::SpaceMismatch { expected: expected.to_string(), found: found.to_string() }
    }
}
