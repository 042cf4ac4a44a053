/* A convolution layer whose four outer loops OpenMP has collapsed, as one thread's share of them. */
#include "harness.h"

KERNEL void convolve(long first, long last, int filters, int channels, int height, int width, const float *in,
                     const float *weight, float *out) {
  long image = filters * height * width, plane = height * width;
  for (long at = first; at <= last; at++) {
    int b = at / image, f = (at - b * image) / plane, y = (at - b * image - f * plane) / width;
    int x = at - b * image - f * plane - (long)y * width;
    float sum = 0;
    for (int c = 0; c < channels; c++)
      for (int dy = 0; dy < 3; dy++)
        for (int dx = 0; dx < 3; dx++)
          sum += in[((b * channels + c) * (height + 2) + y + dy) * (width + 2) + x + dx] *
                 weight[((f * channels + c) * 3 + dy) * 3 + dx];
    out[((b * filters + f) * height + y) * width + x] = sum;
  }
}

int timed_size(void) { return 64; }

void run(int n) {
  int images = 4, filters = n / 2 + 1, channels = n / 2 + 2, height = n, width = n + 3;
  long count = (long)images * filters * height * width;
  float *in = floats(images * channels * (height + 2) * (width + 2)), *weight = floats(filters * channels * 9);
  float *out = floats(count);
  start();
  convolve(count / 7, count - 2, filters, channels, height, width, in, weight, out);
  stop();
}
