// Shows that the rows behind tables of pointers are apart.

#include "runtime.h"
#include <limits.h>

// Shell's sort, which needs no memory and is quick on rows that were allocated one after another.
static void sort_spans(struct span *spans, long count) {
  for (long gap = count; gap > 1;) {
    gap = gap / 5 | 1;
    for (long next = gap; next < count; next++) {
      struct span moved = spans[next];
      long place = next;
      for (; place >= gap && spans[place - gap].start > moved.start; place -= gap) spans[place] = spans[place - gap];
      spans[place] = moved;
    }
  }
}

long spans_are_apart(struct span *spans, long count) {
  sort_spans(spans, count);
  long end_of_all = LONG_MIN, end_of_written = LONG_MIN;
  for (long index = 0; index < count; index++) {
    long start = spans[index].start, end = start + spans[index].length_and_is_written / 2;
    bool is_written = spans[index].length_and_is_written % 2;
    if (start == end) continue;
    if (start < (is_written ? end_of_all : end_of_written)) return false;
    if (end > end_of_all) end_of_all = end;
    if (is_written) end_of_written = end;
  }
  return true;
}
