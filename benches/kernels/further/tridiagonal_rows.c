/* Many tridiagonal systems, one in each row, that share a work array. */
#include "harness.h"

KERNEL void solve(int systems, int n, const double *lower, const double *diagonal, const double *upper, double *right,
                  double *work) {
  for (int s = 0; s < systems; s++) {
    const double *a = lower + s * n, *b = diagonal + s * n, *c = upper + s * n;
    double *x = right + s * n;
    work[0] = c[0] / b[0];
    x[0] /= b[0];
    for (int i = 1; i < n; i++) {
      double inverse = 1 / (b[i] - a[i] * work[i - 1]);
      work[i] = c[i] * inverse;
      x[i] = (x[i] - a[i] * x[i - 1]) * inverse;
    }
    for (int i = n - 2; i >= 0; i--)
      x[i] -= work[i] * x[i + 1];
  }
}

int timed_size(void) { return 400; }

void run(int n) {
  int systems = 2 * n + 1, cells = systems * n;
  double *lower = doubles(cells), *diagonal = doubles(cells), *upper = doubles(cells), *right = doubles(cells);
  double *work = doubles(n);
  for (int i = 0; i < cells; i++)
    diagonal[i] += 6;
  start();
  for (int step = 0; step < 25; step++)
    solve(systems, n, lower, diagonal, upper, right, work);
  stop();
}
