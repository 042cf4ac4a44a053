//! The pass plugin, for clang, flang, opt and lld. `shim.cpp` is its other half.

#![allow(unsafe_code)]

use crate::stage::Stage;
use crate::{FlagError, Flags, Options, Remark, Verdict, target};
use inkwell::llvm_sys::prelude::LLVMModuleRef;
use inkwell::module::Module;
use std::error::Error;
use std::ffi::{c_char, c_void};
use std::io::Write;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;

/// Bytes lent to or by the shim.
#[repr(C)]
struct Text<'a> {
    start: *const u8,
    length: usize,
    lender: PhantomData<&'a str>,
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Text<'a> {
        Text { start: text.as_ptr(), length: text.len(), lender: PhantomData }
    }
}

type Optimizer = unsafe extern "C" fn(LLVMModuleRef, *const Text, usize, Stage) -> bool;
type Idler = unsafe extern "C" fn(LLVMModuleRef, *const Text, usize);
type Hider = unsafe extern "C" fn(LLVMModuleRef, is_hidden: bool);
type Registrar = unsafe extern "C" fn(pass_builder: *mut c_void);

unsafe extern "C" {
    safe fn conure_connect(optimizer: Optimizer, hider: Hider, idler: Idler) -> Registrar;
    fn conure_remark(
        module: LLVMModuleRef,
        function: Text,
        file: Text,
        line: u32,
        column: u32,
        is_optimized: bool,
        message: Text,
    );
    fn conure_error(module: LLVMModuleRef, message: Text);
}

/// LLVM's `PassPluginLibraryInfo`.
#[repr(C)]
struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: Registrar,
    before_code_generation: *const c_void,
}

#[unsafe(export_name = "llvmGetPassPluginInfo")]
extern "C" fn plugin_info() -> PluginInfo {
    PluginInfo {
        api_version: 2,
        name: c"conure".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register: conure_connect(run_pass, hide_finished, stay_idle),
        before_code_generation: std::ptr::null(),
    }
}

/// # Safety
///
/// `options` points to the `count` values of `-conure=`. They and the module must outlive the result.
unsafe fn borrow<'m>(raw: LLVMModuleRef, options: *const Text, count: usize) -> (ManuallyDrop<Module<'m>>, String) {
    // SAFETY: as the caller promises, and the module is not dropped.
    unsafe {
        let text = |text: &Text| String::from_utf8_lossy(std::slice::from_raw_parts(text.start, text.length));
        let options: Vec<_> = std::slice::from_raw_parts(options, count).iter().map(text).collect();
        (ManuallyDrop::new(Module::new(raw)), options.join(" "))
    }
}

/// Says once that nothing is done, to a user who has asked what is.
unsafe extern "C" fn stay_idle(raw: LLVMModuleRef, options: *const Text, count: usize) {
    const NOTE: &str = "nothing is done below -O2, or when optimizing for size";
    // SAFETY: the shim lends the module and the texts for this call.
    let (module, options) = unsafe { borrow(raw, options, count) };
    let Some(first) = module.get_functions().find(|function| function.count_basic_blocks() > 1) else { return };
    if flags(&options).is_ok_and(|flags| flags.asks_for_verdicts()) {
        tell(&format!("conure: note: {}: {NOTE}\n", module.get_source_file_name().to_string_lossy()));
    }
    // SAFETY: the module is alive, and the texts outlive the call.
    unsafe { conure_remark(raw, (*first.get_name().to_string_lossy()).into(), "".into(), 0, 0, false, NOTE.into()) }
}

fn flags(options: &str) -> Result<Flags, FlagError> {
    Flags::from_words(&[Flags::words_of_environment()?, Flags::split(options)?].concat())
}

/// Returns false if the module's target is not supported.
unsafe extern "C" fn run_pass(raw: LLVMModuleRef, options: *const Text, count: usize, stage: Stage) -> bool {
    // SAFETY: the shim lends the module and the texts for this call.
    let (module, options) = unsafe { borrow(raw, options, count) };
    let is_supported = target::is_supported(&target::triple_of(&module));
    // New code always starts as a new function, so a module without one is as it was.
    let last = module.get_last_function();
    let failure = match catch_unwind(AssertUnwindSafe(|| optimize(&module, &options, stage))) {
        Ok(Ok(())) => return is_supported,
        Ok(Err(error)) => error.to_string(),
        Err(_) if module.get_last_function() == last => {
            tell("conure: warning: the module is left alone after an internal error; --debug shows it\n");
            return is_supported;
        }
        Err(_) => "an internal error left the module half rewritten; --debug shows it".to_owned(),
    };
    // SAFETY: the module is alive, and the text outlives the call.
    unsafe { conure_error(raw, failure.as_str().into()) };
    is_supported
}

unsafe extern "C" fn hide_finished(raw: LLVMModuleRef, is_hidden: bool) {
    // SAFETY: the shim lends the module for this call, and it is not dropped.
    conure_codegen_llvm::hide_finished(&ManuallyDrop::new(unsafe { Module::new(raw) }), is_hidden);
}

fn optimize(module: &Module, options: &str, stage: Stage) -> Result<(), Box<dyn Error>> {
    static SET_UP: Once = Once::new();
    let flags = flags(options)?;
    SET_UP.call_once(|| flags.set_up_process());
    let report = crate::optimize_loops(module, &Options { stage, ..flags.options() })?;
    tell(&flags.publish(&report)?);
    report.remarks.iter().chain(&report.single_loops).for_each(|remark| pass_on(module, remark));
    Ok(())
}

/// Warnings bypass the host's diagnostics, where `-Werror` would turn them into a broken build.
fn tell(text: &str) {
    _ = std::io::stderr().write_all(text.as_bytes());
}

/// Hands a remark to the host, for `-Rpass` and optimization records.
fn pass_on(module: &Module, remark: &Remark) {
    let (file, line, column) = remark.location.as_ref().map_or(("", 0, 0), |at| (&*at.file, at.line, at.column));
    let message = Remark { location: None, ..remark.clone() }.to_string();
    let (function, is_optimized) = (remark.function.as_str(), matches!(remark.verdict, Verdict::Optimized(_)));
    // SAFETY: the module is alive, and the texts outlive the call.
    unsafe {
        conure_remark(
            module.as_mut_ptr(),
            function.into(),
            file.into(),
            line,
            column,
            is_optimized,
            message.as_str().into(),
        );
    }
}
