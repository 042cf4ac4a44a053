// A short-time Fourier transform by the definition, on std::complex<double> with a table of roots of unity.
#include "harness.h"
#include <complex>
#include <numbers>
#include <vector>

using Complex = std::complex<double>;

KERNEL void transform(std::vector<Complex> &spectra, const std::vector<double> &signal,
                      const std::vector<Complex> &roots, int frames, int hop) {
  const int size = roots.size(), bins = size / 2 + 1;
  for (int frame = 0; frame < frames; ++frame) {
    for (int k = 0; k < bins; ++k) {
      Complex sum{};
      for (int t = 0; t < size; ++t)
        sum += signal[frame * hop + t] * roots[k * t % size];
      spectra[frame * bins + k] = sum;
    }
  }
}

int timed_size() { return 400; }

void run(int n) {
  const int size = n + 2, hop = size / 4 + 1, frames = 2 * n, length = (frames - 1) * hop + size;
  const double *samples = doubles(length);
  const std::vector<double> signal(samples, samples + length);
  std::vector<Complex> roots, spectra(frames * (size / 2 + 1));
  for (int k = 0; k < size; ++k)
    roots.push_back(std::polar(1.0, -2 * std::numbers::pi * k / size));
  start();
  transform(spectra, signal, roots, frames, hop);
  stop();
  for (Complex value : spectra) {
    result(value.real());
    result(value.imag());
  }
}
