//! Writes the notation of `nests` as Fortran. `⟦...⟧` holds what only the reference has: the report of an access.

use super::nests::Line;
use super::random::Random;
use super::spelling::respelled;
use super::style::{Layout, SIDE, Style};
use regex_lite::Regex;
use std::sync::LazyLock;

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^(\S+) ([-+*]?)= (.*)$").unwrap());

pub struct Speller<'a> {
    pub style: &'a Style,
    pub random: &'a mut Random,
}

/// Turns each `x % y` into a call. Its operands are words, calls or in parentheses.
fn with_remainders(text: &str) -> String {
    let Some((before, after)) = text.split_once('%') else { return text.to_owned() };
    let (before, after) = (before.trim_end(), after.trim_start());
    let mut depth = 0;
    let outside = before.rfind(|letter: char| {
        depth += i32::from(letter == ')') - i32::from(letter == '(');
        depth < 0 || (depth == 0 && letter != '(' && !letter.is_ascii_alphanumeric())
    });
    let (before, left) = before.split_at(outside.map_or(0, |at| at + 1));
    let (right, after) = after.split_at(after.find(|it: char| !it.is_ascii_alphanumeric()).unwrap_or(after.len()));
    with_remainders(&format!("{before}mod({left},{right}){after}"))
}

impl Speller<'_> {
    pub fn lines(&mut self, lines: &[Line]) -> Vec<Line> {
        lines.iter().map(|line| Line::new(self.text(line), self.lines(&line.inside))).collect()
    }

    fn text(&mut self, line: &Line) -> String {
        let spell = |text: &str| self.expression(&with_remainders(text));
        if let Some([counter, low, high]) = line.range() {
            let [low, high] = [low, high].map(spell);
            let forms: &[&str] = match line.text.split(' ').next() {
                Some("down") => &["do @ = HIGH - 1, LOW, -1", "do @_ = HIGH, LOW + 1, -1; @ = @_ - 1"],
                _ if self.random.one_in(16) => &["do @ = LOW, HIGH - 1, 2", "do @ = LOW, HIGH - 1, step"],
                _ => &["do @ = LOW, HIGH - 1", "do @ = LOW, HIGH - 1", "do @_ = LOW + 1, HIGH; @ = @_ - 1"],
            };
            return self.random.pick(forms).replace('@', counter).replace("LOW", &low).replace("HIGH", &high) + " ¤";
        }
        if let Some([counter, high, size]) = line.blocks() {
            return format!("do {counter} = 0, {} - 1, {} ¤", spell(high), spell(size));
        }
        match line.text.split_once(' ').unwrap_or((&line.text, "")) {
            ("if", condition) => format!("if ({}) then", spell(condition).replace("!=", "/=").replace("&&", ".and.")),
            ("fail", _) => "error stop".to_owned(),
            ("break", _) => "exit".to_owned(),
            ("continue", _) => "cycle".to_owned(),
            ("return", value) => format!("answer = {value}; return"),
            ("swap", _) => "continue".to_owned(),
            _ => {
                let (_, [target, operator, value]) = ASSIGNMENT.captures(&line.text).expect(&line.text).extract();
                let (old, value) = (spell(target), spell(value));
                let place = old.strip_prefix("widened(").map_or(&*old, |inner| &inner[..inner.len() - 1]);
                match operator {
                    "" => format!("{place} = {value}"),
                    _ if value.contains(" + ") || value.contains(" - ") => {
                        format!("{place} = {old} {operator} ({value})")
                    }
                    _ => format!("{place} = {old} {operator} {value}"),
                }
            }
        }
    }

    fn expression(&self, text: &str) -> String {
        let plain = |word: &str| match word {
            "real" => "widened".to_owned(),
            "index" => "unsigned_byte".to_owned(),
            _ => self.style.size(word).to_owned(),
        };
        respelled(text, &plain, &|array, subscripts| self.cell(array, subscripts))
    }

    fn cell(&self, array: &str, subscripts: &[String]) -> String {
        let ld = self.expression(self.style.stride);
        let indices = match (subscripts, self.style.layout) {
            ([index], _) if array == "w" => return format!("«w({index}⟦+within(int({index},8))⟧)»"),
            ([index], _) => index.clone(),
            ([row, column], Layout::Flat) => format!("({row})*{ld}+({column})"),
            ([row, column], Layout::Strided) => format!("({row})*{ld}+({column})*step"),
            ([row, column], _) => format!("{column},{row}"),
            ([plane, row, column], _) => format!("(({plane})*{ld}+({row}))*{ld}+({column})"),
            _ => unreachable!(),
        };
        let bytes = match array {
            "b" | "y" => self.style.narrow.size(),
            "z" => 1,
            _ => self.style.element.size(),
        };
        let bare = indices.replace(['«', '»'], "");
        let place = format!("«{array}({indices}⟦+seen({array}({bare}),{bytes})⟧)»");
        if matches!(array, "b" | "y") { format!("widened({place})") } else { place }
    }
}

/// The module with a kernel of this body, and its entry.
pub fn module(style: &Style, seed: u64, body: &str, result: &str) -> String {
    let [element, narrow] = [style.element, style.narrow].map(|number| number.fortran());
    let (convert, kind) = (if style.element.is_complex() { "cmplx" } else { "real" }, style.element.bytes);
    let index = format!("integer({})", style.index.bytes);
    let (shape, given, section) = match style.layout {
        Layout::Variable => ("0:ld - 1, 0:*".to_owned(), "*", ""),
        Layout::Fixed => (format!("0:{SIDE} - 1, 0:*"), "*", ""),
        Layout::Assumed => ("0:, 0:".to_owned(), "numbers(4) * numbers(5), 9999", "(::step, :)"),
        _ => ("0:*".to_owned(), "*", ""),
    };
    let result = result.replace("real", "widened");
    format!(
        r#"
#define widened(value) {convert}(value, kind={kind})
module program{seed}
use prelude
implicit none
contains
subroutine KERNEL(n, m, p, ld, step, origin, alpha, a, b, c, x, y, z, answer) bind(c)
  {index}, intent(in) :: n, m, p, ld, step, origin
  {element} :: alpha, a({shape}), c({shape}), x(0:*), answer, s, t, w(0:639)
  {narrow} :: b({shape}), y(0:*)
  integer(1) :: z(0:*)
  {index} :: g, h, i, j, k, g_, h_, i_, j_, k_, e, u, v, e_, u_, v_, q
  s = 1; t = 2; q = 0
  do i = 0, 639; w(i) = 0; end do
{body}  answer = {result}
end subroutine
subroutine ENTRY(numbers, a, b, c, x, y, z, answer) bind(c)
  integer(8), intent(in) :: numbers(6)
  {element} :: alpha, a({given}), c({given}), x(*), answer
  {narrow} :: b({given}), y(*)
  integer(1) :: z(*)
  {index} :: n, m, p, ld, step, origin
  n = numbers(1); m = numbers(2); p = numbers(3); ld = numbers(4); step = numbers(5); origin = numbers(6); alpha = 3
  !dir$ noinline
  call KERNEL(n, m, p, ld, step, origin, alpha, a{section}, b{section}, c{section}, x, y, z, answer)
end subroutine
end module
#undef widened
"#
    )
}
