#include "nest.h"

#define INTERIOR FOR(i, 1, m - 1) FOR(j, 1, n - 1)
#define CROSS(a) (a[i * n + j - 1] + a[i * n + j + 1] + a[(i - 1) * n + j] + a[(i + 1) * n + j])
#define THREE(a, i) (a[(i) * n + j - 1] + a[(i) * n + j] + a[(i) * n + j + 1])

// steps: m*n, m*n
NEST(jacobi, f64 *a, f64 *b) {
  FOR(t, 0, k) {
    INTERIOR b[i * n + j] = CROSS(a) / 4;
    INTERIOR a[i * n + j] = CROSS(b) / 4;
  }
}

// steps: m*n, m*n
NEST(jacobi_with_copy, f32 *a, f32 *b) {
  FOR(t, 0, k) {
    INTERIOR b[i * n + j] = CROSS(a) / 4;
    INTERIOR a[i * n + j] = b[i * n + j];
  }
}

// steps: m*n
NEST(seidel_floats, f32 *a) { FOR(t, 0, k) INTERIOR a[i * n + j] = CROSS(a) / 4; }

// steps: m*n
NEST(seidel_nine, f64 *a) {
  FOR(t, 0, k) INTERIOR a[i * n + j] = (THREE(a, i - 1) + THREE(a, i) + THREE(a, i + 1)) / 9;
}

// steps: m*n, m*n, m*n
NEST(staggered_waves, f32 *p, f32 *u, f32 *v) {
  FOR(t, 0, k) {
    FOR(i, 1, m) FOR(j, 0, n) u[i * n + j] -= 0.1f * (p[i * n + j] - p[(i - 1) * n + j]);
    FOR(i, 0, m) FOR(j, 1, n) v[i * n + j] -= 0.1f * (p[i * n + j] - p[i * n + j - 1]);
    FOR(i, 0, m - 1) FOR(j, 0, n - 1) p[i * n + j] -= 0.1f * (u[(i + 1) * n + j] - u[i * n + j] + v[i * n + j + 1] - v[i * n + j]);
  }
}

// plane: n, n
NEST(heat_on_a_line, f64 *a, f64 *b) {
  FOR(t, 0, m) {
    FOR(j, 1, n - 1) b[j] = 0.25 * (a[j - 1] + 2 * a[j] + a[j + 1]);
    FOR(j, 1, n - 1) a[j] = 0.25 * (b[j - 1] + 2 * b[j] + b[j + 1]);
  }
}

// plane: m*n, m*n
NEST(laplacian, f64 *a, f64 *b) { INTERIOR b[i * n + j] = CROSS(a) - 4 * a[i * n + j]; }

// plane: m*n, m*n
NEST(laplacian_by_columns, f32 *a, f32 *b) {
  FOR(j, 1, n - 1) FOR(i, 1, m - 1) b[i * n + j] = CROSS(a) - 4 * a[i * n + j];
}

// plane: m*n, m*n
NEST(box_blur, u8 *a, u8 *b) { INTERIOR b[i * n + j] = (THREE(a, i - 1) + THREE(a, i) + THREE(a, i + 1)) / 9; }

// plane: m*n, m*n
NEST(clamped_blur, f32 *a, f32 *b) {
  FOR(i, 0, m) FOR(j, 0, n)
    b[i * n + j] = a[MAX(i - 1, 0) * n + j] + a[MIN(i + 1, m - 1) * n + j] + a[i * n + MAX(j - 1, 0)] + a[i * n + MIN(j + 1, n - 1)];
}

// plane: m*n, m*n, m*n
NEST(separable_blur, i16 *a, i16 *t, i16 *b) {
  FOR(i, 0, m) FOR(j, 1, n - 1) t[i * n + j] = THREE(a, i);
  INTERIOR b[i * n + j] = t[(i - 1) * n + j] + t[i * n + j] + t[(i + 1) * n + j];
}

// volume: m*n*k, m*n*k
NEST(seven_points, f64 *a, f64 *b) {
  FOR(i, 1, m - 1) FOR(j, 1, n - 1) FOR(l, 1, k - 1) {
    int at = (i * n + j) * k + l;
    b[at] = a[at - 1] + a[at + 1] + a[at - k] + a[at + k] + a[at - n * k] + a[at + n * k] - 6 * a[at];
  }
}
