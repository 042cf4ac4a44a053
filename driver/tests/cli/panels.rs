//! Factorizations that sum down each column and then update it, in the forms that people write.

use crate::support::Workspace;

/// Gram and Schmidt's method. `AT` lays out a matrix, `Q` may be `A` itself, and a step's rows start at `FIRST`.
const FACTORIZATION: &str = r#"
#include <stdio.h>
enum { MOST = 150 };
static double q[MOST * MOST], r[MOST * MOST], a[MOST * MOST];
__attribute__((noinline)) void factorize(long m, long n, double *OTHER, double *R, double *A) {
  for (long k = 0; k < n; k++) {
    double squares = 1;
    for (long i = 0; i < m; i++) squares += A[AT(i, k)] * A[AT(i, k)];
    for (long i = FIRST; i < m; i++) Q[AT(i, k)] = A[AT(i, k)] / squares;
    for (long j = k + 1; j < n; j++) {
      double sum = 0;
      for (long i = FIRST; i < m; i++) sum += Q[AT(i, k)] * A[AT(i, j)];
      R[k * n + j] = sum;
      for (long i = FIRST; i < m; i++) A[AT(i, j)] -= sum * Q[AT(i, k)];
    }
  }
}
int main(void) {
  static volatile long sizes[][2] = {{150, 131}, {97, 96}, {70, 65}, {40, 33}, {35, 5}};
  for (volatile int at = 0; at < 5; at++) {
    for (volatile int i = 0; i < MOST * MOST; i++) a[i] = i % 17 / 9. - i % 11, q[i] = r[i] = i % 3;
    factorize(sizes[at][0], sizes[at][1], q, r, a);
    double sum = 0;
    for (volatile int i = 0; i < MOST * MOST; i++) sum += (a[i] + 2 * q[i] + 3 * r[i]) * (i % 13 + 1);
    printf("%a\n", sum);
  }
}"#;

#[test]
fn each_form_runs_in_panels_of_a_copy() {
    for layout in ["-DAT(i,j)=(i)*n+(j)", "-DAT(i,j)=(j)*m+(i)"] {
        for [vectors, first] in [["-DQ=OTHER", "-DFIRST=0"], ["-DQ=A", "-DFIRST=0"], ["-DQ=OTHER", "-DFIRST=k"]] {
            let workspace = Workspace::from_c(FACTORIZATION, &[layout, vectors, first]);
            for threads in [&[][..], &["--parallel", "--threads=3"]] {
                let run = workspace.assert_right(&[&["--process-unprofitable", "--print=plan"], threads].concat());
                let has = |words| run.remarks.contains(words);
                assert!(has("run C {") && has("peel S") && has("doacross") != threads.is_empty(), "{}", run.remarks);
                assert_eq!(run.counts_in("factorize"), (5, 0), "for {layout} {vectors} {first}");
            }
        }
    }
}
