//! Seeded random SCoPs through each pass alone, and through the whole pipeline.

use crate::support::*;
use conure_passes::{Declined, Expansion, Granularity, Journal, Machine, Pass, check_values, impose, optimize};
use conure_polyhedra::{Aff, Map, Tuple, UnionMap};
use std::fmt::Write;

const SIZES: &[&[i64]] = &[&[0, 2], &[1, 1], &[3, 4], &[6, 5], &[10, 9]];
const COUNTERS: [&str; 3] = ["i", "j", "k"];

struct Generator {
    state: u64,
    text: String,
    statements: usize,
    /// The constraints of the open loops and conditions.
    constraints: Vec<String>,
    depth: usize,
}

impl Generator {
    fn below(&mut self, bound: usize) -> usize {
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

fn generate(seed: u64) -> conure_scop_model::Scop {
    let header = "scop random\ncontext [n, m] -> { : 0 <= n <= 100000000 and 0 <= m <= 100000000 }\n\
        array A: i64 [*, 8]\narray B: i64 [*, 8]\narray C: i64 [*, 8]\narray x: i64 [8]\narray y: i64 [8]\n\
        scalar s: i64 phi\nscalar u: i64 value\nscalar t: i64 exitphi\noutput t\n{ Start[] }\n  s[] = 1\n  t[] = 2\n  u[] = 3\n";
    let mut generator = Generator {
        state: seed.wrapping_mul(0x9e37_79b9_7f4a_7c15),
        text: header.into(),
        statements: 0,
        constraints: vec!["n >= 0".into()],
        depth: 0,
    };
    generator.block();
    parse(&generator.text)
}

/// The seeds to try: a few by default, or a range such as `0..1000` in `CONURE_SEEDS`.
fn seeds(default: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("CONURE_SEEDS") else { return 0..default };
    let (first, end) = range.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn each_pass_keeps_the_results() {
    use Pass::*;
    let granularities = [Granularity::Store, Granularity::Instruction, Granularity::ScalarIndependent];
    for seed in seeds(30) {
        let scop = generate(seed);
        for pass in [Split, Simplify, Forward, Delicm, Dce, Detach, Expand] {
            let mut options = forced(None, false);
            options.passes = Some(vec![pass]);
            options.granularity = granularities[seed as usize % 3];
            options.expansion = Expansion::Maximal;
            match optimize(&scop, &options, &avx512()) {
                Ok(result) => assert_same_results(&scop, &result.scop, &SIZES[..4]),
                Err(declined) => assert!(matches!(declined, Declined::Budget(_)), "seed {seed}, {pass:?}: {declined}"),
            }
        }
    }
}

/// The checker must agree with the interpreter on random changes of order, and of the cells that scalars use.
#[test]
fn the_checker_accepts_only_what_keeps_the_results() {
    let mut verdicts = [[0; 2]; 2];
    for seed in seeds(40) {
        let scop = generate(seed);
        let mut random = Generator { state: !seed, text: String::new(), statements: 0, constraints: vec![], depth: 0 };
        let mut times = UnionMap::new();
        for (index, statement) in scop.statements.iter().enumerate() {
            let mut time = scop.time(index);
            time.resize(7, Aff::default());
            match if index == 0 { 9 } else { random.below(20) } {
                0 => time[1] = -&time[1],
                1 => time[1] = &time[1] + 1,
                2 => time.swap(1, 3),
                3 => time[2] = Aff::constant(random.below(7)),
                _ => {}
            }
            times.insert(Map::from_affs(&statement.domain, Tuple::anonymous(7), &time).unwrap()).unwrap();
        }
        let reordered = impose(&scop, &scop, &times, &forced(None, true), &mut Journal::default());
        verdicts[0][usize::from(reordered.is_ok())] += 1;
        reordered.inspect(|new| assert_same_results(&scop, &new.scop, &SIZES[..4])).ok();

        let [from, to] = [["s[]", "u[]"], ["u[]", "t[]"], ["s[]", "t[]"]][random.below(3)];
        let remapped = parse(&scop.to_string().replace(from, to));
        let is_accepted = check_values(&scop, &remapped).is_ok();
        verdicts[1][usize::from(is_accepted)] += 1;
        if is_accepted {
            assert_same_results(&scop, &remapped, &SIZES[..4]);
        }
    }
    assert!(verdicts.concat().iter().all(|&count| count >= 2), "{verdicts:?}");
}

#[test]
fn the_pipeline_keeps_the_results() {
    let granularities =
        [Granularity::ScalarIndependent, Granularity::Block, Granularity::Store, Granularity::Instruction];
    let mut transformed = 0;
    for seed in seeds(60) {
        let scop = generate(seed);
        let mut options = forced([None, Some(2), Some(3)][seed as usize % 3], seed % 2 == 1);
        options.granularity = granularities[seed as usize / 2 % 4];
        match optimize(&scop, &options, &if seed % 5 == 0 { Machine::default() } else { avx512() }) {
            Ok(result) => {
                assert_same_results(&scop, &result.scop, SIZES);
                transformed += 1;
            }
            Err(declined) => {
                eprintln!("seed {seed}: {declined}");
                assert!(!matches!(declined, Declined::Illegal(_)), "seed {seed}: {declined}")
            }
        }
    }
    assert!(transformed * 4 >= seeds(60).count() * 3, "only {transformed} were transformed");
}
