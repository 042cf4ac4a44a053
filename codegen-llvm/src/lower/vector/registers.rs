//! The registers of a tile's promoted elements, and their transfers from memory and back.

use super::geometry::{Geometry, Position};
use super::structs::Fields;
use crate::ffi::{Ty, Value};
use crate::lower::body::{Instance, Register, narrowed};
use crate::lower::error::Result;
use conure_scop_model::op::{Cast, IntCompare};
use conure_scop_model::program::{Across, Lanes, Promoted, TileVersion, Transfer};
use indexmap::IndexMap;

/// All the registers of one tile.
#[derive(Clone)]
pub(super) struct Registers<'a> {
    geometry: Geometry<'a>,
    /// By position in the tile's promoted elements.
    slots: IndexMap<usize, Slots>,
}

/// The stack slots of one promoted access.
#[derive(Clone)]
struct Slots {
    ty: Ty,
    /// By row, then by vector. One entry serves all rows or vectors if the element does not vary along them.
    by_row: Vec<Vec<Value>>,
}

impl<'a> Registers<'a> {
    pub fn new(geometry: Geometry<'a>) -> Self {
        let (f, tile, shape) = (geometry.eval.f, geometry.tile, geometry.tile.shape);
        let slots_of = |promoted: &Promoted| {
            let rows = if promoted.varies_by_row { shape.rows } else { 1 };
            let vectors = if promoted.varies_by_lane { shape.vectors } else { 1 };
            let ty = f.ty(promoted.ty).with_lanes((promoted.varies_by_lane && shape.width > 1).then_some(shape.width));
            Slots { ty, by_row: (0..rows).map(|_| (0..vectors).map(|_| f.alloca(ty)).collect()).collect() }
        };
        let fields = tile.transfers.iter().flat_map(|transfer| &transfer.fields);
        Registers { geometry, slots: fields.map(|&index| (index, slots_of(&tile.promoted[index]))).collect() }
    }

    /// The same registers, for another part of the tile's lanes.
    pub fn within(&self, geometry: Geometry<'a>) -> Self {
        Registers { geometry, ..self.clone() }
    }

    pub fn at(&self, promoted: usize, position: Position) -> Register<'a> {
        let Slots { ty, by_row } = &self.slots[&promoted];
        let row = &by_row[position.row as usize % by_row.len()];
        let slot = row[position.vector as usize % row.len()];
        Register { promoted: &self.geometry.tile.promoted[promoted], slot, ty: *ty }
    }

    /// The first field of a transfer, which stands for all, and how they lie in memory.
    fn layout(&self, transfer: &Transfer) -> (&'a Promoted, Fields<'a>) {
        let first = &self.geometry.tile.promoted[transfer.fields[0]];
        (first, Fields { first: &first.access, ty: first.ty, form: transfer.form, count: transfer.fields.len() as u32 })
    }

    /// Calls `emit` on each register of `promoted`, with the lanes of it that lie in each of `active`.
    fn on_each(
        &self,
        promoted: &Promoted,
        dims: &[Value],
        active: &[Lanes],
        version: TileVersion,
        emit: impl Fn(Position, Instance) -> Result,
    ) -> Result {
        let all = [Lanes::default()];
        for lanes in if version == TileVersion::Full && !active.is_empty() { &all } else { active } {
            // Rows that share a register may differ in the lanes that they touch.
            let by_row = promoted.varies_by_row || lanes.affs().any(|aff| aff.involves_dim(self.geometry.row));
            for row in 0..if by_row { self.geometry.tile.shape.rows } else { 1 } {
                self.geometry.on_vectors(dims, row, lanes, &emit)?;
            }
        }
        Ok(())
    }

    pub fn fill(&self, across: Across, dims: &[Value], version: TileVersion) -> Result {
        let b = &self.geometry.eval.f.b;
        for transfer in self.geometry.tile.transfers_across(across) {
            for Slots { ty, by_row } in transfer.fields.iter().map(|field| &self.slots[field]) {
                for &slot in by_row.iter().flatten() {
                    b.store(ty.zero(), slot);
                }
            }
            let (first, fields) = self.layout(transfer);
            self.on_each(first, dims, &first.touched, version, |position, at| {
                let mask = if first.varies_by_lane { at.mask } else { None };
                for (&field, value) in transfer.fields.iter().zip(fields.load(self.geometry.memory(), &at)?) {
                    self.at(field, position).write(b, value, mask);
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    pub fn spill(&self, across: Across, dims: &[Value], version: TileVersion) -> Result {
        let b = &self.geometry.eval.f.b;
        for transfer in self.geometry.tile.transfers_across(across) {
            let (first, fields) = self.layout(transfer);
            self.on_each(first, dims, &first.stored, version, |position, at| {
                let values: Vec<_> = transfer.fields.iter().map(|&field| self.at(field, position).read(b)).collect();
                let (f, memory) = (self.geometry.eval.f, self.geometry.memory());
                if !first.is_conditional {
                    return fields.store(memory, &at, &values).map(drop);
                }
                let bits = |value| b.cast(Cast::BitCast, value, b.int(8 * first.ty.bytes()).with_lanes(Some(at.width)));
                let old = b.splat(fields.load(memory, &at)?[0], at.width);
                let mask = narrowed(b, at.mask, b.freeze(b.icmp(IntCompare::Ne, bits(old), bits(values[0]))));
                let at = Instance { mask: Some(mask), ..at };
                f.when(b.any_lane(mask), || fields.store(memory, &at, &values).map(drop))
            })?;
        }
        Ok(())
    }
}
