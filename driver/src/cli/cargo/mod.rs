//! `conure cargo`: cargo, with all crates compiled to bitcode that the plugin meets in lld.
//!
//! Cargo calls rustc through this program, so the user's flags and profile stay as they are. No bitcode is left that
//! plain cargo would not leave: a library's is compiled to objects at once, so whatever links it needs nothing special.
//!
//! Cargo keeps artifacts apart by what `rustc -vV` says, and remembers that for each wrapper's path. So the wrapper is a link whose
//! name stands for the plugin, its flags and its plans, and it adds that name to rustc's version.

mod archive;
mod invocation;

use super::toolchain::{self, LLVM_VERSION, Tool, major, succeed};
use super::unpack::{Folder, fingerprint};
use conure::Flags;
use invocation::{Invocation, Linker};
use std::ffi::{OsStr, OsString};
use std::io::{ErrorKind, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

const WRAPPER: &str = "conure-rustc-";
const WRAPPER_VARIABLE: &str = "RUSTC_WRAPPER";
/// Holds the wrapper that the user had set, which then runs inside conure's.
const INNER_VARIABLE: &str = "CONURE_INNER_WRAPPER";

fn flags() -> Result<Vec<String>, String> {
    let words = Flags::words_of_environment().map_err(|error| error.to_string())?;
    Flags::from_words(&words).map_err(|error| error.to_string())?;
    Ok(words)
}

pub fn run(arguments: &[OsString]) -> Result<(), String> {
    Err(toolchain::become_command(command(arguments)?))
}

/// The command that runs cargo with these arguments.
pub fn command(arguments: &[OsString]) -> Result<Command, String> {
    let conure = std::env::current_exe().map_err(|error| format!("cannot find the conure command: {error}"))?;
    let inner = std::env::var_os(WRAPPER_VARIABLE).filter(|given| !given.is_empty() && !is_wrapper(given));
    let wrapper = Folder::open()?
        .path()
        .join(format!("{WRAPPER}{:016x}", fingerprint((&conure, super::identity::of_environment()?, &inner))));
    if let Err(error) = std::os::unix::fs::symlink(&conure, &wrapper)
        && error.kind() != ErrorKind::AlreadyExists
    {
        return Err(format!("cannot write {}: {error}", wrapper.display()));
    }
    let mut cargo = Command::new("cargo");
    // Cargo runs rustc in the folder of each package.
    let mut words = flags()?;
    if let Some(plans) = Flags::from_words(&words).map_err(|error| error.to_string())?.options().plans {
        let whole = std::path::absolute(&plans).map_err(|error| format!("cannot read {}: {error}", plans.display()))?;
        words.push(format!("--plans={}", whole.display()));
        cargo.env(Flags::VARIABLE, Flags::join(&words).map_err(|it| it.to_string())?);
    }
    cargo.args(arguments).env(WRAPPER_VARIABLE, wrapper).envs(inner.map(|inner| (INNER_VARIABLE, inner)));
    Ok(cargo)
}

/// Whether the program was started by cargo, under the name that [`run`] gave it.
pub fn is_wrapper(program: &OsStr) -> bool {
    Path::new(program).file_name().and_then(OsStr::to_str).is_some_and(|name| name.starts_with(WRAPPER))
}

fn joined(flag: &str, path: &Path) -> OsString {
    [flag.as_ref(), path.as_os_str()].join(OsStr::new(""))
}

/// Ends the process as rustc ended, unless that succeeded. rustc has said why.
fn fail_like(status: ExitStatus) {
    if !status.success() {
        std::process::exit(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1));
    }
}

