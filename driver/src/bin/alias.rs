//! LLVM's own tools under other names. CMake takes the `conure-` in `conure-cc` for the prefix of a toolchain, and looks
//! for some tools under that prefix alone.

#[path = "../cli/toolchain.rs"]
#[allow(dead_code, reason = "the `conure` command uses the rest")]
mod toolchain;

use std::process::ExitCode;
pub use toolchain::Tool;

/// Becomes `tool`.
pub fn of(tool: Tool) -> ExitCode {
    let error = match tool.command() {
        Ok(mut command) => {
            command.args(std::env::args_os().skip(1));
            toolchain::become_command(command)
        }
        Err(missing) => missing,
    };
    eprintln!("conure: error: {error}");
    ExitCode::FAILURE
}
