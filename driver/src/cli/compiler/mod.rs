//! `conure cc`, `conure c++` and `conure fc`: LLVM's compilers with the plugin loaded.
//!
//! The plugin is named in a configuration file of the compiler's, where an argument never counts as unused. The options
//! for Polly and conure are taken out of the line. A file that holds some is replaced by a copy without them, so that
//! the line never grows beyond what the system allows.

mod files;
mod quoting;

use super::polly::{self, Translation};
use super::toolchain::{self, Tool};
use super::unpack::{Folder, fingerprint};
use conure::Flags;
use files::{Expansion, after};
use quoting::Quoting;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

/// The words that lead an option for LLVM itself, which is then the next word.
const LEADS: &[&[&str]] = &[&["-Xclang", "-mllvm", "-Xclang"], &["-Xlinker", "-mllvm", "-Xlinker"], &["-mllvm"]];
/// The same, with the option in the same word.
const PREFIXES: &[&str] = &["-mllvm=", "-Wl,-mllvm,", "-Wl,-mllvm=", "-Wl,-plugin-opt=", "-Wl,--plugin-opt="];
/// The compilers' inner stages, which take no configuration.
const STAGES: &[&str] = &["-cc1", "-cc1as", "-cc1gen-reproducer", "-fc1"];

/// The options that are not for the compiler.
#[derive(Debug, Default, PartialEq)]
struct Taken {
    polly: Vec<String>,
    conure: Vec<String>,
}

/// The option for LLVM that `words` start with, and how many of them it takes.
fn llvm_option(words: &[OsString]) -> Option<(&str, usize)> {
    let led = LEADS.iter().find(|lead| words.get(..lead.len()).is_some_and(|start| start == **lead));
    match led {
        Some(lead) => Some((words.get(lead.len())?.to_str()?, lead.len() + 1)),
        None => Some((PREFIXES.iter().find_map(|prefix| words.first()?.to_str()?.strip_prefix(prefix))?, 1)),
    }
}

impl Taken {
    /// Returns the words, with a gap for each that it took.
    fn take_from(&mut self, words: &[OsString]) -> Result<Vec<Option<OsString>>, String> {
        let (mut left, mut follows_polly) = (Vec::new(), false);
        while let rest @ [_, ..] = &words[left.len()..] {
            let (option, length) = llvm_option(rest).unwrap_or(("", 1));
            let is_value = std::mem::take(&mut follows_polly) && !option.is_empty() && !option.starts_with('-');
            if polly::is_flag(option) {
                self.polly.push(option.to_owned());
                follows_polly = !option.contains('=');
            } else if is_value && let Some(flag) = self.polly.last_mut() {
                *flag = format!("{flag}={option}");
            } else if let Some(flags) = option.trim_start_matches('-').strip_prefix("conure=") {
                self.conure.extend(Flags::split(flags).map_err(|error| error.to_string())?);
            } else {
                left.extend(rest[..length].iter().cloned().map(Some));
                continue;
            }
            left.resize(left.len() + length, None);
        }
        Ok(left)
    }

    /// Takes from each configuration file that the words name, and makes them name what is left of it.
    fn take_from_configurations(&mut self, words: &mut [OsString], tool: Tool, folder: &Folder) -> Result<(), String> {
        let last = |flag| words.iter().rev().find_map(|word| after(flag, word)).map(Path::to_owned);
        let own_folder = tool.find()?.canonicalize().ok().and_then(|program| program.parent().map(Path::to_owned));
        let folders = [last("--config-user-dir="), last("--config-system-dir="), own_folder];
        let folders: Vec<&Path> = folders.iter().filter_map(Option::as_deref).collect();
        for at in 0..words.len() {
            let prefix = if at > 0 && words[at - 1] == "--config" { "" } else { "--config=" };
            let read = after(prefix, &words[at]).and_then(|name| Expansion::of_configuration(name, &folders));
            let Some(given) = read else { continue };
            let left: Vec<OsString> = self.take_from(&given)?.into_iter().flatten().collect();
            if left != given {
                words[at] = naming_file(prefix, &left, Quoting::Configuration, folder)?;
            }
        }
        Ok(())
    }
}

/// An argument that names, after `prefix`, a file with these words.
fn naming_file(prefix: &str, words: &[OsString], quoting: Quoting, folder: &Folder) -> Result<OsString, String> {
    let text = quoting.join(words);
    let path = folder.file(&format!("{:016x}.arguments", fingerprint(&text)), &text)?;
    Ok([prefix.as_ref(), path.as_os_str()].join(OsStr::new("")))
}

fn speaks_like_msvc(arguments: &[OsString]) -> bool {
    arguments.iter().any(|word| word == "--driver-mode=cl")
}

