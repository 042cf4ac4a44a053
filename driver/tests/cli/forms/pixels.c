/* The forms of code for images and sound: counters that carry, tiny sizes, small tables, and division by a size. */
#include "harness.h"
#include <limits.h>

enum { N = 17, M = 20, P = 6 };
static volatile int n = N, m = M, p = P;
typedef unsigned char byte;

// expect ends_by_a_carry: depth 2, new 1, old 1
KERNEL void ends_by_a_carry(double *to, const double *from, int width, int height) {
  int x = 0, y = 0;
  do {
    to[x * height + y] = from[y * width + x] + x;
    if (++x >= width)
      x = 0, y++;
  } while (y < height);
}

// expect carries_first: depth 2, new 1, old 1
KERNEL int carries_first(double *to, const double *weights, int count, int width) {
  int x = 0, y = 0;
  for (int at = 0; at < count; at++, x++) {
    if (x == width)
      x = 0, y += 2;
    to[at] += weights[x] * y;
  }
  return 100 * y + x;
}

// expect three_digits: depth 3, new 1, old 1
KERNEL void three_digits(double *to, const double *from, long count, long columns, long rows) {
  for (long at = 0, x = 1, y = 0, z = 0, skipped = 0; at < count; at++) {
    to[at + skipped] = from[x] * from[y] + z;
    if (++x > columns) {
      x = 1, skipped += 2;
      if (++y == rows)
        y = 0, z++, skipped += 5;
    }
  }
}

// expect delay_line: depth 2, new 3, old 1
KERNEL int delay_line(float *sound, float *line, int count, int length, int at) {
  for (int i = 0; i < count; i++) {
    float old = line[at];
    line[at] = sound[i] + 0.5f * old;
    sound[i] += old;
    if (++at >= length)
      at = 0;
  }
  return at;
}

static int clamped(int at, int size) { return at < 0 ? 0 : at >= size ? size - 1 : at; }

/* LLVM peels the first three columns, which then look like the colours of a pixel. */
// expect blurred_twice: depth 2, new 1, old 0
KERNEL void blurred_twice(byte *to, byte *between, const byte *from, int rows, int columns, int pitch) {
  for (int y = 0; y < rows; y++)
    for (int x = 0; x < columns; x++) {
      int sum = 0;
      for (int d = -3; d <= 3; d++)
        sum += from[y * pitch + clamped(x + d, columns)];
      between[y * columns + x] = sum >> 3;
    }
  for (int y = 0; y < rows; y++)
    for (int x = 0; x < columns; x++)
      to[y * pitch + x] = between[y * columns + x] + between[clamped(y + 1, rows) * columns + x];
}

/* LLVM unrolls the passes, and each then leaves straight for the header of the next. */
// specialize grey_in_passes
KERNEL void grey_in_passes(int *to, const byte *from, int rows, int columns, int channels) {
  for (int pass = 0; pass < 3; pass++)
    for (unsigned y = 1; y < rows; y++)
      for (int x = 0; x < columns; x++)
        to[y * columns + x] = from[x * channels] + from[x * channels + 1] + from[x * channels + 2];
}

// specialize means_of_boxes
KERNEL void means_of_boxes(float *to, const float *from, int rows, int columns, int side) {
  for (int y = 0; y < rows; y++)
    for (int x = 0; x < columns; x++) {
      float sum = 0;
      for (int i = 0; i < side; i++)
        for (int j = 0; j < side; j++)
          sum += from[(y * side + i) * columns * side + x * side + j];
      to[y * columns + x] = sum / (side * side);
    }
}

// specialize sums_of_bins
KERNEL void sums_of_bins(int *to, const int *from, int rows, int columns, int high, int wide) {
  for (int y = 0; y < rows; y++)
    for (int x = 0; x < columns; x++) {
      int sum = 0;
      for (int i = 0; i < high; i++)
        for (int j = 0; j < wide; j++)
          sum += from[(y * high + i) * columns * wide + x * wide + j];
      to[y * columns + x] = sum;
    }
}

