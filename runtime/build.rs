//! Compiles the runtime to bitcode: its C source once per processor family, and its Rust source for that of the host.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The linker keeps any one copy of the runtime, so it is built for the oldest processor and the strictest ABI.
const FAMILIES: &[(&str, &[&str])] = &[
    ("x86_64", &["-march=x86-64"]),
    ("aarch64", &["-march=armv8-a", "-mno-outline-atomics", "-mbranch-protection=standard", "-ffixed-x18"]),
];
/// Each module that calls the runtime compiles it again, so its loops stay rolled.
#[rustfmt::skip]
const FLAGS: &[&str] = &[
    "-std=c23", "-O2", "-fno-unroll-loops", "-fPIC", "-ffreestanding", "-nostdlibinc", "-fno-stack-protector",
    "-mno-implicit-float",
];

fn clang(family: &str, arguments: &[&str], output: &Path) -> Result<(), Box<dyn Error>> {
    let prefix = env::var_os("LLVM_SYS_221_PREFIX");
    let clang = prefix.map_or("clang-22".into(), |prefix| PathBuf::from(prefix).join("bin/clang"));
    let mut command = Command::new(&clang);
    command.arg(format!("--target={family}-unknown-linux-gnu")).arg("-emit-llvm").args(arguments).arg("-o").arg(output);
    let status = command.status().map_err(|error| {
        format!(
            "conure needs clang 22 to build, and cannot run {}: {error}. On Debian and Ubuntu, install the package \
             clang-22; elsewhere, set LLVM_SYS_221_PREFIX to LLVM's prefix.",
            clang.display()
        )
    })?;
    if status.success() { Ok(()) } else { Err(format!("clang failed on the runtime for {family}").into()) }
}

/// Assembles a listing without its named metadata. That holds the module's flags, which a link would merge into those of the
/// user's module.
fn assemble(family: &str, listing: &Path, hasher: &mut DefaultHasher) -> Result<(), Box<dyn Error>> {
    let text = fs::read_to_string(listing)?;
    let lines: Vec<&str> = text.lines().filter(|line| !line.starts_with("!llvm.")).collect();
    lines.hash(hasher);
    fs::write(listing, lines.join("\n"))?;
    let arguments = ["-Wno-override-module", "-Xclang", "-disable-llvm-passes", "-c", &listing.to_string_lossy()];
    clang(family, &arguments, &listing.with_extension("bc"))
}

fn compile_device(family: &str, listing: &Path, hasher: &mut DefaultHasher) -> Result<(), Box<dyn Error>> {
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.args(["--edition=2024", "--crate-type=lib", "--emit=llvm-ir", "--target", &env::var("TARGET")?]);
    rustc.args([
        "-Copt-level=s",
        "-Ccodegen-units=1",
        "-Cpanic=abort",
        "-Crelocation-model=pic",
        "src/device.rs",
        "-o",
    ]);
    if !rustc.arg(listing).status()?.success() {
        return Err("rustc failed on it".into());
    }
    // Functions from `core` name it, though nothing unwinds.
    let text = fs::read_to_string(listing)?.replace(" personality ptr @rust_eh_personality", "");
    fs::write(listing, &text)?;
    match text.lines().find(|line| line.starts_with("declare") && (line.contains("@_ZN") || line.contains("@_R"))) {
        Some(line) => Err(format!("it needs Rust's libraries: {line}").into()),
        None => assemble(family, listing, hasher),
    }
}

fn compile() -> Result<(), Box<dyn Error>> {
    let (folder, mut hasher) = (PathBuf::from(env::var("OUT_DIR")?), DefaultHasher::new());
    let state = folder.join("x86_state.bc");
    clang("x86_64", &["-Wno-override-module", "-c", "src/x86_state.ll"], &state)?;
    let with_state = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", &state.to_string_lossy()];
    for &(family, flags) in FAMILIES {
        let linked: &[&str] = if family == "x86_64" { &with_state } else { &[] };
        let listing = folder.join(format!("{family}.ll"));
        clang(family, &[FLAGS, flags, linked, &["-funwind-tables", "-S", "src/runtime.c"]].concat(), &listing)?;
        assemble(family, &listing, &mut hasher)?;
    }
    let family = env::var("CARGO_CFG_TARGET_ARCH")?;
    if let Err(error) = compile_device(&family, &folder.join("device.ll"), &mut hasher) {
        println!("cargo::warning=`--gpu` will not work, as its runtime cannot be built with this rustc: {error}");
        fs::write(folder.join("device.bc"), [])?;
    }
    println!("cargo::rustc-env=CONURE_DEVICE_FAMILY={family}");
    println!("cargo::rustc-env=CONURE_RUNTIME_HASH={:08x}", hasher.finish() as u32);
    Ok(())
}

fn main() {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rerun-if-env-changed=LLVM_SYS_221_PREFIX");
    if let Err(error) = compile() {
        println!("cargo::error={error}");
    }
}
