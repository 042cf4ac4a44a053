// What the threads of a team know of each other.

#pragma once

#include "numbers.h"
#include "runtime.h"
#include <stdatomic.h>

enum {
  // How often a waiting thread looks before it gives up its core: for some hundred microseconds.
  SPINS = 600'000,
  // Processors fetch cache lines in pairs.
  APART = 128,
};

// The counters that belong to one thread, in cache lines of their own.
struct seat {
  // Tickets for its share of a loop are drawn from here.
  alignas(APART) atomic_long tickets;
  // One more than the number of the last doacross iteration that was finished on this seat.
  atomic_long finished;
  // The stage that the iteration on this seat has reached.
  atomic_long stage;
};

// Its counters run on from one loop to the next, so that nobody has to reset them.
struct team {
  long size;
  struct seat *seats;
  worker_function *worker;
  void *shared;
  alignas(APART) atomic_long arrivals;
  alignas(APART) atomic_long next_iteration;
  // How many waits in doacross loops came to sleeping.
  atomic_long long_waits;
};

// One thread's progress through a loop whose iterations are independent.
struct share {
  long chunk;
  long chunks_per_thread;
  bool draws_tickets;
  // The shares that it will work on, those that it is done with, and the chunks that it has taken.
  long visits, visited, turn;
  // The tickets that were drawn from each seat before this loop, and that will have been after it.
  long first_ticket, end_ticket;
};

// One thread's progress through a doacross loop.
struct doacross {
  long work;
  // The numbers of this loop's first iteration and of the next loop's.
  long first, end;
  // The number of the iteration that it runs, or a negative one.
  long current;
  struct seat *seat, *seat_before;
};

// What one thread keeps to itself.
struct member {
  struct team *team;
  long number;
  // Whether the leader has worked alone since the last barrier.
  bool leader_is_ahead;
  // The arrivals up to the last barrier, and how often it will look at the next.
  long arrivals, patience;
  // The current loop's iterations, and whether the whole team takes part in it.
  long trips;
  bool is_shared;
  struct share share;
  struct doacross doacross;
};

void set_up_team(struct team *, long size, struct seat *, worker_function *, void *shared);
// Runs the worker as one member.
void take_part(struct team *, long number);
// Waits until a counter has reached a value. `patience` is how often to look before sleeping, and is adapted.
void await_count(atomic_long *counter, long value, long *patience);

// Looking in vain, as when threads share a core, makes a thread look less often the next time.
static inline long adapted_patience(long patience, bool was_in_vain) {
  return was_in_vain ? greater(patience / 4, SPINS / 16) : lesser(2 * patience, SPINS);
}
