//! Keeps idle lanes, and operations under a false condition, from raising floating-point exceptions.
//!
//! Such an operation still runs, but on operands that raise nothing: a quiet NaN for arithmetic, which hands it on to
//! the next operation, and zeroes for comparisons and conversions, which a NaN would upset. LLVM assumes that nobody
//! watches the exceptions, so it must not be able to see through the stand-ins.

use super::instance::{Home, Instance, narrowed};
use crate::ffi::Value;
use crate::lower::error::Result;
use crate::lower::function::Function;
use crate::lower::scalar::operation::{self, Vector, or_stand_in, with_bits};
use crate::pairs::in_full_register;
use conure_scop_model::op::{Cast, Flags, Hazard, Op, Type};
use conure_scop_model::{Body, Node, NodeId, NodeKind};
use cranelift_entity::EntityRef;
use indexmap::IndexSet;

/// Emits node `id`, which applies an operation with a hazard. `values` are those of the nodes before it.
pub(super) fn apply(f: &Function, body: &Body, id: NodeId, values: &[Value], at: &Instance) -> Result<Value> {
    let node = &body[id];
    let NodeKind::Apply(op, flags, inputs) = &node.kind else { unreachable!("only operations have hazards") };
    let mut operands: Vec<Value> = inputs.iter().map(|input| values[input.index()]).collect();
    let condition = node.when.map(|condition| values[condition.index()]);
    let is_vector = operands.iter().chain(&condition).any(|value| value.lanes().is_some());
    // What all lanes agree on, an active one computes too.
    let mask = if is_vector { at.mask } else { None };
    let mut flags = *flags;
    if let Some(active) = condition.map(|condition| narrowed(&f.b, mask, condition)).or(mask) {
        // Where an integer or a truth value is used under the same condition or mask, LLVM would compute it from the operands as
        // they are.
        let active = if node.ty.is_float() { active } else { f.b.xor(active, f.at_start.is_nonzero(f.hidden_zero())) };
        flags = flags.without(Flags::NO_NANS);
        let (stand_in, replaced) = if is_arithmetic(body, id) {
            (f64::NAN, replaced_by_nans(body, id, inputs, &operands, mask.is_some()))
        } else {
            (0.0, (0..inputs.len()).filter(|&position| !is_constant(body, inputs[position])).collect())
        };
        for position in replaced {
            operands[position] = or_stand_in(f, active, operands[position], body[inputs[position]].ty, stand_in);
        }
    }
    let operand_type = body[inputs[0]].ty;
    if may_be_hoisted(body, id, at) {
        operands = operands.into_iter().map(|operand| unhoistable(f, operand, operand_type)).collect();
    }
    if is_vector && operand_type == Type::F32 && at.width == 2 {
        operands = operands.into_iter().map(|operand| in_full_register(&f.b, operand)).collect();
    }
    let vector = is_vector.then_some(Vector { width: at.width, mask: None });
    if is_vector && (*op, node.ty) == (Op::Cast(Cast::FpToUi), Type::Int(32)) {
        // x86 would try it as a signed conversion, which is invalid from 2^31 on.
        let wide = operation::apply(f, Op::Cast(Cast::FpToSi), flags, Type::I64, &operands, vector)?;
        return with_bits(f, wide, node.ty);
    }
    operation::apply(f, *op, flags, node.ty, &operands, vector)
}

/// What later operations expect of a node, which otherwise has `value`, where no lane runs it.
pub(super) fn when_idle(f: &Function, node: &Node, value: Value) -> Value {
    if node.hazard() != Some(Hazard::Arithmetic) {
        return value.ty().zero();
    }
    let nan = f.at_start.fence(f.at_start.real(f.ty(node.ty), f64::NAN));
    value.lanes().map_or(nan, |lanes| f.at_start.splat(nan, lanes))
}

fn is_arithmetic(body: &Body, id: NodeId) -> bool {
    body[id].hazard() == Some(Hazard::Arithmetic)
}

fn is_constant(body: &Body, id: NodeId) -> bool {
    matches!(body[id].kind, NodeKind::Constant(_))
}

/// The positions of the operands of the arithmetic node `id` that need a NaN in idle lanes.
fn replaced_by_nans(body: &Body, id: NodeId, inputs: &[NodeId], operands: &[Value], is_masked: bool) -> Vec<usize> {
    let is_vector = |position: usize| operands[position].lanes().is_some();
    let is_nan_when_idle = |position: usize| {
        let input = inputs[position];
        is_arithmetic(body, input) && body[input].when == body[id].when && (!is_masked || is_vector(position))
    };
    // A NaN that is only added would not keep the product from overflowing.
    let carrier = (0..inputs.len().min(2)).max_by_key(|&position| {
        (is_nan_when_idle(position), is_vector(position), !is_constant(body, inputs[position]))
    });
    let is_replaced = |&position: &usize| {
        if Some(position) == carrier {
            return !is_nan_when_idle(position);
        }
        // Data that the original does not compute on may be a signalling NaN.
        body[id].when.is_some() && !is_constant(body, inputs[position]) && !is_arithmetic(body, inputs[position])
    };
    (0..inputs.len()).filter(is_replaced).collect()
}

/// Whether LLVM could compute node `id` ahead of the tests that decide if it runs, as no load from memory holds it back.
/// It would then see the idle lanes of a register, or a counter's value outside the statement's domain.
pub(super) fn may_be_hoisted(body: &Body, id: NodeId, at: &Instance) -> bool {
    let (mut inputs, mut next, mut is_variable) = (IndexSet::<NodeId>::from_iter(body[id].inputs()), 0, false);
    while let Some(&input) = inputs.get_index(next) {
        match &body[input].kind {
            NodeKind::Load(_) => match at.homes[input] {
                Home::Register(register) if register.promoted.stored.is_empty() => is_variable = true,
                Home::Register(_) | Home::Memory(_) => return false,
            },
            // Outside a tile, that would keep the innermost loop from LLVM's vectorizer.
            NodeKind::Index(index)
                if at.placement.is_empty()
                    && at.dims.len().checked_sub(1).is_some_and(|last| index.involves_dim(last)) =>
            {
                return false;
            }
            NodeKind::Index(_) => is_variable = true,
            NodeKind::Constant(_)
            | NodeKind::Invariant(_)
            | NodeKind::Apply(..)
            | NodeKind::Store(..)
            | NodeKind::Prefetch(_) => inputs.extend(body[input].inputs()),
        }
        next += 1;
    }
    is_variable
}

/// The same floats, which LLVM moves only to where they are sure to be needed. The optimizer stops at an opaque value, but
/// the back end does not see that, and hoists out of conditions too.
pub(super) fn unhoistable(f: &Function, value: Value, ty: Type) -> Value {
    if value.is_literal() {
        return value;
    }
    let (b, integer) = (&f.b, f.b.int(8 * ty.bytes()));
    let (bits, zero) = (b.cast(Cast::BitCast, value, integer.with_lanes(value.lanes())), f.late_zero(integer));
    let zero = value.lanes().map_or(zero, |lanes| b.splat(zero, lanes));
    b.cast(Cast::BitCast, f.opaque(b.add(bits, zero)), value.ty())
}
