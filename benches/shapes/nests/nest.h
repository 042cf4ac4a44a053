// A nest is a function of three sizes and up to four arrays. The comment before it names its family of shapes, and gives the
// elements of each array. `ROWS : LENGTH` is a table of pointers to rows.

#include <math.h>
#include <stdint.h>

#define NEST(name, ...) __attribute__((noinline, aligned(64))) void name(int m, int n, int k, __VA_ARGS__)
#define FOR(counter, first, end) for (int counter = first; counter < end; counter++)
#define MIN(x, y) ((x) < (y) ? (x) : (y))
#define MAX(x, y) ((x) > (y) ? (x) : (y))

typedef double f64;
typedef float f32;
typedef int64_t i64;
typedef int32_t i32;
typedef int16_t i16;
typedef int8_t i8;
typedef uint8_t u8;
