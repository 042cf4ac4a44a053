//! The reasons for which a SCoP is not lowered.

/// Why a SCoP was not lowered. The module is as it was, but for unused declarations.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LowerError {
    /// The SCoP holds something that the back end cannot emit.
    #[error("the back end cannot emit {0}")]
    Unsupported(#[from] Unsupported),
    /// The guard's checker refused the finished guard, having accepted it as modelled: a fault in conure.
    #[error("the guard is not proved safe: {0}")]
    UnsafeGuard(conure_scop_model::guard::Unsafe),
    /// LLVM's tools could not be run on the kernels, or have failed.
    #[error("the kernels cannot be compiled: {0}")]
    Kernels(String),
    /// The new code did not pass LLVM's verifier: a fault in conure.
    #[error("the generated code is not valid LLVM IR")]
    Invalid,
}

/// What the back end cannot emit. Each prints as a noun phrase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unsupported {
    /// An operation has no instruction, or none on vectors.
    #[error("an operation")]
    Operation,
    /// A constant is neither an integer, a float nor zero.
    #[error("a constant that is no number")]
    OpaqueConstant,
    /// A bound or subscript holds a constant that does not fit a register.
    #[error("a constant of more than 64 bits")]
    WideConstant,
    /// The guard's checker spent its budget.
    #[error("a guard that is too large to check")]
    LargeGuard,
    /// The guard takes a value that an earlier region's new code does not compute.
    #[error("a guard that needs a value from inside another new nest")]
    BypassedInput,
    /// New code could change what the back end fuses beside it.
    #[error("a nest that shares a value with a product that the compiler may or may not fuse with its sum")]
    UncertainFusion,
    /// The edge into the region cannot be split.
    #[error("a call at this way into the nest")]
    EntryEdge,
    /// The region lies in a funclet, where LLVM would delete the call.
    #[error("a call in a Windows exception handler")]
    Funclet,
    /// The new code needs more of the stack than the original.
    #[error("a nest whose local arrays would no longer share the stack")]
    StackGrowth,
    /// The function may not ask the runtime for scratch memory.
    #[error("scratch memory in this function")]
    Scratch,
    /// The function may not ask the runtime for threads.
    #[error("threads in this function")]
    Threads,
    /// The function may not ask the runtime for a GPU.
    #[error("code for a GPU in this function")]
    Gpu,
    /// A nest has more buffers than the runtime keeps, or a kernel more arguments than a driver takes.
    #[error("kernels with so many arrays and values")]
    LargeKernel,
    /// It is not known where the target keeps `errno`.
    #[error("a use of `errno` on this target")]
    Errno,
    /// The function may not ask the runtime to keep the last error.
    #[error("calls that set `errno` to different codes in this function")]
    ErrnoOrder,
}

pub(super) type Result<T = ()> = std::result::Result<T, LowerError>;
