//! Temporary arrays that a loop allocates and frees in each iteration. The guard allocates each once.

use super::graph::VertexId;
use super::invariants::formula;
use super::range::Range;
use super::variation::Variation;
use super::{Builder, Built, Failure, Mode, Recover, not_affine};
use crate::detect::Reason;
use crate::guard::{Definition, InvariantId};
use crate::ir::{ValueId, ValueKind};
use crate::op::Type;

impl Builder<'_> {
    /// Makes sure that each allocation has a fixed size, and is given back in the same iteration.
    pub(super) fn find_temporaries(&mut self) -> Built<()> {
        let function = self.function;
        let blame = |id: ValueId, call: &crate::ir::Effect| Failure::at(Reason::Effect(call.clone()), function, id);
        let mut open = Vec::new();
        for block in self.live.keys().skip(1).copied().collect::<Vec<_>>() {
            let at = self.graph.leader(self.graph.of_block(block));
            for &id in &function.blocks[block].instructions {
                match &function.values[id].kind {
                    ValueKind::Allocate { call, .. } if self.variation[id] == Variation::Fixed => {
                        self.invariant(id, at).or_blame(|| blame(id, call))?;
                        open.push((id, at, call));
                    }
                    ValueKind::Allocate { call, .. } => return Err(blame(id, call)),
                    ValueKind::Release(pointer, call) => {
                        let pointer = self.without_casts(*pointer);
                        let position = open.iter().position(|other| (other.0, other.1) == (pointer, at));
                        open.remove(position.ok_or_else(|| blame(id, call))?);
                    }
                    _ => {}
                }
            }
        }
        open.first().map_or(Ok(()), |&(id, _, call)| Err(blame(id, call)))
    }

    /// A pointer from before its trips through 64-bit integers.
    fn without_casts(&self, pointer: ValueId) -> ValueId {
        use crate::op::{Cast, Op};
        let mut value = self.forward(pointer);
        while let ValueKind::Apply(Op::Cast(Cast::PtrToInt | Cast::IntToPtr), _, operands) =
            &self.function.values[value].kind
            && self.function.values[operands[0]].ty.bytes() == 8
        {
            value = self.forward(operands[0]);
        }
        value
    }

    pub(super) fn buffer(&mut self, allocation: ValueId, bytes: ValueId) -> Built<InvariantId> {
        if self.mode == Mode::Free {
            return not_affine();
        }
        let bytes = self.signed(bytes, VertexId::ENTRY)?;
        let id = self.invariants.add(Definition::Buffer(formula(&bytes)?), Type::Pointer, Range::new(1, i64::MAX));
        self.invariants.of_value.insert(allocation, id);
        Ok(id)
    }

    pub(super) fn is_buffer(&self, base: InvariantId) -> bool {
        matches!(self.invariants[base].definition, Definition::Buffer(_))
    }
}
