//! Seeded random C loop nests: strides, triangles, conditions, scalars and aliased arguments.

use std::fmt::Write;

/// Every subscript stays below this, at the sizes that `main` passes.
const SIDE: usize = 96;
const COUNTERS: [&str; 3] = ["i", "j", "k"];

struct Generator {
    state: u64,
    body: String,
    depth: usize,
    statements: usize,
    counter_type: &'static str,
    is_float: bool,
    is_flat: bool,
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % bound
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.below(choices.len())]
    }

    fn counter(&mut self) -> &'static str {
        if self.depth == 0 { "1" } else { self.pick(&COUNTERS[..self.depth]) }
    }

    fn subscript(&mut self, preferred: usize) -> String {
        let counter = if preferred < self.depth && self.below(5) > 0 { COUNTERS[preferred] } else { self.counter() };
        match self.below(24) {
            0 => format!("{counter} + {}", self.counter()),
            1 => format!("45 - {counter}"),
            2 => format!("2 * {counter}"),
            3 => format!("{counter} / 2"),
            4..8 => format!("{counter} + {}", 1 + self.below(2)),
            _ => counter.to_owned(),
        }
    }

    fn cell(&mut self) -> String {
        let (row, column) = [(0, 1), (0, 1), (0, 2), (2, 1), (1, 0), (1, 2)][self.below(6)];
        let (row, column, matrix) = (self.subscript(row), self.subscript(column), self.pick(&["A", "B", "C"]));
        match self.below(12) {
            0 | 1 => self.pick(&["s", "t"]).to_owned(),
            2 | 3 => format!("x[{column}]"),
            4 => format!("G[{row}][{column}]"),
            _ if self.is_flat => format!("{matrix}[({row}) * ld + {column}]"),
            _ => format!("{matrix}[{row}][{column}]"),
        }
    }

    fn value(&mut self, depth: usize) -> String {
        match self.below(if depth == 0 { 9 } else { 20 }) {
            0 => self.pick(&["0", "3", "alpha"]).to_owned(),
            1 if self.below(3) == 0 => self.counter().to_owned(),
            1..9 => self.cell(),
            9 => format!("larger({}, {})", self.value(depth - 1), self.value(depth - 1)),
            10 if self.is_float => format!("sqrt(fabs((double)({})))", self.value(depth - 1)),
            10 => format!("({} / ({} | 1))", self.cell(), self.cell()),
            _ if self.is_float => format!(
                "(T)0.5 * ({} {} {})",
                self.value(depth - 1),
                self.pick(&["+", "-", "*"]),
                self.value(depth - 1)
            ),
            _ => {
                format!("((T){} {} {})", self.value(depth - 1), self.pick(&["+", "-", "*", "^"]), self.value(depth - 1))
            }
        }
    }

    fn line(&mut self, line: &str) {
        writeln!(self.body, "{}{line}", "  ".repeat(self.depth + 1)).unwrap();
    }

    fn statement(&mut self) {
        self.statements += 1;
        let condition = match self.below(14) {
            0 => format!("if ({} {}) ", self.counter(), self.pick(&["> 1", "== 0", "+ 1 < m", "% 2 == 0"])),
            1 => format!("if ({} < {}) ", self.counter(), self.counter()),
            2 => format!("if ({} > {}) ", self.cell(), self.cell()),
            _ => String::new(),
        };
        let line = format!("{condition}{} {} {};", self.cell(), self.pick(&["=", "=", "+=", "-="]), self.value(2));
        self.line(&line);
    }

    fn open_loop(&mut self) {
        let (own, outer, ty) = (COUNTERS[self.depth], self.counter(), self.counter_type);
        let upper = if self.depth > 0 && self.below(5) == 0 { outer } else { self.pick(&["n", "m", "n", "m", "19"]) };
        let lower = if upper != outer && self.below(5) == 0 { outer } else { self.pick(&["0", "0", "1"]) };
        let header = match self.below(10) {
            0 => format!("for ({ty} {own} = {upper}; {own} > {lower}; {own}--) {{"),
            1 => format!("for ({ty} {own} = {lower}; {own} <= {upper}; {own} += {}) {{", 2 + self.below(2)),
            _ => format!("for ({ty} {own} = {lower}; {own} < {upper}; {own}++) {{"),
        };
        self.line(&header);
    }

    fn block(&mut self) {
        if self.depth > 0 && self.below(4) == 0 {
            let reset = format!("{} = {};", self.pick(&["s", "t"]), self.value(0));
            self.line(&reset);
        }
        for _ in 0..1 + self.below(2) {
            if self.statements < 4 && self.depth < 3 && self.below(4) >= [0, 1, 2][self.depth] {
                self.open_loop();
                self.depth += 1;
                self.block();
                self.depth -= 1;
                self.line("}");
            } else {
                self.statement();
            }
        }
    }
}

