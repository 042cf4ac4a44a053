//! A first, syntactic sorting of the region's values by what they depend on.

use super::Builder;
use super::cells::Content;
use crate::ir::{BlockId, ValueId, ValueKind};
use crate::op::{Intrinsic, Op, Type};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Variation {
    /// It is the same throughout the region, if the memory that it is loaded from is not written.
    #[default]
    Fixed,
    /// It also depends on counters, or on the path taken.
    Static,
    /// It also depends on integers or pointers in tables that the region seems not to write.
    Table,
    Data,
}

impl Builder<'_> {
    /// The incoming values of a phi on live edges.
    pub(super) fn live_incoming(&self, phi: ValueId) -> Vec<(BlockId, ValueId)> {
        let value = &self.function.values[phi];
        let (ValueKind::Phi(incoming), Some(block)) = (&value.kind, value.block) else { return Vec::new() };
        let is_live = |from: &BlockId| self.live.get(from).is_some_and(|targets| targets.contains(&block));
        let mut live: Vec<_> = incoming.iter().copied().filter(|(from, _)| is_live(from)).collect();
        live.sort_by_key(|&(from, _)| (from != self.site.entry, self.flow.rank[from]));
        live.dedup();
        live
    }

    /// What a value stands for, past phis that have only one live input, and values that equal an invariant.
    pub(super) fn forward(&self, mut value: ValueId) -> ValueId {
        loop {
            let same = match (&self.function.values[value].kind, self.function.values[value].block) {
                (ValueKind::Load(_) | ValueKind::Apply(Op::Intrinsic(Intrinsic::UMin), ..), _) => {
                    self.stored.get(&value).copied()
                }
                (ValueKind::Phi(_), Some(block))
                    if self.inside.contains(&block) && self.flow.cycle_headed_by(block).is_none() =>
                {
                    let incoming = self.live_incoming(value);
                    let is_only =
                        |only: &ValueId| incoming.iter().all(|edge| edge.1 == *only) && self.live.contains_key(&block);
                    incoming.first().map(|edge| edge.1).filter(is_only)
                }
                _ => None,
            };
            let Some(same) = same else { return value };
            value = same;
        }
    }

    /// How a load of a number varies, if the region writes to the same object.
    fn sort_written_load(&mut self, load: ValueId) -> Variation {
        let ty = self.function.values[load].ty;
        self.stored.remove(&load);
        let variation = match self.content_of(load) {
            None => return Variation::Data,
            Some(Content::Stored(value))
                if self.variation[value] == Variation::Fixed && self.function.values[value].ty == ty =>
            {
                self.stored.insert(load, value);
                Variation::Fixed
            }
            _ if self.circle(load).is_some() => Variation::Static,
            _ => return Variation::Data,
        };
        if self.followed.is_empty() {
            self.follow_cells();
        }
        variation
    }

    /// The pointer that an address is computed from, the constant part of the offset, and whether
    /// that is all of it.
    pub(super) fn root(&self, mut pointer: ValueId) -> (ValueId, i64, bool) {
        let (mut total, mut is_whole) = (0i64, true);
        loop {
            let value = &self.function.values[pointer];
            let cycle = self.home(pointer).and_then(|block| self.flow.cycle_headed_by(block));
            match (&value.kind, cycle) {
                (ValueKind::Address { base, offset, terms }, _) => {
                    (pointer, total, is_whole) = (*base, total.wrapping_add(*offset), is_whole && terms.is_empty());
                }
                (ValueKind::Phi(incoming), Some(cycle)) => {
                    let Some(start) = incoming.iter().find(|edge| {
                        self.flow.rank[edge.0] < self.flow.rank[self.flow.cycles[cycle].header]
                            && !self.flow.is_doomed[edge.0]
                    }) else {
                        return (pointer, total, false);
                    };
                    (pointer, is_whole) = (start.1, false);
                }
                _ => return (pointer, total, is_whole),
            }
        }
    }

    pub(super) fn list_writes(&mut self) {
        let function = self.function;
        for &id in self.site.blocks.iter().flat_map(|&block| &function.blocks[block].instructions) {
            let kind = &function.values[id].kind;
            if let ValueKind::Assign(assign) = kind {
                self.descriptors.extend([assign.to.descriptor, assign.from.descriptor]);
            }
            let Some(to) = kind.destination() else { continue };
            let (root, offset, is_whole) = self.root(to.pointer);
            let bytes = match *kind {
                ValueKind::Store(_, value) => Some(function.values[value].ty.bytes()),
                ValueKind::Fill { length, .. } | ValueKind::Copy { length, .. } if is_whole => {
                    function.constant(length).and_then(|bytes| bytes.try_into().ok())
                }
                _ => None,
            };
            let bytes = bytes.unwrap_or(u32::MAX);
            self.writes.push((root, offset, bytes));
        }
    }

    /// Whether it is worth assuming that no write touches what a load reads. The guard tests it.
    pub(super) fn seems_unwritten(&self, pointer: ValueId, bytes: u32) -> bool {
        let (root, offset, is_whole) = self.root(pointer);
        let misses = |&(_, start, length): &(ValueId, i64, u32)| {
            is_whole && (offset.saturating_add(bytes.into()) <= start || start.saturating_add(length.into()) <= offset)
        };
        self.writes.iter().filter(|write| write.0 == root).all(misses)
    }

    /// Sorts the instructions of a block, given its predecessors. Returns whether any changed.
    pub(super) fn sort_block(&mut self, block: BlockId) -> bool {
        let mut has_changed = false;
        for &id in &self.function.blocks[block].instructions {
            let value = &self.function.values[id];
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
                ValueKind::Allocate { bytes, .. } if self.variation[bytes] == Variation::Fixed => Variation::Fixed,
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
    pub(super) fn settle_variation(&mut self) {
        let blocks: Vec<BlockId> = self.live.keys().skip(1).copied().collect();
        while blocks.iter().filter(|&&block| self.sort_block(block)).count() > 0 {}
    }
}
