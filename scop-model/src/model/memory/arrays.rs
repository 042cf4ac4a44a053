//! Sorts the accesses into arrays by the pointer that they start from.

use super::declare::declare;
use super::extent::{Extent, fits_errno};
use super::layout::Offset;
use super::packed::{as_triangle, table_of};
use super::rows::{adopt_rows, row_of};
use super::shape::shape;
use super::state::{Memory, RowExtent, Target, Write};
use crate::Base;
use crate::guard::InvariantId;
use crate::model::algebra::{ColumnId, Poly, Var, split_address};
use crate::model::evolution::Evolution;
use crate::model::failure::{Built, Failure, Recover, not_affine};
use crate::model::reason::{Limit, Reason};
use crate::model::statements::{Draft, Touch};
use crate::op::Type;
use indexmap::IndexMap;
use std::collections::BTreeSet;

/// The accesses of one array.
struct Group {
    /// The pointers that they start from: one, or buffers that are swapped.
    bases: BTreeSet<InvariantId>,
    touches: Vec<Touch>,
}

impl Memory {
    pub fn shape_arrays(
        &mut self,
        evolution: &mut Evolution,
        draft: &mut Draft,
    ) -> Built<(Vec<Extent>, Vec<RowExtent>)> {
        let function = evolution.region.function;
        let mut accesses = draft.take_accesses();
        accesses.sort_by_key(|touch| (touch.segment, touch.source));
        let mut groups: Vec<Group> = Vec::new();
        let mut tables: IndexMap<ColumnId, Vec<Touch>> = IndexMap::new();
        adopt_rows(evolution, &mut accesses)?;
        for mut touch in accesses {
            let source = touch.source;
            if let Some((column, _)) = row_of(&split_address(&touch.address).0) {
                tables.entry(column).or_default().push(touch);
                continue;
            }
            let bases = bases(evolution, &mut touch).or_blame(|| Failure::at(Reason::Base, function, source))?;
            let mut group = Group { bases, touches: vec![touch] };
            let position =
                groups.iter().position(|other| !other.bases.is_disjoint(&group.bases)).unwrap_or(groups.len());
            while let Some(found) = groups.iter().rposition(|other| !other.bases.is_disjoint(&group.bases)) {
                let mut other = groups.remove(found);
                other.bases.append(&mut group.bases);
                other.touches.append(&mut group.touches);
                group = other;
            }
            groups.insert(position, group);
        }
        Limit::Arrays.check(groups.len() + tables.len())?;
        let (mut extents, mut rows) = (Vec::new(), Vec::new());
        for (number, (column, touches)) in (groups.len()..).zip(tables) {
            let source = touches[0].source;
            evolution.facts.set_location(function.values[source].location.clone());
            let extent = self.add_row_array(evolution, draft, number, column, &touches);
            rows.push(extent.or_blame(|| Failure::at(Reason::NotAffine, function, source))?);
        }
        for (number, group) in groups.into_iter().enumerate() {
            let source = group.touches[0].source;
            evolution.facts.set_location(function.values[source].location.clone());
            extents.extend(
                self.add_array(evolution, draft, number, group)
                    .or_blame(|| Failure::at(Reason::NotAffine, function, source))?,
            );
        }
        Ok((extents, rows))
    }

    fn add_array(
        &mut self,
        evolution: &mut Evolution,
        draft: &mut Draft,
        number: usize,
        group: Group,
    ) -> Built<Vec<Extent>> {
        let bases: Vec<InvariantId> = group.bases.into_iter().collect();
        let with_bases = |address: &Poly, factor: usize| {
            let position = |id: &InvariantId| bases.iter().position(|base| base == id).unwrap_or(0);
            address.substitute(&|var| {
                if let Var::Base(id) = var { Some(Poly::constant(factor * position(id))) } else { None }
            })
        };
        let offset =
            |touch: &Touch| Offset { bytes: with_bases(&touch.address, 0), size: touch.ty.bytes(), at: touch.at };
        let mut offsets: Vec<Offset> = group.touches.iter().map(offset).collect();
        let choices: Vec<Poly> =
            group.touches.iter().map(|touch| with_bases(&touch.address, 1) - with_bases(&touch.address, 0)).collect();
        let is_written = group.touches.iter().any(|touch| touch.is_write);
        let mut triangle = as_triangle(evolution, &offsets).filter(|_| !is_written && bases.len() == 1);
        let shape = shape(evolution, triangle.as_mut().map_or(&mut offsets, |own| &mut own.offsets), is_written, true)?;

        let start = |&base: &InvariantId| {
            evolution.facts.invariant_of(&(Poly::from(Var::Base(base)) + &shape.origin), Type::Pointer)
        };
        let starts = bases.iter().map(start).collect::<Built<Vec<_>>>()?;
        let (base, picks) = match (&starts[..], triangle) {
            (&[first], Some(triangle)) => (table_of(evolution, &triangle, first)?, Some(triangle.rows)),
            (&[only], None) => (Base::Pointer(only), None),
            _ => (Base::Choice(starts), Some(choices)),
        };
        declare(evolution, draft, number, base, &shape, &group.touches, picks)?;

        let bounds = self.byte_bounds(evolution, &offsets).if_affine()?;
        let (source, may_be_errno) = (group.touches[0].source, group.touches.iter().any(|touch| fits_errno(touch.ty)));
        let extent = |base, bounds: &Option<(Poly, Poly)>| Extent {
            base,
            bounds: bounds.clone(),
            is_written,
            may_be_errno,
            source: Some(source),
        };
        for (touch, offset) in group.touches.iter().zip(&offsets).filter(|(touch, _)| touch.is_write) {
            let bytes =
                if bounds.is_some() { Some(self.byte_bounds(evolution, std::slice::from_ref(offset))?) } else { None };
            let write = |&base: &InvariantId| Write {
                source: touch.source,
                target: Target::Array(extent(base, &bytes)),
                offset: Some(offset.clone()),
            };
            self.writes.extend(bases.iter().map(write));
        }
        Ok(bases.iter().map(|&base| extent(base, &bounds)).collect())
    }
}

fn bases(evolution: &mut Evolution, touch: &mut Touch) -> Built<BTreeSet<InvariantId>> {
    let (pointer, offset) = split_address(&evolution.facts.simplify(&touch.address, evolution.graph.scope(touch.at)));
    let pointer = if pointer.is_invariant() {
        Var::Base(evolution.facts.invariant_of(&pointer, Type::Pointer)?).into()
    } else {
        pointer
    };
    let mut bases = BTreeSet::new();
    let has_table = pointer.any(&mut |var| {
        bases.extend(if let Var::Base(id) = var { Some(*id) } else { None });
        matches!(var, Var::Field(_) | Var::Data(_))
    });
    touch.address = pointer + offset;
    if has_table || bases.is_empty() { not_affine() } else { Ok(bases) }
}
