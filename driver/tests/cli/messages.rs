//! Messages are true, use the user's names, and advise what works.

use crate::support::{CONURE, Workspace, text};
use serde_json::Value;

const FLIP: &str = "void flip(int n, double *b, const double *a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) b[i * n + j] = a[j * n + i];
}";

/// What conure prints on both streams, in a folder with one source.
fn said(name: &str, source: &str, arguments: &[&str]) -> String {
    let workspace = Workspace::new();
    std::fs::write(workspace.path(name), source).unwrap();
    let output = workspace.command(CONURE, arguments).env("CONURE_FLAGS", "--strict").output().unwrap();
    text(&output.stdout) + &text(&output.stderr)
}

fn explained(name: &str, source: &str, flags: &[&str]) -> String {
    said(name, source, &[&["explain", name, "--", "-march=x86-64-v3"], flags].concat())
}

#[test]
fn each_example_gets_its_code_and_its_advice_works() {
    let verdict = |example: &str| {
        let flags = example.lines().next().and_then(|first| first.strip_prefix("// "));
        let arguments = [&["explain", "a.c", "--format=json", "--", "-march=x86-64-v3"], flags.as_slice()].concat();
        serde_json::from_str::<Value>(&said("a.c", example, &arguments)).unwrap()["nests"][0]["code"].to_string()
    };
    let (mut found, mut expected) = (Vec::new(), Vec::new());
    for section in include_str!("../../../docs/reasons.md").split("\n## ").skip(1) {
        let code = section.split([',', '\n']).next().unwrap();
        assert_eq!(conure::reason(code), Some(section.trim_end()));
        for (example, wanted) in section.split("```c\n").skip(1).zip([code, "optimized"]) {
            found.push(format!("{code}: {}", verdict(example.split("```").next().unwrap())));
            expected.push(format!("{code}: \"{wanted}\""));
        }
    }
    assert_eq!(found, expected);
    assert!(conure::Reason::NAMES.iter().all(|code| conure::reason(code).is_some()));
    assert!(said("a.c", "", &["explain", "--code", "call"]).contains("size it first"));
}

#[test]
fn it_says_when_it_does_nothing() {
    for level in ["-O1", "-Os"] {
        assert!(explained("t.c", FLIP, &[level]).contains("error: t.c: conure does nothing below -O2"));
        for asked in [&["-Rpass-missed=conure"][..], &["-mllvm", "-conure=--remarks"]] {
            let messages = said("t.c", FLIP, &[&["cc", level, "-c", "t.c"], asked].concat());
            assert_eq!(messages.matches("nothing is done below -O2").count(), 1, "{messages}");
        }
        assert_eq!(said("t.c", FLIP, &["cc", level, "-c", "t.c"]), "");
    }
    let generic =
        "pub fn fill<T: Copy>(rows: &mut [Vec<T>], x: T) { for row in rows { for cell in row { *cell = x } } }";
    assert!(said("a.rs", generic, &["explain", "a.rs"]).contains("compiled only where it is used"));
}

#[test]
fn the_order_and_the_least_size_are_those_of_the_new_loops() {
    let text = explained("t.c", FLIP, &[]);
    assert!(
        text.contains("within its tiles and strips, the order is now") && text.contains("which takes n * n >= "),
        "{text}"
    );
}

#[test]
fn each_instance_of_a_template_counts() {
    let source = "template <class T> void add(int n, T *c, const T *a) {
      for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) c[i * n + j] += a[i * n + j];
    }
    template void add(int, float *, const float *);
    template void add(int, double *, const double *);";
    let text = explained("t.cpp", source, &[]);
    assert!(text.contains("`add<float>`") && text.contains("`add<double>`") && text.contains("2 of 2"), "{text}");
    assert!(
        said("t.cpp", source, &["c++", "-O3", "-c", "t.cpp", "-Rpass=conure"])
            .contains("add<float>#0: nest of depth 2")
    );
}

