#include "nest.h"

#define ROW_SCAN(type) FOR(i, 0, m) { \
    type sum = 0; \
    FOR(j, 0, n) b[i * n + j] = sum += a[i * n + j]; \
  }

// plane: m*n, m*n
NEST(row_scan_doubles, f64 *a, f64 *b) { ROW_SCAN(f64) }

// plane: m*n, m*n
NEST(row_scan_ints, i32 *a, i32 *b) { ROW_SCAN(i32) }

// plane: m*n, m*n
NEST(row_scan_bytes, u8 *a, u8 *b) { ROW_SCAN(u8) }

// plane: m*n, m*n
NEST(column_scan, f32 *a, f32 *b) { FOR(j, 0, n) FOR(i, 1, m) b[i * n + j] = b[(i - 1) * n + j] + a[i * n + j]; }

// plane: m*n, m*n
NEST(smooth_rows, f32 *a, f32 *b) {
  FOR(i, 0, m) FOR(j, 1, n) b[i * n + j] = 0.75f * b[i * n + j - 1] + 0.25f * a[i * n + j];
}

// plane: m*n, m*n
NEST(second_order_filter, f64 *a, f64 *b) {
  FOR(i, 0, m) {
    f64 last = 0, before = 0;
    FOR(j, 0, n) {
      f64 next = a[i * n + j] + 0.5 * last - 0.25 * before;
      before = last, b[i * n + j] = last = next;
    }
  }
}

// plane: m*n, m*n
NEST(summed_area, u8 *a, i32 *b) {
  FOR(i, 1, m) FOR(j, 1, n) b[i * n + j] = a[i * n + j] + b[(i - 1) * n + j] + b[i * n + j - 1] - b[(i - 1) * n + j - 1];
}

// plane: m, n, m*n
NEST(edit_distance, u8 *x, u8 *y, i32 *d) {
  FOR(i, 1, m) FOR(j, 1, n) {
    i32 gap = MIN(d[(i - 1) * n + j], d[i * n + j - 1]) + 1, match = d[(i - 1) * n + j - 1] + (x[i] != y[j]);
    d[i * n + j] = MIN(gap, match);
  }
}

// plane: m*n, m*n
NEST(cheapest_seam, i16 *a, i16 *d) {
  FOR(i, 1, m) FOR(j, 1, n - 1) {
    i16 *above = d + (i - 1) * n + j;
    d[i * n + j] = a[i * n + j] + MIN(above[0], MIN(above[-1], above[1]));
  }
}

// plane: m*n, m*n
NEST(backward_row_scan, f64 *a, f64 *b) {
  FOR(i, 0, m) for (int j = n - 2; j >= 0; j--) b[i * n + j] = a[i * n + j] - 0.5 * b[i * n + j + 1];
}
