//! Merging disjuncts, after Verdoolaege, "Integer set coalescing", 2015.
//!
//! A constraint of one poly is *valid* if the other satisfies it, and a *cut* otherwise. The candidate
//! for their union consists of
//! - the valid constraints of both,
//! - each cut that the other poly oversteps by just one, relaxed by one, and
//! - the other poly's cuts, *wrapped*: rotated about their ridge with the relaxed cut until they are valid.
//!
//! The candidate contains both polys, and replaces them if it has no other integer point. For `x = 0, y = 0`
//! and `x = 1, y = 1`, the cut `x <= 0` relaxes to `x <= 1`, and `y >= 1` wraps to `y >= x`.

use super::matrix::{self, Matrix, Row};
use super::region::is_global;
use super::tableau::Tableau;
use super::{Poly, Region, Z, search};
use crate::{Result, budget};

/// The most relaxed cuts of one poly to wrap around. More are mostly one ridge, seen through equalities.
const HINGES: usize = 2;

enum Union {
    Apart,
    First,
    Second,
    Fused(Poly),
}

/// The same points in as few polys as merging pairs can reach.
pub fn coalesce(polys: Vec<Poly>) -> Result<Vec<Poly>> {
    if polys.len() <= 1 {
        return polys.into_iter().filter_map(|poly| poly.tidied().transpose()).collect();
    }
    // No two of these can be merged.
    let mut done: Vec<Region> = Vec::with_capacity(polys.len());
    'polys: for poly in polys {
        let Some(mut current) = poly.tidy_region()? else { continue };
        let mut index = done.len();
        while index > 0 {
            index -= 1;
            match unite(&mut done[index], &mut current)? {
                Union::Apart => {}
                Union::First => continue 'polys,
                Union::Second => drop(done.remove(index)),
                Union::Fused(fused) => {
                    done.remove(index);
                    let Some(fused) = fused.tidy_region()? else { continue 'polys };
                    (current, index) = (fused, done.len());
                }
            }
        }
        done.push(current);
    }
    Ok(done.into_iter().map(|region| region.poly).collect())
}

fn unite(a: &mut Region, b: &mut Region) -> Result<Union> {
    budget::spend(4)?;
    if is_plainly_separated(&a.poly, &b.poly) || is_separated(&a.poly, b)? || is_separated(&b.poly, a)? {
        return Ok(Union::Apart);
    }
    // Unknowns in the same columns may be taken for variables: projection distributes over union.
    if a.poly.definitions == b.poly.definitions {
        return unite_aligned(a, b);
    }
    if a.poly.has_unknowns()
        || b.poly.has_unknowns()
        || (has_foreign_floor(&a.poly, &b.poly) && has_foreign_floor(&b.poly, &a.poly))
    {
        return Ok(match () {
            () if !a.poly.has_unknowns() && contains(&a.poly, b)? => Union::First,
            () if !b.poly.has_unknowns() && contains(&b.poly, a)? => Union::Second,
            () => Union::Apart,
        });
    }
    let second = rebased(&b.poly, &a.poly);
    let mut wide = match rebased(&a.poly, second.as_ref().unwrap_or(&b.poly)) {
        Some(first) => Region::new(first)?,
        None => a.clone(),
    };
    let mut other = Region::new(wide.adopt(second.as_ref().unwrap_or(&b.poly))?)?;
    match unite_aligned(&mut wide, &mut other)? {
        Union::Apart if contains(&a.poly, b)? => Ok(Union::First),
        Union::Apart if contains(&b.poly, a)? => Ok(Union::Second),
        union => Ok(union),
    }
}

/// Whether `poly` has a floor that is no stride, and that `other` has nothing like. Two polys with such floors
/// hardly ever fuse, and are costly to compare.
fn has_foreign_floor(poly: &Poly, other: &Poly) -> bool {
    let end = poly.first_local();
    (end..poly.width()).filter(|&column| poly.stride_equality(column).is_none()).any(|column| {
        !(end..other.width()).any(|theirs| {
            other.denominator(theirs) == poly.denominator(column)
                && other.definition(theirs)[1..end] == poly.definition(column)[1..end]
        })
    })
}