/// Whether the line asks for link-time optimization by the compiler's own lld. No other linker is sure to load the plugin.
fn optimizes_with_own_lld(words: &[OsString]) -> bool {
    let words = || words.iter().rev().filter_map(|word| word.to_str());
    let last = |prefixes: &[&str]| words().find(|word| prefixes.iter().any(|prefix| word.starts_with(prefix)));
    last(&["-flto", "-fno-lto"]).is_some_and(|word| word.starts_with("-flto"))
        && last(&["-fuse-ld="]) == Some("-fuse-ld=lld")
        && last(&["--ld-path", "-B", "--target", "-target", "--driver-mode=cl"]).is_none()
}

fn response_quoting(arguments: &[OsString]) -> Quoting {
    match arguments.iter().rev().find_map(|word| after("--rsp-quoting=", word)) {
        Some(name) if name == "windows" => Quoting::Windows,
        None if speaks_like_msvc(arguments) => Quoting::Windows,
        _ => Quoting::Gnu,
    }
}

/// The flag that keeps the names of blocks, if JSCoP files are going to name them.
pub fn naming_flag(tool: Tool, flags: &Flags) -> Option<&'static str> {
    let options = flags.options();
    (tool != Tool::Flang && (options.import.is_some() || options.statement_per_block))
        .then_some("-fno-discard-value-names")
}

/// The compiler's command for these arguments.
pub fn command(tool: Tool, arguments: &[OsString]) -> Result<Command, String> {
    let folder = Folder::open()?;
    folder.plugin()?;
    command_in(&folder, tool, arguments)
}

/// The same, given a folder that holds the plugin.
pub fn command_in(folder: &Folder, tool: Tool, arguments: &[OsString]) -> Result<Command, String> {
    let quoting = response_quoting(arguments);
    let expansions: Vec<Expansion> = arguments.iter().map(|argument| Expansion::of(argument, quoting)).collect();
    let mut words: Vec<OsString> = expansions.iter().flat_map(|expansion| expansion.words.clone()).collect();
    let is_stage = words.first().is_some_and(|first| STAGES.iter().any(|stage| first == stage));

    let mut taken = Taken::default();
    taken.take_from_configurations(&mut words, tool, folder)?;
    let links_with_plugin = optimizes_with_own_lld(&words);
    let left = if is_stage { words.into_iter().map(Some).collect() } else { taken.take_from(&words)? };
    let Translation { flags, is_off } = polly::translate(&taken.polly);
    let inherited = Flags::words_of_environment().map_err(|error| error.to_string())?;
    let flags = [inherited, flags, taken.conure].concat();
    let parsed = Flags::from_words(&flags).map_err(|error| error.to_string())?;

    let mut command = tool.command()?;
    command.env(Flags::VARIABLE, Flags::join(&flags).map_err(|error| error.to_string())?);
    if !is_stage && !is_off {
        let lead = if speaks_like_msvc(arguments) { "/clang:" } else { "" };
        let added =
            ["-fpass-plugin=<CFGDIR>/libconure.so"].into_iter().chain(parsed.needs_debug_information().then_some("-g"));
        let at_link = links_with_plugin.then_some(["-Xlinker", "--load-pass-plugin=<CFGDIR>/libconure.so"]);
        let added = added.chain(at_link.into_iter().flatten());
        let added: Vec<OsString> =
            added.chain(naming_flag(tool, &parsed)).map(|flag| format!("{lead}{flag}").into()).collect();
        command.arg(naming_file("--config=", &added, Quoting::Configuration, folder)?);
    }
    let mut left = left.into_iter();
    for (argument, expansion) in arguments.iter().zip(expansions) {
        let kept: Vec<OsString> = left.by_ref().take(expansion.words.len()).flatten().collect();
        if kept == expansion.words && !expansion.is_drained {
            command.arg(argument);
        } else if after("@", argument).is_some() {
            command.arg(naming_file("@", &kept, quoting, folder)?);
        } else {
            command.args(kept);
        }
    }
    Ok(command)
}

pub fn run(tool: Tool, arguments: &[OsString]) -> Result<(), String> {
    Err(toolchain::become_command(command(tool, arguments)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<OsString> {
        text.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn every_spelling_of_an_option_for_polly_is_removed() {
        let mut taken = Taken::default();
        let left = taken.take_from(&words(
            "-O3 -mllvm -polly -mllvm=--polly-parallel -Xclang -mllvm -Xclang -polly-report a.c \
             -mllvm -polly-num-threads -mllvm 4 -mllvm -unroll-count -mllvm 2 -Wl,-mllvm,-polly-dot \
             -mllvm -conure=--strict -mllvm -pollyanna -mllvm",
        ));
        let left: Vec<OsString> = left.unwrap().into_iter().flatten().collect();
        assert_eq!(left, words("-O3 a.c -mllvm -unroll-count -mllvm 2 -mllvm -pollyanna -mllvm"));
        let polly = ["-polly", "--polly-parallel", "-polly-report", "-polly-num-threads=4", "-polly-dot"];
        assert_eq!(taken, Taken { polly: polly.map(String::from).into(), conure: vec!["--strict".into()] });
    }
}
