//! Pure operations, on scalars or on vectors of lanes.

use super::frame::Frame;
use super::{LowerError, Result};
use crate::ffi::Value;
use conure_scop_model::op::{Cast, Flags, FloatCompare, Intrinsic, Op, Type};

impl Frame<'_> {
    /// The value of type `ty` with the low bits of a 64-bit integer.
    pub fn with_bits(&self, bits: Value, ty: Type) -> Result<Value> {
        let b = &self.b;
        let width = match ty {
            Type::Int(width) => width.into(),
            Type::F32 | Type::F64 => 8 * ty.bytes(),
            _ if bits == b.i64(0) => return Ok(self.ty(ty)?.zero()),
            _ => return Err(LowerError::Unsupported("a constant that is no number")),
        };
        let narrow = b.cast(Cast::Trunc, bits, b.int(width).with_lanes(bits.lanes()));
        Ok(b.cast(Cast::BitCast, narrow, self.ty(ty)?.with_lanes(bits.lanes())))
    }

    /// Applies `op`. `lanes` is given if the result is a vector, with the mask of those that count.
    ///
    /// Wrapping flags are dropped: masked-off lanes and reassociated sums may overflow.
    pub fn operation(
        &mut self,
        op: Op,
        flags: Flags,
        ty: Type,
        operands: &[Value],
        lanes: Option<(u32, Option<Value>)>,
    ) -> Result<Value> {
        let (b, mask) = (&self.b, lanes.and_then(|(_, mask)| mask));
        let result = self.ty(ty)?.with_lanes(lanes.map(|(lanes, _)| lanes));
        let widen = |&operand: &Value| lanes.map_or(operand, |(lanes, _)| b.splat(operand, lanes));
        let mut operands: Vec<Value> = operands.iter().map(widen).collect();
        let value = match (op, &operands[..]) {
            (Op::Binary(binary), &[left, mut right]) => {
                if let (Some(mask), false) = (mask, op.is_speculatable()) {
                    right = b.select(mask, right, self.ty(ty)?.constant(1));
                }
                b.binary(binary, left, right).ok_or(LowerError::Unsupported("an operation"))?
            }
            (Op::FNeg, &[value]) => b.fneg(value),
            (Op::ICmp(predicate), &[left, right]) => b.icmp(predicate, left, right),
            (Op::FCmp(predicate), &[left, right]) => b.fcmp(predicate, left, right),
            (Op::Cast(cast), &[value]) => b.cast(cast, value, result),
            (Op::Select, &[condition, then, otherwise]) => b.select(condition, then, otherwise),
            (Op::Freeze, &[value]) => b.freeze(value),
            (Op::PointerAdd, &[pointer, bytes]) => b.offset(pointer, bytes),
            (Op::Intrinsic(intrinsic), _) => {
                operands.extend((intrinsic == Intrinsic::Abs).then(|| b.bool(false)));
                b.intrinsic(intrinsic.name(), &[result], &operands)
            }
            (Op::LibrarySqrt, &[value]) => self.library_sqrt(value, ty, mask)?,
            (Op::Opaque { instruction, .. }, _) if lanes.is_none() => {
                b.copy(self.unit.lifted.values[instruction], &operands)
            }
            _ => return Err(LowerError::Unsupported("an operation")),
        };
        // A folded operation is one of its operands, which must keep its own flags.
        Ok(if operands.contains(&value) { value } else { value.with_fast_math(flags.fast_math()) })
    }

    /// The instruction gives the library's result. The library is called only to set `errno`.
    fn library_sqrt(&mut self, value: Value, ty: Type, mask: Option<Value>) -> Result<Value> {
        let (b, scalar) = (&self.b, self.ty(ty)?);
        let name = if ty == Type::F32 { "sqrtf" } else { "sqrt" };
        if value.lanes().is_none() {
            return Ok(b.call_library(name, scalar, &[value], None));
        }
        let counted = mask.map_or(Ok(value), |mask| self.or_stand_in(mask, value, ty, 0.0))?;
        let root = b.intrinsic("sqrt", &[value.ty()], &[counted]);
        // Unlike a test for a negative operand, these raise no exception on a NaN.
        let has_failed = b.fcmp(FloatCompare::Uno, b.fence(root), scalar.zero());
        let has_failed = b.and(has_failed, b.fcmp(FloatCompare::Ord, counted, scalar.zero()));
        self.rarely(b.any_lane(has_failed), |Frame { b, .. }| {
            b.call_library(name, scalar, &[b.real(scalar, -1.0)], None);
            Ok(())
        })?;
        Ok(root)
    }
}
