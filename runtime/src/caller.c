// Keeps a GPU's driver from changing what its caller can see: `errno`, and the floating-point state.

#include "floats.h"
#include "linux.h"
#include "runtime.h"

#if defined(__x86_64__)
enum { DEFAULT_MODE = 0x1f80, FLUSHES_DENORMALS = 0x8040 };
#elif defined(__aarch64__)
enum { DEFAULT_MODE = 0, FLUSHES_DENORMALS = 1 << 24 };
#endif

long caller_save(struct caller *caller, long may_flush) {
  *caller = (struct caller){.error = saved_error(), .mode = float_mode(), .flags = float_flags()};
  return ((unsigned)caller->mode & ~(may_flush ? FLUSHES_DENORMALS : 0)) == DEFAULT_MODE;
}

void caller_restore(const struct caller *caller) {
  set_float_mode(caller->mode);
  add_float_flags(caller->flags);
  restore_error(caller->error);
}
