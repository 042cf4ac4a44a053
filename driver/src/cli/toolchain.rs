//! The tools of the LLVM that conure was built with.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub const LLVM_VERSION: &str = env!("CONURE_LLVM_VERSION");

pub fn major(version: &str) -> &str {
    version.split('.').next().unwrap_or(version)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Clang,
    ClangCxx,
    Flang,
    Lld,
    Ar,
    Objcopy,
    #[allow(dead_code, reason = "only its alias runs it")]
    Ranlib,
    #[allow(dead_code, reason = "only its alias runs it")]
    ScanDeps,
}

impl Tool {
    /// Its name, and that of its Debian package, both without the version.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Tool::Clang => ("clang", "clang"),
            Tool::ClangCxx => ("clang++", "clang"),
            Tool::Flang => ("flang", "flang"),
            Tool::Lld => ("ld.lld", "lld"),
            Tool::Ar => ("llvm-ar", "llvm"),
            Tool::Objcopy => ("llvm-objcopy", "llvm"),
            Tool::Ranlib => ("llvm-ranlib", "llvm"),
            Tool::ScanDeps => ("clang-scan-deps", "clang-tools"),
        }
    }

    /// The compiler for a source file, by its extension.
    pub fn for_source(file: &Path) -> Option<Tool> {
        let extension = file.extension()?.to_string_lossy();
        match &*extension.to_lowercase() {
            _ if extension == "c" => Some(Tool::Clang),
            "c" | "cc" | "cp" | "cpp" | "cxx" | "c++" => Some(Tool::ClangCxx),
            "f" | "for" | "f77" | "f90" | "f95" | "f03" | "f08" | "f18" => Some(Tool::Flang),
            _ => None,
        }
    }

    /// Looks in LLVM's own folder, and then on the path for the name with the version.
    pub fn find(self) -> Result<PathBuf, String> {
        let ((name, package), major) = (self.names(), major(LLVM_VERSION));
        let path = std::env::var_os("PATH").unwrap_or_default();
        let on_path = std::env::split_paths(&path).map(|folder| folder.join(format!("{name}-{major}")));
        let mut places = [Path::new(env!("CONURE_LLVM_BIN")).join(name)].into_iter().chain(on_path);
        let missing = || format!("LLVM {major}'s {name} is missing; on Debian, install the package {package}-{major}");
        places.find(|place| place.is_file()).ok_or_else(missing)
    }

    /// Its command, under the name with the version, which its messages then start with.
    pub fn command(self) -> Result<Command, String> {
        let mut command = Command::new(self.find()?);
        command.arg0(format!("{}-{}", self.names().0, major(LLVM_VERSION)));
        Ok(command)
    }
}

/// Becomes the command, which so keeps its exit status, signals and streams. Returns only why that failed.
pub fn become_command(mut command: Command) -> String {
    let error = command.exec();
    format!("cannot run {}: {error}", command.get_program().display())
}

/// Runs the command to its end, and fails with what it said unless it succeeds.
pub fn succeed(command: &mut Command) -> Result<Output, String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot run {program}: {error}"))?;
    let complaint = format!("{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim_end());
    if output.status.success() { Ok(output) } else { Err(complaint) }
}
