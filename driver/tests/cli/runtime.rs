//! What the new code does at run time beside computing: its guard, its memory, its threads and `errno`.

use crate::support::{CONURE, FORCED, Workspace, text};

const PRODUCT: &str = r#"
#include <stdio.h>
#include <stdlib.h>
static double a[64 * 64], b[64 * 64], c[64 * 64];
__attribute__((noinline)) void product(int n, double C[n][n], double A[n][n], double B[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) C[i][j] += A[i][k] * B[k][j] / 64;
}
static void report(int n, void *out) {
  for (volatile int i = 0; i < 64 * 64; i++) a[i] = i % 7 / 9., b[i] = i % 5 / 7., c[i] = i % 3;
  product(n, out, (void *)a, (void *)b);
  for (volatile int i = 0; i < 64 * 64; i += 37) printf("%a %a\n", a[i], c[i]);
}
"#;

#[test]
fn small_sizes_and_overlaps_take_the_fall_back() {
    let workspace =
        Workspace::from_c(&format!("{PRODUCT} int main(void) {{ report(61, c); report(3, c); report(61, a); }}"), &[]);
    assert_eq!(workspace.assert_right(&[]).counts_in("product"), (1, 2));
    assert_eq!(workspace.assert_right(FORCED).counts_in("product"), (2, 1));
}

#[test]
fn loops_that_would_mostly_idle_are_not_generated() {
    let source = r#"
#include <stdio.h>
static double c[300][300];
__attribute__((noinline)) void crossing(int n, int m, int p, double c[][300]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      for (int k = 0; k < p; k++) c[j][(k > 1 ? k : 1) - 1] -= 9, c[i][j] = 3;
}
int main(void) {
  static volatile int n = 30;
  crossing(n, n + 1, n + 2, c);
  printf("%a %a\n", c[3][7], c[30][2]);
}"#;
    let run = Workspace::from_c(source, &["-fno-unroll-loops"]).assert_right(&["--process-unprofitable"]);
    assert!(run.counts_in("crossing") == (0, 0) && run.remarks.contains("loop iterations to run"), "{}", run.remarks);
}

#[test]
fn the_original_runs_if_allocation_fails() {
    let main = "#include <errno.h>\n#include <sys/resource.h>\n\
        int main(void) {
          struct rlimit old;
          getrlimit(RLIMIT_AS, &old), report(3, c);
          setrlimit(RLIMIT_AS, &(struct rlimit){0, old.rlim_max}), errno = 0, report(61, c);
          setrlimit(RLIMIT_AS, &old), report(61, c);
          return errno;
        }";
    let run = Workspace::from_c(&format!("{PRODUCT}{main}"), &[]).assert_right(&[]);
    assert!(run.counts_in("product") == (1, 2) && run.report.contains("scratch memory"), "{}", run.report);
}

#[test]
fn new_code_in_a_signal_handler_does_not_enter_the_allocator() {
    let main = "#include <signal.h>\n#include <unistd.h>\n\
        static volatile int in_handler, n = 61; void *__libc_malloc(size_t);
        void *malloc(size_t size) { if (in_handler) _exit(1); return __libc_malloc(size); }
        static void handle(int signal) { in_handler = 1; product(n, (void *)c, (void *)a, (void *)b); in_handler = 0; }
        int main(void) { signal(SIGUSR1, handle); raise(SIGUSR1); report(61, c); }";
    let run = Workspace::from_c(&format!("{PRODUCT}{main}"), &["-fno-builtin-malloc"]).assert_right(&[]);
    assert!(run.remarks.contains("packed") && run.counts_in("product") == (2, 0), "{}", run.remarks);
}

#[test]
fn threads_and_debug_information_go_together() {
    let workspace = Workspace::from_c(&format!("{PRODUCT} int main(void) {{ report(61, c); }}"), &["-g"]);
    let run = workspace.assert_right(&["--parallel", STATIC]);
    assert!(run.remarks.contains("threaded") && run.counts_in("product") == (1, 0), "{}", run.remarks);
    let listing = text(&workspace.succeed("opt-22", &["-S", "conure.bc"]).stdout);
    let has_line = |role: &str, instruction: &str| {
        let named = listing.split("\ndefine ").filter(|function| function.lines().next().unwrap().contains(role));
        named.flat_map(str::lines).any(|line| line.contains(instruction) && line.contains("!dbg"))
    };
    assert!(has_line(".worker", "call void @shared") && has_line("@shared", "fmul"));
}

/// The learning dispatch would start without threads.
const STATIC: &str = "--dispatch=static";

/// A recurrence that runs as a doacross loop, and whose values fade into denormals.
const SWEEP: &str = r#"
#include <stdio.h>
#include <string.h>
enum { ROWS = 700, COLUMNS = 3000 };
static double a[ROWS][COLUMNS];
__attribute__((noinline)) void sweep(int n, int m, double a[][COLUMNS]) {
  for (int i = 1; i < n; i++)
    for (int j = 1; j < m; j++) a[i][j] = a[i - 1][j] * .25 + a[i][j - 1] * .25;
}
static void report(void) {
  static volatile int n = ROWS, m = COLUMNS;
  unsigned long hash = 0, bits;
  for (volatile int i = 0; i < n; i++) a[i][0] = 1;
  sweep(n, m, a);
  for (volatile int i = 0; i < n * m; i++) memcpy(&bits, &a[i / m][i % m], 8), hash = hash * 31 + bits;
  printf("%lx\n", hash), fflush(stdout);
}
"#;

