//! Wires generated code into the original function: `if entry(..) { goto exit } else { original }`.

use super::lifetimes::{self, Local};
use super::{Generated, LowerError, Result};
use crate::Lifted;
use crate::ffi::read::{Layout, Opcode, Slot};
use crate::ffi::{Block, Builder, Hook, Snapshot, Value};
use conure_scop_model::guard::{Definition, Step};
use conure_scop_model::{Output, ScalarKind, Scop, Site, Storage};
use indexmap::IndexSet;
use inkwell::module::Module;

fn is_phi(value: &Value) -> bool {
    value.opcode() == Some(Opcode::LLVMPHI)
}

fn is_exit_phi(scop: &Scop, output: &Output) -> bool {
    matches!(scop.arrays[output.scalar].storage, Storage::Scalar(ScalarKind::ExitPhi))
}

fn blocks_of(lifted: &Lifted, site: &Site) -> IndexSet<Block> {
    site.blocks.iter().map(|&block| lifted.blocks[block]).collect()
}

/// Whether the new functions join the comdat of `original`. It is then inlined nowhere, since the linker may drop
/// them with it.
pub(super) fn shares_comdat(original: Value) -> bool {
    original.has_comdat() && original.attribute_value(Slot::Function, "alwaysinline").is_none()
}

/// The local variables whose lifetimes begin or end in a region.
pub(super) fn locals(module: &Module, lifted: &Lifted, site: &Site) -> Result<Vec<Local>> {
    let region = blocks_of(lifted, site);
    let mut locals = lifetimes::locals(lifted.blocks[site.entry], &region, lifted.blocks[site.exit]);
    lifetimes::keep_frame_size(&mut locals, &region, Layout::of(module))?;
    Ok(locals)
}

/// Refuses a guard that has traced a value back to one that an earlier region's new code does not compute.
pub(super) fn check_inputs(lifted: &Lifted, scop: &Scop, earlier: &[Generated]) -> Result<()> {
    let is_bypassed = |step: &Step| {
        let Step::Define(_, Definition::Input(value)) = step else { return false };
        let Some(block) = lifted.function.values.get(*value).and_then(|value| value.block) else { return false };
        let hides = |other: &Generated| {
            other.site.blocks.contains(&block) && other.scop.outputs.iter().all(|output| output.value != *value)
        };
        earlier.iter().any(hides)
    };
    match scop.guard.steps.iter().any(is_bypassed) {
        true => Err(LowerError::Unsupported("a guard that needs a value from inside another new nest")),
        false => Ok(()),
    }
}

/// Whether a block may belong to a handler in which LLVM deletes each call that has no `funclet` bundle.
fn lies_in_funclet(function: Value, block: Block) -> bool {
    let is_pad = |it: Value| matches!(it.opcode(), Some(Opcode::LLVMCatchPad | Opcode::LLVMCleanupPad));
    let pads = function.blocks().into_iter().filter(|block| block.instructions().into_iter().any(is_pad));
    let (mut reached, mut next) = (pads.collect::<IndexSet<_>>(), 0);
    while let Some(inner) = reached.get_index(next) {
        // A `catchret` names its pad, that its `catchswitch`, and that the handler around it or the constant `none`.
        let outer = |last: &Value| (0..3).try_fold(*last, |inner, _| inner.catch_parent());
        let stays = |last: &Value| outer(last).is_none_or(|handler| !handler.is_literal());
        reached.extend(inner.terminator().filter(stays).into_iter().flat_map(Value::successors));
        next += 1;
    }
    reached.contains(&block)
}

/// Makes sure that wiring cannot fail. Returns the exit's phis that are no outputs, with their values.
pub(super) fn check_site(lifted: &Lifted, scop: &Scop, site: &Site) -> Result<Vec<(Value, Value)>> {
    let entry = lifted.blocks[site.entry];
    let terminator = entry.terminator().ok_or(LowerError::Invalid)?;
    let edges_to = |target: Block| terminator.successors().into_iter().filter(|&successor| successor == target).count();
    let can_split = match site.first {
        Some(first) => edges_to(lifted.blocks[first]) == 1 && terminator.opcode() != Some(Opcode::LLVMIndirectBr),
        None => edges_to(entry) == 0 && matches!(terminator.opcode(), Some(Opcode::LLVMBr | Opcode::LLVMSwitch)),
    };
    if !can_split {
        return Err(LowerError::Unsupported("a call at this way into the nest"));
    }
    if lies_in_funclet(lifted.llvm, entry) {
        return Err(LowerError::Unsupported("a call in a Windows exception handler"));
    }
    let mut inside = blocks_of(lifted, site);
    inside.extend(site.first.is_none().then_some(entry));
    let is_output = |phi: &Value| {
        scop.outputs.iter().any(|output| is_exit_phi(scop, output) && lifted.values[output.value] == *phi)
    };
    let phis = lifted.blocks[site.exit].instructions().into_iter().take_while(is_phi).filter(|phi| !is_output(phi));
    phis.map(|phi| {
        let values: IndexSet<Value> =
            phi.incoming().into_iter().filter(|(block, _)| inside.contains(block)).map(|(_, value)| value).collect();
        values.first().filter(|_| values.len() == 1).map(|&value| (phi, value)).ok_or(LowerError::Invalid)
    })
    .collect()
}

