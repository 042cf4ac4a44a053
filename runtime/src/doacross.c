// Doacross loops: threads claim the iterations in order, and each follows the one before through the stages.
//
// An iteration shows a stage once all earlier stages are done, in itself and in all iterations before it. So each
// watches only its predecessor. Iterations end in order, and no more run than there are threads, so they can use the
// team's seats in turn.
//
// Where threads share a core, every iteration would wait for the system to switch them. So once long waits outweigh
// the work, the leader goes on alone.

#include "linux.h"
#include "team.h"
#include <limits.h>

// The long waits that a team puts up with, and the work for which it puts up with one more.
enum { FREE_WAITS = 3, WORK_PER_WAIT = 2 * SPINS };

void doacross_start(struct member *member, long work) {
  struct doacross *doacross = &member->doacross;
  doacross->work = work;
  doacross->current = -1;
  doacross->first = doacross->end;
  // Each thread may claim one number too many, by which it learns that the loop is done.
  doacross->end += member->trips + member->team->size;
  if (!member->is_shared && member->number != 0) return;
  atomic_long *next = &member->team->next_iteration;
  long seen = atomic_load(next);
  while (seen < doacross->first && !atomic_compare_exchange_weak(next, &seen, doacross->first)) {}
}

// The stage that the iteration before has reached, or the largest number if it is finished.
static long stage_ahead(const struct doacross *doacross) {
  if (doacross->current == doacross->first) return LONG_MAX;
  bool is_finished = atomic_load_explicit(&doacross->seat_before->finished, memory_order_acquire) >= doacross->current;
  return is_finished ? LONG_MAX : atomic_load_explicit(&doacross->seat_before->stage, memory_order_acquire);
}

static void await_stage(struct member *member, long stage) {
  for (long looks = 0; stage_ahead(&member->doacross) < stage; looks++) {
    if (looks == SPINS) atomic_fetch_add_explicit(&member->team->long_waits, 1, memory_order_relaxed);
    if (looks >= SPINS) rest();
  }
}

void doacross_enter_stage(struct member *member, long stage, long gap) {
  struct doacross *doacross = &member->doacross;
  atomic_store_explicit(&doacross->seat->stage, lesser(stage_ahead(doacross), stage), memory_order_release);
  await_stage(member, stage + gap + 1);
}

static void finish_iteration(struct member *member) {
  struct doacross *doacross = &member->doacross;
  await_stage(member, LONG_MAX);
  // In this order, so that no later iteration on this seat seems to have reached this one's stage.
  atomic_store_explicit(&doacross->seat->stage, LONG_MIN, memory_order_release);
  atomic_store_explicit(&doacross->seat->finished, doacross->current + 1, memory_order_release);
}

static bool has_waited_too_long(const struct member *member) {
  unsigned long allowed = (unsigned long)member->doacross.current * member->doacross.work / WORK_PER_WAIT + FREE_WAITS;
  return (unsigned long)atomic_load_explicit(&member->team->long_waits, memory_order_relaxed) > allowed;
}

long doacross_next(struct member *member) {
  struct doacross *doacross = &member->doacross;
  struct team *team = member->team;
  bool has_run = doacross->current >= 0;
  if (has_run) finish_iteration(member);
  if (member->number != 0 && (!member->is_shared || (has_run && has_waited_too_long(member)))) return -1;
  long number = atomic_fetch_add_explicit(&team->next_iteration, 1, memory_order_acq_rel);
  if (number - doacross->first >= member->trips) return -1;
  doacross->current = number;
  doacross->seat = &team->seats[number % team->size];
  doacross->seat_before = &team->seats[(number + team->size - 1) % team->size];
  return number - doacross->first;
}
