/* The backward pass of a linear layer over a batch of sequences, with an optional bias gradient. */
#include "harness.h"
#include <stddef.h>

KERNEL void linear_backward(float *d_input, float *d_weight, float *d_bias, const float *d_output,
                            const float *input, const float *weight, int batch, int steps, int in, int out) {
  for (int b = 0; b < batch; b++) {
    for (int t = 0; t < steps; t++) {
      const float *grad = d_output + b * steps * out + t * out;
      float *d_row = d_input + b * steps * in + t * in;
      for (int o = 0; o < out; o++) {
        const float *w = weight + o * in;
        float g = grad[o];
        for (int i = 0; i < in; i++)
          d_row[i] += w[i] * g;
      }
    }
  }
  for (int o = 0; o < out; o++) {
    for (int b = 0; b < batch; b++) {
      for (int t = 0; t < steps; t++) {
        const float *row = input + b * steps * in + t * in;
        float *d_w = d_weight + o * in;
        float g = d_output[b * steps * out + t * out + o];
        if (d_bias != NULL)
          d_bias[o] += g;
        for (int i = 0; i < in; i++)
          d_w[i] += row[i] * g;
      }
    }
  }
}

int timed_size(void) { return 700; }

void run(int n) {
  int batch = n / 200 + 2, steps = n / 3 + 1, in = n + n / 10, out = n + n / 4;
  float *d_input = floats(batch * steps * in), *d_weight = floats(out * in), *d_bias = floats(out);
  float *d_output = floats(batch * steps * out), *input = floats(batch * steps * in), *weight = floats(out * in);
  start();
  linear_backward(d_input, d_weight, n % 3 ? d_bias : NULL, d_output, input, weight, batch, steps, in, out);
  stop();
}