typedef struct { int width, height; } Size;
typedef struct { int x, y, width, height; } Rectangle;
typedef struct { int side; _Bool is_negated; } Square;

// expect transposed_by_size: depth 2, new 1, old 1
KERNEL void transposed_by_size(float *to, const float *from, Size size) {
  for (int y = 0; y < size.height; y++)
    for (int x = 0; x < size.width; x++)
      to[x * size.height + y] = from[y * size.width + x];
}

// expect columns_of_a_rectangle: depth 2, new 2, old 0
KERNEL void columns_of_a_rectangle(float *to, const float *from, Rectangle part, int pitch) {
  for (int x = part.x; x < part.x + part.width; x++) {
    float sum = 0;
    for (int y = part.y; y < part.y + part.height; y++)
      sum += from[y * pitch + x];
    to[x] = sum;
  }
}

// expect columns_of_a_square: depth 2, new 2, old 0
KERNEL void columns_of_a_square(float *to, const float *from, Square square) {
  float sign = square.is_negated ? -1 : 1;
  for (int x = 0; x < square.side; x++)
    for (int y = 0; y < square.side; y++)
      to[x] += sign * from[y * square.side + x];
}

/* Its last tiles are short. */
// expect tiles_of_unsigned_size: depth 4, new 2, old 0
KERNEL void tiles_of_unsigned_size(float *to, const float *from, unsigned long side, unsigned long high, unsigned long wide) {
  for (unsigned long top = 0; top < side; top += high)
    for (unsigned long left = 0; left < side; left += wide) {
      unsigned long rows = side - top < high ? side - top : high, columns = side - left < wide ? side - left : wide;
      for (unsigned long y = 0; y < rows; y++)
        for (unsigned long x = 0; x < columns; x++)
          to[(top + y) * side + left + x] += from[top + y] * from[left + x];
    }
}

// specialize mirrored
KERNEL int mirrored(byte *to, const byte *from, int rows, int columns, int channels) {
  int total = 0;
  for (int y = 0; y < rows; y++)
    for (int x = 0; x < columns; x++)
      for (int c = 0; c < channels; c++)
        total += to[(y * columns + x) * channels + c] = from[(y * columns + columns - 1 - x) * channels + c] + c;
  return total;
}

// specialize grey
KERNEL void grey(byte *to, const byte *from, long count, long channels) {
  for (long i = 0; i < count; i++)
    to[i] = (77 * from[i * channels] + 150 * from[i * channels + 1] + 29 * from[i * channels + 2]) >> 8;
}

// expect few_entries: depth 2, new 2, old 0
KERNEL void few_entries(float *restrict to, const float *restrict table, const int *restrict keys, int rows, int columns) {
  for (int i = 1; i < rows; i++)
    for (int j = 0; j < columns; j++)
      to[i * columns + j] += table[keys[i * columns + j] & 15] * to[(i - 1) * columns + j];
}

// expect entries_of_structs: depth 2, new 2, old 0
KERNEL void entries_of_structs(double *restrict to, const double *restrict last, const int *restrict keys, int rows, int columns) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) {
      long key = keys[i * columns + j] & 3;
      if (keys[i * columns + j] < 4)
        to[i * columns + j] = last[-2 * key] - last[-2 * key - 1] * to[i * columns + j];
    }
}

/* LLVM makes another nest for a divisor of -1. */
// expect divided: depth 2, new 11, old 0
KERNEL void divided(int *restrict to, short *restrict narrow, const int *restrict from, int rows, int columns, int by) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) {
      int at = i * columns + j, value = from[at] == INT_MIN && by == -1 ? 0 : from[at];
      to[at] = value / by ^ 3u * (value % by) ^ 5u * ((unsigned)from[at] / by) ^ 7u * ((unsigned)from[at] % by);
      narrow[at] = (unsigned short)narrow[at] / (unsigned short)(by | 1);
    }
}

