#include "../measure.h"

typedef void Gemm(char *, char *, int *, int *, int *, double *, double *, int *, double *, int *, double *, double *,
                  int *, long, long);
typedef void Triangular(char *, char *, char *, char *, int *, int *, double *, double *, int *, double *, int *, long,
                        long, long, long);
Gemm dgemm_, zgemm_;
Triangular dtrsm_, dtrmm_;
void dsyrk_(char *, char *, int *, int *, double *, double *, int *, double *, double *, int *, long, long);
void dgemv_(char *, int *, int *, double *, double *, int *, double *, int *, double *, double *, int *, long);

enum { N = 1000 };
static double a[N * N], b[N * N], c[N * N];

int main(void) {
  int n = N, half = N / 2, step = 1;
  double alpha[] = {1.5, 0.5}, beta[] = {0.5, 0.25};
  fill(a, n);
  fill(b, n);
  MEASURE("dgemm-NN", fill(c, n), dgemm_("N", "N", &n, &n, &n, alpha, a, &n, b, &n, beta, c, &n, 1, 1));
  MEASURE("dgemm-TN", fill(c, n), dgemm_("T", "N", &n, &n, &n, alpha, a, &n, b, &n, beta, c, &n, 1, 1));
  MEASURE("zgemm", fill(c, n), zgemm_("N", "N", &half, &half, &half, alpha, a, &half, b, &half, beta, c, &half, 1, 1));
  MEASURE("dsyrk", fill(c, n), dsyrk_("L", "N", &n, &n, alpha, a, &n, beta, c, &n, 1, 1));
  MEASURE("dtrmm", fill(c, n), dtrmm_("L", "U", "N", "N", &n, &n, alpha, a, &n, c, &n, 1, 1, 1, 1));
  MEASURE("dtrsm", fill(c, n), dtrsm_("L", "L", "N", "N", &n, &n, alpha, a, &n, c, &n, 1, 1, 1, 1));
  MEASURE("dgemv-N", fill(c, 32), dgemv_("N", &n, &n, alpha, a, &n, b, &step, beta, c, &step, 1));
  MEASURE("dgemv-T", fill(c, 32), dgemv_("T", &n, &n, alpha, a, &n, b, &step, beta, c, &step, 1));
}
