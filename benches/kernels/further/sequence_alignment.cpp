// The score of a Smith-Waterman local alignment of two strings, with std::max over an initializer list.
#include "harness.h"
#include <algorithm>
#include <string>
#include <vector>

struct Scoring {
  int match, mismatch, gap;
};

KERNEL int align(const std::string &a, const std::string &b, const Scoring &scoring) {
  std::vector<std::vector<int>> score(a.size() + 1, std::vector<int>(b.size() + 1, 0));
  int best = 0;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const int diagonal = score[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? scoring.match : scoring.mismatch);
      score[i][j] = std::max({0, diagonal, score[i - 1][j] + scoring.gap, score[i][j - 1] + scoring.gap});
      best = std::max(best, score[i][j]);
    }
  }
  return best;
}

static std::string random_dna(int length) {
  const unsigned char *raw = bytes(length);
  std::string dna;
  for (int i = 0; i < length; ++i)
    dna += "ACGT"[raw[i] % 4];
  return dna;
}

int timed_size() { return 150; }

void run(int n) {
  const std::string reference = random_dna(8 * n + 1);
  std::vector<std::string> reads;
  for (int i = 0; i < n; ++i)
    reads.push_back(random_dna(n + i % 7));
  start();
  for (const std::string &read : reads)
    result(align(read, reference, {2, -1, -2}));
  stop();
}
