//! New code rounds as the original does, and raises no floating-point exception of its own.

use crate::support::{CONURE, FORCED, Workspace, text};
use std::fs;

/// Runs `nest` on 37 x 37 of larger arrays, with the exceptions trapping. `b` is zero where `a` is negative.
fn trapping(element: &str, nest: &str) -> String {
    format!(
        r#"#define _GNU_SOURCE
#include <fenv.h>
#include <math.h>
#include <stdio.h>
typedef {element} T;
T a[40][40], b[40][40], c[40][40], huge = sizeof(T) == 4 ? 1e37 : 1e307;
unsigned u[40][40];
#define COLUMNS for (int j = 0; j < n; j++) for (int i = 1; i < n; i++)
__attribute__((noinline)) void kernel(int n, T large) {{ {nest} }}
int main(void) {{
  for (volatile int i = 0; i < 40; i++)
    for (volatile int j = 0; j < 40; j++) a[i][j] = (i * j) % 5 ? 1 + j : -1000, b[i][j] = a[i][j] > 0 ? 2 + i % 3 : 0, c[i][j] = 3;
  static volatile int n = 37;
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  kernel(n, huge);
  for (volatile int i = 0; i < 1600; i += 3) printf("%a %u\n", (double)c[i / 40][i % 40], u[i / 40][i % 40]);
}}"#
    )
}

#[test]
fn idle_lanes_and_false_conditions_raise_no_exception() {
    let nests = [
        "COLUMNS c[i][j] = (c[i][j] + c[i - 1][j]) / a[i][j];",
        "COLUMNS if (b[i][j] != 0) c[i][j] = c[i - 1][j] / b[i][j];",
        "COLUMNS if (a[i][j] > 0) c[i][j] = a[i][j] / 64 * large - c[i - 1][j] / 2;",
        "COLUMNS c[i][j] = (c[i - 1][j] / a[i][j] + 8) / (b[i][j] + 1) < 4 ? 5 : 6;",
        "COLUMNS { T sum = (a[0][j] + b[i][0]) / 4; c[i][j] = sum < 0 ? 0 : sum; }",
        "COLUMNS u[i][j] = u[i - 1][j] + (unsigned)(3e9 + 1 / c[i][j]);",
        "COLUMNS if (a[i][j] > 0) c[i][j] = c[i - 1][j] + __builtin_elementwise_sqrt(a[i][j]);",
        "COLUMNS if (b[i][j] > 0) c[i][j] = c[i - 1][j] + sqrt(b[i][j] - 1);",
        "COLUMNS c[i][j] = (double)c[i - 1][j] / (float)((float)c[i][j] / (float)a[i][j]) / 1000;",
        "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++) c[i][j] += b[i][k] / a[k][j];",
        "COLUMNS c[i][j] = c[i - 1][j] + 1 / a[0][j];",
        "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) c[i][0] += b[i][j] * (1 / a[i][1]) + (T)1 / (n - i);",
        "for (int j = 0; j < n; j++) for (int i = 0; i < j; i++) c[i][j] = c[i][j] / (j - i);",
        // The pivots' columns get short loops, which are left to LLVM.
        "for (int k = 0; k < n; k++) for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) c[i][j] = 1 + c[k][j] / c[i][k];",
    ];
    for (index, nest) in nests.into_iter().enumerate() {
        let element = ["double", "float"][index % 2];
        let workspace = Workspace::from_c(&trapping(element, nest), &[]);
        for flags in [&["--process-unprofitable", "--vector-width=128"][..], &["--process-unprofitable"], FORCED] {
            assert_eq!(workspace.assert_right(flags).counts_in("kernel"), (1, 0), "{nest}");
        }
    }
}

#[test]
fn no_division_runs_ahead_of_the_tests_that_it_waits_for() {
    let nests = [
        // The last tile has idle rows, whose divisors stay in registers.
        "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) c[j][(i - 3) / 2 + 2] = large / a[0][j];",
        // LLVM has moved the division ahead of the empty loop, where nothing uses it.
        "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < i; k++) c[j][k] += (T)1 / i;",
    ];
    for nest in nests {
        let workspace = Workspace::from_c(&trapping("double", nest), &[]);
        for flags in [&["--process-unprofitable", "--disable=vectorize"][..], &["--process-unprofitable"], FORCED] {
            assert_eq!(workspace.assert_right(flags).counts_in("kernel"), (1, 0), "{nest}");
        }
    }
}

/// Runs `nest` with every product free to fuse, as flang leaves them.
fn contracting(nest: &str) -> Workspace {
    let source = format!(
        r#"#include <stdio.h>
double a[50][50], b[50][50], c[50][50], d[50][50], x[50];
#define COLUMNS for (int j = 0; j < n; j++) for (int i = 1; i < n; i++)
#define ROWS for (int i = 1; i < n; i++) for (int j = 0; j < n; j++)
__attribute__((noinline)) void kernel(int n) {{ {nest} }}
int main(void) {{
  for (volatile int i = 0; i < 2500; i++) a[i / 50][i % 50] = (i % 17 - 5) / 7., b[i / 50][i % 50] = i % 13 / 11., x[i % 50] = i / 997.;
  static volatile int n = 47;
  kernel(n);
  for (volatile int i = 0; i < 2500; i++) printf("%a %a\n", c[i / 50][i % 50], d[i / 50][i % 50]);
}}"#
    );
    Workspace::from_c(&source, &["-ffp-contract=fast"])
}

