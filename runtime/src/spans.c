// Shows that the rows behind tables of pointers are apart.

#include "numbers.h"
#include "runtime.h"
#include <limits.h>

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

// Shell's sort is quick on rows that were allocated one after another.
static void shell_sort(struct span *spans, long count) {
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

// By the bits in which the starts differ, a digit at a time. It has no branch to mispredict. Returns where the spans end up.
static struct span *radix_sort(struct span *spans, struct span *spare, long count, long least, unsigned long differing) {
  while (differing) {
    int shift = __builtin_ctzl(differing);
    unsigned places[DIGITS] = {};
#define DIGIT(span) (((unsigned long)(span).start - least) >> shift) % DIGITS
    for (long index = 0; index < count; index++) places[DIGIT(spans[index])]++;
    for (unsigned digit = 0, total = 0; digit < DIGITS; digit++) total += places[digit], places[digit] = total - places[digit];
    for (long index = 0; index < count; index++) spare[places[DIGIT(spans[index])]++] = spans[index];
#undef DIGIT
    struct span *sorted = spare;
    spare = spans, spans = sorted;
    differing &= ~((DIGITS - 1UL) << shift);
  }
  return spans;
}

static struct span *sorted_spans(struct span *spans, long count) {
  long descents = 0;
  for (long index = 1; index < count; index++) descents += spans[index].start < spans[index - 1].start;
  if (descents < DIGITS / 2) {
    if (descents) shell_sort(spans, count);
    return spans;
  }
  long least = LONG_MAX;
  unsigned long differing = 0;
  for (long index = 0; index < count; index++) least = lesser(least, spans[index].start);
  for (long index = 0; index < count; index++) differing |= (unsigned long)spans[index].start - least;
  return radix_sort(spans, spans + count, count, least, differing);
}

long spans_are_apart(struct span *spans, long count) {
  spans = sorted_spans(spans, count);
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
