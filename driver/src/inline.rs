//! Inlines the calls that keep a nest from being transformed. It tries them on a copy of the module first.

use crate::llvm::Passes;
use crate::{Error, Options, loops};
use conure_codegen_llvm::{Inlining, calls_intrinsics, expand_intrinsics, inlinings};
use indexmap::IndexSet;
use inkwell::module::Module;

/// Tidies a caller, and keeps its loops' headers.
const TIDY: &str = "sroa,early-cse<memssa>,instcombine<max-iterations=1;no-verify-fixpoint>,loop-mssa(licm),gvn,dse";

/// Gives a joined loop the form that LLVM gives one with no `continue`.
const ROTATE: &str = "early-cse,loop(loop-simplifycfg,loop-rotate),instcombine<max-iterations=1;no-verify-fixpoint>";

fn apply(module: &Module, passes: &Passes, chosen: &[Inlining]) -> Result<(), Error> {
    chosen.iter().for_each(Inlining::request);
    passes.run(module, "always-inline")?;
    for inlining in chosen {
        if inlining.has_calls() {
            passes.run_on(inlining.caller, TIDY)?;
        }
        if inlining.splits_pairs() {
            passes.run_on(inlining.caller, &format!("scalarizer<load-store>,{TIDY},adce"))?;
        }
        if inlining.join_loops() {
            passes.run_on(inlining.caller, ROTATE)?;
            inlining.join_loops();
        }
    }
    Ok(())
}

pub(crate) fn inline(module: &Module, passes: &Passes, options: &Options) -> Result<(), Error> {
    let callers = loops::selected(module, options).filter(|&function| calls_intrinsics(function));
    let mut expanded = loops::without_doubts(module, passes, callers)?;
    expanded.retain(|&function| expand_intrinsics(module, function));
    if !expanded.is_empty() {
        passes.run(module, "inferattrs,always-inline")?;
        expanded.into_iter().try_for_each(|function| passes.run_on(function, "sroa,early-cse"))?;
    }
    let wanted = |module| {
        let mut all = inlinings(module);
        all.retain(|inlining| options.stage.looks_at(inlining.caller));
        all
    };
    let mut candidates = wanted(module);
    if candidates.is_empty() {
        return Ok(());
    }
    let copy = module.clone();
    let trials = wanted(&copy);
    apply(&copy, passes, &trials)?;
    let mut gains = trials.iter().map(|trial| {
        let lifted = conure_codegen_llvm::lift(&copy, trial.caller);
        let sites = loops::transformed_sites(trial.caller, &lifted, passes, options);
        sites.iter().any(|site| trial.is_inside(&lifted, site))
    });
    candidates.retain(|_| gains.next() == Some(true));
    let fusing: IndexSet<_> = candidates.iter().flat_map(Inlining::fusing_functions).collect();
    let certain = loops::without_doubts(module, passes, fusing)?;
    candidates.retain(|inlining| inlining.fusing_functions().iter().all(|function| certain.contains(function)));
    if candidates.is_empty() { Ok(()) } else { apply(module, passes, &candidates) }
}
