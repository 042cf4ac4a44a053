/* Makes each call in a file of a kernel's reference and of its subject, and compares what they did.
 *
 * The reference reports each access. A call in which it strays, runs too long or meets undefined behaviour is dropped.
 * The subject runs twice: with an unreadable page right after the last byte that the reference touched in each array,
 * and with one right before the first. Under AddressSanitizer, the long gaps in between are out of bounds too,
 * except in row tables, which the guard walks. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "prelude.h"

/* Each array has an arena, and so has the row table of each matrix. */
enum { ARRAYS = 6, MATRICES = 3, ARENAS = ARRAYS + MATRICES, ARENA = 1 << 23, FENCE = 1 << 20, MARGIN = 512 };
/* LLVM loads across shorter gaps between strided accesses. */
enum { LONG_GAP = 128 };
enum { MAX_ITERATIONS = 600000, MAX_SECONDS = 1200 };
enum outcome { RETURNED, FAILED, DROPPED };

void __asan_poison_memory_region(void *, size_t) __attribute__((weak));
void __asan_unpoison_memory_region(void *, size_t) __attribute__((weak));

static struct kind {
  /* f: fractions; e: small whole floating-point numbers; s: small integers; u: any bits */
  char letter;
  int part, bytes;
} element, narrow, bits = {'u', 1, 1};
static struct call sizes;
static int aborts, row_bytes, is_checked, first, second;
static char twist[16];
static long shift;

/* Where each array starts, and the bytes that a slice of it holds. */
static struct { int arena; long offset, bytes, missing; } places[ARRAYS];
/* The bytes that the reference touched, from the origin of each arena. */
static struct span { long low, high; } spans[ARENAS];
static struct side {
  char *memory, *origins[ARENAS], said[256];
  _Alignas(16) char result[16];
} reference, subject;
static char *touched, *said;
static long iterations;
static jmp_buf escape;

static char *arena(struct side *side, int index) { return side->memory + FENCE + (long)index * (ARENA + FENCE); }
static struct kind kind_of(int array) { return array == 5 ? bits : array % 3 == 1 ? narrow : element; }
static int is_twisted(const char *name) { return !strcmp(twist, name); }
static char *start(struct side *side, int array) { return side->origins[places[array].arena] + places[array].offset; }

static void fill_rows(struct side *side, int matrix, long low, long high) {
  for (long at = low; at < high; at += row_bytes) {
    long row = at / row_bytes, is_odd = matrix == first % MATRICES && row == second;
    long cell = is_odd && is_twisted("shared") ? shift : (row ^ 1) * sizes.ld;
    long entry[2] = {(long)start(side, matrix) + cell * kind_of(matrix).bytes,
                     is_odd && is_twisted("ragged") ? max(sizes.m - 1 - shift % 2, 0) : sizes.ld};
    memcpy(side->origins[ARRAYS + matrix] + at, entry, row_bytes);
  }
}

static void fill(struct side *side, int index, long low, long high) {
  if (index >= ARRAYS)
    return fill_rows(side, index - ARRAYS, low, high);
  struct kind kind = kind_of(index);
  for (long at = low; at < high; at += kind.part) {
    char *cell = side->origins[index] + at;
    uint64_t hash = (at * 8 + index + 1) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93, hash ^= hash >> 32;
    long small = (long)(hash & 7) - 3;
    double number = kind.letter == 'e' ? small : (int64_t)hash * 0x1p-63;
    if (kind.letter == 's' || kind.letter == 'u')
      memcpy(cell, kind.letter == 's' ? (void *)&small : &hash, kind.part);
    else if (kind.part == 4)
      *(float *)cell = number;
    else
      *(double *)cell = number;
  }
}

_Noreturn void fail(void) { longjmp(escape, FAILED); }
_Noreturn void drop(void) { longjmp(escape, DROPPED); }
void say(const char *text, size_t bytes) { strncat(said, text, min(bytes, sizeof reference.said - 1 - strlen(said))); }

