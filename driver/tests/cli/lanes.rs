//! What goes into the lanes and rows of a register tile beside plain updates: tests of the data, sums, and whole problems.

use crate::support::{CONURE, Run, Workspace, text};
use std::fs;

const PRELUDE: &str = r#"#include <stdio.h>
#include <stdlib.h>
#define KERNEL __attribute__((noinline))
static unsigned state = 1;
static unsigned draw(void) { return (state = state * 1664525 + 1013904223) >> 8; }
static void *bytes(long count) {
  unsigned char *cells = malloc(count);
  for (volatile long at = 0; at < count; at++) cells[at] = draw();
  return cells;
}
/* So many in a hundred are zero. */
static double *numbers(long count, int zeros) {
  double *cells = malloc(8 * count);
  for (volatile long at = 0; at < count; at++) cells[at] = draw() % 100 < zeros ? 0 : (draw() % 1000 + 1) / 16384.0;
  return cells;
}
static void show(const void *cells, long count) {
  unsigned hash = 0;
  for (volatile long at = 0; at < count; at++) hash = hash * 31 + ((const unsigned char *)cells)[at];
  printf("%x\n", hash);
}
"#;

fn workspace(source: &str) -> Workspace {
    Workspace::from_c(&format!("{PRELUDE}{source}"), &["-march=x86-64-v3", "-ffp-contract=off"])
}

fn assert_new_code_is_right(workspace: &Workspace, flags: &[&str]) -> Run {
    let run = workspace.assert_right(flags);
    assert!(run.counts_in("kernel").0 > 0, "no new code ran: {}{}", run.remarks, run.report);
    run
}

fn new_ir(workspace: &Workspace) -> String {
    text(&workspace.succeed("llvm-dis-22", &["conure.bc", "-o", "-"]).stdout)
}

#[test]
fn a_solve_skips_the_same_zeros_in_jammed_rows() {
    // Most sides compute a zero, whose update would turn the infinity into a NaN.
    let workspace = workspace(
        "KERNEL void kernel(long n, long sides, double b[][n], const double l[][n]) {
           for (long side = 0; side < sides; side++)
             for (long k = 0; k < n; k++)
               if (b[side][k] != 0)
                 for (long i = k + 1; i < n; i++) b[side][i] -= b[side][k] * l[k][i];
         }
         int main(void) {
           for (volatile int zeros = 0; zeros <= 100; zeros += 25) {
             long n = 301, sides = 67;
             double *b = numbers(n * sides, zeros), *l = numbers(n * n, 60);
             for (volatile long side = 0; side < sides; side++) b[side * n] = 1, b[side * n + 1] = side % 3 ? l[1] = 0.5 : 1;
             l[n + n / 2] = __builtin_inf();
             kernel(n, sides, (void *)b, (void *)l);
             show(b, 8 * n * sides);
           }
         }",
    );
    assert_new_code_is_right(&workspace, &["--process-unprofitable"]);
    let run = assert_new_code_is_right(&workspace, &[]);
    assert!(run.remarks.contains("unrolled and jammed"), "{}", run.remarks);
    assert!(run.report.contains("skips an inner loop"), "sparse sides are the original's: {}", run.report);
}

#[test]
fn rotations_of_neighbouring_rows_pass_a_row_on() {
    let workspace = workspace(
        "KERNEL void kernel(long n, long m, double z[][m], const double *sine) {
           for (long i = 0; i < n - 1; i++)
             if (sine[i] != 0)
               for (long j = 0; j < m; j++) {
                 double kept = z[i][j];
                 z[i][j] = kept + sine[i] * z[i + 1][j];
                 z[i + 1][j] -= sine[i] * kept;
               }
         }
         int main(void) {
           for (volatile int zeros = 0; zeros <= 30; zeros += 10) {
             long n = 50 + zeros / 10, m = 37 + zeros;
             double *z = numbers(n * m, 0);
             kernel(n, m, (void *)z, numbers(n, zeros));
             show(z, 8 * n * m);
           }
         }",
    );
    for tile in ["--register-tile=2x1", "--register-tile=3x2", "--register-tile=4x1"] {
        let run = assert_new_code_is_right(&workspace, &["--process-unprofitable", tile]);
        assert!(run.remarks.contains("unrolled and jammed"), "{}", run.remarks);
    }
}

