//! Flags and pragmas that take choices from the cost model. Each result is run.

use crate::support::{CONURE, FORCED, Workspace, text};
use std::fs;

const GRANULARITIES: [&str; 4] = ["bb", "store", "instruction", "scalar-indep"];

/// A program whose function `kernel` runs these loops over the matrices `A`, `B` and `C`.
pub fn program(loops: &str) -> String {
    format!(
        r#"#include <stdio.h>
static double cells[3][44 * 44];
__attribute__((noinline)) void kernel(long n, double A[restrict][44], double B[restrict][44], double C[restrict][44]) {{
{loops}
}}
int main(void) {{
  for (volatile long n = 0; n < 43; n += 3) {{
    volatile double *all = cells[0], sum = 0;
    for (volatile int i = 0; i < 3 * 44 * 44; i++) all[i] = i % 13 / 7.;
    kernel(n, (void *)cells[0], (void *)cells[1], (void *)cells[2]);
    for (volatile int i = 0; i < 3 * 44 * 44; i++) sum += all[i] * (i % 11 + 1);
    printf("%a\n", sum);
  }}
}}
"#
    )
}

const ROWS: &str = "for (long i = 1; i < n; i++)";
const COLUMNS: &str = "for (long j = 1; j < n; j++)";

/// Runs a nest with a pragma on its outer or its inner loop. Returns the remarks, and the IR before LLVM's vectorizer.
fn with_pragmas(outer: &str, inner: &str, body: &str) -> (String, String) {
    let pragma = |text: &str| if text.is_empty() { String::new() } else { format!("#pragma {text}\n") };
    let source = program(&format!("{}{ROWS}\n{}{COLUMNS} {{ {body} }}", pragma(outer), pragma(inner)));
    let workspace = Workspace::from_c(&source, &["-g"]);
    let run = workspace.assert_right(&["--only-function=kernel", "--dump-after=after.ll"]);
    assert_eq!(run.counts_in("kernel").0 > 0, run.remarks.contains("optimized"), "{}", run.remarks);
    (run.remarks, fs::read_to_string(workspace.path("after.ll")).unwrap())
}

#[test]
fn a_pragma_beats_the_cost_model() {
    let (free, two) = ("A[i][j] += B[i][j];", "A[i][j] = A[i][j - 1] / 3; C[i][j] += B[i][j];");
    for (outer, inner, body, action) in [
        ("unroll 3", "", free, "unrolled"),
        ("unroll_and_jam(4)", "", "A[i][j] += A[i - 1][j - 1];", "unrolled and jammed"),
        ("", "clang loop distribute(enable)", two, "distributed"),
        ("clang loop vectorize_width(4) distribute(disable)", "", "A[j][i] += A[j - 1][i];", "vectorized"),
    ] {
        let (remarks, _) = with_pragmas(outer, inner, body);
        assert!(remarks.ends_with(&format!("optimized: {action}\n")), "{outer}{inner}: {remarks}");
    }
    let (remarks, _) = with_pragmas("", "clang loop vectorize(disable)", "A[j][i] += B[j][i];");
    assert!(remarks.contains("its loop pragmas leave it to LLVM"), "{remarks}");
}

#[test]
fn an_illegal_pragma_gets_a_warning_and_is_not_applied() {
    let (remarks, _) = with_pragmas("unroll_and_jam(2)", "", "A[i][j] += A[i - 1][j + 1];");
    let warning = "conure: warning: program.c:5:1: the pragma `unroll_and_jam` is not applied: the dependence on A";
    assert!(remarks.contains(warning) && !remarks.contains("optimized"), "{remarks}");
}

