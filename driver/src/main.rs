//! The `conure` command.

#![deny(unsafe_code)]

mod calc;
mod cli;
mod disk;
mod markup;
mod protocol;

use clap::{CommandFactory, Parser, Subcommand};
use cli::toolchain::Tool;
use cli::{cargo, compiler, unpack};
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  make CC=\"conure cc\" CFLAGS=\"-O3 -march=native\"
  cmake -B build -DCMAKE_CXX_COMPILER=conure-cxx -DCMAKE_BUILD_TYPE=Release
  conure fc -O3 -Rpass=conure model.f90
  CONURE_FLAGS=--parallel conure cargo run --release
  CONURE_FLAGS=--instrument make -B CC=\"conure cc\" && conure profile -- ./program input
  conure tune --build 'make -B CC=\"conure cc\"' -- ./program input
  conure tune --build 'conure cargo build --release' -- target/release/program
  CONURE_FLAGS=\"--instrument --plans=$PWD/conure.plans\" conure cargo build --release
  conure verify -- target/release/program
  conure explain kernel.c -- -march=native
  conure opt -O3 --remarks kernel.bc -o fast.bc

The compilers and cargo take the flags of `conure opt --help` from CONURE_FLAGS.";

/// A polyhedral loop optimizer for LLVM IR
#[derive(Parser)]
#[command(name = "conure", version, after_help = EXAMPLES, args_override_self = true)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run clang with conure; takes clang's arguments
    Cc,
    /// Run clang++ with conure; takes its arguments
    #[command(name = "c++")]
    Cxx,
    /// Run flang with conure; takes its arguments
    Fc,
    /// Run cargo with conure, as in `conure cargo build --release` or `conure cargo explain`
    Cargo,
    /// Run a program, and rank its loop nests by their time
    Profile(cli::profile::Arguments),
    /// Run a program with both the old and the new loops, and compare what they write
    Verify(cli::verify::Arguments),
    /// Time rival plans for a program's hot nests, and store the fastest
    Tune(cli::tune::Arguments),
    /// Optimize LLVM IR, as `opt -O3` does and its loop nests beyond that
    Opt(Box<cli::opt::Arguments>),
    /// Show on its source lines what happens to each loop nest, and why
    Explain(Box<cli::explain::Arguments>),
    /// Add up files of statistics
    Stats(cli::stats::Arguments),
    /// Calculate with integer sets and maps, schedules and loops
    Calc(calc::Arguments),
    /// Try each compiler on a small loop nest, and say what to install
    Doctor,
    /// Print the path of the pass plugin, for -fpass-plugin= and the like
    Plugin,
    /// Print a hash of conure, its flags and its plans, for ccache and sccache
    Fingerprint,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    Manual { folder: std::path::PathBuf },
}

fn print(bytes: &[u8]) -> Result<(), String> {
    std::io::stdout().write_all(bytes).map_err(|error| format!("cannot write <stdout>: {error}"))
}

fn run(words: &[OsString]) -> Result<(), String> {
    if let [program, rest @ ..] = words
        && cargo::is_wrapper(program)
    {
        return cargo::wrap_rustc(program, rest);
    }
    let (head, rest) = words.split_at(words.len().min(2));
    let for_conure = match head.get(1).and_then(|name| name.to_str()) {
        Some("cc" | "c++" | "fc" | "cargo") => Vec::new(),
        Some("opt") => cli::polly::replace_flags(rest),
        _ => rest.to_vec(),
    };
    match Arguments::parse_from(head.iter().chain(&for_conure)).command {
        Command::Cc => compiler::run(Tool::Clang, rest),
        Command::Cxx => compiler::run(Tool::ClangCxx, rest),
        Command::Fc => compiler::run(Tool::Flang, rest),
        Command::Cargo if rest.first().is_some_and(|first| first == "explain") => {
            print(cli::explain::run_cargo(rest)?.as_bytes())
        }
        Command::Cargo => cargo::run(rest),
        Command::Profile(arguments) => cli::profile::run(&arguments),
        Command::Verify(arguments) => cli::verify::run(&arguments),
        Command::Tune(arguments) => print(cli::tune::run(&arguments)?.as_bytes()),
        Command::Fingerprint => print(format!("{:016x}\n", cli::identity::of_environment()?).as_bytes()),
        Command::Opt(arguments) => cli::opt::run(&arguments),
        Command::Explain(arguments) => print(cli::explain::run(&arguments)?.as_bytes()),
        Command::Stats(arguments) => print(cli::stats::run(&arguments)?.as_bytes()),
        Command::Calc(arguments) => calc::run(&arguments).map_err(|error| error.to_string()),
        Command::Doctor => cli::doctor::run(),
        Command::Plugin => print(&[unpack::Folder::open()?.plugin()?.as_os_str().as_bytes(), b"\n"].concat()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "conure", &mut script);
            print(&script)
        }
        Command::Manual { folder } => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Arguments::command(), &folder))
            .map_err(|error| format!("cannot write into {}: {error}", folder.display())),
    }
}

fn main() -> ExitCode {
    let result = std::panic::catch_unwind(|| run(&std::env::args_os().collect::<Vec<_>>()));
    match result.unwrap_or_else(|_| Err("an internal error, which --debug shows; please report it".into())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            _ = writeln!(std::io::stderr(), "conure: error: {message}");
            ExitCode::FAILURE
        }
    }
}
