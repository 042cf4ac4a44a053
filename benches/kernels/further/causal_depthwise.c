/* The short causal depthwise convolution of a sequence model: a few taps a channel, a step of 1 or 2, then a gate. */
#include "harness.h"

KERNEL void causal_conv(int steps, int channels, int taps, int stride, const float *x, const float *weight,
                        const float *bias, const float *gate, float *y) {
  for (int t = 0; t < steps; t++)
    for (int c = 0; c < channels; c++) {
      float acc = bias[c];
      for (int k = 0; k < taps; k++) {
        int source = t * stride - (taps - 1) + k;
        if (source >= 0) acc += weight[c * taps + k] * x[source * channels + c];
      }
      y[t * channels + c] = acc * gate[t * channels + c];
    }
}

int timed_size(void) { return 768; }

void run(int n) {
  int steps = n + 2, channels = n, taps = 1 + n % 5, stride = 1 + n % 2;
  float *x = floats(steps * stride * channels), *weight = floats(channels * taps), *bias = floats(channels);
  float *gate = floats(steps * channels), *y = floats(steps * channels);
  start();
  for (int layer = 0; layer < n / 24 + 1; layer++) causal_conv(steps, channels, taps, stride, x, weight, bias, gate, y);
  stop();
}