#[test]
fn sums_of_narrow_terms_are_exact_at_their_extremes() {
    for (ty, term, instruction) in [
        ("signed char", "x[k] * w[i][k]", "pmadd.wd"),
        ("short", "x[k] * w[i][k]", "pmadd.wd"),
        ("unsigned short", "(unsigned)x[k] * w[i][k]", "llvm.vector.reduce.add"),
        ("unsigned char", "abs(x[k] - w[i][k])", "psad.bw"),
    ] {
        let workspace = workspace(&format!(
            "typedef {ty} T;
             KERNEL void kernel(long n, long m, unsigned *restrict out, const T *x, const T w[][m]) {{
               for (long i = 0; i < n; i++) {{
                 unsigned sum = 0;
                 for (long k = 0; k < m; k++) sum += {term};
                 out[i] = sum;
               }}
             }}
             int main(void) {{
               for (volatile long m = 1; m < 300; m += 31) {{
                 long n = 23;
                 T *x = bytes(m * sizeof(T)), *w = bytes(n * m * sizeof(T));
                 for (volatile long k = 0; k < m / 2; k++) x[k] = w[k] = 1 << (8 * sizeof(T) - 1), w[m + k] = -1;
                 unsigned *out = bytes(4 * n);
                 kernel(n, m, out, x, (void *)w);
                 show(out, 4 * n);
               }}
             }}"
        ));
        assert_new_code_is_right(&workspace, &["--process-unprofitable"]);
        assert!(new_ir(&workspace).contains(instruction), "{ty}: {term}");
    }
}

/// Each problem has two steps, which share scratch memory, and reads its own row many times.
const BATCH: &str = "
    KERNEL void kernel(long count, long length, long order, double out[][order], const double in[][length], double *restrict lags) {
      for (long at = 0; at < count; at++) {
        for (long lag = 0; lag < order; lag++) {
          double sum = 0;
          for (long i = 0; i < length - lag; i++) sum += in[at][i] * in[at][i + lag];
          lags[lag] = sum;
        }
        for (long i = 0; i < order; i++) {
          double rest = lags[i];
          for (long k = 0; k < i; k++) rest -= out[at][k] * lags[i - k];
          out[at][i] = rest / (1 + lags[0]);
        }
      }
    }
    int main(void) {
      static const long sizes[][3] = {{1, 5, 3}, {33, 9, 1}, {70, 3, 6}, {4001, 14, 7}};
      for (volatile int call = 0; call < 4; call++) {
        long count = sizes[call][0], length = sizes[call][1], order = sizes[call][2];
        double *out = numbers(count * order, 0), *lags = numbers(order, 0);
        kernel(count, length, order, (void *)out, (void *)numbers(count * length, 0), lags);
        show(out, 8 * count * order), show(lags, 8 * order);
      }
    }";

#[test]
fn small_problems_run_side_by_side() {
    let workspace = workspace(BATCH);
    for flags in [&[][..], &["--process-unprofitable"], &["--process-unprofitable", "--parallel"]] {
        let run = workspace.assert_right(&[flags, &["--print=plan"]].concat());
        let batch = run.counts.iter().find(|(name, ..)| name == "kernel#1");
        assert!(batch.is_some_and(|&(_, new, _)| new > 0), "{flags:?}: {}{}", run.remarks, run.report);
        assert!(run.remarks.contains("_each[i1, i0]"), "the problems are interleaved: {}", run.remarks);
    }
}

