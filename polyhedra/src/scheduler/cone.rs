//! The generators of a cone, by the double description method.
//!
//! See Fukuda and Prodon, "Double description method revisited" (1996). A cone is kept as *lines* and *rays*,
//! starting from the whole space, and is cut by one constraint at a time. Cutting the quadrant with the rays
//! `(1, 0)` and `(0, 1)` by `x >= y` keeps the first, drops the second, and adds their combination `(1, 1)`.

use num_integer::Integer;
use smallvec::SmallVec;

use crate::{Error, Result, budget};

pub(super) type Vector = SmallVec<[i64; 12]>;

const MAX_RAYS: usize = 10_000;

#[cold]
pub(super) fn overflow() -> Error {
    Error::Limit { what: "the size in bits of a number in the scheduler", limit: 63 }
}

/// Never `i64::MIN`, so that the result can be negated.
#[inline]
pub(super) fn narrow(value: i128) -> Result<i64> {
    i64::try_from(value).ok().filter(|&value| value != i64::MIN).ok_or_else(overflow)
}

/// The sum of the products.
#[inline]
pub(super) fn sum_products(pairs: impl Iterator<Item = (i64, i64)>) -> Result<i64> {
    let (mut sum, mut has_wrapped) = (0i64, false);
    for (a, b) in pairs {
        let (product, first) = a.overflowing_mul(b);
        let (next, second) = sum.overflowing_add(product);
        sum = next;
        has_wrapped |= first | second;
    }
    if has_wrapped || sum == i64::MIN { Err(overflow()) } else { Ok(sum) }
}

pub(super) fn dot(a: &[i64], b: &[i64]) -> Result<i64> {
    sum_products(a.iter().copied().zip(b.iter().copied()))
}

/// Divides by the common factor.
pub(super) fn reduce(vector: &mut [i64]) {
    let mut common = 0;
    for value in vector.iter().filter(|value| **value != 0) {
        common = if value.abs() == 1 { 1 } else { value.gcd(&common) };
        if common == 1 {
            return;
        }
    }
    if common > 1 {
        vector.iter_mut().for_each(|value| *value /= common);
    }
}

/// Sets `vector` to `scale * vector + factor * other`, less its common factor.
pub(super) fn combine(vector: &mut [i64], scale: i64, factor: i64, other: &[i64]) -> Result<()> {
    // Where no entry and no factor is large, nothing can overflow, and the loop is a vector loop.
    let size = |bits: u64, value: &i64| bits | (value ^ (value >> 63)) as u64;
    if vector.iter().chain(other).fold([scale, factor].iter().fold(0, size), size) < 1 << 30 {
        vector.iter_mut().zip(other).for_each(|(value, other)| *value = scale * *value + factor * other);
    } else {
        for (value, other) in vector.iter_mut().zip(other) {
            *value = narrow(i128::from(scale) * i128::from(*value) + i128::from(factor) * i128::from(*other))?;
        }
    }
    reduce(vector);
    Ok(())
}

pub(super) fn unit_vectors(dims: usize) -> Vec<Vector> {
    (0..dims).map(|one| (0..dims).map(|at| i64::from(at == one)).collect()).collect()
}

/// Cuts the span of `lines` to where `normal` is zero. Returns the line that left, turned to where `normal` is positive.
pub(super) fn flatten(lines: &mut Vec<Vector>, normal: &[i64]) -> Result<Option<(Vector, i64)>> {
    for at in 0..lines.len() {
        let height = dot(&lines[at], normal)?;
        if height == 0 {
            continue;
        }
        let mut pivot = lines.remove(at);
        pivot.iter_mut().for_each(|value| *value *= height.signum());
        lines[at..].iter_mut().try_for_each(|line| lower(line, normal, &pivot, height.abs()))?;
        return Ok(Some((pivot, height.abs())));
    }
    Ok(None)
}

/// Moves `vector` along `pivot` to where `normal` is zero.
fn lower(vector: &mut [i64], normal: &[i64], pivot: &[i64], height: i64) -> Result<()> {
    match dot(vector, normal)? {
        0 => Ok(()),
        own => combine(vector, height, -own, pivot),
    }
}

struct Ray {
    direction: Vector,
    /// A bit for each inequality so far that is zero on the ray.
    touches: u128,
}

/// Vectors whose combinations with non-negative weights are the cone where all `equalities` are zero and no
/// `inequalities` are negative.
pub(super) fn generators(dims: usize, equalities: &[Vector], inequalities: &[Vector]) -> Result<Vec<Vector>> {
    budget::spend((dims * (equalities.len() + inequalities.len())) as u64)?;
    let mut lines = unit_vectors(dims);
    for normal in equalities {
        flatten(&mut lines, normal)?;
    }
    let (mut rays, mut facets) = (Vec::<Ray>::new(), 0);
    for normal in inequalities {
        let bit = 1u128
            .checked_shl(facets)
            .ok_or(Error::Limit { what: "the number of faces of a dependence", limit: 128 })?;
        if let Some((direction, height)) = flatten(&mut lines, normal)? {
            for ray in &mut rays {
                lower(&mut ray.direction, normal, &direction, height)?;
                ray.touches |= bit;
            }
            rays.push(Ray { direction, touches: bit - 1 });
        } else if !cut(&mut rays, normal, bit)? {
            continue;
        }
        facets += 1;
    }
    let opposites: Vec<Vector> = lines.iter().map(|line| line.iter().map(|value| -value).collect()).collect();
    Ok(rays.into_iter().map(|ray| ray.direction).chain(lines).chain(opposites).collect())
}

/// Cuts by an inequality that is zero on all lines, and tells whether that changed anything.
fn cut(rays: &mut Vec<Ray>, normal: &[i64], bit: u128) -> Result<bool> {
    let heights = rays.iter().map(|ray| dot(&ray.direction, normal)).collect::<Result<SmallVec<[i64; 32]>>>()?;
    if heights.iter().all(|&height| height >= 0) {
        return Ok(false);
    }
    let mut added = Vec::new();
    for (below, &depth) in rays.iter().zip(&heights).filter(|(_, height)| **height < 0) {
        budget::spend((rays.len() * rays.len() / 32) as u64)?;
        for (above, &height) in rays.iter().zip(&heights).filter(|(_, height)| **height > 0) {
            // Two rays span an edge of the cone if no third touches all that they both do.
            let shared = below.touches & above.touches;
            if rays.iter().filter(|ray| ray.touches & shared == shared).nth(2).is_none() {
                let mut direction = Vector::from_slice(&below.direction);
                combine(&mut direction, height, -depth, &above.direction)?;
                added.push(Ray { direction, touches: shared | bit });
            }
        }
        if rays.len() + added.len() > MAX_RAYS {
            return Err(Error::Limit { what: "the number of corners of a dependence", limit: MAX_RAYS });
        }
    }
    let mut heights = heights.into_iter();
    rays.retain_mut(|ray| {
        let height = heights.next().unwrap_or(0);
        ray.touches |= if height == 0 { bit } else { 0 };
        height >= 0
    });
    rays.append(&mut added);
    Ok(true)
}
