//! New code does no more work, and takes no more code or memory, than the bounds allow.

use crate::support::{CONURE, FORCED, Workspace, text};

fn remarks(workspace: &Workspace, flags: &[&str]) -> String {
    let always = ["opt", "-O3", "--strict", "--remarks", "input.bc", "-o", "conure.bc"];
    text(&workspace.succeed(CONURE, &[&always, flags].concat()).stderr)
}

#[track_caller]
fn assert_unblocked_if_allowed(workspace: &Workspace) {
    let [whole, in_blocks] = [&[][..], &["--disable=unblocking"]].map(|flags| remarks(workspace, flags));
    assert!(whole.contains("depth 6: optimized: unblocked, tiled, packed"), "{whole}");
    assert!(in_blocks.contains("depth 6: ") && !in_blocks.contains("unblocked"), "{in_blocks}");
}

#[test]
fn a_product_that_is_blocked_by_hand_is_planned_afresh_or_keeps_its_loops() {
    let source = "void multiply(int n, const float *a, const float *b, float *c) {
  for (int i0 = 0; i0 < n; i0 += 32)
    for (int k0 = 0; k0 < n; k0 += 32)
      for (int j0 = 0; j0 < n; j0 += 32)
        for (int i = i0; i < i0 + 32 && i < n; i++)
          for (int k = k0; k < k0 + 32 && k < n; k++)
            for (int j = j0; j < j0 + 32 && j < n; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}";
    assert_unblocked_if_allowed(&Workspace::from_c(source, &["-march=x86-64-v3"]));
}

#[test]
fn so_is_one_that_steps_through_its_blocks_in_rust() {
    let source = "pub fn multiply(n: usize, a: &[f64], b: &[f64], c: &mut [f64]) {
    for i0 in (0..n).step_by(64) { for k0 in (0..n).step_by(64) { for j0 in (0..n).step_by(64) {
        for i in i0..n.min(i0 + 64) { for k in k0..n.min(k0 + 64) { for j in j0..n.min(j0 + 64) {
            c[i * n + j] += a[i * n + k] * b[k * n + j];
        } } }
    } } }
}";
    let workspace = Workspace::new();
    std::fs::write(workspace.path("blocked.rs"), source).unwrap();
    let command = "blocked.rs --crate-type=lib -Copt-level=3 -Ctarget-cpu=x86-64-v3 -Cpanic=abort -Ccodegen-units=1 \
                   -Cno-prepopulate-passes --emit=llvm-bc -o input.bc";
    workspace.succeed("rustc", &command.split_whitespace().collect::<Vec<_>>());
    assert_unblocked_if_allowed(&workspace);
}

#[test]
fn structs_of_small_fields_stay_within_the_bound_on_code() {
    let source = "typedef struct { T r, g, b; } Pixel;
void mix(int rows, int cols, int depth, const T *weight, const Pixel *in, Pixel *out) {
  for (int i = 0; i < rows; i++)
    for (int k = 0; k < depth; k++)
      for (int j = 0; j < cols; j++) {
        out[i * cols + j].r += weight[i * depth + k] * in[k * cols + j].r;
        out[i * cols + j].g += weight[i * depth + k] * in[k * cols + j].g;
        out[i * cols + j].b += weight[i * depth + k] * in[k * cols + j].b;
      }
}";
    for (ty, target) in [("char", "x86-64"), ("char", "x86-64-v3"), ("short", "x86-64-v3"), ("char", "x86-64-v4")] {
        let workspace = Workspace::from_c(source, &[&format!("-DT={ty}"), &format!("-march={target}")]);
        for flags in [&[][..], &["--process-unprofitable"]] {
            let remarks = remarks(&workspace, flags);
            assert!(flags.is_empty() || remarks.contains("optimized"), "{remarks}");
            workspace.succeed("clang-22", &["-O3", "-Xclang", "-disable-llvm-passes", "-c", "conure.bc"]);
            let bytes = std::fs::metadata(workspace.path("conure.o")).unwrap().len();
            assert!(bytes < 64 << 10, "{bytes} bytes for {ty} on {target} with {flags:?}: {remarks}");
        }
    }
}

/// Each query gets a scratch row with an element per point.
const NEAREST: &str = r#"#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) void nearest(int queries, int points, int dims, int stride, const double *query,
                                       const double *point, int *found) {
  for (int i = 0; i < queries; i++) {
    double best = 1e300;
    int which = 0;
    for (int j = 0; j < points; j++) {
      double square = 0;
      for (int k = 0; k < dims; k++) {
        double d = query[i * dims + k] - point[j * stride + k];
        square += d * d;
      }
      if (square < best) best = square, which = j;
    }
    found[i] = which;
  }
}
int main(void) {
  volatile int queries = QUERIES, points = POINTS, dims = DIMS, stride = STRIDE;
  int *found = malloc(queries * sizeof *found);
  double *query = malloc(8 * queries * dims), *point = malloc(8 * (points * stride + dims));
  for (int at = 0; at < queries * dims; at++) query[at] = rand() / 2e9;
  for (int at = 0; at < points * stride + dims; at++) point[at] = rand() / 2e9;
  nearest(queries, points, dims, stride, query, point, found);
  long sum = 0;
  for (int at = 0; at < queries; at++) sum += found[at];
  printf("%ld\n", sum);
}"#;

#[test]
fn scratch_memory_stays_within_8_mib_or_the_data() {
    // A strip of 64 queries needs 512 bytes per point.
    for ([queries, points, dims, stride], fits) in [
        ([3000, 3000, 4, 4], true),
        ([24, 30_000, 4, 4], false),
        ([24, 30_000, 80, 80], true),
        // Points that overlap are less data.
        ([24, 30_000, 80, 1], false),
    ] {
        let sizes = [("QUERIES", queries), ("POINTS", points), ("DIMS", dims), ("STRIDE", stride)];
        let defines = sizes.map(|(name, value)| format!("-D{name}={value}"));
        let run = Workspace::from_c(NEAREST, &defines.each_ref().map(String::as_str)).assert_right(&FORCED[..1]);
        assert!(
            run.counts.contains(&("nearest#0".into(), fits.into(), (!fits).into())),
            "at {sizes:?}: {}",
            run.report
        );
        assert_eq!(run.report.contains("scratch memory stays within its bound"), !fits, "{}", run.report);
    }
}
