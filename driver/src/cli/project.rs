//! Explains a whole project, by compiling it as its build does. The plugin leaves a file for each module.

use super::toolchain::Tool;
use super::{cargo, compiler, files};
use conure::{Explanation, Flags};
use rayon::prelude::*;
use serde::Deserialize;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The options that name files to write, which are not to be touched, and those that ask for them.
const OUTPUTS: &[&str] = &["-o", "-MF", "-MT", "-MQ", "-MJ"];
const SIDE_EFFECTS: &[&str] = &["-MD", "-MMD", "-MP"];

/// One entry of `compile_commands.json`.
#[derive(Deserialize)]
struct Compilation {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

/// The value of `CONURE_FLAGS` that has explanations written into a folder, after the `given` flags.
fn flags_for(folder: &Path, given: &[String]) -> Result<String, String> {
    let words = [given, &[format!("--explain-json={}", folder.display())]].concat();
    Flags::join(&words).map_err(|error| error.to_string())
}

fn gather(texts: &[String]) -> Result<Explanation<'static>, String> {
    let here = std::env::current_dir().map_err(|error| format!("cannot find the current folder: {error}"))?;
    Explanation::from_json(texts.iter().map(String::as_str), &here)
        .map_err(|error| format!("cannot read an explanation: {error}"))
}

impl Compilation {
    /// The explanation of its module, or nothing if it is in no language of conure's or is not optimized.
    fn explain(&self, more: &[OsString]) -> Result<Vec<String>, String> {
        let Some(tool) = Tool::for_source(&self.file) else { return Ok(Vec::new()) };
        let words = self.arguments.clone().or_else(|| shlex::split(self.command.as_ref()?));
        let words = words.ok_or_else(|| format!("the entry for {} has no valid command", self.file.display()))?;
        // The compiler may stand behind a launcher, or be `conure cc`.
        let is_option = |word: &String| {
            word.starts_with(['-', '@']) || self.directory.join(word) == self.directory.join(&self.file)
        };
        let (mut words, mut arguments) =
            (words.into_iter().skip_while(|word| !is_option(word)), Vec::<OsString>::new());
        while let Some(word) = words.next() {
            if OUTPUTS.contains(&word.as_str()) {
                words.next();
            } else if !SIDE_EFFECTS.contains(&word.as_str()) {
                arguments.push(word.into());
            }
        }
        let folder = files::temporary_folder()?;
        arguments.extend(more.iter().cloned().chain(["-w", "-S", "-emit-llvm", "-o", "/dev/null"].map(OsString::from)));
        let mut command = compiler::command(tool, &arguments)?;
        let inherited = command.get_envs().find_map(|(name, value)| value.filter(|_| name == Flags::VARIABLE));
        let own = Flags::split(&inherited.unwrap_or_default().to_string_lossy()).map_err(|error| error.to_string())?;
        command.arg("-g").env(Flags::VARIABLE, flags_for(folder.path(), &own)?);
        super::toolchain::succeed(command.current_dir(&self.directory))
            .map_err(|error| format!("{}: {error}", self.file.display()))?;
        files::texts_in(folder.path())
    }
}

/// `build` is `compile_commands.json` or its folder. With a `file`, only that is compiled.
pub fn of_database(build: &Path, file: Option<&Path>, more: &[OsString]) -> Result<Explanation<'static>, String> {
    let path = if build.is_dir() { build.join("compile_commands.json") } else { build.to_owned() };
    let text = std::fs::read_to_string(&path).map_err(|error| {
        format!("cannot read {}: {error}; CMake writes it with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON", path.display())
    })?;
    let mut all: Vec<Compilation> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("{} is no list of compile commands: {error}", path.display()))?;
    if let Some(file) = file {
        let wanted = file.canonicalize().map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        all.retain(|it| it.directory.join(&it.file).canonicalize().is_ok_and(|source| source == wanted));
        all.first().ok_or_else(|| format!("{} has no command for {}", path.display(), file.display()))?;
    }
    let texts = all.par_iter().map(|it| it.explain(more)).collect::<Result<Vec<_>, _>>()?;
    let idle =
        all.iter().zip(&texts).filter(|(it, texts)| texts.is_empty() && Tool::for_source(&it.file).is_some()).count();
    if idle > 0 {
        files::tell(&format!(
            "conure: note: nothing is done in {idle} of {} files, as they are built below -O2 or for size\n",
            all.len()
        ));
    }
    gather(&texts.concat())
}

/// Builds a package with these arguments of `cargo build`, in release mode unless they name a profile.
pub fn of_package(arguments: &[OsString]) -> Result<Explanation<'static>, String> {
    let (folder, target) = (files::temporary_folder()?, files::temporary_folder()?);
    let names_profile =
        |word: &OsString| word == "-r" || word == "--release" || word.to_string_lossy().starts_with("--profile");
    let given = Flags::words_of_environment().map_err(|error| error.to_string())?;
    let mut build: Command = cargo::command(&["build".into()])?;
    build.args(arguments).args((!arguments.iter().any(names_profile)).then_some("--release"));
    // What cargo has built before, it would not show to conure again.
    build.env("CARGO_TARGET_DIR", target.path()).env(Flags::VARIABLE, flags_for(folder.path(), &given)?);
    let status =
        build.stdout(Stdio::from(std::io::stderr())).status().map_err(|error| format!("cannot run cargo: {error}"))?;
    if !status.success() {
        return Err("the package does not build".into());
    }
    gather(&files::texts_in(folder.path())?)
}
