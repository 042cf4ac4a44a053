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
    /// The record that a load or store has a field of.
    pub fn record_of(&self, body: &Body, id: NodeId, at: &Instance) -> Option<Record> {
        let (node, own) = (&body[id], body[id].access()?);
        let ty = node.moved_type(body);
        let (bytes, step) = (i64::from(ty.bytes()), self.step(own, at.lane()?)?);
        let (count, array) = (step / bytes.max(1), &self.unit.scop.arrays[own.array]);
        let is_packed = array.stride(array.dims().checked_sub(1)?) == Some(bytes) && count * bytes == step;
        if !is_packed || !(2..=RegisterTile::MAX_LANE_STRIDE.into()).contains(&count) || node.when.is_some() {
            return None;
        }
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
        let (b, width, count) = (&self.b, at.width, record.fields.len() as u32);
        if body[id].is_store() && record.fields.iter().any(|&later| later > id) {
            return Ok(b.bool(false));
        }
        let first = body[record.fields[0]].access().ok_or(LowerError::Invalid)?;
        let Address::Strided(pointer, _) = self.address(first, record.ty, at, at.mask, &|_| at.dims[0])? else {
            return Err(LowerError::Invalid);
        };
        let (address, cells) = (Address::Rising(pointer), width * count);
        let mask = at.mask.map(|mask| b.shuffle(b.splat(mask, width), (0..cells).map(|cell| cell / count)));
        if body[id].is_load() {
            let field = record.fields.iter().position(|&own| own == id).unwrap_or(0) as u32;
            let whole = self.load(first, self.ty(record.ty)?, address, cells, mask);
            return Ok(b.shuffle(whole, (0..width).map(|lane| lane * count + field)));
        }
        let stored = record.fields.iter().filter_map(|&store| match body[store].kind {
            NodeKind::Store(_, value) => Some(b.splat(values[value.index()], width)),
            _ => None,
        });
        let spread = stored.map(|value| b.shuffle(value, (0..cells).map(|cell| cell / count)));
        let blend = |(_, whole): (u32, Value), (field, next): (u32, Value)| {
            let lanes = (0..cells).map(|cell| if cell % count == field { cells + cell } else { cell });
            (field, b.shuffle_pair(whole, next, lanes))
        };
        let (_, whole) = (0..).zip(spread).reduce(blend).ok_or(LowerError::Invalid)?;
        Ok(self.store(first, whole, address, cells, mask))
    }
}
