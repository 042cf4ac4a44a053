// Checks the runtime against its interface. The argument names the check.

#define _GNU_SOURCE
#include "../src/runtime.h"
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(1)))

static long below(long limit) {
  static unsigned long state = 1;
  state = state * 6364136223846793005 + 1442695040888963407;
  return (state >> 33) % limit;
}

static void on_four_threads(void *(*work)(void *)) {
  pthread_t threads[4];
  for (long number = 0; number < 4; number++) pthread_create(&threads[number], nullptr, work, (void *)number);
  for (long number = 0; number < 4; number++) pthread_join(threads[number], nullptr);
}

// ---- Scratch memory

static void use_scratch(long bytes, char mark) {
  char *memory = scratch_take(bytes);
  CHECK(memory && (long)memory % 64 == 0);
  for (long index = 0; index < bytes; index += 500) memory[index] = mark;
  for (long index = 0; index < bytes; index += 500) CHECK(memory[index] == mark);
  scratch_give(memory);
}

static void *use_much_scratch(void *mark) {
  for (long round = 0; round < 2000; round++) use_scratch(round % 50 * 1000, (long)mark);
  return nullptr;
}

static void scratch_is_exclusive(void) { on_four_threads(use_much_scratch); }

static void scratch_is_reused_and_bounded(void) {
  for (long bytes = 1; bytes < 100'000'000; bytes *= 7) {
    char *first = scratch_take(bytes);
    first[0] = first[bytes - 1] = 1;
    scratch_give(first);
    CHECK(scratch_take(bytes) == first);
    scratch_give(first);
  }
  errno = EINTR;
  CHECK(!scratch_take(-1) && !scratch_take(1L << 62) && errno == EINTR);
  scratch_unload();
  use_scratch(100, 1);
}

static atomic_long signals;

