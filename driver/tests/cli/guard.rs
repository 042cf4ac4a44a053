//! The guard does nothing that the original would not: it loads, divides and computes only what that gets to.

use crate::support::{FORCED, Workspace};

/// Nests over the tables `a`, `b` and `c`, whose rows `AT` checks. Each must get new code.
const NESTS: &[&str] = &[
    "FOR(i, n) FOR(j, m) FOR(k, m) AT(c, i, j) += AT(a, i, k) * AT(b, k, j);",
    "DOWN(i, n) FOR(j, m) DOWN(k, m) AT(c, i, j) += AT(a, i, k) * AT(b, k, j);",
    "FOR(j, m) FOR(i, n) AT(c, i, j) = AT(a, j, i) + AT(b, n - 1 - i, j);",
    "FOR(i, n) { FOR(j, i) AT(c, i, j) += AT(a, j, i); AT(c, i, i) = AT(a, i, i); }",
    "FOR(k, n) for (long i = k + 1; i < n; i++) FOR(j, m) AT(c, i, j) -= AT(c, k, j) ^ AT(a, i, k);",
    "FOR(i, n) FOR(k, m / 2) FOR(j, m) AT(c, i, j) += AT(a, i + k, j) * AT(b, k, 0);",
    "FOR(t, m) { FOR(i, n) FOR(j, m) AT(c, i, j) += AT(a, i, j); FOR(i, n) FOR(j, m) AT(b, i + 1, j) ^= AT(c, i, j); }",
    "FOR(i, n) FOR(j, m) AT(c, i + 1, j + 1) = a->cells[j] & 1 ? AT(c, i, j) + 1 : AT(c, i, j + 1) ^ AT(c, i + 1, j);",
    "FOR(j, m) FOR(i, n) c[i].cells[j] = a[i].cells[j] + a[i + m].cells[j];",
];

