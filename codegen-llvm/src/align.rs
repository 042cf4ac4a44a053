//! Keeps the fall-back as fast as the original. A guard shifts the code behind it, and a short loop that
//! comes to straddle a cache line runs up to a third slower.

use crate::ffi::{Block, Builder, Value};
use inkwell::attributes::AttributeLoc;
use inkwell::module::Module;

/// The attribute of a function that has been wired.
pub(crate) const MARK: &str = "conure-guarded";

/// Aligns the loops of one block in each function that holds a guard. Call it as late as possible, since
/// the remainder of an unrolled loop does not inherit the hint.
pub fn align_loops(module: &Module) {
    let b = Builder::new(module);
    for function in module.get_functions() {
        if function.get_string_attribute(AttributeLoc::Function, MARK).is_some() {
            function.remove_string_attribute(AttributeLoc::Function, MARK);
            Value::from(function).blocks().into_iter().for_each(|block| align_loop(&b, block));
        }
    }
}

fn align_loop(b: &Builder, block: Block) {
    const HINT: &str = "llvm.loop.align";
    let Some(latch) = block.terminator().filter(|latch| latch.successors().contains(&block)) else { return };
    let hints: Vec<Value> = latch.metadata("llvm.loop").iter().flat_map(|id| id.elements()).skip(1).flatten().collect();
    let is_alignment = |hint: &Value| hint.elements().first().and_then(|name| (*name)?.text()).as_deref() == Some(HINT);
    if !hints.iter().any(is_alignment) {
        let own = b.node(&[b.text(HINT), b.as_metadata(b.i32(32))]);
        let all: Vec<_> = hints.into_iter().map(|hint| b.as_metadata(hint)).chain([own]).collect();
        b.attach(latch, "llvm.loop", b.distinct_node(&all));
    }
}