void tick(void) {
  if (++iterations > MAX_ITERATIONS)
    drop();
}

/* Cells get their values when they are first needed. */
void *touch(const void *address, long bytes) {
  unsigned long distance = (char *)address - arena(&reference, 0), index = distance / (ARENA + FENCE);
  long at = distance % (ARENA + FENCE) - ARENA / 2;
  if (index >= ARENAS || bytes < 0 || bytes > ARENA || at < MARGIN - ARENA / 2 || at + bytes > ARENA / 2 - MARGIN)
    drop();
  struct span *span = &spans[index];
  if (span->low == span->high)
    span->low = span->high = at;
  if (at < span->low)
    fill(&reference, index, at, span->low), span->low = at;
  if (at + bytes > span->high)
    fill(&reference, index, span->high, at + bytes), span->high = at + bytes;
  if (__asan_poison_memory_region)
    memset(touched + distance, 1, bytes);
  return (void *)address;
}

static enum outcome run(struct side *side, void (*kernel)(struct call *)) {
  struct call call = sizes;
  for (int array = 0; array < ARRAYS; array++) {
    char *cells = row_bytes && array < MATRICES ? side->origins[ARRAYS + array] : start(side, array);
    call.arrays[array] = (struct array){cells, places[array].bytes, places[array].missing};
  }
  call.result = memset(side->result, 0, sizeof side->result);
  *(said = side->said) = iterations = 0;
  switch (setjmp(escape)) {
  case FAILED: return FAILED;
  case DROPPED: return DROPPED;
  }
  kernel(&call);
  return RETURNED;
}

static enum outcome run_reference(void (*kernel)(struct call *)) {
  for (int index = 0; index < ARENAS; index++) {
    if (__asan_poison_memory_region)
      memset(touched + (reference.origins[index] - arena(&reference, 0)) + spans[index].low, 0, spans[index].high - spans[index].low);
    spans[index] = (struct span){0, 0};
  }
  return run(&reference, kernel);
}

/* NaNs may differ in their payloads, and zeros in their signs if sums may be reordered. */
static int is_same(struct kind kind, const char *left, const char *right, long bytes) {
  if (!memcmp(left, right, bytes))
    return 1;
  for (long at = 0; at < bytes; at += kind.part) {
    if (!memcmp(left + at, right + at, kind.part))
      continue;
    if (kind.letter == 's' || kind.letter == 'u')
      return 0;
    double one = kind.part == 4 ? *(float *)(left + at) : *(double *)(left + at);
    double other = kind.part == 4 ? *(float *)(right + at) : *(double *)(right + at);
    if (!(one != one && other != other) && !(kind.letter == 'e' && one == other))
      return 0;
  }
  return 1;
}

static void poison_gaps(int index) {
  const char *marks = touched + (reference.origins[index] - arena(&reference, 0));
  for (long at = spans[index].low, gap = 0; at < spans[index].high; gap = marks[at++] ? 0 : gap + 1)
    if (marks[at] && gap >= LONG_GAP)
      __asan_poison_memory_region(subject.origins[index] + at - gap, gap);
}

static void demand(int holds, const char *fault, int array) {
  if (!holds)
    printf("wrong: %s%c\n", fault, " abcxyz"[array + 1]), exit(1);
}

static void try_subject(void (*kernel)(struct call *), enum outcome expected, int is_at_top) {
  struct span filled[ARENAS];
  for (int index = 0; index < ARENAS; index++)
    subject.origins[index] = arena(&subject, index) + (is_at_top ? ARENA - spans[index].high : -spans[index].low);
  for (int index = 0; index < (row_bytes ? ARENAS : ARRAYS); index++) {
    filled[index] = (struct span){spans[index].low - MARGIN * is_at_top, spans[index].high + MARGIN * !is_at_top};
    fill(&subject, index, filled[index].low, filled[index].high);
    fill(&reference, index, filled[index].low, spans[index].low);
    fill(&reference, index, spans[index].high, filled[index].high);
    if (__asan_poison_memory_region && index < ARRAYS)
      poison_gaps(index);
  }
  demand(run(&subject, kernel) == expected && !strcmp(subject.said, reference.said), "how it ends", -1);
  for (int index = 0; index < ARRAYS && __asan_poison_memory_region; index++)
    __asan_unpoison_memory_region(subject.origins[index] + spans[index].low, spans[index].high - spans[index].low);
  demand(is_same(element, subject.result, reference.result, sizeof subject.result), "the result", -1);
  /* LLVM drops the stores that only an abort would follow. */
  for (int array = 0; array < ARRAYS && !(aborts && expected == FAILED); array++) {
    long low = filled[array].low, bytes = filled[array].high - low;
    demand(is_same(kind_of(array), subject.origins[array] + low, reference.origins[array] + low, bytes), "array ", array);
  }
}

