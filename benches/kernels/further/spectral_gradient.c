/* The gradient of a field on spectral elements: one small matrix, applied along each axis of every element. */
#include "harness.h"

KERNEL void gradient(int elements, int n, const double *derivative, const double *field, double *along_r, double *along_s,
                     double *along_t) {
  for (int e = 0; e < elements; e++) {
    long first = (long)e * n * n * n;
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) {
          double r = 0, s = 0, t = 0;
          for (int l = 0; l < n; l++) {
            r += derivative[i * n + l] * field[first + (k * n + j) * n + l];
            s += derivative[j * n + l] * field[first + (k * n + l) * n + i];
            t += derivative[k * n + l] * field[first + (l * n + j) * n + i];
          }
          long at = first + (k * n + j) * n + i;
          along_r[at] = r, along_s[at] = s, along_t[at] = t;
        }
  }
}

int timed_size(void) { return 409; }

void run(int n) {
  int side = 2 + n % 13;
  long count = (long)n * side * side * side;
  double *derivative = doubles(side * side), *field = doubles(count), *r = doubles(count), *s = doubles(count), *t = doubles(count);
  start();
  for (int step = 0; step < 1 + n / 10; step++) gradient(n, side, derivative, field, r, s, t);
  stop();
}
