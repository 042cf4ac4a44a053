//! `conure cargo`: cargo, with the workspace's crates compiled to bitcode that the plugin meets in the linker.
//!
//! Cargo calls rustc through this program, so the user's flags and profile stay as they are. It keeps artifacts apart
//! by the wrapper's path, so the wrapper is a link whose name stands for the plugin and its flags.

use super::compiler::fingerprint;
use super::toolchain::{self, LLVM_VERSION, Tool, major};
use super::unpack::Folder;
use conure::Flags;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

const WRAPPER: &str = "conure-rustc-";

fn flags() -> Result<(Vec<String>, Flags), String> {
    let words = Flags::words_of_environment().map_err(|error| error.to_string())?;
    let flags = Flags::from_words(&words).map_err(|error| error.to_string())?;
    Ok((words, flags))
}

pub fn run(arguments: &[OsString]) -> Result<(), String> {
    let conure = std::env::current_exe().map_err(|error| format!("cannot find the conure command: {error}"))?;
    let wrapper = Folder::open()?.path().join(format!("{WRAPPER}{:016x}", fingerprint((&conure, flags()?.0))));
    if let Err(error) = std::os::unix::fs::symlink(&conure, &wrapper)
        && error.kind() != ErrorKind::AlreadyExists
    {
        return Err(format!("cannot write {}: {error}", wrapper.display()));
    }
    let mut cargo = Command::new("cargo");
    cargo.args(arguments).env("RUSTC_WORKSPACE_WRAPPER", wrapper);
    Err(toolchain::become_command(cargo))
}

/// Whether the program was started by cargo, under the name that [`run`] gave it.
pub fn is_wrapper(program: &OsStr) -> bool {
    Path::new(program).file_name().and_then(OsStr::to_str).is_some_and(|name| name.starts_with(WRAPPER))
}

pub fn wrap_rustc(arguments: &[OsString]) -> Result<(), String> {
    let (rustc, arguments) = arguments.split_first().ok_or("cargo named no compiler")?;
    Err(toolchain::become_command(rustc_command(rustc, arguments)?))
}

/// rustc's command for these arguments.
pub fn rustc_command(rustc: &OsStr, arguments: &[OsString]) -> Result<Command, String> {
    let mut command = Command::new(rustc);
    command.args(arguments);
    let words: Vec<&str> = arguments.iter().filter_map(|word| word.to_str()).collect();
    let values = |flag| values(&words, flag);
    let setting = |name: &str| {
        let of = |setting| str::strip_prefix(setting, name).filter(|rest| rest.is_empty() || rest.starts_with('='));
        values("-C").into_iter().rev().find_map(of).map(|rest| rest.trim_start_matches('='))
    };
    let makes_code = values("--emit").iter().all(|kinds| kinds.split(',').any(|kind| kind.starts_with("link")));
    if !makes_code || !values("--print").is_empty() || !matches!(setting("opt-level"), Some("2" | "3")) {
        let is_script = values("--crate-name").iter().any(|name| name.starts_with("build_script_"));
        if makes_code && values("--crate-type") == ["bin"] && values("--print").is_empty() && !is_script {
            eprintln!("conure: note: nothing is done below opt-level 2; try --release");
        }
        return Ok(command);
    }
    if values("--crate-type").contains(&"staticlib") {
        eprintln!("conure: warning: a static library holds bitcode, which only lld with conure's plugin can link");
    }
    check_llvm(rustc)?;
    // Fat LTO vectorizes before the link, and has no place for the plugin in it.
    if matches!(setting("lto"), Some("" | "fat" | "y" | "yes" | "on" | "true")) {
        command.arg("-Clto=thin");
    }
    let link_argument =
        |flag: &str, path: &Path| [OsStr::new("-Clink-arg="), flag.as_ref(), path.as_ref()].join(OsStr::new(""));
    command.args(["-Clinker-plugin-lto", "--force-warn=linker-messages", "-Clink-arg=-fuse-ld=lld"]);
    // Where rustc links with an lld of its own, that one comes first.
    command.args(Tool::Lld.find().ok().and_then(|lld| Some(link_argument("-B", lld.parent()?))));
    command.arg("-Clink-arg=-Xlinker").arg(link_argument("--load-pass-plugin=", &Folder::open()?.plugin()?));
    if flags()?.1.options().passes.parallel {
        command.arg("-Clink-arg=-lgomp");
    }
    Ok(command)
}

/// The values of a flag of rustc's, whether they are joined to it or follow it.
fn values<'a>(words: &[&'a str], flag: &str) -> Vec<&'a str> {
    let value = |(index, word): (usize, &&'a str)| match word.strip_prefix(flag)? {
        "" => words.get(index + 1).copied(),
        joined if flag.starts_with("--") => joined.strip_prefix('='),
        joined => Some(joined),
    };
    words.iter().enumerate().filter_map(value).collect()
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
