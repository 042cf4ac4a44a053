#include "nest.h"

#define BLOCKS(first, end, size) for (int first = 0; first < end; first += size)
#define WITHIN(counter, first, end, size) FOR(counter, first, MIN(first + size, end))

// box: m*k, k*n, m*n
NEST(blocked_product, f64 *a, f64 *b, f64 *c) {
  BLOCKS(i0, m, 32) BLOCKS(l0, k, 32) BLOCKS(j0, n, 32)
    WITHIN(i, i0, m, 32) WITHIN(l, l0, k, 32) WITHIN(j, j0, n, 32) c[i * n + j] += a[i * k + l] * b[l * n + j];
}

// plane: m*n, m*n
NEST(blocked_transpose, f32 *a, f32 *b) {
  BLOCKS(i0, m, 16) BLOCKS(j0, n, 16) WITHIN(i, i0, m, 16) WITHIN(j, j0, n, 16) b[j * m + i] = a[i * n + j];
}

// plane: m*n, m, n
NEST(sums_in_strips, f64 *a, f64 *x, f64 *y) {
  BLOCKS(j0, n, 256) FOR(i, 0, m) WITHIN(j, j0, n, 256) y[j] += x[i] * a[i * n + j];
}

// plane: m*n, n, m
NEST(four_rows_at_once, f32 *a, f32 *x, f32 *y) {
  for (int i = 0; i + 3 < m; i += 4) {
    f32 sums[4] = {0};
    FOR(j, 0, n) FOR(r, 0, 4) sums[r] += a[(i + r) * n + j] * x[j];
    FOR(r, 0, 4) y[i + r] = sums[r];
  }
}

// plane: m*n, 64, m*n
NEST(transform_blocks_of_eight, f32 *a, f32 *w, f32 *b) {
  FOR(i, 0, m) for (int j = 0; j + 7 < n; j += 8) FOR(u, 0, 8) {
    f32 sum = 0;
    FOR(v, 0, 8) sum += w[u * 8 + v] * a[i * n + j + v];
    b[i * n + j + u] = sum;
  }
}
