//! Temporary arrays that a loop allocates and frees in each iteration, on the heap or the stack. The guard allocates each once.

use crate::ir::{Effect, ValueId, ValueKind};
use crate::model::control::VertexId;
use crate::model::evolution::Evolution;
use crate::model::failure::{Built, Failure, Recover};
use crate::model::reason::Reason;
use crate::model::survey::Variation;
use crate::op::{Cast, Op};
use std::collections::HashMap;

/// An allocation that has not been given back yet.
struct Open<'a> {
    allocation: ValueId,
    at: VertexId,
    call: &'a Effect,
}

/// Makes sure that each allocation has a fixed size, and is given back in the same iteration.
pub fn find_temporaries(evolution: &mut Evolution) -> Built<()> {
    let function = evolution.region.function;
    let blame = |id: ValueId, call: &Effect| Failure::at(Reason::Effect(call.clone()), function, id);
    let (mut open, mut marks) = (Vec::<Open>::new(), HashMap::<ValueId, (usize, VertexId)>::new());
    for block in evolution.survey.live_blocks() {
        let at = evolution.graph.leader(evolution.graph.of_block(block));
        for &id in &function.blocks[block].instructions {
            match &function.values[id].kind {
                ValueKind::Allocate { call, .. } if evolution.survey.variation(id) == Variation::Fixed => {
                    evolution.invariant(id, at).or_blame(|| blame(id, call))?;
                    open.push(Open { allocation: id, at, call });
                }
                ValueKind::Allocate { call, .. } => return Err(blame(id, call)),
                ValueKind::Release(mark, call @ Effect::Allocation) => {
                    // It takes off the stack all that was put there since the mark, in the same iteration.
                    let first =
                        marks.remove(mark).filter(|&(_, saved_at)| saved_at == at).ok_or_else(|| blame(id, call))?.0;
                    let later = open.split_off(first.min(open.len()));
                    open.extend(later.into_iter().filter(|other| *other.call != Effect::Allocation));
                }
                ValueKind::Hint(_) => _ = marks.insert(id, (open.len(), at)),
                ValueKind::Release(pointer, call) => {
                    let pointer = without_casts(evolution, *pointer);
                    let position = open.iter().position(|other| other.allocation == pointer && other.at == at);
                    open.remove(position.ok_or_else(|| blame(id, call))?);
                }
                _ => {}
            }
        }
    }
    open.first().map_or(Ok(()), |leak| Err(blame(leak.allocation, leak.call)))
}

/// A pointer from before its trips through 64-bit integers.
fn without_casts(evolution: &Evolution, pointer: ValueId) -> ValueId {
    let mut value = evolution.survey.forward(pointer);
    while let ValueKind::Apply(Op::Cast(Cast::PtrToInt | Cast::IntToPtr), _, operands) =
        &evolution.region.value(value).kind
        && evolution.region.value(operands[0]).ty.bytes() == 8
    {
        value = evolution.survey.forward(operands[0]);
    }
    value
}
