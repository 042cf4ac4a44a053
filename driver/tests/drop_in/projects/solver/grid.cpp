namespace grid {

void multiply(int n, double *c, const double *a, const double *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

double orbit(long steps, double x) {
  for (long step = 0; step < steps && x < 1; step++) x = 3.9 * x * (1 - x); // <chaos> & "order"
  return x;
}

void unused(int n, float *to, const float *from) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) to[i * n + j] = from[j * n + i];
}

} // namespace grid
