/* Runs one kernel file. `check` prints a hash per small size; `time` prints seconds and a hash. */
#include "harness.h"
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { PAGE = 4096, MAX_BUFFERS = 256, MAX_REPEATS = 1 << 23 };
enum placement { FENCE_AFTER, FENCE_BEFORE, STAGGERED };
enum kind { F64, F32, RAW };

static struct buffer {
  char *mapping, *data;
  size_t mapped, size;
  enum kind kind;
} buffers[MAX_BUFFERS];
static int buffer_count;
/* Repeated runs ask for the same buffers, and keep them. */
static int keeps_buffers;
static enum placement placement;
static uint64_t seed, hash;
static int64_t started;
static double elapsed;

static void fail(const char *why) {
  fprintf(stderr, "harness: %s\n", why);
  exit(2);
}

static uint64_t next_random(void) {
  seed = seed * 6364136223846793005u + 1442695040888963407u;
  return seed >> 33;
}

static void mix(uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
  hash ^= hash >> 29;
}

/* An unreadable page touches one end of each buffer, so a stray load or store faults. */
static void *allocate(long count, size_t element, enum kind kind) {
  if (buffer_count == MAX_BUFFERS || count < 0) fail("bad buffer request");
  size_t size = count * element;
  if (keeps_buffers && buffers[buffer_count].mapping) {
    if (buffers[buffer_count].size != size) fail("a repeated run asks for other buffers");
    return buffers[buffer_count++].data;
  }
  size_t lead = placement == STAGGERED ? 16 + 208 * (buffer_count % 16) : 0;
  size_t usable = (lead + size + PAGE - 1) / PAGE * PAGE;
  char *mapping = mmap(0, usable + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED || mprotect(mapping + PAGE, usable, PROT_READ | PROT_WRITE))
    fail("out of memory");
  char *data = mapping + PAGE + (placement == FENCE_AFTER ? usable - size : lead);
  buffers[buffer_count++] = (struct buffer){mapping, data, usable + 2 * PAGE, size, kind};
  return data;
}

double *doubles(long count) {
  double *data = allocate(count, sizeof *data, F64);
  for (long i = 0; i < count; i++) data[i] = 0.5 + next_random() / 2147483659.0;
  return data;
}

float *floats(long count) {
  float *data = allocate(count, sizeof *data, F32);
  for (long i = 0; i < count; i++) data[i] = 0.5f + (next_random() >> 8) / 8388617.0f;
  return data;
}

int *ints(long count, int low, int high) {
  int *data = allocate(count, sizeof *data, RAW);
  for (long i = 0; i < count; i++) data[i] = low + (int64_t)next_random() % ((int64_t)high - low + 1);
  return data;
}

unsigned char *bytes(long count) {
  unsigned char *data = allocate(count, 1, RAW);
  for (long i = 0; i < count; i++) data[i] = next_random();
  return data;
}

/* Infinities and NaNs would make wrong results hash alike, so they are an error. */
void result(double value) {
  uint64_t word;
  if (!isfinite(value)) fail("a value is not finite");
  memcpy(&word, &value, sizeof word);
  mix(word);
}

static int64_t nanoseconds(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * INT64_C(1000000000) + t.tv_nsec;
}

void start(void) { started = nanoseconds(); }
void stop(void) { elapsed += (nanoseconds() - started) * 1e-9; }

static unsigned long run_and_hash(int n, enum placement where) {
  placement = where;
  seed = n;
  hash = 0;
  run(n);
  for (; buffer_count > 0; buffer_count--) {
    struct buffer *b = &buffers[buffer_count - 1];
    if (b->kind == F64) for (size_t i = 0; i < b->size / 8; i++) result(((double *)b->data)[i]);
    if (b->kind == F32) for (size_t i = 0; i < b->size / 4; i++) result(((float *)b->data)[i]);
    if (b->kind == RAW) for (size_t i = 0; i < b->size; i++) mix((unsigned char)b->data[i]);
    if (!keeps_buffers) munmap(b->mapping, b->mapped);
  }
  return hash;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
  static const int sizes[] = {1, 2, 3, 5, 8, 17, 32, 33, 67, 130, 259};
  int limit = timed_size();
  if (argc == 2 && !strcmp(argv[1], "check")) {
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes && (!limit || sizes[i] < limit); i++) {
      unsigned long after = run_and_hash(sizes[i], FENCE_AFTER);
      printf("%d %016lx %016lx\n", sizes[i], after, run_and_hash(sizes[i], FENCE_BEFORE));
    }
  } else if (argc == 2 && !strcmp(argv[1], "time")) {
    unsigned long timed_hash = limit ? run_and_hash(limit, STAGGERED) : 0;
    printf("%.6f %016lx\n", elapsed, timed_hash);
  } else if (argc == 3 && !strcmp(argv[1], "time")) {
    /* The mean of the middle half of many short runs: interruptions do not move it, and it is finer than the clock. */
    static double times[MAX_REPEATS];
    unsigned long timed_hash = 0;
    int repeats = 0;
    keeps_buffers = 1;
    for (double total = 0; limit && repeats < MAX_REPEATS && total < 0.05; total += elapsed) {
      elapsed = 0;
      timed_hash = run_and_hash(atoi(argv[2]), STAGGERED);
      times[repeats++] = elapsed;
    }
    qsort(times, repeats, sizeof *times, ascending);
    int outer = repeats / 4;
    double sum = 0;
    for (int i = outer; i < repeats - outer; i++) sum += times[i];
    printf("%.12f %016lx\n", limit ? sum / (repeats - 2 * outer) : 0, timed_hash);
  } else {
    fail("usage: PROGRAM check | time [SIZE]");
  }
  return 0;
}
