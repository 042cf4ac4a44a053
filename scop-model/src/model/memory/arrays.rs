//! Sorts the accesses into arrays by the pointer that they start from.

use super::declare::declare;
use super::extent::{Bytes, Extent, fits_errno};
use super::guesses::{guess_lower_bounds, guess_steps};
use super::layout::Offset;
use super::packed::{as_triangle, table_of};
use super::rows::{adopt_rows, row_of};
use super::shape::shape;
use super::state::{Extents, Memory, Target, Write};
use crate::Base;
use crate::guard::InvariantId;
use crate::model::algebra::{ColumnId, Poly, Var};
use crate::model::evolution::Evolution;
use crate::model::failure::{Built, Failure, Recover, not_affine};
use crate::model::reason::{Limit, Reason};
use crate::model::statements::{Draft, DraftAccess};
use crate::op::Type;
use indexmap::IndexMap;
use std::collections::BTreeSet;

/// The accesses of one array.
struct Group {
    /// The pointers that they start from: one, or buffers that are swapped.
    bases: BTreeSet<InvariantId>,
    accesses: Vec<DraftAccess>,
}

impl Memory {
    pub fn shape_arrays(&mut self, evolution: &mut Evolution, draft: &mut Draft) -> Built<Extents> {
        let function = evolution.region.function;
        let mut accesses = draft.take_accesses();
        accesses.sort_by_key(|access| (access.segment, access.source));
        let mut groups: Vec<Group> = Vec::new();
        let mut tables: IndexMap<ColumnId, Vec<DraftAccess>> = IndexMap::new();
        adopt_rows(evolution, &mut accesses)?;
        let stores: Vec<_> = accesses.iter().filter(|access| access.is_write).map(|access| &access.address).collect();
        for access in &accesses {
            guess_steps(
                evolution,
                &Offset { bytes: access.address.offset_part(), size: access.ty.bytes(), at: access.at },
                &stores,
            )?;
        }
        for mut access in accesses {
            let source = access.source;
            if let Some((column, _)) = row_of(&access.address.pointer_part()) {
                tables.entry(column).or_default().push(access);
                continue;
            }
            let bases = bases(evolution, &mut access).or_blame(|| Failure::at(Reason::Base, function, source))?;
            merge(&mut groups, Group { bases, accesses: vec![access] });
        }
        Limit::Arrays.check(groups.len() + tables.len())?;
        let (mut extents, mut rows) = (Vec::new(), Vec::new());
        for (number, (column, accesses)) in (groups.len()..).zip(tables) {
            let source = accesses[0].source;
            evolution.facts.set_location(function.values[source].location.clone());
            let extent = self.add_row_array(evolution, draft, number, column, &accesses);
            rows.push(extent.or_blame(|| Failure::at(Reason::NotAffine, function, source))?);
        }
        for (number, group) in groups.into_iter().enumerate() {
            let source = group.accesses[0].source;
            evolution.facts.set_location(function.values[source].location.clone());
            extents.extend(
                self.add_array(evolution, draft, number, group)
                    .or_blame(|| Failure::at(Reason::NotAffine, function, source))?,
            );
        }
        Ok(Extents { plain: extents, rows })
    }

