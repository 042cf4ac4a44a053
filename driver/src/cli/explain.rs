//! `conure explain`: what happens to each loop nest of a file, and why.

use super::files;
use super::toolchain::Tool;
use inkwell::context::Context;
use std::collections::HashMap;
use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Html,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// C, C++, Fortran or Rust source, or LLVM IR
    file: PathBuf,
    /// What to print
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Flags for the compiler, such as -march=native or -Iinclude
    #[arg(last = true, value_name = "COMPILER FLAGS")]
    compiler_flags: Vec<OsString>,
    #[command(flatten)]
    flags: conure::Flags,
}

/// The command that compiles a source file to unoptimized IR with debug information; none for IR.
fn front_end(file: &Path, flags: &[OsString], scratch: &Path) -> Result<Option<Command>, String> {
    let has = |flag: &str| flags.iter().any(|given| given.to_string_lossy().starts_with(flag));
    let extension = file.extension().unwrap_or_default().to_string_lossy();
    let mut command = match &*extension.to_lowercase() {
        _ if extension == "c" => Tool::Clang.command()?,
        "c" | "cc" | "cp" | "cpp" | "cxx" | "c++" => Tool::ClangCxx.command()?,
        "f" | "for" | "f77" | "f90" | "f95" | "f03" | "f08" | "f18" => {
            let mut flang = Tool::Flang.command()?;
            flang.args([
                "-O3",
                "-g",
                "-emit-llvm",
                "-c",
                "-mllvm",
                "-opt-bisect-limit=0",
                "-mllvm",
                "-opt-bisect-verbose=false",
            ]);
            flang.args(
                (!has("-J") && !has("-module-dir"))
                    .then_some([Path::new("-module-dir"), scratch])
                    .into_iter()
                    .flatten(),
            );
            return Ok(Some(flang));
        }
        "rs" => {
            let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
            rustc.args([
                "-Copt-level=3",
                "-Cdebuginfo=2",
                "-Ccodegen-units=1",
                "-Cno-prepopulate-passes",
                "--emit=llvm-bc",
            ]);
            let text = std::fs::read_to_string(file).unwrap_or_default();
            let is_program = text.lines().any(|line| line.trim_start_matches("pub ").starts_with("fn main("));
            let defaults = [
                ("--edition", "2024"),
                ("--crate-name", "explained"),
                ("--crate-type", if is_program { "bin" } else { "lib" }),
            ];
            rustc.args(defaults.into_iter().filter(|(flag, _)| !has(flag)).flat_map(<[&str; 2]>::from));
            return Ok(Some(rustc));
        }
        _ if flags.is_empty() => return Ok(None),
        _ => return Err(format!("{} is taken to be LLVM IR, for which there are no compiler flags", file.display())),
    };
    command.args(["-O3", "-g", "-emit-llvm", "-c", "-Xclang", "-disable-llvm-passes"]);
    Ok(Some(command))
}

/// Returns the text for standard output.
pub fn run(Arguments { file, format, compiler_flags, flags }: &Arguments) -> Result<String, String> {
    let scratch = tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    let mut input = file.clone();
    if let Some(mut compiler) = front_end(file, compiler_flags, scratch.path())? {
        std::fs::metadata(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        input = scratch.path().join("input.bc");
        let source =
            if file.to_string_lossy().starts_with(['-', '@']) { Path::new(".").join(file) } else { file.clone() };
        let status = compiler.args(compiler_flags).arg(source).arg("-o").arg(&input).status();
        if !status.map_err(|error| format!("cannot run {}: {error}", compiler.get_program().display()))?.success() {
            return Err(format!("{} does not compile; flags for the compiler go after `--`", file.display()));
        }
    }
    flags.set_up_process();
    let (context, mut options) = (Context::create(), flags.options());
    options.record = true;
    let report = conure::optimize(&files::read(&context, &input)?, &options);
    let report = report.map_err(|error| format!("{}: {error}", file.display()))?;
    files::tell(&flags.publish(&report).map_err(|error| error.to_string())?);

    let explanation = report.explanation();
    let mut sources: HashMap<&str, Option<String>> = HashMap::new();
    for name in explanation.nests.iter().filter_map(|nest| Some(&*nest.location.as_ref()?.file)) {
        // Debug information names a file from the folder that it was compiled in, which the IR may lie in or under.
        let places = [PathBuf::from(name)].into_iter().chain(file.ancestors().skip(1).map(|folder| folder.join(name)));
        let read = || places.filter(|place| place.is_file()).find_map(|place| std::fs::read(place).ok());
        sources
            .entry(name)
            .or_insert_with(|| Some(String::from_utf8_lossy(&read()?).trim_start_matches('\u{feff}').to_owned()));
    }
    if sources.is_empty() && !explanation.nests.is_empty() {
        let name = file.display();
        files::tell(&format!(
            "conure: warning: {name} has no debug information; compile it with -g to see source lines\n"
        ));
    }
    let source = |name: &str| sources.get(name)?.as_deref();
    Ok(match format {
        Format::Text => {
            explanation.to_text(&source, std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none())
        }
        Format::Json => explanation.to_json(),
        Format::Html => explanation.to_html(&source),
    })
}
