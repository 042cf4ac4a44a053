//! `conure doctor`: builds and runs a small loop nest with each tool, and says what is missing.

use super::toolchain::{LLVM_VERSION, Tool, succeed};
use super::unpack::Folder;
use super::{cargo, compiler};
use conure::Flags;
use std::ffi::OsString;
use std::io::Write;
use std::process::Command;

/// Each program squares a matrix of ones, whose size it does not know when compiled, and prints a corner.
const CORNER: &str = "300";

const C: &str = r#"#include <stdio.h>
static double a[400][400], c[400][400];
int main(int argc, char **argv) {
  int n = 299 + argc;
  for (volatile int i = 0; i < 160000; i++) a[i / 400][i % 400] = 1;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * a[k][j];
  printf("%.0f\n", c[n - 1][n - 1]);
}
"#;

const FORTRAN: &str = "program square
  real(8), save :: a(400, 400), c(400, 400)
  n = 300 + command_argument_count()
  a = n - 299
  do j = 1, n
    do i = 1, n
      do k = 1, n
        c(i, j) = c(i, j) + a(i, k) * a(k, j)
      end do
    end do
  end do
  print '(i0)', nint(c(n, n))
end
";

const RUST: &str = r#"#[inline(never)]
fn square(n: usize, a: &[f64], c: &mut [f64]) {
    for i in 0..n {
        for j in 0..n {
            for k in 0..n {
                c[i * n + j] += a[i * n + k] * a[k * n + j];
            }
        }
    }
}
fn main() {
    let n = 299 + std::env::args().count();
    let mut c = vec![0.0; n * n];
    square(n, &vec![1.0; n * n], &mut c);
    println!("{}", c[n * n - 1]);
}
"#;

/// Builds `source` with the compiler and runs it.
fn try_out(compiler: Command, program: (&str, &str)) -> Result<(), String> {
    try_with(compiler, program, "", "optimized").map(drop)
}

/// The same with some flags, which must lead to a remark with this word. Returns what the program has written to standard error.
fn try_with(mut compiler: Command, (file, source): (&str, &str), flags: &str, word: &str) -> Result<String, String> {
    let folder = super::files::temporary_folder()?;
    std::fs::write(folder.path().join(file), source).map_err(|error| format!("cannot write {file}: {error}"))?;
    compiler.args([file, "-o", "square"]).current_dir(&folder).env(Flags::VARIABLE, format!("--remarks {flags}"));
    let remarks = String::from_utf8_lossy(&succeed(&mut compiler)?.stderr).into_owned();
    if !remarks.contains(word) {
        return Err(format!("the trial loop was not {word}\n{}", remarks.trim_end()));
    }
    let output = succeed(&mut Command::new(folder.path().join("square")))?;
    match String::from_utf8_lossy(&output.stdout).trim() {
        CORNER => Ok(String::from_utf8_lossy(&output.stderr).into_owned()),
        other => Err(format!("the trial loop gave {other} instead of {CORNER}; please report this")),
    }
}

fn words(words: &[&str]) -> Vec<OsString> {
    words.iter().map(OsString::from).collect()
}

fn language(tool: Tool, program: (&str, &str)) -> Result<String, String> {
    try_out(compiler::command(tool, &words(&["-O3"]))?, program)?;
    Ok(tool.find()?.display().to_string())
}

fn rust() -> Result<String, String> {
    let version = cargo::check_llvm("rustc".as_ref())?;
    let rustc = cargo::rustc_command("rustc".as_ref(), &words(&["-Copt-level=3", "-Wlinker-messages"]))?;
    try_out(rustc, ("square.rs", RUST))?;
    Ok(format!("rustc with LLVM {version}"))
}

fn gpu() -> Result<String, String> {
    let (compiler, flags) =
        (compiler::command(Tool::Clang, &words(&["-O3"]))?, "--gpu --process-unprofitable --instrument");
    match try_with(compiler, ("square.c", C), flags, "offloaded")?.contains("ran 1 times on the device") {
        true => Ok("a trial loop ran on the device".into()),
        false => {
            Err("--gpu builds, but neither CUDA's driver nor OpenCL offers a device here, or CONURE_GPU rules it out"
                .into())
        }
    }
}

/// Fails only if C does not work, as few people need every language.
pub fn run() -> Result<(), String> {
    let report = |name: &str, result: Result<String, String>| {
        let (verdict, text) = result.as_ref().map_or_else(|error| ("NO", error), |found| ("ok", found));
        _ = writeln!(std::io::stdout(), "{name:8} {verdict}  {}", text.replace('\n', "\n             "));
        result.is_ok()
    };
    report("LLVM", Ok(LLVM_VERSION.to_owned()));
    report("plugin", Folder::open().and_then(|folder| folder.plugin()).map(|path| path.display().to_string()));
    let has_c = report("C", language(Tool::Clang, ("square.c", C)));
    report("C++", language(Tool::ClangCxx, ("square.cpp", C)));
    report("Fortran", language(Tool::Flang, ("square.f90", FORTRAN)));
    report("Rust", rust());
    report("GPU", gpu());
    if has_c { Ok(()) } else { Err("conure cannot compile C here".into()) }
}
