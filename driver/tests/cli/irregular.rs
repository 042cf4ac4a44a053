//! Nests as numerical libraries write them: tests for zero, packed triangles, strides and records.

use crate::support::{FORCED, Workspace};

fn workspace(source: &str) -> Workspace {
    Workspace::from_c(source, &["-ffp-contract=off"])
}

#[test]
fn a_product_that_skips_zeros_gets_new_code_for_data_without_any() {
    // A skipped product with an infinity would be a NaN.
    let source = r#"
#include <math.h>
#include <stdio.h>
static double a[101 * 101], b[101 * 101], c[101 * 101];
__attribute__((noinline)) void kernel(int n, double C[n][n], double A[n][n], double B[n][n]) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      if (A[i][k] != 0)
        for (int j = 0; j < n; j++) C[i][j] += A[i][k] * B[k][j];
}
__attribute__((noinline, optnone)) void call(int n, int zero) {
  for (int i = 0; i < n * n; i++) a[i] = (i % 7 + 1) / 9., b[i] = i % 5 / 7., c[i] = i % 3;
  if (zero >= 0) a[zero] = 0, b[zero % n * n] = INFINITY;
  kernel(n, (void *)c, (void *)a, (void *)b);
  for (int i = 0; i < n * n; i += i % n ? 25 : n - 1) printf("%a\n", c[i]);
  printf("%a\n", c[n * n - n]);
}
int main(void) { call(101, -1), call(101, 0), call(101, 101 * 101 - 1), call(20, -1); }"#;
    let run = workspace(source).assert_right(&[]);
    assert_eq!(run.counts_in("kernel"), (1, 3), "{}", run.remarks);
}

#[test]
fn a_size_that_data_may_leave_unread_is_loaded_if_the_first_iteration_does() {
    let source = r#"
#include <stdio.h>
static double z[41][200], sines[40];
__attribute__((noinline)) void kernel(int n, const int *rows, const double *s, double (*z)[200]) {
  for (int j = 0; j < n; j++) {
    double sine = s[j];
    if (sine != 0)
      for (int i = 0; i < *rows; i++) {
        double kept = z[j][i];
        z[j][i] = 0.8 * kept + sine * z[j + 1][i], z[j + 1][i] = 0.8 * z[j + 1][i] - sine * kept;
      }
  }
}
__attribute__((noinline, optnone)) void call(const int *rows, int first, int last) {
  for (int i = 0; i < 41 * 200; i++) z[i / 200][i % 200] = i % 7 / 9.;
  for (int j = 0; j < 40; j++) sines[j] = first <= j && j <= last ? 0.6 : 0;
  kernel(40, rows, sines, z);
  for (int j = 0; j <= 40; j++) printf("%a %a\n", z[j][j], z[j][199]);
}
int main(void) { call(&(int){200}, 0, 39), call(&(int){200}, 1, 39), call(0, 40, 40), call(&(int){200}, 0, 38); }"#;
    let run = workspace(source).assert_right(FORCED);
    assert_eq!(run.counts_in("kernel"), (2, 2), "{}", run.remarks);
    workspace(source).assert_right(&[]);
}

#[test]
fn a_test_of_what_the_nest_computes_is_not_made_in_advance() {
    // No cell of B is zero at the start, and the whole second row is once the first is eliminated.
    let source = r#"
#include <math.h>
#include <stdio.h>
static double a[101 * 101], b[101 * 101];
__attribute__((noinline)) void kernel(int n, double B[n][n], double A[n][n]) {
  for (int j = 0; j < n; j++)
    for (int k = 0; k < n; k++)
      if (B[j][k] != 0)
        for (int i = k + 1; i < n; i++) B[j][i] -= B[j][k] * A[k][i];
}
int main(void) {
  for (volatile int i = 0; i < 101 * 101; i++) a[i] = i < 101 ? 1 : INFINITY, b[i] = 2;
  kernel(101, (void *)b, (void *)a);
  for (volatile int i = 0; i < 101 * 101; i += 50) printf("%a\n", b[i]);
}"#;
    for flags in [&[], FORCED] {
        let run = workspace(source).assert_right(flags);
        assert!(!run.stdout.contains("nan"), "{}", run.remarks);
    }
}

#[test]
fn packed_triangles_are_modelled_and_tested_for_overlap() {
    let source = r#"
#include <stdio.h>
static double cells[201 * 202 / 2], x[201], y[201];
__attribute__((noinline)) void running(int n, double *y, const double *packed, const double *x) {
  for (int i = 0, k = 0; i < n; i++) {
    double sum = 0;
    for (int j = 0; j <= i; j++) sum += packed[k++] * x[j];
    y[i] = sum;
  }
}
__attribute__((noinline)) void formula(long n, double *y, const double *packed, const double *x) {
  for (long i = 0; i < n; i++) {
    double sum = 0;
    for (long j = 0; j <= i; j++) sum += packed[i * (i + 1) / 2 + j] * x[j];
    y[i] += sum;
  }
}
int main(void) {
  for (volatile int i = 0; i < 201 * 202 / 2; i++) cells[i] = i % 7 / 90., x[i % 201] = i % 5 / 7.;
  for (volatile int overlap = 0; overlap < 2; overlap++) {
    double *out = overlap ? cells + 9000 : y;
    running(201, out, cells, x), formula(201, out, cells, x);
    for (volatile int i = 0; i < 201; i++) printf("%a\n", out[i]);
  }
}"#;
    for flags in [&FORCED[..1], FORCED] {
        let run = workspace(source).assert_right(flags);
        assert_eq!([run.counts_in("running"), run.counts_in("formula")], [(1, 1); 2], "{}", run.remarks);
    }
}

