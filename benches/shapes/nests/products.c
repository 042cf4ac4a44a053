#include "nest.h"

// box: m*k, k*n, m*n
NEST(product_by_dots, f64 *a, f64 *b, f64 *c) {
  FOR(i, 0, m) FOR(j, 0, n) {
    f64 sum = 0;
    FOR(l, 0, k) sum += a[i * k + l] * b[l * n + j];
    c[i * n + j] = sum;
  }
}

// box: m*k, k*n, m*n
NEST(product_by_rows, f32 *a, f32 *b, f32 *c) {
  FOR(i, 0, m) FOR(l, 0, k) FOR(j, 0, n) c[i * n + j] += a[i * k + l] * b[l * n + j];
}

// box: m*k, k*n, m*n
NEST(product_scaled, f64 *restrict a, f64 *restrict b, f64 *restrict c) {
  FOR(i, 0, m) {
    FOR(j, 0, n) c[i * n + j] *= 0.5;
    FOR(l, 0, k) FOR(j, 0, n) c[i * n + j] += 1.5 * a[i * k + l] * b[l * n + j];
  }
}

// box: m*k, n*k, m*n
NEST(product_of_rows, f32 *a, f32 *b, f32 *c) {
  FOR(i, 0, m) FOR(j, 0, n) {
    f32 sum = 0;
    FOR(l, 0, k) sum += a[i * k + l] * b[j * k + l];
    c[i * n + j] = sum;
  }
}

// box: k*m, k*n, m*n
NEST(product_of_columns, f64 *a, f64 *b, f64 *c) {
  FOR(l, 0, k) FOR(i, 0, m) FOR(j, 0, n) c[i * n + j] += a[l * m + i] * b[l * n + j];
}

// box: m*k, k*n, m*n
NEST(product_in_memory, i32 *a, i32 *b, i32 *c) {
  FOR(i, 0, m) FOR(j, 0, n) FOR(l, 0, k) c[i * n + j] += (unsigned)a[i * k + l] * b[l * n + j];
}

// box: m*k, n*k, m*n
NEST(product_of_bytes, i8 *a, i8 *b, i32 *c) {
  FOR(i, 0, m) FOR(j, 0, n) {
    i32 sum = 0;
    FOR(l, 0, k) sum += a[i * k + l] * b[j * k + l];
    c[i * n + j] = sum;
  }
}

// box: m*k, k*n, m*n
NEST(product_of_shorts, i16 *a, i16 *b, i16 *c) {
  FOR(i, 0, m) FOR(l, 0, k) FOR(j, 0, n) c[i * n + j] += a[i * k + l] * b[l * n + j];
}

// box: m*k, k*n, m*n
NEST(product_of_longs, i64 *a, i64 *b, i64 *c) {
  FOR(i, 0, m) FOR(l, 0, k) FOR(j, 0, n) c[i * n + j] += (uint64_t)a[i * k + l] * b[l * n + j];
}

// box: m*k, k*n, m*n
NEST(min_plus, i32 *a, i32 *b, i32 *c) {
  FOR(i, 0, m) FOR(l, 0, k) FOR(j, 0, n) c[i * n + j] = MIN(c[i * n + j], a[i * k + l] + b[l * n + j]);
}

// gram: m*n, m*m
NEST(lower_gram, f64 *a, f64 *c) {
  FOR(i, 0, m) FOR(j, 0, i + 1) FOR(l, 0, n) c[i * m + j] += a[i * n + l] * a[j * n + l];
}

// gram: m*m, m*n, m*n
NEST(triangular_product, f32 *a, f32 *b, f32 *c) {
  FOR(i, 0, m) FOR(l, i, m) FOR(j, 0, n) c[i * n + j] += a[i * m + l] * b[l * n + j];
}

// plane: m*n, n, m
NEST(matrix_vector, f64 *a, f64 *x, f64 *y) {
  FOR(i, 0, m) {
    f64 sum = 0;
    FOR(j, 0, n) sum += a[i * n + j] * x[j];
    y[i] = sum;
  }
}

// plane: m*n, n, m
NEST(matrix_vector_in_memory, f32 *a, f32 *x, f32 *y) { FOR(i, 0, m) FOR(j, 0, n) y[i] += a[i * n + j] * x[j]; }

// plane: m*n, m, n
NEST(vector_matrix, f64 *a, f64 *x, f64 *y) { FOR(i, 0, m) FOR(j, 0, n) y[j] += x[i] * a[i * n + j]; }

// plane: m*n, m, n
NEST(bytes_by_columns, i8 *a, i8 *x, i32 *y) {
  FOR(j, 0, n) {
    i32 sum = 0;
    FOR(i, 0, m) sum += a[i * n + j] * x[i];
    y[j] = sum;
  }
}

// plane: m*n, m, n
NEST(outer_product, f32 *a, f32 *x, f32 *y) { FOR(i, 0, m) FOR(j, 0, n) a[i * n + j] += x[i] * y[j]; }

// plane: m*n, n, m, n
NEST(there_and_back, f64 *a, f64 *x, f64 *t, f64 *y) {
  FOR(i, 0, m) {
    t[i] = 0;
    FOR(j, 0, n) t[i] += a[i * n + j] * x[j];
    FOR(j, 0, n) y[j] += a[i * n + j] * t[i];
  }
}
