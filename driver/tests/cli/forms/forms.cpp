#include "harness.h"
#include <algorithm>
#include <cstddef>
#include <stdexcept>
#include <vector>

using std::size_t;
using Table = std::vector<std::vector<double>>;
#define PLAIN extern "C" KERNEL

constexpr int N = 17, M = 20;
static volatile int n = N;

// expect checked_product: depth 3, new 1, old 3
PLAIN void checked_product(Table &c, const Table &a, const Table &b, size_t size) {
  for (size_t i = 0; i < size; ++i)
    for (size_t j = 0; j < size; ++j)
      for (size_t k = 0; k < size; ++k)
        c.at(i).at(j) += a.at(i).at(k) * b.at(k).at(j);
}

// expect transpose: depth 2, new 1, old 2
PLAIN void transpose(Table &to, const Table &from) {
  for (size_t i = 0; i < from.size(); ++i)
    for (size_t j = 0; j < from[i].size(); ++j)
      to[j][i] = from[i][j];
}

// expect paths: depth 3, new 1, old 0
PLAIN void paths(Table &d) {
  const int size = d.size();
  for (int k = 0; k < size; ++k)
    for (int i = 0; i < size; ++i)
      for (int j = 0; j < size; ++j)
        d[i][j] = std::min(d[i][j], (d[i][k] + d[k][j]) * 0.6);
}

struct Grid {
  size_t rows, cols;
  std::vector<double> cells;
  double &operator()(size_t i, size_t j) { return cells[i * cols + j]; }
};

// expect diffuse: depth 3, new 2, old 1
PLAIN void diffuse(Grid &u, Grid &v, int steps) {
  for (int t = 0; t < steps; ++t) {
    for (size_t i = 1; i < u.rows - 1; ++i)
      for (size_t j = 1; j < u.cols - 1; ++j)
        v(i, j) = 0.25 * (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1));
    std::swap(u, v);
  }
}

// expect with_local_vector: depth 2, new 1, old 0
PLAIN void with_local_vector(double *y, const double *a, size_t size) {
  for (size_t i = 0; i < size; ++i) {
    std::vector<double> squares(size);
    for (size_t j = 0; j < size; ++j)
      squares[j] = a[j * size + i] * a[j * size + i];
    for (size_t j = 0; j < size; ++j)
      y[i] += squares[size - 1 - j];
  }
}

static std::vector<double> random_vector(int count) {
  const double *cells = doubles(count);
  return {cells, cells + count};
}

KERNEL static Table random_table(int rows) {
  Table table;
  const double *cells = doubles(rows * N);
  for (int i = 0; i < rows; ++i)
    table.emplace_back(cells + i * N, cells + (i + 1) * N);
  return table;
}

KERNEL static void report(const Table &table) {
  for (const auto &row : table)
    std::ranges::for_each(row, result);
}

// expect pushed_back: depth 2, new 1, old 2
PLAIN void pushed_back(const double *a, size_t room, size_t size) {
  std::vector<float> out;
  out.reserve(room);
  for (size_t i = 0; i < size; ++i)
    for (size_t j = 0; j < size; ++j)
      out.push_back(a[i] * a[j]);
  for (float cell : out)
    result(cell);
  result(out.capacity());
}

int timed_size() { return N + 1; }

void run(int size) {
  if (size != N)
    return;
  for (volatile int variant = 0; variant < 4; variant = variant + 1) {
    Table c = random_table(N), a = random_table(variant == 1 ? N - 3 : N), b = random_table(N);
    if (variant == 2)
      b[N - 1].pop_back();
    try {
      checked_product(c, variant == 3 ? c : a, b, n);
    } catch (const std::out_of_range &) {
      result(1);
    }
    report(c);
  }
  Table to = random_table(N), from = random_table(N);
  transpose(to, from);
  transpose(to, to);
  from[9].resize(3);
  transpose(to, from);
  paths(to);
  report(to);

  Grid u{N, N, random_vector(M * M)}, v{N, N, random_vector(M * M)};
  diffuse(u, v, n);
  diffuse(u, v, n + 1);
  v.cols = M;
  diffuse(u, v, n);
  report({u.cells, v.cells, {double(u.cols)}});
  with_local_vector(doubles(N), doubles(N * N), n);
  for (size_t room : {n * n, n * n - 1, 0})
    pushed_back(doubles(N), room, n);
}
