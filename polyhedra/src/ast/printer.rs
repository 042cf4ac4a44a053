//! Printing generated loops as C, with the caller's statements and pragmas.

use std::fmt;

use indexmap::IndexMap;

use super::names::{Names, is_word_letter};
use super::print::{Binding, Operand, list};
use super::{Expr, For, Node};
use crate::multi_aff::expect_same;
use crate::{Aff, Dim, Error, MultiAff, Name, PwAff, Result, Tuple};

type StatementHook<'a> = Box<dyn FnMut(&Instance) -> Result<Option<String>> + 'a>;
type LoopHook<'a> = Box<dyn FnMut(&For) -> Option<String> + 'a>;
type MarkHook<'a> = Box<dyn FnMut(&Name) -> Option<String> + 'a>;

/// Prints loops as C. A name that C does not allow, or that two things share, is changed: `n'` becomes `n_`.
///
/// ```
/// use conure_polyhedra::{ast, schedule::Schedule};
/// let tree: Schedule = r#"
/// domain: "[n] -> { S[row, col] : 0 <= col <= row < n }"
/// child: { schedule: "[{ S[i, j] -> [i] }, { S[i, j] -> [i + j] }]", coincident: [1, 0] }
/// "#.parse()?;
/// let loops = ast::build(&tree, &"{ : }".parse()?)?;
/// let mut printer = ast::Printer::new().counters(["i", "d"]).openmp().statement("S", "y[row] += L[row][col] * x[col];");
/// assert_eq!(printer.print(&loops)?, "\
/// ##pragma omp parallel for
/// for (long i = 0; i <= n - 1; i += 1)
///   for (long d = i; d <= 2 * i; d += 1) {
///     y[i] += L[i][(d - i)] * x[(d - i)];
///   }
/// ");
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
#[doc(alias("isl_ast_print_options", "to_C_str"))]
#[derive(Default)]
pub struct Printer<'a> {
    counters: Vec<Name>,
    counter_type: Option<String>,
    uses_openmp: bool,
    statements: IndexMap<Name, String>,
    on_statement: Option<StatementHook<'a>>,
    before_loop: Option<LoopHook<'a>>,
    on_mark: Option<MarkHook<'a>>,
}

