// Scratch memory. Blocks come from the kernel, and are kept for the next nest so that it meets no page faults.
//
// A block's size is a power of two, of which only the part in use ever gets pages. A kept block is one word: its
// address plus its order, the logarithm of its size. Whoever swaps that word for zero owns the block. So there is no
// lock for a signal handler or a forked child to find taken.

#include "linux.h"
#include "numbers.h"
#include "runtime.h"
#include <stdatomic.h>

enum {
  KEPT_BLOCKS = 128,
  LOWEST_ORDER = 16,
  // A larger block takes longer to fault in page by page than a huge page does.
  HIGHEST_SMALL_ORDER = 17,
  HIGHEST_ORDER = 46,
  ORDER_BITS = 63,
  // A block in use has its order in a cache line of its own.
  HEADER_BYTES = 64,
  // The kernel may take back the pages of a larger block while it is kept.
  HIGHEST_RESIDENT_ORDER = 24,
};

static _Atomic unsigned long kept[KEPT_BLOCKS];

static long order_of(unsigned long word) { return word & ORDER_BITS; }

static char *start_of(unsigned long word) { return (char *)(word - order_of(word)); }

// Takes a kept block whose order lies in a range. Gives its word, or zero.
static unsigned long take_kept(long lowest, long highest) {
  for (long slot = 0; slot < KEPT_BLOCKS; slot++) {
    unsigned long word = atomic_load_explicit(&kept[slot], memory_order_relaxed);
    if (order_of(word) >= lowest && order_of(word) <= highest && atomic_compare_exchange_strong(&kept[slot], &word, 0))
      return word;
  }
  return 0;
}

static bool discard_kept(long highest_order) {
  unsigned long word = take_kept(LOWEST_ORDER, highest_order);
  if (word) unmap_pages(start_of(word), 1L << order_of(word));
  return word;
}

void *scratch_take(long bytes) {
  if (bytes < 0 || bytes > (1L << HIGHEST_ORDER) - HEADER_BYTES) return nullptr;
  long order = 64 - __builtin_clzl(bytes + HEADER_BYTES - 1);
  order = greater(order, order > HIGHEST_SMALL_ORDER ? HUGE_ORDER : LOWEST_ORDER);
  char *block = start_of(take_kept(order, order));
  if (!block) {
    // Sizes that grow would otherwise leave a block of each order behind.
    discard_kept(order - 1);
    block = order < HUGE_ORDER ? map_pages(1L << order) : map_huge_pages(1L << order);
    if (!block) return nullptr;
  }
  *(long *)block = order;
  return block + HEADER_BYTES;
}

void scratch_give(void *memory) {
  char *block = (char *)memory - HEADER_BYTES;
  long order = *(long *)block;
  if (order > HIGHEST_RESIDENT_ORDER) offer_pages(block, 1L << order);
  for (long slot = 0; slot < KEPT_BLOCKS; slot++) {
    unsigned long word = atomic_load_explicit(&kept[slot], memory_order_relaxed);
    if (!word && atomic_compare_exchange_strong(&kept[slot], &word, (unsigned long)block + order)) return;
  }
  unmap_pages(block, 1L << order);
}

void scratch_unload(void) {
  while (discard_kept(HIGHEST_ORDER)) {}
}
