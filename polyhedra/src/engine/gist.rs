//! Simplifying a poly where a context is known to hold.
//!
//! A constraint is dropped when no integer point of the context satisfies the remaining ones and violates
//! it. In the context `0 <= i < n`, the gist of `0 <= j <= i and j < n` is `0 <= j <= i`.

use super::matrix::{self, Row};
use super::region::is_global;
use super::{Poly, Region, Z};
use crate::{Result, budget};

/// The gist of `poly` in the union of `context`, or `None` if it misses that union. Its unknowns are taken
/// for variables that the context leaves free.
pub fn gist(poly: &Poly, context: &[Region]) -> Result<Option<Poly>> {
    let Some(mut poly) = reduced(poly, context)? else { return Ok(None) };
    // Each disjunct of the context, with the poly's rows in its columns.
    let mut views = Vec::with_capacity(context.len());
    let mut meets_context = false;
    for region in context {
        budget::spend(2 * region.poly.weight())?;
        let mut region = region.clone();
        let rows = region.adopt(&poly)?;
        if !meets_context && !region.poly.is_plainly_disjoint(&poly) {
            let mut common = region.clone();
            common.add_all(&rows)?;
            meets_context = common.has_point()?;
        }
        views.push((region, rows));
    }
    if !meets_context {
        return Ok(None);
    }
    let equalities = poly.equalities.len();
    let mut is_kept = vec![true; poly.constraint_count()];
    for (index, is_kept) in is_kept.iter_mut().enumerate() {
        *is_kept = false;
        for (region, rows) in &mut views {
            let (row, is_equality) = constraint(rows, index);
            if !region.tableau.implies(row, Z::ONE)? || (is_equality && !region.tableau.implies(row, Z::MINUS_ONE)?) {
                *is_kept = true;
                break;
            }
        }
    }
    let mut order: Vec<usize> = (0..is_kept.len()).rev().filter(|&index| is_kept[index]).collect();
    order.sort_by_key(|&index| (index < equalities, is_global(constraint(&poly, index).0, poly.first_local())));
    for (position, &index) in order.iter().enumerate() {
        is_kept[index] = is_needed(&views, index, &order[position + 1..])?;
        if is_kept[index] && position + 1 < order.len() {
            for (region, rows) in &mut views {
                let (row, is_equality) = constraint(rows, index);
                region.add(row, is_equality)?;
            }
        }
    }
    poly.equalities.retain(|index, _| is_kept[index]);
    poly.inequalities.retain(|index, _| is_kept[equalities + index]);
    poly.simplified()
}

fn constraint(poly: &Poly, index: usize) -> (&[Z], bool) {
    match index.checked_sub(poly.equalities.len()) {
        None => (&poly.equalities[index], true),
        Some(index) => (&poly.inequalities[index], false),
    }
}

/// Whether some point of a view satisfies the constraints `others` and violates `index`.
fn is_needed(views: &[(Region, Poly)], index: usize, others: &[usize]) -> Result<bool> {
    for (region, rows) in views {
        let (row, is_equality) = constraint(rows, index);
        for sign in [Z::MINUS_ONE, Z::ONE].into_iter().take(1 + usize::from(is_equality)) {
            budget::spend(region.poly.weight())?;
            let mut outside = region.clone();
            outside.add(&matrix::signed(row, sign, Z::MINUS_ONE), false)?;
            for &other in others {
                let (row, is_equality) = constraint(rows, other);
                outside.add(row, is_equality)?;
            }
            if outside.has_point()? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// `poly` without the variables that an equality of every disjunct of the context determines.
fn reduced(poly: &Poly, context: &[Region]) -> Result<Option<Poly>> {
    let Some((first, rest)) = context.split_first() else { return Ok(None) };
    let end = poly.first_local();
    let mut poly = poly.clone();
    let mut has_changed = false;
    for row in first.poly.equalities.iter().filter(|row| is_global(row, end)) {
        let pivot = matrix::last_column(row);
        let is_shared =
            |other: &Region| other.poly.equalities.iter().any(|own| own[..end] == row[..end] && is_global(own, end));
        if pivot > 0 && row[pivot].is_unit() && rest.iter().all(is_shared) {
            let source = Row::from_slice(&row[..end]);
            poly.for_each_row(|target| {
                if !target[pivot].is_zero() {
                    matrix::cancel(target, &source, pivot);
                    has_changed = true;
                }
            });
        }
    }
    if has_changed { poly.simplified() } else { Ok(Some(poly)) }
}
