//! One generated program: a kernel, the function that the runner enters it by, and the calls to make.

use super::calls::{calls, timed_calls};
use super::fortran;
use super::nests::{Line, nests};
use super::random::Random;
use super::spelling::{Speller, bracketed};
use super::style::{Language, Layout, SIDE, Style};

/// A program is written twice.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Unoptimized, and telling the runner of each access and iteration.
    Reference,
    Subject,
}

/// A program's text with the marks of `spelling` and `fortran`, and its calls.
pub struct Source {
    pub seed: u64,
    pub text: String,
    pub calls: Vec<String>,
}

impl Source {
    /// Reads a call from each line up to an empty one, and then the text.
    pub fn parse(seed: u64, saved: &str) -> Source {
        let (calls, text) = saved.split_once("\n\n").unwrap();
        Source { seed, text: text.to_owned(), calls: calls.lines().map(str::to_owned).collect() }
    }

    pub fn spelled(&self, role: Role, language: Language) -> String {
        let (names, [open, close, tick]) = match (role, language) {
            (Role::Subject, _) => (["kernel", "subject"], ["", "", ""]),
            (_, Language::C) => (["original", "reference"], ["seen(", ")", " tick();"]),
            (_, Language::Rust) => (["original", "reference"], ["seen!(", ")", " tick();"]),
            (_, Language::Fortran) => (["original", "reference"], ["", "", "; call tick()"]),
        };
        let [kernel, entry] = names.map(|name| format!("{name}{}", self.seed));
        let mut text = self.text.replace("KERNEL", &kernel).replace("ENTRY", &entry);
        while let Some(start) = text.find('⟦').filter(|_| role == Role::Subject) {
            text = format!("{}{}", &text[..start], bracketed(&text[start..], ['⟦', '⟧']).unwrap().1);
        }
        text.replace(['⟦', '⟧'], "").replace('«', open).replace('»', close).replace(" ¤", tick)
    }
}

#[derive(Clone)]
pub struct Program {
    pub seed: u64,
    style: Style,
    pub lines: Vec<Line>,
    result: &'static str,
    calls: Vec<String>,
    timed_calls: Vec<String>,
}

impl Program {
    pub fn new(seed: u64, language: Language) -> Program {
        let random = &mut Random::new(seed);
        let nests = nests(random, language);
        let style = Style::new(random, language, &nests);
        let lines = match language {
            Language::Fortran => fortran::Speller { style: &style, random }.lines(&nests.lines),
            _ => Speller { style: &style, random }.lines(&nests.lines),
        };
        let result = random.pick(&["alpha", "alpha", "s", "s + t + real(q)"]);
        let (calls, timed_calls) = (calls(random, &style, &nests), timed_calls(random, &style, &nests));
        Program { seed, calls, timed_calls, style, lines, result }
    }

    pub fn for_timing(self) -> Program {
        Program { calls: self.timed_calls.clone(), ..self }
    }

    /// The programs that lack one line with all inside it, or one load.
    pub fn simpler(&self) -> Vec<Program> {
        let mut simpler: Vec<_> =
            simpler(&self.lines).into_iter().map(|lines| Program { lines, ..self.clone() }).collect();
        simpler.extend((self.result != "alpha").then(|| Program { result: "alpha", ..self.clone() }));
        simpler
    }

    pub fn source(&self) -> Source {
        let mut body = String::new();
        print(&self.lines, 1, &mut body);
        let text = match self.style.language {
            Language::C => self.in_c(&body),
            Language::Rust => self.in_rust(&body),
            Language::Fortran => fortran::module(&self.style, self.seed, &body, self.result),
        };
        Source { seed: self.seed, text, calls: self.calls.clone() }
    }

    pub fn text(&self) -> String {
        self.source().spelled(Role::Subject, self.style.language)
    }

