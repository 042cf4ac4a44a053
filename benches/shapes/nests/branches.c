// Floats lie from 0.5 to 1.5, and integers from 0 to 99.

#include "nest.h"

// plane: m, n, m
NEST(rare_pairs, f64 *x, f64 *y, f64 *p) {
  FOR(i, 0, m) {
    f64 sum = 0;
    FOR(j, 0, n) {
      f64 square = (x[i] - y[j]) * (x[i] - y[j]);
      if (square < 1e-6) sum += x[i] / (1 + square) / (2 + square) / (3 + square);
    }
    p[i] = sum;
  }
}

// plane: m, n, m
NEST(frequent_pairs, f32 *x, f32 *y, f32 *p) {
  FOR(i, 0, m) {
    f32 sum = 0;
    FOR(j, 0, n) if (x[i] < y[j]) sum += 1 / (1 + y[j] - x[i]) / (2 + y[j]);
    p[i] = sum;
  }
}

// plane: m*n, m
NEST(unlikely_outliers, f64 *a, f64 *s) {
  FOR(i, 0, m) {
    f64 sum = 0;
    FOR(j, 0, n) if (__builtin_expect(a[i * n + j] > 1.499, 0)) sum += 1 / a[i * n + j] / (1 + a[i * n + j]);
    s[i] = sum;
  }
}

// plane: m*n, m*n
NEST(rare_stores, i32 *a, i32 *b) { FOR(j, 0, n) FOR(i, 0, m) if (a[i * n + j] == 0) b[i * n + j] = i; }

// plane: m*n, m*n, m*n
NEST(masked_copy, u8 *mask, f32 *a, f32 *b) { FOR(i, 0, m) FOR(j, 0, n) if (mask[i * n + j] < 50) b[i * n + j] = a[i * n + j]; }

// box: m*k, k*n, m*n
NEST(improve_if_shorter, i32 *a, i32 *b, i32 *c) {
  FOR(i, 0, m) FOR(l, 0, k) FOR(j, 0, n) if (a[i * k + l] + b[l * n + j] < c[i * n + j]) c[i * n + j] = a[i * k + l] + b[l * n + j];
}

// box: m*k, k*n, m*n
NEST(skip_zeros, f64 *a, f64 *b, f64 *c) {
  FOR(i, 0, m) FOR(l, 0, k) if (a[i * k + l] != 0) FOR(j, 0, n) c[i * n + j] += a[i * k + l] * b[l * n + j];
}

// plane: m*n, m*n
NEST(clip_peaks, i16 *a, i16 *b) { FOR(j, 0, n) FOR(i, 0, m) if (a[i * n + j] > 97) b[i * n + j] = 97; }
