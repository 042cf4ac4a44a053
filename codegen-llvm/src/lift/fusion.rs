//! Products and sums, with the back end's choice of what to fuse pinned.

use super::Lifter;
use crate::contraction::{Choice, Fuser, Fusion};
use crate::ffi;
use crate::ffi::read::Opcode;
use conure_scop_model::ir::{Effect, ValueKind};
use conure_scop_model::op::{Flags, Intrinsic, Op};

impl Lifter {
    /// The meaning of `op` in an instruction that needs pinning.
    pub(super) fn pinned(&mut self, fuser: Fuser, op: Op, instruction: ffi::Value) -> ValueKind {
        let flags = instruction.flags().without(Flags::CONTRACT);
        match if self.is_scalar(instruction) { fuser.choice(instruction) } else { Choice::Unknown } {
            Choice::Apart => ValueKind::Apply(op, flags, self.all(instruction.operands())),
            Choice::Fused(fusion) => self.fused(instruction, fusion, flags),
            Choice::Unknown => self.effect(Effect::Contraction, instruction),
        }
    }

    fn fused(&mut self, sum: ffi::Value, fusion: Fusion, flags: Flags) -> ValueKind {
        let (factors, is_difference) = (fusion.product.operands(), sum.is(&[Opcode::LLVMFSub]));
        let mut signed = |value: ffi::Value, is_negative: bool| {
            let (id, ty) = (self.value(value), self.ty(value.ty()));
            if is_negative {
                self.part(sum, ValueKind::Apply(Op::FNeg, Flags::NONE, [id].as_slice().into()), ty)
            } else {
                id
            }
        };
        let operands = [
            signed(factors[0], fusion.is_negated != (is_difference && fusion.position == 1)),
            signed(factors[1], false),
            signed(sum.operands()[1 - fusion.position], is_difference && fusion.position == 0),
        ];
        ValueKind::Apply(Op::Intrinsic(Intrinsic::Fma), flags, operands.into())
    }
}
