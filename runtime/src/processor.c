// The level of x86-64 that the processor has, and whose registers the system saves.
#include "runtime.h"
#include <stdatomic.h>

#ifdef __x86_64__
struct identity {
  unsigned a, b, c, d;
};

// LLVM takes their bodies for empty, so they are called through pointers that it cannot follow.
void read_identity(unsigned leaf, struct identity *);
unsigned read_saved_registers(void);

static struct identity identify(unsigned leaf) {
  struct identity found;
  typeof(read_identity) *volatile read = read_identity;
  read(leaf, &found);
  return found;
}

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static long find_level(void) {
  enum : unsigned {
    FMA_POPCNT_OSXSAVE_AVX_F16C = 1 << 12 | 1 << 23 | 1 << 27 | 1 << 28 | 1 << 29,
    BMI_AVX2_BMI2 = 1 << 3 | 1 << 5 | 1 << 8,
    LZCNT = 1 << 5,
    AVX512_F_DQ_CD_BW_VL = 1 << 16 | 1 << 17 | 1 << 28 | 1 << 30 | 1u << 31,
    SAVES_YMM = 0x06,
    SAVES_ZMM = 0xe0,
  };
  if (identify(0).a < 7 || !has_all(identify(1).c, FMA_POPCNT_OSXSAVE_AVX_F16C)) return 1;
  typeof(read_saved_registers) *volatile read = read_saved_registers;
  unsigned saved = read(), extended = identify(7).b;
  if (!has_all(saved, SAVES_YMM) || !has_all(extended, BMI_AVX2_BMI2) || !has_all(identify(0x80000001).c, LZCNT))
    return 1;
  return has_all(saved, SAVES_ZMM) && has_all(extended, AVX512_F_DQ_CD_BW_VL) ? 4 : 3;
}

long processor_level(void) {
  static _Atomic long known;
  long level = atomic_load_explicit(&known, memory_order_relaxed);
  if (!level) atomic_store_explicit(&known, level = find_level(), memory_order_relaxed);
  return level;
}
#endif
