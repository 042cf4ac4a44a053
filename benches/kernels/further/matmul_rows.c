/* Matrix product on `double **` matrices whose rows are allocated one by one. */
#include "harness.h"
#include <stdlib.h>
#include <string.h>

KERNEL void multiply(double **a, double **b, double **c, int rows, int cols, int depth) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < cols; j++) {
      c[i][j] = 0.0;
      for (int k = 0; k < depth; k++)
        c[i][j] += a[i][k] * b[k][j];
    }
}

static double **random_matrix(int rows, int cols) {
  const double *values = doubles(rows * cols);
  double **matrix = malloc(rows * sizeof *matrix);
  for (int i = 0; i < rows; i++)
    matrix[i] = memcpy(malloc(cols * sizeof **matrix), values + i * cols, cols * sizeof **matrix);
  return matrix;
}

static void release(double **matrix, int rows) {
  for (int i = 0; i < rows; i++)
    free(matrix[i]);
  free(matrix);
}

int timed_size(void) { return 500; }

void run(int n) {
  int rows = n, cols = n + n / 7, depth = n + n / 5 + 1;
  double **a = random_matrix(rows, depth), **b = random_matrix(depth, cols), **c = random_matrix(rows, cols);
  start();
  multiply(a, b, c, rows, cols, depth);
  stop();
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < cols; j++)
      result(c[i][j]);
  release(a, rows);
  release(b, depth);
  release(c, rows);
}
