//! The calculator is part of the command, which needs LLVM, so its sources are compiled here again.

#[path = "../../driver/src/calc/evaluate.rs"]
mod evaluate;
#[path = "../../driver/src/calc/functions/mod.rs"]
mod functions;
#[path = "../../driver/src/calc/tokens.rs"]
mod tokens;
#[path = "../../driver/src/calc/value.rs"]
mod value;

use conure_polyhedra::budget;

/// No script panics, and one that runs to its end has no bracket left open.
pub fn calculator(bytes: &[u8]) -> bool {
    let script = String::from_utf8_lossy(bytes);
    let mut calculator = evaluate::Calculator::new(crate::BUDGET);
    let printed: Result<Vec<_>, _> = budget::with(crate::BUDGET, || {
        calculator.statements(&script).map(|result| result.map(|value| value.map(|value| value.to_string()))).collect()
    });
    assert!(printed.is_err() || !tokens::is_unfinished(&script));
    printed.is_ok()
}
