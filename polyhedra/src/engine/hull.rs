//! Single polys that contain a union.
//!
//! The affine hull is grown from integer points (Karr, "Affine relationships among variables of a
//! program", 1976): all equalities hold at the first point, and each further point that violates one
//! costs one. From `(0, 0)` come `x = 0, y = 0`, and `(2, 4)` leaves `y = 2x`.

use super::matrix::{self, Matrix, Row};
use super::{Poly, Region, Z, cone};
use crate::{Error, Result};

/// The equalities on the variables that hold at all integer points; `None` if there is no point.
pub fn affine_hull(polys: &[Poly]) -> Result<Option<Poly>> {
    let mut hull: Option<Poly> = None;
    for poly in polys {
        if hull.as_ref().is_some_and(|hull| hull.equalities.is_empty()) {
            break;
        }
        let mut region = Region::new(poly.with_room(1))?;
        let Some(point) = region.point()? else { continue };
        let equalities = &mut hull.get_or_insert_with(|| at_point(&point[..poly.first_local()])).equalities;
        admit(equalities, &point);
        // The equalities before `index` hold on this poly, so no point of it changes them.
        let mut index = 0;
        while index < equalities.len() {
            match point_off(&mut region, &equalities[index])? {
                Some(point) => admit(equalities, &point),
                None => index += 1,
            }
        }
    }
    hull.map_or(Ok(None), Poly::simplified)
}

/// `hull` with those strides of the `polys` that hold on all of them.
pub fn with_strides(mut hull: Poly, polys: &[Poly]) -> Result<Option<Poly>> {
    let end = hull.first_local();
    let mut tried: Vec<(&[Z], Z)> = Vec::new();
    for (index, poly) in polys.iter().enumerate() {
        for row in poly.equalities.iter() {
            let (form, modulus) = (&row[..end], matrix::content(&row[end..]));
            if modulus <= Z::ONE || tried.contains(&(form, modulus)) {
                continue;
            }
            tried.push((form, modulus));
            let mut others = polys[..index].iter().chain(&polys[index + 1..]);
            if others.try_fold(true, |holds, other| Ok::<_, Error>(holds && has_stride(other, form, modulus)?))? {
                let row = remainder(&mut hull, form, modulus);
                hull.equalities.push(&row);
            }
        }
    }
    if hull.locals() == 0 { Ok(Some(hull)) } else { hull.simplified() }
}

/// The row of `form mod modulus` in `poly`, which gains the floor.
fn remainder(poly: &mut Poly, form: &[Z], modulus: Z) -> Row {
    let column = poly.add_floor(form, modulus);
    Row::from_slice(poly.definition(column))
}

fn has_stride(poly: &Poly, form: &[Z], modulus: Z) -> Result<bool> {
    let mut off = poly.with_room(1);
    let row = remainder(&mut off, form, modulus);
    off.inequalities.push(&matrix::signed(&row, Z::ONE, Z::MINUS_ONE));
    Ok(!(off.simplify()? && off.has_point()?))
}

/// The poly whose only point is `point`, which starts with 1.
pub fn at_point(point: &[Z]) -> Poly {
    let mut poly = Poly::universe(point.len() - 1);
    poly.equalities.reserve(point.len() - 1);
    for (column, &value) in point.iter().enumerate().skip(1) {
        let row = poly.equalities.push_zeros();
        (row[0], row[column]) = (-value, Z::ONE);
    }
    poly
}

/// An integer point at which `form` is not zero.
fn point_off(region: &mut Region, form: &[Z]) -> Result<Option<Row>> {
    for sign in [Z::ONE, Z::MINUS_ONE] {
        if region.tableau.reaches(form, sign, Z::MINUS_ONE)? {
            let mut side = region.clone();
            side.restrict(&matrix::signed(form, sign, Z::MINUS_ONE))?;
            if let Some(point) = side.point()? {
                return Ok(Some(point));
            }
        }
    }
    Ok(None)
}

/// Keeps the combinations of `equalities` that hold at `point`.
fn admit(equalities: &mut Matrix, point: &[Z]) {
    let Some(first) = equalities.iter().position(|row| !matrix::dot(row, point).is_zero()) else { return };
    let source = Row::from_slice(&equalities[first]);
    let error = matrix::dot(&source, point);
    equalities.retain(|index, row| {
        let own = if index > first { matrix::dot(row, point) } else { Z::ZERO };
        if !own.is_zero() {
            matrix::combine(row, error, -own, &source);
            matrix::reduce(row);
        }
        index != first
    });
}

/// The affine hull, cut by each constraint of the polys, shifted until it holds on all of them.
pub fn simple_hull(polys: &[Poly]) -> Result<Option<Poly>> {
    let Some(mut hull) = affine_hull(polys)? else { return Ok(None) };
    let mut regions = Vec::with_capacity(polys.len());
    let mut directions = indexmap::IndexSet::new();
    for poly in polys {
        let Some(region) = poly.clone().tidy_region()? else { continue };
        if let Some(relaxed) = region.poly.clone().without_locals()? {
            directions.extend(relaxed.halves().map(|(row, sign)| matrix::signed(row, sign, -sign * row[0])));
        }
        regions.push(region);
    }
    'directions: for direction in directions {
        let mut shift = None;
        for region in &mut regions {
            let Some(depth) = region.tableau.maximize(&direction, Z::MINUS_ONE)? else { continue 'directions };
            shift = shift.max(Some(depth.floor()));
        }
        hull.inequalities.push(&matrix::signed(&direction, Z::ONE, shift.unwrap_or_default()));
    }
    hull.tidied()
}

/// The generators of the cones over the polys' rational relaxations, locals projected out.
pub fn generators(polys: &[Poly], width: usize) -> Result<cone::Cone> {
    let mut all = cone::Cone::new(width);
    for poly in polys {
        let Some(poly) = poly.clone().tidied()?.map_or(Ok(None), Poly::without_locals)? else { continue };
        let mut constraints = cone::Cone { lines: poly.equalities, rays: Matrix::from_rows(width, [[Z::ONE]]) };
        constraints.rays.append(&poly.inequalities);
        let own = constraints.dual()?;
        all.lines.append(&own.lines);
        all.rays.append(&own.rays);
    }
    Ok(all)
}

/// The closed convex hull of the polys' rational relaxations.
pub fn convex_hull(polys: &[Poly], variables: usize) -> Result<Option<Poly>> {
    let facets = generators(polys, 1 + variables)?.dual()?;
    Poly { equalities: facets.lines, inequalities: facets.rays, ..Poly::universe(variables) }.tidied()
}
