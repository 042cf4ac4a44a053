//! Finds the dimensions whose strides are constants: rows of a fixed length, and the fields of a struct.

use super::layout::{Offset, Shape, spread};
use crate::model::algebra::{Poly, Term, Var};
use crate::model::control::Scope;
use crate::model::evolution::Evolution;
use crate::model::failure::{Built, Recover};
use conure_polyhedra::Int;

/// The shortest constant row that a subscript of unknown range is taken to stay within.
const MIN_ROW: i64 = 16;

/// Splits the innermost subscript by its constant strides, smallest first: rows of a fixed length,
/// and the fields of a struct.
pub(super) fn split_constant_rows(evolution: &mut Evolution, shape: &mut Shape, offsets: &[Offset]) -> Built<()> {
    let (dim, mut tried) = (shape.strides.len() - 1, Int::from(1));
    loop {
        let terms = shape.subscripts.iter().flat_map(|row| row[dim].terms());
        let mut lengths: Vec<Int> =
            terms.filter(|term| !term.is_invariant()).map(|term| term.coefficient.abs()).collect();
        lengths.retain(|length| {
            let is_whole = |row: &Vec<Poly>| keeps_floors_whole(&without_remainders(&row[dim], length), length);
            *length > tried && shape.subscripts.iter().all(is_whole)
        });
        lengths.sort();
        lengths.dedup();
        let Some(shortest) = lengths.first().cloned() else { return Ok(()) };
        let mut best: Option<(Int, Shape)> = None;
        for length in lengths.into_iter().take_while(|length| *length < &shortest + &shortest).take(4) {
            let split = with_rows(evolution, shape, dim, &length, offsets)?;
            let columns = spread(evolution, &split, dim + 1, offsets).if_affine()?;
            let rows = spread(evolution, &split, dim, offsets).if_affine()?.filter(|rows| rows.degree() > 0);
            // Where one access runs through all of them, they are only the blocks of another.
            let spans_all = |columns: &Poly| {
                let excess = |rows: &Poly| evolution.facts.sample(&(columns - rows * Poly::constant(&length)));
                rows.as_ref().and_then(excess).is_some_and(|excess| !excess.is_negative())
            };
            let fits = |columns: &Poly| match evolution.facts.range(columns, Scope::Anywhere) {
                range if range.high < length => true,
                range => range.low < length && length >= MIN_ROW && !spans_all(columns),
            };
            if let Some(typical) = columns.filter(fits).and_then(|columns| evolution.facts.sample(&columns))
                && best.as_ref().is_none_or(|best| typical < best.0)
            {
                best = Some((typical, split));
            }
            tried = length;
        }
        if let Some((_, split)) = best {
            (*shape, tried) = (split, Int::from(1));
        }
    }
}

/// Splits one dimension into rows of a constant length.
fn with_rows(evolution: &mut Evolution, shape: &Shape, dim: usize, length: &Int, offsets: &[Offset]) -> Built<Shape> {
    let nearest = |value: &Int| (value + length.floor_div(&2.into())).floor_div(length);
    let mut split = shape.clone();
    split.strides.insert(dim, &shape.strides[dim] * Poly::constant(length));
    for (subscripts, offset) in split.subscripts.iter_mut().zip(offsets) {
        let toward_zero = |value: &Int| if value.is_negative() { -nearest(&-value) } else { nearest(value) };
        let is_half = |value: &Int| value.abs() + value.abs() == *length;
        let row = without_remainders(&subscripts[dim], length)
            .without_constant()
            .map_coefficients(|c| if is_half(c) { Int::default() } else { toward_zero(c) });
        let column = &subscripts[dim] - &row * Poly::constant(length);
        let least = evolution.lower_bound(&column, offset.at).if_affine()?.and_then(|least| least.as_constant());
        let most = evolution.upper_bound(&column, offset.at).if_affine()?.and_then(|most| most.as_constant());
        let carry = least.or(most).map_or_else(|| nearest(&column.constant_term()), |end| end.floor_div(length));
        subscripts[dim] = column - Poly::constant(&carry * length);
        subscripts.insert(dim, row + Poly::constant(carry));
    }
    Ok(split)
}

/// A subscript without the remainders that stay within one row of some length, as in `a[i][(i + shift) % length]`.
/// The floor in such a remainder looks like a step from row to row, but only takes back what its numerator adds.
fn without_remainders(subscript: &Poly, length: &Int) -> Poly {
    let remainder = |Term { monomial, coefficient }: &Term| {
        let [quotient] = monomial.as_slice() else { return None };
        // A quotient that is rounded towards zero is a choice of two floors.
        let rounded = if let Var::Select(select) = quotient { select.then.as_var()? } else { quotient };
        let Var::Floor(floor) = rounded else { return None };
        let (numerator, divisor) = (&floor.numerator, &floor.divisor);
        let fits = !quotient.is_invariant() && coefficient.floor_mod(divisor).is_zero() && coefficient.abs() <= *length;
        let added = numerator * Poly::constant(-coefficient.floor_div(divisor));
        let rest =
            (subscript - &added).filter(|term| term.iter().any(|var| !var.is_invariant() && added.mentions(var)));
        let rest = rest.filter(|term| term != monomial.as_slice());
        (fits && rest.content().floor_mod(length).is_zero())
            .then(|| added + Poly::term(monomial.clone(), coefficient.clone()))
    };
    subscript.terms().iter().filter_map(remainder).fold(subscript.clone(), |rest, remainder| rest - remainder)
}

/// Whether rows of some length would keep each floor in a subscript together with the counters in it.
fn keeps_floors_whole(subscript: &Poly, length: &Int) -> bool {
    subscript.vars().filter(|var| matches!(var, Var::Floor(_)) && !var.is_invariant()).all(|floor| {
        let is_related = |var: &Var| !var.is_invariant() && floor.any(&mut |inner| inner == var);
        subscript.filter(|monomial| monomial.iter().any(is_related)).content().floor_mod(length).is_zero()
    })
}
