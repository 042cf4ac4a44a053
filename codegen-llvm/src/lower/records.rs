//! Lanes that each touch all the fields of a record, such as both parts of a complex number.
//!
//! The records move as whole vectors, and are taken apart in registers. Field by field they would need masks,
//! and a load waits long for a masked store.

use super::body::Instance;
use super::frame::Frame;
use super::memory::Address;
use super::{LowerError, Result};
use crate::ffi::Value;
use conure_scop_model::op::Type;
use conure_scop_model::program::Held;
use conure_scop_model::{Access, Body, NodeId, NodeKind, RegisterTile};
use cranelift_entity::EntityRef;

/// The loads, or the stores, of one record's fields, by rising address.
pub(super) struct Record {
    fields: Vec<NodeId>,
    ty: Type,
}

/// By how many cells `other` lies above `own`, if they differ in nothing else.
fn distance(own: &Access, other: &Access) -> Option<i64> {
    let (ours, theirs) = (own.affs()?, other.affs()?);
    let ((ours, our_row), (theirs, their_row)) = (ours.split_last()?, theirs.split_last()?);
    let is_alike = (own.array, own.span, other.span, our_row) == (other.array, 1, 1, their_row);
    (*theirs - *ours).as_constant()?.to_i64().filter(|_| is_alike)
}

