// Checks the policy of the learning dispatch. The clock is a fake, which each call moves by the cycles that its version takes.

#define _GNU_SOURCE
#define CLOCK_H
static _Thread_local long fake_time, readings;
static long now(void) { return readings++, fake_time; }

#include "../src/dispatch.c"
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

static_assert(LAYOUT_IN_RUST);

enum { ONE = 1 << RATE_BITS };

static struct dispatch nest;

// What some calls have come to.
struct tally {
  long runs[MOST_CHOICES], cycles, last;
};

// Generated code defers a call from a function of its own, and so deeper in the stack than it resumes.
[[gnu::noinline]] static void defer(const struct call *call) {
  volatile char frame[256];
  frame[0] = 0;
  [[clang::noinline]] dispatch_defer(&nest, call);
  (void)frame[0];
}

static void resume(void) { [[clang::noinline]] dispatch_resume(&nest); }

static struct tally run(const struct forecast *forecast, long work, const double rates[], long calls) {
  struct tally tally = {};
  for (long count = 0; count < calls; count++) {
    struct call call = {.forecast = forecast, .work = work, .sizes = {work}};
    tally.last = dispatch_choose(&nest, &call);
    assert(forecast->rates[tally.last]);
    if (call.is_timed && tally.last == 0) defer(&call);
    long cycles = rates[tally.last] * work;
    fake_time += cycles, tally.cycles += cycles, tally.runs[tally.last]++;
    if (call.is_timed && tally.last != 0) dispatch_finish(&nest, &call);
    if (tally.last == 0 && GET(nest.is_deferring)) resume();
  }
  return tally;
}

static const struct forecast twice_as_fast = {1, {2 * ONE, ONE}}, no_gain = {0, {ONE, ONE}};
static const long works[] = {300, 10'000, 1'000'000, 1'000'000'000};

static long calls_for(long work, long samples) { return samples * greater(PERIOD / work, 1); }

static void a_right_forecast_is_kept_at_little_cost(void) {
  for (int index = 0; index < 4; index++) {
    long work = works[index], cycles = 0, calls = 0;
    // At no moment have trials cost more than their share.
    for (int step = 0; step < 3000; step++) {
      cycles += run(&twice_as_fast, work, (double[]){2, 1}, calls_for(work, 1)).cycles, calls += calls_for(work, 1);
      assert(cycles <= 1.09 * calls * work + YOUTH);
    }
    assert(cycles > calls * work && cycles < 1.01 * calls * work);
  }
}

static void a_slow_down_ends_soon(void) {
  for (int index = 0; index < 4; index++) {
    run(&twice_as_fast, works[index], (double[]){1, 1.5}, calls_for(works[index], 50));
    assert(run(&twice_as_fast, works[index], (double[]){1, 1.5}, 1000).runs[0] > 900);
  }
}

