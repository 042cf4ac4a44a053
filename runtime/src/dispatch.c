// The learning dispatch: times the versions of a nest, and keeps the fastest for each class of sizes. After Răducanu, Boncz
// and Zukowski, "Micro Adaptivity in Vectorwise", 2013.
//
// A class starts with the version that the cost model prefers. One call in so many cycles is timed, and earns the class
// *credit*: a share of the time that has passed. A *trial* runs a rival for a few calls. It starts once the credit covers
// what it is expected to lose, and is charged what it did lose. So trials cost that share at most, and less with each defeat.
//
// Every version gives the same result, so a lost update costs time and nothing else. That is why all state is in relaxed
// atomics, with no lock for a signal handler or a forked child to find taken.

#include "clock.h"
#include "numbers.h"
#include "runtime.h"
#include <stdatomic.h>

enum {
  CLASS_BITS = 5,
  SHARD_BITS = 7,
  // The cycles that a thread runs nests for, from one timed call to the next.
  PERIOD = 1 << 17,
  // Trials may lose one part in so many of a class's time.
  REGRET = 24,
  // But short calls may lose as much as a nest has run for, until that is this many cycles. No one notices a millisecond.
  YOUTH = 1 << 21,
  // The original is tried so many times as soon.
  EAGERNESS = 3,
  // A class's first calls meet cold caches, and say little.
  WARM_SAMPLES = 3,
  // A trial should last this many cycles, in no more than so many calls.
  TRIAL_CYCLES = 1 << 18,
  MOST_TRIAL_CALLS = 32,
  // It ends after this many if the rival takes half as long again.
  HOPELESS_CALLS = 3,
  // New code that runs for less than this may spend most of its first call on page faults.
  SLOW_START_CYCLES = 1 << 25,
  // The factor by which a forecast may well be too low, as it stands for all sizes of a range.
  DOUBT = 6,
  // Each defeat makes a rival wait four times as long, up to this many.
  MOST_DEFEATS = 5,
  // A few times what a program may lose once, as new threads wait for idle cores to wake.
  THREADS_DUE = 1 << 23,
  // The most bytes of stack between a function with original loops and the call of `dispatch_defer` on its behalf.
  FRAME_BYTES = 1 << 15,
  // A deferred call may never be resumed, as after a panic. It is dropped once it is this many cycles overdue.
  ABANDONED = 1 << 30,
};

static const long MOST_CYCLES = 1L << 44, MOST_RATE = 1L << 30;

// The low bits of a verdict. The others are those of its class's key.
enum { CHOSEN = 0x7, RIVAL_SHIFT = 3, RIVAL = 0x38, ON_TRIAL = 0x40, STATE = 0xff };

// Rates are in the unit of `struct forecast`.
struct class {
  // The latest of each choice, or zero.
  _Atomic long rates[MOST_CHOICES];
  _Atomic long defeats[MOST_CHOICES];
  _Atomic long samples;
  // In cycles.
  _Atomic long credit;
  // The calls that a trial is to have, those so far, and the best rate among them.
  _Atomic long trial_length, trial_calls, trial_rate;
  // Of the call that began it, for the report.
  const struct forecast *_Atomic forecast;
  _Atomic long work, sizes[MOST_SIZES];
};

// The latest timed call of the original loops.
struct deferred {
  // Its thread's, in `dispatch_defer`.
  _Atomic unsigned long frame;
  const struct forecast *_Atomic forecast;
  _Atomic long work, started, choice;
  _Atomic unsigned long key;
};

struct dispatch {
  // Every call reads some of these, so they share no cache line with what most samples write.
  _Atomic long is_deferring;
  alignas(64) _Atomic unsigned long verdicts[1 << CLASS_BITS];
  struct class classes[1 << CLASS_BITS];
  struct deferred deferred;
  _Atomic unsigned long turn;
  // The cycles of its youth that have passed.
  _Atomic long age;
};

static_assert(sizeof(struct dispatch) <= DISPATCH_WORDS * sizeof(long));

// The cycles to the next timed call. A thread finds its own by the address of its stack, as thread-local storage is not safe in
// a signal handler.
static struct {
  alignas(64) _Atomic long cycles;
} countdowns[1 << SHARD_BITS];

#define GET(place) atomic_load_explicit(&(place), memory_order_relaxed)
#define SET(place, value) atomic_store_explicit(&(place), value, memory_order_relaxed)

