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

#[test]
fn products_of_narrow_integers_are_exact_at_their_extremes() {
    let source = |left: &str, right: &str| {
        format!(
            r#"#include <stdio.h>
enum {{ N = 101 }};
void kernel(int n, int zero, const {left} *a, const {right} *b, unsigned *c) {{
  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)
    c[i * n + j] += (unsigned)(a[i * n + k] - (sizeof *a == 1 ? zero : 0)) * b[k * n + j];
}}
int main(void) {{
  static {left} a[N * N];
  static {right} b[N * N];
  static unsigned c[N * N];
  static const int ends[] = {{-32768, 32767, -128, 127, -1, 0, 12345}}, zeros[] = {{0, -16384, 16384, 16385, -70000}};
  typeof(kernel) *volatile call = kernel;
  for (volatile int i = 0; i < N * N; i++) a[i] = ends[i % 7], b[i] = ends[i / 3 % 7];
  for (volatile int round = 0; round < 5; round++) {{
    unsigned long hash = 0;
    call(N, zeros[round], a, b, c);
    for (volatile int i = 0; i < N * N; i++) hash = 31 * hash + c[i];
    printf("%lu\n", hash);
  }}
}}"#
        )
    };
    let declined = if cfg!(target_arch = "x86_64") { 2 } else { 0 };
    for (left, right, declined) in [
        ("unsigned char", "signed char", declined),
        ("signed char", "short", declined),
        ("short", "short", 0),
        ("unsigned char", "unsigned short", 0),
    ] {
        let run = Workspace::from_c(&source(left, right), &[]).assert_right(&["--dispatch=static"]);
        assert_eq!(run.counts_in("kernel"), (5 - declined, declined), "{left} by {right}: {}", run.report);
    }
}
