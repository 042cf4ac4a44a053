/* Lennard-Jones forces between all pairs of particles, each computed once and added to both. */
#include "harness.h"

KERNEL void add_forces(int n, const float *x, const float *y, const float *z, float *fx, float *fy, float *fz) {
  for (int i = 0; i < n; i++) {
    float sx = 0, sy = 0, sz = 0;
    for (int j = i + 1; j < n; j++) {
      float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
      float inverse = 1 / (dx * dx + dy * dy + dz * dz + 0.5f), cube = inverse * inverse * inverse;
      float strength = inverse * cube * (cube - 0.5f);
      sx += strength * dx, sy += strength * dy, sz += strength * dz;
      fx[j] -= strength * dx, fy[j] -= strength * dy, fz[j] -= strength * dz;
    }
    fx[i] += sx, fy[i] += sy, fz[i] += sz;
  }
}

int timed_size(void) { return 2000; }

void run(int n) {
  float *x = floats(n), *y = floats(n), *z = floats(n), *fx = floats(n), *fy = floats(n), *fz = floats(n);
  start();
  for (int step = 0; step < 10; step++)
    add_forces(n, x, y, z, fx, fy, fz);
  stop();
}
