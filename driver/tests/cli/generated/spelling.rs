//! Writes the notation of `nests` as C or Rust. `«...»` stays around each access, and `¤` starts each iteration.

use super::nests::{Line, WORD};
use super::random::Random;
use super::style::{INTEGERS, Language, Layout, ODD_WIDTHS, Style};

const MACROS: [&str; 8] = ["real", "index", "byte", "min", "max", "above", "larger", "smaller"];
/// Those that have one form for integers and one for floating-point numbers.
const TYPED_MACROS: [&str; 3] = ["quarter", "over", "root"];

pub struct Speller<'a> {
    pub style: &'a Style,
    pub random: &'a mut Random,
}

/// The text up to the bracket that closes the one that it starts with, and what follows.
pub fn bracketed(text: &str, [open, close]: [char; 2]) -> Option<(&str, &str)> {
    let text = text.strip_prefix(open)?;
    let mut depth = 1;
    let end = text.find(|letter| {
        depth += i32::from(letter == open) - i32::from(letter == close);
        depth == 0
    })?;
    Some((&text[..end], &text[end + close.len_utf8()..]))
}

/// An expression with each plain word and each element of an array spelled anew. An array's name is one letter.
pub fn respelled(
    mut text: &str,
    plain: &impl Fn(&str) -> String,
    element: &impl Fn(&str, &[String]) -> String,
) -> String {
    let mut spelled = String::new();
    while let Some(word) = WORD.find(text) {
        spelled += &text[..word.start()];
        text = &text[word.end()..];
        let mut subscripts = Vec::new();
        let is_array = word.len() == 1 && !spelled.ends_with('«');
        while let Some((subscript, rest)) = bracketed(text, ['[', ']']).filter(|_| is_array) {
            subscripts.push(respelled(subscript, plain, element));
            text = rest;
        }
        spelled += &if subscripts.is_empty() { plain(word.as_str()) } else { element(word.as_str(), &subscripts) };
    }
    spelled + text
}

