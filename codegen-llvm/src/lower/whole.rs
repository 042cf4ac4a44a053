//! A function that is nothing but one nest keeps a second copy of itself, which its calls fall back on.
//!
//! Any test ahead of a loop changes which values LLVM keeps in registers, and the loop may lose a third by that. The copy has no
//! test, so it gets the plain compiler's very instructions. And the function itself only jumps on, so it needs no stack frame.
//!
//! ```text
//! f(arguments)       { if the call is small { f.original(..) } else { f.whole(..) } }
//! f.whole(arguments) { if !entry(..) { f.original(arguments) } }
//! ```

use super::CACHE_LINE;
use super::entry::{Entry, received};
use super::error::Result;
use super::function::{Function, shares_comdat, types_of};
use super::guard::{self, Dispatch};
use super::unit::Unit;
use super::wire;
use crate::ffi::read::{Opcode, Slot};
use crate::ffi::{Builder, Value};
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

/// Whether a function may start again where the new code of `site` is called, and returns right after it.
pub(super) fn is_whole(lifted: &Lifted, site: &Site) -> bool {
    let function = lifted.llvm;
    let mut block = lifted.blocks[site.entry];
    while block.instructions().into_iter().all(wire::has_no_effect) {
        match block.entering_terminators()[..] {
            [] => {
                let mut last = lifted.blocks[site.exit].instructions().into_iter();
                return last.all(|it| it.is(&[Opcode::LLVMPHI, Opcode::LLVMRet]))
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

/// The value of an instruction ahead of the region, from the arguments that `values` starts with.
fn computed_again(b: &Builder, value: Value, values: &mut IndexMap<Value, Value>) -> Value {
    if value.is_literal() {
        return value;
    } else if let Some(&known) = values.get(&value) {
        return known;
    }
    let operands: Vec<Value> = value.operands().into_iter().map(|it| computed_again(b, it, values)).collect();
    let copy = if value.is(&[Opcode::LLVMPHI]) { operands[0] } else { b.copy(value, &operands) };
    values.insert(value, copy);
    copy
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

/// Wraps an `entry` in one that never declines, as it has the `copy` run what `entry` does not.
pub(super) fn emit(
    unit: &Unit,
    b: Builder,
    site: &Site,
    copy: Value,
    entry: Entry,
    (dispatch, forecasts): (Dispatch, &Forecasts),
) -> Result<Entry> {
    let (original, result) = (unit.lifted.llvm, entry.function.result_type());
    let (arguments, ty) = (original.arguments(), original.result_type());
    let ret = unit.lifted.blocks[site.exit].terminator().expect("a block has a terminator");
    let is_returned = |output: &conure_scop_model::Output| ret.operands().contains(&unit.lifted.values[output.value]);
    let returned = unit.scop.outputs.iter().position(is_returned).map(|output| output + 1);

    let inputs = [entry.inputs.clone(), arguments.clone()].concat();
    let outer = &Function::new(unit, b, ".screen", result, &types_of(&inputs));
    outer.b.add_attribute(outer.llvm, "alwaysinline");
    let whole = &outer.start_apart(".whole", ty, &types_of(&arguments));
    [outer, whole].into_iter().for_each(unwinds_alike);

    let (b, own) = (&whole.b, whole.llvm.arguments());
    let mut values = arguments.iter().copied().zip(own.iter().copied()).collect();
    let ran =
        b.call(entry.function, &entry.inputs.iter().map(|&it| computed_again(b, it, &mut values)).collect::<Vec<_>>());
    let [done, declined] = [whole.block(), whole.block()];
    b.branch(b.field(ran, 0), done, declined);
    b.move_to_end(done);
    b.ret((ty != b.void()).then(|| returned.map_or_else(|| ty.zero(), |field| b.field(ran, field))));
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
        let ran = b.with_field(result.zero(), 0, b.bool(true));
        b.ret(Some(returned.map_or(ran, |field| b.with_field(ran, field, value))));
    }
    Ok(Entry { function: outer.llvm, inputs, learnt: None, ..entry })
}