#[test]
fn a_pipeline_is_right_on_any_number_of_threads() {
    let workspace = Workspace::from_c(&format!("{SWEEP} int main(void) {{ report(); report(); }}"), &[]);
    for threads in ["--threads=1", "--threads=2", "--threads=7"] {
        let run = workspace.assert_right(&["--parallel", STATIC, threads]);
        assert!(run.remarks.contains("threaded") && run.counts_in("sweep") == (2, 0), "{}", run.remarks);
    }
}

#[test]
fn tiles_are_cut_to_suit_any_number_of_threads() {
    let source = r#"
#include <stdio.h>
static double b[150 * 700], l[150 * 150];
__attribute__((noinline)) void triangular(int m, int n, double B[m][n], double L[m][m]) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++)
      for (int k = i + 1; k < m; k++) B[i][j] += L[k][i] * B[k][j];
}
int main(void) {
  for (volatile int n = 5; n <= 700; n += 139) {
    for (volatile int i = 0; i < 150 * 700; i++) b[i] = i % 7 / 9., l[i % (150 * 150)] = i % 5 / 70.;
    triangular(149 + n % 2, n, (void *)b, (void *)l);
    double sum = 0;
    for (volatile int i = 0; i < 150 * 700; i++) sum += b[i] * (i % 13 + 1);
    printf("%a\n", sum);
  }
}"#;
    let workspace = Workspace::from_c(source, &[]);
    for threads in ["--threads=1", "--threads=2", "--threads=3", "--threads=16"] {
        let run = workspace.assert_right(&["--parallel", "--process-unprofitable", threads]);
        assert!(run.remarks.contains("packed") && run.remarks.contains("threaded"), "{}", run.remarks);
        assert_eq!(run.counts_in("triangular"), (6, 0));
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn threads_take_the_floating_point_mode_of_the_caller() {
    let main = "int main(void) { report(); __builtin_ia32_ldmxcsr(0x9fc0); report(); __builtin_ia32_ldmxcsr(0x1f80); report(); }";
    let run = Workspace::from_c(&format!("{SWEEP}{main}"), &[]).assert_right(&["--parallel", STATIC, "--threads=2"]);
    let hashes: Vec<&str> = run.stdout.lines().collect();
    assert!(hashes[0] != hashes[1] && hashes[0] == hashes[2] && run.counts_in("sweep") == (3, 0), "{hashes:?}");
}

#[test]
fn a_forked_child_does_not_wait_for_the_threads_of_its_parent() {
    let main = "#include <unistd.h>\n#include <sys/wait.h>\n\
        int main(void) { int status; report(); if (!fork()) alarm(20), report(), _exit(0); wait(&status); return !!status; }";
    let run = Workspace::from_c(&format!("{SWEEP}{main}"), &[]).assert_right(&["--parallel", STATIC, "--threads=2"]);
    assert!(run.remarks.contains("threaded") && run.stdout.lines().count() == 2, "{}", run.remarks);
}

#[test]
fn a_programs_stubs_of_openmp_are_not_asked() {
    let main = "#include <stdlib.h>\n\
        int omp_get_thread_num(void) { abort(); } int omp_get_max_threads(void) { abort(); } int omp_in_parallel(void) { abort(); }
        int main(void) { report(); }";
    let run = Workspace::from_c(&format!("{SWEEP}{main}"), &[]).assert_right(&["--parallel", STATIC]);
    assert!(run.remarks.contains("threaded") && run.counts_in("sweep") == (1, 0), "{}", run.remarks);
}

#[test]
fn a_program_with_openmp_decides_the_size_of_the_team() {
    let main = r#"#include <omp.h>
static int threads(void) {
  char line[200];
  int count = 0;
  for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);) sscanf(line, "Threads: %d", &count);
  return count;
}
int main(void) { omp_set_num_threads(5); for (int call = 0; call < 30; call++) report(); return threads() != 5; }"#;
    let workspace = Workspace::from_c(&format!("{SWEEP}{main}"), &[]);
    workspace.succeed(CONURE, &["opt", "--strict", "--parallel", "input.bc", "-o", "new.bc"]);
    workspace.succeed("clang-22", &["-fopenmp", "new.bc", "-o", "program"]);
    workspace.succeed(workspace.path("program"), &[]);
}

