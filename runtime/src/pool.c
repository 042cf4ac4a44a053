// The threads behind a team. Each program and shared library has one pool, which serves one nest at a time.
//
// They are not OpenMP's, whose pool hangs in a forked child and is unmapped under its threads by `dlclose`. A
// program that has OpenMP is only asked how many threads it wants.

#include "floats.h"
#include "linux.h"
#include "team.h"

// The parts of the C library that are needed, which glibc and musl declare alike.
typedef unsigned long thread_handle;
struct signal_set {
  unsigned long words[16];
};
int pthread_create(thread_handle *, const void *attributes, void *(*start)(void *), void *argument);
int pthread_join(thread_handle, void **result);
int pthread_sigmask(int how, const struct signal_set *, struct signal_set *old);
int sigfillset(struct signal_set *);
int sigdelset(struct signal_set *, int signal);
int sched_getcpu(void);
char *getenv(const char *name);
[[gnu::weak]] void *dlsym(void *library, const char *name);

enum {
  MAX_THREADS = 4096,
  // How often the leader looks for its helpers before it suspects that they wait for its core.
  START_SPINS = 20'000,
};

struct helper {
  // Rises each time that it is to join the team, or to end.
  alignas(APART) _Atomic unsigned calls;
  atomic_bool is_asleep;
  thread_handle thread;
  long number;
  // What it leaves for the leader.
  int error;
  unsigned long float_flags;
};

struct pool {
  struct team team;
  // The helpers are numbered from one, as in the team.
  long helper_count;
  bool is_closing;
  bool leader_is_bound;
  int leaders_core;
  unsigned long float_mode;
  long patience;
  alignas(APART) atomic_long started;
  atomic_long done;
  struct helper helpers[MAX_THREADS];
  struct seat seats[MAX_THREADS];
};

static struct pool *pool;
// Twice the ID of the process that the helpers belong to, plus one while a nest has them.
static atomic_long pool_owner;
// A JIT runs no destructors, and may unmap this code at any time. Threads must then end with their nest.
static atomic_bool will_be_unloaded;

typedef int openmp_query(void);
// Null in a program without OpenMP.
static openmp_query *_Atomic in_parallel, *_Atomic get_max_threads, *_Atomic get_proc_bind;

// By name, as some JITs fail on a weak symbol that is absent. A serial program may have stubs of the queries, but
// only libgomp and libomp can start a team.
static void find_openmp(void) {
  if (!dlsym || !dlsym(nullptr, "GOMP_parallel")) return;
  in_parallel = dlsym(nullptr, "omp_in_parallel");
  get_max_threads = dlsym(nullptr, "omp_get_max_threads");
  get_proc_bind = dlsym(nullptr, "omp_get_proc_bind");
}

static long count_cores(void) {
  struct cores cores;
  long count = 0;
  for (long word = 0, words = get_cores(&cores); word < words; word++) count += __builtin_popcountl(cores.words[word]);
  return greater(count, 1);
}

// The positive number that a variable of the environment starts with.
static long number_in(const char *variable, long otherwise) {
  const char *text = getenv(variable);
  long number = 0;
  while (text && (*text == ' ' || *text == '\t')) text++;
  for (; text && *text >= '0' && *text <= '9'; text++) number = lesser(10 * number + (*text - '0'), MAX_THREADS);
  return number ? number : otherwise;
}

long team_limit(long wanted) {
  static atomic_long known_usual, known_most;
  if (!atomic_load(&known_most)) {
    int error = saved_error();
    find_openmp();
    restore_error(error);
    atomic_store(&known_usual, number_in("OMP_NUM_THREADS", count_cores()));
    atomic_store(&known_most, number_in("OMP_THREAD_LIMIT", MAX_THREADS));
  }
  if (in_parallel && in_parallel()) return 1;
  if (!wanted) wanted = get_max_threads ? get_max_threads() : atomic_load(&known_usual);
  return greater(lesser(wanted, atomic_load(&known_most)), 1);
}

// Frees this thread from the one core to which OpenMP had bound its creator. The kernel keeps it to the process's.
static void allow_all_cores(void) {
  struct cores cores;
  for (long word = 0; word < CORE_WORDS; word++) cores.words[word] = ~0UL;
  set_cores(&cores, CORE_WORDS);
}

// Moves this thread off `core`, and leaves it as free to move as it was. The system tends to wake a thread on its
// waker's core, and takes milliseconds to part the two.
static void leave_core(int core) {
  if (core < 0 || sched_getcpu() != core) return;
  struct cores cores;
  long words = get_cores(&cores);
  if (core / 64 >= words) return;
  unsigned long allowed = cores.words[core / 64];
  cores.words[core / 64] &= ~(1UL << core % 64);
  set_cores(&cores, words);
  cores.words[core / 64] = allowed;
  set_cores(&cores, words);
}

static void await_call(struct helper *helper, unsigned answered, long *patience) {
  long looks = 0;
  while (atomic_load(&helper->calls) == answered) {
    if (++looks <= *patience) continue;
    atomic_store(&helper->is_asleep, true);
    if (atomic_load(&helper->calls) == answered) sleep_on(&helper->calls, answered);
    atomic_store(&helper->is_asleep, false);
  }
  *patience = adapted_patience(*patience, looks > *patience);
}

