//! The counters of a loop around the region.
//!
//! LLVM gives `k` and `k + 1` a phi each. Were they two unrelated sizes, nothing would show that an update of the columns from
//! `k + 1` on leaves column `k` alone.

use super::state::Evolution;
use crate::ir::{BlockId, ValueId, ValueKind};
use crate::model::algebra::{Poly, bits_of, sign_extend};
use crate::model::control::VertexId;
use crate::model::failure::{Built, OrNotAffine};
use crate::op::{Binary, Op};
use std::cmp::Reverse;

/// A phi that each iteration adds a constant to.
struct Counter {
    phi: ValueId,
    /// The edge on which it starts, and its value there.
    start: (BlockId, ValueId),
    step: i64,
}

impl Evolution<'_> {
    /// A counter of a loop outside the region, by the first of the widest that go in step with it.
    pub(super) fn outer_counter(&mut self, phi: ValueId, at: VertexId) -> Built<Poly> {
        let (function, own) = (self.region.function, self.counter(phi).or_not_affine()?);
        let header = function.values[phi].block.or_not_affine()?;
        let peers = function.phis(header).filter_map(|(other, _)| self.counter(other));
        let bits = |value: ValueId| bits_of(function.values[value].ty);
        // Any other start might be undefined.
        let may_lead = |peer: &Counter| function.constant(peer.start.1).is_some() && bits(peer.phi) >= bits(phi);
        let peers = peers.filter(may_lead).filter(|peer| (peer.start.0, peer.step) == (own.start.0, own.step));
        let leader = peers.min_by_key(|peer| Reverse(bits(peer.phi))).filter(|it| it.phi != phi).or_not_affine()?;
        Ok(self.evolve(leader.phi, at)? + self.evolve(own.start.1, at)? - self.evolve(leader.start.1, at)?)
    }

    fn counter(&self, phi: ValueId) -> Option<Counter> {
        let function = self.region.function;
        let ValueKind::Phi(incoming) = &function.values[phi].kind else { return None };
        let step_on = |&(_, next): &(BlockId, ValueId)| match &function.values[next].kind {
            ValueKind::Apply(Op::Binary(Binary::Add), _, operands) if operands[0] == phi => {
                Some(sign_extend(function.constant(operands[1])?, function.values[phi].ty))
            }
            _ => None,
        };
        let &[first, second] = &incoming[..] else { return None };
        let (start, step) = step_on(&first).map(|step| (second, step)).or_else(|| Some((first, step_on(&second)?)))?;
        let cycle = self.region.flow.cycle_headed_by(function.values[phi].block?)?;
        (!self.region.flow.contains(cycle, start.0)).then_some(Counter { phi, start, step })
    }
}
