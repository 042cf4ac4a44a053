#include <stdio.h>
#include <stdlib.h>

void product(int n, double c[n][n], double a[n][n], double b[n][n]);

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 211;
  double *a = calloc(n * n, sizeof *a), *b = calloc(n * n, sizeof *b), *c = calloc(n * n, sizeof *c), sum = 0;
  for (int i = 0; i < n * n; i++) a[i] = i % 7 / 9., b[i] = i % 5 / 7.;
  product(n, (void *)c, (void *)a, (void *)b);
  for (int i = 0; i < n * n; i++) sum += c[i] * (i % 11);
  printf("%a\n", sum);
}
