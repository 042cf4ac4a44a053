// Finds the error that the original order of a nest's calls would have left in `errno`.

#include "linux.h"
#include "runtime.h"
#include <stdatomic.h>

void error_note(struct last_error *last, long code, const long *position, long length) {
  // Only the threads of one run of one nest share the record, so a signal handler never finds it locked.
  while (atomic_exchange_explicit(&last->is_locked, true, memory_order_acquire)) yield_core();
  long same = 0;
  while (same < length && position[same] == last->position[same]) same++;
  if (!last->code || same == length || position[same] > last->position[same]) {
    last->code = code;
    for (long index = same; index < length; index++) last->position[index] = position[index];
  }
  atomic_store_explicit(&last->is_locked, false, memory_order_release);
}
