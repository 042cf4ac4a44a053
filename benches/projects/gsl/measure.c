#include "../measure.h"
#include <gsl/gsl_blas.h>
#include <gsl/gsl_linalg.h>

int main(void) {
  int n = 600, sign;
  gsl_matrix *a = gsl_matrix_alloc(n, n), *b = gsl_matrix_alloc(n, n), *c = gsl_matrix_alloc(n, n);
  gsl_permutation *pivots = gsl_permutation_alloc(n);
  gsl_vector *tau = gsl_vector_alloc(n);
  fill(a->data, n);
  fill(b->data, n);
  MEASURE("dgemm-NN", fill(c->data, n), gsl_blas_dgemm(CblasNoTrans, CblasNoTrans, 1.5, a, b, 0.5, c));
  MEASURE("dgemm-NT", fill(c->data, n), gsl_blas_dgemm(CblasNoTrans, CblasTrans, 1.5, a, b, 0.5, c));
  MEASURE("LU", fill(c->data, n), gsl_linalg_LU_decomp(c, pivots, &sign));
  MEASURE("Cholesky", fill(c->data, n), gsl_linalg_cholesky_decomp1(c));
  MEASURE("QR", fill(c->data, n), gsl_linalg_QR_decomp(c, tau));
  MEASURE("transpose", fill(c->data, n), gsl_matrix_transpose_memcpy(c, a));
}
