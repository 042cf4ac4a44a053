//! Printing expressions as C.

use std::fmt::{Display, Formatter, Result};

use super::Expr;
use super::names::Names;

/// The definitions that printed loops need to compile as C.
#[doc(alias = "print_macros")]
pub const C_MACROS: &str = "\
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define floord(a, b) ((a) < 0 ? -((-(a) + (b) - 1) / (b)) : (a) / (b))
#define mod(a, b) (((a) % (b) + (b)) % (b))
";

/// How tightly an operator binds, from the loosest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Binding {
    Select,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Atom,
}

/// An expression under some names, in parentheses if it binds less tightly than this.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a>(pub &'a Expr, pub Binding, pub &'a Names);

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
        if binding < self.1 {
            write!(f, "({})", Operand(self.0, Binding::Select, self.2))
        } else {
            write_expr(f, self.0, self.2)
        }
    }
}

fn write_nested(f: &mut Formatter<'_>, function: &str, operands: &[Expr], names: &Names) -> Result {
    let whole = |expr| Operand(expr, Binding::Select, names);
    match operands {
        [] => write!(f, "{function}()"),
        [only] => Operand(only, Binding::Atom, names).fmt(f),
        [first, second] => write!(f, "{function}({}, {})", whole(first), whole(second)),
        [first, rest @ ..] => {
            write!(f, "{function}({}, ", whole(first))?;
            write_nested(f, function, rest, names)?;
            f.write_str(")")
        }
    }
}

pub(super) fn list(operands: &[Expr], separator: &str, binding: Binding, names: &Names) -> String {
    operands.iter().map(|operand| Operand(operand, binding, names).to_string()).collect::<Vec<_>>().join(separator)
}

fn write_expr(f: &mut Formatter<'_>, expr: &Expr, names: &Names) -> Result {
    let [whole, sum, atom] =
        [Binding::Select, Binding::Sum, Binding::Atom].map(|binding| move |expr| Operand(expr, binding, names));
    match expr {
        Expr::Constant(value) => value.fmt(f),
        Expr::Param(name) => names.param(name).fmt(f),
        Expr::Counter(depth) => f.write_str(&names.counter(*depth)),
        Expr::Add(a, b) => write!(f, "{} + {}", sum(a), sum(b)),
        Expr::Sub(a, b) => write!(f, "{} - {}", sum(a), Operand(b, Binding::Product, names)),
        Expr::Scale(factor, a) if *factor == -1 => write!(f, "-{}", atom(a)),
        Expr::Scale(factor, a) => write!(f, "{factor} * {}", atom(a)),
        Expr::FloorDiv(a, divisor) => write!(f, "floord({}, {divisor})", whole(a)),
        Expr::Mod(a, divisor) => write!(f, "mod({}, {divisor})", whole(a)),
        Expr::Min(all) => write_nested(f, "min", all, names),
        Expr::Max(all) => write_nested(f, "max", all, names),
        Expr::Select(test, then, otherwise) => {
            write!(f, "{} ? {} : {}", Operand(test, Binding::Or, names), whole(then), whole(otherwise))
        }
        Expr::AtLeast(a, b) if matches!(**a, Expr::Constant(_)) => write!(f, "{} <= {}", sum(b), sum(a)),
        Expr::AtLeast(a, b) => write!(f, "{} >= {}", sum(a), sum(b)),
        Expr::Equal(a, b) => write!(f, "{} == {}", sum(a), sum(b)),
        Expr::And(all) if all.is_empty() => f.write_str("1"),
        Expr::Or(all) if all.is_empty() => f.write_str("0"),
        Expr::And(all) => f.write_str(&list(all, " && ", Binding::And, names)),
        Expr::Or(all) => f.write_str(&list(all, " || ", Binding::Comparison, names)),
    }
}

/// Parameters are written as they are named, and counters as `c0`, `c1` and so on.
impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write_expr(f, self, &Names::default())
    }
}
