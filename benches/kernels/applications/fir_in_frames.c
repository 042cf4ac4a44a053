/* An FIR filter over a long recording, taken frame by frame through a small delay line. */
#include "harness.h"
#include <string.h>

KERNEL void filter_recording(float *wet, const float *dry, int samples, const float *taps, int ntaps,
                             float *line, int frame) {
  int history = ntaps - 1;
  memset(line, 0, history * sizeof *line);
  for (int pos = 0; pos < samples; pos += frame) {
    int count = samples - pos < frame ? samples - pos : frame;
    memcpy(line + history, dry + pos, count * sizeof *line);
    for (int i = 0; i < count; i++) {
      float acc = 0.0f;
      for (int t = 0; t < ntaps; t++) acc += taps[t] * line[history + i - t];
      wet[pos + i] = acc;
    }
    memmove(line, line + count, history * sizeof *line);
  }
}

int timed_size(void) { return 680; }

void run(int n) {
  int samples = n * n + 7, ntaps = n / 8 + 3, frame = n / 3 + 2;
  float *dry = floats(samples), *wet = floats(samples), *taps = floats(ntaps);
  float *line = floats(ntaps - 1 + frame);
  start();
  filter_recording(wet, dry, samples, taps, ntaps, line, frame);
  stop();
}
