//! The meaning of each pure operation, on the bits of its operands.

use crate::op::{Binary, Cast, IntCompare, Intrinsic, Op, Overflow, Type};
use std::cmp::Ordering;

fn width(ty: Type) -> u32 {
    if let Type::Int(bits) = ty { bits.into() } else { 8 * ty.bytes().min(8) }
}

/// The low bits that a value of type `ty` has.
pub(super) fn truncate(bits: u64, ty: Type) -> u64 {
    bits & u64::MAX.checked_shr(64 - width(ty)).unwrap_or(0)
}

pub(super) fn signed(bits: u64, ty: Type) -> i64 {
    let unused = 64 - width(ty).max(1);
    (bits << unused) as i64 >> unused
}

/// Singles are exact as doubles, and one operation on doubles rounds to the right single.
fn float(bits: u64, ty: Type) -> f64 {
    if ty == Type::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

fn float_bits(value: f64, ty: Type) -> u64 {
    let value = if value.is_nan() { f64::NAN } else { value };
    if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

/// Applies `op` to operands, each with its type. `None` if it traps, is opaque or has the wrong operands.
pub(super) fn apply(op: Op, result: Type, operands: &[(u64, Type)]) -> Option<u64> {
    let bits = match (op, operands) {
        (Op::Binary(op), &[(left, ty), (right, _)]) => binary(op, left, right, ty)?,
        (Op::FNeg, &[(value, ty)]) => value ^ (1 << (width(ty) - 1)),
        (Op::ICmp(predicate), &[(left, ty), (right, _)]) => compare_ints(predicate, left, right, ty).into(),
        (Op::FCmp(predicate), &[(left, ty), (right, _)]) => predicate.holds(float(left, ty), float(right, ty)).into(),
        (Op::Overflows(arithmetic), &[(left, ty), (right, _)]) => overflows(arithmetic, left, right, ty)?.into(),
        (Op::Cast(op), &[(value, from)]) => cast(op, value, from, result),
        (Op::Select, &[(condition, _), (then, _), (otherwise, _)]) => [otherwise, then][usize::from(condition != 0)],
        (Op::Freeze, &[(value, _)]) => value,
        (Op::PointerAdd, &[(pointer, _), (bytes, _)]) => pointer.wrapping_add(bytes),
        (Op::LibrarySqrt, _) => return apply(Op::Intrinsic(Intrinsic::Sqrt), result, operands),
        (Op::Intrinsic(op), _) if result.is_float() => float_bits(
            float_intrinsic(op, result, &operands.iter().map(|&(bits, ty)| float(bits, ty)).collect::<Vec<_>>())?,
            result,
        ),
        (Op::Intrinsic(Intrinsic::Abs), &[(value, ty)]) => signed(value, ty).unsigned_abs(),
        (Op::Intrinsic(op), &[(left, ty), (right, _)]) => int_intrinsic(op, left, right, ty)?,
        _ => return None,
    };
    Some(truncate(bits, result))
}

fn binary(op: Binary, left: u64, right: u64, ty: Type) -> Option<u64> {
    let floats = |combine: fn(f64, f64) -> f64| float_bits(combine(float(left, ty), float(right, ty)), ty);
    let (a, b, shift) = (signed(left, ty), signed(right, ty), right as u32);
    Some(match op {
        Binary::Add => left.wrapping_add(right),
        Binary::Sub => left.wrapping_sub(right),
        Binary::Mul => left.wrapping_mul(right),
        Binary::SDiv => a.checked_div(b)? as u64,
        Binary::UDiv => left.checked_div(right)?,
        Binary::SRem => a.checked_rem(b)? as u64,
        Binary::URem => left.checked_rem(right)?,
        Binary::Shl => left.wrapping_shl(shift),
        Binary::LShr => left.wrapping_shr(shift),
        Binary::AShr => a.wrapping_shr(shift) as u64,
        Binary::And => left & right,
        Binary::Or => left | right,
        Binary::Xor => left ^ right,
        Binary::FAdd => floats(|a, b| a + b),
        Binary::FSub => floats(|a, b| a - b),
        Binary::FMul => floats(|a, b| a * b),
        Binary::FDiv => floats(|a, b| a / b),
    })
}

fn overflows(arithmetic: Overflow, left: u64, right: u64, ty: Type) -> Option<bool> {
    let number = |bits: u64| if arithmetic.is_signed() { i128::from(signed(bits, ty)) } else { i128::from(bits) };
    let exact = match arithmetic.wrapping() {
        Binary::Add => number(left) + number(right),
        Binary::Sub => number(left) - number(right),
        _ => number(left).saturating_mul(number(right)),
    };
    Some(exact != number(truncate(binary(arithmetic.wrapping(), left, right, ty)?, ty)))
}

fn compare_ints(predicate: IntCompare, left: u64, right: u64, ty: Type) -> bool {
    use IntCompare::*;
    let order = if matches!(predicate, Sgt | Sge | Slt | Sle) {
        signed(left, ty).cmp(&signed(right, ty))
    } else {
        left.cmp(&right)
    };
    match order {
        Ordering::Less => matches!(predicate, Ne | Ult | Ule | Slt | Sle),
        Ordering::Equal => matches!(predicate, Eq | Uge | Ule | Sge | Sle),
        Ordering::Greater => matches!(predicate, Ne | Ugt | Uge | Sgt | Sge),
    }
}

fn cast(op: Cast, value: u64, from: Type, to: Type) -> u64 {
    match op {
        Cast::Trunc | Cast::ZExt | Cast::PtrToInt | Cast::IntToPtr | Cast::BitCast => value,
        Cast::SExt => signed(value, from) as u64,
        Cast::FpTrunc | Cast::FpExt => float_bits(float(value, from), to),
        Cast::FpToUiSat => (float(value, from) as u64).min(truncate(u64::MAX, to)),
        Cast::FpToSiSat => {
            let most = (truncate(u64::MAX, to) / 2) as i64;
            (float(value, from) as i64).clamp(-most - 1, most) as u64
        }
        Cast::FpToUi => float(value, from) as u64,
        Cast::FpToSi => float(value, from) as i64 as u64,
        Cast::UiToFp if to == Type::F32 => (value as f32).to_bits().into(),
        Cast::SiToFp if to == Type::F32 => (signed(value, from) as f32).to_bits().into(),
        Cast::UiToFp => (value as f64).to_bits(),
        Cast::SiToFp => (signed(value, from) as f64).to_bits(),
    }
}

fn float_intrinsic(op: Intrinsic, ty: Type, operands: &[f64]) -> Option<f64> {
    use Intrinsic::*;
    Some(match (op, operands) {
        (FMulAdd | Fma, &[a, b, c]) if ty == Type::F32 => (a as f32).mul_add(b as f32, c as f32).into(),
        (FMulAdd | Fma, &[a, b, c]) => a.mul_add(b, c),
        (Sqrt, &[a]) => a.sqrt(),
        (FAbs, &[a]) => a.abs(),
        (Floor, &[a]) => a.floor(),
        (Ceil, &[a]) => a.ceil(),
        (Trunc, &[a]) => a.trunc(),
        (Round, &[a]) => a.round(),
        (RoundEven | RInt, &[a]) => a.round_ties_even(),
        (CopySign, &[a, b]) => a.copysign(b),
        (Minimum | Maximum, &[a, b]) if a.is_nan() || b.is_nan() => f64::NAN,
        (MinNum | Minimum | MinimumNum, &[a, b]) => a.min(b),
        (MaxNum | Maximum | MaximumNum, &[a, b]) => a.max(b),
        _ => return None,
    })
}

fn int_intrinsic(op: Intrinsic, left: u64, right: u64, ty: Type) -> Option<u64> {
    let (a, b, top) = (i128::from(signed(left, ty)), i128::from(signed(right, ty)), truncate(u64::MAX, ty));
    let saturated = |value: i128| value.clamp(-i128::from(top / 2) - 1, (top / 2).into()) as u64;
    Some(match op {
        Intrinsic::SMin => a.min(b) as u64,
        Intrinsic::SMax => a.max(b) as u64,
        Intrinsic::UMin => left.min(right),
        Intrinsic::UMax => left.max(right),
        Intrinsic::SAddSat => saturated(a + b),
        Intrinsic::SSubSat => saturated(a - b),
        Intrinsic::UAddSat => left.saturating_add(right).min(top),
        Intrinsic::USubSat => left.saturating_sub(right),
        _ => return None,
    })
}
