//! Calls in statements. No vector library gives the same bits, so each lane of a vector makes its call in turn, unless the
//! user has named one and allows that.

use super::instance::{Instance, narrowed};
use crate::ffi::{Ty, Value};
use crate::lower::error::Result;
use crate::lower::function::Function;
use crate::lower::scalar::operation::{Vector, apply, or_stand_in, with_bits};
use crate::lower::scalar::{Evaluator, errno};
use crate::variants;
use conure_scop_model::op::{Binary, Cast, Flags, FloatCompare, Intrinsic, Op, Type};
use conure_scop_model::{Body, Index, NodeId, NodeKind};
use cranelift_entity::EntityRef;
use indexmap::IndexMap;

/// A node that may call a function, in one copy of its body.
pub(super) struct Call<'a> {
    pub eval: Evaluator<'a>,
    pub body: &'a Body,
    pub id: NodeId,
    pub at: &'a Instance<'a>,
}

/// A vector in memory, so that a loop over its lanes moves only those. No vector register survives a call.
struct Spilled<'a> {
    f: &'a Function<'a>,
    element: Type,
    whole: Ty,
    slot: Value,
}

impl<'a> Spilled<'a> {
    fn new(f: &'a Function<'a>, element: Type, vector: Value) -> Spilled<'a> {
        let slot = f.alloca(vector.ty());
        f.b.store(vector, slot);
        Spilled { f, element, whole: vector.ty(), slot }
    }

    fn vector(&self) -> Value {
        self.f.b.load(self.whole, self.slot)
    }

    fn fill(&self, value: Value) {
        self.f.b.store(self.f.b.splat(value, self.whole.zero().width()), self.slot);
    }

    /// `None` if the lanes are packed bit by bit.
    fn address(&self, lane: Value) -> Option<Value> {
        let b = &self.f.b;
        self.element.is_vector_element().then(|| b.offset(self.slot, b.mul(lane, b.i64(self.element.bytes().into()))))
    }

    fn lane(&self, lane: Value) -> Value {
        let b = &self.f.b;
        self.address(lane).map_or_else(|| b.lane_at(self.vector(), lane), |at| b.load(self.f.ty(self.element), at))
    }

    fn set_lane(&self, lane: Value, value: Value) {
        let b = &self.f.b;
        match self.address(lane) {
            Some(at) => b.store(value, at),
            None => b.store(b.with_lane_at(self.vector(), lane, value), self.slot),
        };
    }
}