#[test]
fn a_library_with_threads_can_be_unloaded() {
    let workspace = Workspace::from_c(&format!("{SWEEP} void run(void) {{ report(); }}"), &["-fPIC"]);
    let host = r#"#include <dlfcn.h>
#include <unistd.h>
int main(void) {
  for (int round = 0; round < 3; round++) {
    void *library = dlopen("./library.so", RTLD_NOW);
    ((void (*)(void))dlsym(library, "run"))();
    dlclose(library), usleep(20000);
  }
}"#;
    std::fs::write(workspace.path("host.c"), host).unwrap();
    let flags = ["opt", "--strict", "--remarks", "--parallel", STATIC, "--threads=3", "input.bc", "-o", "new.bc"];
    assert!(text(&workspace.succeed(CONURE, &flags).stderr).contains("threaded"));
    workspace.succeed("clang-22", &["host.c", "-o", "host"]);
    let [old, new] = ["input.bc", "new.bc"].map(|bitcode| {
        workspace.succeed("clang-22", &["-shared", "-fPIC", bitcode, "-o", "library.so"]);
        text(&workspace.succeed(workspace.path("host"), &[]).stdout)
    });
    assert_eq!((new.lines().count(), &new), (3, &old));
}

#[test]
fn only_lanes_that_run_set_errno() {
    let source = r#"
#include <errno.h>
#include <math.h>
#include <stdio.h>
static double a[40][40];
__attribute__((noinline)) void roots(int n, double a[][40]) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) a[i][j] = sqrt(a[i][j] - 1);
}
int main(void) {
  for (volatile int negative = 0; negative < 2; negative++) {
    for (volatile int i = 0; i < 1600; i++) a[i / 40][i % 40] = 2 + i;
    a[33][34] = negative ? 0 : 5;
    errno = 0;
    roots(35 + negative, a);
    printf("%d %a\n", errno == EDOM, a[34][34]);
  }
}"#;
    let workspace = Workspace::from_c(source, &[]);
    // Dealt out in turn, the negative cell falls to the second thread.
    let threaded = ["--parallel", "--threads=2", "--thread-schedule=static", "--process-unprofitable"];
    for (flags, action) in [(FORCED, "vectorized"), (&threaded, "threaded")] {
        let run = workspace.assert_right(flags);
        assert!(run.remarks.contains(action) && run.counts_in("roots") == (2, 0), "{}", run.remarks);
        assert_eq!(run.stdout.lines().map(|line| &line[..1]).collect::<String>(), "01");
    }
}

#[test]
fn a_guard_does_not_reach_into_a_nest_that_is_bypassed() {
    let source = r#"
#include <stdio.h>
static double a[4096];
static int digits[] = {1, 2, 1, 3};
__attribute__((noinline)) void shifted(int n, int count, int *digits, double *a) {
  int offset = 0, weight = 1, k = 0;
  do offset += digits[k] * weight, weight *= digits[k]; while (++k != count);
  int start = offset * n;
  if (start == n) return;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[start + j * 32 + i] += i - j;
}
int main(void) {
  for (volatile int count = 1; count < 5; count++) shifted(9 + count, count, digits, a);
  for (volatile int i = 0; i < 4096; i += 7) printf("%a\n", a[i]);
}"#;
    let run = Workspace::from_c(source, &[]).assert_right(FORCED);
    // Four calls of the first nest, and three of the second.
    assert_eq!(run.counts_in("shifted"), (7, 0), "{}", run.remarks);
}

#[test]
fn each_nest_that_a_flag_may_choose_gets_new_code() {
    let source = r#"
#include <stdio.h>
static double a[64 * 64], b[64 * 64], c[64 * 64];
#define NEST for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)
__attribute__((noinline)) void products(int n, int kind, double C[n][n], double A[n][n], double B[n][n]) {
  if (kind == 'N') NEST C[i][j] += A[i][k] * B[k][j];
  else if (kind == 'T') NEST C[i][j] += A[k][i] * B[k][j];
  else NEST C[i][j] += A[i][k] * B[j][k];
}
__attribute__((noinline)) void deflate(int n, double A[n][n], double *x) {
  for (int i = 0; i < n; i++) {
    double t = x[i];
    if (t > 0)
      for (int j = 0; j < n; j++) x[j] -= t * A[i][j];
  }
}
int main(void) {
  for (volatile int i = 0; i < 64 * 64; i++) a[i] = i % 7 / 9., b[i] = i % 5 / 7.;
  for (volatile int i = 0; i < 3; i++) products(61, "NTC"[i], (void *)c, (void *)a, (void *)b);
  for (volatile int i = 0; i < 64 * 64; i += 37) printf("%a\n", c[i]);
}"#;
    let run = Workspace::from_c(source, &[]).assert_right(&[]);
    assert_eq!(run.counts_in("products"), (3, 0), "{}", run.remarks);
    assert_eq!(run.remarks.matches("pruned, as it skips whole rows").count(), 1, "{}", run.remarks);
}

#[test]
fn a_pure_call_without_arguments_is_an_invariant() {
    let source = r#"
#include <ctype.h>
#include <stdio.h>
static char text[] = "Some Words In Title Case";
__attribute__((noinline)) int letters(const char *text) {
  int count = 0;
  while (*text && !isspace(*text)) text++, count++;
  return count;
}
int main(void) { printf("%d\n", letters(text)); }"#;
    assert_eq!(Workspace::from_c(source, &[]).assert_right(FORCED).stdout, "4\n");
}
