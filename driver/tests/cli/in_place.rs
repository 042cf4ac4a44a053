//! Nests that work in place, and that copies of their data set free: tables kept as rows, triangular products and shortest paths.

use crate::generated::random::Random;
use crate::support::{Run, Workspace};

const DEFAULT_SEEDS: u64 = 12;
/// Each choice in turn, whatever the sizes.
const ROTATING: &[&str] = &["--dispatch=rotating", "--only-function=kernel", "--print=plan"];

/// `body` works on `a` and `b`. The program calls it at several sizes, and on arrays that overlap too.
fn run(ty: &str, body: &str, flags: &[&str]) -> Run {
    let source = format!(
        r#"#include <stdio.h>
#include <stdlib.h>
typedef {ty} T;
#define FOR(i, first, end) for (int i = first; i < end; i++)
#define DOWN(i, end) for (int i = end - 1; i >= 0; i--)
static inline T least(T x, T y) {{ return x < y ? x : y; }}
__attribute__((noinline)) T kernel(int m, int n, const T *x, const T *y, T *a, T *b) {{ {body} return 0; }}
int main(void) {{
  static const volatile int sizes[][2] = {{ {{ 1, 1 }}, {{ 2, 19 }}, {{ 33, 5 }}, {{ 64, 48 }}, {{ 101, 130 }}, {{ 150, 111 }} }};
  for (volatile unsigned call = 0, state = 1; call < 28; call++) {{
    int m = sizes[call / 4 % 6][0], n = sizes[call / 4 % 6][1], count = 160 * 160;
    T *cells = malloc(4 * count * sizeof(T));
    for (volatile int at = 0; at < 4 * count; at++) cells[at] = ((state = state * 1664525 + 1013904223) >> 29) + 1;
    unsigned hash = (long)kernel(m, n, cells, cells + count, cells + 2 * count, cells + 2 * count + (call < 24 ? count : 1));
    for (volatile int at = 0; at < 4 * count * sizeof(T); at++) hash = hash * 31 + ((unsigned char *)cells)[at];
    printf("%x\n", hash);
    free(cells);
  }}
}}"#
    );
    Workspace::from_c(&source, &["-fno-unroll-loops"]).assert_right(flags)
}

/// Asserts that the new loops run, and that the plan or the remarks name something.
fn assert_gets(ty: &str, body: &str, flags: &[&str], sign: &str) {
    let run = run(ty, body, flags);
    assert!(run.remarks.contains(sign) && run.counts_in("kernel").0 > 0, "{body}\n{}", run.remarks);
}

#[test]
fn a_table_that_is_kept_as_one_or_two_rows_runs_as_a_wavefront() {
    let one = "FOR(i, 0, m) { T corner = a[0]; a[0] = i + 1; FOR(j, 1, n + 1) { T above = a[j];
        a[j] = least(least(above, a[j - 1]) + 1, corner + (x[i] != y[j])); corner = above; } } return a[n];";
    let two = "FOR(i, 0, m) { b[0] = i + 1; FOR(j, 1, n + 1) b[j] = least(least(a[j], b[j - 1]) + 1, a[j - 1] + (x[i] != y[j]));
        T *other = a; a = b; b = other; } return a[n];";
    [one, two].into_iter().for_each(|body| assert_gets("int", body, ROTATING, "wavefront"));
}

#[test]
fn a_table_whose_data_choose_the_cells_to_read_runs_as_a_wavefront() {
    let common = "FOR(i, 1, m + 1) FOR(j, 1, n + 1) { T *cell = a + i * (n + 1) + j;
        if (x[i] == y[j]) *cell = cell[-n - 2] + 1; else *cell = cell[-n - 1] > cell[-1] ? cell[-n - 1] : cell[-1]; }";
    let run = run("int", common, &["--dispatch=rotating", "--only-function=kernel", "--print-after=schedule"]);
    assert!(run.remarks.contains("wavefront") && run.counts_in("kernel").0 > 0, "{}", run.remarks);
    // The first row and column read cells that the nest has not stored, and that need not exist.
    assert!(run.remarks.contains(" when "), "{}", run.remarks);
}

