//! Reads the files from which a compiler takes arguments. One that cannot be read is left for the compiler to report.

use super::quoting::{Quoting, decode};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

pub fn after<'a>(prefix: &str, word: &'a OsStr) -> Option<&'a Path> {
    word.as_bytes().strip_prefix(prefix.as_bytes()).map(|rest| Path::new(OsStr::from_bytes(rest)))
}

/// The words that an argument stands for.
#[derive(Default)]
pub struct Expansion {
    pub words: Vec<OsString>,
    /// Some came from a pipe, where the compiler will not find them again.
    pub is_drained: bool,
    /// The files being read, outermost first.
    open: Vec<PathBuf>,
}

impl Expansion {
    /// An argument, with each `@file` replaced by its words.
    pub fn of(argument: &OsStr, quoting: Quoting) -> Expansion {
        let mut expansion = Expansion::default();
        expansion.add(argument.into(), quoting);
        expansion
    }

    fn add(&mut self, word: OsString, quoting: Quoting) {
        match after("@", &word).and_then(|path| self.enter(path, quoting)) {
            Some(words) => {
                words.into_iter().for_each(|word| self.add(word, quoting));
                self.open.pop();
            }
            None => self.words.push(word),
        }
    }

    /// The words of a configuration file and of those that it includes. A bare name is looked for in `folders`.
    pub fn of_configuration(name: &Path, folders: &[&Path]) -> Option<Vec<OsString>> {
        let mut expansion = Expansion::default();
        expansion.add_configuration(&find(name, Path::new(""), folders)?, folders)?;
        Some(expansion.words)
    }

    fn add_configuration(&mut self, path: &Path, folders: &[&Path]) -> Option<()> {
        let path = std::path::absolute(path).ok().filter(|path| path.is_file())?;
        let here = path.parent()?;
        for word in self.enter(&path, Quoting::Configuration)? {
            let word = with_folder(word.as_bytes(), here);
            if let Some(name) = after("@", &word) {
                self.add_configuration(&here.join(name), folders)?;
            } else if let Some(name) = after("--config=", &word) {
                self.add_configuration(&find(name, here, folders)?, folders)?;
            } else {
                self.words.push(word);
            }
        }
        self.open.pop().map(drop)
    }

    /// Reads a file and adds it to the open ones, unless it includes itself.
    fn enter(&mut self, path: &Path, quoting: Quoting) -> Option<Vec<OsString>> {
        let kind = path.metadata().ok()?.file_type();
        let identity = if kind.is_fifo() { path.to_owned() } else { path.canonicalize().ok()? };
        if !(kind.is_file() || kind.is_fifo()) || self.open.contains(&identity) {
            return None;
        }
        let words = quoting.split(&decode(&std::fs::read(path).ok()?)?);
        self.is_drained |= kind.is_fifo();
        self.open.push(identity);
        Some(words)
    }
}

fn find(name: &Path, here: &Path, folders: &[&Path]) -> Option<PathBuf> {
    if name.as_os_str().as_bytes().contains(&b'/') {
        return Some(here.join(name));
    }
    folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// Puts the folder of a configuration file where a word asks for it.
fn with_folder(mut rest: &[u8], folder: &Path) -> OsString {
    const MARK: &[u8] = b"<CFGDIR>";
    let mut word = Vec::new();
    while let Some(at) = rest.windows(MARK.len()).position(|window| window == MARK) {
        word.extend([&rest[..at], folder.as_os_str().as_bytes()].concat());
        rest = &rest[at + MARK.len()..];
        if rest.first().is_some_and(|&next| next != b'/') {
            word.push(b'/');
        }
    }
    OsString::from_vec([&word, rest].concat())
}
