//! The syntax of response and configuration files. It works on bytes, as file names need not be UTF-8.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    /// Either kind of quote groups, and a backslash takes the next byte as it is.
    Gnu,
    /// Only double quotes group, and backslashes are special only in front of one.
    Windows,
    /// As `Gnu`, line by line. A line may be a comment, or end in a backslash to go on.
    Configuration,
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// A file's text without its byte-order mark, and in UTF-8 if the mark says UTF-16. `None` if that is not valid.
pub fn decode(bytes: &[u8]) -> Option<Vec<u8>> {
    let (units, unit): (_, fn([u8; 2]) -> u16) = match bytes {
        [0xff, 0xfe, rest @ ..] => (rest.as_chunks(), u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => (rest.as_chunks(), u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => return Some(rest.to_vec()),
    };
    let (pairs, []) = units else { return None };
    let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
    String::from_utf16(&units).ok().map(String::into_bytes)
}

impl Quoting {
    pub fn split(self, text: &[u8]) -> Vec<OsString> {
        match self {
            Quoting::Gnu => split_gnu(text),
            Quoting::Windows => split_windows(text),
            Quoting::Configuration => logical_lines(text).iter().flat_map(|line| split_gnu(line)).collect(),
        }
    }

    /// The text that [`split`](Self::split) turns into these words.
    pub fn join(self, words: &[OsString]) -> Vec<u8> {
        let mut text = Vec::new();
        for word in words {
            text.push(b'"');
            let word = word.as_bytes();
            for (at, &byte) in word.iter().enumerate() {
                let leads_to_quote = || word[at..].iter().find(|&&next| next != b'\\').is_none_or(|&next| next == b'"');
                if byte == b'"' || (byte == b'\\' && (self != Quoting::Windows || leads_to_quote())) {
                    text.push(b'\\');
                }
                text.push(byte);
            }
            text.extend(b"\"\n");
        }
        text
    }
}

fn split_gnu(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        if quote.is_none() && is_space(byte) {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\\' => word.push(bytes.next().unwrap_or(byte)),
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            _ => word.push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

fn split_windows(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut is_quoted) = (Vec::new(), None::<Vec<u8>>, false);
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        if !is_quoted && is_space(byte) {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\\' => {
                let run = 1 + std::iter::from_fn(|| bytes.next_if_eq(&b'\\')).count();
                let is_halved = bytes.peek() == Some(&b'"');
                word.extend(std::iter::repeat_n(b'\\', if is_halved { run / 2 } else { run }));
                if run % 2 == 1 {
                    word.extend(bytes.next_if_eq(&b'"'));
                }
            }
            b'"' if is_quoted && bytes.next_if_eq(&b'"').is_some() => word.push(byte),
            b'"' => is_quoted = !is_quoted,
            _ => word.push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

/// The lines that are no comments, each with those that continue it.
fn logical_lines(text: &[u8]) -> Vec<Vec<u8>> {
    let (mut lines, mut goes_on) = (Vec::<Vec<u8>>::new(), false);
    for line in text.split(|&byte| byte == b'\n') {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if !goes_on && line.trim_ascii_start().starts_with(b"#") {
            continue;
        }
        let mut whole = if goes_on { lines.pop().unwrap_or_default() } else { Vec::new() };
        goes_on = line.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
        whole.extend(&line[..line.len() - usize::from(goes_on)]);
        lines.push(whole);
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_syntax_has_its_own_quotes() {
        assert_eq!(Quoting::Gnu.split(b"a\\ b 'c \"\\''d\r\n#e \"\""), ["a b", "c \"'d", "#e", ""]);
        assert_eq!(Quoting::Windows.split(br#"a\b 'c "d\\" e\\\"f "g""h""#), [r"a\b", "'c", r"d\", r#"e\"f"#, "g\"h"]);
        assert_eq!(Quoting::Configuration.split(b" # a \\\nb\\\r\nc #d\n'e\nf"), ["bc", "#d", "e", "f"]);
    }

    #[test]
    fn every_short_word_survives_joining_and_splitting() {
        const BYTES: &[u8] = b"a \\\"'#\xff";
        let word = |length, number: usize| {
            let digit = |place| BYTES[number / BYTES.len().pow(place) % BYTES.len()];
            OsString::from_vec((0..length).map(digit).collect())
        };
        let words: Vec<OsString> =
            (0..5).flat_map(|length| (0..BYTES.len().pow(length)).map(move |number| word(length, number))).collect();
        for quoting in [Quoting::Gnu, Quoting::Windows, Quoting::Configuration] {
            assert_eq!(quoting.split(&quoting.join(&words)), words, "{quoting:?}");
        }
    }
}
