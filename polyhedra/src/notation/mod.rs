//! isl's notation, read by `FromStr` and written by `Display`.
//!
//! ```text
//! [n] -> { S[i, j = 2i] -> A[floor(i/4), i mod 4] : 0 <= i < n and (exists k : i = 3k or i != n - 1); T[] -> A[0, 0] }
//! ```
//!
//! | Part | Forms |
//! |---|---|
//! | tuple | `[..]`, `S[..]`, `[S[..] -> T[..]]`; an entry is a new name, an expression, `name = expression` or a range `low:high` |
//! | expression | `+`, `-`, `2i`, `2*i`, `i/2`, `mod`, `%`, `//`, `floor(..)`, `ceil(..)`, `floord(a, b)`, `ceild(a, b)`, `min(..)`, `max(..)`, `(condition ? a : b)` |
//! | comparison | chains of `<`, `<=`, `=`, `!=`, `>=`, `>` between lists, as in `0 <= i, j < n` |
//! | formula | `and`, `or`, `not`, `implies`, `true`, `false`, `exists a, b = floor(i/2) : ..`; also `&&`, `\|\|`, `!` |
//!
//! `#` starts a comment. Keywords, in any case, are no names. Text past one of this module's limits is refused
//! with [`Error::Limit`], and so is an operation whose result would be.

mod formula;
mod lexer;
mod parser;
mod print;

use std::str::FromStr;

use indexmap::IndexMap;

use crate::{Error, Map, PwAff, Result, Set, Tuple, UnionMap, UnionPwAff, UnionSet};
use parser::Parser;

/// The deepest nesting of parentheses, tuples and operators.
pub const MAX_NESTING: usize = 64;
/// The most parameters, dimensions and existential variables of one element, together.
pub const MAX_VARIABLES: usize = 1000;
/// The most disjuncts that one formula may multiply out to.
pub const MAX_DISJUNCTS: usize = 10_000;
/// The most constraints that one formula may multiply out to, over all its disjuncts.
pub const MAX_CONSTRAINTS: usize = 200_000;
/// The most constraints in one disjunct.
pub const MAX_CONJUNCTS: usize = 10_000;
/// The most terms in a product or quotient, counting those inside floors. Each `mod` doubles them.
pub const MAX_TERMS: usize = 10_000;
/// The most digits in a number.
pub const MAX_DIGITS: usize = 10_000;

pub(crate) fn within(count: usize, limit: usize, what: &'static str) -> Result<()> {
    if count <= limit { Ok(()) } else { Err(Error::Limit { what, limit }) }
}

/// The one part of a union.
fn only<T>(parts: Vec<T>, tuple: impl Fn(&T) -> &Tuple) -> Result<T> {
    if let [first, second, ..] = &parts[..] {
        return Err(Error::mismatch(tuple(first), tuple(second)));
    }
    parts.into_iter().next().ok_or_else(|| Error::Invalid("`{ }` has no tuple, so it can only be a union".into()))
}

/// One set for each tuple.
fn grouped(elements: Vec<Set>) -> Result<Vec<Set>> {
    let mut groups: IndexMap<Tuple, Vec<Set>> = IndexMap::new();
    elements.into_iter().for_each(|set| groups.entry(set.tuple().clone()).or_default().push(set));
    groups.values().filter_map(|group| Set::concatenate(group)).map(Set::within_limits).collect()
}

fn sets(text: &str) -> Result<Vec<Set>> {
    Parser::read(text, |parser| parser.braces(Parser::set)).and_then(grouped)
}

fn maps(text: &str) -> Result<Vec<Map>> {
    Ok(grouped(Parser::read(text, |parser| parser.braces(Parser::pairs))?)?.into_iter().map(Map::of_pairs).collect())
}

impl FromStr for Set {
    type Err = Error;
    fn from_str(text: &str) -> Result<Set> {
        only(sets(text)?, Set::tuple)
    }
}

impl FromStr for Map {
    type Err = Error;
    fn from_str(text: &str) -> Result<Map> {
        only(maps(text)?, |map| map.as_set().tuple())
    }
}

impl FromStr for UnionSet {
    type Err = Error;
    fn from_str(text: &str) -> Result<UnionSet> {
        let mut union = UnionSet::new();
        sets(text)?.into_iter().try_for_each(|set| union.insert(set))?;
        Ok(union)
    }
}

impl FromStr for UnionMap {
    type Err = Error;
    fn from_str(text: &str) -> Result<UnionMap> {
        let mut union = UnionMap::new();
        maps(text)?.into_iter().try_for_each(|map| union.insert(map))?;
        Ok(union)
    }
}

/// A function from pieces that overlap only where they have the same expression.
fn function(parts: Vec<PwAff>) -> Result<UnionPwAff> {
    let union: UnionPwAff = parts.into_iter().collect();
    for pieces in union.iter().map(PwAff::pieces) {
        for (index, (set, aff)) in pieces.iter().enumerate() {
            for (earlier, _) in pieces[..index].iter().filter(|(_, other)| other != aff) {
                if !set.is_disjoint(earlier)? {
                    return Err(Error::Invalid(format!("the pieces {earlier} and {set} of a function overlap")));
                }
            }
        }
    }
    union.iter().map(|part| if part.pieces().len() > 1 { part.regrouped() } else { Ok(part.clone()) }).collect()
}

impl FromStr for UnionPwAff {
    type Err = Error;
    fn from_str(text: &str) -> Result<UnionPwAff> {
        function(Parser::read(text, |parser| parser.braces(Parser::function))?)
    }
}

impl FromStr for PwAff {
    type Err = Error;
    fn from_str(text: &str) -> Result<PwAff> {
        only(text.parse::<UnionPwAff>()?.iter().cloned().collect(), PwAff::tuple)
    }
}

impl UnionPwAff {
    /// Reads a list of functions, such as `[n] -> [{ S[i] -> [(i)] }, { S[i] -> [(n - i)] }]`.
    pub fn parse_list(text: &str) -> Result<Vec<UnionPwAff>> {
        Parser::read(text, Parser::function_list)?.into_iter().map(function).collect()
    }
}
