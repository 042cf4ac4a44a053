//! The registers of a tile's promoted elements, and their transfers from memory and back.

use super::geometry::{Geometry, Position};
use super::structs::Fields;
use crate::ffi::{Builder, Ty, Value};
use crate::lower::body::{Address, Instance, Register, narrowed};
use crate::lower::error::Result;
use crate::lower::scalar::operation::{Vector, apply, with_bits};
use conure_scop_model::op::{Binary, Cast, IntCompare, Op};
use conure_scop_model::program::{Across, LaneForm, LaneSum, Lanes, Promoted, TileVersion, Transfer};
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
    is_halved: bool,
    /// By row, then by vector. One entry serves all rows or vectors if the element does not vary along them.
    by_row: Vec<Vec<Value>>,
}

impl<'a> Registers<'a> {
    pub fn new(geometry: Geometry<'a>) -> Self {
        let (f, tile, shape) = (geometry.eval.f, geometry.tile, geometry.tile.shape);
        let slots_of = |promoted: &Promoted| {
            let rows = if promoted.varies_by_row { shape.rows } else { 1 };
            let vectors = if promoted.varies_by_lane { shape.vectors } else { 1 };
            let is_halved = promoted.sum.is_some_and(|sum| sum.operator == Op::Binary(Binary::Add))
                && shape.width * promoted.ty.bytes() > f.unit.options.vector_bytes
                && shape.width >= 4;
            let lanes = if is_halved { shape.width / 2 } else { shape.width };
            let ty = f.ty(promoted.ty).with_lanes((promoted.varies_by_lane && lanes > 1).then_some(lanes));
            Slots { ty, is_halved, by_row: (0..rows).map(|_| (0..vectors).map(|_| f.alloca(ty)).collect()).collect() }
        };
        let fields = tile.transfers.iter().flat_map(|transfer| &transfer.fields);
        Registers { geometry, slots: fields.map(|&index| (index, slots_of(&tile.promoted[index]))).collect() }
    }

    /// The same registers, for another part of the tile's lanes.
    pub fn within(&self, geometry: Geometry<'a>) -> Self {
        Registers { geometry, ..self.clone() }
    }

