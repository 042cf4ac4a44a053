//! Which polynomials an integer set can express.

use super::condition::Condition;
use super::poly::{Poly, Select, Term, Var};

/// Whether each term that varies is a multiple of one counter, or of a floor, minimum or select of such.
pub fn is_affine(poly: &Poly) -> bool {
    poly.terms().iter().all(Term::is_linear)
        && poly.vars().all(|var| match var {
            Var::Symbol(_) | Var::Counter(_) => true,
            Var::Floor(floor) => is_affine(&floor.numerator),
            Var::Min(options) => options.iter().all(is_affine),
            Var::Select(select) => {
                is_affine_condition(&select.condition) && is_affine(&select.then) && is_affine(&select.otherwise)
            }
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
pub fn first_fork(poly: &Poly) -> Option<Select> {
    let mut fork = None;
    poly.any(&mut |var| {
        fork = (matches!(var, Var::Min(_) | Var::Select(_)) && !var.is_invariant()).then(|| var.clone());
        fork.is_some()
    });
    let var = fork?;
    let Select { condition, then, otherwise } = match &var {
        Var::Select(select) => Select::clone(select),
        Var::Min(options) => {
            let (first, others) = (options[0].clone(), Poly::min_of(options[1..].iter().cloned()));
            Select { condition: Condition::non_negative(&others - &first), then: first, otherwise: others }
        }
        _ => unreachable!("a fork is a minimum or a select"),
    };
    Some(Select { condition, then: poly.replace(&var, &then), otherwise: poly.replace(&var, &otherwise) })
}
