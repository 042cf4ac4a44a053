/* Times loops.c beside OpenBLAS at each size on the command line, and checks that the two agree. */
#include <cblas.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { RUNS = 7 };
enum routine { GEMM, SYRK, TRMM, LU, CHOLESKY, ROUTINES };

static const char *const names[] = {"gemm", "syrk", "trmm", "lu", "cholesky"};
static const double flops_per_cube[] = {2, 1, 1, 2.0 / 3, 1.0 / 3};

void gemm(int, void *, void *, void *), syrk(int, void *, void *), trmm(int, void *, void *);
void lu(int, void *), cholesky(int, void *);
void dgetrf_(int *, int *, double *, int *, int *, int *), dpotrf_(const char *, int *, double *, int *, int *);

static void with_loops(enum routine routine, int n, double *out, double *a, double *b) {
  if (routine == GEMM) gemm(n, out, a, b);
  if (routine == SYRK) syrk(n, out, a);
  if (routine == TRMM) trmm(n, out, a);
  if (routine == LU) lu(n, out);
  if (routine == CHOLESKY) cholesky(n, out);
}

static void with_library(enum routine routine, int n, double *out, double *a, double *b) {
  int pivots[n], info;
  if (routine == GEMM) cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, b, n, 1, out, n);
  if (routine == SYRK) cblas_dsyrk(CblasRowMajor, CblasLower, CblasNoTrans, n, n, 1, a, n, 1, out, n);
  if (routine == TRMM) cblas_dtrmm(CblasRowMajor, CblasLeft, CblasLower, CblasTrans, CblasUnit, n, n, 1, a, n, out, n);
  if (routine == LU) dgetrf_(&n, &n, out, &n, pivots, &info);
  if (routine == CHOLESKY) dpotrf_("U", &n, out, &n, &info);
}

/* Symmetric and diagonally dominant, so that both factorizations exist and LAPACK swaps no rows. */
static double *matrix(long n) {
  double *cells = malloc(n * n * sizeof *cells);
  for (long i = 0; i < n; i++)
    for (long j = 0; j <= i; j++) cells[i * n + j] = cells[j * n + i] = drand48() + (i == j ? n : 0);
  return cells;
}

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + t.tv_nsec * 1e-9;
}

/* LAPACK's matrices are column-major, so its factors of a symmetric matrix come out transposed. */
static int agree(enum routine routine, long n, const double *ours, const double *theirs) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      double expected = routine == LU ? theirs[j * n + i] : theirs[i * n + j];
      if (!(fabs(ours[i * n + j] - expected) <= 1e-9 * (1 + fabs(expected)))) return 0;
    }
  return 1;
}

static int compare(enum routine routine, long n) {
  double *start = matrix(n), *a = matrix(n), *b = matrix(n), *out[] = {matrix(n), matrix(n)};
  double best[] = {INFINITY, INFINITY};
  for (int run = 0; run < 2 * RUNS; run++) {
    memcpy(out[run % 2], start, n * n * sizeof *start);
    double begun = now();
    (run % 2 ? with_library : with_loops)(routine, n, out[run % 2], a, b);
    best[run % 2] = fmin(best[run % 2], now() - begun);
  }
  double work = flops_per_cube[routine] * n * n * n / 1e9;
  int is_right = agree(routine, n, out[0], out[1]);
  printf("%-10s%6ld%10.1f%10.1f%7.0f%%%s\n", names[routine], n, work / best[0], work / best[1],
         100 * best[1] / best[0], is_right ? "" : "  WRONG RESULT");
  free(start), free(a), free(b), free(out[0]), free(out[1]);
  return is_right;
}

int main(int argc, char **argv) {
  int all_right = 1;
  openblas_set_num_threads(1);
  printf("GFLOP/s on one thread, best of %d; OpenBLAS runs its %s kernels\n", RUNS, openblas_get_corename());
  printf("%-10s%6s%10s%10s%8s\n", "", "n", "conure", "OpenBLAS", "share");
  for (enum routine routine = 0; routine < ROUTINES; routine++)
    for (int arg = 1; arg < argc; arg++) all_right &= compare(routine, atoi(argv[arg]));
  return !all_right;
}
