//! Eliminations that search for their pivots, and delay their updates past that.

use crate::support::Workspace;

const SEARCH: &str = "long best = k;
    for (long i = k + 1; i < n; i++) if (SIZE(row[i][k]) > SIZE(row[best][k])) best = i;
    if (row[best][k] == 0) return k;";
const EXCHANGES: [&str; 5] = [
    "T *kept = row[best]; row[best] = row[k], row[k] = kept;",
    "for (long j = 0; j < n; j++) { T kept = row[k][j]; row[k][j] = row[best][j], row[best][j] = kept; }",
    "for (long j = k; j < n; j++) { T kept = row[k][j]; row[k][j] = row[best][j], row[best][j] = kept; }",
    "memcpy(spare, row[k], n * sizeof(T)), memmove(row[k], row[best], n * sizeof(T)), memcpy(row[best], spare, n * sizeof(T));",
    // Of columns, which every row takes part in.
    "for (long i = 0; i < n; i++) { T kept = row[i][k]; row[i][k] = row[i][best], row[i][best] = kept; }",
];
const UPDATES: [&str; 6] = [
    "for (long i = k + 1; i < n; i++) { T f = row[i][k] /= row[k][k]; for (long j = k + 1; j < n; j++) row[i][j] -= f * row[k][j]; }",
    "for (long i = k + 1; i < n; i++) { row[i][k] /= row[k][k]; for (long j = k + 1; j < n; j++) row[i][j] -= row[i][k] * row[k][j]; }",
    // The factor is reloaded from an element that the update changes, so nothing can wait.
    "for (long i = k + 1; i < n; i++) { row[i][k] /= 64; for (long j = k; j < n; j++) row[i][j] -= row[i][k] * row[k][j]; }",
    "for (long i = 0; i < n; i++) if (i != k) {
       T f = row[i][k] / row[k][k];
       spare[i] -= f * spare[k];
       for (long j = k; j < n; j++) row[i][j] -= f * row[k][j];
     }",
    "for (long i = k + 1; i < n; i++) { T f = row[i][k] / row[k][k]; if (f > 0) for (long j = k + 1; j < n; j++) row[i][j] -= f * row[k][j]; }",
    // The pivot's row and the far end of another change amid a step.
    "for (long i = k + 1; i < n; i++) {
       T f = row[i][k] / row[k][k];
       if (i % 7 == 3) row[k][n - 1] += 1, row[i - 1][n - 2] /= 2;
       for (long j = k + 1; j < n; j++) row[i][j] -= f * row[k][j];
     }",
];

/// Its rows lie in order, shuffled, twice in the table, and over each other; and one matrix is singular.
fn program(ty: &str, exchange: &str, update: &str, sizes: &str) -> Workspace {
    let source = format!(
        r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>
typedef {ty} T;
#define SIZE(x) ((x) < 0 ? -(x) : (x))
__attribute__((noinline)) long kernel(long n, T **row, T *spare) {{
  for (long k = 0; k < n; k++) {{ {SEARCH} {exchange} {update} }}
  return -1;
}}
int main(void) {{
  static const volatile long sizes[] = {{ {sizes} }};
  for (volatile unsigned call = 0, state = 1; call < 5 * sizeof sizes / sizeof *sizes; call++) {{
    long n = sizes[call / 5], layout = call % 5, step = layout == 3 ? n - 2 : n + 1;
    T *cells = malloc((n * n + 2 * n) * sizeof(T)), **row = malloc(n * sizeof *row);
    for (volatile long at = 0; at < n * n + 2 * n; at++) cells[at] = (T)((state = state * 1664525 + 1013904223) >> 22) - 500;
    for (volatile long i = 0; i < n; i++) row[i] = cells + (layout == 1 ? (n - 1 - i) * 7 % n : i) * step;
    if (layout == 2) row[n / 2] = row[n - 1];
    for (volatile long i = 0; i < n && layout == 4; i++) row[i][n / 3] = 0;
    unsigned hash = kernel(n, row, cells + n * n + n);
    for (volatile long at = 0; at < n * n + 2 * n; at++) {{
      T cell = cells[at] == cells[at] ? cells[at] : 1;
      for (unsigned byte = 0; byte < sizeof cell; byte++) hash = hash * 31 + ((unsigned char *)&cell)[byte];
    }}
    printf("%x\n", hash);
  }}
}}"#
    );
    Workspace::from_c(&source, &["-g"])
}

#[test]
fn each_exchange_and_update_is_right_however_the_rows_lie() {
    for (at, update) in UPDATES.iter().enumerate() {
        for exchange in [at % EXCHANGES.len(), (at + 2) % EXCHANGES.len()] {
            let ty = if exchange % 2 == 0 { "double" } else { "float" };
            let run =
                program(ty, EXCHANGES[exchange], update, "3, 8, 13, 40").assert_right(&["--process-unprofitable"]);
            assert_eq!(
                run.counts_in("kernel.delayed").0 > 0,
                at != 2,
                "update {at}, exchange {exchange}: {}",
                run.remarks
            );
            assert!(!run.remarks.contains("__conure"), "{}", run.remarks);
        }
    }
}

#[test]
fn only_large_matrices_are_delayed_and_only_while_it_pays() {
    let products = |exchange, sizes| {
        let (new, old) = program("double", exchange, UPDATES[0], sizes).assert_right(&[]).counts_in("kernel.delayed");
        (new, new + old)
    };
    assert_eq!(products(EXCHANGES[0], "450"), (0, 0));
    assert!(products(EXCHANGES[0], "601").0 >= 5);
    // Each row needs its updates at once, which takes one call. That must end within a few steps of each of the five matrices.
    assert!((1..5 * 4 * 601).contains(&products(EXCHANGES[4], "601").1));
}