static void call_helper(struct helper *helper) {
  atomic_fetch_add(&helper->calls, 1);
  if (atomic_load(&helper->is_asleep)) wake(&helper->calls);
}

static void *serve(void *argument) {
  struct helper *helper = argument;
  long patience = SPINS;
  for (unsigned answered = 0;; answered++) {
    await_call(helper, answered, &patience);
    if (pool->is_closing) return nullptr;
    if (answered == 0 && pool->leader_is_bound) allow_all_cores();
    leave_core(pool->leaders_core);
    atomic_fetch_add_explicit(&pool->started, 1, memory_order_relaxed);
    set_float_mode(pool->float_mode);
    restore_error(0);
    take_part(&pool->team, helper->number);
    helper->error = saved_error();
    helper->float_flags = float_flags();
    atomic_fetch_add_explicit(&pool->done, 1, memory_order_release);
  }
}

// Starts helpers until a team can have `size` threads, or the system refuses. They take none of the program's
// signals, but for those that their own instructions raise.
static void add_helpers(long size) {
  enum { SET_MASK = 2, SIGILL = 4, SIGTRAP = 5, SIGBUS = 7, SIGFPE = 8, SIGSEGV = 11 };
  static const int faults[] = {SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV};
  struct signal_set blocked, old;
  sigfillset(&blocked);
  for (unsigned long index = 0; index < sizeof faults / sizeof *faults; index++) sigdelset(&blocked, faults[index]);
  pthread_sigmask(SET_MASK, &blocked, &old);
  pool->leader_is_bound = get_proc_bind && get_proc_bind();
  while (pool->helper_count + 1 < size) {
    struct helper *helper = &pool->helpers[pool->helper_count + 1];
    helper->number = pool->helper_count + 1;
    if (pthread_create(&helper->thread, nullptr, serve, helper)) break;
    pool->helper_count++;
  }
  pthread_sigmask(SET_MASK, &old, nullptr);
}

static void close_pool(void) {
  pool->is_closing = true;
  for (long number = 1; number <= pool->helper_count; number++) call_helper(&pool->helpers[number]);
  for (long number = 1; number <= pool->helper_count; number++) pthread_join(pool->helpers[number].thread, nullptr);
  unmap_pages(pool, sizeof *pool);
  pool = nullptr;
}

// Takes the pool, unless a nest of this process has it. One that a forked child has inherited has no threads.
static bool lock_pool(void) {
  long idle = 2 * process_id(), seen = atomic_load(&pool_owner);
  if (seen == idle + 1 || !atomic_compare_exchange_strong(&pool_owner, &seen, idle + 1)) return false;
  if (seen != idle) pool = nullptr;
  return true;
}

static void unlock_pool(void) { atomic_fetch_sub(&pool_owner, 1); }

// Yields the leader's core once if helpers are late. One that was woken on this core could otherwise not leave it
// before the next tick of the clock.
static void make_way(long helpers) {
  for (long looks = 0; looks < START_SPINS; looks++)
    if (atomic_load_explicit(&pool->started, memory_order_relaxed) == helpers) return;
  yield_core();
}

static void lead_team(long size, worker_function *worker, void *shared) {
  int callers_error = saved_error();
  if (pool->helper_count + 1 < size) add_helpers(size);
  size = lesser(size, pool->helper_count + 1);
  set_up_team(&pool->team, size, pool->seats, worker, shared);
  pool->leaders_core = sched_getcpu();
  pool->float_mode = float_mode();
  atomic_store(&pool->started, 0);
  atomic_store(&pool->done, 0);
  restore_error(callers_error);

  for (long number = 1; number < size; number++) call_helper(&pool->helpers[number]);
  make_way(size - 1);
  take_part(&pool->team, 0);
  await_count(&pool->done, size - 1, &pool->patience);

  unsigned long flags = 0;
  for (long number = 1; number < size; number++) {
    if (pool->helpers[number].error) restore_error(pool->helpers[number].error);
    flags |= pool->helpers[number].float_flags;
  }
  add_float_flags(flags);
}

// Returns whether the nest ran.
static bool run_on_pool(long size, worker_function *worker, void *shared) {
  if (!lock_pool()) return false;
  if (!pool && (pool = map_pages(sizeof *pool))) pool->patience = SPINS;
  bool has_pool = pool;
  if (has_pool) lead_team(lesser(size, MAX_THREADS), worker, shared);
  if (has_pool && !atomic_load(&will_be_unloaded)) close_pool();
  unlock_pool();
  return has_pool;
}

void team_run(long size, worker_function *worker, void *shared) {
  if (size > 1 && run_on_pool(size, worker, shared)) return;
  struct team team;
  struct seat seat;
  set_up_team(&team, 1, &seat, worker, shared);
  take_part(&team, 0);
}

void team_load(void) { atomic_store(&will_be_unloaded, true); }

void team_unload(void) {
  atomic_store(&will_be_unloaded, false);
  if (!lock_pool()) return;
  if (pool) close_pool();
  unlock_pool();
}
