#include "harness.h"
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>

enum { N = 17, M = 20, CELLS = M * M };
static volatile int n = N, m = M;

// expect product_of_rows: depth 3, new 3, old 5
KERNEL void product_of_rows(double **c, double **a, double **b, int rows, int cols) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < cols; j++)
      for (int k = 0; k < cols; k++)
        c[i][j] += a[i][k] * b[k][j] / 64;
}

/* A table of exactly `count` rows, in shuffled order. */
static double **table(int count) {
  double **rows = (double **)bytes(count * sizeof *rows), *cells = doubles(count * M);
  for (int i = 0; i < count; i++)
    rows[i] = cells + i * 7 % count * M;
  return rows;
}

/* Addresses differ from run to run, so they must stay out of the hash. */
static void forget(void *pointers, int count) {
  for (volatile int i = 0; i < count; i++)
    ((void **)pointers)[i] = 0;
}

static void products_of_rows(void) {
  for (volatile int variant = 0; variant < 8; variant++) {
    double **c = table(N), **a = table(N), **b = table(M);
    switch (variant) {
    case 1: a[3] = a[9] = b[0]; break;     /* Rows that are only read may overlap. */
    case 2: b[5] = b[6] + 1, b[6] = b[0]; break;
    case 3: c[2] = c[11]; break;
    case 4: c[5] = c[0] + M - 1; break;    /* Just one cell is shared. */
    case 5: b[M - 1] = c[N - 1]; break;
    case 6: a[0] = c[0] + 3; break;
    }
    product_of_rows(c, variant == 7 ? c : a, b, n, m);
    forget(c, N), forget(a, N), forget(b, M);
  }
}

// expect column_sums: depth 2, new 1, old 1
KERNEL void column_sums(double *sums, double **a, int rows, int cols) {
  for (int j = 0; j < cols; j++)
    for (int i = 1; i < rows; i++)
      sums[j] += a[i][j] - a[0][j];
}

// expect triangle_of_rows: depth 2, new 1, old 0
KERNEL void triangle_of_rows(double **a, int size) {
  for (int i = 0; i < size; i++)
    for (int j = i + 2; j < size; j++)
      a[i][j] += 1;
}

// expect strided: depth 2, new 1, old 2
KERNEL void strided(double *a, int rows, int cols, int stride) {
  for (int j = 0; j < cols; j++)
    for (int i = 0; i < rows; i++)
      a[i * stride + j] = a[i * stride + j] / 2 + j;
}

// expect wrapping: depth 2, new 1, old 1
KERNEL void wrapping(double *a, const double *b, unsigned start, unsigned rows, unsigned cols) {
  for (unsigned j = 0; j < cols; j++)
    for (unsigned i = 0; i < rows; i++)
      a[j] += b[(start + i) >> 28];
}

// expect periodic: depth 3, new 1, old 1
KERNEL void periodic(double *u, double *v, int rows, int cols, int steps) {
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < rows; i++)
      for (int j = 0; j < cols; j++)
        v[i * cols + j] = (u[(i + 1) % rows * cols + j] + u[i * cols + (j - 1 + cols) % cols]) / 2;
    double *other = u;
    u = v, v = other;
  }
}

struct image {
  int width, height;
  uint8_t *pixels;
};

// expect halve: depth 2, new 1, old 1
KERNEL void halve(struct image *to, const struct image *from) {
  for (int x = 0; x < from->width; x++)
    for (int y = 0; y < from->height; y++)
      to->pixels[y * to->width + x] = from->pixels[y * from->width + x] / 2;
}

// expect with_temporary: depth 3, new 1, old 1
KERNEL void with_temporary(double *c, const double *a, int size) {
  for (int i = 0; i < size; i++) {
    double *row = calloc(size, sizeof *row);
    for (int k = 0; k < size; k++)
      for (int j = 0; j < size; j++)
        row[j] += a[i * size + k] * a[k * size + j];
    for (int j = 0; j < size; j++)
      c[i * size + j] = row[j] / 64;
    free(row);
  }
}

// expect unrolled: depth 3, new 1, old 0
KERNEL void unrolled(float (*restrict c)[M], const float (*a)[M], int rows) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < M; j++) {
      float sum = 0;
      for (int k = 0; k < M; k++)
        sum += a[i][k] * a[k][j];
      c[i][j] = sum;
    }
}

// expect after_flat_loop: depth 3, new 1, old 0
KERNEL void after_flat_loop(double *c, const double *a, int size) {
  for (int i = 0; i < size * size; i++)
    c[i] = i % 7;
  for (int i = 0; i < size; i++)
    for (int j = 0; j < size; j++)
      for (int k = 0; k < size; k++)
        c[i * size + j] += a[i * size + k] * a[k * size + j];
}

