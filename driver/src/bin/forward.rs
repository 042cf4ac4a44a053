//! `conure-cc`, `conure-cxx` and `conure-fc`, for build systems that take a compiler's name as one word.
//!
//! They do not load LLVM, which would take half as long as compiling a small file. They carry no plugin either,
//! so the `conure` beside them unpacks it on first use.

#[path = "../cli"]
#[allow(dead_code, unused_imports, reason = "the `conure` command uses the rest")]
mod cli {
    pub mod compiler;
    pub mod polly;
    pub mod toolchain;
    pub mod unpack;
}

pub use cli::toolchain::Tool;
use cli::toolchain::become_command;
use std::ffi::OsString;
use std::process::{Command, ExitCode};

/// Becomes `tool` with the plugin loaded, as `conure SUBCOMMAND` does.
pub fn to(tool: Tool, subcommand: &str) -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let folder = cli::unpack::Folder::open().ok().filter(|folder| folder.has_plugin());
    let command =
        folder.and_then(|folder| cli::compiler::command_in(&folder, tool, &arguments).ok()).unwrap_or_else(|| {
            let mut conure = Command::new(std::env::current_exe().unwrap_or_default().with_file_name("conure"));
            conure.arg(subcommand).args(&arguments);
            conure
        });
    eprintln!("conure: error: {}", become_command(command));
    ExitCode::FAILURE
}
