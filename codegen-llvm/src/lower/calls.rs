//! Calls in vectorized statements. No vector library gives the same bits, so each lane makes its own.

use super::body::Instance;
use super::frame::Frame;
use super::{LowerError, Result};
use crate::ffi::Value;
use conure_scop_model::op::Type;
use conure_scop_model::{Body, LoopKind, NodeId, NodeKind};
use cranelift_entity::EntityRef;

impl Frame<'_> {
    /// Emits `then` out of the way of the usual path.
    pub fn rarely(&mut self, condition: Value, then: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (b, rare, join) = (&self.b, self.block(), self.block());
        self.branch_rarely(condition, rare, join);
        b.move_to_end(rare);
        then(self)?;
        self.b.jump(join);
        self.b.move_to_end(join);
        Ok(())
    }

    /// Makes `call` on each lane in `mask`. Gives a vector for each of the `parts` of its result, or for
    /// the result itself. `values` are those of the nodes before it.
    pub fn call_by_lane(
        &mut self,
        body: &Body,
        (call, parts): (NodeId, &[NodeId]),
        values: &[Value],
        at: &Instance,
        mask: Value,
    ) -> Result<Vec<(NodeId, Value)>> {
        let (width, mut results) = (at.width, Vec::new());
        for &id in parts.iter().chain([&call]).filter(|&&id| !matches!(body[id].ty, Type::Other { .. })) {
            let ty = self.ty(body[id].ty)?.with_lanes(Some(width));
            let slot = self.alloca(ty);
            self.b.store(ty.zero(), slot);
            results.push((id, ty, slot));
        }
        let one_lane = |frame: &mut Self, lane: Value| {
            let whole = frame.noting_error(&body[call], (at, Some(lane)), |frame| {
                frame.scalar(body, call, |id| (values[id.index()], Some(lane)))
            })?;
            for &(id, ty, slot) in &results {
                let value = if id == call { whole } else { frame.scalar(body, id, |_| (whole, None))? };
                frame.b.store(frame.b.with_lane_at(frame.b.load(ty, slot), lane, value), slot);
            }
            Ok(())
        };
        let all_lanes = |frame: &mut Self| {
            let range = (frame.b.i64(0), frame.b.i64(i64::from(width) - 1));
            frame.count(range, 1, LoopKind::Cold, |frame, lane| {
                frame.when(frame.b.lane_at(mask, lane), |frame| one_lane(frame, lane))
            })
        };
        match body[call].when {
            Some(_) => self.rarely(self.b.any_lane(mask), all_lanes)?,
            None => all_lanes(self)?,
        }
        Ok(results.into_iter().map(|(id, ty, slot)| (id, self.b.load(ty, slot))).collect())
    }

    /// Applies node `id` once. `operand` gives each that is no constant, and the lane to take of it.
    fn scalar(&mut self, body: &Body, id: NodeId, operand: impl Fn(NodeId) -> (Value, Option<Value>)) -> Result<Value> {
        let NodeKind::Apply(op, flags, operands) = &body[id].kind else { return Err(LowerError::Invalid) };
        let value = |&id: &NodeId| match body[id].kind {
            NodeKind::Constant(bits) => self.with_bits(self.b.i64(bits as i64), body[id].ty),
            _ => Ok(match operand(id) {
                (value, Some(lane)) => self.b.lane_at(value, lane),
                (value, None) => value,
            }),
        };
        let operands = operands.iter().map(value).collect::<Result<Vec<_>>>()?;
        self.operation(*op, *flags, body[id].ty, &operands, None)
    }
}
