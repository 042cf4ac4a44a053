//! Finds out, before anything is generated, whether a region can be bypassed.

use super::generated::Generated;
use super::lifetimes::{self, Local};
use crate::ffi::read::{Layout, Opcode, Slot};
use crate::ffi::{Block, Value};
use crate::lift::Lifted;
use crate::lower::error::{Result, Unsupported};
use conure_scop_model::ir::reachable;
use conure_scop_model::{Output, ScalarKind, Scop, Site, Storage};
use indexmap::IndexSet;
use inkwell::module::Module;

pub(super) fn is_phi(value: &Value) -> bool {
    value.opcode() == Some(Opcode::LLVMPHI)
}

pub(super) fn is_exit_phi(scop: &Scop, output: &Output) -> bool {
    matches!(scop.arrays[output.scalar].storage, Storage::Scalar(ScalarKind::ExitPhi))
}

pub(super) fn blocks_of(lifted: &Lifted, site: &Site) -> IndexSet<Block> {
    site.blocks.iter().map(|&block| lifted.blocks[block]).collect()
}

/// The local variables whose lifetimes begin or end in a region.
pub fn locals(module: &Module, lifted: &Lifted, site: &Site) -> Result<Vec<Local>> {
    let region = blocks_of(lifted, site);
    let mut locals = lifetimes::locals(lifted.blocks[site.entry], &region, lifted.blocks[site.exit]);
    lifetimes::keep_frame_size(&mut locals, &region, Layout::of(module))?;
    Ok(locals)
}

/// The edges from `start` to where the new code is called, unless that is before `start`. They pass the tests that may skip the
/// whole region, so that an empty nest leaves as quickly as it did, before the function has saved its registers.
pub(super) fn way_in(lifted: &Lifted, site: &Site, start: Value) -> Vec<(Value, Block)> {
    let exit = lifted.blocks[site.exit];
    let beside_exit = |branch: Value| match branch.successors()[..] {
        [one, other] if (one == exit) != (other == exit) => Some((branch, if one == exit { other } else { one })),
        _ => None,
    };
    let further = |&(branch, block): &(Value, Block)| {
        let instructions = block.instructions();
        let (last, others) = instructions.split_last()?;
        let only_tests = last.is(&[Opcode::LLVMBr]) && others.iter().all(|&it| has_no_effect(it));
        if only_tests && block.entering_terminators() == [branch] { beside_exit(*last) } else { None }
    };
    let first = site.first.map_or_else(|| beside_exit(start), |first| Some((start, lifted.blocks[first])));
    std::iter::successors(first, further).collect()
}

/// Whether an instruction may run twice where it ran once.
pub fn has_no_effect(instruction: Value) -> bool {
    use Opcode::*;
    match instruction.opcode() {
        Some(LLVMCall) => {
            instruction.callee().is_some_and(|it| it.attribute_value(Slot::Function, "speculatable").is_some())
        }
        Some(LLVMLoad) => !instruction.is_volatile() && !instruction.is_atomic(),
        Some(LLVMStore | LLVMAlloca | LLVMFence | LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMVAArg) => false,
        Some(LLVMInvoke | LLVMCallBr) => false,
        _ => true,
    }
}

/// The terminators that lead from a region to its exit. `start` is the one that leads into it.
pub(super) fn ways_out(lifted: &Lifted, site: &Site, start: Option<Value>) -> Vec<Value> {
    let ends = site.blocks.iter().filter_map(|&block| lifted.blocks[block].terminator()).chain(start);
    ends.filter(|end| end.successors().contains(&lifted.blocks[site.exit])).collect()
}

/// Whether each way out of a region is one edge, which can take a block of its own.
pub fn can_follow(lifted: &Lifted, site: &Site) -> bool {
    let start = if site.first.is_none() { lifted.blocks[site.entry].terminator() } else { None };
    let edges = |end: &Value| end.successors().into_iter().filter(|&to| to == lifted.blocks[site.exit]).count();
    ways_out(lifted, site, start).iter().all(|end| edges(end) == 1)
}

