//! How a computed subscript moves along a direction: `x[row[i] * n + j]` is contiguous along `j`, wherever its rows lie.

use super::{ArrayId, Body, Index, NodeId, NodeKind, Subscript};
use crate::op::{Binary, Op, Type};
use cranelift_entity::EntityRef;

/// What is known of one direction.
pub struct Slopes<'a> {
    /// The change of a function of the counters in each step, if that is a constant.
    pub of_index: &'a dyn Fn(&Index) -> Option<i64>,
    /// Whether nothing stores to an array between the steps.
    pub is_steady: &'a dyn Fn(ArrayId) -> bool,
}

impl Slopes<'_> {
    /// The change of a subscript in each step, if that is a constant.
    pub fn of_subscript(&self, body: &Body, subscript: &Subscript) -> Option<i64> {
        let mut known = Vec::new();
        if let Subscript::Computed(last) = subscript {
            for id in body.keys().take(last.index() + 1) {
                known.push(self.of_node(body, id, &known));
            }
        }
        self.given(subscript, &known)
    }

    fn given(&self, subscript: &Subscript, known: &[Option<i64>]) -> Option<i64> {
        match subscript {
            Subscript::Index(index) => (self.of_index)(index),
            Subscript::Computed(node) => known[node.index()],
        }
    }

    /// A node with a slope has its value in every lane of a vector, whatever the mask.
    fn of_node(&self, body: &Body, id: NodeId, known: &[Option<i64>]) -> Option<i64> {
        let node = &body[id];
        let slope = match &node.kind {
            _ if node.when.is_some() => return None,
            NodeKind::Constant(_) | NodeKind::Invariant(_) => 0,
            NodeKind::Index(index) => (self.of_index)(index)?,
            NodeKind::Load(access) => {
                let stays = access.subscripts.iter().all(|subscript| self.given(subscript, known) == Some(0));
                (stays && (self.is_steady)(access.array)).then_some(0)?
            }
            NodeKind::Apply(op, _, operands)
                if op.hazard().is_none() && !matches!(op, Op::Opaque { .. } | Op::LibrarySqrt) =>
            {
                let slopes: Vec<i64> = operands.iter().map(|operand| known[operand.index()]).collect::<Option<_>>()?;
                let factor = |position: usize| match body[operands[position]].kind {
                    NodeKind::Constant(bits) => Some(bits as i64),
                    _ => None,
                };
                match (op, &slopes[..]) {
                    _ if slopes.iter().all(|&slope| slope == 0) => 0,
                    (Op::Binary(Binary::Add), &[left, right]) => left.checked_add(right)?,
                    (Op::Binary(Binary::Mul), &[0, slope]) => slope.checked_mul(factor(0)?)?,
                    (Op::Binary(Binary::Mul), &[slope, 0]) => slope.checked_mul(factor(1)?)?,
                    _ => return None,
                }
            }
            NodeKind::Apply(..) | NodeKind::Store(..) | NodeKind::Prefetch(_) => return None,
        };
        // A narrower integer may wrap on the way.
        (slope == 0 || node.ty == Type::I64).then_some(slope)
    }
}