/// The kernel of one seed, and the function that runs it at several sizes and prints a hash for each.
fn kernel(seed: u64) -> String {
    let state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut generator = Generator {
        state,
        body: String::new(),
        depth: 0,
        statements: 0,
        counter_type: "",
        is_float: false,
        is_flat: false,
    };
    let element = generator.pick(&["double", "double", "float", "unsigned", "unsigned long"]);
    generator.counter_type = generator.pick(&["int", "int", "long", "size_t", "unsigned"]);
    generator.is_float = !element.starts_with("unsigned");
    generator.is_flat = generator.below(2) == 0;
    let result = generator.pick(&["0", "s", "s + t"]);
    generator.block();
    let (size, body) = (generator.counter_type, generator.body);
    let matrices = if generator.is_flat { "T *A, T *B, T *C" } else { "T A[][ld], T B[][ld], T C[][ld]" };
    format!(
        r#"
#define T {element}
#define G global{seed}
static T G[{SIDE}][{SIDE}];
__attribute__((noinline)) T kernel{seed}({size} n, {size} m, {size} ld, T alpha, {matrices}, T *x) {{
  T s = 1, t = 2;
{body}  return {result};
}}
static void run{seed}(void) {{
  static T cells[4][{SIDE} * {SIDE} + 8];
  for (int call = 0; call < CALLS; call++) {{
    FILL(cells), FILL(G);
    T *second = call == CALLS - 1 ? cells[0] + 1 : cells[1], *row = call == CALLS - 2 ? cells[2] + 3 : cells[3];
    T result[1] = {{kernel{seed}(sizes[call][0], sizes[call][1], sizes[call][2], 3, (void *)cells[0], (void *)second, (void *)cells[2], row)}};
    printf("{seed} %d %lx\n", call, HASH(cells) + 3 * HASH(G) + 5 * HASH(result));
  }}
}}
#undef T
#undef G
"#
    )
}

/// A program with a function `kernelN` for each seed. Each line that it prints starts with a seed.
pub fn program(seeds: &[u64]) -> String {
    let kernels: String = seeds.iter().map(|&seed| kernel(seed)).collect();
    let calls: String = seeds.iter().map(|seed| format!("  run{seed}();\n")).collect();
    format!(
        r#"#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
/* n, m and the row length. One row length is too short, and the last two calls pass overlapping arrays. */
static const int sizes[][3] = {{{{0, 3, 96}}, {{1, 1, 96}}, {{2, 5, 95}}, {{9, 8, 96}}, {{17, 35, 93}}, {{41, 26, 96}}, {{9, 12, 7}}, {{7, 9, 96}}, {{10, 6, 96}}}};
enum {{ CALLS = sizeof sizes / sizeof *sizes }};
static volatile unsigned state;
#define larger(a, b) ({{ T first = (a), second = (b); first > second ? first : second; }})
#define EACH(array) for (volatile T *cell = (T *)array; (char *)cell < (char *)array + sizeof array; cell++)
#define FILL(array) ({{ EACH(array) *cell = (T)((state = state * 1664525 + 1013904223) >> 20) / ((T)0.5 ? 4096 : 1); }})
/* NaNs all hash alike, as their payloads may differ. */
#define HASH(array) ({{ unsigned long hash = 0; EACH(array) {{ T value = *cell; unsigned long bits = 0; \
  if (value == value) memcpy(&bits, &value, sizeof value); hash = (hash ^ bits ^ hash >> 29) * 0x9e3779b97f4a7c15; }} hash; }})
{kernels}
int main(void) {{
{calls}}}
"#
    )
}
