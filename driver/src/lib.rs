//! A polyhedral loop optimizer for LLVM IR.
//!
//! [`optimize`] stands in for `opt -O3`. It finds the loop nests of a module that have static control,
//! reorders them for caches, vector units and threads, and leaves every result the same to the bit.
//!
//! ```
#![doc = include_str!("../examples/jit.rs")]
//! ```

#![deny(unsafe_code)]
#![warn(missing_docs)]

mod delay;
mod disk;
mod flags;
mod import;
mod inline;
mod isa;
mod llvm;
mod loops;
mod markup;
mod plans;
#[cfg(feature = "plugin")]
mod plugin;
mod protocol;
mod remark;
mod report;
mod select;
mod stage;
mod symbols;
mod target;
mod words;

pub use conure_codegen_llvm::{Dispatching, Level, ThreadSchedule, Threading, Unsupported};
pub use conure_passes::{Action, Declined, Expansion, Fusion, Granularity, Overrides, Pass};
pub use conure_scop_model::Reason;
pub use flags::Flags;
pub use import::JscopFolder;
pub use inkwell;
pub use isa::Isa;
pub use remark::{Remark, Verdict};
pub use report::{Explanation, Nest, Note, Report, Statistics, reason};
pub use select::{Regex, Selection};
pub use words::FlagError;

use inkwell::module::Module;
use inkwell::targets::{InitializationConfig, Target};
use std::path::PathBuf;

/// How to optimize a module.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// How to transform each nest.
    pub passes: conure_passes::Options,
    /// Fail on an internal error or a failed legality check, rather than leave that nest alone.
    pub strict: bool,
    /// Have the program report at exit how often each nest's new code and its fall-back ran, or else to the `conure` command
    /// that runs it.
    pub instrument: bool,
    /// Skip LLVM's pipelines before and after, so that the IR reaches detection as it is.
    pub raw: bool,
    /// Inline no call for the sake of the nest around it.
    pub no_inlining: bool,
    /// Vector units and caches, in place of what each function's attributes say.
    pub machine: Overrides,
    /// The instruction sets to generate new loops for. None means `x86-64-v3` where it can serve, and else the target's.
    pub isa: Vec<Isa>,
    /// Also generate loops for a GPU, which run where the program finds one and they pay.
    pub gpu: bool,
    /// How loops run on threads, if [`passes`](Options::passes) allows them.
    pub threading: Threading,
    /// How a program chooses among a nest's versions.
    pub dispatch: Dispatching,
    /// Which nests may be transformed.
    pub selection: Selection,
    /// Give the SCoPs that have a file in this folder its schedules and accesses.
    pub import: Option<JscopFolder>,
    /// Follow the plans in this file, or in the module's file in this folder.
    pub plans: Option<PathBuf>,
    /// With `instrument`, add the plans that `conure tune` asks for in this folder.
    pub(crate) rivals: Option<PathBuf>,
    pub(crate) stage: stage::Stage,
    /// Keep each SCoP's way through the passes, which a report's statistics and explanation are made from.
    pub record: bool,
    /// Model a statement per block, as JSCoP files do.
    pub statement_per_block: bool,
    /// Keep the text of the module, or of each function with loops, before and after its nests are rewritten.
    pub dump: Option<Dump>,
}

/// How much IR goes into one dump.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dump {
    /// The module.
    Module,
    /// A function.
    Functions,
}

/// Why a module was not optimized.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The module does not pass LLVM's verifier.
    #[error("the module is not valid: {0}")]
    InvalidModule(String),
    /// One of LLVM's pipelines failed.
    #[error("LLVM failed: {0}")]
    Llvm(String),
    /// A fault in conure, under [`Options::strict`].
    #[error("{0}")]
    Fault(Box<Remark>),
    /// A JSCoP file or a file of plans cannot be read, or the former is refused for this reason.
    #[error("cannot import {}: {}", .0.display(), .1)]
    Import(PathBuf, String),
    /// A file that the flags ask for cannot be written.
    #[error("cannot write {}: {}", .0.display(), .1)]
    Write(PathBuf, String),
}

/// Optimizes a module as `opt -O3` does, and its loop nests beyond that.
pub fn optimize(module: &Module, options: &Options) -> Result<Report, Error> {
    module.verify().map_err(|error| Error::InvalidModule(error.to_string().trim_end().to_owned()))?;
    Target::initialize_all(&InitializationConfig::default());
    let passes = llvm::Passes::for_module(module);
    if !passes.is_supported() && !options.raw {
        let report = loops::optimize(module, &passes, options)?;
        return passes.run(module, llvm::WHOLE).map(|()| report);
    }
    if !options.raw {
        passes.run(module, llvm::SIMPLIFY)?;
    }
    let report = loops::optimize(module, &passes, options)?;
    if !options.raw {
        conure_codegen_llvm::hide_finished(module, true);
        let finished = passes.run(module, &llvm::finish());
        conure_codegen_llvm::hide_finished(module, false);
        finished?;
    }
    conure_codegen_llvm::align_loops(module);
    Ok(report)
}

/// Optimizes only the loop nests, for a caller with a pipeline of its own.
///
/// The module must be valid, and its target initialized. The best place is after LLVM's simplification and before
/// its vectorizer.
pub fn optimize_loops(module: &Module, options: &Options) -> Result<Report, Error> {
    let report = loops::optimize(module, &llvm::Passes::for_module(module), options)?;
    conure_codegen_llvm::align_loops(module);
    Ok(report)
}
