//! Keeps each written array apart from every other, and from what the guard loads.

use super::arrays::split_address;
use super::condition::Condition;
use super::poly::{Poly, Var};
use super::rows::RowExtent;
use super::{Builder, Built, Failure};
use crate::detect::Reason;
use crate::guard::{AssumptionKind, InvariantId};
use crate::ir::{Object, Reach, ValueId};
use crate::op::Type;

/// The bytes that are accessed through one pointer.
#[derive(Clone)]
pub(super) struct Extent {
    pub base: InvariantId,
    /// From the base, the first byte and the one after the last, if they are known.
    pub bounds: Option<(Poly, Poly)>,
    pub is_written: bool,
    pub source: Option<ValueId>,
}

fn are_distinct(left: Option<Object>, right: Option<Object>) -> bool {
    let are_apart =
        |reaches| matches!(reaches, (Reach::Unique, _) | (_, Reach::Unique) | (Reach::Global, Reach::Global));
    left.into_iter().chain(right).any(|object| object.is_constant)
        || left.zip(right).is_some_and(|(left, right)| are_apart((left.reach, right.reach)))
}

impl Builder<'_> {
    pub(super) fn rule_out_overlap(&mut self, arrays: &[Extent], rows: Vec<RowExtent>) -> Built<()> {
        let mut extents = arrays.to_vec();
        extents.extend(self.loaded_extents(arrays)?);
        extents.append(&mut self.tables.extents);
        for (position, left) in extents.iter().enumerate() {
            for right in extents[..position].iter().filter(|right| left.is_written || right.is_written) {
                let is_new = self.is_buffer(left.base) || self.is_buffer(right.base);
                if left.base != right.base && (is_new || are_distinct(self.object(left.base), self.object(right.base)))
                {
                    continue;
                }
                self.location = left.source.and_then(|source| self.function.values[source].location.clone());
                let (left_start, left_end) = self.ends(left, left.base == right.base)?;
                let (right_start, right_end) = self.ends(right, left.base == right.base)?;
                let apart =
                    Condition::non_negative(right_start - left_end).or(Condition::non_negative(left_start - right_end));
                self.assume(&apart, AssumptionKind::NoAlias)?;
            }
        }
        extents.retain(|extent| !self.is_buffer(extent.base));
        self.separate_rows(rows, &extents)
    }

    /// What the guard loads: one extent per struct, unless the region writes to that struct too.
    fn loaded_extents(&mut self, arrays: &[Extent]) -> Built<Vec<Extent>> {
        let mut extents: Vec<Extent> = Vec::new();
        for (id, address) in self.invariants.loads.clone() {
            let (pointer, start) = split_address(&address);
            let (base, end) =
                (self.invariant_of(&pointer, Type::Pointer)?, &start + i64::from(self.invariants[id].ty.bytes()));
            let is_shared = arrays.iter().any(|array| array.base == base && array.is_written);
            match extents
                .iter_mut()
                .find(|extent| extent.base == base && !is_shared)
                .and_then(|extent| extent.bounds.as_mut())
            {
                Some(bounds) => {
                    *bounds = (Poly::min_of([bounds.0.clone(), start]), Poly::max_of([bounds.1.clone(), end]))
                }
                None => extents.push(Extent {
                    base,
                    bounds: Some((start, end)),
                    is_written: false,
                    source: self.invariants[id].origin,
                }),
            }
        }
        Ok(extents)
    }

    /// The addresses at which an extent starts and ends, or else their distances from its base.
    pub(super) fn ends(&mut self, extent: &Extent, from_base: bool) -> Built<(Poly, Poly)> {
        let whole = self
            .object(extent.base)
            .and_then(|object| object.bytes)
            .map(|bytes| (Poly::default(), Poly::constant(bytes)));
        let Some((start, end)) = extent.bounds.clone().or(whole) else {
            let blame = |source| Failure::at(Reason::UnknownExtent, self.function, source);
            return Err(extent.source.map_or(Reason::UnknownExtent.into(), blame));
        };
        if from_base {
            return Ok((start, end));
        }
        let mut address = |offset: Poly| {
            let address = Poly::from(Var::Address(extent.base)) + self.simplify(&offset, None);
            if offset.is_zero() { Ok(address) } else { self.symbol_of(&address).map(|id| Var::Symbol(id).into()) }
        };
        Ok((address(start)?, address(end)?))
    }
}
