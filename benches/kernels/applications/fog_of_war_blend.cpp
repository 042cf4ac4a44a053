// Fades a game map's 8-bit brightness towards the fog's shade, by a mask of coverage.
#include "harness.h"
#include <cstdint>

struct Surface {
  std::uint8_t *pixels;
  int width, height, pitch;

  std::uint8_t &at(int x, int y) const { return pixels[y * pitch + x]; }
};

struct Fog {
  Surface coverage;
  std::uint8_t shade, opacity;

  void draw(Surface &target) const;
};

KERNEL void Fog::draw(Surface &target) const {
  for (int y = 0; y < target.height; ++y)
    for (int x = 0; x < target.width; ++x) {
      int alpha = (coverage.at(x, y) * opacity) >> 8;
      target.at(x, y) = static_cast<std::uint8_t>((target.at(x, y) * (256 - alpha) + shade * alpha + 128) >> 8);
    }
}

int timed_size() { return 640; }

void run(int n) {
  int width = n + 2, height = n - n / 4, pitch = (width + 15) / 16 * 16, layers = n / 10 + 1;
  Surface map{bytes(pitch * height), width, height, pitch};
  Surface coverage{bytes(width * height), width, height, width};
  unsigned char *shades = bytes(layers);
  start();
  for (int layer = 0; layer < layers; ++layer)
    Fog{coverage, shades[layer], static_cast<std::uint8_t>(8 + layer % 16)}.draw(map);
  stop();
}
