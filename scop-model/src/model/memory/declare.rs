//! Adds an array of a known shape to the draft, and bounds its bytes.

use super::extent::Bytes;
use super::layout::{Offset, Shape};
use super::state::Memory;
use crate::model::algebra::{Poly, is_affine};
use crate::model::control::Scope;
use crate::model::evolution::Evolution;
use crate::model::failure::{Built, not_affine};
use crate::model::statements::{Draft, DraftAccess};
use crate::op::Type;
use crate::{Array, Base, Storage, Stride, Subscript};

impl Memory {
    /// The bytes that some accesses may touch.
    pub fn byte_bounds(&self, evolution: &mut Evolution, offsets: &[Offset]) -> Built<Bytes> {
        let (mut starts, mut ends) = (Vec::new(), Vec::new());
        for offset in offsets {
            let Bytes { start, end } = match self.checked_bounds(evolution, offset) {
                Some(bytes) => bytes,
                None => Bytes {
                    start: evolution.lower_bound(&offset.bytes, offset.at)?,
                    end: evolution.upper_bound(&offset.bytes, offset.at)? + i64::from(offset.size),
                },
            };
            starts.push(start);
            ends.push(end);
        }
        Ok(Bytes {
            start: evolution.facts.least(starts, Scope::Anywhere),
            end: evolution.facts.greatest(ends, Scope::Anywhere),
        })
    }

    /// The bytes that an access may touch, if a check that the guard rules out tells them.
    fn checked_bounds(&self, evolution: &Evolution, offset: &Offset) -> Option<Bytes> {
        let (block, size) = (evolution.graph[offset.at].block, i64::from(offset.size));
        self.bounds_checks.iter().find_map(|check| {
            let start =
                evolution.facts.simplify(&(&offset.bytes - &check.index * size), evolution.graph.scope(offset.at));
            let is_checked = check.block != block && evolution.region.flow.dominates(check.block, block);
            let level = evolution.graph[evolution.graph.of_block(check.block)].level;
            let is_near = evolution.graph.within(level, offset.at).is_some();
            let applies = start.is_invariant() && check.most.is_invariant() && is_checked && is_near;
            applies.then(|| Bytes { end: &start + &check.most * size + size, start })
        })
    }
}

/// Adds an array, and fills in its accesses. `picks` holds each one's subscript for the base.
pub(super) fn declare(
    evolution: &mut Evolution,
    draft: &mut Draft,
    number: usize,
    base: Base,
    shape: &Shape,
    accesses: &[DraftAccess],
    picks: Option<Vec<Poly>>,
) -> Built<()> {
    let mut stride = |stride: &Poly| match stride.as_constant() {
        Some(bytes) => bytes.to_i64().map_or_else(not_affine, |bytes| Ok(Stride::Fixed(bytes))),
        None => evolution.facts.invariant_of(stride, Type::I64).map(Stride::Runtime),
    };
    let strides = shape.strides.iter().map(&mut stride).collect::<Built<_>>()?;
    let whole = accesses.iter().map(|access| access.ty).filter(|ty| ty.bytes() == shape.element_bytes());
    let element = whole.min_by_key(|ty| !ty.is_float()).unwrap_or_else(|| Type::Int(8 * shape.element_bytes() as u8));
    let array = draft.add_array(Array {
        name: format!("A{number}").into(),
        element,
        storage: Storage::Memory { base, strides },
    });
    for (position, access) in accesses.iter().enumerate() {
        let mut subscripts = Vec::new();
        for poly in picks.iter().map(|picks| &picks[position]).chain(&shape.subscripts[position]) {
            subscripts.push(if is_affine(poly) {
                Subscript::Index(evolution.index(poly, access.at)?)
            } else {
                Subscript::Computed(draft.wide_node(evolution, access.segment, poly, access.at)?)
            });
        }
        draft.resolve(access, array, subscripts, shape.span(access.ty.bytes()));
    }
    Ok(())
}
