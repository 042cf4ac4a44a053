//! Keeps the fall-back as fast as the original. A guard shifts the code behind it, and a short loop that
//! comes to straddle a cache line runs up to a third slower.

use crate::ffi::read::Opcode;
use crate::ffi::{Block, Builder, Value};
use inkwell::attributes::AttributeLoc;
use inkwell::module::Module;

/// The attribute of a function that has been wired.
pub(crate) const MARK: &str = "conure-guarded";

/// The most blocks of a loop that is aligned. Bounds checks divide even a short one.
const MAX_BLOCKS: usize = 4;
/// Half a cache line and a whole one, each with the estimated bytes of a loop that is sure to fit. One that just overflows
/// would be aligned to its worst place.
const ALIGNMENTS: [(u32, usize); 2] = [(32, 28), (64, 56)];

/// Aligns the short loops of each function that holds a guard. Call it once LLVM has vectorized and unrolled them.
pub fn align_loops(module: &Module) {
    let b = Builder::new(module);
    for function in module.get_functions() {
        if function.get_string_attribute(AttributeLoc::Function, MARK).is_some() {
            function.remove_string_attribute(AttributeLoc::Function, MARK);
            let blocks = Value::from(function).blocks();
            (0..blocks.len()).for_each(|at| align_loop(&b, &blocks[at.saturating_sub(MAX_BLOCKS - 1)..=at]));
        }
    }
}

/// Aligns the loop that the last of these adjacent blocks closes, if it starts among them.
fn align_loop(b: &Builder, blocks: &[Block]) {
    const HINT: &str = "llvm.loop.align";
    let Some(latch) = blocks.last().and_then(|block| block.terminator()) else { return };
    let Some(header) = blocks.iter().position(|block| latch.successors().contains(block)) else { return };
    let leads_on = |pair: &[Block]| pair[0].terminator().is_some_and(|end| end.successors().contains(&pair[1]));
    if !blocks[header..].windows(2).all(leads_on) || is_vector_epilogue(&blocks[header..]) {
        return;
    }
    let length: usize = blocks[header..].iter().flat_map(|block| block.instructions()).map(estimated_bytes).sum();
    let Some(&(bytes, _)) = ALIGNMENTS.iter().find(|&&(_, most)| length <= most) else {
        return;
    };
    let hints = latch.loop_hints();
    let has = |wanted: &str| {
        hints.iter().any(|hint| hint.elements().first().and_then(|name| (*name)?.text()).as_deref() == Some(wanted))
    };
    // The remainder of an unrolled loop has too few iterations to make up for the padding before it.
    if !has(HINT) && !has("llvm.loop.unroll.disable") {
        let alignment = b.node(&[b.text(HINT), b.as_metadata(b.i32(bytes))]);
        let all: Vec<_> = hints.iter().map(|&hint| b.as_metadata(hint)).chain([alignment]).collect();
        b.attach(latch, "llvm.loop", b.distinct_node(&all));
    }
}

/// Whether a loop of vectors resumes where another has stopped. It has too few iterations to make up for the padding before it.
fn is_vector_epilogue(blocks: &[Block]) -> bool {
    let is_phi = |value: &Value| value.opcode() == Some(Opcode::LLVMPHI);
    let resumes = |phi: Value| phi.incoming().iter().any(|(from, start)| !blocks.contains(from) && is_phi(start));
    let mut counters = blocks[0].instructions().into_iter().filter(|it| is_phi(it) && it.ty().int_width() == Some(64));
    counters.any(resumes) && blocks.iter().flat_map(|block| block.instructions()).any(|it| it.lanes().is_some())
}

/// On x86-64.
fn estimated_bytes(instruction: Value) -> usize {
    match instruction.opcode() {
        Some(Opcode::LLVMPHI | Opcode::LLVMGetElementPtr) => 0,
        Some(Opcode::LLVMLoad | Opcode::LLVMStore) => 6,
        Some(Opcode::LLVMBr) => 2,
        _ if instruction.ty().int_width().is_some() => 3,
        _ => 5,
    }
}
