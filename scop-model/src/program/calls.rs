//! Calls in vectorized statements, which run one lane at a time unless a vector library has them.

use crate::op::{Op, Type};
use crate::{Body, NodeId, NodeKind};

/// If node `id` is a call that can run lane by lane: the nodes that take its result apart. There are
/// none unless that is a structure, such as the complex product from `__muldc3`.
pub fn call_parts(body: &Body, id: NodeId) -> Option<Vec<NodeId>> {
    let is_plain = |id: NodeId| !matches!(body[id].ty, Type::Other { .. } | Type::Void);
    let NodeKind::Apply(Op::Opaque { speculatable, .. }, _, operands) = &body[id].kind else { return None };
    if !operands.iter().copied().all(is_plain) || body[id].ty == Type::Void {
        return None;
    } else if is_plain(id) {
        // What has no effect and is no call may have a vector form that only LLVM knows.
        return (!speculatable || body[id].is_in_library()).then(Vec::new);
    }
    let is_part = |user: NodeId| match &body[user].kind {
        NodeKind::Apply(Op::Opaque { speculatable: true, .. }, _, operands) => {
            let is_known = |&operand: &NodeId| operand == id || matches!(body[operand].kind, NodeKind::Constant(_));
            is_plain(user) && operands.iter().all(is_known)
        }
        _ => false,
    };
    let users = body.iter().filter(|(_, node)| node.inputs().contains(&id));
    users.map(|(user, _)| is_part(user).then_some(user)).collect()
}
