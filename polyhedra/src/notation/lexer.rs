//! Text to tokens.

use winnow::Parser;
use winnow::ascii::digit1;
use winnow::combinator::{alt, repeat};
use winnow::token::{one_of, take_till, take_while};

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Number,
    Name,
    /// An operator, a bracket or a keyword, in its one canonical spelling.
    Symbol,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub offset: usize,
}

const KEYWORDS: [&str; 15] = [
    "NaN", "and", "or", "not", "implies", "exists", "true", "false", "mod", "floor", "ceil", "floord", "ceild", "min",
    "max",
];

pub fn keyword(word: &str) -> Option<&'static str> {
    KEYWORDS.into_iter().find(|keyword| keyword.eq_ignore_ascii_case(word))
}

/// Whether isl reads `word` as a name.
pub fn is_portable(word: &str) -> bool {
    let stem = word.trim_end_matches('\'');
    let is_reserved =
        keyword(word).is_some() || ["rat", "infty", "infinity"].iter().any(|own| own.eq_ignore_ascii_case(word));
    stem.starts_with(|c: char| !c.is_ascii_digit())
        && stem.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !is_reserved
}

pub fn syntax_error(text: &str, offset: usize, message: String) -> Error {
    let before = text[..offset].replace("\r\n", "\n").replace('\r', "\n");
    let column = 1 + before.chars().rev().take_while(|&c| c != '\n').count();
    Error::Syntax { line: 1 + before.matches('\n').count(), column, message }
}

fn blanks(input: &mut &str) -> winnow::Result<()> {
    let space = take_while(1.., |c: char| c.is_whitespace() || c == '\u{feff}').void();
    repeat(0.., alt((space, ('#', take_till(0.., ['\n', '\r'])).void()))).parse_next(input)
}

fn token<'a>(input: &mut &'a str) -> winnow::Result<(Kind, &'a str)> {
    let first = one_of(|c: char| c.is_alphabetic() || c == '_');
    let name = (first, take_while(0.., |c: char| c.is_alphanumeric() || c == '_' || c == '\'')).take();
    let synonym = alt((
        alt(("&&", "&", "/\\")).value("and"),
        alt(("||", "|", "\\/")).value("or"),
        "==".value("="),
        "%".value("mod"),
    ));
    let operator = alt((
        alt(("<<=", ">>=", "<<", ">>")),
        "->",
        "<=",
        ">=",
        "!=",
        "//",
        "!".value("not"),
        one_of(|c| "()[]{},;:?+-*/^<=>".contains(c)).take(),
    ));
    alt((
        digit1.map(|digits| (Kind::Number, digits)),
        name.map(|name| keyword(name).map_or((Kind::Name, name), |keyword| (Kind::Symbol, keyword))),
        alt((synonym, operator)).map(|symbol| (Kind::Symbol, symbol)),
    ))
    .parse_next(input)
}

/// The tokens of `text`, the last of which is `End`.
pub fn tokens(text: &str) -> Result<Vec<Token<'_>>> {
    let (mut rest, mut tokens) = (text, Vec::new());
    while blanks(&mut rest).is_ok()
        && let Some(next) = rest.chars().next()
    {
        let offset = text.len() - rest.len();
        let (kind, word) =
            token(&mut rest).map_err(|_| syntax_error(text, offset, format!("unexpected character {next:?}")))?;
        // A keyword before a bracket is the name of a tuple, unless an operand such as `[i/2]` may follow it.
        let is_operator = ["and", "or", "not", "implies", "mod"].contains(&word);
        let is_tuple_name = keyword(word).is_some() && !is_operator && rest.starts_with('[');
        let (kind, word) = if is_tuple_name { (Kind::Name, &text[offset..offset + word.len()]) } else { (kind, word) };
        tokens.push(Token { kind, text: word, offset });
    }
    tokens.push(Token { kind: Kind::End, text: "", offset: text.len() });
    Ok(tokens)
}
