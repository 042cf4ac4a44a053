/* The gradient of a convolution with respect to its input: each output scatters through its window. */
#include "harness.h"

KERNEL void backward(int filters, int channels, int height, int width, int window, const float *gradient,
                     const float *weights, float *input) {
  int rows = height + window - 1, columns = width + window - 1;
  for (int f = 0; f < filters; f++)
    for (int c = 0; c < channels; c++)
      for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
          for (int dy = 0; dy < window; dy++)
            for (int dx = 0; dx < window; dx++)
              input[(c * rows + y + dy) * columns + x + dx] +=
                  gradient[(f * height + y) * width + x] * weights[((f * channels + c) * window + dy) * window + dx];
}

int timed_size(void) { return 56; }

void run(int n) {
  int filters = n / 2 + 1, channels = n / 3 + 1, window = n % 7 == 0 ? 3 : n % 4 + 1, side = n + window - 1;
  float *gradient = floats(filters * n * n), *weights = floats(filters * channels * window * window);
  float *input = floats(channels * side * side);
  start();
  for (int pass = 0; pass < (n == 56 ? 8 : 1); pass++)
    backward(filters, channels, n, n, window, gradient, weights, input);
  stop();
}
