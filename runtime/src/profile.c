// Lets `conure profile` see which nest each thread is in. The program only sets a word, in a file that both have mapped, and the
// command samples it. So no signal disturbs the program, and a crash loses nothing.

#include "linux.h"
#include "numbers.h"
#include "profile.h"
#include "runtime.h"
#include <stdatomic.h>

char *getenv(const char *);
long strtol(const char *, char **end, int base);
int snprintf(char *, unsigned long, const char *format, ...);
int mkstemp(char *), ftruncate(int file, long bytes), close(int file);
long write(int file, const void *, unsigned long bytes);
int pthread_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

// A marker has the place of a probe in the file, and above that the depth of the stack. That tells which is the inner of two
// libraries that a thread is in.
enum { TAG_BITS = 22, FILE_BYTES = RECORD_ALIGNMENT << TAG_BITS, IN_NO_NEST = 1, MOST_RIVALS = 64 };

struct thread {
  _Atomic long kind;
  long bytes, process, thread;
  volatile long marker;
};

// The first record's place holds the bytes in use. Null unless the program runs under a command of conure's.
static _Atomic long *records;
static bool is_started, takes_originals, verifies;
static long rivals[MOST_RIVALS];
static _Thread_local struct thread *own_thread;
// These stand in where there is no file, or no room in it.
static _Thread_local struct thread idle_thread = {.marker = IN_NO_NEST};
static _Thread_local struct probe idle_probe;

// Maps a new file, over the old one and with its contents if there is one.
static bool map_file(void) {
  enum { READ_AND_WRITE = 0x3, SHARED = 0x1, FIXED = 0x10 };
  char path[4096];
  const char *folder = getenv("CONURE_PROFILE");
  int file = folder && snprintf(path, sizeof path, "%s/XXXXXX", folder) < (int)sizeof path ? mkstemp(path) : -1;
  if (file < 0) return false;
  long used = records ? lesser(RECORD_ALIGNMENT + *records, FILE_BYTES) : 0;
  bool is_ready = write(file, records, used) == used && !ftruncate(file, FILE_BYTES);
  void *start = is_ready ? mmap(records, FILE_BYTES, READ_AND_WRITE, SHARED | (records ? FIXED : 0), file, 0) : (void *)-1;
  close(file);
  if (start != (void *)-1) records = start;
  return start != (void *)-1;
}

static void *add_record(long bytes) {
  bytes = (bytes + RECORD_ALIGNMENT - 1) / RECORD_ALIGNMENT * RECORD_ALIGNMENT;
  long start = records ? RECORD_ALIGNMENT + atomic_fetch_add(records, bytes) : FILE_BYTES;
  if (start + bytes > FILE_BYTES - RECORD_ALIGNMENT) return nullptr;
  struct thread *record = (void *)((char *)records + start);
  record->bytes = bytes;
  return record;
}

static void name_thread(struct thread *thread) {
  thread->process = process_id(), thread->thread = system_call(CALL_GETTID, 0, 0, 0);
}

static struct thread *thread_record(void) {
  if (own_thread) return own_thread;
  if (!(own_thread = add_record(sizeof *own_thread))) return own_thread = &idle_thread;
  name_thread(own_thread), own_thread->marker = IN_NO_NEST, own_thread->kind = THREAD_RECORD;
  return own_thread;
}

// A child goes on in a copy of the file, with its counts at zero.
static void after_fork(void) {
  int error = saved_error();
  bool has_copy = map_file();
  for (struct probe *probe = (void *)((char *)records + RECORD_ALIGNMENT); has_copy && probe->bytes;
       probe = (void *)((char *)probe + probe->bytes))
    if (probe->kind == PROBE_RECORD) probe->calls = probe->trips = 0;
  if (has_copy) name_thread(thread_record());
  restore_error(error);
}

void profile_load(void) {
  if (is_started) return;
  is_started = true;
  int error = saved_error();
  if (map_file()) {
    takes_originals = getenv("CONURE_PROFILE_ORIGINALS"), verifies = getenv("CONURE_PROFILE_VERIFIES");
    char *list = getenv("CONURE_PROFILE_RIVALS");
    for (long index = 0; list && index < MOST_RIVALS - 1; index++) rivals[index] = strtol(list, &list, 10);
    thread_record();
    pthread_atfork(nullptr, nullptr, after_fork);
  }
  restore_error(error);
}

[[gnu::noinline, clang::preserve_most]] static void add_probe(struct probe **cache, const char *description, long role) {
  profile_load();
  long length = 0;
  while (records && description[length]) length++;
  struct probe *probe = add_record(sizeof *probe + length + 1);
  if (probe) {
    for (long index = 0; index < length; index++) ((volatile char *)probe->description)[index] = description[index];
    probe->role = role, probe->tag = ((char *)probe - (char *)records) / RECORD_ALIGNMENT, probe->kind = PROBE_RECORD;
  }
  cache[role] = probe ?: &idle_probe;
  cache[role]->marker = &thread_record()->marker;
}

[[gnu::always_inline]] struct probe *probe_of(struct probe **cache, const char *description, long role) {
  if (__builtin_expect(!cache[role], false)) add_probe(cache, description, role);
  return cache[role];
}

[[gnu::always_inline]] long profile_enter(struct probe **cache, const char *description, long role) {
  struct probe *probe = probe_of(cache, description, role);
  char on_stack;
  long outside = *probe->marker;
  probe->calls++, *probe->marker = (unsigned long)&on_stack >> 6 << TAG_BITS | probe->tag;
  return outside;
}

[[gnu::always_inline]] void profile_leave(struct probe **cache, long role, long outside, long trips) {
  if (outside) *cache[role]->marker = outside, cache[role]->trips += trips;
}

void profile_note(struct probe **cache, const char *description, long role, const long *sizes, long count) {
  struct probe *probe = probe_of(cache, description, role);
  for (long index = 0; index < count; index++) {
    long *range = &probe->numbers[2 * index];
    if (!probe->trips || sizes[index] < range[0]) range[0] = sizes[index];
    if (!probe->trips || sizes[index] > range[1]) range[1] = sizes[index];
  }
  probe->trips++;
}

bool is_in_records(const void *address) { return (unsigned long)address - (unsigned long)records < FILE_BYTES; }

long profile_is_on(void) { return records != nullptr; }

long profile_verifies(void) { return verifies; }

long profile_admits(long rival) {
  if (takes_originals || (verifies && is_checking())) return false;
  long index = 0;
  while (rival && rivals[index] && rivals[index] != rival) index++;
  return !rival || rivals[index];
}
