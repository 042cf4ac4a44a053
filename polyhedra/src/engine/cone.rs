//! Rational cones and their duals, by the double description method (Motzkin, Raiffa, Thompson and
//! Thrall, 1953; Fukuda and Prodon, "Double description method revisited", 1996).
//!
//! A cone is the span of its *lines* plus the non-negative combinations of its *rays*. Its dual holds the
//! forms that vanish on the lines and are at least zero on the rays. So the dual of a system of
//! constraints is its generators, and the reverse. The rays `(1, 0)` and `(1, 3)`, the segment from 0 to 3,
//! have the dual rays `(0, 1)` and `(3, -1)`: `x >= 0` and `3 - x >= 0`.

use smallvec::SmallVec;

use super::Z;
use super::matrix::{self, Matrix, Row};
use crate::{Result, budget};

pub struct Cone {
    pub lines: Matrix,
    pub rays: Matrix,
}

/// One bit for each constraint so far, set if a ray lies on it.
type Incidence = SmallVec<[u64; 2]>;

struct Ray {
    direction: Row,
    lies_on: Incidence,
}

impl Cone {
    pub fn new(width: usize) -> Cone {
        Cone { lines: Matrix::new(width), rays: Matrix::new(width) }
    }

    /// The dual, with independent lines and extreme rays only.
    pub fn dual(&self) -> Result<Cone> {
        let width = self.lines.width();
        let mut lines = Matrix::new(width);
        (0..width).for_each(|column| lines.push_zeros()[column] = Z::ONE);
        let mut rays: Vec<Ray> = Vec::new();
        for form in self.lines.iter() {
            budget::spend((width * width / 8) as u64)?;
            take_line(&mut lines, &mut rays, form);
        }
        let mut seen: Incidence = SmallVec::from_elem(0, self.rays.len().div_ceil(64));
        for (index, form) in self.rays.iter().enumerate() {
            budget::spend((width * (width + rays.len()) / 8) as u64)?;
            let (word, bit) = (index / 64, 1 << (index % 64));
            if let Some(direction) = take_line(&mut lines, &mut rays, form) {
                rays.iter_mut().for_each(|ray| ray.lies_on[word] |= bit);
                rays.push(Ray { direction, lies_on: seen.clone() });
            } else {
                rays = cut(rays, form, word, bit)?;
            }
            seen[word] |= bit;
        }
        Ok(Cone { lines, rays: Matrix::from_rows(width, rays.iter().map(|ray| &ray.direction)) })
    }
}

/// Removes and returns a line on which `form` is positive, after using it to make `form` vanish on the rest.
fn take_line(lines: &mut Matrix, rays: &mut [Ray], form: &[Z]) -> Option<Row> {
    let index = (0..lines.len()).rfind(|&index| !matrix::dot(form, &lines[index]).is_zero())?;
    let value = matrix::dot(form, &lines[index]);
    let line = matrix::signed(&lines[index], value.signum(), Z::ZERO);
    lines.retain(|other, _| other != index);
    for row in lines.iter_mut().chain(rays.iter_mut().map(|ray| &mut ray.direction[..])) {
        let own = matrix::dot(form, row);
        if !own.is_zero() {
            matrix::combine(row, value.abs(), -own, &line);
            matrix::reduce(row);
        }
    }
    Some(line)
}

/// The extreme rays of the part where `form >= 0`.
fn cut(mut rays: Vec<Ray>, form: &[Z], word: usize, bit: u64) -> Result<Vec<Ray>> {
    let values: Vec<Z> = rays.iter().map(|ray| matrix::dot(form, &ray.direction)).collect();
    let mut crossings = Vec::new();
    for outside in (0..rays.len()).filter(|&ray| values[ray].is_negative()) {
        for inside in (0..rays.len()).filter(|&ray| values[ray].is_positive()) {
            budget::spend(1 + rays.len() as u64 / 16)?;
            let mut common: Incidence =
                rays[inside].lies_on.iter().zip(&rays[outside].lies_on).map(|(a, b)| a & b).collect();
            let on_face = |ray: &&Ray| ray.lies_on.iter().zip(&common).all(|(own, common)| own & common == *common);
            // Two rays are adjacent if no third lies on the smallest face that holds both.
            if rays.iter().filter(on_face).nth(2).is_none() {
                let mut direction = rays[outside].direction.clone();
                matrix::combine(&mut direction, values[inside], -values[outside], &rays[inside].direction);
                matrix::reduce(&mut direction);
                common[word] |= bit;
                crossings.push(Ray { direction, lies_on: common });
            }
        }
    }
    rays.iter_mut().zip(&values).filter(|(_, value)| value.is_zero()).for_each(|(ray, _)| ray.lies_on[word] |= bit);
    let kept = rays.into_iter().zip(values).filter(|(_, value)| !value.is_negative()).map(|(ray, _)| ray);
    Ok(kept.chain(crossings).collect())
}