/// Each entry of a table has a page of its own. A traced run finds those that the original reads, and the others are
/// then made unreadable. In most trials one row is too short.
const TABLES: &str = r#"
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
enum { ROWS = 24, PAGE = 1 << 16 };
typedef struct { unsigned *cells; unsigned long length; char rest[PAGE - 16]; } Row;
typedef void Nest(Row *a, Row *b, Row *c, long n, long m);
static jmp_buf failed;
static Row *rows;
static unsigned cells[3 * ROWS][ROWS];
static char is_read[3 * ROWS];
__attribute__((noreturn, noinline)) static void fail(void) { longjmp(failed, 1); }
#define FOR(i, n) for (long i = 0; i < (n); i++)
#define DOWN(i, n) for (long i = (n) - 1; i >= 0; i--)
static inline unsigned *at(Row *row, unsigned long j) {
  if (j >= row->length) fail();
  return row->cells + j;
}
#define AT(table, i, j) (*at(&table[i], j))
KERNELS
__attribute__((noinline, optnone)) static Row *traced(Row *row) { return is_read[row - rows] = 1, row; }
#undef AT
#define AT(table, i, j) (*at(traced(&table[i]), j))
TRACED
__attribute__((noinline, optnone)) static void run(Nest *nest, long n, long m) {
  FOR(i, 3 * ROWS) FOR(j, ROWS) cells[i][j] = i * 37 + j * j;
  unsigned hash = setjmp(failed);
  if (!hash) nest(rows, rows + ROWS, rows + 2 * ROWS, n, m);
  FOR(i, 3 * ROWS) FOR(j, ROWS) hash = hash * 31 + cells[i][j];
  printf("%u\n", hash);
}
__attribute__((noinline, optnone)) int main(void) {
  Nest *nests[][2] = {PAIRS};
  rows = mmap(0, 3 * ROWS * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  unsigned long seed = 1;
#define RANDOM(count) ((seed = seed * 6364136223846793005 + 1442695040888963407) >> 33) % (count)
  FOR(nest, sizeof nests / sizeof *nests) FOR(trial, 200) {
    long n = RANDOM(11), m = RANDOM(11);
    mprotect(rows, 3 * ROWS * PAGE, PROT_READ | PROT_WRITE);
    FOR(i, 3 * ROWS) rows[i].cells = cells[i], rows[i].length = ROWS, is_read[i] = 0;
    if (trial % 8 == 1) { long table = RANDOM(3), length = RANDOM(11); FOR(i, ROWS) rows[table * ROWS + i].length = length; }
    else if (trial % 4) { long row = RANDOM(3) * ROWS; row += RANDOM(11); rows[row].length = RANDOM(11); }
    run(nests[nest][0], n, m);
    FOR(i, 3 * ROWS) if (!is_read[i]) mprotect(rows + i, PAGE, PROT_NONE);
    run(nests[nest][1], n, m);
  }
}"#;

#[test]
fn the_guard_reads_only_the_entries_of_tables_that_the_original_does() {
    let functions = |name: &str, attributes: &str, spell: &dyn Fn(&str) -> String| -> String {
        let function = |(number, nest): (usize, &&str)| {
            format!(
                "__attribute__(({attributes})) void {name}{number}(Row *a, Row *b, Row *c, long n, long m) {{ {} }}\n",
                spell(nest)
            )
        };
        NESTS.iter().enumerate().map(function).collect()
    };
    let trace_unchecked = |nest: &str| {
        let spellings = [("c[i].", "c + i"), ("a[i].", "a + i"), ("a[i + m].", "a + i + m"), ("a->", "a")];
        spellings.iter().fold(nest.to_owned(), |nest, (plain, row)| nest.replace(plain, &format!("traced({row})->")))
    };
    let pairs: String = (0..NESTS.len()).map(|number| format!("{{traced{number}, kernel{number}}},")).collect();
    let source = TABLES
        .replace("KERNELS", &functions("kernel", "noinline", &str::to_owned))
        .replace("TRACED", &functions("traced", "noinline, optnone", &trace_unchecked))
        .replace("PAIRS", &pairs);
    let run = Workspace::from_c(&source, &[]).assert_right(FORCED);
    for (number, nest) in NESTS.iter().enumerate() {
        let (new, old) = run.counts_in(&format!("kernel{number}"));
        assert!(new > 0 && old > 0, "{nest}: {new} and {old} runs\n{}", run.remarks);
    }
}

#[test]
fn the_guard_does_not_divide_by_or_index_with_what_the_nest_overwrites() {
    let source = r#"
#include <stdio.h>
enum { N = 40 };
static int a[N][N], cells[N][N], *rows[N], apart = 1, sizes[2] = {N, N};
#define BOTH(i, j, n, m) for (int j = 0; j < m; j++) for (int i = 0; i < n; i++)
__attribute__((noinline)) void behind_rows(int n, int **count, int *step) {
  BOTH(i, j, n, n) count[i][j] += 2;
  int last = n / *step;
  BOTH(i, j, last, n) a[i][j] += count[i][j];
}
__attribute__((noinline)) void in_time(int n, int (*count)[N], int *step) {
  for (int t = 0; t < n; t++) {
    BOTH(i, j, n, n) count[i][j] |= 2;
    int last = n / *step;
    BOTH(i, j, last, n) a[i][j] += count[i][j];
  }
}
__attribute__((noinline)) void look_up(int n, int (*label)[N], int *which, const int *size) {
  for (int t = 0; t < n; t++) {
    BOTH(i, j, n, n) label[i][j] = (i + j) & 1;
    int last = size[*which];
    BOTH(i, j, last, n) a[i][j] += label[i][j];
  }
}
int main(void) {
  volatile int n = N;
  for (volatile int i = 0; i < N; i++) rows[i] = cells[i];
  for (volatile int overlaps = 0; overlaps < 2; overlaps++) {
    int *cell = overlaps ? &cells[3][5] : &apart;
    cells[3][5] = 0, behind_rows(n, rows, cell);
    cells[3][5] = 0, in_time(n, cells, cell);
    cells[3][5] = 1 << 30, look_up(n, cells, cell, sizes);
    printf("%d %d\n", a[0][1], a[N - 1][2]);
  }
}"#;
    let run = Workspace::from_c(source, &[]).assert_right(FORCED);
    for function in ["behind_rows", "in_time", "look_up"] {
        assert_eq!(run.counts_in(function), (1, 1), "{function}: {}", run.remarks);
    }
}

#[test]
fn a_table_is_not_read_past_where_a_write_ends_the_loop() {
    let source = r#"
#include <stdio.h>
#include <sys/mman.h>
enum { PAGE = 1 << 16 };
static long cells[8][8];
__attribute__((noinline)) void fill(long **rows, long *first, long n) {
  for (long i = n - 1; i >= *first; i--)
    for (long j = 0; j < n; j++) rows[i][j] = 2 * j;
}
int main(void) {
  char *pages = mmap(0, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages, PAGE, PROT_NONE);
  long **rows = (long **)(pages + PAGE), first = 0;
  volatile long n = 8;
  for (volatile int i = 0; i < 8; i++) rows[i] = cells[i];
  fill(rows, &first, n);
  cells[5][3] = -1000, cells[4][1] = 7;
  fill(rows, &cells[5][3], n);
  printf("%ld %ld\n", cells[5][3], cells[4][1]);
}"#;
    let run = Workspace::from_c(source, &[]).assert_right(FORCED);
    assert_eq!(run.counts_in("fill"), (1, 1), "{}", run.remarks);
}

#[test]
fn a_bound_that_is_loaded_after_the_first_row_needs_only_that_row_tested() {
    let source = r#"
#include <stdio.h>
typedef struct { unsigned char *pixels; int width, height, shift; } Image;
static unsigned char pixels[64 * 64];
__attribute__((noinline)) void kernel(Image *image, int *parts) {
  int y = 0;
  do {
    for (int x = 0; x < image->width; x++) image->pixels[y * image->width + x] |= 1;
  } while (++y < image->height / *parts);
}
int main(void) {
  static int parts[64 * 16] = {1};
  Image apart = {pixels, 64, 64}, overlapping = {(unsigned char *)parts, 64, 64};
  kernel(&apart, parts), kernel(&overlapping, parts + 3);
  printf("%d %d %d\n", pixels[64 * 64 - 1], parts[15], parts[16]);
}"#;
    let run = Workspace::from_c(source, &[]).assert_right(FORCED);
    assert!(run.remarks.contains("kernel#0: nest of depth 2"), "{}", run.remarks);
    assert_eq!(run.counts_in("kernel"), (1, 1), "{}", run.remarks);
}

#[test]
fn a_load_in_a_later_iteration_waits_for_the_checks_of_earlier_ones() {
    let source = r#"
#include <stdio.h>
#include <stdlib.h>
static long a[40][40], lengths[40];
__attribute__((noinline)) void kernel(long n, long *restrict shift, long *restrict length) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < i - 9; j++) a[i][j] += a[j][*shift];
    if (length[i] < n) exit(puts("stopped") < 0);
  }
}
int main(void) {
  volatile long n = 40;
  long shift = 1, *volatile nowhere = 0;
  for (volatile int i = 0; i < 40; i++) lengths[i] = 40;
  kernel(n, &shift, lengths);
  lengths[4] = 0;
  kernel(n, nowhere, lengths);
}"#;
    let run = Workspace::from_c(source, &[]).assert_right(FORCED);
    assert_eq!(run.counts_in("kernel"), (1, 1), "{}", run.remarks);
}

