//! Finds loops that mostly do nothing.
//!
//! Where each statement of a loop runs in one iteration only, and those iterations may come in any order,
//! the loop scans the whole gap between them. That costs a factor of the problem's size. So do several
//! nested loops that each span the ranges of different statements.

use conure_polyhedra::ast::Expr;
use conure_scop_model::program::Code;

/// The most loops around a statement that may each span the hull of several ranges.
const MAX_HULLS: usize = 2;

pub(crate) fn has_idle_loop(code: &Code) -> bool {
    idles(code, 0)
}

fn idles(code: &Code, hulls: usize) -> bool {
    match code {
        Code::Block(codes) => codes.iter().any(|code| idles(code, hulls)),
        Code::If(_, then, otherwise) => idles(then, hulls) || idles(otherwise, hulls),
        Code::For(header) => {
            let (below, above) = (matches!(header.lower, Expr::Min(_)), matches!(header.upper, Expr::Max(_)));
            let hulls = hulls + usize::from(below && above);
            ((below || above) && is_pinned(&header.body, header.depth))
                || hulls > MAX_HULLS
                || idles(&header.body, hulls)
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
