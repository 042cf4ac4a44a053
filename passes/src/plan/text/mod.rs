//! The text of a plan: a step per line, and a block in braces for each plan inside. `docs/plans.md` describes it.

mod expression;
mod parse;
mod print;

pub use parse::ParseError;
pub(crate) use parse::{parse_bounds, parse_lines};
pub(crate) use print::print_bounds;

use super::step::TilePurpose;

/// The word that starts a loop over tiles.
const PURPOSES: [(&str, TilePurpose); 4] = [
    ("strip", TilePurpose::Plain),
    ("tile", TilePurpose::Cache),
    ("time-tile", TilePurpose::Time),
    ("fuse", TilePurpose::Fusion),
];

/// The letters in the names of labels, which count `a` to `z`, then `aa`.
const LETTERS: u32 = 26;