#[test]
fn the_guard_raises_no_floating_point_exception_of_its_own() {
    // What is read through a pointer under a condition, LLVM computes only there.
    let source = r#"
#include <fenv.h>
#include <stdio.h>
double a[40][40], weights[50];
__attribute__((noinline)) void kernel(long n, long m, double (*restrict out)[40], const double *restrict step) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++) out[j][i] += i;
    for (long k = 0; k < i - m; k++) out[k][i] += weights[(long)(1 / *step) + k];
  }
}
int main(void) {
  volatile long n = 40;
  double zero = 0, one = 1;
  feclearexcept(FE_ALL_EXCEPT);
  kernel(n, n, a, &zero), kernel(n, 0, a, &one);
  printf("%d %a\n", fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW), a[1][3]);
}"#;
    let run = Workspace::from_c(source, &[]).assert_right(FORCED);
    assert_eq!((&run.stdout[..2], run.counts_in("kernel")), ("0 ", (2, 0)), "{}", run.remarks);
}

#[test]
fn a_temporary_keeps_the_alignment_of_its_allocator() {
    let source = r#"
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
static double a[40][40];
static unsigned long low_bits[40];
__attribute__((noinline)) void kernel(int n) {
  for (int j = 0; j < n; j++) {
    double *t = ALLOCATION;
    low_bits[j] = (unsigned long)t;
    for (int i = 0; i < n; i++) t[i] = a[j][i] + i;
    for (int i = 0; i < n; i++) a[j][i] = t[n - 1 - i];
    free(t);
  }
}
int main(void) {
  volatile int n = 40;
  kernel(n);
  printf("%lu %a\n", low_bits[3] % ALIGNMENT, a[2][1]);
}"#;
    let allocations = [
        ("valloc(8 * n)", 4096),
        ("aligned_alloc(1024, 1024 * n)", 1024),
        ("memalign(512, 8 * n)", 512),
        ("malloc(8 * n)", 16),
    ];
    for (allocation, alignment) in allocations {
        let source = source.replace("ALLOCATION", allocation).replace("ALIGNMENT", &alignment.to_string());
        let run = Workspace::from_c(&source, &[]).assert_right(FORCED);
        assert_eq!(run.remarks.contains("it holds a call"), alignment > 16, "{allocation}: {}", run.remarks);
    }
}

