//! Integers of three, five, six or seven bytes, in which front ends move small arrays such as the colours of a pixel. No vector
//! holds them as memory does, so they are loaded and stored byte by byte.

use super::Lifter;
use crate::ffi;
use conure_scop_model::ir::{Place, ValueId, ValueKind};
use conure_scop_model::op::{Binary, Cast, Flags, Op, Type};
use smallvec::SmallVec;

const BYTE: Type = Type::Int(8);

pub(super) fn is_packed(value: ffi::Value) -> bool {
    matches!(value.ty().int_width(), Some(24 | 40 | 48 | 56))
}

fn apply(op: Op, operands: &[ValueId]) -> ValueKind {
    ValueKind::Apply(op, Flags::NONE, operands.into())
}

impl Lifter {
    /// Where a byte of an integer lies in memory, and by how much it is shifted in the integer.
    fn byte(&mut self, whole: ffi::Value, pointer: ffi::Value, ty: Type, position: u32) -> (Place, ValueId) {
        let address = ValueKind::Address { base: self.value(pointer), offset: position.into(), terms: SmallVec::new() };
        let place = Place { pointer: self.part(whole, address, Type::Pointer), align: 1 };
        (place, self.part(whole, ValueKind::Constant((8 * position).into()), ty))
    }

    pub(super) fn load_bytes(&mut self, load: ffi::Value, pointer: ffi::Value) -> ValueKind {
        let (ty, mut sum) = (self.ty(load.ty()), None);
        for position in 0..ty.bytes() {
            let (place, shift) = self.byte(load, pointer, ty, position);
            let byte = self.part(load, ValueKind::Load(place), BYTE);
            let wide = apply(Op::Cast(Cast::ZExt), &[byte]);
            sum = Some(match sum {
                None => wide,
                Some(lower) => {
                    let (lower, wide) = (self.part(load, lower, ty), self.part(load, wide, ty));
                    let shifted = self.part(load, apply(Op::Binary(Binary::Shl), &[wide, shift]), ty);
                    apply(Op::Binary(Binary::Or), &[lower, shifted])
                }
            });
        }
        sum.expect("it has several bytes")
    }

    pub(super) fn store_bytes(&mut self, store: ffi::Value, value: ffi::Value, pointer: ffi::Value) -> ValueKind {
        let (ty, value, mut latest) = (self.ty(value.ty()), self.value(value), None);
        for position in 0..ty.bytes() {
            latest.take().into_iter().for_each(|earlier| _ = self.part(store, earlier, Type::Void));
            let (place, shift) = self.byte(store, pointer, ty, position);
            let shifted = self.part(store, apply(Op::Binary(Binary::LShr), &[value, shift]), ty);
            latest = Some(ValueKind::Store(place, self.part(store, apply(Op::Cast(Cast::Trunc), &[shifted]), BYTE)));
        }
        latest.expect("it has several bytes")
    }
}
