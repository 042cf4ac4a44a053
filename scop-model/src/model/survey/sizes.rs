//! Finds the values that trip counts are computed from.

use super::state::Survey;
use crate::ir::{BlockId, ValueId, ValueKind};
use crate::op::{Binary, Op};

impl Survey<'_> {
    pub(super) fn find_sizes(&mut self) {
        let (function, flow) = (self.region.function, self.region.flow);
        let is_exiting = |&&block: &&BlockId| {
            flow.innermost[block].is_some_and(|cycle| {
                self.region.contains(flow.cycles[cycle].header)
                    && flow.successors[block].iter().any(|&to| !flow.contains(cycle, to))
            })
        };
        let exiting = self.region.site.blocks.iter().filter(is_exiting);
        let mut pending: Vec<_> = exiting.filter_map(|&block| function.blocks[block].terminator.operand()).collect();
        let cycles = self.region.site.blocks.iter().filter_map(|&block| flow.cycle_headed_by(block));
        let odometers = cycles.filter_map(|cycle| flow.cycles[cycle].odometer.as_ref());
        pending.extend(odometers.flat_map(|odometer| &odometer.digits).map(|digit| digit.limit));
        for id in self.region.instructions() {
            if let ValueKind::Fill { length, .. } | ValueKind::Copy { length, .. } = function.values[id].kind {
                pending.push(length);
            }
            if let ValueKind::Assign(assign) = &function.values[id].kind {
                pending.extend(assign.to.dims.iter().chain(&assign.from.dims).map(|dim| dim.extent));
            }
        }
        while let Some(id) = pending.pop() {
            if !self.sizes.insert(id) {
                continue;
            }
            match &function.values[id].kind {
                ValueKind::Load(from) => _ = self.sizes.insert(from.pointer),
                ValueKind::Phi(_) if self.region.home(id).is_none() => {}
                ValueKind::Apply(Op::Binary(Binary::SDiv | Binary::UDiv), _, operands) => pending.push(operands[0]),
                ValueKind::Apply(Op::Binary(Binary::SRem | Binary::URem), ..) => {}
                kind => pending.extend(kind.operands()),
            }
        }
    }

    pub fn divides_a_size(&self, value: ValueId) -> bool {
        self.sizes.iter().any(|&size| {
            matches!(&self.region.value(size).kind, ValueKind::Apply(Op::Binary(Binary::SDiv | Binary::UDiv), _, operands)
                if operands[1] == value)
        })
    }

    /// Whether a value is computed from sizes alone.
    pub fn is_size(&self, value: ValueId) -> bool {
        let mut pending = vec![value];
        for _ in 0..64 {
            let Some(id) = pending.pop() else { return true };
            match &self.region.value(self.forward(id)).kind {
                _ if self.sizes.contains(&id) => {}
                ValueKind::Constant(_) => {}
                ValueKind::Load(from) if self.sizes.contains(&from.pointer) => {}
                ValueKind::Apply(_, _, operands) => pending.extend(operands),
                _ => return false,
            }
        }
        false
    }
}
