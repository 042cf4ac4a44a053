// Jacobi iteration for Laplace's equation in a class whose two member vectors are swapped each sweep.
#include "harness.h"
#include <cstddef>
#include <utility>
#include <vector>

class Solver {
public:
  Solver(std::size_t nx, std::size_t ny, const double *initial)
      : nx_(nx), ny_(ny), u_(initial, initial + nx * ny), scratch_(u_) {}

  KERNEL void iterate(int sweeps) {
    for (int sweep = 0; sweep < sweeps; ++sweep) {
      for (std::size_t j = 1; j + 1 < ny_; ++j)
        for (std::size_t i = 1; i + 1 < nx_; ++i)
          scratch_[index(i, j)] =
              0.25 * (u_[index(i - 1, j)] + u_[index(i + 1, j)] + u_[index(i, j - 1)] + u_[index(i, j + 1)]);
      std::swap(u_, scratch_);
    }
  }

  const std::vector<double> &solution() const { return u_; }

private:
  std::size_t index(std::size_t i, std::size_t j) const { return j * nx_ + i; }

  std::size_t nx_, ny_;
  std::vector<double> u_, scratch_;
};

int timed_size() { return 1800; }

void run(int n) {
  const std::size_t nx = n + n / 7 + 1, ny = n;
  Solver solver(nx, ny, doubles(nx * ny));
  start();
  solver.iterate(n / 40 + 3);
  stop();
  for (double value : solver.solution())
    result(value);
}
