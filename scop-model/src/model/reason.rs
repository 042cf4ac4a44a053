//! Why a loop nest is not modelled.

use crate::ir::{BlockId, Effect, Location, Veto};
use std::fmt;

/// A loop nest that lies in no SCoP as a whole. Loops inside it may.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rejection {
    /// The name of its function.
    pub function: String,
    /// The block that heads its outermost loop.
    pub header: BlockId,
    /// Where that loop starts.
    pub location: Option<Location>,
    /// How deep it is: 1 for a single loop.
    pub depth: usize,
    /// What stands in the way.
    pub reason: Reason,
    /// Where that is.
    pub culprit: Option<Location>,
}

/// What keeps a loop nest from being modelled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Reason {
    /// The whole function must be left alone.
    #[error("the function is {0}")]
    Veto(Veto),
    /// It holds a call or another instruction with effects that the model cannot describe.
    #[error("it holds {0}")]
    Effect(Effect),
    /// A cycle can be entered at several blocks.
    #[error("a jump leads into the middle of a loop")]
    Irreducible,
    /// No region around it has one entry and one normal exit.
    #[error("its exits do not meet again")]
    NoRegion,
    /// A loop's exit depends on data, or on its counters in a way that is not affine.
    #[error("a loop's trip count is not an affine function of sizes and outer counters")]
    TripCount,
    /// A condition or subscript that the model needs is not affine.
    #[error("a condition or subscript is not affine")]
    NotAffine,
    /// A loop or block transfer runs under several alternative conditions that depend on data.
    #[error("an inner loop can be reached through several conditions that depend on data")]
    DataDependentLoop,
    /// The guard cannot rule out a panic, throw or abort.
    #[error("a check that leaves the loop depends on data")]
    DataDependentCheck,
    /// An address is not a known pointer plus an offset.
    #[error("an address has no fixed base pointer")]
    Base,
    /// A store may change a value that the model takes to be fixed.
    #[error("a store may overwrite a size or pointer that the loops read from memory")]
    OverwrittenSlot,
    /// The guard cannot tell which bytes an access touches.
    #[error("an access with unknown bounds may overlap another array")]
    UnknownExtent,
    /// A `memset`, `memcpy` or `memmove` cannot be written as a loop.
    #[error("a block copy or fill has overlapping operands, or a length that does not fit its array's shape")]
    BlockTransfer,
    /// One loop writes or reads a matrix by a flat index, and another by rows and columns.
    #[error("a single loop runs through all the rows of a matrix")]
    FlatLoop,
    /// The guard needs a load or division that may trap where the original would not have run it.
    #[error("a bound or base is loaded or divided where the guard cannot safely do the same")]
    UnsafeInvariant,
    /// The guard's checker refused it, for the reason given.
    #[error("its guard is not proved safe: {0}")]
    UnsafeGuard(crate::guard::Unsafe),
    /// It reads or writes `errno`, and has calls that may set it.
    #[error("it uses `errno` beside calls that may set it")]
    Errno,
    /// The model would hold at tiny sizes only, or at none.
    #[error("the assumptions that its model needs cannot hold")]
    Infeasible,
    /// An exception handler uses a value of the nest, and code after the nest shares that handler.
    #[error("a value of the nest is used where a failed check and later code meet")]
    SharedHandler,
    /// It stores nothing and computes no value that is used.
    #[error("it has no effect")]
    Empty,
    /// It passes one of the limits on the size of a SCoP.
    #[error("it has {0}")]
    Limit(Limit),
    /// A set in its model passes a limit of the integer-set library.
    #[error("its model is too large: {0}")]
    TooLarge(conure_polyhedra::Error),
    /// Modelling it takes too many steps.
    #[error("modelling it ran out of budget")]
    Budget,
    /// An operation on sets failed. This is a fault in conure.
    #[error("internal error: {0}")]
    Internal(conure_polyhedra::Error),
}

/// A limit on the size of a SCoP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// Loops inside one another.
    Depth,
    /// Basic blocks.
    Blocks,
    /// Statements.
    Statements,
    /// Loads and stores of memory.
    Accesses,
    /// Arrays in memory.
    Arrays,
    /// Parameters.
    Parameters,
    /// Conjunctions in a domain, or cases in a subscript.
    Disjuncts,
    /// Bits in the value of a bound or subscript.
    Bits,
    /// Instructions inside one another, behind a bound or subscript.
    Nesting,
}

impl Limit {
    /// The largest number that is accepted.
    pub const fn most(self) -> usize {
        match self {
            Limit::Depth => 10,
            Limit::Blocks => 1000,
            Limit::Statements => 100,
            Limit::Accesses => 400,
            Limit::Arrays => 40,
            Limit::Parameters => 20,
            Limit::Disjuncts => 8,
            Limit::Bits => 58,
            Limit::Nesting => 64,
        }
    }

    pub(crate) fn check(self, count: usize) -> Result<(), Reason> {
        if count <= self.most() { Ok(()) } else { Err(Reason::Limit(self)) }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self {
            Limit::Depth => "nested loops",
            Limit::Blocks => "basic blocks",
            Limit::Statements => "statements",
            Limit::Accesses => "memory accesses",
            Limit::Arrays => "arrays",
            Limit::Parameters => "parameters",
            Limit::Disjuncts => "cases in a condition or subscript",
            Limit::Bits => "bits in a bound or subscript",
            Limit::Nesting => "nested instructions behind a bound or subscript",
        };
        write!(f, "more than {} {what}", self.most())
    }
}

impl From<conure_polyhedra::Error> for Reason {
    fn from(error: conure_polyhedra::Error) -> Reason {
        use conure_polyhedra::Error;
        match error {
            Error::Budget => Reason::Budget,
            Error::Limit { .. } => Reason::TooLarge(error),
            _ => Reason::Internal(error),
        }
    }
}

impl From<crate::guard::Unsafe> for Reason {
    fn from(refusal: crate::guard::Unsafe) -> Reason {
        match refusal {
            crate::guard::Unsafe::Undecided(error) => error.into(),
            _ => Reason::UnsafeGuard(refusal),
        }
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{location}: ")?;
        }
        write!(f, "{}: nest of depth {} not modelled: {}", self.function, self.depth, self.reason)?;
        self.culprit.as_ref().map_or(Ok(()), |culprit| write!(f, " (at {culprit})"))
    }
}
