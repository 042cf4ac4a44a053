// The matrix of a radial-basis kernel over samples, with std::inner_product on iterators.
#include "harness.h"
#include <cmath>
#include <cstddef>
#include <numeric>
#include <vector>

KERNEL std::vector<double> rbf_gram(const std::vector<double> &samples, std::size_t dims, double gamma) {
  const std::size_t count = samples.size() / dims;
  std::vector<double> norms(count), gram(count * count);
  for (std::size_t i = 0; i < count; ++i) {
    auto row = samples.begin() + i * dims;
    norms[i] = std::inner_product(row, row + dims, row, 0.0);
  }
  for (std::size_t i = 0; i < count; ++i) {
    auto first = samples.begin() + i * dims;
    for (std::size_t j = 0; j <= i; ++j) {
      const double dot = std::inner_product(first, first + dims, samples.begin() + j * dims, 0.0);
      gram[i * count + j] = gram[j * count + i] = std::exp(-gamma * (norms[i] + norms[j] - 2 * dot));
    }
  }
  return gram;
}

int timed_size() { return 1000; }

void run(int n) {
  const std::size_t dims = n / 2 + 3;
  const double *values = doubles(n * dims);
  const std::vector<double> samples(values, values + n * dims);
  start();
  const auto gram = rbf_gram(samples, dims, 1.0 / dims);
  stop();
  for (double value : gram)
    result(value);
}