#[test]
fn reassociation_is_not_advised_where_it_is_allowed() {
    let source = "double sweep(int n, double a[n][n]) {
      double worst = 0;
      for (int i = 1; i < n; i++)
        for (int j = 1; j < n; j++) {
          double v = a[i - 1][j] + a[i][j - 1];
          worst = __builtin_fmax(worst, v);
          a[i][j] = v;
        }
      return worst;
    }";
    let text =
        said("m.c", source, &["explain", "m.c", "--disable=wavefront,jam", "--", "-march=x86-64-v3", "-ffast-math"]);
    assert!(text.contains("this needs `a` from an earlier iteration") && !text.contains("-ffast-math"), "{text}");
}

#[test]
fn an_applied_pragma_is_told() {
    let source = "void f(int n, double a[n][n], double b[n][n], double c[n][n]) {
    #pragma unroll_and_jam(4)
      for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
          for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
    }";
    let text = explained("p.c", source, &[]);
    assert!(text.lines().any(|line| line.starts_with("optimized: ") && line.contains("unrolled and jammed")), "{text}");
    assert_eq!(said("p.c", source, &["cc", "-O3", "-Werror", "-c", "p.c"]), "");
}

#[test]
fn a_growing_vector_is_to_be_sized_first() {
    let source = "#include <vector>
    void f(int n, const double *a, std::vector<double> &v) {
      for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) if (a[i] > 0) v.push_back(a[i * n + j]);
    }";
    let text = explained("v.cpp", source, &[]);
    assert!(text.contains("size the vector") && !text.contains("_Znwm"), "{text}");
    let sized = source.replace("if (a[i] > 0) v.push_back(a[i * n + j])", "v[j * n + i] = a[i * n + j]");
    assert!(explained("v.cpp", &sized, &[]).contains("1 of 1"));
}

#[test]
fn exported_files_import_into_a_build() {
    let workspace = Workspace::from_c(FLIP, &["-fno-discard-value-names"]);
    workspace.succeed(CONURE, &["opt", "--export-jscop=scops", "input.bc", "-o", "/dev/null"]);
    let build = ["cc", "-O3", "-c", "program.c", "-Rpass=conure", "-mllvm", "-conure=--import-jscop=scops"];
    assert!(text(&workspace.succeed(CONURE, &build).stderr).contains("optimized"));
    assert!(
        text(&workspace.succeed(CONURE, &["explain", "program.c", "--import-jscop=scops"]).stdout).contains("1 of 1")
    );
    let mistyped = workspace
        .succeed(CONURE, &["opt", "--import-jscop=scops", "--jscop-suffix=nwe", "input.bc", "-o", "/dev/null"]);
    assert!(text(&mistyped.stderr).contains("no file in scops ends in .jscop.nwe"));
}

#[test]
fn fortran_procedures_have_their_own_names() {
    let source = "module fields\ncontains\nsubroutine clear(n, a)\nreal :: a(n, n)\ndo i = 1, n\ndo j = 1, n\na(i, j) = i\nend do\nend do\nend\nend";
    assert!(
        said("f.f90", source, &["fc", "-O3", "-c", "f.f90", "-Rpass=conure"])
            .contains("fields::clear#0: nest of depth 2")
    );
}