/// Stands in for rustc, under the name `wrapper`.
pub fn wrap_rustc(wrapper: &OsStr, arguments: &[OsString]) -> Result<(), String> {
    // The wrapper of the workspace, if there is one, stands ahead of rustc.
    let count = arguments.iter().take_while(|word| !word.to_string_lossy().starts_with(['-', '@'])).count();
    let (programs, arguments) = arguments.split_at(count);
    let rustc = programs.last().ok_or("cargo named no compiler")?;
    let plain = || {
        let chain: Vec<OsString> =
            std::env::var_os(INNER_VARIABLE).into_iter().chain(programs.iter().cloned()).collect();
        let mut command = Command::new(&chain[0]);
        command.args(&chain[1..]).args(arguments);
        command
    };
    if arguments == ["-vV"] {
        let version = String::from_utf8_lossy(&succeed(&mut plain())?.stdout).into_owned();
        let said = writeln!(std::io::stdout(), "{version}conure: {:016x}", fingerprint(wrapper));
        return said.map_err(|error| format!("cannot write <stdout>: {error}"));
    }
    let invocation = Invocation::new(arguments);
    if let Some(reason) = invocation.obstacle() {
        if invocation.makes_program() {
            eprintln!("conure: note: nothing is done {reason}");
        }
        return Err(toolchain::become_command(plain()));
    }
    check_llvm(rustc)?;
    let mut command = plain();
    command.args(added_arguments(rustc, &invocation)?);
    let cannot_run = |error| format!("cannot run {}: {error}", rustc.display());
    if invocation.links() {
        let output = command.stdout(Stdio::inherit()).output().map_err(cannot_run)?;
        let said = String::from_utf8_lossy(&output.stderr);
        // The user's own linker may take flags or objects that lld does not.
        if !output.status.success() && said.contains("linking with `") && !said.contains("error: conure: ") {
            eprintln!("conure: note: nothing is done for `{}`, as lld cannot link it", invocation.crate_name());
            return Err(toolchain::become_command(plain()));
        }
        _ = std::io::stderr().write_all(&output.stderr);
        fail_like(output.status);
    } else {
        // Cargo starts on a library's users as soon as rustc says that its metadata is ready.
        fail_like(command.status().map_err(cannot_run)?);
    }
    invocation.archives().iter().try_for_each(|path| archive::compile(path, &lld(rustc)?, &invocation))
}

/// What makes rustc emit bitcode, and link it through the plugin.
fn added_arguments(rustc: &OsStr, invocation: &Invocation) -> Result<Vec<OsString>, String> {
    let mut added = vec![OsString::from("-Clinker-plugin-lto")];
    let parsed = Flags::from_words(&flags()?).map_err(|error| error.to_string())?;
    added.extend(parsed.needs_debug_information().then(|| "-Cdebuginfo=2".into()));
    // Fat LTO vectorizes before the link, and has no place for the plugin in it.
    if invocation.has_fat_lto() {
        added.push("-Clto=thin".into());
    }
    if !invocation.links() {
        return Ok(added);
    }
    // Whatever the flags print is the linker's message. With no flags, those are none of conure's business.
    if !flags()?.is_empty() {
        added.push("--force-warn=linker-messages".into());
    }
    if invocation.linker() == Linker::Driver {
        // Where rustc links with an lld of its own, that one comes first.
        added.push("-Clink-arg=-fuse-ld=lld".into());
        added.extend(lld(rustc)?.parent().map(|folder| joined("-Clink-arg=-B", folder)));
        added.push("-Clink-arg=-Xlinker".into());
    }
    added.push(joined("-Clink-arg=--load-pass-plugin=", &Folder::open()?.plugin()?));
    Ok(added)
}

/// The command that builds a program with rustc alone.
pub fn rustc_command(rustc: &OsStr, arguments: &[OsString]) -> Result<Command, String> {
    let mut command = Command::new(rustc);
    command.args(arguments).args(added_arguments(rustc, &Invocation::new(arguments))?);
    Ok(command)
}

/// LLVM's lld, or else the one that comes with rustc.
fn lld(rustc: &OsStr) -> Result<PathBuf, String> {
    Tool::Lld.find().or_else(|missing| {
        let libraries = succeed(Command::new(rustc).arg("--print=target-libdir"))?.stdout;
        let bundled = Path::new(String::from_utf8_lossy(&libraries).trim_end()).with_file_name("bin/gcc-ld/ld.lld");
        if bundled.is_file() { Ok(bundled) } else { Err(missing) }
    })
}

/// The version of rustc's LLVM, if conure's reads and writes the same bitcode.
pub fn check_llvm(rustc: &OsStr) -> Result<String, String> {
    let output = Command::new(rustc).arg("-vV").output();
    let text = output.map_err(|error| format!("cannot run {}: {error}", rustc.display()))?.stdout;
    let (text, wanted) = (String::from_utf8_lossy(&text), major(LLVM_VERSION));
    let field = |key| text.lines().find_map(|line| line.strip_prefix(key)).unwrap_or("unknown");
    match field("LLVM version: ") {
        version if major(version) == wanted => Ok(version.to_owned()),
        version => Err(format!(
            "rustc {} has LLVM {version}, but conure has LLVM {wanted}; use a toolchain that matches, \
             as in `conure cargo +{} build --release`",
            field("release: "),
            env!("CARGO_PKG_RUST_VERSION"),
        )),
    }
}