/// Many of these read elements that no row stores, or that an older row has.
#[test]
fn random_tables_of_rows_give_the_plain_results() {
    let seeds = std::env::var("CONURE_TABLES").map_or(DEFAULT_SEEDS, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let random = &mut Random::new(seed);
        let (new, turn) =
            random.pick(&[("a", ""), ("b", "T *other = a; a = b; b = other;"), ("b", "FOR(j, 0, n + 2) a[j] = b[j];")]);
        let border = random.pick(&["", "@[0] = i;", "@[0] = a[0] + 1; @[n + 1] = x[i];"]).replace('@', new);
        let [above, beside] = [(); 2].map(|()| random.pick(&["a[j]", "a[j]", "a[j - 1]", "a[j + 1]", "b[j]", "a[0]"]));
        let after = random.pick(&["", "return a[n];", "FOR(j, 0, n) a[j] += b[j + 1];"]);
        let first = random.pick(&["0", "1", "n / 8"]);
        let cell = format!("{new}[j] = least(least({above}, {new}[j - 1]) + 1, {beside} + (x[i] != y[j]));");
        let body = format!("FOR(i, {first}, m) {{ {border} FOR(j, 1, n + 1) {cell} {turn} }} {after}");
        run(random.pick(&["int", "short", "float"]), &body, ROTATING);
    }
}

#[test]
fn a_triangular_product_that_runs_against_its_sums_reads_a_copy() {
    let right = "DOWN(j, n) { FOR(i, 0, m) a[j * m + i] *= x[j * n + j];
        FOR(k, 0, j) FOR(i, 0, m) a[j * m + i] += x[j * n + k] * a[k * m + i]; }";
    let left = "FOR(j, 0, n) DOWN(i, m) { T sum = a[j * m + i] * x[i * m + i];
        FOR(k, 0, i) sum += x[i * m + k] * a[j * m + k]; a[j * m + i] = sum; }";
    for body in [right, left] {
        assert_gets("double", body, ROTATING, "{ C[i0, i1]");
        assert_gets("double", body, &["--process-unprofitable", "--parallel", "--print=plan"], "pack");
    }
    // A solve reads what it has stored.
    let solve =
        "FOR(j, 0, n) DOWN(k, j) FOR(i, 0, m) a[j * m + i] = (a[j * m + i] ^ x[j * n + k] * a[k * m + i]) & 255;";
    assert!(!run("int", solve, ROTATING).remarks.contains("{ C["));
}

/// The diagonal is negative here and there, so a pivot's row and column change in its own step.
#[test]
fn shortest_paths_run_in_strips_of_rows() {
    let start = "FOR(i, 0, n) a[i * n + i] -= i % 40 == 7 ? 9 : 0;";
    let cell = "a[i * n + j] = least(a[i * n + j], (@ + a[k * n + j]) / 2);";
    let plain = format!("{start} FOR(k, 0, n) FOR(i, 0, n) FOR(j, 0, n) {}", cell.replace('@', "a[i * n + k]"));
    let hoisted = format!(
        "{start} FOR(k, 0, n) FOR(i, 0, n) {{ T via = a[i * n + k]; FOR(j, 0, n) {} }}",
        cell.replace('@', "via")
    );
    for body in [plain, hoisted] {
        assert_gets("int", &body, &["--process-unprofitable", "--parallel", "--print=plan"], "strip i1 by 32 threads");
    }
}

/// The statement that takes the pivot's column is expected to outweigh the few columns that a tile leaves.
#[test]
fn pivots_of_a_narrow_matrix_give_the_plain_results() {
    let narrow = "T s = 0, (*c)[72] = (void *)a; FOR(k, 0, 21) FOR(i, 0, 21) { s = c[i][k + 1];
        FOR(j, 0, 16) c[i][j] = m * c[i][j] + s * c[k][j]; } return s;";
    run("unsigned", narrow, &["--process-unprofitable"]);
}

#[test]
fn a_nest_whose_results_nothing_reads_is_no_error() {
    let unread = "T sums[160] = {0}; FOR(i, 0, m) { FOR(j, 0, n) sums[i] += x[j * m + i]; sums[i] += y[i]; }";
    run("double", unread, &["--process-unprofitable"]);
    run("double", &format!("{unread} return sums[159];"), &["--process-unprofitable"]);
}
