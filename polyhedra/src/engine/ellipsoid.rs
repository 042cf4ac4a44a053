//! Short lattice vectors and thin directions of a poly, guessed from an ellipsoid of about its shape.
//!
//! If the slack of each constraint `a` ranges over `w` values, then a step `v` has the length `sqrt(sum((a·v / w)^2))`.
//! Lattice reduction (Lenstra, Lenstra and Lovász, "Factoring polynomials with rational coefficients", 1982) finds a
//! basis of short steps, or in the dual norm a basis of forms that take few values.
//!
//! The arithmetic is in floating point, which is the same on every machine. It only steers: each result is a
//! unimodular integer matrix, whatever the rounding, and what is done with it is decided exactly.

use std::ops::Range;

use super::matrix::{Matrix, Row};
use super::simplify::is_opposite;
use super::{Poly, Z};
use crate::{Result, budget};

/// The width that stands for none, so that every step has some length.
const UNBOUNDED: f64 = (1 << 24) as f64;
/// The width that stands for that of an equality.
const FLAT: f64 = 1.0 / 64.0;
/// Reduction stops before an entry of the basis passes this.
const LARGEST_ENTRY: f64 = (1 << 30) as f64;

type Vector = smallvec::SmallVec<[f64; 12]>;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn subtract(target: &mut [f64], factor: f64, source: &[f64]) {
    target.iter_mut().zip(source).for_each(|(entry, other)| *entry -= factor * other);
}

fn unit(len: usize, at: usize) -> Vector {
    (0..len).map(|position| f64::from(position == at)).collect()
}

/// Each constraint and definition of `poly`, with the number of values that it takes. `top` finds a row's maximum.
pub fn slabs(poly: &Poly, mut top: impl FnMut(&[Z]) -> Result<Option<Z>>) -> Result<Vec<(Row, f64)>> {
    let mut slabs: Vec<(Row, f64)> = poly.equalities.iter().map(|row| (Row::from_slice(row), FLAT)).collect();
    for column in poly.first_local()..poly.first_unknown() {
        slabs.push((Row::from_slice(poly.definition(column)), poly.denominator(column).to_f64()));
    }
    for (index, row) in poly.inequalities.iter().enumerate() {
        if !poly.inequalities.iter().take(index).any(|earlier| is_opposite(&earlier[1..], &row[1..])) {
            slabs.push((Row::from_slice(row), top(row)?.map_or(UNBOUNDED, |top| top.to_f64() + 1.0)));
        }
    }
    Ok(slabs)
}

pub struct Ellipsoid {
    columns: Range<usize>,
    /// The rows of an upper triangle `R` for which a step `v` has the length `|R v|`.
    triangle: Vec<Vector>,
}

impl Ellipsoid {
    /// The ellipsoid in `columns` for constraints with these widths.
    pub fn new(slabs: &[(Row, f64)], columns: Range<usize>) -> Ellipsoid {
        let len = columns.len();
        let faint = |at: usize| unit(len, at).iter().map(|entry| entry / UNBOUNDED).collect();
        let mut triangle: Vec<Vector> = (0..len).map(faint).collect();
        for (slab, width) in slabs {
            // Givens rotations fold the row into the triangle.
            let mut row: Vector = slab[columns.clone()].iter().map(|entry| entry.to_f64() / width).collect();
            for (at, pivot) in triangle.iter_mut().enumerate() {
                if row[at] != 0.0 {
                    let length = (pivot[at] * pivot[at] + row[at] * row[at]).sqrt();
                    let (cos, sin) = (pivot[at] / length, row[at] / length);
                    for (upper, lower) in pivot[at..].iter_mut().zip(&mut row[at..]) {
                        (*upper, *lower) = (cos * *upper + sin * *lower, cos * *lower - sin * *upper);
                    }
                }
            }
        }
        Ellipsoid { columns, triangle }
    }

    /// A basis of the integer steps within the columns, the shortest about first.
    pub fn short_steps(&self) -> Result<Matrix> {
        let column = |at: usize| self.triangle.iter().map(|row| row[at]).collect();
        self.reduced((0..self.columns.len()).map(column).collect())
    }

    /// A basis of the integer forms on the columns, the thinnest about first.
    pub fn thin_forms(&self) -> Result<Matrix> {
        let len = self.columns.len();
        let inverse_row = |at: usize| {
            let mut solution = unit(len, at);
            for (next, row) in self.triangle.iter().enumerate().skip(at) {
                let value = solution[next] / row[next];
                subtract(&mut solution[next..], value, &row[next..]);
                solution[next] = value;
            }
            solution
        };
        self.reduced((0..len).map(inverse_row).collect())
    }

    /// The integer combinations of `vectors` that form a reduced basis, as rows over the columns.
    fn reduced(&self, mut vectors: Vec<Vector>) -> Result<Matrix> {
        let len = vectors.len();
        let mut basis: Vec<Vector> = (0..len).map(|at| unit(len, at)).collect();
        // The Gram-Schmidt vectors of those that are reduced, with their squared lengths.
        let mut normals: Vec<(Vector, f64)> = Vec::with_capacity(len);
        'reduction: for _ in 0..64 * len * len {
            let next = normals.len();
            if next == len {
                break;
            }
            budget::spend((1 + next * len / 4) as u64)?;
            let (mut normal, mut overlap) = (vectors[next].clone(), 0.0);
            for (earlier, (other, square)) in normals.iter().enumerate().rev() {
                let ratio = dot(&vectors[next], other) / square;
                let multiple = ratio.round();
                if multiple != 0.0 {
                    let (done, rest) = basis.split_at_mut(next);
                    if !done[earlier].iter().zip(&rest[0]).all(|(a, b)| (multiple * a).abs() + b.abs() < LARGEST_ENTRY)
                    {
                        break 'reduction;
                    }
                    subtract(&mut rest[0], multiple, &done[earlier]);
                    let (done, rest) = vectors.split_at_mut(next);
                    subtract(&mut rest[0], multiple, &done[earlier]);
                }
                if earlier + 1 == next {
                    overlap = ratio - multiple;
                }
                let along = dot(&normal, other) / square;
                subtract(&mut normal, along, other);
            }
            let square = dot(&normal, &normal);
            if normals.last().is_some_and(|(_, previous)| square < (0.99 - overlap * overlap) * previous) {
                normals.pop();
                vectors.swap(next - 1, next);
                basis.swap(next - 1, next);
            } else {
                normals.push((normal, square));
            }
        }
        let mut rows = Matrix::new(self.columns.end);
        for vector in basis {
            let entries = rows.push_zeros()[self.columns.clone()].iter_mut();
            entries.zip(vector).for_each(|(entry, value)| *entry = Z::small(value as i32));
        }
        Ok(rows)
    }
}