impl<'a> Printer<'a> {
    /// The printer that `Display` uses.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the counters, by [`depth`](For::depth). One whose name a parameter or a statement's text uses gets a suffix.
    #[doc(alias = "set_iterators")]
    #[must_use]
    pub fn counters(self, names: impl IntoIterator<Item: Into<Name>>) -> Self {
        Self { counters: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Declares the counters with another type than `long`.
    #[doc(alias = "ast_iterator_type")]
    #[must_use]
    pub fn counter_type(self, name: impl Into<String>) -> Self {
        Self { counter_type: Some(name.into()), ..self }
    }

    /// Puts `#pragma omp parallel for` before each outermost loop that [`is_parallel`](For::is_parallel).
    #[must_use]
    pub fn openmp(self) -> Self {
        Self { uses_openmp: true, ..self }
    }

    /// Prints the statement `name` as `text`, after [`Instance::substitute`].
    #[must_use]
    pub fn statement(mut self, name: impl Into<Name>, text: impl Into<String>) -> Self {
        self.statements.insert(name.into(), text.into());
        self
    }

    /// Asks `hook` for the text of each call. Where it has none, the call is printed as it would have been.
    #[doc(alias("set_print_user", "set_at_each_domain"))]
    #[must_use]
    pub fn on_statement(self, hook: impl FnMut(&Instance) -> Result<Option<String>> + 'a) -> Self {
        Self { on_statement: Some(Box::new(hook)), ..self }
    }

    /// Asks `hook` for lines to put before each loop, such as a pragma.
    #[doc(alias = "set_print_for")]
    #[must_use]
    pub fn before_loop(self, hook: impl FnMut(&For) -> Option<String> + 'a) -> Self {
        Self { before_loop: Some(Box::new(hook)), ..self }
    }

    /// Asks `hook` for the lines that stand for each mark. Where it has none, the mark is a comment.
    #[must_use]
    pub fn on_mark(self, hook: impl FnMut(&Name) -> Option<String> + 'a) -> Self {
        Self { on_mark: Some(Box::new(hook)), ..self }
    }

    /// The program as C, which may use [`C_MACROS`](super::C_MACROS).
    ///
    /// # Errors
    /// Only those of the hook for statements.
    pub fn print(&mut self, program: &Node) -> Result<String> {
        let mut avoided = Vec::new();
        self.collect_free_words(program, &mut avoided);
        let names = Names::new(program, &self.counters, &avoided);
        let mut page = Page { printer: self, names: &names, text: String::new(), is_in_team: false };
        page.node(program, 0)?;
        Ok(page.text)
    }

    fn text_of(&self, statement: &Tuple) -> Option<&str> {
        self.statements.get(statement.name()?).map(String::as_str)
    }

    /// The words of the statements' texts that are no dimensions, and that a counter must not hide.
    fn collect_free_words<'b>(&'b self, node: &Node, found: &mut Vec<&'b str>) {
        match node {
            Node::Block(parts) => parts.iter().for_each(|part| self.collect_free_words(part, found)),
            Node::For(For { body, .. }) | Node::Mark { body, .. } => self.collect_free_words(body, found),
            Node::If { then, otherwise, .. } => {
                [then].into_iter().chain(otherwise).for_each(|part| self.collect_free_words(part, found));
            }
            Node::Call { statement, .. } => {
                let words = self.text_of(statement).into_iter().flat_map(split_words);
                found.extend(
                    words
                        .filter(|(word, is_variable)| *is_variable && statement.find_dim(word).is_none())
                        .map(|word| word.0),
                );
            }
        }
    }
}

/// C text in pieces, each with whether it may be a variable: a word that is no member, and outside quotes.
fn split_words(text: &str) -> Vec<(&str, bool)> {
    let (mut pieces, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '"' | '\'' => {
                let mut is_escaped = false;
                let closes = |letter: char| {
                    let closes = letter == first && !is_escaped;
                    is_escaped = letter == '\\' && !is_escaped;
                    closes
                };
                rest[1..].find(closes).map_or(1, |at| at + 2)
            }
            _ if is_word_letter(first) => rest.find(|letter| !is_word_letter(letter)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let before = text[..text.len() - rest.len()].trim_end();
        let is_member = before.ends_with('.') || (before.ends_with("->") && !before.ends_with("-->"));
        pieces.push((&rest[..length], is_word_letter(first) && !is_member));
        rest = &rest[length..];
    }
    pieces
}

/// One call of a statement, as a [`Printer`]'s hook sees it.
///
/// ```
/// use conure_polyhedra::{MultiAff, ast};
/// let loops = ast::from_map(&"{ S[i] -> [i + 1] : 0 <= i < 9 }".parse()?, &"{ : }".parse()?)?;
/// let write: MultiAff = "{ S[i] -> A[2i + 2, 0] }".parse()?;
/// let mut printer =
///     ast::Printer::new().on_statement(|call| Ok(Some(format!("{} = {};", call.access(&write)?, call.argument("i")?))));
/// assert!(printer.print(&loops)?.contains("A[2 * c0][0] = (c0 - 1);"));
/// # Ok::<(), conure_polyhedra::Error>(())
/// ```
pub struct Instance<'a> {
    statement: &'a Tuple,
    arguments: &'a [Expr],
    names: &'a Names,
}

impl Instance<'_> {
    /// The statement.
    pub fn statement(&self) -> &Tuple {
        self.statement
    }

    /// The instance's coordinates.
    pub fn arguments(&self) -> &[Expr] {
        self.arguments
    }

    /// An expression over the counters, as C that may be an operand of anything.
    pub fn text(&self, expr: &Expr) -> String {
        Operand(expr, Binding::Atom, self.names).to_string()
    }

    /// One coordinate, as for [`text`](Self::text).
    pub fn argument(&self, dim: impl Dim) -> Result<String> {
        Ok(self.text(self.arguments.get(self.statement.position(dim)?).ok_or_else(|| self.malformed())?))
    }

    /// `text` with each variable that is named like a dimension of the statement replaced by that coordinate.
    pub fn substitute(&self, text: &str) -> String {
        let piece = |(word, is_variable): (&str, bool)| {
            let argument =
                self.statement.find_dim(word).filter(|_| is_variable).and_then(|dim| self.arguments.get(dim));
            argument.map_or_else(|| word.to_owned(), |argument| self.text(argument))
        };
        split_words(text).into_iter().map(piece).collect()
    }

    fn malformed(&self) -> Error {
        Error::Invalid(format!("the arguments of the call of {} are not its affine coordinates", self.statement))
    }

    /// The instance as a function of the counters.
    fn function(&self) -> Result<MultiAff> {
        let values: Vec<Aff> =
            self.arguments.iter().map(Expr::to_aff).collect::<Option<_>>().ok_or_else(|| self.malformed())?;
        let counters = values.iter().map(super::condition::level_of).max().unwrap_or(0);
        MultiAff::new(Tuple::anonymous(counters), self.statement.clone(), values)
    }

