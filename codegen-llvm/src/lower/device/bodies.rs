//! Restates a statement's body for a device, which is left no choice in how to round.

use conure_scop_model::op::{Binary, Cast, Flags, Intrinsic, Op, Type};
use conure_scop_model::{Body, Node, NodeId, NodeKind};
use cranelift_entity::EntityRef;

/// A pointer of the host's is a number on the device.
pub(super) fn value_type(ty: Type) -> Type {
    if ty == Type::Pointer { Type::I64 } else { ty }
}

/// SPIR-V has no truth values in memory.
pub(super) fn stored_type(ty: Type) -> Type {
    if ty == Type::BOOL { Type::Int(8) } else { value_type(ty) }
}

fn apply(op: Op, operands: &[NodeId]) -> NodeKind {
    NodeKind::Apply(op, Flags::NONE, operands.into())
}

/// It `fuses` a multiply-add just where the host does.
pub(super) fn restated(body: &Body, fuses: bool) -> Body {
    let (mut new, mut renamed) = (Body::new(), Vec::<NodeId>::new());
    for mut node in body.values().cloned() {
        node.map_inputs(|input| renamed[input.index()]);
        node.ty = value_type(node.ty);
        match node.kind.clone() {
            NodeKind::Apply(op, _, operands) => {
                // Any other condition only spares the host exceptions.
                node.when = node.when.filter(|_| !op.is_speculatable());
                node.kind = match op {
                    Op::Intrinsic(Intrinsic::FMulAdd) if fuses => apply(Op::Intrinsic(Intrinsic::Fma), &operands),
                    Op::Intrinsic(Intrinsic::FMulAdd) => {
                        let product = new.push(Node::new(apply(Op::Binary(Binary::FMul), &operands[..2]), node.ty));
                        apply(Op::Binary(Binary::FAdd), &[product, operands[2]])
                    }
                    Op::PointerAdd => apply(Op::Binary(Binary::Add), &operands),
                    Op::Cast(Cast::PtrToInt) => apply(Op::Cast(Cast::Trunc), &operands),
                    Op::Cast(Cast::IntToPtr) => apply(Op::Cast(Cast::ZExt), &operands),
                    _ => apply(op, &operands),
                };
            }
            NodeKind::Load(_) if node.ty == Type::BOOL => {
                let byte = new.push(Node { ty: stored_type(node.ty), ..node });
                node = Node::new(apply(Op::Cast(Cast::Trunc), &[byte]), Type::BOOL);
            }
            NodeKind::Store(access, value) if new[value].ty == Type::BOOL => {
                let byte = new.push(Node::new(apply(Op::Cast(Cast::ZExt), &[value]), stored_type(Type::BOOL)));
                node.kind = NodeKind::Store(access, byte);
            }
            _ => {}
        }
        renamed.push(new.push(node));
    }
    new
}
