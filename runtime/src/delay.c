// Delays the updates of an elimination whose pivots the data choose, and applies those of several steps as one product.
//
// Each update of a row runs at once on its first few elements, which the next pivot searches read. For the rest, only its factor is
// noted, and once for each step a copy of the pivot row. Any other access first brings the rows that it touches up to date. So the
// program may search and exchange as it likes, and each element gets the same operations in the same order.

#include "numbers.h"
#include "runtime.h"
#include <limits.h>

// The elements that stay up to date beyond one for each step. An update may start at the pivot's own column.
enum { MARGIN = 2 };

typedef unsigned __attribute__((may_alias, aligned(1))) word;

struct row {
  long start, end;
  // Its last `width` bytes lack the steps from `done` up to `noted`.
  int done, noted;
};

struct delay {
  update_function *update;
  long bytes, depth;
  // The first step only lists the rows. Then they are sorted, and one that lies beyond all follows them.
  bool is_sorted;
  long count, capacity, longest;
  struct span *spans;
  struct row *rows;
  // For each 2^shift bytes from `low` on, the first row that ends later.
  long low, high, shift;
  int *first_rows;
  // The steps since all was up to date, and the row that the latest has copied, unless that may have changed.
  long steps, width, pivot, pivot_size;
  char *factors, *pivots, **batch;
  // The updates of this step that were put off, and the rows that went their own way.
  long delayed, strays;
};

static void copy_words(void *to, const void *from, long bytes) {
  for (long at = 0; at < bytes / 4; at++) ((word *)to)[at] = ((const word *)from)[at];
}

static bool overlap(long one, long size, long other, long other_size) {
  return one < other + other_size && other < one + size;
}

static char *factor_of(struct delay *delay, long row, long step) {
  return delay->factors + (row * delay->depth + step) * delay->bytes;
}

struct delay *delay_begin(update_function *update, long bytes, long depth, long rows, long length) {
  if (rows > INT_MAX / 4 || length > INT_MAX) return nullptr;
  enum { SPANS, ROWS, FIRST_ROWS, BATCH, FACTORS, PIVOTS, PARTS };
  long sizes[] = {2 * rows * sizeof(struct span), (rows + 1) * sizeof(struct row), (2 * rows + 2) * sizeof(int),
                  rows * sizeof(char *),          rows * depth * bytes,            depth * length * bytes};
  long starts[PARTS], total = sizeof(struct delay);
  for (int part = 0; part < PARTS; part++) starts[part] = (total + 63) & -64, total = starts[part] + sizes[part];
  char *memory = scratch_take(total);
  struct delay *delay = (struct delay *)memory;
  if (!delay) return nullptr;
  delay->update = update, delay->bytes = bytes, delay->depth = depth, delay->capacity = rows, delay->longest = length * bytes;
  delay->is_sorted = delay->count = delay->low = delay->high = delay->steps = delay->width = 0;
  delay->pivot = delay->pivot_size = delay->delayed = delay->strays = 0;
  delay->spans = (struct span *)(memory + starts[SPANS]), delay->rows = (struct row *)(memory + starts[ROWS]);
  delay->first_rows = (int *)(memory + starts[FIRST_ROWS]), delay->batch = (char **)(memory + starts[BATCH]);
  delay->factors = memory + starts[FACTORS], delay->pivots = memory + starts[PIVOTS];
  return delay;
}

// Keeps the listed rows that overlap no earlier one.
static void index_rows(struct delay *delay) {
  struct span *spans = sorted_spans(delay->spans, delay->count);
  struct row *rows = delay->rows;
  long count = 0;
  for (long at = 0; at < delay->count; at++) {
    long start = spans[at].start, end = start + spans[at].length_and_is_written / 2;
    if (!count || start >= rows[count - 1].end) rows[count++] = (struct row){start, end};
  }
  rows[count] = (struct row){LONG_MAX, LONG_MAX};
  delay->is_sorted = true, delay->count = count;
  if (!count) return;
  delay->low = rows[0].start, delay->high = rows[count - 1].end, delay->shift = 0;
  unsigned long extent = (unsigned long)delay->high - delay->low;
  while (extent >> delay->shift > 2UL * count) delay->shift++;
  for (unsigned long part = 0, row = 0; part <= (extent >> delay->shift) + 1; part++) {
    while (row < (unsigned long)count && ((unsigned long)rows[row].end - delay->low - 1) >> delay->shift < part) row++;
    delay->first_rows[part] = row;
  }
}

