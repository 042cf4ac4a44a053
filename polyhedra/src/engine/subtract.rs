//! Set difference and inclusion.
//!
//! Taking `c1 and ... and cn` from a region leaves the disjoint pieces `c1 and ... and c(k-1) and not ck`.
//! Constraints that the region implies give no piece, and a subtrahend that misses it does not cut it. So
//! `0 <= x <= 9` less `x >= 4 and x >= -1 and x <= 6` is `0 <= x <= 3` and `7 <= x <= 9`. Subtrahends have no
//! unknowns: a floor is defined everywhere, so only the constraints on it are negated.

use std::ops::ControlFlow;

use smallvec::SmallVec;

use super::matrix;
use super::region::shares_floors;
use super::{Poly, Region, Z};
use crate::{Result, budget};

/// The constraints of a subtrahend that matter, each with whether it is an equality.
type Cuts<'a> = SmallVec<[(&'a [Z], bool); 16]>;

/// The constraints of `other` that cut `region`, or `None` if the two have no point in common.
fn cuts<'a>(region: &mut Region, other: &'a Poly) -> Result<Option<Cuts<'a>>> {
    let mut cuts = Cuts::new();
    let tableau = &mut region.tableau;
    for (row, is_equality) in other.constraints().filter(|&(row, is_equality)| !region.poly.states(row, is_equality)) {
        let (holds, holds_opposite) =
            (tableau.implies(row, Z::ONE)?, !is_equality || tableau.implies(row, Z::MINUS_ONE)?);
        if (!holds && !tableau.reaches(row, Z::ONE, Z::ZERO)?)
            || (!holds_opposite && !tableau.reaches(row, Z::MINUS_ONE, Z::ZERO)?)
        {
            return Ok(None);
        }
        if !(holds && holds_opposite) {
            cuts.push((row, is_equality));
        }
    }
    if cuts.len() <= 1 && cuts.iter().all(|cut| !cut.1) {
        return Ok(Some(cuts));
    }
    budget::spend(region.poly.weight())?;
    let mut common = region.clone();
    let numbers =
        cuts.iter().map(|&(row, is_equality)| common.add(row, is_equality)).collect::<Result<SmallVec<[_; 16]>>>()?;
    if !common.has_point()? {
        return Ok(None);
    }
    for (index, number) in numbers.into_iter().enumerate().rev() {
        if let Some(number) = number
            && common.tableau.drop_if_redundant(number)?
        {
            cuts.remove(index);
        }
    }
    Ok(Some(cuts))
}

/// Appends the nonempty pieces of `region` that lie outside `other`, and returns nothing; or returns
/// `region`, whole, if `other` misses it.
pub fn split(mut region: Region, other: &Poly, pieces: &mut Vec<Region>) -> Result<Option<Region>> {
    if region.poly.is_plainly_disjoint(other) {
        return Ok(Some(region));
    }
    let mut original = None;
    let adopted;
    let other = if shares_floors(&region.poly, other) {
        other
    } else {
        original = Some(region.clone());
        adopted = region.adopt(other)?;
        &adopted
    };
    let Some(cuts) = cuts(&mut region, other)? else { return Ok(Some(original.unwrap_or(region))) };
    for (index, &(row, is_equality)) in cuts.iter().enumerate() {
        pieces.extend(region.part(&matrix::violation(row))?);
        if is_equality {
            pieces.extend(region.part(&matrix::signed(row, Z::ONE, Z::MINUS_ONE))?);
        }
        if index + 1 < cuts.len() {
            region.add(row, is_equality)?;
        }
    }
    Ok(None)
}

/// Visits disjoint, nonempty pieces whose union is the nonempty `region` less `others`. The visitor is
/// told whether the piece is smaller than the region.
pub fn for_each_piece(
    region: Region,
    others: &[Poly],
    mut visit: impl FnMut(Region, bool) -> Result<ControlFlow<()>>,
) -> Result<ControlFlow<()>> {
    let (mut pending, mut pieces) = (Vec::new(), Vec::new());
    let mut current = Some((region, 0, false));
    while let Some((region, next, is_cut)) = current.take().or_else(|| pending.pop()) {
        let Some(other) = others.get(next) else {
            if visit(region, is_cut)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
            continue;
        };
        budget::spend(4)?;
        current = split(region, other, &mut pieces)?.map(|whole| (whole, next + 1, is_cut));
        pending.extend(pieces.drain(..).rev().map(|piece| (piece, next + 1, true)));
    }
    Ok(ControlFlow::Continue(()))
}

/// Appends the pieces of `poly` outside `others`.
pub fn subtract(poly: &Poly, others: &[Poly], results: &mut Vec<Poly>) -> Result<()> {
    if others.iter().any(|other| poly.is_plain_subset(other)) {
        return Ok(());
    }
    let region = Region::new(poly.with_room(4))?;
    if !region.has_point()? {
        return Ok(());
    }
    let keep = |piece: Region, is_cut: bool| {
        results.extend(if is_cut { piece.poly.tidied_nonempty()? } else { Some(piece.poly) });
        crate::set::limits::check_disjuncts(results.len()).map(ControlFlow::Continue)
    };
    for_each_piece(region, others, keep).map(drop)
}

/// Whether every point of `poly` is in one of `others`.
pub fn is_covered(poly: &Poly, others: &[Poly]) -> Result<bool> {
    let mut region = Region::new(poly.with_room(4))?;
    let Some(point) = region.point()? else { return Ok(true) };
    let variables = &point[..poly.first_local()];
    let Some(home) = others.iter().position(|other| other.holds_at(&other.extend_point(variables))) else {
        return Ok(false);
    };
    // The poly that holds this point is the likeliest to hold the rest.
    let adopted = region.adopt(&others[home])?;
    let mut is_inside = true;
    for (row, is_equality) in adopted.constraints() {
        if !region.poly.states(row, is_equality)
            && (region.meets(&matrix::violation(row))?
                || (is_equality && region.meets(&matrix::signed(row, Z::ONE, Z::MINUS_ONE))?))
        {
            is_inside = false;
            break;
        }
    }
    if is_inside || others.len() == 1 {
        return Ok(is_inside);
    }
    Ok(for_each_piece(region, others, |_, _| Ok(ControlFlow::Break(())))?.is_continue())
}
