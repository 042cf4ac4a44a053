//! Wires generated code into the original function: `if entry(..) { goto exit } else { original }`.
//!
//! All of a function's SCoPs are modelled before any is wired in. If the function then fails the verifier, it is restored.

mod generated;
mod lifetimes;
mod site;

pub use generated::Generated;
pub(super) use site::{can_follow, check_inputs, check_site, locals};

use super::error::LowerError;
use super::function::shares_comdat;
use super::guard::Learner;
use crate::ffi::{Block, Builder, Hook, Snapshot, Value};
use crate::lift::Lifted;
use conure_scop_model::Site;
use indexmap::IndexSet;
use inkwell::module::Module;
use site::{blocks_of, is_exit_phi, is_phi, ways_out};

/// Calls each generated SCoP of one function ahead of its region, which remains as the fall-back.
///
/// Values that leave a region go through stack slots, so run `sroa` or `mem2reg` on the function
/// afterwards, and `always-inline` on the module. `lifted` no longer describes the function.
///
/// If the result is not valid, the function is restored, and the new code must be [discarded](Generated::discard).
///
/// # Panics
///
/// If the function or the new code is in another module.
pub fn wire(module: &Module, lifted: Lifted, generated: &[Generated]) -> Result<(), LowerError> {
    lifted.llvm.assert_in(module);
    generated.iter().for_each(|new| new.functions[0].assert_in(module));
    let b = Builder::new(module);
    let snapshot = Snapshot::of(&b, lifted.llvm);
    // Splitting moves terminators, so find them all first. Calls go in before any value is replaced,
    // so that a call that takes an earlier region's value gets the merged one too.
    let starts: Vec<_> = generated.iter().map(|new| lifted.blocks[new.site.entry].terminator()).collect();
    // No region lies in another, so they can share one.
    let call =
        generated.iter().any(|new| new.entry.learnt.is_some()).then(|| Learner::reserve_call(&at_start(&b, &lifted)));
    let mut live_outs = Vec::new();
    for (new, start) in generated.iter().zip(starts) {
        let start = start.expect("a block has a terminator");
        let start = new.site.first.map_or(start, |first| b.split_edge(start, lifted.blocks[first]));
        let learner = new.entry.learnt.zip(call).map(|(state, call)| Learner { state, call });
        let slots = insert_call(&b, &lifted, new, start, learner);
        live_outs.extend(slots.into_iter().map(|(value, slot)| (new.site, value, slot)));
        learner.into_iter().for_each(|learner| time_original(&b, &lifted, new.site, start, learner));
    }
    for (site, value, slot) in live_outs {
        merge_live_out(&b, &blocks_of(&lifted, site), value, slot);
    }
    tracing::debug!(target: "conure::budget", starts = %"verifying");
    if !lifted.llvm.passes_verifier() {
        return Err(LowerError::Invalid);
    }
    snapshot.keep_edits();
    generated.iter().filter_map(|new| new.entry.report).for_each(|report| b.add_hook(Hook::Unload, report));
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

fn at_start(b: &Builder, lifted: &Lifted) -> Builder {
    let start = b.another();
    start.move_before(lifted.llvm.blocks()[0].instructions()[0]);
    start
}

/// Has each way out of the original loops finish the call.
fn time_original(b: &Builder, lifted: &Lifted, site: &Site, start: Value, learner: Learner) {
    for end in ways_out(lifted, site, Some(start)) {
        let next = b.split_off(b.split_edge(end, lifted.blocks[site.exit]));
        if let Some(scope) = lifted.llvm.subprogram() {
            b.locate(scope, Some(end));
        }
        learner.finish(b, next);
    }
}

/// Returns each value that is used after the region, with the slot in which the new code leaves it.
fn insert_call(
    b: &Builder,
    lifted: &Lifted,
    new: &Generated,
    start: Value,
    learner: Option<Learner>,
) -> Vec<(Value, Value)> {
    let (original, done) = (b.split_off(start), b.add_block(lifted.llvm));
    if let Some(scope) = lifted.llvm.subprogram() {
        b.locate(scope, Some(start));
    }
    let arguments: Vec<Value> = new.entry.inputs.iter().copied().chain(learner.map(|learner| learner.call)).collect();
    let result = lifetimes::around(b, &new.locals, || b.call(new.functions[0], &arguments));
    b.branch(b.field(result, 0), done, original);
    b.move_to_end(done);
    let mut slots = Vec::new();
    for (index, output) in new.scop.outputs.iter().enumerate() {
        let (value, computed) = (lifted.values[output.value], b.field(result, index + 1));
        if is_exit_phi(new.scop, output) {
            value.add_incoming(computed, done);
        } else {
            let slot = at_start(b, lifted).alloca(value.ty());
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
    if let Some(next) = after {
        b.move_before(next);
        b.store(value, slot);
    }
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
