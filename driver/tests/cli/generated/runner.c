/* Makes each call in a file of a kernel's reference, its plain build and its subject, and compares what they did.
 *
 * Usage: program CALLS THREADS [aborts] [fortran] [stack] [timed] [gpu]
 *   aborts: a failure ends the program, so that memory need not be right after one
 *   fortran: results are those of the plain build, as only its back end says which products are fused
 *   stack: the depth of the stack is compared too
 *   timed: the subject is only timed beside the plain build
 *   gpu: memory is not compared, as the driver takes its own
 *
 * The reference reports each access. A call in which it strays, runs too long or meets undefined behaviour is dropped.
 * The subject runs twice: with an unreadable page right after the last byte that the reference touched in each array,
 * and with one right before the first. Under AddressSanitizer, the long gaps in between are out of bounds too.
 * It may raise no floating-point exception that neither of the others raises: the first run tests the flags, and the
 * second enables traps. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <fenv.h>
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "prelude.h"

/* Each array has an arena, and so has the row table of each matrix. */
enum { ARRAYS = 6, MATRICES = 3, ARENAS = ARRAYS + MATRICES, ARENA = 1 << 25, FENCE = 1 << 20, MARGIN = 512 };
/* LLVM loads across shorter gaps between strided accesses. */
enum { LONG_GAP = 128 };
enum { MAX_SECONDS = 1200, LOCAL_CELLS = 640, EXCEPTIONS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };
/* How much of the stack is watched, and how much more of it than the plain build the subject may use. */
enum { WATCHED_STACK = 1 << 18, MORE_STACK = 16 << 10 };
/* Each thread may have this much scratch memory, or as much as the data. Code and stacks take the slack. */
enum { SCRATCH = 8 << 20, SLACK = 2 << 20 };
/* A call is timed if it takes this long: so many times, or more while the subject seems slower than the least speed. */
enum { TIMED_NANOSECONDS = 1000000, TIMINGS = 2, MOST_TIMINGS = 8, LEAST_PERCENT = 80 };
enum outcome { RETURNED, FAILED, DROPPED };

void __asan_poison_memory_region(void *, size_t) __attribute__((weak));
void __asan_unpoison_memory_region(void *, size_t) __attribute__((weak));

static struct kind {
  /* f: fractions; e: small whole floating-point numbers; s: small integers; u: any bits */
  char letter;
  int part, bytes;
} element, narrow, bits = {'u', 1, 1};
static struct call sizes;
int is_subject;
static int aborts, is_fortran, watches_stack, is_timed, has_driver, threads, row_bytes, is_checked, first, second;
static char twist[16];
static long shift, most_iterations;

/* Where each array starts, and the bytes that a slice of it holds. */
static struct { int arena; long offset, bytes, missing; } places[ARRAYS];
/* The bytes that the reference touched, from the origin of each arena. */
static struct span { long low, high; } spans[ARENAS];
static struct side {
  char *memory, *origins[ARENAS], said[256];
  _Alignas(16) char result[16];
  void *entry;
  enum outcome outcome;
  int error, exceptions;
  /* The bytes of stack that it used, and those by which the process's peak grew. */
  long stack, growth, nanoseconds;
} reference, plain, subject;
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
  if (++iterations > most_iterations)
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

/* What the kernels in Fortran call. */
int seen_cell(const void *cell, int bytes) __asm__("seen");
int seen_cell(const void *cell, int bytes) { return touch(cell, bytes), 0; }
int within(unsigned long subscript) { return subscript < LOCAL_CELLS ? 0 : (drop(), 0); }
void _FortranAStopStatement(void) { fail(); }

/* Fortran has no check for a division by zero. And other roundings than the reference's may lead to other cells. */
static void drop_unless_subject(int number) {
  if (!is_subject)
    drop();
  signal(number, SIG_DFL);
}

/* Paints the stack below its caller, and returns how much of the last paint was gone. */
__attribute__((noinline)) static long repaint_stack(void) {
  enum { WORDS = WATCHED_STACK / 8 };
  static const long PAINT = 0x5ca1ab1e5ca1ab1e;
  long area[WORDS], clean = 0;
  __asm__ volatile("" : : "r"(area) : "memory");
  while (clean < WORDS && area[clean] == PAINT)
    clean++;
  for (long at = clean; at < WORDS; at++)
    area[at] = PAINT;
  __asm__ volatile("" : : "r"(area) : "memory");
  return (WORDS - clean) * 8;
}

