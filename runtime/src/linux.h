// What the runtime asks of Linux. Nothing here takes a lock of the C library or changes `errno`.
//
// It goes through the C library all the same, because some compilers, such as flang, cannot assemble inline code.

#pragma once

// Weak, so that a program without a C library links. It gets no scratch memory.
[[gnu::weak]] int *__errno_location(void);
[[gnu::weak]] void *mmap(void *, unsigned long bytes, int protection, int flags, int file, long offset);
[[gnu::weak]] int munmap(void *, unsigned long bytes);
[[gnu::weak]] int madvise(void *, unsigned long bytes, int advice);

static inline int saved_error(void) { return __errno_location ? *__errno_location() : 0; }

static inline void restore_error(int error) {
  if (__errno_location) *__errno_location() = error;
}

// Zeroed pages, or null.
static inline void *map_pages(long bytes) {
  enum { READ_AND_WRITE = 0x3, PRIVATE_AND_ANONYMOUS = 0x22 };
  if (!mmap || !munmap) return nullptr;
  int error = saved_error();
  void *start = mmap(nullptr, bytes, READ_AND_WRITE, PRIVATE_AND_ANONYMOUS, -1, 0);
  restore_error(error);
  return (long)start < 0 ? nullptr : start;
}

static inline void unmap_pages(void *start, long bytes) {
  int error = saved_error();
  munmap(start, bytes);
  restore_error(error);
}

enum { HUGE_ORDER = 21 };

// As `map_pages`, for a multiple of a huge page. Where the kernel grants those, one fault does the work of 512.
static inline void *map_huge_pages(long bytes) {
  enum { HUGE_PAGES = 14, HUGE_BYTES = 1 << HUGE_ORDER };
  char *mapped = map_pages(bytes + HUGE_BYTES);
  if (!mapped) return nullptr;
  long ahead = -(unsigned long)mapped % HUGE_BYTES;
  int error = saved_error();
  if (ahead) munmap(mapped, ahead);
  munmap(mapped + ahead + bytes, HUGE_BYTES - ahead);
  if (madvise) madvise(mapped + ahead, bytes, HUGE_PAGES);
  restore_error(error);
  return mapped + ahead;
}

// Lets the kernel take the pages' contents if it runs short of memory.
static inline void offer_pages(void *start, long bytes) {
  enum { FREE = 8 };
  int error = saved_error();
  if (madvise) madvise(start, bytes, FREE);
  restore_error(error);
}

// ---- For threads, which need a C library anyway.

long syscall(long number, ...);

#if defined(__x86_64__)
enum {
  CALL_SCHED_YIELD = 24,
  CALL_NANOSLEEP = 35,
  CALL_GETPID = 39,
  CALL_GETTID = 186,
  CALL_FUTEX = 202,
  CALL_SCHED_SETAFFINITY = 203,
  CALL_SCHED_GETAFFINITY = 204,
};
#elif defined(__aarch64__)
enum {
  CALL_FUTEX = 98,
  CALL_NANOSLEEP = 101,
  CALL_SCHED_SETAFFINITY = 122,
  CALL_SCHED_GETAFFINITY = 123,
  CALL_SCHED_YIELD = 124,
  CALL_GETPID = 172,
  CALL_GETTID = 178,
};
#endif

// Unlike the C library's own functions, this is no point at which a thread can be cancelled.
static inline long system_call(long number, long a, long b, long c) {
  int error = saved_error();
  long result = syscall(number, a, b, c, 0L);
  restore_error(error);
  return result;
}

static inline long process_id(void) { return system_call(CALL_GETPID, 0, 0, 0); }

static inline void yield_core(void) { system_call(CALL_SCHED_YIELD, 0, 0, 0); }

// Lets other threads run. A short sleep keeps this one's turn on a busy machine, where yielding would put it behind
// every other process.
static inline void rest(void) {
  long seconds_and_nanoseconds[2] = {0, 20'000};
  system_call(CALL_NANOSLEEP, (long)seconds_and_nanoseconds, 0, 0);
}

enum { FUTEX_PRIVATE_WAIT = 128, FUTEX_PRIVATE_WAKE = 129 };

// Sleeps if `word` still holds `value`. It may also return for no reason.
static inline void sleep_on(_Atomic unsigned *word, unsigned value) {
  system_call(CALL_FUTEX, (long)word, FUTEX_PRIVATE_WAIT, value);
}

static inline void wake(_Atomic unsigned *word) { system_call(CALL_FUTEX, (long)word, FUTEX_PRIVATE_WAKE, 1); }

// The cores that a thread may run on, a bit each.
enum { CORE_WORDS = 64 };
struct cores {
  unsigned long words[CORE_WORDS];
};

// Gives the number of words that it has filled in, which is zero after an error.
static inline long get_cores(struct cores *cores) {
  long bytes = system_call(CALL_SCHED_GETAFFINITY, 0, sizeof *cores, (long)cores);
  return bytes < 0 ? 0 : bytes / 8;
}

static inline void set_cores(const struct cores *cores, long words) {
  system_call(CALL_SCHED_SETAFFINITY, 0, 8 * words, (long)cores);
}
