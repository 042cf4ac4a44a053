// Filtering with a run-time kernel on an Image template, replicating the border with std::clamp.
#include "harness.h"
#include <algorithm>
#include <vector>

template <typename T> class Image {
public:
  Image(int width, int height) : width_(width), height_(height), pixels_(width * height) {}

  int width() const { return width_; }
  int height() const { return height_; }
  T &at(int x, int y) { return pixels_[y * width_ + x]; }
  const T &at(int x, int y) const { return pixels_[y * width_ + x]; }
  const T &clamped(int x, int y) const { return at(std::clamp(x, 0, width_ - 1), std::clamp(y, 0, height_ - 1)); }
  std::vector<T> &pixels() { return pixels_; }

private:
  int width_, height_;
  std::vector<T> pixels_;
};

KERNEL void filter(const Image<float> &source, const Image<float> &kernel, Image<float> &target) {
  const int rx = kernel.width() / 2, ry = kernel.height() / 2;
  for (int y = 0; y < source.height(); ++y) {
    for (int x = 0; x < source.width(); ++x) {
      float sum = 0.0f;
      for (int dy = -ry; dy <= ry; ++dy)
        for (int dx = -rx; dx <= rx; ++dx)
          sum += kernel.at(dx + rx, dy + ry) * source.clamped(x + dx, y + dy);
      target.at(x, y) = sum;
    }
  }
}

static Image<float> random_image(int width, int height) {
  Image<float> image(width, height);
  std::copy_n(floats(width * height), width * height, image.pixels().begin());
  return image;
}

int timed_size() { return 1080; }

void run(int n) {
  const int width = n * 16 / 9, side = 2 * (n / 250) + 3;
  const auto source = random_image(width, n), kernel = random_image(side, side);
  Image<float> target(width, n);
  start();
  filter(source, kernel, target);
  stop();
  std::ranges::copy(target.pixels(), floats(width * n));
}