/* getrusage would count the peak of the process that started this one. */
static long peak_bytes(void) {
  char status[4096] = "";
  int file = open("/proc/self/status", O_RDONLY);
  read(file, status, sizeof status - 1), close(file);
  return atol(strstr(status, "VmHWM:") + strlen("VmHWM:")) * 1024;
}

static enum outcome enter(void *entry, struct call *call) {
  switch (setjmp(escape)) {
  case FAILED: return FAILED;
  case DROPPED: return DROPPED;
  }
  struct array *arrays = call->arrays;
  if (is_fortran)
    ((void (*)(long *, void *, void *, void *, void *, void *, void *, void *))entry)(
        &call->n, arrays[0].cells, arrays[1].cells, arrays[2].cells, arrays[3].cells, arrays[4].cells, arrays[5].cells,
        call->result);
  else
    ((void (*)(struct call *))entry)(call);
  return RETURNED;
}

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

static enum outcome run(struct side *side, int traps) {
  struct call call = sizes;
  for (int array = 0; array < ARRAYS; array++) {
    char *cells = row_bytes && array < MATRICES ? side->origins[ARRAYS + array] : start(side, array);
    call.arrays[array] = (struct array){cells, places[array].bytes, places[array].missing};
  }
  call.result = memset(side->result, 0, sizeof side->result);
  *(said = side->said) = iterations = 0;
  if (watches_stack)
    repaint_stack();
  long peak = peak_bytes();
  feclearexcept(FE_ALL_EXCEPT), feenableexcept(traps);
  long start = now();
  is_subject = side == &subject, errno = EINTR;
  side->outcome = enter(side->entry, &call);
  side->error = errno, side->exceptions = fetestexcept(EXCEPTIONS), side->nanoseconds = now() - start;
  fedisableexcept(traps);
  side->stack = watches_stack ? repaint_stack() : 0;
  side->growth = peak_bytes() - peak;
  return side->outcome;
}

