// Divides independent iterations among a team, in chunks.
//
// Under the dynamic schedule, each thread owns a contiguous share of the chunks, so it finds its data in its own cache
// the next time round. It claims them by drawing tickets from the share's seat, and then helps with its neighbours'
// shares, which balances triangular loops. Under the static one, chunks are dealt out in turn.

#include "team.h"

enum {
  CHUNKS_PER_THREAD = 16,
  // With fewer, one thread would often have a large part of the work left when the others are done.
  TILES_PER_THREAD = 4,
  // The most shares that one thread works on.
  MAX_VISITS = 8,
};

static long rounded_up_quotient(long dividend, long divisor) { return (dividend + divisor - 1) / divisor; }

// Whole tiles, if each thread gets several. Otherwise the tiles are cut, so that all threads get as much.
static long usual_chunk(long trips, long grains, long size, bool is_dynamic) {
  long tiles = rounded_up_quotient(trips, grains);
  if (!is_dynamic || (grains > 1 && tiles < size * TILES_PER_THREAD)) return rounded_up_quotient(trips, size);
  return grains * rounded_up_quotient(tiles, size * CHUNKS_PER_THREAD);
}

void share_start(struct member *member, long chunk, long grains, long is_dynamic) {
  struct share *share = &member->share;
  long size = member->team->size;
  if (!member->is_shared) chunk = member->trips;
  else if (!chunk) chunk = usual_chunk(member->trips, grains, size, is_dynamic);
  share->chunk = greater(chunk, 1);
  share->chunks_per_thread = rounded_up_quotient(rounded_up_quotient(member->trips, share->chunk), size);
  share->draws_tickets = member->is_shared && is_dynamic;
  share->visits = share->draws_tickets ? lesser(size, MAX_VISITS) : 1;
  share->visited = share->turn = 0;
  share->first_ticket = share->end_ticket;
  // Each visitor draws one ticket too many, by which it learns that a share is done.
  if (share->draws_tickets) share->end_ticket += share->chunks_per_thread + share->visits;
}

// The number of a chunk that this member is to run, or a negative one. It may lie past the loop's end.
static long claim_chunk(struct member *member) {
  struct share *share = &member->share;
  struct team *team = member->team;
  if (!share->draws_tickets)
    return share->turn < share->chunks_per_thread ? share->turn++ * team->size + member->number : -1;
  for (; share->visited < share->visits; share->visited++) {
    long owner = (member->number + share->visited) % team->size;
    long ticket = atomic_fetch_add_explicit(&team->seats[owner].tickets, 1, memory_order_relaxed) - share->first_ticket;
    if (ticket < share->chunks_per_thread) return owner * share->chunks_per_thread + ticket;
  }
  return -1;
}

long share_next(struct member *member, long range[static 2]) {
  for (long chunk; (chunk = claim_chunk(member)) >= 0;) {
    range[0] = chunk * member->share.chunk;
    range[1] = lesser(range[0] + member->share.chunk, member->trips) - 1;
    if (range[0] <= range[1]) return true;
  }
  return false;
}
