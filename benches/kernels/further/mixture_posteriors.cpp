// The expectation step of a Gaussian mixture with diagonal covariances: an exp and a log amid distances and sums.
#include "harness.h"
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

struct Mixture {
  std::size_t components, dim;
  std::span<const double> weight, mean, precision;
};

KERNEL double expectation(const Mixture &gmm, std::span<const double> data, std::span<double> occupancy,
                          std::span<double> first_moment) {
  const std::size_t dim = gmm.dim, count = data.size() / dim;
  std::vector<double> posterior(gmm.components);
  double log_likelihood = 0.0;
  for (std::size_t s = 0; s < count; ++s) {
    const double *x = &data[s * dim];
    double total = 0.0;
    for (std::size_t c = 0; c < gmm.components; ++c) {
      double distance = 0.0;
      for (std::size_t d = 0; d < dim; ++d) {
        const double diff = x[d] - gmm.mean[c * dim + d];
        distance += diff * diff * gmm.precision[c * dim + d];
      }
      posterior[c] = gmm.weight[c] * std::exp(-0.5 * distance);
      total += posterior[c];
    }
    log_likelihood += std::log(total);
    for (std::size_t c = 0; c < gmm.components; ++c) {
      const double gamma = posterior[c] / total;
      occupancy[c] += gamma;
      for (std::size_t d = 0; d < dim; ++d)
        first_moment[c * dim + d] += gamma * x[d];
    }
  }
  return log_likelihood;
}

static std::span<double> random_span(std::size_t count) { return {doubles(count), count}; }

int timed_size() { return 500; }

void run(int n) {
  const std::size_t components = n / 8 + 2, dim = n / 9 + 2, count = n == 500 ? 10000 : 2 * n;
  const Mixture gmm{components, dim, random_span(components), random_span(components * dim),
                    random_span(components * dim)};
  auto data = random_span(count * dim), occupancy = random_span(components), moment = random_span(components * dim);
  double log_likelihood = 0.0;
  start();
  for (int pass = 0; pass < (n == 500 ? 4 : 1); ++pass)
    log_likelihood += expectation(gmm, data, occupancy, moment);
  stop();
  result(log_likelihood);
}
