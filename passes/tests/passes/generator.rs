//! Random SCoPs, for the tests and the fuzzer.

use super::support::parse;
use std::fmt::Write;

const COUNTERS: [&str; 3] = ["i", "j", "k"];

#[derive(Default)]
pub struct Generator {
    /// Choices that are made first, from the last, before those from `state`.
    script: Vec<u8>,
    state: u64,
    text: String,
    statements: usize,
    /// The constraints of the open loops and conditions.
    constraints: Vec<String>,
    depth: usize,
}

impl Generator {
    pub fn new(state: u64) -> Generator {
        Generator { state, ..Generator::default() }
    }

    pub fn below(&mut self, bound: usize) -> usize {
        if let Some(choice) = self.script.pop() {
            return usize::from(choice) % bound;
        }
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % bound
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    fn counter(&mut self) -> &'static str {
        if self.depth == 0 { "0" } else { self.pick(&COUNTERS[..self.depth]) }
    }

    fn subscript(&mut self, preferred: usize) -> String {
        let counter = if preferred < self.depth && self.below(4) > 0 { COUNTERS[preferred] } else { self.counter() };
        match self.below(16) {
            0 => format!("{counter} + {}", self.counter()),
            1 => format!("n - {counter}"),
            2 => format!("2 * {counter}"),
            3 | 4 => format!("{counter} + 1"),
            5 => format!("{counter} - 1"),
            _ => counter.to_owned(),
        }
    }

    fn cell(&mut self) -> String {
        match self.below(10) {
            0..=2 => self.pick(&["s[]", "t[]", "u[]"]).to_owned(),
            3 | 4 => format!("{}[{}]", self.pick(&["x", "y"]), self.subscript(1)),
            _ => {
                let (row, column) = [(0, 1), (0, 1), (0, 2), (2, 1), (1, 0)][self.below(5)];
                format!("{}[{}, {}]", self.pick(&["A", "B", "C"]), self.subscript(row), self.subscript(column))
            }
        }
    }

    fn value(&mut self, depth: usize) -> String {
        match self.below(if depth == 0 { 8 } else { 14 }) {
            0 => self.pick(&["0", "3"]).to_owned(),
            1 => format!("({})", self.counter()),
            2..8 => self.cell(),
            _ => format!(
                "{}({}, {})",
                self.pick(&["add", "mul", "sub", "xor"]),
                self.value(depth - 1),
                self.value(depth - 1)
            ),
        }
    }

    fn line(&mut self, extra: usize, line: &str) {
        writeln!(self.text, "{}{line}", "  ".repeat(self.depth + extra)).unwrap();
    }

    fn statement(&mut self) {
        let mut constraints = self.constraints.clone();
        if self.depth > 0 && self.below(6) == 0 {
            constraints.push(format!("{} {}", self.counter(), self.pick(&["> 0", "= 0", "< m - 1", "mod 2 = 0"])));
        }
        self.statements += 1;
        self.line(
            0,
            &format!(
                "[n, m] -> {{ S{}[{}] : {} }}",
                self.statements,
                COUNTERS[..self.depth].join(", "),
                constraints.join(" and ")
            ),
        );
        for index in 0..1 + self.below(2) {
            let (cell, value) = (self.cell(), self.value(2));
            let value = match self.below(8) {
                0 | 1 => format!("sub(mul({cell}, 3), {value})"),
                2 | 3 => format!("{}({cell}, {value})", self.pick(&["add", "sub", "llvm.smax"])),
                4 | 5 if cell.ends_with("[]") => self.pick(&["s[]", "t[]", "u[]"]).to_owned(),
                _ => value,
            };
            if self.below(12) == 0 && !cell.ends_with("[]") {
                let tested = self.cell();
                if self.below(2) == 0 {
                    self.line(1, &format!("{cell} = {tested}"));
                }
                self.line(1, &format!("%c{index}: i1 = icmp.slt(mul({tested}, 77), 0)"));
                self.line(1, &format!("{cell} = {value} when %c{index}"));
            } else {
                self.line(1, &format!("{cell} = {value}"));
            }
        }
    }

    fn block(&mut self) {
        for _ in 0..1 + self.below(2) + usize::from(self.depth == 1) {
            if self.statements < 6
                && self.depth < 3
                && self.below(4) >= self.depth.max(1) - usize::from(self.depth == 0)
            {
                let (own, outer) = (COUNTERS[self.depth], self.counter());
                let upper = if self.depth > 0 && self.below(4) == 0 { outer } else { self.pick(&["n", "m", "n", "4"]) };
                let lower = if upper != outer && self.below(6) == 0 { outer } else { "0" };
                self.line(0, "for");
                self.constraints.push(format!("{lower} <= {own} < {upper}"));
                self.depth += 1;
                self.block();
                self.depth -= 1;
                self.constraints.pop();
            } else {
                self.statement();
            }
        }
    }
}

/// The first choices follow `script`, so that a fuzzer can steer them.
pub fn generate(seed: u64, script: &[u8]) -> conure_scop_model::Scop {
    let header = "scop random\ncontext [n, m] -> { : 0 <= n <= 100000000 and 0 <= m <= 100000000 }\n\
        array A: i64 [*, 8]\narray B: i64 [*, 8]\narray C: i64 [*, 8]\narray x: i64 [8]\narray y: i64 [8]\n\
        scalar s: i64 phi\nscalar u: i64 value\nscalar t: i64 exitphi\noutput t\n{ Start[] }\n  s[] = 1\n  t[] = 2\n  u[] = 3\n";
    let mut generator = Generator {
        script: script.iter().rev().copied().collect(),
        text: header.into(),
        constraints: vec!["n >= 0".into()],
        ..Generator::new(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15))
    };
    generator.block();
    parse(&generator.text)
}
