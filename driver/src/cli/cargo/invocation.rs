//! What a command line asks of rustc.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// How rustc reaches the linker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linker {
    /// Through a C compiler, which can be told to use lld.
    Driver,
    Lld,
    /// It runs another linker itself.
    Other,
}

/// The arguments of one run of rustc.
pub struct Invocation(Vec<String>);

impl Invocation {
    pub fn new(arguments: &[OsString]) -> Invocation {
        let mut words = Vec::new();
        for argument in arguments.iter().map(|argument| argument.to_string_lossy()) {
            // Cargo moves a long line into a file, with an argument on each line.
            match argument.strip_prefix('@').and_then(|path| std::fs::read_to_string(path).ok()) {
                Some(text) => words.extend(text.lines().map(str::to_owned)),
                None => words.push(argument.into_owned()),
            }
        }
        Invocation(words)
    }

    /// The values of the flag with these spellings, whether they are joined to it or follow it.
    fn values(&self, spellings: &[&str]) -> Vec<&str> {
        let value = |index: usize, flag: &str| match self.0[index].strip_prefix(flag)? {
            "" => self.0.get(index + 1).map(String::as_str),
            joined if flag.starts_with("--") => joined.strip_prefix('='),
            joined => Some(joined),
        };
        (0..self.0.len()).filter_map(|index| spellings.iter().find_map(|flag| value(index, flag))).collect()
    }

    /// The items of a flag that takes lists.
    fn items(&self, flag: &str) -> Vec<&str> {
        self.values(&[flag]).into_iter().flat_map(|list| list.split(',')).collect()
    }

    /// The last value of an option for code generation; empty if it is only named.
    pub fn setting(&self, name: &str) -> Option<&str> {
        let settings = self.values(&["-C", "--codegen"]).into_iter().rev();
        let mut pairs = settings.map(|setting| setting.split_once('=').unwrap_or((setting, "")));
        pairs.find(|(key, _)| key.replace('_', "-") == name).map(|(_, value)| value)
    }

    fn switch(&self, name: &str) -> Option<bool> {
        self.setting(name).map(|value| !matches!(value, "n" | "no" | "off" | "false"))
    }

    pub fn has_fat_lto(&self) -> bool {
        self.switch("lto") == Some(true) && self.setting("lto") != Some("thin")
    }

    /// Whether an rlib's objects are to hold their bitcode too, for link-time optimization by rustc.
    pub fn embeds_bitcode(&self) -> bool {
        self.switch("embed-bitcode") != Some(false)
    }

    pub fn crate_name(&self) -> &str {
        self.values(&["--crate-name"]).pop().unwrap_or_default()
    }

    fn is_test(&self) -> bool {
        self.0.iter().any(|word| word == "--test")
    }

    /// Whether it is one of cargo's builds, and neither a check nor a question.
    fn builds(&self) -> bool {
        self.items("--emit").contains(&"link")
            && !self.values(&["--out-dir"]).is_empty()
            && !self.crate_name().is_empty()
            && self.values(&["-o"]).is_empty()
            && self.items("--print").iter().all(|what| what.starts_with("native-static-libs") || *what == "link-args")
    }

    pub fn makes_program(&self) -> bool {
        self.builds() && self.items("--crate-type") == ["bin"] && !self.crate_name().starts_with("build_script_")
    }

    pub fn links(&self) -> bool {
        let kinds = self.items("--crate-type");
        self.is_test() || kinds.is_empty() || kinds.iter().any(|kind| !matches!(*kind, "lib" | "rlib" | "staticlib"))
    }

    /// The libraries that it writes, and in which it expects objects.
    pub fn archives(&self) -> Vec<PathBuf> {
        if self.is_test() || self.switch("linker-plugin-lto") == Some(true) {
            return Vec::new();
        }
        let folder = Path::new(self.values(&["--out-dir"]).pop().unwrap_or_default());
        let stem = format!("lib{}{}", self.crate_name(), self.setting("extra-filename").unwrap_or_default());
        let path = |kind| match kind {
            "lib" | "rlib" => Some(folder.join(format!("{stem}.rlib"))),
            "staticlib" => Some(folder.join(format!("{stem}.a"))),
            _ => None,
        };
        self.items("--crate-type").into_iter().filter_map(path).collect()
    }

