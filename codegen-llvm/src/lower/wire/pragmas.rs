//! Amends the pragmas of the fall-back.

use crate::ffi::{Builder, Value};
use crate::lift::Lifted;
use conure_scop_model::Site;
use conure_scop_model::source::natural_loops;

/// Drops those that only the new loops can follow, as LLVM would warn that it has not.
pub(super) fn drop_unfollowed(b: &Builder, lifted: &Lifted, site: &Site) {
    for natural in natural_loops(&lifted.function).into_iter().filter(|it| site.blocks.contains(&it.header)) {
        let is_beyond_llvm = |hint: &Value| {
            let name = hint.hint_name().unwrap_or_default();
            let name = name.trim_start_matches("llvm.loop.");
            let is_for_inner_loops = name.starts_with("vectorize.") || name.starts_with("distribute.");
            matches!(name, "unroll_and_jam.enable" | "unroll_and_jam.count")
                || (is_for_inner_loops && natural.height > 1)
        };
        for latch in natural.latches.iter().filter_map(|&latch| lifted.blocks[latch].terminator()) {
            let hints = latch.loop_hints();
            if hints.iter().any(is_beyond_llvm) {
                let kept: Vec<_> =
                    hints.into_iter().filter(|hint| !is_beyond_llvm(hint)).map(|hint| b.as_metadata(hint)).collect();
                b.attach(latch, "llvm.loop", b.distinct_node(&kept));
            }
        }
    }
}
