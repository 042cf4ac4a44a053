//! Cutting a script into tokens. A set or a map is one token, which the library parses.

use std::fmt::Display;

/// An error, and where in the script it is.
#[derive(Debug, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct Fault {
    line: usize,
    column: usize,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Name,
    Number,
    Literal,
    /// A literal whose closing brace is missing.
    OpenLiteral,
    /// A name in double quotes, with them.
    Quoted,
    /// `[0]`, which picks from a list.
    Index,
    Symbol,
    /// A semicolon, or a line break outside parentheses.
    Separator,
    End,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    /// All of the script before it.
    before: &'a str,
}

impl Token<'_> {
    pub fn fault(&self, message: impl Display) -> Fault {
        self.fault_within(1, 1, message)
    }

    /// A fault at a line and a column of the token's own text.
    pub fn fault_within(&self, line: usize, column: usize, message: impl Display) -> Fault {
        let before = self.before.replace("\r\n", "\n").replace('\r', "\n");
        let indent = if line == 1 { before.chars().rev().take_while(|&c| c != '\n').count() } else { 0 };
        Fault { line: before.matches('\n').count() + line, column: indent + column, message: message.to_string() }
    }
}

/// Each comes before those that it starts with.
const LONG_SYMBOLS: [&str; 11] = [":=", "<=", ">=", "<<=", "<<", ">>=", ">>", "^+", "->*", "->-", "->"];

/// The tokens of a script, the last of which is [`Kind::End`].
pub fn tokens(script: &str) -> Vec<Token<'_>> {
    let script = script.trim_start_matches('\u{feff}');
    let (mut tokens, mut start, mut open) = (Vec::new(), 0, 0usize);
    while let Some(first) = script[start..].chars().next() {
        let rest = &script[start..];
        let span = |goes_on: fn(char) -> bool| rest.find(|c| !goes_on(c)).unwrap_or(rest.len());
        let (kind, length) = match first {
            '#' => (None, span(|c| c != '\n' && c != '\r')),
            ';' => (Some(Kind::Separator), 1),
            '\n' | '\r' if open == 0 => (Some(Kind::Separator), 1),
            '[' if let Some(length) = index_length(rest) => (Some(Kind::Index), length),
            '"' if let Some(length) = quoted_length(rest) => (Some(Kind::Quoted), length),
            '[' | '{' => literal_length(rest)
                .map_or((Some(Kind::OpenLiteral), rest.len()), |length| (Some(Kind::Literal), length)),
            '0'..='9' => (Some(Kind::Number), span(|c| c.is_ascii_digit())),
            _ if first.is_whitespace() => (None, first.len_utf8()),
            _ if first.is_alphabetic() || first == '_' => (Some(Kind::Name), span(|c| c.is_alphanumeric() || c == '_')),
            _ => {
                let long = LONG_SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol));
                open = if first == ')' { open.saturating_sub(1) } else { open + usize::from(first == '(') };
                (Some(Kind::Symbol), long.map_or(first.len_utf8(), str::len))
            }
        };
        tokens.extend(kind.map(|kind| Token { kind, text: &rest[..length], before: &script[..start] }));
        start += length;
    }
    tokens.push(Token { kind: Kind::End, text: "", before: script });
    tokens
}

fn index_length(text: &str) -> Option<usize> {
    let digits = text[1..].find(|c: char| !c.is_ascii_digit())?;
    (digits > 0 && text[1 + digits..].starts_with(']')).then_some(digits + 2)
}

fn quoted_length(text: &str) -> Option<usize> {
    let inside = text[1..].find(['"', '\n', '\r'])?;
    text[1 + inside..].starts_with('"').then_some(inside + 2)
}

/// Up to the brace that closes the first. Braces nest in schedule trees.
fn literal_length(text: &str) -> Option<usize> {
    let mut open = 0usize;
    let closes = |c| {
        open = if c == '}' { open.saturating_sub(1) } else { open + usize::from(c == '{') };
        c == '}' && open == 0
    };
    text.find(closes).map(|at| at + 1)
}

/// Whether a brace or a parenthesis is still open.
pub fn is_unfinished(script: &str) -> bool {
    let tokens = tokens(script);
    let count = |text| tokens.iter().filter(|token| token.text == text).count();
    count("(") > count(")") || tokens.iter().any(|token| token.kind == Kind::OpenLiteral)
}
