//! Tells the original loops again what the branches before them have found.
//!
//! LLVM bounds a loop's trip count by the tests on the way to it, and looks back only as far as the last join. The guard adds
//! one, behind which the fall-back would be vectorized otherwise than without conure. A branch to `unreachable` says the
//! same as the test did, and costs nothing.

use crate::ffi::{Block, Builder, Value};
use indexmap::IndexSet;

/// A truth value, and what it is known to be.
pub(super) struct Known {
    condition: Value,
    holds: bool,
}

/// What the branches have found that lead to `block` without a join. `joins` are the blocks that will become one.
pub(super) fn known_in(mut block: Block, joins: &IndexSet<Block>) -> Vec<Known> {
    let (mut known, mut seen) = (Vec::new(), joins.clone());
    while let (true, &[branch]) = (seen.insert(block), &block.entering_terminators()[..]) {
        known.extend(on_edge(branch, block));
        block = branch.containing_block();
    }
    known
}

/// What is known where `terminator` has gone to `target`.
pub(super) fn on_edge(terminator: Value, target: Block) -> Option<Known> {
    Some(Known { condition: terminator.branch_condition()?, holds: terminator.successors()[0] == target })
}

/// Tests each condition ahead of `terminator`.
pub(super) fn restate(b: &Builder, known: &[Known], terminator: Value) {
    for &Known { condition, holds } in known.iter().rev() {
        let next = b.split_off(terminator);
        let never = b.add_block(next.function());
        let [then, otherwise] = if holds { [next, never] } else { [never, next] };
        b.branch(condition, then, otherwise);
        b.move_to_end(never);
        b.unreachable();
    }
}
