//! The `conure` command.

#![deny(unsafe_code)]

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
}

fn main() -> ExitCode {
    let result = match Arguments::parse().command {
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
