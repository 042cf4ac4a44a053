//! Which nodes can run in the lanes of a register tile.

use conure_scop_model::op::{Op, Type};
use conure_scop_model::program::call_parts;
use conure_scop_model::{Body, NodeId, NodeKind};

/// The call that a node is, or that it takes a part of the result of. It is made lane by lane.
pub(crate) fn call_of(body: &Body, id: NodeId) -> Option<NodeId> {
    let NodeKind::Apply(Op::Opaque { .. }, _, operands) = &body[id].kind else { return None };
    let has_part = |&call: &NodeId| call_parts(body, call).is_some_and(|parts| call == id || parts.contains(&id));
    [id].into_iter().chain(operands.iter().copied()).find(has_part)
}

pub(crate) fn has_vector_form(body: &Body, id: NodeId) -> bool {
    let (node, ty) = (&body[id], body[id].moved_type(body));
    let is_opaque = matches!(ty, Type::Other { .. }) || matches!(node.kind, NodeKind::Apply(Op::Opaque { .. }, ..));
    call_of(body, id).is_some() || (!is_opaque && (node.access().is_none() || ty.is_vector_element()))
}