#[test]
fn adjacent_nests_may_have_a_file_each() {
    let source = "double x[99][99], y[99][99];
    void two(int n) {
      for (int i = 0; i < n; i++) for (int j = 0; j <= i; j++) x[j][i] = y[i][j] + 1;
      for (int i = 1; i < n; i++) for (int j = 0; j < n; j++) y[j][i] += x[j][i - 1];
    }";
    let workspace = Workspace::from_c(source, &["-fno-discard-value-names"]);
    workspace.succeed(
        "opt-22",
        &["-passes=sroa,instcombine,simplifycfg,loop(loop-rotate),loop-simplify", "input.bc", "-o", "simple.bc"],
    );
    std::fs::create_dir(workspace.path("scops")).unwrap();
    let export = ["-passes=polly-custom<export-jscop>", "-polly-process-unprofitable", "-polly-stmt-granularity=bb"];
    let into = ["-polly-use-llvm-names", "-polly-import-jscop-dir=scops", "simple.bc", "-disable-output"];
    workspace.succeed("opt-22", &[&export[..], &into].concat());
    assert_eq!(std::fs::read_dir(workspace.path("scops")).unwrap().count(), 2);
    let import = workspace
        .succeed(CONURE, &["opt", "--raw", "--remarks", "--import-jscop=scops", "simple.bc", "-o", "/dev/null"]);
    assert_eq!(text(&import.stderr).matches(": optimized").count(), 2, "{}", text(&import.stderr));
}

#[test]
fn a_single_loop_is_a_missed_optimization() {
    let source = "void add(int n, double *a, double *b) {\n  for (int i = 0; i < n; i++) a[i] += b[i];\n}";
    let messages = said("s.c", source, &["cc", "-O3", "-c", "s.c", "-Rpass-missed=conure"]);
    assert!(messages.contains("s.c:2:3: remark: add: nest of depth 1: left alone"), "{messages}");
    assert!(!explained("s.c", source, &[]).contains("nothing needs"));
}

#[test]
fn the_true_obstacle_is_named() {
    let wide = FLIP.replace("int ", "__int128 ");
    assert!(explained("w.c", &wide, &[]).contains("wider than the 64 bits"));
    // None of these is one any more.
    let divided = "void f(int n, int m, float *b, const float *a) { for (int i = 0; i < n * m; i++) b[i] = a[i % m * n + i / m]; }";
    let on_stack = "void f(int n, float a[n][n]) {
      int rows = 64;
      for (int j = 0; j < n; j++) { float t[rows]; for (int i = 0; i < 64; i++) t[i] = a[i][j]; for (int i = 0; i < 64; i++) a[i][j] = t[63 - i]; }
    }";
    let shared = FLIP.replace("  for (int i", "#pragma omp parallel for\n  for (int i");
    for source in [divided, on_stack, &shared] {
        let text = explained("t.c", source, &["-fopenmp"]);
        assert!(text.starts_with("optimized"), "{text}");
        assert!(["stacksave", "omp.", "omp_"].iter().all(|jargon| !text.contains(jargon)), "{text}");
    }
}

#[test]
fn nests_whose_loops_are_not_those_of_the_source_stand_at_their_lines() {
    let blocked = "void f(int n, float c[n][n], float a[n][n], float b[n][n]) {
      for (int top = 0; top < n; top += 32)
        for (int j = 0; j < n; j++)
          for (int i = top; i < top + 32 && i < n; i++)
            for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
    }";
    let flat = "void f(int n, int m, float *b, const float *a) {
      for (int i = 0; i < n * m; i++) b[i] = a[i % m * n + i / m];
    }";
    for (source, action) in [(blocked, "unblocked"), (flat, "vectorized")] {
        let text = explained("t.c", source, &[]);
        assert!(text.contains(action) && text.contains("--> t.c:2:") && !text.contains("warning"), "{text}");
    }
}

#[test]
fn a_spent_budget_is_raised_only_where_that_helps() {
    let text = said("t.c", FLIP, &["explain", "t.c", "--budget=3000"]);
    assert!(text.contains("budget") && text.contains("raise --budget"), "{text}");
    assert!(said("t.c", FLIP, &["explain", "t.c", "--budget=30000000"]).contains("1 of 1"));
}

#[test]
fn the_page_says_what_its_names_stand_for() {
    let page = said("t.c", FLIP, &["explain", "t.c", "--format=html"]);
    assert!(page.contains("// p0 is n\n// S0 is line 3\n// c0, c1, ... count the loops"), "{page}");
}
