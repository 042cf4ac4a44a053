//! Guesses which loads no write of the region touches.

use super::state::{Survey, Written};
use crate::ir::{ValueId, ValueKind};
use crate::model::control::Root;

impl Survey<'_> {
    pub(super) fn list_writes(&mut self) {
        let function = self.region.function;
        for id in self.region.instructions() {
            let kind = &function.values[id].kind;
            if let ValueKind::Assign(assign) = kind {
                self.descriptors.extend([assign.to.descriptor, assign.from.descriptor]);
            }
            let Some(to) = kind.destination() else { continue };
            let Root { pointer: root, offset, is_whole } = self.region.root(to.pointer);
            let bytes = match *kind {
                ValueKind::Store(_, value) => Some(function.values[value].ty.bytes()),
                ValueKind::Fill { length, .. } | ValueKind::Copy { length, .. } if is_whole => {
                    function.constant(length).and_then(|bytes| bytes.try_into().ok())
                }
                _ => None,
            };
            let bytes = bytes.unwrap_or(u32::MAX);
            self.writes.push(Written { root, offset, bytes });
        }
    }

    /// Whether it is worth assuming that no write touches what a load reads. The guard tests it.
    pub fn seems_unwritten(&self, pointer: ValueId, bytes: u32) -> bool {
        let Root { pointer: root, offset, is_whole } = self.region.root(pointer);
        let misses = |&Written { offset: start, bytes: length, .. }: &Written| {
            is_whole && (offset.saturating_add(bytes.into()) <= start || start.saturating_add(length.into()) <= offset)
        };
        self.writes.iter().filter(|write| write.root == root).all(misses)
    }
}
