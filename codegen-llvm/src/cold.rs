//! Finds the code that a profile or the source calls cold, so that no time is spent on its nests.

use crate::Lifted;
use crate::ffi::read::Slot;
use crate::lift::odds;
use conure_scop_model::ir::{BlockId, Terminator, reachable};
use cranelift_entity::SecondaryMap;
use indexmap::IndexSet;

/// The odds up to which a hint calls a branch unlikely. `__builtin_expect` gives 1 in 2,001.
const UNLIKELY: f64 = 0.001;

impl Lifted<'_> {
    /// The blocks that a profile has never seen run. Without one, those behind a branch that is marked as unlikely. All, if
    /// the function is marked as cold.
    pub fn cold_blocks(&self) -> IndexSet<BlockId> {
        let (blocks, calls) = (&self.function.blocks, self.llvm.entry_count());
        if calls == Some(0) || self.llvm.attribute_value(Slot::Function, "cold").is_some() {
            return blocks.keys().collect();
        }
        // A profile's small share may be a large count.
        let most = if calls.is_some() { 0.0 } else { UNLIKELY };
        let all = |block: BlockId| blocks[block].terminator.successors().into_vec();
        let likely = |block: BlockId| {
            let odds = self.blocks.get(block).and_then(|it| odds(it.terminator()?));
            match (&blocks[block].terminator, odds) {
                (&Terminator::Branch(_, _, otherwise), Some([odds, _])) if odds <= most => vec![otherwise],
                (&Terminator::Branch(_, then, _), Some([_, odds])) if odds <= most => vec![then],
                _ => all(block),
            }
        };
        let mut sources = SecondaryMap::<BlockId, Vec<BlockId>>::new();
        blocks.keys().for_each(|block| likely(block).into_iter().for_each(|target| sources[target].push(block)));
        let ends = blocks.keys().filter(|&block| matches!(blocks[block].terminator, Terminator::Return(_)));
        let returning = reachable(ends, |block| sources[block].clone());
        // The exit of a long loop is unlikely, and yet it is taken.
        let warm = reachable(blocks.keys().take(1), |it| if returning.contains(&it) { likely(it) } else { all(it) });
        blocks.keys().filter(|block| !warm.contains(block)).collect()
    }
}
