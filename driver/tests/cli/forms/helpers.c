/* Helpers on small structs and small matrices. It is built for x86-64-v3. */
#include "harness.h"

typedef struct { float x, y, z; } Point;

static Point minus(Point a, Point b) { return (Point){a.x - b.x, a.y - b.y, a.z - b.z}; }
static Point pulled(Point sum, Point by) {
  float weight = 1 / (1 + by.x * by.x + by.y * by.y + by.z * by.z);
  return (Point){sum.x + weight * by.x, sum.y + weight * by.y, sum.z + weight * by.z};
}

// expect pulls: depth 2, new 1, old 1
KERNEL void pulls(Point *out, const Point *at, const Point *from, int n, int m) {
  for (int i = 0; i < n; i++) {
    Point sum = {0, 0, 0};
    for (int j = 0; j < m; j++) sum = pulled(sum, minus(from[j], at[i]));
    out[i] = sum;
  }
}

// expect flat_in_each: depth 3, new 1, old 0
KERNEL void flat_in_each(double *all, const double *added, int count, int n) {
  for (int t = 0; t < count; t++) {
    double *matrix = all + t * n * n;
    for (int i = 1; i < n; i++)
      for (int j = 0; j < n; j++) matrix[i * n + j] -= matrix[(i - 1) * n + j];
    for (int i = 0; i < n * n; i++) matrix[i] += added[i];
  }
}

// expect filled_row: depth 2, new 2, old 1
KERNEL void filled_row(double *a, double *row, long n, long m, long filled) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < filled; j++) row[j] = a[i * 32 + j];
    for (long j = 1; j < m; j++) a[i * 32 + j] = row[j] = row[j] / 2 + row[j - 1] / 4;
  }
}

// expect rows_in_bytes: depth 2, new 1, old 1
KERNEL void rows_in_bytes(double *sums, const double *a, long n, long m, long pitch) {
  for (long j = 0; j < m; j++)
    for (long i = 0; i < n; i++) sums[j] += a[(i * pitch >> 3) + j];
}

// expect scattered: depth 4, new 1, old 1
KERNEL void scattered(float *image, const float *spots, const float *weights, int n, int k) {
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++)
      for (int dy = 0; dy < k; dy++)
        for (int dx = 0; dx < k; dx++) image[(y + dy) * (n + k - 1) + x + dx] += spots[y * n + x] * weights[dy * k + dx];
}

// expect few_distances: depth 2, new 19, old 0
KERNEL void few_distances(float *distances, const float *point, float **centres, int count, int m) {
  for (int i = 0; i < count; i++)
    for (int j = 0; j < m; j++) distances[i] += (point[j] - centres[i][j]) * (point[j] - centres[i][j]);
}

int timed_size(void) { return 18; }

void run(int size) {
  if (size != 17) return;
  volatile int n = 19, m = 21, k = 3;
  Point *points = (Point *)floats(3 * m);
  pulls((Point *)floats(3 * n), (Point *)floats(3 * n), points, n, m);
  pulls(points, points + 1, points, n, m);
  flat_in_each(doubles(n * k * k), doubles(k * k), n, k);
  for (volatile int filled = m - 1; filled <= m + 1; filled++) filled_row(doubles(32 * n), doubles(m + 1), n, m, filled);
  for (volatile int pitch = 8 * m; pitch <= 8 * m + 4; pitch += 4)
    rows_in_bytes(doubles(m), doubles(((n - 1) * pitch >> 3) + m), n, m, pitch);
  float *image = floats((n + 2) * (n + 2));
  scattered(image, floats(n * n), floats(k * k), n, k);
  scattered(image, image, floats(k * k), n, k);
  /* The table and the last row end where their buffers do, so a lane that does not repeat the last would fault. */
  float **table = (float **)doubles(n), *rows = floats(n * 26), *distances = floats(n), *point = floats(26);
  for (volatile int count = 1; count <= n; count++) {
    for (volatile int i = 0; i < n; i++) table[i] = rows + (i + 1) * 26 - (count + 7);
    few_distances(distances + n - count, point, table + n - count, count, count + 7);
  }
  for (volatile int i = 0; i < n; i++) table[i] = 0;
}