    fn add_array(
        &mut self,
        evolution: &mut Evolution,
        draft: &mut Draft,
        number: usize,
        group: Group,
    ) -> Built<Vec<Extent>> {
        let bases: Vec<InvariantId> = group.bases.into_iter().collect();
        let offset = |access: &DraftAccess| Offset {
            bytes: number_bases(&access.address, &bases, 0),
            size: access.ty.bytes(),
            at: access.at,
        };
        let mut offsets: Vec<Offset> = group.accesses.iter().map(offset).collect();
        let choice =
            |access: &DraftAccess| number_bases(&access.address, &bases, 1) - number_bases(&access.address, &bases, 0);
        let choices: Vec<Poly> = group.accesses.iter().map(choice).collect();
        let is_written = group.accesses.iter().any(|access| access.is_write);
        if is_written {
            guess_lower_bounds(evolution, bases[0], &offsets)?;
        }
        let mut triangle = if !is_written && bases.len() == 1 { as_triangle(evolution, &offsets) } else { None };
        let shape = shape(
            evolution,
            triangle.as_mut().map_or(&mut offsets, |triangle| &mut triangle.offsets),
            is_written,
            true,
        )?;

        if triangle.is_none() {
            // Each choice of a row or a column now stands by its own stride, where its extremes are exact.
            offsets.iter_mut().enumerate().for_each(|(position, offset)| offset.bytes = shape.offset(position));
        }
        let start = |&base: &InvariantId| {
            evolution.facts.invariant_of(&(Poly::from(Var::Base(base)) + &shape.origin), Type::Pointer)
        };
        let starts = bases.iter().map(start).collect::<Built<Vec<_>>>()?;
        let (base, picks) = match (&starts[..], triangle) {
            (&[first], Some(triangle)) => (table_of(evolution, &triangle, first)?, Some(triangle.rows)),
            (&[only], None) => (Base::Pointer(only), None),
            _ => (Base::Choice(starts), Some(choices)),
        };
        declare(evolution, draft, number, base, &shape, &group.accesses, picks)?;

        self.add_extents(evolution, &bases, &group.accesses, &offsets)
    }

    /// Notes the writes of an array, and returns its extent from each of its bases.
    fn add_extents(
        &mut self,
        evolution: &mut Evolution,
        bases: &[InvariantId],
        accesses: &[DraftAccess],
        offsets: &[Offset],
    ) -> Built<Vec<Extent>> {
        let is_written = accesses.iter().any(|access| access.is_write);
        let bounds = self.byte_bounds(evolution, offsets).if_affine()?;
        let (source, may_be_errno) = (accesses[0].source, accesses.iter().any(|access| fits_errno(access.ty)));
        let extent = |base, bounds: &Option<Bytes>| Extent {
            base,
            bounds: bounds.clone(),
            is_written,
            may_be_errno,
            source: Some(source),
        };
        for (access, offset) in accesses.iter().zip(offsets).filter(|(access, _)| access.is_write) {
            let bytes =
                if bounds.is_some() { Some(self.byte_bounds(evolution, std::slice::from_ref(offset))?) } else { None };
            let write = |&base: &InvariantId| Write {
                source: access.source,
                target: Target::Array(extent(base, &bytes)),
                offset: Some(offset.clone()),
            };
            self.writes.extend(bases.iter().map(write));
        }
        Ok(bases.iter().map(|&base| extent(base, &bounds)).collect())
    }
}

fn bases(evolution: &mut Evolution, access: &mut DraftAccess) -> Built<BTreeSet<InvariantId>> {
    let (pointer, offset) = evolution.facts.simplify(&access.address, evolution.graph.scope(access.at)).split_address();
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
    access.address = pointer + offset;
    let has_stray_base = access.address.any(&mut |var| matches!(var, Var::Base(id) if !bases.contains(id)));
    if has_table || has_stray_base || bases.is_empty() { not_affine() } else { Ok(bases) }
}

/// Adds a group, as one with all those that share a base with it.
fn merge(groups: &mut Vec<Group>, mut group: Group) {
    let first = groups.iter().position(|other| !other.bases.is_disjoint(&group.bases));
    while let Some(found) = groups.iter().rposition(|other| !other.bases.is_disjoint(&group.bases)) {
        let mut other = groups.remove(found);
        other.bases.append(&mut group.bases);
        other.accesses.append(&mut group.accesses);
        group = other;
    }
    match first {
        Some(position) => groups.insert(position, group),
        None => groups.push(group),
    }
}

/// An address in which each base is `factor` times its position in `bases`.
fn number_bases(address: &Poly, bases: &[InvariantId], factor: usize) -> Poly {
    address.substitute(&|var| {
        let Var::Base(id) = var else { return None };
        Some(Poly::constant(factor * bases.iter().position(|base| base == id).expect("the group has all its bases")))
    })
}
