//! Which polynomials an integer set can express.

use super::condition::Condition;
use super::poly::{Poly, Var};

/// Whether each term that varies is a multiple of one counter, or of a floor, minimum or select of such.
pub fn is_affine(poly: &Poly) -> bool {
    let is_linear =
        |poly: &Poly| poly.terms().iter().all(|term| term.0.len() <= 1 || term.0.iter().all(Var::is_invariant));
    is_linear(poly)
        && poly.vars().all(|var| match var {
            Var::Symbol(_) | Var::Counter(_) => true,
            Var::Floor(floor) => is_affine(&floor.0),
            Var::Min(options) => options.iter().all(is_affine),
            Var::Select(select) => is_affine_condition(&select.0) && is_affine(&select.1) && is_affine(&select.2),
            Var::Base(_) | Var::Address(_) | Var::Field(_) | Var::Entry(_) | Var::Data(_) => false,
        })
}

pub fn is_affine_condition(condition: &Condition) -> bool {
    match condition {
        Condition::NonNegative(poly) => is_affine(poly),
        Condition::All(parts) | Condition::Any(parts) => parts.iter().all(is_affine_condition),
    }
}

/// The first minimum or select that varies, as a condition with the polynomial on either side of it.
pub fn first_fork(poly: &Poly) -> Option<(Condition, Poly, Poly)> {
    let mut fork = None;
    poly.any(&mut |var| {
        fork = (matches!(var, Var::Min(_) | Var::Select(_)) && !var.is_invariant()).then(|| var.clone());
        fork.is_some()
    });
    let var = fork?;
    let (condition, then, otherwise) = match &var {
        Var::Select(select) => (**select).clone(),
        Var::Min(options) => {
            let others = Poly::min_of(options[1..].iter().cloned());
            (Condition::non_negative(&others - &options[0]), options[0].clone(), others)
        }
        _ => return None,
    };
    Some((condition, poly.replace(&var, &then), poly.replace(&var, &otherwise)))
}
