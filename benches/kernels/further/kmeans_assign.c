/* The assignment step of k-means: the nearest centroid of each point, through a distance helper. */
#include "harness.h"
#include <float.h>

struct dataset {
  const float *values;
  int count, dims;
};

static float squared_distance(const float *a, const float *b, int dims) {
  float sum = 0;
  for (int d = 0; d < dims; d++) {
    float delta = a[d] - b[d];
    sum += delta * delta;
  }
  return sum;
}

KERNEL void assign(const struct dataset *points, const struct dataset *centroids, int *labels, float *errors) {
  for (int i = 0; i < points->count; i++) {
    float nearest = FLT_MAX;
    int label = -1;
    for (int c = 0; c < centroids->count; c++) {
      float distance =
          squared_distance(&points->values[i * points->dims], &centroids->values[c * centroids->dims], points->dims);
      if (distance < nearest) {
        nearest = distance;
        label = c;
      }
    }
    labels[i] = label;
    errors[i] = nearest;
  }
}

int timed_size(void) { return 250; }

void run(int n) {
  int count = 40 * n, clusters = n / 2 + 3, dims = n / 2 + 1;
  struct dataset points = {floats(count * dims), count, dims}, centroids = {floats(clusters * dims), clusters, dims};
  int *labels = ints(count, 0, 0);
  float *errors = floats(count);
  start();
  assign(&points, &centroids, labels, errors);
  stop();
}
