//! Nests that a profile or the source calls cold are left alone.

use crate::support::{Workspace, text};

/// A program whose function has these attributes, and this code around its nest.
fn program(attributes: &str, before: &str, flags: &[&str]) -> Workspace {
    let source = format!(
        r#"#include <stdio.h>
static double a[200][200], sums[200];
static volatile int ticks;
{attributes} __attribute__((noinline)) void sum(int n, int flag, double a[][200], double *sums) {{
  {before}
    for (int j = 0; j < n; j++)
      for (int i = 0; i < n; i++) sums[j] += a[i][j];
}}
int main(void) {{
  for (volatile int i = 0; i < 200 * 200; i++) a[i / 200][i % 200] = i % 7 / 9.;
  sum(199 + ticks, 1 + ticks, a, sums);
  printf("%a %a\n", sums[0], sums[198]);
}}"#
    );
    Workspace::from_c(&source, flags)
}

fn is_cold(workspace: &Workspace, flags: &[&str]) -> bool {
    let run = workspace.assert_right(flags);
    let is_cold = run.remarks.contains("marks it as cold");
    assert_eq!(run.counts_in("sum").0, u64::from(!is_cold), "{}", run.remarks);
    is_cold
}

#[test]
fn the_source_marks_a_nest_as_cold() {
    let unlikely = program("", "if (__builtin_expect(flag, 0))", &[]);
    assert!(is_cold(&unlikely, &[]) && !is_cold(&unlikely, &["--process-unprofitable"]));
    assert!(is_cold(&program("__attribute__((cold))", "", &[]), &[]));
    assert!(!is_cold(&program("", "if (__builtin_expect(flag, 1))", &[]), &[]));
}

#[test]
fn a_nest_after_a_long_loop_is_not_cold() {
    assert!(!is_cold(&program("", "while (__builtin_expect(ticks < 9, 1)) ticks++;", &[]), &[]));
}

#[test]
fn a_profile_marks_only_what_never_ran() {
    for (calls, taken, expected) in [(0, 0, true), (1_000_000, 0, true), (1_000_000, 500, false)] {
        let workspace = program("", "if (flag)", &[]);
        let ir = text(&workspace.succeed("opt-22", &["-S", "input.bc"]).stdout);
        let (head, body) = ir.split_at(ir.find("void @sum(").unwrap());
        let (body, branch) = (body.replacen(" {\n", " !prof !1000 {\n", 1), |line: &&str| line.contains("br i1"));
        let test = body.lines().find(branch).unwrap();
        let body = body.replacen(test, &format!("{test}, !prof !1001"), 1);
        let counts = format!(
            "!1000 = !{{!\"function_entry_count\", i64 {calls}}}\n!1001 = !{{!\"branch_weights\", i32 {taken}, i32 {}}}\n",
            calls - taken
        );
        std::fs::write(workspace.path("counted.ll"), [head, &body, &counts].concat()).unwrap();
        workspace.succeed("opt-22", &["counted.ll", "-o", "input.bc"]);
        assert_eq!(is_cold(&workspace, &[]), expected, "{taken} of {calls}");
    }
}