#[test]
fn a_running_index_that_wraps_is_followed() {
    let source = r#"
#include <stdio.h>
static double cells[1 << 16], out[400];
__attribute__((noinline)) void kernel(long n, double *restrict y, const double *restrict middle) {
  for (long i = 0, k = 0; i < n; i++) {
    k = (short)k;
    for (long j = 0; j <= i; j++) y[j] += middle[(short)k++];
  }
}
int main(void) {
  for (volatile int i = 0; i < 1 << 16; i++) cells[i] = i / 7.;
  for (volatile long n = 100; n <= 400; n += 150) kernel(n, out, cells + (1 << 15));
  for (volatile int i = 0; i < 400; i++) printf("%a\n", out[i]);
}"#;
    workspace(source).assert_right(FORCED);
    workspace(&source.replace("(short)k++", "k++").replace("[1 << 16]", "[1 << 17]")).assert_right(FORCED);
}

#[test]
fn a_subscript_that_rises_and_falls_is_not_bounded_by_its_ends() {
    let source = r#"
#include <stdio.h>
static double cells[4000];
__attribute__((noinline)) void kernel(long n, double *out, const double *in) {
  for (long i = 0; i <= 100; i++)
    for (long j = 0; j < n; j++) out[j] += in[i * (100 - i) + j];
}
int main(void) {
  for (volatile int i = 0; i < 4000; i++) cells[i] = i % 11 / 7.;
  volatile long n = 40;
  kernel(n, cells + 2480, cells);
  for (volatile int i = 2480; i < 2520; i++) printf("%a\n", cells[i]);
}"#;
    workspace(source).assert_right(FORCED);
}

#[test]
fn jammed_rows_that_update_the_same_cells_keep_their_order() {
    let source = r#"
#include <stdio.h>
typedef struct { double re, im; } pair;
static double a[2 * 203 * 203], x[2 * 203], y[3 * 203];
__attribute__((noinline)) void strided(int n, int step, double *y, double A[n][n], double *x) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) y[j * step] += x[i] * A[i][j];
}
__attribute__((noinline)) void records(int n, pair *y, pair A[n][n], pair *x) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      pair left = x[i], right = A[i][j];
      y[j].re += left.re * right.re - left.im * right.im;
      y[j].im += left.re * right.im + left.im * right.re;
    }
}
__attribute__((noinline)) void both(int n, double *y, double A[n][n], double *x) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      y[j] += x[i] * A[i][j];
      A[i][j] = y[j] / 64;
    }
}
int main(void) {
  for (volatile int i = 0; i < 2 * 203 * 203; i++) a[i] = i % 7 / 9., x[i % 406] = i % 5 / 7.;
  for (volatile int step = 1; step < 4; step++) strided(203, step, y, (void *)a, x);
  records(203, (void *)y, (void *)a, (void *)x);
  both(203, y, (void *)a, x);
  for (volatile int i = 0; i < 3 * 203; i++) printf("%a %a\n", y[i], a[i * 67]);
}"#;
    let workspace = workspace(source);
    workspace.assert_right(&[]);
    let run = workspace.assert_right(&["--process-unprofitable", "--disable=packing,interchange"]);
    for function in ["strided", "records", "both"] {
        assert!(run.counts_in(function).0 > 0, "{function}: {}", run.remarks);
    }
    assert!(run.remarks.contains("jammed"), "{}", run.remarks);
}

#[test]
fn sums_of_records_stay_in_registers_up_to_the_last_cell() {
    let source = r#"
#include <stdio.h>
typedef struct { float re, im; } pair;
static pair a[67 * 67], b[67 * 67], c[67 * 67 + 1];
__attribute__((noinline)) void both(int n, pair C[n][n], pair A[n][n], pair B[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) {
        pair left = A[i][k], right = B[k][j];
        C[i][j].im += left.re * right.im + left.im * right.re;
        C[i][j].re += left.re * right.re - left.im * right.im;
      }
}
__attribute__((noinline)) void one(int n, pair C[n][n], pair A[n][n], pair B[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) C[i][j].im += A[i][k].re * B[k][j].im;
}
int main(void) {
  for (volatile int i = 0; i < 67 * 67; i++) a[i] = (pair){i % 7 / 9., i % 3}, b[i] = (pair){i % 5, i % 11 / 7.};
  volatile int n = 67;
  both(n, (void *)c, (void *)a, (void *)b);
  one(n, (void *)c, (void *)a, (void *)b);
  for (volatile int i = 0; i <= 67 * 67; i++) printf("%a %a\n", c[i].re, c[i].im);
}"#;
    let run = workspace(source).assert_right(&[]);
    assert_eq!([run.counts_in("both"), run.counts_in("one")], [(1, 0); 2], "{}", run.remarks);
}

#[test]
fn strides_in_bytes_are_tested_to_be_whole_elements() {
    let source = r#"
#include <stdio.h>
static double cells[8000], sums[40];
__attribute__((noinline)) void kernel(long n, long down, long across, double *out, const double *in) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) out[j] += in[(i * down + j * across) >> 3];
}
__attribute__((noinline, optnone)) void call(long down, long across) {
  kernel(40, down, across, sums, cells);
  for (int j = 0; j < 40; j++) printf("%a\n", sums[j]);
}
int main(void) {
  for (volatile int i = 0; i < 8000; i++) cells[i] = i / 7.;
  call(800, 8), call(804, 8), call(800, 12), call(803, 9);
}"#;
    let run = workspace(source).assert_right(FORCED);
    assert_eq!(run.counts_in("kernel").0, 1, "{}", run.remarks);
}