#[test]
fn a_periodic_column_stays_in_its_row() {
    let source = r#"
#include <stdio.h>
enum { N = 100 };
static unsigned a[N][N], c[N][N];
__attribute__((noinline)) unsigned kernel(int shift) {
  unsigned trace = 0;
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++)
      for (int k = 0; k < N; k++) c[i][j] += a[i][k] * a[k][j];
  for (int i = 0; i < N; i++) trace += c[i][COLUMN];
  return trace;
}
int main(void) {
  for (volatile int i = 0; i < N * N; i++) a[i / N][i % N] = i * i;
  for (volatile int shift = 0; shift < 400; shift += 133) printf("%u\n", kernel(shift));
}"#;
    for column in ["(i + shift) % N", "(3 * i + shift) % 70", "(N + shift - i) % N", "(i + (unsigned)shift) % N"] {
        let run = Workspace::from_c(&source.replace("COLUMN", column), &[]).assert_right(&[]);
        assert_eq!(run.counts_in("kernel"), (4, 0), "{column}: {}", run.remarks);
    }
}

#[test]
fn a_store_through_a_row_table_changes_a_cell_of_a_row_that_was_loaded_before() {
    let source = r#"#include <stdio.h>
long cells[2][40][40], sizes[2] = {30, 7};
__attribute__((noinline)) void kernel(unsigned n, unsigned times, long **a, long **c, long *size) {
  for (long t = 0; t < times; t++) {
    c[0][0] = 1;
    for (unsigned j = 0; j < times; j++) for (unsigned i = 0; i < n; i++) c[i][j] = (i + j) % 2;
    unsigned rows = size[c[0][0]];
    for (unsigned j = 0; j < times; j++) for (unsigned i = 0; i < rows; i++) a[i][j] += 3;
  }
}
int main(void) {
  long *rows[2][40];
  for (volatile int i = 0; i < 80; i++) rows[i / 40][i % 40] = cells[i / 40][i % 40];
  volatile unsigned n = 35;
  kernel(n, n, rows[0], rows[1], sizes);
  printf("%ld\n", cells[0][20][1]);
}"#;
    assert_eq!(Workspace::from_c(source, &[]).assert_right(FORCED).stdout, "105\n");
}
