//! Nests that a profile or the source calls cold are left alone.

use crate::support::{CONURE, Workspace, text};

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
fn a_nest_must_gain_more_if_a_call_runs_only_one_of_many() {
    let needed = |before: &str| {
        let nest = |case| {
            let sweep =
                format!("for (int i = 1; i < n; i++) for (int j = 0; j < n; j++) a[i][j] = a[i - 1][j] / {case}.5;");
            format!("{before} if (cases >> {case} & 1) {{ ticks++; {sweep} }}\n")
        };
        let source = format!(
            "volatile int ticks; void f(int cases, int n, double a[][n]) {{ if (!cases) ticks--; {} }}",
            (1..=4).map(nest).collect::<String>()
        );
        let workspace = Workspace::from_c(&source, &[]);
        let output = workspace.succeed(CONURE, &["opt", "--remarks", "--disable=jam", "input.bc", "-o", "new.bc"]);
        let remarks = text(&output.stderr);
        remarks.split("conure needs ").skip(1).map(|rest| rest[..3].to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(needed(""), ["1.3"; 4]);
    assert_eq!(needed("else"), ["1.6"; 4]);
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
