#include "nest.h"

// box: m*k, n*k, m*n
NEST(distances, f64 *x, f64 *y, f64 *d) {
  FOR(i, 0, m) FOR(j, 0, n) {
    f64 sum = 0;
    FOR(l, 0, k) sum += (x[i * k + l] - y[j * k + l]) * (x[i * k + l] - y[j * k + l]);
    d[i * n + j] = sqrt(sum);
  }
}

// box: m*k, n*k, m*n
NEST(block_distances, u8 *x, u8 *y, i32 *d) {
  FOR(i, 0, m) FOR(j, 0, n) {
    i32 sum = 0;
    FOR(l, 0, k) sum += __builtin_abs(x[i * k + l] - y[j * k + l]);
    d[i * n + j] = sum;
  }
}

// box: m*k, n*k, m
NEST(nearest_centre, f32 *x, f32 *y, i32 *nearest) {
  FOR(i, 0, m) {
    f32 least = 1e30f;
    int best = 0;
    FOR(j, 0, n) {
      f32 sum = 0;
      FOR(l, 0, k) sum += (x[i * k + l] - y[j * k + l]) * (x[i * k + l] - y[j * k + l]);
      if (sum < least) least = sum, best = j;
    }
    nearest[i] = best;
  }
}

// gram: m*n, 1
NEST(total_energy, f64 *x, f64 *total) {
  f64 energy = 0;
  FOR(i, 0, m) FOR(j, 0, m) {
    f64 sum = 1;
    FOR(l, 0, n) sum += (x[i * n + l] - x[j * n + l]) * (x[i * n + l] - x[j * n + l]);
    energy += 1 / sum;
  }
  *total = energy;
}

// plane: m, n, m
NEST(potentials, f32 *x, f32 *y, f32 *p) {
  FOR(i, 0, m) {
    f32 sum = 0;
    FOR(j, 0, n) sum += 1 / (1 + (x[i] - y[j]) * (x[i] - y[j]));
    p[i] = sum;
  }
}

// square: n, n
NEST(mutual_forces, f64 *x, f64 *f) {
  FOR(i, 0, n) FOR(j, i + 1, n) {
    f64 d = x[i] - x[j], push = d / (1 + d * d);
    f[i] += push, f[j] -= push;
  }
}

// plane: m, n, m
NEST(ranks, i32 *x, i32 *y, i32 *rank) {
  FOR(i, 0, m) {
    i32 count = 0;
    FOR(j, 0, n) count += y[j] < x[i];
    rank[i] = count;
  }
}

// plane: m, n, m
NEST(kernel_density, f64 *x, f64 *y, f64 *p) {
  FOR(i, 0, m) {
    f64 sum = 0;
    FOR(j, 0, n) sum += __builtin_fmax(0, 1 - __builtin_fabs(x[i] - y[j]));
    p[i] = sum;
  }
}
