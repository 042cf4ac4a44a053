//! What the bounds and conditions of loops name, and what they cost.

use conure_polyhedra::ast::Expr;

/// The operations of an expression, but for what names no counter and so leaves all loops.
pub(super) fn operations(expr: &Expr) -> f64 {
    let inside: f64 = operands(expr).into_iter().map(operations).sum();
    if counters(expr) == 0 || matches!(expr, Expr::Counter(_)) { 0.0 } else { 1.0 + inside }
}

/// Those that it names, as bits.
pub(super) fn counters(expr: &Expr) -> u64 {
    let own = if let Expr::Counter(depth) = expr { bit(*depth) } else { 0 };
    operands(expr).into_iter().map(counters).fold(own, |all, more| all | more)
}

pub(super) fn bit(depth: usize) -> u64 {
    1 << depth.min(63)
}

fn operands(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::Constant(_) | Expr::Param(_) | Expr::Counter(_) => Vec::new(),
        Expr::Scale(_, only) | Expr::FloorDiv(only, _) | Expr::Mod(only, _) => vec![only],
        Expr::Add(a, b) | Expr::Sub(a, b) | Expr::AtLeast(a, b) | Expr::Equal(a, b) => vec![a, b],
        Expr::Select(a, b, c) => vec![a, b, c],
        Expr::Min(all) | Expr::Max(all) | Expr::And(all) | Expr::Or(all) => all.iter().collect(),
    }
}
