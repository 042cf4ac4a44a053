/* Electromagnetic waves on a Yee grid. Each cell names one of a few materials, whose coefficients are in a table. */
#include "harness.h"

enum { VACUUM, GLASS, TISSUE, FERRITE, MATERIALS };

struct material {
  float ca, cb, da, db;
};

KERNEL void advance(int nx, int ny, int steps, float *ez, float *hx, float *hy, const unsigned char *medium,
                    const struct material table[MATERIALS]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < nx - 1; i++)
      for (int j = 0; j < ny - 1; j++) {
        int at = i * ny + j;
        const struct material *m = &table[medium[at] % MATERIALS];
        hx[at] = m->da * hx[at] - m->db * (ez[at + 1] - ez[at]);
        hy[at] = m->da * hy[at] + m->db * (ez[at + ny] - ez[at]);
      }
    for (int i = 1; i < nx - 1; i++)
      for (int j = 1; j < ny - 1; j++) {
        int at = i * ny + j;
        const struct material *m = &table[medium[at] % MATERIALS];
        ez[at] = m->ca * ez[at] + m->cb * ((hy[at] - hy[at - ny]) - (hx[at] - hx[at - 1]));
      }
  }
}

int timed_size(void) { return 500; }

void run(int n) {
  int nx = n + 2, ny = n + n / 4 + 2;
  float *ez = floats(nx * ny), *hx = floats(nx * ny), *hy = floats(nx * ny);
  unsigned char *medium = bytes(nx * ny); /* The low two bits; the others are flags for output. */
  struct material *table = (struct material *)floats(4 * MATERIALS);
  table[VACUUM] = (struct material){1, 0.5f, 1, 0.5f};
  table[GLASS] = (struct material){1, 0.22f, 1, 0.5f};
  table[TISSUE] = (struct material){0.97f, 0.05f, 1, 0.5f};
  table[FERRITE] = (struct material){0.999f, 0.1f, 0.99f, 0.12f};
  start();
  advance(nx, ny, n / 3 + 1, ez, hx, hy, medium, table);
  stop();
}
