// Sharpens image planes by their difference from a 5 x 5 blur. The picture is mirrored at its borders.
#include "harness.h"
#include <array>

static int mirror(int i, int size) {
  if (i < 0) return -i;
  if (i >= size) return 2 * size - 2 - i;
  return i;
}

KERNEL void unsharp(float *out, const float *in, int width, int height, float amount) {
  static constexpr std::array<float, 5> bell{0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};
  auto sample = [&](int x, int y) { return in[mirror(y, height) * width + mirror(x, width)]; };
  for (int y = 0; y < height; ++y)
    for (int x = 0; x < width; ++x) {
      float blur = 0.0f;
      for (int dy = -2; dy <= 2; ++dy)
        for (int dx = -2; dx <= 2; ++dx) blur += bell[dy + 2] * bell[dx + 2] * sample(x + dx, y + dy);
      float centre = in[y * width + x];
      out[y * width + x] = centre + amount * (centre - blur);
    }
}

int timed_size() { return 1000; }

void run(int n) {
  int width = n + 4, height = n - n / 4 + 2, area = width * height, planes = 4;
  float *in = floats(planes * area), *out = floats(planes * area);
  start();
  for (int p = 0; p < planes; ++p) unsharp(out + p * area, in + p * area, width, height, 0.7f);
  stop();
}