    fn in_c(&self, body: &str) -> String {
        let Program { style, seed, result, .. } = self;
        let restrict = if style.is_restricted { "restrict " } else { "" };
        let matrices = [("T", "a"), ("S", "b"), ("T", "c")];
        let each = |form: &str| {
            let one = |(at, (ty, name))| form.replace('$', &format!("{at}")).replace('%', ty).replace('@', name);
            matrices.into_iter().enumerate().map(one).collect::<String>()
        };
        let (mut parameters, mut arguments) = ("I n, I m, I p, W ld".to_owned(), "n, m, p, ld".to_owned());
        let [mut globals, mut before, mut after] = [const { String::new() }; 3];
        parameters += &each(&match style.layout {
            Layout::Flat | Layout::Strided | Layout::Fields => format!(", % *{restrict}@"),
            Layout::Variable => format!(", % (*{restrict}@)[ld]"),
            Layout::Fixed => format!(", % (*{restrict}@)[{SIDE}]"),
            Layout::Rows => ", % **@".to_owned(),
            Layout::Global => String::new(),
            Layout::Assumed => unreachable!("only Fortran has it"),
        });
        if style.layout == Layout::Global {
            globals = each(&format!("#define @ @{seed}\nstatic % @[{SIDE}][{SIDE}];\n"));
            let cells = "&«*(char (*)[sizeof @])call->arrays[$].cells»";
            before = each(&format!("  __builtin_memcpy(@, {cells}, sizeof @);\n"));
            after = each(&format!("  __builtin_memcpy({cells}, @, sizeof @);\n"));
        } else {
            arguments += &each(", call->arrays[$].cells");
        }
        if style.layout == Layout::Fields {
            globals = format!("struct data{seed} {{ I n, m, p; W ld; T *a; S *b; T *c; }};\n");
            (parameters, arguments) = (format!("struct data{seed} *d"), format!("&(struct data{seed}){{{arguments}}}"));
        }
        let pragma = if style.is_exact { "#pragma clang fp reassociate(on)\n" } else { "" };
        let [element, narrow, index, wide] =
            [style.element, style.narrow, style.index, style.wide_index()].map(|it| it.c);
        format!(
            "
#define T {element}
#define S {narrow}
#define I {index}
#define W {wide}
{globals}__attribute__((noinline)) T KERNEL({parameters}, W step, I origin, T alpha,
    T *{restrict}x, S *{restrict}y, unsigned char *{restrict}z, int *error) {{
{pragma}  T s = 1, t = 2, w[640] = {{0}};
  W q = 0;
{body}  return {result};
}}
void ENTRY(struct call *call) {{
  long n = call->n, m = call->m, p = call->p, ld = call->ld;
{before}  T result = KERNEL({arguments}, call->step, call->origin, 3, call->arrays[3].cells, call->arrays[4].cells, call->arrays[5].cells, &errno);
  *(T *)call->result = result;
{after}}}
{}",
            ["T", "S", "I", "W", "a", "b", "c"].map(|name| format!("#undef {name}\n")).concat()
        )
    }

    fn in_rust(&self, body: &str) -> String {
        let Program { style, seed, result, .. } = self;
        let [wide, narrow] = ["T", "S"].map(|cell| match style.layout {
            Layout::Rows => format!("&'a mut [&'a mut [{cell}]]"),
            Layout::Fixed => format!("&'a mut [[{cell}; {SIDE}]]"),
            _ => format!("&'a mut [{cell}]"),
        });
        let result = result.replace("real", "real!");
        format!(
            r#"
mod program{seed} {{
use super::*;
type T = {};
type S = {};
type I = {};
#[unsafe(no_mangle)]
#[inline(never)]
unsafe fn KERNEL<'a>(n: I, m: I, p: I, ld: I, step: I, origin: I, alpha: T,
    mut a: {wide}, b: {narrow}, mut c: {wide}, x: &mut [T], y: &mut [S], z: &[u8]) -> T {{
  let (mut s, mut t, mut q, mut w) = (1 as T, 2 as T, 0 as I, [0 as T; 640]);
{body}  {result}
}}
#[unsafe(no_mangle)]
unsafe extern "C" fn ENTRY(call: &mut Call) {{
  let ([n, m, p, ld, step, origin], [a, b, c, x, y, z]) = (call.numbers, &call.arrays);
  *call.result.cast() = KERNEL(n as I, m as I, p as I, ld as I, step as I, origin as I, 3 as T,
      a.slice(), b.slice(), c.slice(), x.slice(), y.slice(), z.slice());
}}
}}
"#,
            style.element.rust, style.narrow.rust, style.index.rust
        )
    }
}

fn print(lines: &[Line], depth: usize, text: &mut String) {
    for line in lines {
        *text += &format!("{}{}\n", "  ".repeat(depth), line.text);
        print(&line.inside, depth + 1, text);
        let end = match &line.text {
            header if header.starts_with("do ") => "end do",
            header if header.ends_with(" then") => "end if",
            header if header.ends_with(['{', '¤']) => "}",
            _ => continue,
        };
        *text += &format!("{}{end}\n", "  ".repeat(depth));
    }
}

fn simpler(lines: &[Line]) -> Vec<Vec<Line>> {
    let with = |at: usize, new: &[Line]| [&lines[..at], new, &lines[at + 1..]].concat();
    let mut all: Vec<_> = (0..lines.len()).map(|at| with(at, &[])).collect();
    for (at, Line { text, inside }) in lines.iter().enumerate() {
        all.extend(text.starts_with("if").then(|| with(at, inside)));
        all.extend(simpler(inside).into_iter().map(|inside| with(at, &[Line::new(text, inside)])));
        for (start, _) in text.match_indices('«').filter(|&(start, _)| start > 0 && !text[..start].ends_with('«')) {
            let rest = bracketed(&text[start..], ['«', '»']).unwrap().1;
            all.push(with(at, &[Line::new(format!("{}alpha{rest}", &text[..start]), inside.clone())]));
        }
    }
    all
}