#[test]
fn the_plans_of_a_batch_replay_and_none_is_added_to_those_stored() {
    let workspace = workspace(BATCH);
    let optimize = |flag: &str, output| {
        text(&workspace.succeed(CONURE, &["opt", "--strict", "--remarks", flag, "input.bc", "-o", output]).stderr)
    };
    let remarks = optimize("--save-plans=all.plans", "saved.bc");
    assert_eq!(optimize("--plans=all.plans", "again.bc"), remarks);
    assert!(fs::read(workspace.path("again.bc")).unwrap() == fs::read(workspace.path("saved.bc")).unwrap());

    let all = fs::read_to_string(workspace.path("all.plans")).unwrap();
    let entries: Vec<&str> = all.split("\nnest kernel ").collect();
    let [header, _batch, other] = entries[..] else { panic!("{all}") };
    fs::write(workspace.path("one.plans"), format!("{header}\nnest kernel {other}")).unwrap();
    assert_eq!(optimize("--plans=one.plans", "one.bc").matches("kernel#").count(), 1);
}

/// The program needs no C library, and runs under an emulator.
#[test]
fn sums_of_byte_products_use_the_dot_products_of_aarch64() {
    // Sums along rows, and a packed product.
    let along_rows =
        "for (long i = 0; i < m; i++) { int sum = 0; for (long k = 0; k < n; k++) sum += X * W; y[i] = sum; }";
    let packed =
        "for (long i = 0; i < m; i++) for (long k = 0; k < n; k++) for (long j = 0; j < m; j++) y[i * m + j] += X * W;";
    let kernels = [(along_rows, "x[k]", "w[i * n + k]", "1"), (packed, "x[i * n + k]", "w[k * m + j]", "m")];
    let types = [("signed char", "sdot"), ("unsigned char", "udot")];
    for ((kernel, x, w, columns), (ty, instruction)) in kernels.into_iter().flat_map(|it| types.map(|ty| (it, ty))) {
        let source = format!(
            r#"typedef {ty} T;
            #define X {x}
            #define W {w}
            __attribute__((noinline)) void kernel(long m, long n, const T *x, const T *w, int *y) {{ {kernel} }}
            static T cells[1 << 16];
            static int y[37 * 37];
            static _Alignas(64) char pages[1 << 23];
            void *mmap(void *at, long bytes, int access, int kind, int file, long offset) {{ return pages; }}
            int munmap(void *at, long bytes) {{ return 0; }}
            void *memset(void *to, int byte, unsigned long count) {{
              while (count--) ((volatile char *)to)[count] = byte;
              return to;
            }}
            void _start(void) {{
              for (volatile unsigned at = 0, state = 1; at < sizeof cells; at++) cells[at] = (state = state * 1664525 + 1013904223) >> 24;
              register long status __asm__("x0");
              long wrong = 0;
              for (volatile long n = 1; n < 900; n += 1 + n / 3) {{
                long m = 1 + n % 37;
                const T *x = cells, *w = cells + n;
                kernel(m, n, x, w, y);
                for (volatile long i = 0; i < m; i++)
                  for (volatile long j = 0; j < {columns}; j++) {{
                    for (volatile long k = 0; k < n; k++) y[i * {columns} + j] -= X * W;
                    wrong |= y[i * {columns} + j] != 0;
                  }}
              }}
              status = wrong;
              __asm__ volatile("mov x8, 93; svc 0" : : "r"(status));
            }}"#
        );
        let workspace = Workspace::new();
        fs::write(workspace.path("program.c"), source).unwrap();
        let target = ["--target=aarch64-linux-gnu", "-mcpu=neoverse-n1", "-O3", "-Xclang", "-disable-llvm-passes"];
        workspace.succeed("clang-22", &[&target[..], &["-emit-llvm", "-c", "program.c", "-o", "input.bc"]].concat());
        workspace.succeed(CONURE, &["opt", "--strict", "--process-unprofitable", "input.bc", "-o", "conure.bc"]);
        let listing =
            text(&workspace.succeed("clang-22", &[&target[..], &["-S", "conure.bc", "-o", "-"]].concat()).stdout);
        let new_loops = listing.split_once("conure.loops:").unwrap().1;
        assert!(new_ir(&workspace).contains(&format!("neon.{instruction}")) && new_loops.contains(instruction));
        let link = ["-nostdlib", "-static", "-fuse-ld=lld-22", "conure.bc", "-o", "program"];
        workspace.succeed("clang-22", &[&target[..], &link].concat());
        workspace.succeed("qemu-aarch64", &["./program"]);
    }
}
