//! Invariant polynomials and conditions, as the guard computes them.

use super::condition::Condition;
use super::poly::{Poly, Term, Var};
use crate::guard::Formula;
use crate::model::failure::{Built, OrNotAffine, not_affine};

/// An invariant polynomial, as the guard computes it.
pub fn formula(poly: &Poly) -> Built<Formula> {
    let number = |value: &conure_polyhedra::Int| value.to_i64().or_not_affine();
    let mut sum = None;
    for Term { monomial, coefficient } in poly.terms().iter().rev() {
        let is_subtracted = coefficient.is_negative() && sum.is_some();
        let coefficient = number(&if is_subtracted { -coefficient } else { coefficient.clone() })?;
        let mut factors =
            Vec::from_iter((coefficient != 1 || monomial.is_empty()).then_some(Formula::Constant(coefficient)));
        for var in monomial {
            factors.push(match var {
                Var::Symbol(id) | Var::Base(id) | Var::Address(id) => Formula::Signed(*id),
                Var::Floor(floor) => Formula::FloorDiv(formula(&floor.numerator)?.into(), number(&floor.divisor)?),
                Var::Min(options) => Formula::Min(options.iter().map(formula).collect::<Built<_>>()?),
                Var::Select(select) => Formula::Select(
                    test_formula(&select.condition)?.into(),
                    formula(&select.then)?.into(),
                    formula(&select.otherwise)?.into(),
                ),
                Var::Entry(column) => Formula::Entry(*column),
                Var::Counter(_) | Var::Field(_) | Var::Data(_) => return not_affine(),
            });
        }
        let product = factors.into_iter().reduce(|left, right| Formula::Mul(left.into(), right.into()));
        sum = match (sum, product) {
            (Some(sum), Some(product)) if is_subtracted => Some(Formula::Sub(Box::new(sum), product.into())),
            (Some(sum), Some(product)) => Some(Formula::Add(Box::new(sum), product.into())),
            (_, product) => product,
        };
    }
    Ok(sum.unwrap_or(Formula::Constant(0)))
}

/// An invariant condition, as the guard computes it.
pub fn test_formula(condition: &Condition) -> Built<Formula> {
    let all = |parts: &[Condition]| parts.iter().map(test_formula).collect::<Built<_>>();
    Ok(match condition {
        Condition::NonNegative(poly) => {
            let positive = poly.map_coefficients(|coefficient| coefficient.clone().max(0.into()));
            Formula::AtLeast(formula(&positive)?.into(), formula(&(&positive - poly))?.into())
        }
        Condition::All(parts) => Formula::And(all(parts)?),
        Condition::Any(parts) => Formula::Or(all(parts)?),
    })
}
