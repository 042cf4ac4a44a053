//! Printing generated loops as C.

use std::fmt::{Display, Formatter, Result};

use super::{Expr, For, Node};

/// The definitions that printed loops need to compile as C.
pub const C_MACROS: &str = "\
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define floord(a, b) ((a) < 0 ? -((-(a) + (b) - 1) / (b)) : (a) / (b))
#define mod(a, b) (((a) % (b) + (b)) % (b))
";

/// How tightly an operator binds, from the loosest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Select,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Atom,
}

/// An operand, in parentheses if it binds less tightly than this.
struct Operand<'a>(&'a Expr, Binding);

impl Display for Operand<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let binding = match self.0 {
            Expr::Select(..) => Binding::Select,
            Expr::Or(_) => Binding::Or,
            Expr::And(_) => Binding::And,
            Expr::AtLeast(..) | Expr::Equal(..) => Binding::Comparison,
            Expr::Add(..) | Expr::Sub(..) => Binding::Sum,
            Expr::Scale(..) => Binding::Product,
            Expr::Constant(value) if value.is_negative() => Binding::Product,
            _ => Binding::Atom,
        };
        if binding < self.1 { write!(f, "({})", self.0) } else { self.0.fmt(f) }
    }
}

fn write_nested(f: &mut Formatter<'_>, function: &str, operands: &[Expr]) -> Result {
    match operands {
        [] => write!(f, "{function}()"),
        [only] => Operand(only, Binding::Atom).fmt(f),
        [first, second] => write!(f, "{function}({first}, {second})"),
        [first, rest @ ..] => {
            write!(f, "{function}({first}, ")?;
            write_nested(f, function, rest)?;
            f.write_str(")")
        }
    }
}

fn write_list(f: &mut Formatter<'_>, operands: &[Expr], separator: &str, binding: Binding) -> Result {
    operands
        .iter()
        .enumerate()
        .try_for_each(|(at, operand)| write!(f, "{}{}", if at > 0 { separator } else { "" }, Operand(operand, binding)))
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let sum = |expr| Operand(expr, Binding::Sum);
        match self {
            Expr::Constant(value) => value.fmt(f),
            Expr::Param(name) => name.fmt(f),
            Expr::Counter(depth) => write!(f, "c{depth}"),
            Expr::Add(a, b) => write!(f, "{} + {}", sum(a), sum(b)),
            Expr::Sub(a, b) => write!(f, "{} - {}", sum(a), Operand(b, Binding::Product)),
            Expr::Scale(factor, a) if *factor == -1 => write!(f, "-{}", Operand(a, Binding::Atom)),
            Expr::Scale(factor, a) => write!(f, "{factor} * {}", Operand(a, Binding::Atom)),
            Expr::FloorDiv(a, divisor) => write!(f, "floord({a}, {divisor})"),
            Expr::Mod(a, divisor) => write!(f, "mod({a}, {divisor})"),
            Expr::Min(all) => write_nested(f, "min", all),
            Expr::Max(all) => write_nested(f, "max", all),
            Expr::Select(test, then, otherwise) => write!(f, "{} ? {then} : {otherwise}", Operand(test, Binding::Or)),
            Expr::AtLeast(a, b) if matches!(**a, Expr::Constant(_)) => write!(f, "{} <= {}", sum(b), sum(a)),
            Expr::AtLeast(a, b) => write!(f, "{} >= {}", sum(a), sum(b)),
            Expr::Equal(a, b) => write!(f, "{} == {}", sum(a), sum(b)),
            Expr::And(all) if all.is_empty() => f.write_str("1"),
            Expr::Or(all) if all.is_empty() => f.write_str("0"),
            Expr::And(all) => write_list(f, all, " && ", Binding::And),
            Expr::Or(all) => write_list(f, all, " || ", Binding::Comparison),
        }
    }
}

impl Display for Node {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write_node(f, self, 0)
    }
}

fn write_node(f: &mut Formatter<'_>, node: &Node, indent: usize) -> Result {
    match node {
        Node::Block(parts) => parts.iter().try_for_each(|part| write_node(f, part, indent)),
        Node::For(For { depth, lower, upper, step, body }) => {
            let upper = Operand(upper, Binding::Sum);
            write!(f, "{:indent$}for (long c{depth} = {lower}; c{depth} <= {upper}; c{depth} += {step})", "")?;
            write_body(f, body, indent)
        }
        Node::If { condition, then, otherwise: None } => {
            write!(f, "{:indent$}if ({condition})", "")?;
            write_body(f, then, indent)
        }
        Node::If { condition, then, otherwise: Some(otherwise) } => {
            writeln!(f, "{:indent$}if ({condition}) {{", "")?;
            write_node(f, then, indent + 2)?;
            writeln!(f, "{:indent$}}} else {{", "")?;
            write_node(f, otherwise, indent + 2)?;
            writeln!(f, "{:indent$}}}", "")
        }
        Node::Mark { name, body, .. } => {
            writeln!(f, "{:indent$}// {}", "", name.escape_debug())?;
            write_node(f, body, indent)
        }
        Node::Call { statement, arguments } => {
            write!(f, "{:indent$}{}(", "", statement.name().map_or("S", |name| name))?;
            write_list(f, arguments, ", ", Binding::Select)?;
            writeln!(f, ");")
        }
    }
}

fn write_body(f: &mut Formatter<'_>, body: &Node, indent: usize) -> Result {
    let is_bare = matches!(body, Node::For(_) | Node::Call { .. } | Node::If { otherwise: None, .. });
    writeln!(f, "{}", if is_bare { "" } else { " {" })?;
    write_node(f, body, indent + 2)?;
    if is_bare { Ok(()) } else { writeln!(f, "{:indent$}}}", "") }
}
