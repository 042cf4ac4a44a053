/* Fourth-order acoustic wave propagation in 3-D, with an index macro and three rotating buffers. */
#include "harness.h"

#define IDX(z, y, x) (((long)(z) * ny + (y)) * nx + (x))

enum { HALO = 2 };

KERNEL void propagate(float *prev, float *cur, float *next, const float *velocity, int nx, int ny, int nz, int steps) {
  static const float c[HALO + 1] = {-7.5f, 4.0f / 3, -1.0f / 12};
  for (int t = 0; t < steps; t++) {
    for (int z = HALO; z < nz - HALO; z++)
      for (int y = HALO; y < ny - HALO; y++)
        for (int x = HALO; x < nx - HALO; x++) {
          float laplacian = c[0] * cur[IDX(z, y, x)];
          for (int r = 1; r <= HALO; r++)
            laplacian += c[r] * (cur[IDX(z, y, x - r)] + cur[IDX(z, y, x + r)] + cur[IDX(z, y - r, x)] +
                                 cur[IDX(z, y + r, x)] + cur[IDX(z - r, y, x)] + cur[IDX(z + r, y, x)]);
          next[IDX(z, y, x)] = 2 * cur[IDX(z, y, x)] - prev[IDX(z, y, x)] + 0.05f * velocity[IDX(z, y, x)] * laplacian;
        }
    float *oldest = prev;
    prev = cur;
    cur = next;
    next = oldest;
  }
}

int timed_size(void) { return 180; }

void run(int n) {
  int nx = n + n / 4 + 2, ny = n + 1, nz = n, cells = nx * ny * nz;
  float *prev = floats(cells), *cur = floats(cells), *next = floats(cells), *velocity = floats(cells);
  start();
  propagate(prev, cur, next, velocity, nx, ny, nz, n / 12 + 2);
  stop();
}
