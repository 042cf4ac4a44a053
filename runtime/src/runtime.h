// What generated code calls. Every number and truth value is a `long`, which needs no ABI attribute in LLVM IR.

#pragma once

// ---- Scratch memory. It is safe in signal handlers and after `fork`.

// A block that starts on a cache line, or null. `errno` stays as it was.
void *scratch_take(long bytes);
void scratch_give(void *memory);
// Returns the kept blocks to the kernel. It runs when the program or the shared library ends.
void scratch_unload(void);

// ---- The processor. On x86-64 only: 3 or 4 for that level of the instruction set, and else 1.

long processor_level(void);

// ---- The learning dispatch. Choice zero is the original, and the others are the versions of the new code.

enum { MOST_CHOICES = 5, MOST_SIZES = 4, RATE_BITS = 12, DISPATCH_WORDS = 728 };

// What the cost model expects in one range of sizes.
struct forecast {
  // The choice to start with.
  long first;
  // The cycles of each choice for 2^RATE_BITS of work, below 2^30. One with zero is never tried.
  long rates[MOST_CHOICES];
  // Whether choice one is on threads, and waits until creating them will pay. If it is the first, `stand_in` runs till then.
  long waits_for_threads, stand_in;
};

// One run of a nest, on its caller's stack. The caller fills in the first four fields.
struct call {
  // False at first.
  long is_timed;
  const struct forecast *forecast;
  // Positive, and about in proportion to the time.
  long work;
  long sizes[MOST_SIZES];
  long started, choice;
  unsigned long key;
};

// What has been learnt of one nest: `DISPATCH_WORDS` zeroes at first, which start on a cache line. The first word is not zero
// while a call is deferred.
struct dispatch;
typedef int print_function(int file, const char *format, ...);

long dispatch_choose(struct dispatch *, struct call *);
// Follows the new loops of a call that is timed.
void dispatch_finish(struct dispatch *, struct call *);
// Precedes the original loops of a call that is timed. The nest keeps the call, so that their function needs no room for it.
void dispatch_defer(struct dispatch *, const struct call *);
// Follows the original loops while any call is deferred. It saves the registers, so that those loops keep theirs.
[[clang::preserve_most]] void dispatch_resume(struct dispatch *);
// Gives each choice in turn, from the first version on.
long dispatch_rotate(struct dispatch *, long choices);
// Prints a line for each class, with so many of its sizes.
void dispatch_report(struct dispatch *, const char *nest, long sizes, print_function *dprintf);

// ---- The guard's test of row tables.

struct span {
  long start;
  // Twice the length in bytes, plus one if they are written.
  long length_and_is_written;
};

// Whether no written span overlaps another. It sorts them, and needs room for as many again after them.
long spans_are_apart(struct span *spans, long count);

// ---- Delayed updates of an elimination. Elements have 4 or 8 `bytes`.

// Applies `steps` updates in turn to each of `count` rows. A row has `depth` factors, and the pivot rows lie one after the other.
typedef void update_function(long count, long steps, long length, char **rows, const char *factors, const char *pivots);
struct delay;

// Null if there is no memory. The first step updates so many `rows` of that `length`.
struct delay *delay_begin(update_function *, long bytes, long depth, long rows, long length);
// One of these precedes each access, but for those of an update.
void delay_read(struct delay *, const void *address, long size);
void delay_write(struct delay *, const void *address, long size);
// Precedes the update of a row, and gives the elements that the caller must update itself, from the first on. `factor` has the bits
// of an element. If the update reloads it, it does so from `source`.
long delay_update(struct delay *, char *row, const char *pivot, long length, long factor, const void *source);
// Follows each step, and gives whether to go on.
long delay_pays(struct delay *);
// Applies all that waits, and gives the memory back.
void delay_end(struct delay *);

// ---- The error that a nest leaves in `errno`, where its calls run in another order than they were written in.

enum { MAX_POSITION = 32 };

// Starts as zeroes.
struct last_error {
  _Atomic long is_locked;
  long code;
  long position[MAX_POSITION];
};

// Keeps `code` if its call comes later in the original order than that of any error so far. Positions compare
// lexicographically.
void error_note(struct last_error *last, long code, const long *position, long length);

// ---- Around a run on a GPU. The rest of that is in `device/mod.rs`.

struct caller {
  long error;
  unsigned long mode, flags;
};

// Gives whether the thread computes as a device does: it rounds to nearest, traps nothing and, unless it may flush them, keeps
// denormals.
long caller_save(struct caller *, long may_flush);
void caller_restore(const struct caller *);

// ---- Teams of threads. A whole nest runs in one worker function, which each member of the team steps through.

struct member;
typedef void worker_function(struct member *, long number, void *shared);

// The most threads that a team may have now. `wanted` is the number that the user chose, or zero.
long team_limit(long wanted);
// Runs `worker` on at most `size` threads, of which the caller is number zero. The others compute in the caller's
// floating-point mode, and hand it their exception flags and their `errno`.
void team_run(long size, worker_function *worker, void *shared);
// Whether this member is the one to run a part of the nest that is not shared.
long team_leads(struct member *);
// Each member calls these around a loop on threads. Without `has_work`, the leader runs it alone.
void team_enter_loop(struct member *, long trips, long has_work);
void team_leave_loop(struct member *, long is_last);
// These run when the program or the shared library starts and ends. Only between them do threads outlive a nest.
void team_load(void);
void team_unload(void);

// A loop whose iterations are independent. So many `grains` of them make a tile, and run best together. A `chunk` of zero picks one
// that suits the schedule and the team.
void share_start(struct member *, long chunk, long grains, long is_dynamic);
// Claims a chunk, and gives its first iteration and its last. False once there is none left.
long share_next(struct member *, long range[static 2]);

// A doacross loop, whose iterations each have about `work` operations.
void doacross_start(struct member *, long work);
// Ends this member's iteration, if it has one, and claims another. Negative once there is none left.
long doacross_next(struct member *);
// Waits until all earlier iterations have passed `stage` and `gap` more. A member's stages must rise.
void doacross_enter_stage(struct member *, long stage, long gap);

// ---- Probes, in a program built with `--instrument`. A nest has a description, and for each thread a `cache` with a null for each
// of its roles.

enum { PROBE_SIZES = 8, MOST_SUBSCRIPTS = 11 };
struct probe;

void profile_load(void);
// Whether the program runs under a command of conure's, and whether that is `verify`.
long profile_is_on(void);
long profile_verifies(void);
// Whether new code may run. A `rival` other than zero is one of the plans that `conure tune` tries.
long profile_admits(long rival);
// Gives what `profile_leave` needs, which is not zero. Given zero, that does nothing.
long profile_enter(struct probe **cache, const char *description, long role);
void profile_leave(struct probe **cache, long role, long outside, long trips);
// Counts one trip at these sizes.
void profile_note(struct probe **cache, const char *description, long role, const long *sizes, long count);

// An array or an output of a nest. One with a negative role is restored and not compared.
struct array_check {
  long role, bytes, is_float, subscripts;
};

// These come in order, around the new loops and then around the original. After a false `verify_begin`, none follows.
void verify_note(char *address, const struct array_check *, const long *subscripts);
long verify_begin(struct probe **cache, const char *description);
void verify_undo(void);
void verify_output(struct probe **cache, const struct array_check *, long old, long new);
void verify_finish(void);
