//! Buffers that take turns, with their sizes: in phis, in the fields of objects, or as mere integers.

use super::slots::{Content, Slot};
use super::state::Survey;
use crate::analysis::CycleId;
use crate::ir::{BlockId, ValueId, ValueKind};
use crate::op::{Cast, Op};

/// The most buffers that take turns.
const MAX_PERIOD: usize = 4;
/// The most casts, joins and copies that a value is followed through.
const MAX_STEPS: usize = 8;

/// What carries a value from one iteration of a loop to the next.
#[derive(Clone, Copy, PartialEq)]
pub enum Holder {
    Phi(ValueId),
    Slot(Slot),
}

impl Survey<'_> {
    /// What held a value when the current iteration of some loop started.
    fn holder(&self, value: ValueId, steps: usize) -> Option<(CycleId, Holder)> {
        let (block, steps) = (self.region.home(value)?, steps.checked_sub(1)?);
        match (&self.region.value(value).kind, self.region.flow.cycle_headed_by(block)) {
            (ValueKind::Phi(_), Some(cycle)) => Some((cycle, Holder::Phi(value))),
            (ValueKind::Phi(incoming), None) => {
                let mut holders = incoming.iter().map(|edge| self.holder(edge.1, steps));
                let first = holders.next()??;
                (self.region.flow.contains(first.0, block) && holders.all(|other| other == Some(first)))
                    .then_some(first)
            }
            (ValueKind::Apply(Op::Cast(Cast::PtrToInt | Cast::IntToPtr), _, operands), _) => {
                let is_whole = [value, operands[0]].iter().all(|&id| self.region.value(id).ty.bytes() == 8);
                if is_whole { self.holder(operands[0], steps) } else { None }
            }
            (ValueKind::Load(_), _) => self.holder_of_content(self.content_of(value)?, steps),
            _ => None,
        }
    }

    fn holder_of_content(&self, content: Content, steps: usize) -> Option<(CycleId, Holder)> {
        match content {
            Content::Stored(value) => self.holder(value, steps),
            Content::Carried(cycle, slot) => Some((cycle, Holder::Slot(slot))),
            Content::Initial(_) => None,
        }
    }

    /// The blocks that lead to a loop's header from outside, and those from inside.
    pub fn ways_into(&self, cycle: CycleId) -> (Vec<BlockId>, Vec<BlockId>) {
        self.region.flow.predecessors[self.region.flow.cycles[cycle].header]
            .iter()
            .partition(|&&from| !self.region.flow.contains(cycle, from))
    }

    /// If holders hand a value round in a circle, their loop and those whose first values it takes in turn.
    pub fn circle(&self, value: ValueId) -> Option<(CycleId, Vec<Holder>)> {
        let (cycle, first) = self.holder(value, MAX_STEPS)?;
        let (_, latches) = self.ways_into(cycle);
        let mut circle = vec![first];
        while circle.len() <= MAX_PERIOD {
            let next = match circle[circle.len() - 1] {
                Holder::Slot(slot) => self.holder_of_content(self.content_after(slot, &latches)?, MAX_STEPS)?,
                Holder::Phi(phi) => {
                    let mut edges = self.live_incoming(phi).into_iter().filter(|edge| latches.contains(&edge.0));
                    let next = self.holder(self.forward(edges.next()?.1), MAX_STEPS)?;
                    edges.all(|edge| self.holder(self.forward(edge.1), MAX_STEPS) == Some(next)).then_some(next)?
                }
            };
            match next {
                (other, _) if other != cycle => return None,
                (_, holder) if holder == first => return Some((cycle, circle)),
                (_, holder) => circle.push(holder),
            }
        }
        None
    }
}