static void short_calls_are_doubted_at_once(void) {
  static const struct forecast hopeful = {1, {3 * ONE, ONE}};
  assert(run(&hopeful, 30'000, (double[]){0.5, 1}, 30).last == 0);
}

static void a_great_gain_is_doubted_only_on_evidence(void) {
  static const struct forecast hopeful = {1, {20 * ONE, ONE}};
  assert(run(&hopeful, 1'000'000, (double[]){10, 130}, 5).last == 0);
  assert(run(&hopeful, 2'000'000, (double[]){60, 3}, 250).runs[0] == 0);
  assert(run(&hopeful, 4'000'000, (double[]){10, 30}, 50).last == 0);
}

static void a_short_run_of_the_original_risks_no_trial(void) {
  static const struct forecast tempting = {0, {2 * ONE, 3 * ONE / 2}};
  assert(run(&tempting, 10'000'000, (double[]){2, 6}, 20).runs[1] == 0);
  assert(run(&tempting, 20'000'000, (double[]){0.5, 1}, 40).runs[1] == 0);
  assert(run(&tempting, 40'000'000, (double[]){12, 3}, 8).last == 1);
}

static void an_unforeseen_gain_is_found(void) {
  static const struct forecast three = {0, {ONE, ONE, 0, 2 * ONE}};
  for (int index = 0; index < 4; index++) {
    run(&three, works[index], (double[]){1, 0.7, 0.1, 0.2}, calls_for(works[index], 600));
    assert(run(&three, works[index], (double[]){1, 0.7, 0.1, 0.2}, 1000).runs[3] > 900);
  }
}

static void a_cold_start_decides_nothing(void) {
  run(&twice_as_fast, 1'000'000, (double[]){2, 50}, 1);
  assert(run(&twice_as_fast, 1'000'000, (double[]){2, 1}, 100).runs[1] > 95);
  while (run(&no_gain, 1'000'000, (double[]){1, 3}, 1).last == 0) {}
  assert(run(&no_gain, 1'000'000, (double[]){1, 0.5}, 20).runs[1] > 17);
}

static void threads_wait_until_they_make_up_for_their_creation(void) {
  static const struct forecast threaded = {1, {4 * ONE, ONE, 2 * ONE}, true, 2};
  assert(run(&threaded, THREADS_DUE / 16, (double[]){4, 1, 2}, 7).runs[2] == 7);
  assert(run(&threaded, THREADS_DUE / 16, (double[]){4, 1, 2}, 3).runs[1] == 3);
}

static void a_change_in_the_data_is_followed(void) {
  run(&no_gain, 1'000'000, (double[]){1, 2}, 100'000);
  assert(run(&no_gain, 1'000'000, (double[]){8, 2}, 100).runs[1] > 60);
}

static void each_class_of_sizes_has_its_own_verdict(void) {
  long wrong = 0;
  for (int round = 0; round < 4000; round++) {
    wrong += run(&no_gain, 4096, (double[]){1, 3}, 3).runs[1] * (round >= 3000);
    wrong += run(&no_gain, 4100, (double[]){3, 1}, 3).runs[0] * (round >= 3000);
  }
  assert(wrong < 100);
}

static void few_short_calls_are_timed(void) {
  run(&twice_as_fast, 3000, (double[]){2, 1}, 100'000);
  assert(readings > 0 && readings < 2 * 100'000 / 20);
}

static void *run_for_a_while(void *cycles) {
  fake_time = *(long *)cycles;
  *(long *)cycles = run(&no_gain, 1'000'000, (double[]){3, 1}, 200).last;
  return nullptr;
}

static long choice_of_another_thread(long time) {
  pthread_t thread;
  pthread_create(&thread, nullptr, run_for_a_while, &time), pthread_join(thread, nullptr);
  return time;
}

static void a_deferred_call_is_its_threads_until_it_is_abandoned(void) {
  struct call call = {.forecast = &no_gain, .work = 1'000'000, .sizes = {1'000'000}};
  assert(dispatch_choose(&nest, &call) == 0 && call.is_timed);
  defer(&call);
  assert(choice_of_another_thread(0) == 0 && GET(nest.is_deferring));
  assert(choice_of_another_thread(2L * ABANDONED) == 1 && !GET(nest.is_deferring));
}

static char report[1000];

static int append(int, const char *format, ...) {
  va_list arguments;
  va_start(arguments);
  return vsprintf(report + strlen(report), format, arguments);
}

static void the_report_gives_the_reasons(void) {
  static const struct forecast three = {1, {2 * ONE, ONE, 50 * ONE}};
  run(&three, 1 << 20, (double[]){1, 3}, 50);
  dispatch_report(&nest, "f#0", 1, append);
  assert(!strcmp(report, "conure: f#0:   near size 1048576 it chose the original: the original took 1048576 cycles (2097152 "
                         "expected); version 1 took 3145728 cycles (1048576 expected); version 2 was not tried (52428800 "
                         "expected)\n"));
}

static void *call_often(void *) {
  for (long work = 1000; work < 1'000'000; work += work / 8) run(&twice_as_fast, work, (double[]){1, 2}, 300);
  return nullptr;
}

static void call_from_handler(int) { run(&twice_as_fast, 100'000, (double[]){1, 2}, 3); }

static void threads_and_handlers_may_call_at_once(void) {
  pthread_t threads[4];
  signal(SIGALRM, call_from_handler);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, nullptr);
  for (int index = 0; index < 4; index++) pthread_create(&threads[index], nullptr, call_often, nullptr);
  for (int index = 0; index < 4; index++) pthread_join(threads[index], nullptr);
  signal(SIGALRM, SIG_IGN);
  run(&twice_as_fast, 100'000, (double[]){1, 2}, 3000);
  assert(run(&twice_as_fast, 100'000, (double[]){1, 2}, 1000).runs[0] > 900);
}

int main(int, char **arguments) {
#define RUN(check) if (!strcmp(arguments[1], #check)) return check(), 0
  RUN(a_right_forecast_is_kept_at_little_cost);
  RUN(a_slow_down_ends_soon);
  RUN(short_calls_are_doubted_at_once);
  RUN(a_great_gain_is_doubted_only_on_evidence);
  RUN(a_short_run_of_the_original_risks_no_trial);
  RUN(an_unforeseen_gain_is_found);
  RUN(a_cold_start_decides_nothing);
  RUN(threads_wait_until_they_make_up_for_their_creation);
  RUN(a_change_in_the_data_is_followed);
  RUN(each_class_of_sizes_has_its_own_verdict);
  RUN(few_short_calls_are_timed);
  RUN(a_deferred_call_is_its_threads_until_it_is_abandoned);
  RUN(the_report_gives_the_reasons);
  RUN(threads_and_handlers_may_call_at_once);
  return 2;
}
