//! The stages of the pipeline, each of which runs under a budget.

use crate::Pass;
use std::fmt;

/// A pass, or other work on a SCoP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StageKind {
    /// A pass that can be asked for by name.
    Pass(Pass),
    /// Restating the SCoP before the passes.
    Normalizing,
    /// Setting the borders of clamped subscripts apart.
    SplittingBorders,
    /// Undoing the source's own blocking, and checking that.
    Unblocking,
    /// Computing the dependences.
    Dependences,
    /// Finding a plan, and applying it.
    Scheduling,
    /// Turning pragmas into a plan.
    FollowingPragmas,
    /// Turning an imported schedule into a plan.
    Importing,
    /// Finding the elements that go to a GPU and back.
    FindingFootprints,
    /// Shrinking the scratch arrays.
    Contraction,
    /// A part of the legality check.
    Checking(Subject),
    /// Adding the tests of sizes to the guard.
    GuardingSizes,
    /// Generating the loop AST.
    GeneratingLoops,
    /// The fitted cost model, and the choice of sizes by it.
    Estimating,
    /// The work check.
    CountingWork,
}

/// What a part of the legality check compares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    /// The SCoP before and after it is normalized.
    Restatement,
    /// The elements that imported accesses touch.
    Accesses,
    /// The values before and after the scalar passes.
    Values,
    /// The reductions before and after they are reordered.
    Reductions,
    /// The order of the instances.
    Order,
    /// The elements that go to a GPU and back.
    Copies,
}

impl fmt::Display for StageKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            StageKind::Pass(pass) => pass.name(),
            StageKind::Normalizing => "normalizing",
            StageKind::SplittingBorders => "splitting borders",
            StageKind::Unblocking => "unblocking",
            StageKind::Dependences => "dependences",
            StageKind::Scheduling => "scheduling",
            StageKind::FollowingPragmas => "following pragmas",
            StageKind::Importing => "importing",
            StageKind::FindingFootprints => "finding footprints",
            StageKind::Checking(Subject::Copies) => "checking copies",
            StageKind::Contraction => "contraction",
            StageKind::Checking(Subject::Restatement) => "checking the model",
            StageKind::Checking(Subject::Accesses) => "checking accesses",
            StageKind::Checking(Subject::Values) => "checking values",
            StageKind::Checking(Subject::Reductions) => "checking reductions",
            StageKind::Checking(Subject::Order) => "checking the order",
            StageKind::GuardingSizes => "guarding sizes",
            StageKind::GeneratingLoops => "generating loops",
            StageKind::Estimating => "estimating cycles",
            StageKind::CountingWork => "counting work",
        })
    }
}
