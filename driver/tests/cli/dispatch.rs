//! Which of a nest's versions a program runs, at which sizes.

use crate::support::{Run, Workspace};

const COLUMNS: &str = "for (long j = 0; j < n; j++) for (long i = 0; i < m; i++)";
const STATIC: &str = "--dispatch=static";

/// Runs `kernel(m, n, flag, a, b, c)` with this body, once for each text of arguments.
fn run(body: &str, calls: &[&str], flags: &[&str]) -> Run {
    let calls: String = calls.iter().map(|arguments| format!("call({arguments}), show();\n")).collect();
    let source = format!(
        r#"#include <stdio.h>
enum {{ CELLS = 1 << 18 }};
static double a[CELLS], b[CELLS], c[CELLS];
void kernel(long m, long n, int flag, double *a, double *b, double *c) {{
{body}
}}
static typeof(kernel) *volatile call = kernel;
static void show(void) {{
  double sum = 0;
  for (volatile int i = 0; i < CELLS; i += 7) sum += (a[i] + 2 * b[i] + 3 * c[i]) * (i % 5 + 1);
  printf("%a\n", sum);
}}
int main(void) {{
  for (volatile int i = 0; i < CELLS; i++) a[i] = i % 7 / 9., b[i] = i % 5 / 7.;
  {calls}
}}"#
    );
    Workspace::from_c(&source, &["-fopenmp-simd"]).assert_right(flags)
}

#[test]
fn tiny_sizes_run_the_original_and_large_ones_new_loops() {
    let body = format!("{COLUMNS} c[i * n + j] += a[i * n + j];");
    for flags in [&[][..], &[STATIC]] {
        assert_eq!(run(&body, &["2, 2, 0, a, b, c", "3, 4, 0, a, b, c"], flags).counts_in("kernel"), (0, 2));
        assert_eq!(run(&body, &["500, 500, 0, a, b, c"], flags).counts_in("kernel"), (1, 0));
    }
}

#[test]
fn a_rotating_dispatch_takes_turns_whatever_the_sizes() {
    let body = "for (long i = 0; i < m; i++) for (long j = 0; j < n; j++) for (long k = 0; k < flag; k++)
                  c[i * n + j] += a[i * flag + k] * b[k * n + j];";
    let calls = [["2, 3, 2, a, b, c"; 12], ["70, 50, 30, a, b, c"; 12]].concat();
    let (new, old) = run(body, &calls, &["--dispatch=rotating"]).counts_in("kernel");
    assert!(new + old == 24 && [6, 8, 12].contains(&old), "{new} and {old}");
}

#[test]
fn a_learning_dispatch_reports_its_choice_and_a_static_one_has_none_to_make() {
    let (body, calls) = (format!("{COLUMNS} c[i * n + j] += a[i * n + j];"), ["300, 400, 0, a, b, c"; 5]);
    let report = run(&body, &calls, &[]).report;
    assert!(report.contains("near size") && report.contains("version 1 took"), "{report}");
    assert!(!run(&body, &calls, &[STATIC]).report.contains("near size"));
}

#[test]
fn a_nest_whose_guard_fails_leaves_its_neighbour_alone() {
    let body = format!("{COLUMNS} c[i * n + j] += 1;\n{COLUMNS} a[i * n + j] += b[i * n + j];");
    assert_eq!(run(&body, &["500, 512, 0, a, a + 1, c"], &[STATIC]).counts_in("kernel"), (1, 1));
}

#[test]
fn nests_that_cannot_be_parted_do_not_hold_the_others_together() {
    let product = |to: &str, from: &str, rows: &str, columns: &str| {
        format!(
            "for (long i = 0; i < {rows}; i++) {{ double sum = 0;
               for (long j = 0; j < {columns}; j++) sum += a[i * {columns} + j] * {from}[j];
               {to}[i] = sum; }}\n"
        )
    };
    // LLVM leads the last product's loop straight out of the one before it.
    let body = [product("b", "c", "n", "n"), product("c", "b", "m", "n"), product("b", "c", "n", "m")].concat();
    let run = run(&body, &["400, 400, 0, a, b, c"], &[STATIC]);
    assert!(run.remarks.contains("kernel#1: nest of depth 2: optimized"), "{}", run.remarks);
}

#[test]
fn a_nest_that_divides_its_counter_is_parted_from_the_next() {
    let body = format!(
        "for (long h = 0; h < n; h++) for (long j = 0; j < m; j++) c[j * n + h] += a[h / flag * m + j];
         {COLUMNS} a[i * n + j] += b[i * n + j];"
    );
    let run = run(&body, &["400, 400, 2, a, b, b"], &[STATIC]);
    assert!(run.remarks.contains("kernel#1: nest of depth 2: optimized"), "{}", run.remarks);
}

#[test]
fn sizes_whose_scratch_is_too_large_go_to_the_version_in_strips() {
    let body = "for (long i = 0; i < m; i++) { double least = 1e9;
        for (long j = 0; j < n; j++) { double sum = 0;
          for (long k = 0; k < flag; k++) sum += a[i * flag + k] * b[j * flag + k];
          least = sum < least ? sum : least; }
        c[i] = least; }";
    // On both sides of 8 MiB of sums.
    let calls = [900, 1000, 1030, 1060, 1200].map(|size| format!("{size}, {size}, 40, a, b, c"));
    let run = run(body, &calls.each_ref().map(String::as_str), &[STATIC]);
    assert!(run.counts.contains(&("kernel#0".into(), 5, 0)), "{}", run.report);
}

#[test]
fn products_with_a_further_loop_of_rows_or_of_terms_are_packed() {
    let loops = "for (long i = 0; i < n; i++) for (long h = 0; h < flag; h++) for (long t = 0; t < m; t++)
        for (long j = 0; j < n; j++)";
    for update in [
        "c[i * n + j] += a[(h * m + t) * n + i] * b[(h * m + t) * n + j];",
        "c[(h * m + t) * n + j] += a[(h * m + t) * n + i] * b[i * n + j];",
    ] {
        let run = run(&format!("{loops} {update}"), &["131, 131, 3, a, b, c"], &["--process-unprofitable"]);
        assert!(run.remarks.contains("packed"), "{}", run.remarks);
        assert_eq!(run.counts_in("kernel"), (1, 0));
    }
}

#[test]
fn both_sides_of_a_flag_are_served() {
    let body = format!("{COLUMNS} if (flag) c[i * n + j] += a[i * n + j]; else b[i * n + j] *= a[i * n + j];");
    let run = run(&body, &["400, 400, 0, a, b, c", "400, 400, 1, a, b, c"], &[STATIC]);
    assert_eq!(run.counts_in("kernel"), (2, 0), "{}", run.remarks);
}

#[test]
fn hints_for_vectors_leave_the_planner_free() {
    for hint in ["omp simd", "clang loop vectorize(assume_safety)", "clang loop vectorize_width(2) interleave_count(2)"]
    {
        let inner = "for (long i = 0; i < m; i++) c[i * n + j] += a[i * n + j];";
        let run =
            run(&format!("for (long j = 0; j < n; j++)\n#pragma {hint}\n{inner}"), &["500, 500, 0, a, b, c"], &[]);
        assert!(run.remarks.contains("interchanged") && run.counts_in("kernel") == (1, 0), "{hint}: {}", run.remarks);
    }
}
