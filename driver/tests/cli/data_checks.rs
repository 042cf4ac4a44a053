//! Checks on data, which the guard rules out by the range of the data.

use crate::support::{FORCED, Run, Workspace};

/// `calls` run a body, whose failed checks leave by `longjmp`. What it has stored until then is printed too.
fn run(body: &str, calls: &str) -> Run {
    let source = format!(
        r#"
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
static jmp_buf back;
static unsigned char in[90][400], out[40][40];
static float weights[400];
__attribute__((noinline, noreturn, cold)) void fail(void) {{ longjmp(back, 1); }}
static unsigned char to_byte(float value) {{
  if (!(value > -1 && value < 256)) fail();
  return value;
}}
static float clamp(float value) {{ return value < 0 ? 0 : value > 255 ? 255 : value; }}
__attribute__((noinline)) void kernel(int n, int k, float gain, const float *w, unsigned char (*o)[40], unsigned char (*a)[400]) {{
  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) {{ {body} }}
}}
__attribute__((noinline, optnone)) void call(int k, float gain, float last) {{
  for (int i = 0; i < 90 * 400; i++) in[i / 400][i % 400] = i == 7 * 400 + 9 ? 0 : 255 - i % 3, out[i % 40][i / 40 % 40] = 1;
  for (int i = 0; i < k; i++) weights[i] = i + 1 < k ? 0.3f - i % 4 * 0.1f : last;
  if (setjmp(back)) puts("failed"); else kernel(40, k, gain, weights, out, in);
  unsigned hash = 0;
  for (int i = 0; i < 1600; i++) hash = hash * 31 + out[i / 40][i % 40];
  printf("%u\n", hash);
}}
int main(void) {{ {calls}; }}"#
    );
    Workspace::from_c(&source, &[]).assert_right(FORCED)
}

fn check(body: &str, calls: &str, counts: (u64, u64), failures: usize) {
    let run = run(body, calls);
    assert_eq!((run.counts_in("kernel"), run.stdout.matches("failed").count()), (counts, failures), "{}", run.remarks);
}

#[test]
fn a_clamped_cast_needs_a_finite_factor() {
    let calls = "call(1, 1.5, 0), call(1, -3, 0), call(1, INFINITY, 0), call(1, -NAN, 0), call(1, 1e30, 0)";
    check("o[i][j] = to_byte(clamp(gain * a[i][j] - 9));", calls, (2, 3), 2);
}

#[test]
fn a_divisor_must_not_be_tiny() {
    check("o[i][j] = to_byte(clamp(a[i][j] / gain));", "call(1, 1.5, 0), call(1, -0.01, 0), call(1, 0, 0)", (2, 1), 1);
}

#[test]
fn a_table_of_weights_is_scanned() {
    let body = "float sum = 0; for (int d = 0; d < k; d++) sum += w[d] * a[i + d][j]; o[i][j] = to_byte(clamp(sum));";
    check(body, "call(5, 0, 0.5), call(5, 0, -0.5), call(5, 0, -INFINITY), call(5, 0, NAN)", (2, 2), 2);
}

#[test]
fn a_sum_of_bytes_fits_while_it_is_short() {
    let sum = "int sum = 0; for (int d = 0; d < k; d++) sum += a[i][j + d];";
    check(
        &format!("{sum} if (sum > 32767) fail(); o[i][j] = sum >> 7;"),
        "call(128, 0, 0), call(130, 0, 0)",
        (1, 1),
        1,
    );
    check(&format!("{sum} if (sum / k > 255) fail(); o[i][j] = sum / k;"), "call(3, 0, 0), call(300, 0, 0)", (2, 0), 0);
    check(&format!("{sum} if (sum / (k - 1) > 300) fail(); o[i][j] = sum;"), "call(9, 0, 0), call(3, 0, 0)", (1, 1), 1);
}

#[test]
fn a_checked_sum_of_products_fits_while_it_is_short() {
    for (ty, longest) in [("int", 128), ("unsigned", 257)] {
        let body = format!(
            "{ty} sum = 0;
             for (int d = 0; d < k; d++) if (__builtin_add_overflow(sum, ({ty})(a[i][d] * a[j][d] << 8), &sum)) fail();
             o[i][j] = sum >> 20;"
        );
        check(&body, &format!("call({longest}, 0, 0), call({longest} + 5, 0, 0)"), (1, 1), 1);
    }
}

#[test]
fn a_check_that_data_can_fail_stays() {
    for body in [
        "o[i][j] = to_byte(gain * a[i][j]);",
        "o[i][j] = to_byte(clamp(gain * a[i][j] / a[j][i]));",
        "if (a[i][j] + a[j][i] < 254) fail(); o[i][j] = a[i][j];",
        "o[i][j] = to_byte(clamp(w[i * 9 + j]) + 1);",
    ] {
        let remarks = run(body, "call(1, 0, 0), call(400, 2, NAN)").remarks;
        assert!(
            remarks.contains("kernel: nest of depth 2: left alone: a check that leaves the loop depends on data"),
            "{remarks}"
        );
    }
}
