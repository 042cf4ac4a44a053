#include "nest.h"

// plane: m*n, m*n
NEST(scale_by_columns, f64 *a, f64 *b) { FOR(j, 0, n) FOR(i, 0, m) b[i * n + j] = 0.5 * a[i * n + j]; }

// plane: m*n, m*n, m*n
NEST(add_by_rows, f32 *a, f32 *b, f32 *c) { FOR(i, 0, m) FOR(j, 0, n) c[i * n + j] = a[i * n + j] + b[i * n + j]; }

// plane: m*n, m*n
NEST(invert_by_columns, u8 *a, u8 *b) { FOR(j, 0, n) FOR(i, 0, m) b[i * n + j] = 255 - a[i * n + j]; }

// plane: m*n, n
NEST(column_sums, f32 *a, f32 *s) {
  FOR(j, 0, n) {
    f32 sum = 0;
    FOR(i, 0, m) sum += a[i * n + j];
    s[j] = sum;
  }
}

// plane: m*n, m
NEST(row_sums, f32 *a, f32 *s) {
  FOR(i, 0, m) {
    f32 sum = 0;
    FOR(j, 0, n) sum += a[i * n + j];
    s[i] = sum;
  }
}

// plane: m*n, m
NEST(row_sums_of_shorts, i16 *a, i32 *s) {
  FOR(i, 0, m) {
    i32 sum = 0;
    FOR(j, 0, n) sum += a[i * n + j];
    s[i] = sum;
  }
}

// plane: m*n, n
NEST(column_maxima, i64 *a, i64 *s) { FOR(j, 0, n) FOR(i, 0, m) s[j] = MAX(s[j], a[i * n + j]); }

// plane: m*n, m
NEST(row_maxima, f64 *a, f64 *s) {
  FOR(i, 0, m) {
    f64 best = 0;
    FOR(j, 0, n) best = MAX(a[i * n + j], best);
    s[i] = best;
  }
}

// plane: m*n, m*n
NEST(normalize_rows, f32 *a, f32 *b) {
  FOR(i, 0, m) {
    f32 sum = 0;
    FOR(j, 0, n) sum += a[i * n + j] * a[i * n + j];
    FOR(j, 0, n) b[i * n + j] = a[i * n + j] / (1 + sum);
  }
}

// plane: m*n, m*n
NEST(centre_columns, f64 *a, f64 *b) {
  FOR(j, 0, n) {
    f64 sum = 0;
    FOR(i, 0, m) sum += a[i * n + j];
    FOR(i, 0, m) b[i * n + j] = a[i * n + j] - sum / m;
  }
}

// plane: m*n, m*n, m*n
NEST(two_passes, f64 *a, f64 *b, f64 *c) {
  FOR(i, 0, m) FOR(j, 0, n) b[i * n + j] = a[i * n + j] * a[i * n + j];
  FOR(i, 0, m) FOR(j, 0, n) c[i * n + j] = b[i * n + j] + a[i * n + j];
}

// plane: m*n, m, n
NEST(both_margins, i32 *a, i32 *r, i32 *c) {
  FOR(i, 0, m) FOR(j, 0, n) r[i] ^= a[i * n + j], c[j] ^= a[i * n + j];
}

// plane: m, n, m
NEST(polynomial_values, f64 *x, f64 *c, f64 *y) {
  FOR(i, 0, m) {
    f64 value = 0;
    FOR(j, 0, n) value = value * (x[i] - 0.5) + c[j];
    y[i] = value;
  }
}

// volume: m*n*k, m*k
NEST(sum_over_middle, f32 *a, f32 *s) {
  FOR(i, 0, m) FOR(l, 0, k) FOR(j, 0, n) s[i * k + l] += a[(i * n + j) * k + l];
}
