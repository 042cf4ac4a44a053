// The likeliest sequence of tags for a text: per word and tag, the best predecessor, then a walk back.
#include "harness.h"
#include <algorithm>
#include <vector>

KERNEL float decode(int *path, const float *emission, const float *transition, int words, int tags) {
  std::vector<float> score(emission, emission + tags), next(tags);
  std::vector<int> came_from(static_cast<std::size_t>(words) * tags);
  for (int w = 1; w < words; ++w) {
    for (int to = 0; to < tags; ++to) {
      float best = score[0] + transition[to];
      int origin = 0;
      for (int from = 1; from < tags; ++from) {
        float candidate = score[from] + transition[from * tags + to];
        if (candidate > best) {
          best = candidate;
          origin = from;
        }
      }
      next[to] = best + emission[w * tags + to];
      came_from[w * tags + to] = origin;
    }
    score.swap(next);
  }
  auto last = std::max_element(score.begin(), score.end());
  path[words - 1] = static_cast<int>(last - score.begin());
  for (int w = words - 1; w > 0; --w) path[w - 1] = came_from[w * tags + path[w]];
  return *last;
}

int timed_size() { return 300; }

void run(int n) {
  int words = 10 * n, tags = n / 3 + 2;
  float *emission = floats(words * tags), *transition = floats(tags * tags);
  int *path = ints(words, 0, 0);
  start();
  float likelihood = decode(path, emission, transition, words, tags);
  stop();
  result(likelihood);
}
