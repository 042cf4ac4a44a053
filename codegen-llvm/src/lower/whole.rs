//! A function that is one nest and a few last instructions keeps a second copy of itself, which its calls fall back on.
//!
//! Any test ahead of a loop changes which values LLVM keeps in registers, and the loop may lose a third by that. The copy has no
//! test, so it gets the plain compiler's very instructions. And the function itself only jumps on, so it needs no stack frame.
//!
//! ```text
//! f(arguments)       { if the call is small { f.original(..) } else { f.whole(..) } }
//! f.whole(arguments) { if entry(..) { the last instructions } else { f.original(arguments) } }
//! ```

use super::CACHE_LINE;
use super::entry::{Entry, received};
use super::error::Result;
use super::function::{Function, shares_comdat, types_of};
use super::guard::{self, Dispatch};
use super::unit::Unit;
use super::wire;
use crate::ffi::read::{Opcode, Slot};
use crate::ffi::{Block, Builder, Value};
use crate::lift::Lifted;
use conure_scop_model::Site;
use conure_scop_model::guard::Forecasts;
use conure_scop_model::op::IntCompare;
use indexmap::IndexMap;

/// The instructions of the largest function that is copied.
const MAX_INSTRUCTIONS: usize = 400;
/// The attributes by which LLVM optimizes a function's own code.
const PROMISES: &[&str] =
    &["nounwind", "mustprogress", "willreturn", "nofree", "nosync", "norecurse", "optsize", "minsize", "cold", "hot"];

/// Whether a function may start again where the new code of `site` is called, and returns soon after it.
pub(super) fn is_whole(lifted: &Lifted, site: &Site) -> bool {
    let function = lifted.llvm;
    let mut block = lifted.blocks[site.entry];
    while block.instructions().into_iter().all(wire::has_no_effect) {
        match block.entering_terminators()[..] {
            [] => {
                return way_to_return(lifted.blocks[site.exit]).is_some()
                    && function.instructions().count() <= MAX_INSTRUCTIONS
                    && function.has_plain_arguments()
                    && function.can_be_cloned()
                    // LLVM would warn twice of a pragma that it cannot follow.
                    && lifted.directives().loops.is_empty();
            }
            [branch] => block = branch.containing_block(),
            _ => break,
        }
    }
    false
}

/// The blocks from this one to a return, if they neither branch nor call.
fn way_to_return(first: Block) -> Option<Vec<Block>> {
    let mut blocks = vec![first];
    loop {
        let instructions = blocks.last()?.instructions();
        let (&last, others) = instructions.split_last()?;
        // A copy of a sum might fuse with a product where the original does not.
        let can_copy = |it: Value| wire::has_no_effect(it) && !it.is(&[Opcode::LLVMFAdd, Opcode::LLVMFSub]);
        if !others.iter().all(|&it| can_copy(it) || it.is(&[Opcode::LLVMStore])) {
            return None;
        }
        match last.successors()[..] {
            [] if last.is(&[Opcode::LLVMRet]) => return Some(blocks),
            [next] if last.is(&[Opcode::LLVMBr]) && !blocks.contains(&next) => blocks.push(next),
            _ => return None,
        }
    }
}

/// The instructions of such blocks but for their jumps. A phi comes with the value that it takes, which `at_first` gives in the first.
fn straightened(blocks: &[Block], at_first: &[(Value, Value)]) -> Vec<(Value, Vec<Value>)> {
    let mut all = Vec::new();
    for (index, block) in blocks.iter().enumerate() {
        for instruction in block.instructions().into_iter().filter(|it| !it.is(&[Opcode::LLVMBr])) {
            let operands = match index.checked_sub(1) {
                _ if !instruction.is(&[Opcode::LLVMPHI]) => instruction.operands(),
                Some(before) => {
                    instruction.incoming().into_iter().filter(|it| it.0 == blocks[before]).map(|it| it.1).collect()
                }
                None => at_first.iter().filter(|it| it.0 == instruction).map(|it| it.1).collect(),
            };
            all.push((instruction, operands));
        }
    }
    all
}

/// The value of an instruction ahead of the region, from the arguments that `values` starts with.
fn computed_again(b: &Builder, value: Value, values: &mut IndexMap<Value, Value>) -> Value {
    if value.is_literal() {
        return value;
    } else if let Some(&known) = values.get(&value) {
        return known;
    }
    let operands: Vec<Value> = value.operands().into_iter().map(|it| computed_again(b, it, values)).collect();
    let copy = copied(b, value, &operands);
    values.insert(value, copy);
    copy
}

