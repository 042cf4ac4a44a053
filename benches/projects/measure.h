// Times a routine on data that is made anew for each run, and prints the least CPU time.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MEASURE(name, prepare, routine) \
  do { \
    double best = 1e9, total = 0; \
    for (int run = 0; run < 3 || (run < 50 && total < 0.3); run++) { \
      prepare; \
      clock_t start = clock(); \
      routine; \
      double seconds = (double)(clock() - start) / CLOCKS_PER_SEC; \
      total += seconds; \
      if (seconds < best) best = seconds; \
    } \
    printf("%s %f\n", name, best); \
  } while (0)

// A symmetric matrix whose diagonal dominates, so that every factorization succeeds.
static inline void fill(double *a, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i * n + j] = i == j ? n : 1.0 / (1 + (i * j + i + j) % 17);
}
