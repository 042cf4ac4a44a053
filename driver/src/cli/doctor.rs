//! `conure doctor`: builds and runs a small loop nest with each tool, and says what is missing.

use super::toolchain::{LLVM_VERSION, Tool};
use super::unpack::Folder;
use super::{cargo, compiler};
use conure::Flags;
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Output};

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

fn succeed(command: &mut Command) -> Result<Output, String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("cannot run {program}: {error}"))?;
    let complaint = format!("{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim_end());
    if output.status.success() { Ok(output) } else { Err(complaint) }
}

/// Builds `source` with the compiler and runs it. `done` is a word that conure's remarks must hold.
fn try_out(mut compiler: Command, flags: &str, (file, source): (&str, &str), done: &str) -> Result<(), String> {
    let folder = tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
    std::fs::write(folder.path().join(file), source).map_err(|error| format!("cannot write {file}: {error}"))?;
    compiler.args([file, "-o", "square"]).current_dir(&folder).env(Flags::VARIABLE, format!("--remarks {flags}"));
    if !String::from_utf8_lossy(&succeed(&mut compiler)?.stderr).contains(done) {
        return Err(format!("the trial loop was not {done}"));
    }
    match String::from_utf8_lossy(&succeed(&mut Command::new(folder.path().join("square")))?.stdout).trim() {
        CORNER => Ok(()),
        other => Err(format!("the trial loop gave {other} instead of {CORNER}; please report this")),
    }
}

fn words(words: &[&str]) -> Vec<OsString> {
    words.iter().map(OsString::from).collect()
}

fn language(tool: Tool, program: (&str, &str)) -> Result<String, String> {
    try_out(compiler::command(tool, &words(&["-O3"]))?, "", program, "optimized")?;
    Ok(tool.find()?.display().to_string())
}

fn threads() -> Result<String, String> {
    let clang = compiler::command(Tool::Clang, &words(&["-O3"]))?;
    try_out(clang, "--parallel", ("square.c", C), "threaded")
        .map_err(|error| format!("{error}\nOn Debian, the package g++ brings GNU's OpenMP runtime"))?;
    let found = succeed(Tool::Clang.command()?.arg("-print-file-name=libgomp.so"))?.stdout;
    let found = String::from_utf8_lossy(&found);
    Ok(Path::new(found.trim()).canonicalize().map_or("libgomp".into(), |path| path.display().to_string()))
}

fn rust() -> Result<String, String> {
    let version = cargo::check_llvm("rustc".as_ref())?;
    let rustc = cargo::rustc_command("rustc".as_ref(), &words(&["-Copt-level=3"]))?;
    try_out(rustc, "", ("square.rs", RUST), "optimized")?;
    Ok(format!("rustc with LLVM {version}"))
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
    report("OpenMP", threads());
    if has_c { Ok(()) } else { Err("conure cannot compile C here".into()) }
}
