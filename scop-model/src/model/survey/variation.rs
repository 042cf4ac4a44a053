//! Sorts the region's values by what they depend on.

use super::slots::Content;
use super::state::{Survey, Variation};
use crate::ir::{BlockId, ValueId, ValueKind};
use crate::op::{Binary, Intrinsic, Op, Type};

impl Survey<'_> {
    /// How a load of a number varies, if the region writes to the same object.
    fn sort_written_load(&mut self, load: ValueId) -> Variation {
        let ty = self.region.value(load).ty;
        self.stored.remove(&load);
        let variation = match self.content_of(load) {
            None => return Variation::Data,
            Some(Content::Stored(value))
                if self.variation[value] == Variation::Fixed && self.region.value(value).ty == ty =>
            {
                self.stored.insert(load, value);
                Variation::Fixed
            }
            _ if self.circle(load).is_some() => Variation::Static,
            _ => return Variation::Data,
        };
        if self.followed.is_empty() {
            self.follow_slots();
        }
        variation
    }

    /// Sorts the instructions of a block, given its predecessors. Returns whether any changed.
    pub fn sort_block(&mut self, block: BlockId) -> bool {
        let mut has_changed = false;
        for &id in &self.region.block(block).instructions {
            let value = &self.region.value(id);
            let worst =
                |values: &[ValueId]| values.iter().map(|&value| self.variation[value]).max().unwrap_or_default();
            let is_number = matches!(value.ty, Type::Int(_) | Type::Pointer);
            let variation = match value.kind {
                ValueKind::Phi(_) if self.forward(id) != id => self.variation[self.forward(id)],
                ValueKind::Phi(_) if self.is_reload(id) => Variation::Fixed,
                ValueKind::Phi(_) => {
                    worst(&self.live_incoming(id).iter().map(|edge| edge.1).collect::<Vec<_>>()).max(Variation::Static)
                }
                ValueKind::Load(from) if self.seems_unwritten(from.pointer, value.ty.bytes()) => {
                    match self.variation[from.pointer] {
                        Variation::Static => Variation::Table,
                        other => other,
                    }
                }
                ValueKind::Load(_) if is_number => self.sort_written_load(id),
                // The size of a section whose ends both move may yet be fixed.
                ValueKind::Allocate { bytes, .. } if self.variation[bytes] <= Variation::Static => Variation::Fixed,
                ValueKind::Apply(Op::Intrinsic(Intrinsic::UMin), _, ref operands) => match self.chunk_size(id) {
                    Some((size, _)) => {
                        self.stored.insert(id, size);
                        Variation::Fixed
                    }
                    None => {
                        let variation = worst(operands);
                        self.stored.remove(&id);
                        variation
                    }
                },
                ValueKind::Apply(..) | ValueKind::Address { .. } => worst(&value.kind.operands()),
                _ => Variation::Data,
            };
            let variation = if is_number || variation == Variation::Fixed { variation } else { Variation::Data };
            has_changed |= std::mem::replace(&mut self.variation[id], variation) != variation;
        }
        has_changed
    }

    /// Carries what is known around the back edges.
    pub fn settle_variation(&mut self) {
        let blocks: Vec<BlockId> = self.live_blocks();
        while blocks.iter().filter(|&&block| self.sort_block(block)).count() > 0 {}
    }

    /// The size of a chunk, if `value` is `min(size, left)` in a loop that then takes it from `left`; and that phi.
    pub fn chunk_size(&self, value: ValueId) -> Option<(ValueId, ValueId)> {
        let function = self.region.function;
        let ValueKind::Apply(Op::Intrinsic(Intrinsic::UMin), _, operands) = &function.values[value].kind else {
            return None;
        };
        [(operands[0], operands[1]), (operands[1], operands[0])].into_iter().find(|&(size, left)| {
            let ValueKind::Phi(incoming) = &function.values[left].kind else { return false };
            let is_taken = |&(_, next): &(_, ValueId)| match &function.values[next].kind {
                ValueKind::Apply(Op::Binary(Binary::Sub), _, parts) => **parts == [left, value],
                _ => false,
            };
            self.variation[size] == Variation::Fixed
                && self.region.home(left).is_some()
                && incoming.iter().any(is_taken)
        })
    }
}
