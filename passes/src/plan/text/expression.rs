//! The words of one line of a plan, and the affine expressions among them.

use crate::plan::piece::{MAX_DIMS, counter, tile_end, tile_start};
use conure_polyhedra::{Aff, Constraint};
use std::ops::RangeInclusive;

/// The most parentheses around an expression, and the most words in a line.
const MAX_NESTING: usize = 16;
const MAX_WORDS: usize = 4096;
/// The words that can follow an expression. A number right before one is no factor of it.
#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "by", "as", "times", "vectors", "over", "prefetch", "cold", "independent", "threads", "doacross", "stages",
    "gpu-blocks", "gpu-threads", "barrier",
];

/// What is wrong with a line.
pub(super) type Result<T> = std::result::Result<T, String>;

pub(super) struct Line<'a> {
    /// The words that are left, the next one last.
    words: Vec<&'a str>,
    /// The label of each loop around the line, if it has one.
    labels: &'a [Option<String>],
}

fn is_name_part(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// The length of the word that `text` starts with: a number, a name, or a sign.
fn word_length(text: &str, first: char) -> usize {
    let run = |test: fn(char) -> bool| text.find(|letter| !test(letter)).unwrap_or(text.len());
    match ["time-tile", "register-tile", "gpu-blocks", "gpu-threads", ">=", "<="]
        .into_iter()
        .find(|word| text.starts_with(word))
    {
        Some(word) => word.len(),
        None if first.is_ascii_digit() => run(|letter| letter.is_ascii_digit()),
        None if is_name_part(first) => run(is_name_part),
        None => first.len_utf8(),
    }
}

impl<'a> Line<'a> {
    pub fn new(mut text: &'a str, labels: &'a [Option<String>]) -> Result<Line<'a>> {
        let mut words = Vec::new();
        while let Some(first) = text.trim_start().chars().next() {
            let (word, rest) = text.trim_start().split_at(word_length(text.trim_start(), first));
            words.push(word);
            text = rest;
            if words.len() > MAX_WORDS {
                return Err(format!("a line may have {MAX_WORDS} words"));
            }
        }
        words.reverse();
        Ok(Line { words, labels })
    }

    pub fn peek(&self, ahead: usize) -> Option<&'a str> {
        self.words.iter().rev().nth(ahead).copied()
    }

    /// Takes the next word, if it is this one.
    pub fn accept(&mut self, word: &str) -> bool {
        self.words.pop_if(|next| *next == word).is_some()
    }

    /// The complaint that the next word is not what was `wanted`.
    pub fn expected<T>(&self, wanted: &str) -> Result<T> {
        Err(match self.peek(0) {
            Some(found) => format!("expected {wanted}, and found `{}`", found.escape_debug()),
            None => format!("expected {wanted} at the end"),
        })
    }

    pub fn expect(&mut self, word: &str) -> Result<()> {
        if self.accept(word) { Ok(()) } else { self.expected(&format!("`{word}`")) }
    }

    pub fn end(&self) -> Result<()> {
        if self.words.is_empty() { Ok(()) } else { self.expected("the end of the line") }
    }

    /// Takes the next word, if `read` makes something of it.
    pub fn word<T>(&mut self, wanted: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        let Some(value) = self.peek(0).and_then(read) else { return self.expected(wanted) };
        self.words.pop();
        Ok(value)
    }

    pub fn name(&mut self, wanted: &str) -> Result<&'a str> {
        self.word(wanted, |word| {
            word.starts_with(|first: char| is_name_part(first) && !first.is_ascii_digit()).then_some(word)
        })
    }

    pub fn number(&mut self, range: RangeInclusive<u32>) -> Result<u32> {
        let wanted = format!("a number from {} to {}", range.start(), range.end());
        self.word(&wanted, |word| word.parse().ok().filter(|number| range.contains(number)))
    }

    pub fn dim(&mut self) -> Result<usize> {
        self.word("a dimension, such as `i0`", dim_named)
    }

    /// One or more items, with commas between them.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.accept(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of them, in brackets.
    pub fn bracketed<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("[")?;
        let items = if self.peek(0) == Some("]") { Vec::new() } else { self.list(item)? };
        self.expect("]").map(|()| items)
    }

    pub fn constraint(&mut self) -> Result<Constraint> {
        let left = self.expression()?;
        let relation = self.word("a comparison", |word| ["<", "<=", "=", ">=", ">"].contains(&word).then_some(word))?;
        let right = self.expression()?;
        Ok(match relation {
            "<" => left.less_than(right),
            "<=" => left.at_most(right),
            "=" => left.equals(right),
            ">=" => left.at_least(right),
            _ => left.greater_than(right),
        })
    }

    pub fn expression(&mut self) -> Result<Aff> {
        self.sum(0)
    }

    fn sum(&mut self, nesting: usize) -> Result<Aff> {
        if nesting > MAX_NESTING {
            return Err(format!("an expression may nest {MAX_NESTING} deep"));
        }
        let mut sum = if self.accept("-") { -self.term(nesting)? } else { self.term(nesting)? };
        loop {
            if self.accept("+") {
                sum = sum + self.term(nesting)?;
            } else if self.accept("-") {
                sum = sum - self.term(nesting)?;
            } else {
                return Ok(sum);
            }
        }
    }

    /// An atom, a number or their product, perhaps with one quotient or remainder.
    fn term(&mut self, nesting: usize) -> Result<Aff> {
        let term = if self.peek(0).is_some_and(|word| word.starts_with(|first: char| first.is_ascii_digit())) {
            let factor: i64 = self.word("a number of 63 bits", |word| word.parse().ok())?;
            let is_atom =
                |word: &str| word.starts_with(|first| is_name_part(first) || first == '(') && !KEYWORDS.contains(&word);
            let has_atom = self.accept("*") || self.peek(0).is_some_and(is_atom);
            if has_atom { self.atom(nesting)? * factor } else { Aff::constant(factor) }
        } else {
            self.atom(nesting)?
        };
        if self.accept("/") {
            Ok(term.floor_div(self.number(1..=u32::MAX)?))
        } else if self.accept("%") {
            Ok(term.modulo(self.number(1..=u32::MAX)?))
        } else {
            Ok(term)
        }
    }

    fn atom(&mut self, nesting: usize) -> Result<Aff> {
        // A quotient is always rounded down, so the word only says so.
        if self.accept("floor") || self.peek(0) == Some("(") {
            self.expect("(")?;
            let inner = self.sum(nesting + 1)?;
            return self.expect(")").map(|()| inner);
        }
        let name = self.name("a dimension, a parameter or a loop's label")?;
        let Some(depth) = self.labels.iter().rposition(|label| label.as_deref() == Some(name)) else {
            return match dim_named(name) {
                Some(dim) => Ok(Aff::dim(dim)),
                None if name.starts_with('_') => Err(format!("`{name}` is no parameter")),
                None => Ok(Aff::param(name)),
            };
        };
        if !self.accept(".") {
            return Ok(counter(depth));
        }
        self.word("`start` or `end`", |word| match word {
            "start" => Some(tile_start(depth)),
            "end" => Some(tile_end(depth)),
            _ => None,
        })
    }
}

fn dim_named(name: &str) -> Option<usize> {
    name.strip_prefix('i')?.parse().ok().filter(|&dim| dim < MAX_DIMS)
}
