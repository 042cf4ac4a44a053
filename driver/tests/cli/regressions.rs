//! Nests that once went wrong, as the generator's shrinking left them.

use crate::support::{Run, Workspace};

/// The body may use the sizes `n`, `m` and `p`, the matrices `a` and `c`, the vector `x`, and a result `s`.
fn assert_right(body: &str, flags: &[&str]) -> Run {
    let source = format!(
        r#"#include <stdio.h>
enum {{ SIDE = 96 }};
__attribute__((noinline)) unsigned kernel(long n, long m, long p, long ld, unsigned a[restrict][ld],
                                          unsigned c[restrict][ld], unsigned *restrict x) {{
  unsigned s = 1;
  {body}
  return s;
}}
static unsigned cells[3][SIDE * SIDE];
int main(void) {{
  static const int sizes[][3] = {{{{0, 1, 2}}, {{2, 3, 1}}, {{7, 5, 9}}, {{21, 35, 18}}, {{40, 17, 33}}}};
  for (volatile int call = 0; call < 5; call++) {{
    const int *size = sizes[call];
    for (volatile unsigned at = 0; at < 3 * SIDE * SIDE; at++) cells[at % 3][at / 3] = at * 2654435761u >> 8;
    unsigned hash = kernel(size[0], size[1], size[2], SIDE, (void *)cells[0], (void *)cells[1], cells[2]);
    for (volatile unsigned at = 0; at < 3 * SIDE * SIDE; at++) hash = hash * 31 + cells[at % 3][at / 3];
    printf("%u\n", hash);
  }}
}}"#
    );
    Workspace::from_c(&source, &[]).assert_right(&[&["--process-unprofitable"], flags].concat())
}

/// Asserts that the nest gets new code, which runs and is right.
fn check(body: &str, flags: &[&str]) {
    let run = assert_right(body, flags);
    assert!(run.counts_in("kernel").0 > 0, "no new code ran: {}", run.remarks);
}

#[test]
fn a_register_tile_of_one_cell_keeps_all_loops() {
    let body = "for (long i = 1; i < n; i++) {
        for (long j = i; j < n; j++) a[i][j] = 3;
        for (long j = 1; j < n; j++) if (x[j] > 1 << 23) a[j][j] += a[j + 1][i] / 3;
    }";
    check(body, &["--register-tile=1x1"]);
}

#[test]
fn the_checker_stops_following_an_old_cell_round_a_loop() {
    let body = "for (long i = 0; i < m; i++)
        for (long j = i; j < p; j++) {
            for (long k = 0; k < i / 2; k++) c[k][j] -= 5;
            for (long k = 1; k < m; k++) s = x[k];
        }";
    let remarks = assert_right(body, &[]).remarks;
    assert!(remarks.contains("the budget for checking values is spent"), "{remarks}");
}

#[test]
fn an_independent_loop_keeps_the_order_within_an_iteration() {
    let body = "for (long i = 0; i < n; i++)
        for (long j = 0; j < m / 2; j++) {
            a[0][2 * j] = c[i][2 * j + 1] * 3 + c[i][2 * j];
            a[0][2 * j + 1] += c[i][2 * j] + a[i][2 * j];
        }";
    check(body, &["--disable=vectorize,jam,interchange"]);
}
