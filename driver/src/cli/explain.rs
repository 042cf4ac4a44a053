//! `conure explain`: what happens to each loop nest of a file, and why.

use super::toolchain::Tool;
use super::{files, project};
use conure::Explanation;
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
    Sarif,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// C, C++, Fortran or Rust source, or LLVM IR
    #[arg(required_unless_present_any = ["build", "code"])]
    file: Option<PathBuf>,
    /// Compile the files of compile_commands.json in this folder, as it says; or only FILE. Flags come from CONURE_FLAGS
    #[arg(short = 'p', value_name = "BUILD")]
    build: Option<PathBuf>,
    /// Say what a reason's code means, with an example
    #[arg(long, conflicts_with_all = ["file", "build"])]
    code: Option<String>,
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
    let mut command = match Tool::for_source(file) {
        Some(tool @ (Tool::Clang | Tool::ClangCxx)) => tool.command()?,
        Some(_) => {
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
        None if file.extension().is_some_and(|extension| extension == "rs") => {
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

/// Whether the last flag that sets the level of optimization sets one at which conure does nothing.
fn is_idle(flags: &[OsString]) -> bool {
    let level = |flag: &str| {
        ["-O", "-Copt-level=", "opt-level="].iter().find_map(|lead| flag.strip_prefix(lead).map(str::to_owned))
    };
    let last = flags.iter().rev().find_map(|flag| level(flag.to_str()?));
    matches!(last.as_deref(), Some("0" | "1" | "s" | "z" | "g"))
}

/// Returns the text for standard output.
pub fn run(Arguments { file, build, code, format, compiler_flags, flags }: &Arguments) -> Result<String, String> {
    match (code, build, file) {
        (Some(code), ..) => {
            let text = conure::reason(code)
                .ok_or_else(|| format!("no reason has the code `{code}`; docs/reasons.md lists all"))?;
            Ok(format!("{text}\n"))
        }
        (_, Some(build), _) => {
            Ok(render(&project::of_database(build, file.as_deref(), compiler_flags)?, *format, Path::new("")))
        }
        (.., Some(file)) if is_idle(compiler_flags) => {
            Err(format!("{}: conure does nothing below -O2, or when optimizing for size", file.display()))
        }
        (.., file) => of_file(file.as_ref().expect("the command line requires one"), *format, compiler_flags, flags),
    }
}

/// `conure cargo explain`, which takes `--format` first, and then the arguments of `cargo build`.
pub fn run_cargo(words: &[OsString]) -> Result<String, String> {
    #[derive(clap::Parser)]
    #[command(
        name = "conure cargo explain",
        about = "Show what happens to each loop nest of a package and its dependencies"
    )]
    struct Cargo {
        /// What to print
        #[arg(long, value_enum, default_value = "text")]
        format: Format,
        /// Those of `cargo build`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    }
    let Cargo { format, arguments } = clap::Parser::parse_from(words);
    Ok(render(&project::of_package(&arguments)?, format, Path::new("")))
}

fn of_file(file: &Path, format: Format, compiler_flags: &[OsString], flags: &conure::Flags) -> Result<String, String> {
    let (scratch, mut input) = (files::temporary_folder()?, file.to_owned());
    if let Some(mut compiler) = front_end(file, compiler_flags, scratch.path())? {
        std::fs::metadata(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        input = scratch.path().join("input.bc");
        let source =
            if file.to_string_lossy().starts_with(['-', '@']) { Path::new(".").join(file) } else { file.to_owned() };
        compiler.args(Tool::for_source(file).and_then(|tool| super::compiler::naming_flag(tool, flags)));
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
    if explanation.nests.is_empty() && file.extension().is_some_and(|extension| extension == "rs") {
        files::tell(
            "conure: note: a generic or unused function is compiled only where it is used; try `conure cargo explain`\n",
        );
    } else if !explanation.nests.is_empty() && explanation.nests.iter().all(|nest| nest.location.is_none()) {
        let name = file.display();
        files::tell(&format!(
            "conure: warning: {name} has no debug information; compile it with -g to see source lines\n"
        ));
    }
    Ok(render(&explanation, format, file))
}

/// `input` is the file that was explained, if it was one.
fn render(explanation: &Explanation, format: Format, input: &Path) -> String {
    let mut sources: HashMap<&str, Option<String>> = HashMap::new();
    for name in explanation.nests.iter().filter_map(|nest| Some(&*nest.location.as_ref()?.file)) {
        // Debug information names a file from the folder that it was compiled in, which the IR may lie in or under.
        let mut places =
            [PathBuf::from(name)].into_iter().chain(input.ancestors().skip(1).map(|folder| folder.join(name)));
        sources.entry(name).or_insert_with(|| places.find_map(|place| files::read_source(&place)));
    }
    let source = |name: &str| sources.get(name)?.as_deref();
    match format {
        Format::Text => {
            explanation.to_text(&source, std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none())
        }
        Format::Json => explanation.to_json(),
        Format::Html => explanation.to_html(&source),
        Format::Sarif => explanation.to_sarif(),
    }
}
