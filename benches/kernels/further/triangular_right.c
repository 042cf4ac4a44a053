/* B = alpha * B * U in place, for an upper triangle U and matrices by columns. Columns go from last to first. */
#include "harness.h"

KERNEL void times_upper(int rows, int n, double alpha, const double *upper, double *b) {
  for (int j = n - 1; j >= 0; j--) {
    double scale = alpha * upper[j * n + j];
    for (int i = 0; i < rows; i++) b[j * rows + i] *= scale;
    for (int k = 0; k < j; k++) {
      double factor = alpha * upper[j * n + k];
      for (int i = 0; i < rows; i++) b[j * rows + i] += factor * b[k * rows + i];
    }
  }
}

int timed_size(void) { return 1100; }

void run(int n) {
  double *upper = doubles(n * n), *b = doubles((n + 3) * n);
  start();
  times_upper(n + 3, n, 0.5, upper, b);
  stop();
}
