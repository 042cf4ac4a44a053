//! Takes the phis of loops apart into a first value and the terms that are added to it.

use super::Ranges;
use crate::ir::{ValueId, ValueKind};
use crate::model::algebra::Poly;
use crate::model::failure::{Built, OrNotAffine, Recover, not_affine};
use crate::op::{Binary, Flags, Intrinsic, Op};

/// How a value comes from a phi.
pub(super) enum Gain {
    /// It is the phi.
    None,
    /// A term is added to an earlier sum, or taken from it. A term with two factors is their product.
    Term { sum: Box<Gain>, factors: Vec<ValueId>, is_negated: bool },
    /// Either of some ways.
    Choice(Vec<Gain>),
    /// An earlier sum goes through a loop.
    Loop { sum: Box<Gain>, each: Box<Gain>, count: Poly },
}

/// A phi at the head of a loop that only adds to it.
pub(super) struct Sum {
    pub first: ValueId,
    /// What one iteration adds.
    pub each: Gain,
    /// The most iterations that have ended when the phi is read: an invariant.
    pub count: Poly,
}

impl Ranges<'_, '_> {
    pub(super) fn heads_loop(&self, phi: ValueId) -> bool {
        let region = self.evolution.region;
        region.home(phi).is_some_and(|block| region.flow.cycle_headed_by(block).is_some())
    }

    pub(super) fn sum(&mut self, phi: ValueId) -> Built<Sum> {
        let (evolution, header) = (&*self.evolution, self.home(phi));
        let level = evolution.graph[header].level;
        let is_latch = |edge: &(_, ValueId)| evolution.graph.within(level, evolution.graph.of_block(edge.0)).is_some();
        let (latches, entries): (Vec<_>, Vec<_>) = evolution.survey.live_incoming(phi).into_iter().partition(is_latch);
        // The counter of a flat loop, or of one over blocks, is not the number of its iterations.
        let is_counted =
            evolution.graph[level].cut.is_none() && evolution.block_loops.iter().all(|it| it.level != level);
        let ([(_, first)], [(_, next)], true) = (&entries[..], &latches[..], is_counted) else { return not_affine() };
        let last = evolution.graph[level].trips.as_ref().or_not_affine()?.last.clone();
        let count = self.evolution.upper_bound(&last, self.evolution.graph.entry(level))?;
        Ok(Sum { first: *first, each: self.gain(phi, *next)?, count })
    }

    fn gain(&mut self, phi: ValueId, value: ValueId) -> Built<Gain> {
        let value = self.evolution.survey.forward(value);
        let level = self.evolution.graph[self.home(phi)].level;
        if value == phi {
            return Ok(Gain::None);
        } else if self.evolution.graph.within(level, self.home(value)).is_none() {
            return not_affine();
        }
        self.deeper(|ranges| ranges.gain_by_operands(phi, value))?.or_not_affine()
    }

    fn gain_by_operands(&mut self, phi: ValueId, value: ValueId) -> Built<Gain> {
        let term = |sum, factors: &[ValueId], is_negated| Gain::Term {
            sum: Box::new(sum),
            factors: factors.into(),
            is_negated,
        };
        match &self.evolution.region.value(value).kind {
            ValueKind::Apply(_, flags, _) if flags.contains(Flags::REASSOC) => not_affine(),
            ValueKind::Apply(Op::Binary(Binary::Add | Binary::FAdd), _, operands) => {
                Ok(match self.gain(phi, operands[0]).if_affine()? {
                    Some(sum) => term(sum, &operands[1..], false),
                    None => term(self.gain(phi, operands[1])?, &operands[..1], false),
                })
            }
            ValueKind::Apply(Op::Binary(Binary::Sub | Binary::FSub), _, operands) => {
                Ok(term(self.gain(phi, operands[0])?, &operands[1..], true))
            }
            ValueKind::Apply(Op::Intrinsic(Intrinsic::FMulAdd | Intrinsic::Fma), _, operands) => {
                Ok(term(self.gain(phi, operands[2])?, &operands[..2], false))
            }
            ValueKind::Apply(Op::Select, _, operands) => {
                Ok(Gain::Choice(vec![self.gain(phi, operands[1])?, self.gain(phi, operands[2])?]))
            }
            ValueKind::Phi(_) if self.home(value) == self.home(phi) => not_affine(),
            ValueKind::Phi(_) if self.heads_loop(value) => {
                let Sum { first, each, count } = self.sum(value)?;
                Ok(Gain::Loop { sum: Box::new(self.gain(phi, first)?), each: Box::new(each), count })
            }
            ValueKind::Phi(_) => {
                let ways = self.evolution.survey.live_incoming(value).into_iter();
                Ok(Gain::Choice(ways.map(|(_, way)| self.gain(phi, way)).collect::<Built<_>>()?))
            }
            _ => not_affine(),
        }
    }
}
