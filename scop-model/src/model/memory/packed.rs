//! Packed triangles: arrays whose rows start at a quadratic function of their number.
//!
//! `a[i·(i + 1)/2 + j]`, or a running index that comes to the same, is read as `a[i][j]` through a table of rows that
//! the guard makes. That split is exact, but says nothing about which rows overlap, so the array must not be written.

use super::layout::Offset;
use crate::Base;
use crate::guard::{Definition, InvariantId};
use crate::model::algebra::{Poly, Range, Var, formula};
use crate::model::control::Scope;
use crate::model::evolution::Evolution;
use crate::model::failure::Built;
use crate::op::Type;

/// The offsets of an array's accesses, each split into a row and a place in it.
pub struct Triangle {
    /// The bytes to the start of the row that `Var::Entry(0)` numbers.
    start: Poly,
    pub rows: Vec<Poly>,
    pub offsets: Vec<Offset>,
}

/// Splits offsets that each hold the square of one counter, if they agree on where rows start.
pub(super) fn as_triangle(evolution: &Evolution, offsets: &[Offset]) -> Option<Triangle> {
    let (number, mut triangle) = (Var::Entry(0), None::<Triangle>);
    for offset in offsets {
        let doubled = evolution.facts.simplify(&offset.bytes, evolution.graph.scope(offset.at)).doubled();
        let bytes = doubled.floor_div(&2.into());
        let row = bytes.terms().iter().find_map(|term| match &term.monomial[..] {
            [first @ Var::Counter(_), second] if first == second => Some(first.clone()),
            _ => None,
        })?;
        let start =
            bytes.filter(|term| term.contains(&row) && term.iter().all(|var| *var == row || var.is_invariant()));
        let start = start.replace(&row, &number.clone().into());
        let known = triangle.get_or_insert(Triangle { start, rows: Vec::new(), offsets: Vec::new() });
        let rest = &bytes - known.start.replace(&number, &row.clone().into());
        if rest.terms().iter().any(|term| term.monomial.len() > 1 && term.monomial.contains(&row)) {
            return None;
        }
        known.rows.push(row.into());
        known.offsets.push(Offset { bytes: rest, ..*offset });
    }
    triangle
}

/// Has the guard make the table of a triangle whose first row starts at `first`.
pub(super) fn table_of(evolution: &mut Evolution, triangle: &Triangle, first: InvariantId) -> Built<Base> {
    let mut lasts = vec![Poly::default()];
    for (row, offset) in triangle.rows.iter().zip(&triangle.offsets) {
        lasts.push(evolution.upper_bound(row, offset.at)?);
    }
    let (last, offset) = (formula(&evolution.facts.greatest(lasts, Scope::Anywhere))?, formula(&triangle.start)?);
    let table = evolution.facts.invariants.add(
        Definition::Table { first, last, offset },
        Type::Pointer,
        Range::new(1, i64::MAX),
    );
    Ok(Base::Rows { table, pitch: Type::Pointer.bytes().into() })
}
