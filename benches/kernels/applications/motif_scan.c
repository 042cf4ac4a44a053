/* Scores each position of a DNA sequence against weight matrices, and keeps the best motif there. */
#include "harness.h"

KERNEL void scan(float *best, int *which, const unsigned char *bases, int length, const float (*weights)[4],
                 int motifs, int width) {
  for (int m = 0; m < motifs; m++) {
    const float(*motif)[4] = weights + m * width;
    for (int p = 0; p + width <= length; p++) {
      float score = 0.0f;
      for (int k = 0; k < width; k++) score += motif[k][bases[p + k] & 3];
      if (score > best[p]) {
        best[p] = score;
        which[p] = m;
      }
    }
  }
}

int timed_size(void) { return 360; }

void run(int n) {
  int width = 6 + n % 11, places = n * n, length = places + width - 1, motifs = n / 16 + 2;
  unsigned char *bases = bytes(length);
  float *weights = floats(motifs * width * 4), *best = floats(places);
  int *which = ints(places, -1, -1);
  start();
  scan(best, which, bases, length, (const float(*)[4])weights, motifs, width);
  stop();
}
