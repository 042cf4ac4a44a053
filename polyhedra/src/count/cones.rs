//! Barvinok's signed decomposition of a simplicial cone into unimodular ones ("A polynomial time algorithm for
//! counting integral points in polyhedra when the dimension is fixed", 1994).
//!
//! The *index* of a cone is the determinant of its normals. Take an integer vector that is a combination of the
//! normals with factors of at most a half. Put in the place of each normal in turn, it gives cones of at most
//! half the index, whose signed sum is the cone, but for cones that hold a line and so count for nothing.
//! The normals `(1, 0)` and `(1, 2)` have index 2, and `(1, 1)` splits their cone into two of index 1.

use super::lattice;
use super::vertex::Vertex;
use crate::engine::Z;
use crate::engine::matrix::{self, Matrix, Row};
use crate::{Result, budget};

pub struct Cone {
    pub sign: Z,
    pub normals: Matrix,
    /// The product of normal `j` and ray `k` is the index if `j = k`, and otherwise zero.
    pub rays: Matrix,
    index: Z,
}

impl Cone {
    /// The cone at `vertex`, with the shortest normals.
    fn at(vertex: &Vertex) -> Cone {
        let (mut normals, mut rays) = (vertex.normals(), vertex.rays());
        let contents: Row = normals.iter().map(matrix::content).collect();
        let all = contents.iter().fold(Z::ONE, |all, &content| all * content);
        for (k, &content) in contents.iter().enumerate() {
            matrix::divide(&mut normals[k], content);
            matrix::divide(&mut rays[k], all.floor_div(content));
        }
        Cone { sign: Z::ONE, normals, rays, index: vertex.denominator.floor_div(all) }
    }

    /// The factors, times the index, of a short integer combination of the normals. One of them is positive.
    fn short_combination(&self) -> Result<Row> {
        let mut basis: Vec<Row> =
            (0..self.rays.len()).map(|axis| self.rays.iter().map(|ray| ray[axis]).collect()).collect();
        lattice::reduce(&mut basis)?;
        basis.iter_mut().flatten().for_each(|factor| *factor -= factor.nearest_div(self.index) * self.index);
        let length = |factors: &Row| factors.iter().fold(Z::ZERO, |sum, factor| sum + factor.abs());
        let candidates = basis.into_iter().filter(|factors| !matrix::is_zero(factors));
        let mut factors = candidates.min_by_key(length).expect("above index 1, the normals miss an integer vector");
        if !factors.iter().any(|factor| factor.is_positive()) {
            matrix::negate(&mut factors);
        }
        Ok(factors)
    }

    /// The cone with `normal`, which has the given `factors`, in the place of normal `place`.
    fn replacing(&self, place: usize, normal: &[Z], factors: &[Z]) -> Cone {
        let (mut normals, mut rays, sign) = (self.normals.clone(), self.rays.clone(), factors[place].signum());
        normals[place].copy_from_slice(normal);
        for (k, ray) in rays.iter_mut().enumerate() {
            if k != place {
                matrix::combine(ray, factors[place], -factors[k], &self.rays[place]);
                matrix::divide(ray, self.index);
            }
            if sign.is_negative() {
                matrix::negate(ray);
            }
        }
        Cone { sign: self.sign * sign, normals, rays, index: factors[place].abs() }
    }
}

/// The cones of index 1 that add up to the cone at `vertex`.
pub fn unimodular(vertex: &Vertex) -> Result<Vec<Cone>> {
    let (mut pending, mut done) = (vec![Cone::at(vertex)], Vec::new());
    while let Some(cone) = pending.pop() {
        budget::spend(8 + cone.rays.len().pow(2) as u64)?;
        if cone.index == Z::ONE {
            done.push(cone);
            continue;
        }
        let factors = cone.short_combination()?;
        let mut normal = matrix::zeros(factors.len());
        cone.normals.iter().zip(&factors).for_each(|(own, &factor)| matrix::combine(&mut normal, Z::ONE, factor, own));
        matrix::divide(&mut normal, cone.index);
        let places = (0..factors.len()).filter(|&place| !factors[place].is_zero());
        pending.extend(places.map(|place| cone.replacing(place, &normal, &factors)));
    }
    Ok(done)
}

/// A small vector that is orthogonal to no ray. Each entry serves the rays that end in its position.
pub fn generic_direction<'a>(cones: impl Iterator<Item = &'a Cone> + Clone, dims: usize) -> Row {
    let mut direction = Row::new();
    for axis in 0..dims {
        let mut barred = rustc_hash::FxHashSet::default();
        for ray in cones.clone().flat_map(|cone| cone.rays.iter()).filter(|ray| matrix::last_column(ray) == axis) {
            let rest = -matrix::dot(&direction, ray) * ray[axis].signum();
            if rest.is_multiple_of(ray[axis].abs()) {
                barred.insert(rest.floor_div(ray[axis].abs()));
            }
        }
        let mut entry = Z::ZERO;
        while barred.contains(&entry) {
            entry = if entry.is_positive() { -entry } else { Z::ONE - entry };
        }
        direction.push(entry);
    }
    direction
}
