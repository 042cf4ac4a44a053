//! What happened to each loop nest.

use crate::symbols::readable;
use conure_codegen_llvm::{LowerError, Unsupported};
use conure_passes::{Action, Declined};
use conure_scop_model::Reason;
use conure_scop_model::ir::Location;
use std::fmt;

pub(crate) const IN_OLD_ORDER: &str = "in its old order, free of the checks and reloads that its guard rules out";
const HOW_TO_REPORT: &str = "please report it, with the IR that --dump-before writes and the flags";

/// The verdict on one nest.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Remark {
    /// The name of its function.
    pub function: String,
    /// The name of its SCoP, if it was modelled.
    pub scop: Option<String>,
    /// Where its outermost loop starts, if the module has debug information.
    pub location: Option<Location>,
    /// How many loops deep it is; 0 for a fault that concerns a whole function.
    pub depth: usize,
    /// What was done, or why not.
    pub verdict: Verdict,
}

/// What was done to a nest, or why not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Verdict {
    /// It has new code.
    Optimized(Vec<Action>),
    /// It was modelled and left alone.
    Declined(Declined),
    /// It could not be modelled.
    Unmodelled(Reason),
    /// Its new loops could not be lowered.
    Unsupported(Unsupported),
    /// The [selection](crate::Selection) leaves it out.
    Skipped,
    /// It was left alone because of a fault in conure.
    Fault(String),
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Location { file, line, column }) = &self.location {
            write!(f, "{file}:{line}:{column}: ")?;
        }
        write!(f, "{}: ", readable(self.scop.as_ref().unwrap_or(&self.function)))?;
        if self.depth > 0 {
            write!(f, "nest of depth {}: ", self.depth)?;
        }
        self.verdict.fmt(f)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Verdict::Skipped => write!(f, "left alone: the flags do not select it"),
            Verdict::Optimized(actions) if actions.is_empty() => write!(f, "optimized: {IN_OLD_ORDER}"),
            Verdict::Optimized(actions) => {
                write!(f, "optimized: {}", actions.iter().map(Action::to_string).collect::<Vec<_>>().join(", "))
            }
            Verdict::Declined(reason) => write!(f, "left alone: {reason}"),
            Verdict::Unmodelled(reason) => write!(f, "left alone: {}", readable(&reason.to_string())),
            Verdict::Unsupported(unsupported) => write!(f, "left alone: {}", LowerError::from(*unsupported)),
            Verdict::Fault(fault) => write!(f, "left alone after an internal error: {fault}; {HOW_TO_REPORT}"),
        }
    }
}
