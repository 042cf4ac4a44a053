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

/// Returns the names of the functions that it has found to be in doubt as to which products they fuse.
pub(crate) fn inline(module: &Module, passes: &Passes, options: &Options) -> Result<IndexSet<String>, Error> {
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
    let mut fusing: IndexSet<_> = candidates.iter().flat_map(Inlining::fusing_functions).collect();
    let certain = loops::without_doubts(module, passes, fusing.clone())?;
    fusing.retain(|function| !certain.contains(function));
    let doubted: IndexSet<String> = fusing.into_iter().map(loops::name_of).collect();
    let is_certain = |it: &Inlining| !it.fusing_functions().into_iter().any(|it| doubted.contains(&loops::name_of(it)));
    candidates.retain(is_certain);
    if candidates.is_empty() {
        return Ok(doubted);
    }
    let copy = module.clone();
    let trials: Vec<Inlining> = wanted(&copy).into_iter().filter(is_certain).collect();
    apply(&copy, passes, &trials)?;
    let mut gains = trials.iter().map(|trial| {
        let lifted = conure_codegen_llvm::lift(&copy, trial.caller);
        let sites = loops::transformed_sites(trial.caller, &lifted, passes, options);
        sites.iter().any(|site| trial.is_inside(&lifted, site))
    });
    candidates.retain(|_| gains.next() == Some(true));
    if !candidates.is_empty() {
        apply(module, passes, &candidates)?;
    }
    Ok(doubted)
}
