/* Linear prediction coefficients for each frame of speech: window, autocorrelation, Levinson's recursion. */
#include "harness.h"

enum { MAX_FRAME = 256, MAX_ORDER = 16 };

static float windowed[MAX_FRAME], lags[MAX_ORDER + 1], previous[MAX_ORDER];

static void apply_window(const float *samples, const float *window, int length) {
  for (int i = 0; i < length; i++) windowed[i] = samples[i] * window[i];
}

static void autocorrelate(int length, int order) {
  for (int lag = 0; lag <= order; lag++) {
    float sum = 0.0f;
    for (int i = lag; i < length; i++) sum += windowed[i] * windowed[i - lag];
    lags[lag] = sum;
  }
  lags[0] = lags[0] * 1.001f + 1e-6f;
}

static float solve_predictor(float *coef, int order) {
  float error = lags[0];
  for (int m = 0; m < order; m++) {
    float residual = lags[m + 1];
    for (int j = 0; j < m; j++) residual -= coef[j] * lags[m - j];
    float reflection = residual / error;
    for (int j = 0; j < m; j++) previous[j] = coef[j];
    for (int j = 0; j < m; j++) coef[j] = previous[j] - reflection * previous[m - 1 - j];
    coef[m] = reflection;
    error *= 1.0f - reflection * reflection;
  }
  return error;
}

KERNEL void analyse(float *coefs, float *errors, const float *speech, const float *window, int frames, int length,
                    int hop, int order) {
  for (int f = 0; f < frames; f++) {
    apply_window(speech + f * hop, window, length);
    autocorrelate(length, order);
    errors[f] = solve_predictor(coefs + f * order, order);
  }
}

int timed_size(void) { return 300; }

void run(int n) {
  int frames = 100 * n + 1, length = 20 + n / 5 % 200, hop = length / 2, order = 4 + n % 7;
  int samples = (frames - 1) * hop + length;
  float *speech = floats(samples), *window = floats(length);
  float *coefs = floats(frames * order), *errors = floats(frames);
  for (int i = 0; i < samples; i++) speech[i] -= 1.0f;
  start();
  analyse(coefs, errors, speech, window, frames, length, hop, order);
  stop();
}
