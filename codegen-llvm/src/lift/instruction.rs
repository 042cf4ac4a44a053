//! The meaning of each instruction other than a call.

use super::Lifter;
use super::bytes::is_packed;
use super::call::{checked_arithmetic, effect_of};
use crate::contraction::{Fuser, is_multiply_add, needs_pinning};
use crate::ffi;
use crate::ffi::read::{IntPredicate, Opcode, RealPredicate, TypeKind};
use conure_scop_model::ir::{Effect, Place, ValueKind};
use conure_scop_model::op::{Binary, Cast, Errno, Flags, FloatCompare, IntCompare, Intrinsic, Op, Type};
use smallvec::SmallVec;

impl Lifter {
    pub(super) fn instruction(&mut self, instruction: ffi::Value) -> ValueKind {
        use Opcode::*;
        let operands = instruction.operands();
        match (instruction.opcode(), operands.as_slice()) {
            _ if instruction.is_volatile() => self.effect(Effect::Volatile, instruction),
            _ if instruction.is_atomic() => self.effect(Effect::Atomic, instruction),
            _ if self.fuser.is_some_and(Fuser::splits_multiply_adds) && is_multiply_add(instruction) => {
                // No vectorizer takes this form apart in new code.
                self.apply(Op::Intrinsic(Intrinsic::Fma), instruction)
            }
            (Some(LLVMCall), _) => self.call(instruction),
            (Some(LLVMInvoke), _) => self.heap_call(instruction).unwrap_or_else(|| {
                let effect = instruction.callee().map_or(Effect::Call(None), |callee| effect_of(callee.name()));
                self.effect(effect, instruction)
            }),
            (Some(LLVMExtractValue), &[pair]) if let Some(kind) = self.checked_part(instruction, pair) => kind,
            (Some(LLVMLoad), &[pointer]) if is_packed(instruction) && pointer.ty().is_plain_pointer() => {
                self.load_bytes(instruction, pointer)
            }
            (Some(LLVMStore), &[value, pointer]) if is_packed(value) && pointer.ty().is_plain_pointer() => {
                self.store_bytes(instruction, value, pointer)
            }
            (Some(LLVMAlloca), _) => {
                self.scoped_array(instruction).unwrap_or_else(|| self.effect(Effect::Allocation, instruction))
            }
            (Some(LLVMPHI), _) => {
                let incoming = instruction.incoming().into_iter();
                ValueKind::Phi(incoming.map(|(block, value)| (self.block_ids[&block], self.value(value))).collect())
            }
            (Some(LLVMLoad), &[pointer]) if self.can_access(pointer, instruction) => {
                ValueKind::Load(Place { pointer: self.value(pointer), align: instruction.alignment() })
            }
            (Some(LLVMStore), &[value, pointer]) if self.can_access(pointer, value) => ValueKind::Store(
                Place { pointer: self.value(pointer), align: instruction.alignment() },
                self.value(value),
            ),
            (Some(LLVMGetElementPtr), _) => self.address(instruction).unwrap_or_else(|| self.opaque(instruction, true)),
            (Some(LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem), _) if !self.is_scalar(instruction) => {
                self.opaque(instruction, false)
            }
            (
                Some(
                    LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector | LLVMExtractValue | LLVMInsertValue
                    | LLVMPtrToAddr | LLVMAddrSpaceCast | LLVMFRem,
                ),
                _,
            ) => self.opaque(instruction, true),
            _ => match (operation(instruction), self.fuser) {
                (Some(op), Some(fuser)) if needs_pinning(instruction) => self.pinned(fuser, op, instruction),
                (Some(op), _) if self.is_scalar(instruction) => self.apply(op, instruction),
                (Some(_), _) => self.opaque(instruction, true),
                (None, _) => self.effect(Effect::Other, instruction),
            },
        }
    }

    /// The result or the flag of arithmetic that is checked for overflow.
    fn checked_part(&mut self, part: ffi::Value, pair: ffi::Value) -> Option<ValueKind> {
        let (arithmetic, operands) = (checked_arithmetic(pair)?, pair.operands());
        let op = match (operands[0].ty().int_width()?, part.ty().int_width()?) {
            (2..=64, 1) => Op::Overflows(arithmetic),
            (2..=64, _) => Op::Binary(arithmetic.wrapping()),
            _ => return None,
        };
        Some(ValueKind::Apply(op, Flags::NONE, self.all(operands)))
    }

    fn can_access(&mut self, pointer: ffi::Value, value: ffi::Value) -> bool {
        pointer.ty().is_plain_pointer() && self.ty(value.ty()).bytes() > 0
    }

    /// Whether the small IR knows the types of an instruction and all its operands.
    pub(super) fn is_scalar(&mut self, instruction: ffi::Value) -> bool {
        let mut values = instruction.operands().into_iter().chain([instruction]);
        values.all(|value| !matches!(self.ty(value.ty()), Type::Other { .. }))
    }

    pub(super) fn apply(&mut self, op: Op, instruction: ffi::Value) -> ValueKind {
        ValueKind::Apply(op, instruction.flags(), self.all(instruction.operands()))
    }

    pub(super) fn opaque(&mut self, instruction: ffi::Value, speculatable: bool) -> ValueKind {
        self.opaque_call(instruction, speculatable, Errno::Kept)
    }

    pub(super) fn opaque_call(&mut self, instruction: ffi::Value, speculatable: bool, errno: Errno) -> ValueKind {
        // Tokens, metadata and scalable vectors cannot pass through scalars or the guard.
        if instruction.operands().into_iter().chain([instruction]).any(|value| self.ty(value.ty()).bytes() == 0) {
            return self.effect(Effect::Other, instruction);
        }
        let op = Op::Opaque { instruction: self.value(instruction), speculatable, errno };
        self.apply(op, instruction)
    }