/// `poly` with its strides defined like floors of `model` that differ only in the constant, if it has such.
/// Then `x mod 3 = 0` and `x mod 3 = 1` are adjacent values of one remainder.
fn rebased(poly: &Poly, model: &Poly) -> Option<Poly> {
    let end = poly.first_local();
    let is_simple = |row: &[Z], column: usize| matrix::is_zero(&row[end..column]);
    let mut result: Option<Poly> = None;
    for column in (end..poly.width()).filter(|&column| poly.stride_equality(column).is_some()) {
        let (own, denominator) = (poly.definition(column), poly.denominator(column));
        let alike = (end..model.width()).find(|&other| {
            let row = model.definition(other);
            row[other] == -denominator && row[1..end] == own[1..end] && is_simple(row, other)
        });
        if let Some(constant) = alike.map(|other| model.definition(other)[0])
            && constant != own[0]
            && is_simple(own, column)
        {
            let result = result.get_or_insert_with(|| poly.clone());
            result.shear(column, -(constant - own[0]).floor_div(denominator), 0);
            result.definition_mut(column)[0] = constant;
        }
    }
    result
}

/// Whether two equalities on the variables differ only in their constants, and by more than one.
fn is_plainly_separated(a: &Poly, b: &Poly) -> bool {
    let end = a.first_local();
    a.equalities.iter().any(|own| {
        let is_far = |row: &[Z]| {
            own[0] != row[0] && own[1..end] == row[1..end] && (own[0] - row[0]).abs() > Z::ONE && is_global(row, end)
        };
        b.equalities.iter().any(is_far) && is_global(own, end)
    })
}

