#include "nest.h"

// plane: m+n, n, m
NEST(filter_floats, f32 *x, f32 *w, f32 *y) {
  FOR(i, 0, m) {
    f32 sum = 0;
    FOR(j, 0, n) sum += w[j] * x[i + j];
    y[i] = sum;
  }
}

// plane: m+n, n, m
NEST(filter_shorts, i16 *x, i16 *w, i32 *y) {
  FOR(i, 0, m) {
    i32 sum = 0;
    FOR(j, 0, n) sum += w[j] * x[i + j];
    y[i] = sum;
  }
}

// plane: m, n, m+n
NEST(multiply_polynomials, f64 *x, f64 *w, f64 *y) { FOR(i, 0, m) FOR(j, 0, n) y[i + j] += x[i] * w[j]; }

// plane: 2*m+n, n, m
NEST(decimate, f64 *x, f64 *w, f64 *y) { FOR(i, 0, m) FOR(j, 0, n) y[i] += w[j] * x[2 * i + j]; }

// square: n, n
NEST(autocorrelate, f32 *x, f32 *y) {
  FOR(lag, 0, n) {
    f32 sum = 0;
    FOR(j, lag, n) sum += x[j] * x[j - lag];
    y[lag] = sum;
  }
}

// window: (m+k)*(n+k), k*k, m*n
NEST(filter_image, f32 *a, f32 *w, f32 *b) {
  FOR(i, 0, m) FOR(j, 0, n) {
    f32 sum = 0;
    FOR(u, 0, k) FOR(v, 0, k) sum += w[u * k + v] * a[(i + u) * (n + k) + j + v];
    b[i * n + j] = sum;
  }
}

// window: (m+k)*(n+k), m*n
NEST(dilate, u8 *a, u8 *b) {
  FOR(i, 0, m) FOR(j, 0, n) {
    u8 best = 0;
    FOR(u, 0, k) FOR(v, 0, k) best = MAX(best, a[(i + u) * (n + k) + j + v]);
    b[i * n + j] = best;
  }
}

// window: (m+k)*n, k, m*n
NEST(filter_columns, f64 *a, f64 *w, f64 *b) {
  FOR(i, 0, m) FOR(j, 0, n) {
    f64 sum = 0;
    FOR(u, 0, k) sum += w[u] * a[(i + u) * n + j];
    b[i * n + j] = sum;
  }
}

// box: k*(n+2), 3*m*k, m*n
NEST(filter_channels, f32 *x, f32 *w, f32 *y) {
  FOR(o, 0, m) FOR(c, 0, k) FOR(j, 0, n) FOR(v, 0, 3) y[o * n + j] += w[(o * k + c) * 3 + v] * x[c * (n + 2) + j + v];
}

// plane: 4*m*n, m*n
NEST(pool, i32 *a, i32 *b) {
  FOR(i, 0, m) FOR(j, 0, n) {
    i32 *top = a + 4 * i * n + 2 * j, *bottom = top + 2 * n;
    b[i * n + j] = MAX(MAX(top[0], top[1]), MAX(bottom[0], bottom[1]));
  }
}