    pub(super) fn effect(&mut self, effect: Effect, instruction: ffi::Value) -> ValueKind {
        ValueKind::Effect(effect, self.all(instruction.uses()))
    }

    /// A GEP as a sum of bytes, which wraps as the GEP does.
    pub(super) fn address(&mut self, gep: ffi::Value) -> Option<ValueKind> {
        let operands = gep.operands();
        let (&base, indices) = operands.split_first()?;
        if !self.is_scalar(gep) {
            return None;
        }
        let (mut ty, mut offset, mut terms) = (gep.pointee_type()?, 0i64, SmallVec::new());
        for (position, &index) in indices.iter().enumerate() {
            if position > 0 && ty.kind() == TypeKind::LLVMStructTypeKind {
                let (start, field) = self.layout.field(ty, index.constant_bits()?)?;
                (offset, ty) = (offset.wrapping_add(start as i64), field);
                continue;
            }
            ty = if position == 0 { ty } else { ty.element()? };
            let (pitch, spare) = (self.layout.pitch(ty)? as i64, 64 - index.ty().int_width()?);
            match index.constant_bits() {
                Some(bits) => offset = offset.wrapping_add(((bits << spare) as i64 >> spare).wrapping_mul(pitch)),
                None => terms.push((self.value(index), pitch)),
            }
        }
        Some(ValueKind::Address { base: self.value(base), offset, terms })
    }
}

fn operation(instruction: ffi::Value) -> Option<Op> {
    use Opcode::*;
    Some(match instruction.opcode()? {
        LLVMAdd => Op::Binary(Binary::Add),
        LLVMSub => Op::Binary(Binary::Sub),
        LLVMMul => Op::Binary(Binary::Mul),
        LLVMSDiv => Op::Binary(Binary::SDiv),
        LLVMUDiv => Op::Binary(Binary::UDiv),
        LLVMSRem => Op::Binary(Binary::SRem),
        LLVMURem => Op::Binary(Binary::URem),
        LLVMShl => Op::Binary(Binary::Shl),
        LLVMLShr => Op::Binary(Binary::LShr),
        LLVMAShr => Op::Binary(Binary::AShr),
        LLVMAnd => Op::Binary(Binary::And),
        LLVMOr => Op::Binary(Binary::Or),
        LLVMXor => Op::Binary(Binary::Xor),
        LLVMFAdd => Op::Binary(Binary::FAdd),
        LLVMFSub => Op::Binary(Binary::FSub),
        LLVMFMul => Op::Binary(Binary::FMul),
        LLVMFDiv => Op::Binary(Binary::FDiv),
        LLVMFNeg => Op::FNeg,
        LLVMTrunc => Op::Cast(Cast::Trunc),
        LLVMZExt => Op::Cast(Cast::ZExt),
        LLVMSExt => Op::Cast(Cast::SExt),
        LLVMFPTrunc => Op::Cast(Cast::FpTrunc),
        LLVMFPExt => Op::Cast(Cast::FpExt),
        LLVMFPToUI => Op::Cast(Cast::FpToUi),
        LLVMFPToSI => Op::Cast(Cast::FpToSi),
        LLVMUIToFP => Op::Cast(Cast::UiToFp),
        LLVMSIToFP => Op::Cast(Cast::SiToFp),
        LLVMPtrToInt => Op::Cast(Cast::PtrToInt),
        LLVMIntToPtr => Op::Cast(Cast::IntToPtr),
        LLVMBitCast => Op::Cast(Cast::BitCast),
        LLVMSelect => Op::Select,
        LLVMFreeze => Op::Freeze,
        LLVMICmp => Op::ICmp(int_compare(instruction.int_predicate()?)),
        LLVMFCmp => Op::FCmp(float_compare(instruction.real_predicate()?)?),
        _ => return None,
    })
}

fn int_compare(predicate: IntPredicate) -> IntCompare {
    use IntPredicate::*;
    match predicate {
        LLVMIntEQ => IntCompare::Eq,
        LLVMIntNE => IntCompare::Ne,
        LLVMIntUGT => IntCompare::Ugt,
        LLVMIntUGE => IntCompare::Uge,
        LLVMIntULT => IntCompare::Ult,
        LLVMIntULE => IntCompare::Ule,
        LLVMIntSGT => IntCompare::Sgt,
        LLVMIntSGE => IntCompare::Sge,
        LLVMIntSLT => IntCompare::Slt,
        LLVMIntSLE => IntCompare::Sle,
    }
}

fn float_compare(predicate: RealPredicate) -> Option<FloatCompare> {
    use RealPredicate::*;
    Some(match predicate {
        LLVMRealOEQ => FloatCompare::Oeq,
        LLVMRealOGT => FloatCompare::Ogt,
        LLVMRealOGE => FloatCompare::Oge,
        LLVMRealOLT => FloatCompare::Olt,
        LLVMRealOLE => FloatCompare::Ole,
        LLVMRealONE => FloatCompare::One,
        LLVMRealORD => FloatCompare::Ord,
        LLVMRealUNO => FloatCompare::Uno,
        LLVMRealUEQ => FloatCompare::Ueq,
        LLVMRealUGT => FloatCompare::Ugt,
        LLVMRealUGE => FloatCompare::Uge,
        LLVMRealULT => FloatCompare::Ult,
        LLVMRealULE => FloatCompare::Ule,
        LLVMRealUNE => FloatCompare::Une,
        LLVMRealPredicateFalse | LLVMRealPredicateTrue => return None,
    })
}
