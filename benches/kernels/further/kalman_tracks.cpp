// One Kalman step for each of many tracks: predict, then take in one scalar measurement. All tracks share a workspace.
#include "harness.h"
#include <algorithm>
#include <vector>

namespace {
void multiply(int n, const double *a, const double *b, double *c) {
  for (int i = 0; i < n; ++i)
    for (int j = 0; j < n; ++j) {
      double s = 0;
      for (int k = 0; k < n; ++k) s += a[i * n + k] * b[k * n + j];
      c[i * n + j] = s;
    }
}

double dot(int n, const double *a, const double *b) {
  double s = 0;
  for (int i = 0; i < n; ++i) s += a[i] * b[i];
  return s;
}

void apply(int n, const double *a, const double *x, double *y) {
  for (int i = 0; i < n; ++i) y[i] = dot(n, a + i * n, x);
}
} // namespace

class Tracker {
public:
  Tracker(int dim, const double *transition, const double *sensor)
      : n_(dim), F_(transition), h_(sensor), FP_(dim * dim), predicted_(dim), Ph_(dim) {}

  KERNEL void step(int tracks, double *states, double *covariances, const double *measured, double q, double r) {
    const int n = n_;
    for (int t = 0; t < tracks; ++t) {
      double *x = states + t * n, *P = covariances + t * n * n;
      apply(n, F_, x, predicted_.data());
      multiply(n, F_, P, FP_.data());
      for (int i = 0; i < n; ++i) {
        for (int j = 0; j < n; ++j) P[i * n + j] = dot(n, &FP_[i * n], F_ + j * n);
        P[i * n + i] += q;
      }
      apply(n, P, h_, Ph_.data());
      const double variance = dot(n, h_, Ph_.data()) + r;
      const double innovation = measured[t] - dot(n, h_, predicted_.data());
      for (int i = 0; i < n; ++i) {
        const double gain = Ph_[i] / variance;
        x[i] = predicted_[i] + gain * innovation;
        for (int j = 0; j < n; ++j) P[i * n + j] -= gain * Ph_[j];
      }
    }
  }

private:
  int n_;
  const double *F_, *h_;
  std::vector<double> FP_, predicted_, Ph_;
};

int timed_size() { return 2000; }

void run(int n) {
  const int dim = 4 + n % 6, tracks = 3 * n, frames = n / 80 + 1;
  double *F = doubles(dim * dim), *h = doubles(dim), *measured = doubles(frames * tracks);
  double *x = doubles(tracks * dim), *P = doubles(tracks * dim * dim);
  for (int i = 0; i < dim; ++i)
    for (int j = 0; j < dim; ++j) {
      F[i * dim + j] = 0.1 * (F[i * dim + j] - 1) + (i == j ? 0.9 : 0.0);
      if (i != j)
        for (int t = 0; t < tracks; ++t) P[(t * dim + i) * dim + j] = 0;
    }
  Tracker tracker(dim, F, h);
  start();
  for (int frame = 0; frame < frames; ++frame) tracker.step(tracks, x, P, measured + frame * tracks, 0.01, 0.25);
  stop();
}
