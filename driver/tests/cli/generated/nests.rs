//! Random loop nests, in a notation that stands for C, Rust and Fortran.
//!
//! A line holds the lines that are indented under it. `for i 0 n` and `down i 0 n` count through `0..n`, and `nest`
//! lists such loops, to be opened in any order. `blocks u n 8` counts through `0..n` in steps of 8. `if` takes a
//! condition, and `loop` a header in the language itself. `swap` exchanges `a` and `c`, and `fail` stops the kernel.
//! Any other line is a statement.
//!
//! `a`, `b` and `c` are matrices, `x` and `y` vectors, `z` bytes and `w` a local array. `s` and `t` are numbers, `q` is
//! an index, and `n`, `m` and `p` are sizes. `«...»` marks an access that is written in the language itself.
//!
//! In `shapes.txt`, `{x|y}` is either text, and all `{1:x|y}` with one digit choose alike. A shape may have tags:
//!
//! - `c`, `rust`: it is for these languages only;
//! - `plain`, `rows`, `cubes`, `apart`: it needs flat arrays of one type, row tables, three subscripts, or no overlap;
//! - `floats`, `integers`, `bytes`, `odd`: it needs real numbers, integers, bytes, or integers of odd widths;
//! - `exact`: it computes small integers from small integers, so that any order of its sums gives the same result.

use super::random::Random;
use super::style::Language;
use regex_lite::{Captures, Regex};
use std::sync::LazyLock;

const COUNTERS: [&str; 3] = ["i", "j", "k"];
const MAX_STATEMENTS: usize = 4;
/// The tags that ask for different layouts, or for different types.
const RIVALS: [&[&str]; 3] = [&["rows", "plain"], &["rows", "cubes"], &["floats", "integers", "bytes", "odd"]];

static CHOICE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{(?:(\d):)?([^}]*)\}").unwrap());
pub static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[A-Za-z_]\w*").unwrap());

#[derive(Clone)]
pub struct Line {
    pub text: String,
    pub inside: Vec<Line>,
}

impl Line {
    pub fn new(text: impl Into<String>, inside: Vec<Line>) -> Line {
        Line { text: text.into(), inside }
    }

    /// The counter and the bounds, if it is a counted loop.
    pub fn range(&self) -> Option<[&str; 3]> {
        match self.text.split(' ').collect::<Vec<_>>()[..] {
            ["for" | "down", counter, low, high] => Some([counter, low, high]),
            _ => None,
        }
    }

    /// The counter, the bound and the step, if it is a loop over blocks.
    pub fn blocks(&self) -> Option<[&str; 3]> {
        match self.text.split(' ').collect::<Vec<_>>()[..] {
            ["blocks", counter, high, size] => Some([counter, high, size]),
            _ => None,
        }
    }

    pub fn any(&self, test: &impl Fn(&str) -> bool) -> bool {
        test(&self.text) || self.inside.iter().any(|line| line.any(test))
    }
}

/// The body of a kernel.
pub struct Nests {
    pub lines: Vec<Line>,
    pub tags: Vec<&'static str>,
}

struct Author<'a> {
    random: &'a mut Random,
    /// The counters in scope.
    counters: Vec<String>,
    statements: usize,
}

pub fn nests(random: &mut Random, language: Language) -> Nests {
    let mut author = Author { random, counters: Vec::new(), statements: 0 };
    let (mut lines, mut tags, count) = (Vec::new(), Vec::new(), author.random.pick(&[1, 1, 1, 1, 1, 2]));
    let mut is_exact = count == 1;
    for _ in 0..count {
        if author.random.below(10) < 3 {
            lines.extend(author.block());
            is_exact = false;
            continue;
        }
        let (mut shape, own_tags) = author.shape(language, &tags);
        for _ in 0..author.random.pick(&[0, 0, 1, 1, 2]) {
            author.spoil(&mut shape);
            is_exact = false;
        }
        lines.extend(shape);
        tags.extend(own_tags);
    }
    if author.random.one_in(20) {
        (lines, is_exact) = (vec![Line::new(format!("for g 0 {}", author.random.pick(&["p", "3"])), lines)], false);
    }
    tags.retain(|&tag| tag != "exact" || is_exact);
    Nests { lines, tags }
}