static enum outcome run_reference(void) {
  for (int index = 0; index < ARENAS; index++) {
    if (__asan_poison_memory_region)
      memset(touched + (reference.origins[index] - arena(&reference, 0)) + spans[index].low, 0, spans[index].high - spans[index].low);
    spans[index] = (struct span){0, 0};
  }
  return run(&reference, 0);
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

/* The bytes of an arena that have values: those that the reference touched, and a margin away from the fence. */
static struct span filled(int index, int is_at_top) {
  return (struct span){spans[index].low - MARGIN * is_at_top, spans[index].high + MARGIN * !is_at_top};
}

static int arenas_in_use(void) { return row_bytes ? ARENAS : ARRAYS; }

static void lay_out(struct side *side, int is_at_top) {
  for (int index = 0; index < ARENAS; index++)
    side->origins[index] = arena(side, index) + (is_at_top ? ARENA - spans[index].high : -spans[index].low);
  for (int index = 0; index < arenas_in_use(); index++)
    fill(side, index, filled(index, is_at_top).low, filled(index, is_at_top).high);
}

/* Over all calls of a kernel, since one call may leave most of the frame that it has untouched. */
static long deepest_plain, deepest_subject;

static void compare_stacks(void) {
  demand(deepest_subject <= deepest_plain + MORE_STACK, "the stack", -1);
  deepest_plain = deepest_subject = 0;
}

static void compare_costs(void) {
  long data = 0;
  for (int index = 0; index < ARENAS; index++)
    data += spans[index].high - spans[index].low;
  deepest_plain = max(deepest_plain, plain.stack), deepest_subject = max(deepest_subject, subject.stack);
  demand(__asan_poison_memory_region || has_driver || subject.growth <= threads * max(data, SCRATCH) + SLACK, "the peak of memory", -1);
}

/* Returns whether the call was valid. */
static int try_subject(int is_at_top) {
  struct side *truth = is_fortran ? &plain : &reference;
  if (is_fortran || !is_at_top) {
    lay_out(&plain, is_at_top);
    if (run(&plain, 0) == DROPPED)
      return 0;
  }
  lay_out(&subject, is_at_top);
  for (int index = 0; index < arenas_in_use(); index++) {
    fill(&reference, index, filled(index, is_at_top).low, spans[index].low);
    fill(&reference, index, spans[index].high, filled(index, is_at_top).high);
    if (__asan_poison_memory_region)
      poison_gaps(index);
  }
  /* LLVM by itself may compute what the program would skip. */
  int forbidden = EXCEPTIONS & ~(reference.exceptions | plain.exceptions);
  run(&subject, is_at_top ? forbidden : 0);
  for (int index = 0; index < arenas_in_use() && __asan_poison_memory_region; index++)
    __asan_unpoison_memory_region(subject.origins[index] + spans[index].low, spans[index].high - spans[index].low);

  demand(subject.outcome == truth->outcome && !strcmp(subject.said, truth->said), "how it ends", -1);
  demand(is_same(element, subject.result, truth->result, sizeof subject.result), "the result", -1);
  /* LLVM drops the stores that only an abort would follow. */
  for (int array = 0; array < ARRAYS && !(aborts && truth->outcome == FAILED); array++) {
    long low = filled(array, is_at_top).low, bytes = filled(array, is_at_top).high - low;
    demand(is_same(kind_of(array), subject.origins[array] + low, truth->origins[array] + low, bytes), "array ", array);
  }
  demand(subject.error == truth->error, "errno", -1);
  demand(!(subject.exceptions & forbidden), "floating-point exceptions", -1);
  compare_costs();
  return 1;
}

/* Returns whether the call was valid. */
static int time_subject(void) {
  long best[2] = {LONG_MAX, LONG_MAX};
  for (int turn = 0; turn < TIMINGS || (turn < MOST_TIMINGS && 100 * best[0] < LEAST_PERCENT * best[1]); turn++) {
    for (int index = 0; index < 2; index++) {
      struct side *side = index ? &subject : &plain;
      lay_out(side, 0);
      if (run(side, 0) == DROPPED)
        return 0;
      best[index] = min(best[index], side->nanoseconds);
      if (best[0] < TIMED_NANOSECONDS)
        return 1;
    }
  }
  printf("speed %.3f\n", (double)best[0] / best[1]);
  demand(100 * best[0] >= LEAST_PERCENT * best[1], "the speed", -1);
  return 1;
}

/* Returns whether the call was valid. */
static int compare(void) {
  for (int array = 0; array < ARRAYS; array++)
    places[array] = (typeof(*places)){array, 0, ARENA / 4, 0};
  enum outcome outcome = run_reference();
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
    outcome = run_reference();
  /* All of a slice may be read, even if a panic keeps the reference from getting there. */
  for (int array = 0; array < ARRAYS && is_checked && outcome == FAILED; array++)
    touch(reference.origins[row_bytes && array < MATRICES ? ARRAYS + array : array], places[array].bytes);
  return outcome != DROPPED && (is_timed ? time_subject() : try_subject(0) && try_subject(1));
}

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
  touched = reserve(PROT_READ | PROT_WRITE);
  struct side *sides[] = {&reference, &plain, &subject};
  for (int side = 0; side < 3; side++) {
    sides[side]->memory = reserve(PROT_NONE);
    for (int index = 0; index < ARENAS; index++)
      mprotect(arena(sides[side], index), ARENA, PROT_READ | PROT_WRITE);
  }
  for (int index = 0; index < ARENAS; index++)
    reference.origins[index] = arena(&reference, index) + ARENA / 2;
  threads = atoi(arguments[2]);
  for (int at = 3; at < count; at++) {
    aborts |= !strcmp(arguments[at], "aborts");
    is_fortran |= !strcmp(arguments[at], "fortran");
    watches_stack |= !strcmp(arguments[at], "stack");
    is_timed |= !strcmp(arguments[at], "timed");
    has_driver |= !strcmp(arguments[at], "gpu");
  }
  /* Where pages happen to lie in the caches can change the time of a walk down columns by a third. */
  if (is_timed)
    plain.memory = subject.memory;
  struct sigaction action = {.sa_handler = drop_unless_subject, .sa_flags = SA_NODEFER};
  if (is_fortran)
    sigaction(SIGFPE, &action, 0), sigaction(SIGSEGV, &action, 0);
  FILE *calls = fopen(arguments[1], "r");
  for (char line[256], seed[24] = ""; fgets(line, sizeof line, calls);) {
    if (atol(line) != atol(seed))
      compare_stacks();
    sscanf(line, "%23s %c %d %d %c %d %d %d %d %ld %ld %ld %ld %ld %ld %15s %d %d %ld %ld", seed, &element.letter,
           &element.part, &element.bytes, &narrow.letter, &narrow.part, &narrow.bytes, &row_bytes, &is_checked, &sizes.n,
           &sizes.m, &sizes.p, &sizes.ld, &sizes.step, &sizes.origin, twist, &first, &second, &shift, &most_iterations);
    printf("call %s", line), fflush(stdout);
    reference.entry = find("reference", seed), plain.entry = find("plain", seed), subject.entry = find("subject", seed);
    puts(compare() ? "right" : "dropped");
  }
  compare_stacks();
}
