/* The Mahalanobis distance of each observation from the mean, given the covariance's lower factor. */
#include "harness.h"
#include <math.h>

KERNEL void outlier_scores(int count, int dims, double *score, const double data[count][dims], const double *mean,
                           const double factor[dims][dims]) {
  for (int p = 0; p < count; p++) {
    double white[dims];
    double squared = 0.0;
    for (int i = 0; i < dims; i++) {
      double v = data[p][i] - mean[i];
      for (int j = 0; j < i; j++) v -= factor[i][j] * white[j];
      white[i] = v / factor[i][i];
      squared += white[i] * white[i];
    }
    score[p] = sqrt(squared);
  }
}

int timed_size(void) { return 400; }

void run(int n) {
  int count = 150 * n + 1, dims = n / 10 + 2;
  double *data = doubles((long)count * dims), *mean = doubles(dims);
  double *factor = doubles(dims * dims), *score = doubles(count);
  for (int i = 0; i < dims; i++)
    for (int j = 0; j < i; j++) factor[i * dims + j] /= dims;
  start();
  outlier_scores(count, dims, score, (const double(*)[dims])data, mean, (const double(*)[dims])factor);
  stop();
}