    pub fn at(&self, promoted: usize, position: Position) -> Register<'a> {
        let Slots { ty, is_halved, by_row } = &self.slots[&promoted];
        let row = &by_row[position.row as usize % by_row.len()];
        let slot = row[position.vector as usize % row.len()];
        Register { promoted: &self.geometry.tile.promoted[promoted], slot, ty: *ty, is_halved: *is_halved }
    }

    /// The first field of a transfer, which stands for all, and how they lie in memory.
    fn layout(&self, transfer: &Transfer) -> (&'a Promoted, Fields<'a>) {
        let first = &self.geometry.tile.promoted[transfer.fields[0]];
        (first, Fields { first: &first.access, ty: first.ty, form: transfer.form, count: transfer.fields.len() as u32 })
    }

    /// Calls `emit` on each register of a transfer, with the lanes of it that lie in each of `active`.
    fn on_each(
        &self,
        transfer: &Transfer,
        dims: &[Value],
        active: &[Lanes],
        version: TileVersion,
        emit: impl Fn(Position, Instance, &Fields) -> Result,
    ) -> Result {
        let (promoted, fields) = self.layout(transfer);
        let Some(last) = self.geometry.last_lane.filter(|_| promoted.varies_by_lane) else {
            return self.on_rows(promoted, dims, active, version, |position, at| emit(position, at, &fields));
        };
        let (f, b, shape) = (self.geometry.eval.f, &self.geometry.eval.f.b, self.geometry.tile.shape);
        let repeating = |position: Position, mut at: Instance| {
            let most = b.splat(b.sub(last, b.i64((position.vector * shape.width).into())), shape.width);
            let lanes = at.dims.last_mut().expect("the lanes have a dimension");
            *lanes = b.select(b.icmp(IntCompare::Sle, *lanes, most), *lanes, most);
            emit(position, at, &Fields { form: LaneForm::Gathered, ..fields })
        };
        f.if_else(b.icmp(IntCompare::Sge, last, b.i64(i64::from(shape.lanes()) - 1)), |is_whole| match is_whole {
            true => self.on_rows(promoted, dims, active, version, |position, at| emit(position, at, &fields)),
            false => self.on_rows(promoted, dims, active, version, repeating),
        })
    }

    fn on_rows(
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
        let (f, b) = (self.geometry.eval.f, &self.geometry.eval.f.b);
        for transfer in self.geometry.tile.transfers_across(across) {
            let first = self.layout(transfer).0;
            let identity = first.sum.map(|sum| with_bits(f, b.i64(sum.identity as i64), first.ty)).transpose()?;
            for Slots { ty, by_row, .. } in transfer.fields.iter().map(|field| &self.slots[field]) {
                for &slot in by_row.iter().flatten() {
                    b.store(identity.map_or(ty.zero(), |it| b.widened([it, ty.zero()])[0]), slot);
                }
            }
            if identity.is_some() {
                continue;
            }
            self.on_each(transfer, dims, &first.touched, version, |position, at, fields| {
                let mask = if first.varies_by_lane { at.mask } else { None };
                for (&field, value) in transfer.fields.iter().zip(fields.load(self.geometry.memory(), &at)?) {
                    self.at(field, position).write(b, value, mask);
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Combines the partial results of each row with its element.
    fn add_up(&self, index: usize, sum: LaneSum, dims: &[Value], version: TileVersion) -> Result {
        let (geometry, promoted) = (self.geometry, &self.geometry.tile.promoted[index]);
        let (f, memory, shape) = (geometry.eval.f, geometry.memory(), geometry.tile.shape);
        let combine = |left: Value, right: Value| {
            let vector = left.lanes().map(|width| Vector { width, mask: None });
            apply(f, sum.operator, sum.flags, promoted.ty, &[left, right], vector)
        };
        let rows = self.slots[&index].by_row.len() as u32;
        let partial = |row: u32| {
            let part = |vector| Register { is_halved: false, ..self.at(index, Position { row, vector }) }.read(&f.b);
            (1..shape.vectors).try_fold(part(0), |all, vector| combine(all, part(vector)))
        };
        let update = |row: u32, total: Value| {
            let (pointer, width) = (geometry.pointer(&promoted.access, promoted.ty, dims, row, 0)?, total.lanes());
            let address =
                Address { form: if width.is_some() { LaneForm::Contiguous } else { LaneForm::Broadcast }, pointer };
            let old = memory.load(&promoted.access, f.ty(promoted.ty), address, width.unwrap_or(1), None);
            memory.store(&promoted.access, combine(old, total)?, address, width.unwrap_or(1), None);
            Ok(())
        };
        if version == TileVersion::Full && rows.is_power_of_two() && shape.width > 1 {
            let totals = totals(&f.b, (0..rows).map(partial).collect::<Result<_>>()?, &combine)?;
            let step = geometry.eval.scop().step(&promoted.access, geometry.row);
            if rows > 1 && step == Some(promoted.ty.bytes().into()) {
                return update(0, totals);
            }
            return (0..rows).try_for_each(|row| update(row, f.b.lane_at(totals, f.b.i32(row))));
        }
        for row in 0..rows {
            let mut runs = f.b.bool(version == TileVersion::Full);
            for sharer in (row..shape.rows).step_by(rows as usize).filter(|_| version == TileVersion::Edge) {
                runs = f.b.or(runs, geometry.runs(dims, sharer, &promoted.stored[0])?);
            }
            f.when(runs, || update(row, f.b.lane_at(totals(&f.b, vec![partial(row)?], &combine)?, f.b.i32(0))))?;
        }
        Ok(())
    }

    pub fn spill(&self, across: Across, dims: &[Value], version: TileVersion) -> Result {
        let b = &self.geometry.eval.f.b;
        for transfer in self.geometry.tile.transfers_across(across) {
            let first = self.layout(transfer).0;
            if let Some(sum) = first.sum {
                self.add_up(transfer.fields[0], sum, dims, version)?;
                continue;
            }
            self.on_each(transfer, dims, &first.stored, version, |position, at, fields| {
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

/// A vector with a lane for each of `vectors`, of which there are a power of two, that combines all of its lanes. Each step
/// halves the lanes of all at once.
fn totals(b: &Builder, vectors: Vec<Value>, combine: &dyn Fn(Value, Value) -> Result<Value>) -> Result<Value> {
    let (count, mut parts) = (vectors.len() as u32, vectors);
    let lanes = |parts: &[Value]| parts.iter().map(|part| part.width()).sum::<u32>();
    while lanes(&parts) > count {
        let halve = |pair: &[Value]| {
            let every_other =
                |first: u32| b.shuffle_pair(pair[0], pair[pair.len() - 1], (first..lanes(pair)).step_by(2));
            combine(every_other(0), every_other(1))
        };
        parts = parts.chunks(2).map(halve).collect::<Result<_>>()?;
    }
    Ok(b.concatenate(parts))
}
