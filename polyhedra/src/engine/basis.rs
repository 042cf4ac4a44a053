//! Generalized basis reduction (Lovász and Scarf, "The generalized basis reduction algorithm", 1992).
//!
//! The *width* `F_k(b)` of a polytope along `b` is the maximum of `b·(x - y)` over pairs of its points
//! that agree on the first `k` basis vectors. A basis is reduced when no vector is much wider than its
//! successor can be made; its first vector is then nearly the thinnest of all integer directions.
//!
//! The sliver `0 <= 100x - 99y <= 5, 0 <= x <= 50` is 50 wide along `x` and along `y`, but has a width
//! below 1 along `x - y`, which reduction finds in one step.

use super::matrix::{self, Row};
use super::tableau::{Ratio, Tableau};
use super::{Poly, Z};
use crate::{Error, Result};

/// Changes the coordinates of a bounded, full-dimensional poly so that the first is a thin one.
pub fn reduce(poly: &mut Poly) -> Result<()> {
    let dims = poly.width() - 1;
    let mut pairs = Tableau::new(2 * dims, 2 * poly.inequalities.len());
    for row in poly.inequalities.iter() {
        let mut second = matrix::zeros(1 + dims);
        second[0] = row[0];
        second.extend_from_slice(&row[1..]);
        pairs.add_inequality(row)?;
        pairs.add_inequality(&second)?;
    }
    // Each basis vector `b` as the form `b·(x - y)`.
    let difference = |dim: usize| {
        let mut form = matrix::zeros(1 + 2 * dims);
        (form[1 + dim], form[1 + dims + dim]) = (Z::ONE, Z::MINUS_ONE);
        form
    };
    let mut basis: Vec<Row> = (0..dims).map(difference).collect();
    // `levels[k]` holds the pairs that agree on the first `k` vectors.
    let mut levels = vec![pairs];
    while levels.len() < dims {
        let k = levels.len() - 1;
        let (own, _) = width(&mut levels[k], &basis[k])?;
        if k == 0 && own.floor() < Z::TWO {
            break;
        }
        let mut next = levels[k].clone();
        next.add_priced_equality(&basis[k])?;
        // The dual value is the real multiple of this vector that narrows the next one most.
        let (_, price) = width(&mut next, &basis[k + 1])?;
        let mut narrowed = |multiple: Z| -> Result<(Ratio, Z, Row)> {
            let mut vector = basis[k + 1].clone();
            matrix::combine(&mut vector, Z::ONE, -multiple, &basis[k]);
            Ok((width(&mut levels[k], &vector)?.0, multiple, vector))
        };
        let mut best = narrowed(price.floor())?;
        if !price.is_integer() {
            let other = narrowed(price.ceil())?;
            if other.0.is_below(best.0) {
                best = other;
            }
        }
        let (following, multiple, vector) = best;
        basis[k + 1] = vector;
        poly.shear(k + 2, multiple, k + 1);
        if following
            .is_below(Ratio { numerator: own.numerator * Z::small(3), denominator: own.denominator * Z::small(4) })
        {
            basis.swap(k, k + 1);
            poly.swap_columns(k + 1, k + 2);
            levels.truncate(k.max(1));
        } else {
            levels.push(next);
        }
    }
    Ok(())
}

fn width(pairs: &mut Tableau, form: &[Z]) -> Result<(Ratio, Ratio)> {
    pairs.maximize_with_price(form, Z::ONE)?.ok_or(Error::Unbounded)
}
