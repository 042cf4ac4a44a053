/* Autocorrelation of each frame of a 16-bit recording, as linear prediction needs it. */
#include "harness.h"
#include <stdint.h>

KERNEL void autocorrelate(double *r, const int16_t *pcm, unsigned frames, unsigned length, unsigned order) {
  for (unsigned f = 0; f < frames; f++, pcm += length, r += order + 1) {
    for (unsigned lag = 0; lag <= order; lag++) {
      double sum = 0.0;
      for (unsigned i = lag; i < length; i++)
        sum += (double)pcm[i] * pcm[i - lag];
      r[lag] = sum / length;
    }
  }
}

int timed_size(void) { return 1000; }

void run(int n) {
  unsigned frames = n / 2 + 1, length = 4 * n + 1, order = n / 16 + 2;
  const int16_t *pcm = (const int16_t *)bytes(2 * frames * length);
  double *r = doubles(frames * (order + 1));
  start();
  autocorrelate(r, pcm, frames, length, order);
  stop();
}