    fn target(&self) -> Option<&str> {
        self.values(&["--target"]).pop()
    }

    /// Whether conure knows the processor, and lld's driver for ELF serves the system.
    fn has_supported_target(&self) -> bool {
        let Some(target) = self.target() else { return true };
        let is_elf = target.split('-').any(|part| matches!(part, "linux" | "none"));
        let processors = ["x86_64-", "aarch64-", "powerpc64le-", "riscv64"];
        is_elf && processors.iter().any(|name| target.starts_with(name)) && !target.ends_with(".json")
    }

    pub fn linker(&self) -> Linker {
        let program = self.setting("linker").and_then(|path| Path::new(path).file_stem()?.to_str());
        match (self.setting("linker-flavor"), program) {
            (Some("ld.lld" | "gnu-lld"), _) => Linker::Lld,
            (Some(flavor), _) if flavor == "gcc" || flavor.ends_with("-cc") => Linker::Driver,
            (None | Some("ld"), Some("rust-lld" | "lld")) => Linker::Lld,
            (None | Some("ld"), _) if self.setting("linker").is_some_and(|path| path.contains("ld.lld")) => Linker::Lld,
            (Some(_), _) => Linker::Other,
            (None, Some(name)) if name == "ld" || name.ends_with("-ld") => Linker::Other,
            (None, None) if self.target().is_some_and(|target| !target.contains("-linux-")) => Linker::Lld,
            (None, _) => Linker::Driver,
        }
    }

    /// Why rustc must run as it would without conure, in words that follow "nothing is done".
    pub fn obstacle(&self) -> Option<&'static str> {
        if !self.builds() || self.items("--emit").iter().any(|kind| !matches!(*kind, "link" | "metadata" | "dep-info"))
        {
            Some("for this kind of output")
        } else if !matches!(self.setting("opt-level"), Some("2" | "3")) {
            Some("below opt-level 2; try --release")
        } else if !self.has_supported_target() {
            Some("for this target")
        } else if self.links() && self.linker() == Linker::Other {
            Some("where rustc itself runs a linker other than lld")
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build(flags: &str) -> Invocation {
        let line = format!("--crate-name p --out-dir deps --emit=dep-info,link -C opt-level=3 {flags}");
        Invocation::new(&line.split(' ').map(OsString::from).collect::<Vec<_>>())
    }

    #[test]
    fn the_linker_follows_from_its_flavor_its_name_or_the_target() {
        for (flags, linker) in [
            ("", Linker::Driver),
            ("-Clinker=/usr/bin/aarch64-linux-gnu-gcc-12", Linker::Driver),
            ("-Clinker=ld -Clinker-flavor=gcc", Linker::Driver),
            ("--codegen linker=rust-lld", Linker::Lld),
            ("-Clinker=ld.lld-22", Linker::Lld),
            ("--target x86_64-unknown-none", Linker::Lld),
            ("-Clinker=ld.gold", Linker::Other),
            ("-Clinker=mold -Clinker_flavor=ld", Linker::Other),
        ] {
            assert_eq!(build(flags).linker(), linker, "{flags}");
        }
    }

    #[test]
    fn other_targets_and_outputs_pass_through() {
        for target in ["wasm32-unknown-unknown", "i686-unknown-linux-gnu", "x86_64-pc-windows-gnu", "own.json"] {
            assert_eq!(build(&format!("--target={target}")).obstacle(), Some("for this target"));
        }
        assert_eq!(build("--emit asm").obstacle(), Some("for this kind of output"));
        assert_eq!(build("--target riscv64gc-unknown-linux-gnu --print native-static-libs").obstacle(), None);
    }
}
