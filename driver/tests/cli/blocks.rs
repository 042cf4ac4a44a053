//! Nests that their authors have cut into blocks of a run-time size.

use crate::support::{FORCED, Run, Workspace};

/// Runs a body with blocks of several sizes, and lastly with `c` on top of `a`.
fn run(body: &str, flags: &[&str]) -> Run {
    let source = format!(
        r#"
#include <stdio.h>
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define BLOCKS(start, size) for (int start = 0; start < n; start += size)
#define WITHIN(i, start, size) for (int i = start; i < MIN(start + size, n); i++)
enum {{ N = 101, LD = 104 }};
static double as[LD * LD], bs[LD * LD], cs[LD * LD];
__attribute__((noinline)) double kernel(int n, int s, int t, double (*c)[LD], double (*a)[LD], double (*b)[LD]) {{
  double total = 0;
  {body}
  return total;
}}
__attribute__((noinline, optnone)) void call(int s, int t, double *c) {{
  for (int i = 0; i < LD * LD; i++) as[i] = (i % 7 + 1) / 900., bs[i] = i % 11 / 70., cs[i] = i % 3;
  double sum = kernel(N, s, t, (void *)c, (void *)as, (void *)bs);
  for (int i = 0; i < LD * LD; i++) sum = sum * 0.999 + c[i];
  printf("%a\n", sum);
}}
int main(void) {{ call(7, 5, cs), call(32, 50, cs), call(2, 3, cs), call(100, 101, cs), call(7, 5, as); }}"#
    );
    Workspace::from_c(&source, &["-ffp-contract=off"]).assert_right(flags)
}

/// Asserts that one SCoP of this depth serves each call whose arrays are apart.
fn is_undone(depth: usize, body: &str) {
    for flags in [&FORCED[..1], FORCED] {
        let run = run(body, flags);
        assert!(run.remarks.contains(&format!("kernel#0: nest of depth {depth}: optimized")), "{}", run.remarks);
        assert_eq!(run.counts_in("kernel"), (4, 1), "{}", run.remarks);
    }
}

/// Asserts that no SCoP has this depth.
fn is_kept(depth: usize, body: &str) {
    let remarks = run(body, FORCED).remarks;
    assert!(remarks.contains(&format!("kernel: nest of depth {depth}: left alone")), "{remarks}");
}

#[test]
fn a_product_is_planned_afresh() {
    let product = "BLOCKS(u, s) BLOCKS(v, t) BLOCKS(w, s) WITHIN(i, u, s) WITHIN(k, w, s) WITHIN(j, v, t) c[i][j] += a[i][k] * b[k][j];";
    is_undone(6, product);
    let remarks = run(product, &[]).remarks;
    assert!(remarks.contains("depth 6: optimized: unblocked, tiled, packed"), "{remarks}");
    assert!(!run(product, &["--disable=unblocking"]).remarks.contains("depth 6: optimized"));
}

#[test]
fn each_block_may_load_its_partial_sums_and_its_factors() {
    is_undone(
        4,
        "BLOCKS(w, s) for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) {
           double sum = c[i][j]; WITHIN(k, w, s) sum += a[i][k] * b[k][j]; c[i][j] = sum; }",
    );
    is_undone(
        4,
        "BLOCKS(v, t) for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) {
           double factor = 2 * a[i][k]; WITHIN(j, v, t) c[i][j] += factor * b[k][j]; }",
    );
}

#[test]
fn dependences_may_run_forwards_through_the_blocks() {
    is_undone(
        4,
        "BLOCKS(u, s) BLOCKS(v, t) WITHIN(i, u, s) WITHIN(j, v, t) c[i + 1][j + 1] = (c[i][j + 1] + c[i + 1][j]) / 2 + a[i][j];",
    );
}

#[test]
fn blocks_that_cut_a_dependence_are_kept() {
    is_kept(3, "BLOCKS(v, t) for (int i = 0; i < n; i++) WITHIN(j, v, t) c[i + 1][j] = c[i][j + 1] / 2 + a[i][j];");
    is_kept(3, "BLOCKS(v, t) for (int i = 0; i < n; i++) WITHIN(j, v, t) total += a[i][j];");
    is_kept(3, "BLOCKS(v, t) for (int i = 0; i < n; i++) WITHIN(j, v, t) c[0][0] += a[i][j];");
}

#[test]
fn blocks_that_show_in_the_result_are_kept() {
    let rows = |body: &str| format!("BLOCKS(v, t) for (int i = 0; i < n; i++) {{ {body} }}");
    is_kept(3, &rows("double sum = 0; WITHIN(j, v, t) sum += a[i][j]; c[i][0] += sum;"));
    is_kept(3, &rows("double sum = 0; WITHIN(j, v, t) c[i][j] = sum += a[i][j];"));
    is_kept(3, &rows("WITHIN(j, v, t) c[i][j] += a[i][v];"));
    is_kept(3, &rows("WITHIN(j, v, t) c[i][j] += a[i][j - v];"));
    is_kept(3, &rows("WITHIN(j, v, t) if (j - v == 40) c[i][j] += a[i][j];"));
    is_kept(3, &rows("WITHIN(j, v, t) c[i][j] += a[i][j]; c[i][n] += 1;"));
}

#[test]
fn blocks_that_miss_or_repeat_elements_are_right() {
    run("BLOCKS(v, t) for (int i = 0; i < n; i++) WITHIN(j, v, s) c[i][j] += a[i][j];", FORCED);
    run("BLOCKS(v, t) for (int i = 0; i < n; i++) WITHIN(j, v, t + 1) c[i][j] += a[i][j];", FORCED);
    // The last blocks are missing for the smaller sizes only.
    let short = "for (int v = 0; v < n - 20; v += t) for (int i = 0; i < n; i++) WITHIN(j, v, t) c[i][j] += a[i][j];";
    assert_eq!(run(short, FORCED).counts_in("kernel"), (1, 4));
}

/// As in a loop of OpenMP, LLVM takes the first value of the bound from a store, and reads the others back.
#[test]
fn rows_up_to_a_bound_that_is_read_back_are_planned_together() {
    let source = r#"
#include <stdio.h>
static float in[96 * 96], weight[96 * 96], out[96 * 96];
__attribute__((noinline)) void share(int *last) { *last = 99; }
__attribute__((noinline)) void layer(int blocks, const int *width, float *out, const float *in, const float *weight) {
  int last;
  share(&last);
  last = last < blocks - 1 ? last : blocks - 1;
  const int rows = 8;
  for (int block = 0; block <= last; block++)
    for (int o = 0; o < *width; o++) {
      float sums[rows];
      for (int r = 0; r < rows; r++) sums[r] = 0;
      for (int i = 0; i < *width; i++)
        for (int r = 0; r < rows; r++) sums[r] += in[(block * rows + r) * *width + i] * weight[o * *width + i];
      for (int r = 0; r < rows; r++) out[(block * rows + r) * *width + o] = sums[r];
    }
}
int main(void) {
  for (volatile int i = 0; i < 96 * 96; i++) in[i] = i % 7 / 3., weight[i] = i % 11 / 9.;
  for (volatile int blocks = 0; blocks <= 12; blocks += 6) layer(blocks, &(int){91}, out, in, weight);
  for (volatile int i = 0; i < 96 * 96; i += 13) printf("%a\n", out[i]);
}"#;
    let run = Workspace::from_c(source, &[]).assert_right(FORCED);
    assert!(run.remarks.contains("layer#0: nest of depth 3: optimized: unblocked"), "{}", run.remarks);
    assert_eq!(run.counts_in("layer").0, 2, "{}", run.report);
}
