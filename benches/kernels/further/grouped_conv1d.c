/* Grouped 1-D convolution of an audio encoder, with taps, stride and channels per group read from the layer. */
#include "harness.h"

struct conv1d {
  int groups, group_size, taps, stride;
  const float *weight; /* [groups * group_size][group_size][taps] */
  const float *bias;
};

KERNEL void conv1d_forward(const struct conv1d *layer, const float *in, int in_len, float *out) {
  int out_len = (in_len - layer->taps) / layer->stride + 1;
  int per = layer->group_size;
  for (int g = 0; g < layer->groups; g++) {
    for (int o = 0; o < per; o++) {
      int oc = g * per + o;
      for (int t = 0; t < out_len; t++) {
        float acc = layer->bias[oc];
        for (int c = 0; c < per; c++)
          for (int k = 0; k < layer->taps; k++)
            acc += layer->weight[(oc * per + c) * layer->taps + k] * in[(g * per + c) * in_len + t * layer->stride + k];
        out[oc * out_len + t] = acc;
      }
    }
  }
}

int timed_size(void) { return 1500; }

void run(int n) {
  static const int shapes[3][3] = {{4, 3, 1}, {2, 5, 2}, {1, 4, 1}}; /* group size, taps, stride */
  int channels = 4 * (n / 50 + 1), len = n + 4;
  float *in = floats(channels * len), *out[3];
  struct conv1d layers[3];
  for (int l = 0; l < 3; l++) {
    int per = shapes[l][0], taps = shapes[l][1], stride = shapes[l][2];
    layers[l] = (struct conv1d){channels / per, per, taps, stride, floats(channels * per * taps), floats(channels)};
    out[l] = floats(channels * ((len - taps) / stride + 1));
  }
  start();
  for (int clip = 0; clip < n / 40 + 1; clip++)
    for (int l = 0; l < 3; l++)
      conv1d_forward(&layers[l], in, len, out[l]);
  stop();
}
