//! New code reads the same `errno` as the original, and leaves the same behind.

use crate::support::{FORCED, Workspace};

#[test]
fn a_nest_sees_the_errors_of_its_own_calls() {
    let source = r#"
#include <errno.h>
#include <math.h>
#include <stdio.h>
enum { N = 60 };
static double a[N][N], b[N][N];
#define BOTH for (int j = 0; j < n; j++) for (int i = 0; i < n; i++)
__attribute__((noinline)) void by_name(int n) {
  BOTH { errno = 0; double y = sqrt(a[i][j]); b[i][j] = errno ? -1 : y; }
}
__attribute__((noinline)) void cleared(int n, int *code) { BOTH { *code = 0; b[i][j] += sqrt(a[i][j]); } }
__attribute__((noinline)) void added(int n, const int *code) { BOTH { b[i][j] += sqrt(fabs(a[i][j]) - i / 50); b[i][j] += *code; } }
__attribute__((noinline)) void as_row(int n, int **code) { BOTH { double y = sqrt(a[i][j]); b[i][j] = y + code[i][0]; } }
__attribute__((noinline, optnone)) void report(void) {
  int code = errno;
  double sum = 0;
  for (int i = 0; i < N * N; i++) sum += isnan(b[i / N][i % N]) ? 7 : b[i / N][i % N], b[i / N][i % N] = 0;
  printf("%d %a\n", code, sum);
  errno = 0;
}
int main(void) {
  volatile int n = N;
  int other = 0, *rows[N];
  for (volatile int i = 0; i < N * N; i++) a[i / N][i % N] = i % 97 == 96 ? -0.5 : 0.5;
  by_name(n), report();
  for (volatile int is_errno = 0; is_errno < 2; is_errno++) {
    int *code = is_errno ? &errno : &other;
    for (volatile int i = 0; i < N; i++) rows[i] = i == 9 ? code : &other;
    cleared(n, code), report();
    added(n, code), report();
    as_row(n, rows), report();
  }
}"#;
    let run = Workspace::from_c(source, &[]).assert_right(FORCED);
    assert!(run.remarks.contains("it uses `errno`"), "{}", run.remarks);
    for function in ["cleared", "added", "as_row"] {
        assert_eq!(run.counts_in(function), (1, 1), "{function}: {}", run.remarks);
    }
}

#[test]
fn the_last_error_in_the_originals_order_is_the_one_that_stays() {
    // A few cells at random get operands that are out of the domain, at a pole, or too large.
    let source = r#"
#include <errno.h>
#include <math.h>
#include <stdio.h>
enum { N = 150 };
static double a[N][N], b[N][N], c[N][N];
#define BOTH for (int j = 0; j < n; j++) for (int i = 0; i < n; i++)
__attribute__((noinline)) void one_call(int n) { BOTH b[i][j] = log(a[i][j]); }
__attribute__((noinline)) void two_calls(int n) { BOTH b[i][j] = sqrt(a[i][j]) + exp(a[j][i]); }
__attribute__((noinline)) void two_nests(int n) {
  BOTH b[i][j] = exp(a[i][j]);
  for (int i = n - 1; i >= 0; i--) for (int j = 0; j < n; j++) c[i][j] = a[i][j] != 7 ? pow(a[i][j], -1.5) : b[i][j];
}
__attribute__((noinline)) void sums(int n) {
  for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int j = 0; j < n; j++) sum += sqrt(a[i][j]);
    b[0][i] = sum + log(a[n - 1 - i][i]);
  }
}
__attribute__((noinline, optnone)) int main(void) {
  void (*nests[])(int) = {one_call, two_calls, two_nests, sums};
  unsigned long seed = 1;
#define RANDOM(count) ((seed = seed * 6364136223846793005 + 1442695040888963407) >> 33) % (count)
  for (int trial = 0; trial < 60; trial++) {
    for (int i = 0; i < N * N; i++) a[i / N][i % N] = 1;
    for (int count = trial % 6; count > 0; count--) {
      int near = trial % 2 ? N : 5, i = RANDOM(near), j = trial % 3 ? RANDOM(near) : N - 1 - i;
      a[i][j] = (double[]){-1, 0, 1e9}[RANDOM(3)];
    }
    for (int nest = 0; nest < 4; nest++) errno = EINTR, nests[nest](N), printf("%d ", errno);
  }
}"#;
    let workspace = Workspace::from_c(source, &[]);
    for flags in [&["--process-unprofitable"], FORCED, &["--process-unprofitable", "--parallel", "--threads=3"]] {
        let run = workspace.assert_right(flags);
        for function in ["one_call", "two_calls", "two_nests", "sums"] {
            assert!(run.counts_in(function).0 >= 60, "{function}: {}", run.remarks);
        }
    }
}
