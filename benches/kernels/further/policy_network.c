/* A small neural network for each agent of a game: dense layer, layer norm, ReLU, dense layer, in local arrays. */
#include "harness.h"
#include <math.h>

static inline float relu(float x) { return x > 0 ? x : 0; }

static float dot(int n, const float *a, const float *b) {
  float sum = 0;
  for (int i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

KERNEL void think(int agents, int inputs, int hidden, int actions, const float *senses, const float *w1,
                  const float *b1, const float *gain, const float *w2, const float *b2, float *logits) {
  for (int a = 0; a < agents; a++) {
    float h[hidden];
    float mean = 0, variance = 0;
    for (int j = 0; j < hidden; j++) {
      h[j] = b1[j] + dot(inputs, &w1[j * inputs], &senses[a * inputs]);
      mean += h[j];
    }
    mean /= hidden;
    for (int j = 0; j < hidden; j++) variance += (h[j] - mean) * (h[j] - mean);
    float scale = 1 / sqrtf(variance / hidden + 1e-5f);
    for (int j = 0; j < hidden; j++) h[j] = relu((h[j] - mean) * scale * gain[j]);
    for (int k = 0; k < actions; k++) logits[a * actions + k] = b2[k] + dot(hidden, &w2[k * hidden], h);
  }
}

int timed_size(void) { return 1000; }

void run(int n) {
  int agents = 25 * n, inputs = n / 22 + 3, hidden = n / 11 + 6, actions = n / 60 + 2;
  float *senses = floats(agents * inputs), *w1 = floats(hidden * inputs), *b1 = floats(hidden);
  float *gain = floats(hidden), *w2 = floats(actions * hidden), *b2 = floats(actions);
  float *logits = floats(agents * actions);
  start();
  think(agents, inputs, hidden, actions, senses, w1, b1, gain, w2, b2, logits);
  stop();
}
