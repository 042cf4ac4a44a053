/* Relaxes a wind field towards a profile near the walls and the lid, with one counter over all cells. */
#include "harness.h"

KERNEL void relax(float *wind, const float *profile, const float *rate_x, const float *rate_y,
                  const float *rate_z, int nx, int ny, int nz, float dt) {
  int cells = nx * ny * nz;
  for (int id = 0; id < cells; id++) {
    int x = id % nx;
    int y = (id / nx) % ny;
    int z = id / (nx * ny);
    float rate = rate_x[x] + rate_y[y] + rate_z[z];
    wind[id] -= dt * rate * (wind[id] - profile[z]);
  }
}

int timed_size(void) { return 270; }

void run(int n) {
  int nx = n / 2 + 3, ny = n / 4 + 1, nz = n / 8 + 2;
  float *wind = floats(nx * ny * nz), *profile = floats(nz);
  float *rate_x = floats(nx), *rate_y = floats(ny), *rate_z = floats(nz);
  start();
  for (int step = 0; step < n / 12 + 1; step++) relax(wind, profile, rate_x, rate_y, rate_z, nx, ny, nz, 0.01f);
  stop();
}
