//! Divides a vector of integers by one divisor that is not known when compiling, as by the area of a window.
//!
//! No processor does that in vectors. But the quotient is the upper half of a product with a reciprocal, which LLVM computes
//! ahead of the loops (Granlund and Montgomery, "Division by invariant integers using multiplication", 1994, figure 4.1).

use crate::ffi::{Builder, Value};
use conure_scop_model::op::{Binary, Cast};

/// The quotients or remainders of lanes of at most 32 bits. A divisor of zero counts as one.
pub fn by_reciprocal(b: &Builder, op: Binary, vector: Value, divisor: Value) -> Value {
    let is_signed = matches!(op, Binary::SDiv | Binary::SRem);
    let widened = |value: Value| {
        b.cast(if is_signed { Cast::SExt } else { Cast::ZExt }, value, b.int(32).with_lanes(value.lanes()))
    };
    let (left, right) = (widened(vector), widened(b.freeze(divisor)));
    let quotient = if is_signed {
        let magnitude = |value: Value| b.intrinsic("abs", &[value.ty()], &[value, b.bool(false)]);
        let sign = b.ashr(b.xor(left, right), b.i32(31));
        b.sub(b.xor(unsigned_quotient(b, magnitude(left), magnitude(right)), sign), sign)
    } else {
        unsigned_quotient(b, left, right)
    };
    let result = if matches!(op, Binary::SDiv | Binary::UDiv) { quotient } else { b.sub(left, b.mul(quotient, right)) };
    b.cast(Cast::Trunc, result, vector.ty())
}

fn unsigned_quotient(b: &Builder, vector: Value, divisor: Value) -> Value {
    let shift = |op, value, by| b.binary(op, value, by).expect("LLVM has shifts");
    let wide = |value: Value| b.cast(Cast::ZExt, value, b.int(64).with_lanes(value.lanes()));
    let narrow = |value: Value| b.cast(Cast::Trunc, value, b.int(32).with_lanes(value.lanes()));
    let divisor = b.intrinsic("umax", &[divisor.ty()], &[divisor, b.i32(1)]);
    let zeros = b.intrinsic("ctlz", &[divisor.ty()], &[b.sub(divisor, b.i32(1)), b.bool(false)]);
    let logarithm = b.sub(b.i32(32), zeros);
    let excess = b.sub(shift(Binary::Shl, b.i64(1), wide(logarithm)), wide(divisor));
    let reciprocal = b.add(narrow(b.udiv(shift(Binary::Shl, excess, b.i64(32)), wide(divisor))), b.i32(1));
    let first = b.intrinsic("umin", &[divisor.ty()], &[logarithm, b.i32(1)]);

    let product = b.mul(wide(vector), wide(b.splat(reciprocal, vector.width())));
    let upper = narrow(shift(Binary::LShr, product, b.i64(32)));
    shift(Binary::LShr, b.add(upper, shift(Binary::LShr, b.sub(vector, upper), first)), b.sub(logarithm, first))
}
