//! Which nodes can run in the lanes of a register tile.

use conure_scop_model::dependence::Reduction;
use conure_scop_model::op::{Op, Type};
use conure_scop_model::program::call_parts;
use conure_scop_model::{Body, Node, NodeId, NodeKind};

/// The call that a node is, or that it takes a part of the result of. It is made lane by lane.
pub(crate) fn call_of(body: &Body, id: NodeId) -> Option<NodeId> {
    let NodeKind::Apply(Op::Opaque { .. }, _, operands) = &body[id].kind else { return None };
    let has_part = |&call: &NodeId| call_parts(body, call).is_some_and(|parts| call == id || parts.contains(&id));
    [id].into_iter().chain(operands.iter().copied()).find(has_part)
}

/// The floats that go to memory and back around a call, since no register for them survives it: those that the body has
/// computed and still needs, and the sums that it adds to.
pub(crate) fn saved_around(body: &Body, call: NodeId) -> usize {
    let later = || body.iter().filter(move |&(id, _)| id > call).map(|(_, node)| node);
    let is_sum = |node: &Node| {
        let is_written_back =
            |store: &Node| store.access().zip(node.access()).is_some_and(|(a, b)| a.is_same_element(b));
        node.is_load() && later().filter(|it| it.is_store()).any(is_written_back)
    };
    let is_saved = |&(id, node): &(NodeId, &Node)| {
        let is_held = id < call && later().any(|user| user.inputs().contains(&id));
        node.ty.is_float() && !matches!(node.kind, NodeKind::Constant(_)) && (is_held || is_sum(node))
    };
    body.iter().filter(is_saved).count()
}

pub(crate) fn has_vector_form(body: &Body, id: NodeId) -> bool {
    let (node, ty) = (&body[id], body[id].moved_type(body));
    let is_opaque = matches!(ty, Type::Other { .. }) || matches!(node.kind, NodeKind::Apply(Op::Opaque { .. }, ..));
    call_of(body, id).is_some() || (!is_opaque && (node.access().is_none() || ty.is_vector_element()))
}

/// Whether a body loads only integers of under four bytes, beside wider sums.
pub(crate) fn sums_narrow_integers(body: &Body) -> bool {
    let sums: Vec<_> = Reduction::in_body(body).iter().map(|reduction| reduction.load).collect();
    let mut loads = body.iter().filter(|(_, node)| node.is_load());
    loads.all(|(id, node)| !node.ty.is_float() && sums.contains(&id) == (node.ty.bytes() >= 4))
}
