//! The single loops that are worth a model, since a guard would remove what keeps LLVM from vectorizing them well.

use crate::analysis::{ControlFlow, CycleId};
use crate::ir::{Function, ValueId, ValueKind};
use crate::model::{MIN_CONSTANT_ROW, MIN_LINKS};
use crate::op::{Binary, Errno, Op, Type};

/// The channels of a pixel.
const COLOURS: usize = 3;

/// Whether an innermost loop reloads a pointer that its stores might change, calls the math library, saturates floats, divides by a
/// size, has digits, steps through pixels of a run-time size, or sums a chunk that LLVM has unrolled.
pub(super) fn is_hindered(function: &Function, flow: &ControlFlow, cycle: CycleId) -> bool {
    let is_inside = |id: ValueId| function.values[id].block.is_some_and(|block| flow.innermost[block] == Some(cycle));
    let later = flow.order[flow.rank[flow.cycles[cycle].header]..].iter().take(super::Limit::Blocks.most());
    let blocks = later.filter(|&&block| flow.innermost[block] == Some(cycle) && !flow.is_doomed[block]);
    let (mut loads, mut stores, mut is_blocked) = (0, 0, flow.cycles[cycle].odometer.is_some());
    let (mut bytes, mut has_step) = (0, false);
    let is_step = |id: ValueId| !is_inside(id) && function.constant(id).is_none();
    for value in blocks.flat_map(|&block| &function.blocks[block].instructions).map(|&id| &function.values[id]) {
        match value.kind {
            ValueKind::Load(from) if value.ty == Type::Pointer => is_blocked |= !is_inside(from.pointer),
            ValueKind::Load(_) => (loads, bytes) = (loads + 1, bytes + usize::from(value.ty == Type::Int(8))),
            ValueKind::Apply(Op::Binary(Binary::Mul), _, ref factors) if value.ty == Type::I64 => {
                has_step |= factors.iter().any(|&it| is_step(it))
            }
            ValueKind::Address { base, ref terms, .. } => {
                has_step |= matches!(function.values[base].kind, ValueKind::Phi(_))
                    && is_inside(base)
                    && terms.iter().any(|it| is_step(it.0))
            }
            ValueKind::Store(to, stored) if is_inside(to.pointer) && function.values[stored].ty != Type::Pointer => {
                stores += 1
            }
            ValueKind::Apply(op, ..) if op.errno() != Errno::Kept || op.saturates() => is_blocked = true,
            ValueKind::Apply(
                Op::Binary(Binary::SDiv | Binary::UDiv | Binary::SRem | Binary::URem),
                _,
                ref operands,
            ) => {
                let is_row = function.constant(operands[1]).is_none_or(|size| size >= MIN_CONSTANT_ROW as u64);
                is_blocked |= !is_inside(operands[1]) && is_row;
            }
            _ => {}
        }
    }
    if stores > 0 { is_blocked || has_step && bytes >= COLOURS } else { loads >= MIN_LINKS }
}
