//! Finds the lanes that each touch all fields of a struct, such as both parts of a complex number.
//!
//! The structs then move as whole vectors, and are taken apart in registers. Field by field they would need masks, and
//! a load waits long for a masked store. The stores to a struct's fields are deferred to the last of them.

use super::analysis::{Analysis, Use};
use super::form::{LaneForm, StructFields};
use crate::op::Type;
use crate::{Access, Body, NodeId};

/// The fields of the struct that `access` touches one of, by rising address. `field_at` finds the field that lies so
/// many elements above `access`.
pub(super) fn whole_struct<T>(
    tile: &Analysis,
    access: &Access,
    ty: Type,
    field_at: impl Fn(i64) -> Option<T>,
) -> Option<Vec<T>> {
    let LaneForm::Strided(count) = tile.lane_form(access, ty) else { return None };
    let (array, count) = (&tile.scop.arrays[access.array], i64::from(count));
    if array.stride(array.dims() - 1) != Some(ty.bytes().into()) {
        return None;
    }
    (1 - count..=0).find_map(|first| (first..first + count).map(&field_at).collect())
}

/// The loads or stores that move a whole struct together with `member`.
pub(super) fn fields_of(tile: &Analysis, member: &Use) -> Option<StructFields> {
    if !member.always {
        return None;
    }
    let (body, ty) = (&tile.scop.statements[member.place.statement].body, member.ty);
    let peers: Vec<(i64, NodeId)> = (body.iter())
        .filter(|(_, peer)| peer.is_store() == member.is_store && peer.when.is_none() && peer.moved_type(body) == ty)
        .filter_map(|(id, peer)| Some((member.access.distance_to(peer.access()?)?, id)))
        .collect();
    let nodes = whole_struct(tile, member.access, ty, |wanted| match wanted {
        0 => Some(member.place.node),
        _ => peers.iter().find(|&&(distance, _)| distance == wanted).map(|&(_, id)| id),
    })?;
    if member.is_store && (peers.len() != nodes.len() || !nodes.iter().all(|&store| can_defer(body, store, &nodes))) {
        return None;
    }
    Some(StructFields { nodes, ty })
}

/// Whether all accesses to the array between `store` and the last of `fields` are to other fields.
fn can_defer(body: &Body, store: NodeId, fields: &[NodeId]) -> bool {
    let stored = body[store].access().expect("a store has an access");
    let between = body.iter().filter(|&(id, _)| store < id && fields.iter().any(|&last| id < last));
    let mut passed = between.filter_map(|(_, node)| node.access()).filter(|access| access.array == stored.array);
    passed.all(|access| stored.distance_to(access).is_some_and(|elements| elements % fields.len() as i64 != 0))
}
