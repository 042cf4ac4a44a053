//! The forms that loops take in four languages, each run where its assumptions hold and where they do not.
//!
//! A line `expect NAME: depth D, new N, old O` in a source says that the deepest SCoP of that function has
//! `D` loops, and that of its calls in `run`, `N` take the new code and `O` the original. A line `specialize NAME` says that
//! the function gets copies for tiny sizes.

use crate::support::{CONURE, FORCED, Workspace, text};

const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/kernels");
const RAW: &str = "-Xclang -disable-llvm-passes";
/// The harness calls `run` twice for each size: with an unreadable page after each buffer, and before it.
const PLACEMENTS: u64 = 2;

fn shell(workspace: &Workspace, line: &str) -> (String, String) {
    let words: Vec<&str> = line.split(' ').collect();
    let output = workspace.succeed(words[0], &words[1..]);
    (text(&output.stdout), text(&output.stderr))
}

/// `compile` turns the file into `input.bc`, and `link` takes objects after it.
fn check(file: &str, compile: &str, link: &str) {
    let workspace = Workspace::new();
    let source = std::fs::read_to_string(format!("{}/tests/cli/forms/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    std::fs::write(workspace.path(file), &source).unwrap();
    for shared in ["harness.c", "harness.h"] {
        std::fs::copy(format!("{KERNELS}/{shared}"), workspace.path(shared)).unwrap();
    }
    shell(&workspace, &format!("{compile} {file} -o input.bc"));
    shell(&workspace, "clang-22 -O1 -fPIC -c harness.c");
    let mut libraries = "-lm";
    if file.ends_with(".rs") {
        std::fs::write(workspace.path("empty.rs"), "").unwrap();
        shell(&workspace, "rustc --crate-type=staticlib empty.rs -o std.a");
        libraries = "std.a -lm";
    }
    let run = |bitcode: &str| {
        shell(&workspace, &format!("clang-22 -O1 -fPIC {RAW} -c {bitcode} -o forms.o"));
        shell(&workspace, &format!("{link} forms.o harness.o {libraries} -o forms"));
        let output = workspace.succeed(workspace.path("forms"), &["check"]);
        (text(&output.stdout), text(&output.stderr))
    };
    let flags = ["opt", "--strict", "--instrument", "--remarks", "input.bc", "-o", "conure.bc"];
    let remarks = text(&workspace.succeed(CONURE, &[&flags, &FORCED[..1]].concat()).stderr);
    let ((expected, _), (hashes, counts)) = (run("input.bc"), run("conure.bc"));
    assert_eq!(hashes, expected, "{remarks}");

    for (_, name) in source.lines().filter_map(|line| line.split_once("// specialize ")) {
        let is_done = |remark: &str| remark.starts_with(&format!("{name}: ")) && remark.contains("specialized");
        assert!(remarks.lines().any(is_done), "{name}\n{remarks}");
    }
    let expectations = source.lines().filter_map(|line| line.split_once(" expect ")?.1.split_once(": "));
    let wrong = expectations.map(|(name, wanted)| (name, wanted, outcome(name, &remarks, &counts)));
    let wrong: Vec<_> = wrong.filter(|(_, wanted, found)| found.as_deref() != Some(wanted)).collect();
    assert!(source.contains(" expect ") && wrong.is_empty(), "{wrong:#?}\n{remarks}");
}

/// What became of the deepest SCoP of a function, in the words of an expectation.
fn outcome(function: &str, remarks: &str, counts: &str) -> Option<String> {
    let number_after = |line: &str, words: &str| {
        line.split_once(words)?.1.split(|letter: char| !letter.is_ascii_digit()).next()?.parse::<u64>().ok()
    };
    let ran = counts.lines().filter_map(|line| {
        let scop = line.strip_prefix("conure: ")?.split_once(": ")?.0;
        let remark = remarks
            .lines()
            .find(|remark| remark.contains(&format!("{function}#{}: ", scop.rsplit('#').next().unwrap())))?;
        let [new, old] = [number_after(line, "new code ran ")?, number_after(line, "fall-back ")?];
        scop.split_once('#')?.0.ends_with(function).then_some((number_after(remark, "depth ")?, new, old))
    });
    let (depth, new, old) = ran.max()?;
    Some(format!("depth {depth}, new {}, old {}", new / PLACEMENTS, old / PLACEMENTS))
}

#[test]
fn c() {
    for file in ["forms.c", "programs.c", "pixels.c"] {
        check(file, &format!("clang-22 -O3 {RAW} -emit-llvm -c"), "clang-22");
    }
}

#[test]
fn cpp_with_debug_information() {
    check("forms.cpp", &format!("clang++-22 -std=c++20 -O2 -g {RAW} -emit-llvm -c"), "clang++-22");
}

#[test]
fn fortran() {
    for file in ["forms.f90", "programs.f90"] {
        check(file, "flang-22 -O3 -ffp-contract=off -emit-llvm -c -mllvm -opt-bisect-limit=0", "flang-22");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn helpers() {
    check("helpers.c", &format!("clang-22 -O3 -march=x86-64-v3 {RAW} -emit-llvm -c"), "clang-22");
    check("helpers.f90", "flang-22 -O3 -march=x86-64-v3 -emit-llvm -c -mllvm -opt-bisect-limit=0", "flang-22");
}

#[test]
fn rust_with_unwinding() {
    let flags = "--edition=2024 --crate-type=lib -Copt-level=3 -Ccodegen-units=1 -Cno-prepopulate-passes";
    for file in ["forms.rs", "programs.rs", "pixels.rs"] {
        check(file, &format!("rustc {flags} --emit=llvm-bc"), "clang-22");
    }
}

#[test]
fn a_module_that_gains_nothing_comes_out_as_llvm_leaves_it() {
    let source = r#"
static unsigned mix(const unsigned *words, int count, unsigned hash) {
  for (int i = 0; i < count; i++) {
#define ROUND(k) hash = (hash ^ words[i] >> k) * 2654435761u; hash ^= hash >> (k + 3);
#define ROUNDS(k) ROUND(k) ROUND(k + 1) ROUND(k + 2) ROUND(k + 3) ROUND(k + 4) ROUND(k + 5)
    ROUNDS(0) ROUNDS(6) ROUNDS(12) ROUNDS(18)
  }
  return hash;
}
unsigned hash_rows(const unsigned *words, int rows, int count) {
  unsigned hash = mix(words, rows, 1);
  for (int row = 0; row < rows; row++) hash = mix(words + row * count, count, hash);
  return hash;
}
void scale(int n, double a[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i][j] *= 2;
}"#;
    let workspace = Workspace::from_c(source, &["-march=x86-64-v3"]);
    let ours = workspace.succeed(CONURE, &["opt", "-S", "input.bc", "-o", "-"]).stdout;
    let [ours, theirs] = [ours, workspace.succeed("opt-22", &["-O3", "-S", "input.bc"]).stdout].map(|it| text(&it));
    assert!(theirs.contains("call fastcc i32 @mix"), "LLVM was to leave a call that conure could inline");
    assert_eq!(ours.split_once('\n').unwrap().1, theirs.split_once('\n').unwrap().1);
}
