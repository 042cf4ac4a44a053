#include "nest.h"

#define TRANSPOSE FOR(i, 0, m) FOR(j, 0, n) b[j * m + i] = a[i * n + j];

// plane: m*n, m*n
NEST(transpose_doubles, f64 *a, f64 *b) { TRANSPOSE }

// plane: m*n, m*n
NEST(transpose_floats, f32 *a, f32 *b) { TRANSPOSE }

// plane: m*n, m*n
NEST(transpose_shorts, i16 *a, i16 *b) { TRANSPOSE }

// plane: m*n, m*n
NEST(transpose_bytes, u8 *a, u8 *b) { TRANSPOSE }

// plane: m*n, m*n
NEST(add_transposed, f64 *a, f64 *b) { FOR(i, 0, m) FOR(j, 0, n) b[i * n + j] += a[j * m + i]; }

// plane: m*n, m*n
NEST(rotate_image, i32 *a, i32 *b) { FOR(i, 0, m) FOR(j, 0, n) b[j * m + m - 1 - i] = a[i * n + j]; }

// square: n*n
NEST(transpose_in_place, f32 *a) {
  FOR(i, 0, n) FOR(j, 0, i) {
    f32 held = a[i * n + j];
    a[i * n + j] = a[j * n + i];
    a[j * n + i] = held;
  }
}

// square: n*n
NEST(mirror_triangle, f64 *a) { FOR(i, 0, n) FOR(j, i + 1, n) a[j * n + i] = a[i * n + j]; }

// volume: m*n*k, m*n*k
NEST(channels_first, f32 *a, f32 *b) {
  FOR(i, 0, m) FOR(j, 0, n) FOR(l, 0, k) b[(l * m + i) * n + j] = a[(i * n + j) * k + l];
}

// volume: m*n*k, m*n*k
NEST(swap_outer_axes, i64 *a, i64 *b) {
  FOR(i, 0, m) FOR(j, 0, n) FOR(l, 0, k) b[(j * m + i) * k + l] = a[(i * n + j) * k + l];
}
