// The first argument is the steps of the orbit, which runs in a thread and in a child process too.

#include <cstdio>
#include <cstdlib>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

namespace grid {
void multiply(int n, double *c, const double *a, const double *b);
double orbit(long steps, double x);
} // namespace grid

int main(int, char **arguments) {
  const int n = 240;
  std::vector<double> a(n * n, 0.5), c(n * n);
  for (int pass = 0; pass < 20; pass++) grid::multiply(n, c.data(), a.data(), a.data());
  // These overlap, so the guard fails.
  grid::multiply(100, a.data(), a.data() + 1, c.data());
  long steps = atol(arguments[1]);
  double x = grid::orbit(steps, 0.3);
  std::thread([&] { x = grid::orbit(steps, x); }).join();
  if (fork() == 0) _exit(grid::orbit(steps, x) < 0);
  wait(nullptr);
  printf("%a %a\n", c[n * n - 1], x);
}
