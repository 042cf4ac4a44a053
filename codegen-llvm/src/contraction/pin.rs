//! Writes the back end's choices into a function, so that its code may move and keep its bits.

use super::{Choice, Fuser, Fusion, is_sum, needs_pinning};
use crate::ffi::read::Opcode;
use crate::ffi::{Builder, Value};
use conure_scop_model::op::{Binary, Flags};

/// Whether each choice is known, were the function's blocks to stay as they are.
pub(crate) fn can_pin(fuser: Fuser, function: Value) -> bool {
    let is_known = |it: Value| it.lanes().is_none() && fuser.choice(it) != Choice::Unknown;
    function.instructions().filter(|&it| needs_pinning(it)).all(is_known)
}

/// Makes an `fma` of each sum that would be fused, and forbids the others to be.
pub(crate) fn pin(b: &Builder, fuser: Fuser, function: Value) {
    let sums = function.instructions().filter(|&it| needs_pinning(it) && is_sum(it));
    // Each choice is read before any edit could sway it.
    let choices: Vec<(Value, Choice)> = sums.map(|sum| (sum, fuser.choice(sum))).collect();
    for (sum, choice) in choices {
        b.move_before(sum);
        let (terms, is_difference) = (sum.operands(), sum.is(&[Opcode::LLVMFSub]));
        let signed = |value: Value, is_negative: bool| if is_negative { b.fneg(value) } else { value };
        let pinned = match choice {
            Choice::Fused(Fusion { product, position, is_negated, .. }) => {
                let factors = product.operands();
                let first = signed(factors[0], is_negated != (is_difference && position == 1));
                let addend = signed(terms[1 - position], is_difference && position == 0);
                b.intrinsic("fma", &[sum.ty()], &[first, factors[1], addend])
            }
            Choice::Apart => {
                let op = if is_difference { Binary::FSub } else { Binary::FAdd };
                b.binary(op, terms[0], terms[1]).expect("LLVM has sums")
            }
            Choice::Unknown => unreachable!("all choices are known"),
        };
        sum.replace_by(pinned.with_fast_math(sum.flags().without(Flags::CONTRACT).fast_math()));
    }
}
