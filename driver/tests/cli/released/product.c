#include <stdio.h>

enum { N = 40 };
double A[N][N], B[N][N], C[N][N];

__attribute__((noinline)) void kernel(long n) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        C[i][j] += A[i][k] * B[k][j];
}

int main(int count, char **arguments) {
  for (int i = 0; i < N * N; i++) A[i / N][i % N] = i % 7 / 3.0, B[i / N][i % N] = i % 5 / 7.0;
  kernel(N - count);
  for (int i = 0; i < N; i++) printf("%a\n", C[i][i / 2]);
}