// expect flat_in_time: depth 3, new 1, old 0
KERNEL void flat_in_time(double *u, double *v, int rows, int cols, int steps) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < rows; i++)
      for (int j = 1; j < cols; j++)
        v[i * cols + j] = (u[(i - 1) * cols + j] + u[i * cols + j - 1]) / 2;
    for (int cell = 0; cell < rows * cols; cell++)
      u[cell] = (u[cell] + v[cell]) / 2;
  }
}

// expect by_one_counter: depth 2, new 1, old 1
KERNEL void by_one_counter(double *to, const double *from, int count, int rows, int cols) {
  for (int cell = 0; cell < count; cell++)
    to[cell % cols * rows + cell / cols] = from[cell];
}

// expect first_column_apart: depth 3, new 1, old 0
KERNEL void first_column_apart(int size, double a[size][size], double *diagonal) {
  for (int j = 0; j < size; j++) {
    double pivot = a[j][j] + size;
    for (int k = 0; k < j; k++)
      pivot -= a[j][k] * a[j][k] * diagonal[k];
    diagonal[j] = pivot;
    for (int i = j + 1; i < size; i++) {
      double sum = a[i][j];
      for (int k = 0; k < j; k++)
        sum -= a[i][k] * a[j][k] * diagonal[k];
      a[i][j] = sum / pivot;
    }
  }
}

static jmp_buf at_sentinel;

// expect up_to_sentinel: depth 2, new 1, old 1
KERNEL void up_to_sentinel(double *a, const unsigned *codes, int rows, int cols) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < cols; j++) {
      if (codes[j] > 9)
        longjmp(at_sentinel, 1);
      a[i * cols + j] += codes[j];
    }
}

static void stop_at_sentinel(int count, unsigned last) {
  unsigned *codes = (unsigned *)floats(count);
  for (volatile int i = 0; i < count; i++)
    codes[i] = i + 1 < count ? 3 : last;
  if (!setjmp(at_sentinel))
    up_to_sentinel(doubles(N * M), codes, n, m);
}

#define TERMS(k) y[j] += x[j] / (k), y[j] += x[j] / (k + 1), y[j] += x[j] / (k + 2), y[j] += x[j] / (k + 3);
void too_long_for_llvm(double *y, const double *x, int count) {
  for (int j = 0; j < count; j++) {
    TERMS(3) TERMS(9) TERMS(17) TERMS(21) TERMS(25) TERMS(33) TERMS(37) TERMS(41)
  }
}

// expect with_call: depth 2, new 1, old 0
KERNEL void with_call(double *y, const double *x, int rows, int cols) {
  for (int i = 0; i < rows; i++)
    too_long_for_llvm(y + i * cols, x, cols);
}

int timed_size(void) { return N + 1; }

void run(int size) {
  if (size != N)
    return;
  products_of_rows();
  double **rows = table(N), *cells = doubles(CELLS);
  column_sums(doubles(M), rows, n, m);
  column_sums(rows[N - 1] - 1, rows, n, m);
  forget(rows, N);
  rows = table(N - 2); /* The last two rows have no cells, so their pointers are never loaded. */
  triangle_of_rows(rows, n);
  forget(rows, N - 2);

  strided(cells, n, n, m);
  strided(cells, n, m, n - 1);
  strided(cells + CELLS - M, n, m, -m);
  wrapping(cells, doubles(16), 5, n, m);
  wrapping(cells, doubles(16), -5, n, m);
  periodic(doubles(N * M), doubles(N * M), n, m, n);
  periodic(cells, cells + 1, n, m, n);
  with_temporary(cells, doubles(N * N), n);
  with_temporary(cells, cells, n);
  unrolled((void *)floats(N * M), (void *)floats(CELLS), n);
  after_flat_loop(doubles(N * N), doubles(N * N), n);
  flat_in_time(doubles(N * M), doubles(N * M), n, m, n);
  by_one_counter(doubles(N * M), doubles(N * M), n * m, n, m);
  by_one_counter(doubles(N * M), doubles(N * M), n * m - 1, n, m);
  stop_at_sentinel(M, 9), stop_at_sentinel(3, 10);
  first_column_apart(n, (void *)doubles(N * N), doubles(N));
  with_call(doubles(N * M), doubles(M), n, m);

  struct image from = {m, n, bytes(N * M)}, to = {m, n, bytes(N * M)};
  halve(&to, &from);
  to = (struct image){1, 1, (uint8_t *)&from.height}; /* The first store cuts the loop short. */
  from = (struct image){1, 2, (uint8_t[]){2, 200}};
  halve(&to, &from);
  result(from.height);
}
