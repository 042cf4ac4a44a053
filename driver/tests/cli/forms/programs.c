/* The forms that whole programs spend their time in. */
#include "harness.h"
#include <math.h>

enum { N = 17, M = 20, P = 6 };
static volatile int n = N, m = M, p = P;

// expect share_of_rows: depth 3, new 3, old 1
KERNEL void share_of_rows(double *c, const double *a, int first, int end, int cols, int inner) {
  for (int at = first; at < end; at++)
    for (int k = 0; k < inner; k++)
      c[at / cols * cols + at % cols] += a[at / cols * inner + k] * a[k * cols + at % cols];
}

// expect planes_of_a_counter: depth 3, new 1, old 1
KERNEL void planes_of_a_counter(double *a, const double *w, int count, int rows, int cols) {
  for (int at = 0; at < count; at++)
    a[at] += w[at % cols] * w[at / cols % rows] + w[at / (cols * rows)];
}

/* As OpenMP collapses three loops. */
// expect share_of_a_box: depth 3, new 1, old 1
KERNEL void share_of_a_box(double *a, const double *w, long first, long last, int rows, int cols) {
  for (long at = first; at <= last; at++) {
    long plane = at / (rows * cols), rest = at - plane * (rows * cols), row = rest / cols, col = rest - row * cols;
    a[(plane * (rows + 1) + row) * (cols + 1) + col] += w[plane] * w[row] * w[col];
  }
}

// expect enlarged_planes: depth 3, new 1, old 1
KERNEL void enlarged_planes(double *a, const double *w, long count, long rows, long cols, long factor) {
  for (long at = 0; at < count; at++)
    a[at] += w[at / (cols * rows)] * w[at / cols % rows / factor] * w[at % cols];
}

// expect share_of_boxes: depth 4, new 1, old 1
KERNEL void share_of_boxes(double *a, const double *w, long first, long last, int planes, int rows, int cols) {
  long volume = planes * rows * cols, area = rows * cols;
  for (long at = first; at <= last; at++) {
    long box = at / volume, plane = at % volume / area, row = at % volume % area / cols, col = at % volume % area % cols;
    a[at] += w[box] * w[plane] * w[row] * w[col];
  }
}

// expect share_of_constant_planes: depth 3, new 1, old 1
KERNEL void share_of_constant_planes(double (*a)[N][M], const double *w, int first, int last) {
  for (int at = first; at <= last; at++) {
    int plane = at / (15 * 18), rest = at - plane * (15 * 18), row = rest / 18, col = rest - row * 18;
    a[plane][row + 1][col + 1] += w[plane] * w[row] * w[col];
  }
}

// expect repeated_bias: depth 2, new 1, old 1
KERNEL void repeated_bias(double *a, const double *bias, int count, int cols) {
  for (int at = 0; at < count; at++)
    a[at] += bias[at % cols];
}

// expect flat_with_a_total: depth 2, new 1, old 1
KERNEL void flat_with_a_total(double *a, double *total, int count, int cols) {
  *total = 0;
  for (int at = 0; at < count; at++) {
    a[at] *= at / cols + 1;
    *total += a[at];
  }
}

// expect groups_by_flat_index: depth 3, new 1, old 1
KERNEL void groups_by_flat_index(double *out, const double *a, const double *scales, int rows, int cols, int group) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < cols; j++)
      out[i] += a[i * cols + j] * scales[(i * cols + j) / group];
}

// expect chosen_elements: depth 2, new 1, old 1
KERNEL void chosen_elements(double *out, const double *in, const double *wind, int rows, int cols) {
  for (int i = 0; i < rows; i++)
    for (int j = 1; j < cols - 1; j++)
      out[i * cols + j] = in[i * cols + (wind[i * cols + j] > 1 ? j - 1 : j + 1)];
}

// expect chosen_by_a_branch: depth 2, new 1, old 1
KERNEL void chosen_by_a_branch(double *out, double *flags, const double *in, const double *wind, int rows, int cols) {
  for (int i = 0; i < rows; i++)
    for (int j = 1; j < cols - 1; j++) {
      int far = j + 1, row = rows - 1 - i;
      if (wind[i * cols + j] > 1)
        far = j - 1, row = i, flags[i * cols + j] = 1;
      out[i * cols + j] = in[i * cols + far] - in[row * cols + j];
    }
}

// expect listed_rows: depth 2, new 1, old 1
KERNEL void listed_rows(double *out, const double *in, const int *list, int rows, int cols) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < cols; j++)
      out[i * cols + j] += in[list[i] * cols + j];
}

// expect share_of_planes: depth 2, new 2, old 1
KERNEL void share_of_planes(double *out, const double *in, int first, int end, int rows, int cols) {
  for (int i = first; i < end; i++)
    for (int j = 0; j < cols; j++) {
      int at = i * cols + j;
      out[at] = in[i == 0 ? at : at - cols] + in[i == rows - 1 ? at : at + cols];
    }
}

// expect stack_array: depth 3, new 1, old 1
KERNEL void stack_array(double *out, const double *in, const double *factor, int rows, int cols) {
  for (int i = 0; i < rows; i++) {
    double solved[cols];
    for (int j = 0; j < cols; j++) {
      double rest = in[i * cols + j];
      for (int k = 0; k < j; k++)
        rest -= factor[j * cols + k] * solved[k];
      out[i * cols + j] = solved[j] = rest / 64;
    }
  }
}

// expect greatest: depth 2, new 4, old 0
KERNEL double greatest(double most, const double *a, int rows, int cols) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < cols; j++)
      most = a[i * cols + j] > most ? a[i * cols + j] : most;
  return most;
}

