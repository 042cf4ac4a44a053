// A thread's floating-point state: its mode (rounding, precision, denormals, traps) and its exception flags.

#pragma once

#if defined(__x86_64__)
enum { EXCEPTION_FLAGS = 0x3f };

struct float_state {
  unsigned x87_control, x87_status, x87_others[5], sse;
};

// In `x86_state.ll`.
void get_float_state(struct float_state *);
void set_float_state(const struct float_state *);

// In a mode or a set of flags, the low half is SSE's, and the high half the x87's.
static inline unsigned long float_mode(void) {
  struct float_state state;
  get_float_state(&state);
  return (state.sse & ~EXCEPTION_FLAGS) | (unsigned long)state.x87_control << 32;
}

// Also clears the flags.
static inline void set_float_mode(unsigned long mode) {
  struct float_state state;
  get_float_state(&state);
  state.sse = mode;
  state.x87_control = mode >> 32;
  state.x87_status = 0;
  set_float_state(&state);
}

static inline unsigned long float_flags(void) {
  struct float_state state;
  get_float_state(&state);
  return (state.sse & EXCEPTION_FLAGS) | (unsigned long)(state.x87_status & EXCEPTION_FLAGS) << 32;
}

static inline void add_float_flags(unsigned long flags) {
  struct float_state state;
  get_float_state(&state);
  state.sse |= (unsigned)flags;
  state.x87_status |= flags >> 32;
  set_float_state(&state);
}
#elif defined(__aarch64__)
static inline unsigned long float_mode(void) { return __builtin_arm_rsr64("fpcr"); }

static inline void set_float_mode(unsigned long mode) {
  __builtin_arm_wsr64("fpcr", mode);
  __builtin_arm_wsr64("fpsr", 0);
}

static inline unsigned long float_flags(void) { return __builtin_arm_rsr64("fpsr"); }

static inline void add_float_flags(unsigned long flags) { __builtin_arm_wsr64("fpsr", float_flags() | flags); }
#endif