#[test]
fn new_code_fuses_the_products_that_the_original_does() {
    let nests = [
        "COLUMNS c[i][j] = x[j] * x[j] - a[i][j] * b[i][j];",
        "COLUMNS c[i][j] = a[i][j] * b[i][j] + a[i - 1][j] * x[i];",
        "COLUMNS c[i][j] = a[i][j] * b[i][j] - c[i - 1][j] * x[i];",
        "COLUMNS c[i][j] = a[i][j] * -2 + b[i][j] * x[i];",
        "COLUMNS { double p = a[i][j] * b[i][j]; c[i][j] = p + x[i]; d[i][j] = x[j] - p; }",
        "COLUMNS c[i][j] = a[i][j] * b[i][j]; COLUMNS d[i][j] = c[i][j] + x[i];",
        "COLUMNS if (a[i][j] > 0) c[i][j] = c[i - 1][j] - a[i][j] * b[i][j];",
        "ROWS for (int k = 0; k < n; k++) c[i][j] += x[i] * a[i][k] * b[k][j];",
    ];
    for nest in nests {
        let workspace = contracting(nest);
        for flags in [&["--process-unprofitable"], FORCED] {
            let run = workspace.assert_right(flags);
            assert!(run.counts_in("kernel").0 > 0, "{nest}\n{}", run.remarks);
        }
    }
}

#[test]
fn the_code_around_a_nest_fuses_the_products_that_it_did() {
    // The nest only adds. The products before it make one vector, whose lanes subtract and add.
    let complex = "for (int h = 0; h < n; h++) {
      double re = a[h][0] * b[h][0] - a[h][1] * b[h][1], im = a[h][1] * b[h][0] + a[h][0] * b[h][1];
      for (int i = 0; i < n; i++) c[i][0] += re, c[i][1] += im;
    }";
    contracting(complex).assert_right(&["--process-unprofitable"]);
    let certain = "double s = a[n][1] * b[n][2] + x[n]; COLUMNS c[i][j] = c[i - 1][j] + s; d[0][0] = s * x[3] - x[4];";
    assert_eq!(contracting(certain).assert_right(FORCED).counts_in("kernel"), (1, 0));
}

/// The remarks on C source for a target, with every nest transformed that may be.
fn remarks_for(source: &str, flags: &[&str]) -> String {
    let workspace = Workspace::new();
    fs::write(workspace.path("program.c"), source).unwrap();
    let raw = ["-O3", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "program.c"];
    workspace.succeed("clang-22", &[&raw, flags].concat());
    let arguments = ["opt", "--strict", "--remarks", "--process-unprofitable", "program.bc", "-o", "out.bc"];
    text(&workspace.succeed(CONURE, &arguments).stderr)
}

#[test]
fn a_function_is_left_alone_if_the_vectorizer_changes_what_is_fused() {
    const DOUBT: &str = "may or may not fuse";
    // The scalar loop has the product and the sum in different blocks, and the vector loop in one.
    let merged = "void kernel(long n, double a[restrict][99], double c[restrict][99]) {
      for (long i = 0; i < n; i++) for (long j = 0; j < n; j++) {
        double p = a[i][j] * a[i + 1][j];
        if (a[i + 2][j] > 0) { c[i][j] = 1; p = a[i][j] * a[i + 3][j]; }
        c[i + 50][j] = (a[i][j] > 1 ? p * p : -0.) + a[i + 4][j];
      }
      // This nest only adds, but new code for it could change how LLVM treats the one above.
      for (long j = 0; j < n; j++) for (long i = 1; i < n; i++) a[i][j] += a[i - 1][j]; }";
    let for_x86 = |level| remarks_for(merged, &["--target=x86_64-linux-gnu", "-ffp-contract=fast", level]);
    let (fusing, plain) = (for_x86("-march=x86-64-v3"), for_x86("-march=x86-64-v2"));
    assert!(fusing.contains(DOUBT) && !fusing.contains("optimized"), "{fusing}");
    assert!(!plain.contains(DOUBT) && plain.contains("optimized"), "{plain}");

    // On AArch64 the vector loop rounds its products, to add them in order.
    let dots = "void kernel(long n, double a[restrict][99], double *restrict x) {
      for (long i = 0; i < n; i++) for (long j = 0; j < n; j++) x[i] += a[i][j] * a[i + 1][j]; }";
    assert!(remarks_for(dots, &["--target=aarch64-linux-gnu"]).contains(DOUBT));
    assert!(!remarks_for(dots, &["--target=aarch64-linux-gnu", "-ffp-contract=off"]).contains(DOUBT));
}
