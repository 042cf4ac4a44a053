//! What the user can do about a rejection.

use crate::ir::{Effect, Veto};
use crate::model::reason::Reason;

macro_rules! advice {
    ($($name:literal: $($pattern:pat $(if $test:expr)? => $advice:expr);+,)*) => {
        impl Reason {
            /// The name of every kind of reason.
            pub const NAMES: &[&str] = &[$($name),*];

            /// The name of its kind, among the statistics.
            pub fn name(&self) -> &'static str {
                match self { $($($pattern $(if $test)? => $name,)+)* }
            }

            /// What to change in the source, or that nothing helps.
            pub fn advice(&self) -> &'static str {
                match self { $($($pattern $(if $test)? => $advice,)+)* }
            }
        }
    };
}

advice! {
    "function": Reason::Veto(Veto::UncertainFusion) => "compile with `-ffp-contract=off`";
        Reason::Veto(_) =>
        "compile the function with optimization and the default floating-point environment, for a 64-bit target",
    "call": Reason::Effect(Effect::Call(Some(name))) if name.starts_with("_Znw") =>
        "if a vector grows here, size the vector first and index it; else allocate before the nest";
        Reason::Effect(Effect::Call(_)) =>
        "move the call out of the loop, let the compiler inline it, or declare a function without side effects `const`";
        Reason::Effect(Effect::Growth(_)) => "reserve room before the nest and push in every iteration, or size the vector and index it";
        Reason::Errno => "test the results or the operands of the calls, or look at `errno` after the nest",
    "volatile": Reason::Effect(Effect::Volatile | Effect::Atomic) =>
        "nothing can be done while the access must keep its place; a plain local variable lifts that",
    "other_effect": Reason::Effect(Effect::Allocation | Effect::Other) =>
        "declare variable-length arrays and handle exceptions outside the loop";
        Reason::Effect(Effect::Contraction) => "compile with `-ffp-contract=off`",
    "irreducible": Reason::Irreducible => "enter the loop only at its top",
    "no_region": Reason::NoRegion | Reason::SharedHandler =>
        "move the nest into a function of its own, and leave it in one way only",
    "trip_count": Reason::TripCount =>
        "run the loop to a bound that is known before it starts; nothing can be done if it must stop on data",
    "not_affine": Reason::NotAffine =>
        "write it as a sum of counters times sizes; nothing can be done if it depends on data",
    "data_dependent_loop": Reason::DataDependentLoop => "combine the conditions in one variable, and test that",
    "data_dependent_check": Reason::DataDependentCheck =>
        "check the data before the nest, or use unchecked indexing where a subscript is loaded from memory",
    "base": Reason::Base => "index one array rather than choose or follow pointers inside the loop";
        Reason::OverwrittenSlot => "copy sizes and pointers into local variables before the nest",
    "unknown_extent": Reason::UnknownExtent => "declare the arrays `restrict`, so that no overlap needs testing",
    "block_transfer": Reason::BlockTransfer => "copy or fill whole rows, between arrays that do not overlap",
    "flat_loop": Reason::FlatLoop => "loop over rows and columns, as the other nests do",
    "unsafe_invariant": Reason::UnsafeInvariant | Reason::UnsafeGuard(_) =>
        "read the bound or pointer into a local variable before the nest",
    "infeasible": Reason::Infeasible =>
        "use counters and subscripts that are wide enough not to wrap, and keep subscripts within their rows",
    "empty": Reason::Empty => "nothing needs to be done",
    "limit": Reason::Limit(_) => "split the nest into smaller functions that are not inlined",
    "budget": Reason::Budget => "raise --budget, or split the nest into functions that are not inlined";
        Reason::TooLarge(_) => "split the nest into functions that are not inlined",
    "internal": Reason::Internal(_) => "this is a fault in conure; please report it",
}
