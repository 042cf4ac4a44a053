//! Pure operations, on scalars or on vectors of lanes.

use crate::ffi::Value;
use crate::lower::error::{Result, Unsupported};
use crate::lower::function::Function;
use conure_scop_model::op::{Binary, Cast, Flags, FloatCompare, Intrinsic, Op, Type};

/// The lanes of a vector result.
#[derive(Clone, Copy)]
pub struct Vector {
    pub width: u32,
    /// Those that count; `None` for all.
    pub mask: Option<Value>,
}

/// The value of type `ty` with the low bits of a 64-bit integer.
pub fn with_bits(f: &Function, bits: Value, ty: Type) -> Result<Value> {
    let b = &f.b;
    let width = match ty {
        Type::Int(width) => width.into(),
        Type::F32 | Type::F64 => 8 * ty.bytes(),
        Type::Void | Type::Pointer | Type::Other { .. } if bits == b.i64(0) => return Ok(f.ty(ty).zero()),
        Type::Void | Type::Pointer | Type::Other { .. } => return Err(Unsupported::OpaqueConstant.into()),
    };
    let narrow = b.cast(Cast::Trunc, bits, b.int(width).with_lanes(bits.lanes()));
    Ok(b.cast(Cast::BitCast, narrow, f.ty(ty).with_lanes(bits.lanes())))
}

/// Applies `op`. Wrapping flags are dropped: masked-off lanes and reassociated sums may overflow.
pub fn apply(
    f: &Function,
    op: Op,
    flags: Flags,
    ty: Type,
    operands: &[Value],
    vector: Option<Vector>,
) -> Result<Value> {
    let (b, width, mask) = (&f.b, vector.map(|vector| vector.width), vector.and_then(|vector| vector.mask));
    let result = f.ty(ty).with_lanes(width);
    let widen = |&operand: &Value| width.map_or(operand, |width| b.splat(operand, width));
    // Only a divisor that is still a constant in all lanes becomes a product.
    let all_ones = u64::MAX >> (64 - if let Type::Int(bits) = ty { bits } else { 64 });
    let is_safe_divisor =
        operands.get(1).and_then(|it| it.constant_bits()).is_some_and(|bits| bits != 0 && bits != all_ones);
    let is_product =
        matches!(op, Op::Binary(Binary::FMul | Binary::Mul) | Op::Intrinsic(Intrinsic::FMulAdd | Intrinsic::Fma));
    let is_swapped =
        is_product && f.interface.is_some() && operands[0].lanes().is_none() && operands[1].lanes().is_some();
    let mut operands: Vec<Value> = operands.iter().map(widen).collect();
    // More shared functions are equal if the vector always comes first.
    if is_swapped {
        operands.swap(0, 1);
    }
    if let (Op::Binary(Binary::FMul) | Op::Intrinsic(Intrinsic::FMulAdd), true) = (op, f.could_fuse()) {
        return rounded_product(f, flags, &operands);
    }
    let value = match (op, &operands[..]) {
        (Op::Binary(binary), &[left, mut right]) => {
            if let Some(mask) = mask
                && !op.is_speculatable()
                && !is_safe_divisor
            {
                right = b.select(mask, right, f.ty(ty).constant(1));
            }
            b.binary(binary, left, right).ok_or(Unsupported::Operation)?
        }
        (Op::FNeg, &[value]) => b.fneg(value),
        (Op::ICmp(predicate), &[left, right]) => b.icmp(predicate, left, right),
        (Op::FCmp(predicate), &[left, right]) => b.fcmp(predicate, left, right),
        (Op::Overflows(arithmetic), &[left, _]) => {
            b.field(b.intrinsic(&format!("{}.with.overflow", arithmetic.name()), &[left.ty()], &operands), 1)
        }
        (Op::Cast(cast), &[value]) if op.saturates() => match vector.filter(|_| b.triple().starts_with("x86_64")) {
            Some(_) => saturated(f, value, cast == Cast::FpToSiSat, ty),
            None => b.intrinsic(cast.name(), &[result, value.ty()], &[value]),
        },
        (Op::Cast(cast), &[value]) => b.cast(cast, value, result),
        (Op::Select, &[condition, then, otherwise]) => b.select(condition, then, otherwise),
        (Op::Freeze, &[value]) => b.freeze(value),
        (Op::PointerAdd, &[pointer, bytes]) => b.offset(pointer, bytes),
        (Op::Intrinsic(intrinsic), _) => {
            if intrinsic == Intrinsic::Abs {
                operands.push(b.bool(false));
            }
            b.intrinsic(intrinsic.name(), &[result], &operands)
        }
        (Op::LibrarySqrt, &[value]) => library_sqrt(f, value, ty, mask)?,
        (Op::Opaque { instruction, .. }, _) if vector.is_none() => b.copy(f.unit.lifted.values[instruction], &operands),
        _ => return Err(Unsupported::Operation.into()),
    };
    // A folded operation is one of its operands, which must keep its flags.
    Ok(if operands.contains(&value) { value } else { value.with_fast_math(flags.fast_math()) })
}

