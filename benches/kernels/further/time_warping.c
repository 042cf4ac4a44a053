/* Dynamic time warping of two series, with the border cases tested inside the loop. */
#include "harness.h"
#include <math.h>
#include <stddef.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))

KERNEL float warp_distance(const float *x, size_t n, const float *y, size_t m, float *cost) {
  for (size_t i = 0; i < n; i++) {
    for (size_t j = 0; j < m; j++) {
      float best;
      if (i == 0 && j == 0)
        best = 0.0f;
      else if (i == 0)
        best = cost[j - 1];
      else if (j == 0)
        best = cost[(i - 1) * m];
      else
        best = MIN(cost[(i - 1) * m + j - 1], MIN(cost[(i - 1) * m + j], cost[i * m + j - 1]));
      cost[i * m + j] = fabsf(x[i] - y[j]) + best;
    }
  }
  return cost[n * m - 1];
}

int timed_size(void) { return 1200; }

void run(int n) {
  size_t m = n + n / 6 + 1, series = n / 60 + 1;
  float *x = floats(n), *y = floats(series * m), *cost = floats(n * m);
  start();
  for (size_t s = 0; s < series; s++)
    result(warp_distance(x, n, y + s * m, m, cost));
  stop();
}