impl Call<'_> {
    /// Emits `call` for the instance, or for one `lane` of it, and notes its error if the node has a time.
    pub fn noting_error(&self, lane: Option<Value>, call: impl FnOnce() -> Result<Value>) -> Result<Value> {
        let time: Vec<Index> = self.body[self.id].time.iter().map(|index| self.at.place(index)).collect();
        if time.is_empty() {
            return call();
        }
        let in_lane = |&dim: &Value| lane.map_or(dim, |lane| self.eval.f.b.lane_at(dim, lane));
        errno::noting_error(self.eval, &time, || self.at.dims.iter().map(in_lane).collect(), call)
    }

    /// Emits `call` in a loop over the lanes in `mask`.
    fn on_each_lane(&self, mask: Value, call: impl Fn(Value) -> Result) -> Result {
        let (f, b) = (self.eval.f, &self.eval.f.b);
        // One integer survives the calls in a register, where a vector of truth values would be taken apart again for each.
        let bits = b.cast(Cast::BitCast, mask, b.int(self.at.width));
        let is_full = mask == b.splat(b.bool(true), self.at.width);
        f.count_cold(f.below(self.at.width), 1, |lane| {
            if is_full {
                return call(lane);
            }
            let by = b.cast(if self.at.width > 64 { Cast::ZExt } else { Cast::Trunc }, lane, bits.ty());
            let shifted = b.binary(Binary::LShr, bits, by).expect("integers can be shifted");
            f.when(b.cast(Cast::Trunc, shifted, b.int(1)), || call(lane))
        })
    }

    /// The lane of a mask whose call the original makes last, if the lanes follow its order one way or the other.
    fn latest_lane(&self, mask: Value) -> Option<Value> {
        let (b, lane) = (&self.eval.f.b, self.at.dims.len() - 1);
        let is_rising = match self.body[self.id].time.iter().find(|index| index.involves_dim(lane)) {
            Some(index) => index.as_aff().filter(|aff| !aff.has_floors())?.coefficient(lane).is_positive(),
            None => true,
        };
        let bits = b.cast(Cast::BitCast, mask, b.int(self.at.width));
        let zeros = b.intrinsic(if is_rising { "ctlz" } else { "cttz" }, &[bits.ty()], &[bits, b.bool(false)]);
        let zeros = b.cast(if self.at.width > 64 { Cast::Trunc } else { Cast::ZExt }, zeros, b.int(64));
        Some(if is_rising { b.sub(b.i64(i64::from(self.at.width) - 1), zeros) } else { zeros })
    }

    /// Makes the call on each lane that runs, or once if all have the same operands. Gives the value of the node, and a vector for each of the `parts` of its
    /// result. `values` are those of the nodes before it.
    pub fn by_lane(&self, parts: &[NodeId], values: &[Value]) -> Result<Vec<(NodeId, Value)>> {
        let (f, b, body, width) = (self.eval.f, &self.eval.f.b, self.body, self.at.width);
        let condition = body[self.id].when.map(|condition| values[condition.index()]);
        let mask = b.splat(narrowed(b, self.at.mask, condition.unwrap_or(b.bool(true))), width);
        if let Some(vector) = self.in_library(mask, values) {
            return Ok(vec![(self.id, vector)]);
        }
        let mut results = Vec::new();
        for &id in parts.iter().chain([&self.id]).filter(|&&id| !matches!(body[id].ty, Type::Other { .. })) {
            results.push((id, Spilled::new(f, body[id].ty, f.ty(body[id].ty).with_lanes(Some(width)).zero())));
        }
        let is_uniform = body[self.id].inputs().iter().all(|input| values[input.index()].lanes().is_none());
        if let (true, [(id, result)], Some(latest)) = (is_uniform, &results[..], self.latest_lane(mask)) {
            f.when(b.any_lane(mask), || {
                let call = || self.apply_once(self.id, |operand| values[operand.index()]);
                let whole = self.noting_error(Some(latest), call)?;
                result.fill(if *id == self.id { whole } else { self.apply_once(*id, |_| whole)? });
                Ok(())
            })?;
            let unused = (*id != self.id).then(|| (self.id, b.bool(false)));
            return Ok([(*id, result.vector())].into_iter().chain(unused).collect());
        }
        let call_each = || {
            let vectors = body[self.id].inputs().into_iter().filter(|&id| Some(id) != body[self.id].when);
            let vectors = vectors.filter(|id| values[id.index()].lanes().is_some());
            let operands: IndexMap<_, _> =
                vectors.map(|id| (id, Spilled::new(f, body[id].ty, values[id.index()]))).collect();
            self.on_each_lane(mask, |lane| {
                let operand = |id: NodeId| {
                    operands.get(&id).map_or_else(|| b.lane_at(values[id.index()], lane), |it| it.lane(lane))
                };
                let whole = self.noting_error(Some(lane), || self.apply_once(self.id, operand))?;
                for (id, result) in &results {
                    result.set_lane(lane, if *id == self.id { whole } else { self.apply_once(*id, |_| whole)? });
                }
                Ok(())
            })
        };
        match condition {
            Some(_) => f.rarely(b.any_lane(mask), call_each)?,
            None => call_each()?,
        }
        let mut vectors: Vec<_> = results.iter().map(|(id, result)| (*id, result.vector())).collect();
        if matches!(body[self.id].ty, Type::Other { .. }) {
            // A struct has no value as a whole.
            vectors.push((self.id, b.bool(false)));
        }
        Ok(vectors)
    }

    /// Makes the call on whole vectors, if the user's library has a form that fits in registers.
    fn in_library(&self, mask: Value, values: &[Value]) -> Option<Value> {
        let (f, node) = (self.eval.f, &self.body[self.id]);
        let NodeKind::Apply(Op::Opaque { instruction, .. }, _, operands) = &node.kind else { return None };
        // Most functions raise nothing at a half.
        let operand = |id: &NodeId| f.b.splat(or_stand_in(f, mask, values[id.index()], node.ty, 0.5), self.at.width);
        let operands: Vec<Value> = node.is_in_library().then(|| operands.iter().map(operand).collect())?;
        let most = f.unit.options.vector_bytes / node.ty.bytes();
        variants::apply(&f.b, f.unit.lifted.values[*instruction], &operands, most)
    }

    /// Applies node `id` to scalars. `operand` gives each that is no constant.
    fn apply_once(&self, id: NodeId, operand: impl Fn(NodeId) -> Value) -> Result<Value> {
        let (f, body) = (self.eval.f, self.body);
        let NodeKind::Apply(op, flags, operands) = &body[id].kind else {
            unreachable!("a call and its parts are operations")
        };
        let mut scalars = Vec::new();
        for &input in operands {
            scalars.push(if let NodeKind::Constant(bits) = body[input].kind {
                with_bits(f, f.b.i64(bits as i64), body[input].ty)?
            } else {
                operand(input)
            });
        }
        apply(f, *op, *flags, body[id].ty, &scalars, None)
    }

    /// A square root with a time. The instruction gives the result, and the library is called where that is no number.
    pub fn timed_sqrt(&self, flags: Flags, operand: Value, mask: Option<Value>) -> Result<Value> {
        let (f, b, ty, width) = (self.eval.f, &self.eval.f.b, self.body[self.id].ty, self.at.width);
        let vector = (width > 1).then_some(Vector { width, mask: None });
        // Idle lanes take the root of zero.
        let counted = mask.map_or(operand, |mask| or_stand_in(f, mask, operand, ty, 0.0));
        let root = apply(f, Op::Intrinsic(Intrinsic::Sqrt), flags, ty, &[counted], vector)?;
        // The fence keeps LLVM from testing for a negative operand, which raises an exception on a NaN.
        let failed = b.fcmp(FloatCompare::Uno, b.fence(root), f.ty(ty).zero());
        let call = |lane: Option<Value>| {
            let operand = lane.map_or(operand, |lane| b.lane_at(operand, lane));
            self.noting_error(lane, || apply(f, Op::LibrarySqrt, flags, ty, &[operand], None)).map(drop)
        };
        match vector {
            None => f.rarely(failed, || call(None))?,
            Some(_) => f.rarely(b.any_lane(failed), || self.on_each_lane(failed, |lane| call(Some(lane))))?,
        }
        Ok(root)
    }
}
