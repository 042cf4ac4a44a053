//! Finds the choices that LLVM's later passes would upset.
//!
//! Vectorizing merges blocks, and unrolling merges equal products. One sum of the source may then be fused in one copy
//! of its loop and not in another. So those passes run on a copy of the module, in which each instruction's line number
//! says where it came from, and each choice must come out as it would have before.

use super::{Choice, Fuser, Fusion, is_multiply_add, is_product, is_sum, needs_pinning};
use crate::ffi::read::Opcode;
use crate::ffi::{Block, Builder, Value};
use conure_scop_model::ir::reachable;
use indexmap::IndexSet;
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::values::FunctionValue;
use std::marker::PhantomData;

/// The instructions of a function whose fusion depends on what LLVM does to their loops.
///
/// They borrow their module, which therefore cannot be freed first:
///
/// ```compile_fail,E0505
/// # fn example(module: inkwell::module::Module) {
/// let doubts = conure_codegen_llvm::doubts(&module, &[], |_| Ok::<(), ()>(())).unwrap();
/// drop(module);
/// doubts[0].is_empty();
/// # }
/// ```
#[derive(Debug, Default)]
pub struct Doubts<'m>(IndexSet<Value>, PhantomData<&'m ()>);

impl Doubts<'_> {
    /// Whether every choice is certain.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The blocks that hold such an instruction, or one that computes with its value.
    pub(crate) fn blocks(&self) -> IndexSet<Block> {
        let reached = reachable(self.0.iter().copied(), Value::instruction_users);
        reached.iter().map(|instruction| instruction.containing_block()).collect()
    }

    pub(crate) fn contains(&self, instruction: Value) -> bool {
        self.0.contains(&instruction)
    }
}

/// The doubts about each of `functions`. `finish` runs the passes that are still to come, on a copy of `module`.
pub fn doubts<'m, E>(
    module: &'m Module,
    functions: &[FunctionValue],
    finish: impl FnOnce(&Module) -> Result<(), E>,
) -> Result<Vec<Doubts<'m>>, E> {
    let b = Builder::new(module);
    let fuser = |&function: &FunctionValue| {
        let function = Value::from(function);
        let (fuser, has) =
            (Fuser::of(&b.triple(), function)?, |test| function.instructions().any::<fn(Value) -> bool>(test));
        (has(is_product) && has(is_sum) || fuser.splits_multiply_adds() && has(is_multiply_add))
            .then_some((function, fuser))
    };
    let studied: Vec<Option<(Value, Fuser)>> = functions.iter().map(fuser).collect();
    if studied.iter().all(Option::is_none) {
        return Ok(functions.iter().map(|_| Doubts::default()).collect());
    }

    // In a context of its own, whose remarks and warnings nobody hears.
    let context = Context::create();
    let copy = Module::parse_bitcode_from_buffer(&module.write_bitcode_to_memory(), &context);
    let copy = copy.expect("LLVM reads its own bitcode");
    copy.strip_debug_info();
    let in_copy = Builder::new(&copy);
    in_copy.silence_diagnostics();
    let mut copies = vec![None; functions.len()];
    for (original, function) in b.functions().into_iter().zip(in_copy.functions()) {
        match studied.iter().position(|it| it.is_some_and(|(wanted, _)| wanted == original)) {
            Some(index) => {
                in_copy.number_instructions(function);
                function.export();
                copies[index] = Some(function);
            }
            None if !function.is_declaration() => in_copy.add_attribute(function, "optnone"),
            None => {}
        }
    }
    finish(&copy)?;

    let compare = |((original, fuser), finished): ((Value, Fuser), Value)| {
        let comparison = Comparison { fuser, originals: original.instructions().collect() };
        let doubted = finished.blocks().into_iter().flat_map(|block| comparison.upset_in(block));
        let adds_in_order = |it: &Value| it.callee().is_some_and(|it| it.name().starts_with("llvm.vector.reduce.fadd"));
        let ordered_sums = finished.instructions().filter(adds_in_order).filter_map(|it| comparison.origin(it));
        let split = ordered_sums.filter(|&it| is_multiply_add(it) || comparison.fusion(it).is_some());
        Doubts(doubted.chain(split).filter(|&it| needs_pinning(it) || is_multiply_add(it)).collect(), PhantomData)
    };
    Ok(studied.into_iter().zip(copies).map(|(it, copy)| it.zip(copy).map(compare).unwrap_or_default()).collect())
}

struct Comparison {
    fuser: Fuser,
    /// By line number, from one.
    originals: Vec<Value>,
}

impl Comparison {
    fn origin(&self, instruction: Value) -> Option<Value> {
        self.originals.get(instruction.line().checked_sub(1)? as usize).copied()
    }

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
                new.has_rival && self.origin(new.product) != Some(rival) && self.origin(new_rival) != Some(old.product)
            }
            (Choice::Fused(_), Choice::Fused(new)) => !new.has_rival,
            _ => false,
        }
    }

    /// The instructions of the original that a finished block treats otherwise.
    fn upset_in(&self, block: Block) -> Vec<Value> {
        let kinds: [fn(Value) -> bool; 3] = [is_sum, is_product, |it| it.is(&[Opcode::LLVMStore])];
        let copies: Vec<(Value, Value)> = (block.instructions().into_iter())
            .filter_map(|it| Some((self.origin(it)?, it)))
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
