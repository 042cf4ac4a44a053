// Times one nest at one shape, in several builds.
//
//     runner NEST M N K SECONDS TYPE:ROWS:LENGTH... -- LIBRARY...
//
// Prints a line for each library: a hash of the arrays after the first call, its seconds, and those of a repeated call. The
// builds take turns for at least SECONDS. The speed of a shared machine drifts, so each batch is set against the first build's in
// the same round, and the median over the later rounds counts. An array with no rows is flat.

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

enum { MAX_ARRAYS = 4, MAX_BUILDS = 16, MIN_ROUNDS = 2, KEPT_ROUNDS = 1024, PAGE = 4096 };
static const double BATCH_SECONDS = 1e-4;

typedef void nest_function(int, int, int, void *, void *, void *, void *);

static struct array {
  char *data, *pristine;
  void *argument;
  size_t bytes;
} arrays[MAX_ARRAYS];
static int sizes[3];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static uint32_t next_random(void) {
  static uint64_t state;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return state >> 32;
}

static void allocate(struct array *array, const char *description) {
  char kind;
  long bits, rows, length;
  if (sscanf(description, "%c%ld:%ld:%ld", &kind, &bits, &rows, &length) != 4) exit(2);
  // Between rows from malloc lie its own 16 bytes.
  long size = bits / 8, pitch = rows ? length + 16 / size : length, count = (rows ? rows : 1) * pitch;
  array->bytes = (count * size + 7) / 8 * 8;
  // As from malloc, but each at another place in its page.
  array->argument = array->data = (char *)aligned_alloc(PAGE, (array->bytes / PAGE + 2) * PAGE) + 16 + 336 * (array - arrays);
  array->pristine = calloc(1, array->bytes);
  for (long at = 0; at < count; at++) {
    double real = 0.5 + next_random() / 0x1p32;
    if (kind != 'f') array->pristine[at * size] = (real - 0.5) * 100;
    else if (bits == 32) ((float *)array->pristine)[at] = real;
    else ((double *)array->pristine)[at] = real;
  }
  if (!rows) return;
  char **table = array->argument = malloc(rows * sizeof *table);
  for (long row = 0; row < rows; row++) table[row] = array->data + row * pitch * size;
}

static uint64_t hash_of_arrays(void) {
  uint64_t hash = 0;
  for (struct array *array = arrays; array < arrays + MAX_ARRAYS; array++)
    for (size_t at = 0; at < array->bytes / 8; at++) hash += (((uint64_t *)array->data)[at] ^ at) * (2 * at + 1);
  return hash;
}

static double seconds_per_call(nest_function *nest, long calls) {
  double start = now();
  for (long call = 0; call < calls; call++)
    nest(sizes[0], sizes[1], sizes[2], arrays[0].argument, arrays[1].argument, arrays[2].argument, arrays[3].argument);
  return (now() - start) / calls;
}

static int by_size(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int count, char **words) {
#ifdef __x86_64__
  // Values that fade with the repeats must not slow down as denormals.
  _mm_setcsr(_mm_getcsr() | 0x8040);
#endif
  for (int at = 0; at < 3; at++) sizes[at] = atoi(words[2 + at]);
  int next = 6;
  for (; strcmp(words[next], "--"); next++) allocate(&arrays[next - 6], words[next]);

  int builds = count - next - 1;
  struct build {
    nest_function *nest;
    uint64_t hash;
    double first, best, shares[KEPT_ROUNDS];
  } all[MAX_BUILDS];
  for (struct build *build = all; build < all + builds; build++) {
    void *library = dlopen(words[++next], RTLD_NOW);
    if (!library || !(build->nest = (nest_function *)dlsym(library, words[1]))) return fprintf(stderr, "%s\n", dlerror());
    for (int at = 0; at < MAX_ARRAYS && arrays[at].data; at++) memcpy(arrays[at].data, arrays[at].pristine, arrays[at].bytes);
    build->best = build->first = seconds_per_call(build->nest, 1);
    build->hash = hash_of_arrays();
  }
  double end = now() + atof(words[5]);
  int rounds = 0;
  for (; rounds < MIN_ROUNDS || (rounds < KEPT_ROUNDS && now() < end); rounds++) {
    double of_first = 0;
    for (struct build *build = all; build < all + builds; build++) {
      double seconds = seconds_per_call(build->nest, 1 + BATCH_SECONDS / build->best);
      if (rounds == 0 || seconds < build->best) build->best = seconds;
      if (build == all) of_first = seconds;
      build->shares[rounds] = seconds / of_first;
    }
  }
  for (struct build *build = all; build < all + builds; build++) {
    double *later = build->shares + rounds / 2;
    int count = rounds - rounds / 2;
    qsort(later, count, sizeof *later, by_size);
    printf("%016lx %.4e %.4e\n", build->hash, build->first, all->best * later[count / 2]);
  }
}
