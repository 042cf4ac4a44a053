//! What LLVM knows of private globals outlives the new code that uses them.

use crate::support::{CONURE, FORCED, Workspace, text};

const SOURCE: &str = r#"
#include <stdio.h>
#include <stdlib.h>
static double fixed[99][99], (*from)[99], (*to)[99], *again;
#define APART __attribute__((noinline)) void
APART allocate(void) { from = calloc(99, sizeof *from), to = calloc(99, sizeof *to); SHARE; }
APART columns(long n) {
  for (long j = 0; j < n; j++) for (long i = 0; i < n; i++) to[i][j] += from[i][j] + fixed[i][j];
}
APART allocations(long n, long row) { for (long j = 0; j < n; j++) to[row][j + 1] = from[row][j] + j; }
APART variable(long n, double *p) { for (long j = 0; j < n; j++) fixed[1][j + 1] = p[j] + 1; }
int main(void) {
  static volatile long n = 98;
  allocate();
  variable(n, again), allocations(n, n / 50), columns(n);
  for (volatile int j = 0; j < 99; j++) printf("%g %g\n", to[1][j], from[1][j]);
}"#;

/// The tests for overlap that LLVM's vectorizer has put in a function.
fn overlap_tests(workspace: &Workspace, file: &str, function: &str) -> usize {
    let listing = text(&std::fs::read(workspace.path(file)).unwrap());
    let lines =
        listing.lines().skip_while(|line| !(line.starts_with("define") && line.contains(&format!("@{function}("))));
    let lines: Vec<&str> = lines.take_while(|line| *line != "}").collect();
    assert!(lines.iter().any(|line| line.contains(" x double>")), "{lines:#?}");
    lines.iter().filter(|line| line.contains("icmp ult")).count()
}

#[test]
fn other_functions_need_no_more_tests_for_overlap() {
    let workspace = Workspace::from_c(SOURCE, &["-DSHARE=again = calloc(99, 8)"]);
    workspace.succeed("opt-22", &["-O3", "input.bc", "-S", "-o", "llvm.ll"]);
    workspace.succeed(
        CONURE,
        &["opt", "--strict", "--process-unprofitable", "--only-function=columns", "input.bc", "-S", "-o", "conure.ll"],
    );
    for function in ["allocations", "variable"] {
        let [plain, own] = ["llvm.ll", "conure.ll"].map(|file| overlap_tests(&workspace, file, function));
        assert_eq!(own, plain, "{function}");
    }
    assert_eq!(workspace.assert_right(FORCED).counts_in("columns"), (1, 0));
}

#[test]
fn globals_that_are_reached_in_two_ways_may_overlap() {
    let ways = ["to = from", "from = to = calloc(99, sizeof *to)", "from = fixed", "to = (void *)(long)from"];
    for way in ways {
        let share = format!("-DSHARE=again = fixed[1]; if (getenv(\"PATH\")) {way}");
        Workspace::from_c(SOURCE, &[&share]).assert_right(&[FORCED, &["--only-function=columns"]].concat());
    }
}
