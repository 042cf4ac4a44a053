//! The part of a body that some nodes need.

use crate::{Access, Body, Node, NodeId, NodeKind};
use cranelift_entity::SecondaryMap;

/// The `roots` and the nodes that they use, in order.
pub(super) fn slice(body: &Body, roots: impl IntoIterator<Item = NodeId>) -> Body {
    let (mut is_needed, mut pending) = (SecondaryMap::<NodeId, bool>::new(), Vec::from_iter(roots));
    while let Some(id) = pending.pop() {
        if !std::mem::replace(&mut is_needed[id], true) {
            pending.extend(body[id].inputs());
        }
    }
    let (mut kept, mut moved) = (Body::new(), SecondaryMap::<NodeId, Option<NodeId>>::new());
    for (id, node) in body.iter().filter(|&(id, _)| is_needed[id]) {
        let mut node = node.clone();
        node.map_inputs(|input| moved[input].expect("an input comes before its user"));
        moved[id] = Some(kept.push(node));
    }
    kept
}

/// The nodes that have effects, but for the stores that `is_dead` picks, and those that they use.
pub(super) fn live_part(body: &Body, is_dead: impl Fn(&Access) -> bool) -> Body {
    let has_effect = |node: &Node| match &node.kind {
        NodeKind::Apply(op, ..) => !op.is_speculatable(),
        NodeKind::Store(access, _) => !is_dead(access),
        _ => false,
    };
    slice(body, body.keys().filter(|&id| has_effect(&body[id])))
}
