/* Batch normalization and leaky ReLU on an NCHW tensor, each worker taking a range of the flat element index. */
#include "harness.h"

typedef struct {
  int batch, channels, height, width;
  const float *mean, *inv_std, *gamma, *beta;
  float slope;
} BatchNorm;

KERNEL void batchnorm_shard(const BatchNorm *bn, const float *in, float *out, int worker, int workers) {
  int plane = bn->height * bn->width;
  int total = bn->batch * bn->channels * plane;
  int share = (total + workers - 1) / workers;
  int begin = worker * share;
  int end = begin + share < total ? begin + share : total;
  for (int i = begin; i < end; i++) {
    int c = (i / plane) % bn->channels;
    float v = (in[i] - bn->mean[c]) * bn->inv_std[c] * bn->gamma[c] + bn->beta[c] - 1.0f;
    out[i] = v > 0.0f ? v : v * bn->slope;
  }
}

int timed_size(void) { return 448; }

void run(int n) {
  int channels = n / 10 + 2;
  BatchNorm bn = {n % 3 + 1, channels, n / 8 + 1, n / 7 + 1};
  bn.mean = floats(channels);
  bn.inv_std = floats(channels);
  bn.gamma = floats(channels);
  bn.beta = floats(channels);
  bn.slope = 0.1f;
  int total = bn.batch * channels * bn.height * bn.width, workers = n % 4 + 3;
  float *in = floats(total), *out = floats(total);
  start();
  for (int round = 0; round < n / 12 + 1; round++)
    for (int w = 0; w < workers; w++)
      batchnorm_shard(&bn, in, out, w, workers);
  stop();
}