static void divide_odd_values(void) {
  static const int odd[] = {1, -1, 2, 3, -7, 641, 65536, 1 << 30, INT_MAX, INT_MIN, INT_MIN + 1, -2};
  for (volatile int i = 0; i < 12; i++) {
    int *values = ints(N * M, -(1 << 30), 1 << 29);
    for (int at = 0; at < 36; at++)
      values[at] = (unsigned)odd[at / 3] + at % 3 - 1;
    divided(ints(N * M, 0, 1), (short *)bytes(2 * N * M), values, n, m, odd[i]);
  }
}

int timed_size(void) { return N + 1; }

void run(int size) {
  if (size != N)
    return;
  ends_by_a_carry(doubles(N * M), doubles(N * M), m, n);
  ends_by_a_carry(doubles(N), doubles(N), m - M, n);
  result(carries_first(doubles(N * M), doubles(M), n * m, m));
  result(carries_first(doubles(N * M), doubles(M), n * m - 3, m));
  three_digits(doubles(P * (N * (M + 2) + 5)), doubles(M + 1), p * n * m, m, n);
  three_digits(doubles(P * (N * (M + 2) + 5)), doubles(M + 1), p * n * m - m, m, n);
  for (volatile int start = 0; start < 30; start += 9)
    result(delay_line(floats(N * M), floats(30), n * m - start, m, start));
  for (volatile int tiny = 1; tiny <= 5; tiny++) {
    means_of_boxes(floats(N * M), floats(N * M * tiny * tiny), n, m, tiny);
    sums_of_bins(ints(N * M, 0, 1), ints(N * M * tiny * tiny, 0, 99), n, m, tiny, tiny);
    sums_of_bins(ints(N * M, 0, 1), ints(N * M * 2 * tiny, 0, 99), n, m, 2, tiny);
    result(mirrored(bytes(N * M * tiny), bytes(N * M * tiny), n, m, tiny));
    byte *pixels = bytes(N * M * (tiny + 2));
    grey(bytes(N * M), pixels, n * m, tiny + 2);
    grey_in_passes(ints(N * M, 0, 9), pixels, n, m, tiny + 2);
    grey(pixels + 5, pixels, n * m, tiny + 2);
  }
  float *image = floats(N * M);
  transposed_by_size(floats(N * M), image, (Size){m, n});
  transposed_by_size(image, image, (Size){m, n});
  columns_of_a_rectangle(floats(M), image, (Rectangle){3, 2, m - 3, n - 2}, m);
  columns_of_a_rectangle(floats(M) + 4, image + 5 * M + 4, (Rectangle){-4, -5, m, n}, m);
  for (volatile int is_negated = 0; is_negated < 2; is_negated++)
    columns_of_a_square(floats(N), floats(N * N), (Square){n, is_negated});
  tiles_of_unsigned_size(floats(N * N), floats(N), n, m - 15, m - 13);
  tiles_of_unsigned_size(floats(N * N), floats(N), n, m, n);
  blurred_twice(bytes(N * (M + 2)), bytes(N * M), bytes(N * (M + 2)), n, m, m + 2);
  few_entries(floats(N * M), floats(16), ints(N * M, 0, 99), n, m);
  entries_of_structs(doubles(N * M), doubles(8) + 7, ints(N * M, 0, 5), n, m);
  /* These tables hold only the entries that are used, and an unreadable page follows. */
  few_entries(floats(N * M), floats(7) - 3, ints(N * M, 3, 9), n, m);
  int *keys = ints(N * M, 1, 4);
  for (int at = 0; at < N * M; at++)
    keys[at] += 4 * (keys[at] == 3);
  entries_of_structs(doubles(N * M), doubles(4) + 5, keys, n, m);
  divide_odd_values();
}
