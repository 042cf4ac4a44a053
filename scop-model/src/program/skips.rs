//! The conditional code that a register tile branches around.
//!
//! Under a mask, arithmetic costs as much as without one. Where the original hardly ever takes a branch, that would be a
//! slow-down. So a costly stretch of nodes runs only if its condition holds in some lane.

use crate::op::{Binary, Intrinsic, Op};
use crate::{Body, Node, NodeId, NodeKind};
use cranelift_entity::EntityRef;
use std::ops::Range;

/// The operations that take as long as the test and its mispredictions.
const COSTLY: usize = 8;

/// Adjacent nodes with one condition, and the constants among them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skip {
    /// Their condition.
    pub when: NodeId,
    /// Their indices in the body.
    pub nodes: Range<usize>,
}

impl Skip {
    /// Those of a body, in order.
    pub fn all_in(body: &Body) -> Vec<Skip> {
        let (mut skips, mut is_open) = (Vec::<Skip>::new(), false);
        for (id, node) in
            body.iter().filter(|(_, node)| !matches!(node.kind, NodeKind::Constant(_) | NodeKind::Invariant(_)))
        {
            let when = node.when.filter(|_| can_be_skipped(node));
            match (when, skips.last_mut()) {
                (Some(when), Some(last)) if is_open && last.when == when => last.nodes.end = id.index() + 1,
                (Some(when), _) => skips.push(Skip { when, nodes: id.index()..id.index() + 1 }),
                (None, _) => {}
            }
            is_open = when.is_some();
        }
        skips.retain(|skip| skip.nodes.clone().map(|at| operations(&body[NodeId::new(at)])).sum::<usize>() >= COSTLY);
        skips
    }
}

/// Calls have branches of their own, and stores are deferred.
fn can_be_skipped(node: &Node) -> bool {
    match node.kind {
        NodeKind::Apply(op, ..) => !matches!(op, Op::Opaque { .. }),
        _ => node.is_load(),
    }
}

/// The simple operations that take as long as a node, roughly.
pub(super) fn operations(node: &Node) -> usize {
    use Binary::{FDiv, SDiv, SRem, UDiv, URem};
    match node.kind {
        NodeKind::Apply(
            Op::Binary(FDiv | SDiv | UDiv | SRem | URem) | Op::Intrinsic(Intrinsic::Sqrt) | Op::LibrarySqrt,
            ..,
        ) => COSTLY,
        NodeKind::Apply(..) => 1,
        _ => 0,
    }
}
