//! Sorts the accesses into arrays by the pointer that they start from.

use super::affine::is_affine;
use super::alias::{Extent, Target, Write};
use super::draft::{Draft, Touch};
use super::errno::fits_errno;
use super::poly::{Poly, Var};
use super::rows::{RowExtent, row_of};
use super::shape::{Offset, Shape};
use super::{Builder, Built, Failure, Recover, not_affine};
use crate::detect::{Limit, Reason};
use crate::guard::InvariantId;
use crate::op::Type;
use crate::{Array, Base, Storage, Stride, Subscript};
use indexmap::IndexMap;
use std::collections::BTreeSet;

/// The accesses of one array.
struct Group {
    /// The pointers that they start from: one, or buffers that are swapped.
    bases: BTreeSet<InvariantId>,
    touches: Vec<Touch>,
}

/// The part of an address that is a pointer, and the offset from it.
pub(super) fn split_address(address: &Poly) -> (Poly, Poly) {
    let pointer = address.filter(|monomial| monomial.iter().any(Var::is_pointer));
    let offset = address - &pointer;
    (pointer, offset)
}

impl Builder<'_> {
    pub(super) fn shape_arrays(&mut self, draft: &mut Draft) -> Built<(Vec<Extent>, Vec<RowExtent>)> {
        let function = self.function;
        let mut accesses = std::mem::take(&mut draft.accesses);
        accesses.sort_by_key(|touch| (touch.segment, touch.source));
        let mut groups: Vec<Group> = Vec::new();
        let mut tables: IndexMap<usize, Vec<Touch>> = IndexMap::new();
        self.adopt_rows(&mut accesses)?;
        for mut touch in accesses {
            let source = touch.source;
            if let Some((column, _)) = row_of(&split_address(&touch.address).0) {
                tables.entry(column).or_default().push(touch);
                continue;
            }
            let bases = self.bases(&mut touch).or_blame(|| Failure::at(Reason::Base, function, source))?;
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
            self.location = function.values[source].location.clone();
            let extent = self.add_row_array(draft, number, column, &touches);
            rows.push(extent.or_blame(|| Failure::at(Reason::NotAffine, function, source))?);
        }
        for (number, group) in groups.into_iter().enumerate() {
            let source = group.touches[0].source;
            self.location = function.values[source].location.clone();
            extents.extend(
                self.add_array(draft, number, group).or_blame(|| Failure::at(Reason::NotAffine, function, source))?,
            );
        }
        Ok((extents, rows))
    }

    fn bases(&mut self, touch: &mut Touch) -> Built<BTreeSet<InvariantId>> {
        let (pointer, offset) = split_address(&self.simplify(&touch.address, Some(touch.at)));
        let pointer = if pointer.is_invariant() {
            Var::Base(self.invariant_of(&pointer, Type::Pointer)?).into()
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

    fn add_array(&mut self, draft: &mut Draft, number: usize, group: Group) -> Built<Vec<Extent>> {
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
        let mut triangle = self.as_triangle(&offsets).filter(|_| !is_written && bases.len() == 1);
        let shape = self.shape(triangle.as_mut().map_or(&mut offsets, |own| &mut own.offsets), is_written, true)?;

        let start =
            |&base: &InvariantId| self.invariant_of(&(Poly::from(Var::Base(base)) + &shape.origin), Type::Pointer);
        let starts = bases.iter().map(start).collect::<Built<Vec<_>>>()?;
        let (base, picks) = match (&starts[..], triangle) {
            (&[first], Some(triangle)) => (self.table_of(&triangle, first)?, Some(triangle.rows)),
            (&[only], None) => (Base::Pointer(only), None),
            _ => (Base::Choice(starts), Some(choices)),
        };
        self.declare(draft, number, base, &shape, &group.touches, picks)?;

        let bounds = self.byte_bounds(&offsets).if_affine()?;
        let (source, may_be_errno) = (group.touches[0].source, group.touches.iter().any(|touch| fits_errno(touch.ty)));
        let extent = |base, bounds: &Option<(Poly, Poly)>| Extent {
            base,
            bounds: bounds.clone(),
            is_written,
            may_be_errno,
            source: Some(source),
        };
        for (touch, offset) in group.touches.iter().zip(&offsets).filter(|(touch, _)| touch.is_write) {
            let bytes = if bounds.is_some() { Some(self.byte_bounds(std::slice::from_ref(offset))?) } else { None };
            let write = |&base: &InvariantId| Write {
                source: touch.source,
                target: Target::Array(extent(base, &bytes)),
                offset: Some(offset.clone()),
            };
            self.overlaps.writes.extend(bases.iter().map(write));
        }
        Ok(bases.iter().map(|&base| extent(base, &bounds)).collect())
    }

    /// The first byte that is accessed, and the one after the last.
    pub(super) fn byte_bounds(&mut self, offsets: &[Offset]) -> Built<(Poly, Poly)> {
        let (mut lows, mut highs) = (Vec::new(), Vec::new());
        for offset in offsets {
            let (low, high) = match self.checked_bounds(offset) {
                Some(bounds) => bounds,
                None => (self.lower_bound(&offset.bytes, offset.at)?, self.upper_bound(&offset.bytes, offset.at)?),
            };
            lows.push(low);
            highs.push(high + i64::from(offset.size));
        }
        Ok((self.least(lows, None), self.greatest(highs, None)))
    }

    /// Adds an array, and fills in its accesses. `picks` holds each one's subscript for the base.
    pub(super) fn declare(
        &mut self,
        draft: &mut Draft,
        number: usize,
        base: Base,
        shape: &Shape,
        touches: &[Touch],
        picks: Option<Vec<Poly>>,
    ) -> Built<()> {
        let mut stride = |stride: &Poly| match stride.as_constant() {
            Some(bytes) => bytes.to_i64().map_or_else(not_affine, |bytes| Ok(Stride::Fixed(bytes))),
            None => self.invariant_of(stride, Type::I64).map(Stride::Runtime),
        };
        let strides = shape.strides.iter().map(&mut stride).collect::<Built<_>>()?;
        let whole = touches.iter().map(|touch| touch.ty).filter(|ty| ty.bytes() == shape.cell());
        let element = whole.min_by_key(|ty| !ty.is_float()).unwrap_or_else(|| Type::Int(8 * shape.cell() as u8));
        let array = draft.arrays.push(Array {
            name: format!("A{number}").into(),
            element,
            storage: Storage::Memory { base, strides },
        });
        for (position, touch) in touches.iter().enumerate() {
            let mut subscripts = Vec::new();
            for poly in picks.iter().map(|picks| &picks[position]).chain(&shape.subscripts[position]) {
                subscripts.push(if is_affine(poly) {
                    Subscript::Index(self.index(poly, touch.at)?)
                } else {
                    Subscript::Computed(self.wide_node(draft, touch.segment, poly, touch.at)?)
                });
            }
            if let Some(access) = draft.sketches[touch.segment].nodes[touch.node].access_mut() {
                (access.array, access.subscripts, access.span) = (array, subscripts, shape.span(touch.ty.bytes()));
            }
        }
        Ok(())
    }
}