/// Whether a constraint of `poly` on the variables leaves a gap between it and the other's points.
fn is_separated(poly: &Poly, other: &mut Region) -> Result<bool> {
    let end = poly.first_local();
    for (row, sign) in poly.halves() {
        if is_global(row, end) && !other.tableau.reaches(&row[..end], sign, Z::ONE)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn contains(poly: &Poly, region: &mut Region) -> Result<bool> {
    if let Some(point) = region.tableau.patched_point()
        && !poly.holds_at(&poly.extend_point(&point[..poly.first_local()]))
    {
        return Ok(false);
    }
    // The constraints without floors need no new columns, and are the likeliest to be overstepped by far.
    let end = poly.first_local();
    for (row, sign) in poly.halves().filter(|(row, _)| is_global(row, end)) {
        if search::may_meet(&mut region.tableau, &matrix::signed(&row[..end], -sign, Z::MINUS_ONE))? {
            return Ok(false);
        }
    }
    let mut region = region.clone();
    for (row, sign) in region.adopt(poly)?.halves().filter(|(row, _)| !is_global(row, end)) {
        if search::may_meet(&mut region.tableau, &matrix::signed(row, -sign, Z::MINUS_ONE))? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Adds the constraints of `poly` that are valid for `other` to `candidate`, and returns the cuts.
fn classify(poly: &Poly, other: &mut Region, candidate: &mut Poly) -> Result<Matrix> {
    let mut cuts = Matrix::new(poly.width());
    for (row, is_equality) in poly.constraints() {
        let is_stated = other.poly.states(row, is_equality);
        let holds = is_stated || other.tableau.implies(row, Z::ONE)?;
        if is_equality {
            let holds_opposite = is_stated || other.tableau.implies(row, Z::MINUS_ONE)?;
            if holds && holds_opposite {
                if !candidate.equalities.iter().any(|known| known == row) {
                    candidate.equalities.push(row);
                }
                continue;
            }
            if holds_opposite { &mut candidate.inequalities } else { &mut cuts }.push(&matrix::signed(
                row,
                Z::MINUS_ONE,
                Z::ZERO,
            ));
        }
        if holds { &mut candidate.inequalities } else { &mut cuts }.push(row);
    }
    Ok(cuts)
}

fn unite_aligned(a: &mut Region, b: &mut Region) -> Result<Union> {
    let empty = || Matrix::new(a.poly.width());
    let mut candidate =
        Poly { equalities: empty(), inequalities: empty(), definitions: a.poly.definitions.clone(), values: empty() };
    candidate.inequalities.reserve(a.poly.constraint_count() + b.poly.constraint_count() + 4);
    let cuts_a = classify(&a.poly, b, &mut candidate)?;
    if cuts_a.is_empty() {
        return Ok(Union::First);
    }
    let cuts_b = classify(&b.poly, a, &mut candidate)?;
    if cuts_b.is_empty() {
        return Ok(Union::Second);
    }
    let (near_a, near_b) = (relaxed(&cuts_a, &mut b.tableau)?, relaxed(&cuts_b, &mut a.tableau)?);
    candidate.inequalities.append(&near_a);
    candidate.inequalities.append(&near_b);
    let Some(mut candidate) = candidate.without_duplicates()?.map(Region::new).transpose()? else {
        return Ok(Union::Apart);
    };
    if is_within(&mut candidate, &cuts_a, &cuts_b)? {
        return Ok(Union::Fused(candidate.poly));
    }
    let before = candidate.poly.inequalities.len();
    let limit = largest_coefficient(&a.poly).max(largest_coefficient(&b.poly));
    for (poly, hinges, cuts) in [(&a.tableau, &near_a, &cuts_b), (&b.tableau, &near_b, &cuts_a)] {
        for hinge in hinges.iter().take(HINGES) {
            wrap(poly, hinge, cuts, limit, &mut candidate)?;
        }
    }
    if candidate.poly.inequalities.len() > before && is_within(&mut candidate, &cuts_a, &cuts_b)? {
        return Ok(Union::Fused(candidate.poly));
    }
    Ok(Union::Apart)
}

/// The cuts that are valid once relaxed by one, so relaxed.
fn relaxed(cuts: &Matrix, other: &mut Tableau) -> Result<Matrix> {
    let mut result = Matrix::new(cuts.width());
    for cut in cuts.iter() {
        if !other.reaches(cut, Z::MINUS_ONE, -Z::TWO)? {
            result.push(&matrix::signed(cut, Z::ONE, Z::ONE));
        }
    }
    Ok(result)
}

/// Whether no integer point of the candidate violates both a cut in `first` and one in `second`.
fn is_within(candidate: &mut Region, first: &Matrix, second: &Matrix) -> Result<bool> {
    let (first, second) = if first.len() <= second.len() { (first, second) } else { (second, first) };
    for cut in first.iter() {
        let mut outside = candidate.tableau.clone();
        outside.add_inequality(&matrix::violation(cut))?;
        for other in second.iter() {
            if search::may_meet(&mut outside, &matrix::violation(other))? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

fn largest_coefficient(poly: &Poly) -> Z {
    poly.constraints().flat_map(|(row, _)| &row[1..]).map(|entry| entry.abs()).max().unwrap_or(Z::ONE)
}

/// Adds to `candidate` each cut plus the least multiple of `hinge` that makes it valid for `poly`, on which
/// `hinge` is positive. Results with coefficients above `limit` are no simplification, and are left out.
fn wrap(poly: &Tableau, hinge: &[Z], cuts: &Matrix, limit: Z, candidate: &mut Region) -> Result<()> {
    // Minimizing cut/hinge is a linear program on the cone over the poly (Charnes and Cooper, 1962).
    let lifted = |row: &[Z]| -> Row {
        let mut lifted = Row::from_slice(row);
        lifted.push(row[0]);
        lifted[0] = Z::ZERO;
        lifted
    };
    let mut cone = poly.homogenized();
    cone.add_equality(&matrix::signed(&lifted(hinge), Z::ONE, Z::MINUS_ONE))?;
    if cone.is_empty() {
        return Ok(());
    }
    for cut in cuts.iter() {
        let Some(factor) = cone.maximize(&lifted(cut), Z::MINUS_ONE)?.filter(|factor| factor.numerator.is_positive())
        else {
            continue;
        };
        let mut wrapped = Row::from_slice(cut);
        matrix::combine(&mut wrapped, factor.denominator, factor.numerator, hinge);
        matrix::tighten(&mut wrapped);
        if wrapped[1..].iter().all(|entry| entry.abs() <= limit) && !candidate.tableau.implies(&wrapped, Z::ONE)? {
            candidate.add(&wrapped, false)?;
        }
    }
    Ok(())
}
