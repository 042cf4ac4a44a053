//! Finds LLVM and links its shared library. `llvm-sys` could, but cannot say which package is missing.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

const MAJOR: &str = "22";
/// The variable by which `llvm-sys` finds the same installation.
const PREFIX: &str = "LLVM_SYS_221_PREFIX";

fn ask(config: &Path, arguments: &[&str]) -> Option<String> {
    let output = Command::new(config).args(arguments).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}

fn describe(config: &Path) -> Option<()> {
    let version = ask(config, &["--version"]).filter(|version| version.split('.').next() == Some(MAJOR))?;
    let libraries = ask(config, &["--link-shared", "--libs"])?;
    let [bin, include, lib] = ["--bindir", "--includedir", "--libdir"].map(|question| ask(config, &[question]));
    let (bin, include, lib) = (bin?, include?, lib?);
    for (key, value) in [("version", &version), ("bin", &bin), ("include", &include)] {
        println!("cargo::metadata={key}={value}");
    }
    println!("cargo::rustc-env=CONURE_LLVM_BIN={bin}");
    if env::var_os("CARGO_FEATURE_LINK_LLVM").is_some() {
        println!("cargo::rustc-link-search=native={lib}");
        for name in libraries.split_whitespace().filter_map(|flag| flag.strip_prefix("-l")) {
            println!("cargo::rustc-link-lib=dylib={name}");
        }
    }
    Some(())
}

fn main() {
    println!("cargo::rerun-if-env-changed={PREFIX}");
    let folder = env::var_os(PREFIX).map(|prefix| PathBuf::from(prefix).join("bin")).unwrap_or_default();
    let names = [format!("llvm-config-{MAJOR}"), "llvm-config".to_owned()];
    if names.iter().find_map(|name| describe(&folder.join(name))).is_none() {
        println!(
            "cargo::error=conure needs LLVM {MAJOR} as a shared library, and found no llvm-config for it. \
             On Debian and Ubuntu, install the package llvm-{MAJOR}-dev; elsewhere, set {PREFIX} to LLVM's prefix. \
             Then run `cargo clean -p llvm-sys`."
        );
    }
}
