//! The crate's only `unsafe` code: thin wrappers over LLVM's C API, for what inkwell lacks or panics on.
//!
//! A handle is a pointer into a module that the crate's caller lends. Handles are made only here, and a public type
//! that keeps one borrows the module.

mod annotate;
mod build;
mod clone;
mod device;
mod draft;
mod edit;
mod library;
mod link;
mod metadata;
pub(crate) mod read;
mod snapshot;

pub(crate) use annotate::Metadata;
pub(crate) use build::Builder;
pub(crate) use clone::{Copies, Fidelity};
pub(crate) use draft::Draft;
pub(crate) use link::Hook;
pub(crate) use snapshot::Snapshot;

use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMTypeRef, LLVMValueRef};
use inkwell::values::{AsValueRef, FunctionValue};

/// Any LLVM value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Value(LLVMValueRef);

/// A basic block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Block(LLVMBasicBlockRef);

/// An LLVM type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ty(LLVMTypeRef);

impl From<FunctionValue<'_>> for Value {
    fn from(function: FunctionValue<'_>) -> Value {
        Value(function.as_value_ref())
    }
}