static void use_scratch_in_handler(int) { use_scratch(30'000, 7), signals++; }

static void scratch_is_safe_in_handlers(void) {
  signal(SIGALRM, use_scratch_in_handler);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, nullptr);
  while (signals < 200) use_scratch(30'000, 1);
}

// ---- Spans

static void spans_match_their_definition(void) {
  long apart = 0, long_and_apart = 0;
  for (long round = 0; round < 20'000; round++) {
    // Long lists are sorted in another way. They spread so far that about as many are apart.
    struct span spans[2 * 600];
    long count = round % 50 ? below(40) : 300 + below(300), reach = round % 50 ? 1000 : 2 * count * count, expected = true;
    long far = round % 100 ? 0 : 1L << 40;
    for (long index = 0; index < count; index++)
      spans[index] = (struct span){below(2 * reach) - reach + far * below(2), below(16)};
    for (struct span *a = spans; a < spans + count; a++)
      for (struct span *b = spans; b < a; b++) {
        long a_length = a->length_and_is_written / 2, b_length = b->length_and_is_written / 2;
        bool overlap = a_length && b_length && a->start < b->start + b_length && b->start < a->start + a_length;
        expected &= !(overlap && (a->length_and_is_written | b->length_and_is_written) % 2);
      }
    CHECK(spans_are_apart(spans, count) == expected);
    apart += expected, long_and_apart += expected && count > 40;
  }
  CHECK(apart > 2000 && apart < 18'000 && long_and_apart > 40 && long_and_apart < 360);
}

// ---- Teams

enum { CELLS = 97, STEPS = 12 };

struct steps {
  long chunk, grains, is_dynamic, trips[STEPS], has_work[STEPS], leader_works[STEPS];
  unsigned long cells[STEPS + 1][CELLS];
};

static void step_cell(struct steps *steps, long step, long cell) {
  steps->cells[step + 1][cell] += 3 * steps->cells[step][(cell + 41) % CELLS] + steps->cells[step][0] + 1;
}

static void run_steps(struct member *member, long, void *shared) {
  struct steps *steps = shared;
  for (long step = 0; step < STEPS; step++) {
    if (steps->leader_works[step] && team_leads(member)) steps->cells[step][0] += steps->cells[step][CELLS / 2];
    team_enter_loop(member, steps->trips[step], steps->has_work[step]);
    share_start(member, steps->chunk, steps->grains, steps->is_dynamic);
    for (long range[2]; share_next(member, range);)
      for (long cell = range[0]; cell <= range[1]; cell++) step_cell(steps, step, cell);
    team_leave_loop(member, step == STEPS - 1);
  }
}

static void make_steps(struct steps *steps, struct steps *expected) {
  *steps = (struct steps){.chunk = below(2) * below(9), .grains = 1 + below(2) * below(12), .is_dynamic = below(2)};
  for (long step = 0; step < STEPS; step++)
    steps->trips[step] = below(CELLS + 4) - 3, steps->has_work[step] = below(4), steps->leader_works[step] = below(2);
  *expected = *steps;
  for (long step = 0; step < STEPS; step++) {
    if (steps->leader_works[step]) expected->cells[step][0] += expected->cells[step][CELLS / 2];
    for (long cell = 0; cell < steps->trips[step]; cell++) step_cell(expected, step, cell);
  }
}

static void check_steps(long size) {
  struct steps steps, expected;
  make_steps(&steps, &expected);
  team_run(size, run_steps, &steps);
  CHECK(!memcmp(&steps, &expected, sizeof steps));
}

static void each_iteration_runs_once_and_in_its_step(void) {
  for (long round = 0; round < 24; round++) check_steps(1 + round % 4);
  check_steps(11);
}

static struct steps callers[4][2];

static void *call_a_team(void *number) {
  team_run(2, run_steps, &callers[(long)number][0]);
  return nullptr;
}

static void teams_may_be_asked_for_at_once(void) {
  for (long number = 0; number < 4; number++) make_steps(&callers[number][0], &callers[number][1]);
  on_four_threads(call_a_team);
  for (long number = 0; number < 4; number++) CHECK(!memcmp(&callers[number][0], &callers[number][1], sizeof **callers));
}

enum { ROWS = 14, STAGES = 9, SWEEPS = 3 };

struct sweeps {
  long gap, rows[SWEEPS], has_work[SWEEPS];
  unsigned long cells[ROWS + 1][STAGES + 3];
};

static void sweep_cell(struct sweeps *sweeps, long row, long stage) {
  sweeps->cells[row + 1][stage + 1] += 3 * sweeps->cells[row][stage + 1 + sweeps->gap] + sweeps->cells[row + 1][stage] + 1;
}

static void run_sweeps(struct member *member, long, void *shared) {
  struct sweeps *sweeps = shared;
  for (long sweep = 0; sweep < SWEEPS; sweep++) {
    team_enter_loop(member, sweeps->rows[sweep], sweeps->has_work[sweep]);
    doacross_start(member, 1L << 30);
    for (long row; (row = doacross_next(member)) >= 0;)
      for (long stage = 0; stage < STAGES; stage++)
        doacross_enter_stage(member, stage, sweeps->gap), sweep_cell(sweeps, row, stage);
    team_leave_loop(member, sweep == SWEEPS - 1);
  }
}

static void a_doacross_loop_keeps_its_dependences(void) {
  for (long round = 0; round < 16; round++) {
    struct sweeps sweeps = {.gap = below(3)};
    for (long sweep = 0; sweep < SWEEPS; sweep++) sweeps.rows[sweep] = below(ROWS + 1), sweeps.has_work[sweep] = below(4);
    struct sweeps expected = sweeps;
    for (long sweep = 0; sweep < SWEEPS; sweep++)
      for (long row = 0; row < sweeps.rows[sweep]; row++)
        for (long stage = 0; stage < STAGES; stage++) sweep_cell(&expected, row, stage);
    team_run(1 + round % 4, run_sweeps, &sweeps);
    CHECK(!memcmp(&sweeps, &expected, sizeof sweeps));
  }
}

static void divide_in_both_units(struct member *, long number, void *shared) {
  volatile double one = 1, zero = 0;
  volatile long double huge = __LDBL_MAX__;
  ((long double *)shared)[number] = one / 3 + one / 3.0L;
  if (number == 1) one /= zero, errno = EDOM;
  if (number == 2) huge *= huge;
}

static void helpers_share_the_callers_floating_point_state(void) {
  long double sums[2][3];
  for (int is_upward = 0; is_upward < 2; is_upward++) {
    fesetround(is_upward ? FE_UPWARD : FE_DOWNWARD);
    feclearexcept(FE_ALL_EXCEPT), errno = 0;
    team_run(3, divide_in_both_units, sums[is_upward]);
    CHECK(fetestexcept(FE_DIVBYZERO | FE_OVERFLOW | FE_INVALID) == (FE_DIVBYZERO | FE_OVERFLOW) && errno == EDOM);
    CHECK(sums[is_upward][0] == sums[is_upward][1] && sums[is_upward][0] == sums[is_upward][2]);
  }
  CHECK(sums[0][0] < sums[1][0]);
  feclearexcept(FE_ALL_EXCEPT), errno = EINTR;
  check_steps(3);
  CHECK(!fetestexcept(FE_DIVBYZERO | FE_OVERFLOW) && errno == EINTR);
}

static long running_threads(void) {
  char line[200];
  long count = 0;
  FILE *status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "Threads: %ld", &count);
  fclose(status);
  return count;
}

// The kernel counts a thread for a moment after it was joined.
static void await_threads(long count) {
  while (running_threads() != count) usleep(1000);
}

static void threads_outlive_a_nest_only_while_loaded(void) {
  check_steps(3);
  CHECK(running_threads() == 3);
  team_unload();
  await_threads(1);
  check_steps(3);
  await_threads(1);
}

static void a_forked_child_has_a_team_of_its_own(void) {
  check_steps(3);
  if (!fork()) alarm(100), check_steps(3), _exit(running_threads() != 3);
  int status;
  CHECK(wait(&status) > 0 && status == 0);
  check_steps(3);
}

static void the_environment_limits_a_team(void) {
  setenv("OMP_NUM_THREADS", " 5,2", true), setenv("OMP_THREAD_LIMIT", "7", true);
  CHECK(team_limit(0) == 5 && team_limit(3) == 3 && team_limit(9) == 7);
}

int main(int, char **arguments) {
  // A hang fails the check.
  if (strcmp(arguments[1], "scratch_is_safe_in_handlers")) alarm(200);
  team_load();
#define RUN(check) if (!strcmp(arguments[1], #check)) return check(), team_unload(), 0
  RUN(scratch_is_exclusive);
  RUN(scratch_is_reused_and_bounded);
  RUN(scratch_is_safe_in_handlers);
  RUN(spans_match_their_definition);
  RUN(each_iteration_runs_once_and_in_its_step);
  RUN(teams_may_be_asked_for_at_once);
  RUN(a_doacross_loop_keeps_its_dependences);
  RUN(helpers_share_the_callers_floating_point_state);
  RUN(threads_outlive_a_nest_only_while_loaded);
  RUN(a_forked_child_has_a_team_of_its_own);
  RUN(the_environment_limits_a_team);
  CHECK(!"the check exists");
}