/* Returns whether the call was valid. */
static int compare(void (*original)(struct call *), void (*kernel)(struct call *)) {
  for (int array = 0; array < ARRAYS; array++)
    places[array] = (typeof(*places)){array, 0, ARENA / 4, 0};
  enum outcome outcome = run_reference(original);
  if (outcome == DROPPED)
    return 0;
  for (int array = 0; array < ARRAYS; array++)
    places[array].bytes = spans[row_bytes && array < MATRICES ? ARRAYS + array : array].high;
  places[first].missing = is_twisted("short");
  int bytes = element.bytes, is_moved = is_twisted("overlap") || is_twisted("graze");
  if (is_moved) {
    places[second].arena = first;
    places[second].offset = is_twisted("graze") ? spans[first].high - bytes - spans[second].low : shift * bytes;
  }
  if (is_moved || (is_checked && (outcome == FAILED || is_twisted("short"))))
    outcome = run_reference(original);
  /* All of a slice may be read, even if a panic keeps the reference from getting there. */
  for (int array = 0; array < ARRAYS && is_checked && outcome == FAILED; array++)
    touch(reference.origins[row_bytes && array < MATRICES ? ARRAYS + array : array], places[array].bytes);
  for (int is_at_top = 0; is_at_top < 2 && outcome != DROPPED; is_at_top++)
    try_subject(kernel, outcome, is_at_top);
  return outcome != DROPPED;
}

/* On a busy machine, a thread that yields at each barrier waits far longer for its turn than one that sleeps. */
int sched_yield(void) { return usleep(20); }

static char *reserve(int protection) {
  return mmap(0, (long)ARENAS * (ARENA + FENCE) + FENCE, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static void *find(const char *role, const char *seed) {
  char name[64];
  snprintf(name, sizeof name, "%s%s", role, seed);
  return dlsym(RTLD_DEFAULT, name);
}

int main(int count, char **arguments) {
  alarm(MAX_SECONDS);
  reference.memory = reserve(PROT_NONE), subject.memory = reserve(PROT_NONE), touched = reserve(PROT_READ | PROT_WRITE);
  for (int index = 0; index < ARENAS; index++) {
    mprotect(arena(&reference, index), ARENA, PROT_READ | PROT_WRITE);
    mprotect(arena(&subject, index), ARENA, PROT_READ | PROT_WRITE);
    reference.origins[index] = arena(&reference, index) + ARENA / 2;
  }
  aborts = count > 2 && !strcmp(arguments[2], "aborts");
  FILE *calls = fopen(arguments[1], "r");
  for (char line[256], seed[24]; fgets(line, sizeof line, calls);) {
    sscanf(line, "%23s %c %d %d %c %d %d %d %d %ld %ld %ld %ld %ld %ld %15s %d %d %ld", seed, &element.letter,
           &element.part, &element.bytes, &narrow.letter, &narrow.part, &narrow.bytes, &row_bytes, &is_checked, &sizes.n,
           &sizes.m, &sizes.p, &sizes.ld, &sizes.step, &sizes.origin, twist, &first, &second, &shift);
    printf("call %s", line), fflush(stdout);
    puts(compare(find("reference", seed), find("subject", seed)) ? "right" : "dropped");
  }
}
