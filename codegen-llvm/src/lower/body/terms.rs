//! The terms of a sum over lanes that one instruction computes and partly adds: on x86-64 products of 16-bit integers and distances of
//! bytes, and on AArch64 products of bytes. It does not matter in which lane a term ends up, so the lanes that are left over get zeros.

use super::instance::{Home, Instance};
use super::shorts;
use crate::ffi::{Builder, Value};
use crate::lower::scalar::Evaluator;
use conure_scop_model::op::{Binary, Cast, Intrinsic, Op, Type};
use conure_scop_model::{Body, NodeId, NodeKind};
use cranelift_entity::EntityRef;

/// The bytes of the vectors that all these processors have. LLVM joins several into wider ones.
const BYTES: u32 = 16;

/// Whether a node is only added to the partial results in the lanes of a register.
fn is_term(body: &Body, id: NodeId, at: &Instance) -> bool {
    let is_sum = |id: &NodeId| matches!(at.homes[*id], Home::Register(it) if it.promoted.sum.is_some());
    let mut users = body.values().filter(|node| node.inputs().contains(&id));
    match (users.next().map(|user| &user.kind), users.next()) {
        (Some(NodeKind::Apply(Op::Binary(Binary::Add), _, operands)), None) => operands.iter().any(is_sum),
        _ => false,
    }
}

/// The two bytes whose distance a node is.
fn as_distance(body: &Body, id: NodeId) -> Option<[NodeId; 2]> {
    let NodeKind::Apply(Op::Intrinsic(Intrinsic::Abs), _, difference) = &body[id].kind else { return None };
    let NodeKind::Apply(Op::Binary(Binary::Sub), _, sides) = &body[difference[0]].kind else { return None };
    let byte = |side: NodeId| match &body[side].kind {
        NodeKind::Apply(Op::Cast(Cast::ZExt), _, from) if body[from[0]].ty == Type::Int(8) => Some(from[0]),
        _ => None,
    };
    Some([byte(sides[0])?, byte(sides[1])?])
}

/// The two bytes whose product a node is, and AArch64's instruction for them.
fn as_product_of_bytes(body: &Body, id: NodeId) -> Option<([NodeId; 2], &'static str)> {
    let NodeKind::Apply(Op::Binary(Binary::Mul), _, factors) = &body[id].kind else { return None };
    let byte = |factor: NodeId| match &body[factor].kind {
        NodeKind::Apply(Op::Cast(cast), _, from) if body[from[0]].ty == Type::Int(8) => Some((from[0], *cast)),
        _ => None,
    };
    match (byte(factors[0])?, byte(factors[1])?) {
        ((left, Cast::SExt), (right, Cast::SExt)) => Some(([left, right], "aarch64.neon.sdot")),
        ((left, Cast::ZExt), (right, Cast::ZExt)) => Some(([left, right], "aarch64.neon.udot")),
        _ => None,
    }
}

/// A vector with the same sum as that of node `id`, if it is such a term. `values` are those of the nodes before it.
pub(super) fn added_up(eval: Evaluator, body: &Body, id: NodeId, values: &[Value], at: &Instance) -> Option<Value> {
    let b = &eval.f.b;
    let is_wanted = at.mask.is_none() && body[id].ty == Type::Int(32) && at.width >= BYTES;
    if !is_wanted || !is_term(body, id, at) {
        return None;
    }
    let vector = |id: NodeId| b.splat(values[id.index()], at.width);
    let parts = if shorts::has_dot_products(eval.f.unit.lifted) {
        let ((bytes, name), sums) = (as_product_of_bytes(body, id)?, b.int(32).with_lanes(Some(BYTES / 4)));
        in_parts(b, bytes.map(vector), BYTES, |[x, y]| b.intrinsic(name, &[sums, x.ty()], &[sums.zero(), x, y]))
    } else if !shorts::has_instructions(eval.f.unit.lifted, b) {
        return None;
    } else if let Some(bytes) = as_distance(body, id) {
        in_parts(b, bytes.map(vector), BYTES, |pair| b.intrinsic("x86.sse2.psad.bw", &[], &pair))
    } else {
        let short = |id| b.cast(Cast::Trunc, vector(id), b.int(16).with_lanes(Some(at.width)));
        let factors = shorts::plain_factors(eval.scop(), body, id)?.map(short);
        in_parts(b, factors, BYTES / 2, |pair| b.intrinsic("x86.sse2.pmadd.wd", &[], &pair))
    };
    let lanes = parts.width();
    Some(b.shuffle_pair(parts, parts.ty().zero(), (0..at.width).map(|lane| lane.min(lanes))))
}

/// Applies an instruction to so many `lanes` at a time, and reads its results as 32-bit integers.
fn in_parts(b: &Builder, operands: [Value; 2], lanes: u32, instruction: impl Fn([Value; 2]) -> Value) -> Value {
    let part = |first: u32| {
        let sums = instruction(operands.map(|it| b.shuffle(it, first..first + lanes)));
        b.cast(Cast::BitCast, sums, b.int(32).with_lanes(Some(BYTES / 4)))
    };
    b.concatenate((0..operands[0].width()).step_by(lanes as usize).map(part).collect())
}
