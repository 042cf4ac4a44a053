//! The `conure` command.

#![deny(unsafe_code)]

mod calc;
mod cli;

use clap::{Parser, Subcommand};
use std::process::ExitCode;

/// A polyhedral loop optimizer for LLVM IR
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Optimize LLVM IR, as `opt -O3` does and its loop nests beyond that
    Opt(cli::opt::Arguments),
    /// Calculate with integer sets and maps, schedules and loops
    Calc(calc::Arguments),
}

fn main() -> ExitCode {
    let result = match Arguments::parse().command {
        Command::Calc(arguments) => calc::run(&arguments).map_err(|error| error.to_string()),
        Command::Opt(arguments) => cli::opt::run(&arguments),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("conure: error: {message}");
            ExitCode::FAILURE
        }
    }
}
