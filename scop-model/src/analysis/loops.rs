//! Natural loops, called cycles here to keep them apart from the loops of a SCoP.

use super::{ControlFlow, Cycle, CycleId};
use crate::ir::{BlockId, Function, Location};

impl ControlFlow {
    pub(super) fn find_cycles(&mut self) {
        for position in 0..self.order.len() {
            let header = self.order[position];
            let retreating = self.predecessors[header].iter().filter(|&&from| self.rank[from] >= position);
            let (mut pending, strays): (Vec<BlockId>, Vec<_>) =
                retreating.partition(|&&from| self.dominates(header, from));
            strays.into_iter().for_each(|from| self.is_irreducible[from] = true);
            if pending.is_empty() {
                continue;
            }
            let parent = self.innermost[header];
            let depth = parent.map_or(1, |parent| self.cycles[parent].depth + 1);
            let cycle = Some(self.cycles.push(Cycle { header, parent, depth, height: 1, odometer: None }));
            self.innermost[header] = cycle;
            while let Some(block) = pending.pop() {
                if std::mem::replace(&mut self.innermost[block], cycle) != cycle {
                    pending.extend(&self.predecessors[block]);
                }
            }
        }
        for cycle in self.cycles.keys().rev() {
            if let Cycle { parent: Some(parent), height, .. } = self.cycles[cycle] {
                self.cycles[parent].height = self.cycles[parent].height.max(height + 1);
            }
        }
    }

    /// The loops around a block, innermost first.
    pub fn cycles_around(&self, block: BlockId) -> impl Iterator<Item = CycleId> {
        std::iter::successors(self.innermost[block], |&cycle| self.cycles[cycle].parent)
    }

    pub fn contains(&self, cycle: CycleId, block: BlockId) -> bool {
        self.cycles_around(block).any(|around| around == cycle)
    }

    pub fn cycle_headed_by(&self, block: BlockId) -> Option<CycleId> {
        self.innermost[block].filter(|&cycle| self.cycles[cycle].header == block)
    }

    /// Where a loop starts in the source. Front ends put its back edge there.
    pub fn locate(&self, function: &Function, cycle: CycleId) -> Option<Location> {
        let header = self.cycles[cycle].header;
        let latches = self.predecessors[header].iter().filter(|&&from| self.contains(cycle, from));
        let of_header = function.blocks[header].instructions.iter().map(|&value| &function.values[value].location);
        latches.map(|&latch| &function.blocks[latch].location).chain(of_header).find_map(Clone::clone)
    }
}
