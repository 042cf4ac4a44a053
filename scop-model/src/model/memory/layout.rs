//! An array's strides, and where its accesses fall.

use crate::model::algebra::Poly;
use crate::model::control::{Scope, VertexId};
use crate::model::evolution::Evolution;
use crate::model::failure::Built;

/// Where an access falls, from its array's base.
#[derive(Clone)]
pub struct Offset {
    pub bytes: Poly,
    pub size: u32,
    pub at: VertexId,
}

#[derive(Clone)]
pub struct Shape {
    /// The bytes from the base to the element whose subscripts are all zero.
    pub origin: Poly,
    /// In bytes, outermost first. The last is the size of an element.
    pub strides: Vec<Poly>,
    /// For each access, one per stride.
    pub subscripts: Vec<Vec<Poly>>,
}

impl Shape {
    pub fn element_bytes(&self) -> u32 {
        let bytes = self.strides.last().and_then(|stride| stride.as_constant()?.to_i64());
        bytes.expect("the last stride is the size of an element") as u32
    }

    /// The bytes from the base to the access at a position.
    pub fn offset(&self, position: usize) -> Poly {
        let steps = self.subscripts[position].iter().zip(&self.strides);
        steps.fold(self.origin.clone(), |sum, (subscript, stride)| sum + subscript * stride)
    }

    /// The elements that an access of `size` bytes covers.
    pub fn span(&self, size: u32) -> u32 {
        size / self.element_bytes()
    }
}

/// How far apart the subscripts of one dimension can be, elements covered included.
pub(super) fn spread(evolution: &mut Evolution, shape: &Shape, dim: usize, offsets: &[Offset]) -> Built<Poly> {
    let (mut lows, mut highs) = (Vec::new(), Vec::new());
    for (subscripts, offset) in shape.subscripts.iter().zip(offsets) {
        let more = if dim + 1 == shape.strides.len() { i64::from(shape.span(offset.size)) - 1 } else { 0 };
        lows.push(evolution.lower_bound(&subscripts[dim], offset.at)?);
        highs.push(evolution.upper_bound(&subscripts[dim], offset.at)? + more);
    }
    Ok(evolution.facts.greatest(highs, Scope::Anywhere) - evolution.facts.least(lows, Scope::Anywhere))
}
