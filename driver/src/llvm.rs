//! LLVM's own pipelines, which run before and after conure.

use crate::{Error, target};
use conure_codegen_llvm::Rehearsed;
use inkwell::OptimizationLevel;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use inkwell::llvm_sys::target_machine::LLVMTargetMachineRef;
use inkwell::llvm_sys::transforms::pass_builder::{LLVMPassBuilderOptionsRef, LLVMRunPasses, LLVMRunPassesOnFunction};
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, RelocMode, Target, TargetMachine, TargetTriple};
use inkwell::values::{AsValueRef, FunctionValue};
use std::ffi::{CStr, CString, c_char};

/// The first half of `-O3`: everything up to the vectorizer.
pub(crate) const SIMPLIFY: &str = "thinlto-pre-link<O3>";

/// The second half of `-O3` up to its last vectorizer. It starts with the analyses that it would inherit from the first half, since
/// passes only use those if they are there.
const VECTORIZE: &str = "\
    require<globals-aa>,require<profile-summary>,\
    cgscc(coro-split,coro-annotation-elide),coro-cleanup,elim-avail-extern,rpo-function-attrs,\
    recompute-globalsaa,function<eager-inv>(drop-unnecessary-assumes,float2int,lower-constant-intrinsics,chr,\
    loop(loop-rotate<header-duplication;no-prepare-for-lto>,loop-deletion),loop-distribute,inject-tli-mappings,\
    loop-vectorize<no-interleave-forced-only;no-vectorize-forced-only;>,drop-unnecessary-assumes,\
    infer-alignment,loop-load-elim,instcombine<max-iterations=1;no-verify-fixpoint>,\
    simplifycfg<bonus-inst-threshold=1;forward-switch-cond;switch-range-to-icmp;switch-to-arithmetic;\
    switch-to-lookup;no-keep-loops;hoist-common-insts;no-hoist-loads-stores-with-cond-faulting;\
    sink-common-insts;speculate-blocks;simplify-cond-branch;no-speculate-unpredictables>,slp-vectorizer";

/// What follows that. It ends the list of function passes which that has begun.
const UNROLL: &str = "\
    vector-combine,instcombine<max-iterations=1;no-verify-fixpoint>,loop-unroll<O3>,transform-warning,\
    sroa<preserve-cfg>,infer-alignment,instcombine<max-iterations=1;no-verify-fixpoint>,\
    loop-mssa(licm<allowspeculation>),alignment-from-assumptions,loop-sink,instsimplify,div-rem-pairs,\
    tailcallelim,simplifycfg<bonus-inst-threshold=1;no-forward-switch-cond;switch-range-to-icmp;\
    switch-to-arithmetic;no-switch-to-lookup;keep-loops;no-hoist-common-insts;\
    hoist-loads-stores-with-cond-faulting;no-sink-common-insts;speculate-blocks;simplify-cond-branch;\
    speculate-unpredictables>),alloc-token,globaldce,constmerge,cg-profile,rel-lookup-table-converter,\
    function(annotation-remarks)";

/// The second half of `-O3`. With nothing between the two, the output is that of `opt -O3`.
pub(crate) fn finish() -> String {
    format!("{VECTORIZE},{UNROLL}")
}

/// For generated functions, since the second half has none of these ahead of the vectorizer.
pub(crate) const CLEAN_UP: &str = "\
    sroa,early-cse,simplifycfg,instcombine<max-iterations=1;no-verify-fixpoint>,loop-mssa(licm),early-cse<memssa>,adce";

/// All of `-O3`, with the passes that a back end adds to it.
pub(crate) const WHOLE: &str = "default<O3>";

/// Runs LLVM's passes for a module's target.
pub(crate) struct Passes {
    /// None if LLVM has no back end for it.
    machine: Option<TargetMachine>,
    pub triple: String,
}

impl Passes {
    pub fn for_module(module: &Module) -> Passes {
        let triple = target::triple_of(module);
        let (named, level) = (TargetTriple::create(&triple), OptimizationLevel::Aggressive);
        let create = |target: Target| {
            target.create_target_machine(&named, "", "", level, RelocMode::Default, CodeModel::Default)
        };
        Passes { machine: Target::from_triple(&named).ok().and_then(create), triple }
    }

    /// Whether conure rewrites loops for this target.
    pub fn is_supported(&self) -> bool {
        self.machine.is_some() && target::is_supported(&self.triple)
    }

    pub fn run(&self, module: &Module, pipeline: &str) -> Result<(), Error> {
        self.run_with(LLVMRunPasses, module.as_mut_ptr(), pipeline)
    }

    pub fn run_on(&self, function: FunctionValue, pipeline: &str) -> Result<(), Error> {
        self.run_with(LLVMRunPassesOnFunction, function.as_value_ref(), pipeline)
    }

    /// Runs the second half on a copy, as far as is asked.
    pub fn rehearse(&self, copy: &Module, extent: Rehearsed) -> Result<(), Error> {
        match extent {
            Rehearsed::Vectorizers => self.run(copy, &format!("{VECTORIZE})")),
            Rehearsed::All => self.run(copy, &finish()),
        }
    }

    /// inkwell cannot run passes without a back end.
    #[allow(unsafe_code)]
    fn run_with<Unit>(&self, runner: Runner<Unit>, unit: Unit, pipeline: &str) -> Result<(), Error> {
        let options = PassBuilderOptions::create();
        options.set_loop_slp_vectorization(true);
        let machine = self.machine.as_ref().map_or(std::ptr::null_mut(), TargetMachine::as_mut_ptr);
        let pipeline = CString::new(pipeline).expect("a pipeline is plain text");
        // SAFETY: the caller lends the unit, LLVM takes a null machine, and the message is copied before it is freed.
        unsafe {
            let error = runner(unit, pipeline.as_ptr(), machine, options.as_mut_ptr());
            if error.is_null() {
                return Ok(());
            }
            let message = LLVMGetErrorMessage(error);
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            LLVMDisposeErrorMessage(message);
            Err(Error::Llvm(text))
        }
    }
}

type Runner<Unit> =
    unsafe extern "C" fn(Unit, *const c_char, LLVMTargetMachineRef, LLVMPassBuilderOptionsRef) -> LLVMErrorRef;

/// The value of a function's string attribute, or nothing.
pub(crate) fn attribute(function: FunctionValue, key: &str) -> String {
    let found = function.get_string_attribute(AttributeLoc::Function, key);
    found.map(|attribute| attribute.get_string_value().to_string_lossy().into_owned()).unwrap_or_default()
}

/// Whether a sanitizer will check the function's loads and stores.
pub(crate) fn is_sanitized(function: FunctionValue) -> bool {
    let kinds = ["sanitize_address", "sanitize_hwaddress", "sanitize_memory"].map(Attribute::get_named_enum_kind_id);
    kinds.into_iter().any(|kind| function.get_enum_attribute(AttributeLoc::Function, kind).is_some())
}
