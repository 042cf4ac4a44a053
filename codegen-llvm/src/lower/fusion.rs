//! Keeps new code from changing which products the back end fuses *around* its nest.
//!
//! The guard's inputs get a new use, and the nest's outputs a new definition. Where the choice beside them is certain,
//! that is harmless, unless a `freeze` comes between a product and its sum. Where it hangs on what the vectorizers do, so
//! may their verdict on the changed code.

use super::error::{Result, Unsupported};
use crate::lift::Lifted;
use conure_scop_model::Scop;
use conure_scop_model::ir::{Effect, Function, ValueId, ValueKind, reachable};
use indexmap::IndexSet;

/// These values, and all that they are computed from.
fn sources(function: &Function, values: impl IntoIterator<Item = ValueId>) -> IndexSet<ValueId> {
    reachable(values, |value| function.values[value].kind.operands())
}

/// Refuses a nest that takes a value from an uncertain choice, or hands one to it.
pub(super) fn check(lifted: &Lifted, scop: &Scop) -> Result {
    let function = &lifted.function;
    let is_uncertain = |id: &ValueId| matches!(function.values[*id].kind, ValueKind::Effect(Effect::Contraction, _));
    let before_uncertain = sources(function, function.values.keys().filter(is_uncertain));
    let feeds_uncertain = scop.outputs.iter().any(|output| before_uncertain.contains(&output.value));
    if feeds_uncertain || sources(function, scop.guard.inputs()).iter().any(is_uncertain) {
        return Err(Unsupported::UncertainFusion.into());
    }
    Ok(())
}

/// Whether the original must not see an input's `freeze`. LLVM would use the frozen value there too, and move the
/// `freeze` up through the arithmetic.
pub(super) fn hides_freeze(lifted: &Lifted, input: ValueId) -> bool {
    let function = &lifted.function;
    lifted.may_fuse && sources(function, [input]).iter().any(|&source| function.values[source].ty.is_float())
}
