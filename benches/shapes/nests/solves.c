#include "nest.h"

// square: n*n, n, n
NEST(forward_by_rows, f64 *a, f64 *b, f64 *x) {
  FOR(i, 0, n) {
    f64 sum = b[i];
    FOR(j, 0, i) sum -= a[i * n + j] * x[j];
    x[i] = sum / (n + a[i * n + i]);
  }
}

// square: n*n, n
NEST(forward_by_columns, f32 *a, f32 *x) {
  FOR(j, 0, n) {
    x[j] = (1 + x[j]) / (n + a[j * n + j]);
    FOR(i, j + 1, n) x[i] -= a[i * n + j] * x[j];
  }
}

// gram: m*m, m*n
NEST(solve_many, f64 *a, f64 *b) {
  FOR(i, 0, m) {
    FOR(l, 0, i) FOR(j, 0, n) b[i * n + j] -= a[i * m + l] * b[l * n + j];
    FOR(j, 0, n) b[i * n + j] = (1 + b[i * n + j]) / (m + a[i * m + i]);
  }
}

// cube: n*n
NEST(eliminate, f64 *a) {
  FOR(p, 0, n) FOR(i, p + 1, n) {
    a[i * n + p] /= n + a[p * n + p];
    FOR(j, p + 1, n) a[i * n + j] -= a[i * n + p] * a[p * n + j];
  }
}

// cube: n*n, n*n
NEST(cholesky, f32 *a, f32 *r) {
  FOR(i, 0, n) FOR(j, 0, i + 1) {
    f32 sum = a[i * n + j];
    FOR(l, 0, j) sum -= r[i * n + l] * r[j * n + l];
    r[i * n + j] = sum / (n + a[j * n + j]);
  }
}

// cube: n*n
NEST(shortest_paths, i32 *d) {
  FOR(l, 0, n) FOR(i, 0, n) FOR(j, 0, n) d[i * n + j] = MIN(d[i * n + j], d[i * n + l] + d[l * n + j]);
}

// cube: n*n
NEST(reachability, u8 *r) { FOR(l, 0, n) FOR(i, 0, n) FOR(j, 0, n) r[i * n + j] |= r[i * n + l] & r[l * n + j]; }

// plane: m*n, m*n, m*n
NEST(tridiagonal_rows, f64 *a, f64 *c, f64 *x) {
  FOR(i, 0, m) {
    FOR(j, 1, n) c[i * n + j] = 1 / (4 - a[i * n + j] * c[i * n + j - 1]);
    for (int j = n - 2; j >= 0; j--) x[i * n + j] = a[i * n + j] - c[i * n + j] * x[i * n + j + 1];
  }
}

// plane: m*n, m*n
NEST(tridiagonal_columns, f32 *a, f32 *c) {
  FOR(j, 0, n) FOR(i, 1, m) c[i * n + j] = 1 / (4 - a[i * n + j] * c[(i - 1) * n + j]);
}
