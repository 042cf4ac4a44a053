//! Keeps each written array apart from every other, and from what the guard loads.

use super::arrays::split_address;
use super::condition::Condition;
use super::errno::fits_errno;
use super::graph::VertexId;
use super::poly::{Poly, Var};
use super::rows::RowExtent;
use super::shape::Offset;
use super::tables::Visit;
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
    /// Whether some access is narrow enough to be one of `errno`.
    pub may_be_errno: bool,
    pub source: Option<ValueId>,
}

/// An instruction that writes memory, and some that it writes.
#[derive(Clone)]
pub(super) struct Write {
    pub source: ValueId,
    pub target: Target,
    /// Where it falls, from the array's base or the row's pointer. A call that sets `errno` has none.
    pub offset: Option<Offset>,
}

impl Write {
    /// The first byte that it writes and the one after the last, if they are known.
    pub fn bounds_mut(&mut self) -> Option<&mut (Poly, Poly)> {
        match &mut self.target {
            Target::Array(extent) => extent.bounds.as_mut(),
            Target::Rows { bytes, .. } => Some(bytes),
        }
    }
}

#[derive(Clone)]
pub(super) enum Target {
    Array(Extent),
    /// Some bytes behind the pointers that a visit finds in a column.
    Rows {
        column: usize,
        visit: Visit,
        bytes: (Poly, Poly),
    },
}

/// Memory whose first contents the guard relies on.
#[derive(Clone)]
pub(super) struct Watched {
    pub extent: Extent,
    /// The loads that the guard makes of it, each with its own part. None if values were followed through it.
    pub loads: Vec<(InvariantId, Extent)>,
}

/// What could change the guard's inputs before the original gets to a load or a division.
#[derive(Default)]
pub(super) struct Overlaps {
    pub writes: Vec<Write>,
    pub watched: Vec<Watched>,
}

/// The addresses at which some memory starts and ends.
pub(super) type Ends = (Poly, Poly);

pub(super) fn are_apart(left: &Ends, right: &Ends) -> Condition {
    Condition::non_negative(&right.0 - &left.1).or(Condition::non_negative(&left.0 - &right.1))
}

fn are_distinct(left: Option<Object>, right: Option<Object>) -> bool {
    let never_meet =
        |reaches| matches!(reaches, (Reach::Unique, _) | (_, Reach::Unique) | (Reach::Global, Reach::Global));
    left.into_iter().chain(right).any(|object| object.is_constant)
        || left.zip(right).is_some_and(|(left, right)| never_meet((left.reach, right.reach)))
}

impl Builder<'_> {
    pub(super) fn rule_out_overlap(&mut self, arrays: &[Extent], rows: Vec<RowExtent>) -> Built<()> {
        let mut extents = arrays.to_vec();
        self.overlaps.watched = self.loaded_extents(arrays)?;
        extents.extend(self.overlaps.watched.iter().map(|watched| watched.extent.clone()));
        self.watch_followed_cells(arrays)?;
        extents.append(&mut self.tables.extents);
        extents.extend(self.written_errno(&extents)?);
        for (position, left) in extents.iter().enumerate() {
            for right in extents[..position].iter().filter(|right| left.is_written || right.is_written) {
                if self.may_overlap(left, right) {
                    self.location = left.source.and_then(|source| self.function.values[source].location.clone());
                    let apart = self.apart(left, right)?;
                    self.assume(&apart, AssumptionKind::NoAlias)?;
                }
            }
        }
        extents.retain(|extent| !self.is_buffer(extent.base));
        self.separate_rows(rows, &extents)
    }

    /// Whether it takes a test to tell that two extents share no byte.
    pub(super) fn may_overlap(&self, left: &Extent, right: &Extent) -> bool {
        let is_new = self.is_buffer(left.base) || self.is_buffer(right.base);
        let is_too_wide = self.is_errno(left) && !right.may_be_errno || self.is_errno(right) && !left.may_be_errno;
        left.base == right.base
            || !(is_new || is_too_wide || are_distinct(self.object(left.base), self.object(right.base)))
    }

    /// The condition that two extents share no byte.
    pub(super) fn apart(&mut self, left: &Extent, right: &Extent) -> Built<Condition> {
        let is_errno = self.is_errno(left) || self.is_errno(right);
        let mut ends = |extent: &Extent| match extent.bounds {
            None if is_errno => Ok(super::errno::around(extent.base)),
            _ => self.ends(extent, left.base == right.base),
        };
        Ok(are_apart(&ends(left)?, &ends(right)?))
    }

    /// What the guard loads: one extent per struct, unless the region writes to that struct too.
    fn loaded_extents(&mut self, arrays: &[Extent]) -> Built<Vec<Watched>> {
        let mut all: Vec<Watched> = Vec::new();
        for (id, address) in self.invariants.loads.clone() {
            let (ty, (pointer, start)) = (self.invariants[id].ty, split_address(&address));
            let (base, end) = (self.invariant_of(&pointer, Type::Pointer)?, &start + i64::from(ty.bytes()));
            let is_shared = arrays.iter().any(|array| array.base == base && array.is_written);
            let (bounds, source) = (Some((start.clone(), end.clone())), self.invariants[id].origin);
            let part = Extent { base, bounds, is_written: false, may_be_errno: fits_errno(ty), source };
            match all.iter_mut().find(|it| it.extent.base == base && !is_shared) {
                Some(Watched { extent, loads }) => {
                    let widen = |(low, high)| (Poly::min_of([low, start]), Poly::max_of([high, end]));
                    extent.bounds = extent.bounds.take().map(widen);
                    extent.may_be_errno |= part.may_be_errno;
                    loads.push((id, part));
                }
                None => all.push(Watched { extent: part.clone(), loads: vec![(id, part)] }),
            }
        }
        Ok(all)
    }

    /// A write to another array would change the values that were followed through memory.
    fn watch_followed_cells(&mut self, arrays: &[Extent]) -> Built<()> {
        for root in self.followed.clone() {
            let pointer = split_address(&self.evolve(root, VertexId::ENTRY)?).0;
            let behind = arrays.iter().filter(|array| pointer.mentions(&Var::Base(array.base)));
            self.overlaps.watched.extend(behind.map(|array| Watched { extent: array.clone(), loads: Vec::new() }));
        }
        Ok(())
    }

    /// The addresses at which an extent starts and ends, or else their distances from its base.
    pub(super) fn ends(&mut self, extent: &Extent, from_base: bool) -> Built<Ends> {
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
