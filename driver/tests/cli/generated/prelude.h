/* What the runner and the kernels in C share. */
#include <errno.h>

struct call {
  long n, m, p, ld, step, origin;
  struct array {
    void *cells;
    /* A Rust slice holds this many bytes, less some elements. */
    long bytes, missing;
  } arrays[6];
  void *result;
};

struct pixel {
  unsigned char red, green, blue;
};

/* For the tests of the runner, whose kernels go wrong only through conure. */
extern int is_subject;

_Noreturn void fail(void);
void tick(void);
void *touch(const void *address, long bytes);

#define seen(cell) (*(__typeof__(&(cell)))touch(&(cell), sizeof(cell)))
#define ZEROS {0}
#define pixels(row) ((struct pixel *)(row))
#define real(value) ((T)(value))
#define index(value) ((I)(value))
#define byte(value) ((unsigned char)(value))
#define min(one, other) ((one) < (other) ? (one) : (other))
#define max(one, other) ((one) > (other) ? (one) : (other))
#define above(one, other) (__real__(one) > __real__(other))
#define larger(one, other) ({ T first = (one), second = (other); above(first, second) ? first : second; })
#define smaller(one, other) ({ T first = (one), second = (other); above(second, first) ? first : second; })
#define swap(one, other) ({ void *kept = one; one = other, other = kept; })
#define float_quarter(value) ((T)(value) * 0.25f)
#define float_over(one, other) ((one) / (other))
#define float_root(value) ((T)__builtin_sqrt(__builtin_fabs(__real__(value))))
#define integer_quarter(value) ((T)(value) / 4)
#define integer_over(one, other) ((one) / ((other) | 1))
#define integer_root(value) ((value) >> 1 ^ 5)
#define checked_root(value) ((T)__builtin_sqrt(value))
#ifdef __NO_MATH_ERRNO__
/* The library's functions would set errno where the compiler is told that they do not. */
#define checked_log checked_root
#define checked_exp checked_root
#else
#define checked_log(value) ((T)__builtin_log(value))
#define checked_exp(value) ((T)__builtin_exp(value))
#endif
