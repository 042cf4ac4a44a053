//! `conure calc`: a calculator for integer sets and maps.

mod evaluate;
mod functions;
#[cfg(test)]
mod tests;
mod tokens;
mod value;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use evaluate::Calculator;
use tokens::{Fault, is_unfinished};

#[derive(clap::Args)]
pub struct Arguments {
    /// The script to run [default: standard input]
    script: Option<PathBuf>,
    /// The most steps of work for one statement
    #[arg(long, value_name = "STEPS", default_value_t = 1_000_000_000)]
    budget: u64,
}

/// Why a run ended early.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{name}: {cause}")]
    Input { name: String, cause: io::Error },
    #[error("{name}:{fault}")]
    Script { name: String, fault: Fault },
    #[error(transparent)]
    Output(#[from] io::Error),
    #[error(transparent)]
    Terminal(#[from] ReadlineError),
}

/// Runs a script up to its first error, or converses on a terminal.
pub fn run(arguments: &Arguments) -> Result<(), Error> {
    let mut calculator = Calculator::new(arguments.budget);
    let (name, text) = match &arguments.script {
        Some(path) => (path.display().to_string(), std::fs::read_to_string(path)),
        None if io::stdin().is_terminal() => return converse(calculator),
        None => ("<stdin>".to_owned(), io::read_to_string(io::stdin())),
    };
    match text {
        Ok(text) => print_all(&mut calculator, &text)?.map_or(Ok(()), |fault| Err(Error::Script { name, fault })),
        Err(cause) => Err(Error::Input { name, cause }),
    }
}

/// Prints the value of each statement, and returns the fault that ends them, if any.
fn print_all(calculator: &mut Calculator, text: &str) -> io::Result<Option<Fault>> {
    for result in calculator.statements(text) {
        match result {
            Ok(Some(value)) => writeln!(io::stdout(), "{}", value.to_string().trim_end())?,
            Ok(None) => {}
            Err(fault) => return Ok(Some(fault)),
        }
    }
    Ok(None)
}

fn converse(mut calculator: Calculator) -> Result<(), Error> {
    let (mut editor, mut text) = (DefaultEditor::new()?, String::new());
    loop {
        match editor.readline(if text.is_empty() { "> " } else { ". " }) {
            Ok(line) => text += &(line + "\n"),
            Err(ReadlineError::Interrupted) => text.clear(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(other) => return Err(other.into()),
        }
        if !is_unfinished(&text) {
            editor.add_history_entry(text.trim_end())?;
            if let Some(fault) = print_all(&mut calculator, &std::mem::take(&mut text))? {
                eprintln!("error: {fault}");
            }
        }
    }
}
