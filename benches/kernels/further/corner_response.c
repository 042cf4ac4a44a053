/* The Harris measure of corners, in three sweeps through planes that are allocated for the call. */
#include "harness.h"
#include <stdlib.h>

KERNEL void corners(int rows, int cols, const float image[rows][cols], float response[rows][cols]) {
  size_t bytes = sizeof(float) * rows * cols;
  float (*dx)[cols] = malloc(bytes), (*dy)[cols] = malloc(bytes);
  float (*xx)[cols] = malloc(bytes), (*yy)[cols] = malloc(bytes), (*xy)[cols] = malloc(bytes);
  for (int y = 1; y < rows - 1; y++)
    for (int x = 1; x < cols - 1; x++) {
      dx[y][x] = image[y][x + 1] - image[y][x - 1];
      dy[y][x] = image[y + 1][x] - image[y - 1][x];
    }
  for (int y = 1; y < rows - 1; y++)
    for (int x = 1; x < cols - 1; x++) {
      xx[y][x] = dx[y][x] * dx[y][x];
      yy[y][x] = dy[y][x] * dy[y][x];
      xy[y][x] = dx[y][x] * dy[y][x];
    }
  for (int y = 2; y < rows - 2; y++)
    for (int x = 2; x < cols - 2; x++) {
      float a = 0, b = 0, c = 0;
      for (int u = -1; u <= 1; u++)
        for (int v = -1; v <= 1; v++)
          a += xx[y + u][x + v], b += yy[y + u][x + v], c += xy[y + u][x + v];
      response[y][x] = a * b - c * c - 0.04f * (a + b) * (a + b);
    }
  free(dx), free(dy), free(xx), free(yy), free(xy);
}

int timed_size(void) { return 1000; }

void run(int n) {
  int rows = n, cols = n + 7;
  void *image = floats(rows * cols), *response = floats(rows * cols);
  start();
  for (int frame = 0; frame < n / 64 + 1; frame++)
    corners(rows, cols, image, response);
  stop();
}
