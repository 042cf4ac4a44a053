//! `conure opt`: LLVM IR in, LLVM IR out.

use super::files;
use inkwell::context::Context;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// LLVM IR, as text or bitcode; `-` for standard input
    input: PathBuf,
    /// Where to write the result; `-` for standard output
    #[arg(short, value_name = "OUTPUT")]
    output: PathBuf,
    /// The optimization level, which is always 3
    #[arg(short = 'O', value_name = "LEVEL", value_parser = ["3"])]
    _level: Option<String>,
    /// Write text rather than bitcode
    #[arg(short = 'S')]
    as_text: bool,
    #[command(flatten)]
    flags: conure::Flags,
}

pub fn run(Arguments { input, output, as_text, flags, .. }: &Arguments) -> Result<(), String> {
    flags.set_up_process();
    let context = Context::create();
    let module = files::read(&context, input)?;
    let report =
        conure::optimize(&module, &flags.options()).map_err(|error| format!("{}: {error}", input.display()))?;
    files::tell(&flags.publish(&report).map_err(|error| error.to_string())?);
    files::write(&module, *as_text, output)
}
