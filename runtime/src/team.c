// The members of a team, and their barriers.
//
// Every member steps through the sequential loops of the nest. The leader, number zero, runs what is not shared, and
// a barrier stands before and after each loop that is.

#include "linux.h"
#include "team.h"
#include <limits.h>

void set_up_team(struct team *team, long size, struct seat *seats, worker_function *worker, void *shared) {
  team->size = size;
  team->seats = seats;
  team->worker = worker;
  team->shared = shared;
  atomic_init(&team->arrivals, 0);
  atomic_init(&team->next_iteration, 0);
  atomic_init(&team->long_waits, 0);
  for (long number = 0; number < size; number++) {
    atomic_init(&seats[number].tickets, 0);
    atomic_init(&seats[number].finished, 0);
    atomic_init(&seats[number].stage, LONG_MIN);
  }
}

void take_part(struct team *team, long number) {
  // Field by field, as clearing the whole would be a call of the C library.
  struct member member;
  member.team = team;
  member.number = number;
  member.leader_is_ahead = false;
  member.arrivals = 0;
  member.patience = SPINS;
  member.share.end_ticket = 0;
  member.doacross.end = 0;
  team->worker(&member, number, team->shared);
}

void await_count(atomic_long *counter, long value, long *patience) {
  long looks = 0;
  while (atomic_load_explicit(counter, memory_order_acquire) < value)
    if (++looks > *patience) rest();
  *patience = adapted_patience(*patience, looks > *patience);
}

static void barrier(struct member *member) {
  member->arrivals += member->team->size;
  atomic_fetch_add_explicit(&member->team->arrivals, 1, memory_order_acq_rel);
  await_count(&member->team->arrivals, member->arrivals, &member->patience);
}

long team_leads(struct member *member) {
  member->leader_is_ahead = true;
  return member->number == 0;
}

void team_enter_loop(struct member *member, long trips, long has_work) {
  member->trips = greater(trips, 0);
  member->is_shared = has_work && trips > 1 && member->team->size > 1;
  if (member->is_shared && member->leader_is_ahead) barrier(member);
}

void team_leave_loop(struct member *member, long is_last) {
  member->leader_is_ahead = !member->is_shared;
  // The end of the team is a barrier too.
  if (member->is_shared && !is_last) barrier(member);
}
