//! Finds the choices that LLVM's later passes would upset.
//!
//! Vectorizing merges blocks, and unrolling merges equal products. One sum of the source may then be fused in one copy
//! of its loop and not in another. So each choice must come out of a [rehearsal](crate::rehearse) as it went in.
//!
//! Where one does not, the bits depend on which copy runs each iteration. LLVM peels and vectorizes a loop by what it knows of
//! the code around, so a change to any other loop of the function may change them.

use super::{Choice, Fuser, Fusion, is_multiply_add, is_product, is_sum, needs_pinning};
use crate::ffi::read::Opcode;
use crate::ffi::{Block, Value};
use crate::rehearsal::Origins;
use indexmap::IndexSet;

/// The back end of a function, if there may be doubts about it.
pub(crate) fn fuser_to_doubt(triple: &str, function: Value) -> Option<Fuser> {
    let (fuser, has) = (Fuser::of(triple, function)?, |test| function.instructions().any::<fn(Value) -> bool>(test));
    (has(is_product) && has(is_sum) || fuser.splits_multiply_adds() && has(is_multiply_add)).then_some(fuser)
}

/// Whether the `finished` copy of a function has upset a choice.
pub(crate) fn has_doubts(finished: Value, origins: &Origins, fuser: Fuser) -> bool {
    let comparison = Comparison { fuser, origins };
    let doubted = finished.blocks().into_iter().flat_map(|block| comparison.upset_in(block));
    let adds_in_order = |it: &Value| it.callee().is_some_and(|it| it.name().starts_with("llvm.vector.reduce.fadd"));
    let ordered_sums = finished.instructions().filter(adds_in_order).filter_map(|it| origins.of(it));
    let split = ordered_sums.filter(|&it| is_multiply_add(it) || comparison.fusion(it).is_some());
    doubted.chain(split).any(|it| needs_pinning(it) || is_multiply_add(it))
}

struct Comparison<'a> {
    fuser: Fuser,
    origins: &'a Origins,
}

impl Comparison<'_> {
    fn fusion(&self, sum: Value) -> Option<Fusion> {
        if let Choice::Fused(fusion) = self.fuser.choice(sum) { Some(fusion) } else { None }
    }

    fn fused_products(&self, block: Block) -> IndexSet<Value> {
        block.instructions().into_iter().filter_map(|sum| Some(self.fusion(sum)?.product)).collect()
    }

    fn has_same_choice(&self, original: Value, finished: Value) -> bool {
        match (self.fuser.choice(original), self.fuser.choice(finished)) {
            (Choice::Apart, Choice::Apart) => true,
            (Choice::Fused(old), Choice::Fused(new)) if old.has_rival => {
                // The vectorizer loses the lines of some products, so only one that is known shows a swap.
                let (rival, new_rival) = (original.operands()[1 - old.position], finished.operands()[1 - new.position]);
                new.has_rival
                    && self.origins.of(new.product) != Some(rival)
                    && self.origins.of(new_rival) != Some(old.product)
            }
            (Choice::Fused(_), Choice::Fused(new)) => !new.has_rival,
            _ => false,
        }
    }

    /// The instructions of the original that a finished block treats otherwise.
    fn upset_in(&self, block: Block) -> Vec<Value> {
        let kinds: [fn(Value) -> bool; 3] = [is_sum, is_product, |it| it.is(&[Opcode::LLVMStore])];
        let copies: Vec<(Value, Value)> = (block.instructions().into_iter())
            .filter_map(|it| Some((self.origins.of(it)?, it)))
            .filter(|&(original, finished)| kinds.iter().any(|is_kind| is_kind(original) && is_kind(finished)))
            .collect();
        let sources: IndexSet<Block> = copies.iter().map(|(original, _)| original.containing_block()).collect();
        let fused: IndexSet<Value> = sources.iter().chain([&block]).flat_map(|&it| self.fused_products(it)).collect();
        let differs = |&&(original, finished): &&(Value, Value)| {
            !self.has_same_choice(original, finished) || fused.contains(&original) != fused.contains(&finished)
        };
        let mut upset: Vec<Value> = copies.iter().filter(differs).map(|&(original, _)| original).collect();

        // A sum that is missing has lost its line, or joined others in a vector that bears one of theirs. It may have
        // the choice of any vector, with its operands in any order.
        let vectors: Vec<Value> =
            block.instructions().into_iter().filter(|&it| is_sum(it) && it.lanes().is_some()).collect();
        let has_product = |sum: Value| sum.operands().into_iter().any(is_product);
        let may_differ = |sum: Value| match self.fusion(sum) {
            Some(fusion) => fusion.has_rival || vectors.iter().any(|&it| has_product(it) && self.fusion(it).is_none()),
            None => {
                sum.operands().into_iter().any(|it| is_product(it) && sources.contains(&it.containing_block()))
                    && vectors.iter().any(|&it| self.fusion(it).is_some())
            }
        };
        let is_missing = |sum: Value| is_sum(sum) && copies.iter().all(|&(original, _)| original != sum);
        if !vectors.is_empty() {
            let sums = sources.iter().flat_map(|source| source.instructions());
            upset.extend(sums.filter(|&sum| is_missing(sum) && may_differ(sum)));
        }
        upset
    }
}
