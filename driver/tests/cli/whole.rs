//! Functions that are one nest and a few last instructions, in programs without probes.

use crate::support::{CONURE, Workspace, text};

const KERNELS: &str = r#"
void transpose(int m, int n, float *a, float *b) {
  for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) b[j * m + i] = a[i * n + j];
}
int total(const int *sizes, short scale, int *a) {
  int m = sizes[0], n = sizes[1], sum = 0;
  for (int j = 0; j < n; j++) for (int i = 0; i < m; i++) sum += scale * a[i * n + j];
  return sum;
}
int exchanged(int m, int n, int *a, int *b) {
  int before = b[0], sum = 0;
  for (int j = 0; j < n; j++) for (int i = 0; i < m; i++) sum += b[i * n + j] = a[i * n + j] + b[i * n + j] / 2;
  b[0] = before + 1;
  return sum ^ b[n];
}
void counted(int m, int n, float *a, float *b) {
  b[0] += 1;
  for (int j = 0; j < n; j++) for (int i = 0; i < m; i++) b[i * n + j] += a[i * n + j];
}
"#;

/// Calls each often enough for a trial, from empty sizes to large ones, and on arrays that overlap.
const MAIN: &str = r#"
#include <stdio.h>
static float a[1 << 17], b[1 << 17];
static int c[1 << 17], d[1 << 17];
int main(void) {
  typeof(transpose) *volatile calls[] = {transpose, counted};
  typeof(total) *volatile add = total;
  typeof(exchanged) *volatile exchange = exchanged;
  for (volatile int i = 0; i < 1 << 17; i++) c[i] = a[i] = i % 13;
  for (volatile int size = 0; size < 300; size += 1 + size / 2) {
    long sum = 0;
    for (int round = 0; round < 200; round++) {
      calls[round % 2](size, size + 1, round % 50 < 2 ? b + 3 : a, b);
      sum += add((int[]){size + 1, size}, -3, c);
      sum += exchange(size, size + 1, round % 50 < 2 ? d + 3 : c, d) + d[0];
    }
    for (volatile int i = 0; i < 1 << 17; i++) sum += b[i] * (i % 5), b[i] = i % 3;
    printf("%ld\n", sum);
  }
}
"#;

fn listing(workspace: &Workspace, bitcode: &str) -> String {
    let flags = ["-O3", "-march=native", "-Xclang", "-disable-llvm-passes", "-S", bitcode, "-o", "-"];
    text(&workspace.succeed("clang-22", &flags).stdout)
}

/// Those of a function, but for the jumps, whose labels differ.
fn instructions<'a>(listing: &'a str, function: &str) -> Vec<&'a str> {
    let lines = listing.lines().skip_while(|line| !line.starts_with(&format!("{function}:")));
    let lines = lines.take_while(|line| !line.starts_with(".Lfunc_end"));
    lines.filter(|line| line.starts_with('\t') && !line.starts_with("\t.") && !line.contains(".L")).collect()
}

#[test]
fn calls_of_all_sizes_give_the_plain_results() {
    for front_end in [&[][..], &["-g"], &["-march=x86-64"][..usize::from(cfg!(target_arch = "x86_64"))]] {
        let workspace = Workspace::from_c(&format!("{KERNELS}{MAIN}"), front_end);
        let expected = workspace.expected();
        for dispatch in ["--dispatch=learning", "--dispatch=static"] {
            workspace.succeed(CONURE, &["opt", "--strict", dispatch, "input.bc", "-o", "conure.bc"]);
            workspace.link("conure.bc");
            assert_eq!(text(&workspace.succeed(workspace.path("program"), &[]).stdout), expected);
        }
    }
}

#[test]
fn the_fall_back_has_the_plain_compilers_instructions() {
    let workspace = Workspace::from_c(KERNELS, &[]);
    workspace.succeed("opt-22", &["-O3", "input.bc", "-o", "llvm.bc"]);
    workspace.succeed(CONURE, &["opt", "--strict", "input.bc", "-o", "conure.bc"]);
    let [plain, own] = ["llvm.bc", "conure.bc"].map(|bitcode| listing(&workspace, bitcode));
    for function in ["transpose", "total", "exchanged"] {
        let original = instructions(&plain, function);
        assert!(original.len() > 20);
        assert_eq!(instructions(&own, &format!("{function}.original")), original);
    }
    // It cannot start again after its first store.
    assert!(own.contains("counted.0.conure.loops:") && !own.contains("counted.original"));
}