/// An instruction with other operands, in straight code.
fn copied(b: &Builder, instruction: Value, operands: &[Value]) -> Value {
    if instruction.is(&[Opcode::LLVMPHI]) { operands[0] } else { b.copy(instruction, operands) }
}

/// A function's copy, which shares its place in the object file.
pub(super) fn copy_of(b: &Builder, function: Value) -> Value {
    let ty = function.result_type().function_returning(&types_of(&function.arguments()), false);
    let copy = b.add_function(&format!("{}.original", function.name().trim_start_matches('\u{1}')), ty);
    super::function::inherit(copy, function);
    copy.inherit_attributes(function, PROMISES, |_| false);
    b.add_attribute(copy, "noinline");
    if shares_comdat(function) {
        copy.join_comdat_of(function);
    }
    b.another().clone_body(copy, function);
    // A short loop's speed hangs on its place in a cache line. That should not change with the size of the new code.
    copy.aligned(CACHE_LINE);
    copy
}

/// Lets a function unwind if the original may.
fn unwinds_alike(f: &Function) {
    if f.unit.lifted.llvm.attribute_value(Slot::Function, "nounwind").is_none() {
        f.llvm.remove_attribute("nounwind");
    }
}

/// Wraps an `entry` in one that returns what the function does, as it has the `copy` run what `entry` does not.
pub(super) fn emit(
    unit: &Unit,
    b: Builder,
    (site, passed_through): (&Site, &[(Value, Value)]),
    copy: Value,
    entry: Entry,
    (dispatch, forecasts): (Dispatch, &Forecasts),
) -> Result<Entry> {
    let (arguments, ty) = (unit.lifted.llvm.arguments(), unit.lifted.llvm.result_type());
    let blocks = way_to_return(unit.lifted.blocks[site.exit]).expect("the function is whole");
    let outputs: Vec<Value> = unit.scop.outputs.iter().map(|output| unit.lifted.values[output.value]).collect();
    let mut last = straightened(&blocks, passed_through);
    last.retain(|(instruction, _)| !outputs.contains(instruction));

    let inputs = [entry.inputs.clone(), arguments.clone()].concat();
    let outer = &Function::new(unit, b, ".screen", ty, &types_of(&inputs));
    outer.b.add_attribute(outer.llvm, "alwaysinline");
    let whole = &outer.start_apart(".whole", ty, &types_of(&arguments));
    [outer, whole].into_iter().for_each(unwinds_alike);

    let (b, own) = (&whole.b, whole.llvm.arguments());
    let mut values = arguments.iter().copied().zip(own.iter().copied()).collect();
    // What the last instructions take from ahead of the nest may be loaded from memory that the nest changes.
    let is_ahead = |value: &&Value| !outputs.contains(value) && last.iter().all(|it| it.0 != **value);
    for &value in last.iter().flat_map(|(_, operands)| operands).filter(is_ahead) {
        computed_again(b, value, &mut values);
    }
    let ran =
        b.call(entry.function, &entry.inputs.iter().map(|&it| computed_again(b, it, &mut values)).collect::<Vec<_>>());
    let [done, declined] = [whole.block(), whole.block()];
    b.branch(b.field(ran, 0), done, declined);
    b.move_to_end(done);
    values.extend(outputs.iter().enumerate().map(|(index, &output)| (output, b.field(ran, index + 1))));
    for (instruction, operands) in last {
        let operands: Vec<Value> = operands.into_iter().map(|it| computed_again(b, it, &mut values)).collect();
        values.insert(instruction, copied(b, instruction, &operands));
    }
    b.move_to_end(declined);
    let value = b.call(copy, &own);
    if let Some(state) = entry.learnt {
        let next = whole.block();
        guard::resume(b, state, next);
        b.move_to_end(next);
    }
    b.ret((ty != b.void()).then_some(value));

    let (b, [large, small]) = (&outer.b, [(); 2].map(|()| outer.block()));
    let work = guard::screened_work(outer, &received(outer, 0), dispatch.screen, forecasts, small)?;
    b.branch_rarely(b.icmp(IntCompare::Sge, work, b.i64(forecasts.least_work)), large, small);
    for (block, callee) in [(large, whole.llvm), (small, copy)] {
        b.move_to_end(block);
        let value = b.call(callee, &outer.llvm.arguments()[entry.inputs.len()..]);
        b.ret((ty != b.void()).then_some(value));
    }
    Ok(Entry { function: outer.llvm, inputs, learnt: None, ..entry })
}
