// The processor's own clock, which takes no call of the kernel to read.

#ifndef CLOCK_H
#define CLOCK_H

// Counts about as fast as a core's cycles. All earlier instructions have finished when it is read.
static inline long now(void) {
#if defined(__x86_64__)
  __builtin_ia32_lfence();
  return __builtin_ia32_rdtsc();
#else
  const unsigned long cycles_per_second = 3'000'000'000;
  unsigned long frequency = __builtin_arm_rsr64("cntfrq_el0");
  __builtin_arm_isb(15);
  return __builtin_arm_rsr64("cntvct_el0") * (frequency ? cycles_per_second / frequency : 1);
#endif
}

#endif
