//! LLVM's own pipelines, which run before and after conure.

use crate::Error;
use inkwell::OptimizationLevel;
use inkwell::attributes::AttributeLoc;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, RelocMode, Target, TargetMachine, TargetTriple};
use inkwell::values::FunctionValue;

/// The first half of `-O3`: everything up to the vectorizer.
pub(crate) const SIMPLIFY: &str = "thinlto-pre-link<O3>";

/// The second half of `-O3`. With nothing between the two, the output is that of `opt -O3`.
pub(crate) const FINISH: &str = "\
    cgscc(coro-split,coro-annotation-elide),coro-cleanup,elim-avail-extern,rpo-function-attrs,\
    recompute-globalsaa,function<eager-inv>(drop-unnecessary-assumes,float2int,lower-constant-intrinsics,chr,\
    loop(loop-rotate<header-duplication;no-prepare-for-lto>,loop-deletion),loop-distribute,inject-tli-mappings,\
    loop-vectorize<no-interleave-forced-only;no-vectorize-forced-only;>,drop-unnecessary-assumes,\
    infer-alignment,loop-load-elim,instcombine<max-iterations=1;no-verify-fixpoint>,\
    simplifycfg<bonus-inst-threshold=1;forward-switch-cond;switch-range-to-icmp;switch-to-arithmetic;\
    switch-to-lookup;no-keep-loops;hoist-common-insts;no-hoist-loads-stores-with-cond-faulting;\
    sink-common-insts;speculate-blocks;simplify-cond-branch;no-speculate-unpredictables>,slp-vectorizer,\
    vector-combine,instcombine<max-iterations=1;no-verify-fixpoint>,loop-unroll<O3>,transform-warning,\
    sroa<preserve-cfg>,infer-alignment,instcombine<max-iterations=1;no-verify-fixpoint>,\
    loop-mssa(licm<allowspeculation>),alignment-from-assumptions,loop-sink,instsimplify,div-rem-pairs,\
    tailcallelim,simplifycfg<bonus-inst-threshold=1;no-forward-switch-cond;switch-range-to-icmp;\
    switch-to-arithmetic;no-switch-to-lookup;keep-loops;no-hoist-common-insts;\
    hoist-loads-stores-with-cond-faulting;no-sink-common-insts;speculate-blocks;simplify-cond-branch;\
    speculate-unpredictables>),alloc-token,globaldce,constmerge,cg-profile,rel-lookup-table-converter,\
    function(annotation-remarks)";

/// For generated functions, since the second half has none of these ahead of the vectorizer.
pub(crate) const CLEAN_UP: &str = "\
    sroa,early-cse,simplifycfg,instcombine<max-iterations=1;no-verify-fixpoint>,loop-mssa(licm),early-cse<memssa>,dse,adce";

/// The target of a module that names none, so that the output does not depend on the host.
const DEFAULT_TRIPLE: &str = "x86_64-unknown-linux-gnu";

/// Runs LLVM's passes for a module's target.
pub(crate) struct Passes {
    machine: TargetMachine,
    pub triple: String,
}

impl Passes {
    pub fn for_module(module: &Module) -> Result<Passes, Error> {
        let named = module.get_triple().as_str().to_string_lossy().into_owned();
        let triple = if named.is_empty() { DEFAULT_TRIPLE.to_owned() } else { named };
        let own = TargetTriple::create(&triple);
        let create = |target: Target| {
            target.create_target_machine(
                &own,
                "",
                "",
                OptimizationLevel::Aggressive,
                RelocMode::Default,
                CodeModel::Default,
            )
        };
        let machine =
            Target::from_triple(&own).ok().and_then(create).ok_or_else(|| Error::UnknownTarget(triple.clone()))?;
        Ok(Passes { machine, triple })
    }

    fn options() -> PassBuilderOptions {
        let options = PassBuilderOptions::create();
        options.set_loop_slp_vectorization(true);
        options
    }

    pub fn run(&self, module: &Module, pipeline: &str) -> Result<(), Error> {
        module.run_passes(pipeline, &self.machine, Passes::options()).map_err(|error| Error::Llvm(error.to_string()))
    }

    pub fn run_on(&self, function: FunctionValue, pipeline: &str) -> Result<(), Error> {
        function.run_passes(pipeline, &self.machine, Passes::options()).map_err(|error| Error::Llvm(error.to_string()))
    }
}

/// The value of a function's string attribute, or nothing.
pub(crate) fn attribute(function: FunctionValue, key: &str) -> String {
    let found = function.get_string_attribute(AttributeLoc::Function, key);
    found.map(|attribute| attribute.get_string_value().to_string_lossy().into_owned()).unwrap_or_default()
}
