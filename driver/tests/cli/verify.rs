//! `conure verify` passes right loops, and names the element in which spoilt ones differ.

use crate::support::{CONURE, Workspace, text};

const PROGRAM: &str = "#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) void scale(int n, double grid[n][n], double *weights) {
  for (int column = 0; column < n; column++)
    for (int row = 0; row < n; row++) grid[row][column] = grid[row][column] / weights[column];
}
__attribute__((noinline)) int count(int n, int **rows, int *marks) {
  int total = 0;
  for (int column = 0; column < n; column++)
    for (int row = 0; row < n; row++) {
      total += rows[row][column];
      if (column < rows[0][0]) marks[column] = 7;
    }
  return total;
}
__attribute__((noinline)) float sum(int n, double grid[n][n]) {
  float total = 0;
  for (int column = 0; column < n; column++)
    for (int row = 0; row < n; row++) total += 1 / (float)(grid[row][column] + row + 1);
  return total;
}
int main(int arguments, char **) {
  int n = 99 + arguments, *rows[n], *marks = calloc(4, sizeof *marks);
  double (*grid)[n] = calloc(n, sizeof *grid), weights[n];
  for (volatile int row = 0; row < n; row++) {
    weights[row] = 3, rows[row] = calloc(n, sizeof(int)), rows[row][0] = 2;
    for (int column = row ? 0 : 5; column < n; column++) grid[row][column] = 1 + column;
  }
  scale(n, grid, weights);
  printf(\"%d %a\\n\", count(n, rows, marks), grid[7][7] + (sum(n, grid) < 0));
}";

/// Verifies the program, once `edit` has been through the text of the new loops of `function`.
fn verify(flags: &[&str], function: &str, edit: impl Fn(&str) -> String) -> (bool, String) {
    let workspace = Workspace::from_c(PROGRAM, &[&["-g", "-std=c23"], flags].concat());
    workspace.succeed(
        CONURE,
        &["opt", "--strict", "--instrument", "--process-unprofitable", "-S", "input.bc", "-o", "new.ll"],
    );
    let ir = std::fs::read_to_string(workspace.path("new.ll")).unwrap();
    let is_target = |part: &str| part.lines().next().unwrap().contains(&format!("@{function}.0.conure.loops("));
    let parts: Vec<String> =
        ir.split("\ndefine ").map(|part| if is_target(part) { edit(part) } else { part.into() }).collect();
    std::fs::write(workspace.path("new.ll"), parts.join("\ndefine ")).unwrap();
    workspace
        .succeed("clang-22", &["-march=native", "-O1", "-Xclang", "-disable-llvm-passes", "new.ll", "-o", "verified"]);
    let output = workspace.command(CONURE, &["verify", "--", "./verified"]).output().unwrap();
    // The program goes on with the original's results.
    assert_eq!(text(&output.stdout), workspace.expected());
    (output.status.success(), text(&output.stderr))
}

#[test]
fn right_loops_pass() {
    let (passes, said) = verify(&[], "scale", str::to_owned);
    assert!(passes && said.starts_with("conure: verified ") && !said.contains("verified 0"), "{said}");
}

#[test]
fn a_wrong_element_is_named() {
    let (passes, said) = verify(&[], "scale", |loops| loops.replace("= fdiv", "= fmul"));
    let expected = "program.c:4 in `scale`: `grid[0][5]` is 2.0 after the original and 18.0 after the new loops, the first of 9995 differences";
    assert!(!passes && said.contains(expected), "{said}");
}

#[test]
fn a_store_that_is_left_out_is_found() {
    let (passes, said) = verify(&[], "scale", |loops| {
        loops
            .lines()
            .filter(|line| !line.starts_with("  store") && !line.contains("masked.store"))
            .collect::<Vec<_>>()
            .join("\n")
    });
    assert!(!passes && said.contains("`grid[0][5]` is 2.0 after the original and 6.0 after"), "{said}");
}

#[test]
fn a_wrong_result_in_a_variable_is_found() {
    let (passes, said) = verify(&[], "count", |loops| {
        loops.replacen("  ret { i1, i32 } ", "  ret { i1, i32 } { i1 false, i32 1 } ;", 1)
    });
    assert!(
        !passes && said.contains("in `count`: ") && said.contains(" is 0xc8 after the original and 0x1 after"),
        "{said}"
    );
}

#[test]
fn reassociation_gives_the_largest_error() {
    let (passes, said) =
        verify(&["-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math"], "sum", str::to_owned);
    assert!(passes && said.contains("in `sum`: rounds otherwise, as its flags allow"), "{said}");
}