    /// The value of a function of the statement's instances, as for [`text`](Self::text).
    #[doc(alias = "expr_from_pw_aff")]
    pub fn value(&self, function: &PwAff) -> Result<String> {
        Ok(self.text(&Expr::from_pw_aff(&function.pullback(&self.function()?.into())?)?))
    }

    /// The element that a function of the statement's instances gives, such as `A[c0][c1 - 1]`.
    #[doc(alias("access_from_multi_pw_aff", "access_from_pw_multi_aff"))]
    pub fn access(&self, function: &MultiAff) -> Result<String> {
        expect_same(self.statement, function.domain_tuple())?;
        let array =
            function.range_tuple().name().ok_or_else(|| Error::Invalid(format!("{function} names no array")))?;
        let subscript = |aff: &Aff| format!("[{}]", Operand(&Expr::from_aff(aff), Binding::Select, self.names));
        Ok(array.to_string()
            + &function.pullback(&self.function()?)?.values().iter().map(subscript).collect::<String>())
    }
}

/// A program while it is printed.
struct Page<'a, 'b> {
    printer: &'a mut Printer<'b>,
    names: &'a Names,
    text: String,
    /// Whether an enclosing loop is OpenMP's.
    is_in_team: bool,
}

impl Page<'_, '_> {
    fn lines(&mut self, indent: usize, text: &str) {
        text.lines().for_each(|line| self.text += &format!("{:indent$}{line}\n", ""));
    }

    fn node(&mut self, node: &Node, indent: usize) -> Result<()> {
        let names = self.names;
        match node {
            Node::Block(parts) => parts.iter().try_for_each(|part| self.node(part, indent))?,
            Node::For(header) => self.for_loop(header, indent)?,
            Node::If { condition, then, otherwise } => {
                let head = format!("if ({})", Operand(condition, Binding::Select, names));
                let Some(otherwise) = otherwise else { return self.nest(&head, then, indent) };
                for (line, part) in [(&*(head + " {"), then), ("} else {", otherwise)] {
                    self.lines(indent, line);
                    self.node(part, indent + 2)?;
                }
                self.lines(indent, "}");
            }
            Node::Mark { name, body, .. } => {
                let text = self.printer.on_mark.as_mut().and_then(|hook| hook(name));
                self.lines(indent, &text.unwrap_or_else(|| format!("// {}", name.escape_debug())));
                self.node(body, indent)?;
            }
            Node::Call { statement, arguments } => {
                let call = Instance { statement, arguments, names };
                let text = self.printer.on_statement.as_mut().map_or(Ok(None), |hook| hook(&call))?;
                let text = text.or_else(|| self.printer.text_of(statement).map(|text| call.substitute(text)));
                let plain =
                    || format!("{}({});", names.statement(statement), list(arguments, ", ", Binding::Select, names));
                self.lines(indent, &text.unwrap_or_else(plain));
            }
        }
        Ok(())
    }

    fn for_loop(&mut self, header: &For, indent: usize) -> Result<()> {
        let preamble = self.printer.before_loop.as_mut().and_then(|hook| hook(header));
        self.lines(indent, &preamble.unwrap_or_default());
        let was_in_team = self.is_in_team;
        if self.printer.uses_openmp && header.is_parallel && !was_in_team {
            self.lines(indent, "#pragma omp parallel for");
            self.is_in_team = true;
        }
        let (counter, kind) =
            (self.names.counter(header.depth), self.printer.counter_type.as_deref().unwrap_or("long"));
        let (lower, upper) =
            (Operand(&header.lower, Binding::Select, self.names), Operand(&header.upper, Binding::Sum, self.names));
        let head = format!("for ({kind} {counter} = {lower}; {counter} <= {upper}; {counter} += {})", header.step);
        self.nest(&head, &header.body, indent)?;
        self.is_in_team = was_in_team;
        Ok(())
    }

    /// Prints `head` and its body, in braces unless that is sure to be one statement.
    fn nest(&mut self, head: &str, body: &Node, indent: usize) -> Result<()> {
        let is_bare = match body {
            Node::Call { statement, .. } => {
                self.printer.on_statement.is_none() && self.printer.text_of(statement).is_none()
            }
            Node::For(_) => self.printer.before_loop.is_none(),
            _ => matches!(body, Node::If { otherwise: None, .. }),
        };
        self.lines(indent, &format!("{head}{}", if is_bare { "" } else { " {" }));
        self.node(body, indent + 2)?;
        self.lines(indent, if is_bare { "" } else { "}" });
        Ok(())
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Printer::new().print(self).expect("only a hook can fail"))
    }
}