/// A vector of floats as the nearest integers of type `ty`, with zero for a NaN.
fn saturated(f: &Function, floats: Value, is_signed: bool, ty: Type) -> Value {
    let (b, bits) = (&f.b, 8 * ty.bytes() - u32::from(is_signed));
    let is_single = floats.ty().vector_bits() == Some(32 * floats.width());
    let real = |value: f64| b.real(if is_single { b.float() } else { b.double() }, value);
    let (least, most) = (if is_signed { -1i64 << bits } else { 0 }, (1i64 << bits) - 1);
    // No single has the value of the greatest word.
    let limit = if is_single && most as f32 as i64 != most { (most as f32).next_down().into() } else { most as f64 };
    let numbers =
        if is_signed { b.select(b.fcmp(FloatCompare::Ord, floats, real(0.0)), floats, real(0.0)) } else { floats };
    let raised = b.select(b.fcmp(FloatCompare::Ogt, numbers, real(least as f64)), numbers, real(least as f64));
    let clamped = b.select(b.fcmp(FloatCompare::Olt, raised, real(limit)), raised, real(limit));
    // Without the fence LLVM might convert first, which is invalid out of range.
    let mut words = b.cast(Cast::FpToSi, b.fence(clamped), b.int(32).with_lanes(floats.lanes()));
    if limit != most as f64 {
        words = b.select(b.fcmp(FloatCompare::Ogt, raised, real(limit)), b.i32(most as u32), words);
    }
    b.cast(Cast::Trunc, words, f.ty(ty).with_lanes(floats.lanes()))
}

/// A product that is rounded before any sum, plus the third operand if there is one.
fn rounded_product(f: &Function, flags: Flags, operands: &[Value]) -> Result<Value> {
    let binary = |op, left, right| {
        let value = f.b.binary(op, left, right).ok_or(Unsupported::Operation)?;
        Ok(if [left, right].contains(&value) {
            value
        } else {
            value.with_fast_math(flags.without(Flags::CONTRACT).fast_math())
        })
    };
    let product = f.b.fence(binary(Binary::FMul, operands[0], operands[1])?);
    operands.get(2).map_or(Ok(product), |&addend| binary(Binary::FAdd, product, addend))
}

/// The instruction gives the library's result. The library is called only to set `errno`, so LLVM may share and hoist the root.
fn library_sqrt(f: &Function, value: Value, ty: Type, mask: Option<Value>) -> Result<Value> {
    let (b, scalar) = (&f.b, f.ty(ty));
    let name = if ty == Type::F32 { "sqrtf" } else { "sqrt" };
    let counted = mask.map_or(value, |mask| or_stand_in(f, mask, value, ty, 0.0));
    let root = b.intrinsic("sqrt", &[value.ty()], &[counted]);
    // Unlike a test for a negative operand, these raise no exception on a NaN.
    let has_failed = b.fcmp(FloatCompare::Uno, b.fence(root), scalar.zero());
    let has_failed = b.and(has_failed, b.fcmp(FloatCompare::Ord, counted, scalar.zero()));
    f.rarely(if value.lanes().is_some() { b.any_lane(has_failed) } else { has_failed }, || {
        // Behind the fence, LLVM does not replace the call by one for floats, which would have no scope.
        f.aliasing().mark_call(b, b.call_library(name, scalar, &[b.fence(b.real(scalar, -1.0))], None));
        Ok(())
    })?;
    Ok(root)
}

/// `value` where `active` holds, and elsewhere `stand_in`, which LLVM cannot see.
pub fn or_stand_in(f: &Function, active: Value, value: Value, ty: Type, stand_in: f64) -> Value {
    let (b, start) = (&f.b, &f.at_start);
    // A fence would not hide a zero, since LLVM knows the class of the value behind it.
    let hidden = match stand_in == 0.0 {
        true => start.cast(Cast::SiToFp, f.hidden_zero(), f.ty(ty)),
        false => start.fence(start.real(f.ty(ty), stand_in)),
    };
    b.select(active, value, hidden)
}