static unsigned long scattered(unsigned long bits) { return bits * 0x9e37'79b9'7f4a'7c15; }

// Sizes share a class if they agree in their three leading bits, and in whether rows of that length collide in a cache.
static unsigned long key_of(const struct call *call) {
  unsigned long key = (unsigned long)call->forecast;
  for (int index = 0; index < MOST_SIZES; index++) {
    unsigned long size = call->sizes[index];
    int dropped = 61 - __builtin_clzl(size | 7);
    key = key * 0x1'0001 + (size >> dropped << dropped) + (size % 128 == 0);
  }
  return scattered(key);
}

static bool is_for(unsigned long verdict, unsigned long key) { return (verdict ^ key) <= STATE; }

// A class has one of a pair of slots, if any.
static long slot_of(struct dispatch *dispatch, unsigned long key) {
  long slot = key >> (64 - CLASS_BITS);
  return is_for(GET(dispatch->verdicts[slot]), key) ? slot : slot ^ 1;
}

static long rival_of(unsigned long verdict) { return (verdict & RIVAL) >> RIVAL_SHIFT; }

// Bounded, so that no product of it overflows.
static long cycles_of(long rate, long work) { return lesser((unsigned long)rate * work >> RATE_BITS, MOST_CYCLES); }

// Gives the class of `call` a slot: a free one, or else either of its pair.
static unsigned long begin_class(struct dispatch *dispatch, const struct call *call, long slot) {
  if (GET(dispatch->verdicts[slot]) && (!GET(dispatch->verdicts[slot ^ 1]) || scattered(now()) >> 63)) slot ^= 1;
  struct class *class = &dispatch->classes[slot];
  for (int choice = 0; choice < MOST_CHOICES; choice++) SET(class->rates[choice], 0), SET(class->defeats[choice], 0);
  for (int index = 0; index < MOST_SIZES; index++) SET(class->sizes[index], call->sizes[index]);
  SET(class->samples, 0), SET(class->credit, 0), SET(class->forecast, call->forecast), SET(class->work, call->work);
  unsigned long verdict = (call->key & ~(unsigned long)STATE) | call->forecast->first;
  SET(dispatch->verdicts[slot], verdict);
  return verdict;
}

[[gnu::noinline]] static long begin_sample(struct dispatch *dispatch, struct call *call, unsigned long key) {
  call->key = key;
  long slot = slot_of(dispatch, key);
  unsigned long verdict = GET(dispatch->verdicts[slot]);
  if (!is_for(verdict, key)) verdict = begin_class(dispatch, call, slot);
  call->choice = verdict & ON_TRIAL ? rival_of(verdict) : (long)(verdict & CHOSEN);
  // Another range's class may have the same key.
  if (!call->forecast->rates[call->choice]) return call->forecast->first;
  call->started = now(), call->is_timed = true;
  return call->choice;
}

// Whether the calls that could use threads, with this one of so many cycles, have made up for creating them.
static bool are_threads_due(long cycles) {
  static _Atomic long without_threads;
  long so_far = GET(without_threads);
  if (so_far < THREADS_DUE) SET(without_threads, so_far += cycles);
  return so_far >= THREADS_DUE;
}

long dispatch_choose(struct dispatch *dispatch, struct call *call) {
  const struct forecast *forecast = call->forecast;
  bool starts_on_threads = forecast->waits_for_threads && forecast->first == 1;
  if (starts_on_threads && !are_threads_due(cycles_of(forecast->rates[forecast->stand_in], call->work))) return forecast->stand_in;
  unsigned long key = key_of(call), verdict = GET(dispatch->verdicts[slot_of(dispatch, key)]);
  if (!is_for(verdict, key)) verdict = call->forecast->first;
  _Atomic long *countdown = &countdowns[scattered((unsigned long)call >> 16) >> (64 - SHARD_BITS)].cycles;
  long left = GET(*countdown) - cycles_of(call->forecast->rates[verdict & CHOSEN], call->work) - 1;
  // What is overdrawn carries over, so that nests that take turns are each sampled by their share of the time.
  SET(*countdown, left & (PERIOD - 1));
  return left >= 0 && !(verdict & ON_TRIAL) ? (long)(verdict & CHOSEN) : begin_sample(dispatch, call, key);
}

// The rate that a rival is expected to have, where the chosen version has `rate`.
static long expected_rate(struct class *class, const struct forecast *forecast, long rival, long chosen, long rate) {
  long measured = GET(class->rates[rival]), foreseen = forecast->rates[rival], own = forecast->rates[chosen];
  if (measured) return measured;
  // New code that the model has passed over may well be a slow-down, unless the original is far slower than that should be.
  if (chosen == 0) {
    // Where the original is faster than foreseen, up to a factor of two of that may be the processor's.
    long here = foreseen * lesser(greater(rate, (own + 1) / 2), own) / own;
    return greater(here + here / 2, lesser(2 * rate, DOUBT / 2 * foreseen));
  }
  long scaled = lesser(rate * foreseen / own, MOST_RATE);
  // The greater the gain that the chosen version shows over the forecast, the less likely is a slow-down.
  if (own < foreseen) scaled = lesser(scaled * foreseen / greater(own, rate), greater(DOUBT * foreseen, rate));
  // A trial of the original gives up a gain at worst.
  return rival == 0 ? scaled : scaled + scaled / 2;
}

static long trial_length(long rival, long cycles) {
  long fewest = rival != 0 && cycles < SLOW_START_CYCLES ? 2 : 1;
  return greater(fewest, lesser(TRIAL_CYCLES / (cycles + 1), MOST_TRIAL_CALLS));
}

// Starts a trial of the rival that would lose least, if the credit covers that. Returns the new verdict.
static unsigned long consider_trial(struct class *class, const struct call *call, unsigned long verdict, long rate) {
  long chosen = verdict & CHOSEN, cycles = cycles_of(rate, call->work), cheapest = GET(class->credit);
  for (long rival = 0; rival < MOST_CHOICES; rival++) {
    if (rival == chosen || !call->forecast->rates[rival]) continue;
    if (rival == 1 && call->forecast->waits_for_threads && !are_threads_due(greater(cycles, PERIOD))) continue;
    long excess = expected_rate(class, call->forecast, rival, chosen, rate) - rate;
    // Defeats are forgotten once the winner has become slower than the loser was.
    long defeats = excess < -rate / 8 ? 0 : GET(class->defeats[rival]);
    long calls = trial_length(rival, cycles), losing = excess > rate / 2 ? lesser(calls, HOPELESS_CALLS) : calls;
    long loss = losing * cycles_of(greater(excess, rate / 8), call->work) << 2 * defeats;
    // Only a trial of the original can end a slow-down, and all that it risks is some of a gain.
    if (rival == 0) loss /= EAGERNESS;
    if (loss > cheapest) continue;
    cheapest = loss;
    verdict = (verdict & ~(unsigned long)RIVAL) | rival << RIVAL_SHIFT | ON_TRIAL;
    SET(class->trial_length, calls), SET(class->trial_calls, 0), SET(class->trial_rate, 0);
  }
  return verdict;
}

// The credit that so many calls earn, of so many cycles each.
static long earnings(struct dispatch *dispatch, long calls, long each) {
  long age = GET(dispatch->age), cycles = calls * each, young = each < 2 * PERIOD ? lesser(cycles, greater(YOUTH - age, 0)) : 0;
  if (young) SET(dispatch->age, age + young);
  return young + (cycles - young) / REGRET;
}

static unsigned long note_chosen(struct dispatch *dispatch, struct class *class, const struct call *call, unsigned long verdict,
                                 long rate) {
  // Noise only ever slows a call, so a rate falls at once and rises by steps.
  long known = GET(class->rates[call->choice]), samples = GET(class->samples) + 1;
  if (known) rate = lesser(rate, known + known / 8 + 1);
  SET(class->rates[call->choice], rate), SET(class->samples, samples);
  // The countdown runs on the forecast, and by that many calls went by untimed.
  long calls = greater(PERIOD / (cycles_of(call->forecast->rates[call->choice], call->work) + 1), 1);
  SET(class->credit, GET(class->credit) + earnings(dispatch, calls, cycles_of(rate, call->work)));
  return samples < WARM_SAMPLES ? verdict : consider_trial(class, call, verdict, rate);
}

static unsigned long note_rival(struct class *class, const struct call *call, unsigned long verdict, long rate) {
  long rival = call->choice, chosen = verdict & CHOSEN, to_beat = GET(class->rates[chosen]);
  long best = GET(class->trial_rate), calls = GET(class->trial_calls) + 1;
  SET(class->credit, GET(class->credit) - cycles_of(greater(rate - to_beat, to_beat / 8), call->work));
  best = best ? lesser(best, rate) : rate;
  SET(class->trial_rate, best), SET(class->trial_calls, calls);
  bool is_hopeless = calls >= HOPELESS_CALLS && best - to_beat > to_beat / 2;
  if (calls < GET(class->trial_length) && !is_hopeless) return verdict;
  bool wins = best < to_beat - to_beat / 32;
  SET(class->rates[rival], best);
  SET(class->defeats[rival], wins ? 0 : lesser(GET(class->defeats[rival]) + 1, MOST_DEFEATS));
  // The longer wait that a defeat brings starts now.
  SET(class->credit, lesser(GET(class->credit), 0));
  return (verdict & ~(unsigned long)STATE) | (wins ? rival : chosen);
}

// It runs once in a period, and each module holds a copy.
[[clang::minsize]] void dispatch_finish(struct dispatch *dispatch, struct call *call) {
  long cycles = now() - call->started, slot = slot_of(dispatch, call->key);
  unsigned long old = GET(dispatch->verdicts[slot]), new = old;
  // The thread may have moved to a core whose clock is behind.
  if (cycles < 0 || !is_for(old, call->key)) return;
  long rate = greater(lesser((lesser(cycles, MOST_CYCLES) << RATE_BITS) / call->work, MOST_RATE), 1);
  if (!(old & ON_TRIAL) && call->choice == (long)(old & CHOSEN))
    new = note_chosen(dispatch, &dispatch->classes[slot], call, old, rate);
  if (old & ON_TRIAL && call->choice == rival_of(old)) new = note_rival(&dispatch->classes[slot], call, old, rate);
  if (new != old) SET(dispatch->verdicts[slot], new);
}

// Whether a frame that lies at most `below` bytes under that of the deferred call is on the same stack.
static bool is_same_thread(struct deferred *deferred, void *frame, unsigned long below) {
  return (unsigned long)frame + below - GET(deferred->frame) < FRAME_BYTES + below;
}

void dispatch_defer(struct dispatch *dispatch, const struct call *call) {
  struct deferred *deferred = &dispatch->deferred;
  void *frame = __builtin_frame_address(0);
  // Each change of `is_deferring` costs all threads a miss, so together they time no more calls than one would.
  long wait = GET(dispatch->is_deferring) ? ABANDONED + DOUBT * cycles_of(call->forecast->rates[0], GET(deferred->work)) : PERIOD;
  bool is_taken = GET(deferred->frame) && !is_same_thread(deferred, frame, FRAME_BYTES);
  if (is_taken && (unsigned long)(call->started - GET(deferred->started)) < (unsigned long)wait) return;
  SET(deferred->frame, (unsigned long)frame), SET(deferred->forecast, call->forecast), SET(deferred->work, call->work);
  SET(deferred->started, call->started), SET(deferred->choice, call->choice), SET(deferred->key, call->key);
  SET(dispatch->is_deferring, true);
}

[[gnu::noinline, clang::preserve_most]] static void finish_deferred(struct dispatch *dispatch) {
  struct deferred *deferred = &dispatch->deferred;
  struct call call;
  call.forecast = GET(deferred->forecast), call.work = GET(deferred->work), call.started = GET(deferred->started);
  call.choice = GET(deferred->choice), call.key = GET(deferred->key);
  SET(dispatch->is_deferring, false);
  // Two threads that defer at once may leave a mixture of their calls.
  if (call.forecast && call.work && call.forecast->rates[call.choice]) dispatch_finish(dispatch, &call);
}

[[clang::preserve_most]] void dispatch_resume(struct dispatch *dispatch) {
  if (is_same_thread(&dispatch->deferred, __builtin_frame_address(0), 0)) finish_deferred(dispatch);
}

long dispatch_rotate(struct dispatch *dispatch, long choices) {
  return (atomic_fetch_add_explicit(&dispatch->turn, 1, memory_order_relaxed) + 1) % choices;
}

void dispatch_report(struct dispatch *dispatch, const char *nest, long sizes, print_function *print) {
  enum { STANDARD_ERROR = 2 };
  for (long slot = 0; slot < 1 << CLASS_BITS; slot++) {
    struct class *class = &dispatch->classes[slot];
    const struct forecast *forecast = GET(class->forecast);
    if (!forecast) continue;
    long chosen = GET(dispatch->verdicts[slot]) & CHOSEN, work = GET(class->work);
    print(STANDARD_ERROR, "conure: %s:   %s", nest, sizes ? "near size" : "at its fixed size");
    for (long index = 0; index < sizes; index++) print(STANDARD_ERROR, index ? " x %ld" : " %ld", GET(class->sizes[index]));
    print(STANDARD_ERROR, chosen ? " it chose version %ld" : " it chose the original", chosen);
    for (long choice = 0; choice < MOST_CHOICES; choice++) {
      long rate = GET(class->rates[choice]), foreseen = cycles_of(forecast->rates[choice], work);
      if (!forecast->rates[choice]) continue;
      print(STANDARD_ERROR, choice ? "; version %ld" : ": the original", choice);
      print(STANDARD_ERROR, rate ? " took %ld cycles" : " was not tried", cycles_of(rate, work));
      print(STANDARD_ERROR, " (%ld expected)", foreseen);
    }
    print(STANDARD_ERROR, "\n");
  }
}
