// Gaussian elimination of an augmented matrix held as a vector of vectors, then back substitution.
#include "harness.h"
#include <vector>

using Matrix = std::vector<std::vector<double>>;

KERNEL std::vector<double> solve(Matrix &a) {
  const int n = a.size();
  for (int k = 0; k < n; ++k) {
    for (int i = k + 1; i < n; ++i) {
      const double factor = a[i][k] / a[k][k];
      for (int j = k; j <= n; ++j)
        a[i][j] -= factor * a[k][j];
    }
  }
  std::vector<double> x(n);
  for (int i = n - 1; i >= 0; --i) {
    x[i] = a[i][n];
    for (int j = i + 1; j < n; ++j)
      x[i] -= a[i][j] * x[j];
    x[i] /= a[i][i];
  }
  return x;
}

int timed_size() { return 1100; }

void run(int n) {
  const double *values = doubles(n * (n + 1));
  Matrix a;
  for (int i = 0; i < n; ++i) {
    a.emplace_back(values + i * (n + 1), values + (i + 1) * (n + 1));
    a[i][i] += 2 * n;
  }
  start();
  const auto x = solve(a);
  stop();
  for (double value : x)
    result(value);
}
