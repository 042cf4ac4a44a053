#include <mpi.h>
#include <stdio.h>

static double a[300][300] = {{2}}, c[300][300];

__attribute__((noinline)) void square(int n, double c[n][n], double a[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * a[k][j];
}

int main(int count, char **arguments) {
  MPI_Init(&count, &arguments);
  square(299 + count, c, a);
  printf("%g\n", c[0][0]);
  return MPI_Finalize();
}
