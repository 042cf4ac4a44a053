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

mod flags;
mod inline;
mod llvm;
mod loops;
#[cfg(feature = "plugin")]
mod plugin;
mod remark;
mod words;

pub use conure_codegen_llvm::{ThreadSchedule, Threading};
pub use conure_passes::{Action, Declined, Expansion, Fusion, Granularity, Overrides, Pass};
pub use flags::Flags;
pub use inkwell;
pub use remark::{Remark, Report, Verdict};
pub use words::FlagError;

use inkwell::module::Module;
use inkwell::targets::{InitializationConfig, Target};

/// How to optimize a module.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// How to transform each nest.
    pub passes: conure_passes::Options,
    /// Fail on an internal error or a failed legality check, rather than leave that nest alone.
    pub strict: bool,
    /// Have the program report at exit how often each nest's new code and its fall-back ran.
    pub instrument: bool,
    /// Skip LLVM's pipelines before and after, so that the IR reaches detection as it is.
    pub raw: bool,
    /// Inline no call for the sake of the nest around it.
    pub no_inlining: bool,
    /// Vector units and caches, in place of what each function's attributes say.
    pub machine: Overrides,
    /// How loops run on threads, if [`passes`](Options::passes) allows them.
    pub threading: Threading,
}

/// Why a module was not optimized.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The module does not pass LLVM's verifier.
    #[error("the module is not valid: {0}")]
    InvalidModule(String),
    /// LLVM has no back end for this target triple.
    #[error("LLVM knows no target `{0}`")]
    UnknownTarget(String),
    /// One of LLVM's pipelines failed.
    #[error("LLVM failed: {0}")]
    Llvm(String),
    /// A fault in conure, under [`Options::strict`] or past the point where a nest can be left alone.
    #[error("{0}")]
    Fault(Box<Remark>),
}

/// Optimizes a module as `opt -O3` does, and its loop nests beyond that.
pub fn optimize(module: &Module, options: &Options) -> Result<Report, Error> {
    module.verify().map_err(|error| Error::InvalidModule(error.to_string().trim_end().to_owned()))?;
    Target::initialize_all(&InitializationConfig::default());
    let passes = llvm::Passes::for_module(module)?;
    if !options.raw {
        passes.run(module, llvm::SIMPLIFY)?;
    }
    let remarks = loops::optimize(module, &passes, options)?;
    if !options.raw {
        passes.run(module, llvm::FINISH)?;
    }
    Ok(Report { remarks })
}

/// Optimizes only the loop nests, for a caller with a pipeline of its own.
///
/// The module must be valid, and its target initialized. The best place is after LLVM's simplification and before
/// its vectorizer.
pub fn optimize_loops(module: &Module, options: &Options) -> Result<Report, Error> {
    Ok(Report { remarks: loops::optimize(module, &llvm::Passes::for_module(module)?, options)? })
}
