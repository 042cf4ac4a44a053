//! Identifiers of C for the parameters, statements and counters of a program, no two of them the same.

use indexmap::{IndexMap, IndexSet};

use super::{Expr, For, Node};
use crate::{Name, Tuple};

/// C's keywords, and the names of [`C_MACROS`](super::C_MACROS).
const RESERVED: &str = "alignas alignof auto bool break case char const constexpr continue default do double else enum \
    extern false float for goto if inline int long nullptr register restrict return short signed sizeof static \
    static_assert struct switch thread_local true typedef typeof union unsigned void volatile while min max floord mod";

/// What goes by a name. A parameter and a statement may have the same one.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Named {
    Param(Name),
    Statement(Name),
}

/// Without a program, everything keeps its name.
#[derive(Default)]
pub(super) struct Names {
    identifiers: IndexMap<Named, String>,
    counters: Vec<String>,
}

pub(super) fn is_word_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

fn statement_name(statement: &Tuple) -> Name {
    statement.name().cloned().unwrap_or_else(|| "S".into())
}

impl Names {
    /// Names that C allows are kept. `counters` are wishes, and the words `avoided` are not used for counters.
    pub fn new(program: &Node, counters: &[Name], avoided: &[&str]) -> Names {
        let (mut found, mut depth) = (IndexSet::new(), 0);
        survey(program, &mut found, &mut depth);
        let mut taken: IndexSet<String> = RESERVED.split_whitespace().map(String::from).collect();
        let spelled = found.into_iter().map(|named| {
            let (Named::Param(name) | Named::Statement(name)) = &named;
            let (word, is_statement) = (identifier(name), matches!(named, Named::Statement(_)));
            ((word != **name, is_statement), word, named)
        });
        let mut spelled: Vec<_> = spelled.collect();
        spelled.sort_by_key(|(rank, ..)| *rank);
        let identifiers = spelled.into_iter().map(|(_, word, named)| (named, claim(word, &mut taken))).collect();
        taken.extend(avoided.iter().map(|word| word.to_string()));
        let wish = |depth: usize| counters.get(depth).map_or_else(|| format!("c{depth}"), |name| identifier(name));
        Names { identifiers, counters: (0..depth).map(|depth| claim(wish(depth), &mut taken)).collect() }
    }

    pub fn param<'a>(&'a self, name: &'a Name) -> &'a str {
        self.identifiers.get(&Named::Param(name.clone())).map_or(name, String::as_str)
    }

    pub fn statement(&self, statement: &Tuple) -> &str {
        &self.identifiers[&Named::Statement(statement_name(statement))]
    }

    pub fn counter(&self, depth: usize) -> String {
        self.counters.get(depth).cloned().unwrap_or_else(|| format!("c{depth}"))
    }
}

/// `name` with an underscore for each letter that C does not allow.
fn identifier(name: &str) -> String {
    let prefix = if name.starts_with(|first: char| !first.is_numeric()) { "" } else { "_" };
    prefix.chars().chain(name.chars().map(|letter| if is_word_letter(letter) { letter } else { '_' })).collect()
}

/// `word`, or the first of `word_0`, `word_1` and so on that is not taken.
fn claim(word: String, taken: &mut IndexSet<String>) -> String {
    let (mut choice, mut suffix) = (word.clone(), 0);
    while !taken.insert(choice.clone()) {
        choice = format!("{word}_{suffix}");
        suffix += 1;
    }
    choice
}

/// Collects what has a name, and counts the depths of the loops.
fn survey(node: &Node, found: &mut IndexSet<Named>, depths: &mut usize) {
    fn params(expr: &Expr, found: &mut IndexSet<Named>) {
        match expr {
            Expr::Param(name) => _ = found.insert(Named::Param(name.clone())),
            _ => expr.operands().into_iter().for_each(|operand| params(operand, found)),
        }
    }
    match node {
        Node::Block(parts) => parts.iter().for_each(|part| survey(part, found, depths)),
        Node::For(For { depth, lower, upper, body, .. }) => {
            *depths = (depth + 1).max(*depths);
            [lower, upper].into_iter().for_each(|bound| params(bound, found));
            survey(body, found, depths);
        }
        Node::If { condition, then, otherwise } => {
            params(condition, found);
            [then].into_iter().chain(otherwise).for_each(|part| survey(part, found, depths));
        }
        Node::Mark { body, .. } => survey(body, found, depths),
        Node::Call { statement, arguments } => {
            found.insert(Named::Statement(statement_name(statement)));
            arguments.iter().for_each(|argument| params(argument, found));
        }
    }
}
