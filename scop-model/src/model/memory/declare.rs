//! Adds an array of a known shape to the draft, and bounds its bytes.

use super::layout::{Offset, Shape};
use super::state::Memory;
use crate::model::algebra::{Poly, is_affine};
use crate::model::control::Scope;
use crate::model::evolution::Evolution;
use crate::model::failure::{Built, not_affine};
use crate::model::statements::{Draft, Touch};
use crate::op::Type;
use crate::{Array, Base, Storage, Stride, Subscript};

impl Memory {
    /// The first byte that is accessed, and the one after the last.
    pub fn byte_bounds(&self, evolution: &mut Evolution, offsets: &[Offset]) -> Built<(Poly, Poly)> {
        let (mut lows, mut highs) = (Vec::new(), Vec::new());
        for offset in offsets {
            let (low, high) = match self.checked_bounds(evolution, offset) {
                Some(bounds) => bounds,
                None => {
                    (evolution.lower_bound(&offset.bytes, offset.at)?, evolution.upper_bound(&offset.bytes, offset.at)?)
                }
            };
            lows.push(low);
            highs.push(high + i64::from(offset.size));
        }
        Ok((evolution.facts.least(lows, Scope::Anywhere), evolution.facts.greatest(highs, Scope::Anywhere)))
    }

    /// The least and the greatest offset of an access, if a check that the guard rules out tells them.
    fn checked_bounds(&self, evolution: &Evolution, offset: &Offset) -> Option<(Poly, Poly)> {
        let (block, size) = (evolution.graph[offset.at].block, i64::from(offset.size));
        self.bounds_checks.iter().find_map(|fit| {
            let start =
                evolution.facts.simplify(&(&offset.bytes - &fit.index * size), evolution.graph.scope(offset.at));
            let is_checked = fit.block != block && evolution.region.flow.dominates(fit.block, block);
            let is_near =
                evolution.graph.within(evolution.graph[evolution.graph.of_block(fit.block)].level, offset.at).is_some();
            let applies = start.is_invariant() && fit.most.is_invariant() && is_checked && is_near;
            applies.then(|| (start.clone(), start + &fit.most * size))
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
    touches: &[Touch],
    picks: Option<Vec<Poly>>,
) -> Built<()> {
    let mut stride = |stride: &Poly| match stride.as_constant() {
        Some(bytes) => bytes.to_i64().map_or_else(not_affine, |bytes| Ok(Stride::Fixed(bytes))),
        None => evolution.facts.invariant_of(stride, Type::I64).map(Stride::Runtime),
    };
    let strides = shape.strides.iter().map(&mut stride).collect::<Built<_>>()?;
    let whole = touches.iter().map(|touch| touch.ty).filter(|ty| ty.bytes() == shape.cell());
    let element = whole.min_by_key(|ty| !ty.is_float()).unwrap_or_else(|| Type::Int(8 * shape.cell() as u8));
    let array = draft.add_array(Array {
        name: format!("A{number}").into(),
        element,
        storage: Storage::Memory { base, strides },
    });
    for (position, touch) in touches.iter().enumerate() {
        let mut subscripts = Vec::new();
        for poly in picks.iter().map(|picks| &picks[position]).chain(&shape.subscripts[position]) {
            subscripts.push(if is_affine(poly) {
                Subscript::Index(evolution.index(poly, touch.at)?)
            } else {
                Subscript::Computed(draft.wide_node(evolution, touch.segment, poly, touch.at)?)
            });
        }
        draft.resolve(touch, array, subscripts, shape.span(touch.ty.bytes()));
    }
    Ok(())
}
