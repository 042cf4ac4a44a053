//! Keeps idle lanes, and operations under a false condition, from raising floating-point exceptions.
//!
//! Such an operation still runs, but on operands that raise nothing: a quiet NaN for arithmetic, which hands it on to
//! the next operation, and zeroes for comparisons and conversions, which a NaN would upset. LLVM assumes that nobody
//! watches the exceptions, so it must be able to see through neither the stand-ins nor the condition.

use super::Result;
use super::body::Instance;
use super::frame::Frame;
use crate::ffi::Value;
use conure_scop_model::op::{Cast, Flags, Hazard, IntCompare, Op, Type};
use conure_scop_model::{Body, NodeId, NodeKind};
use cranelift_entity::EntityRef;
use indexmap::IndexSet;

fn is_arithmetic(body: &Body, id: NodeId) -> bool {
    matches!(body[id].kind, NodeKind::Apply(op, ..) if op.hazard() == Some(Hazard::Arithmetic))
}

/// Whether LLVM could compute node `id` ahead of the tests that decide if it runs, as no load from memory holds it back.
/// It would then see the idle lanes of a register, or a counter's value outside the statement's domain.
fn may_be_hoisted(body: &Body, id: NodeId, at: &Instance) -> bool {
    let (mut inputs, mut next, mut is_variable) = (IndexSet::<NodeId>::from_iter(body[id].inputs()), 0, false);
    while let Some(&input) = inputs.get_index(next) {
        match &body[input].kind {
            NodeKind::Load(access) if at.is_read_only_register(access) => is_variable = true,
            NodeKind::Load(_) => return false,
            // Outside a tile, that would keep the innermost loop from LLVM's vectorizer.
            NodeKind::Index(index)
                if at.placement.is_empty()
                    && at.dims.len().checked_sub(1).is_some_and(|last| index.involves_dim(last)) =>
            {
                return false;
            }
            NodeKind::Index(_) => is_variable = true,
            _ => inputs.extend(body[input].inputs()),
        }
        next += 1;
    }
    is_variable
}

impl Frame<'_> {
    /// Emits node `id`, which applies an operation with a hazard. `values` are those of the nodes before it.
    pub fn quietly(&mut self, body: &Body, id: NodeId, values: &[Value], at: &Instance) -> Result<Value> {
        let node = &body[id];
        let NodeKind::Apply(op, flags, inputs) = &node.kind else { unreachable!("only operations have hazards") };
        let mut operands: Vec<Value> = inputs.iter().map(|input| values[input.index()]).collect();
        let condition = node.when.map(|condition| values[condition.index()]);
        let is_vector = operands.iter().chain(&condition).any(|value| value.lanes().is_some());
        // What all lanes agree on, an active one computes too.
        let mask = at.mask.filter(|_| is_vector);
        let mut flags = *flags;
        if let Some(active) = condition.map(|condition| self.narrowed(mask, condition)).or(mask) {
            flags = flags.without(Flags::NO_NANS);
            let is_nan_when_idle = |position: usize| {
                let input = inputs[position];
                is_arithmetic(body, input)
                    && body[input].when == node.when
                    && (mask.is_none() || operands[position].lanes().is_some())
            };
            let is_constant = |position: usize| matches!(body[inputs[position]].kind, NodeKind::Constant(_));
            // A NaN that is only added would not keep the product from overflowing.
            let carriers = 0..inputs.len().min(2);
            let carrier =
                carriers.max_by_key(|&it| (is_nan_when_idle(it), operands[it].lanes().is_some(), !is_constant(it)));
            let is_replaced = |position: usize| match op.hazard() {
                Some(Hazard::Arithmetic) if Some(position) == carrier => !is_nan_when_idle(position),
                // Data that the original does not compute on may be a signalling NaN.
                Some(Hazard::Arithmetic) => {
                    condition.is_some() && !is_constant(position) && !is_arithmetic(body, inputs[position])
                }
                _ => !is_constant(position),
            };
            let replaced: Vec<usize> = (0..inputs.len()).filter(|&position| is_replaced(position)).collect();
            let stand_in = if op.hazard() == Some(Hazard::Arithmetic) { f64::NAN } else { 0.0 };
            for position in replaced {
                operands[position] =
                    self.or_stand_in(active, operands[position], body[inputs[position]].ty, stand_in)?;
            }
        }
        if may_be_hoisted(body, id, at) {
            let ty = body[inputs[0]].ty;
            operands.iter_mut().for_each(|operand| *operand = self.held_back(*operand, ty));
        }
        if is_vector && body[inputs[0]].ty == Type::F32 && at.width == 2 {
            operands.iter_mut().for_each(|operand| *operand = self.in_full_register(*operand));
        }
        let lanes = is_vector.then_some((at.width, None));
        if is_vector && (*op, node.ty) == (Op::Cast(Cast::FpToUi), Type::Int(32)) {
            // x86 would try it as a signed conversion, which is invalid from 2^31 on.
            let wide = self.operation(Op::Cast(Cast::FpToSi), flags, Type::I64, &operands, lanes)?;
            return self.with_bits(wide, node.ty);
        }
        self.operation(*op, flags, node.ty, &operands, lanes)
    }

    /// `value` where `active` holds, and `stand_in` elsewhere.
    pub fn or_stand_in(&self, active: Value, value: Value, ty: Type, stand_in: f64) -> Result<Value> {
        let (b, start) = (&self.b, self.at_start());
        let hidden = |ty, number| start.fence(start.real(ty, number));
        let zero_bits = start.cast(Cast::BitCast, hidden(start.double(), 0.0), start.int(64));
        let hidden_false = start.icmp(IntCompare::Ne, zero_bits, start.i64(0));
        Ok(b.select(b.xor(active, hidden_false), value, hidden(self.ty(ty)?, stand_in)))
    }

    /// The same floats, which LLVM moves only to where they are sure to be needed.
    fn held_back(&self, value: Value, ty: Type) -> Value {
        if value.is_literal() {
            return value;
        }
        let bits = self.b.cast(Cast::BitCast, value, self.b.int(8 * ty.bytes()).with_lanes(value.lanes()));
        self.b.cast(Cast::BitCast, self.opaque(bits), value.ty())
    }

    /// Two floats, repeated in the other half of their register, on which the processor computes too.
    fn in_full_register(&self, value: Value) -> Value {
        let b = &self.b;
        b.shuffle(b.fence(b.shuffle(b.splat(value, 2), [0, 1, 0, 1].into_iter())), 0..2)
    }
}
