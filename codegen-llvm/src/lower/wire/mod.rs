//! Wires generated code into the original function: `if entry(..) { goto exit } else { original }`.
//!
//! All of a function's SCoPs are modelled before any is wired in. If the function then fails the verifier, it is restored.

mod conditions;
mod generated;
mod lifetimes;
mod pragmas;
mod site;

pub use generated::Generated;
pub(super) use site::{can_compare, can_follow, check_inputs, check_site, has_no_effect, locals};

use super::error::LowerError;
use super::function::shares_comdat;
use super::guard::resume;
use super::verify;
use crate::ffi::{Block, Builder, Hook, Snapshot, Value};
use crate::lift::Lifted;
use crate::probe::Roles;
use conure_scop_model::{Scop, Site};
use indexmap::{IndexMap, IndexSet};
use inkwell::module::Module;
use site::{blocks_of, is_exit_phi, is_phi, way_in, ways_out};

/// Calls each generated SCoP of one function ahead of its region, which remains as the fall-back. Those of one
/// region are adjacent, and are tried in turn.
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
    let exits: IndexSet<Block> = generated.iter().map(|new| lifted.blocks[new.site.exit]).collect();
    let known: Vec<_> =
        generated.iter().map(|new| conditions::known_in(lifted.blocks[new.site.entry], &exits)).collect();
    let (mut live_outs, mut starts) = (Vec::new(), starts.into_iter().zip(known));
    for models in generated.chunk_by(|a, b| a.site == b.site) {
        let site = models[0].site;
        pragmas::drop_unfollowed(&b, &lifted, site);
        let (start, mut known) = starts.nth(models.len() - 1).expect("each model has a start");
        let mut start = start.expect("a block has a terminator");
        let way_in = way_in(&lifted, site, start);
        for &(branch, next) in &way_in {
            known.splice(0..0, conditions::on_edge(branch, next));
        }
        if let Some(&(branch, next)) = way_in.last() {
            start = b.split_edge(branch, next);
        }
        if let [whole @ Generated { copy: Some(_), .. }] = models {
            return_call(&b, &lifted, whole, start);
            continue;
        }
        let (mut slots, mut learners, mut probed) = (IndexMap::new(), Vec::new(), Vec::new());
        for new in models {
            let (result, jump) = insert_call(&b, &lifted, new, start, &mut slots);
            // To the models before it, this one is the original.
            finish_calls(&b, &lifted, &learners, jump, start);
            probed.extend(new.entry.roles.as_ref().filter(|_| new.is_compared).map(|roles| (new.scop, roles, result)));
            learners.extend(new.entry.learnt);
        }
        conditions::restate(&b, &known, start);
        if !learners.is_empty() || !probed.is_empty() {
            let mut ends = ways_out(&lifted, site, Some(start));
            ends.retain(|&end| way_in.iter().all(|&(before, _)| before != end));
            follow_original(&b, &lifted, site, &ends, &learners, &probed);
        }
        live_outs.extend(slots.into_iter().map(|(value, slot)| (site, value, slot)));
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
    if generated.iter().any(|new| new.copy.is_none()) {
        b.add_string_attribute(lifted.llvm, crate::align::MARK, "");
    }
    if !generated.is_empty() && shares_comdat(lifted.llvm) {
        lifted.llvm.remove_attribute("inlinehint");
        b.add_attribute(lifted.llvm, "noinline");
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

/// Has each of the `ends` of the original loops finish the call. Each model that is `probed` comes with what its entry has returned.
fn follow_original(
    b: &Builder,
    lifted: &Lifted,
    site: &Site,
    ends: &[Value],
    learners: &[Value],
    probed: &[(&Scop, &Roles, Value)],
) {
    for &end in ends {
        let jump = b.split_edge(end, lifted.blocks[site.exit]);
        b.move_before(jump);
        for &(scop, roles, result) in probed {
            for (index, output) in scop.outputs.iter().enumerate() {
                let value = lifted.values[output.value];
                let on_this_way = |(from, value)| (from == jump.containing_block()).then_some(value);
                let old = if is_exit_phi(scop, output) {
                    value.incoming().into_iter().find_map(on_this_way)
                } else {
                    Some(value)
                };
                let values = [old.expect("a phi has a value for each edge"), b.field(result, index + 1)];
                verify::compare_output(b, roles, scop, output.scalar, values, at_start(b, lifted).alloca(b.int(64)));
            }
        }
        if !probed.is_empty() {
            verify::finish(b);
        }
        finish_calls(b, lifted, learners, jump, end);
    }
}

/// Has each learner, which goes by its state, finish its call ahead of a `jump`, at the debug location of `source`.
fn finish_calls(b: &Builder, lifted: &Lifted, learners: &[Value], jump: Value, source: Value) {
    for &state in learners {
        let next = b.split_off(jump);
        if let Some(scope) = lifted.llvm.subprogram() {
            b.locate(scope, Some(source));
        }
        resume(b, state, next);
    }
}

/// Has the function return what the entry of its [whole](super::whole) does. The loops are then dead.
fn return_call(b: &Builder, lifted: &Lifted, new: &Generated, start: Value) {
    let (original, done) = (b.split_off(start), b.add_block(lifted.llvm));
    if let Some(scope) = lifted.llvm.subprogram() {
        b.locate(scope, Some(start));
    }
    b.branch(b.bool(true), done, original);
    b.move_to_end(done);
    let value = b.call(new.entry.function, &new.entry.inputs);
    b.ret((value.ty() != b.void()).then_some(value));
}

/// `slots` gets each value that is used after the region, with the place in which the new code leaves it. Returns the entry's
/// result, and the jump to the exit after the new code has run.
fn insert_call(
    b: &Builder,
    lifted: &Lifted,
    new: &Generated,
    start: Value,
    slots: &mut IndexMap<Value, Value>,
) -> (Value, Value) {
    let (original, done) = (b.split_off(start), b.add_block(lifted.llvm));
    if let Some(scope) = lifted.llvm.subprogram() {
        b.locate(scope, Some(start));
    }
    let result = lifetimes::around(b, &new.locals, || b.call(new.entry.function, &new.entry.inputs));
    b.branch(b.field(result, 0), done, original);
    b.move_to_end(done);

    for (index, output) in new.scop.outputs.iter().enumerate() {
        let (value, computed) = (lifted.values[output.value], b.field(result, index + 1));
        if is_exit_phi(new.scop, output) {
            value.add_incoming(computed, done);
        } else {
            b.store(computed, *slots.entry(value).or_insert_with(|| at_start(b, lifted).alloca(value.ty())));
        }
    }
    new.passed_through.iter().for_each(|&(phi, value)| phi.add_incoming(value, done));
    (result, b.jump(lifted.blocks[new.site.exit]))
}

/// Has the original store `value` to `slot` too, and everything outside the region load it from there.
fn merge_live_out(b: &Builder, region: &IndexSet<Block>, value: Value, slot: Value) {
    let load_before = |instruction: Value| {
        b.move_before(instruction);
        b.load(value.ty(), slot)
    };
    for user in value.instruction_users().into_iter().collect::<IndexSet<_>>() {
        // A phi uses a value at the end of a predecessor, and needs one load for all edges from it.
        let mut loads = IndexMap::new();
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
pub(crate) fn forget_purity(function: Value) {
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
