/* Manhattan distances from descriptors to codebook entries, tiled by hand with tile sizes from a settings struct. */
#include "harness.h"
#include <math.h>
#include <stddef.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))

struct tiling {
  int queries, codes, dims;
};

KERNEL void l1_distances(float *dist, const float *query, const float *code, int nq, int nc, int dim,
                         const struct tiling *tile) {
  for (int q0 = 0; q0 < nq; q0 += tile->queries) {
    int q1 = MIN(q0 + tile->queries, nq);
    for (int c0 = 0; c0 < nc; c0 += tile->codes) {
      int c1 = MIN(c0 + tile->codes, nc);
      for (int d0 = 0; d0 < dim; d0 += tile->dims) {
        int len = MIN(tile->dims, dim - d0);
        for (int q = q0; q < q1; q++) {
          const float *a = query + (size_t)q * dim + d0;
          for (int c = c0; c < c1; c++) {
            const float *b = code + (size_t)c * dim + d0;
            float sum = d0 == 0 ? 0.0f : dist[(size_t)q * nc + c];
            for (int d = 0; d < len; d++)
              sum += fabsf(a[d] - b[d]);
            dist[(size_t)q * nc + c] = sum;
          }
        }
      }
    }
  }
}

int timed_size(void) { return 1150; }

void run(int n) {
  int nq = n, nc = n * 2 / 3 + 1, dim = n / 6 + 3;
  struct tiling tile = {*ints(1, 32, 32), *ints(1, 48, 48), *ints(1, n > 300 ? 64 : 16, n > 300 ? 64 : 16)};
  float *query = floats(nq * dim), *code = floats(nc * dim), *dist = floats(nq * nc);
  start();
  l1_distances(dist, query, code, nq, nc, dim, &tile);
  stop();
}
