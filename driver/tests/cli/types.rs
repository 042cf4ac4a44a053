//! Types that vectors and arrays lay out differently, in each kind of buffer and vector that conure creates.

use crate::support::{FORCED, Workspace};

/// `T` is the type under test, and `SHRINK` brings a product back into the range of `unsigned`.
const PROGRAM: &str = r#"#include <stdio.h>
enum { N = 45 };
#define KERNEL __attribute__((noinline)) void
#define EACH(i) for (int i = 0; i < n; i++)
KERNEL operands(int n, const unsigned *a, const unsigned *b, unsigned *c) {
  EACH(i) EACH(j) EACH(k) c[i * n + j] += (unsigned)SHRINK((T)a[i * n + k] * (T)b[k * n + j]);
}
KERNEL scalars(int n, const unsigned *a, const unsigned *b, unsigned *c) {
  EACH(i) EACH(j) {
    T sum = 0;
    EACH(k) sum += (T)a[i * n + k] * (T)b[k * n + j];
    c[i * n + j] = (unsigned)SHRINK(sum);
  }
}
KERNEL elements(int n, const T *a, T *c) {
  EACH(i) EACH(j) EACH(k) c[i * n + j] += a[i * n + k] * a[k * n + j];
}
static unsigned a[N * N], b[N * N], c[N * N];
static T wide[2][N * N];
int main(void) {
  volatile int n = N;
  for (volatile int at = 0; at < N * N; at++) a[at] = at * 77 % 1013, b[at] = at * 31 % 509, wide[0][at] = (T)a[at];
  for (volatile int kernel = 0; kernel < 3; kernel++) {
    if (kernel == 0) operands(n, a, b, c);
    if (kernel == 1) scalars(n, a, b, c);
    if (kernel == 2) elements(n, wide[0], wide[1]);
    unsigned hash = 0;
    for (volatile int at = 0; at < N * N; at++) hash = hash * 31 + c[at] + (unsigned)wide[1][at];
    printf("%u\n", hash);
  }
}"#;

fn check(ty: &str, shrink: &str) {
    let workspace = Workspace::from_c(PROGRAM, &["-std=c23", &format!("-DT={ty}"), &format!("-DSHRINK(x)={shrink}")]);
    workspace.assert_right(&[]);
    let run = workspace.assert_right(FORCED);
    for kernel in ["operands", "scalars", "elements"] {
        assert_eq!(run.counts_in(kernel), (1, 0), "{kernel} of {ty}:\n{}", run.remarks);
    }
}

#[test]
fn integers_narrower_than_their_storage() {
    for bits in [1, 7, 24, 33, 48] {
        check(&format!("unsigned _BitInt({bits})"), &format!("((x) >> {})", (bits / 2).min(3)));
    }
}

#[test]
fn integers_wider_than_a_register() {
    for bits in [65, 128] {
        check(&format!("unsigned _BitInt({bits})"), "((x) * (x) * (x) * (x) >> 40)");
    }
}

#[test]
fn long_doubles() {
    check("long double", "((x) / 3)");
}