/* The first of two zeros wins, a NaN among the terms is passed over, and one at the start stays. */
static void greatest_of_odd_values(void) {
  double *a = doubles(N * M);
  for (volatile int at = 0; at < N * M; at++)
    a[at] = at % M == 0 || at / M == 3 ? NAN : -a[at];
  result(greatest(-INFINITY, a, n, m));
  result(isnan(greatest(NAN, a, n, m)));
  a[2 * M + 7] = -0.0, a[5 * M + 1] = 0.0;
  result(signbit(greatest(-1, a, n, m)));
  a[M + 9] = 0.0;
  result(signbit(greatest(-1, a, n, m)));
  for (volatile int at = 0; at < N * M; at++)
    a[at] = 0;
}

// expect stepping_windows: depth 4, new 1, old 2
KERNEL void stepping_windows(double *out, const double *in, int side, int width, int window, int step) {
  for (int y = 0; y < side; y++)
    for (int x = 0; x < side; x++)
      for (int dy = 0; dy < window; dy++)
        for (int dx = 0; dx < window; dx++)
          out[y * side + x] += in[(y * step + dy) * width + x * step + dx];
}

// expect padded_windows: depth 4, new 2, old 1
KERNEL void padded_windows(double *out, const double *in, int side, int width, int window) {
  for (int y = 0; y < side; y++)
    for (int x = 0; x < side; x++)
      for (int dy = 0; dy < window; dy++)
        for (int dx = 0; dx < window; dx++)
          out[y * side + x] = out[y * side + x] / 2 + (y + dy < side && x + dx < side ? in[(y + dy) * width + x + dx] : -1);
}

// expect cleared_then_blocked: depth 3, new 1, old 1
KERNEL void cleared_then_blocked(double *a, const double *w, int side) {
  for (int at = 0; at < side * side; at++)
    a[at] = 0;
  for (int first = 0; first < side; first += 48)
    for (int i = 0; i < side; i++)
      for (int j = first; j < first + 48 && j < side; j++)
        a[i * side + j] += w[i] * w[j];
}

int timed_size(void) { return N + 1; }

void run(int size) {
  if (size != N)
    return;
  double *cells = doubles(2 * N * M);
  share_of_rows(doubles(N * M), doubles(M * M), 0, n * m, m, p);
  share_of_rows(doubles(N * M), doubles(M * M), m + 3, n * m - 5, m, p);
  share_of_rows(doubles(N * M), doubles(M * M), m + 3, m + 9, m, p);
  share_of_rows(cells + 2 * M, cells + 2 * M, -3, 3, m, 1);
  planes_of_a_counter(doubles(P * N * M), doubles(M), p * n * m, n, m);
  planes_of_a_counter(doubles(P * N * M), doubles(M), p * n * m - m, n, m);
  share_of_a_box(doubles(P * (N + 1) * (M + 1)), doubles(M), m + 3, p * n * m - 5, n, m);
  share_of_a_box(cells, cells + 1, 0, n * m - 1, n, m);
  enlarged_planes(doubles(P * N * M), doubles(M), p * n * m, n, m, p / 2);
  enlarged_planes(doubles(P * N * M), doubles(M), p * n * m - 1, n, m, 2);
  share_of_boxes(doubles(2 * P * N * M), doubles(M), n * m + 5, 2 * p * n * m - m - 3, p, n, m);
  share_of_boxes(doubles(300), doubles(300), 0, 299, p / 6, p / 6, p / 6);
  share_of_constant_planes((void *)doubles(P * N * M), doubles(M), m + 3, p * 15 * 18 - 5);
  share_of_constant_planes((void *)doubles(P * N * M), doubles(M + 1) + 1, p - 7, n * m);
  repeated_bias(doubles(N * M), doubles(M), n * m - 3, m);
  repeated_bias(cells, cells + 1, n * m, m);
  flat_with_a_total(doubles(N * M), doubles(1), n * m, m);
  flat_with_a_total(cells, cells + M, n * m, m);
  groups_by_flat_index(doubles(N), doubles(N * M), doubles(N * M / 5), n, m, p - 1);
  groups_by_flat_index(doubles(N), doubles(N * M), doubles(N * M / P + 1), n, m, p);
  chosen_elements(doubles(N * M), doubles(N * M), doubles(N * M), n, m);
  chosen_elements(cells, cells, doubles(N * M), n, m);
  chosen_by_a_branch(doubles(N * M), doubles(N * M), doubles(N * M), doubles(N * M), n, m);
  chosen_by_a_branch(doubles(N * M), cells, cells, doubles(N * M), n, m);
  listed_rows(cells + N * M, cells, ints(N, 0, N - 1), n, m);
  listed_rows(cells + N * M, cells, ints(N, N, N + 1), n, m);
  /* The arrays touch, so a bound that is one row too wide would fail. */
  share_of_planes(cells + N * M, cells, 0, n, n, m);
  share_of_planes(doubles(N * M), doubles(N * M), 4, 9, n, m);
  share_of_planes(cells + 5 * M, cells, 4, 9, n, m);
  stack_array(doubles(N * M), doubles(N * M), doubles(M * M), n, m);
  stack_array(cells + 1, cells, doubles(M * M), n, m);
  greatest_of_odd_values();
  cleared_then_blocked(doubles(9 * M * M), doubles(3 * M), 3 * m);
  cleared_then_blocked(cells, cells + M, m);
  padded_windows(doubles(N * N), doubles(N * N), n, n, 3);
  padded_windows(doubles(P * P), doubles(P * P), p, p, n);
  padded_windows(cells, cells + N, n, n, 3);
  for (volatile int step = 1; step <= 3; step++)
    stepping_windows(doubles(P * P), doubles(M * M), p, m, p / 2, step);
}
