//! Finds loops that mostly do nothing.
//!
//! Where each statement of a loop runs in one iteration only, and those iterations may come in any order,
//! the loop scans the whole gap between them. That costs a factor of the problem's size.

use conure_polyhedra::ast::Expr;
use conure_scop_model::program::Code;

pub(crate) fn has_idle_loop(code: &Code) -> bool {
    match code {
        Code::Block(codes) => codes.iter().any(has_idle_loop),
        Code::If(_, then, otherwise) => has_idle_loop(then) || has_idle_loop(otherwise),
        Code::For(header) => {
            let is_hull = matches!(header.lower, Expr::Min(_)) || matches!(header.upper, Expr::Max(_));
            (is_hull && is_pinned(&header.body, header.depth)) || has_idle_loop(&header.body)
        }
        _ => false,
    }
}

/// Whether all that `code` runs is for one value of the counter at `depth`.
fn is_pinned(code: &Code, depth: usize) -> bool {
    match code {
        Code::Block(codes) => codes.iter().all(|code| is_pinned(code, depth)),
        Code::If(condition, then, otherwise) => {
            (pins(condition, depth) || is_pinned(then, depth)) && is_pinned(otherwise, depth)
        }
        Code::For(header) => is_pinned(&header.body, depth),
        _ => false,
    }
}

fn pins(condition: &Expr, depth: usize) -> bool {
    match condition {
        Expr::And(parts) => parts.iter().any(|part| pins(part, depth)),
        Expr::Equal(left, right) => deepest_term(left).max(deepest_term(right)) == Some(depth),
        _ => false,
    }
}

/// The deepest counter among the terms of a sum.
fn deepest_term(expr: &Expr) -> Option<usize> {
    match expr {
        Expr::Counter(depth) => Some(*depth),
        Expr::Add(left, right) | Expr::Sub(left, right) => deepest_term(left).max(deepest_term(right)),
        Expr::Scale(_, term) => deepest_term(term),
        _ => None,
    }
}
