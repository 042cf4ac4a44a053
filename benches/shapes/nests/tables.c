#include "nest.h"

// box: m:k, k:n, m:n
NEST(table_product, f64 **a, f64 **b, f64 **c) {
  FOR(i, 0, m) FOR(j, 0, n) {
    f64 sum = 0;
    FOR(l, 0, k) sum += a[i][l] * b[l][j];
    c[i][j] = sum;
  }
}

// box: m:k, k:n, m:n
NEST(table_product_by_rows, f32 **a, f32 **b, f32 **c) { FOR(i, 0, m) FOR(l, 0, k) FOR(j, 0, n) c[i][j] += a[i][l] * b[l][j]; }

// plane: m:n, n, m
NEST(table_times_vector, f64 **a, f64 *x, f64 *y) {
  FOR(i, 0, m) {
    f64 sum = 0;
    FOR(j, 0, n) sum += a[i][j] * x[j];
    y[i] = sum;
  }
}

// plane: m:n, n:m
NEST(table_transpose, i32 **a, i32 **b) { FOR(i, 0, m) FOR(j, 0, n) b[j][i] = a[i][j]; }

// plane: m:n, n
NEST(table_column_sums, f32 **a, f32 *s) { FOR(j, 0, n) FOR(i, 0, m) s[j] += a[i][j]; }

// plane: m:n, m:n
NEST(table_blur, u8 **a, u8 **b) {
  FOR(i, 1, m - 1) FOR(j, 1, n - 1) b[i][j] = (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]) / 4;
}
