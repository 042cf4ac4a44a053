//! Follows values through memory that the region itself writes: a descriptor that is filled in for a
//! call, or the fields of two objects that are swapped.
//!
//! A *slot* is a few bytes at a constant offset from a pointer that comes from outside. Only writes through that
//! same pointer are looked at. Those through others belong to other arrays, which the guard keeps apart.

use super::state::Survey;
use crate::analysis::CycleId;
use crate::guard::evidence::Point;
use crate::ir::{BlockId, ValueId, ValueKind};
use crate::model::control::Root;
use std::collections::HashMap;

/// The most blocks that one search looks at.
const MAX_BLOCKS: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot {
    pub root: ValueId,
    pub offset: i64,
    bytes: i64,
}

/// What a slot holds at some point.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Stored(ValueId),
    /// What a slot held when the region started.
    Initial(Slot),
    /// What a slot held when the current iteration of a loop started.
    Carried(CycleId, Slot),
}

/// What an instruction does to a slot.
enum Change {
    Stores(ValueId),
    Copies(Slot),
    Clobbers,
}

impl Survey<'_> {
    fn slot_at(&self, pointer: ValueId, bytes: i64) -> Option<Slot> {
        let Root { pointer: root, offset, is_whole } = self.region.root(pointer);
        (is_whole && self.region.home(root).is_none() && offset.unsigned_abs() < 1 << 32).then_some(Slot {
            root,
            offset,
            bytes,
        })
    }

    pub fn slot_of(&self, load: ValueId) -> Option<Slot> {
        let ValueKind::Load(from) = self.region.value(load).kind else { return None };
        self.slot_at(from.pointer, self.region.value(load).ty.bytes().into())
    }

    /// The loads and copies of the region that read all of a slot.
    pub fn reads_of(&self, slot: Slot) -> Vec<Point> {
        let function = self.region.function;
        let covers = |&id: &ValueId| {
            let read = match function.values[id].kind {
                ValueKind::Copy { from, length, .. } => function
                    .constant(length)
                    .and_then(|bytes| self.slot_at(from.pointer, u32::try_from(bytes).ok()?.into())),
                _ => self.slot_of(id),
            };
            read.is_some_and(|read| {
                read.root == slot.root
                    && read.offset <= slot.offset
                    && slot.offset + slot.bytes <= read.offset + read.bytes
            })
        };
        let instructions = self.region.site.blocks.iter().flat_map(|&block| &function.blocks[block].instructions);
        instructions.copied().filter(covers).filter_map(|id| Point::of(function, id)).collect()
    }

    fn change(&self, instruction: ValueId, slot: Slot) -> Option<Change> {
        let kind = &self.region.value(instruction).kind;
        let pointer = kind.destination().filter(|to| self.region.root(to.pointer).pointer == slot.root)?.pointer;
        let bytes = match *kind {
            ValueKind::Store(_, value) => Some(self.region.value(value).ty.bytes().into()),
            ValueKind::Fill { length, .. } | ValueKind::Copy { length, .. } => self.region.function.constant(length),
            _ => None,
        };
        let Some(written) =
            bytes.filter(|&bytes| bytes < 1 << 32).and_then(|bytes| self.slot_at(pointer, bytes as i64))
        else {
            return Some(Change::Clobbers);
        };
        let inset = slot.offset - written.offset;
        if inset >= written.bytes || inset + slot.bytes <= 0 {
            return None;
        }
        Some(match *kind {
            ValueKind::Store(_, value) if written == slot => Change::Stores(value),
            ValueKind::Copy { from, .. } if inset >= 0 && inset + slot.bytes <= written.bytes => {
                let source = self.slot_at(from.pointer, slot.bytes);
                source
                    .map_or(Change::Clobbers, |source| Change::Copies(Slot { offset: source.offset + inset, ..source }))
            }
            _ => Change::Clobbers,
        })
    }

    /// What a load finds in its slot.
    pub(super) fn content_of(&self, load: ValueId) -> Option<Content> {
        let (slot, block) = (self.slot_of(load)?, self.region.home(load)?);
        let position = self.region.block(block).instructions.iter().position(|&id| id == load)?;
        let content = self.search(slot, block, position, &mut HashMap::new())?;
        Some(content).filter(
            |content| !matches!(content, Content::Carried(cycle, _) if !self.region.flow.contains(*cycle, block)),
        )
    }

    /// What a slot holds at the end of some blocks, if that is the same in all.
    pub fn content_after(&self, slot: Slot, blocks: &[BlockId]) -> Option<Content> {
        self.meet(slot, blocks, &mut HashMap::new())
    }

    fn meet(
        &self,
        slot: Slot,
        blocks: &[BlockId],
        seen: &mut HashMap<(Slot, BlockId), Option<Content>>,
    ) -> Option<Content> {
        let mut common = None;
        for &block in blocks {
            let content = match seen.get(&(slot, block)) {
                Some(&known) => known,
                None if !self.region.contains(block) => Some(Content::Initial(slot)),
                None if seen.len() > MAX_BLOCKS => None,
                None => {
                    seen.insert((slot, block), None);
                    self.search(slot, block, self.region.block(block).instructions.len(), seen)
                }
            }?;
            seen.insert((slot, block), Some(content));
            if *common.get_or_insert(content) != content {
                return None;
            }
        }
        common
    }

    fn search(
        &self,
        mut slot: Slot,
        block: BlockId,
        position: usize,
        seen: &mut HashMap<(Slot, BlockId), Option<Content>>,
    ) -> Option<Content> {
        for &id in self.region.block(block).instructions[..position].iter().rev() {
            match self.change(id, slot) {
                Some(Change::Stores(value)) => return Some(Content::Stored(value)),
                Some(Change::Copies(source)) => slot = source,
                Some(Change::Clobbers) => return None,
                None => {}
            }
        }
        let mut earlier = self.region.flow.predecessors[block].to_vec();
        if let Some(cycle) = self.region.flow.cycle_headed_by(block) {
            let body = self.region.site.blocks.iter().filter(|&&other| self.region.flow.contains(cycle, other));
            if body.flat_map(|&other| &self.region.block(other).instructions).any(|&id| self.change(id, slot).is_some())
            {
                return Some(Content::Carried(cycle, slot));
            }
            earlier.retain(|&from| !self.region.flow.contains(cycle, from));
        }
        self.meet(slot, &earlier, seen)
    }

    /// Notes that values were followed through whichever slots the region copies or stores to.
    pub(super) fn follow_slots(&mut self) {
        for id in self.region.instructions() {
            let kind = &self.region.value(id).kind;
            let source = if let ValueKind::Copy { from, .. } = kind { Some(*from) } else { None };
            for place in kind.destination().into_iter().chain(source) {
                self.followed.extend(self.slot_at(place.pointer, 0).map(|slot| slot.root));
            }
        }
    }
}
