//! The little in which kernels for PTX and for SPIR-V differ, and LLVM's tools that compile them.
//!
//! The tools run as processes of their own, so that a fault in a device's back end cannot end the build.

use crate::ffi::{Builder, Value};
use crate::lower::error::{LowerError, Result};
use conure_scop_model::op::Cast;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// LLVM's numbers for calling conventions.
const PTX_KERNEL: u32 = 71;
const SPIR_FUNCTION: u32 = 75;
const SPIR_KERNEL: u32 = 76;
/// Has a barrier of OpenCL order both the block's memory and the device's.
const BOTH_MEMORIES: u32 = 3;

#[derive(Clone, Copy)]
pub(super) enum Dialect {
    Ptx,
    Spirv,
}

/// Calls a built-in function of OpenCL by its mangled name.
fn built_in(b: &Builder, name: &str, result: crate::ffi::Ty, argument: u32) -> Value {
    let callee = b.library_function(name, result.function_returning(&[b.int(32)], false));
    ["convergent", "nounwind"].into_iter().for_each(|attribute| b.add_attribute(callee, attribute));
    b.call(callee, &[b.i32(argument)]).with_convention(SPIR_FUNCTION)
}

impl Dialect {
    pub fn triple(self) -> &'static str {
        match self {
            Dialect::Ptx => "nvptx64-nvidia-cuda",
            Dialect::Spirv => "spirv64v1.2-unknown-unknown",
        }
    }

    /// Makes a function a kernel, for blocks of so many threads.
    pub fn mark_kernel(self, b: &Builder, function: Value, threads: u32) {
        function.export();
        match self {
            Dialect::Ptx => {
                b.add_string_attribute(function.with_convention(PTX_KERNEL), "nvvm.maxntid", &threads.to_string());
                // Or else the assembler spills accumulators to make room for another block.
                b.add_string_attribute(function, "nvvm.minctasm", "1");
            }
            Dialect::Spirv => _ = function.with_convention(SPIR_KERNEL),
        }
    }

    /// The numbers of the block and of the thread in it, in 32 bits.
    pub fn position(self, b: &Builder) -> [Value; 2] {
        match self {
            Dialect::Ptx => ["ctaid", "tid"].map(|name| b.intrinsic(&format!("nvvm.read.ptx.sreg.{name}.x"), &[], &[])),
            Dialect::Spirv => ["_Z12get_group_idj", "_Z12get_local_idj"]
                .map(|name| b.cast(Cast::Trunc, built_in(b, name, b.int(64), 0), b.int(32))),
        }
    }

    pub fn barrier(self, b: &Builder) {
        match self {
            Dialect::Ptx => b.intrinsic("nvvm.barrier.cta.sync.aligned.all", &[], &[b.i32(0)]),
            Dialect::Spirv => built_in(b, "_Z7barrierj", b.void(), BOTH_MEMORIES),
        };
    }

    /// PTX is for the oldest processor that today's drivers serve. SPIR-V lacks the odd integers that LLVM's optimizer would make,
    /// and its driver optimizes it anyway.
    pub fn compile(self, bitcode: &[u8]) -> Result<Vec<u8>> {
        match self {
            Dialect::Ptx => tool("llc", &["-O3", "-mcpu=sm_60"], &tool("opt", &["-O3", "-mcpu=sm_60"], bitcode)?),
            Dialect::Spirv => {
                tool("llc", &["-O0", "-filetype=obj"], &tool("opt", &["-passes=sroa,early-cse,adce"], bitcode)?)
            }
        }
    }
}

/// Both tools read all their input before they write.
fn tool(name: &str, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
    let path = Path::new(env!("CONURE_LLVM_BIN")).join(name);
    let run = || {
        let mut child = Command::new(&path)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        child.stdin.take().expect("the input is piped").write_all(input)?;
        child.wait_with_output()
    };
    let complaint = match run() {
        Ok(output) if output.status.success() => return Ok(output.stdout),
        Ok(output) => String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default().to_owned(),
        Err(error) => error.to_string(),
    };
    Err(LowerError::Kernels(format!("{}: {complaint}", path.display())))
}