impl Frame<'_> {
    /// The number of cells from one lane's record to the next, if the records lie close enough to move together.
    fn field_count(&self, access: &Access, ty: Type, lane: usize) -> Option<i64> {
        let (bytes, step) = (i64::from(ty.bytes()), self.step(access, lane)?);
        let (count, array) = (step / bytes.max(1), &self.unit.scop.arrays[access.array]);
        let is_packed = array.stride(array.dims().checked_sub(1)?) == Some(bytes) && count * bytes == step;
        (is_packed && (2..=RegisterTile::MAX_LANE_STRIDE.into()).contains(&count)).then_some(count)
    }

    /// Sorts a tile's held cells into whole records, by rising address. Each of the others stands alone.
    pub fn held_records<'t>(&self, cells: &'t [Held], lane: usize) -> Vec<Vec<&'t Held>> {
        let mut rest: Vec<&Held> = cells.iter().collect();
        let mut records = Vec::new();
        while let Some(&own) = rest.first() {
            let is_alike = |peer: &&Held| (peer.ty, &peer.touched, &peer.stored) == (own.ty, &own.touched, &own.stored);
            let field = |cell| {
                rest.iter().copied().filter(is_alike).find(|peer| distance(&own.access, &peer.access) == Some(cell))
            };
            let record = |count: i64| (1 - count..=0).find_map(|first| (first..first + count).map(field).collect());
            let fields: Vec<&Held> = self.field_count(&own.access, own.ty, lane).and_then(record).unwrap_or(vec![own]);
            rest.retain(|&other| !fields.iter().any(|&field| std::ptr::eq(field, other)));
            records.push(fields);
        }
        records
    }

    /// The record that a load or store has a field of.
    pub fn record_of(&self, body: &Body, id: NodeId, at: &Instance) -> Option<Record> {
        let (node, own) = (&body[id], body[id].access()?);
        let ty = node.moved_type(body);
        let count = self.field_count(own, ty, at.lane()?).filter(|_| node.when.is_none())?;
        let is_held = |access: &Access| at.registers.iter().any(|(held, ..)| held.access.array == access.array);
        let peers: Vec<(i64, NodeId)> = (body.iter())
            .filter(|(_, peer)| {
                peer.is_store() == node.is_store() && peer.when.is_none() && peer.moved_type(body) == ty
            })
            .filter_map(|(other, peer)| Some((distance(own, peer.access()?)?, other)))
            .collect();
        let field = |cell| if cell == 0 { Some(id) } else { Some(peers.iter().find(|peer| peer.0 == cell)?.1) };
        let fields: Vec<NodeId> = (1 - count..=0).find_map(|first| (first..first + count).map(field).collect())?;
        // Each store waits for the last, so nothing in between may need it.
        let can_wait = |&store: &NodeId| {
            let between = body.iter().filter(|&(other, _)| store < other && fields.iter().any(|&last| other < last));
            let mut others = between.filter_map(|(_, other)| other.access()).filter(|other| other.array == own.array);
            others.all(|other| {
                body[store].access().and_then(|cell| distance(cell, other)).is_some_and(|cells| cells % count != 0)
            })
        };
        let is_whole = node.is_load() || (peers.len() == fields.len() && fields.iter().all(can_wait));
        (is_whole && !is_held(own)).then_some(Record { fields, ty })
    }

    /// Loads one field of the records, or stores them all if it is the last. `values` are those of the nodes before it.
    pub fn move_record(
        &self,
        body: &Body,
        id: NodeId,
        record: &Record,
        at: &Instance,
        values: &[Value],
    ) -> Result<Value> {
        if body[id].is_store() && record.fields.iter().any(|&later| later > id) {
            return Ok(self.b.bool(false));
        }
        let first = body[record.fields[0]].access().ok_or(LowerError::Invalid)?;
        if body[id].is_load() {
            let field = record.fields.iter().position(|&own| own == id).unwrap_or(0);
            return Ok(self.load_fields(first, record.ty, record.fields.len(), at)?[field]);
        }
        let stored = record.fields.iter().filter_map(|&store| match body[store].kind {
            NodeKind::Store(_, value) => Some(values[value.index()]),
            _ => None,
        });
        self.store_fields(first, record.ty, &stored.collect::<Vec<_>>(), at)
    }

    /// Where the cells of all lanes' records lie, and which are in use. One field alone may lie anywhere.
    fn cells(&self, first: &Access, ty: Type, count: u32, at: &Instance) -> Result<(Address, Option<Value>)> {
        let (b, width) = (&self.b, at.width);
        let spread = |mask| b.shuffle(b.splat(mask, width), (0..width * count).map(|cell| cell / count));
        match self.address(first, ty, at, at.mask, &|_| at.dims[0])? {
            address if count == 1 => Ok((address, at.mask)),
            Address::Strided(pointer, cells) if cells == count => Ok((Address::Rising(pointer), at.mask.map(spread))),
            _ => Err(LowerError::Invalid),
        }
    }

    /// Loads `count` fields, starting with `first`.
    pub fn load_fields(&self, first: &Access, ty: Type, count: usize, at: &Instance) -> Result<Vec<Value>> {
        let (width, count) = (at.width, count as u32);
        let (address, mask) = self.cells(first, ty, count, at)?;
        let whole = self.load(first, self.ty(ty)?, address, width * count, mask);
        let field = |field| self.b.shuffle(whole, (0..width).map(|lane| lane * count + field));
        Ok(if count == 1 { vec![whole] } else { (0..count).map(field).collect() })
    }

    /// Stores a value to each field, starting with `first`.
    pub fn store_fields(&self, first: &Access, ty: Type, values: &[Value], at: &Instance) -> Result<Value> {
        let (b, count) = (&self.b, values.len() as u32);
        let ((address, mask), cells) = (self.cells(first, ty, count, at)?, at.width * count);
        let spread = |&value: &Value| match count {
            1 => value,
            _ => b.shuffle(b.splat(value, at.width), (0..cells).map(|cell| cell / count)),
        };
        let blend = |(_, whole): (u32, Value), (field, next): (u32, Value)| {
            let lanes = (0..cells).map(|cell| if cell % count == field { cells + cell } else { cell });
            (field, b.shuffle_pair(whole, next, lanes))
        };
        let (_, whole) = (0..).zip(values.iter().map(spread)).reduce(blend).ok_or(LowerError::Invalid)?;
        Ok(self.store(first, whole, address, cells, mask))
    }
}