/// Whether the end of the original can be compared with the new code's. A path that the model has ruled out may lead into the
/// middle of the region, past the call.
pub fn can_compare(lifted: &Lifted, site: &Site) -> bool {
    let inside = blocks_of(lifted, site);
    let mut sources = inside.iter().flat_map(|block| block.entering_terminators()).map(Value::containing_block);
    can_follow(lifted, site) && sources.all(|from| from == lifted.blocks[site.entry] || inside.contains(&from))
}

/// Refuses a guard that has traced a value back to one that an earlier region's new code does not compute.
pub fn check_inputs(lifted: &Lifted, scop: &Scop, earlier: &[Generated]) -> Result {
    let is_bypassed = |value| {
        let Some(block) = lifted.function.values.get(value).and_then(|value| value.block) else { return false };
        let hides = |other: &Generated| {
            other.site.blocks.contains(&block) && other.scop.outputs.iter().all(|output| output.value != value)
        };
        earlier.iter().any(hides)
    };
    if scop.guard.inputs().any(is_bypassed) {
        return Err(Unsupported::BypassedInput.into());
    }
    Ok(())
}

/// Whether a block may belong to a handler in which LLVM deletes each call that has no `funclet` bundle.
fn lies_in_funclet(function: Value, block: Block) -> bool {
    let is_pad = |it: Value| matches!(it.opcode(), Some(Opcode::LLVMCatchPad | Opcode::LLVMCleanupPad));
    let pads = function.blocks().into_iter().filter(|block| block.instructions().into_iter().any(is_pad));
    let reached = reachable(pads, |inner| {
        // A `catchret` names its pad, that its `catchswitch`, and that the handler around it or the constant `none`.
        let outer = |last: &Value| (0..3).try_fold(*last, |inner, _| inner.catch_parent());
        let stays = |last: &Value| outer(last).is_none_or(|handler| !handler.is_literal());
        inner.terminator().filter(stays).into_iter().flat_map(Value::successors)
    });
    reached.contains(&block)
}

/// Makes sure that wiring cannot fail. Returns the exit's phis that are no outputs, with their values.
pub fn check_site(lifted: &Lifted, scop: &Scop, site: &Site) -> Result<Vec<(Value, Value)>> {
    let entry = lifted.blocks[site.entry];
    let terminator = entry.terminator().expect("a block has a terminator");
    let edges_to = |target: Block| terminator.successors().into_iter().filter(|&successor| successor == target).count();
    let can_split = match site.first {
        Some(first) => edges_to(lifted.blocks[first]) == 1 && terminator.opcode() != Some(Opcode::LLVMIndirectBr),
        None => edges_to(entry) == 0 && matches!(terminator.opcode(), Some(Opcode::LLVMBr | Opcode::LLVMSwitch)),
    };
    if !can_split {
        return Err(Unsupported::EntryEdge.into());
    }
    if lies_in_funclet(lifted.llvm, entry) {
        return Err(Unsupported::Funclet.into());
    }
    let mut inside = blocks_of(lifted, site);
    inside.extend(site.first.is_none().then_some(entry));
    let is_output = |phi: &Value| {
        scop.outputs.iter().any(|output| is_exit_phi(scop, output) && lifted.values[output.value] == *phi)
    };
    let phis = lifted.blocks[site.exit].instructions().into_iter().take_while(is_phi).filter(|phi| !is_output(phi));
    let passed = phis.map(|phi| {
        let values: IndexSet<Value> =
            phi.incoming().into_iter().filter(|(block, _)| inside.contains(block)).map(|(_, value)| value).collect();
        assert_eq!(values.len(), 1, "a phi that depends on the way out of the region is an output");
        (phi, values[0])
    });
    Ok(passed.collect())
}
