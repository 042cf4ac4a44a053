/* The value of a basket of shares in each market scenario, under a log-normal factor model. */
#include "harness.h"
#include <math.h>

KERNEL void revalue(float *value, const float *shocks, int scenarios, int factors, const float *loadings,
                    const float *holding, const float *vol, int shares, float rate, float horizon) {
  for (int s = 0; s < scenarios; s++) {
    float total = 0.0f;
    for (int a = 0; a < shares; a++) {
      float move = 0.0f;
      for (int f = 0; f < factors; f++) move += loadings[a * factors + f] * shocks[s * factors + f];
      float drift = (rate - 0.5f * vol[a] * vol[a]) * horizon;
      total += holding[a] * expf(drift + vol[a] * sqrtf(horizon) * move);
    }
    value[s] = total;
  }
}

int timed_size(void) { return 360; }

void run(int n) {
  int scenarios = 16 * n + 3, factors = n / 4 + 1, shares = n / 4 + 2;
  float *shocks = floats(scenarios * factors), *loadings = floats(shares * factors);
  float *holding = floats(shares), *vol = floats(shares), *value = floats(scenarios);
  for (int i = 0; i < scenarios * factors; i++) shocks[i] -= 1.0f;
  for (int a = 0; a < shares; a++) vol[a] *= 0.2f;
  start();
  revalue(value, shocks, scenarios, factors, loadings, holding, vol, shares, 0.03f, 0.25f);
  stop();
}