// The first row that ends after an address, which lies below `high`.
static long row_after(const struct delay *delay, long address) {
  unsigned long part = address < delay->low ? 0 : ((unsigned long)address - delay->low) >> delay->shift;
  long first = delay->first_rows[part], last = delay->first_rows[part + 1];
  while (first < last) {
    long middle = (first + last) / 2;
    if (delay->rows[middle].end > address) last = middle;
    else first = middle + 1;
  }
  return first;
}

[[gnu::noinline]] static void catch_up(struct delay *delay, long at) {
  struct row *row = &delay->rows[at];
  char *rest = (char *)row->end - delay->width;
  delay->update(1, row->noted - row->done, delay->width / delay->bytes, &rest, factor_of(delay, at, row->done),
                delay->pivots + row->done * delay->width);
  row->done = row->noted;
}

static void bring_all_up_to_date(struct delay *delay) {
  long count = 0;
  for (long at = 0; at < delay->count && delay->steps; at++) {
    struct row *row = &delay->rows[at];
    if (row->done == 0 && row->noted == delay->steps) {
      copy_words(factor_of(delay, count, 0), factor_of(delay, at, 0), delay->steps * delay->bytes);
      delay->batch[count++] = (char *)row->end - delay->width;
    } else if (row->done < row->noted) {
      catch_up(delay, at);
    }
    row->done = row->noted = 0;
  }
  if (count) delay->update(count, delay->steps, delay->width / delay->bytes, delay->batch, delay->factors, delay->pivots);
  delay->steps = delay->width = delay->pivot_size = 0;
}

[[gnu::noinline]] static void bring_up_to_date(struct delay *delay, long address, long size) {
  for (long at = row_after(delay, address); delay->rows[at].end - delay->width < address + size; at++)
    if (delay->rows[at].done < delay->rows[at].noted) catch_up(delay, at), delay->strays++;
}

[[gnu::always_inline]] void delay_read(struct delay *delay, const void *pointer, long size) {
  long address = (long)pointer;
  if (address < delay->high && address + size > delay->low && size) bring_up_to_date(delay, address, size);
}

[[gnu::always_inline]] void delay_write(struct delay *delay, const void *pointer, long size) {
  if (overlap((long)pointer, size, delay->pivot, delay->pivot_size)) delay->pivot_size = 0;
  delay_read(delay, pointer, size);
}

// Whether the updates by a pivot row can be put off.
static bool start_step(struct delay *delay, const char *pivot, long size) {
  if (delay->steps == delay->depth || size <= delay->width) bring_all_up_to_date(delay);
  if (!delay->steps) {
    long width = size - (delay->depth + MARGIN) * delay->bytes;
    if (width <= 0 || size > delay->longest) return false;
    delay->width = width;
  }
  delay_read(delay, pivot, size);
  copy_words(delay->pivots + delay->steps++ * delay->width, pivot + size - delay->width, delay->width);
  delay->pivot = (long)pivot, delay->pivot_size = size;
  return true;
}

long delay_update(struct delay *delay, char *target, const char *pivot, long length, long factor, const void *source) {
  long bytes = delay->bytes, start = (long)target, size = length * bytes, end = start + size;
  if (!delay->is_sorted) {
    if (delay->count < delay->capacity) delay->spans[delay->count++] = (struct span){start, 2 * size};
    return length;
  }
  long at = end <= delay->high && delay->count ? row_after(delay, end - 1) : delay->count;
  struct row *row = &delay->rows[at];
  bool is_plain = row->end == end && row->start <= start && !overlap(start, size, (long)pivot, size) &&
                  !overlap(start, size, (long)source, bytes);
  bool is_same_step = (long)pivot == delay->pivot && size == delay->pivot_size;
  if (!is_plain || !(is_same_step || start_step(delay, pivot, size))) {
    delay_write(delay, target, size), delay_read(delay, pivot, size), delay->strays++;
    return length;
  }
  long step = delay->steps - 1;
  if (row->noted != step) {
    if (row->done < row->noted) catch_up(delay, at);
    row->done = step, delay->strays++;
  }
  row->noted = step + 1, delay->delayed++;
  copy_words(factor_of(delay, at, step), &factor, bytes);
  return length - (bytes == 8 ? delay->width / 8 : delay->width / 4);
}

long delay_pays(struct delay *delay) {
  if (!delay->is_sorted) return index_rows(delay), 2 * delay->count > delay->capacity;
  // A stray misses the product of its whole panel.
  bool pays = delay->strays * delay->depth < 2 * delay->delayed;
  delay->delayed = delay->strays = 0;
  return pays;
}

void delay_end(struct delay *delay) {
  bring_all_up_to_date(delay);
  scratch_give(delay);
}
