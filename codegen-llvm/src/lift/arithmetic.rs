//! Intrinsics that stand for a few plain operations. As opaque calls they would keep their statements out of vectors.

use super::Lifter;
use crate::ffi;
use conure_scop_model::ir::{ValueId, ValueKind};
use conure_scop_model::op::{Binary, Cast, Flags, IntCompare, Op, Type};

/// The greatest exponent that is spelled out.
const MAX_EXPONENT: u64 = 16;

fn apply(op: Op, operands: &[ValueId]) -> ValueKind {
    ValueKind::Apply(op, Flags::NONE, operands.into())
}

/// The conversion that an intrinsic is, if a signed word holds all its results.
fn saturating_cast(name: &str) -> Option<Cast> {
    match name.strip_suffix(".f32").or(name.strip_suffix(".f64"))? {
        "fptoui.sat.i8" | "fptoui.sat.i16" => Some(Cast::FpToUiSat),
        "fptosi.sat.i8" | "fptosi.sat.i16" | "fptosi.sat.i32" => Some(Cast::FpToSiSat),
        _ => None,
    }
}

impl Lifter {
    /// The meaning of a call of the intrinsic `name`, if it is such a one.
    pub(super) fn arithmetic(&mut self, name: &str, call: ffi::Value) -> Option<ValueKind> {
        match (name.split_once('.')?.0, &call.operands()[..]) {
            _ if !self.is_scalar(call) => None,
            ("scmp", &[left, right]) => Some(self.three_way(call, IntCompare::Slt, [left, right])),
            ("ucmp", &[left, right]) => Some(self.three_way(call, IntCompare::Ult, [left, right])),
            // With a flag, the back end might fuse the last product.
            ("powi", &[base, exponent]) if call.flags().fast_math() == 0 => {
                let exponent = exponent.constant_bits().filter(|exponent| (2..=MAX_EXPONENT).contains(exponent))?;
                Some(self.power(call, base, exponent))
            }
            (_, &[float]) => Some(apply(Op::Cast(saturating_cast(name)?), &[self.value(float)])),
            _ => None,
        }
    }

    /// Multiplies the squares that the exponent's bits name, the lowest first, as LLVM's back end and its library do.
    fn power(&mut self, call: ffi::Value, base: ffi::Value, exponent: u64) -> ValueKind {
        let (ty, mut square, mut product) = (self.ty(call.ty()), self.value(base), None);
        for bit in 0..=exponent.ilog2() {
            let mut times = |left, right| self.part(call, apply(Op::Binary(Binary::FMul), &[left, right]), ty);
            square = if bit > 0 { times(square, square) } else { square };
            if exponent >> bit & 1 == 1 {
                product = Some(product.map_or(square, |product| times(product, square)));
            }
        }
        apply(Op::Freeze, &[product.expect("an exponent has a bit")])
    }

    /// `(left > right) - (left < right)`. It is frozen, so that a model which lies after it does not ask for its parts.
    fn three_way(&mut self, call: ffi::Value, less: IntCompare, [left, right]: [ffi::Value; 2]) -> ValueKind {
        let ty = self.ty(call.ty());
        let terms = [[right, left], [left, right]].map(|sides| {
            let sides = sides.map(|side| self.value(side));
            let test = self.part(call, apply(Op::ICmp(less), &sides), Type::BOOL);
            self.part(call, apply(Op::Cast(Cast::ZExt), &[test]), ty)
        });
        apply(Op::Freeze, &[self.part(call, apply(Op::Binary(Binary::Sub), &terms), ty)])
    }
}
