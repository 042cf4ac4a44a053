// Compares what a nest's new loops write with what its original does, for `conure verify`.
//
// Each element that the new loops may write goes into a log. Once they have run, the log and the memory trade values, so that the
// original starts from the old ones. What it leaves is then compared with the log.

#include "linux.h"
#include "profile.h"
#include "runtime.h"

// The numbers of a probe that has found differences. The first one's values and subscripts are kept.
enum { LARGEST_ERROR, LARGEST_VALUE, OLD_BITS, NEW_BITS, SUBSCRIPTS };
enum { PAGE_BITS = 12, NEAR_STACK_BYTES = 1 << 16 };
// Only the pages in use take memory.
static const long LOG_BYTES = 1L << 36;

static_assert(SUBSCRIPTS + MOST_SUBSCRIPTS <= PROBE_NUMBERS);

// Adjacent elements that differ in their last subscript. Their values follow.
struct run {
  char *address;
  long count, subscripts[MOST_SUBSCRIPTS];
  struct array_check array;
};

static _Thread_local struct {
  // Those of the nest whose original is yet to run.
  struct probe **cache;
  const char *description;
  char *log;
  long used, last_run, readable_page;
  // The frames below this are the runtime's and the new loops'.
  const char *stack;
  bool lacks_memory;
} check;

bool is_checking(void) { return check.cache; }

static char *values_of(struct run *run) { return (char *)(run + 1); }

static long end_of(long start) {
  struct run *run = (void *)(check.log + start);
  return start + sizeof *run + (run->count * run->array.bytes + 7) / 8 * 8;
}

static bool make_room(long bytes) {
  enum { READ_AND_WRITE = 0x3, PRIVATE_ANONYMOUS_AND_UNRESERVED = 0x4022 };
  if (!check.log && !check.lacks_memory) {
    int error = saved_error();
    char *start = mmap(nullptr, LOG_BYTES, READ_AND_WRITE, PRIVATE_ANONYMOUS_AND_UNRESERVED, -1, 0);
    check.log = (long)start < 0 ? nullptr : start;
    restore_error(error);
  }
  check.lacks_memory |= !check.log || check.used + bytes > LOG_BYTES;
  return !check.lacks_memory;
}

static bool lies_in(const void *address, const void *start, long bytes) {
  return (unsigned long)address - (unsigned long)start < (unsigned long)bytes;
}

// Where a condition keeps a store within its array, the other elements may fall on what changes while a nest is checked.
static bool is_own_memory(const char *address) {
  return lies_in(address, check.log, LOG_BYTES) || lies_in(address, &check, sizeof check) || is_in_records(address) ||
         lies_in(address, check.stack - NEAR_STACK_BYTES, NEAR_STACK_BYTES);
}

// An element that is written only under a condition need not exist. The kernel says so without a fault.
static bool is_readable(const char *address) {
  enum { BAD_ADDRESS = 14 };
  long page = (long)address >> PAGE_BITS, no_time[2] = {};
  if (page && page == check.readable_page) return true;
  int error = saved_error();
  bool faults = syscall(CALL_FUTEX, page << PAGE_BITS, (long)FUTEX_PRIVATE_WAIT, 0x5bd1e995L, no_time) < 0 &&
                saved_error() == BAD_ADDRESS;
  restore_error(error);
  if (!faults) check.readable_page = page;
  return !faults;
}

void verify_note(char *address, const struct array_check *array, const long *subscripts) {
  long bytes = array->bytes, last = array->subscripts - 1;
  check.stack = (const char *)subscripts;
  if (!make_room(sizeof(struct run) + bytes + 8) || is_own_memory(address)) return;
  if (!is_readable(address) || !is_readable(address + bytes - 1)) return;
  struct run *run = (void *)(check.log + check.last_run);
  bool goes_on = check.used && run->array.role == array->role && run->array.bytes == bytes && last >= 0 &&
                 run->address + run->count * bytes == address && run->subscripts[last] + run->count == subscripts[last];
  if (!goes_on) {
    run = (void *)(check.log + (check.last_run = check.used));
    run->address = address, run->count = 0, run->array = *array;
    for (long index = 0; index <= last; index++) run->subscripts[index] = subscripts[index];
  }
  __builtin_memcpy(values_of(run) + run->count++ * bytes, address, bytes);
  check.used = end_of(check.last_run);
}

static void close_check(void) {
  if (check.log) unmap_pages(check.log, LOG_BYTES);
  check = (typeof(check)){};
}

long verify_begin(struct probe **cache, const char *description) {
  if (check.lacks_memory) return close_check(), false;
  check.cache = cache, check.description = description;
  return true;
}

void verify_undo(void) {
  for (long start = 0; start < check.used; start = end_of(start)) {
    struct run *run = (void *)(check.log + start);
    for (long at = 0; at < run->count * run->array.bytes; at++) {
      char old = values_of(run)[at], new = run->address[at];
      // What has not changed may be read-only.
      if (old != new) run->address[at] = old, values_of(run)[at] = new;
    }
  }
}

static double real_of(const char *value, long bytes) {
  union { float narrow; double wide; } real;
  __builtin_memcpy(&real, value, bytes);
  return bytes == sizeof real.narrow ? real.narrow : real.wide;
}

// The bits of positive floats are in their order.
static void raise_to(long *bits, double value) {
  union { double value; long bits; } magnitude = {__builtin_fabs(value)};
  if (magnitude.bits > *bits) *bits = magnitude.bits;
}

static void compare(const struct array_check *array, const char *old, const char *new, const long *subscripts, long offset) {
  long bytes = array->bytes, same = 0;
  while (same < bytes && old[same] == new[same]) same++;
  if (same == bytes) return;
  double before = array->is_float ? real_of(old, bytes) : 0, after = array->is_float ? real_of(new, bytes) : 0;
  if (before != before && after != after) return;
  struct probe *probe = probe_of(check.cache, check.description, array->role);
  raise_to(&probe->numbers[LARGEST_ERROR], after - before), raise_to(&probe->numbers[LARGEST_VALUE], before);
  if (probe->calls++) return;
  __builtin_memcpy(&probe->numbers[OLD_BITS], old, bytes < 8 ? bytes : 8);
  __builtin_memcpy(&probe->numbers[NEW_BITS], new, bytes < 8 ? bytes : 8);
  for (long index = 0; index < array->subscripts; index++)
    probe->numbers[SUBSCRIPTS + index] = subscripts[index] + (index == array->subscripts - 1) * offset;
}

void verify_output(struct probe **cache, const struct array_check *output, long old, long new) {
  if (check.cache == cache) compare(output, (char *)&old, (char *)&new, nullptr, 0);
}

void verify_finish(void) {
  if (!check.cache) return;
  for (long start = 0; start < check.used; start = end_of(start)) {
    struct run *run = (void *)(check.log + start);
    for (long index = 0, at = 0; run->array.role >= 0 && index < run->count; index++, at += run->array.bytes)
      compare(&run->array, run->address + at, values_of(run) + at, run->subscripts, index);
  }
  close_check();
}
