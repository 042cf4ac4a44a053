//! isl's notation, read by `FromStr` and written by `Display`.
//!
//! ```text
//! [n] -> { S[i, j = 2i] -> A[floor(i/4), i mod 4] : 0 <= i < n and (exists k : i = 3k or i != n - 1); T[] -> A[0, 0] }
//! ```
//!
//! | Part | Forms |
//! |---|---|
//! | parameters | `[m, n] ->`; one may be given a value or a range, as in `[n = 2] ->` |
//! | tuple | `[..]`, `S[..]`, `[S[..] -> T[..]]`; an entry is a new name, `*`, an expression, `name = expression` or a range `low:high` |
//! | expression | `+`, `-`, `2i`, `2*i`, `i/2`, `2^32`, `mod`, `%`, `//`, `floor(..)`, `ceil(..)`, `floord(a, b)`, `ceild(a, b)`, `min(..)`, `max(..)`, `(condition ? a : b)`, `(a : condition; b : condition)` |
//! | comparison | chains of `<`, `<=`, `=`, `!=`, `>=`, `>` between lists, as in `0 <= i, j < n`; `<<`, `<<=`, `>>=` and `>>` compare two lists lexicographically |
//! | formula | `and`, `or`, `not`, `implies`, `true`, `false`, `exists a, b = floor(i/2) : ..`; also `&&`, `\|\|`, `!` |
//!
//! `mod`, `%` and `//` bind more tightly than a coefficient, so `2i mod 5` is `2 * (i mod 5)`. A sign belongs to the number
//! after it: `-7 mod 4` is 1, but `-i mod 4` is `-(i mod 4)`.
//!
//! Text that isl reads means the same here, or is refused. Refused are `NaN`, rational sets, pieces that overlap, and
//! `<`, `>` and `!=` between values whose difference may be a fraction, where isl reads `i/2 < j` as `i/2 + 1 <= j`.
//! The exception is `min` and `max` of such values, which here have their mathematical meaning, while isl loses points.
//!
//! `#` starts a comment. Keywords, in any case, are no names. Text past one of this module's limits is refused
//! with [`Error::Limit`], and so is an operation whose result would be.

mod formula;
mod lexer;
mod parser;
mod print;

use std::str::FromStr;

use indexmap::IndexMap;

use crate::{
    Aff, Atom, Error, Int, Map, MultiAff, PwAff, PwMultiAff, Result, Set, Tuple, UnionMap, UnionPwAff, UnionPwMultiAff,
    UnionSet,
};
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

/// The expression, unless it is past a limit.
pub(crate) fn check_aff(aff: Aff) -> Result<Aff> {
    let (depth, size) = aff.depth_and_size();
    within(depth, MAX_NESTING, "the depth of nesting")?;
    within(size, MAX_TERMS, "the number of terms")?;
    within(most_digits(&aff), MAX_DIGITS, "the number of digits")?;
    Ok(aff)
}

/// The digits of the largest number in `aff`, or one fewer. It is zero for machine integers.
fn most_digits(aff: &Aff) -> usize {
    let digits = |value: &Int| match value.to_i64() {
        Some(_) => 0,
        None => (value.to_big().bits() as f64 * std::f64::consts::LOG10_2) as usize,
    };
    let term = |(atom, factor): &(Atom, Int)| match atom {
        Atom::Floor(floor) => digits(factor).max(digits(&floor.denominator)).max(most_digits(&floor.numerator)),
        _ => digits(factor),
    };
    aff.terms().iter().map(term).fold(digits(aff.constant_term()), usize::max)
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
    if groups.values().any(|group| group.iter().any(|set| set.tuple().is_params() != group[0].tuple().is_params())) {
        return Err(Error::Invalid("a union cannot hold both a set of parameters and the point `[]`".into()));
    }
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

/// Where a function takes values in a tuple, and which.
type Piece<'a> = (&'a Set, &'a Tuple, &'a [Aff]);

/// A function from pieces that overlap only where they have the same expressions.
fn function(parts: Vec<PwMultiAff>) -> Result<UnionPwMultiAff> {
    let mut by_domain: IndexMap<&Tuple, Vec<Piece>> = IndexMap::new();
    for part in &parts {
        let (known, range) = (by_domain.entry(part.domain_tuple()).or_default(), part.range_tuple());
        // The pieces of one element are disjoint already.
        let before = known.len();
        for (set, values) in part.pieces() {
            for (earlier, ..) in known[..before].iter().filter(|other| (other.1, other.2) != (range, &values[..])) {
                if !set.is_disjoint(earlier)? {
                    return Err(Error::Invalid(format!("the pieces {earlier} and {set} of a function overlap")));
                }
            }
            known.push((set, range, values));
        }
    }
    let regrouped = |part: &PwMultiAff| match part.pieces() {
        [] | [_] => Ok(part.clone()),
        pieces => PwMultiAff::gather(part.domain_tuple(), part.range_tuple(), pieces.iter().cloned().map(Ok)),
    };
    parts.into_iter().collect::<UnionPwMultiAff>().iter().map(regrouped).collect()
}

/// The function as one with a single value.
fn scalar(function: &UnionPwMultiAff) -> Result<UnionPwAff> {
    let only_value = |part: &PwMultiAff| {
        crate::multi_aff::expect_same(&Tuple::anonymous(1), part.range_tuple())?;
        part.at(0)
    };
    function.iter().map(only_value).collect()
}

impl FromStr for UnionPwMultiAff {
    type Err = Error;
    fn from_str(text: &str) -> Result<UnionPwMultiAff> {
        function(Parser::read(text, |parser| parser.braces(Parser::function))?)
    }
}

impl FromStr for PwMultiAff {
    type Err = Error;
    fn from_str(text: &str) -> Result<PwMultiAff> {
        let spaced =
            |part: &PwMultiAff| (Tuple::pair(part.domain_tuple().clone(), part.range_tuple().clone()), part.clone());
        Ok(only(text.parse::<UnionPwMultiAff>()?.iter().map(spaced).collect(), |part| &part.0)?.1)
    }
}

impl FromStr for MultiAff {
    type Err = Error;
    fn from_str(text: &str) -> Result<MultiAff> {
        let function = text.parse::<PwMultiAff>()?.as_multi_aff();
        function.ok_or_else(|| Error::Invalid("the function has a condition or several pieces".into()))
    }
}

impl FromStr for UnionPwAff {
    type Err = Error;
    fn from_str(text: &str) -> Result<UnionPwAff> {
        scalar(&text.parse()?)
    }
}

impl FromStr for PwAff {
    type Err = Error;
    fn from_str(text: &str) -> Result<PwAff> {
        only(text.parse::<UnionPwAff>()?.iter().cloned().collect(), PwAff::tuple)
    }
}

/// Reads isl's `[n] -> { [i] -> [(n - 2i)] }`, or `n - 2i0` as `Display` writes it.
impl FromStr for Aff {
    type Err = Error;
    fn from_str(text: &str) -> Result<Aff> {
        if !text.contains('{') {
            return Parser::read(text, Parser::bare_aff);
        }
        let function: MultiAff = text.parse()?;
        crate::multi_aff::expect_same(&Tuple::anonymous(1), function.range_tuple())?;
        function.at(0).cloned()
    }
}

impl UnionPwAff {
    /// Reads a list of functions, such as `[n] -> [{ S[i] -> [(i)] }, { S[i] -> [(n - i)] }]`.
    pub fn parse_list(text: &str) -> Result<Vec<UnionPwAff>> {
        Parser::read(text, Parser::function_list)?.into_iter().map(|parts| scalar(&function(parts)?)).collect()
    }
}