#[test]
fn follow_ups_apply_and_other_pragmas_survive_for_llvm() {
    let (remarks, ir) = with_pragmas("unroll 2", "clang loop interleave_count(3)", "A[i][j] += B[i][j];");
    let id_of = |text: &str| ir.lines().find(|line| line.contains(text)).unwrap().split(' ').next().unwrap();
    let (attribute, new_code) =
        (id_of("\"llvm.loop.interleave.count\", i32 3"), ir.split("conure.loops(").last().unwrap());
    let has_it = |line: &&str| {
        let Some(id) = line.split("!llvm.loop ").nth(1) else { return false };
        ir.lines().any(|own| own.starts_with(&format!("{id} = ")) && own.split([' ', ',', '}']).any(|x| x == attribute))
    };
    assert!(remarks.contains("optimized: unrolled") && new_code.lines().filter(has_it).count() == 3, "{remarks}{ir}");

    let body = "A[i][j] = A[i][j - 1] / 3; C[i][j] += B[i][j];";
    let (remarks, _) = with_pragmas("clang loop unroll_count(2) vectorize_width(2)", "", body);
    assert!(remarks.contains("optimized: vectorized, unrolled"), "{remarks}");
}

#[test]
fn flatten_leaves_one_loop_in_the_same_order() {
    let loops =
        format!("{ROWS} {{ C[i][0] = A[i - 1][3]; for (long j = 0; j < (i < 30 ? i : 30); j++) A[i][j] += C[i][0]; }}");
    let flags = ["--only-function=kernel", "--passes=flatten", "--print=ast"];
    let run = Workspace::from_c(&program(&loops), &[]).assert_right(&flags);
    assert!(run.counts_in("kernel").0 > 0 && run.remarks.contains("flattened"), "{}", run.remarks);
    assert!(run.remarks.contains("for (c0") && !run.remarks.contains("for (c1"), "{}", run.remarks);
}

#[test]
fn every_granularity_handles_phis_boxes_and_invariant_loads() {
    let body = "double s = B[0][0] * A[i][j]; if (s > 1) C[i][j] = s; t = t / 2 + s; A[i][j] = t; B[i][j] = 3;";
    let workspace =
        Workspace::from_c(&program(&format!("double t = 1; {ROWS} {COLUMNS} {{ {body} }} C[0][0] = t;")), &[]);
    let statements = GRANULARITIES.map(|kind| {
        let flags = [&format!("--stmt-granularity={kind}"), "--only-function=kernel", "--print-after=split"];
        let run = workspace.assert_right(&[FORCED, &flags].concat());
        assert!(run.counts_in("kernel").0 > 0, "{kind}: {}", run.remarks);
        run.remarks.matches("{ S").count()
    });
    assert!(statements[0] < statements[1] && statements[1] < statements[2], "{statements:?}");
}

#[test]
fn metadata_ends_a_statement() {
    let workspace = Workspace::new();
    let statements = |mark: &str| {
        let ir = include_str!("pinned.ll").replace("ptr %B\n", &format!("ptr %B{mark}\n")) + "!0 = !{}\n";
        fs::write(workspace.path("marked.ll"), ir).unwrap();
        let flags = ["--raw", "--stmt-granularity=bb", "--passes=split", "--print-after=split"];
        let output = workspace.succeed(CONURE, &[&["opt", "marked.ll", "-o", "out.bc"], &flags[..]].concat());
        text(&output.stderr).matches("{ S").count()
    };
    assert_eq!(statements(", !polly_split_after !0"), statements("") + 1);
}

#[test]
fn functions_and_scops_can_be_picked() {
    let source: String = ["first", "second", "third"]
        .map(|name| format!("void {name}(long n, double A[n][n]) {{ {ROWS} {COLUMNS} A[j][i] *= 3; }}\n"))
        .concat();
    let workspace = Workspace::from_c(&source, &[]);
    for (flags, expected) in [
        (&[][..], "first second third"),
        (&["--only-function=ir"], "first third"),
        (&["--only-function=ir", "--skip-function=^t"], "first"),
        (&["--limit=2"], "first second"),
        (&["--only-scop=second#0"], "second"),
        (&["--skip-passes=schedule", "--limit=0"], ""),
    ] {
        let ir = text(&workspace.succeed(CONURE, &[&["opt", "-S", "input.bc", "-o", "-"], flags].concat()).stdout);
        let changed = ["first", "second", "third"].into_iter().filter(|name| ir.contains(&format!("@{name}.0.conure")));
        assert_eq!(changed.collect::<Vec<_>>().join(" "), expected, "{flags:?}");
    }
}
