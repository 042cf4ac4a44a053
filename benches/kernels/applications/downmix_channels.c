/* Adds interleaved audio of a few channels to a mix of one or two, through a matrix of gains. */
#include "harness.h"

KERNEL void downmix(float *mix, int outputs, const float *source, int inputs, const float *gains, int frames) {
  for (int f = 0; f < frames; f++) {
    for (int o = 0; o < outputs; o++) {
      float level = 0.0f;
      for (int c = 0; c < inputs; c++) level += gains[o * inputs + c] * source[c];
      mix[o] += level;
    }
    source += inputs;
    mix += outputs;
  }
}

int timed_size(void) { return 302; }

void run(int n) {
  int inputs = 1 + n % 5, outputs = 2 - n % 2, frames = 64 * n + 5, tracks = n;
  float *source = floats((frames + tracks) * inputs), *mix = floats(frames * outputs);
  float *gains = floats(tracks * outputs * inputs);
  start();
  for (int t = 0; t < tracks; t++)
    downmix(mix, outputs, source + t * inputs, inputs, gains + t * outputs * inputs, frames);
  stop();
}
