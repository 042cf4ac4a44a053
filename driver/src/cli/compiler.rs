//! `conure cc`, `conure c++` and `conure fc`: LLVM's compilers with the plugin loaded.
//!
//! What conure adds goes into a configuration file of the compiler's. Such arguments never count as unused or as
//! inputs, and those that start with `$` follow the user's on the line of a link, and apply nowhere else.

use super::polly::{self, Translation};
use super::toolchain::{self, Tool};
use super::unpack::Folder;
use conure::Flags;
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Command;

/// After these, the user's own OpenMP runtime serves conure's threads too, or no library is wanted.
const WITHOUT_RUNTIME: &[&str] = &["-fopenmp", "-nostdlib", "-nodefaultlibs", "-r"];
/// After these, the runtime may not exist for the target, so it is named only if this line asks for threads.
const FOREIGN_TARGET: &[&str] = &["--target", "-target", "--sysroot", "-m32", "-mx32", "--gcc-toolchain"];

/// The words that lead an option for LLVM itself, which is then the next word.
const LEADS: &[&[&str]] = &[&["-Xclang", "-mllvm", "-Xclang"], &["-Xlinker", "-mllvm", "-Xlinker"], &["-mllvm"]];
/// The same, with the option in the same word.
const PREFIXES: &[&str] = &["-mllvm=", "-Wl,-mllvm,", "-Wl,-mllvm=", "-Wl,-plugin-opt=", "-Wl,--plugin-opt="];

/// A compiler's arguments, sorted by whom they are for.
#[derive(Debug, Default, PartialEq)]
struct Line {
    compiler: Vec<OsString>,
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

/// The words of a response file, if it may hold any that are not for the compiler.
fn response_file(word: &OsString) -> Option<Vec<OsString>> {
    let path = word.to_str()?.strip_prefix('@').filter(|path| std::fs::metadata(path).is_ok_and(|it| it.is_file()))?;
    let text = std::fs::read_to_string(path).ok().filter(|text| text.contains("mllvm") || text.contains("-polly"))?;
    Some(
        shlex::split(&text.trim_start_matches('\u{feff}').replace('\r', ""))?.into_iter().map(OsString::from).collect(),
    )
}

impl Line {
    fn sort(arguments: &[OsString]) -> Result<Line, String> {
        let expanded = |word: &OsString| response_file(word).unwrap_or_else(|| vec![word.clone()]);
        let words: Vec<OsString> = arguments.iter().flat_map(expanded).collect();
        let (mut line, mut rest, mut follows_polly) = (Line::default(), &words[..], false);
        while !rest.is_empty() {
            let (option, length) = llvm_option(rest).unwrap_or(("", 1));
            let is_value = std::mem::take(&mut follows_polly) && !option.is_empty() && !option.starts_with('-');
            if polly::is_flag(option) {
                line.polly.push(option.to_owned());
                follows_polly = !option.contains('=');
            } else if is_value && let Some(flag) = line.polly.last_mut() {
                *flag = format!("{flag}={option}");
            } else if let Some(flags) = option.trim_start_matches('-').strip_prefix("conure=") {
                line.conure.extend(Flags::split(flags).map_err(|error| error.to_string())?);
            } else {
                line.compiler.extend_from_slice(&rest[..length]);
            }
            rest = &rest[length..];
        }
        Ok(line)
    }

    fn has_any(&self, flags: &[&str]) -> bool {
        let name = |word| str::split(word, '=').next();
        self.compiler.iter().filter_map(|word| name(word.to_str()?)).any(|name| flags.contains(&name))
    }
}

/// The compiler's command for these arguments.
pub fn command(tool: Tool, arguments: &[OsString]) -> Result<Command, String> {
    let folder = Folder::open()?;
    folder.plugin()?;
    command_in(&folder, tool, arguments)
}

/// The same, given a folder that holds the plugin.
pub fn command_in(folder: &Folder, tool: Tool, arguments: &[OsString]) -> Result<Command, String> {
    let mut command = tool.command()?;
    // The compiler's inner stages take no configuration.
    if arguments.first().is_some_and(|first| ["-cc1", "-cc1as", "-fc1"].iter().any(|stage| first == stage)) {
        command.args(arguments);
        return Ok(command);
    }
    let line = Line::sort(arguments)?;
    let Translation { flags, wants_libomp, is_off } = polly::translate(&line.polly);
    let inherited = Flags::words_of_environment().map_err(|error| error.to_string())?;
    let words = [inherited, flags, line.conure.clone()].concat();
    let has_threads = Flags::from_words(&words).map_err(|error| error.to_string())?.options().passes.parallel;

    let mut configuration = String::from(if is_off { "" } else { "-fpass-plugin=<CFGDIR>/libconure.so\n" });
    // Objects from earlier commands may be threaded, whatever this one's flags. The linker drops an unused runtime.
    if !line.has_any(WITHOUT_RUNTIME) && (has_threads || !line.has_any(FOREIGN_TARGET)) {
        let runtime = if wants_libomp { &format!("-L{},-lomp", toolchain::LIBRARY_FOLDER) } else { "-lgomp" };
        configuration += &format!("\"$-Wl,--push-state,--as-needed,{runtime},--pop-state\"\n");
    }
    let name = format!("{:016x}.cfg", fingerprint(&configuration));
    let mut config = OsString::from("--config=");
    config.push(folder.file(&name, configuration.as_bytes())?);
    let words = shlex::try_join(words.iter().map(String::as_str)).map_err(|error| error.to_string())?;
    command.arg(config).args(line.compiler).env(Flags::VARIABLE, words);
    Ok(command)
}

pub fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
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
        let line = Line::sort(&words(
            "-O3 -mllvm -polly -mllvm=--polly-parallel -Xclang -mllvm -Xclang -polly-report a.c \
             -mllvm -polly-num-threads -mllvm 4 -mllvm -unroll-count -mllvm 2 -Wl,-mllvm,-polly-dot \
             -mllvm -conure=--strict -mllvm -pollyanna -mllvm",
        ));
        let polly = ["-polly", "--polly-parallel", "-polly-report", "-polly-num-threads=4", "-polly-dot"];
        let compiler = words("-O3 a.c -mllvm -unroll-count -mllvm 2 -mllvm -pollyanna -mllvm");
        assert_eq!(line, Ok(Line { compiler, polly: polly.map(String::from).into(), conure: vec!["--strict".into()] }));
    }
}
