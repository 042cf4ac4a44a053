#include <cstdio>
#include <cstdlib>
#include <vector>

struct Matrix {
  std::size_t size;
  std::vector<double> cells;

  explicit Matrix(std::size_t size) : size(size), cells(size * size) {}
  double &operator()(std::size_t row, std::size_t column) { return cells[row * size + column]; }
};

[[gnu::noinline]] Matrix gram(Matrix &samples) {
  const std::size_t n = samples.size;
  Matrix result(n);
  for (std::size_t i = 0; i < n; i++)
    for (std::size_t j = 0; j < n; j++)
      for (std::size_t k = 0; k < n; k++) result(i, j) += samples(k, i) * samples(k, j);
  return result;
}

int main(int argc, char **argv) {
  Matrix samples(argc > 1 ? std::atoi(argv[1]) : 211);
  int count = 0;
  for (double &cell : samples.cells) cell = count++ % 7 / 9.;
  double sum = 0;
  for (double cell : gram(samples).cells) sum += cell * (count++ % 11);
  std::printf("%a\n", sum);
}
