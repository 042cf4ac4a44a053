#include "nest.h"

typedef struct { f64 re, im; } Complex;
typedef struct { f32 x, y, z; } Point;
typedef struct { u8 r, g, b; } Pixel;

// box: 2*m*k, 2*k*n, 2*m*n
NEST(complex_product, f64 *left, f64 *right, f64 *result) {
  Complex *a = (Complex *)left, *b = (Complex *)right, *c = (Complex *)result;
  FOR(i, 0, m) FOR(j, 0, n) {
    Complex sum = {0, 0};
    FOR(l, 0, k) {
      Complex x = a[i * k + l], y = b[l * n + j];
      sum.re += x.re * y.re - x.im * y.im, sum.im += x.re * y.im + x.im * y.re;
    }
    c[i * n + j] = sum;
  }
}

// plane: 2*m*n, 2*m*n
NEST(complex_transpose, f64 *from, f64 *to) {
  Complex *a = (Complex *)from, *b = (Complex *)to;
  FOR(i, 0, m) FOR(j, 0, n) b[j * m + i] = (Complex){a[i * n + j].re, -a[i * n + j].im};
}

// plane: 3*m, 3*n, 3*m
NEST(attraction, f32 *targets, f32 *sources, f32 *forces) {
  Point *p = (Point *)targets, *q = (Point *)sources, *f = (Point *)forces;
  FOR(i, 0, m) {
    Point sum = {0, 0, 0};
    FOR(j, 0, n) {
      f32 x = q[j].x - p[i].x, y = q[j].y - p[i].y, z = q[j].z - p[i].z, weight = 1 / (1 + x * x + y * y + z * z);
      sum.x += weight * x, sum.y += weight * y, sum.z += weight * z;
    }
    f[i] = sum;
  }
}

// plane: 3*m*n, m*n
NEST(grey_by_columns, u8 *colours, u8 *grey) {
  Pixel *a = (Pixel *)colours;
  FOR(j, 0, n) FOR(i, 0, m) grey[i * n + j] = (77 * a[i * n + j].r + 150 * a[i * n + j].g + 29 * a[i * n + j].b) >> 8;
}

// plane: 4*m*n, 4*m*n
NEST(blur_four_channels, f32 *a, f32 *b) {
  FOR(i, 1, m - 1) FOR(j, 0, n) FOR(c, 0, 4) b[(i * n + j) * 4 + c] = a[((i - 1) * n + j) * 4 + c] + a[((i + 1) * n + j) * 4 + c];
}

// plane: 5*m*n, m*n
NEST(eliminate_five_fields, f64 *s, f64 *w) {
  FOR(i, 0, m) FOR(j, 1, n) FOR(c, 0, 5) s[(i * n + j) * 5 + c] = 1 - 0.25 * w[i * n + j] * s[(i * n + j - 1) * 5 + c];
}

// plane: 5*m*n, m*n
NEST(mix_five_fields, f64 *restrict s, f64 *restrict w) {
  FOR(i, 0, m) FOR(j, 0, n) {
    f64 *c = s + (i * n + j) * 5, ratio = 0.2 / w[i * n + j], sum = ratio * (c[3] + c[4]), difference = ratio * (c[3] - c[4]);
    c[3] = 0.3 * c[0] + sum, c[4] = 0.3 * c[1] + difference, c[0] = 1 + 0.1 * c[2], c[1] = ratio * c[2], c[2] = sum * ratio;
  }
}