impl Author<'_> {
    fn shape(&mut self, language: Language, earlier: &[&str]) -> (Vec<Line>, Vec<&'static str>) {
        let shapes = include_str!("shapes.txt").split("\n# ").skip(1).map(|shape| {
            let (title, text) = shape.split_once('\n').unwrap();
            (text, title.split_once(": ").map_or(Vec::new(), |(_, tags)| tags.split(' ').collect()))
        });
        let is_for_language =
            |tags: &[&str]| tags.contains(&language.name()) || !tags.iter().any(|tag| matches!(*tag, "c" | "rust"));
        let clashes = |tag: &&str| {
            let is_rival =
                |other: &&str| other != tag && RIVALS.iter().any(|set| set.contains(tag) && set.contains(other));
            earlier.iter().any(is_rival)
        };
        let shapes: Vec<_> = shapes.filter(|(_, tags)| is_for_language(tags) && !tags.iter().any(clashes)).collect();
        let (text, tags) = self.random.pick(&shapes);
        let shared: [usize; 10] = std::array::from_fn(|_| self.random.below(12));
        let text = CHOICE.replace_all(text, |choice: &Captures| {
            let options: Vec<&str> = choice[2].split('|').collect();
            match choice.get(1) {
                Some(digit) => options[shared[digit.as_str().parse::<usize>().unwrap()] % options.len()].to_owned(),
                None => self.random.pick(&options).to_owned(),
            }
        });
        (self.parse(&text.lines().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>()), tags)
    }

    fn parse(&mut self, rows: &[&str]) -> Vec<Line> {
        let Some((first, rest)) = rows.split_first() else { return Vec::new() };
        let indent = |row: &str| row.len() - row.trim_start().len();
        let text = first.split_whitespace().collect::<Vec<_>>().join(" ");
        let is_header = ["for ", "down ", "blocks ", "nest ", "if ", "loop "].iter().any(|word| text.starts_with(word));
        let count = rest.iter().take_while(|row| is_header && indent(row) > indent(first)).count();
        let inside = self.parse(&rest[..count]);
        let mut lines = match text.strip_prefix("nest ") {
            Some(loops) => {
                let mut loops: Vec<&str> = loops.split(", ").collect();
                let has_fixed_bounds = |range: &&str| WORD.find_iter(&range[1..]).all(|word| word.as_str() != "i");
                if loops.iter().all(has_fixed_bounds) && self.random.one_in(2) {
                    self.random.shuffle(&mut loops);
                }
                loops.iter().rev().fold(inside, |inside, range| vec![Line::new(format!("for {range}"), inside)])
            }
            None => vec![Line::new(text, inside)],
        };
        lines.extend(self.parse(&rest[count..]));
        lines
    }

    /// Makes a near miss of a shape, by one small change.
    fn spoil(&mut self, lines: &mut Vec<Line>) {
        let at = self.random.below(lines.len());
        let line = &mut lines[at];
        if !line.inside.is_empty() && !self.random.one_in(8) {
            let outer = self.counters.len();
            self.counters.extend(line.range().map(|[counter, ..]| counter.to_owned()));
            self.spoil(&mut line.inside);
            return self.counters.truncate(outer);
        }
        // Lines in the language itself stay, as do their neighbours: Rust's iterators have borrowed the arrays.
        if line.text.contains(['«', '.']) || line.text.starts_with(['T', '*']) {
            return;
        } else if let Some([counter, low, high]) = line.range() {
            let outer = self.counter();
            line.text = self.random.pick(&[
                format!("down {counter} {low} {high}"),
                format!("for {counter} {outer} {high}"),
                format!("for {counter} {low} min({outer}+5,{high})"),
                format!("for {counter} {low}+1 {high}"),
            ]);
            return;
        }
        match self.random.below(8) {
            0 => lines.insert(at + self.random.below(2), self.statement()),
            1 => lines[at] = Line::new(format!("if {}", self.condition()), vec![lines[at].clone()]),
            2 if !self.counters.is_empty() => lines.insert(at, self.exit()),
            _ => self.misspell(&mut line.text),
        }
    }

    fn misspell(&mut self, text: &mut String) {
        let is_known = |word: &str| "abcxy".contains(word) || self.counters.iter().any(|counter| counter == word);
        let words: Vec<_> = WORD.find_iter(text).filter(|word| is_known(word.as_str())).map(|it| it.range()).collect();
        if words.is_empty() {
            return;
        }
        let span = self.random.pick(&words);
        let new = match &text[span.clone()] {
            "a" | "b" | "c" => self.random.pick(&["a", "b", "c"]).to_owned(),
            "x" | "y" => self.random.pick(&["x", "y"]).to_owned(),
            _ if self.random.one_in(3) => self.counter(),
            counter if self.random.one_in(2) => format!("({counter}+1)"),
            counter => format!("({})", self.distorted(counter)),
        };
        text.replace_range(span, &new);
    }

    fn counter(&mut self) -> String {
        if self.counters.is_empty() { "1".to_owned() } else { self.random.pick(&self.counters) }
    }

    fn distorted(&mut self, counter: &str) -> String {
        let forms = "@+# @+# n-1-@ n+m+p-@ 2*@ 2*@+1 @/2 @%3 (@+1)%n min(@+1,m-1) max(@,1)-1 @*step (@-3)/2+2 (@-3)%4+3 \
                     byte(@+origin) @-1 0 n";
        let form = self.random.pick(&forms.split(' ').collect::<Vec<_>>());
        form.replace('@', counter).replace('#', &self.counter())
    }

    fn subscript(&mut self, preferred: usize) -> String {
        let usual = self.counters.get(preferred).cloned().filter(|_| !self.random.one_in(5));
        let counter = usual.unwrap_or_else(|| self.counter());
        match self.random.below(20) {
            0 | 1 => self.distorted(&counter),
            2..6 => format!("{counter}+{}", self.random.between(1, 2)),
            _ => counter,
        }
    }

    fn cell(&mut self) -> String {
        let (row, column) = self.random.pick(&[(0, 1), (0, 1), (0, 2), (2, 1), (1, 0), (1, 2)]);
        let (row, column) = (self.subscript(row), self.subscript(column));
        match self.random.below(12) {
            0 | 1 => self.random.pick(&["s", "t"]).to_owned(),
            2..5 => format!("{}[{column}]", self.random.pick(&["x", "x", "y", "w"])),
            _ => format!("{}[{row}][{column}]", self.random.pick(&["a", "b", "c"])),
        }
    }

    fn value(&mut self, depth: usize) -> String {
        match self.random.below(if depth == 0 { 9 } else { 20 }) {
            0 => self.random.pick(&["real(0)", "real(3)", "alpha"]).to_owned(),
            1 if self.random.one_in(3) => format!("real({})", self.counter()),
            1..9 => self.cell(),
            9 => format!("larger({}, {})", self.value(depth - 1), self.value(depth - 1)),
            10 => format!("root({})", self.value(depth - 1)),
            11 => format!("over({}, {})", self.cell(), self.cell()),
            12..15 => format!("quarter({} + {})", self.value(depth - 1), self.value(depth - 1)),
            _ => {
                format!("({} {} {})", self.value(depth - 1), self.random.pick(&["+", "-", "*"]), self.value(depth - 1))
            }
        }
    }

    fn condition(&mut self) -> String {
        let (left, right) = (self.counter(), self.counter());
        match self.random.below(8) {
            0..3 => format!("{left} {}", self.random.pick(&["> 1", "== 0", "+ 1 < m", "% 2 == 0", "% 3 != 1", "> p"])),
            3..5 => format!("{left} {} {right}", self.random.pick(&["<", "!=", "+ 2 >=", "+ m > n +"])),
            5 => format!("{left} > 0 && {right} + 1 < n"),
            _ => format!("above({}, {})", self.cell(), self.cell()),
        }
    }

    fn exit(&mut self) -> Line {
        let (left, right) = (self.counter(), self.counter());
        let (condition, exit) = match self.random.below(6) {
            0 | 1 => (format!("{left} + {right} > n + m"), "fail"),
            2 => (format!("{left} > p"), self.random.pick(&["break", "return s", "fail"])),
            3 => (format!("above({}, real(3))", self.cell()), self.random.pick(&["break", "return s", "fail"])),
            _ => (self.condition(), self.random.pick(&["continue", "continue", "break"])),
        };
        Line::new(format!("if {condition}"), vec![Line::new(exit, Vec::new())])
    }

    fn statement(&mut self) -> Line {
        self.statements += 1;
        let text = match self.random.below(24) {
            0 => format!("q = {} + {}", self.counter(), self.counter()),
            _ => format!("{} {} {}", self.cell(), self.random.pick(&["=", "=", "+=", "-="]), self.value(2)),
        };
        let line = Line::new(text, Vec::new());
        if self.random.one_in(5) { Line::new(format!("if {}", self.condition()), vec![line]) } else { line }
    }

    fn header(&mut self) -> String {
        let (own, outer) = (COUNTERS[self.counters.len()], self.counter());
        let high = match self.random.below(20) {
            0..3 if outer != "1" => format!("{outer}{}", self.random.pick(&["", "+1", "/2"])),
            3 => self.random.pick(&["19", "4", "n/2", "min(n,m)", "n+m", "(m+2)/3"]).to_owned(),
            _ => self.random.pick(&["n", "m", "n", "m", "p"]).to_owned(),
        };
        let is_triangle = !high.starts_with(&outer) && self.random.one_in(5);
        let low = if is_triangle { &outer } else { self.random.pick(&["0", "0", "1"]) };
        format!("{} {own} {low} {high}", if self.random.one_in(8) { "down" } else { "for" })
    }

    fn block(&mut self) -> Vec<Line> {
        let (depth, mut lines) = (self.counters.len(), Vec::new());
        if depth > 0 && self.random.one_in(4) {
            lines.push(Line::new(format!("{} = {}", self.random.pick(&["s", "t"]), self.value(0)), Vec::new()));
        }
        for position in 0..1 + self.random.below(2) {
            let is_wanted = depth < 3 && self.random.below(8) >= [0, position * 3, 4][depth];
            if is_wanted && self.statements < MAX_STATEMENTS {
                let header = self.header();
                self.counters.push(COUNTERS[depth].to_owned());
                lines.push(Line::new(header, self.block()));
                self.counters.pop();
            } else {
                lines.push(self.statement());
            }
        }
        if depth > 0 && self.random.one_in(16) {
            lines.insert(self.random.below(lines.len() + 1), self.exit());
        }
        lines
    }
}
