/* The statistics of speech frames under a Gaussian mixture with diagonal covariances: the E step of its training. */
#include "harness.h"
#include <math.h>

static double log_density(int dims, const double x[dims], const double mean[dims], const double precision[dims]) {
  double z[dims], sum = 0;
  for (int d = 0; d < dims; d++) z[d] = x[d] - mean[d];
  for (int d = 0; d < dims; d++) sum += z[d] * z[d] * precision[d];
  return -0.5 * sum;
}

static double normalize(int count, double score[count]) {
  double top = score[0], total = 0;
  for (int k = 1; k < count; k++) top = fmax(top, score[k]);
  for (int k = 0; k < count; k++) {
    score[k] = exp(score[k] - top);
    total += score[k];
  }
  for (int k = 0; k < count; k++) score[k] /= total;
  return top + log(total);
}

KERNEL double accumulate(int frames, int parts, int dims, double x[frames][dims], double mean[parts][dims],
                         double precision[parts][dims], const double log_weight[parts], double occupancy[parts],
                         double first[parts][dims], double second[parts][dims]) {
  double likelihood = 0;
  for (int t = 0; t < frames; t++) {
    double posterior[parts];
    for (int k = 0; k < parts; k++) posterior[k] = log_weight[k] + log_density(dims, x[t], mean[k], precision[k]);
    likelihood += normalize(parts, posterior);
    for (int k = 0; k < parts; k++) {
      occupancy[k] += posterior[k];
      for (int d = 0; d < dims; d++) {
        first[k][d] += posterior[k] * x[t][d];
        second[k][d] += posterior[k] * x[t][d] * x[t][d];
      }
    }
  }
  return likelihood;
}

int timed_size(void) { return 380; }

void run(int n) {
  int frames = 30 * n, parts = n / 3 + 2, dims = n / 10 + 1;
  void *x = doubles(frames * dims), *mean = doubles(parts * dims), *precision = doubles(parts * dims);
  void *first = doubles(parts * dims), *second = doubles(parts * dims);
  double *log_weight = doubles(parts), *occupancy = doubles(parts);
  start();
  double likelihood = accumulate(frames, parts, dims, x, mean, precision, log_weight, occupancy, first, second);
  stop();
  result(likelihood);
}
