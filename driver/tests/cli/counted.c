/* One function for each counter that the sample does not reach. */
#include <stdlib.h>
#include <string.h>
#define NEST for (long i = 0; i < n; i++) for (long j = 0; j < n; j++)
#define KERNEL(name) void name(long n, long m, double A[n][n], double B[n][n], double *x, int *index)
#define UNIQUE(name) void name(long n, long m, double A[restrict][n], double B[restrict][n], double *restrict x)

__attribute__((optnone, noinline)) KERNEL(function) { NEST A[i][j] = 0; }
KERNEL(is_volatile) { NEST *(volatile double *)x = A[i][j]; }
KERNEL(allocates) { NEST { double *row = __builtin_alloca(8 * n); row[j] = i; x[i] = row[index[j]]; } }
KERNEL(irreducible) {
  for (long i = 0; i < n; i++) {
    long j = 0;
    if (index[i]) goto second;
  first: A[i][j++] = 1;
  second: B[i][j++] = 2;
    if (j < m) goto first;
  }
}
KERNEL(trip_count) { for (long i = 0; i < n; i++) for (long j = 0; A[i][j] > 0; j++) A[i][j] = 0; }
UNIQUE(dependent_loop) {
  for (long i = 0; i < n; i++) {
    if (x[i] > 0) { B[i][0] = 1; if (x[i + 1] > 0) continue; B[i][1] = 2; }
    for (long j = 0; j < n; j++) A[i][j] += 1;
  }
}
KERNEL(dependent_check) { NEST { if (A[i][j] < 0) abort(); A[i][j] += 1; } }
void base(long n, double **list) { NEST { list = (double **)*list; list[1][j] += i; } }
KERNEL(unknown_extent) { NEST x[(long)A[i][j]] += A[i][j]; }
KERNEL(block_transfer) { for (long i = 0; i < n; i++) for (long j = 0; j < m; j++) memmove(x + j, x + i, 8 * n); }
void unsafe_invariant(long n, double A[restrict][n], double *restrict x, long *size) {
  for (long i = 0; i < n; i++) if (x[i] > 0) for (long j = 0; j < *size; j++) A[i][j] += 1;
}
KERNEL(infeasible) { for (long i = 0; i < n; i++) for (unsigned char j = 250; j != 100; j++) A[i][j] += 1; }
#define LOOP(c) for (long c = 0; c < n; c++)
KERNEL(empty) { NEST; }
KERNEL(flat_loop) { LOOP(t) { for (long i = 0; i < n * (n + 2); i++) x[i] += 1; NEST x[j * (n + 2) + i] *= 2; } }
KERNEL(limit) { LOOP(a) LOOP(b) LOOP(c) LOOP(d) LOOP(e) LOOP(f) LOOP(g) LOOP(h) LOOP(k) NEST x[a + b + c + d + e + f + g + h + k + i + j] += 1; }

UNIQUE(depth_4) { LOOP(a) LOOP(b) NEST A[i][j] = A[i][j] / 2 + B[a][b]; }
UNIQUE(depth_5) { LOOP(a) LOOP(b) LOOP(c) NEST A[i][j] = A[i][j] / 2 + B[a][b] * x[c]; }
UNIQUE(depth_6) { LOOP(a) LOOP(b) LOOP(c) LOOP(d) NEST A[i][j] = A[i][j] / 2 + B[a][b] * B[c][d]; }
void no_wrap(unsigned n, unsigned ld, float *restrict a) { for (unsigned i = 0; i < n; i++) for (unsigned j = 0; j < n; j++) a[j * ld + i] *= 2; }
KERNEL(dead_exit) { NEST { if (i + j >= m) abort(); A[j][i] += 1; } }
struct row { double *cells; long length; };
void rectangular(long n, struct row *rows) { for (long i = 0; i < n; i++) for (long j = 0; j < rows[i].length; j++) rows[i].cells[j] *= 2; }
struct line { long n; double *cells; };
void same_value(long n, struct line a, struct line b) {
  LOOP(t) { for (long i = 1; i < a.n; i++) b.cells[i] = a.cells[i - 1]; struct line c = a; a = b; b = c; }
}
UNIQUE(forwarded) { for (long i = 0; i < n; i++) { double scale = x[i] * m; for (long j = 0; j < n; j++) A[j][i] *= scale; } }
UNIQUE(mapped) {
  for (long i = 0; i < n; i++) {
    double sum = 0;
    for (long j = 0; j < n; j++) if (i != j) sum += A[j][i];
    if (i < m) x[i] = sum;
  }
}
UNIQUE(scratch_row) { for (long i = 0; i < n; i++) { LOOP(j) x[j] = A[i][j] * 2; LOOP(j) A[i][j] = x[n - 1 - j]; } }
UNIQUE(overwritten) { NEST A[i][j] = B[j][i] * 3; NEST A[i][j] = i; NEST x[j] = B[i][j] * 2; }
UNIQUE(redundant) { for (long i = 0; i < n; i++) { double old = x[i]; for (long j = 0; j < i; j++) x[j] += A[i][j]; x[i] = old; } }
UNIQUE(coalesced) { NEST if (j < m) { A[j][i] = x[i]; } NEST { if (j < i) B[j][i] = 1; else B[j][i] = 1; } }
UNIQUE(coalesced_late) { NEST { double early = x[i]; if (j < i) B[j][i] = early; else B[j][i] = x[i]; } }
struct view { char *cells; long step, pitch; };
void unit_stride(long n, struct view *v) { NEST *(double *)(v->cells + i * v->step + j * v->pitch) *= 2; }
void not_affine(long n, char **rows) { NEST *(double *)(rows[i] + 3 + 8 * j) += 1; }
int detached(long n, int A[n][n]) { int sum = 0; NEST sum += A[j][i]; return sum; }
void dot_products(long n, int A[restrict][n], int *restrict x, int *restrict y) { NEST y[i] += A[i][j] * x[j]; }
KERNEL(dense) { LOOP(k) LOOP(i) if (B[k][i] != 0) LOOP(j) A[i][j] += B[k][i] * B[k][j]; }
