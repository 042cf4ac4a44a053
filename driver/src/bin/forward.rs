//! `conure-cc`, `conure-cxx` and `conure-fc`, for build systems that take a compiler's name as one word.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

/// Becomes the `conure` that lies beside this program.
pub fn to(subcommand: &str) -> ExitCode {
    let conure = std::env::current_exe().unwrap_or_default().with_file_name("conure");
    let error = Command::new(&conure).arg(subcommand).args(std::env::args_os().skip(1)).exec();
    eprintln!("conure: error: cannot run {}: {error}", conure.display());
    ExitCode::FAILURE
}