impl Speller<'_> {
    pub fn lines(&mut self, lines: &[Line]) -> Vec<Line> {
        lines.iter().map(|line| Line::new(self.text(line), self.lines(&line.inside))).collect()
    }

    fn text(&mut self, line: &Line) -> String {
        let language = self.style.language;
        if let Some([counter, low, high]) = line.range() {
            let form = if line.text.starts_with("down") { self.falling() } else { self.rising() };
            let is_odd = language == Language::C && self.random.one_in(16);
            let own_type = if is_odd { self.random.pick(&[&INTEGERS[..], &ODD_WIDTHS[1..4]].concat()).c } else { "I" };
            let limit = format!("(I)({:#x} - 40)", self.style.index.most());
            let [low, high] = [low, high].map(|bound| match self.expression(bound) {
                bound if language == Language::Rust => format!("(({bound}) as I)"),
                bound if bound.len() > 1 => format!("({bound})"),
                bound => bound,
            });
            let form = self.expression(form).replace("LIMIT", &limit).replace("TYPE", own_type);
            return form.replace('@', counter).replace("LOW", &low).replace("HIGH", &high) + " ¤";
        }
        if let Some([counter, high, size]) = line.blocks() {
            let [high, size] = [high, size].map(|text| self.expression(text));
            return language.either(
                format!("for (I {counter} = 0; {counter} < {high}; {counter} += {size}) {{ ¤"),
                format!("for {counter} in (0..({high}) as I).step_by(({size}) as usize) {{ ¤"),
            );
        }
        match line.text.split_once(' ').unwrap_or((&line.text, "")) {
            ("if", condition) => format!("if ({}) {{", self.expression(condition)),
            ("loop", header) => format!("{} {{ ¤", self.expression(header)),
            ("fail", _) => language.either("fail();", "panic!();").to_owned(),
            ("swap", _) if self.style.layout == Layout::Global => ";".to_owned(),
            ("swap", _) => self.expression(language.either("swap(a, c);", "core::mem::swap(&mut a, &mut c);")),
            (target, rest) if target.starts_with(['b', 'y']) && target.ends_with(']') => {
                let (operator, value) = rest.split_once("= ").unwrap();
                let (old, value) = (self.expression(target), self.expression(value));
                let place = old.trim_start_matches("(T)").trim_start_matches('(').trim_end_matches(" as T)");
                match (language, operator) {
                    (Language::Rust, "") => format!("{place} = ({value}) as S;"),
                    (Language::Rust, _) => format!("{place} = ({old} {operator} ({value})) as S;"),
                    _ => format!("{place} {operator}= {value};"),
                }
            }
            _ => self.expression(&line.text) + ";",
        }
    }

    fn rising(&mut self) -> &'static str {
        const C: &[&str] = &[
            "for (TYPE @ = LOW; @ + 1 <= HIGH; @++) {",
            "if (LOW < HIGH) for (TYPE @ = LOW; @ != HIGH; @++) {",
            "if (LOW < HIGH) for (TYPE @ = LOW; @ <= HIGH - 1; @++) {",
            "for (TYPE @ = LOW; @ < HIGH; @ += 2) {",
            "for (TYPE @ = LOW; @ <= HIGH; @ += 3) {",
            "for (TYPE @ = LOW; @ < HIGH; @ += step) {",
            "for (I @_ = origin + LOW; @_ < (I)(origin + HIGH); @_++) { TYPE @ = @_ - origin;",
            "for (I @_ = LIMIT + LOW; @_ < (I)(LIMIT + HIGH); @_++) { TYPE @ = @_ - LIMIT;",
            "for (I @_ = origin + LOW; @_ != (I)(origin + HIGH); @_++) { TYPE @ = (I)(@_ - origin);",
            "for (unsigned char @_ = origin + LOW; @_ != byte(origin + HIGH); @_++) { TYPE @ = byte(@_ - origin);",
            "for (long @_ = -(long)LOW; @_ > -(long)HIGH; @_--) { TYPE @ = -@_;",
        ];
        const RUST: &[&str] = &[
            "for @ in LOW..=HIGH {",
            "for @ in LOW + 1..=HIGH { let @ = @ - 1;",
            "for @ in (LOW..HIGH).step_by(2) {",
            "for @ in (LOW..HIGH).step_by(step as usize) {",
            "for @ in origin + LOW..origin + HIGH { let @ = @ - origin;",
            "for (@, _) in (0..HIGH).enumerate().skip(LOW as usize) { let @ = @ as I;",
        ];
        let language = self.style.language;
        let usual = language.either("for (TYPE @ = LOW; @ < HIGH; @++) {", "for @ in LOW..HIGH {");
        if self.random.one_in(9) { self.random.pick(language.either(C, RUST)) } else { usual }
    }

    fn falling(&mut self) -> &'static str {
        self.random.pick(self.style.language.either(
            &[
                "for (TYPE @ = HIGH; @-- > LOW;) {",
                "for (long @ = (long)HIGH - 1; @ >= (long)LOW; @--) {",
                "for (TYPE @_ = HIGH; @_ > LOW; @_--) { TYPE @ = @_ - 1;",
                "for (long @ = (long)HIGH - 1; @ >= (long)LOW; @ -= 2) {",
            ][..],
            &["for @ in (LOW..HIGH).rev() {", "for @ in (LOW + 1..=HIGH).rev() { let @ = @ - 1;"],
        ))
    }

    fn expression(&self, text: &str) -> String {
        respelled(text, &|word| self.word(word), &|array, subscripts| self.cell(array, subscripts))
    }

    fn word(&self, word: &str) -> String {
        let style = self.style;
        let word = style.size(word);
        let bang = style.language.either("", "!");
        match word {
            "n" | "m" | "p" | "ld" | "a" | "b" | "c" if style.layout == Layout::Fields => format!("d->{word}"),
            _ if MACROS.contains(&word) => format!("{word}{bang}"),
            _ if TYPED_MACROS.contains(&word) => {
                format!("{}_{word}{bang}", if style.element.is_float() { "float" } else { "integer" })
            }
            _ => word.to_owned(),
        }
    }

    fn cell(&self, array: &str, subscripts: &[String]) -> String {
        let (style, name, ld) = (self.style, self.word(array), self.expression(self.style.stride));
        let at = |index: &str| style.language.either(format!("[{index}]"), format!("[({index}) as usize]"));
        let place = match (subscripts, style.layout) {
            ([index], _) if array == "w" => return format!("w{}", at(index)),
            ([index], _) => name + &at(index),
            ([row, column], Layout::Flat | Layout::Fields) => name + &at(&format!("({row}) * {ld} + ({column})")),
            ([row, column], Layout::Strided) => name + &at(&format!("({row}) * {ld} + ({column}) * step")),
            ([row, column], Layout::Rows) => format!("«{name}{}»{}", at(row), at(column)),
            ([row, column], Layout::Global) => {
                return format!("{}{name}[{row}][{column}]", if array == "b" { "(T)" } else { "" });
            }
            ([row, column], _) => name + &at(row) + &at(column),
            ([plane, row, column], _) => name + &at(&format!("(({plane}) * {ld} + ({row})) * {ld} + ({column})")),
            _ => unreachable!(),
        };
        match array {
            "b" | "y" => style.language.either(format!("(T)«{place}»"), format!("(«{place}» as T)")),
            _ => format!("«{place}»"),
        }
    }
}