/// Calls each generated SCoP of one function ahead of its region, which remains as the fall-back.
///
/// Values that leave a region go through stack slots, so run `sroa` or `mem2reg` on the function
/// afterwards, and `always-inline` on the module. `lifted` no longer describes the function.
///
/// If the result is not valid, the function is restored, and the new code must be [discarded](Generated::discard).
pub fn wire(module: &Module, lifted: Lifted, generated: &[Generated]) -> Result<()> {
    let b = Builder::new(module);
    let snapshot = Snapshot::of(&b, lifted.llvm);
    // Splitting moves terminators, so find them all first. Calls go in before any value is replaced,
    // so that a call that takes an earlier region's value gets the merged one too.
    let starts: Vec<_> = generated.iter().map(|new| lifted.blocks[new.site.entry].terminator()).collect();
    let mut live_outs = Vec::new();
    for (new, start) in generated.iter().zip(starts) {
        let Some(start) = start else { continue };
        let start = new.site.first.map_or(start, |first| b.split_edge(start, lifted.blocks[first]));
        live_outs.extend(insert_call(&b, &lifted, new, start).into_iter().map(|(value, slot)| (new.site, value, slot)));
    }
    for (site, value, slot) in live_outs {
        merge_live_out(&b, &blocks_of(&lifted, site), value, slot);
    }
    tracing::debug!(target: "conure::budget", starts = %"verifying");
    if !lifted.llvm.passes_verifier() {
        return Err(LowerError::Invalid);
    }
    snapshot.keep_edits();
    generated.iter().filter_map(|new| new.report).for_each(|report| b.add_hook(Hook::Unload, report));
    generated.iter().for_each(|new| lifetimes::prolong(&new.locals));
    if !generated.is_empty() {
        b.add_string_attribute(lifted.llvm, crate::align::MARK, "");
        if shares_comdat(lifted.llvm) {
            lifted.llvm.remove_attribute("inlinehint");
            b.add_attribute(lifted.llvm, "noinline");
        }
    }
    if generated.iter().any(|new| new.uses_runtime) {
        forget_purity(lifted.llvm);
        crate::runtime::link(&b);
    }
    Ok(())
}

/// Returns each value that is used after the region, with the slot in which the new code leaves it.
fn insert_call(b: &Builder, lifted: &Lifted, new: &Generated, start: Value) -> Vec<(Value, Value)> {
    let (original, done) = (b.split_off(start), b.add_block(lifted.llvm));
    lifted.llvm.subprogram().inspect(|&scope| b.locate(scope, Some(start)));
    let result = lifetimes::around(b, &new.locals, || b.call(new.functions[0], &new.inputs));
    b.branch(b.field(result, 0), done, original);
    b.move_to_end(done);
    let mut slots = Vec::new();
    for (index, output) in new.scop.outputs.iter().enumerate() {
        let (value, computed) = (lifted.values[output.value], b.field(result, index + 1));
        if is_exit_phi(new.scop, output) {
            value.add_incoming(computed, done);
        } else {
            let allocas = b.another();
            lifted
                .llvm
                .blocks()
                .first()
                .and_then(|first| first.instructions().first().copied())
                .inspect(|&first| allocas.move_before(first));
            let slot = allocas.alloca(value.ty());
            b.store(computed, slot);
            slots.push((value, slot));
        }
    }
    new.passed_through.iter().for_each(|&(phi, value)| phi.add_incoming(value, done));
    b.jump(lifted.blocks[new.site.exit]);
    slots
}

/// Has the original store `value` to `slot` too, and everything outside the region load it from there.
fn merge_live_out(b: &Builder, region: &IndexSet<Block>, value: Value, slot: Value) {
    let load_before = |instruction: Value| {
        b.move_before(instruction);
        b.load(value.ty(), slot)
    };
    for user in value.instruction_users().into_iter().collect::<IndexSet<_>>() {
        // A phi uses a value at the end of a predecessor, and needs one load for all edges from it.
        let mut loads = indexmap::IndexMap::new();
        for index in user.positions_of(value) {
            let at = if is_phi(&user) { user.incoming()[index].0.terminator() } else { Some(user) };
            if let Some(at) = at.filter(|at| !region.contains(&at.containing_block())) {
                user.set_operand(index, *loads.entry(at).or_insert_with(|| load_before(at)));
            }
        }
    }
    let after = value
        .containing_block()
        .instructions()
        .into_iter()
        .skip_while(|&other| other != value)
        .skip(1)
        .find(|next| !is_phi(next));
    after.inspect(|&next| {
        b.move_before(next);
        b.store(value, slot);
    });
}

/// Removes from a function and all its callers what LLVM inferred before it allocated or started threads.
fn forget_purity(function: Value) {
    let mut affected = IndexSet::from([function]);
    let mut next = 0;
    while let Some(&function) = affected.get_index(next) {
        next += 1;
        let calls: Vec<Value> =
            function.instruction_users().into_iter().filter(|call| call.callee() == Some(function)).collect();
        for &holder in calls.iter().chain([&function]) {
            ["memory", "nofree", "nosync", "speculatable"].into_iter().for_each(|name| holder.remove_attribute(name));
        }
        affected.extend(calls.into_iter().map(Value::containing_function));
    }
}
