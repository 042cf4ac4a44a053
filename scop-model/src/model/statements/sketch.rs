//! One statement's body in the making. Nodes are added as they are asked for, and sorted at the end.

use crate::model::control::Event;
use crate::op::{Flags, Op, Type};
use crate::{Access, ArrayId, Body, Node, NodeId, NodeKind};
use cranelift_entity::SecondaryMap;
use std::collections::HashMap;

#[derive(Default)]
pub struct Sketch {
    pub nodes: Body,
    /// The nodes whose place matters. Each other node goes just before its first use.
    pub placed: Vec<(Event, NodeId)>,
    shared: HashMap<Node, NodeId>,
}

impl Sketch {
    /// A node that may stand anywhere after its inputs.
    pub fn pure(&mut self, kind: NodeKind, ty: Type) -> NodeId {
        *self.shared.entry(Node::new(kind, ty)).or_insert_with_key(|node| self.nodes.push(node.clone()))
    }

    pub fn apply(&mut self, op: Op, operands: &[NodeId], ty: Type) -> NodeId {
        self.pure(NodeKind::Apply(op, Flags::NONE, operands.into()), ty)
    }

    pub fn constant(&mut self, bits: u64, ty: Type) -> NodeId {
        self.pure(NodeKind::Constant(bits), ty)
    }

    pub fn place(&mut self, event: Event, node: Node) -> NodeId {
        let id = self.nodes.push(node);
        self.placed.push((event, id));
        id
    }

    pub fn store_scalar(&mut self, event: Event, scalar: ArrayId, value: NodeId, when: Option<NodeId>) {
        self.place(event, Node { when, ..Node::new(NodeKind::Store(Access::scalar(scalar), value), Type::Void) });
    }

    /// The nodes that have effects and those that they use, in order.
    pub fn finish(mut self) -> Body {
        let has_effect = |node: &Node| match node.kind {
            NodeKind::Apply(op, ..) => !op.is_speculatable(),
            _ => node.is_store(),
        };
        let mut is_used: SecondaryMap<NodeId, bool> = SecondaryMap::new();
        let mut stack: Vec<NodeId> = self.nodes.keys().filter(|&id| has_effect(&self.nodes[id])).collect();
        while let Some(id) = stack.pop() {
            if !std::mem::replace(&mut is_used[id], true) {
                stack.extend(self.nodes[id].inputs());
            }
        }
        self.placed.sort();
        let (mut body, mut moved) = (Body::new(), SecondaryMap::<NodeId, Option<NodeId>>::new());
        stack.extend(self.placed.iter().rev().map(|&(_, id)| id).filter(|&id| is_used[id]));
        while let Some(&id) = stack.last() {
            if let Some(input) = self.nodes[id].inputs().into_iter().find(|&input| moved[input].is_none()) {
                stack.push(input);
                continue;
            }
            stack.pop();
            if moved[id].is_none() {
                let mut node = self.nodes[id].clone();
                node.map_inputs(|input| moved[input].expect("its inputs have been moved"));
                moved[id] = Some(body.push(node));
            }
        }
        body
    }
}

/// An access whose array is filled in later.
pub(super) fn blank_access(align: u32) -> Access {
    Access::new(ArrayId::from_u32(0), [], align)
}
