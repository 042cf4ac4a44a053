//! Keeps each written array apart from every other, and from what the guard loads.

use super::extent::{Bytes, ERRNO_BYTES, Extent, apart, fits_errno, may_overlap};
use super::state::{Extents, Memory, Target, Watched, Write};
use crate::guard::{AssumptionKind, Definition};
use crate::ir::{Reach, ValueId};
use crate::model::algebra::{Poly, Range, Var};
use crate::model::control::VertexId;
use crate::model::evolution::Evolution;
use crate::model::facts::Facts;
use crate::model::failure::{Built, Failure};
use crate::model::reason::Reason;
use crate::model::statements::Draft;
use crate::op::{Errno, Type};

impl Memory {
    pub fn rule_out_overlap(&mut self, evolution: &mut Evolution, of_arrays: Extents) -> Built<()> {
        let arrays = &of_arrays.plain;
        let mut extents = arrays.to_vec();
        self.watched = loaded_extents(&mut evolution.facts, arrays)?;
        extents.extend(self.watched.iter().map(|watched| watched.extent.clone()));
        self.watch_followed_slots(evolution, arrays)?;
        extents.append(&mut self.table_extents);
        extents.extend(self.written_errno(evolution, &extents)?);
        for (position, left) in extents.iter().enumerate() {
            for right in extents[..position].iter().filter(|right| left.is_written || right.is_written) {
                if may_overlap(&evolution.facts, left, right) {
                    evolution
                        .facts
                        .set_location(left.source.and_then(|source| evolution.region.value(source).location.clone()));
                    let apart = apart(evolution, left, right)?;
                    evolution.facts.assume(&apart, AssumptionKind::NoAlias)?;
                }
            }
        }
        extents.retain(|extent| !evolution.facts.is_buffer(extent.base));
        self.separate_rows(evolution, of_arrays.rows, &extents)
    }

    /// A write to another array would change the values that were followed through memory.
    fn watch_followed_slots(&mut self, evolution: &mut Evolution, arrays: &[Extent]) -> Built<()> {
        for root in evolution.survey.followed() {
            let pointer = evolution.evolve(root, VertexId::ENTRY)?.pointer_part();
            let behind = arrays.iter().filter(|array| pointer.mentions(&Var::Base(array.base)));
            self.watched.extend(behind.map(|array| Watched { extent: array.clone(), loads: Vec::new() }));
        }
        Ok(())
    }

    /// The extent of `errno`, if the region's calls may set it. Fails if one of `extents` plainly is `errno` as well.
    fn written_errno(&mut self, evolution: &mut Evolution, extents: &[Extent]) -> Built<Option<Extent>> {
        let calls = evolution.survey.errno_calls();
        let Some(&(first, _)) = calls.first() else { return Ok(None) };
        for extent in extents {
            let object =
                evolution.facts.invariants[extent.base].origin.and_then(|value| evolution.region.value(value).object);
            if object.is_some_and(|object| object.reach == Reach::Errno) {
                return Err(Failure::at(Reason::Errno, evolution.region.function, extent.source.unwrap_or(first)));
            }
        }
        let extent = Extent {
            base: evolution.facts.invariants.intern(Definition::Errno, Type::Pointer, Range::of_type(Type::Pointer)),
            bounds: Some(Bytes { start: Poly::default(), end: Poly::constant(i64::from(ERRNO_BYTES)) }),
            is_written: true,
            may_be_errno: true,
            source: Some(first),
        };
        let write =
            |&(source, _): &(ValueId, Errno)| Write { source, target: Target::Array(extent.clone()), offset: None };
        self.writes.extend(calls.iter().map(write));
        Ok(Some(extent))
    }
}

/// What the guard loads: one extent per struct, unless the region writes to that struct too.
fn loaded_extents(facts: &mut Facts, arrays: &[Extent]) -> Built<Vec<Watched>> {
    let mut all: Vec<Watched> = Vec::new();
    for (id, address) in facts.invariants.loads().clone() {
        let (ty, (pointer, start)) = (facts.invariants[id].ty, address.split_address());
        let (base, end) = (facts.invariant_of(&pointer, Type::Pointer)?, &start + i64::from(ty.bytes()));
        let is_shared = arrays.iter().any(|array| array.base == base && array.is_written);
        let (bounds, source) = (Some(Bytes { start: start.clone(), end: end.clone() }), facts.invariants[id].origin);
        let part = Extent { base, bounds, is_written: false, may_be_errno: fits_errno(ty), source };
        match all.iter_mut().find(|it| it.extent.base == base && !is_shared) {
            Some(Watched { extent, loads }) => {
                let widen = |known: Bytes| Bytes {
                    start: Poly::min_of([known.start, start]),
                    end: Poly::max_of([known.end, end]),
                };
                extent.bounds = extent.bounds.take().map(widen);
                extent.may_be_errno |= part.may_be_errno;
                loads.push((id, part));
            }
            None => all.push(Watched { extent: part.clone(), loads: vec![(id, part)] }),
        }
    }
    Ok(all)
}

/// Makes sure that no write reaches a followed slot through another pointer into the same array.
pub fn confirm_slots(evolution: &mut Evolution, draft: &Draft) -> Built<()> {
    for root in evolution.survey.followed() {
        let pointer = evolution.evolve(root, VertexId::ENTRY)?.pointer_part();
        // A pointer that was loaded from a row table belongs to that table's array.
        let column = match pointer.as_var() {
            Some(&Var::Base(base)) => evolution.field_behind(base)?.map(|field| field.column),
            _ => None,
        };
        let is_row = |var: &Var| matches!(var, Var::Field(field) if Some(field.column) == column);
        for access in draft.accesses().iter().filter(|access| access.is_write) {
            let to = evolution.region.value(access.source).kind.destination();
            let is_same_array = pointer.any(&mut |var| matches!(var, Var::Base(_)) && access.address.mentions(var))
                || access.address.vars().any(is_row);
            if is_same_array && to.is_none_or(|to| evolution.region.root(to.pointer).pointer != root) {
                return Err(Failure::at(Reason::OverwrittenSlot, evolution.region.function, access.source));
            }
        }
    }
    Ok(())
}
